//! How a folder, the caller's database and prod differ. The cost follows the differences, and one look at each file.

use std::collections::BTreeMap;
use std::path::Path;

use argot_vm::ScriptPath;

use super::base::SourceHash;
use super::merge::first_marker;
use super::remote::{OtherDrafts, Remote, Remotes};
use super::{Folder, is_selected};
use crate::Error;
use crate::files;

#[derive(Debug, Default)]
pub struct Status {
    /// In full, as in `dev/alice`.
    pub database: String,
    /// The revision of prod that the database lies over.
    pub revision: u64,
    /// What the folder holds, and the database does not.
    pub unpushed: Vec<Item>,
    /// What the database lays over prod.
    pub pushed: Vec<Item>,
    /// What prod or the database has gained since the folder got it.
    pub incoming: Vec<Item>,
    /// Files that would stop a push.
    pub problems: Vec<String>,
}

#[derive(Debug)]
pub struct Item {
    pub path: String,
    pub kind: Kind,
    /// For a pushed change: whether prod has changed the script since.
    pub is_stale: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    New,
    Edited,
    Deleted,
    /// The file holds the markers of a conflict.
    Conflicted,
}

/// Both sides of a folder, as far as they differ.
pub struct Comparison {
    pub revision: u64,
    /// The news, and an entry for each unpushed script.
    pub remotes: Remotes,
    /// By key.
    pub unpushed: BTreeMap<String, Unpushed>,
    pub problems: Vec<String>,
}

pub struct Unpushed {
    pub content: SourceHash,
    pub start: Option<SourceHash>,
    pub has_markers: bool,
}

impl Folder<'_> {
    /// The state of the scripts at or under `paths`, or of all.
    pub fn status(&mut self, paths: &[ScriptPath]) -> Result<Status, Error> {
        let Comparison { revision, remotes, unpushed, problems } = self.compare()?;
        let database = if self.own.user.is_empty() { "prod".into() } else { format!("dev/{}", self.own.database) };
        let (mut status, mut awaited) = (Status { database, revision, problems, ..Status::default() }, Vec::new());
        let others = self.other_drafts(remotes.keys(), Some(&self.own.database))?;
        for (key, remote) in &remotes {
            let item = |kind| Item { path: remote.script.to_string(), kind, is_stale: false };
            let incoming = self.incoming(remote, unpushed.get(key), &others);
            awaited.extend(incoming.map(|_| remote.revision));
            if is_selected(key, paths) {
                status.incoming.extend(incoming.map(item));
                status.pushed.extend(
                    remote
                        .draft_base
                        .map(|base| Item { is_stale: remote.is_stale(), ..item(Kind::of(base, remote.hash)) }),
                );
                status.unpushed.extend(unpushed.get(key).map(|file| match file.has_markers {
                    true => item(Kind::Conflicted),
                    false => item(Kind::of(file.start.unwrap_or(remote.hash), file.content)),
                }));
            }
        }
        self.catch_up_to(revision, awaited);
        self.save_findings(revision);
        Ok(status)
    }

    pub(super) fn compare(&mut self) -> Result<Comparison, Error> {
        let (revision, mut remotes) = self.news()?;
        let survey = self.survey(Path::new(""));
        self.look_up(&mut remotes, survey.unsent.iter().map(|found| &found.script).chain(&survey.missing))?;
        let (mut unpushed, mut problems) = (BTreeMap::new(), survey.problems);
        let files = survey.unsent.iter().map(|found| (found.script.key(), Some(&found.file)));
        for (key, file) in files.chain(survey.missing.iter().map(|script| (script.key(), None))) {
            let source = file.map(|file| files::read_script(&self.root.folder.join(file))).transpose();
            let Ok(source) = source.map_err(|error| problems.push(error.to_string())) else { continue };
            let content = source.as_ref().map_or(SourceHash::NONE, SourceHash::of);
            if content != remotes[key].hash || self.is_resolving(&remotes[key]) {
                let (start, marker) =
                    (self.record.get(key).and_then(|base| base.start()), source.and_then(|it| first_marker(&it)));
                unpushed.insert(key.to_owned(), Unpushed { content, start, has_markers: marker.is_some() });
            } else if content.exists() {
                self.settle(&remotes[key]);
            } else {
                self.record.remove(key);
            }
        }
        Ok(Comparison { revision, remotes, unpushed, problems })
    }

    /// What a look has learnt only spares the next one some work. So it makes no folder a working one, and may be lost.
    pub(super) fn save_findings(&mut self, revision: u64) {
        if self.is_working() {
            self.save(revision).ok();
        }
    }

    /// What the server has for this script that the folder has yet to get.
    fn incoming(&self, remote: &Remote, file: Option<&Unpushed>, others: &OtherDrafts) -> Option<Kind> {
        let (base, summary) = (self.record.get(remote.script.key()).unwrap_or_default(), self.record.summary());
        let target = if base.has_left(&self.own.database, remote.hash) { remote.in_prod } else { remote.hash };
        let start = match base.start() {
            Some(start) if base.from_prod || base.is_known_to(&self.own.database, start) => start,
            // Work from another database is an edit here, until prod moves from under it.
            Some(start) => match others.holder(remote.script.key(), &base) {
                Some((_, draft)) => draft.draft_base.filter(|_| draft.is_stale())?,
                None if base.is_borrowed() => remote.overtakes(&base)?,
                None => self.is_news(remote).then_some(start)?,
            },
            None => {
                let is_news = remote.draft_base.is_some() || self.is_news(remote);
                let is_wanted = file.is_some() || summary.is_some_and(|summary| summary.is_whole);
                (is_news && is_wanted).then_some(SourceHash::NONE)?
            }
        };
        (start != target).then(|| Kind::of(start, target))
    }
}

impl Kind {
    fn of(old: SourceHash, new: SourceHash) -> Kind {
        match (old.exists(), new.exists()) {
            (_, false) => Kind::Deleted,
            (false, true) => Kind::New,
            (true, true) => Kind::Edited,
        }
    }
}
