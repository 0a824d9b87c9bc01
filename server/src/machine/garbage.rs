//! What turns drafts into garbage, and starts its collection.
//!
//! A draft that is replaced or dropped is retired. Its origin stays, and with it its source, until `Forget` removes that:
//! a folder may have edits that began from it.

use argot_migrations::current::*;

use super::{Refusal, Step};
use crate::error::Result;
use crate::limits::FORGOTTEN_AT_ONCE;
use crate::store::Index;

impl Step<'_> {
    pub(super) fn retire(&mut self, database: &Database, key: &str, content: Option<Hash>) {
        let (at_unix_ms, database, key) = (self.command.at_unix_ms, database.clone(), key.to_owned());
        let draft = Retired { at_unix_ms, database, key, content };
        self.batch.ahead.put(&keys::retired(&draft), &draft);
    }

    /// Gives how many it has dealt with.
    pub(super) fn forget(&mut self, before_unix_ms: i64) -> Result<u32> {
        let mut count = 0;
        for draft in self.index.scan(&keys::all_retired()).take(FORGOTTEN_AT_ONCE) {
            let draft = draft?;
            if draft.at_unix_ms > before_unix_ms {
                break;
            }
            count += 1;
            self.batch.ahead.remove(&keys::retired(&draft));
            let Retired { database, key, content, .. } = draft;
            if self.index.get(&keys::overlay(&database).name(&key))?.is_some_and(|again| again.hash() == content) {
                continue;
            }
            self.batch.ahead.remove(&keys::origin(&key, content, &database));
            let origins = self.index.scan(&keys::origins(&key, content)).take(2).collect::<Result<Vec<_>>>()?;
            if let Some(content) = content.filter(|_| origins.iter().all(|origin| origin.database == database)) {
                self.batch.ahead.remove(&keys::writers(&key, content));
            }
        }
        Ok(count)
    }

    /// A node that stays away holds garbage back until the next collection, and no longer.
    pub(super) fn collect(&mut self, lacked_from: u64) -> Result<()> {
        let (entry, last) = (self.store.next_entry()?, self.index.get(&keys::last_collection())?);
        let kept_from = lacked_from.max(last.map_or(0, |last| last.entry)).min(entry);
        let collection = Collection { entry, at_unix_ms: self.command.at_unix_ms, kept_from };
        self.batch.together.put(&keys::last_collection(), &collection);
        Ok(())
    }

    /// Each node collects in its own time, so only this tells all of them alike whether staged objects are still there.
    pub(super) fn check_staged(&self) -> Result<()> {
        match self.command.action {
            Action::Publish { last_collection, .. } if last_collection != last_collection_of(self.index)? => {
                Err(Refusal::Collected.into())
            }
            _ => Ok(()),
        }
    }
}

pub fn last_collection_of(index: &Index) -> Result<Option<u64>> {
    Ok(index.get(&keys::last_collection())?.map(|last| last.entry))
}
