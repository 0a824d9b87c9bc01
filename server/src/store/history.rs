//! What each log entry wrote, as the packs keep it. It rebuilds the index, and it is what a snapshot consists of.
//!
//! These frames never change, so to read a run of them needs no frozen view of the index; and a node that has some of
//! them is sent only the rest.

use std::ops::Range;
use std::sync::Arc;

use argot_migrations::codec;
use argot_migrations::current::peers::Part;
use argot_migrations::current::{Hash, Location, Row, keys};
use argot_proto::v1::Blob;
use bytes::Bytes;

use super::packs::Packs;
use super::{Store, decompress};
use crate::error::{Error, Result};
use crate::limits::MAX_CHANGES;

/// The rows of one entry, in order, and the objects that it carried.
pub(super) struct Written {
    pub rows: Vec<Row>,
    pub objects: Vec<Hash>,
}

impl Written {
    pub fn read(packs: &Packs, entry: u64, location: &Location) -> Result<Written> {
        Written::decode(read_frame(packs, entry, location)?)
    }

    pub fn encode(&self) -> Bytes {
        let mut bytes = codec::encode(&self.rows);
        bytes.extend(self.objects.iter().flat_map(|hash| hash.0));
        Blob::compress(&bytes).into_zstd()
    }

    fn decode(frame: Bytes) -> Result<Written> {
        let mut rest = &decompress(&Blob::zstd(frame))?[..];
        let rows = codec::decode_next(&mut rest)?;
        Ok(Written { rows, objects: rest.as_chunks().0.iter().copied().map(Hash).collect() })
    }
}

impl Store {
    /// All that a store needs which has the entries before these.
    pub fn history(self: Arc<Self>, entries: Range<u64>) -> impl Iterator<Item = Result<Part>> + Send {
        // An empty store gets every object in any case, so it need not go by the entries' lists.
        let is_whole = entries.start == 0;
        let (table, store) = (keys::objects(), self.clone());
        let objects = self.index.scan_keys(&table, &table).take_while(move |_| is_whole).filter_map(move |row| {
            row.and_then(|(key, _)| store.object_part(Hash(*key.last_chunk().expect("a hash ends the key"))))
                .transpose()
        });
        let frames = self.index.scan_keys(&keys::all_rows(), &keys::rows(entries.start));
        let frames = frames.map(|row| row.map(|(key, location)| (keys::entry_of_rows(&key).unwrap_or(0), location)));
        let frames = frames.take_while(move |row| row.as_ref().map_or(true, |(entry, _)| *entry < entries.end));
        objects.chain(frames.flat_map(move |row| {
            row.and_then(|(entry, at)| self.entry_parts(entry, &at, !is_whole)).unwrap_or_else(|error| vec![Err(error)])
        }))
    }

    /// Takes a part of another store's history. It passes over what it has.
    pub fn take(&self, part: Part) -> Result<()> {
        match part {
            Part::Object(hash, _) if self.has_object(hash)? => Ok(()),
            Part::Object(hash, zstd) => self.write(&keys::object(hash), &zstd),
            Part::Entry(entry, _) if entry < self.next_entry()? => Ok(()),
            Part::Entry(entry, frame) => {
                let mut rows = Written::decode(Bytes::copy_from_slice(&frame))?.rows;
                self.write(&keys::rows(entry), &frame)?;
                // The rows that must appear together are the last, and about one for each change.
                let together = rows.split_off(rows.len().saturating_sub(2 * MAX_CHANGES));
                self.index.load(rows)?;
                self.index.commit(together)
            }
        }
    }

    /// The first entry that has not been applied.
    pub fn next_entry(&self) -> Result<u64> {
        Ok(self.index.get(&keys::applied())?.map_or(0, |applied| applied.index + 1))
    }

    fn entry_parts(&self, entry: u64, location: &Location, with_objects: bool) -> Result<Vec<Result<Part>>> {
        let frame = read_frame(&self.packs, entry, location)?;
        let objects = if with_objects { Written::decode(frame.clone())?.objects } else { Vec::new() };
        let objects = objects.into_iter().filter_map(|hash| self.object_part(hash).transpose());
        Ok(objects.chain([Ok(Part::Entry(entry, frame.into()))]).collect())
    }

    /// One damaged source must not keep a node from all the others.
    fn object_part(&self, hash: Hash) -> Result<Option<Part>> {
        let object = self.read(&keys::object(hash))?;
        if object.is_none() {
            tracing::error!("object {hash} is missing or altered, so a snapshot goes without it");
        }
        Ok(object.map(|zstd| Part::Object(hash, zstd.into())))
    }
}

fn read_frame(packs: &Packs, entry: u64, location: &Location) -> Result<Bytes> {
    packs.read(location, keys::rows(entry).as_bytes())?.ok_or_else(|| missing_rows(entry))
}

pub(super) fn missing_rows(entry: u64) -> Error {
    Error::Damaged(format!("the packs have lost what write {entry} stored"))
}
