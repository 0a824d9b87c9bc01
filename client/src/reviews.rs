//! The requests that take a change through review to prod.

use argot_proto::v1::{self, Review};
use argot_vm::ScriptPath;
use bytes::Bytes;

use crate::requests::{collect, spellings};
use crate::{Client, Database, Error};

impl Client {
    /// Proposes the changes at or under `paths`, or all of them, from the caller's default or named database.
    pub fn open_review(&self, title: &str, database: Option<&str>, paths: &[ScriptPath]) -> Result<Review, Error> {
        let database = database.unwrap_or_default().into();
        let request = v1::OpenReviewRequest { title: title.into(), database, paths: spellings(paths) };
        self.write(async |session| Ok(session.reviews().open_review(request.clone()).await?.into_inner()))
    }

    /// Freezes the changes again. Without a title or paths, the review keeps those that it has.
    pub fn update_review(&self, number: u64, title: Option<&str>, paths: &[ScriptPath]) -> Result<Review, Error> {
        let title = title.unwrap_or_default().into();
        let request = v1::UpdateReviewRequest { number, title, paths: spellings(paths) };
        self.write(async |session| Ok(session.reviews().update_review(request.clone()).await?.into_inner()))
    }

    /// With all of its diffs. Unless only the summary is asked for, the server notes that the caller has seen them.
    pub fn show_review(&self, request: v1::ShowReviewRequest) -> Result<v1::ShowReviewResponse, Error> {
        let messages = self.read(async |session| collect(session.reviews().show_review(request).await?).await)?;
        let shown = messages.into_iter().reduce(|mut first, next| {
            first.diffs.extend(next.diffs);
            first
        });
        shown.ok_or_else(|| Error::BadAnswer("it holds no review".into()))
    }

    /// Newest first.
    pub fn reviews(&self, request: v1::ListReviewsRequest) -> Result<Vec<Review>, Error> {
        self.read(async |session| collect(session.reviews().list_reviews(request).await?).await)
    }

    pub fn add_comment(&self, request: v1::AddCommentRequest) -> Result<v1::Comment, Error> {
        self.write(async |session| Ok(session.reviews().add_comment(request.clone()).await?.into_inner()))
    }

    pub fn reject_review(&self, number: u64, reason: &str) -> Result<Review, Error> {
        let request = v1::RejectReviewRequest { number, reason: reason.into() };
        self.write(async |session| Ok(session.reviews().reject_review(request.clone()).await?.into_inner()))
    }

    /// Ends the caller's own rejection, or dismisses that of a `reviewer`, which needs a reason.
    pub fn lift_rejection(&self, number: u64, reviewer: Option<&str>, reason: &str) -> Result<Review, Error> {
        let request =
            v1::LiftRejectionRequest { number, reviewer: reviewer.unwrap_or_default().into(), reason: reason.into() };
        self.write(async |session| Ok(session.reviews().lift_rejection(request.clone()).await?.into_inner()))
    }

    /// Approves the content with this digest, or else the one that the caller was last shown.
    pub fn approve_review(&self, number: u64, digest: Option<[u8; 32]>) -> Result<Review, Error> {
        let request = v1::ApproveReviewRequest { number, digest: digest.map(Bytes::from_owner).unwrap_or_default() };
        self.write(async |session| Ok(session.reviews().approve_review(request.clone()).await?.into_inner()))
    }

    pub fn promote_review(&self, number: u64) -> Result<Review, Error> {
        let request = v1::PromoteReviewRequest { number };
        self.write(async |session| Ok(session.reviews().promote_review(request).await?.into_inner()))
    }

    pub fn close_review(&self, number: u64) -> Result<Review, Error> {
        let request = v1::CloseReviewRequest { number };
        self.write(async |session| Ok(session.reviews().close_review(request).await?.into_inner()))
    }

    /// Opens a review that restores `paths`, or all of prod, as they were at a revision. `at_once` promotes it too.
    pub fn roll_back(
        &self,
        to_revision: u64,
        paths: &[ScriptPath],
        message: &str,
        at_once: bool,
    ) -> Result<Review, Error> {
        let request = v1::RollBackRequest { to_revision, paths: spellings(paths), message: message.into(), at_once };
        self.write(async |session| Ok(session.reviews().roll_back(request.clone()).await?.into_inner()))
    }

    /// The rules of a database's policy that cover `paths`, or all of them.
    pub fn policy(&self, database: &Database, paths: &[ScriptPath]) -> Result<v1::ShowPolicyResponse, Error> {
        let request = v1::ShowPolicyRequest { target: database.to_string(), paths: spellings(paths) };
        self.read(async |session| Ok(session.reviews().show_policy(request.clone()).await?.into_inner()))
    }
}
