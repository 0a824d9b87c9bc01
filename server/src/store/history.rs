//! What each log entry wrote, as the packs keep it. With the base, it rebuilds the index and makes up a snapshot.
//!
//! These frames never change, and a node that has some of them is sent only the rest.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use argot_migrations::codec;
use argot_migrations::current::peers::Part;
use argot_migrations::current::{Hash, Location, Row, keys};
use argot_proto::v1::Blob;
use bytes::Bytes;
use parking_lot::Mutex;

use super::base::{Base, NewBase};
use super::packs::Packs;
use super::{Store, decompress};
use crate::error::{Error, Result};
use crate::limits::{ENTRY_BYTES, FEW_ROWS_BYTES, MAX_CHANGES};

pub type Parts = Box<dyn Iterator<Item = Result<Part>> + Send>;

/// The objects that a history went without, as no node had a sound copy.
pub type Lost = Arc<Mutex<HashSet<Hash>>>;

/// The rows of one entry, in order, and the objects that it carried.
pub(super) struct Written {
    pub rows: Vec<Row>,
    pub objects: Vec<Hash>,
}

impl Written {
    pub fn read(packs: &Packs, entry: u64, location: &Location) -> Result<Written> {
        Written::decode(packs.read(location, keys::rows(entry).as_bytes())?.ok_or_else(|| missing_rows(entry))?)
    }

    pub fn encode(&self) -> Bytes {
        let mut bytes = codec::encode(&self.rows);
        bytes.extend(self.objects.iter().flat_map(|hash| hash.0));
        (if bytes.len() < FEW_ROWS_BYTES { Blob::compress_lightly(&bytes) } else { Blob::compress(&bytes) }).into_zstd()
    }

    fn decode(frame: Bytes) -> Result<Written> {
        let mut rest = &decompress(&Blob::zstd(frame))?[..];
        let rows = codec::decode_next(&mut rest)?;
        Ok(Written { rows, objects: rest.as_chunks().0.iter().copied().map(Hash).collect() })
    }
}

impl Store {
    /// All that a store needs which has the entries before these. None of it is collected while the parts are held.
    pub fn history(self: Arc<Self>, entries: Range<u64>, lost: Lost) -> Result<Parts> {
        let reading = self.history_readers.clone().try_read_owned().ok().filter(|_| self.base_entry() <= entries.end);
        let reading = reading.ok_or_else(|| Error::Unavailable("this node is collecting its garbage".into()))?;
        let parts = match entries.start > 0 && self.index.get(&keys::rows(entries.start))?.is_some() {
            _ if entries.is_empty() => Box::new(std::iter::empty()),
            true => self.entry_parts(entries, Some(lost)),
            false => self.all_parts(entries.end, lost)?,
        };
        Ok(Box::new(parts.inspect(move |_| _ = &reading)))
    }

    /// Nothing is collected while this is held. It waits for a collection that is under way.
    pub fn hold_history(&self) -> impl Sized {
        self.history_readers.blocking_read()
    }

    /// Takes the parts of another store's history. It passes over what it has.
    pub fn install(&self, parts: Parts) -> Result<()> {
        let (_reading, _turn, mut base) = (self.hold_history(), self.turn(), None);
        for part in parts {
            match part? {
                Part::Object(hash, _) if self.has_object(hash)? => {}
                Part::Object(hash, zstd) => self.write(&keys::object(hash), &zstd)?,
                Part::Base(entry) if entry <= self.next_entry()? => {}
                Part::Base(entry) => base = Some(NewBase::create(self.folder.base().with_extension("sent"), entry)?),
                Part::BasePage(page) => base.iter_mut().try_for_each(|base| base.add_page(&page))?,
                Part::BaseEnd => base.take().map_or(Ok(()), |base| self.adopt(base))?,
                Part::Entry(entry, _) if entry < self.next_entry()? => {}
                Part::Entry(entry, frame) => self.redo(entry, frame.into())?,
            }
        }
        self.sync()
    }

    /// The first entry that has not been applied.
    pub fn next_entry(&self) -> Result<u64> {
        self.index.next_entry()
    }

    /// The first entry that the base does not reflect.
    pub fn base_entry(&self) -> u64 {
        self.base_entry.load(Ordering::SeqCst)
    }

    /// Whether its rows are those of no one state, as a base from another node is taking their place.
    pub fn is_adopting_base(&self) -> Result<bool> {
        Ok(self.base_entry() > self.next_entry()?)
    }

    /// The objects that the base names must be durable before it is.
    pub(super) fn replace_base(&self, base: NewBase) -> Result<()> {
        let entry = base.entry;
        self.sync()?;
        base.replace(&self.folder.base())?;
        self.base_entry.store(entry, Ordering::SeqCst);
        Ok(())
    }

