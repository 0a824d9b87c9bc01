//! Finds the tests in a file, a folder or a database, with the code that they need.

use std::path::Path;
use std::sync::Arc;

use argot_proto::v1::Payload;
use argot_vm::{ScriptPath, Scripts};

use crate::local::link_folder;
use crate::root::Root;
use crate::stored_scripts::checked_interface;
use crate::worker::checked_path;
use crate::{Client, Database, Error, Program, ScriptFolder, Target};

/// The tests of one script.
pub struct Suite {
    pub script: ScriptPath,
    /// In the order of the source.
    pub tests: Vec<String>,
    pub scripts: Arc<dyn Scripts>,
}

impl Suite {
    pub fn of_program(program: &Program) -> Result<Suite, Error> {
        Suite::new(program.entry().clone(), program.scripts())
    }

    /// Every script that a push of the folder would cover must compile and link, so that no test is missed.
    pub fn of_folder(folder: &Path) -> Result<Vec<Suite>, Error> {
        let (mut root, inner) = Root::around(folder)?;
        let (ScriptFolder { files, problems, .. }, _) = ScriptFolder::within(&root, &inner);
        if !problems.is_empty() {
            return Err(Error::Problems(problems));
        }
        let files: Vec<_> = files.into_iter().map(|it| (it.script, it.file)).collect();
        let paths: Vec<_> = files.iter().map(|(script, _)| script.clone()).collect();
        let scripts: Arc<dyn Scripts> = Arc::new(link_folder(&mut root, files)?);
        paths.into_iter().map(|script| Suite::new(script, scripts.clone())).collect()
    }

    fn new(script: ScriptPath, scripts: Arc<dyn Scripts>) -> Result<Suite, Error> {
        let interface = scripts.interface(script.key())?;
        Ok(Suite { tests: interface.tests().map(|test| test.name.clone()).collect(), script, scripts })
    }
}

impl Client {
    /// The scripts at or under `paths`, or among all, that have a test for which `is_wanted` holds.
    pub fn tested(
        &self,
        database: &Database,
        paths: &[ScriptPath],
        is_wanted: impl Fn(&ScriptPath, &str) -> bool + Sync,
    ) -> Result<Vec<Target>, Error> {
        let tested = self.fetch_all(&self.stored(database, paths)?, Payload::Unit, |fetched| {
            let script = checked_path(&fetched.path)?;
            let has_test = checked_interface(fetched)?.tests().any(|test| is_wanted(&script, &test.name));
            Ok(has_test.then(|| Target { database: database.clone(), script }))
        })?;
        Ok(tested.into_iter().flatten().collect())
    }
}
