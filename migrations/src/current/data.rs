//! The objects that scripts store: their versions, the commits that write them, and what a commit has read.

use std::fmt::{self, Display};

use bincode::{Decode, Encode};

use super::{Hash, Path, Revision, UserName};

/// Counts the commits of data, in all layers together. 0 is before the first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
pub struct Sequence(pub u64);

/// Prod's data, or what one user lays over it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub enum Layer {
    Prod,
    Overlay(UserName),
}

/// What one commit did to one object. These rows never change.
#[derive(Clone, Debug, Encode, Decode)]
pub struct ObjectVersion {
    pub layer: Layer,
    pub sequence: Sequence,
    pub write: ObjectWrite,
}

#[derive(Clone, Debug, Encode, Decode)]
pub struct ObjectWrite {
    pub class: Path,
    pub name: String,
    pub state: ObjectState,
}

/// Fields are a JSON object.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub enum ObjectState {
    Inline(Vec<u8>),
    /// Too large for a row, so in the packs.
    Packed(Hash),
    Deleted,
    /// Taken out of an overlay.
    Reverted,
}

#[derive(Debug, PartialEq, Eq, Encode, Decode)]
pub struct DataCommit {
    pub summary: DataSummary,
    pub user: UserName,
    /// Never before the previous commit's, so that a time can be searched for.
    pub at_unix_ms: i64,
}

/// What the audit log says of a commit.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct DataSummary {
    pub sequence: Sequence,
    pub layer: Layer,
    pub script: Option<ProdScript>,
    pub saved: u32,
    /// Deleted or reverted.
    pub removed: u32,
    pub digest: DataDigest,
}

/// Names the versions of a commit, taken in the order of their keys. It is a chain, so that an auditor who computes
/// those of all commits at once needs little memory for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct DataDigest(pub [u8; 32]);

/// The entry of a run from prod.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct ProdScript {
    pub revision: Revision,
    pub path: Path,
}

/// Something that a commit relies on to be as it was at a sequence number.
#[derive(Debug, Encode, Decode)]
pub struct ObjectRead {
    pub class: Path,
    pub filter: ObjectFilter,
    pub sequence: Sequence,
}

#[derive(Debug, Encode, Decode)]
pub enum ObjectFilter {
    All,
    Names(Vec<String>),
    Field(FieldFilter),
}

#[derive(Debug, Encode, Decode)]
pub struct FieldFilter {
    /// Folded.
    pub field: String,
    /// A text that equal values share.
    pub key: String,
    pub or_missing: bool,
}

impl ObjectVersion {
    /// The object of the packs that it names.
    pub fn packed(&self) -> Option<Hash> {
        if let ObjectState::Packed(hash) = self.write.state { Some(hash) } else { None }
    }
}

impl ObjectState {
    pub fn is_saved(&self) -> bool {
        matches!(self, ObjectState::Inline(_) | ObjectState::Packed(_))
    }
}

impl DataDigest {
    /// Takes the stored bytes of an [`ObjectVersion`].
    pub fn add(&mut self, version: &[u8]) {
        self.0 = blake3::keyed_hash(&self.0, version).into();
    }
}

impl Display for Sequence {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl Display for Layer {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Layer::Prod => write!(formatter, "prod"),
            Layer::Overlay(user) => write!(formatter, "dev/{user}"),
        }
    }
}

impl Display for ProdScript {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "prod@{}:{}", self.revision.0, self.path.spelled)
    }
}
