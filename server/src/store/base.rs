//! The base: every row of the state as it was before one entry. It stands for all earlier entries, in a rebuild and in a
//! snapshot.
//!
//! The file's frames hold that entry's number, then compressed pages of rows in the order of their keys, and last nothing.

use std::fs::{self, File};
use std::io::{self, BufReader, Write};
use std::path::{Path, PathBuf};

use argot_migrations::current::{Row, keys};
use argot_migrations::{codec, frame, sync_folder};
use argot_proto::v1::Blob;

use super::{Index, decompress};
use crate::error::{Error, Result};

pub struct Base {
    /// The first entry that it does not reflect.
    pub entry: u64,
    file: BufReader<File>,
    offset: u64,
}

/// A base that takes the place of the old one when it is whole.
pub struct NewBase {
    pub entry: u64,
    file: File,
    path: PathBuf,
    size_bytes: u64,
}

impl Base {
    pub fn open(path: &Path) -> Result<Option<Base>> {
        let file = match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            file => BufReader::new(file?),
        };
        let mut base = Base { entry: 0, file, offset: 0 };
        base.entry = codec::decode(&base.next_frame()?)?;
        Ok(Some(base))
    }

    /// As they are stored.
    pub fn pages(mut self) -> impl Iterator<Item = Result<Vec<u8>>> + Send {
        std::iter::from_fn(move || self.next_frame().map(|page| (!page.is_empty()).then_some(page)).transpose())
    }

    /// A page at a time.
    pub fn rows(self) -> impl Iterator<Item = Result<Vec<Row>>> {
        self.pages().map(|page| Ok(codec::decode(&decompress(&Blob::zstd(page?))?)?))
    }

    /// Makes the index hold this state. A row that is in both states is there throughout, and the rows that are tables to
    /// themselves, such as the newest revision and the last entry, change at the end.
    pub fn load(self, index: &Index) -> Result<()> {
        let (mut after, mut last) = (Vec::new(), Vec::new());
        for page in self.rows() {
            let mut rows = page?;
            let Some(end) = rows.last().map(|row| row.key.clone()) else { continue };
            index.remove_others(&after, Some(&end), &rows)?;
            last.extend(rows.extract_if(.., |row| row.key.len() == 1));
            index.load(rows)?;
            after = end;
        }
        index.remove_others(&after, None, &[])?;
        last.sort_by_key(|row| row.key == keys::applied().as_bytes());
        index.commit(last)
    }

    fn next_frame(&mut self) -> Result<Vec<u8>> {
        let payload = frame::read(&mut self.file, self.offset)?;
        let payload =
            payload.ok_or_else(|| Error::Damaged(format!("packs/base fails its checksum at byte {}", self.offset)))?;
        self.offset += (frame::HEADER_BYTES + payload.len()) as u64;
        Ok(payload)
    }
}

impl NewBase {
    pub fn create(path: PathBuf, entry: u64) -> io::Result<NewBase> {
        let mut base = NewBase { entry, file: File::create(&path)?, path, size_bytes: 0 };
        base.add_page(&codec::encode(&entry)).map(|()| base)
    }

    pub fn add_rows(&mut self, rows: &Vec<Row>) -> io::Result<()> {
        self.add_page(&Blob::compress(&codec::encode(rows)).into_zstd())
    }

    pub fn add_page(&mut self, page: &[u8]) -> io::Result<()> {
        let mut buffer = Vec::new();
        frame::append(&mut buffer, self.size_bytes, page);
        self.size_bytes += buffer.len() as u64;
        self.file.write_all(&buffer)
    }

    pub fn replace(mut self, old: &Path) -> io::Result<()> {
        self.add_page(&[])?;
        self.file.sync_data()?;
        fs::rename(&self.path, old)?;
        sync_folder(&old.with_file_name("."))
    }
}

impl Drop for NewBase {
    fn drop(&mut self) {
        // It is not there once it has replaced the old one.
        fs::remove_file(&self.path).ok();
    }
}
