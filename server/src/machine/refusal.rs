//! The rules that a command can break, each with what to do about it.

use argot_migrations::current::{Cause, Database, ReviewId, Revision, Role, UserName};

use crate::access::Access;
use crate::limits::MAX_CHANGES;

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("user {0} has been disabled; ask an admin")]
    Disabled(UserName),
    #[error("{user} has the {} role, which cannot {}", format!("{role:?}").to_lowercase(), access.denial())]
    Role { user: UserName, role: Role, access: Access },
    #[error("there is no user {0}; check the name")]
    NoSuchUser(UserName),
    #[error("there is a user {0} already; choose another name")]
    UserExists(UserName),
    #[error("you cannot disable yourself; add another admin, who can")]
    DisablingSelf,
    #[error("there is no review {0}; `argot review list` shows them")]
    NoSuchReview(ReviewId),
    #[error("{0} holds no changes to review; push some first")]
    NothingToReview(Database),
    #[error("{0} holds no change at {1}; check the path, or push it first")]
    NothingAt(Database, String),
    #[error("a review holds at most {MAX_CHANGES} changes; name some folders, and promote it in parts")]
    TooManyChanges,
    #[error("review {0} belongs to {1}; ask them")]
    NotAuthor(ReviewId, UserName),
    #[error("review {0} is closed; open a new one")]
    Closed(ReviewId),
    #[error("review {0} has been promoted already, as revision {revision}", revision = .1.0)]
    Promoted(ReviewId, Revision),
    #[error("you wrote review {0}, so you cannot approve it; ask another reviewer")]
    OwnReview(ReviewId),
    #[error("review {0} has been updated, and you have not been shown the update; run `argot review show {0}`")]
    NotShown(ReviewId),
    #[error("that is not the digest of review {0} as it is now; run `argot review show {0}`")]
    WrongDigest(ReviewId),
    #[error("review {0} has no approval of its present content; ask a reviewer to run `argot review approve {0}`")]
    Unapproved(ReviewId),
    #[error(
        "review {0} conflicts with prod. Pull prod's version, make your edit again, push, and run `argot review update \
         {0}`. Changed in prod meanwhile: {paths}",
        paths = .1.join(", ")
    )]
    Conflict(ReviewId, Vec<String>),
    #[error("the review or prod changed while its links were checked; try again")]
    StaleCheck,
}

impl Refusal {
    /// What the audit trail says of it, if it is a decision of the gate.
    pub fn cause(&self) -> Option<Cause> {
        match self {
            Refusal::Closed(_) | Refusal::Promoted(..) => Some(Cause::NotOpen),
            Refusal::OwnReview(_) => Some(Cause::OwnReview),
            Refusal::NotShown(_) | Refusal::WrongDigest(_) => Some(Cause::NotShown),
            Refusal::Unapproved(_) => Some(Cause::Unapproved),
            Refusal::Conflict(..) => Some(Cause::Conflict),
            _ => None,
        }
    }
}
