//! Writes a database's scripts into a folder. A file is replaced or removed only if the server has its content.

use std::path::Path;

use argot_proto::v1::Payload;
use argot_proto::v1::fetch_request::Wanted;
use argot_vm::ScriptPath;
use tonic::Code;

use super::base::{Base, SourceHash};
use super::disk::Slot;
use super::record::Summary;
use super::remote::{OtherDrafts, Remote, Remotes};
use super::{Folder, is_selected, problem};
use crate::files::{self, Keeping};
use crate::limits::MIN_PARALLEL_SCRIPTS;
use crate::root::ROOT_MARKER;
use crate::worker::checked_source;
use crate::{Database, Error};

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

struct Pull<'a, 'c> {
    folder: &'a mut Folder<'c>,
    /// The database that is pulled, if it is one of the caller's.
    own: Option<String>,
    others: OtherDrafts,
    paths: &'a [ScriptPath],
    outcome: Pulled,
}

impl Folder<'_> {
    /// Pulls the scripts at or under `paths`, or all of them. The default database is the caller's own, over prod.
    pub fn pull(&mut self, database: Option<&Database>, paths: &[ScriptPath]) -> Result<Pulled, Error> {
        let database = match database {
            None | Some(Database::Own) if !self.own.user.is_empty() => Database::User(self.own.database.clone()),
            database => database.cloned().unwrap_or(Database::Prod),
        };
        let own = match &database {
            Database::User(name) if self.own.owns(name) => Some(name.clone()),
            _ => None,
        };
        let (revision, listed) = self.list_to_pull(&database, paths)?;
        let others = self.other_drafts(listed.keys(), own.as_deref())?;
        // A script that a review, an old revision or a colleague lacks has not been deleted.
        let is_current = own.is_some() || database == Database::Prod;
        let outcome = Pulled { database: database.to_string(), ..Pulled::default() };
        let mut pull = Pull { folder: self, own, others, paths, outcome };
        let done = pull.write(&listed).map(|()| is_current.then(|| pull.remove_deleted(&listed)));
        let outcome = pull.outcome;

        let old = self.record.summary().unwrap_or(Summary { revision, ..Summary::default() });
        let is_complete = is_current && paths.is_empty() && outcome.problems.is_empty() && done.is_ok();
        let revision = if is_complete { revision } else { revision.min(old.revision) };
        self.record.set_summary(&Summary { revision, is_whole: old.is_whole || paths.is_empty(), ..old });
        // What was written before a failure must be on record too.
        self.save(revision).and(done)?;
        let marker = self.root.folder.join(ROOT_MARKER);
        if !marker.exists() {
            files::replace(&marker, b"# Script paths count from this folder.\n", Keeping::Ordinary)?;
        }
        if outcome.written.len() >= MIN_PARALLEL_SCRIPTS {
            // The files are stamped while they are still in memory, so that the next push need not read them.
            self.survey(Path::new(""));
            self.record.save(Keeping::Ordinary)?;
        }
        Ok(outcome)
    }

    /// A path that the database lacks is no slip if the folder has a record of it: its scripts have been deleted.
    fn list_to_pull(&self, database: &Database, paths: &[ScriptPath]) -> Result<(u64, Remotes), Error> {
        let list = |paths| self.client.list_with_revision(database, paths, false);
        let (revision, listed) = match list(paths) {
            Err(Error::Refused { code: Code::NotFound, .. }) if !paths.is_empty() => {
                let (revision, mut listed) = (self.client.list_since(database, None)?.0, Vec::new());
                for path in paths.chunks(1) {
                    let is_recorded = || self.record.keys().any(|key| is_selected(key, path));
                    match list(path) {
                        Err(Error::Refused { code: Code::NotFound, .. }) if is_recorded() => {}
                        found => listed.append(&mut found?.1),
                    }
                }
                (revision, listed)
            }
            found => found?,
        };
        Ok((revision, Remote::by_key(listed)?))
    }
}

