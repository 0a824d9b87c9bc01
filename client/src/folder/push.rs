//! Stores a folder's new and edited files in the caller's database.

use argot_proto::POLICY_PATH;
use rayon::prelude::*;

use super::Folder;
use super::base::SourceHash;
use super::remote::Remotes;
use super::send::{Body, Edit, name_files};
use super::stamp::Clock;
use super::survey::Survey;
use crate::Error;
use crate::local::{compile, decode};
use crate::place::working_root;

#[derive(Clone, Copy, Debug, Default)]
pub struct PushOptions {
    /// Also deletes the scripts whose files were pulled or pushed here, and are now gone.
    pub delete: bool,
    /// Also replaces drafts that were pushed from elsewhere.
    pub force: bool,
}

/// What a push stored.
#[derive(Debug)]
pub struct Pushed {
    /// In full, as in `dev/alice`.
    pub database: String,
    /// How many scripts it changed in that database.
    pub changed: u32,
    pub deleted: Vec<String>,
    /// Scripts that prod has changed since their base. They are stored, but cannot be promoted as they are.
    pub conflicts: Vec<String>,
    /// Scripts of prod that were replaced by files which this folder did not get from there.
    pub unbased: Vec<String>,
    pub warnings: Vec<String>,
}

impl Folder<'_> {
    /// Stores every new and edited script, or none: [`Error::Problems`] then names each bad file.
    pub fn push(&mut self, options: PushOptions) -> Result<Pushed, Error> {
        let (outer_root, mut survey) = (self.outer_root_warning(), self.survey(&self.inner.clone()));
        if !survey.problems.is_empty() {
            return Err(self.every_problem(&survey));
        }
        survey.missing.retain(|_| options.delete);
        let files = survey.unsent.iter().map(|found| self.edit(&found.script, Body::File(found.file.clone())));
        let mut edits: Vec<_> =
            files.chain(survey.missing.iter().map(|script| self.edit(script, Body::Deletion))).collect();
        self.start_before_missed(&mut edits)?;
        let clock = Clock::read(&self.root.folder);
        let sent = match self.try_send(&edits, options.force) {
            Err(Error::File { .. } | Error::Problems(_)) => return Err(self.every_problem(&survey)),
            answer => answer?.map_err(|problems| name_files(problems, &edits))?,
        };
        for (found, &hash) in survey.unsent.iter().zip(&sent.hashes) {
            self.record.update(found.script.key(), |base| {
                base.push(&self.own.database, hash);
                base.stamp = clock.stamp(found.look, hash);
            });
        }
        survey.missing.iter().for_each(|script| self.record.remove(script.key()));

        let (stored, mut warnings) = (sent.stored, survey.warnings);
        warnings.extend(outer_root);
        if survey.is_empty && survey.missing.is_empty() {
            warnings.push(format!("found no .argot file in {}", self.root.folder.join(&self.inner).display()));
        }
        if let Err(error) = self.save(stored.revision) {
            warnings
                .push(format!("{error}; the next push from this folder will not know what these files were based on"));
        }
        Ok(Pushed {
            database: stored.database,
            changed: stored.changed,
            deleted: survey.missing.iter().map(ToString::to_string).collect(),
            conflicts: stored.conflicts,
            unbased: stored.unbased,
            warnings,
        })
    }

    /// A new file conflicts with a script that prod has gained at its path meanwhile.
    fn start_before_missed(&self, edits: &mut [Edit]) -> Result<(), Error> {
        if self.record.summary().is_none() {
            return Ok(());
        }
        let (mut remotes, new) = (Remotes::new(), edits.iter_mut().filter(|edit| edit.start.is_none()));
        let new: Vec<_> = new.collect();
        self.look_up(&mut remotes, new.iter().map(|edit| &edit.script))?;
        for edit in new.into_iter().filter(|edit| self.has_missed(&remotes[edit.script.key()])) {
            edit.start = Some(SourceHash::NONE);
        }
        Ok(())
    }

    /// Without `argot.toml`, a folder and its subfolder are both roots, and give one file two paths.
    fn outer_root_warning(&self) -> Option<String> {
        let root = &self.root.folder;
        let outer = working_root(root.parent()?).filter(|_| !root.join(crate::root::ROOT_MARKER).is_file())?;
        Some(format!(
            "paths count from {}, but {} has been pushed too, so these scripts are stored under two paths; put an empty \
             argot.toml in the folder that is the root, and `argot rm` the others",
            root.display(),
            outer.display()
        ))
    }

    /// When some file cannot even be sent, the rest are compiled here, so that one push still names every bad file.
    fn every_problem(&self, survey: &Survey) -> Error {
        let found = survey.unsent.par_iter().filter_map(|found| {
            let text = self.sendable(&found.file).and_then(|source| decode(&found.file, source));
            let is_policy = found.script.key() == POLICY_PATH;
            let checked = text.and_then(|text| if is_policy { Ok(()) } else { compile(&found.file, &text).map(drop) });
            checked.err().map(|error| error.to_string())
        });
        Error::Problems([survey.problems.clone(), found.collect()].concat())
    }
}
