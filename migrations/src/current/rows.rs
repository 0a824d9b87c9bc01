//! The records of the index. Each is small, as sled syncs only small values; a list is a row for each item.

use bincode::{Decode, Encode};

use super::{CommentId, Database, Hash, Path, ReviewId, ReviewVersion, Revision, Ticket, UserName};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub enum Role {
    Developer,
    Reviewer,
    Worker,
    Admin,
    /// A worker whose runs from prod write prod's data.
    Data,
}

#[derive(Clone, Debug, Encode, Decode)]
pub struct User {
    pub name: UserName,
    pub role: Role,
    pub disabled: bool,
    pub created_unix_ms: i64,
}

/// A script's source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Content {
    pub hash: Hash,
    pub size_bytes: u32,
}

/// What a revision of prod did to a path. No content means that it deleted the script.
#[derive(Debug, Encode, Decode)]
pub struct Version {
    pub path: Path,
    pub revision: Revision,
    pub content: Option<Content>,
}

/// What a user database or a review lays over one path of prod.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Change {
    pub path: Path,
    /// What prod held when the work began.
    pub base: Option<Hash>,
    pub content: Option<Content>,
}

/// Where some content was pushed, and what prod held when the work on it began.
#[derive(Debug, Encode, Decode)]
pub struct Origin {
    pub database: Database,
    pub base: Option<Hash>,
}

/// A draft, or a deletion, that its database no longer holds.
#[derive(Debug, Encode, Decode)]
pub struct Retired {
    pub at_unix_ms: i64,
    pub database: Database,
    pub key: String,
    pub content: Option<Hash>,
}

/// A command to collect garbage.
#[derive(Debug, Encode, Decode)]
pub struct Collection {
    pub entry: u64,
    pub at_unix_ms: i64,
    /// What the entries from this one on wrote and carried stays.
    pub kept_from: u64,
}

#[derive(Clone, Debug, Encode, Decode)]
pub struct Review {
    pub id: ReviewId,
    pub title: String,
    /// Its owner is the review's author.
    pub database: Database,
    pub state: ReviewState,
    pub version: ReviewVersion,
    pub digest: Hash,
    pub changes: u32,
    pub opened_unix_ms: i64,
    pub updated_unix_ms: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub enum ReviewState {
    Open,
    Promoted(Revision),
    Closed,
    /// A rollback that was promoted at once, and still needs its approvals.
    FollowUp(Revision),
}

#[derive(Clone, Debug, Encode, Decode)]
pub struct Rejection {
    pub reviewer: UserName,
    pub review: ReviewId,
    pub digest: Hash,
    pub reason: String,
    pub at_unix_ms: i64,
}

#[derive(Clone, Debug, Encode, Decode)]
pub struct Comment {
    pub id: CommentId,
    pub author: UserName,
    pub at_unix_ms: i64,
    pub version: ReviewVersion,
    pub place: Option<Place>,
    /// The first comment of its thread.
    pub reply_to: Option<CommentId>,
    pub text: String,
}

/// A line of what a review would put at a path, or of its base.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Place {
    pub path: Path,
    pub line: u32,
    pub in_base: bool,
}

/// Marks a review whose changes come from a past revision, not from a user database.
#[derive(Debug, Encode, Decode)]
pub struct Rollback {
    pub to: Revision,
    /// Why it may be promoted before it is approved.
    pub reason: Option<String>,
    /// Who approved it after that.
    pub later_approvers: Vec<UserName>,
}

/// How a revision came about. Its changes are those of this version of the review.
#[derive(Debug, Encode, Decode)]
pub struct Promotion {
    pub revision: Revision,
    pub review: ReviewId,
    pub version: ReviewVersion,
    pub approvers: Vec<UserName>,
    pub promoter: UserName,
    pub at_unix_ms: i64,
}

#[derive(Debug, Encode, Decode)]
pub struct AuditEntry {
    /// From 1.
    pub number: u64,
    /// The hash of the previous entry's stored bytes.
    pub previous: Option<Hash>,
    pub at_unix_ms: i64,
    pub actor: UserName,
    pub event: Event,
}

impl AuditEntry {
    /// That of its stored bytes, which the next entry and an anchor hold.
    pub fn hash(&self) -> Hash {
        Hash::of(&crate::codec::encode(self))
    }
}

