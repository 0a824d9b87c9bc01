//! Keeps the cache within its limit, without listing it at every write.
//!
//! Writers append to a tally in proportion to what they wrote. When it shows that a sixteenth of the limit has been
//! written, one of them cuts the cache to the other fifteen. Removing a file harms no process that has it mapped.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::time::SystemTime;

use super::{Cache, HEAD_PREFIX};
use crate::limits::DRAFT_GRACE;

const TALLY: &str = "tally";
const MARKS_IN_LIMIT: u64 = 4096;
const MARKS_BETWEEN_TRIMS: u64 = MARKS_IN_LIMIT / 16;
/// What the smallest file takes on disk.
const BLOCK_BYTES: u64 = 4096;

impl Cache {
    pub(super) fn record_growth(&self, bytes: u64, files: u64) -> io::Result<()> {
        let mark_bytes = self.limit_bytes / MARKS_IN_LIMIT;
        let marks = (bytes + files * BLOCK_BYTES).div_ceil(mark_bytes.max(1)).min(MARKS_BETWEEN_TRIMS);
        let mut tally = File::options().append(true).create(true).mode(0o600).open(self.folder()?.join(TALLY))?;
        tally.write_all(&vec![b'|'; marks as usize])?;
        if tally.stream_position()? >= MARKS_BETWEEN_TRIMS {
            tally.set_len(0)?;
            self.trim(mark_bytes * (MARKS_IN_LIMIT - MARKS_BETWEEN_TRIMS))?;
        }
        Ok(())
    }

    fn trim(&self, mut room_bytes: u64) -> io::Result<()> {
        let mut sizes = HashMap::new();
        let mut groups: Vec<(bool, SystemTime, Vec<String>)> = Vec::new();
        for file in fs::read_dir(self.folder()?)?.flatten() {
            let (Ok(name), Ok(metadata)) = (file.file_name().into_string(), file.metadata()) else { continue };
            let changed = metadata.modified()?;
            if name.starts_with(HEAD_PREFIX) {
                let layers = self.read_head(&name).map(|(head, ..)| head.layers).unwrap_or_default();
                groups.push((
                    true,
                    changed,
                    layers.into_iter().map(|layer| layer.file).chain([name.clone()]).collect(),
                ));
            } else if changed.elapsed().unwrap_or_default() < DRAFT_GRACE {
                groups.push((false, changed, vec![name.clone()]));
            }
            sizes.insert(name, metadata.len().next_multiple_of(BLOCK_BYTES));
        }

        groups.sort_by_key(|&(is_program, changed, _)| Reverse((is_program, changed)));
        let mut kept = HashSet::from([TALLY]);
        for (.., files) in &groups {
            let more = files.iter().filter(|name| !kept.contains(name.as_str())).filter_map(|name| sizes.get(name));
            if let Some(left) = room_bytes.checked_sub(more.sum()) {
                room_bytes = left;
                kept.extend(files.iter().map(String::as_str));
            }
        }
        for name in sizes.keys().filter(|name| !kept.contains(name.as_str())) {
            fs::remove_file(self.folder()?.join(name)).ok();
        }
        Ok(())
    }
}
