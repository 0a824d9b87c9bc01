//! Every version of a server's stored format, and the opening of a data folder.
//!
//! A folder states its version in the file `FORMAT`. A released version's module changes only by gaining tables, or
//! variants at the end of an enum. Anything else is a new module, with a step from the old one in [`Folder::open`].

pub mod codec;
mod folder;
pub mod frame;
mod privacy;
pub mod v1;

pub use folder::{
    Folder, FolderError, create_folder, read_record, replace_file, replace_record, state_format, sync_folder,
};
pub use v1 as current;
