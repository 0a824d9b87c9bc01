//! Checks a review against prod as it would be after it.

mod links;

use std::sync::Arc;

use argot_migrations::current::{LinkChange, Review, Revision};
use argot_proto::v1::checks::State;
use argot_proto::v1::{self};
pub use links::check_scripts;
use links::{Verdict, check_review};

use crate::error::{Result, blocking};
use crate::units::{Units, broken};
use crate::view::head;

pub struct Checks {
    units: Arc<Units>,
}

/// Which checks a promotion waits for.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    Links,
    All,
}

pub struct Passed {
    pub revision: Revision,
    pub links: Vec<LinkChange>,
}

impl Checks {
    pub fn new(units: Arc<Units>) -> Checks {
        Checks { units }
    }

    pub fn start(&self, _: &Review) {}

    pub async fn status(&self, review: &Review) -> Result<v1::Checks> {
        let (revision, Verdict { problems, .. }) = self.links(review).await?;
        let state = if problems.is_empty() { State::Passed } else { State::Failed };
        Ok(v1::Checks { state: state.into(), revision: revision.0, problems, ..v1::Checks::default() })
    }

    pub async fn pass(&self, review: &Review, _: Scope) -> Result<Passed> {
        let (revision, Verdict { problems, links }) = self.links(review).await?;
        if !problems.is_empty() {
            let summary = format!(
                "review {} would leave broken links in prod; mend them, push, and update the review:",
                review.id
            );
            return Err(broken(&summary, &problems));
        }
        Ok(Passed { revision, links })
    }

    async fn links(&self, review: &Review) -> Result<(Revision, Verdict)> {
        let (units, review) = (self.units.clone(), review.clone());
        blocking(move || {
            let revision = head(&units.store.index)?;
            Ok((revision, check_review(&units, &review, revision)?))
        })
        .await
    }
}
