//! Hashes the audit log's chain again, in constant memory.

use argot_migrations::current::{AuditEntry, Hash, keys};
use argot_proto::v1::StoredRow;

use crate::{Anchor, read};

#[derive(Default)]
pub struct Chain {
    pub newest: Option<Anchor>,
}

impl Chain {
    /// Gives the next row's entry, and what is wrong with its place in the chain.
    pub fn take(&mut self, row: &StoredRow) -> Result<(AuditEntry, Option<String>), String> {
        let (before, hash) = (self.newest, Hash::of(&row.value));
        let expected = before.map_or(1, |before| before.number.saturating_add(1));
        self.newest = Some(Anchor { number: expected, hash });
        let entry = read(row, |entry: &AuditEntry| keys::audit_entry(entry.number))?;
        let number = entry.number;
        self.newest = Some(Anchor { number, hash });
        let fault = if number != expected {
            Some(format!("entry {expected} is missing: the log goes on with entry {number}"))
        } else if entry.previous != before.map(|before| before.hash) {
            Some(format!("the chain is broken: entry {number} does not hold the hash of the entry before it"))
        } else {
            None
        };
        Ok((entry, fault))
    }
}
