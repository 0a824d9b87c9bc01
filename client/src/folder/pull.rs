//! Writes a database's scripts into a folder. A file is replaced or removed only if the server has its content.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::PathBuf;

use argot_proto::v1::fetch_request::Wanted;
use argot_proto::v1::{Payload, Script};
use argot_vm::ScriptPath;

use super::bases::{Bases, SourceHash};
use super::drafts::Drafts;
use super::{Folder, is_within, own_database};
use crate::files::{self, Keeping};
use crate::root::ROOT_MARKER;
use crate::worker::{checked_path, checked_source};
use crate::{Client, Database, Error};

/// What a pull did. Files are named from the root.
#[derive(Debug, Default)]
pub struct Pulled {
    /// In full, as in `dev/alice`.
    pub database: String,
    pub written: Vec<String>,
    /// Unedited files whose scripts have been deleted.
    pub removed: Vec<String>,
    /// Why each file that should have been written was left alone.
    pub problems: Vec<String>,
}

struct Pull<'a> {
    folder: &'a mut Folder,
    bases: Bases,
    /// The database that is pulled, if it is one of the caller's.
    own: Option<String>,
    /// Those of the caller's other databases that this folder may push to, by name.
    drafts: Vec<(String, Drafts)>,
    paths: &'a [ScriptPath],
    outcome: Pulled,
}

/// A script of the database, and its place in the folder.
struct Incoming {
    script: ScriptPath,
    hash: SourceHash,
    from_prod: bool,
    file: String,
}

impl Folder {
    /// Pulls the scripts at or under `paths`, or all of them. The default database is the caller's
    /// own, which lies over prod.
    pub fn pull(
        &mut self,
        client: &Client,
        database: Option<&Database>,
        paths: &[ScriptPath],
    ) -> Result<Pulled, Error> {
        let caller = client.who_am_i()?;
        let default = own_database(&caller, None);
        let database = match (database, &default) {
            (None | Some(Database::Own), Some(name)) => Database::User(name.clone()),
            (database, _) => database.cloned().unwrap_or(Database::Prod),
        };
        let own = match &database {
            Database::User(name) if name.split('/').next() == default.as_deref() => Some(name.clone()),
            _ => None,
        };
        let listed = client.list(&database, paths, false)?;
        let bases = Bases::load(&self.root.folder, &caller.cluster_id)?;
        let outcome = Pulled { database: database.to_string(), ..Pulled::default() };
        let recorded = bases.scripts.values().flat_map(|base| base.databases.keys());
        let others = recorded
            .chain(&default)
            .filter(|name| name.split('/').next() == default.as_deref() && own.as_ref() != Some(name));
        let fetch = |name: &String| Ok((name.clone(), Drafts::fetch(client, name)?));
        let drafts = others.collect::<BTreeSet<_>>().into_iter().map(fetch).collect::<Result<_, Error>>()?;
        let mut pull = Pull { folder: self, bases, own, drafts, paths, outcome };

        let done = pull.write(client, &listed).and_then(|()| {
            // A script that a review, an old revision or a colleague lacks has not been deleted.
            if pull.own.is_some() || database == Database::Prod { pull.remove_deleted(&listed) } else { Ok(()) }
        });
        // What was written before a failure must be on record too.
        pull.bases.save().and(done)?;
        let marker = pull.folder.root.folder.join(ROOT_MARKER);
        if !marker.exists() {
            files::replace(&marker, b"# Script paths count from this folder.\n", Keeping::Ordinary)?;
        }
        Ok(pull.outcome)
    }
}

