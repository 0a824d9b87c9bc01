//! `rm` and `revert`: the operations that discard work, and first keep a copy of whatever prod does not have.

use argot_proto::file_name;
use argot_vm::ScriptPath;

use super::base::SourceHash;
use super::disk::Slot;
use super::remote::Remote;
use super::send::{Body, Edit};
use super::status::Comparison;
use super::{Folder, is_selected, is_within, problem};
use crate::Error;

#[derive(Clone, Copy, Debug, Default)]
pub struct RemoveOptions {
    /// Lets a path be a folder.
    pub recursive: bool,
    /// Also removes files with edits that were not pushed, and drafts that were pushed from elsewhere.
    pub force: bool,
}

#[derive(Debug, Default)]
pub struct Discarded {
    pub scripts: Vec<ScriptPath>,
    /// The copies that were kept, from the root.
    pub copies: Vec<String>,
    /// Deleted scripts that prod has changed since their base.
    pub conflicts: Vec<String>,
    /// Scripts in a deleted folder that were left alone, as the working folder has never had them.
    pub spared: Vec<String>,
}

/// A script that a command names, on both sides.
pub struct Chosen {
    pub remote: Remote,
    /// Nothing outside a working folder.
    pub slot: Option<Slot>,
    /// Whether the file holds what the database does not.
    pub is_edited: bool,
    pub has_markers: bool,
}

