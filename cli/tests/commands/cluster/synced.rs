//! A library that is preloaded into a server, and keeps a copy of whatever that syncs. `power.rs` builds it, and reads
//! the copies.
//!
//! In the folder that `ARGOT_SYNCED` names, each inode has a file with what it held at its last sync: for a folder, a line
//! for each name. A link beside that keeps the inode from being used again.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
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
    let content = if open.is_dir() { list(open, copies)?.into() } else { fs::read(open)? };
    fs::write(copies.join("next"), content)?;
    fs::rename(copies.join("next"), copies.join(open.metadata()?.ino().to_string()))
}

fn list(folder: &Path, copies: &Path) -> io::Result<String> {
    let mut lines = String::new();
    for entry in fs::read_dir(folder)? {
        let (entry, link) = (entry?, copies.join("link"));
        fs::remove_file(&link).ok();
        // A file may go at any moment, and a folder takes no link.
        let is_linked = fs::hard_link(entry.path(), &link).is_ok();
        let Ok(found) = (if is_linked { link.metadata() } else { entry.metadata() }) else { continue };
        if is_linked {
            fs::rename(link, copies.join(format!("{}.link", found.ino())))?;
        }
        let kind = if found.is_dir() { "folder" } else { "file" };
        lines += &format!("{kind} {} {}\n", found.ino(), entry.file_name().display());
    }
    Ok(lines)
}
