//! Opens the data folder of a server that is not running, and says what can go wrong with work on one.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;

use argot_migrations::current::VERSION;
use argot_migrations::{Folder, FolderError};
use tempfile::TempDir;

use crate::error::Error;
use crate::store::shadow;

/// Each reads as the end of a sentence that names the task.
#[derive(Debug, thiserror::Error)]
pub enum OfflineError {
    #[error("it is not a file that `argot backup` wrote")]
    NotABackup,
    #[error("the backup has format {0}, and this release reads up to format {VERSION}; run a newer Argot")]
    NewerBackup(u32),
    #[error("the backup is cut short or altered, at or after byte {0}; use another copy, or an earlier backup")]
    AlteredBackup(u64),
    #[error("the folder is not empty, and nothing is restored over data; choose an empty one, or empty it")]
    Occupied,
    #[error("it is not a server's data folder, as it has no FORMAT file")]
    NoStore,
    #[error("a server is using it; stop that, or leave out --data to ask the server")]
    InUse,
    #[error("it is damaged ({0}); `argot fsck --data DIR` says what can be saved")]
    Damaged(String),
    #[error(transparent)]
    Folder(#[from] FolderError),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Other(Error),
}

/// Keeps servers out of the original of a shadow, and removes the shadow when it is dropped.
pub struct Shadow {
    _folder: TempDir,
    _original: File,
}

/// The folder itself if it is to be changed, and else a shadow of it, which must be dropped last.
pub fn open(data: &Path, is_changed: bool) -> Result<(Option<Shadow>, Folder), OfflineError> {
    let original = File::open(data)?;
    original.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => OfflineError::InUse,
        TryLockError::Error(error) => error.into(),
    })?;
    if !data.join("FORMAT").try_exists()? {
        return Err(OfflineError::NoStore);
    }
    if is_changed {
        drop(original);
        return Ok((None, Folder::open(data)?));
    }
    let scratch = tempfile::Builder::new().prefix("argot-shadow").tempdir()?;
    let path = scratch.path().join("data");
    argot_migrations::create_folder(&path)?;
    shadow(&data.canonicalize()?, &path)?;
    Ok((Some(Shadow { _folder: scratch, _original: original }), Folder::open(&path)?))
}

impl From<Error> for OfflineError {
    fn from(error: Error) -> OfflineError {
        match error {
            Error::Damaged(damage) => OfflineError::Damaged(damage),
            Error::Io(error) => OfflineError::Io(error),
            error => OfflineError::Other(error),
        }
    }
}
