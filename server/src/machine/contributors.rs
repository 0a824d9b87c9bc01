//! Who wrote what a review holds.
//!
//! A draft's writers are the first user who pushed it at that path, and the writers of the drafts that it was made from.
//! So a reviewer who pushes a colleague's draft to try it can still approve it, and one whose draft a colleague took up
//! cannot. Promotion ends the line: to have written what stands in prod is no part in its next change.

use std::collections::BTreeSet;

use argot_migrations::current::*;

use super::Step;
use crate::error::Result;

impl Step<'_> {
    pub(super) fn record_writers(&mut self, draft: &Change, made_from: [Option<Hash>; 2]) -> Result<()> {
        let Some(row) = draft.hash().map(|content| keys::writers(&draft.path.key, content)) else { return Ok(()) };
        if self.index.get(&row)?.is_none() {
            let mut writers = BTreeSet::from([self.command.actor.clone()]);
            for earlier in made_from {
                writers.extend(self.writers(&draft.path, earlier)?);
            }
            self.batch.ahead.put(&row, &writers.into_iter().collect());
        }
        Ok(())
    }

    pub(super) fn record_contributors(&mut self, review: ReviewId, changes: &[Change]) -> Result<()> {
        let mut contributors = BTreeSet::new();
        for change in changes {
            contributors.extend(self.writers(&change.path, change.hash())?);
        }
        contributors.iter().for_each(|name| self.batch.together.put(&keys::contributors(review).name(&name.0), name));
        Ok(())
    }

    pub(super) fn forget_writers(&mut self, promoted: &Change) {
        if let Some(content) = promoted.hash() {
            self.batch.ahead.remove(&keys::writers(&promoted.path.key, content));
        }
    }

    fn writers(&self, path: &Path, content: Option<Hash>) -> Result<Vec<UserName>> {
        let Some(content) = content else { return Ok(Vec::new()) };
        Ok(self.index.get(&keys::writers(&path.key, content))?.unwrap_or_default())
    }
}
