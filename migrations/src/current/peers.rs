//! What the nodes of a cluster send each other. A release also understands those of the format before its own.

use std::sync::Arc;

use bincode::{Decode, Encode};

use super::{Command, Database, Hash, LogPosition, LogRecord, Members, Outcome, Revision, Ticket};

#[derive(Encode, Decode)]
pub enum Call {
    /// Gives an [`Appended`].
    Append { vote: Vote, previous: Option<LogPosition>, committed: Option<LogPosition>, entries: Vec<LogRecord> },
    /// Gives a [`Voted`].
    Vote { vote: Vote, last: Option<LogPosition>, is_trial: bool },
    /// Gives for each a [`Written`], or nothing if the node does not lead.
    Write(Vec<(Arc<Command>, Option<Ticket>)>),
    /// Gives the entry that a read must wait for, or nothing if the node does not lead.
    Read,
    /// Gives a [`Report`].
    Report,
    /// The leader names its heir. Gives whether the node goes along.
    HandOver { vote: Vote, heir: u64, last: Option<LogPosition> },
    /// An heir's call for votes, which need not wait for its leader's lease to end. Gives a [`Voted`].
    Succeed { vote: Vote, last: Option<LogPosition>, leader: Vote },
    /// Gives that object as it is stored, or nothing if the node has no sound copy.
    Fetch(Hash),
}

#[derive(Clone, Copy, Encode, Decode)]
pub struct Vote {
    pub term: u64,
    pub node: u64,
    pub committed: bool,
}

#[derive(Encode, Decode)]
pub enum Appended {
    UpTo(Option<LogPosition>),
    Conflict(LogPosition),
    HigherVote(Vote),
}

#[derive(Encode, Decode)]
pub struct Voted {
    pub vote: Vote,
    pub granted: bool,
    pub last: Option<LogPosition>,
}

#[derive(Encode, Decode)]
pub struct Written {
    pub entry: u64,
    pub answer: Answer,
}

#[derive(Encode, Decode)]
pub enum Answer {
    Applied(Outcome),
    StaleCheck,
    UnseenDrafts(Database, Vec<String>),
    Refused { grpc_code: i32, message: String },
}

#[derive(Clone, Copy, Encode, Decode)]
pub struct Report {
    /// The first entry that it has not applied.
    pub next_entry: u64,
    pub revision: Revision,
    /// The term in which it leads, if it does.
    pub leads: Option<u64>,
}

/// A snapshot is any number of pages of parts, and then its end. The answer is the receiver's [`Vote`].
#[derive(Encode, Decode)]
pub enum SnapshotPage {
    Parts(Vec<Part>),
    End { vote: Vote, last: LogPosition, members: (LogPosition, Members) },
}

/// A frame of the packs, or of their base. Objects come before whatever names them.
#[derive(Encode, Decode)]
pub enum Part {
    Object(Hash, Vec<u8>),
    Entry(u64, Vec<u8>),
    /// The first entry that the base does not reflect. Its pages and its end follow.
    Base(u64),
    BasePage(Vec<u8>),
    BaseEnd,
}
