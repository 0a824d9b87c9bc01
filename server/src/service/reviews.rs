//! The `Reviews` service.

use argot_migrations::current::{Action, Cause, Change, Review, ReviewId, ReviewState, User, keys};
use argot_proto::v1::review::State;
use argot_proto::v1::reviews_server::Reviews;
use argot_proto::v1::{self, Problem};
use futures_util::{StreamExt, TryStreamExt, stream};
use tonic::{Request, Response};

use super::pages::{Replies, each, paged};
use super::{Reply, Service, admit, hash_bytes};
use crate::access::Access;
use crate::error::{Error, Result, blocking};
use crate::limits::MAX_ATTEMPTS;
use crate::links::check_review;
use crate::machine::{Outcome, Refusal, approvers, check_promotable, conflicts, find_review};
use crate::staging::Staging;
use crate::store::{Index, Store};
use crate::units::{Units, broken, file_problem};
use crate::view::{has_stood_in_prod, head};
use crate::{diff, names};

#[tonic::async_trait]
impl Reviews for Service {
    type ShowReviewStream = Replies<v1::ShowReviewResponse>;
    type ListReviewsStream = Replies<v1::Review>;

    async fn open_review(&self, request: Request<v1::OpenReviewRequest>) -> Reply<v1::Review> {
        let (caller, request) = admit(request, Access::Contribute)?;
        let action = Action::OpenReview {
            title: names::title(&request.title)?,
            database: names::database(caller.name.clone(), &request.database)?.name,
            selection: names::selection(&request.paths)?,
        };
        self.change_review(&caller, action).await
    }

    async fn update_review(&self, request: Request<v1::UpdateReviewRequest>) -> Reply<v1::Review> {
        let (caller, request) = admit(request, Access::Contribute)?;
        let action = Action::UpdateReview {
            review: ReviewId(request.number),
            title: (!request.title.is_empty()).then(|| names::title(&request.title)).transpose()?,
            selection: names::selection(&request.paths)?,
        };
        self.change_review(&caller, action).await
    }

    async fn show_review(&self, request: Request<v1::ShowReviewRequest>) -> Reply<Self::ShowReviewStream> {
        let (caller, request) = admit(request, Access::ReadDrafts)?;
        let review = find_review(self.index(), ReviewId(request.number))?;
        let (units, checked) = (self.units.clone(), review.clone());
        let mut problems = blocking(move || obstacles(&units, &checked)).await?;
        let mut summary = Some(describe(self.index(), review.clone())?);

        let (store, changes) = (self.store.clone(), self.index().scan(&keys::frozen(review.id, review.version)));
        let pages = paged(changes.map(move |change| describe_change(&store, change?)), move |diffs| {
            Some(v1::ShowReviewResponse { review: summary.take(), problems: std::mem::take(&mut problems), diffs })
        });
        let this = self.clone();
        let shown = stream::once(async move { Ok(this.record_shown(&caller, &review).await.map(|()| None)?) });
        Ok(Response::new(pages.chain(shown).try_filter_map(|page| async { Ok(page) }).boxed()))
    }

    async fn list_reviews(&self, request: Request<v1::ListReviewsRequest>) -> Reply<Self::ListReviewsStream> {
        let (_, request) = admit(request, Access::ReadDrafts)?;
        let (store, index) = (self.store.clone(), self.index());
        Ok(Response::new(if request.all {
            each(index.scan(&keys::reviews()).map(move |review| describe(&store.index, review?)))
        } else {
            each(
                index
                    .scan(&keys::open_reviews())
                    .map(move |id| describe(&store.index, find_review(&store.index, id?)?)),
            )
        }))
    }

    async fn approve_review(&self, request: Request<v1::ApproveReviewRequest>) -> Reply<v1::Review> {
        let (caller, request) = admit(request, Access::Approve)?;
        let (review, digest) = (ReviewId(request.number), names::optional_hash(&request.digest)?);
        self.change_review(&caller, Action::ApproveReview { review, digest }).await
    }

    async fn promote_review(&self, request: Request<v1::PromoteReviewRequest>) -> Reply<v1::Review> {
        let (caller, request) = admit(request, Access::Contribute)?;
        for _ in 0..MAX_ATTEMPTS {
            match self.try_promote(&caller, ReviewId(request.number)).await {
                Err(Error::Refused(Refusal::StaleCheck)) => {}
                outcome => return self.reply(outcome?),
            }
        }
        Err(Error::Overtaken.into())
    }

