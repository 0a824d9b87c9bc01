//! What a review looks like to its readers: its summary, what stands in its way, and whom it waits for.

use argot_migrations::current::{Action, Review, ReviewId, ReviewState, ReviewVersion, User, UserName, keys};
use argot_proto::POLICY_PATH;
use argot_proto::v1::review::State;
use argot_proto::v1::{self, Requirement};

use super::{Service, hash_bytes};
use crate::access::Access;
use crate::comments::Threads;
use crate::error::{Error, Result, blocking};
use crate::machine::{Refusal, approvals, conflicts, find_review, policy_faults, rejections, requirements};
use crate::store::{Index, Store};
use crate::units::file_problem;
use crate::versions::Compared;
use crate::view::{View, head};
use crate::{diff, policy};

impl Service {
    /// All that `ShowReview` says of a review but its diffs.
    pub(crate) async fn overview(&self, caller: &User, review: &Review) -> Result<v1::ShowReviewResponse> {
        let (store, read) = (self.store.clone(), review.clone());
        let (mut overview, can_be_checked) = blocking(move || overview(&store, read)).await?;
        if can_be_checked {
            overview.checks = Some(self.checks.status(review).await?);
        }
        overview.last_shown_version = self.index().get(&keys::shown(review.id, &caller.name))?.map_or(0, |it| it.0);
        Ok(overview)
    }

    /// Notes that a reviewer has seen this version. The changes since a version that they never saw are not enough.
    pub(crate) async fn record_shown(
        &self,
        caller: &User,
        review: &Review,
        since: Option<ReviewVersion>,
    ) -> Result<()> {
        let shown = self.index().get(&keys::shown(review.id, &caller.name))?;
        let matters = review.state.is_live() && Access::Approve.check(caller).is_ok();
        if matters && shown < Some(review.version) && (since.is_none() || since == shown) {
            let action = Action::ShowReview { review: review.id, version: review.version };
            self.cluster.propose(&caller.name, Vec::new(), action).await?;
        }
        Ok(())
    }

    /// Newest first.
    pub(crate) fn reviews(
        &self,
        caller: User,
        request: v1::ListReviewsRequest,
    ) -> impl Iterator<Item = Result<v1::Review>> + Send + use<> {
        let (store, index, newest) = (self.store.clone(), self.index(), ReviewId(request.before.wrapping_sub(1)));
        let ids: Box<dyn Iterator<Item = _> + Send> = if request.all && !request.waiting_for_me {
            Box::new(index.scan_from(&keys::reviews(), &keys::review(newest)).map(|review| Ok(review?.id)))
        } else {
            Box::new(index.scan_from(&keys::open_reviews(), &keys::open_review(newest)))
        };
        let listed = move |id: Result<ReviewId>| {
            let review = find_review(&store.index, id?)?;
            let is_wanted = !request.waiting_for_me || waits_for(&store, &review, &caller)?;
            is_wanted.then(|| describe(&store.index, review)).transpose()
        };
        ids.map(listed).filter_map(Result::transpose).take((request.limit as usize).wrapping_sub(1).saturating_add(1))
    }
}

pub fn describe(index: &Index, review: Review) -> Result<v1::Review> {
    let state = match review.state {
        ReviewState::Open => State::Open,
        ReviewState::Promoted(_) => State::Promoted,
        ReviewState::Closed => State::Closed,
        ReviewState::FollowUp(_) => State::FollowUp,
    };
    let (approvals, names) = (approvals(index, &review)?, |list: Vec<UserName>| list.into_iter().map(|name| name.0));
    let rejections = rejections(index, &review)?.into_iter().map(|rejection| v1::Rejection {
        reviewer: rejection.reviewer.0,
        reason: rejection.reason,
        review: rejection.review.0,
        at_unix_ms: rejection.at_unix_ms,
    });
    let rollback = index.get(&keys::rollback(review.id))?;
    Ok(v1::Review {
        number: review.id.0,
        approvers: names(approvals.approvers).collect(),
        contributors: names(approvals.contributors).collect(),
        rejections: rejections.collect(),
        rollback: rollback.map(crate::history::describe_rollback),
        title: review.title,
        database: review.database.to_string(),
        author: review.database.owner.0,
        state: state.into(),
        version: review.version.0,
        digest: hash_bytes(review.digest),
        changes: review.changes,
        revision: review.state.revision().map_or(0, |revision| revision.0),
        opened_unix_ms: review.opened_unix_ms,
        updated_unix_ms: review.updated_unix_ms,
    })
}

pub fn describe_change(store: &Store, change: Compared) -> Result<v1::Diff> {
    let hunks = diff::hunks(&change.old_text(store)?, &change.new_text(store)?);
    Ok(v1::Diff { change: Some(name_change(change)), hunks })
}

pub fn name_change(change: Compared) -> v1::Change {
    v1::Change { path: change.path.spelled, base: hash_bytes(change.old), hash: hash_bytes(change.new) }
}

/// Also whether checks make sense: the review is open, and fits over prod.
fn overview(store: &Store, review: Review) -> Result<(v1::ShowReviewResponse, bool)> {
    let (index, head) = (&store.index, head(&store.index)?);
    let mut overview = v1::ShowReviewResponse { comments: Threads::new(store, &review).all()?, ..Default::default() };
    match review.state.is_live().then(|| requirements(store, &review, &approvals(index, &review)?)) {
        Some(Err(Error::Refused(Refusal::InvalidPolicy(_, problems)))) => overview.problems = problems,
        requirements => overview.requirements = requirements.transpose()?.unwrap_or_default(),
    }
    let mut can_be_checked = false;
    if review.state == ReviewState::Open {
        let (conflicts, view) = (conflicts(index, &review, head)?, View::of_review(&review, head));
        let message = "prod has changed this script meanwhile; the author can merge that with `argot rebase`";
        overview.problems.extend(conflicts.iter().map(|path| file_problem(path, message.into())));
        overview.problems.extend(policy_faults(store, &review, head)?);
        if view.change(index, POLICY_PATH)?.is_some() {
            overview.warnings = policy::warnings(store, &view)?;
        }
        can_be_checked = conflicts.is_empty();
    }
    overview.review = Some(describe(index, review)?);
    Ok((overview, can_be_checked))
}

fn waits_for(store: &Store, review: &Review, user: &User) -> Result<bool> {
    if let Some(rejection) = rejections(&store.index, review)?.iter().find(|it| it.reviewer == user.name) {
        return Ok(rejection.digest != review.digest);
    }
    let lacks_user = |requirement: &Requirement| !requirement.met && requirement.candidates.contains(&user.name.0);
    let approvals = policy::Approvals { only_candidate: Some(user.name.clone()), ..approvals(&store.index, review)? };
    match requirements(store, review, &approvals) {
        Err(Error::Refused(Refusal::InvalidPolicy(..))) => Ok(false),
        requirements => Ok(requirements?.iter().any(lacks_user)),
    }
}
