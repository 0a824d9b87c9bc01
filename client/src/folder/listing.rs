//! The scripts of a folder, for the tools that read them all. They are those that a push would cover.

use std::path::{Path, PathBuf};
use std::{fs, io};

use argot_proto::POLICY_PATH;
use argot_vm::ScriptPath;

use super::scan::{Scan, by_key};
use super::stamp::Look;
use crate::root::{Root, strip_extension};
use crate::{Error, files, local};

/// Scripts that share a root.
pub struct ScriptFolder {
    pub root: PathBuf,
    /// In the order of their names.
    pub files: Vec<ScriptFile>,
    /// Files that are meant as scripts but cannot be, each with its name first.
    pub problems: Vec<String>,
}

#[derive(Clone)]
pub struct ScriptFile {
    pub script: ScriptPath,
    /// From the root.
    pub file: String,
    /// As [`stamp_of`] gives it.
    pub stamp: u64,
}

impl ScriptFolder {
    /// One file, or all under a folder. Folders inside that have an `argot.toml` follow as roots of their own.
    pub fn under(path: &Path) -> Result<Vec<ScriptFolder>, Error> {
        if !fs::metadata(path).map_err(Error::file("open", path))?.is_dir() {
            return Ok(vec![ScriptFolder::of_file(path)?]);
        }
        let (mut folders, mut pending) = (Vec::new(), vec![Root::around(path)?]);
        while let Some((root, inner)) = pending.pop() {
            let (folder, roots) = ScriptFolder::within(&root, &inner);
            pending.extend(roots.into_iter().map(|folder| (Root::at(folder), PathBuf::new())));
            folders.push(folder);
        }
        folders.sort_by(|one, other| one.root.cmp(&other.root));
        Ok(folders)
    }

    /// Also gives the folders that it passed over, as they are roots themselves.
    pub(crate) fn within(root: &Root, part: &Path) -> (ScriptFolder, Vec<PathBuf>) {
        let Scan { mut scripts, mut problems, roots, .. } = root.scan(part, &|_, _| false);
        by_key(&scripts, &mut problems);
        scripts.retain(|found| found.script.key() != POLICY_PATH);
        scripts.sort_unstable_by(|one, other| one.file.cmp(&other.file));
        let files =
            scripts.into_iter().map(|it| ScriptFile { script: it.script, file: it.file, stamp: it.look.digest });
        (ScriptFolder { root: root.folder.clone(), files: files.collect(), problems }, roots)
    }

    fn of_file(path: &Path) -> Result<ScriptFolder, Error> {
        let (root, inner) = Root::around_file(path)?;
        let file = inner.to_string_lossy().into_owned();
        let script = ScriptPath::parse(strip_extension(&file).unwrap_or(&file));
        let script = script.map_err(|error| Error::Invalid(format!("{error}; rename it")))?;
        let files = vec![ScriptFile { script, file, stamp: stamp_of(path).unwrap_or_default() }];
        Ok(ScriptFolder { root: root.folder, files, problems: Vec::new() })
    }
}

/// A script's text, byte for byte.
pub fn read_source(path: &Path) -> Result<String, Error> {
    local::decode(&path.display().to_string(), files::read_script(path)?)
}

/// The same from a pipe, which errors call `name`.
pub fn read_source_from(name: &str, pipe: impl io::Read) -> Result<String, Error> {
    local::decode(name, files::read_limited(pipe, 0).map_err(Error::file("read", name.as_ref()))?)
}

/// Replaces a script's text. Even after a power loss its file holds all of the old or all of the new. A symbolic link
/// stays one, and a read-only file is refused.
pub fn write_source(path: &Path, source: &str) -> Result<(), Error> {
    let real = || {
        let is_read_only = fs::metadata(path)?.permissions().readonly();
        if is_read_only {
            Err(io::Error::other("it is read-only; allow writing first"))
        } else {
            fs::canonicalize(path)
        }
    };
    files::replace(&real().map_err(Error::file("write", path))?, source.as_bytes(), files::Keeping::Synced)
}

/// A number that changes when a plain file does. Anything else has none.
pub fn stamp_of(path: &Path) -> Option<u64> {
    fs::metadata(path).ok().filter(fs::Metadata::is_file).map(|file| Look::of(&file).digest)
}
