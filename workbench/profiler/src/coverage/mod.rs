//! Counts the lines and calls that tests run.
//!
//! A test's verdict comes from an ordinary run. It is then run again, [watched](argot_vm::watch), on the tree that the
//! front end makes from its source, so no optimiser folds, moves or drops a line. Tests have no effects to repeat.

mod counts;
mod lcov;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use argot_vm::{LoadError, RunError, Script, ScriptPath, Scripts, TestLimits, run_test_with, standard};

use self::counts::Counter;
pub use self::counts::{Covered, Tally};
use crate::limits::WATCHED_SLOWDOWN;

type ByKey = Arc<HashMap<String, Arc<Covered>>>;

#[derive(Default)]
pub struct Coverage {
    files: BTreeMap<String, Arc<Covered>>,
    /// What the paths mean in the folder or database that is being tested, and whose links have been followed there.
    current: ByKey,
    followed: HashSet<String>,
}

/// A program whose source is that which is counted, so that none is fetched twice.
struct Counted {
    scripts: Arc<dyn Scripts>,
    covered: ByKey,
}

impl Coverage {
    /// Goes on to another folder or database.
    pub fn next_place(&mut self) {
        (self.current, self.followed) = Default::default();
    }

    /// Counts a script, whether or not it will run. One that was met before under the same file adds to its counts.
    pub fn add(&mut self, script: &ScriptPath, file: String, source: String) -> Result<(), LoadError> {
        let covered = match self.files.get(&file) {
            Some(known) if known.source == source => known.clone(),
            Some(_) => {
                return Err(LoadError(format!("{file} has two versions here; measure each in a run of its own")));
            }
            None => Arc::new(Covered::new(file.clone(), source)?),
        };
        self.files.insert(file, covered.clone());
        Arc::make_mut(&mut self.current).insert(script.key().to_owned(), covered);
        Ok(())
    }

    /// Of a script and all that it links, those that have yet to be added. The scripts of `std` are not counted.
    pub fn lacking(&mut self, scripts: &dyn Scripts, entry: &ScriptPath) -> Result<Vec<ScriptPath>, LoadError> {
        let (mut lacking, mut pending) = (Vec::new(), vec![entry.clone()]);
        while let Some(script) = pending.pop() {
            if !standard::is_reserved(script.key()) && self.followed.insert(script.key().to_owned()) {
                pending.extend(scripts.interface(script.key())?.links.into_iter().map(|link| link.path));
                lacking.extend(Some(script).filter(|it| !self.current.contains_key(it.key())));
            }
        }
        Ok(lacking)
    }

    /// Counts one test, which took `passed_in` if it passed in its ordinary run. It gives the error that cut the count
    /// of such a test short, as only a limit can.
    pub fn count(
        &self,
        scripts: Arc<dyn Scripts>,
        (script, test): (&ScriptPath, &str),
        mut limits: TestLimits,
        passed_in: Option<Duration>,
    ) -> Result<Option<RunError>, RunError> {
        limits.processor_time += passed_in.unwrap_or_default() * WATCHED_SLOWDOWN;
        let (covered, counter) = (self.current.clone(), Counter::new(self.current.clone()));
        let outcome =
            run_test_with(Arc::new(Counted { scripts, covered }), script, test, limits, Some(Box::new(counter)))?;
        Ok(outcome.failure.filter(|_| passed_in.is_some()))
    }

    /// In the order of their files.
    pub fn scripts(&self) -> impl Iterator<Item = &Covered> {
        self.files.values().map(Arc::as_ref)
    }
}

impl Scripts for Counted {
    fn find(&self, key: &str) -> Result<Script, LoadError> {
        self.scripts.find(key)
    }

    fn source(&self, key: &str) -> Result<String, LoadError> {
        self.covered.get(key).map_or_else(|| self.scripts.source(key), |covered| Ok(covered.source.clone()))
    }
}
