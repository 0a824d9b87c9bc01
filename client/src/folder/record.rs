//! The record of what each file's edits started from: `.argot/CLUSTER.record` in the root.
//!
//! After its first line, the file is a run of batches: a length, a checksum, and pairs of a key and a row. A later row
//! replaces an earlier one, and an empty one removes it. So a save appends only what changed, and a load decodes no row
//! until it is asked for. The first batch is written atomically. A later one that a crash tore is dropped, which
//! leaves older bases: those can cause a conflict, but hide none.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::{fs, io};

use bincode::config::standard;
use bincode::{Decode, Encode};
use bytes::Bytes;
use xxhash_rust::xxh3::xxh3_64;

use super::base::Base;
use crate::Error;
use crate::files::{self, Keeping};
use crate::limits::RECORD_SLACK_ROWS;
use crate::root::RECORD_FOLDER;

const FORMAT: &[u8] = b"argot record 2\n";
/// No script has this key.
const SUMMARY_KEY: &str = "";

/// The bases of one folder's files on one cluster, by `ScriptPath::key`.
pub struct Record {
    file: PathBuf,
    rows: HashMap<Bytes, Bytes>,
    /// The rows that are to be saved.
    unsaved: Vec<(Bytes, Bytes)>,
    /// How many rows the file holds, if a batch can be appended to it.
    stored_rows: Option<usize>,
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
        let file = root.join(RECORD_FOLDER).join(format!("{cluster_id}.record"));
        let mut record = Record { file, rows: HashMap::new(), unsaved: Vec::new(), stored_rows: None };
        match read(&record.file)? {
            Some(bytes) => record.parse(bytes.into()).ok_or_else(|| damaged(&record.file))?,
            None => record.import()?,
        }
        Ok(record)
    }

    pub fn get(&self, key: &str) -> Option<Base> {
        self.row(key)
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.rows.keys().filter_map(|key| str::from_utf8(key).ok()).filter(|key| *key != SUMMARY_KEY)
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
        self.row(SUMMARY_KEY)
    }

    pub fn set_summary(&mut self, summary: &Summary) {
        self.put(SUMMARY_KEY, encode(summary));
    }

    pub fn save(&mut self, keeping: Keeping) -> Result<(), Error> {
        if self.unsaved.is_empty() {
            return Ok(());
        }
        let rows = self.stored_rows.take().map(|rows| rows + self.unsaved.len());
        if rows.is_some_and(|rows| rows <= self.rows.len() + self.rows.len() / 4 + RECORD_SLACK_ROWS) {
            self.append(keeping).map_err(Error::file("write", &self.file))?;
            self.stored_rows = rows;
        } else {
            files::replace(&self.file, &[FORMAT, &batch(self.rows.iter())].concat(), Keeping::Synced)?;
            files::hide_from_git(self.file.parent().unwrap_or(&self.file))?;
            self.stored_rows = Some(self.rows.len());
        }
        self.unsaved.clear();
        Ok(())
    }

    fn append(&self, keeping: Keeping) -> io::Result<()> {
        let mut file = fs::OpenOptions::new().append(true).open(&self.file)?;
        file.write_all(&batch(self.unsaved.iter().map(|(key, row)| (key, row))))?;
        if keeping == Keeping::Ordinary { Ok(()) } else { file.sync_data() }
    }

    fn row<T: Decode<()>>(&self, key: &str) -> Option<T> {
        let config = standard().with_limit::<{ 1 << 20 }>();
        bincode::decode_from_slice(self.rows.get(key.as_bytes())?, config).ok().map(|(row, _)| row)
    }

    fn put(&mut self, key: &str, row: Vec<u8>) {
        if self.rows.get(key.as_bytes()).map_or(&[][..], |old| old) != row {
            let (key, row) = (Bytes::copy_from_slice(key.as_bytes()), Bytes::from(row));
            self.unsaved.push((key.clone(), row.clone()));
            self.apply(key, row);
        }
    }

    fn apply(&mut self, key: Bytes, row: Bytes) {
        if row.is_empty() {
            self.rows.remove(&key)
        } else {
            self.rows.insert(key, row)
        };
    }

    fn parse(&mut self, bytes: Bytes) -> Option<()> {
        const USUAL_ROW_BYTES: usize = 80;
        let (mut rest, mut rows) = (bytes.strip_prefix(FORMAT)?, 0);
        self.rows.reserve(bytes.len() / USUAL_ROW_BYTES);
        while let Some(mut pairs) = take_batch(&mut rest) {
            while !pairs.is_empty() {
                let ((key, row), size) = bincode::borrow_decode_from_slice(pairs, standard()).ok()?;
                self.apply(bytes.slice_ref(key), bytes.slice_ref(row));
                (pairs, rows) = (&pairs[size..], rows + 1);
            }
        }
        self.stored_rows = rest.is_empty().then_some(rows);
        (rest.len() < bytes.len() - FORMAT.len()).then_some(())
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

fn batch<'a>(rows: impl Iterator<Item = (&'a Bytes, &'a Bytes)>) -> Vec<u8> {
    let pairs = rows.map(|(key, row)| encode(&(&key[..], &row[..]))).collect::<Vec<_>>().concat();
    [&(pairs.len() as u64).to_le_bytes()[..], &xxh3_64(&pairs).to_le_bytes(), &pairs].concat()
}

/// The pairs of the first batch, if it is whole.
fn take_batch<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (size, rest) = bytes.split_first_chunk()?;
    let (checksum, rest) = rest.split_first_chunk()?;
    let (pairs, rest) = rest.split_at_checked(u64::from_le_bytes(*size).try_into().ok()?)?;
    (xxh3_64(pairs) == u64::from_le_bytes(*checksum)).then(|| {
        *bytes = rest;
        pairs
    })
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
