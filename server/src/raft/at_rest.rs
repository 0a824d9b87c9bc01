//! The log and the identity of a server that is not running: what is left of them, and new ones for a restored store.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::{fs, io};

use argot_migrations::Folder;
use argot_migrations::current::*;
use openraft::LogIdOptionExt;

use super::applier::Applier;
use super::log::Contents;
use super::log_file::{Frames, LogFile, damage_at};
use super::mending::carried_by;
use super::{identity, now_unix_ms, records};
use crate::access::random;
use crate::error::Result;
use crate::machine::FOUNDER;
use crate::store::Store;

/// What can be read of a log.
pub struct StoppedLog {
    contents: Contents,
    pub damage: Option<String>,
    /// The entry from which on it holds all. Nothing if the newest may be lost.
    pub first_index: Option<u64>,
    /// Where its last frame is unfinished or altered. Nothing can tell which.
    pub torn_at: Option<u64>,
}

impl StoppedLog {
    pub fn read(folder: &Folder) -> Result<StoppedLog> {
        let Frames { records, gap, is_torn, end } = match fs::read(folder.log()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let damage = Some("commands.log is missing".into());
                return Ok(StoppedLog { contents: Contents::default(), damage, first_index: None, torn_at: None });
            }
            bytes => Frames::read(&bytes?)?,
        };
        let after_gap = gap.map(|(_, before)| records[before..].iter().find_map(entry_index));
        let contents = Contents::of(records)?;
        Ok(StoppedLog {
            damage: gap.map(|(offset, _)| damage_at(offset).cause()),
            first_index: after_gap.unwrap_or(Some(contents.cut.next_index())),
            torn_at: is_torn.then_some(end),
            contents,
        })
    }

    /// The entry after the last that it knows of.
    pub fn next_index(&self) -> u64 {
        self.contents.entries.keys().next_back().map_or(self.contents.cut.next_index(), |last| last + 1)
    }

    pub fn check_age(&self, store: &Store) -> Result<()> {
        self.contents.check_age(store)
    }

    pub fn offer_spares(&self, store: &Store) {
        let commands = self.contents.commands();
        store.take_spares_from(Box::new(move |hash| carried_by(&commands, hash)));
    }

    /// Applies the entries that follow on from the store's last, as a lone server would.
    pub fn replay(&self, store: &Arc<Store>) -> Result<()> {
        let applier = Applier::new(store.clone())?;
        while let Some(entry) = self.contents.entries.get(&store.next_entry()?)
            && Some(entry.log_id) > store.index.get(&keys::applied())?.map(records::log_id)
        {
            drop(applier.apply_entry(entry)?);
        }
        Ok(())
    }

    /// Cuts the damage off. The store must hold all entries before [`StoppedLog::first_index`].
    pub fn mend(&self, store: &Arc<Store>) -> Result<()> {
        self.replay(store)?;
        begin_log(store)
    }

    /// As a start does.
    pub fn drop_torn_end(folder: &Folder) -> Result<()> {
        LogFile::open(folder.log()).map(drop)
    }

    /// Only a lone voter can do without its lost votes, and knows that all that it has logged counts.
    pub fn can_be_mended(&self, store: &Store, node: u64) -> Result<bool> {
        let voters = store.index.get(&keys::members())?.map(|(_, members)| members.voters.into_iter().flatten());
        let is_growing = self.contents.records().iter().any(
            |record| matches!(record, LogRecord::Members(_, members) if members.voters.iter().flatten().count() > 1),
        );
        let is_alone = voters.is_some_and(|voters| voters.eq([node]));
        Ok(self.first_index.is_some() && is_alone && !is_growing)
    }
}

/// The id in `NODE`, and whether that file was whole. It is afterwards.
pub fn stored_node(store: &Store) -> Result<(u64, bool)> {
    let file = store.folder.identity();
    if !file.try_exists()? {
        return identity::found(&file, store).map(|identity| (identity.node, false));
    }
    let identity = identity::parse(&fs::read(&file)?)?;
    let was_whole = identity::is_whole(&file, identity);
    identity::write(&file, identity).map(|()| (identity.node, was_whole))
}

/// Makes a restored store the founder of a cluster. Its secret is new, so it and the old nodes refuse each other.
pub fn found_anew(store: &Arc<Store>, backup: Restored) -> Result<()> {
    let last = store.index.require(&keys::applied())?;
    let at = |step| LogPosition { term: last.term + 1, node: FOUNDER, index: last.index + step };
    // Its first start says where it listens.
    let members =
        Members { voters: vec![BTreeSet::from([FOUNDER])], addresses: BTreeMap::from([(FOUNDER, "".into())]) };
    let (actor, action) =
        (UserName(format!("node {FOUNDER}")), Action::Restore { cluster: ClusterId(random()?), backup });
    let command = Arc::new(Command { actor, at_unix_ms: now_unix_ms(), objects: Vec::new(), action });
    let applier = Applier::new(store.clone())?;
    for record in [LogRecord::Members(at(1), members), LogRecord::Command(at(2), command)] {
        applier.apply_entry(&records::entry(record)?)??;
    }
    begin_log(store)?;
    identity::found(&store.folder.identity(), store).map(drop)
}

/// A log that has been cut after the store's last entry, whose leader still leads.
fn begin_log(store: &Store) -> Result<()> {
    store.sync()?;
    let last = store.index.require(&keys::applied())?;
    let vote = LogRecord::Vote { term: last.term, node: last.node, committed: true };
    Ok(LogFile::create(&store.folder.log(), &[vote, LogRecord::Cut(last)])?)
}

fn entry_index(record: &LogRecord) -> Option<u64> {
    match record {
        LogRecord::Vote { .. } | LogRecord::Cut(_) => None,
        LogRecord::Blank(at) | LogRecord::Members(at, _) | LogRecord::Command(at, _) | LogRecord::Ticketed(at, ..) => {
            Some(at.index)
        }
    }
}
