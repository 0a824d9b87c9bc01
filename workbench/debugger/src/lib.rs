//! The engine behind `argot debug` and `argot dap`.
//!
//! A [`Debugger`] makes a VM that is [watched](argot_vm::watch). Whenever the script stops, the VM's thread hands a
//! [`Halt`] to a [`Front`], which says how to go on. Other threads may set breakpoints and ask for a pause at any time.

mod breakpoints;
mod debugger;
mod engine;
mod halt;
pub mod limits;
mod shown;
mod sources;

pub use argot_vm::watch::{Call, Scope};
pub use breakpoints::{Breakpoint, BreakpointId, Place, Position};
pub use debugger::{Debugger, Errors};
pub use halt::{Front, Halt, Reason, Resume, only_reads};
pub use shown::Shown;
pub use sources::Source;

/// Why something that the user asked for could not be done.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Source(#[from] argot_vm::LoadError),
    #[error("{0}")]
    Place(String),
    #[error("{0}")]
    Evaluation(String),
}
