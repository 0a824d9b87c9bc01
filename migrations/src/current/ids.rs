//! The names and numbers by which records refer to each other.

use std::fmt::{self, Display};

use bincode::{Decode, Encode};

/// BLAKE3, of an object's plain bytes or of a token.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Encode, Decode)]
pub struct Hash(pub [u8; 32]);

/// A state of prod. Revision 0 is empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
pub struct Revision(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub struct ReviewId(pub u64);

/// Counts the sets of changes that a review has frozen, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
pub struct ReviewVersion(pub u32);

/// Counts the comments of a review, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub struct CommentId(pub u32);

/// Counts the changes to a user database.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct DatabaseVersion(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub struct ClusterId(pub [u8; 16]);

/// In lower case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
pub struct UserName(pub String);

/// A user database.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub struct Database {
    pub owner: UserName,
    /// In lower case, and empty for the owner's default database.
    pub name: String,
}

/// A script's path. The folded form is stored, so that applying a command never depends on Unicode's tables.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Path {
    pub key: String,
    pub spelled: String,
}

impl Hash {
    pub fn of(bytes: &[u8]) -> Hash {
        Hash(blake3::hash(bytes).into())
    }

    pub fn from_hex(text: &str) -> Option<Hash> {
        blake3::Hash::from_hex(text).ok().map(|hash| Hash(hash.into()))
    }
}

impl Display for Hash {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        blake3::Hash::from(self.0).fmt(formatter)
    }
}

impl fmt::Debug for Hash {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        Display::fmt(self, formatter)
    }
}

impl Display for ReviewId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl Display for ClusterId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:032x}", u128::from_be_bytes(self.0))
    }
}

impl Display for UserName {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl Display for Database {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let separator = if self.name.is_empty() { "" } else { "/" };
        write!(formatter, "dev/{}{separator}{}", self.owner, self.name)
    }
}
