//! Approvals and rejections, and whether they let a review through.
//!
//! An approval belongs to one version of a review. An update makes a new version, so it voids approvals without
//! touching them, even if it brings back content that was once approved. A rejection outlasts updates.

use std::collections::BTreeMap;
use std::sync::Arc;

use argot_migrations::current::*;
use argot_proto::POLICY_PATH;
use argot_proto::v1::Requirement;

use super::reviews::{FIRST_VERSION, find_live_review, paths};
use super::{Refusal, Step};
use crate::access::Access;
use crate::error::Result;
use crate::policy::{Approvals, Policy};
use crate::store::{Index, Store};
use crate::view::{View, head};

/// Those whose approval counts, now or when the review was promoted, and those who can give none.
pub fn approvals(index: &Index, review: &Review) -> Result<Approvals> {
    let mut contributors = index.scan(&keys::contributors(review.id)).collect::<Result<Vec<_>>>()?;
    if let Err(place) = contributors.binary_search(&review.database.owner) {
        contributors.insert(place, review.database.owner.clone());
    }
    let mut approvers = Vec::new();
    if let ReviewState::Promoted(revision) = review.state {
        approvers = index.require(&keys::promotion(revision))?.approvers;
        approvers.extend(index.get(&keys::rollback(review.id))?.into_iter().flat_map(|it| it.later_approvers));
    } else {
        let rejections = rejections(index, review)?;
        for name in index.scan(&keys::approvals(review.id, review.version)) {
            let user = index.require(&keys::user(&name?))?;
            let rejects = rejections.iter().any(|rejection| rejection.reviewer == user.name);
            if Access::Approve.check(&user).is_ok() && !contributors.contains(&user.name) && !rejects {
                approvers.push(user.name);
            }
        }
    }
    let is_follow_up = matches!(review.state, ReviewState::FollowUp(_));
    Ok(Approvals { approvers, contributors, is_follow_up, only_candidate: None })
}

/// Those that stand, one for each reviewer: of this review, or of any with the same content.
pub fn rejections(index: &Index, review: &Review) -> Result<Vec<Rejection>> {
    let mut rejections = index.scan(&keys::rejections(review.id)).collect::<Result<Vec<_>>>()?;
    if review.state.is_live() {
        rejections.extend(index.scan(&keys::rejections_of_digest(review.digest)).collect::<Result<Vec<_>>>()?);
        rejections.sort_by(|one, other| one.reviewer.cmp(&other.reviewer));
        rejections.dedup_by(|one, other| one.reviewer == other.reviewer);
    }
    Ok(rejections)
}

/// What prod's policy asks of a review now.
pub fn requirements(store: &Store, review: &Review, approvals: &Approvals) -> Result<Vec<Requirement>> {
    let paths = paths(&store.index, review)?;
    policy_in_force(store, &paths)?.requirements(&store.index, &paths, approvals)
}

/// Prod's policy was valid when it was promoted. Should this release refuse it, only its mend can be promoted.
pub(super) fn policy_in_force(store: &Store, changed: &[Path]) -> Result<Arc<Policy>> {
    let policy = match Policy::of(store, &View { revision: head(&store.index)?, layer: None })? {
        Err(_) if matches!(changed, [only] if only.key == POLICY_PATH) => {
            Policy::parse("[[rule]]\npaths = ['**']\napprovals = 2").map(Arc::new)
        }
        policy => policy,
    };
    Ok(policy.map_err(|problems| Refusal::InvalidPolicy("prod's policy".into(), problems))?)
}

