//! Who wrote what a review holds.
//!
//! A draft's writers are the first user who pushed it at that path, and the writers of the drafts that it was made or moved from.
//! So a reviewer who pushes a colleague's draft to try it can still approve it, and one whose draft a colleague took up
//! cannot. Promotion ends the line: to have written what stands in prod is no part in its next change.

use std::collections::BTreeSet;

use argot_migrations::current::*;

use super::Step;
use crate::error::Result;

impl Step<'_> {
    pub(super) fn record_writers(&mut self, draft: &Change, made_from: [Option<Hash>; 2]) -> Result<()> {
        let (Some(content), actor) = (draft.hash(), &self.command.actor) else { return Ok(()) };
        let (row, borrowed) = (keys::writers(&draft.path.key, content), keys::borrowed(actor, content));
        let writers = match self.index.get(&row)? {
            Some(writers) => writers,
            None => {
                let mut writers = BTreeSet::from([actor.clone()]);
                writers.extend(self.index.get(&borrowed)?.unwrap_or_default());
                for earlier in made_from {
                    writers.extend(self.writers(&draft.path, earlier)?);
                }
                let writers = writers.into_iter().collect();
                self.batch.ahead.put(&row, &writers);
                writers
            }
        };
        if writers.iter().any(|writer| writer != actor) {
            self.batch.ahead.put(&borrowed, &writers);
        }
        Ok(())
    }

    pub(super) fn record_contributors(&mut self, review: ReviewId, changes: &[Change]) -> Result<()> {
        let mut contributors = BTreeSet::new();
        for change in changes {
            contributors.extend(self.writers(&change.path, change.hash())?);
            self.never_forget(change);
        }
        contributors.iter().for_each(|name| self.batch.together.put(&keys::contributors(review).name(&name.0), name));
        Ok(())
    }

    pub(super) fn forget_writers(&mut self, author: &UserName, promoted: &Change) {
        if let Some(content) = promoted.hash() {
            self.batch.ahead.remove(&keys::writers(&promoted.path.key, content));
            self.batch.ahead.remove(&keys::borrowed(author, content));
        }
    }

    fn writers(&self, path: &Path, content: Option<Hash>) -> Result<Vec<UserName>> {
        let Some(content) = content else { return Ok(Vec::new()) };
        Ok(self.index.get(&keys::writers(&path.key, content))?.unwrap_or_default())
    }
}
