//! Every version of a server's stored format, and the opening of a data folder.
//!
//! A folder states its format in the file `FORMAT`. Records are never rewritten, as the audit log is a chain of their
//! hashes. A new format only adds tables, and variants at the end of enums, so one module reads them all. What else
//! must change in a folder is done by `steps`, which [`Folder::open`] takes.

pub mod codec;
pub mod current;
mod folder;
pub mod frame;
mod privacy;
mod steps;

pub use folder::{
    Folder, FolderError, create_folder, read_record, replace_file, replace_record, state_format, sync_folder,
};
