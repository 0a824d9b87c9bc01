//! The record of what each file's edits started from: `.argot/CLUSTER.record` in the root.
//!
//! After its first line, the file is a run of batches: a length, a checksum, and pairs of a key and a row. A later row
//! replaces an earlier one, and an empty one removes it. So a save appends only what changed, and a load decodes no row
//! until it is asked for. The first batch is written atomically. A later one that a crash tore is dropped, which
//! leaves older bases: those can cause a conflict, but hide none.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, io};

use bincode::config::standard;
use bincode::{Decode, Encode};
use hashbrown::HashTable;
use xxhash_rust::xxh3::xxh3_64;

use super::base::Base;
use crate::Error;
use crate::files::{self, Keeping};
use crate::limits::RECORD_SLACK_ROWS;
use crate::privacy::close_to_others;
use crate::root::RECORD_FOLDER;

const FORMAT: &[u8] = b"argot record 2\n";
const BATCH_HEAD_BYTES: usize = 16;
/// No script has this key.
const SUMMARY_KEY: &str = "";

/// A key and its row.
type Pair<'a> = (&'a [u8], &'a [u8]);

/// The bases of one folder's files on one cluster, by `ScriptPath::key`.
pub struct Record {
    file: PathBuf,
    /// The file as it was read, and then the pairs that have been put since.
    bytes: Vec<u8>,
    rows: HashTable<Row>,
    /// Where the pairs begin that are to be saved.
    saved_bytes: usize,
    /// How many pairs there are, counting those that were replaced.
    pairs: usize,
    can_append: bool,
}

/// The newest pair of one key.
struct Row {
    offset: usize,
    is_ticked: AtomicBool,
}

/// What holds for the folder as a whole, from its first push or pull on.
#[derive(Clone, Default, PartialEq, Encode, Decode)]
pub struct Summary {
    /// Nothing that prod changed up to this revision is news to the folder.
    pub revision: u64,
    /// Whether all of prod was pulled, so that its new scripts belong here too.
    pub is_whole: bool,
    /// Which generation of each named database the bases speak of.
    pub generations: BTreeMap<String, u32>,
}

