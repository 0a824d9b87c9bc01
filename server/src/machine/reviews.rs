//! A review's life before promotion: its versions, each a frozen set of changes, and its comments.

use std::collections::BTreeMap;

use argot_migrations::current::*;

use super::{Refusal, Step, find_user, rejections};
use crate::access::Access;
use crate::error::Result;
use crate::limits::{MAX_CHANGES, MAX_COMMENTS};
use crate::store::Index;

pub fn find_review(index: &Index, id: ReviewId) -> Result<Review> {
    Ok(index.get(&keys::review(id))?.ok_or(Refusal::NoSuchReview(id))?)
}

pub(super) fn find_open_review(index: &Index, id: ReviewId) -> Result<Review> {
    let review = find_live_review(index, id)?;
    review.state.revision().map_or(Ok(review), |revision| Err(Refusal::Promoted(id, revision).into()))
}

/// One that reviewers can still approve and reject.
pub(super) fn find_live_review(index: &Index, id: ReviewId) -> Result<Review> {
    let review = find_review(index, id)?;
    match review.state {
        ReviewState::Open | ReviewState::FollowUp(_) => Ok(review),
        ReviewState::Promoted(revision) => Err(Refusal::Promoted(id, revision).into()),
        ReviewState::Closed => Err(Refusal::Closed(id).into()),
    }
}

pub(super) fn paths(index: &Index, review: &Review) -> Result<Vec<Path>> {
    index.scan(&keys::frozen(review.id, review.version)).map(|change| Ok(change?.path)).collect()
}

pub(super) const FIRST_VERSION: ReviewVersion = ReviewVersion(1);

