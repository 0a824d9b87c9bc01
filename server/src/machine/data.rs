//! Commits of objects. One is refused unless all that it read is still as it was, so commits are serializable.

use argot_migrations::codec;
use argot_migrations::current::*;

use super::{Refusal, Step};
use crate::data::{self, Snapshot};
use crate::error::Result;
use crate::limits::{CHANGED_NAMES_PER_ROW, MAX_CHECKED_OBJECTS};
use crate::view::{head, prod_version};

impl Step<'_> {
    /// The writes are in the order of their keys, each key once.
    pub(super) fn commit_data(
        &mut self,
        to_prod: bool,
        script: Option<&ProdScript>,
        reads: &List<ObjectRead>,
        writes: &List<ObjectWrite>,
    ) -> Result<Outcome> {
        self.check_script(to_prod, script)?;
        let (user, last) = (self.command.actor.clone(), self.index.first(&keys::data_commits())?);
        let layer = if to_prod { Layer::Prod } else { Layer::Overlay(user.clone()) };
        let now = Snapshot { layer, sequence: last.as_ref().map(|last| last.summary.sequence).unwrap_or_default() };
        let mut allowance = MAX_CHECKED_OBJECTS;
        self.for_each(reads, |step, read| step.check_read(&now, read, &mut allowance))?;

        let (sequence, layer, script) = (Sequence(now.sequence.0 + 1), now.layer.clone(), script.cloned());
        let mut summary = DataSummary { sequence, layer, script, saved: 0, removed: 0, digest: DataDigest::default() };
        let mut changes: Vec<(String, Vec<String>)> = Vec::new();
        self.for_each(writes, |step, write| {
            if step.is_change(&now, write)? {
                step.put_version(write, &mut summary);
                match changes.last_mut() {
                    Some((class, names)) if *class == write.class.key && names.len() < CHANGED_NAMES_PER_ROW => {
                        names.push(write.name.clone());
                    }
                    _ => changes.push((write.class.key.clone(), vec![write.name.clone()])),
                }
            }
            Ok(())
        })?;
        if changes.is_empty() {
            return Ok(Outcome::Committed { sequence: now.sequence, changed: 0 });
        }
        for (part, (class, names)) in (0..).zip(changes) {
            self.batch.ahead.put(&keys::class_change(&now.layer, &class, sequence, part), &(sequence, names));
        }
        let changed = summary.saved + summary.removed;
        let at_unix_ms = last.map_or(i64::MIN, |last| last.at_unix_ms).max(self.command.at_unix_ms);
        self.audit(Event::DataCommitted(summary.clone()))?;
        self.batch.together.put(&keys::data_commit(sequence), &DataCommit { summary, user, at_unix_ms });
        Ok(Outcome::Committed { sequence, changed })
    }

    fn check_script(&self, to_prod: bool, script: Option<&ProdScript>) -> Result<()> {
        let is_sound = match script {
            Some(ProdScript { revision, path }) => {
                *revision <= head(self.index)? && prod_version(self.index, &path.key, *revision)?.is_some()
            }
            None => !to_prod,
        };
        if is_sound { Ok(()) } else { Err(Refusal::NoProdScript.into()) }
    }

    /// All writes wait for this. So past an allowance a change counts as a conflict, and the next attempt begins after it.
    fn check_read(&self, now: &Snapshot, read: &ObjectRead, allowance: &mut usize) -> Result<()> {
        let (index, class, then) = (self.index, &read.class.key, now.at(read.sequence));
        if !now.has_changes(index, class, read.sequence) {
            return Ok(());
        }
        let names = match &read.filter {
            ObjectFilter::Names(names) => names,
            _ => &Vec::from_iter(now.changes(index, class, read.sequence)?),
        };
        for name in names {
            let conflict = || Refusal::DataConflict(read.class.spelled.clone(), name.clone());
            if !matches!(read.filter, ObjectFilter::Names(_)) {
                *allowance = allowance.checked_sub(1).ok_or_else(conflict)?;
            }
            let [old, new] = [&then, now].map(|snapshot| snapshot.get(index, class, name));
            let [old, new] = [old?, new?].map(|version| version.map(|version| version.write.state));
            if old != new && (selects(&read.filter, old) || selects(&read.filter, new)) {
                return Err(conflict().into());
            }
        }
        Ok(())
    }

    fn is_change(&self, now: &Snapshot, write: &ObjectWrite) -> Result<bool> {
        let (class, name) = (&write.class.key, &write.name);
        if write.state == ObjectState::Deleted {
            return Ok(now.get(self.index, class, name)?.is_some());
        }
        let old = data::version_in(self.index, &now.layer, class, name, now.sequence)?;
        Ok(old.map_or(ObjectState::Reverted, |old| old.write.state) != write.state)
    }

    /// Nobody reads at its sequence number before the commit's own row is there.
    fn put_version(&mut self, write: &ObjectWrite, summary: &mut DataSummary) {
        let version = ObjectVersion { layer: summary.layer.clone(), sequence: summary.sequence, write: write.clone() };
        summary.digest.add(&codec::encode(&version));
        *if write.state.is_saved() { &mut summary.saved } else { &mut summary.removed } += 1;
        self.batch.ahead.put(&keys::key_of_version(&version), &version);
    }
}

/// A large object counts as selected. It lies in the packs, and no verdict may depend on whether this node can read it.
/// So does one that cannot be parsed, as an error here would stop every node.
fn selects(filter: &ObjectFilter, state: Option<ObjectState>) -> bool {
    match (filter, state) {
        (ObjectFilter::Field(filter), Some(ObjectState::Inline(json))) => data::matches(&json, filter).unwrap_or(true),
        (_, state) => state.is_some(),
    }
}
