//! A folder of scripts: where its root is, and which file a script's path means, in any letter case.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use argot_proto::POLICY_PATH;
use argot_vm::ScriptPath;

use crate::Error;
use crate::files::real_path;

pub const ROOT_MARKER: &str = "argot.toml";
/// Where a root keeps what it knows of its files.
pub const RECORD_FOLDER: &str = ".argot";
const EXTENSION: &str = ".argot";

pub struct Root {
    /// Absolute, and free of symbolic links.
    pub folder: PathBuf,
    listings: HashMap<String, Listing>,
}

/// The names in one folder, by their case-folded form.
#[derive(Default)]
struct Listing {
    folders: HashMap<String, Vec<String>>,
    scripts: HashMap<String, Vec<String>>,
    policies: Vec<String>,
}

/// A file's name without `.argot`, if it has that extension in any letter case.
pub fn strip_extension(name: &str) -> Option<&str> {
    let (stem, extension) = name.split_at_checked(name.len().checked_sub(EXTENSION.len())?)?;
    extension.eq_ignore_ascii_case(EXTENSION).then_some(stem)
}

/// Whether a name is the policy's, in any letter case.
pub fn is_policy(name: &str) -> bool {
    name.eq_ignore_ascii_case(POLICY_PATH)
}

/// The problem with two files that would be the same script.
pub fn case_twins(first: &str, second: &str) -> String {
    format!("{second}: error: this and {first} differ only by letter case, so they are one script; rename one")
}

impl Root {
    /// The nearest folder at or above `folder` that holds `argot.toml`, else `folder`; and the way from there to `folder`.
    pub fn around(folder: &Path) -> Result<(Root, PathBuf), Error> {
        let folder = fs::canonicalize(folder).map_err(Error::file("open", folder))?;
        let root = folder.ancestors().find(|above| above.join(ROOT_MARKER).is_file()).unwrap_or(&folder);
        let inner = folder.iter().skip(root.iter().count()).collect();
        Ok((Root::at(root.to_owned()), inner))
    }

    /// The same for a file's folder, and the way to the file.
    pub fn around_file(file: &Path) -> Result<(Root, PathBuf), Error> {
        let (root, inner) =
            Root::around(file.parent().filter(|folder| *folder != Path::new("")).unwrap_or(".".as_ref()))?;
        Ok((root, inner.join(file.file_name().unwrap_or_default())))
    }

    pub fn at(folder: PathBuf) -> Root {
        Root { folder, listings: HashMap::new() }
    }

    /// The file that holds a script, from the root.
    pub fn find(&mut self, script: &ScriptPath) -> Result<Option<String>, Error> {
        let mut found = vec![String::new()];
        let mut parts = script.key().split('/').peekable();
        while let Some(part) = parts.next() {
            let mut inner = Vec::new();
            for folder in found {
                let listing = self.listing(&folder)?;
                let (names, end) =
                    if parts.peek().is_some() { (&listing.folders, "/") } else { (&listing.scripts, "") };
                inner.extend(names.get(part).into_iter().flatten().map(|name| format!("{folder}{name}{end}")));
            }
            found = inner;
        }
        only(found)
    }

    /// The same for any stored path, which may be the policy's.
    pub fn find_file(&mut self, path: &ScriptPath) -> Result<Option<String>, Error> {
        if path.key() == POLICY_PATH { only(self.listing("")?.policies.clone()) } else { self.find(path) }
    }

    /// Whether a file is really in this folder once symbolic links are followed, or would be if it were written.
    pub fn contains(&self, file: &Path) -> bool {
        real_path(file).is_some_and(|real| real.starts_with(&self.folder))
    }

    /// The folders that `find` has looked in, from the root. Its answers hold until one of them changes.
    pub fn searched_folders(&self) -> impl Iterator<Item = &str> {
        self.listings.keys().map(String::as_str)
    }

    fn listing(&mut self, folder: &str) -> Result<&Listing, Error> {
        if !self.listings.contains_key(folder) {
            let path = self.folder.join(folder);
            self.listings.insert(folder.to_owned(), Listing::read(&path).map_err(Error::file("list", &path))?);
        }
        Ok(&self.listings[folder])
    }
}

impl Listing {
    fn read(folder: &Path) -> std::io::Result<Self> {
        let mut listing = Listing::default();
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let (kind, Ok(name)) = (entry.file_type()?, entry.file_name().into_string()) else { continue };
            let (names, stem) = if kind.is_dir() || (kind.is_symlink() && entry.path().is_dir()) {
                (&mut listing.folders, Some(name.as_str()))
            } else if is_policy(&name) {
                listing.policies.push(name);
                continue;
            } else {
                (&mut listing.scripts, strip_extension(&name))
            };
            if let Some(Ok(part)) = stem.map(ScriptPath::parse) {
                names.entry(part.key().to_owned()).or_default().push(name);
            }
        }
        Ok(listing)
    }
}

fn only(mut files: Vec<String>) -> Result<Option<String>, Error> {
    files.sort();
    match files.as_slice() {
        [first, second, ..] => Err(Error::Problems(vec![case_twins(first, second)])),
        _ => Ok(files.pop()),
    }
}
