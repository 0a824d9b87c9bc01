//! A working folder: a developer's copy of some scripts, which knows what each file was when it was last pulled or pushed.

mod bases;
mod drafts;
mod pull;
mod push;
mod scan;

use std::fs::File;
use std::path::{Path, PathBuf};

use argot_proto::v1::{Role, WhoAmIResponse};
use argot_vm::ScriptPath;

use crate::Error;
use crate::root::Root;
pub use pull::Pulled;
pub use push::{PushOptions, Pushed};

/// An open folder. Any other push or pull in the same root waits until it is dropped.
pub struct Folder {
    root: Root,
    /// The part that was asked for, from the root.
    inner: PathBuf,
    _lock: File,
}

impl Folder {
    /// Script paths count from the nearest folder at or above `path` that holds `argot.toml`, else from `path`.
    pub fn open(path: &Path) -> Result<Self, Error> {
        if path.is_file() {
            return Err(Error::Invalid(format!("{} is a file; name the folder that holds it", path.display())));
        }
        let (root, inner) = Root::around(path)?;
        let lock = File::open(&root.folder).map_err(Error::file("open", path))?;
        // Some network file systems cannot lock a folder, and that is no reason to refuse them.
        lock.lock().ok();
        Ok(Folder { root, inner, _lock: lock })
    }

    /// The root, and each script's path and file. It fails if a file that is meant as a script cannot be one.
    pub(crate) fn into_scripts(self) -> Result<(Root, Vec<(ScriptPath, String)>), Error> {
        let scan = self.scan();
        if scan.problems.is_empty() { Ok((self.root, scan.scripts)) } else { Err(Error::Problems(scan.problems)) }
    }

    /// Whether a file is really in this folder once symbolic links are followed, or would be if it were written.
    fn contains(&self, file: &Path) -> bool {
        let existing = file.ancestors().find(|path| path.symlink_metadata().is_ok());
        existing.and_then(|path| path.canonicalize().ok()).is_some_and(|path| path.starts_with(&self.root.folder))
    }
}

/// The caller's default or named database, as `Database::User` spells it. Workers and admins have none.
fn own_database(caller: &WhoAmIResponse, name: Option<&str>) -> Option<String> {
    let user = caller.user.as_ref().filter(|user| matches!(user.role(), Role::Developer | Role::Reviewer))?;
    Some(name.map_or_else(|| user.name.clone(), |name| format!("{}/{name}", user.name)).to_lowercase())
}

/// Whether `key` is the script `scope`, or lies in that folder.
fn is_within(key: &str, scope: &ScriptPath) -> bool {
    key.strip_prefix(scope.key()).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
