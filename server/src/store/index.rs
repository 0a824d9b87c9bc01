//! Typed access to sled. No other module calls it.
//!
//! A batch is atomic, to readers and across a crash. A scan is no snapshot: it is consistent only over rows that never
//! change, or if a version read before and after it is the same.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use argot_migrations::codec::{self, Record};
use argot_migrations::current::keys::Key;

use crate::error::{Error, Result};
use crate::limits::INDEX_CACHE_BYTES;

pub struct Index {
    tree: sled::Db,
    path: PathBuf,
}

/// Writes that take effect together. Reads do not see them before that.
#[derive(Default)]
pub struct Batch(sled::Batch);

impl Index {
    pub fn open(path: PathBuf) -> Result<Index> {
        Ok(Index { tree: sled::Config::new().path(&path).cache_capacity(INDEX_CACHE_BYTES).open()?, path })
    }

    pub fn get<V: Record>(&self, key: &Key<V>) -> Result<Option<V>> {
        Ok(self.tree.get(key.as_bytes())?.map(|bytes| codec::decode(&bytes)).transpose()?)
    }

    /// A row that another row refers to.
    pub fn require<V: Record>(&self, key: &Key<V>) -> Result<V> {
        self.get(key)?.ok_or_else(|| Error::Damaged(format!("row {} is missing", key.as_bytes().escape_ascii())))
    }

    pub fn scan<V: Record>(&self, prefix: &Key<V>) -> impl Iterator<Item = Result<V>> + Send + use<V> {
        self.scan_from(prefix, prefix)
    }

    /// The rows under `prefix`, from the key `start` on.
    pub fn scan_from<V: Record>(
        &self,
        prefix: &Key<V>,
        start: &Key<V>,
    ) -> impl Iterator<Item = Result<V>> + Send + use<V> {
        let prefix = prefix.as_bytes().to_vec();
        self.tree
            .range(start.as_bytes()..)
            .take_while(move |row| row.as_ref().map_or(true, |(key, _)| key.starts_with(&prefix)))
            .map(|row| Ok(codec::decode(&row?.1)?))
    }

    pub fn first<V: Record>(&self, prefix: &Key<V>) -> Result<Option<V>> {
        self.scan(prefix).next().transpose()
    }

    /// The rows of a table by path that belong to the script or the folder with this key.
    pub fn scan_within<V: Record>(&self, table: &Key<V>, key: &str) -> impl Iterator<Item = Result<V>> + use<V> {
        self.scan(&table.name(key)).chain(self.scan(&table.folder(key)))
    }

    pub fn put<V: Record>(&self, key: &Key<V>, value: &V) -> Result<()> {
        self.tree.insert(key.as_bytes(), codec::encode(value))?;
        Ok(())
    }

    pub fn commit(&self, batch: Batch) -> Result<()> {
        Ok(self.tree.apply_batch(batch.0)?)
    }

    /// sled's own flush does not survive power loss on Linux, so its files are synced after it.
    pub fn sync(&self) -> Result<()> {
        self.tree.flush()?;
        Ok(sync_tree(&self.path)?)
    }
}

impl Batch {
    pub fn put<V: Record>(&mut self, key: &Key<V>, value: &V) {
        self.0.insert(key.as_bytes(), codec::encode(value));
    }

    pub fn remove<V>(&mut self, key: &Key<V>) {
        self.0.remove(key.as_bytes());
    }
}

fn sync_tree(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        fs::read_dir(path)?.try_for_each(|entry| sync_tree(&entry?.path()))?;
    }
    match File::open(path) {
        // sled deletes the blobs that it no longer needs, at any time.
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        file => file?.sync_all(),
    }
}
