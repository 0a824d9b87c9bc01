//! Reads a script's file, and replaces any file atomically.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use argot_vm::MAX_SOURCE_BYTES;

use crate::Error;
use crate::limits::MAX_LINKS;
use crate::privacy::make_private_folder;

/// How a file is written.
#[derive(Clone, Copy, PartialEq)]
pub enum Keeping {
    /// It can be fetched or made again.
    Ordinary,
    /// It survives a power loss.
    Synced,
    /// It is synced, and only its owner can read it or its folder.
    Secret,
    /// It is a copy for its owner to read, and not to edit.
    Shown,
}

/// A script's bytes. One that is too large is refused without reading it all.
pub fn read_script(path: &Path) -> Result<Vec<u8>, Error> {
    let read = || {
        let file = File::open(path)?;
        read_limited(&file, file.metadata()?.len())
    };
    read().map_err(Error::file("read", path))
}

/// The same from anywhere, with a guess at the size.
pub fn read_limited(reader: impl Read, likely_bytes: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(likely_bytes.min(MAX_SOURCE_BYTES as u64) as usize + 1);
    if reader.take(MAX_SOURCE_BYTES as u64 + 1).read_to_end(&mut bytes)? > MAX_SOURCE_BYTES {
        let limit_mib = MAX_SOURCE_BYTES >> 20;
        return Err(io::Error::other(format!(
            "a script may hold at most {limit_mib} MiB; split it, and link the parts"
        )));
    }
    Ok(bytes)
}

/// Writes a file, and any folders above it, so that a reader sees the old content or the new but never a part.
pub fn replace(path: &Path, bytes: &[u8], keeping: Keeping) -> Result<(), Error> {
    let write = || {
        let folder = path.parent().unwrap_or(path);
        let mode = match keeping {
            Keeping::Ordinary | Keeping::Synced => fs::create_dir_all(folder).map(|()| 0o666),
            Keeping::Secret => make_private_folder(folder).map(|()| 0o600),
            Keeping::Shown => make_private_folder(folder).map(|()| 0o400),
        }?;
        let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(mode)).tempfile_in(folder)?;
        if let (Keeping::Ordinary | Keeping::Synced, Ok(old)) = (keeping, fs::metadata(path)) {
            file.as_file().set_permissions(old.permissions())?;
        }
        file.as_file_mut().write_all(bytes)?;
        if matches!(keeping, Keeping::Synced | Keeping::Secret) {
            file.as_file().sync_data()?;
        }
        file.persist(path).map(drop).map_err(io::Error::from)
    };
    write().map_err(Error::file("write", path))
}

/// Keeps git from carrying a folder that describes this copy alone to another.
pub fn hide_from_git(folder: &Path) -> Result<(), Error> {
    let ignore = folder.join(".gitignore");
    if ignore.exists() { Ok(()) } else { replace(&ignore, b"*\n", Keeping::Secret) }
}

/// Where a file is, or would be if it were written, once all symbolic links are followed. Nothing if they loop.
pub fn real_path(path: &Path) -> Option<PathBuf> {
    let mut path = std::path::absolute(path).ok()?;
    for _ in 0..MAX_LINKS {
        let existing = path.ancestors().find(|above| above.symlink_metadata().is_ok())?;
        let with_rest = |mut start: PathBuf| {
            start.extend(path.components().skip(existing.components().count()));
            start
        };
        match existing.canonicalize() {
            Ok(real) => return Some(with_rest(real)),
            Err(_) => path = with_rest(existing.parent()?.join(existing.read_link().ok()?)),
        }
    }
    None
}
