//! Brings the caller's drafts and a folder's files up to date with prod, by merging three ways.
//!
//! First each stale draft is merged with prod, and those that merge cleanly are pushed. Then each file is merged with
//! what the database now holds. A conflict is only ever written to a file: its draft stays as it was, and cannot be
//! promoted, until the resolved file is pushed. A rebase that is cut short at any point can be run again.

use std::collections::HashMap;

use argot_vm::ScriptPath;

use super::base::{Base, SourceHash};
use super::disk::Slot;
use super::merge::{Merged, first_marker, merge};
use super::remote::{Remote, Sources};
use super::send::{Body, Edit, name_files};
use super::{Folder, is_selected, problem};
use crate::Error;

/// What a rebase did. Files are named from the root.
#[derive(Debug, Default)]
pub struct Rebased {
    /// In full, as in `dev/alice`.
    pub database: String,
    pub revision: u64,
    /// The scripts whose drafts are now based on that revision.
    pub drafts: Vec<String>,
    /// Files that got both sides' edits, which are still to be pushed.
    pub unpushed: Vec<String>,
    /// How many unedited files were written or removed.
    pub updated: usize,
    /// Each file that needs a person, with its place and the reason.
    pub conflicts: Vec<String>,
    /// Scripts that prod has changed, whose files hold the work of another of the caller's databases, with its name.
    pub elsewhere: Vec<(String, String)>,
}

/// One script that may need a merge.
struct Task {
    /// After its draft has been merged: what the database holds then.
    remote: Remote,
    base: Base,
    /// Nothing if the folder has no place for the script, or keeps other work there.
    slot: Option<Slot>,
    /// The merge of its stale draft.
    draft: Option<Merged>,
}

