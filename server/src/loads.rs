//! Which workers have loaded each revision of prod.
//!
//! A load adds to a table in memory, which a thread merges into one file for each revision. That stays out of the command
//! log, so it is this server's own record, and a crash takes its last moments. Workers beyond a limit are counted without
//! their names, and the oldest revisions' files make room for new ones.

use std::collections::{BTreeMap, HashMap};
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;
use std::{fs, io};

use argot_migrations::current::{LoadTally, Revision, RevisionLoads, Worker};
use argot_migrations::{read_record, replace_record};
use parking_lot::Mutex;

use crate::chore::Chore;
use crate::limits::{LOADS_DISK_BYTES, LOADS_SAVE_INTERVAL, MAX_UNSAVED_WORKERS, MAX_WORKERS_PER_REVISION};

/// Holds the newest revision whose file was removed.
const FORGOTTEN: &str = "forgotten";

/// What a file takes at least.
const BLOCK_BYTES: u64 = 4096;

pub struct Loads {
    /// The only lock that a worker takes. It is never held across a call to the disk.
    unsaved: Mutex<Unsaved>,
    files: Mutex<Files>,
}

#[derive(Default)]
struct Unsaved {
    revisions: HashMap<Revision, RevisionLoads>,
    workers: usize,
}

struct Files {
    folder: PathBuf,
    sizes: BTreeMap<Revision, u64>,
    limit_bytes: u64,
}

impl Loads {
    pub fn open(folder: PathBuf) -> io::Result<Loads> {
        fs::create_dir_all(&folder)?;
        let mut sizes = BTreeMap::new();
        for file in fs::read_dir(&folder)? {
            let file = file?;
            if let Ok(number) = file.file_name().to_string_lossy().parse() {
                sizes.insert(Revision(number), file.metadata()?.len());
            }
        }
        Ok(Loads {
            unsaved: Mutex::default(),
            files: Mutex::new(Files { folder, sizes, limit_bytes: LOADS_DISK_BYTES }),
        })
    }

    pub fn keep_saved(self: Arc<Self>) -> io::Result<Chore> {
        Chore::start("loads", move |_| {
            if let Err(error) = self.save() {
                tracing::error!("cannot save which workers have loaded prod, and will try again: {error}");
            }
            LOADS_SAVE_INTERVAL
        })
    }

    pub fn record(&self, revision: Revision, worker: Worker, at_unix_ms: i64) {
        let tally = LoadTally { count: 1, first_unix_ms: at_unix_ms, last_unix_ms: at_unix_ms };
        self.unsaved.lock().add(revision, worker, tally);
    }

    /// Reads the disk.
    pub fn of(&self, revision: Revision) -> io::Result<RevisionLoads> {
        let files = self.files.lock();
        let unsaved = self.unsaved.lock().revisions.get(&revision).cloned();
        files.read_with(revision, &unsaved.unwrap_or_default())
    }

    /// The revisions whose files fail their checksums.
    pub fn damaged(&self) -> Vec<Revision> {
        let paths = {
            let files = self.files.lock();
            Vec::from_iter(files.sizes.keys().map(|revision| (*revision, files.path(*revision))))
        };
        let is_damaged =
            |path: &PathBuf| read_record::<RevisionLoads>(path).is_err_and(|it| it.kind() == ErrorKind::InvalidData);
        paths.into_iter().filter(|(_, path)| is_damaged(path)).map(|(revision, _)| revision).collect()
    }

    /// Adds to a revision's file at once. One that was damaged then says that some loads are lost.
    pub fn merge(&self, revision: Revision, loads: &RevisionLoads) -> io::Result<()> {
        self.files.lock().add(revision, loads)
    }

    fn save(&self) -> io::Result<()> {
        let (mut files, mut outcome) = (self.files.lock(), Ok(()));
        let taken = std::mem::take(&mut *self.unsaved.lock());
        for (revision, loads) in taken.revisions {
            if let Err(error) = files.add(revision, &loads) {
                let mut unsaved = self.unsaved.lock();
                unsaved.revisions.entry(revision).or_default().others += loads.others;
                loads.workers.into_iter().for_each(|(worker, tally)| unsaved.add(revision, worker, tally));
                outcome = Err(error);
            }
        }
        files.trim().and(outcome)
    }
}

impl Unsaved {
    fn add(&mut self, revision: Revision, worker: Worker, tally: LoadTally) {
        let loads = self.revisions.entry(revision).or_default();
        let before = loads.workers.len();
        add(loads, worker, tally, self.workers < MAX_UNSAVED_WORKERS);
        self.workers += loads.workers.len() - before;
    }
}

impl Files {
    fn path(&self, revision: Revision) -> PathBuf {
        self.folder.join(revision.0.to_string())
    }

    fn forgotten(&self) -> Option<Revision> {
        read_record(&self.folder.join(FORGOTTEN)).ok()
    }

