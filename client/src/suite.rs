//! Finds the tests in a file, a folder or a database, with the code that they need.

use std::path::Path;
use std::sync::Arc;

use argot_proto::v1::Payload;
use argot_proto::v1::fetch_request::Wanted;
use argot_vm::{LoadError, ScriptPath, Scripts, Unit};

use crate::local::link_folder;
use crate::root::Root;
use crate::worker::{checked_entry, checked_path};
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
        let read = |unit: Unit| unit.interface().map_err(|damage| LoadError(format!("{script}: {damage}")));
        let interface =
            read(scripts.find(script.key())?.unit).or_else(|_| read(scripts.refetch(script.key())?.unit))?;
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
        let listed = self.list(database, paths, false)?.into_iter().filter(|it| it.path != argot_proto::POLICY_PATH);
        let wanted: Vec<_> = listed.map(|script| Wanted { path: script.path, source_hash: script.hash }).collect();
        let mut targets = Vec::new();
        self.fetch(&wanted, Payload::Unit, |_, fetched| {
            let script = checked_path(&fetched.path)?;
            let interface = checked_entry(&fetched)?.unit.interface();
            let interface = interface.map_err(|damage| Error::Load(format!("{script}: {damage}")))?;
            if interface.tests().any(|test| is_wanted(&script, &test.name)) {
                targets.push(Target { database: database.clone(), script });
            }
            Ok(())
        })?;
        Ok(targets)
    }
}
