//! Reads the whole state as it was at one moment, while writes go on.
//!
//! sled has no snapshots. So before a writer changes a row that the reader has yet to reach, it notes what that row was.

use std::collections::BTreeMap;
use std::ops::Bound;

use argot_migrations::current::{Row, keys};

use super::Index;
use crate::error::Result;
use crate::limits::BASE_PAGE_ROWS;

/// There is at most one at a time.
pub struct Frozen<'a> {
    index: &'a Index,
    /// The last key that has been read; nothing at the end.
    after: Option<Vec<u8>>,
}

#[derive(Default)]
pub(super) struct Earlier {
    after: Vec<u8>,
    rows: BTreeMap<Vec<u8>, Option<Vec<u8>>>,
}

impl Index {
    /// No entry may be half written.
    pub(super) fn freeze(&self) -> Frozen<'_> {
        *self.earlier.lock() = Some(Earlier::default());
        Frozen { index: self, after: Some(Vec::new()) }
    }

    pub(super) fn note_earlier(&self, key: &[u8]) -> Result<()> {
        if let Some(earlier) = &mut *self.earlier.lock()
            && *key > *earlier.after
            && keys::is_state(key)
            && !earlier.rows.contains_key(key)
        {
            earlier.rows.insert(key.into(), self.get_bytes(key)?);
        }
        Ok(())
    }
}

impl Frozen<'_> {
    pub fn next_page(&mut self) -> Result<Option<Vec<Row>>> {
        let Some(after) = self.after.take() else { return Ok(None) };
        let now = self.index.state_after(&after, None).take(BASE_PAGE_ROWS).collect::<Result<Vec<_>>>()?;
        self.after = now.get(BASE_PAGE_ROWS - 1).map(|last| last.key.clone());
        let mut page: BTreeMap<_, _> = now.into_iter().map(|row| (row.key, row.value)).collect();
        let mut earlier = self.index.earlier.lock();
        let earlier = earlier.get_or_insert_default();
        let end = self.after.clone().map_or(Bound::Unbounded, Bound::Included);
        page.extend(earlier.rows.extract_if((Bound::Unbounded, end), |_, _| true));
        earlier.after = self.after.clone().unwrap_or_default();
        Ok(Some(page.into_iter().filter(|(_, value)| value.is_some()).map(|(key, value)| Row { key, value }).collect()))
    }
}

impl Drop for Frozen<'_> {
    fn drop(&mut self) {
        *self.index.earlier.lock() = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writes_between_pages_do_not_show() {
        let folder = tempfile::tempdir().unwrap();
        let (index, mut random) = (Index::open(folder.path().into()).unwrap(), fastrand::Rng::with_seed(1));
        let mut scribble = |count| {
            let mut row = |_| {
                let key = [&b"d"[..], &random.u16(..4 * BASE_PAGE_ROWS as u16).to_be_bytes()].concat();
                Row { key, value: (random.u8(..4) > 0).then(|| vec![random.u8(..)]) }
            };
            index.load((0..count).map(&mut row).collect::<Vec<_>>()).unwrap();
            index.commit((0..count / 10).map(&mut row).collect()).unwrap();
        };
        scribble(5 * BASE_PAGE_ROWS);
        let before = index.state_after(&[], None).collect::<Result<Vec<_>>>().unwrap();
        let (mut frozen, mut read) = (index.freeze(), Vec::new());
        scribble(1000);
        while let Some(page) = frozen.next_page().unwrap() {
            read.extend(page);
            scribble(1000);
        }
        assert!(before.len() > 2 * BASE_PAGE_ROWS && read == before);
    }
}
