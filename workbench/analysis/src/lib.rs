//! What editors and `argot check` know of scripts: their problems, and what their names mean.
//!
//! A [`Document`] is one text, analysed by the compiler's own front end, and is a function of that text alone. What
//! crosses a link comes from [`Surroundings`]. A [`Workspace`] gives those from open files, the disk and the database,
//! and never waits for the network.

pub mod check;
mod colours;
mod complete;
mod describe;
mod document;
mod index;
mod library;
mod limits;
mod lines;
mod meaning;
mod problems;
mod references;
mod rename;
mod signature;
mod surroundings;
mod workspace;

pub use colours::{Shade, Stroke};
pub use complete::{Completion, complete};
pub use describe::{Description, Kind};
pub use document::Document;
pub use library::{builtins, forms};
pub use lines::{Lines, Position};
pub use meaning::{Home, Meaning};
pub use problems::{Problem, Topic};
pub use references::{Occurrence, Occurrences};
pub use rename::Refusal;
pub use signature::CallHelp;
pub use surroundings::{Lookup, Surroundings, Unsure};
pub use workspace::{Symbol, View, Workspace};
