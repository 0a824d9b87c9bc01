//! Holds the index against the packs that it was made from.
//!
//! sled checks each page that it reads. But when it opens, it takes a damaged record for the end of a torn write and drops
//! what follows without a word, so that old rows come back. Both sides are therefore summed up, in any order, and compared.

use std::fmt::{self, Display};
use std::ops::Range;

use argot_migrations::current::{Row, keys};
use foldhash::HashMap;
use rayon::prelude::*;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::base::Base;
use super::history::{Written, missing_rows, replaced_base};
use super::packs::Packs;
use super::{Index, Store};
use crate::error::{Error, Result};

/// Either can be made again from the other.
#[derive(Clone)]
pub enum Flaw {
    Index(String),
    /// In the base, or in the frames of the writes since.
    History(String),
}

impl Store {
    /// Writes go on meanwhile. `rest` is called between pages.
    pub fn compare(&self, rest: &dyn Fn() -> Result<()>) -> Result<Option<Flaw>> {
        let (_alone, turn) = (self.collecting.lock(), self.turn());
        let (base_entry, end, mut frozen) = (self.base_entry(), self.next_entry(), self.index.freeze());
        let base = Base::open(&self.folder.base()).and_then(|base| {
            if base.as_ref().map_or(0, |base| base.entry) == base_entry { Ok(base) } else { Err(replaced_base()) }
        });
        drop(turn);
        let pages = std::iter::from_fn(|| rest().and_then(|()| frozen.next_page()).transpose());
        let held = pages.map(|page| page.map(|rows| sum(rows.iter().map(mark)))).try_fold(0, add);
        drop(frozen);
        let stored = end.and_then(|end| {
            // The frames before the base serve peers that are behind.
            self.entries_within(0..base_entry).try_for_each(|entry| {
                let entry = entry?;
                self.read(&keys::rows(entry))?.ok_or_else(|| missing_rows(entry)).and(rest())
            })?;
            sum_of_history(&self.index, &self.packs, base?, end, rest)
        });
        // A snapshot has brought another base, and taken the frames.
        if self.base_entry() == base_entry { judge(held, stored) } else { Err(Error::catching_up()) }
    }
}

/// The same for an index that nobody else uses yet.
pub(super) fn compare_at_rest(index: &Index, packs: &Packs, base: Result<Option<Base>>) -> Result<Option<Flaw>> {
    let (end, sizes) = (index.next_entry()?, packs.sizes()?);
    let find_packs = || {
        index.scan(&keys::objects()).try_for_each(|location| match sizes.contains_key(&location?.pack) {
            true => Ok(()),
            false => Err(Error::Damaged("index/ names a pack that is gone".into())),
        })
    };
    let sum_of_table =
        |letter| index.table(letter).map(|row| row.map(|(key, value)| mark_of(&key, &value))).try_fold(0, add);
    let tables = (0..=u8::MAX).into_par_iter().with_max_len(1).filter(|&letter| keys::is_state(&[letter]));
    let held = || {
        let (found, sums) = rayon::join(find_packs, || tables.map(sum_of_table).collect::<Result<Vec<_>>>());
        found.and(sums).map(|sums| sum(sums.into_iter()))
    };
    let (held, stored) = rayon::join(held, || sum_of_history(index, packs, base?, end, &|| Ok(())));
    judge(held, stored)
}

fn judge(held: Result<u64>, stored: Result<u64>) -> Result<Option<Flaw>> {
    Ok(match (held, stored) {
        (Err(Error::Damaged(damage)), _) => Some(Flaw::Index(damage)),
        (Ok(_), Err(Error::Damaged(damage))) => Some(Flaw::History(damage)),
        (held, stored) => (held? != stored?).then(|| Flaw::Index("index/ holds other rows than the packs".into())),
    })
}

/// Of the rows as they were before entry `end`. It holds two numbers for each row that was written since the base.
fn sum_of_history(
    index: &Index,
    packs: &Packs,
    base: Option<Base>,
    end: u64,
    rest: &dyn Fn() -> Result<()>,
) -> Result<u64> {
    let mut newest = HashMap::default();
    for written in writes(index, packs, base.as_ref().map_or(0, |base| base.entry)..end) {
        newest.extend(written?.rows.iter().map(|row| (xxh3_64(&row.key), mark(row))));
        rest()?;
    }
    let is_unchanged = |row: &&Row| !newest.contains_key(&xxh3_64(&row.key));
    let pages = base.into_iter().flat_map(Base::rows);
    let sums = pages.map(|page| rest().and(page).map(|rows| sum(rows.iter().filter(is_unchanged).map(mark))));
    sums.into_iter().try_fold(sum(newest.values().copied()), add)
}

fn writes(index: &Index, packs: &Packs, entries: Range<u64>) -> impl Iterator<Item = Result<Written>> {
    let mut frames = index.scan_keys(&keys::all_rows(), &keys::rows(entries.start));
    entries.map(move |entry| match frames.next().transpose()? {
        Some((_, location)) => Written::read(packs, entry, &location),
        None => Err(missing_rows(entry)),
    })
}

/// A row that is removed counts for nothing.
fn mark(Row { key, value }: &Row) -> u64 {
    value.as_ref().map_or(0, |value| mark_of(key, value))
}

fn mark_of(key: &[u8], value: &[u8]) -> u64 {
    xxh3_64_with_seed(value, xxh3_64(key))
}

fn sum(marks: impl Iterator<Item = u64>) -> u64 {
    marks.fold(0, u64::wrapping_add)
}

fn add(sum: u64, more: Result<u64>) -> Result<u64> {
    Ok(sum.wrapping_add(more?))
}

impl Display for Flaw {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (Flaw::Index(damage) | Flaw::History(damage)) = self;
        damage.fmt(formatter)
    }
}

#[cfg(test)]
mod tests {
    use argot_migrations::Folder;
    use argot_migrations::current::{LogPosition, ReviewId};

    use super::super::Batch;
    use super::*;

    #[test]
    fn a_row_that_the_index_lost_or_gained_is_found_and_is_right_after_a_start() {
        let folder = tempfile::tempdir().unwrap();
        let open = || Store::open(Folder::open(folder.path()).unwrap(), Some(0)).unwrap();
        let (mut store, mut batch, id) = (open(), Batch::default(), ReviewId(1));
        batch.ahead.put(&keys::open_review(id), &id);
        store.commit(LogPosition { term: 1, node: 1, index: 0 }, batch, &[]).unwrap();
        for (id, value) in [(id, None), (id, Some(vec![7])), (ReviewId(2), Some(vec![2]))] {
            assert!(store.compare(&|| Ok(())).unwrap().is_none());
            store.index.load([Row { key: keys::open_review(id).as_bytes().into(), value }]).unwrap();
            assert!(matches!(store.compare(&|| Ok(())).unwrap(), Some(Flaw::Index(_))));
            drop(store);
            store = open();
            assert_eq!(store.index.scan(&keys::open_reviews()).collect::<Result<Vec<_>>>().unwrap(), [ReviewId(1)]);
        }
    }
}
