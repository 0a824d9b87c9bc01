//! A library that is preloaded into a server, and keeps a copy of whatever that syncs. `power.rs` builds it, and reads
//! the copies.
//!
//! In the folder that `ARGOT_SYNCED` names, each inode has a file with what it held at its last sync: for a folder, a line
//! for each name. `root` names that of the data folder.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::UNIX_EPOCH;
use std::{env, fs, io};

/// Or an earlier copy of a file could replace a later one.
static TURN: Mutex<()> = Mutex::new(());

#[unsafe(no_mangle)]
pub extern "C" fn fsync(descriptor: c_int) -> c_int {
    let (_turn, copies) = (TURN.lock(), PathBuf::from(env::var_os("ARGOT_SYNCED").unwrap_or_default()));
    copy(Path::new(&format!("/proc/self/fd/{descriptor}")), &copies).map_or(-1, |()| 0)
}

#[unsafe(no_mangle)]
pub extern "C" fn fdatasync(descriptor: c_int) -> c_int {
    fsync(descriptor)
}

fn copy(open: &Path, copies: &Path) -> io::Result<()> {
    let content = if open.is_dir() { list(open)?.into() } else { fs::read(open)? };
    let (name, replace) = (inode(&open.metadata()?)?, |name: &str, content| {
        fs::write(copies.join("next"), content).and_then(|()| fs::rename(copies.join("next"), copies.join(name)))
    });
    replace(&name, content)?;
    if open.join("FORMAT").exists() { replace("root", name.into()) } else { Ok(()) }
}

fn list(folder: &Path) -> io::Result<String> {
    let mut lines = String::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        // A file may go at any moment.
        let Ok(found) = entry.metadata() else { continue };
        let kind = if found.is_dir() { "folder" } else { "file" };
        lines += &format!("{kind} {} {}\n", inode(&found)?, entry.file_name().display());
    }
    Ok(lines)
}

/// With its birth, as numbers are used again.
fn inode(found: &fs::Metadata) -> io::Result<String> {
    Ok(format!("{}-{}", found.ino(), found.created()?.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos()))
}
