//! What turns drafts into garbage, and starts its collection.
//!
//! A draft that is replaced or dropped is retired. Its origin stays, and with it its source, until `Forget` removes that:
//! a folder may have edits that began from it. What a review froze is not forgotten, as it can still be pulled and promoted.

use argot_migrations::current::*;

use super::{Refusal, Step};
use crate::error::Result;
use crate::limits::FORGOTTEN_AT_ONCE;
use crate::store::Index;

const NEVER: i64 = i64::MAX;

impl Step<'_> {
    pub(super) fn retire(&mut self, database: &Database, key: &str, content: Option<Hash>) -> Result<()> {
        let (at_unix_ms, last) = (self.command.at_unix_ms, keys::last_retired(key, content));
        if self.index.get(&last)? < Some(at_unix_ms) {
            self.batch.ahead.put(&last, &at_unix_ms);
        }
        self.queue(&Retired { at_unix_ms, database: database.clone(), key: key.to_owned(), content });
        Ok(())
    }

    /// Until it is promoted.
    pub(super) fn never_forget(&mut self, frozen: &Change) {
        self.batch.ahead.put(&keys::last_retired(&frozen.path.key, frozen.hash()), &NEVER);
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
            match self.index.get(&keys::last_retired(&draft.key, draft.content))? {
                Some(NEVER) => {}
                Some(at_unix_ms) if at_unix_ms > before_unix_ms => self.queue(&Retired { at_unix_ms, ..draft }),
                _ => self.forget_draft(draft)?,
            }
        }
        Ok(count)
    }

    fn queue(&mut self, draft: &Retired) {
        self.batch.ahead.put(&keys::retired(draft), draft);
    }

    fn forget_draft(&mut self, Retired { database, key, content, .. }: Retired) -> Result<()> {
        if self.index.get(&keys::overlay(&database).name(&key))?.is_some_and(|again| again.hash() == content) {
            return Ok(());
        }
        self.batch.ahead.remove(&keys::origin(&key, content, &database));
        self.batch.ahead.remove(&keys::last_retired(&key, content));
        let origins = self.index.scan(&keys::origins(&key, content)).take(2).collect::<Result<Vec<_>>>()?;
        if let Some(content) = content.filter(|_| origins.iter().all(|origin| origin.database == database)) {
            self.batch.ahead.remove(&keys::writers(&key, content));
        }
        Ok(())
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
        match *self.command.action.without_token() {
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