impl Record {
    pub fn load(root: &Path, cluster_id: &str) -> Result<Self, Error> {
        if cluster_id.is_empty() || !cluster_id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(Error::BadAnswer("its cluster id is not hexadecimal".into()));
        }
        let file = own_folder(root)?.join(format!("{cluster_id}.record"));
        let mut record =
            Record { file, bytes: Vec::new(), rows: HashTable::new(), saved_bytes: 0, pairs: 0, can_append: false };
        match read(&record.file)? {
            Some(bytes) => record.parse(bytes).ok_or_else(|| damaged(&record.file))?,
            None => record.import()?,
        }
        record.can_append &= !record.file.is_symlink();
        Ok(record)
    }

    pub fn get(&self, key: &str) -> Option<Base> {
        self.decode(self.find(key)?)
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.keys_of(self.rows.iter())
    }

    /// How many scripts it knows.
    pub fn len(&self) -> usize {
        self.rows.len() - usize::from(self.find(SUMMARY_KEY).is_some())
    }

    /// Ticks a script off if its base passes a test, and gives whether this call did. Ticks are not saved.
    pub fn tick(&self, key: &str, test: impl FnOnce(&Base) -> bool) -> bool {
        self.find(key).is_some_and(|row| {
            self.decode(row).is_some_and(|base| test(&base)) && !row.is_ticked.swap(true, Ordering::Relaxed)
        })
    }

    pub fn is_ticked(&self, key: &str) -> bool {
        self.find(key).is_some_and(|row| row.is_ticked.load(Ordering::Relaxed))
    }

    /// The keys without a tick. All ticks are cleared.
    pub fn take_unticked(&self) -> Vec<&str> {
        self.keys_of(self.rows.iter().filter(|row| !row.is_ticked.swap(false, Ordering::Relaxed))).collect()
    }

    /// Changes a script's base, which starts out empty.
    pub fn update(&mut self, key: &str, change: impl FnOnce(&mut Base)) {
        let mut base = self.get(key).unwrap_or_default();
        change(&mut base);
        self.put(key, encode(&base));
    }

    pub fn remove(&mut self, key: &str) {
        self.put(key, Vec::new());
    }

    pub fn summary(&self) -> Option<Summary> {
        self.decode(self.find(SUMMARY_KEY)?)
    }

    pub fn set_summary(&mut self, summary: &Summary) {
        self.put(SUMMARY_KEY, encode(summary));
    }

    pub fn save(&mut self, keeping: Keeping) -> Result<(), Error> {
        if self.saved_bytes == self.bytes.len() {
            return Ok(());
        }
        let is_compact = self.pairs <= self.rows.len() + self.rows.len() / 4 + RECORD_SLACK_ROWS;
        if std::mem::take(&mut self.can_append) && is_compact {
            self.append(keeping).map_err(Error::file("write", &self.file))?;
        } else {
            let pairs = self.rows.iter().map(|row| encode(&pair(&self.bytes, row))).collect::<Vec<_>>().concat();
            files::replace(&self.file, &[FORMAT, &batch(&pairs)].concat(), Keeping::Secret)?;
            files::hide_from_git(self.file.parent().unwrap_or(&self.file))?;
            self.pairs = self.rows.len();
        }
        (self.saved_bytes, self.can_append) = (self.bytes.len(), true);
        Ok(())
    }

    fn append(&self, keeping: Keeping) -> io::Result<()> {
        let mut file = fs::OpenOptions::new().append(true).open(&self.file)?;
        file.write_all(&batch(&self.bytes[self.saved_bytes..]))?;
        if keeping == Keeping::Ordinary { Ok(()) } else { file.sync_data() }
    }

    fn find(&self, key: &str) -> Option<&Row> {
        self.rows.find(xxh3_64(key.as_bytes()), |row| pair(&self.bytes, row).0 == key.as_bytes())
    }

    fn decode<T: Decode<()>>(&self, row: &Row) -> Option<T> {
        let config = standard().with_limit::<{ 1 << 20 }>();
        bincode::decode_from_slice(pair(&self.bytes, row).1, config).ok().map(|(value, _)| value)
    }

    fn keys_of<'a>(&'a self, rows: impl Iterator<Item = &'a Row>) -> impl Iterator<Item = &'a str> {
        rows.filter_map(|row| str::from_utf8(pair(&self.bytes, row).0).ok()).filter(|key| *key != SUMMARY_KEY)
    }

    fn put(&mut self, key: &str, value: Vec<u8>) {
        if self.find(key).map_or(&[][..], |row| pair(&self.bytes, row).1) != value {
            let offset = self.bytes.len();
            self.bytes.append(&mut encode(&(key, value)));
            self.index(offset);
        }
    }

    /// Takes in the pair at an offset, and gives its size.
    fn index(&mut self, offset: usize) -> Option<usize> {
        let bytes = &self.bytes;
        let ((key, value), size): (Pair, _) = bincode::borrow_decode_from_slice(&bytes[offset..], standard()).ok()?;
        let entry = self.rows.entry(xxh3_64(key), |row| pair(bytes, row).0 == key, |row| xxh3_64(pair(bytes, row).0));
        let entry = entry.insert(Row { offset, is_ticked: AtomicBool::new(false) });
        if value.is_empty() {
            entry.remove();
        }
        self.pairs += 1;
        Some(size)
    }

    fn parse(&mut self, bytes: Vec<u8>) -> Option<()> {
        const USUAL_PAIR_BYTES: usize = 80;
        let mut offset = bytes.starts_with(FORMAT).then_some(FORMAT.len())?;
        (self.rows, self.saved_bytes) = (HashTable::with_capacity(bytes.len() / USUAL_PAIR_BYTES), bytes.len());
        self.bytes = bytes;
        while let Some(size) = batch_size(&self.bytes[offset..]) {
            offset += BATCH_HEAD_BYTES;
            let end = offset + size;
            while offset < end {
                offset += self.index(offset)?;
            }
        }
        self.can_append = offset == self.bytes.len();
        (offset > FORMAT.len()).then_some(())
    }

    /// Takes over a record of format 1, which is JSON.
    fn import(&mut self) -> Result<(), Error> {
        #[derive(serde::Deserialize)]
        struct Json {
            scripts: BTreeMap<String, Base>,
        }
        let file = self.file.with_extension("json");
        if let Some(bytes) = read(&file)? {
            let json: Json = serde_json::from_slice(&bytes).map_err(|_| damaged(&file))?;
            json.scripts.iter().for_each(|(key, base)| self.put(key, encode(base)));
            self.set_summary(&Summary::default());
        }
        Ok(())
    }
}

