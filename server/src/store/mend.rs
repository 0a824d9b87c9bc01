//! Finds the objects that are damaged or missing, and takes sound copies in their place.
//!
//! A copy is appended like any object. The damaged frame is then dead space, which a collection frees.

use std::collections::HashSet;
use std::sync::atomic::Ordering;

use argot_migrations::current::keys::{self, Key};
use argot_migrations::current::{Hash, Location};
use argot_proto::v1::Blob;
use bytes::Bytes;

use super::{Store, decompress};
use crate::error::{Error, Result};
use crate::metrics::counters::{DAMAGE_MENDED, DAMAGE_UNMENDED};

/// Gives an object from elsewhere, checked against its hash.
pub type Spares = Box<dyn Fn(Hash) -> Option<Bytes> + Send + Sync>;

impl Store {
    pub fn take_spares_from(&self, spares: Spares) {
        self.spares.get_or_init(|| spares);
    }

    /// An object that should be here, as stored. Nothing if it is damaged, and there is no spare.
    pub fn read_or_mend(&self, hash: Hash) -> Result<Option<Bytes>> {
        if let found @ Some(_) = self.read(&keys::object(hash))? {
            return Ok(found);
        }
        self.is_suspect.store(true, Ordering::Relaxed);
        let spare = self.mend_object(hash);
        (if spare.is_some() { &DAMAGE_MENDED } else { &DAMAGE_UNMENDED }).add();
        Ok(spare)
    }

    /// A copy that cannot be written is still served.
    pub fn mend_object(&self, hash: Hash) -> Option<Bytes> {
        let spare = self.spares.get().and_then(|spares| spares(hash));
        match spare.as_ref().map(|spare| self.write(&keys::object(hash), spare)) {
            Some(Ok(())) => tracing::warn!("object {hash} was missing or altered, and has been mended"),
            Some(Err(error)) => tracing::error!("object {hash} is missing or altered: {error}"),
            None => tracing::error!("object {hash} is missing or altered, and there is no other copy within reach"),
        }
        spare
    }

    /// Notes damage for the scrubber.
    pub(super) fn suspect<T>(&self, result: Result<T>) -> Result<T> {
        result.inspect_err(|error| _ = self.is_suspect.fetch_or(matches!(error, Error::Damaged(_)), Ordering::Relaxed))
    }

    /// Whether a read has met damage since the last call.
    pub fn take_suspicion(&self) -> bool {
        self.is_suspect.swap(false, Ordering::Relaxed)
    }

    pub fn object_hashes(&self) -> impl Iterator<Item = Result<Hash>> + Send + use<> {
        self.index.keys(&keys::objects()).filter_map(|key| key.map(|key| keys::hash_at_end(&key)).transpose())
    }

    pub fn has_sound_object(&self, hash: Hash) -> Result<bool> {
        Ok(self.read(&keys::object(hash))?.is_some_and(|zstd| is_object(hash, zstd)))
    }

    /// Those of the objects that rows name which pass a test.
    pub fn named_objects(&self, mut test: impl FnMut(Hash) -> Result<bool>) -> Result<HashSet<Hash>> {
        let mut passed = HashSet::new();
        for row in self.index.state_after(&[], None) {
            // The origin of a deletion has zeros in place of a hash.
            if let Some(hash) = keys::object_named_by(&row?)?.filter(|hash| hash.0 != [0; 32])
                && test(hash)?
            {
                passed.insert(hash);
            }
        }
        Ok(passed)
    }

    /// Drops a frame from the index if it cannot be read.
    pub fn forget_if_damaged(&self, key: &Key<Location>) -> Result<()> {
        match self.index.get(key)? {
            Some(location) if self.read(key)?.is_none() => self.index.replace(key, &location, None),
            _ => Ok(()),
        }
    }
}

pub fn is_object(hash: Hash, zstd: Bytes) -> bool {
    decompress(&Blob::zstd(zstd)).is_ok_and(|plain| Hash::of(&plain) == hash)
}
