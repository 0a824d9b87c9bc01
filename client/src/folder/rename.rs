//! `mv`: one push deletes the old paths and adds the new, and then the files follow.

use std::collections::HashSet;
use std::path::Path;

use argot_proto::POLICY_PATH;
use argot_vm::{ScriptPath, standard};

use super::base::SourceHash;
use super::disk::Slot;
use super::remote::{Remote, Remotes};
use super::remove::Chosen;
use super::send::{Body, Edit};
use super::{Folder, is_within};
use crate::root::ROOT_MARKER;
use crate::{Database, Error};

#[derive(Debug)]
pub struct Renamed {
    /// Each script's old path and its new one.
    pub scripts: Vec<(ScriptPath, ScriptPath)>,
    /// Old paths that prod has changed since their base.
    pub conflicts: Vec<String>,
}

/// One script's move.
struct Move {
    from: Chosen,
    to: Remote,
    /// Its file, and the name that this gets.
    files: Option<(Slot, String)>,
}

impl Folder<'_> {
    /// Moves each script or folder to its new path. A file's edits go with it, and are pushed.
    pub fn rename(&mut self, pairs: &[(ScriptPath, ScriptPath)]) -> Result<Renamed, Error> {
        let moves = self.plan_moves(pairs)?;
        let stored =
            moves.iter().filter(|it| it.files.is_none()).map(|it| (&it.from.remote.script, it.from.remote.hash));
        let (sources, mut edits) = (self.sources(stored)?, Vec::new());
        for Move { from, to, files } in &moves {
            let body = match files {
                Some((slot, _)) => Body::File(slot.file.clone()),
                None => Body::Text(sources.get(from.remote.hash).unwrap_or_default().to_owned()),
            };
            edits.extend([self.arrival(to, body), self.deletion(from)]);
        }
        self.await_hidden_news(&moves)?;
        let sent = self.send(&edits, false)?;
        let renamed =
            moves.iter().zip(sent.hashes.into_iter().step_by(2)).try_for_each(|(Move { from, to, files }, hash)| {
                if let Some((slot, file)) = files {
                    self.rename_file(&slot.file, file)?;
                    self.record.update(to.script.key(), |base| base.push(&self.own.database, hash));
                }
                self.record.remove(from.remote.script.key());
                Ok(())
            });
        self.save(sent.stored.revision).and(renamed)?;
        let scripts = moves.into_iter().map(|Move { from, to, .. }| (from.remote.script, to.script)).collect();
        Ok(Renamed { scripts, conflicts: sent.stored.conflicts })
    }

    /// A path keeps its base, whatever moves there: the one on record, or else that of the deletion which freed it.
    fn arrival(&self, to: &Remote, body: Body) -> Edit {
        let edit = self.edit(&to.script, body);
        Edit { start: edit.start.or(to.draft_base).or(Some(to.in_prod)), ..edit }
    }

    /// What prod changed under a deletion is news to the file that takes its place.
    fn await_hidden_news(&mut self, moves: &[Move]) -> Result<(), Error> {
        let Some(summary) = self.record.summary() else { return Ok(()) };
        let stale: Vec<_> = moves.iter().filter(|it| it.to.is_stale()).map(|it| it.to.script.clone()).collect();
        let changed = self.client.look_up(&Database::Prod, &stale)?;
        self.catch_up_to(summary.revision, changed.iter().map(|script| script.revision));
        Ok(())
    }

    /// A push would pass over a file in a folder that is a root of its own.
    fn check_in_root(&self, slot: &Slot) -> Result<(), Error> {
        let mut folders = Path::new(&slot.file).ancestors().filter(|folder| !folder.as_os_str().is_empty());
        match folders.find(|folder| self.root.folder.join(folder).join(ROOT_MARKER).is_file()) {
            Some(folder) => Err(Error::Invalid(format!(
                "{} has its own {ROOT_MARKER}, so a push passes over it; choose another path",
                folder.display()
            ))),
            None => Ok(()),
        }
    }

    fn plan_moves(&mut self, pairs: &[(ScriptPath, ScriptPath)]) -> Result<Vec<Move>, Error> {
        let chosen = self.existing(&pairs.iter().map(|(from, _)| from.clone()).collect::<Vec<_>>())?;
        let paths = chosen.iter().map(|it| new_path(&it.remote.script, pairs)).collect::<Result<Vec<_>, _>>()?;
        let (mut remotes, mut taken, mut moves) = (Remotes::new(), HashSet::new(), Vec::new());
        self.look_up(&mut remotes, &paths)?;
        for (from, path) in chosen.into_iter().zip(paths) {
            let to = Remote { script: path.clone(), ..remotes[path.key()].clone() };
            let slot = from.slot.as_ref().map(|_| self.slot(&path)).transpose()?;
            slot.iter().try_for_each(|slot| self.check_in_root(slot))?;
            let is_in_folder = slot.as_ref().is_some_and(|slot| slot.content != SourceHash::NONE);
            if to.hash.exists() || is_in_folder || !taken.insert(path.key().to_owned()) {
                return Err(Error::Invalid(format!(
                    "there is a script {path} already; choose another path, or `argot rm` it first"
                )));
            }
            let files = from.slot.clone().filter(|slot| slot.content.exists()).zip(slot.map(|slot| slot.file));
            moves.push(Move { from, to, files });
        }
        Ok(moves)
    }
}

fn new_path(script: &ScriptPath, pairs: &[(ScriptPath, ScriptPath)]) -> Result<ScriptPath, Error> {
    let (from, to) = pairs.iter().find(|(from, _)| is_within(script.key(), from)).expect("a path selected the script");
    let rest = script.as_str().split('/').skip(from.key().split('/').count());
    let path = ScriptPath::parse(&[to.as_str()].into_iter().chain(rest).collect::<Vec<_>>().join("/"));
    match path.map_err(|error| Error::Invalid(error.to_string()))? {
        path if path == *script => {
            Err(Error::Invalid(format!("{script} and {path} are one path, as letter case does not count")))
        }
        path if [&path, script].iter().any(|path| path.key() == POLICY_PATH) => {
            Err(Error::Invalid(format!("{POLICY_PATH} is the policy's one place; nothing moves to it or from it")))
        }
        path if standard::is_reserved(path.key()) => {
            Err(Error::Invalid(format!("{}; choose another folder", standard::RESERVED)))
        }
        path if path.as_str().split('/').any(|name| name.starts_with('.')) => Err(Error::Invalid(format!(
            "{path} would be hidden, so a push would pass over it; choose a path in which no name starts with a dot"
        ))),
        path => Ok(path),
    }
}