    async fn close_review(&self, request: Request<v1::CloseReviewRequest>) -> Reply<v1::Review> {
        let (caller, request) = admit(request, Access::Contribute)?;
        self.change_review(&caller, Action::CloseReview { review: ReviewId(request.number) }).await
    }
}

impl Service {
    async fn change_review(&self, caller: &User, action: Action) -> Reply<v1::Review> {
        self.reply(self.cluster.propose(&caller.name, Vec::new(), action).await?)
    }

    fn reply(&self, outcome: Outcome) -> Reply<v1::Review> {
        match outcome {
            Outcome::Review(review) => Ok(Response::new(describe(self.index(), review)?)),
            outcome => Err(outcome.unexpected().into()),
        }
    }

    async fn record_shown(&self, caller: &User, review: &Review) -> Result<()> {
        let matters = review.state == ReviewState::Open && Access::Approve.check(caller).is_ok();
        if matters && self.index().get(&keys::shown(review.id, &caller.name))? != Some(review.version) {
            let action = Action::ShowReview { review: review.id, version: review.version };
            self.cluster.propose(&caller.name, Vec::new(), action).await?;
        }
        Ok(())
    }

    async fn try_promote(&self, caller: &User, review: ReviewId) -> Result<Outcome> {
        let units = self.units.clone();
        let error = match blocking(move || prepare_promotion(&units, review)).await {
            Ok((staging, action)) => return staging.publish(&self.cluster, &caller.name, action).await,
            Err(error) => error,
        };
        let cause = match &error {
            Error::Refused(refusal) => refusal.cause(),
            Error::Broken(_) => Some(Cause::BrokenLink),
            _ => None,
        };
        if let Some(cause) = cause {
            self.cluster.propose(&caller.name, Vec::new(), Action::RefusePromotion { review, cause }).await?;
        }
        Err(error)
    }
}

fn prepare_promotion(units: &Units, id: ReviewId) -> Result<(Staging, Action)> {
    let checked_against = head(&units.store.index)?;
    let review = check_promotable(&units.store.index, id, checked_against)?;
    let verdict = check_review(units, &review, checked_against)?;
    if !verdict.problems.is_empty() {
        let summary = format!("review {id} would leave broken links in prod; mend them, push, and update the review:");
        return Err(broken(&summary, &verdict.problems));
    }
    let mut staging = Staging::default();
    let links = staging.list(verdict.links);
    Ok((staging, Action::Promote { review: id, version: review.version, checked_against, links }))
}

/// What would stop the review's promotion now, approvals aside.
fn obstacles(units: &Units, review: &Review) -> Result<Vec<Problem>> {
    if review.state != ReviewState::Open {
        return Ok(Vec::new());
    }
    let head = head(&units.store.index)?;
    let conflicts = conflicts(&units.store.index, review, head)?;
    if conflicts.is_empty() {
        return Ok(check_review(units, review, head)?.problems);
    }
    let message = "prod has changed this script meanwhile; pull prod's version, and make the edit again";
    Ok(conflicts.iter().map(|path| file_problem(path, message.into())).collect())
}

fn describe(index: &Index, review: Review) -> Result<v1::Review> {
    let (state, revision) = match review.state {
        ReviewState::Open => (State::Open, 0),
        ReviewState::Promoted(revision) => (State::Promoted, revision.0),
        ReviewState::Closed => (State::Closed, 0),
    };
    Ok(v1::Review {
        number: review.id.0,
        approvers: approvers(index, &review)?.into_iter().map(|name| name.0).collect(),
        title: review.title,
        database: review.database.to_string(),
        author: review.database.owner.0,
        state: state.into(),
        version: review.version.0,
        digest: hash_bytes(review.digest),
        changes: review.changes,
        revision,
        opened_unix_ms: review.opened_unix_ms,
        updated_unix_ms: review.updated_unix_ms,
    })
}

fn describe_change(store: &Store, change: Change) -> Result<v1::Diff> {
    let old = match change.base {
        // A base that never stood in prod is a conflict, which the review's problems show.
        Some(base) if has_stood_in_prod(&store.index, &change.path.key, base)? => store.source(base)?,
        _ => String::new(),
    };
    let new = change.hash().map(|hash| store.source(hash)).transpose()?.unwrap_or_default();
    let (base, hash) = (hash_bytes(change.base), hash_bytes(change.hash()));
    Ok(v1::Diff { change: Some(v1::Change { path: change.path.spelled, base, hash }), hunks: diff::hunks(&old, &new) })
}
