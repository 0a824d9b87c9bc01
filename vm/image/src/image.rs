//! Reads an image in place. Opening one costs the same whatever its size.

use std::fs::File;

use argot_vm::{BYTECODE_VERSION, Unit};
use bytes::Bytes;
use memmap2::Mmap;
use xxhash_rust::xxh3::xxh3_64;

use crate::format::{MAGIC, RecordHeader, Slot, Trailer, damaged, key_hash, probe};
use crate::{Entry, ImageError};

/// An immutable set of compiled scripts. Clones share their bytes.
#[derive(Clone)]
pub struct Image {
    bytes: Bytes,
    trailer: Trailer,
}

/// Tells images apart by their content: the checksum of the whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageId(pub u64);

/// What an image says of one key.
pub struct Record<'a> {
    pub key: &'a str,
    /// `None` if the script is removed: it hides that of a lower layer.
    pub entry: Option<Entry>,
}

impl Image {
    /// Maps a file. It must be one that is only ever replaced by renaming, as the cache's files are.
    #[allow(unsafe_code)]
    pub fn map(file: &File) -> Result<Self, ImageError> {
        // SAFETY: A mapping is sound while nobody writes to its file. Images are written once, under a temporary name
        // in a folder that is private to its owner, and are never opened for writing again.
        let mapping = unsafe { Mmap::map(file) }?;
        Self::from_bytes(Bytes::from_owner(mapping))
    }

    /// Checks only the magic and the trailer; the rest is checked as it is read.
    pub fn from_bytes(bytes: Bytes) -> Result<Self, ImageError> {
        if !bytes.starts_with(&MAGIC) {
            let other_layout = bytes.starts_with(&MAGIC[..MAGIC.len() - 1]);
            return Err(if other_layout { ImageError::OtherVersion } else { ImageError::NotAnImage });
        }
        let trailer = Trailer::decode(&bytes).ok_or_else(|| ImageError::Damaged("cut short, or altered".into()))?;
        if trailer.bytecode_version != BYTECODE_VERSION {
            return Err(ImageError::OtherVersion);
        }
        Ok(Image { bytes, trailer })
    }

    pub fn id(&self) -> ImageId {
        ImageId(self.trailer.checksum)
    }

    pub fn size_bytes(&self) -> u64 {
        self.bytes.len() as u64
    }

    /// The part of the size that is line tables, which a run reads only to report an error.
    pub fn lines_bytes(&self) -> u64 {
        self.trailer.slots_offset - self.trailer.lines_offset
    }

    pub fn record_count(&self) -> u64 {
        self.trailer.records
    }

    /// Looks a script up by its `ScriptPath::key`.
    pub fn get(&self, key: &str) -> Result<Option<Record<'_>>, ImageError> {
        let hash = key_hash(key);
        for index in probe(hash, self.trailer.slots) {
            let offset = self.trailer.slots_offset + index * Slot::BYTES as u64;
            let slot = Slot::decode(&self.bytes, offset).ok_or_else(|| damaged("the index"))?;
            if slot.record_offset == 0 {
                break;
            }
            if slot.key_hash == hash {
                let (record, _) = self.record_at(slot.record_offset)?;
                if record.key == key {
                    return Ok(Some(record));
                }
            }
        }
        Ok(None)
    }

    /// Every record, in the order in which they were written.
    pub fn records(&self) -> Result<Vec<Record<'_>>, ImageError> {
        let (mut records, mut offset) = (Vec::new(), MAGIC.len() as u64);
        while offset < self.trailer.lines_offset {
            let (record, next) = self.record_at(offset)?;
            records.push(record);
            offset = next;
        }
        Ok(records)
    }

    /// Reads the whole image, and compares it with its checksum.
    pub fn check_whole(&self) -> Result<(), ImageError> {
        let intact = xxh3_64(&self.bytes[..self.bytes.len() - Trailer::BYTES]) == self.trailer.checksum;
        if intact { Ok(()) } else { Err(damaged("its content")) }
    }

    /// A record, and the offset of the next one.
    fn record_at(&self, offset: u64) -> Result<(Record<'_>, u64), ImageError> {
        let decode = || {
            let header = RecordHeader::decode(&self.bytes, offset)?;
            let code_offset = offset + header.encoded_bytes() as u64;
            let code = self.slice(code_offset, header.code_bytes)?;
            let lines = self.slice(self.trailer.lines_offset.checked_add(header.lines_start)?, header.lines_bytes)?;
            let entry = (!header.path.is_empty()).then(|| Entry {
                path: header.path.to_owned(),
                source_hash: header.source_hash,
                unit: Unit { code, lines },
            });
            Some((Record { key: header.key, entry }, code_offset + header.code_bytes))
        };
        decode().ok_or_else(|| damaged("a script's record"))
    }

    fn slice(&self, offset: u64, length: u64) -> Option<Bytes> {
        let end = offset.checked_add(length)?;
        (end <= self.size_bytes()).then(|| self.bytes.slice(offset as usize..end as usize))
    }
}
