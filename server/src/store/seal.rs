//! Tells whether the index's files can be believed.
//!
//! sled overwrites old segments once it takes their replacements for durable, which on Linux they are not. So power
//! loss can take rows that were synced long before. The files are sound only if they were closed and synced, or if the
//! kernel that took the writes is still running, as after `kill -9`.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use argot_migrations::replace_file;

/// Marks an index as in use for as long as it lives. It must be dropped after the index.
pub struct Seal {
    folder: PathBuf,
    /// The first entry that the index does not reflect when it is closed.
    pub next_entry: u64,
}

impl Seal {
    /// The entry that the index must have come to, or nothing if it cannot be believed.
    pub fn reach(folder: &Path) -> Option<u64> {
        let mark = fs::read_to_string(folder.join(FILE)).ok()?;
        let closed = mark.strip_prefix(CLOSED).map(|next_entry| next_entry.trim().parse().unwrap_or(0));
        closed.or_else(|| (this_boot(folder).ok()? == mark).then_some(0))
    }

    /// Until the next [`Seal::new`]. Should damage make sled hang or abort, the next start then does without it if it can.
    pub fn suspend(folder: &Path, reach: u64) -> io::Result<()> {
        let mark = format!("{SUSPENDED} {reach} {}", this_boot(folder).unwrap_or_default());
        replace_file(&folder.join(FILE), mark.as_bytes())
    }

    /// The reach of an index whose check was cut short, as by a kill.
    pub fn suspended_reach(folder: &Path) -> Option<u64> {
        let mark = fs::read_to_string(folder.join(FILE)).ok()?;
        mark.strip_prefix(SUSPENDED)?.strip_suffix(&this_boot(folder).ok()?)?.trim().parse().ok()
    }

    /// Gives the copy of an index that nobody uses the standing of its original.
    pub fn pass_on(from: &Path, to: &Path) -> io::Result<()> {
        Seal::suspended_reach(from).map_or(Ok(()), |reach| Seal::suspend(to, reach))?;
        Seal::reach(from).map_or(Ok(()), |next_entry| close(to, next_entry))
    }

    pub fn new(folder: PathBuf) -> io::Result<Seal> {
        replace_file(&folder.join(FILE), this_boot(&folder).unwrap_or_default().as_bytes())?;
        Ok(Seal { folder, next_entry: 0 })
    }
}

impl Drop for Seal {
    fn drop(&mut self) {
        if let Err(error) = sync_tree(&self.folder).and_then(|()| close(&self.folder, self.next_entry)) {
            tracing::warn!("cannot close the index ({error}); a later start may have to rebuild it");
        }
    }
}

/// Syncs a folder and all that it holds.
pub fn sync_tree(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        fs::read_dir(path)?.try_for_each(|entry| sync_tree(&entry?.path()))?;
    }
    match File::open(path) {
        // sled deletes the blobs that it no longer needs, at any time.
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        file => file?.sync_all(),
    }
}

const FILE: &str = "SEAL";
const CLOSED: &str = "closed";
const SUSPENDED: &str = "checking";

fn close(folder: &Path, next_entry: u64) -> io::Result<()> {
    replace_file(&folder.join(FILE), format!("{CLOSED} {next_entry}\n").as_bytes())
}

/// Names the folder too, as a copy of an index that is in use is no more sound than one that lost power.
fn this_boot(folder: &Path) -> io::Result<String> {
    Ok(format!("inode {} in boot {}", folder.metadata()?.ino(), fs::read_to_string("/proc/sys/kernel/random/boot_id")?))
}
