//! Compiled scripts. A unit is keyed by its source and the compiler, never enters the log, and is made again whenever
//! it is missing: after a crash, after damage, and after the compiler changes.
//!
//! Most small pushes are replaced before they are run or reviewed, so their units wait in memory until they are needed.

use std::sync::Arc;

use argot_migrations::codec;
use argot_migrations::current::{Hash, StoredUnit, keys};
use argot_proto::v1::{Blob, Problem};
use argot_vm::{BuiltinNames, COMPILER_FINGERPRINT, Damage, Diagnostic, Interface, Unit};
use bytes::Bytes;

use crate::cache::{self, Cache};
use crate::error::{Error, Result};
use crate::limits::{INTERFACE_CACHE_BYTES, MAX_PROBLEMS_PER_SCRIPT, UNIT_CACHE_BYTES, WAITING_UNITS_BYTES};
use crate::store::{Store, decompress};
use crate::view::Script;

pub struct Units {
    pub store: Arc<Store>,
    waiting: Cache<Hash, Unit>,
    compiled: Cache<Hash, Arc<Compiled>>,
    interfaces: Cache<Hash, Arc<Interface>>,
}

/// A unit, as it is stored and sent.
pub struct Compiled {
    pub summary: StoredUnit,
    pub code: Blob,
    pub lines: Blob,
    stored: Bytes,
}

impl Units {
    pub fn new(store: Arc<Store>) -> Units {
        let waiting = cache::bounded(WAITING_UNITS_BYTES, unit_bytes);
        let compiled = cache::bounded(UNIT_CACHE_BYTES, compiled_bytes);
        Units {
            store,
            waiting,
            compiled,
            interfaces: cache::bounded(INTERFACE_CACHE_BYTES, |_, it| interface_bytes(it)),
        }
    }

    pub fn is_stored(&self, source: Hash) -> Result<bool> {
        Ok(self.store.index.get(&keys::unit(COMPILER_FINGERPRINT, source))?.is_some())
    }

    pub fn set_aside(&self, source: Hash, unit: Unit) {
        self.waiting.insert(source, unit);
    }

    /// A unit that cannot be written fails nothing, as it can be made again. So a full disk does not stop workers.
    pub fn keep(&self, source: Hash, unit: Arc<Compiled>) {
        self.compiled.insert(source, unit.clone());
        if let Err(error) = self.store.write(&keys::unit(COMPILER_FINGERPRINT, source), &unit.stored) {
            tracing::warn!("{error}");
        }
    }

    pub fn get(&self, script: &Script) -> Result<Arc<Compiled>> {
        if let Some(unit) = self.compiled.get(&script.source) {
            return Ok(unit);
        }
        if let Some(stored) = self.store.read(&keys::unit(COMPILER_FINGERPRINT, script.source))? {
            let unit = Compiled::read(stored)?;
            self.compiled.insert(script.source, unit.clone());
            return Ok(unit);
        }
        let unit = self.make(script)?;
        self.keep(script.source, unit.clone());
        Ok(unit)
    }

    /// Stores a script's unit, and tells whether it had none. The caches are left to those that are in use.
    pub fn compile_ahead(&self, script: &Script) -> Result<bool> {
        let is_missing = !self.is_stored(script.source)?;
        if is_missing {
            self.store.write(&keys::unit(COMPILER_FINGERPRINT, script.source), &self.make(script)?.stored)?;
        }
        Ok(is_missing)
    }

    /// The keys that a script links. Of one that this compiler refuses, they are those that can still be made out.
    pub fn links(&self, script: &Script) -> Result<Vec<String>> {
        match self.get(script) {
            Err(Error::Broken(_)) => {
                let draft = argot_syntax::draft(&self.store.source(script.source)?, &BuiltinNames);
                Ok(draft.script.links.iter().map(|link| link.path.key().to_owned()).collect())
            }
            unit => Ok(unit?.summary.links.clone()),
        }
    }