impl Folder<'_> {
    /// Rebases the scripts at or under `paths`, or all of them.
    pub fn rebase(&mut self, paths: &[ScriptPath]) -> Result<Rebased, Error> {
        let (revision, remotes) = self.news()?;
        let mut outcome = Rebased { database: self.database().to_string(), revision, ..Rebased::default() };
        let others = self.other_drafts(remotes.keys(), Some(&self.own.database))?;
        let (mut tasks, mut awaited) = (Vec::new(), Vec::new());
        for (key, remote) in remotes {
            let mut base = self.record.get(&key).unwrap_or_default();
            let (holder, overtaken) = (others.holder(&key, &base), remote.overtakes(&base));
            let is_foreign = !base.is_known_to(&self.own.database, base.hash)
                && ((base.is_borrowed() && overtaken.is_none()) || holder.is_some());
            awaited.extend((is_foreign || !is_selected(&key, paths)).then_some(remote.revision));
            if is_selected(&key, paths) {
                let slot = (self.is_working() && !is_foreign).then(|| self.slot(&remote.script)).transpose()?;
                let stale = holder.filter(|(_, draft)| is_foreign && draft.is_stale());
                outcome.elsewhere.extend(stale.map(|(name, _)| (remote.script.to_string(), name.to_owned())));
                // Prod may lack the borrowed work that the edits build on, so it is merged with them, as if pushed.
                let is_edited = slot.as_ref().is_some_and(|slot| slot.content != base.hash);
                base.hash = overtaken.filter(|under| is_edited && under.exists()).unwrap_or(base.hash);
                tasks.push(Task { remote, base, slot, draft: None });
            }
        }
        let is_whole = self.record.summary().is_some_and(|summary| summary.is_whole);
        tasks.retain(|task| {
            is_whole || task.remote.draft_base.is_some() || task.base.start().is_some() || task.has_file()
        });
        let merged = || tasks.iter().filter(|task| task.may_merge(is_whole));
        let bases = self.bases(&Vec::from_iter(merged().filter_map(Task::edited_version)))?;
        let sources = self.sources(merged().flat_map(Task::versions))?.and(bases);
        self.merge_drafts(&mut tasks, &sources);
        self.push_drafts(&mut tasks, &mut outcome)?;
        for task in &tasks {
            if let Err(error) = self.merge_file(task, &sources, is_whole, &mut outcome) {
                awaited.push(task.remote.revision);
                outcome.conflicts.push(error.to_string());
            }
        }
        self.catch_up_to(revision, awaited);
        self.save(revision).map(|()| outcome)
    }

    fn merge_drafts(&self, tasks: &mut [Task], sources: &Sources) {
        let is_added = |task: &Task| task.remote.draft_base == Some(SourceHash::NONE) && !task.remote.is_stale();
        let added = tasks.iter().enumerate().filter(|(_, task)| is_added(task));
        let mut added: HashMap<_, _> = added.map(|(index, task)| (task.remote.hash, index)).collect();
        for index in 0..tasks.len() {
            let remote = &tasks[index].remote;
            let is_due = remote.is_stale() && !self.is_resolving(remote);
            let Some(start) = remote.draft_base.filter(|_| is_due) else { continue };
            let [old, yours, theirs] = [start, remote.hash, remote.in_prod].map(|hash| sources.get(hash));
            // A script that was moved without an edit takes prod's edits along.
            let moved_to = theirs.filter(|_| yours.is_none()).and_then(|_| added.remove(&start));
            if let Some(moved_to) = moved_to {
                tasks[moved_to].draft = Some(Merged::Clean(theirs.map(str::to_owned)));
            }
            tasks[index].draft = Some(if moved_to.is_some() { Merged::Clean(None) } else { merge(old, yours, theirs) });
        }
    }

    /// A clean merge that the server rejects, as when both sides add one definition, becomes a conflict.
    fn push_drafts(&mut self, tasks: &mut [Task], outcome: &mut Rebased) -> Result<(), Error> {
        loop {
            let mut clean: Vec<_> = tasks.iter_mut().filter(|task| task.clean_draft().is_some()).collect();
            let body =
                |task: &Task| task.clean_draft().flatten().map_or(Body::Deletion, |text| Body::Text(text.into()));
            let edits: Vec<_> = clean.iter().map(|task| Edit::over(&task.remote, body(task))).collect();
            if edits.is_empty() {
                return Ok(());
            }
            let problems = match self.try_send(&edits, false)? {
                Ok(sent) => {
                    for (Task { remote, .. }, hash) in clean.into_iter().zip(sent.hashes) {
                        (remote.hash, remote.draft_base) = (hash, (hash != remote.in_prod).then_some(remote.in_prod));
                        outcome.drafts.push(remote.script.to_string());
                    }
                    return Ok(());
                }
                Err(problems) => problems,
            };
            let is_named =
                |task: &Task| problems.iter().any(|it| it.line > 0 && it.path == task.remote.script.as_str());
            clean.retain(|task| is_named(task));
            if clean.is_empty() {
                return Err(name_files(problems, &edits));
            }
            outcome.conflicts.extend(problems.into_iter().map(|problem| problem.rendered));
            for task in clean {
                let text = task.clean_draft().flatten().unwrap_or_default().to_owned();
                task.draft = Some(Merged::Conflict(text, "the edits merge, but the result is not valid"));
            }
        }
    }

    fn merge_file(
        &mut self,
        task: &Task,
        sources: &Sources,
        is_whole: bool,
        outcome: &mut Rebased,
    ) -> Result<(), Error> {
        let (Task { remote, base, .. }, key) = (task, task.remote.script.key());
        let has_conflict = matches!(task.draft, Some(Merged::Conflict(..)));
        let slot = match &task.slot {
            Some(slot) if has_conflict || slot.content.exists() || (is_whole && base.start().is_none()) => slot,
            None if has_conflict => {
                let reason =
                    "this conflicts with prod; run `argot rebase` in a working folder, which `argot pull` makes";
                return Err(problem(remote.script.as_str(), reason));
            }
            _ => return Ok(()),
        };
        // The file goes on from prod's version while the draft stands in conflict, or is one that the file has left.
        let is_pending =
            has_conflict || (remote.draft_base.is_some() && base.has_left(&self.own.database, remote.hash));
        let target = if is_pending { remote.in_prod } else { remote.hash };
        let edits = self.edits(task, slot)?;
        let merged = task.merge(slot, edits.as_deref(), target, sources)?;
        let remains = match &merged {
            Some(merged) => self.write_merged(slot, merged, edits.is_some(), outcome)?,
            None => slot.content.exists(),
        };
        if !remains {
            self.record.remove(key);
        } else if base.start().is_some() || merged.is_some() || target.exists() {
            let start = if target.exists() { target } else { remote.in_prod };
            self.record.update(key, |base| {
                base.restart(start, start == remote.in_prod);
                base.hold(&self.own.database, remote.draft());
            });
            if merged.map_or(is_pending, |merged| matches!(merged, Merged::Clean(_)) && edits.is_some()) {
                outcome.unpushed.push(slot.file.clone());
            }
        }
        Ok(())
    }

    /// The file's text, if it holds edits that were not pushed.
    fn edits(&self, Task { remote, base, .. }: &Task, slot: &Slot) -> Result<Option<String>, Error> {
        let is_draft = slot.content == remote.hash && !self.is_resolving(remote);
        let text = if is_draft || slot.content == base.hash { None } else { self.text(slot)? };
        match text.as_ref().and_then(|text| first_marker(text.as_bytes())) {
            Some(line) => Err(problem(&format!("{}:{line}", slot.file), "this conflict is not resolved yet")),
            None => Ok(text),
        }
    }

    /// Gives whether there is a file afterwards.
    fn write_merged(
        &self,
        slot: &Slot,
        merged: &Merged,
        is_edited: bool,
        outcome: &mut Rebased,
    ) -> Result<bool, Error> {
        if is_edited {
            self.save_file(slot)?;
        }
        let text = match merged {
            Merged::Clean(text) => text.as_deref(),
            Merged::Conflict(text, _) => Some(text.as_str()),
        };
        self.replace(slot, text)?;
        if let Merged::Conflict(text, kind) = merged {
            let line = first_marker(text.as_bytes()).map(|line| format!(":{line}")).unwrap_or_default();
            outcome.conflicts.push(format!("{}{line}: conflict: {kind}", slot.file));
        } else if !is_edited {
            outcome.updated += 1;
        }
        Ok(text.is_some())
    }
}

