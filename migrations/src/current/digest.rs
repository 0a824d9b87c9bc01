//! The hash that names a set of changes. Approvals, the audit log and git commits all hold it.

use super::{Change, Hash};
use crate::codec;

/// Takes the changes in the order of their keys.
pub struct Digest(blake3::Hasher);

impl Digest {
    pub fn of(changes: &[Change]) -> Hash {
        let mut digest = Digest::default();
        changes.iter().for_each(|change| digest.add(change));
        digest.finish()
    }

    pub fn add(&mut self, change: &Change) {
        self.0.update(&codec::encode(change));
    }

    pub fn finish(&self) -> Hash {
        Hash(self.0.finalize().into())
    }
}

impl Default for Digest {
    fn default() -> Digest {
        Digest(blake3::Hasher::new_derive_key("argot review digest 1"))
    }
}