impl Pull<'_, '_> {
    fn write(&mut self, listed: &Remotes) -> Result<(), Error> {
        let (client, mut wanted, mut incoming) = (self.folder.client, Vec::new(), Vec::new());
        for remote in listed.values() {
            let slot = self.slot_to_write(remote);
            if let Some(Some(slot)) = self.note_problem(slot) {
                wanted.push(Wanted { path: remote.script.to_string(), source_hash: remote.hash.field() });
                incoming.push((remote, slot));
            }
        }
        client.fetch(&wanted, Payload::Source, |index, fetched| {
            let (remote, slot) = &incoming[index];
            let written = self.folder.replace(slot, Some(&checked_source(&fetched)?));
            if self.note_problem(written).is_some() {
                self.record(remote);
                self.outcome.written.push(slot.file.clone());
            }
            client.report("Pulling", index + 1, wanted.len());
            Ok(())
        })
    }

    fn slot_to_write(&mut self, remote: &Remote) -> Result<Option<Slot>, Error> {
        let (script, slot) = (&remote.script, self.folder.slot(&remote.script)?);
        let base = self.folder.record.get(script.key()).unwrap_or_default();
        if slot.content == remote.hash && self.folder.is_resolving(remote) {
            return Ok(None);
        }
        // Either the file is current, or it holds edits to the current script.
        if slot.content == remote.hash || (slot.content.exists() && base.hash == remote.hash) {
            self.record(remote);
            return Ok(None);
        }
        if slot.content.exists() && slot.content != base.hash {
            return Err(both_changed(&slot, "changed too"));
        }
        // A file that holds a draft is replaced only by name, since the next push then takes the draft back.
        match self
            .others
            .holder(script.key(), &base)
            .filter(|_| base.hash != remote.hash && !self.paths.contains(script))
        {
            Some((name, _)) => Err(problem(
                &slot.file,
                &format!(
                    "not written: it holds your work in dev/{name}, which is not in prod; `argot pull {}:{script}` replaces it",
                    self.outcome.database
                ),
            )),
            None => Ok(Some(slot)),
        }
    }

    fn remove_deleted(&mut self, listed: &Remotes) {
        let record = &self.folder.record;
        let was_here = |base: &Base| {
            let is_own_draft = self.own.as_ref().and_then(|own| base.databases.get(own)) == Some(&base.hash);
            base.hash.exists() && (base.from_prod || is_own_draft)
        };
        let unlisted = record.keys().filter(|key| !listed.contains_key(*key) && is_selected(key, self.paths));
        let mut deleted: Vec<_> = unlisted
            .filter_map(|key| Some((ScriptPath::parse(key).ok()?, record.get(key).filter(was_here)?.hash)))
            .collect();
        deleted.sort_by(|(one, _), (other, _)| one.key().cmp(other.key()));
        for (script, base) in deleted {
            let removed = self.remove(&script, base);
            self.note_problem(removed);
        }
    }

    fn remove(&mut self, script: &ScriptPath, base: SourceHash) -> Result<(), Error> {
        let slot = self.folder.slot(script)?;
        if slot.content == base {
            self.folder.replace(&slot, None)?;
            self.outcome.removed.push(slot.file);
        } else if slot.content.exists() {
            return Err(both_changed(&slot, "been deleted"));
        }
        self.folder.record.remove(script.key());
        Ok(())
    }

    fn record(&mut self, remote: &Remote) {
        let key = remote.script.key();
        self.folder.record.update(key, |base| {
            base.restart(remote.hash, remote.draft_base.is_none());
            self.own.iter().for_each(|own| base.hold(own, remote.draft()));
            remote.draft_base.iter().filter(|_| self.own.is_none()).for_each(|under| base.borrow_over(*under));
            // To pull a script by name is to take back its deletion, at the next push.
            for (name, drafts) in self.others.0.iter().filter(|_| self.paths.contains(&remote.script)) {
                if drafts.get(key).is_some_and(|draft| !draft.hash.exists()) {
                    base.hold(name, Some(SourceHash::NONE));
                }
            }
        });
    }

    /// One file that cannot be written does not hold up the others.
    fn note_problem<T>(&mut self, outcome: Result<T, Error>) -> Option<T> {
        outcome.map_err(|error| self.outcome.problems.push(error.to_string())).ok()
    }
}

fn both_changed(slot: &Slot, fate: &str) -> Error {
    let reason = format!("not written: it has edits that were not pushed, and the script has {fate}");
    problem(&slot.file, &format!("{reason}; `argot rebase` merges the two"))
}