    pub fn interface(&self, script: &Script) -> Result<Arc<Interface>> {
        let read = || Ok(Arc::new(self.plain(script)?.interface().map_err(unreadable)?));
        self.interfaces.get_or_insert_with(&script.source, read)
    }

    pub fn disassemble(&self, script: &Script) -> Result<String> {
        self.plain(script)?.disassemble().map_err(unreadable)
    }

    fn make(&self, script: &Script) -> Result<Arc<Compiled>> {
        let path = &script.path.spelled;
        let refused = |problems: Vec<_>| {
            let advice = "push a mend, and have it reviewed";
            broken(&format!("{path} no longer compiles since the server was upgraded; {advice}:"), &problems)
        };
        Compiled::of(&match self.waiting.remove(&script.source) {
            Some((_, unit)) => unit,
            None => compile(path, &self.store.source(script.source)?).map_err(refused)?,
        })
    }

    fn plain(&self, script: &Script) -> Result<Unit> {
        let unit = self.get(script)?;
        Ok(Unit { code: decompress(&unit.code)?, lines: decompress(&unit.lines)? })
    }
}

impl Compiled {
    pub fn of(unit: &Unit) -> Result<Arc<Compiled>> {
        let links = unit.interface().map_err(unreadable)?.links;
        let [code, lines] = [&unit.code, &unit.lines].map(|part| Blob::compress(part).into_zstd());
        let summary = StoredUnit {
            hash: Hash(argot_proto::unit_hash(&unit.code, &unit.lines)),
            links: links.iter().map(|link| link.path.key().to_owned()).collect(),
            code_bytes: unit.code.len() as u32,
            lines_bytes: unit.lines.len() as u32,
            code_zstd_bytes: code.len() as u32,
        };
        Compiled::read([&codec::encode(&summary)[..], &code, &lines].concat().into())
    }

    pub fn size_bytes(&self) -> usize {
        self.stored.len()
    }

    fn read(stored: Bytes) -> Result<Arc<Compiled>> {
        let mut rest = &stored[..];
        let summary: StoredUnit = codec::decode_next(&mut rest)?;
        let parts = rest.split_at_checked(summary.code_zstd_bytes as usize);
        let (code, lines) = parts.ok_or_else(|| Error::Damaged("a unit is shorter than it says".into()))?;
        let (code, lines) = (Blob::zstd(stored.slice_ref(code)), Blob::zstd(stored.slice_ref(lines)));
        Ok(Arc::new(Compiled { summary, code, lines, stored }))
    }
}

/// A source's unit, or what is wrong with the source.
pub fn compile(path: &str, source: &str) -> Result<Unit, Vec<Problem>> {
    let compiled = crate::room::compiling(source.len(), || argot_vm::compile(source));
    compiled.map_err(|diagnostics| problems(path, Some(source), &diagnostics))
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

fn unit_bytes(_: &Hash, unit: &Unit) -> u64 {
    (2 * size_of::<Unit>() + unit.code.len() + unit.lines.len()) as u64
}

fn compiled_bytes(_: &Hash, unit: &Arc<Compiled>) -> u64 {
    let links = unit.summary.links.iter().map(|link| cache::string_bytes(link));
    (size_of::<Compiled>() + unit.size_bytes()) as u64 + links.sum::<u64>()
}

pub fn interface_bytes(interface: &Interface) -> u64 {
    let definitions = interface.definitions.iter().map(|definition| &definition.name[..]);
    let uses = interface.links.iter().flat_map(|link| &link.uses).map(|used| &used.name[..]);
    let paths = interface.links.iter().map(|link| link.path.as_str());
    // Each name is held twice: as spelled, and folded.
    let names = definitions.chain(uses).chain(paths).map(|name| 2 * cache::string_bytes(name));
    let calls = interface.links.iter().flat_map(|link| &link.uses).map(|used| size_of_val(&used.calls[..]) as u64);
    size_of::<Interface>() as u64 + names.chain(calls).sum::<u64>()
}