impl Pull<'_> {
    fn write(&mut self, client: &Client, listed: &[Script]) -> Result<(), Error> {
        let (mut wanted, mut incoming) = (Vec::new(), Vec::new());
        for script in listed {
            let outcome = self.locate(script).and_then(|found| Ok(self.should_write(&found)?.then_some(found)));
            if let Some(Some(found)) = self.note_problem(outcome) {
                wanted.push(Wanted { path: script.path.clone(), source_hash: script.hash.clone() });
                incoming.push(found);
            }
        }
        client.fetch(&wanted, Payload::Source, |index, fetched| {
            let outcome = self.write_file(&incoming[index], &checked_source(&fetched)?);
            self.note_problem(outcome);
            client.report("Pulling", index + 1, wanted.len());
            Ok(())
        })
    }

    fn locate(&mut self, listed: &Script) -> Result<Incoming, Error> {
        let script = checked_path(&listed.path)?;
        let hash =
            blake3::Hash::from_slice(&listed.hash).map_err(|_| Error::BadAnswer(format!("{script} has no hash")))?;
        let file = self.folder.root.find_file(&script)?.unwrap_or_else(|| argot_proto::file_name(script.as_str()));
        Ok(Incoming { script, hash: SourceHash(hash), from_prod: listed.revision != 0, file })
    }

    fn should_write(&mut self, incoming: &Incoming) -> Result<bool, Error> {
        let base = self.bases.scripts.get(incoming.script.key()).map(|base| base.hash);
        match self.content(&incoming.file)? {
            None => self.spare_draft(incoming).map(|()| true),
            // Either the file is current, or it holds edits to the current script.
            Some(content) if content == incoming.hash || base == Some(incoming.hash) => {
                self.record(incoming);
                Ok(false)
            }
            content if content == base => self.spare_draft(incoming).map(|()| true),
            Some(_) => Err(refusal(
                &incoming.file,
                "it has edits that were not pushed, and the script has changed too; move it aside, pull, and merge the two",
            )),
        }
    }

    /// A file that holds a draft is replaced only by name, since the next push then takes the draft back.
    fn spare_draft(&self, incoming: &Incoming) -> Result<(), Error> {
        let (script, base) = (&incoming.script, self.bases.scripts.get(incoming.script.key()));
        let is_held = |(name, drafts): &&(String, Drafts)| {
            let draft = drafts.get(script.key()).filter(|draft| *draft != incoming.hash);
            draft.is_some() && base.is_some_and(|base| base.databases.get(name) == Some(&base.hash))
        };
        match self.drafts.iter().find(is_held).filter(|_| !self.paths.contains(script)) {
            Some((name, _)) => {
                let mend = format!("`argot pull {}:{script}` replaces it", self.outcome.database);
                Err(refusal(&incoming.file, &format!("it holds your work in dev/{name}, which is not in prod; {mend}")))
            }
            None => Ok(()),
        }
    }

    fn write_file(&mut self, incoming: &Incoming, source: &str) -> Result<(), Error> {
        // The file may have been edited while the script was on its way.
        if self.should_write(incoming)? {
            let path = self.path(&incoming.file)?;
            files::replace(&path.canonicalize().unwrap_or(path), source.as_bytes(), Keeping::Ordinary)?;
            self.record(incoming);
            self.outcome.written.push(incoming.file.clone());
        }
        Ok(())
    }

    fn remove_deleted(&mut self, listed: &[Script]) -> Result<(), Error> {
        let paths = self.paths;
        let present: HashSet<_> =
            listed.iter().filter_map(|script| Some(checked_path(&script.path).ok()?.key().to_owned())).collect();
        let deleted = self.bases.scripts.iter().filter(|(key, base)| {
            let was_here =
                base.from_prod || self.own.as_ref().and_then(|own| base.databases.get(own)) == Some(&base.hash);
            was_here && !present.contains(*key) && (paths.is_empty() || paths.iter().any(|scope| is_within(key, scope)))
        });
        let deleted: Vec<_> =
            deleted.filter_map(|(key, base)| Some((ScriptPath::parse(key).ok()?, base.hash))).collect();
        for (script, base) in deleted {
            if let Some(file) = self.folder.root.find_file(&script)? {
                if self.content(&file)? != Some(base) {
                    continue;
                }
                let path = self.path(&file)?;
                fs::remove_file(&path).map_err(Error::file("remove", &path))?;
                self.outcome.removed.push(file);
            }
            self.bases.scripts.remove(script.key());
        }
        Ok(())
    }

    fn record(&mut self, incoming: &Incoming) {
        let base = self.bases.record(incoming.script.key(), incoming.hash, incoming.from_prod);
        match &self.own {
            Some(own) if incoming.from_prod => base.databases.remove(own),
            Some(own) => base.databases.insert(own.clone(), incoming.hash),
            None => None,
        };
        // To pull a script by name is to take back its deletion, at the next push.
        for (name, drafts) in self.drafts.iter().filter(|_| self.paths.contains(&incoming.script)) {
            if drafts.get(incoming.script.key()) == Some(SourceHash::DELETED) {
                base.databases.insert(name.clone(), SourceHash::DELETED);
            }
        }
    }

    fn content(&self, file: &str) -> Result<Option<SourceHash>, Error> {
        let path = self.path(file)?;
        path.exists().then(|| Ok(SourceHash::of(&files::read_script(&path)?))).transpose()
    }

    fn path(&self, file: &str) -> Result<PathBuf, Error> {
        let path = self.folder.root.folder.join(file);
        if self.folder.contains(&path) {
            Ok(path)
        } else {
            Err(refusal(file, "a symbolic link leads out of the root; remove the link"))
        }
    }

    /// One file that cannot be written does not hold up the others.
    fn note_problem<T>(&mut self, outcome: Result<T, Error>) -> Option<T> {
        outcome.map_err(|error| self.outcome.problems.push(error.to_string())).ok()
    }
}

fn refusal(file: &str, reason: &str) -> Error {
    Error::Problems(vec![format!("{file}: error: not written: {reason}")])
}
