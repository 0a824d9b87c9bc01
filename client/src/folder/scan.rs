//! Finds the scripts in a folder, listing its subfolders in parallel. Hidden files and folders are passed over, as
//! editors and tools keep theirs there.

use std::collections::HashMap;
use std::fs::{self, DirEntry, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use argot_proto::POLICY_PATH;
use argot_vm::ScriptPath;
use rayon::prelude::*;
use walkdir::WalkDir;

use super::stamp::Look;
use crate::limits::{LARGE_FOLDER_ENTRIES, MAX_OUTSIDE_ENTRIES};
use crate::parallel::map_in_parallel;
use crate::root::{RECORD_FOLDER, ROOT_MARKER, Root, case_twins, is_policy, strip_extension};

#[derive(Default)]
pub struct Scan {
    /// In no order.
    pub scripts: Vec<Found>,
    /// Files that are meant as scripts, but cannot be pushed.
    pub problems: Vec<String>,
    /// What was passed over, although the user may have meant it.
    pub warnings: Vec<String>,
    /// The folders that were passed over because they are roots themselves.
    pub roots: Vec<PathBuf>,
}

#[derive(Clone)]
pub struct Found {
    pub script: ScriptPath,
    /// From the root.
    pub file: String,
    pub look: Look,
}

struct Subfolder {
    path: PathBuf,
    /// From the root, with a `/` at its end unless it is the root.
    prefix: String,
    /// Where the symbolic links that led here lie. A link to a folder above one of them would never end.
    links: Vec<PathBuf>,
}

enum Sighting {
    Script(Found),
    Folder(Box<Subfolder>),
    Problem(String),
    Warning(String),
    /// A folder with its own `argot.toml`, from the root.
    Root(String),
}

/// A walk through one root.
struct Walk<'a> {
    root: &'a Path,
    /// Whether the file with this stored path needs no more attention. Most need none, so their paths are not even checked.
    is_settled: &'a (dyn Fn(&str, Look) -> bool + Sync),
}

impl Root {
    /// `part` counts from the root. Files for which `is_settled` holds are left out.
    pub(super) fn scan(&self, part: &Path, is_settled: &(dyn Fn(&str, Look) -> bool + Sync)) -> Scan {
        let walk = Walk { root: &self.folder, is_settled };
        let prefix = part.iter().map(|name| format!("{}/", name.to_string_lossy())).collect();
        let mut level = vec![Subfolder { path: self.folder.join(part), prefix, links: Vec::new() }];
        let (mut scan, mut is_top) = (Scan::default(), true);
        while !level.is_empty() {
            let lists = map_in_parallel(std::mem::take(&mut level), |folder| walk.list(&folder, is_top));
            scan.scripts.reserve(lists.iter().map(Vec::len).sum());
            for sighting in lists.into_iter().flatten() {
                match sighting {
                    Sighting::Script(found) => scan.scripts.push(found),
                    Sighting::Folder(folder) => level.push(*folder),
                    Sighting::Problem(problem) => scan.problems.push(problem),
                    Sighting::Warning(warning) => scan.warnings.push(warning),
                    Sighting::Root(name) => {
                        scan.warnings.push(format!("{name} has its own argot.toml, so push it by itself"));
                        scan.roots.push(self.folder.join(name));
                    }
                }
            }
            is_top = false;
        }
        scan.problems.sort();
        scan.warnings.sort();
        scan
    }
}

