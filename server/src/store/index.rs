//! Typed access to sled. No other module calls it.
//!
//! A commit is atomic to readers, as no read begins while one is under way. It is not atomic across a crash, after which
//! the packs complete it: sled's own batches each flush its log. A scan is no snapshot. It is consistent only over rows
//! that never change, or if a version read before and after it is the same.

use std::collections::HashMap;
use std::ops::Bound;
use std::path::PathBuf;
use std::sync::Arc;

use argot_migrations::codec::{self, Record};
use argot_migrations::current::Row;
use argot_migrations::current::keys::{self, Key};
use parking_lot::{Mutex, RwLock};
use tokio::sync::Notify;

use super::frozen::Earlier;
use super::seal::sync_tree;
use crate::error::{Error, Result};
use crate::limits::{INDEX_CACHE_BYTES, INDEX_FLUSH_INTERVAL_MS, INDEX_SEGMENT_BYTES};

pub struct Index {
    tree: sled::Db,
    path: PathBuf,
    committing: RwLock<()>,
    /// What has been read of the few rows that nearly every request needs.
    hot: RwLock<HashMap<Vec<u8>, sled::IVec>>,
    /// Something while a frozen view is read.
    pub(super) earlier: Mutex<Option<Earlier>>,
    /// Tells of each change to a token or a user.
    pub standing: tokio::sync::watch::Sender<()>,
    pub alarm: Alarm,
}

/// Rings when the index is found damaged. Only a new start can make it again.
#[derive(Clone, Default)]
pub struct Alarm(Arc<Notify>);

/// The writes of one command.
#[derive(Default)]
pub struct Batch {
    /// Written first, one at a time: rows that can mislead no reader before the others are there.
    pub ahead: Rows,
    /// Written all at once. That stalls every reader.
    pub together: Rows,
}

#[derive(Default)]
pub struct Rows(Vec<Row>);

impl Index {
    pub fn open(path: PathBuf) -> Result<Index> {
        let config = sled::Config::new().path(&path).cache_capacity(INDEX_CACHE_BYTES);
        let config = config.segment_size(INDEX_SEGMENT_BYTES).flush_every_ms(Some(INDEX_FLUSH_INTERVAL_MS));
        let alarm = Alarm::default();
        let tree = alarm.heed(config.open())?;
        let (committing, hot, earlier, standing) = Default::default();
        Ok(Index { tree, path, alarm, committing, hot, earlier, standing })
    }

    pub fn get<V: Record>(&self, key: &Key<V>) -> Result<Option<V>> {
        let (tree, key) = (self.settled(), key.as_bytes());
        let stored = if keys::is_hot(key) { self.get_hot(key)? } else { self.alarm.heed(tree.get(key))? };
        Ok(stored.map(|bytes| codec::decode(&bytes)).transpose()?)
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
        self.heeded(self.settled().range(start.as_bytes()..))
            .take_while(move |row| row.as_ref().map_or(true, |(key, _)| key.starts_with(&prefix)))
            .map(decode_row)
    }

    pub fn size_bytes(&self) -> Result<u64> {
        self.alarm.heed(self.tree.size_on_disk())
    }

    pub(super) fn last<V: Record>(&self, prefix: &Key<V>) -> Result<Option<(sled::IVec, V)>> {
        self.under(prefix).next_back().map(decode_row).transpose()
    }

    /// The keys under `prefix`, for a table whose rows do not repeat them.
    pub fn keys<V>(&self, prefix: &Key<V>) -> impl Iterator<Item = Result<Vec<u8>>> + Send + use<V> {
        self.under(prefix).map(|row| Ok(row?.0.to_vec()))
    }

    /// The same for a prefix that lacks only a last name: those names.
    pub fn names<V>(&self, prefix: Key<V>) -> impl Iterator<Item = Result<String>> + use<V> {
        self.keys(&prefix)
            .map(move |key| prefix.name_in(&key?).ok_or_else(|| Error::Damaged("a key holds no name".into())))
    }

    /// The keys and bytes under `prefix`.
    pub fn stored<V>(&self, prefix: &Key<V>) -> impl DoubleEndedIterator<Item = Result<Row>> + Send + use<V> {
        self.under(prefix).map(stored_row)
    }

    pub fn first<V: Record>(&self, prefix: &Key<V>) -> Result<Option<V>> {
        self.scan(prefix).next().transpose()
    }

    /// The rows of a table by path that belong to the script or the folder with this key, or all of them.
    pub fn scan_within<V: Record>(&self, table: &Key<V>, key: Option<&str>) -> impl Iterator<Item = Result<V>> {
        table.within(key).into_iter().flat_map(|prefix| self.scan(&prefix))
    }

    pub(super) fn next_entry(&self) -> Result<u64> {
        Ok(self.get(&keys::applied())?.map_or(0, |applied| applied.index + 1))
    }

    pub(super) fn get_bytes(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        Ok(self.alarm.heed(self.tree.get(key))?.map(|value| value.to_vec()))
    }

    /// All rows of one table, as sled holds them.
    pub(super) fn table(&self, letter: u8) -> impl Iterator<Item = Result<Pair>> + use<> {
        self.heeded(self.tree.scan_prefix([letter]))
    }

