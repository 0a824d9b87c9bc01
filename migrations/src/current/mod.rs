//! The records of the newest format, which also read all that format 1 stored.
//!
//! The log holds the newest writes as [`LogRecord`]s. The packs hold objects, and the [`Row`]s of every write, each in a
//! frame of its own: the size of its key in one byte, the key, and then its bytes. A write's rows are followed by the hashes of the objects that it carried. The index is derived from the packs:
//! it is one sled tree, whose [`keys`] lead to the records in `rows`.

pub mod backup;
mod commands;
mod data;
mod digest;
mod ids;
pub mod keys;
mod loads;
pub mod peers;
mod release;
mod rows;
mod tokens;

pub use commands::*;
pub use data::*;
pub use digest::Digest;
pub use ids::*;
pub use loads::*;
pub use release::Release;
pub use rows::*;
pub use tokens::*;

pub const VERSION: u32 = 2;
