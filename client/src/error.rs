//! What can go wrong, in words that say what to do next.

use std::io;
use std::path::{Path, PathBuf};

use argot_image::ImageError;
use argot_proto::root_cause;
use argot_vm::LoadError;
use tonic::{Code, Status};

/// The text may quote paths and scripts, so pass it through `escape_controls` before a terminal sees it.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot reach the server at {0}; check ARGOT_SERVER, and that `argot serve` is running")]
    Unreachable(String),
    /// No token was sent, as the connection was not fit to carry one.
    #[error("cannot use the server at {server}: {cause}")]
    Unsafe { server: String, cause: String },
    /// The connection broke during a request.
    #[error(
        "lost the connection to the server ({0}); the request was either done whole or not at all, so check and retry"
    )]
    Disconnected(String),
    /// A server answered that it cannot serve now, as when it is cut off from its cluster.
    #[error("{0}")]
    Unavailable(String),
    #[error("{message}")]
    Refused { code: Code, message: String },
    #[error("the server's answer is faulty: {0}")]
    BadAnswer(String),
    #[error("there is no token; run `argot login`, or set ARGOT_TOKEN")]
    NoToken,
    /// A setting, target or path that cannot be understood.
    #[error("{0}")]
    Invalid(String),
    /// Compile and link errors, or files that are no scripts: one item for each, which starts with its place.
    #[error("{}", .0.join("\n"))]
    Problems(Vec<String>),
    #[error("cannot {action} {}: {cause}", path.display())]
    File { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("will not run {}: {cause}; make it again with `argot build`", path.display())]
    Executable { path: PathBuf, cause: ImageError },
    #[error("cannot store an image: {0}")]
    Cache(#[from] ImageError),
    #[error("the cache holds no sound copy of {0} from this server; run it once without --offline")]
    NotCached(String),
    /// A script of a program that was loaded earlier is no longer to be had.
    #[error("{0}")]
    Load(String),
    #[error("cannot start the network runtime: {0}")]
    Runtime(io::Error),
}

impl Error {
    /// For `map_err`.
    pub(crate) fn file<E: Into<io::Error>>(action: &'static str, path: &Path) -> impl FnOnce(E) -> Error {
        move |cause| Error::File { action, path: path.to_owned(), cause: cause.into() }
    }
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        // Only a status that was made at this end, from a failure of the transport, has a source.
        if std::error::Error::source(&status).is_some() {
            return Error::Disconnected(root_cause(&status).unwrap_or_else(|| status.message().to_owned()));
        }
        match status.code() {
            Code::Unavailable => Error::Unavailable(status.message().to_owned()),
            // The server is at a limit for now, so another one, or a later try, may do.
            Code::ResourceExhausted if status.metadata().contains_key("retry-after") => {
                Error::Unavailable(status.message().to_owned())
            }
            code => Error::Refused { code, message: status.message().to_owned() },
        }
    }
}

impl From<LoadError> for Error {
    fn from(error: LoadError) -> Self {
        Error::Load(error.0)
    }
}

impl From<Error> for LoadError {
    fn from(error: Error) -> Self {
        LoadError(error.to_string())
    }
}
