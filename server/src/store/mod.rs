//! The state on disk: packs that hold the objects, a base and the rows written since, and an index of the present rows.
//!
//! Neither is synced when written. The log is, and whatever a crash takes from here is replayed from it; so the log may
//! be cut only up to a [`Store::sync`].

mod agreement;
mod base;
mod collect;
mod copies;
mod frozen;
mod history;
mod index;
mod mend;
mod packs;
mod recovery;
mod seal;

use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};

pub use agreement::Flaw;
use argot_migrations::current::keys::{self, Key};
use argot_migrations::current::{Hash, Location, LogPosition, Object, Row};
use argot_migrations::{Folder, codec};
use argot_proto::MAX_RESPONSE_BYTES;
use argot_proto::v1::Blob;
use bytes::Bytes;
pub use copies::{Unpacker, shadow};
use history::Written;
pub use history::{Lost, Parts, next_page};
pub use index::{Batch, Index, Rows};
use mend::Spares;
pub use mend::is_object;
use packs::Packs;
use parking_lot::{Mutex, MutexGuard};
use recovery::Opened;
use seal::Seal;

use crate::chore::Stop;
use crate::error::{Error, Result};

pub struct Store {
    pub index: Index,
    packs: Packs,
    base_entry: AtomicU64,
    writing: Mutex<()>,
    collecting: Mutex<()>,
    /// Shared by snapshots in transit, and taken alone to discard history. It comes before `writing`.
    history_readers: Arc<tokio::sync::RwLock<()>>,
    spares: OnceLock<Spares>,
    /// Whether a read has met damage since the last scrub.
    is_suspect: AtomicBool,
    /// What was wrong when it was opened, and has been mended.
    pub mended_at_start: Option<Flaw>,
    seal: Seal,
    /// Last, so that its lock outlives the files.
    pub folder: Folder,
}

impl Store {
    /// The log holds the entries from `first_in_log` on, so the store must hold those before. Without one, it opens
    /// with all that is left.
    pub fn open(folder: Folder, first_in_log: Option<u64>) -> Result<Store> {
        let packs = Packs::open(folder.packs())?;
        let Opened { index, seal, base_entry, flaw, needs_base } = recovery::open(&folder, &packs, first_in_log)?;
        let (writing, collecting, history_readers, spares) = Default::default();
        let store = Store {
            index,
            packs,
            base_entry: base_entry.into(),
            writing,
            collecting,
            history_readers,
            spares,
            is_suspect: flaw.is_some().into(),
            mended_at_start: flaw,
            seal,
            folder,
        };
        if needs_base {
            store.renew_base(&Stop::default())?;
        }
        store.mended_at_start.iter().for_each(|_| crate::metrics::counters::DAMAGE_MENDED.add());
        Ok(store)
    }

    /// Held from before an entry's objects are stored until it is committed, so the collector sees only whole entries.
    pub fn turn(&self) -> MutexGuard<'_, ()> {
        self.writing.lock()
    }

    /// Makes the writes of one log entry. If a crash leaves only some of them, the next start makes the rest.
    pub fn commit(&self, entry: LogPosition, batch: Batch, objects: &[Object]) -> Result<()> {
        self.index.commit(self.begin(entry, batch, objects)?)
    }

    /// Stores the objects that are missing or damaged.
    pub fn put_objects(&self, objects: &[Object]) -> Result<()> {
        for object in objects {
            if !self.has_object(object.hash)? {
                self.write(&keys::object(object.hash), &object.zstd)?;
            }
        }
        Ok(())
    }

    pub fn has_object(&self, hash: Hash) -> Result<bool> {
        Ok(self.read(&keys::object(hash))?.is_some())
    }

    /// An object that the state refers to, as stored.
    pub fn blob(&self, hash: Hash) -> Result<Blob> {
        let frame = self.read_or_mend(hash)?;
        frame.map(Blob::zstd).ok_or_else(|| Error::Damaged(format!("object {hash} is missing or altered")))
    }

    pub fn object(&self, hash: Hash) -> Result<Bytes> {
        decompress(&self.blob(hash)?)
    }

    pub fn source(&self, hash: Hash) -> Result<String> {
        String::from_utf8(self.object(hash)?.into()).map_err(|_| Error::Damaged(format!("object {hash} is not text")))
    }

    pub fn record<T: codec::Record>(&self, hash: Hash) -> Result<T> {
        Ok(codec::decode(&self.object(hash)?)?)
    }

    /// The bytes under a key, unless they are missing or fail their checksum.
    pub fn read(&self, key: &Key<Location>) -> Result<Option<Bytes>> {
        let mut tried = None;
        // Compaction may move them between the two reads.
        while let Some(location) = self.index.get(key)?.filter(|location| tried != Some(*location)) {
            match self.packs.read(&location, key.as_bytes())? {
                None => tried = Some(location),
                found => return Ok(found),
            }
        }
        Ok(None)
    }

    pub fn write(&self, key: &Key<Location>, bytes: &[u8]) -> Result<()> {
        self.index.put(key, &self.packs.append(key.as_bytes(), bytes)?)
    }

    /// Writes rows that no command wrote, and that can be made again. A rebuild of the index leaves them out.
    pub fn derive(&self, rows: Rows) -> Result<()> {
        self.index.load(rows.sorted())
    }

    /// An empty file on the store's disk, which is gone once it is closed.
    pub fn scratch_file(&self) -> std::io::Result<std::fs::File> {
        tempfile::tempfile_in(self.folder.packs())
    }

    /// Makes all earlier writes survive power loss.
    pub fn sync(&self) -> Result<()> {
        self.packs.sync()?;
        self.index.sync()
    }

    /// Gives the rows that are left to write.
    fn begin(&self, entry: LogPosition, Batch { ahead, together }: Batch, objects: &[Object]) -> Result<Vec<Row>> {
        let mut rows = ahead.sorted();
        let first_together = rows.len();
        rows.extend(together.sorted());
        rows.push(Row { key: keys::applied().as_bytes().into(), value: Some(codec::encode(&entry)) });
        let mut written = Written { rows, objects: objects.iter().map(|object| object.hash).collect() };
        self.write(&keys::rows(entry.index), &written.encode())?;
        self.index.load(written.rows.drain(..first_together))?;
        Ok(written.rows)
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.seal.next_entry = self.next_entry().unwrap_or(0);
    }
}

/// The plain bytes of something that this server stored.
pub fn decompress(blob: &Blob) -> Result<Bytes> {
    blob.decode(MAX_RESPONSE_BYTES).map_err(|error| Error::Damaged(error.to_string()))
}

#[cfg(test)]
mod tests {
    use argot_migrations::current::{ReviewId, Revision};

    use super::*;

    #[test]
    fn a_commit_that_a_crash_cut_short_is_finished_at_the_next_start() {
        let folder = tempfile::tempdir().unwrap();
        let open = || Store::open(Folder::open(folder.path()).unwrap(), Some(0)).unwrap();
        let read = |Store { index, .. }: &Store| {
            (index.first(&keys::open_reviews()).unwrap(), index.get(&keys::head()).unwrap())
        };
        let (store, mut batch) = (open(), Batch::default());
        batch.ahead.put(&keys::open_review(ReviewId(1)), &ReviewId(1));
        batch.together.put(&keys::head(), &Revision(1));
        store.begin(LogPosition { term: 1, node: 1, index: 0 }, batch, &[]).unwrap();
        assert_eq!(read(&store), (Some(ReviewId(1)), None));
        drop(store);
        assert_eq!(read(&open()), (Some(ReviewId(1)), Some(Revision(1))));
    }
}
