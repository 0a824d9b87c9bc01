//! The gRPC protocol, package `argot.v1`: the generated code, and what both ends must compute alike.
//!
//! The `.proto` files are the reference.

mod blob;
mod secrets;

pub use blob::BlobError;
pub use secrets::{bare_token, hide_tokens};

/// The generated messages, clients and servers.
pub mod v1 {
    tonic::include_proto!("argot.v1");
}

/// What the nodes of a cluster call on each other.
pub mod peers {
    tonic::include_proto!("argot.peers");
}

/// The encoded descriptors of the `.proto` files, for reflection.
pub const DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("descriptors");

/// The largest message that a server accepts: room for a batch and one script of the largest size.
pub const MAX_REQUEST_BYTES: usize = 32 << 20;

/// The largest message that a client should accept, and the largest plain size of either part of a unit.
pub const MAX_RESPONSE_BYTES: usize = 512 << 20;

/// A token is this prefix and so many hexadecimal digits, by which it is known wherever it lies.
pub const TOKEN_PREFIX: &str = "argot_";
pub const TOKEN_DIGITS: usize = 64;

/// The path and key under which the policy is stored. It is carried like a script, but never compiled or linked.
pub const POLICY_PATH: &str = "policy.toml";

/// The name of the file that holds a stored path: `risk/eod.argot` for `risk/eod`, and the policy's as it is.
pub fn file_name(path: &str) -> String {
    if path.eq_ignore_ascii_case(POLICY_PATH) { path.to_owned() } else { format!("{path}.argot") }
}

/// The hash that [`v1::LinkedScript::unit_hash`] holds, from the unit's plain parts.
pub fn unit_hash(code: &[u8], lines: &[u8]) -> [u8; 32] {
    // Given all at once, the chunks are hashed side by side, which more than pays for the copy.
    blake3::hash(&[code, lines, &(code.len() as u64).to_le_bytes()].concat()).into()
}

/// The innermost of an error's sources. In a transport's chain, it is the only one that says what happened.
pub fn root_cause(error: &dyn std::error::Error) -> Option<String> {
    std::iter::successors(error.source(), |cause| cause.source()).last().map(ToString::to_string)
}

/// Divides items into runs of at most `limit_bytes`. A larger item has a run to itself.
pub fn batches<T>(
    items: impl IntoIterator<Item = T>,
    limit_bytes: usize,
    size_bytes: impl Fn(&T) -> usize,
) -> Vec<Vec<T>> {
    let (mut batches, mut room_bytes) = (Vec::<Vec<T>>::new(), 0);
    for item in items {
        let size = size_bytes(&item);
        match batches.last_mut() {
            Some(batch) if size <= room_bytes => batch.push(item),
            _ => {
                batches.push(vec![item]);
                room_bytes = limit_bytes;
            }
        }
        room_bytes = room_bytes.saturating_sub(size);
    }
    batches
}
