//! Opens the index, or makes it again from the packs.
//!
//! A pack's frames name their keys, and hold the rows that each log entry wrote. So rebuilding runs no command, and
//! gives the same state whatever release does it.

use std::collections::BTreeMap;

use argot_migrations::current::{Location, Row, keys};
use argot_migrations::{Folder, codec};
use argot_proto::v1::Blob;

use super::packs::Packs;
use super::seal::Seal;
use super::{Index, decompress};
use crate::error::{Error, Result};

/// An index that reflects at least the entries before `first_in_log`, from where the log can take it on.
pub fn open_index(folder: &Folder, packs: &Packs, first_in_log: u64) -> Result<(Index, Seal)> {
    if Seal::is_intact(&folder.index()) {
        let seal = Seal::new(folder.index())?;
        match Index::open(folder.index()).and_then(|index| resume(index, packs, first_in_log)) {
            Ok(index) => return Ok((index, seal)),
            Err(error) => tracing::warn!("the index cannot be used: {error}"),
        }
    }
    let index = rebuild(folder, packs, first_in_log)?;
    Ok((index, Seal::new(folder.index())?))
}

/// Finishes the commit that a crash cut short, if there is one.
fn resume(index: Index, packs: &Packs, first_in_log: u64) -> Result<Index> {
    let begun = index.get(&keys::begun())?;
    if begun.as_ref().map_or(0, |(entry, _)| entry + 1) < first_in_log {
        return Err(Error::Damaged("it ends before the log begins".into()));
    }
    if let Some((entry, location)) = begun {
        // Read in any case: an index that is ahead of the packs would leave them a gap that no rebuild could cross.
        let rows = read_rows(packs, entry, &location)?;
        if index.get(&keys::applied())?.is_none_or(|applied| applied.index < entry) {
            index.load(rows)?;
        }
    }
    Ok(index)
}

/// Leaves the old index alone unless the packs can replace it.
fn rebuild(folder: &Folder, packs: &Packs, first_in_log: u64) -> Result<Index> {
    let (mut entries, mut objects) = (BTreeMap::new(), BTreeMap::new());
    // Of two frames with one key, the later mends the earlier.
    packs.scan(|key, location| {
        match keys::entry_of_rows(key) {
            Some(entry) => entries.insert(entry, location),
            None => objects.insert(key.to_vec(), location),
        };
    })?;
    let whole = entries.keys().zip(0..).take_while(|(entry, expected)| **entry == *expected).count();
    if (whole as u64) < first_in_log {
        return Err(missing_rows(whole as u64));
    }
    if whole > 0 {
        tracing::warn!("rebuilding the index from the packs");
    }
    folder.clear_index()?;
    let index = Index::open(folder.index())?;
    index.load(objects.into_iter().map(|(key, location)| Row { key, value: Some(codec::encode(&location)) }))?;
    for (entry, location) in entries.into_iter().take(whole) {
        index.load(read_rows(packs, entry, &location)?)?;
        index.put(&keys::begun(), &(entry, location))?;
    }
    index.sync()?;
    Ok(index)
}

fn read_rows(packs: &Packs, entry: u64, location: &Location) -> Result<Vec<Row>> {
    let frame = packs.read(location, keys::rows(entry).as_bytes())?.ok_or_else(|| missing_rows(entry))?;
    Ok(codec::decode(&decompress(&Blob::zstd(frame))?)?)
}

fn missing_rows(entry: u64) -> Error {
    Error::Damaged(format!("the packs have lost what write {entry} stored"))
}
