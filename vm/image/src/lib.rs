//! Images: many compiled scripts in one immutable file, which is mapped and run in place.
//!
//! An [`Image`] finds a script by its key without reading any other. [`Layers`] stacks images, so that a change to a
//! large program is stored as a small one. [`Linked`] serves them to the VM. Units are opaque here: the VM checks
//! their bytes as it uses them, and this crate checks every byte that leads to a unit.

mod executable;
mod format;
mod image;
mod layers;
mod linked;
mod writer;

use argot_vm::{Script, Unit};

pub use image::{Image, ImageId, Record};
pub use layers::{LayerWriter, Layers};
pub use linked::{Linked, Origin};
pub use writer::ImageWriter;

/// A script as an image holds it.
#[derive(Clone)]
pub struct Entry {
    /// The path as it was spelled.
    pub path: String,
    /// The BLAKE3 hash of the source that `unit` was compiled from.
    pub source_hash: [u8; 32],
    pub unit: Unit,
}

/// Why an image cannot be read or written.
#[derive(Debug, thiserror::Error)]
pub enum ImageError {
    #[error("it is not an Argot image")]
    NotAnImage,
    #[error("it was built by another version of Argot")]
    OtherVersion,
    #[error("it is damaged ({0})")]
    Damaged(String),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl Entry {
    fn verify(&self) -> Result<(), ImageError> {
        self.unit.verify().map_err(|damage| ImageError::Damaged(format!("{}: {damage}", self.path)))
    }
}

impl From<Entry> for Script {
    fn from(entry: Entry) -> Self {
        Script { path: entry.path, unit: entry.unit }
    }
}
