//! What the log holds: Raft's bookkeeping, in types of our own so that no library's release changes the format, and the
//! commands that make up every write.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bincode::{Decode, Encode};

use super::{Cause, Change, ClusterId, CommentId, Hash, Place, ReviewId, ReviewVersion, Revision, Role, UserName};

/// A frame of the log holds the records of one group commit, back to back.
#[derive(Debug, Encode, Decode)]
pub enum LogRecord {
    Vote {
        term: u64,
        node: u64,
        committed: bool,
    },
    /// The entries up to this one have been cut.
    Cut(LogPosition),
    Blank(LogPosition),
    Members(LogPosition, Members),
    Command(LogPosition, Arc<Command>),
    /// A command that must apply once, however often it is sent.
    Ticketed(LogPosition, Arc<Command>, Ticket),
}

#[derive(Clone, Copy, Debug, Encode, Decode)]
pub struct Ticket {
    pub id: [u8; 16],
    pub attempt: u32,
}

/// Which node of its cluster a data folder is.
#[derive(Clone, Copy, Encode, Decode)]
pub struct Identity {
    pub node: u64,
    /// The same on every node.
    pub secret: [u8; 32],
}

#[derive(Clone, Copy, Debug, Encode, Decode)]
pub struct LogPosition {
    pub term: u64,
    pub node: u64,
    pub index: u64,
}

#[derive(Debug, Encode, Decode)]
pub struct Members {
    /// One set, or two while the membership changes.
    pub voters: Vec<BTreeSet<u64>>,
    pub addresses: BTreeMap<u64, String>,
}

/// One write. It carries all that is not deterministic: the time, drawn values, and what the compiler found.
#[derive(Debug, Encode, Decode)]
pub struct Command {
    pub actor: UserName,
    pub at_unix_ms: i64,
    /// Stored before the action is taken.
    pub objects: Vec<Object>,
    pub action: Action,
}

#[derive(Debug, Encode, Decode)]
pub struct Object {
    pub hash: Hash,
    pub zstd: Vec<u8>,
}

#[derive(Debug, Encode, Decode)]
pub enum Action {
    /// Starts a cluster, with the actor as its admin.
    Found {
        cluster: ClusterId,
        token: Hash,
    },
    AddUser {
        name: UserName,
        role: Role,
        token: Hash,
    },
    DisableUser {
        name: UserName,
    },
    /// Only stores the command's objects, for a later command to name.
    Stage,
    /// Each edit's `base` is the content that it started from, which need not be prod's.
    Push {
        database: String,
        edits: List<Change>,
    },
    /// A selection holds the keys of scripts and folders.
    OpenReview {
        title: String,
        database: String,
        selection: Vec<String>,
    },
    UpdateReview {
        review: ReviewId,
        title: Option<String>,
        selection: Vec<String>,
    },
    ShowReview {
        review: ReviewId,
        version: ReviewVersion,
    },
    ApproveReview {
        review: ReviewId,
        digest: Option<Hash>,
    },
    CloseReview {
        review: ReviewId,
    },
    /// This version of the review passed its checks against this revision.
    Promote {
        review: ReviewId,
        version: ReviewVersion,
        checked_against: Revision,
        links: List<LinkChange>,
    },
    /// Puts on record a promotion that failed before it was proposed.
    RefusePromotion {
        review: ReviewId,
        cause: Cause,
    },
    Comment {
        review: ReviewId,
        version: ReviewVersion,
        place: Option<Place>,
        reply_to: Option<CommentId>,
        text: String,
    },
    RejectReview {
        review: ReviewId,
        reason: String,
    },
    LiftRejection {
        review: ReviewId,
        reviewer: UserName,
        reason: String,
    },
    /// Opens a review that restores a revision. With a reason, its promotion need not wait for approvals.
    RollBack {
        title: String,
        to: Revision,
        selection: Vec<String>,
        reason: Option<String>,
    },
    AddNode {
        address: String,
        is_voter: bool,
        replaces: Option<u64>,
    },
    RemoveNode {
        id: u64,
    },
    /// A node's word of its own address.
    MoveNode {
        id: u64,
        address: String,
    },
    /// A push whose edits say what they may replace.
    PushEdits {
        database: String,
        edits: List<Edit>,
    },
    DropDatabase {
        database: String,
        discard_changes: bool,
    },
    /// To prod's data, or else to the actor's overlay.
    CommitData {
        to_prod: bool,
        script: Option<super::ProdScript>,
        reads: List<super::ObjectRead>,
        writes: List<super::ObjectWrite>,
    },
    /// Forgets some of the drafts that were retired up to then.
    Forget {
        before_unix_ms: i64,
    },
    /// Has each node collect its garbage. Some node may lack the entries from this one on.
    Collect {
        lacked_from: u64,
    },
    /// An action that names staged objects, and the entry of the last `Collect` before the first was staged.
    Publish {
        last_collection: Option<u64>,
        action: Box<Action>,
    },
    /// An action that a call asked for, and the token of that call, which must still work.
    WithToken {
        token: Hash,
        action: Box<Action>,
    },
    Token(super::TokenAction),
    /// Makes the state of a backup that of a new cluster, which has no nodes yet.
    Restore {
        cluster: ClusterId,
        backup: super::Restored,
    },
    /// A node's word of its own release, and of the one that had its folder before any was on record.
    RunRelease {
        node: u64,
        release: super::Release,
        migrated_from: Option<super::Release>,
    },
}

/// One file of a push.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Edit {
    /// Its `base` is the content that the edit started from, which need not be prod's.
    pub change: Change,
    /// In place of a base: it started from a prod that had no such script.
    pub from_nothing: bool,
    /// The only drafts that it may replace, besides its base. Nothing means any.
    pub seen: Option<Vec<Hash>>,
}

/// A list of any length in a command of bounded size.
#[derive(Debug, Encode, Decode)]
pub struct List<T> {
    /// Objects that each hold a `Vec` of the first items.
    pub staged: Vec<Hash>,
    pub rest: Vec<T>,
}

/// A link that a changed script has, or has lost.
#[derive(Clone, Debug, Encode, Decode)]
pub struct LinkChange {
    pub from_key: String,
    pub to_key: String,
    pub linked: bool,
}

impl Action {
    /// What it does, whoever asked, and whether or not it names staged objects.
    pub fn itself(&self) -> &Action {
        match self {
            Action::Publish { action, .. } | Action::WithToken { action, .. } => action.itself(),
            _ => self,
        }
    }

    pub fn without_token(&self) -> &Action {
        if let Action::WithToken { action, .. } = self { action } else { self }
    }
}

impl From<Change> for Edit {
    fn from(change: Change) -> Edit {
        Edit { change, from_nothing: false, seen: None }
    }
}
