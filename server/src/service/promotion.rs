//! Takes a review through its checks to the command that promotes it, and again if prod moves under them.

use std::time::Duration;

use argot_migrations::current::{Action, Cause, Outcome, Review, ReviewId, User};

use super::Service;
use crate::checks::{Passed, Scope};
use crate::error::{Error, Result, blocking};
use crate::limits::MAX_ATTEMPTS;
use crate::machine::{Promotable, Refusal, Warrant, check_promotable, review_of};
use crate::policy;
use crate::staging::Staging;
use crate::view::View;

impl Service {
    pub(super) async fn promote(&self, caller: &User, id: ReviewId) -> Result<Review> {
        let (mut _turn, began_at) = (None, self.store.next_entry()?);
        for attempt in 0..MAX_ATTEMPTS {
            let (review, scope, passed) = match self.pass_gate(caller, id).await {
                Ok(passed) => passed,
                Err(_) if attempt == 0 && self.catches_up_from(began_at).await? => continue,
                Err(error) => return self.put_on_record(caller, id, error).await,
            };
            let (mut staging, after) = (Staging::default(), View::of_review(&review, passed.revision));
            let before = policy::object(&self.store, &View { layer: None, ..after })?;
            let after =
                policy::object(&self.store, &after)?.filter(|it| before.as_ref().is_none_or(|old| old.hash != it.hash));
            before.into_iter().chain(after).for_each(|policy| staging.add(policy));
            let (checked_against, links) = (passed.revision, staging.list(passed.links));
            let action = Action::Promote { review: id, version: review.version, checked_against, links };
            match staging.publish(&self.cluster, &caller.name, action).await {
                // A rollback at once waits for nobody's tests.
                Err(Error::Refused(Refusal::StaleCheck)) if _turn.is_some() || scope == Scope::Links => {}
                Err(Error::Refused(Refusal::StaleCheck)) => _turn = Some(self.retrying.lock().await),
                outcome => {
                    let review = review_of(outcome?)?;
                    self.checks.forget(id);
                    tracing::info!(review = id.0, user = caller.name.0, title = review.title, "promoted a review");
                    return Ok(review);
                }
            }
        }
        Err(Error::Overtaken)
    }

    /// Whether this node was behind, as it may be when a promotion begins.
    async fn catches_up_from(&self, entry: u64) -> Result<bool> {
        self.cluster.catch_up(Duration::ZERO).await?;
        Ok(self.store.next_entry()? > entry)
    }

    /// The state machine judges again; this spares the checks of a review that it would refuse.
    async fn pass_gate(&self, caller: &User, id: ReviewId) -> Result<(Review, Scope, Passed)> {
        let (store, promoter) = (self.store.clone(), caller.name.clone());
        let Promotable { review, warrant } = blocking(move || check_promotable(&store, id, &promoter)).await?;
        let scope = match warrant {
            Warrant::Approvers(_) => Scope::All,
            Warrant::RollbackAtOnce { .. } => Scope::Links,
        };
        let passed = self.checks.pass(&review, scope).await?;
        Ok((review, scope, passed))
    }

    /// Gives the error back, unless it is an earlier attempt of this very request that promoted the review.
    async fn put_on_record(&self, caller: &User, review: ReviewId, error: Error) -> Result<Review> {
        let cause = match &error {
            Error::Refused(refusal) => refusal.cause(),
            Error::Broken(_) => Some(Cause::BrokenLink),
            Error::FailedTests(_) => Some(Cause::FailedTest),
            _ => None,
        };
        let Some(cause) = cause else { return Err(error) };
        match self.cluster.propose(&caller.name, Vec::new(), Action::RefusePromotion { review, cause }).await? {
            Outcome::Review(promoted) => Ok(promoted),
            _ => Err(error),
        }
    }
}
