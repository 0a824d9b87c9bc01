//! A head file: a protobuf message, followed by the XXH3 checksum of that message.

use bytes::{BufMut, Bytes};
use prost::Message;
use xxhash_rust::xxh3::xxh3_64;

#[derive(Message)]
pub struct Head {
    /// The base first.
    #[prost(message, repeated, tag = "1")]
    pub layers: Vec<LayerName>,
    #[prost(bytes = "bytes", tag = "2")]
    pub note: Bytes,
}

#[derive(Clone, Message)]
pub struct LayerName {
    #[prost(string, tag = "1")]
    pub file: String,
    /// The `ImageId` that the file must hold.
    #[prost(fixed64, tag = "2")]
    pub image: u64,
}

impl Head {
    pub fn seal(&self) -> Vec<u8> {
        let mut bytes = self.encode_to_vec();
        bytes.put_u64_le(xxh3_64(&bytes));
        bytes
    }

    pub fn unseal(bytes: Bytes) -> Option<Self> {
        let (message, checksum) = bytes.split_last_chunk()?;
        (xxh3_64(message) == u64::from_le_bytes(*checksum)).then(|| Head::decode(bytes.slice_ref(message)).ok())?
    }
}
