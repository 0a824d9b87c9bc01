//! The one command that writes prod.
//!
//! Checks run before the command is proposed, since they take the compiler. The command names the revision that they
//! ran against, and is refused if a script that they depend on has changed since.

use std::collections::HashSet;

use argot_migrations::current::*;
use argot_proto::POLICY_PATH;
use argot_proto::v1::Problem;

use super::approvals::{approvals, rejections, requirements};
use super::reviews::find_open_review;
use super::rollback::check_may_roll_back_at_once;
use super::{Refusal, Step};
use crate::error::Result;
use crate::policy::Policy;
use crate::store::{Index, Store};
use crate::view::{View, changed_between, head, prod_version};

/// A review that meets every rule of promotion but the checks.
pub struct Promotable {
    pub review: Review,
    pub warrant: Warrant,
}

pub enum Warrant {
    Approvers(Vec<UserName>),
    RollbackAtOnce { to: Revision, reason: String },
}

pub fn check_promotable(store: &Store, id: ReviewId, promoter: &UserName) -> Result<Promotable> {
    let (index, head) = (&store.index, head(&store.index)?);
    let review = find_open_review(index, id)?;
    let conflicts = conflicts(index, &review, head)?;
    if !conflicts.is_empty() {
        return Err(Refusal::Conflict(id, conflicts).into());
    }
    if let Some(rejection) = rejections(index, &review)?.into_iter().next() {
        return Err(Refusal::Rejected(id, rejection.reviewer, rejection.reason).into());
    }
    if let Some(Rollback { to, reason: Some(reason), .. }) = index.get(&keys::rollback(id))? {
        if *promoter != review.database.owner {
            return Err(Refusal::NotAuthor(id, review.database.owner).into());
        }
        check_may_roll_back_at_once(store, promoter)?;
        return Ok(Promotable { review, warrant: Warrant::RollbackAtOnce { to, reason } });
    }
    let faults = policy_faults(store, &review, head)?;
    if !faults.is_empty() {
        return Err(Refusal::InvalidPolicy(format!("the policy in review {id}"), faults).into());
    }
    let approvals = approvals(index, &review)?;
    let unmet = requirements(store, &review, &approvals)?.into_iter().filter(|requirement| !requirement.met);
    let unmet: Vec<_> = unmet.map(|requirement| requirement.summary).collect();
    if !unmet.is_empty() {
        return Err(Refusal::Unapproved(id, unmet).into());
    }
    Ok(Promotable { review, warrant: Warrant::Approvers(approvals.approvers) })
}

/// Why the policy that a review carries, if it carries one, cannot become prod's.
pub fn policy_faults(store: &Store, review: &Review, head: Revision) -> Result<Vec<Problem>> {
    let view = View::of_review(review, head);
    if view.change(&store.index, POLICY_PATH)?.is_none() {
        return Ok(Vec::new());
    }
    Policy::of(store, &view)?.map_or_else(Ok, |policy| policy.faults(&store.index))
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
        let Promotable { review, warrant } = check_promotable(self.store, id, &self.command.actor)?;
        let changes = self.index.scan(&keys::frozen(id, version)).collect::<Result<Vec<_>>>()?;
        // A check read a changed script if the closure of one of the review's scripts, or of a dependent, holds it.
        let moved = self.with_dependents(changed_between(self.index, checked_against, head).collect::<Result<_>>()?)?;
        let checked = || self.with_dependents(changes.iter().map(|change| change.path.key.clone()).collect());
        if review.version != version || (!moved.is_empty() && !checked()?.is_disjoint(&moved)) {
            return Err(Refusal::StaleCheck.into());
        }
        self.for_each(links, |step, link| step.relink(link, &moved))?;

        let (revision, mut touched) = (Revision(head.0 + 1), HashSet::new());
        for change in changes {
            self.settle_entries(&review.database, &change, &mut touched)?;
            self.forget_writers(&review.database.owner, &change);
            self.batch.ahead.remove(&keys::last_retired(&change.path.key, change.hash()));
            let key = keys::version(&change.path.key, revision);
            self.batch.ahead.put(&key, &Version { path: change.path, revision, content: change.content });
        }
        touched.iter().try_for_each(|database| self.touch(database))?;

        let digest = review.digest;
        let (approvers, state) = match warrant {
            Warrant::Approvers(approvers) => {
                self.audit(Event::Promoted { review: id, digest, revision, approvers: approvers.clone() })?;
                (approvers, ReviewState::Promoted(revision))
            }
            Warrant::RollbackAtOnce { to, reason } => {
                self.audit(Event::RolledBackAtOnce { review: id, digest, revision, to, reason })?;
                (Vec::new(), ReviewState::FollowUp(revision))
            }
        };
        let (promoter, at_unix_ms) = (self.command.actor.clone(), self.command.at_unix_ms);
        let promotion = Promotion { revision, review: id, version, approvers, promoter, at_unix_ms };
        self.batch.together.put(&keys::promotion(revision), &promotion);
        self.batch.together.put(&keys::head(), &revision);
        Ok(self.set_state(review, state))
    }

    /// A check that sees these rows early is either right for the new revision too, or found stale.
    fn relink(&mut self, link: &LinkChange, moved: &HashSet<String>) -> Result<()> {
        let key = keys::dependents(&link.to_key).name(&link.from_key);
        match link.linked {
            true if moved.contains(&link.to_key) => return Err(Refusal::StaleCheck.into()),
            true => self.batch.ahead.put(&key, &()),
            false => self.batch.ahead.remove(&key),
        }
        Ok(())
    }

    /// These scripts, and all that link one of them however indirectly.
    fn with_dependents(&self, mut pending: Vec<String>) -> Result<HashSet<String>> {
        let mut found = HashSet::new();
        while let Some(key) = pending.pop() {
            if !found.contains(&key) {
                pending.extend(self.index.names(keys::dependents(&key)).collect::<Result<Vec<_>>>()?);
                found.insert(key);
            }
        }
        Ok(found)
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
