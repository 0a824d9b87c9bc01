//! What a review's forms do. Each is one call of the `Reviews` service, as the signed-in user.

use argot_migrations::current::{Comment, ReviewId, ReviewVersion};
use argot_proto::v1;
use argot_proto::v1::reviews_server::Reviews;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Redirect, Response};
use bytes::Bytes;
use serde::Deserialize;

use super::{Since, Version, threads};
use crate::access::Access;
use crate::comments::Threads;
use crate::error::Error;
use crate::machine::find_review;
use crate::web::failure::Failure;
use crate::web::urls;
use crate::web::visit::{Form, Query, Visit};

type Done = Result<Response, Failure>;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct NewComment {
    text: String,
    reply_to: u32,
    path: Option<String>,
    line: u32,
    in_base: bool,
    version: u32,
}

#[derive(Deserialize)]
pub struct Approval {
    digest: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Verdict {
    reviewer: String,
    reason: String,
}

/// The script sends this once a page is in view, so that no prefetch or link preview counts as a look.
pub async fn seen(visit: Visit, Path(number): Path<u64>, Query(version): Query<Version>, since: Query<Since>) -> Done {
    let review = visit.read(Access::ReadDrafts, move |visit| version.of(visit, number)).await?;
    visit.service.record_shown(&visit.user, &review, since.0.since.map(ReviewVersion)).await?;
    Ok(done(&visit, number))
}

/// Answers the script with the whole thread, so that the page need not be loaded again.
pub async fn comment(visit: Visit, Path(number): Path<u64>, Form(form): Form<NewComment>) -> Done {
    let NewComment { text, reply_to, path, line, in_base, version } = form;
    let place = path.map(|path| v1::Place { path, line, in_base });
    let request = v1::AddCommentRequest { number, text: text.clone(), place, reply_to, version };
    let added =
        visit.service.add_comment(visit.call(request)).await.map_err(|status| Failure::keeping(status, text))?;
    if !visit.wants_fragment {
        return Ok(Redirect::to(&format!("{}/conversation", urls::review(number))).into_response());
    }
    let first = Some(added.get_ref().reply_to).filter(|first| *first > 0).unwrap_or(added.get_ref().number);
    let thread = move |visit: &Visit| {
        let review = find_review(visit.index(), ReviewId(number))?;
        let belongs = |comment: &Comment| comment.reply_to.unwrap_or(comment.id).0 == first;
        let comments = Threads::new(visit.store(), &review).matching(belongs)?;
        Ok(threads::gather(&comments).map(|thread| thread.render(visit, review.id).0).collect::<String>())
    };
    Ok(Html(visit.read(Access::ReadDrafts, thread).await?).into_response())
}

/// The digest is required: without one, the service would approve what the reviewer last saw anywhere.
pub async fn approve(visit: Visit, Path(number): Path<u64>, Form(Approval { digest }): Form<Approval>) -> Done {
    let unnamed = |_| Error::BadInput("an approval names the digest that was shown; reload the page".into());
    let digest = Bytes::copy_from_slice(blake3::Hash::from_hex(digest).map_err(unnamed)?.as_bytes());
    visit.service.approve_review(visit.call(v1::ApproveReviewRequest { number, digest })).await?;
    Ok(done(&visit, number))
}

pub async fn reject(visit: Visit, Path(number): Path<u64>, Form(Verdict { reason, .. }): Form<Verdict>) -> Done {
    let request = v1::RejectReviewRequest { number, reason: reason.clone() };
    visit.service.reject_review(visit.call(request)).await.map_err(|status| Failure::keeping(status, reason))?;
    Ok(done(&visit, number))
}

pub async fn lift(visit: Visit, Path(number): Path<u64>, Form(Verdict { reviewer, reason }): Form<Verdict>) -> Done {
    let request = v1::LiftRejectionRequest { number, reviewer, reason: reason.clone() };
    visit.service.lift_rejection(visit.call(request)).await.map_err(|status| Failure::keeping(status, reason))?;
    Ok(done(&visit, number))
}

pub async fn promote(visit: Visit, Path(number): Path<u64>) -> Done {
    visit.service.promote_review(visit.call(v1::PromoteReviewRequest { number })).await?;
    Ok(done(&visit, number))
}

pub async fn close(visit: Visit, Path(number): Path<u64>) -> Done {
    visit.service.close_review(visit.call(v1::CloseReviewRequest { number })).await?;
    Ok(done(&visit, number))
}

fn done(visit: &Visit, number: u64) -> Response {
    match visit.wants_fragment {
        true => StatusCode::NO_CONTENT.into_response(),
        false => Redirect::to(&urls::review(number)).into_response(),
    }
}
