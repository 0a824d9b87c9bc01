//! Compiled scripts. A unit is keyed by its source and the compiler, never enters the log, and is made again whenever
//! it is missing: after a crash, after damage, and after the compiler changes.

use std::sync::Arc;

use argot_migrations::codec;
use argot_migrations::current::{Hash, StoredUnit, keys};
use argot_proto::v1::{Blob, Problem};
use argot_vm::{COMPILER_FINGERPRINT, Damage, Diagnostic, Interface, Unit};
use quick_cache::Weighter;

use crate::cache::{self, Cache};
use crate::error::{Error, Result};
use crate::limits::{INTERFACE_CACHE_BYTES, MAX_PROBLEMS_PER_SCRIPT};
use crate::store::{Store, decompress};
use crate::view::Script;

pub struct Units {
    pub store: Arc<Store>,
    interfaces: Cache<Hash, Arc<Interface>, InterfaceBytes>,
}

impl Units {
    pub fn new(store: Arc<Store>) -> Units {
        Units { store, interfaces: cache::bounded(INTERFACE_CACHE_BYTES, InterfaceBytes) }
    }

    pub fn is_stored(&self, source: Hash) -> Result<bool> {
        Ok(self.store.index.get(&keys::unit(COMPILER_FINGERPRINT, source))?.is_some())
    }

    pub fn put(&self, source: Hash, unit: &StoredUnit) -> Result<()> {
        self.store.write(&keys::unit(COMPILER_FINGERPRINT, source), &codec::encode(unit))
    }

    pub fn get(&self, script: &Script) -> Result<StoredUnit> {
        if let Some(bytes) = self.store.read(&keys::unit(COMPILER_FINGERPRINT, script.source))? {
            return Ok(codec::decode(&bytes)?);
        }
        let unit = compile(&script.path.spelled, &self.store.source(script.source)?)?
            .map_err(|problems| broken("this release's compiler refuses a stored script; push a mend", &problems))?;
        self.put(script.source, &unit)?;
        Ok(unit)
    }

    pub fn interface(&self, script: &Script) -> Result<Arc<Interface>> {
        self.interfaces.get_or_insert_with(&script.source, || {
            let unit = self.get(script)?;
            let (code, lines) = (decompress(&Blob::zstd(unit.code_zstd))?, decompress(&Blob::zstd(unit.lines_zstd))?);
            Ok(Arc::new(Unit { code, lines }.interface().map_err(unreadable)?))
        })
    }
}

/// A source's unit, or what is wrong with the source.
pub fn compile(path: &str, source: &str) -> Result<Result<StoredUnit, Vec<Problem>>> {
    let unit = match argot_vm::compile(source) {
        Ok(unit) => unit,
        Err(diagnostics) => return Ok(Err(problems(path, Some(source), &diagnostics))),
    };
    let links = unit.interface().map_err(unreadable)?.links;
    Ok(Ok(StoredUnit {
        hash: Hash(argot_proto::unit_hash(&unit.code, &unit.lines)),
        links: links.iter().map(|link| link.path.key().to_owned()).collect(),
        code_bytes: unit.code.len() as u32,
        lines_bytes: unit.lines.len() as u32,
        code_zstd: Blob::compress(&unit.code).into_zstd().into(),
        lines_zstd: Blob::compress(&unit.lines).into_zstd().into(),
    }))
}

pub fn problems(path: &str, source: Option<&str>, diagnostics: &[Diagnostic]) -> Vec<Problem> {
    let problem = |diagnostic: &Diagnostic| Problem {
        path: path.to_owned(),
        line: diagnostic.line,
        column: diagnostic.column,
        message: diagnostic.message.clone(),
        rendered: diagnostic.render(path, source).trim_end().to_owned(),
    };
    diagnostics.iter().take(MAX_PROBLEMS_PER_SCRIPT).map(problem).collect()
}

/// A problem that has no line. The path must be safe for a terminal.
pub fn file_problem(path: &str, message: String) -> Problem {
    Problem { path: path.to_owned(), line: 0, column: 0, rendered: format!("{path}: error: {message}"), message }
}

pub fn broken(summary: &str, problems: &[Problem]) -> Error {
    Error::Broken(problems.iter().fold(summary.to_owned(), |text, problem| text + "\n" + &problem.rendered))
}

fn unreadable(damage: Damage) -> Error {
    Error::Bug(format!("the compiler made a unit that cannot be read: {damage}"))
}

#[derive(Clone)]
struct InterfaceBytes;

impl Weighter<Hash, Arc<Interface>> for InterfaceBytes {
    fn weight(&self, _: &Hash, interface: &Arc<Interface>) -> u64 {
        let definitions = interface.definitions.iter().map(|definition| &definition.name[..]);
        let uses = interface.links.iter().flat_map(|link| &link.uses).map(|used| &used.name[..]);
        let paths = interface.links.iter().map(|link| link.path.as_str());
        // Each name is held twice: as spelled, and folded.
        let names = definitions.chain(uses).chain(paths).map(|name| 2 * cache::string_bytes(name));
        size_of::<Interface>() as u64 + names.sum::<u64>()
    }
}
