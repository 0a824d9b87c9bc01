//! A library that is preloaded into a server, and keeps a copy of whatever that syncs. `power.rs` builds it, and reads
//! the copies.
//!
//! In the folder that `ARGOT_SYNCED` names, each inode has a file with what it held at its last sync: for a folder, a line
//! for each name. `root` names that of the data folder. With `ARGOT_LAST_SYNC=N`, the process ends at its Nth sync
//! instead, with status 99 and without running any more of its code.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::UNIX_EPOCH;
use std::{env, fs, io};

/// Syncs take turns, or an earlier copy of a file could replace a later one.
static COUNT: Mutex<usize> = Mutex::new(0);

unsafe extern "C" {
    safe fn _exit(status: c_int) -> !;
}

#[unsafe(no_mangle)]
pub extern "C" fn fsync(descriptor: c_int) -> c_int {
    let (mut count, copies) = (COUNT.lock().unwrap(), PathBuf::from(env::var_os("ARGOT_SYNCED").unwrap_or_default()));
    *count += 1;
    if env::var("ARGOT_LAST_SYNC") == Ok(count.to_string()) {
        _exit(99);
    }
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
