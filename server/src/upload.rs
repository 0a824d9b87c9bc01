//! A push in progress: its files are checked and compiled, in parallel, as they arrive.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::time::Duration;

use argot_migrations::current::{Action, Change, Content, Database, Edit, Hash, Object, Outcome};
use argot_proto::POLICY_PATH;
use argot_proto::v1::file::Action as FileAction;
use argot_proto::v1::{Blob, File, Problem};
use argot_vm::{MAX_SOURCE_BYTES, standard};
use prost::Message;
use rayon::prelude::*;

use crate::error::{Error, Result, blocking_unless};
use crate::limits::{BRIEF_BYTES, HELD_PUSH_BYTES, MAX_CHANGES, MAX_PROBLEMS, MAX_PUSH_BYTES, MAX_SEEN_DRAFTS};
use crate::machine::Refusal;
use crate::names;
use crate::policy::Policy;
use crate::raft::Cluster;
use crate::room::in_parallel;
use crate::staging::Staging;
use crate::units::{Compiled, Units, compile, file_problem, problems};

pub struct Upload {
    units: Arc<Units>,
    database: Database,
    spares_drafts: bool,
    files: usize,
    size_bytes: u64,
    /// How each key was first spelled.
    spellings: HashMap<String, String>,
    problems: Vec<Problem>,
    edits: Vec<Edit>,
    staging: Staging,
    compiled: Vec<(Hash, Arc<Compiled>)>,
    held_bytes: usize,
}

impl Upload {
    pub fn new(units: Arc<Units>, database: Database, spares_drafts: bool) -> Upload {
        Upload {
            units,
            database,
            spares_drafts,
            files: 0,
            size_bytes: 0,
            spellings: HashMap::new(),
            problems: Vec::new(),
            edits: Vec::new(),
            staging: Staging::default(),
            compiled: Vec::new(),
            held_bytes: 0,
        }
    }

    pub async fn add(&mut self, cluster: &Cluster, files: Vec<File>) -> Result<()> {
        self.count(&files)?;
        let mut edits = Vec::new();
        for file in files {
            match self.admit(file) {
                Ok(edit) => edits.push(edit),
                Err(problem) => self.problems.push(problem),
            }
        }
        if edits.iter().any(|(edit, _)| edit.change.path.key == POLICY_PATH) {
            // It is checked against the users.
            cluster.catch_up(Duration::ZERO).await?;
        }
        let (units, is_small) = (self.units.clone(), self.files == 1 && self.size_bytes <= BRIEF_BYTES as u64);
        let prepare_all = move || {
            in_parallel(edits.len(), || edits.into_par_iter().map(|edit| prepare(&units, edit, is_small)).collect())
        };
        let prepared: Vec<_> = blocking_unless(is_small, prepare_all).await?;
        for prepared in prepared {
            match prepared {
                Ok(prepared) if self.problems.is_empty() => self.hold(prepared),
                Ok(_) => {}
                Err(problems) => {
                    let room = MAX_PROBLEMS.saturating_sub(self.problems.len()).max(1);
                    self.problems.extend(problems.into_iter().take(room));
                }
            }
        }
        if self.problems.is_empty() && self.held_bytes > HELD_PUSH_BYTES {
            self.held_bytes = 0;
            tokio::try_join!(self.store_units(), self.staging.flush(cluster, &self.database.owner))?;
        }
        Ok(())
    }

    /// Publishes the push, unless a file is bad.
    pub async fn finish(mut self, cluster: &Cluster) -> Result<Result<Outcome, Vec<Problem>>> {
        if !self.problems.is_empty() {
            self.problems.sort_by(|one, other| one.path.cmp(&other.path));
            return Ok(Err(self.problems));
        }
        let units = self.store_units();
        let action = Action::PushEdits { database: self.database.name, edits: self.staging.list(self.edits) };
        let (outcome, stored) = tokio::join!(self.staging.publish(cluster, &self.database.owner, action), units);
        match stored.and(outcome) {
            Err(Error::Refused(Refusal::UnseenDrafts(database, paths))) => {
                let message = format!(
                    "{database} has a version that was pushed from elsewhere; merge the two with `argot rebase`, or \
                     replace it with --force"
                );
                Ok(Err(paths.iter().map(|path| file_problem(path, message.clone())).collect()))
            }
            outcome => outcome.map(Ok),
        }
    }

    /// By stated sizes, so that a push past a limit is refused before anything is decompressed.
    fn count(&mut self, files: &[File]) -> Result<()> {
        self.files += files.len();
        for file in files {
            if let Some(FileAction::Source(source)) = &file.action {
                let plain_bytes = source.size_bytes().unwrap_or(0).min(MAX_SOURCE_BYTES as u64);
                self.size_bytes += plain_bytes.max(source.encoded_len() as u64);
            }
        }
        if self.files > MAX_CHANGES || self.size_bytes > MAX_PUSH_BYTES {
            return Err(Error::Limit(format!(
                "a push holds at most {MAX_CHANGES} files and {} GiB; push its folders one at a time",
                MAX_PUSH_BYTES >> 30
            )));
        }
        Ok(())
    }