impl Folder<'_> {
    /// Deletes scripts from the database, and their files from the folder.
    pub fn remove(&mut self, paths: &[ScriptPath], options: RemoveOptions) -> Result<Discarded, Error> {
        let chosen = self.existing(paths)?;
        let mut problems = Vec::new();
        for Chosen { remote, slot, is_edited, has_markers } in &chosen {
            let folder = paths.iter().find(|path| is_within(remote.script.key(), path));
            if let Some(folder) = folder.filter(|_| !options.recursive && !paths.contains(&remote.script)) {
                return Err(Error::Invalid(format!("{folder} is a folder; delete all of its scripts with -r")));
            }
            if let Some(slot) = slot.as_ref().filter(|_| *is_edited && !has_markers && !options.force) {
                problems.push(
                    problem(&slot.file, "it has edits that were not pushed; discard them with --force").to_string(),
                );
            }
        }
        if !problems.is_empty() {
            return Err(Error::Problems(problems));
        }
        let (chosen, spared) = self.spare_unseen(chosen, paths);
        if chosen.is_empty() {
            return Err(Error::Invalid(format!(
                "this folder has never had the scripts there, such as {}; `argot pull` them first, or name each",
                spared[0]
            )));
        }
        let copies = self.save_work(&chosen, true)?;
        let edits: Vec<_> = chosen.iter().map(|chosen| self.deletion(chosen)).collect();
        let stored = self.send(&edits, options.force)?.stored;
        let removed = chosen.iter().try_for_each(|Chosen { remote, slot, .. }| {
            slot.iter().try_for_each(|slot| self.replace(slot, None)).map(|()| self.record.remove(remote.script.key()))
        });
        self.save(stored.revision).and(removed)?;
        Ok(Discarded {
            scripts: edits.into_iter().map(|edit| edit.script).collect(),
            copies,
            conflicts: stored.conflicts,
            spared,
        })
    }

    /// The name of a folder that is on record stands for the scripts that were seen in it. Gives those, and the rest.
    fn spare_unseen(&self, chosen: Vec<Chosen>, paths: &[ScriptPath]) -> (Vec<Chosen>, Vec<String>) {
        let is_whole = self.record.summary().is_some_and(|summary| summary.is_whole);
        let is_recorded = |path: &&ScriptPath| is_whole || self.record.keys().any(|key| is_within(key, path));
        let is_folder = |path: &&ScriptPath| {
            chosen.iter().any(|it| it.remote.script != **path && is_within(it.remote.script.key(), path))
        };
        let recorded: Vec<_> = paths.iter().filter(is_folder).filter(is_recorded).collect();
        let (unseen, seen): (Vec<_>, _) = chosen.into_iter().partition(|Chosen { remote, slot, .. }| {
            let key = remote.script.key();
            slot.as_ref().is_some_and(|slot| !slot.content.exists())
                && self.record.get(key).is_none_or(|base| !base.hash.exists())
                && recorded.iter().any(|folder| is_within(key, folder))
                && !paths.contains(&remote.script)
        });
        (seen, unseen.iter().map(|it| it.remote.script.to_string()).collect())
    }

    /// Makes the folder and the database hold what prod does, at or under `paths` or everywhere. With `keep_pushed`, only
    /// the folder is made to hold what the database does. A file that was never pushed goes only if it is named itself.
    pub fn revert(&mut self, paths: &[ScriptPath], keep_pushed: bool) -> Result<Discarded, Error> {
        if paths.is_empty() && !self.is_working() {
            return Err(Error::Invalid("this is no working folder; name the scripts or folders to revert".into()));
        }
        let comparison = self.sides()?;
        self.check_known(paths, &comparison)?;
        let is_changed = |remote: &&Remote| {
            let file = comparison.unpushed.get(remote.script.key());
            let is_known =
                file.is_some_and(|file| file.start.is_some() || remote.hash.exists() || paths.contains(&remote.script));
            is_selected(remote.script.key(), paths) && (is_known || (remote.draft_base.is_some() && !keep_pushed))
        };
        let mut chosen = self.choose(comparison.remotes.values().filter(is_changed), &comparison)?;
        let copies = self.save_work(&chosen, !keep_pushed)?;
        if !keep_pushed {
            self.take_back(&mut chosen)?;
        }
        let sources = self.sources(chosen.iter().map(|Chosen { remote, .. }| (&remote.script, remote.hash)))?;
        let restored = chosen.iter().try_for_each(|Chosen { remote, slot, .. }| {
            let Some(slot) = slot else { return Ok(()) };
            self.replace(slot, sources.get(remote.hash))?;
            if remote.hash.exists() {
                self.settle(remote)
            } else {
                self.record.remove(remote.script.key())
            }
            Ok(())
        });
        self.save(comparison.revision).and(restored)?;
        Ok(Discarded {
            scripts: chosen.into_iter().map(|it| it.remote.script).collect(),
            copies,
            ..Discarded::default()
        })
    }

    /// The scripts at or under `paths` that the folder or the database has. Each path must have some.
    pub(super) fn existing(&mut self, paths: &[ScriptPath]) -> Result<Vec<Chosen>, Error> {
        let mut comparison = self.sides()?;
        for path in paths {
            comparison.remotes.append(&mut self.listed_at(path)?);
        }
        let exists = |remote: &&Remote| {
            let has_file = comparison.unpushed.get(remote.script.key()).is_some_and(|file| file.content.exists());
            is_selected(remote.script.key(), paths) && (remote.hash.exists() || has_file)
        };
        let chosen = self.choose(comparison.remotes.values().filter(exists), &comparison)?;
        match paths.iter().find(|path| !chosen.iter().any(|it| is_within(it.remote.script.key(), path))) {
            Some(path) => Err(Error::Invalid(format!(
                "{} has no script {path}; check the path with `argot ls dev`",
                self.database()
            ))),
            None => Ok(chosen),
        }
    }

    /// A script that the folder has no record of is deleted as it stands, unless its file is a new one that only
    /// shares its path.
    pub(super) fn deletion(&self, Chosen { remote, is_edited, .. }: &Chosen) -> Edit {
        let start = if *is_edited && self.has_missed(remote) { SourceHash::NONE } else { remote.hash };
        let edit = self.edit(&remote.script, Body::Deletion);
        Edit { start: edit.start.or(Some(start)), ..edit }
    }

    /// Outside a working folder, the files that lie about are none of the command's business.
    fn sides(&mut self) -> Result<Comparison, Error> {
        if self.is_working() {
            return self.compare();
        }
        let (revision, remotes) = self.news()?;
        Ok(Comparison { revision, remotes, unpushed: Default::default(), problems: Vec::new() })
    }

    fn choose<'r>(
        &mut self,
        remotes: impl Iterator<Item = &'r Remote>,
        sides: &Comparison,
    ) -> Result<Vec<Chosen>, Error> {
        let is_working = self.is_working();
        let choose = |remote: &Remote| {
            let slot = is_working.then(|| self.slot(&remote.script)).transpose()?;
            let base = self.record.get(remote.script.key()).unwrap_or_default();
            let stored = [SourceHash::NONE, remote.hash, base.hash];
            let is_edited = slot.as_ref().is_some_and(|slot| !stored.contains(&slot.content));
            let has_markers = sides.unpushed.get(remote.script.key()).is_some_and(|file| file.has_markers);
            Ok(Chosen { remote: remote.clone(), slot, is_edited, has_markers })
        };
        remotes.map(choose).collect()
    }

    /// Keeps a copy of each edited file, and of each draft if those are to go too.
    fn save_work(&self, chosen: &[Chosen], with_drafts: bool) -> Result<Vec<String>, Error> {
        let draft = |chosen: &Chosen| chosen.remote.draft().filter(|_| with_drafts && chosen.slot.is_some());
        let drafts = self.sources(chosen.iter().filter_map(|chosen| Some((&chosen.remote.script, draft(chosen)?))))?;
        let mut copies = Vec::new();
        for chosen in chosen {
            if let Some(text) = draft(chosen).and_then(|hash| drafts.get(hash)) {
                copies.push(self.save_copy(&file_name(chosen.remote.script.as_str()), text.as_bytes())?);
            }
            if let Some(slot) = chosen.slot.as_ref().filter(|_| chosen.is_edited) {
                copies.push(self.save_file(slot)?);
            }
        }
        Ok(copies)
    }

    /// Drops the drafts among these scripts from the database.
    fn take_back(&mut self, chosen: &mut [Chosen]) -> Result<(), Error> {
        let drafts = chosen.iter().filter(|chosen| chosen.remote.draft_base.is_some());
        let edits: Vec<_> =
            drafts.map(|it| Edit { start: Some(SourceHash::NONE), ..Edit::over(&it.remote, Body::Deletion) }).collect();
        if !edits.is_empty() {
            self.send(&edits, false)?;
        }
        for Chosen { remote, .. } in chosen {
            (remote.hash, remote.draft_base) = (remote.in_prod, None);
        }
        Ok(())
    }
}
