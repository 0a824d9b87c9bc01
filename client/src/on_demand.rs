//! Scripts that are found as they are asked for, by a prompt that cannot know beforehand what it will link.

use std::path::PathBuf;

use argot_vm::{LoadError, Script, ScriptPath, Scripts, standard};
use parking_lot::{Mutex, MutexGuard};

use crate::local::{compile, decode};
use crate::root::{Root, strip_extension};
use crate::{Client, Code, Database, Error, Program, Target, files};

/// A database, and perhaps a folder that lies over it.
pub struct OnDemand {
    root: Option<PathBuf>,
    /// A folder's scripts need no client, so its failure is told only when the database is asked.
    client: Result<Client, String>,
    loaded: Mutex<Loaded>,
}

struct Loaded {
    /// Prod becomes the revision that the first load found, so that all its scripts are of one.
    database: Database,
    programs: Vec<Program>,
}

impl OnDemand {
    pub fn new(root: Option<PathBuf>, database: Database, client: Result<Client, Error>) -> OnDemand {
        let loaded = Mutex::new(Loaded { database, programs: Vec::new() });
        OnDemand { root, client: client.map_err(|error| error.to_string()), loaded }
    }

    /// A script's text, and its file or target. Those of `std/` are found too.
    pub fn read(&self, script: &ScriptPath) -> Result<(String, String), Error> {
        if standard::is_reserved(script.key()) {
            let missing = || Error::Invalid(format!("there is no script {script}; `argot doc` lists those of std/"));
            return standard::find(script.key()).map(|it| (it.source.into(), it.path.into())).ok_or_else(missing);
        } else if let Some(found) = self.read_file(script)? {
            return Ok(found);
        }
        let target = self.target(script);
        self.ask(script, |client| Ok((client.source(&target)?, target.to_string())))
    }

    /// The paths of the folder's scripts, and of the database's that lie under `folder`.
    pub fn paths(&self, folder: Option<&ScriptPath>) -> Vec<String> {
        let local = self.root.iter().flat_map(|root| crate::ScriptFolder::under(root).ok()?.into_iter().next());
        let database = self.loaded().database.clone();
        let stored = self.client.iter().flat_map(|it| it.stored(&database, &Vec::from_iter(folder.cloned())));
        let local = local.flat_map(|folder| folder.files).map(|file| file.script.to_string());
        local.chain(stored.flatten().map(|script| script.path)).collect()
    }

    fn read_file(&self, script: &ScriptPath) -> Result<Option<(String, String)>, Error> {
        let Some(root) = &self.root else { return Ok(None) };
        // The folder is listed anew, as a file may have been written since the last look.
        let Some(file) = Root::at(root.clone()).find(script)? else { return Ok(None) };
        Ok(Some((decode(&file, files::read_script(&root.join(&file))?)?, file)))
    }

    /// As [`Scripts::find`], with an error that has its kind.
    pub fn load(&self, script: &ScriptPath) -> Result<Script, Error> {
        if let Some((source, file)) = self.read_file(script)? {
            return Ok(Script { path: strip_extension(&file).unwrap_or(&file).into(), unit: compile(&file, &source)? });
        } else if let Some(held) = self.loaded().programs.iter().find_map(|it| it.scripts().find(script.key()).ok()) {
            return Ok(held);
        }
        let target = self.target(script);
        let program = self.ask(script, |client| client.load(&target))?;
        let (found, mut loaded) = (program.scripts().find(script.key())?, self.loaded());
        if let (Database::Prod, Some(revision)) = (&loaded.database, program.revision()) {
            loaded.database = Database::ProdAt(revision);
        }
        loaded.programs.push(program);
        Ok(found)
    }

    /// A failure says that the folder was searched first.
    fn ask<T>(&self, script: &ScriptPath, request: impl FnOnce(&Client) -> Result<T, Error>) -> Result<T, Error> {
        let answer = self.client.as_ref().map_err(|why| Error::Invalid(why.clone())).and_then(request);
        let Some(root) = self.root.as_ref().map(|root| root.display()) else { return answer };
        answer.map_err(|error| match error {
            Error::Refused { code: code @ Code::NotFound, message } => {
                Error::Refused { code, message: format!("{root} has no script {script}, and {message}") }
            }
            error => Error::Load(format!("{root} has no script {script}, and the database gave none: {error}")),
        })
    }

    fn target(&self, script: &ScriptPath) -> Target {
        Target { database: self.loaded().database.clone(), script: script.clone() }
    }

    fn loaded(&self) -> MutexGuard<'_, Loaded> {
        self.loaded.lock()
    }
}

impl Scripts for OnDemand {
    fn find(&self, key: &str) -> Result<Script, LoadError> {
        Ok(self.load(&path(key)?)?)
    }

    fn refetch(&self, key: &str) -> Result<Script, LoadError> {
        let mended = self.loaded().programs.iter().find(|it| it.scripts().find(key).is_ok()).map(Program::scripts);
        mended.map_or_else(|| self.find(key), |scripts| scripts.refetch(key))
    }

    fn source(&self, key: &str) -> Result<String, LoadError> {
        Ok(self.read(&path(key)?)?.0)
    }
}

fn path(key: &str) -> Result<ScriptPath, LoadError> {
    ScriptPath::parse(key).map_err(|error| LoadError(error.to_string()))
}
