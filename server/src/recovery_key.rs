//! Proof that a caller can write a node's data folder: a random key, whose hash names an empty file there.
//!
//! Neither a copy of the folder nor a listing of it gives the key, and it is worth nothing once the file is gone.

use std::io;
use std::path::{Path, PathBuf};

use argot_migrations::Folder;
use argot_migrations::current::Hash;
use tempfile::NamedTempFile;

use crate::access::{random, token_of};

/// It holds until it is dropped.
pub struct RecoveryKey {
    pub key: String,
    _file: NamedTempFile,
}

impl RecoveryKey {
    pub fn leave_in(data: &Path) -> io::Result<RecoveryKey> {
        let (key, hash) = token_of(random()?);
        Ok(RecoveryKey { key, _file: tempfile::Builder::new().prefix(&name(hash)).rand_bytes(0).tempfile_in(data)? })
    }
}

pub fn file(folder: &Folder, key: Hash) -> PathBuf {
    folder.identity().with_file_name(name(key))
}

fn name(key: Hash) -> String {
    format!("recovery-{key}")
}
