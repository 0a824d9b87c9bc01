//! The `Reviews` service.

use argot_migrations::current::{
    Action, CommentId, Outcome, Place, Review, ReviewId, ReviewVersion, Revision, User, keys,
};
use argot_proto::v1;
use argot_proto::v1::reviews_server::Reviews;
use futures_util::{StreamExt, TryStreamExt, stream};
use tonic::{Request, Response};

use super::pages::{Replies, each, paged};
use super::review_reads::{describe, describe_change};
use super::{Reply, Service, admit, readable_target};
use crate::access::Access;
use crate::comments::Threads;
use crate::error::{Error, Result, blocking};
use crate::machine::{Refusal, find_review, review_of, unexpected};
use crate::policy::{self, Approvals, Policy};
use crate::view::View;
use crate::{names, versions};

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
        self.freeze(&caller, action).await
    }

    async fn update_review(&self, request: Request<v1::UpdateReviewRequest>) -> Reply<v1::Review> {
        let (caller, request) = admit(request, Access::Contribute)?;
        let action = Action::UpdateReview {
            review: ReviewId(request.number),
            title: (!request.title.is_empty()).then(|| names::title(&request.title)).transpose()?,
            selection: names::selection(&request.paths)?,
        };
        self.freeze(&caller, action).await
    }

    async fn show_review(&self, request: Request<v1::ShowReviewRequest>) -> Reply<Self::ShowReviewStream> {
        let (caller, request) = admit(request, Access::ReadDrafts)?;
        let review = find_review(self.index(), ReviewId(request.number))?;
        let mut overview = self.overview(&caller, &review).await?;
        if request.summary_only {
            return Ok(Response::new(stream::iter([Ok(overview)]).boxed()));
        }
        let looks_back = request.since_last_look && overview.last_shown_version < review.version.0;
        overview.since_version = if looks_back { overview.last_shown_version } else { request.since_version };
        let since = (overview.since_version > 0).then_some(ReviewVersion(overview.since_version));
        let (store, compared) = (self.store.clone(), review.clone());
        let changes = blocking(move || versions::changes(&store.index, &compared, since)).await?;
        let (store, this) = (self.store.clone(), self.clone());
        let diffs = changes.into_iter().map(move |change| describe_change(&store, change));
        let pages = paged(diffs, move |diffs| Some(v1::ShowReviewResponse { diffs, ..std::mem::take(&mut overview) }));
        let shown = stream::once(async move { Ok(this.record_shown(&caller, &review, since).await.map(|()| None)?) });
        Ok(Response::new(pages.chain(shown).try_filter_map(|page| async { Ok(page) }).boxed()))
    }

    async fn list_reviews(&self, request: Request<v1::ListReviewsRequest>) -> Reply<Self::ListReviewsStream> {
        let (caller, request) = admit(request, Access::ReadDrafts)?;
        Ok(Response::new(each(self.reviews(caller, request))))
    }

    async fn add_comment(&self, request: Request<v1::AddCommentRequest>) -> Reply<v1::Comment> {
        let (caller, request) = admit(request, Access::Contribute)?;
        let review = find_review(self.index(), ReviewId(request.number))?;
        let version = match request.version {
            0 => self.index().get(&keys::shown(review.id, &caller.name))?.unwrap_or(review.version),
            version => versions::existing(&review, ReviewVersion(version))?,
        };
        let reply_to = (request.reply_to > 0).then_some(CommentId(request.reply_to));
        let place = match request.place {
            Some(_) if reply_to.is_some() => {
                return Err(Error::BadInput("a reply stands where its thread does; give no line".into()).into());
            }
            Some(v1::Place { path, line, in_base }) => {
                let place = Place { path: names::path(&path)?, line, in_base };
                Some(self.in_threads(&review, move |threads| threads.locate(version, place)).await?)
            }
            None => None,
        };
        let text = names::prose("a comment", &request.text)?;
        let action = Action::Comment { review: review.id, version, place, reply_to, text };
        match self.cluster.propose(&caller.name, Vec::new(), action).await? {
            Outcome::Comment(comment) => Ok(Response::new(self.in_threads(&review, |it| it.describe(comment)).await?)),
            outcome => Err(unexpected(outcome).into()),
        }
    }

    async fn approve_review(&self, request: Request<v1::ApproveReviewRequest>) -> Reply<v1::Review> {
        // Here and for a dismissal the state machine checks the role, so that a refusal is on record.
        let (caller, request) = admit(request, Access::ReadDrafts)?;
        let (review, digest) = (ReviewId(request.number), names::optional_hash(&request.digest)?);
        self.reply(self.change(&caller, Action::ApproveReview { review, digest }).await?)
    }

    async fn reject_review(&self, request: Request<v1::RejectReviewRequest>) -> Reply<v1::Review> {
        let (caller, request) = admit(request, Access::Approve)?;
        let reason = match request.reason.trim() {
            "" => "none was given".into(),
            reason => names::prose("a reason", reason)?,
        };
        self.reply(self.change(&caller, Action::RejectReview { review: ReviewId(request.number), reason }).await?)
    }

    async fn lift_rejection(&self, request: Request<v1::LiftRejectionRequest>) -> Reply<v1::Review> {
        let (caller, request) = admit(request, Access::ReadDrafts)?;
        let reviewer =
            if request.reviewer.is_empty() { caller.name.clone() } else { names::user_name(&request.reviewer)? };
        let reason = match reviewer == caller.name && request.reason.trim().is_empty() {
            true => String::new(),
            false => names::prose("the reason for a dismissal", &request.reason)?,
        };
        let action = Action::LiftRejection { review: ReviewId(request.number), reviewer, reason };
        self.reply(self.change(&caller, action).await?)
    }

    async fn promote_review(&self, request: Request<v1::PromoteReviewRequest>) -> Reply<v1::Review> {
        let (caller, request) = admit(request, Access::Contribute)?;
        self.reply(self.promote(&caller, ReviewId(request.number)).await?)
    }

    async fn close_review(&self, request: Request<v1::CloseReviewRequest>) -> Reply<v1::Review> {
        let (caller, request) = admit(request, Access::Contribute)?;
        let review = self.change(&caller, Action::CloseReview { review: ReviewId(request.number) }).await?;
        self.checks.forget(review.id);
        self.reply(review)
    }

    async fn roll_back(&self, request: Request<v1::RollBackRequest>) -> Reply<v1::Review> {
        let (caller, request) = admit(request, Access::Contribute)?;
        let (to, selection) = (Revision(request.to_revision), names::selection(&request.paths)?);
        let title = match (request.message.trim(), request.at_once) {
            ("", true) => return Err(Error::BadInput("a rollback at once needs a reason; give one".into()).into()),
            ("", false) => format!("Roll back to revision {}", to.0),
            (message, _) => names::title(message)?,
        };
        let action = Action::RollBack { reason: request.at_once.then(|| title.clone()), title, to, selection };
        if !request.at_once {
            return self.freeze(&caller, action).await;
        }
        let review = self.change(&caller, action).await?.id;
        match self.promote(&caller, review).await {
            Ok(promoted) => self.reply(promoted),
            // The promotion may yet be made.
            Err(error @ Error::Unavailable(_)) => Err(error.into()),
            Err(error) => Err(self.change(&caller, Action::CloseReview { review }).await.map(|_| error)?.into()),
        }
    }

    async fn show_policy(&self, request: Request<v1::ShowPolicyRequest>) -> Reply<v1::ShowPolicyResponse> {
        let (caller, request) = admit(request, Access::ReadDrafts)?;
        let (store, target) = (self.store.clone(), readable_target(&request.target, &caller)?);
        let paths = names::selection(&request.paths)
            .and(Ok(&request.paths))?
            .iter()
            .map(|path| path.trim_end_matches('/'))
            // Each may be a script or a folder.
            .flat_map(|path| [names::path(path), names::path(&format!("{path}/*"))])
            .collect::<Result<Vec<_>>>()?;
        let show = move || {
            let (index, view) = (&store.index, View::of(&store.index, &target)?);
            let invalid = |problems| Refusal::InvalidPolicy(format!("the policy of {target}"), problems);
            let policy = Policy::of(&store, &view)?.map_err(invalid)?;
            let (requirements, warnings) = match paths.is_empty() {
                true => (policy.all_requirements(index)?, policy::warnings(&store, &view)?),
                false => (policy.requirements(index, &paths, &Approvals::default())?, Vec::new()),
            };
            let rollback_users = policy.rollback_users().iter().map(|name| name.0.clone()).collect();
            Ok(v1::ShowPolicyResponse { requirements, rollback_users, warnings })
        };
        Ok(Response::new(blocking(show).await?))
    }
}

impl Service {
    async fn change(&self, caller: &User, action: Action) -> Result<Review> {
        let objects = match action {
            Action::ApproveReview { .. } | Action::LiftRejection { .. } | Action::RollBack { .. } => {
                policy::object(&self.store, &View::of(self.index(), &names::Target::Prod)?)?.into_iter().collect()
            }
            _ => Vec::new(),
        };
        review_of(self.cluster.propose(&caller.name, objects, action).await?)
    }

    /// Takes an action that gives a review new content, and starts its checks.
    async fn freeze(&self, caller: &User, action: Action) -> Reply<v1::Review> {
        let review = self.change(caller, action).await?;
        self.checks.start(&review);
        self.reply(review)
    }

    fn reply(&self, review: Review) -> Reply<v1::Review> {
        Ok(Response::new(describe(self.index(), review)?))
    }

    async fn in_threads<T: Send + 'static>(
        &self,
        review: &Review,
        read: impl FnOnce(&mut Threads) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (store, review) = (self.store.clone(), review.clone());
        blocking(move || read(&mut Threads::new(&store, &review))).await
    }
}