impl Step<'_> {
    pub(super) fn approve(&mut self, id: ReviewId, digest: Option<Hash>) -> Result<Review> {
        let (review, reviewer) = (find_live_review(self.index, id)?, &self.command.actor);
        let mut approvals = approvals(self.index, &review)?;
        if approvals.contributors.contains(reviewer) {
            return Err(Refusal::OwnReview(id).into());
        }
        let shown = self.index.get(&keys::shown(id, reviewer))?.unwrap_or(FIRST_VERSION);
        match digest {
            Some(digest) if digest != review.digest => return Err(Refusal::WrongDigest(id).into()),
            None if shown != review.version => return Err(Refusal::NotShown(id).into()),
            _ => {}
        }
        self.batch.together.put(&keys::approvals(id, review.version).name(&reviewer.0), reviewer);
        self.audit(Event::ReviewApproved { review: id, digest: review.digest })?;
        if let Err(place) = approvals.approvers.binary_search(reviewer) {
            approvals.approvers.insert(place, reviewer.clone());
        }
        self.end_rejection(review, reviewer, approvals)
    }

    pub(super) fn reject(&mut self, id: ReviewId, reason: &str) -> Result<Review> {
        let (review, reviewer) = (find_live_review(self.index, id)?, &self.command.actor);
        let (digest, reason, at_unix_ms) = (review.digest, reason.to_owned(), self.command.at_unix_ms);
        self.audit(Event::ReviewRejected { review: id, digest, reason: reason.clone() })?;
        self.put_rejection(&review, &Rejection { reviewer: reviewer.clone(), review: id, digest, reason, at_unix_ms });
        for other in self.index.scan(&keys::open_reviews()) {
            let other = self.index.require(&keys::review(other?))?;
            if other.digest == digest {
                self.batch.together.remove(&keys::approvals(other.id, other.version).name(&reviewer.0));
            }
        }
        Ok(review)
    }

    /// It then stands on the review, and on every other that holds what this one holds now.
    pub(super) fn put_rejection(&mut self, review: &Review, rejection: &Rejection) {
        for table in [keys::rejections(review.id), keys::rejections_of_digest(review.digest)] {
            self.batch.together.put(&table.name(&rejection.reviewer.0), rejection);
        }
    }

    pub(super) fn lift_rejection(&mut self, id: ReviewId, reviewer: &UserName, reason: &str) -> Result<Review> {
        let (review, actor) = (find_live_review(self.index, id)?, &self.command.actor);
        if !rejections(self.index, &review)?.iter().any(|rejection| rejection.reviewer == *reviewer) {
            return Err(Refusal::NoRejection(id, reviewer.clone()).into());
        }
        let approvals = approvals(self.index, &review)?;
        if reviewer != actor {
            // Of every version, or an update that leaves the owned paths out for a while would let anybody dismiss.
            let mut covered = BTreeMap::new();
            for version in (1..=review.version.0).map(ReviewVersion) {
                let paths = paths(self.index, &Review { version, ..review.clone() })?;
                covered.extend(paths.into_iter().map(|path| (path.spelled.clone(), path)));
            }
            let paths: Vec<_> = covered.into_values().collect();
            let policy = policy_in_force(self.store, &paths)?;
            if approvals.contributors.contains(actor) || !policy.may_dismiss(&paths, actor, reviewer) {
                return Err(Refusal::NotOwner(id, reviewer.clone()).into());
            }
        }
        self.audit(Event::RejectionLifted { review: id, reviewer: reviewer.clone(), reason: reason.to_owned() })?;
        self.end_rejection(review, reviewer, approvals)
    }

    /// Removes the reviewer's rejection, if there is one, and ends a follow-up that then lacks nothing.
    fn end_rejection(&mut self, review: Review, reviewer: &UserName, approvals: Approvals) -> Result<Review> {
        let (own, others): (Vec<_>, Vec<_>) =
            rejections(self.index, &review)?.into_iter().partition(|rejection| rejection.reviewer == *reviewer);
        if !own.is_empty() {
            self.batch.together.remove(&keys::rejections(review.id).name(&reviewer.0));
            for entry in self.index.scan(&keys::audit_of_review(review.id)) {
                if let Event::ReviewFrozen { digest, .. } = self.index.require(&keys::audit_entry(entry?))?.event {
                    self.batch.together.remove(&keys::rejections_of_digest(digest).name(&reviewer.0));
                }
            }
        }
        let ReviewState::FollowUp(revision) = review.state else { return Ok(review) };
        if !others.is_empty() || !requirements(self.store, &review, &approvals)?.iter().all(|rule| rule.met) {
            return Ok(review);
        }
        let key = keys::rollback(review.id);
        self.batch.together.put(&key, &Rollback { later_approvers: approvals.approvers, ..self.index.require(&key)? });
        Ok(self.set_state(review, ReviewState::Promoted(revision)))
    }
}
