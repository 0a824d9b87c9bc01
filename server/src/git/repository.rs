//! The repository's folder, and how far it has come.
//!
//! The file `argot-state` names the newest commit and the packs. It is replaced once those packs are durable, and the
//! branch after it, so a crash leaves git a sound repository. It alone is believed: what others did to the branch is undone.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Instant;

use argot_migrations::current::Revision;
use argot_migrations::{read_record, replace_file, replace_record};
use gix_hash::ObjectId;
use gix_object::FindExt;

use super::commit::Record;
use super::objects::Objects;
use super::{BRANCH, commit};
use crate::chore::Stop;
use crate::error::{Error, Result};
use crate::limits::GIT_SAVE_INTERVAL;
use crate::store::{Index, Store};

const STATE: &str = "argot-state";
const CONFIG: &str = "[core]\n\trepositoryformatversion = 0\n\tbare = true\n[gc]\n\tauto = 0\n";

/// The ids of the newest commit and of the packs.
type State = (Option<[u8; 20]>, Vec<[u8; 20]>);

pub struct Repository {
    path: PathBuf,
    objects: Objects,
    commits: Vec<ObjectId>,
    newest: Option<Record>,
}

impl Repository {
    /// The repository as it was left, or an empty one if that is damaged or of another history.
    pub fn open(path: &Path, index: &Index, stop: &Stop) -> Result<Repository> {
        let repository = match Repository::resume(path, index, stop) {
            Ok(repository) => repository,
            Err(error) => {
                stop.check()?;
                match fs::remove_dir_all(path) {
                    Ok(()) => tracing::warn!("making {} again: {error}", path.display()),
                    Err(error) if error.kind() == ErrorKind::NotFound => {}
                    Err(error) => return Err(error.into()),
                }
                Repository {
                    path: path.into(),
                    objects: Objects::open(path, &[], stop)?,
                    commits: Vec::new(),
                    newest: None,
                }
            }
        };
        fs::create_dir_all(path.join("refs/heads"))?;
        repository.save()?;
        repository.objects.sweep()?;
        Ok(repository)
    }

    pub fn revision(&self) -> Revision {
        Revision(self.commits.len() as u64)
    }

    pub fn commits(&self) -> &[ObjectId] {
        &self.commits
    }

    pub fn packs(&self) -> Vec<ObjectId> {
        self.objects.packs()
    }

    /// A quick look for files that have been removed, cut or replaced.
    pub fn is_in_place(&self) -> bool {
        self.objects.are_in_place() && self.stale_files().next().is_none()
    }

    /// Commits the revisions up to `head`, or as many as it takes a while to.
    pub fn advance(&mut self, store: &Store, head: Revision, stop: &Stop) -> Result<()> {
        let started = Instant::now();
        while self.revision() < head && started.elapsed() < GIT_SAVE_INTERVAL {
            let (next, parent) = (Record::next(&store.index, self.newest.as_ref())?, self.commits.last().copied());
            self.commits.push(commit::write(store, &mut self.objects, &next, parent, stop)?);
            self.newest = Some(next);
        }
        Ok(())
    }

    /// Gives git the commits that have been made.
    pub fn settle(&mut self) -> Result<()> {
        self.objects.flush()?;
        self.objects.merge()?;
        self.save()
    }

    fn resume(path: &Path, index: &Index, stop: &Stop) -> Result<Repository> {
        let (tip, packs): State = read_record(&path.join(STATE))?;
        let objects = Objects::open(path, &packs.into_iter().map(ObjectId::from).collect::<Vec<_>>(), stop)?;
        let (mut next, mut found, mut buffer) = (tip.map(ObjectId::from), Vec::new(), Vec::new());
        while let Some(id) = next {
            stop.check()?;
            let commit = objects.find_commit(&id, &mut buffer)?;
            next = commit.parents().next();
            found.push((id, commit.tree()));
        }
        // A commit names its review's digest, so one that the history gives again has the right tree too.
        let (mut commits, mut newest) = (Vec::new(), None);
        for (number, (id, tree)) in (1..).zip(found.into_iter().rev()) {
            stop.check()?;
            let record = Record::next(index, newest.as_ref())?;
            let expected = Objects::encode(&commit::describe(index, &record, tree, commits.last().copied())?)?;
            if objects.find(&id, &mut buffer)?.data != expected {
                return Err(Error::Damaged(format!("commit {id} is not that of revision {number}")));
            }
            commits.push(id);
            newest = Some(record);
        }
        Ok(Repository { path: path.into(), objects, commits, newest })
    }

    fn save(&self) -> Result<()> {
        let raw = |id: &ObjectId| id.as_bytes().try_into().expect("ids are SHA-1");
        let state: State = (self.commits.last().map(raw), self.packs().iter().map(raw).collect());
        replace_record(&self.path.join(STATE), &state)?;
        for (file, content) in self.stale_files() {
            // Made elsewhere, as git takes any file beside a branch for another.
            let made = self.path.join("argot-next");
            replace_file(&made, content.as_bytes())?;
            fs::rename(made, file)?;
        }
        Ok(())
    }

    /// Those of git's small files that do not hold what they should, with what that is.
    fn stale_files(&self) -> impl Iterator<Item = (PathBuf, String)> {
        let branch = self.commits.last().map(|id| (BRANCH, format!("{id}\n")));
        let files = [("config", CONFIG.to_owned()), ("HEAD", format!("ref: {BRANCH}\n"))].into_iter().chain(branch);
        files
            .map(|(name, content)| (self.path.join(name), content))
            .filter(|(file, content)| !fs::read(file).is_ok_and(|found| found == content.as_bytes()))
    }
}
