//! Typed access to sled. No other module calls it.
//!
//! A commit is atomic, to readers and across a crash. A scan is no snapshot: it is consistent only over rows that never
//! change, or if a version read before and after it is the same.

use std::path::PathBuf;

use argot_migrations::codec::{self, Record};
use argot_migrations::current::Row;
use argot_migrations::current::keys::Key;

use super::seal::sync_tree;
use crate::error::{Error, Result};
use crate::limits::INDEX_CACHE_BYTES;

pub struct Index {
    tree: sled::Db,
    path: PathBuf,
}

/// The writes of one command.
#[derive(Default)]
pub struct Batch {
    /// Written first, one at a time: rows that can mislead no reader before the others are there.
    pub ahead: Rows,
    /// Written all at once. That stalls every reader, and takes some KiB of memory for each row.
    pub together: Rows,
}

#[derive(Default)]
pub struct Rows(pub(super) Vec<Row>);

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
        self.scan_keys(prefix, start).map(|row| Ok(row?.1))
    }

    /// The same with their keys.
    pub(super) fn scan_keys<V: Record>(
        &self,
        prefix: &Key<V>,
        start: &Key<V>,
    ) -> impl Iterator<Item = Result<(sled::IVec, V)>> + Send + use<V> {
        let prefix = prefix.as_bytes().to_vec();
        self.tree
            .range(start.as_bytes()..)
            .take_while(move |row| row.as_ref().map_or(true, |(key, _)| key.starts_with(&prefix)))
            .map(decode_row)
    }

    pub(super) fn last<V: Record>(&self, prefix: &Key<V>) -> Result<Option<(sled::IVec, V)>> {
        self.tree.scan_prefix(prefix.as_bytes()).next_back().map(decode_row).transpose()
    }

    /// The keys under `prefix`, for a table whose rows do not repeat them.
    pub fn keys<V>(&self, prefix: &Key<V>) -> impl Iterator<Item = Result<Vec<u8>>> + use<V> {
        self.tree.scan_prefix(prefix.as_bytes()).keys().map(|key| Ok(key?.to_vec()))
    }

    /// The keys and bytes under `prefix`.
    pub fn stored<V>(&self, prefix: &Key<V>) -> impl DoubleEndedIterator<Item = Result<Row>> + Send + use<V> {
        let rows = self.tree.scan_prefix(prefix.as_bytes());
        rows.map(|row| Ok(row.map(|(key, value)| Row { key: key.to_vec(), value: Some(value.to_vec()) })?))
    }

    pub fn first<V: Record>(&self, prefix: &Key<V>) -> Result<Option<V>> {
        self.scan(prefix).next().transpose()
    }

    /// The rows of a table by path that belong to the script or the folder with this key, or all of them.
    pub fn scan_within<V: Record>(&self, table: &Key<V>, key: Option<&str>) -> impl Iterator<Item = Result<V>> {
        table.within(key).into_iter().flat_map(|prefix| self.scan(&prefix))
    }

    pub(super) fn put<V: Record>(&self, key: &Key<V>, value: &V) -> Result<()> {
        self.tree.insert(key.as_bytes(), codec::encode(value))?;
        Ok(())
    }

    pub(super) fn commit(&self, rows: Vec<Row>) -> Result<()> {
        let mut writes = sled::Batch::default();
        for Row { key, value } in rows {
            match value {
                Some(value) => writes.insert(key, value),
                None => writes.remove(key),
            }
        }
        Ok(self.tree.apply_batch(writes)?)
    }

    /// Writes rows one at a time, which is faster but not atomic.
    pub(super) fn load(&self, rows: impl IntoIterator<Item = Row>) -> Result<()> {
        for Row { key, value } in rows {
            match value {
                Some(value) => self.tree.insert(key, value)?,
                None => self.tree.remove(key)?,
            };
        }
        Ok(())
    }

    /// sled's own flush does not survive power loss on Linux, so its files are synced after it.
    pub fn sync(&self) -> Result<()> {
        self.tree.flush()?;
        Ok(sync_tree(&self.path)?)
    }
}

fn decode_row<V: Record>(row: sled::Result<(sled::IVec, sled::IVec)>) -> Result<(sled::IVec, V)> {
    let (key, value) = row?;
    Ok((key, codec::decode(&value)?))
}

impl Batch {
    pub fn size_bytes(&self) -> usize {
        codec::size_bytes(&self.ahead.0) + codec::size_bytes(&self.together.0)
    }
}

impl Rows {
    pub fn put<V: Record>(&mut self, key: &Key<V>, value: &V) {
        self.0.push(Row { key: key.as_bytes().into(), value: Some(codec::encode(value)) });
    }

    pub fn remove<V>(&mut self, key: &Key<V>) {
        self.0.push(Row { key: key.as_bytes().into(), value: None });
    }
}
