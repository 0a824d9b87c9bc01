//! Whoever can change a cache's files chooses the code that runs. So a cache is believed only if it is its user's alone.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::{Cache, FOLDER, SHOWN_FOLDER};
use crate::privacy::{can_others_write, is_own, make_private_folder};

impl Cache {
    /// To rename a head is enough to have one program run in place of another.
    pub(super) fn is_trusted(&self) -> bool {
        self.folder().and_then(fs::symlink_metadata).is_ok_and(|found| found.is_dir() && is_trusted(&found))
    }

    pub(super) fn open_own(&self, name: &str) -> Option<(File, Metadata)> {
        let file = File::open(self.folder.as_ref()?.join(name)).ok()?;
        let metadata = file.metadata().ok()?;
        is_trusted(&metadata).then_some((file, metadata))
    }

    /// Readies one of the cache's two folders for writing. What others could have changed there is thrown away.
    pub(crate) fn claim(&self, folder: &Path) -> io::Result<()> {
        match folder.symlink_metadata() {
            Ok(found) if !found.is_dir() || !is_own(&found) => {
                return Err(io::Error::other("it is a link, or belongs to another user; set ARGOT_CACHE to another"));
            }
            Ok(found) if can_others_write(&found) => fs::remove_dir_all(folder)?,
            Ok(found) if found.mode() & 0o077 == 0 => return Ok(()),
            _ => {}
        }
        make_private_folder(folder)?;
        // The user may have named a folder that others need, such as /tmp.
        let is_only_cache = |home: &&Path| {
            home.metadata().is_ok_and(|found| is_own(&found) && found.mode() & STICKY == 0)
                && home.read_dir().is_ok_and(|list| {
                    list.flatten().all(|it| [FOLDER, SHOWN_FOLDER].iter().any(|name| it.file_name() == *name))
                })
        };
        self.home().filter(is_only_cache).map_or(Ok(()), make_private_folder)
    }
}

const STICKY: u32 = 0o1000;

fn is_trusted(found: &Metadata) -> bool {
    is_own(found) && !can_others_write(found)
}
