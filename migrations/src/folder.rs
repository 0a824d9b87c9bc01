//! A server's data folder: its lock, its format version and the names of its parts.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use crate::codec::{self, Record};
use crate::current::VERSION;
use crate::{frame, privacy, steps};

/// A data folder of the current format, which no other server can open while this value lives.
pub struct Folder {
    path: PathBuf,
    lock: File,
}

/// Why a folder was not opened. Each reads as the end of a sentence that names the folder.
#[derive(Debug, thiserror::Error)]
pub enum FolderError {
    #[error("another server is using it; stop that one, or choose another folder")]
    InUse,
    #[error("it has format {0}, and this release reads up to format {VERSION}; run a newer Argot")]
    Newer(u32),
    #[error("its FORMAT file is missing or is not Argot's; restore the file, or choose an empty folder")]
    Unknown,
    #[error("it could not be migrated from format {0}, which it still has ({1}); mend that, and start again")]
    Migration(u32, io::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Folder {
    /// Opens the folder, making or migrating it if need be. A folder that is refused is left untouched.
    pub fn open(path: &Path) -> Result<Folder, FolderError> {
        create_folder(path)?;
        let lock = File::open(path)?;
        privacy::refuse_shared(&lock)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => FolderError::InUse,
            TryLockError::Error(error) => error.into(),
        })?;
        let folder = Folder { path: path.canonicalize()?, lock };
        let format = folder.path.join("FORMAT");
        if !format.try_exists()? {
            if [folder.log(), folder.index(), folder.packs()].iter().any(|part| part.exists()) {
                return Err(FolderError::Unknown);
            }
            privacy::refuse_occupied(&folder.path)?;
            state_format(&folder.path, VERSION)?;
        }
        let found = match stated_version(&fs::read(format)?) {
            Some(version @ 1..=VERSION) => version,
            Some(version) if version > VERSION => return Err(FolderError::Newer(version)),
            _ => return Err(FolderError::Unknown),
        };
        privacy::close_to_others(&folder.lock)?;
        create_folder(&folder.index())?;
        create_folder(&folder.packs())?;
        for old in found..VERSION {
            steps::take(&folder, old).map_err(|error| FolderError::Migration(old, error))?;
            state_format(&folder.path, old + 1)?;
        }
        Ok(folder)
    }

    pub fn log(&self) -> PathBuf {
        self.path.join("commands.log")
    }

    /// It holds an `Identity`.
    pub fn identity(&self) -> PathBuf {
        self.path.join("NODE")
    }

    pub fn index(&self) -> PathBuf {
        self.path.join("index")
    }

    pub fn packs(&self) -> PathBuf {
        self.path.join("packs")
    }

    pub fn base(&self) -> PathBuf {
        self.packs().join("base")
    }

    pub fn git(&self) -> PathBuf {
        self.path.join("prod.git")
    }

    pub fn loads(&self) -> PathBuf {
        self.path.join("loads")
    }

    /// It holds the `Release` that had the folder before its first migration, if it had one.
    pub fn migrated_from(&self) -> PathBuf {
        self.path.join("MIGRATED")
    }

    pub fn clear_index(&self) -> io::Result<()> {
        fs::remove_dir_all(self.index())?;
        create_folder(&self.index())
    }
}

/// Writes a folder's `FORMAT` file.
pub fn state_format(folder: &Path, version: u32) -> io::Result<()> {
    replace_file(&folder.join("FORMAT"), format!("{FORMAT_PREFIX}{version}\n").as_bytes())
}

impl Drop for Folder {
    /// Closing the file is not enough, as a child that is being started holds a copy of its descriptor.
    fn drop(&mut self) {
        self.lock.unlock().ok();
    }
}

/// Writes a file that only its owner can read. Even after power loss it holds its old content or its new, whole.
pub fn replace_file(path: &Path, content: &[u8]) -> io::Result<()> {
    let temporary = path.with_added_extension("new");
    let mut file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&temporary)?;
    file.write_all(content)?;
    file.sync_data()?;
    fs::rename(temporary, path)?;
    sync_folder(&path.with_file_name("."))
}

/// Replaces a file with one record in a frame, and gives its size.
pub fn replace_record(path: &Path, record: &impl Record) -> io::Result<u64> {
    let mut content = Vec::new();
    frame::append(&mut content, 0, &codec::encode(record));
    replace_file(path, &content).map(|()| content.len() as u64)
}

/// The inverse of [`replace_record`]. Damage is `InvalidData`.
pub fn read_record<T: Record>(path: &Path) -> io::Result<T> {
    let record = frame::payload(&fs::read(path)?, 0).and_then(|payload| codec::decode(payload).ok());
    record.ok_or_else(|| io::Error::new(io::ErrorKind::InvalidData, format!("{} is altered", path.display())))
}

/// Makes the names in a folder durable.
pub fn sync_folder(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

const FORMAT_PREFIX: &str = "argot ";

fn stated_version(format: &[u8]) -> Option<u32> {
    str::from_utf8(format).ok()?.strip_prefix(FORMAT_PREFIX)?.trim_end().parse().ok()
}

/// With the folders above it, and each for its owner alone.
pub fn create_folder(path: &Path) -> io::Result<()> {
    let missing = path.ancestors().take_while(|folder| !folder.as_os_str().is_empty() && !folder.is_dir());
    for folder in missing.collect::<Vec<_>>().into_iter().rev() {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        sync_folder(&folder.join(".."))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_that_others_use_is_left_as_it_is() {
        use std::os::unix::fs::PermissionsExt;
        let root = tempfile::tempdir().unwrap();
        fs::set_permissions(root.path(), fs::Permissions::from_mode(0o755)).unwrap();
        fs::create_dir(root.path().join("postgresql")).unwrap();
        assert!(Folder::open(root.path()).err().unwrap().to_string().contains("holds other folders"));
        assert_eq!(root.path().metadata().unwrap().permissions().mode() & 0o777, 0o755);
        fs::rename(root.path().join("postgresql"), root.path().join("lost+found")).unwrap();
        Folder::open(root.path()).unwrap();
    }

    #[test]
    fn one_server_at_a_time_opens_a_folder() {
        let root = tempfile::tempdir().unwrap();
        let path = root.path().join("new/data");
        let first = Folder::open(&path).unwrap();
        assert!(matches!(Folder::open(&path), Err(FolderError::InUse)));
        let _inherited = first.lock.try_clone().unwrap();
        drop(first);
        Folder::open(&path).unwrap();
    }

    #[test]
    fn a_store_that_lost_its_format_file_is_not_taken_for_a_new_one() {
        let root = tempfile::tempdir().unwrap();
        drop(Folder::open(root.path()).unwrap());
        fs::remove_file(root.path().join("FORMAT")).unwrap();
        assert!(matches!(Folder::open(root.path()), Err(FolderError::Unknown)));
        fs::write(root.path().join("FORMAT"), "other 1").unwrap();
        assert!(matches!(Folder::open(root.path()), Err(FolderError::Unknown)));
    }
}
