//! Finds the scripts that a push covers. Hidden files and folders are passed over, as editors and tools keep theirs there.

use std::collections::HashMap;
use std::path::Path;

use argot_proto::POLICY_PATH;
use argot_vm::ScriptPath;
use walkdir::{DirEntry, WalkDir};

use super::Folder;
use crate::limits::MAX_OUTSIDE_ENTRIES;
use crate::root::{ROOT_MARKER, case_twins, is_policy, strip_extension};

#[derive(Default)]
pub struct Scan {
    /// Each script's path, and its file from the root.
    pub scripts: Vec<(ScriptPath, String)>,
    /// Files that are meant as scripts, but cannot be pushed.
    pub problems: Vec<String>,
    /// What was passed over, although the user may have meant it.
    pub warnings: Vec<String>,
}

impl Folder {
    pub(super) fn scan(&self) -> Scan {
        let mut scan = Scan::default();
        let walk = WalkDir::new(self.root.folder.join(&self.inner)).min_depth(1).follow_links(true).sort_by_file_name();
        let mut entries = walk.into_iter().filter_entry(|entry| !is_hidden(entry.path()));
        while let Some(entry) = entries.next() {
            match entry {
                Ok(entry) if self.visit(&entry, &mut scan) || !entry.file_type().is_dir() => {}
                Ok(_) => entries.skip_current_dir(),
                Err(error) => scan.problems.extend(self.unreadable(&error)),
            }
        }
        let mut first_files = HashMap::new();
        for (script, file) in &scan.scripts {
            let first = *first_files.entry(script.key()).or_insert(file);
            scan.problems.extend((first != file).then(|| case_twins(first, file)));
        }
        scan
    }

    /// Gives `false` if nothing below the entry is to be visited.
    fn visit(&self, entry: &DirEntry, scan: &mut Scan) -> bool {
        let file = self.name(entry.path());
        let mut refuse = |reason: &str| scan.problems.push(format!("{}: error: {reason}", file.replace('\n', "\\n")));
        if entry.path_is_symlink() && !self.contains(entry.path()) {
            let mut outside = WalkDir::new(entry.path()).into_iter().flatten().take(MAX_OUTSIDE_ENTRIES);
            if outside.any(|entry| is_script(entry.path())) || is_policy(&file) {
                refuse("this symbolic link leaves the root; put a copy here, or remove the link");
            }
            return false;
        }
        if entry.file_type().is_dir() {
            let is_root = entry.path().join(ROOT_MARKER).is_file();
            scan.warnings.extend(is_root.then(|| format!("{file} has its own argot.toml, so push it by itself")));
            return !is_root;
        }
        match stored_path(&file).map(ScriptPath::parse) {
            None if is_stray_policy(entry.path()) => {
                scan.warnings
                    .push(format!("{file} is not pushed: the only policy is the one at the root; move it there"));
            }
            None => {}
            Some(Ok(script)) if script.key() == POLICY_PATH && !is_policy(&file) => {
                refuse("no script can have the policy's path; rename it")
            }
            Some(_) if !entry.file_type().is_file() => refuse("this is not a plain file; remove it"),
            Some(_) if self.root.folder.join(&file) != entry.path() => refuse("this name is not UTF-8; rename it"),
            Some(Err(error)) => refuse(&format!("{error}; rename it")),
            Some(Ok(script)) => scan.scripts.push((script, file)),
        }
        true
    }

    /// A link that dangles or loops hides no script, unless it is named as one.
    fn unreadable(&self, error: &walkdir::Error) -> Option<String> {
        let path = error.path().unwrap_or(&self.root.folder);
        let matters = !is_hidden(path) && (stored_path(&self.name(path)).is_some() || !path.is_symlink());
        let cause = error.io_error().map_or_else(|| error.to_string(), ToString::to_string);
        matters.then(|| format!("{}: error: cannot read it: {cause}", self.name(path)))
    }

    fn name(&self, path: &Path) -> String {
        path.strip_prefix(&self.root.folder).unwrap_or(path).to_string_lossy().into_owned()
    }
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

fn is_script(path: &Path) -> bool {
    strip_extension(&path.to_string_lossy()).is_some()
}

/// The path under which a file is stored, if it is a script or the policy. The file is named from the root.
fn stored_path(file: &str) -> Option<&str> {
    if is_policy(file) { Some(POLICY_PATH) } else { strip_extension(file) }
}

/// Other programs have files of this name too, so it must also read like a policy.
fn is_stray_policy(path: &Path) -> bool {
    let is_heading = |line: &str| line.contains("[[rule]]") || line.contains("[groups");
    path.file_name().is_some_and(|name| is_policy(&name.to_string_lossy()))
        && path.is_file()
        && crate::files::read_script(path).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).lines().any(is_heading))
}