impl Step<'_> {
    pub(super) fn open_review(&mut self, title: &str, database: Database, selection: &[String]) -> Result<Review> {
        let changes = self.select(&database, selection, Unmatched::Refuse)?;
        let review = self.new_review(title, database, &changes)?;
        self.record_contributors(review.id, &changes)?;
        self.freeze(review, &changes, selection)
    }

    pub(super) fn new_review(&mut self, title: &str, database: Database, changes: &[Change]) -> Result<Review> {
        let review = Review {
            id: ReviewId(self.index.first(&keys::reviews())?.map_or(1, |last| last.id.0 + 1)),
            title: title.to_owned(),
            database,
            state: ReviewState::Open,
            version: FIRST_VERSION,
            digest: Digest::of(changes),
            changes: changes.len() as u32,
            opened_unix_ms: self.command.at_unix_ms,
            updated_unix_ms: self.command.at_unix_ms,
        };
        self.batch.together.put(&keys::open_review(review.id), &review.id);
        Ok(review)
    }

    pub(super) fn update_review(&mut self, id: ReviewId, title: Option<&str>, selection: &[String]) -> Result<Review> {
        let mut review = find_open_review(self.index, id)?;
        self.check_author(&review)?;
        if self.index.get(&keys::rollback(id))?.is_some() {
            return Err(Refusal::UpdatingRollback(id).into());
        }
        let earlier = self.index.scan(&keys::selection(id)).collect::<Result<Vec<_>>>()?;
        earlier.iter().for_each(|key| self.batch.together.remove(&keys::selection(id).name(key)));
        let (selection, unmatched) =
            if selection.is_empty() { (&earlier[..], Unmatched::Skip) } else { (selection, Unmatched::Refuse) };
        let changes = self.select(&review.database, selection, unmatched)?;
        let digest = Digest::of(&changes);
        if digest != review.digest {
            let updated = Review { digest, ..review.clone() };
            rejections(self.index, &review)?.iter().for_each(|rejection| self.put_rejection(&updated, rejection));
            (review.version, review.digest) = (ReviewVersion(review.version.0 + 1), digest);
            review.changes = changes.len() as u32;
        }
        review.title = title.map_or(review.title, str::to_owned);
        review.updated_unix_ms = self.command.at_unix_ms;
        self.record_contributors(id, &changes)?;
        self.freeze(review, &changes, selection)
    }

    pub(super) fn show_review(&mut self, id: ReviewId, version: ReviewVersion) {
        self.batch.together.put(&keys::shown(id, &self.command.actor), &version);
    }

    /// A reply takes the version and place of its thread.
    pub(super) fn comment(&mut self, id: ReviewId, mut comment: Comment) -> Result<Comment> {
        find_review(self.index, id)?;
        if let Some(answered) = comment.reply_to {
            let answered = self.index.get(&keys::comment(id, answered))?.ok_or(Refusal::NoSuchComment(id, answered))?;
            (comment.version, comment.place) = (answered.version, answered.place);
            comment.reply_to = answered.reply_to.or(Some(answered.id));
        }
        comment.id = CommentId(self.index.first(&keys::comments(id))?.map_or(1, |last| last.id.0 + 1));
        if comment.id.0 > MAX_COMMENTS {
            return Err(Refusal::TooManyComments.into());
        }
        self.batch.together.put(&keys::comment(id, comment.id), &comment);
        Ok(comment)
    }

    pub(super) fn close_review(&mut self, id: ReviewId) -> Result<Review> {
        let review = find_open_review(self.index, id)?;
        if Access::Approve.check(&find_user(self.index, &self.command.actor)?).is_err() {
            self.check_author(&review)?;
        }
        self.audit(Event::ReviewClosed { review: id })?;
        Ok(self.set_state(review, ReviewState::Closed))
    }

    pub(super) fn set_state(&mut self, review: Review, state: ReviewState) -> Review {
        let review = Review { state, updated_unix_ms: self.command.at_unix_ms, ..review };
        self.batch.together.put(&keys::review(review.id), &review);
        if !state.is_live() {
            self.batch.together.remove(&keys::open_review(review.id));
        }
        review
    }

    fn check_author(&self, review: &Review) -> Result<(), Refusal> {
        let author = &review.database.owner;
        if *author == self.command.actor { Ok(()) } else { Err(Refusal::NotAuthor(review.id, author.clone())) }
    }

    /// The database's changes at the selected scripts and folders, or all of them, in order.
    fn select(&self, database: &Database, selection: &[String], unmatched: Unmatched) -> Result<Vec<Change>> {
        let (overlay, mut changes) = (keys::overlay(database), BTreeMap::new());
        let mut add = |within: Option<&str>| -> Result<usize> {
            let mut count = 0;
            for change in self.index.scan_within(&overlay, within) {
                let change = change?;
                changes.insert(change.path.key.clone(), change);
                if changes.len() > MAX_CHANGES {
                    return Err(Refusal::TooManyChanges.into());
                }
                count += 1;
            }
            Ok(count)
        };
        if selection.is_empty() {
            add(None)?;
        }
        for key in selection {
            if add(Some(key))? == 0 && unmatched == Unmatched::Refuse {
                return Err(Refusal::NothingAt(database.clone(), key.clone()).into());
            }
        }
        if changes.is_empty() {
            return Err(Refusal::NothingToReview(database.clone()).into());
        }
        Ok(changes.into_values().collect())
    }

    pub(super) fn freeze(&mut self, review: Review, changes: &[Change], selection: &[String]) -> Result<Review> {
        let Review { id, version, digest, .. } = review;
        let frozen = keys::frozen(id, version);
        changes.iter().for_each(|change| self.batch.ahead.put(&frozen.name(&change.path.key), change));
        selection.iter().for_each(|key| self.batch.together.put(&keys::selection(id).name(key), key));
        self.batch.together.put(&keys::review(id), &review);
        self.audit(Event::ReviewFrozen { review: id, version, digest, title: review.title.clone() })?;
        Ok(review)
    }
}

/// What to do about a selected path at which nothing is changed.
#[derive(Clone, Copy, PartialEq)]
enum Unmatched {
    Refuse,
    Skip,
}
