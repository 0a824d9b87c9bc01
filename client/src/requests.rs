//! The requests that involve no folder and no cache: users, reviews, and reading a database.

use argot_proto::v1::read_request::Content;
use argot_proto::v1::{self, Diff, Problem, Review, Role, Script, User, WhoAmIResponse};
use argot_vm::ScriptPath;
use bytes::Bytes;
use tonic::{Code, Response, Streaming};

use crate::{Client, Database, Error, Target};

/// A review as a reviewer sees it.
pub struct ShownReview {
    pub review: Review,
    /// What would stop its promotion now, approvals aside.
    pub problems: Vec<Problem>,
    pub diffs: Vec<Diff>,
}

impl Client {
    pub fn who_am_i(&self) -> Result<WhoAmIResponse, Error> {
        self.read(async |session| Ok(session.users().who_am_i(v1::WhoAmIRequest {}).await?.into_inner()))
    }

    /// Gives the new user's token, which cannot be had again.
    pub fn add_user(&self, name: &str, role: Role) -> Result<String, Error> {
        let request = v1::AddUserRequest { name: name.into(), role: role.into() };
        self.write(async |session| Ok(session.users().add_user(request).await?.into_inner().token))
    }

    pub fn users(&self) -> Result<Vec<User>, Error> {
        self.read(async |session| Ok(session.users().list_users(v1::ListUsersRequest {}).await?.into_inner().users))
    }

    pub fn disable_user(&self, name: &str) -> Result<User, Error> {
        let request = v1::DisableUserRequest { name: name.into() };
        self.write(async |session| Ok(session.users().disable_user(request).await?.into_inner()))
    }

    /// The scripts at or under `paths`, or all of them, without their sources. With `changes_only`, just those that the
    /// database lays over prod.
    pub fn list(&self, database: &Database, paths: &[ScriptPath], changes_only: bool) -> Result<Vec<Script>, Error> {
        let (target, paths, content) = (database.to_string(), spellings(paths), Content::None.into());
        let request = v1::ReadRequest { target, paths, content, changes_only };
        let messages = self.read(async |session| collect(session.scripts().read(request.clone()).await?).await)?;
        Ok(messages.into_iter().flat_map(|message| message.scripts).collect())
    }

    /// A script's source, byte for byte as it was pushed.
    pub fn source(&self, target: &Target) -> Result<String, Error> {
        let listed = self.list(&target.database, std::slice::from_ref(&target.script), false)?;
        let is_wanted = |script: &Script| ScriptPath::parse(&script.path).is_ok_and(|path| path == target.script);
        let script = listed.into_iter().find(is_wanted).ok_or_else(|| Error::Refused {
            code: Code::NotFound,
            message: format!("{target} is a folder; `argot ls {target}` lists its scripts"),
        })?;
        self.fetch_source(&script.path, &script.hash)
    }

    /// Proposes the changes at or under `paths`, or all of them, from the caller's default or named database.
    pub fn open_review(&self, title: &str, database: Option<&str>, paths: &[ScriptPath]) -> Result<Review, Error> {
        let database = database.unwrap_or_default().into();
        let request = v1::OpenReviewRequest { title: title.into(), database, paths: spellings(paths) };
        self.write(async |session| Ok(session.reviews().open_review(request).await?.into_inner()))
    }

    /// Freezes the changes again. Without a title or paths, the review keeps those that it has.
    pub fn update_review(&self, number: u64, title: Option<&str>, paths: &[ScriptPath]) -> Result<Review, Error> {
        let title = title.unwrap_or_default().into();
        let request = v1::UpdateReviewRequest { number, title, paths: spellings(paths) };
        self.write(async |session| Ok(session.reviews().update_review(request).await?.into_inner()))
    }

    /// The server notes that the caller has seen this version.
    pub fn show_review(&self, number: u64) -> Result<ShownReview, Error> {
        let request = v1::ShowReviewRequest { number };
        let mut messages = self.read(async |session| collect(session.reviews().show_review(request).await?).await)?;
        let review = messages.first_mut().and_then(|first| first.review.take());
        let review = review.ok_or_else(|| Error::BadAnswer("it holds no review".into()))?;
        let problems = std::mem::take(&mut messages[0].problems);
        Ok(ShownReview { review, problems, diffs: messages.into_iter().flat_map(|message| message.diffs).collect() })
    }

    /// The open reviews, or `all`, newest first.
    pub fn reviews(&self, all: bool) -> Result<Vec<Review>, Error> {
        self.read(async |session| collect(session.reviews().list_reviews(v1::ListReviewsRequest { all }).await?).await)
    }

    /// Approves the content with this digest, or else the one that the caller was last shown.
    pub fn approve_review(&self, number: u64, digest: Option<[u8; 32]>) -> Result<Review, Error> {
        let request = v1::ApproveReviewRequest { number, digest: digest.map(Bytes::from_owner).unwrap_or_default() };
        self.write(async |session| Ok(session.reviews().approve_review(request).await?.into_inner()))
    }

    pub fn promote_review(&self, number: u64) -> Result<Review, Error> {
        let request = v1::PromoteReviewRequest { number };
        self.write(async |session| Ok(session.reviews().promote_review(request).await?.into_inner()))
    }

    pub fn close_review(&self, number: u64) -> Result<Review, Error> {
        let request = v1::CloseReviewRequest { number };
        self.write(async |session| Ok(session.reviews().close_review(request).await?.into_inner()))
    }
}

fn spellings(paths: &[ScriptPath]) -> Vec<String> {
    paths.iter().map(ScriptPath::to_string).collect()
}

async fn collect<T>(response: Response<Streaming<T>>) -> Result<Vec<T>, Error> {
    let (mut stream, mut messages) = (response.into_inner(), Vec::new());
    while let Some(message) = stream.message().await? {
        messages.push(message);
    }
    Ok(messages)
}
