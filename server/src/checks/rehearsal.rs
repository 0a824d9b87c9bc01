//! Finds what this release would break of another server's prod, before it takes that server's place.
//!
//! The scripts are copied into a store of their own, so the checks of a review serve as they are, and memory is bounded
//! as a server's is.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use argot_migrations::Folder;
use argot_migrations::current::{Content, Hash, Object, Revision, Version, keys};
use argot_proto::POLICY_PATH;
use argot_proto::v1::{self, Problem, TestFailure, TestResult};
use argot_testing::{Child, Sandbox};
use argot_vm::{Rigour, ScriptPath};
use rayon::prelude::*;

use super::links::Linker;
use super::runner::{cannot_start, supply};
use crate::browse::all_scripts;
use crate::error::{Error, Result};
use crate::limits::REHEARSED_AT_ONCE;
use crate::names;
use crate::policy::Policy;
use crate::store::{Rows, Store, decompress};
use crate::units::{Units, file_problem};
use crate::view::{Script, View};

pub struct Rehearsal {
    units: Units,
    sandbox: Sandbox,
    /// The paths that this release refuses, and why.
    misnamed: BTreeMap<String, String>,
}

/// What became of one script, or of the policy.
pub struct Finding {
    pub path: String,
    pub standing: Standing,
}

pub enum Standing {
    DoesNotCompile(Vec<Problem>),
    DoesNotLink(Vec<Problem>),
    /// It compiles and links. It may have no tests.
    Tested {
        passed: usize,
        failed: Vec<TestResult>,
    },
}

const PROD: View = View { revision: Revision(1), layer: None };

impl Rehearsal {
    /// The folder must be empty, and is the caller's to remove.
    pub fn new(folder: &std::path::Path, sandbox: Sandbox) -> Result<Rehearsal> {
        let store = Store::open(Folder::open(folder).map_err(io::Error::other)?, None)?;
        Ok(Rehearsal { units: Units::new(Arc::new(store)), sandbox, misnamed: BTreeMap::new() })
    }

    /// Takes scripts with their compressed sources.
    pub fn add(&mut self, scripts: Vec<v1::Script>) -> Result<()> {
        let mut rows = Rows::default();
        for v1::Script { path, hash, size_bytes, source, .. } in scripts {
            let named = names::path(&path).map_err(|why| self.misnamed.insert(path, why.to_string()));
            let Ok(path) = named else { continue };
            let (hash, source) = (names::hash(&hash)?, source.unwrap_or_default());
            if Hash::of(&decompress(&source)?) != hash {
                return Err(Error::BadInput(format!("{} does not match its hash", path.spelled)));
            }
            self.units.store.put_objects(&[Object { hash, zstd: source.into_zstd().into() }])?;
            let (key, content) = (keys::version(&path.key, PROD.revision), Some(Content { hash, size_bytes }));
            rows.put(&key, &Version { path, revision: PROD.revision, content });
        }
        self.units.store.derive(rows)
    }

    /// Gives `take` each script's finding, some at a time.
    pub fn check<E: From<Error>>(&self, mut take: impl FnMut(Vec<Finding>) -> Result<(), E>) -> Result<(), E> {
        let store = &self.units.store;
        for (path, why) in &self.misnamed {
            let standing = Standing::DoesNotCompile(vec![file_problem(&names::printable(path), why.clone())]);
            take(vec![Finding { path: path.clone(), standing }])?;
        }
        if let Err(problems) = Policy::of(store, &PROD)? {
            take(vec![Finding { path: POLICY_PATH.into(), standing: Standing::DoesNotCompile(problems) }])?;
        }
        let (linker, mut scripts) = (Linker::new(&self.units, &PROD), all_scripts(&store.index, &PROD).peekable());
        while scripts.peek().is_some() {
            let some = scripts.by_ref().take(REHEARSED_AT_ONCE).collect::<Result<Vec<_>>>()?;
            let find = |child: &mut _, script: Script| {
                Ok(Finding { standing: self.judge(&linker, &script, child)?, path: script.path.spelled })
            };
            take(some.into_par_iter().map_init(|| None, find).collect::<Result<_>>()?)?;
        }
        Ok(())
    }

    fn judge(&self, linker: &Linker, script: &Script, child: &mut Option<Child>) -> Result<Standing> {
        let problems = linker.check_script(&script.path.key, Rigour::Calls, |_| true)?;
        let interface = match linker.find(&script.path.key) {
            Err(Error::Broken(_)) => return Ok(Standing::DoesNotCompile(problems)),
            Ok(_) if !problems.is_empty() => return Ok(Standing::DoesNotLink(problems)),
            interface => interface?,
        };
        let (mut passed, mut failed) = (0, Vec::new());
        for test in interface.iter().flat_map(|interface| interface.tests()) {
            let path = ScriptPath::parse(&script.path.spelled).map_err(|error| Error::Bug(error.to_string()))?;
            match self.run(child, &path, &test.name)? {
                TestResult { failure: None, .. } => passed += 1,
                result => failed.push(result),
            }
        }
        Ok(Standing::Tested { passed, failed })
    }

    fn run(&self, child: &mut Option<Child>, script: &ScriptPath, name: &str) -> Result<TestResult> {
        let running = match child.take().filter(Child::is_fresh) {
            Some(fresh) => fresh,
            None => self.sandbox.start().map_err(cannot_start)?,
        };
        let lacked = OnceCell::new();
        let ran = child.insert(running).run(script, name, |key| {
            let supplied = supply(&self.units, &PROD, key);
            if let Err(Error::Broken(_) | Error::NotFound(_)) = supplied {
                lacked.get_or_init(|| format!("it needs {key}, which does not compile or is missing"));
            }
            Ok(supplied?)
        });
        match (ran, lacked.into_inner()) {
            (Ok(ran), _) => Ok(ran.result),
            (Err(_), Some(message)) => {
                let rendered = format!("error: {message}");
                let failure = Some(TestFailure { kind: "Link".into(), message, rendered, ..TestFailure::default() });
                Ok(TestResult { path: script.to_string(), name: name.into(), failure, ..TestResult::default() })
            }
            (Err(error), None) => Err(Error::Unchecked(format!("cannot run {script}: {name}: {error}"))),
        }
    }
}
