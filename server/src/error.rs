//! What can go wrong with a request, and the one place where that becomes a gRPC status.

use std::io;

use argot_migrations::codec::DecodeError;
use argot_proto::hide_tokens;
use argot_vm::escape_controls;
use tonic::{Code, Status};

use crate::front::{is_worth_logging, turn_for_step};
use crate::limits::MAX_STATUS_BYTES;
use crate::machine::Refusal;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    BadInput(String),
    #[error("{0}")]
    Limit(String),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Unauthenticated(&'static str),
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// Scripts that do not compile or link, with their rendered problems.
    #[error("{0}")]
    Broken(String),
    #[error("{0}")]
    FailedTests(String),
    /// Tests that could not be run, through no fault of theirs.
    #[error("{0}")]
    Unchecked(String),
    /// Another node may do better, or this one later.
    #[error("{0}")]
    Unavailable(String),
    /// Some node runs a release that stands in the way.
    #[error("{0}")]
    OtherRelease(String),
    /// The leader's refusal of a write that this node passed on.
    #[error("{}", .0.message())]
    Relayed(Status),
    #[error("writes kept overtaking this request; try again")]
    Overtaken,
    #[error("the server's store is damaged ({0}); its operator should run `argot fsck --mend`")]
    Damaged(String),
    #[error("the server's disk failed ({0}); tell its operator")]
    Io(#[from] io::Error),
    #[error("the server has stopped taking writes ({0}); its operator must mend the cause and restart it")]
    Stopped(String),
    #[error("a bug in the server ended this request ({0}); please report it")]
    Bug(String),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Runs work that computes or waits for the disk, away from the threads that serve connections.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let turn = turn_for_step().await;
    let work = move || (work(), turn).0;
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::Bug(error.to_string()))?
}

/// The same, unless the work takes less than handing it to another thread and back would cost a busy server.
pub async fn blocking_unless<T: Send + 'static>(
    is_brief: bool,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    if is_brief { work() } else { blocking(work).await }
}

impl From<DecodeError> for Error {
    fn from(error: DecodeError) -> Error {
        Error::Damaged(error.to_string())
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> io::Error {
        match error {
            Error::Io(error) => error,
            error => io::Error::other(error),
        }
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Status {
        let code = error.code();
        let is_failure =
            matches!(code, Code::DataLoss | Code::Internal) || matches!(error, Error::Io(_) | Error::Stopped(_));
        if is_failure && is_worth_logging() {
            tracing::error!("{error}");
        }
        let mut message = escape_controls(&hide_tokens(&error.to_string())).into_owned();
        if message.len() > MAX_STATUS_BYTES {
            message.replace_range(message.floor_char_boundary(MAX_STATUS_BYTES).., " ...");
        }
        Status::new(code, message)
    }
}

impl Error {
    pub fn catching_up() -> Error {
        Error::Unavailable("this node is still catching up with its cluster".into())
    }

    /// Without the advice that is meant for a client.
    pub fn cause(&self) -> String {
        match self {
            Error::Damaged(damage) => damage.clone(),
            Error::Io(error) => error.to_string(),
            error => error.to_string(),
        }
    }

    /// The same once more, for another request that shared the step which failed.
    pub fn again(&self) -> Error {
        match self {
            Error::Unavailable(cause) => Error::Unavailable(cause.clone()),
            Error::Stopped(cause) => Error::Stopped(cause.clone()),
            error => Error::Relayed(Status::new(error.code(), error.to_string())),
        }
    }

    pub fn code(&self) -> Code {
        match self {
            Error::BadInput(_) => Code::InvalidArgument,
            Error::Limit(_) => Code::ResourceExhausted,
            Error::NotFound(_) => Code::NotFound,
            Error::Unauthenticated(_)
            | Error::Refused(Refusal::Disabled(_) | Refusal::UnknownToken | Refusal::TokenEnded(..)) => {
                Code::Unauthenticated
            }
            Error::Refused(
                Refusal::Role { .. }
                | Refusal::NotAuthor(..)
                | Refusal::OwnReview(_)
                | Refusal::NotOwner(..)
                | Refusal::NoProdScript
                | Refusal::Outliving(_)
                | Refusal::NotAtOnce(_),
            ) => Code::PermissionDenied,
            Error::Refused(
                Refusal::NoSuchUser(_)
                | Refusal::NoSuchToken(_)
                | Refusal::NoSuchDatabase(_)
                | Refusal::NoSuchReview(_)
                | Refusal::NoSuchComment(..)
                | Refusal::NoSuchNode(_)
                | Refusal::NoSuchRevision { .. }
                | Refusal::NeverInProd(_),
            ) => Code::NotFound,
            Error::Refused(Refusal::UserExists(_)) => Code::AlreadyExists,
            Error::Refused(
                Refusal::TooManyChanges | Refusal::TooManyComments | Refusal::TooManyTokens(_) | Refusal::TooLarge,
            ) => Code::ResourceExhausted,
            Error::Overtaken
            | Error::Unchecked(_)
            | Error::Refused(Refusal::StaleCheck | Refusal::DataConflict(..)) => Code::Aborted,
            Error::Refused(Refusal::Collected) => Code::Unavailable,
            Error::Refused(_) | Error::Broken(_) | Error::FailedTests(_) => Code::FailedPrecondition,
            Error::OtherRelease(_) => Code::FailedPrecondition,
            Error::Damaged(_) => Code::DataLoss,
            Error::Bug(_) => Code::Internal,
            // A client then turns to another node, whose disk may be sound.
            Error::Io(_) | Error::Stopped(_) | Error::Unavailable(_) => Code::Unavailable,
            Error::Relayed(status) => status.code(),
        }
    }
}