    fn read_with(&self, revision: Revision, unsaved: &RevisionLoads) -> io::Result<RevisionLoads> {
        let none = |is_partial| RevisionLoads { is_partial, ..RevisionLoads::default() };
        let mut loads = match read_record(&self.path(revision)) {
            Err(error) if error.kind() == ErrorKind::NotFound => none(Some(revision) <= self.forgotten()),
            Err(error) if error.kind() == ErrorKind::InvalidData => none(true),
            loads => loads?,
        };
        loads.others += unsaved.others;
        loads.is_partial |= unsaved.is_partial;
        unsaved.workers.iter().for_each(|(worker, tally)| add(&mut loads, worker.clone(), *tally, true));
        Ok(loads)
    }

    fn add(&mut self, revision: Revision, unsaved: &RevisionLoads) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        let size_bytes = replace_record(&self.path(revision), &self.read_with(revision, unsaved)?)?;
        self.sizes.insert(revision, size_bytes);
        Ok(())
    }

    fn trim(&mut self) -> io::Result<()> {
        let mut total_bytes: u64 = self.sizes.values().map(|size| size.next_multiple_of(BLOCK_BYTES)).sum();
        while total_bytes > self.limit_bytes
            && let Some((oldest, size)) = self.sizes.pop_first()
        {
            replace_record(&self.folder.join(FORGOTTEN), &oldest.max(self.forgotten().unwrap_or_default()))?;
            fs::remove_file(self.path(oldest))?;
            total_bytes -= size.next_multiple_of(BLOCK_BYTES);
        }
        Ok(())
    }
}

fn add(loads: &mut RevisionLoads, worker: Worker, tally: LoadTally, has_room: bool) {
    if let Some(known) = loads.workers.get_mut(&worker) {
        known.count += tally.count;
        known.first_unix_ms = known.first_unix_ms.min(tally.first_unix_ms);
        known.last_unix_ms = known.last_unix_ms.max(tally.last_unix_ms);
    } else if has_room && loads.workers.len() < MAX_WORKERS_PER_REVISION {
        loads.workers.insert(worker, tally);
    } else {
        loads.others += tally.count;
    }
}

#[cfg(test)]
mod tests {
    use argot_migrations::current::UserName;

    use super::*;

    fn record(loads: &Loads, revision: u64, host: usize) {
        let (user, entry) = (UserName("grid".into()), "main".into());
        loads.record(Revision(revision), Worker { user, host: host.to_string(), address: None, entry }, 0);
    }

    /// The workers with names, the loads of the others, and whether some are lost.
    fn summary(loads: &Loads, revision: u64) -> (usize, u64, bool) {
        let loads = loads.of(Revision(revision)).unwrap();
        (loads.workers.len(), loads.others, loads.is_partial)
    }

    #[test]
    fn workers_beyond_the_limits_are_still_counted() {
        let folder = tempfile::tempdir().unwrap();
        let loads = Loads::open(folder.path().into()).unwrap();
        let full = (MAX_UNSAVED_WORKERS / MAX_WORKERS_PER_REVISION) as u64;
        for revision in 1..=full {
            (0..MAX_WORKERS_PER_REVISION + 2).for_each(|host| record(&loads, revision, host));
        }
        record(&loads, full + 1, 0);
        assert_eq!(summary(&loads, full + 1), (0, 1, false));
        loads.save().unwrap();
        [(1, 0), (1, usize::MAX), (full + 1, 0)]
            .into_iter()
            .for_each(|(revision, host)| record(&loads, revision, host));
        assert_eq!(summary(&loads, 1), (MAX_WORKERS_PER_REVISION, 3, false));
        assert_eq!(summary(&loads, full + 1), (1, 1, false));
    }

    #[test]
    fn a_record_that_was_dropped_or_damaged_says_so() {
        let folder = tempfile::tempdir().unwrap();
        let loads = Loads::open(folder.path().into()).unwrap();
        loads.files.lock().limit_bytes = 2 * BLOCK_BYTES;
        (1..=3).for_each(|revision| record(&loads, revision, 0));
        loads.save().unwrap();
        fs::write(folder.path().join("3"), "damage").unwrap();
        let loads = Loads::open(folder.path().into()).unwrap();
        record(&loads, 3, 1);
        loads.save().unwrap();
        let expected = [(0, 0, true), (1, 0, false), (1, 0, true), (0, 0, false)];
        assert_eq!([1, 2, 3, 4].map(|revision| summary(&loads, revision)), expected);
    }

    #[test]
    fn a_failed_save_loses_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let (loads, obstacle) = (Loads::open(folder.path().into()).unwrap(), folder.path().join("1.new"));
        record(&loads, 1, 0);
        fs::create_dir(&obstacle).unwrap();
        loads.save().unwrap_err();
        fs::remove_dir(obstacle).unwrap();
        loads.save().unwrap();
        assert_eq!(summary(&Loads::open(folder.path().into()).unwrap(), 1), (1, 0, false));
    }
}
