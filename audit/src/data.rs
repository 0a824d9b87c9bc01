//! Holds the stored objects against what the log says of their commits.
//!
//! Versions come in the order of their keys, which is that of a digest, so each commit's is computed as they pass.

use std::collections::BTreeMap;

use argot_migrations::current::*;
use argot_proto::v1::StoredRow;

use crate::state::is_intact;
use crate::{Faults, read};

#[derive(Default)]
pub struct Data {
    commits: BTreeMap<Sequence, Logged>,
}

struct Logged {
    entry: u64,
    commit: DataCommit,
    is_stored: bool,
    /// Of the versions so far.
    digest: DataDigest,
}

impl Data {
    pub fn commits(&self) -> u64 {
        self.commits.len() as u64
    }

    pub fn replay(&mut self, entry: &AuditEntry, summary: &DataSummary, role: Option<Role>) -> Result<(), String> {
        let last = self.commits.values().next_back().map(|last| &last.commit);
        let before = last.map(|last| last.summary.sequence).unwrap_or_default();
        let at_unix_ms = last.map_or(i64::MIN, |last| last.at_unix_ms).max(entry.at_unix_ms);
        let commit = DataCommit { summary: summary.clone(), user: entry.actor.clone(), at_unix_ms };
        let logged = Logged { entry: entry.number, commit, is_stored: false, digest: DataDigest::default() };
        self.commits.insert(summary.sequence, logged);
        match &summary.layer {
            _ if summary.sequence.0.checked_sub(1) != Some(before.0) => {
                Err(format!("makes data commit {} after commit {before}", summary.sequence))
            }
            Layer::Prod if role == Some(Role::Data) => Ok(()),
            Layer::Overlay(owner) if *owner == entry.actor => Ok(()),
            layer => Err(format!("writes the data of {layer}, which {} may not", entry.actor)),
        }
    }

    pub fn take_commit(&mut self, row: &StoredRow) -> Result<(), String> {
        let commit = read(row, |commit: &DataCommit| keys::data_commit(commit.summary.sequence))?;
        let sequence = commit.summary.sequence;
        let logged = self.commits.get_mut(&sequence);
        let logged = logged.ok_or_else(|| format!("data commit {sequence} has no entry in the log"))?;
        logged.is_stored = true;
        if logged.commit == commit { Ok(()) } else { Err(format!("data commit {sequence} is not as its entry says")) }
    }

    pub fn take_version(&mut self, row: &StoredRow, with_sources: bool) -> Result<(), String> {
        let version = read(row, keys::key_of_version)?;
        let (ObjectWrite { class, name, .. }, sequence) = (&version.write, version.sequence);
        let fault = |what| format!("{} \"{name}\" of data commit {sequence} {what}", class.spelled);
        self.commits.get_mut(&sequence).ok_or_else(|| fault("has no entry in the log"))?.digest.add(&row.value);
        match version.packed().filter(|_| with_sources) {
            Some(hash) if is_intact(row, hash) != Some(true) => Err(fault("is lost or altered")),
            _ => Ok(()),
        }
    }

    pub fn finish(&self, faults: &mut Faults) {
        for (sequence, Logged { entry, commit, is_stored, digest }) in &self.commits {
            if !is_stored {
                faults.add(format!("data commit {sequence} is in the log, but not in the store"));
            } else if *digest != commit.summary.digest {
                faults.add(format!("data commit {sequence} wrote other things than entry {entry} says"));
            }
        }
    }
}
