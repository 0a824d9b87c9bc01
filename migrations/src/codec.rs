//! Turns records into bytes and back. No other module calls bincode.
//!
//! Integers are little-endian and of variable length, and an enum's variant is its position.

use bincode::config::{Configuration, Limit, LittleEndian, Varint};
use bincode::de::read::Reader;
use bincode::de::{Decoder, DecoderImpl};
use bincode::error::DecodeError as Failure;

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
    let mut decoder = DecoderImpl::new(Input { rest: bytes, stack_start: stack_address() }, CONFIG, ());
    // The limit is part of the decoder's type, so what these bytes cannot need is spent beforehand.
    let spare_bytes = MAX_RECORD_BYTES.saturating_sub(bytes.len().saturating_add(1).saturating_mul(MAX_GROWTH));
    let decoded = decoder.claim_bytes_read(spare_bytes).and_then(|()| T::decode(&mut decoder));
    let record = decoded.map_err(|failure| DecodeError(failure.to_string()))?;
    *bytes = decoder.reader().rest;
    Ok(record)
}

/// Keep a damaged length from asking for memory: in all, and for each byte of the input.
const MAX_RECORD_BYTES: usize = 1 << 30;
const MAX_GROWTH: usize = 256;
/// An action can hold another, so two bytes can cost a frame of the stack.
const MAX_STACK_BYTES: usize = 256 << 10;

const CONFIG: Configuration<LittleEndian, Varint, Limit<MAX_RECORD_BYTES>> = bincode::config::standard().with_limit();

/// Bytes that cannot be read once the decoder nests too deep, which bincode does not watch for.
struct Input<'a> {
    rest: &'a [u8],
    stack_start: usize,
}

impl Reader for Input<'_> {
    #[inline]
    fn read(&mut self, bytes: &mut [u8]) -> Result<(), Failure> {
        if let Some(additional @ 1..) = bytes.len().checked_sub(self.rest.len()) {
            return Err(Failure::UnexpectedEnd { additional });
        }
        bytes.copy_from_slice(self.peek_read(bytes.len()).ok_or(Failure::Other("it nests too deep"))?);
        self.consume(bytes.len());
        Ok(())
    }

    #[inline]
    fn peek_read(&mut self, count: usize) -> Option<&[u8]> {
        self.rest.get(..count).filter(|_| stack_address().abs_diff(self.stack_start) <= MAX_STACK_BYTES)
    }

    #[inline]
    fn consume(&mut self, count: usize) {
        self.rest = &self.rest[count..];
    }
}

#[inline(always)]
fn stack_address() -> usize {
    let marker = 0u8;
    (&raw const marker).addr()
}
