//! The bytes of an image. All numbers are little-endian, and nothing is aligned.
//!
//! ```text
//! magic | record, code | record, code | ... | lines | lines | ... | slot | slot | ... | trailer
//! ```
//!
//! A record lies right before its code, so finding a script touches one slot and then the page that is needed anyway.
//! Line tables lie apart, as only errors read them. The index and the trailer come last, so an image can be written as
//! its scripts arrive. Each record and slot, and the trailer, is sealed by a checksum of its bytes and its offset: a
//! reader checks just what it reads, and a part that is intact but misplaced fails too.

use bytes::{Buf, BufMut};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::ImageError;

/// The last byte is the version of this layout. The line ends show up a transfer that changed them.
pub const MAGIC: [u8; 12] = *b"\x7fARGOTC\r\n\x1a\n\x01";

const SEAL_BYTES: usize = 4;

/// Where an image's parts lie.
#[derive(Clone, Copy)]
pub struct Trailer {
    pub bytecode_version: u32,
    pub records: u64,
    pub lines_offset: u64,
    pub slots_offset: u64,
    pub slots: u64,
    /// The checksum of everything before the trailer.
    pub checksum: u64,
}

/// One place in the index, an open-addressed table with linear probing. Empty slots are sealed too, so damage is never
/// taken for absence, which would uncover an older script in the layer below.
#[derive(Clone, Copy, Default)]
pub struct Slot {
    pub key_hash: u32,
    /// Zero in an empty slot.
    pub record_offset: u64,
}

/// What precedes a script's code. One with an empty path marks its key as removed.
pub struct RecordHeader<'a> {
    pub key: &'a str,
    pub path: &'a str,
    pub source_hash: [u8; 32],
    pub code_bytes: u64,
    /// Counts from the first line table.
    pub lines_start: u64,
    pub lines_bytes: u64,
}

pub fn key_hash(key: &str) -> u32 {
    xxh3_64_with_seed(key.as_bytes(), 0) as u32
}

/// The slots in which a key may lie, in the order in which they are tried.
pub fn probe(key_hash: u32, slots: u64) -> impl Iterator<Item = u64> {
    let first = ((u128::from(key_hash) * u128::from(slots)) >> 32) as u64;
    (first..slots).chain(0..first)
}

pub fn damaged(part: &str) -> ImageError {
    ImageError::Damaged(format!("{part} fails its check"))
}

impl Trailer {
    pub const BYTES: usize = 44 + SEAL_BYTES;

    pub fn encode(&self, offset: u64) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(Self::BYTES);
        bytes.put_u32_le(self.bytecode_version);
        for number in [self.records, self.lines_offset, self.slots_offset, self.slots, self.checksum] {
            bytes.put_u64_le(number);
        }
        seal(bytes, offset)
    }

    pub fn decode(image: &[u8]) -> Option<Self> {
        let offset = image.len().checked_sub(Self::BYTES)? as u64;
        let mut bytes = unseal(image, offset, Self::BYTES)?;
        let trailer = Trailer {
            bytecode_version: bytes.get_u32_le(),
            records: bytes.get_u64_le(),
            lines_offset: bytes.get_u64_le(),
            slots_offset: bytes.get_u64_le(),
            slots: bytes.get_u64_le(),
            checksum: bytes.get_u64_le(),
        };
        let end = trailer.slots.checked_mul(Slot::BYTES as u64)?.checked_add(trailer.slots_offset)?;
        (end == offset && trailer.lines_offset <= trailer.slots_offset).then_some(trailer)
    }
}

impl Slot {
    pub const BYTES: usize = 12 + SEAL_BYTES;

    pub fn encode(&self, offset: u64) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(Self::BYTES);
        bytes.put_u32_le(self.key_hash);
        bytes.put_u64_le(self.record_offset);
        seal(bytes, offset)
    }

    pub fn decode(image: &[u8], offset: u64) -> Option<Self> {
        let mut bytes = unseal(image, offset, Self::BYTES)?;
        Some(Slot { key_hash: bytes.get_u32_le(), record_offset: bytes.get_u64_le() })
    }
}

impl<'a> RecordHeader<'a> {
    const FIXED_BYTES: usize = 64 + SEAL_BYTES;

    pub fn encoded_bytes(&self) -> usize {
        Self::FIXED_BYTES + self.key.len() + self.path.len()
    }

    pub fn encode(&self, offset: u64) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.encoded_bytes());
        bytes.put_u32_le(self.key.len() as u32);
        bytes.put_u32_le(self.path.len() as u32);
        for number in [self.code_bytes, self.lines_start, self.lines_bytes] {
            bytes.put_u64_le(number);
        }
        for part in [&self.source_hash, self.key.as_bytes(), self.path.as_bytes()] {
            bytes.put_slice(part);
        }
        seal(bytes, offset)
    }

    pub fn decode(image: &'a [u8], offset: u64) -> Option<Self> {
        let mut sizes = image.get(usize::try_from(offset).ok()?..)?;
        let (key_bytes, path_bytes) = (sizes.try_get_u32_le().ok()? as usize, sizes.try_get_u32_le().ok()? as usize);
        let mut bytes = unseal(image, offset, Self::FIXED_BYTES.checked_add(key_bytes)?.checked_add(path_bytes)?)?;
        bytes.advance(8);
        let (code_bytes, lines_start, lines_bytes) = (bytes.get_u64_le(), bytes.get_u64_le(), bytes.get_u64_le());
        let (source_hash, names) = bytes.split_first_chunk()?;
        let (key, path) = str::from_utf8(names).ok()?.split_at_checked(key_bytes)?;
        Some(RecordHeader { key, path, source_hash: *source_hash, code_bytes, lines_start, lines_bytes })
    }
}

fn seal(mut bytes: Vec<u8>, offset: u64) -> Vec<u8> {
    bytes.put_u32_le(xxh3_64_with_seed(&bytes, offset) as u32);
    bytes
}

fn unseal(image: &[u8], offset: u64, sealed_bytes: usize) -> Option<&[u8]> {
    let sealed = image.get(usize::try_from(offset).ok()?..)?.get(..sealed_bytes)?;
    let (bytes, seal) = sealed.split_last_chunk::<SEAL_BYTES>()?;
    (u32::from_le_bytes(*seal) == xxh3_64_with_seed(bytes, offset) as u32).then_some(bytes)
}