/// The folder of the records. If it is there, it must be no symbolic link, and is closed to others.
fn own_folder(root: &Path) -> Result<PathBuf, Error> {
    let folder = root.join(RECORD_FOLDER);
    match folder.symlink_metadata() {
        Ok(found) if found.is_symlink() => {
            return Err(Error::Invalid(format!("{} is a symbolic link; remove it", folder.display())));
        }
        // A folder that is read-only, or a colleague's, can still be looked at.
        Ok(found) => drop(close_to_others(&folder, &found)),
        Err(_) => {}
    }
    Ok(folder)
}

fn read(file: &Path) -> Result<Option<Vec<u8>>, Error> {
    match fs::read(file) {
        Err(cause) if matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
        read => read.map(Some).map_err(Error::file("read", file)),
    }
}

/// Going on without the record would let a stale file undo a colleague's change.
fn damaged(file: &Path) -> Error {
    let file = file.display();
    Error::Invalid(format!(
        "{file} is damaged, or from a newer release; pull into a new folder, and copy your edits there"
    ))
}

fn encode(value: &impl Encode) -> Vec<u8> {
    bincode::encode_to_vec(value, standard()).expect("a row can be written to memory")
}

fn pair<'a>(bytes: &'a [u8], row: &Row) -> Pair<'a> {
    bincode::borrow_decode_from_slice(&bytes[row.offset..], standard()).expect("it was read once already").0
}

fn batch(pairs: &[u8]) -> Vec<u8> {
    [&(pairs.len() as u64).to_le_bytes()[..], &xxh3_64(pairs).to_le_bytes(), pairs].concat()
}

/// The size of the pairs of the batch that `bytes` start with, if it is whole.
fn batch_size(bytes: &[u8]) -> Option<usize> {
    let (size, rest) = bytes.split_first_chunk()?;
    let (checksum, rest) = rest.split_first_chunk()?;
    let pairs = rest.get(..u64::from_le_bytes(*size).try_into().ok()?)?;
    (xxh3_64(pairs) == u64::from_le_bytes(*checksum)).then_some(pairs.len())
}

#[cfg(test)]
mod tests {
    use super::super::base::SourceHash;
    use super::*;

    fn set(record: &mut Record, key: &str, text: &str) {
        record.update(key, |base| base.restart(SourceHash::of(text), true));
        record.save(Keeping::Ordinary).unwrap();
    }

    fn holds(record: &Record, key: &str, text: &str) -> bool {
        record.get(key).is_some_and(|base| base.hash == SourceHash::of(text))
    }

    #[test]
    fn a_torn_batch_is_dropped_and_a_damaged_start_is_refused() {
        let root = tempfile::tempdir().unwrap();
        let load = || Record::load(root.path(), "c0");
        let mut record = load().unwrap();
        set(&mut record, "a", "old");
        let first = fs::read(&record.file).unwrap().len();
        set(&mut record, "a", "new");
        let whole = fs::read(&record.file).unwrap();
        assert!(holds(&load().unwrap(), "a", "new"));
        for size in 0..whole.len() {
            fs::write(&record.file, &whole[..size]).unwrap();
            assert_eq!(load().is_ok(), size >= first);
            if let Ok(mut torn) = load() {
                set(&mut torn, "b", "later");
                assert!(holds(&load().unwrap(), "a", "old") && holds(&load().unwrap(), "b", "later"));
            }
        }
    }

    #[test]
    fn the_file_stays_in_proportion_to_its_rows() {
        let root = tempfile::tempdir().unwrap();
        let mut record = Record::load(root.path(), "c0").unwrap();
        (0..10 * RECORD_SLACK_ROWS).for_each(|round| set(&mut record, "a", &round.to_string()));
        assert!(fs::read(&record.file).unwrap().len() < 100 * RECORD_SLACK_ROWS);
    }

    #[test]
    fn bases_of_format_1_are_kept() {
        let (root, hash) = (tempfile::tempdir().unwrap(), blake3::hash(b"1;"));
        let base = format!(r#"{{"hash": "{hash}", "from_prod": false, "databases": {{"alice": "{hash}"}}}}"#);
        let json = format!(r#"{{"format": 1, "scripts": {{"a": {base}}}}}"#);
        files::replace(&root.path().join(".argot/c0.json"), json.as_bytes(), Keeping::Ordinary).unwrap();
        assert!(Record::load(root.path(), "c0").unwrap().get("a").unwrap().is_known_to("alice", SourceHash::of("1;")));
    }
}
