//! What a folder knows of one script: where its file's edits started, and what each database was last known to hold.

use std::collections::BTreeMap;

use bincode::{Decode, Encode};
use bytes::Bytes;
use serde::Deserialize;

use crate::limits::MAX_OFFERED;

/// Among a base's databases, what prod held under a draft that was pulled from somebody else. No database has this name.
const UNDER_BORROWED: &str = "@prod";

#[derive(Clone, Default, PartialEq, Encode, Decode, Deserialize)]
pub struct Base {
    /// The content that was last pulled or pushed.
    pub hash: SourceHash,
    /// Whether prod has held that content. With no content: whether the edits started from a prod without the script.
    pub from_prod: bool,
    /// What each of the owner's databases was last known to lay over prod.
    pub databases: BTreeMap<String, SourceHash>,
    /// What was sent since then without being acknowledged. The server may have stored it all the same.
    #[serde(default)]
    pub offered: Vec<SourceHash>,
    /// While the file has this stamp, it holds `hash`.
    #[serde(default)]
    pub stamp: Option<u64>,
}

/// The BLAKE3 hash of a file's bytes, or [`SourceHash::NONE`].
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Encode, Decode, Deserialize)]
#[serde(try_from = "String")]
pub struct SourceHash(pub [u8; 32]);

impl Base {
    /// What the file's edits started from, if that is known.
    pub fn start(&self) -> Option<SourceHash> {
        (self.hash.exists() || self.from_prod).then_some(self.hash)
    }

    /// Whether a file with this content has nothing to tell `database`.
    pub fn is_known_to(&self, database: &str, content: SourceHash) -> bool {
        self.hash == content && self.databases.get(database).map_or(self.from_prod, |held| *held == content)
    }

    /// The drafts of a database that this folder has had, besides `hash`.
    pub fn seen(&self, database: &str) -> Vec<SourceHash> {
        self.databases.get(database).into_iter().chain(&self.offered).copied().collect()
    }

    /// Whether the folder has had this draft, and has since put something else in its place.
    pub fn has_left(&self, database: &str, draft: SourceHash) -> bool {
        self.hash != draft && self.databases.get(database) == Some(&draft)
    }

    /// Notes that the file's edits start from this content from now on.
    pub fn restart(&mut self, hash: SourceHash, from_prod: bool) {
        (self.hash, self.from_prod) = (hash, from_prod);
        self.offered.clear();
        self.hold(UNDER_BORROWED, None);
    }

    /// Notes that the file has been sent to a database with this content.
    pub fn push(&mut self, database: &str, hash: SourceHash) {
        self.restart(hash, false);
        self.hold(database, Some(hash));
    }

    /// Notes that the content is somebody else's draft, and what prod held when that work began.
    pub fn borrow_over(&mut self, in_prod: SourceHash) {
        self.hold(UNDER_BORROWED, Some(in_prod));
    }

    pub fn borrowed_over(&self) -> Option<SourceHash> {
        self.databases.get(UNDER_BORROWED).copied()
    }

    /// Whether the content came neither from prod nor from a database of the owner's.
    pub fn is_borrowed(&self) -> bool {
        self.hash.exists() && !self.from_prod && self.databases.keys().all(|name| name == UNDER_BORROWED)
    }

    /// Notes what a database lays over prod: a draft, or nothing.
    pub fn hold(&mut self, database: &str, draft: Option<SourceHash>) {
        match draft {
            Some(draft) => self.databases.insert(database.to_owned(), draft),
            None => self.databases.remove(database),
        };
    }

    pub fn offer(&mut self, hash: SourceHash) {
        self.offered.retain(|earlier| *earlier != hash);
        self.offered.insert(0, hash);
        self.offered.truncate(MAX_OFFERED);
    }
}

impl SourceHash {
    /// No script, or no file.
    pub const NONE: SourceHash = SourceHash([0; 32]);

    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        SourceHash(blake3::hash(bytes.as_ref()).into())
    }

    /// From a field of the protocol, which is empty for none.
    pub fn read(field: &[u8]) -> Self {
        field.try_into().map_or(SourceHash::NONE, SourceHash)
    }

    pub fn field(self) -> Bytes {
        if self.exists() { Bytes::copy_from_slice(&self.0) } else { Bytes::new() }
    }

    pub fn exists(self) -> bool {
        self != SourceHash::NONE
    }
}

impl TryFrom<String> for SourceHash {
    type Error = blake3::HexError;

    fn try_from(hex: String) -> Result<Self, Self::Error> {
        blake3::Hash::from_hex(hex).map(|hash| SourceHash(hash.into()))
    }
}
