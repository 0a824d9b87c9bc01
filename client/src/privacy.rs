//! Keeps the login, the cache, histories and folders' records from the other users of a machine, whatever the umask.

use std::fs::{self, DirBuilder, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::Path;

/// Makes a folder that only its owner can enter, or closes one that is there.
pub fn make_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    close_to_others(path, &fs::metadata(path)?)
}

pub fn close_to_others(path: &Path, found: &Metadata) -> io::Result<()> {
    if found.mode() & 0o077 == 0 {
        Ok(())
    } else {
        fs::set_permissions(path, Permissions::from_mode(found.mode() & 0o700))
    }
}

pub fn is_own(found: &Metadata) -> bool {
    found.uid() == rustix::process::geteuid().as_raw()
}

pub fn can_others_write(found: &Metadata) -> bool {
    found.mode() & 0o022 != 0
}
