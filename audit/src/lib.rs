//! Checks a server's history on the auditor's side, from the stored bytes that `Audit.ExportAudit` gives.
//!
//! The log comes first. Its chain is hashed again, and it is replayed to learn what the rest of the store must hold. Each
//! later row is then held against that. This crate has none of the server's code, and believes nothing that it computed.

mod anchor;
mod chain;
mod data;
mod log;
mod state;

pub use anchor::{Anchor, AnchorError};
use argot_migrations::codec::{self, Record};
use argot_migrations::current::keys::Key;
use argot_proto::v1::StoredRow;
use argot_proto::v1::stored_row::Table;
pub use chain::Chain;
use log::Log;
use state::State;

/// One alteration can put everything after it in doubt, and the first faults tell the most.
const MAX_FAULTS: usize = 50;

pub struct Verifier {
    log: Log,
    state: State,
    faults: Faults,
}

#[derive(Debug)]
pub struct Report {
    /// Of the newest entry, to be kept for the next audit.
    pub anchor: Option<Anchor>,
    pub revisions: u64,
    pub data_commits: u64,
    /// The versions of scripts whose text matched its hash.
    pub sources: u64,
    /// The first of them, as sentences that may quote what users wrote. There are none if all is sound.
    pub faults: Vec<String>,
    pub total_faults: u64,
}

#[derive(Default)]
struct Faults {
    first: Vec<String>,
    total: u64,
}

impl Verifier {
    /// The log must still hold the entries of these anchors.
    pub fn new(anchors: &[Anchor], with_sources: bool) -> Verifier {
        Verifier { log: Log::new(anchors), state: State::new(with_sources), faults: Faults::default() }
    }

    pub fn take(&mut self, row: &StoredRow) {
        let outcome = match row.table() {
            Table::Audit => self.log.take(row, &mut self.faults),
            _ => self.state.take(row, &mut self.log),
        };
        outcome.unwrap_or_else(|fault| self.faults.add(fault));
    }

    pub fn finish(mut self) -> Report {
        self.log.finish(&mut self.faults);
        let sources = self.state.finish(&mut self.log, &mut self.faults);
        let (anchor, revisions) = (self.log.chain.newest, self.log.revisions.len() as u64);
        let data_commits = self.log.data.commits();
        Report { anchor, revisions, data_commits, sources, faults: self.faults.first, total_faults: self.faults.total }
    }
}

impl Faults {
    fn add(&mut self, fault: String) {
        self.total += 1;
        if self.first.len() < MAX_FAULTS {
            self.first.push(fault);
        }
    }
}

/// A row's record. It must lie under its own key, as the server finds it by the key and not by what it says.
fn read<V: Record>(row: &StoredRow, key: impl FnOnce(&V) -> Key<V>) -> Result<V, String> {
    let place = row.key.escape_ascii();
    let record = codec::decode(&row.value).map_err(|_| {
        format!("row {place} cannot be read: it was altered, or written by a newer Argot than this one")
    })?;
    if key(&record).as_bytes() == row.key { Ok(record) } else { Err(format!("row {place} holds another row's record")) }
}