    /// The rows of the state after one key, and up to another.
    pub(super) fn state_after(&self, after: &[u8], end: Option<&[u8]>) -> impl Iterator<Item = Result<Row>> + use<> {
        let rows = self.tree.range::<&[u8], _>((Bound::Excluded(after), end.map_or(Bound::Unbounded, Bound::Included)));
        self.heeded(rows).filter(|row| row.as_ref().map_or(true, |(key, _)| keys::is_state(key))).map(stored_row)
    }

    /// Removes those of such rows that are not among some, which are in order.
    pub(super) fn remove_others(&self, after: &[u8], end: Option<&[u8]>, kept: &[Row]) -> Result<()> {
        self.state_after(after, end).try_for_each(|row| {
            let Row { key, .. } = row?;
            self.load(kept.binary_search_by(|row| row.key.cmp(&key)).is_err().then_some(Row { key, value: None }))
        })
    }

    /// Does nothing if the row has changed meanwhile.
    pub(super) fn replace<V: Record>(&self, key: &Key<V>, old: &V, new: Option<&V>) -> Result<()> {
        let (old, new) = (Some(codec::encode(old)), new.map(codec::encode));
        self.alarm.heed(self.tree.compare_and_swap(key.as_bytes(), old, new)).map(drop)
    }

    pub(super) fn put<V: Record>(&self, key: &Key<V>, value: &V) -> Result<()> {
        self.alarm.heed(self.tree.insert(key.as_bytes(), codec::encode(value))).map(drop)
    }

    pub(super) fn commit(&self, rows: Vec<Row>) -> Result<()> {
        let _alone = self.committing.write();
        self.load(rows)
    }

    /// Writes rows one at a time, in order.
    pub(super) fn load(&self, rows: impl IntoIterator<Item = Row>) -> Result<()> {
        for Row { key, value } in rows {
            self.note_earlier(&key)?;
            let value = value.map(sled::IVec::from);
            match value.clone() {
                Some(value) => self.alarm.heed(self.tree.insert(&key, value))?,
                None => self.alarm.heed(self.tree.remove(&key))?,
            };
            let grants_access = keys::grants_access(&key);
            match value {
                _ if !keys::is_hot(&key) => None,
                Some(value) => self.hot.write().insert(key, value),
                None => self.hot.write().remove(&key),
            };
            if grants_access {
                self.standing.send_replace(());
            }
        }
        Ok(())
    }

    /// sled's own flush does not survive power loss on Linux, so its files are synced after it.
    pub fn sync(&self) -> Result<()> {
        self.alarm.heed(self.tree.flush())?;
        Ok(sync_tree(&self.path)?)
    }

    /// sled is read under the lock, so that what is remembered is no older than what a writer leaves there.
    fn get_hot(&self, key: &[u8]) -> Result<Option<sled::IVec>> {
        if let Some(value) = self.hot.read().get(key) {
            return Ok(Some(value.clone()));
        }
        let mut hot = self.hot.write();
        Ok(self.alarm.heed(self.tree.get(key))?.inspect(|value| drop(hot.insert(key.into(), value.clone()))))
    }

    fn under<V>(&self, prefix: &Key<V>) -> impl DoubleEndedIterator<Item = Result<Pair>> + Send + use<V> {
        self.heeded(self.settled().scan_prefix(prefix.as_bytes()))
    }

    fn heeded(&self, rows: sled::Iter) -> impl DoubleEndedIterator<Item = Result<Pair>> + Send + use<> {
        let alarm = self.alarm.clone();
        rows.map(move |row| alarm.heed(row))
    }

    /// A reader who has seen one row of a commit waits here for the others.
    fn settled(&self) -> &sled::Db {
        drop(self.committing.read());
        &self.tree
    }
}

impl Alarm {
    pub fn ring(&self) {
        self.0.notify_one();
    }

    /// For one listener.
    pub async fn rings(self) {
        self.0.notified().await;
    }

    fn heed<T>(&self, result: sled::Result<T>) -> Result<T> {
        result.map_err(|error| match error {
            sled::Error::Io(error) => Error::Io(error),
            error => {
                self.ring();
                Error::Damaged(format!("index/ cannot be read: {error}"))
            }
        })
    }
}

type Pair = (sled::IVec, sled::IVec);

fn stored_row(row: Result<Pair>) -> Result<Row> {
    row.map(|(key, value)| Row { key: key.to_vec(), value: Some(value.to_vec()) })
}

fn decode_row<V: Record>(row: Result<Pair>) -> Result<(sled::IVec, V)> {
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

    /// In this order sled reads and rewrites each page once. Of two rows with one key, the later stays so.
    pub(super) fn sorted(mut self) -> Vec<Row> {
        self.0.sort_by(|one, other| one.key.cmp(&other.key));
        self.0
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn a_page_that_rots_on_disk_gives_an_error_and_rings_the_alarm() {
        let folder = tempfile::tempdir().unwrap();
        let (open, file) = (|| Index::open(folder.path().into()).unwrap(), folder.path().join("db"));
        open().load((0..=255).map(|key| Row { key: vec![b'd', key], value: Some(vec![key; 8]) })).unwrap();
        let (index, mut bytes) = (open(), std::fs::read(&file).unwrap());
        let last = bytes.windows(8).rposition(|window| window == [200; 8]).unwrap();
        bytes[last] ^= 1;
        std::fs::write(file, bytes).unwrap();
        assert!(index.alarm.clone().rings().now_or_never().is_none());
        assert!(matches!(index.get_bytes(&[b'd', 200]), Err(Error::Damaged(_))));
        assert!(index.alarm.clone().rings().now_or_never().is_some());
    }
}
