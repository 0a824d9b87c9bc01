//! Keeps a data folder from the other users of its machine.

use std::fs::{DirEntry, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// The sticky bit, which marks a folder such as `/tmp`.
const SHARED: u32 = 0o1000;

/// Closing such a folder to others would break their programs.
pub(crate) fn refuse_shared(folder: &File) -> io::Result<()> {
    if folder.metadata()?.permissions().mode() & SHARED == 0 {
        return Ok(());
    }
    Err(io::Error::other("all users share it, so it cannot be made private; name a new folder inside it"))
}

/// So would closing one such as `/var/lib`, which was named by mistake. The root of a file system has `lost+found`.
pub(crate) fn refuse_occupied(folder: &Path) -> io::Result<()> {
    let is_others = |entry: DirEntry| entry.path().is_dir() && entry.file_name() != "lost+found";
    if folder.metadata()?.permissions().mode() & 0o077 == 0 || !folder.read_dir()?.flatten().any(is_others) {
        return Ok(());
    }
    Err(io::Error::other("it holds other folders, which making it private would hide; name a new folder inside it"))
}

pub(crate) fn close_to_others(folder: &File) -> io::Result<()> {
    if folder.metadata()?.permissions().mode() & 0o077 == 0 {
        return Ok(());
    }
    folder.set_permissions(Permissions::from_mode(0o700)).map_err(|cause| {
        io::Error::other(format!(
            "it cannot be made private ({cause}); become its owner, or name a new folder inside it"
        ))
    })
}