    /// Checks all of a file but its text.
    fn admit(&mut self, file: File) -> Result<(Edit, Option<Blob>), Problem> {
        let path =
            names::path(&file.path).map_err(|error| file_problem(&names::printable(&file.path), error.to_string()))?;
        let problem = |message: String| file_problem(&path.spelled, message);
        match self.spellings.entry(path.key.clone()) {
            Entry::Vacant(vacant) => vacant.insert(path.spelled.clone()),
            Entry::Occupied(first) => {
                let first = first.get();
                return Err(problem(format!(
                    "this and {first} are one script, as paths ignore letter case; rename one"
                )));
            }
        };
        let base = names::optional_hash(&file.base).map_err(|error| problem(error.to_string()))?;
        if file.seen.len() > MAX_SEEN_DRAFTS || (file.from_nothing && base.is_some()) {
            return Err(problem(format!("give a base or `from_nothing`, and at most {MAX_SEEN_DRAFTS} seen drafts")));
        }
        let seen = file.seen.iter().map(|hash| names::hash(hash)).collect::<Result<Vec<_>>>();
        let seen = self.spares_drafts.then_some(seen.map_err(|error| problem(error.to_string()))?);
        let source = match file.action {
            Some(FileAction::Source(_)) if standard::is_reserved(&path.key) => {
                return Err(problem(format!("{}; move this to another folder", standard::RESERVED)));
            }
            Some(FileAction::Source(source)) => Some(source),
            Some(FileAction::Delete(true)) => None,
            _ => return Err(problem("give a source, or set `delete`".into())),
        };
        Ok((Edit { change: Change { path, base, content: None }, from_nothing: file.from_nothing, seen }, source))
    }

    fn hold(&mut self, prepared: Prepared) {
        if let Some(object) = prepared.object {
            self.held_bytes += object.zstd.len();
            self.staging.add(object);
        }
        if let (Some(source), Some(unit)) = (prepared.edit.change.hash(), prepared.unit) {
            self.held_bytes += unit.size_bytes();
            self.compiled.push((source, unit));
        }
        self.edits.push(prepared.edit);
    }

    fn store_units(&mut self) -> impl Future<Output = Result<()>> + use<> {
        let (units, compiled) = (self.units.clone(), std::mem::take(&mut self.compiled));
        blocking_unless(compiled.is_empty(), move || {
            compiled.into_iter().for_each(|(source, unit)| units.keep(source, unit));
            Ok(())
        })
    }
}

/// An edit, with its source, and its unit if that is to be stored.
struct Prepared {
    edit: Edit,
    object: Option<Object>,
    unit: Option<Arc<Compiled>>,
}

fn prepare(
    units: &Units,
    (mut edit, blob): (Edit, Option<Blob>),
    is_small: bool,
) -> Result<Result<Prepared, Vec<Problem>>> {
    let Some(blob) = blob else { return Ok(Ok(Prepared { edit, object: None, unit: None })) };
    let path = &edit.change.path.spelled;
    let bytes = match blob.decode(MAX_SOURCE_BYTES) {
        Ok(bytes) => bytes,
        Err(error) => return Ok(Err(vec![file_problem(path, format!("this script cannot be stored: {error}"))])),
    };
    let text = match str::from_utf8(&bytes) {
        Ok(text) => text,
        Err(error) => return Ok(Err(not_text(path, &bytes[..error.valid_up_to()]))),
    };
    let hash = Hash::of(&bytes);
    if edit.change.path.key == POLICY_PATH {
        let faults = Policy::parse(text).map_or_else(Ok, |policy| policy.misnamed(&units.store.index))?;
        if !faults.is_empty() {
            return Ok(Err(faults));
        }
    }
    let unit = match edit.change.path.key == POLICY_PATH || units.is_stored(hash)? {
        true => None,
        false => match compile(path, text) {
            Ok(unit) if is_small => {
                units.set_aside(hash, unit);
                None
            }
            Ok(unit) => Some(Compiled::of(&unit)?),
            Err(problems) => return Ok(Err(problems)),
        },
    };
    // Sent even if this node has it, which says nothing of the others.
    let object = Some(Object { hash, zstd: blob.into_zstd().into() });
    edit.change.content = Some(Content { hash, size_bytes: bytes.len() as u32 });
    Ok(Ok(Prepared { edit, object, unit }))
}

fn not_text(path: &str, valid_start: &[u8]) -> Vec<Problem> {
    let before = String::from_utf8_lossy(valid_start);
    let line = before.rsplit('\n').next().unwrap_or_default();
    let diagnostic = argot_vm::Diagnostic {
        line: before.matches('\n').count() as u32 + 1,
        column: line.chars().count() as u32 + 1,
        length: 1,
        message: "this file is not UTF-8 text".into(),
        help: Some("save it as UTF-8".into()),
    };
    problems(path, None, &[diagnostic])
}
