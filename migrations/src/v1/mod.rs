//! Format 1.
//!
//! The log holds [`LogRecord`]s, and is the truth. The index is one sled tree, whose [`keys`] lead to the records in
//! `rows`. A pack holds objects, each in a frame of its own: its key in the index, then its bytes.

mod commands;
mod ids;
pub mod keys;
mod rows;

pub use commands::*;
pub use ids::*;
pub use rows::*;

pub const VERSION: u32 = 1;