impl Task {
    /// What its file must become to start from `target`, unless it can stay as it is.
    fn merge(
        &self,
        slot: &Slot,
        edits: Option<&str>,
        target: SourceHash,
        sources: &Sources,
    ) -> Result<Option<Merged>, Error> {
        let (Task { remote, base, .. }, theirs) = (self, self.clean_draft().unwrap_or_else(|| sources.get(target)));
        Ok(match &self.draft {
            Some(conflict @ Merged::Conflict(..)) if edits.is_none() => Some(conflict.clone()),
            Some(Merged::Conflict(..)) if base.hash == remote.hash => {
                Some(merge(remote.draft_base.and_then(|hash| sources.get(hash)), edits, theirs))
            }
            Some(Merged::Conflict(..)) => {
                let reason = "it has edits, and a version that was pushed from elsewhere conflicts with prod; rebase there first";
                return Err(problem(&slot.file, reason));
            }
            _ if [base.hash, slot.content].contains(&target) => None,
            _ if edits.is_some() => Some(merge(sources.get(base.hash), edits, theirs)),
            _ => Some(Merged::Clean(theirs.map(str::to_owned))),
        })
    }

    fn has_file(&self) -> bool {
        self.slot.as_ref().is_some_and(|slot| slot.content.exists())
    }

    fn clean_draft(&self) -> Option<Option<&str>> {
        if let Some(Merged::Clean(text)) = &self.draft { Some(text.as_deref()) } else { None }
    }

    fn may_merge(&self, is_whole: bool) -> bool {
        self.remote.is_stale() || (self.base.hash != self.remote.hash && (self.has_file() || is_whole))
    }

    /// The stored texts that its merges need.
    fn versions(&self) -> [(&ScriptPath, SourceHash); 3] {
        let remote = &self.remote;
        [remote.hash, remote.in_prod, remote.draft_base.unwrap_or_default()].map(|hash| (&remote.script, hash))
    }

    /// What its file's edits began from. Without that text, whatever differs is a conflict.
    fn edited_version(&self) -> Option<(&ScriptPath, SourceHash)> {
        self.slot.as_ref().filter(|slot| slot.content != self.base.hash).map(|_| (&self.remote.script, self.base.hash))
    }
}