#[derive(Debug, PartialEq, Eq, Encode, Decode)]
pub enum Event {
    UserAdded {
        name: UserName,
        role: Role,
    },
    UserDisabled {
        name: UserName,
    },
    ReviewFrozen {
        review: ReviewId,
        version: ReviewVersion,
        digest: Hash,
        title: String,
    },
    ReviewApproved {
        review: ReviewId,
        digest: Hash,
    },
    ReviewClosed {
        review: ReviewId,
    },
    Promoted {
        review: ReviewId,
        digest: Hash,
        revision: Revision,
        approvers: Vec<UserName>,
    },
    ApprovalRefused {
        review: ReviewId,
        cause: Cause,
    },
    PromotionRefused {
        review: ReviewId,
        cause: Cause,
    },
    ReviewRejected {
        review: ReviewId,
        digest: Hash,
        reason: String,
    },
    /// A dismissal, if the reviewer is not the actor.
    RejectionLifted {
        review: ReviewId,
        reviewer: UserName,
        reason: String,
    },
    DismissalRefused {
        review: ReviewId,
        cause: Cause,
    },
    /// A promotion without approvals, which are to follow.
    RolledBackAtOnce {
        review: ReviewId,
        digest: Hash,
        revision: Revision,
        to: Revision,
        reason: String,
    },
    RollbackRefused {
        to: Revision,
        cause: Cause,
    },
    NodeAdded {
        id: u64,
        address: String,
        is_voter: bool,
        replaces: Option<u64>,
    },
    NodeRemoved {
        id: u64,
    },
    DataCommitted(super::DataSummary),
    Token {
        user: UserName,
        id: super::TokenId,
        event: super::TokenEvent,
    },
    Restored(Restored),
    /// Also when a node goes back to an older release.
    Upgraded {
        node: u64,
        from: super::Release,
        to: super::Release,
    },
}

/// The backup that a cluster began from.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Restored {
    pub checksum: Hash,
    pub taken_by: UserName,
    pub taken_unix_ms: i64,
}

/// Why the gate said no. It holds no prose, so that every release writes the same audit trail from the same log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub enum Cause {
    NotOpen,
    OwnReview,
    NotShown,
    Unapproved,
    Conflict,
    BrokenLink,
    FailedTest,
    Rejected,
    InvalidPolicy,
    /// By the actor's role, or by the policy.
    NotAllowed,
}

/// A server that the cluster should have.
#[derive(Debug, Encode, Decode)]
pub struct Node {
    pub id: u64,
    pub address: String,
    pub is_voter: bool,
}

/// What became of a command with a ticket.
#[derive(Debug, Encode, Decode)]
pub struct Receipt {
    /// When it was written, in units of the time for which receipts are kept.
    pub period: u64,
    pub ticket: Ticket,
    /// Nothing if it was refused.
    pub outcome: Option<Outcome>,
}

/// What a command gives its sender.
#[derive(Clone, Debug, Encode, Decode)]
pub enum Outcome {
    Done,
    Pushed(Pushed),
    Dropped { discarded: u32 },
    Review(Review),
    Comment(Comment),
    Node(u64),
    Committed { sequence: super::Sequence, changed: u32 },
    Forgotten(u32),
}

/// What a push did. Scripts are named as they are spelled.
#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct Pushed {
    pub revision: Revision,
    pub changed: u32,
    /// Prod has changed these since their base.
    pub conflicts: Vec<String>,
    /// These came without a base, and replace a script of prod.
    pub unbased: Vec<String>,
}

/// A write to the index. No value removes the key.
#[derive(Debug, PartialEq, Encode, Decode)]
pub struct Row {
    pub key: Vec<u8>,
    pub value: Option<Vec<u8>>,
}

/// Where a frame lies in the packs.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub struct Location {
    pub pack: u32,
    pub offset: u64,
    pub frame_bytes: u32,
}

/// A compiled script. It lies in a pack, and is derived: one that is lost is made again from its source.
///
/// Its compressed code and then its compressed line tables follow this record, so that they are sent without a copy.
#[derive(Debug, Encode, Decode)]
pub struct StoredUnit {
    pub hash: Hash,
    /// The keys of the scripts that it links, so that finding a closure decompresses nothing.
    pub links: Vec<String>,
    pub code_bytes: u32,
    pub lines_bytes: u32,
    pub code_zstd_bytes: u32,
}

impl ReviewState {
    /// Whether it still takes approvals and rejections.
    pub fn is_live(self) -> bool {
        matches!(self, ReviewState::Open | ReviewState::FollowUp(_))
    }

    /// The revision that the review became.
    pub fn revision(self) -> Option<Revision> {
        match self {
            ReviewState::Promoted(revision) | ReviewState::FollowUp(revision) => Some(revision),
            ReviewState::Open | ReviewState::Closed => None,
        }
    }
}

impl Event {
    pub fn review(&self) -> Option<ReviewId> {
        use Event::*;
        match *self {
            UserAdded { .. } | UserDisabled { .. } | Token { .. } | RollbackRefused { .. } => None,
            NodeAdded { .. } | NodeRemoved { .. } | DataCommitted(_) | Restored(_) | Upgraded { .. } => None,
            ReviewFrozen { review, .. }
            | ReviewApproved { review, .. }
            | ReviewClosed { review }
            | Promoted { review, .. }
            | ApprovalRefused { review, .. }
            | PromotionRefused { review, .. }
            | ReviewRejected { review, .. }
            | RejectionLifted { review, .. }
            | DismissalRefused { review, .. }
            | RolledBackAtOnce { review, .. } => Some(review),
        }
    }
}

impl Change {
    pub fn hash(&self) -> Option<Hash> {
        self.content.map(|content| content.hash)
    }
}

impl Version {
    pub fn hash(&self) -> Option<Hash> {
        self.content.map(|content| content.hash)
    }
}
