//! Turns records into bytes and back. No other module calls bincode.
//!
//! Integers are little-endian and of variable length, and an enum's variant is its position.

use bincode::config::{Configuration, Limit, LittleEndian, Varint};

/// What can be stored.
pub trait Record: bincode::Encode + bincode::Decode<()> {}

impl<T: bincode::Encode + bincode::Decode<()>> Record for T {}

#[derive(Debug, thiserror::Error)]
#[error("a stored record cannot be read: {0}")]
pub struct DecodeError(String);

pub fn encode(record: &impl Record) -> Vec<u8> {
    bincode::encode_to_vec(record, CONFIG).expect("a record can be written to memory")
}

/// The size of what [`encode`] gives, without making it.
pub fn size_bytes(record: &impl Record) -> usize {
    let mut writer = bincode::enc::write::SizeWriter::default();
    bincode::encode_into_writer(record, &mut writer, CONFIG).expect("a record can be measured");
    writer.bytes_written
}

pub fn decode<T: Record>(mut bytes: &[u8]) -> Result<T, DecodeError> {
    let record = decode_next(&mut bytes)?;
    if bytes.is_empty() { Ok(record) } else { Err(DecodeError(format!("{} bytes follow it", bytes.len()))) }
}

/// Takes one record off the front of `bytes`.
pub fn decode_next<T: Record>(bytes: &mut &[u8]) -> Result<T, DecodeError> {
    let (record, size) = bincode::decode_from_slice(bytes, CONFIG).map_err(|error| DecodeError(error.to_string()))?;
    *bytes = &bytes[size..];
    Ok(record)
}

/// Keeps a damaged length from asking for all of memory.
const MAX_RECORD_BYTES: usize = 1 << 30;

const CONFIG: Configuration<LittleEndian, Varint, Limit<MAX_RECORD_BYTES>> = bincode::config::standard().with_limit();
