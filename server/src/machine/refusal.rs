//! The rules that a command can break, each with what to do about it.

use argot_migrations::current::{Cause, CommentId, Database, ReviewId, Revision, Role, TokenId, UserName};
use argot_proto::v1::Problem;

use crate::access::Access;
use crate::limits::{MAX_CHANGES, MAX_COMMENTS, MAX_TOKENS_PER_USER};
use crate::units::broken;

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
    #[error("this server does not know that token; check ARGOT_TOKEN and ARGOT_SERVER, or run `argot login` again")]
    UnknownToken,
    #[error("{1}'s token {0} {2}")]
    TokenEnded(TokenId, UserName, &'static str),
    #[error("there is no token {0}; `argot token list` shows them")]
    NoSuchToken(TokenId),
    #[error("token {0} has ended, or has a successor already; `argot token add` makes a new one")]
    NotRotatable(TokenId),
    #[error(
        "your token expires at {}, and nothing that it makes can outlive it; ask an admin whose token lasts longer",
        crate::audit::time(*.0)
    )]
    Outliving(i64),
    #[error(
        "a token that you make for {0} must end all of theirs, so that nobody acts in their name unnoticed; use \
         `argot token add {0} --replace`"
    )]
    OtherPerson(UserName),
    #[error("{0} has been disabled for good; add a new user")]
    StaysDisabled(UserName),
    #[error("{0} has {MAX_TOKENS_PER_USER} tokens that work, which is the most; revoke some")]
    TooManyTokens(UserName),
    #[error(
        "no admin would be left with a token that does not expire; add another such token first, or replace this one \
         with `argot token rotate` or `argot token recover`"
    )]
    LastAdminToken,
    #[error("there is no database {0}; a push with `--db` makes one")]
    NoSuchDatabase(Database),
    #[error("your default database cannot be dropped; `argot revert` takes its changes back")]
    DroppingDefault,
    #[error("{0} holds changes that are not in prod; see them with `argot diff {0}`, or discard them with --force")]
    HoldsChanges(Database),
    #[error("{0} has other versions of {paths}, which were pushed from elsewhere", paths = .1.join(", "))]
    UnseenDrafts(Database, Vec<String>),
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
    #[error("you contributed to review {0}, so you cannot approve it; ask another reviewer")]
    OwnReview(ReviewId),
    #[error("review {0} has been updated, and you have not been shown the update; run `argot review show {0}`")]
    NotShown(ReviewId),
    #[error("that is not the digest of review {0} as it is now; run `argot review show {0}`")]
    WrongDigest(ReviewId),
    #[error(
        "review {0} lacks approvals of its present content, which `argot review approve {0}` gives:\n  {unmet}",
        unmet = .1.join("\n  ")
    )]
    Unapproved(ReviewId, Vec<String>),
    #[error("{1} has rejected review {0}, and must lift that, or an owner dismiss it. The reason: {2}")]
    Rejected(ReviewId, UserName, String),
    #[error("no rejection by {1} stands on review {0}; `argot review show {0}` shows those that do")]
    NoRejection(ReviewId, UserName),
    #[error(
        "you cannot dismiss {1}'s rejection of review {0}; that takes an owner who did not contribute to it, and who \
         owns all of it that {1} owns"
    )]
    NotOwner(ReviewId, UserName),
    #[error("{}", broken(&format!("{_0} is invalid; push a mend, and have that reviewed:"), _1))]
    InvalidPolicy(String, Vec<Problem>),
    #[error("review {0} has no comment {comment}; `argot review show {0}` shows them", comment = .1.0)]
    NoSuchComment(ReviewId, CommentId),
    #[error("a review holds at most {MAX_COMMENTS} comments; go on in a new one")]
    TooManyComments,
    #[error("prod has no revision {}; its newest is {}", wanted.0, head.0)]
    NoSuchRevision { wanted: Revision, head: Revision },
    #[error("prod has never held a script or folder {0}; check the path")]
    NeverInProd(String),
    #[error("there is nothing to roll back, as that is as it was at revision {revision}", revision = .0.0)]
    NothingToRollBack(Revision),
    #[error("you cannot roll that back at once: {0}. Leave out `--now` to open a review")]
    NotAtOnce(&'static str),
    #[error("review {0} is a rollback, which cannot be updated; close it, and run `argot rollback` again")]
    UpdatingRollback(ReviewId),
    #[error(
        "review {0} conflicts with prod. Run `argot rebase`, and then `argot review update {0}`. Changed in prod \
         meanwhile: {paths}",
        paths = .1.join(", ")
    )]
    Conflict(ReviewId, Vec<String>),
    #[error("that is too much for one write, with its paths and links; name some folders, and do it in parts")]
    TooLarge,
    #[error("there is no node {0}; `argot cluster status` shows them")]
    NoSuchNode(String),
    #[error("without node {0}, no majority of the voters would answer; add a voter, or remove a dead one first")]
    NeededNode(u64),
    #[error("garbage was collected while this was being stored; send it again")]
    Collected,
    #[error("a later attempt at this request has been answered")]
    Superseded,
    #[error("the review or prod changed while it was checked; try again")]
    StaleCheck,
    #[error("{0} \"{1}\" was written by another commit after it was read; nothing was stored, so read it again")]
    DataConflict(String, String),
    #[error("only a run of a script that is in prod writes prod's data; run it as prod:PATH")]
    NoProdScript,
}

impl Refusal {
    /// What the audit trail says of it, if it is a decision of the gate.
    pub fn cause(&self) -> Option<Cause> {
        match self {
            Refusal::Closed(_) | Refusal::Promoted(..) => Some(Cause::NotOpen),
            Refusal::OwnReview(_) => Some(Cause::OwnReview),
            Refusal::NotShown(_) | Refusal::WrongDigest(_) => Some(Cause::NotShown),
            Refusal::Unapproved(..) => Some(Cause::Unapproved),
            Refusal::Rejected(..) => Some(Cause::Rejected),
            Refusal::InvalidPolicy(..) => Some(Cause::InvalidPolicy),
            Refusal::Role { .. } | Refusal::NotAuthor(..) | Refusal::NotOwner(..) | Refusal::NotAtOnce(_) => {
                Some(Cause::NotAllowed)
            }
            Refusal::Conflict(..) => Some(Cause::Conflict),
            _ => None,
        }
    }
}
