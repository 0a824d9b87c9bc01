//! What an auditor keeps: an entry's number and hash, which vouch for that entry and for all before it.

use std::fmt::{self, Display};
use std::str::FromStr;

use argot_migrations::current::Hash;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Anchor {
    pub number: u64,
    pub hash: Hash,
}

#[derive(Debug, thiserror::Error)]
#[error("an anchor is an entry's number, a colon and 64 hexadecimal digits, as `argot audit verify` prints it")]
pub struct AnchorError;

impl FromStr for Anchor {
    type Err = AnchorError;

    /// It may come from a file, with that file's byte-order mark and line end.
    fn from_str(text: &str) -> Result<Anchor, AnchorError> {
        let (number, hash) = text.trim_start_matches('\u{FEFF}').trim().split_once(':').ok_or(AnchorError)?;
        let number = number.parse().ok().filter(|number| *number > 0).ok_or(AnchorError)?;
        Ok(Anchor { number, hash: Hash::from_hex(hash).ok_or(AnchorError)? })
    }
}

impl Display for Anchor {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}", self.number, self.hash)
    }
}
