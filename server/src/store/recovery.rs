//! Opens the index, or makes it again from the packs.
//!
//! A pack's frames name their keys, and hold the rows that each log entry since the base wrote. So rebuilding runs no
//! command, and gives the same state whatever release does it.

use std::collections::BTreeMap;

use argot_migrations::current::{Row, keys};
use argot_migrations::{Folder, codec};

use super::Index;
use super::base::Base;
use super::history::{Written, missing_rows};
use super::packs::Packs;
use super::seal::Seal;
use crate::error::{Error, Result};

/// An index that reflects at least the entries before `first_in_log`, from where the log can take it on.
pub fn open_index(folder: &Folder, packs: &Packs, base_entry: u64, first_in_log: u64) -> Result<(Index, Seal)> {
    if Seal::is_intact(&folder.index()) {
        let seal = Seal::new(folder.index())?;
        match Index::open(folder.index()).and_then(|index| resume(index, packs, base_entry, first_in_log)) {
            Ok(index) => return Ok((index, seal)),
            Err(error) => tracing::warn!("the index cannot be used: {error}"),
        }
    }
    let index = rebuild(folder, packs, base_entry, first_in_log)?;
    Ok((index, Seal::new(folder.index())?))
}

/// Finishes the commit that a crash cut short, if there is one.
fn resume(index: Index, packs: &Packs, base_entry: u64, first_in_log: u64) -> Result<Index> {
    let begun = index.last(&keys::all_rows())?.and_then(|(key, at)| Some((keys::entry_of_rows(&key)?, at)));
    let applied = index.next_entry()?;
    if applied < base_entry || begun.as_ref().map_or(base_entry, |(entry, _)| entry + 1) < first_in_log.max(applied) {
        return Err(Error::Damaged("it ends before the log begins".into()));
    }
    if applied > base_entry && index.get(&keys::rows(base_entry))?.is_none() {
        return Err(missing_rows(base_entry));
    }
    if let Some((entry, location)) = begun {
        // Read in any case: an index that is ahead of the packs would leave them a gap that no rebuild could cross.
        let rows = Written::read(packs, entry, &location)?.rows;
        if applied <= entry {
            index.load(rows)?;
        }
    }
    Ok(index)
}

/// Leaves the old index alone unless the packs can replace it.
fn rebuild(folder: &Folder, packs: &Packs, base_entry: u64, first_in_log: u64) -> Result<Index> {
    let (mut entries, mut objects) = (BTreeMap::new(), BTreeMap::new());
    // Of two frames with one key, the later mends the earlier.
    for pack in packs.sizes()?.into_keys() {
        packs.scan_pack(pack, |key, location, _| {
            match keys::entry_of_rows(key) {
                Some(entry) => entries.insert(entry, location),
                None => objects.insert(key.to_vec(), location),
            };
            Ok(())
        })?;
    }
    let end = (base_entry..).find(|entry| !entries.contains_key(entry)).unwrap_or(base_entry);
    if end < first_in_log {
        return Err(missing_rows(end));
    }
    let base = || Base::open(&folder.base());
    base()?.into_iter().flat_map(Base::pages).try_for_each(|page| page.map(drop))?;
    if end > 0 {
        tracing::warn!("rebuilding the index from the packs");
    }
    folder.clear_index()?;
    let index = Index::open(folder.index())?;
    base()?.map_or(Ok(()), |base| base.load(&index))?;
    index.load(objects.into_iter().map(|(key, location)| Row { key, value: Some(codec::encode(&location)) }))?;
    for (&entry, &location) in entries.range(base_entry..end) {
        let Written { rows, objects } = Written::read(packs, entry, &location)?;
        // Power loss can keep an entry's rows and take its objects. The log, or a peer, then gives it again.
        if entry >= first_in_log && objects.iter().any(|hash| !matches!(index.get(&keys::object(*hash)), Ok(Some(_)))) {
            break;
        }
        index.load(rows)?;
        index.put(&keys::rows(entry), &location)?;
    }
    index.sync()?;
    Ok(index)
}
