//! The checksummed frames that the log and the packs are made of.
//!
//! A frame is a 16-byte header and a payload. The header holds, in little-endian, the payload's size (4 bytes), its
//! XXH3 (8 bytes), and the low half of the XXH3 of those 12 bytes, seeded with the frame's offset in its file. So a size
//! can be trusted before its payload is read, and a frame is valid only in the place where it was written.

use std::io::{self, Read};

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

pub const HEADER_BYTES: usize = 16;

/// Adds a frame to `buffer`, which is to be written at `buffer_offset` in its file.
pub fn append(buffer: &mut Vec<u8>, buffer_offset: u64, payload: &[u8]) {
    let start = buffer.len();
    buffer.extend(u32::try_from(payload.len()).expect("records are limited in size").to_le_bytes());
    buffer.extend(xxh3_64(payload).to_le_bytes());
    buffer.extend(header_check(&buffer[start..], buffer_offset + start as u64));
    buffer.extend_from_slice(payload);
}

/// The payload of the frame that starts `bytes`, which were read at `offset`, if the frame is whole.
pub fn payload(bytes: &[u8], offset: u64) -> Option<&[u8]> {
    let (size_bytes, checksum) = header(bytes, offset)?;
    let payload = bytes[HEADER_BYTES..].get(..size_bytes as usize)?;
    (xxh3_64(payload) == checksum).then_some(payload)
}

/// The payload of the next frame of a file, which lies at `offset`, if the frame is whole.
pub fn read(file: &mut impl Read, offset: u64) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    file.take(HEADER_BYTES as u64).read_to_end(&mut bytes)?;
    file.take(header(&bytes, offset).map_or(0, |(size_bytes, _)| size_bytes.into())).read_to_end(&mut bytes)?;
    Ok(payload(&bytes, offset).map(<[u8]>::to_vec))
}

/// The offset and payload of each whole frame of a file, passing over whatever lies between them.
pub fn all(file: &[u8]) -> impl Iterator<Item = (u64, &[u8])> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let (offset, found) = (start..file.len()).find_map(|at| Some((at, payload(&file[at..], at as u64)?)))?;
        start = offset + HEADER_BYTES + found.len();
        Some((offset as u64, found))
    })
}

/// The payload's size and checksum.
fn header(bytes: &[u8], offset: u64) -> Option<(u32, u64)> {
    let (size, rest) = bytes.split_first_chunk()?;
    let (checksum, rest) = rest.split_first_chunk()?;
    let check = rest.first_chunk()?;
    let is_whole = *check == header_check(&bytes[..HEADER_BYTES - check.len()], offset);
    is_whole.then(|| (u32::from_le_bytes(*size), u64::from_le_bytes(*checksum)))
}

fn header_check(fields: &[u8], offset: u64) -> [u8; 4] {
    (xxh3_64_with_seed(fields, offset) as u32).to_le_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_altered_or_moved_frame_is_refused() {
        let mut frame = Vec::new();
        append(&mut frame, 40, b"payload");
        assert_eq!(payload(&frame, 40), Some(&b"payload"[..]));
        assert_eq!(payload(&frame, 41), None);
        assert_eq!(payload(&[0; 64], 0), None);
        for bit in 0..frame.len() * 8 {
            assert_eq!(payload(&frame[..bit / 8], 40), None);
            let mut altered = frame.clone();
            altered[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(payload(&altered, 40), None);
        }
    }
}
