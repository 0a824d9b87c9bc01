//! The one command that writes prod.
//!
//! Links are checked before the command is proposed, since that takes the compiler. The command names the revision
//! that they were checked against, and is refused if a script that the check depends on has changed since.

use std::collections::HashSet;

use argot_migrations::current::*;

use super::reviews::{approvers, find_open_review};
use super::{Refusal, Step};
use crate::error::Result;
use crate::store::Index;
use crate::view::{changed_between, head, prod_version};

/// Every rule of promotion but that on links.
pub fn check_promotable(index: &Index, id: ReviewId, head: Revision) -> Result<Review> {
    let review = find_open_review(index, id)?;
    let conflicts = conflicts(index, &review, head)?;
    if !conflicts.is_empty() {
        return Err(Refusal::Conflict(id, conflicts).into());
    }
    if approvers(index, &review)?.is_empty() {
        return Err(Refusal::Unapproved(id).into());
    }
    Ok(review)
}

/// The review's paths at which prod no longer holds the base.
pub fn conflicts(index: &Index, review: &Review, head: Revision) -> Result<Vec<String>> {
    let mut conflicts = Vec::new();
    for change in index.scan(&keys::frozen(review.id, review.version)) {
        let change = change?;
        if prod_version(index, &change.path.key, head)?.and_then(|version| version.hash()) != change.base {
            conflicts.push(change.path.spelled);
        }
    }
    Ok(conflicts)
}

impl Step<'_> {
    pub(super) fn promote(
        &mut self,
        id: ReviewId,
        version: ReviewVersion,
        checked_against: Revision,
        links: &List<LinkChange>,
    ) -> Result<Review> {
        let head = head(self.index)?;
        let review = check_promotable(self.index, id, head)?;
        let moved = changed_between(self.index, checked_against, head).collect::<Result<HashSet<_>>>()?;
        if review.version != version {
            return Err(Refusal::StaleCheck.into());
        }
        self.for_each(links, |step, link| step.relink(link, &moved))?;

        let (revision, mut touched) = (Revision(head.0 + 1), HashSet::new());
        for change in self.index.scan(&keys::frozen(id, version)) {
            let change = change?;
            self.check_dependents(&change.path.key, &moved)?;
            self.settle_entries(&review.database, &change, &mut touched)?;
            let key = keys::version(&change.path.key, revision);
            self.batch.ahead.put(&key, &Version { path: change.path, revision, content: change.content });
        }
        touched.iter().try_for_each(|database| self.touch(database))?;

        let approvers = approvers(self.index, &review)?;
        self.audit(Event::Promoted { review: id, digest: review.digest, revision, approvers: approvers.clone() })?;
        let (promoter, at_unix_ms) = (self.command.actor.clone(), self.command.at_unix_ms);
        let promotion = Promotion { revision, review: id, version, approvers, promoter, at_unix_ms };
        self.batch.together.put(&keys::promotion(revision), &promotion);
        self.batch.together.put(&keys::head(), &revision);
        Ok(self.end_review(review, ReviewState::Promoted(revision)))
    }

    /// A check that sees these rows early is either right for the new revision too, or found stale.
    fn relink(&mut self, link: &LinkChange, moved: &HashSet<String>) -> Result<()> {
        let key = keys::dependents(&link.to_key).name(&link.from_key);
        match link.linked {
            true if moved.contains(&link.to_key) => return Err(Refusal::StaleCheck.into()),
            true => self.batch.ahead.put(&key, &link.from_key),
            false => self.batch.ahead.remove(&key),
        }
        Ok(())
    }

    /// A dependent that is new, or has changed, was not checked as it is now.
    fn check_dependents(&self, key: &str, moved: &HashSet<String>) -> Result<()> {
        if !moved.is_empty() {
            for dependent in self.index.scan(&keys::dependents(key)) {
                if moved.contains(&dependent?) {
                    return Err(Refusal::StaleCheck.into());
                }
            }
        }
        Ok(())
    }

    /// Drops the entries, in any database, that now equal prod. Work that the author has pushed on top of the promoted
    /// content stays, and is based on it from now on.
    fn settle_entries(&mut self, author: &Database, promoted: &Change, touched: &mut HashSet<Database>) -> Result<()> {
        let key = &promoted.path.key;
        for origin in self.index.scan(&keys::origins(key, promoted.hash())) {
            let database = origin?.database;
            self.batch.ahead.remove(&keys::origin(key, promoted.hash(), &database));
            let row = keys::overlay(&database).name(key);
            match self.index.get(&row)? {
                Some(entry) if entry.content == promoted.content => self.batch.together.remove(&row),
                Some(entry) if database == *author && entry.base == promoted.base => {
                    self.put_entry(&database, &Change { base: promoted.hash(), ..entry });
                }
                _ => continue,
            }
            touched.insert(database);
        }
        Ok(())
    }
}
