//! How a command that fails tells the user, and the shell.

use std::io;
use std::process::ExitCode;

use argot_client::{Error, RunError};

use crate::terminal::note;

pub type Outcome<T = ()> = Result<T, Failure>;

pub enum Failure {
    /// One line, after `error:`.
    Request(String),
    /// Errors that start with their own places, as compilers print them.
    Located(String),
    Usage(String),
    /// Whoever read standard output has stopped, as `head` does. That is no error.
    OutputClosed,
}

impl Failure {
    pub fn report(self) -> ExitCode {
        match &self {
            Failure::Request(message) | Failure::Usage(message) => note(format_args!("error: {message}")),
            Failure::Located(errors) => note(errors),
            Failure::OutputClosed => return ExitCode::SUCCESS,
        }
        ExitCode::from(if matches!(self, Failure::Usage(_)) { 2 } else { 1 })
    }

    /// For `map_err`: the failure to do `action`.
    pub fn to<E: std::fmt::Display>(action: &str) -> impl FnOnce(E) -> Failure {
        move |cause| Failure::Request(format!("cannot {action}: {cause}"))
    }

    pub fn of_output(cause: io::Error) -> Failure {
        match cause.kind() {
            io::ErrorKind::BrokenPipe => Failure::OutputClosed,
            _ => Failure::to("write to standard output")(cause),
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Problems(_) => Failure::Located(error.to_string()),
            _ => Failure::Request(error.to_string()),
        }
    }
}

impl From<RunError> for Failure {
    fn from(error: RunError) -> Self {
        match error.kind.as_str() {
            "Output" if error.message.contains("Broken pipe") => Failure::OutputClosed,
            _ if error.script.is_empty() => Failure::Request(error.message),
            _ => Failure::Located(error.to_string()),
        }
    }
}
