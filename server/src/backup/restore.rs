//! Makes a data folder from a backup.
//!
//! The folder may be a mount point, so the store is made inside it and then moved up, with `FORMAT` last. Until then an
//! empty `packs` keeps a server from taking the folder for a new one.

use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;

use argot_migrations::current::Restored;
use argot_migrations::current::backup::Piece;
use argot_migrations::{Folder, create_folder, replace_file, state_format, sync_folder};

use super::Backup;
use crate::loads::Loads;
use crate::offline::OfflineError;
use crate::raft::found_anew;
use crate::store::{Store, Unpacker};

/// A restore that fails leaves the folder as it found it: empty, or not there.
pub fn restore(file: &Path, data: &Path) -> Result<Backup, OfflineError> {
    Backup::check(file)?;
    let was_there = data.try_exists()?;
    let is_empty = |mut names: fs::ReadDir| names.all(|entry| entry.is_ok_and(|it| it.file_name() == "lost+found"));
    if data.is_file() {
        return Err(OfflineError::Occupied);
    }
    create_folder(data)?;
    let lock = File::open(data)?;
    if lock.try_lock().is_err() || !is_empty(fs::read_dir(data)?) {
        return Err(OfflineError::Occupied);
    }
    let (stage, packs) = (data.join("restoring"), data.join("packs"));
    create_folder(&packs)?;
    let backup = build(file, &stage).inspect_err(|_| {
        // The first error is the one to tell.
        _ = (fs::remove_dir_all(&stage), fs::remove_dir(&packs), (!was_there).then(|| fs::remove_dir(data)));
    })?;
    let mut names =
        fs::read_dir(&stage)?.map(|entry| Ok(entry?.file_name())).collect::<Result<Vec<_>, OfflineError>>()?;
    names.sort_by_key(|name| name == "FORMAT");
    for name in names {
        fs::rename(stage.join(&name), data.join(name))?;
        sync_folder(data)?;
    }
    fs::remove_dir(stage)?;
    drop(lock);
    // As a server's start does, this makes the folder private.
    Folder::open(data)?;
    Ok(backup)
}

fn build(file: &Path, stage: &Path) -> Result<Backup, OfflineError> {
    let (mut unpacker, loads) = (Unpacker::new(stage)?, Loads::open(stage.join("loads"))?);
    let backup = Backup::read(file, |piece| match piece {
        Piece::Parts(parts) => Ok(parts.into_iter().try_for_each(|part| unpacker.add(part))?),
        Piece::Loads(revision, record) => Ok(loads.merge(revision, &record)?),
        Piece::Summary(_) | Piece::End(_) => Ok(()),
    })?;
    unpacker.finish()?;
    replace_file(&stage.join("commands.log"), &[])?;
    state_format(stage, backup.format)?;
    let store = Arc::new(Store::open(Folder::open(stage)?, Some(backup.summary.next_entry))?);
    let (taken_by, taken_unix_ms) = (backup.summary.taken_by.clone(), backup.summary.taken_unix_ms);
    found_anew(&store, Restored { checksum: backup.checksum, taken_by, taken_unix_ms })?;
    Ok(backup)
}
