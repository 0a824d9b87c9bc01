//! Tells that a file is unchanged without reading it, by its size, times and inode.
//!
//! A file that is written twice within one tick of its file system's clock keeps its times. So a stamp is taken only
//! of a file whose last change is older than a reading of that clock, made before the file is read.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::base::{Base, SourceHash};
use crate::limits::SETTLING_SECONDS;

/// A file as it was seen from outside.
#[derive(Clone, Copy)]
pub struct Look {
    pub digest: u64,
    device: u64,
    /// Seconds and nanoseconds. Unlike the time of modification, no program can set this back.
    changed: (i64, i64),
}

/// A reading of the clock of a folder's file system. A folder that cannot be written has none.
#[derive(Clone, Copy)]
pub struct Clock(Option<Look>);

impl Look {
    pub fn of(file: &Metadata) -> Look {
        let changed = (file.ctime(), file.ctime_nsec());
        let fields = [file.ino() as i64, file.len() as i64, file.mtime(), file.mtime_nsec(), changed.0, changed.1];
        Look { digest: xxh3_64(fields.map(i64::to_le_bytes).as_flattened()), device: file.dev(), changed }
    }

    /// Whether the file is sure to hold its base.
    pub fn fits(self, base: &Base) -> bool {
        base.stamp == Some(self.stamp(base.hash))
    }

    fn stamp(self, content: SourceHash) -> u64 {
        xxh3_64_with_seed(&content.0, self.digest)
    }
}

impl Clock {
    pub fn read(folder: &Path) -> Clock {
        Clock(tempfile::tempfile_in(folder).and_then(|file| file.metadata()).ok().map(|file| Look::of(&file)))
    }

    /// The stamp of a file whose content was read after both this reading and the look, if the file had settled.
    pub fn stamp(self, file: Look, content: SourceHash) -> Option<u64> {
        let now = self.0?;
        let margin = if file.device == now.device { 0 } else { SETTLING_SECONDS };
        ((file.changed.0 + margin, file.changed.1) < now.changed).then(|| file.stamp(content))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_of_the_clocks_own_tick_gets_no_stamp() {
        let at = |device, changed| Look { digest: 7, device, changed };
        let is_stamped = |file| Clock(Some(at(1, (100, 5)))).stamp(file, SourceHash::of("")).is_some();
        let files = [at(1, (100, 4)), at(1, (100, 5)), at(1, (101, 0)), at(2, (100, 4)), at(2, (97, 0))];
        assert_eq!(files.map(is_stamped), [true, false, false, false, true]);
    }
}