impl Walk<'_> {
    fn list(&self, folder: &Subfolder, is_top: bool) -> Vec<Sighting> {
        let name = folder.prefix.trim_end_matches('/');
        let named = |entry: io::Result<DirEntry>| entry.map(|entry| (entry.file_name(), entry));
        let entries = match fs::read_dir(&folder.path).and_then(|list| list.map(named).collect::<io::Result<Vec<_>>>())
        {
            Ok(entries) => entries,
            Err(cause) => {
                return vec![refusal(if name.is_empty() { "." } else { name }, &format!("cannot read it: {cause}"))];
            }
        };
        let holds = |wanted: &str| !is_top && entries.iter().any(|(name, _)| name == wanted);
        if holds(ROOT_MARKER) && folder.path.join(ROOT_MARKER).is_file() {
            return vec![Sighting::Root(name.to_owned())];
        }
        let warning = holds(RECORD_FOLDER).then(|| {
            Sighting::Warning(format!(
                "{name} has been pushed as a root, so its scripts are stored under two paths; `argot rm` those that \
                 you do not want, and remove {name}/{RECORD_FOLDER}"
            ))
        });
        let visit = |(name, entry): &(std::ffi::OsString, DirEntry)| {
            let text = name.to_string_lossy();
            (!text.starts_with('.')).then(|| self.visit(folder, entry, [&folder.prefix[..], &text].concat()))?
        };
        // One large folder is work for every core too.
        if entries.len() > LARGE_FOLDER_ENTRIES {
            entries.par_iter().filter_map(visit).chain(warning).collect()
        } else {
            entries.iter().filter_map(visit).chain(warning).collect()
        }
    }

    fn visit(&self, folder: &Subfolder, entry: &DirEntry, file: String) -> Option<Sighting> {
        let kind = entry.file_type().ok();
        if kind.is_some_and(|kind| kind.is_symlink()) {
            self.visit_link(folder, entry, file)
        } else if kind.is_some_and(|kind| kind.is_dir()) {
            Some(Sighting::Folder(Box::new(Subfolder {
                path: entry.path(),
                prefix: file + "/",
                links: folder.links.clone(),
            })))
        } else {
            self.visit_file(entry, file, || entry.metadata())
        }
    }

    /// A link that dangles or loops hides no script, unless it is named as one.
    fn visit_link(&self, folder: &Subfolder, entry: &DirEntry, file: String) -> Option<Sighting> {
        let path = entry.path();
        match path.canonicalize() {
            Ok(real) if !real.starts_with(self.root) => {
                let mut outside = WalkDir::new(&path).into_iter().flatten().take(MAX_OUTSIDE_ENTRIES);
                (is_policy(&file) || outside.any(|entry| strip_extension(&entry.path().to_string_lossy()).is_some()))
                    .then(|| refusal(&file, "this symbolic link leaves the root; put a copy here, or remove the link"))
            }
            Ok(real) if real.is_dir() => {
                let links = [folder.links.clone(), vec![folder.path.canonicalize().ok()?]].concat();
                let loops = links.iter().any(|link| link.starts_with(&real));
                (!loops).then(|| Sighting::Folder(Box::new(Subfolder { path, prefix: file + "/", links })))
            }
            _ => self.visit_file(entry, file, || path.metadata()),
        }
    }

    fn visit_file(
        &self,
        entry: &DirEntry,
        file: String,
        inspect: impl Fn() -> io::Result<Metadata>,
    ) -> Option<Sighting> {
        let Some(path) = (if is_policy(&file) { Some(POLICY_PATH) } else { strip_extension(&file) }) else {
            let warning = || format!("{file} is not pushed: the only policy is the one at the root; move it there");
            return is_stray_policy(entry, &file).then(warning).map(Sighting::Warning);
        };
        let inspected = inspect();
        if inspected.as_ref().is_ok_and(|found| (self.is_settled)(path, Look::of(found))) {
            return None;
        }
        let is_garbled = file.contains(char::REPLACEMENT_CHARACTER) && self.root.join(&file) != entry.path();
        let reason = match (inspected, ScriptPath::parse(path)) {
            (Err(cause), _) => format!("cannot read it: {cause}"),
            (Ok(found), _) if !found.is_file() => "this is not a plain file; remove it".into(),
            _ if is_garbled => "this name is not UTF-8; rename it".into(),
            (_, Err(error)) => format!("{error}; rename it"),
            (_, Ok(script)) if script.key() == POLICY_PATH && !is_policy(&file) => {
                "no script can have the policy's path; rename it".into()
            }
            (Ok(found), Ok(script)) => return Some(Sighting::Script(Found { script, file, look: Look::of(&found) })),
        };
        Some(refusal(&file, &reason))
    }
}

/// The file of each key. Two files that are one script are added to the problems.
pub fn by_key<'a>(scripts: &'a [Found], problems: &mut Vec<String>) -> HashMap<&'a str, &'a String> {
    let (mut files, mut twins) = (HashMap::with_capacity(scripts.len()), Vec::new());
    for Found { script, file, .. } in scripts {
        twins.extend(files.insert(script.key(), file).map(|twin| case_twins(twin.min(file), twin.max(file))));
    }
    twins.sort();
    problems.append(&mut twins);
    files
}

fn refusal(file: &str, reason: &str) -> Sighting {
    Sighting::Problem(super::problem(&file.replace('\n', "\\n"), reason).to_string())
}

/// Other programs have files of this name too, so it must also read like a policy.
fn is_stray_policy(entry: &DirEntry, file: &str) -> bool {
    let is_heading = |line: &str| line.contains("[[rule]]") || line.contains("[groups");
    file.rsplit('/').next().is_some_and(is_policy)
        && entry.path().is_file()
        && crate::files::read_script(&entry.path())
            .is_ok_and(|bytes| String::from_utf8_lossy(&bytes).lines().any(is_heading))
}