    /// Those that the index has.
    pub(super) fn entries_within(&self, entries: Range<u64>) -> impl Iterator<Item = Result<u64>> + Send + use<> {
        let frames = self.index.scan_keys(&keys::all_rows(), &keys::rows(entries.start));
        let found = frames.map(|row| Ok(keys::entry_of_rows(&row?.0).unwrap_or(0)));
        found.take_while(move |entry| !matches!(entry, Ok(entry) if *entry >= entries.end))
    }

    pub(super) fn drop_entries_before(&self, kept: u64) -> Result<()> {
        let remove = |entry| self.index.load([Row { key: keys::rows(entry).as_bytes().into(), value: None }]);
        self.entries_within(0..kept).try_for_each(|entry| remove(entry?))
    }

    pub(super) fn written(&self, entry: u64) -> Result<Written> {
        Written::decode(self.frame(entry)?)
    }

    /// If a crash cuts this short, the next start finds the base ahead of the index, and rebuilds that.
    fn adopt(&self, base: NewBase) -> Result<()> {
        self.replace_base(base)?;
        self.drop_entries_before(self.base_entry())?;
        Base::open(&self.folder.base())?.map_or(Ok(()), |base| base.load(&self.index))
    }

    fn redo(&self, entry: u64, frame: Bytes) -> Result<()> {
        self.write(&keys::rows(entry), &frame)?;
        let mut rows = Written::decode(frame)?.rows;
        // The rows that must appear together are the last, and about one for each change.
        let together = rows.split_off(rows.len().saturating_sub(2 * MAX_CHANGES));
        self.index.load(rows)?;
        self.index.commit(together)
    }

    fn all_parts(self: Arc<Self>, end: u64, lost: Lost) -> Result<Parts> {
        let (store, base) = (self.clone(), self.suspect(Base::open(&self.folder.base()))?);
        let objects =
            self.object_hashes().filter_map(move |hash| hash.and_then(|it| store.object_part(it, &lost)).transpose());
        let (store, first) = (self.clone(), base.as_ref().map_or(0, |base| base.entry));
        if first != self.base_entry() {
            return self.suspect(Err(replaced_base()));
        }
        let base = base.into_iter().flat_map(move |base| {
            let pages = base.pages().map(|page| page.map(Part::BasePage));
            [Ok(Part::Base(first))].into_iter().chain(pages).chain([Ok(Part::BaseEnd)])
        });
        let base = base.map(move |part| store.suspect(part));
        Ok(Box::new(objects.chain(base).chain(self.entry_parts(first..end, None))))
    }

    /// Their objects come with them if there is a place to note those that are lost.
    fn entry_parts(self: Arc<Self>, entries: Range<u64>, lost: Option<Lost>) -> Parts {
        let entries = self.entries_within(entries);
        let parts = move |entry: Result<u64>| -> Result<Vec<_>> {
            let (entry, mut parts) = (entry?, Vec::new());
            let frame = self.frame(entry)?;
            if let Some(lost) = &lost {
                let objects = Written::decode(frame.clone())?.objects;
                parts.extend(objects.into_iter().filter_map(|hash| self.object_part(hash, lost).transpose()));
            }
            parts.push(Ok(Part::Entry(entry, frame.into())));
            Ok(parts)
        };
        Box::new(entries.flat_map(move |entry| parts(entry).unwrap_or_else(|error| vec![Err(error)])))
    }

    fn frame(&self, entry: u64) -> Result<Bytes> {
        self.suspect(self.read(&keys::rows(entry))?.ok_or_else(|| missing_rows(entry)))
    }

    /// One lost source must not keep a node from all the others.
    fn object_part(&self, hash: Hash, lost: &Lost) -> Result<Option<Part>> {
        let object = self.read_or_mend(hash)?;
        if object.is_none() {
            lost.lock().insert(hash);
        }
        Ok(object.map(|zstd| Part::Object(hash, zstd.into())))
    }
}

/// About as many parts as one log entry holds. It is empty at their end.
pub fn next_page(parts: &mut Parts) -> Result<Vec<Part>> {
    let (mut page, mut size_bytes) = (Vec::new(), 0);
    while size_bytes < ENTRY_BYTES
        && let Some(part) = parts.next().transpose()?
    {
        size_bytes += size_of::<Part>() + codec::size_bytes(&part);
        page.push(part);
    }
    Ok(page)
}

pub(super) fn missing_rows(entry: u64) -> Error {
    Error::Damaged(format!("the packs have lost what write {entry} stored"))
}

pub(super) fn replaced_base() -> Error {
    Error::Damaged("packs/base has been removed or replaced".into())
}
