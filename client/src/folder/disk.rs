//! Reads, replaces and removes a folder's files. Files are named from the root, and none outside it is touched.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use argot_proto::file_name;
use argot_vm::ScriptPath;

use super::base::SourceHash;
use super::stamp::Look;
use super::{Folder, problem};
use crate::Error;
use crate::files::{self, Keeping, real_path};
use crate::local::decode;
use crate::root::{RECORD_FOLDER, ROOT_MARKER, is_policy, strip_extension};

const LEAVES_ROOT: &str = "not written: a symbolic link leads out of the root; remove the link";

/// A script's place in the folder, and what it held when it was looked at.
#[derive(Clone)]
pub struct Slot {
    pub file: String,
    pub content: SourceHash,
}

impl Folder<'_> {
    /// The script's file, or where it would be written.
    pub(super) fn slot(&mut self, script: &ScriptPath) -> Result<Slot, Error> {
        let file = self.root.find_file(script)?.unwrap_or_else(|| file_name(script.as_str()));
        let look = fs::metadata(self.root.folder.join(&file)).map(|file| Look::of(&file));
        let content = match self.record.get(script.key()) {
            Some(base) if look.is_ok_and(|look| look.fits(&base)) => base.hash,
            _ => self.bytes(&file)?.map_or(SourceHash::NONE, SourceHash::of),
        };
        Ok(Slot { file, content })
    }

    pub(super) fn text(&self, slot: &Slot) -> Result<Option<String>, Error> {
        self.unchanged_bytes(slot)?.map(|bytes| decode(&slot.file, bytes)).transpose()
    }

    /// Writes or removes a file, unless it has been edited since it was looked at.
    pub(super) fn replace(&self, slot: &Slot, text: Option<&str>) -> Result<(), Error> {
        let (path, exists) = (self.path(&slot.file)?, self.unchanged_bytes(slot)?.is_some());
        match text {
            Some(text) => files::replace(&self.writable(&slot.file)?, text.as_bytes(), Keeping::Ordinary),
            None if exists => {
                self.writable(&slot.file)?;
                fs::remove_file(&path).map(|()| self.prune(&path)).map_err(Error::file("remove", &path))
            }
            None => Ok(()),
        }
    }

    pub(super) fn rename_file(&self, from: &str, to: &str) -> Result<(), Error> {
        self.writable(from).and(self.writable(to))?;
        let (from, to) = (self.path(from)?, self.path(to)?);
        let moved = fs::create_dir_all(to.parent().unwrap_or(&to)).and_then(|()| fs::rename(&from, &to));
        moved.map(|()| self.prune(&from)).map_err(Error::file("move", &from))
    }

    /// Keeps a copy of a file that is about to be lost, and gives the copy's name.
    pub(super) fn save_file(&self, slot: &Slot) -> Result<String, Error> {
        self.save_copy(&slot.file, &self.unchanged_bytes(slot)?.unwrap_or_default())
    }

    /// The name holds a part of the content's hash, so no copy replaces another.
    pub(super) fn save_copy(&self, file: &str, bytes: &[u8]) -> Result<String, Error> {
        let copy = format!("{RECORD_FOLDER}/saved/{file}.{}", &blake3::hash(bytes).to_hex()[..8]);
        let path = self.root.folder.join(&copy);
        if real_path(&path).as_ref() != Some(&path) {
            return Err(problem(&copy, "not written: a symbolic link leads elsewhere; remove the link"));
        }
        files::replace(&path, bytes, Keeping::Secret)?;
        files::hide_from_git(&self.root.folder.join(RECORD_FOLDER))?;
        Ok(copy)
    }

    fn unchanged_bytes(&self, slot: &Slot) -> Result<Option<Vec<u8>>, Error> {
        let bytes = self.bytes(&slot.file)?;
        if bytes.as_ref().map_or(SourceHash::NONE, SourceHash::of) != slot.content {
            return Err(problem(&slot.file, "it was edited while this command ran; run the command again"));
        }
        Ok(bytes)
    }

    fn bytes(&self, file: &str) -> Result<Option<Vec<u8>>, Error> {
        let path = self.path(file)?;
        match fs::metadata(&path) {
            Ok(found) if found.is_file() => files::read_script(&path).map(Some),
            Ok(_) => Err(problem(file, "this is not a plain file; remove it")),
            Err(_) => Ok(None),
        }
    }

    fn path(&self, file: &str) -> Result<PathBuf, Error> {
        let path = self.root.folder.join(file);
        if self.root.contains(&path) { Ok(path) } else { Err(problem(file, LEAVES_ROOT)) }
    }

    /// Where a script's text really goes. It may be no file that has a meaning to Argot, git or another program.
    fn writable(&self, file: &str) -> Result<PathBuf, Error> {
        let path = self.root.folder.join(file);
        let real = real_path(&path).ok_or_else(|| problem(file, LEAVES_ROOT))?;
        // The folder counts by itself, as a link in it can be moved or removed wherever that leads.
        let folder = if real == path { None } else { path.parent().and_then(real_path) };
        for place in folder.iter().chain([&real]) {
            let inner = place.strip_prefix(&self.root.folder).map_err(|_| problem(file, LEAVES_ROOT))?;
            let is_reserved =
                |name: &OsStr| name.as_encoded_bytes().starts_with(b".") || name.eq_ignore_ascii_case(ROOT_MARKER);
            if let Some(name) = inner.iter().find(|name| is_reserved(name)) {
                let reason = format!("not written: no script goes into {}; `argot mv` can rename it", name.display());
                return Err(problem(file, &reason));
            }
        }
        match real.file_name().and_then(OsStr::to_str) {
            Some(name) if strip_extension(name).is_some() || is_policy(name) => Ok(real),
            _ => Err(problem(file, "not written: a symbolic link leads to a file that is no script; remove the link")),
        }
    }

    /// Removes the folders that a file has left empty, up to the one that the command runs in.
    fn prune(&self, file: &Path) {
        let here = self.root.folder.join(&self.inner);
        file.ancestors().skip(1).find(|folder| here.starts_with(folder) || fs::remove_dir(folder).is_err());
    }
}
