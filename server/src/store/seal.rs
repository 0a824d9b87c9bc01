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
}

impl Seal {
    pub fn is_intact(folder: &Path) -> bool {
        fs::read_to_string(folder.join(FILE)).is_ok_and(|mark| mark == CLOSED || Some(mark) == this_boot(folder).ok())
    }

    /// Until the next [`Seal::new`]. Should damage make sled hang or abort, the next start then does without it.
    pub fn suspend(folder: &Path) -> io::Result<()> {
        replace_file(&folder.join(FILE), b"being checked\n")
    }

    /// Gives the copy of an index that nobody uses the standing of its original.
    pub fn pass_on(from: &Path, to: &Path) -> io::Result<()> {
        if Seal::is_intact(from) { fs::write(to.join(FILE), CLOSED) } else { Ok(()) }
    }

    pub fn new(folder: PathBuf) -> io::Result<Seal> {
        replace_file(&folder.join(FILE), this_boot(&folder).unwrap_or_default().as_bytes())?;
        Ok(Seal { folder })
    }
}

impl Drop for Seal {
    fn drop(&mut self) {
        let closed = sync_tree(&self.folder).and_then(|()| replace_file(&self.folder.join(FILE), CLOSED.as_bytes()));
        if let Err(error) = closed {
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
const CLOSED: &str = "closed\n";

/// Names the folder too, as a copy of an index that is in use is no more sound than one that lost power.
fn this_boot(folder: &Path) -> io::Result<String> {
    Ok(format!("inode {} in boot {}", folder.metadata()?.ino(), fs::read_to_string("/proc/sys/kernel/random/boot_id")?))
}
