//! A backup's file: the line `argot backup N`, where N is a stored format, and then one [`Piece`] in each frame.
//!
//! Its parts are frames of the packs of that format, as they were stored. So a restore lays out a folder of that format
//! without reading them, and the usual steps take it from there. Every release must read these records.

use bincode::{Decode, Encode};

use super::peers::Part;
use super::{Hash, Revision, RevisionLoads, UserName};

pub const PREFIX: &str = "argot backup ";

#[derive(Encode, Decode)]
pub enum Piece {
    Parts(Vec<Part>),
    Loads(Revision, RevisionLoads),
    /// The last but one.
    Summary(Summary),
    /// The BLAKE3 of the first line and of every earlier frame's payload.
    End(Hash),
}

#[derive(Clone, Debug, Encode, Decode)]
pub struct Summary {
    pub taken_by: UserName,
    pub taken_unix_ms: i64,
    /// The first log entry that it does not reflect.
    pub next_entry: u64,
    pub revision: Revision,
    /// The objects that its rows name and that it lacks.
    pub lost_objects: u64,
}
