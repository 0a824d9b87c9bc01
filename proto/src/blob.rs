//! Compression of sources and units. The server stores the same bytes that it sends.

use std::cell::RefCell;

use bytes::Bytes;
use zstd::bulk::{Compressor, Decompressor};
use zstd::zstd_safe::{find_frame_compressed_size, get_frame_content_size};

use crate::v1::Blob;
use crate::v1::blob::Encoding;

/// Why a blob gave no bytes.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BlobError {
    #[error("it holds {size_bytes} bytes, and the limit is {limit_bytes}")]
    TooLarge { size_bytes: u64, limit_bytes: usize },
    #[error("it is not a whole Zstandard frame that states its size")]
    Damaged,
}

impl Blob {
    pub fn plain(bytes: impl Into<Bytes>) -> Blob {
        Blob { encoding: Some(Encoding::Plain(bytes.into())) }
    }

    /// Wraps bytes that are compressed already.
    pub fn zstd(frame: impl Into<Bytes>) -> Blob {
        Blob { encoding: Some(Encoding::Zstd(frame.into())) }
    }

    pub fn compress(plain: &[u8]) -> Blob {
        Blob::zstd(frame(plain, LEVEL))
    }

    /// Only finds repeats. For a few hundred bytes, to build a code for the rest takes longer than all else.
    pub fn compress_lightly(plain: &[u8]) -> Blob {
        Blob::zstd(frame(plain, -LEVEL))
    }

    /// The compressed bytes, which are made now if the blob is plain.
    pub fn into_zstd(self) -> Bytes {
        match self.encoding {
            Some(Encoding::Zstd(frame)) => frame,
            Some(Encoding::Plain(plain)) => frame(&plain, LEVEL),
            None => frame(&[], LEVEL),
        }
    }

    /// The size of the plain bytes, as the blob states it.
    pub fn size_bytes(&self) -> Result<u64, BlobError> {
        match &self.encoding {
            None => Ok(0),
            Some(Encoding::Plain(plain)) => Ok(plain.len() as u64),
            Some(Encoding::Zstd(frame)) => get_frame_content_size(frame).ok().flatten().ok_or(BlobError::Damaged),
        }
    }

    /// The plain bytes. A blob that would exceed the limit is refused before anything is allocated.
    pub fn decode(&self, limit_bytes: usize) -> Result<Bytes, BlobError> {
        let size_bytes = self.size_bytes()?;
        if size_bytes > limit_bytes as u64 {
            return Err(BlobError::TooLarge { size_bytes, limit_bytes });
        }
        match &self.encoding {
            None => Ok(Bytes::new()),
            Some(Encoding::Plain(plain)) => Ok(plain.clone()),
            Some(Encoding::Zstd(frame)) if find_frame_compressed_size(frame) == Ok(frame.len()) => {
                let plain = DECOMPRESSOR.with_borrow_mut(|context| context.decompress(frame, size_bytes as usize));
                plain.map(Bytes::from).map_err(|_| BlobError::Damaged)
            }
            Some(Encoding::Zstd(_)) => Err(BlobError::Damaged),
        }
    }
}

const LEVEL: i32 = 1;

// Making a context costs more than using it on one script.
thread_local! {
    static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::default();
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

fn frame(plain: &[u8], level: i32) -> Bytes {
    let frame = COMPRESSOR
        .with_borrow_mut(|context| context.set_compression_level(level).and_then(|()| context.compress(plain)));
    frame.expect("the buffer has room for the worst case").into_boxed_slice().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_back_what_was_compressed_up_to_the_limit() {
        for plain in [&b""[..], &[7; 1000]] {
            assert_eq!(Blob::compress(plain).decode(1000).unwrap(), plain);
        }
        for blob in [Blob::compress(&[7; 1001]), Blob::plain(vec![7; 1001])] {
            assert_eq!(blob.decode(1000), Err(BlobError::TooLarge { size_bytes: 1001, limit_bytes: 1000 }));
        }
    }

    #[test]
    fn refuses_a_cut_frame_and_a_second_frame() {
        let whole = frame(&[7; 1000], LEVEL);
        for length in 0..whole.len() {
            assert_eq!(Blob::zstd(whole.slice(..length)).decode(1000), Err(BlobError::Damaged));
        }
        assert_eq!(Blob::zstd(whole.repeat(2)).decode(5000), Err(BlobError::Damaged));
    }
}
