//! Where a command runs, and which stored path its arguments mean from there.

use std::fs;
use std::path::{Component, Path, PathBuf};

use argot_vm::ScriptPath;

use crate::root::{RECORD_FOLDER, ROOT_MARKER, Root, is_policy, strip_extension};
use crate::{Database, Error, Selection, Target, file_name, parse_path};

/// A folder from which arguments count, and the root from which scripts' paths do. Both are free of symbolic links.
#[derive(Clone)]
pub struct Place {
    pub(crate) root: PathBuf,
    pub(crate) here: PathBuf,
}

impl Place {
    /// The root is the nearest folder at or above `folder` that holds `argot.toml`, else `folder`.
    pub fn at(folder: &Path) -> Result<Place, Error> {
        if folder.is_file() {
            return Err(Error::Invalid(format!("{} is a file; name the folder that holds it", folder.display())));
        }
        let (root, inner) = Root::around(folder)?;
        Ok(Place { here: root.folder.join(inner), root: root.folder })
    }

    /// The working folder around the first argument, if that names something in one, or else around `folder`. Here a
    /// folder that has been pushed is a root even without `argot.toml`.
    pub fn around(folder: &Path, first_argument: Option<&str>) -> Result<Place, Error> {
        let Place { root, here } = Place::at(folder)?;
        let named = first_argument.filter(|text| !names_database(text));
        let named = named.and_then(|text| fs::canonicalize(here.join(text)).ok());
        let found = named.iter().chain([&here]).find_map(|path| working_root(path));
        Ok(Place { root: found.map_or(root, Path::to_owned), here })
    }

    /// What an argument means. A name counts from here if it is written as a file's, or if something here has it.
    /// Otherwise, and after a database, it counts from the root.
    pub fn select(&self, text: &str) -> Result<Selection, Error> {
        let is_here = || self.here.join(text).exists() || self.here.join(file_name(text)).exists();
        let is_file_name = ["./", "../", "/"].iter().any(|start| text.starts_with(start))
            || text.ends_with('/')
            || strip_extension(text).is_some();
        if !names_database(text) && !is_policy(text) && (is_file_name || is_here()) {
            return Ok(Selection { database: None, path: self.locate(text)? });
        }
        text.parse()
    }

    /// The stored path of a file or folder that is named from here, and need not exist. Nothing for the root itself.
    pub fn locate(&self, text: &str) -> Result<Option<ScriptPath>, Error> {
        let mut path = PathBuf::new();
        for part in self.here.join(text).components() {
            match part {
                Component::ParentDir => _ = path.pop(),
                part => path.push(part),
            }
        }
        let real = if path.starts_with(&self.root) { path } else { fs::canonicalize(&path).unwrap_or(path) };
        let inner = real.strip_prefix(&self.root).map_err(|_| {
            Error::Invalid(format!("{text} lies outside {}, which is the root; name a path in it", self.root.display()))
        })?;
        (!inner.as_os_str().is_empty()).then(|| parse_path(&inner.to_string_lossy())).transpose()
    }

    /// The way from the root to here, if that lies in it.
    pub(crate) fn inner(&self) -> &Path {
        self.here.strip_prefix(&self.root).unwrap_or(Path::new(""))
    }

    /// Whether an argument names a folder: by its last `/`, or because there is one.
    pub fn is_folder(&self, text: &str) -> bool {
        text.ends_with('/') || self.here.join(text).is_dir()
    }
}

/// The nearest folder at or above `path` that holds `argot.toml`, or else the nearest that has a record.
pub fn working_root(path: &Path) -> Option<&Path> {
    let marked = path.ancestors().find(|folder| folder.join(ROOT_MARKER).is_file());
    marked.or_else(|| path.ancestors().find(|folder| folder.join(RECORD_FOLDER).is_dir()))
}

fn names_database(text: &str) -> bool {
    Target::is_meant_by(text) || (text.parse::<Database>().is_ok() && strip_extension(text).is_none())
}
