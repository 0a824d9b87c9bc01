//! A review's two pages, its changes and its conversation, and the parts of them that the script fetches.

mod actions;
mod checks;
mod conversation;
mod gate;
mod heading;
pub mod threads;

use argot_migrations::current::{Comment, Review, ReviewId, ReviewVersion};
use argot_proto::v1;
use axum::Router;
use axum::extract::Path;
use axum::response::Html;
use axum::routing::{get, post};
pub use heading::state_tag;
use heading::{Overview, Tab};
use maud::{Markup, html};
use serde::Deserialize;

use super::diff::{Changes, Choice, File, Window, layout_switch};
use super::failure::Shown;
use super::visit::{Query, Visit};
use super::{App, parts, urls};
use crate::access::Access;
use crate::comments::Threads;
use crate::error::{Error, Result};
use crate::machine::find_review;
use crate::names;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/", get(changes_page))
        .route("/conversation", get(conversation::page))
        .route("/rows", get(rows))
        .route("/checks", get(checks::fragment))
        .route("/seen", post(actions::seen))
        .route("/comment", post(actions::comment))
        .route("/approve", post(actions::approve))
        .route("/reject", post(actions::reject))
        .route("/lift", post(actions::lift))
        .route("/promote", post(actions::promote))
        .route("/close", post(actions::close))
}

/// The version that a page was made from.
#[derive(Deserialize)]
struct Version {
    version: u32,
}

/// The version that a page's diffs start from. None means prod.
#[derive(Deserialize)]
struct Since {
    since: Option<u32>,
}

async fn changes_page(
    visit: Visit,
    Path(number): Path<u64>,
    Query(Since { since }): Query<Since>,
    Query(choice): Query<Choice>,
) -> Shown {
    let overview = Overview::read(&visit, number).await?;
    let page = move |visit: &Visit| {
        let changes = changes(visit, &overview.stored, since, &overview.shown.comments).page(&choice)?;
        let is_new = overview.stored.state.is_live() && overview.shown.last_shown_version < overview.review.version;
        let seen = urls::with(&overview.fragment("seen"), "since", since);
        let content = html! {
            (last_look(&overview, since))
            (changes)
            (threads::template(visit, overview.stored.id))
            @if is_new && visit.may(Access::Approve) { #seen hidden { (parts::form(visit, &seen, html! {})) } }
        };
        let tools = html! { (version_menu(&overview.review, since)) (layout_switch(visit)) };
        Ok(overview.page(visit, Tab::Changes, tools, content))
    };
    Ok(visit.read(Access::ReadDrafts, page).await?)
}

async fn rows(
    visit: Visit,
    Path(number): Path<u64>,
    Query(version): Query<Version>,
    Query(Since { since }): Query<Since>,
    Query(File { path }): Query<File>,
    Query(window): Query<Window>,
) -> Shown {
    let rows = move |visit: &Visit| {
        let (review, key) = (version.of(visit, number)?, names::path(&path)?.key);
        let is_here = |comment: &Comment| comment.place.as_ref().is_some_and(|place| place.path.key == key);
        let comments = Threads::new(visit.store(), &review).matching(is_here)?;
        changes(visit, &review, since, &comments).rows(&path, window)
    };
    Ok(Html(visit.read(Access::ReadDrafts, rows).await?.0))
}

impl Version {
    /// The review, unless it has left this version: one page never mixes two.
    fn of(&self, visit: &Visit, number: u64) -> Result<Review> {
        let review = find_review(visit.index(), ReviewId(number))?;
        if review.version.0 != self.version {
            return Err(Error::NotFound(format!(
                "review {number} has been updated since this page was made; reload it"
            )));
        }
        Ok(review)
    }
}

fn changes<'a>(visit: &'a Visit, review: &'a Review, since: Option<u32>, comments: &'a [v1::Comment]) -> Changes<'a> {
    let address = urls::review(review.id);
    Changes {
        rows_address: urls::with(&format!("{address}/rows?version={}", review.version.0), "since", since),
        address: urls::with(&address, "since", since),
        since: since.map(ReviewVersion),
        takes_comments: visit.may(Access::Contribute),
        visit,
        review,
        comments,
    }
}

fn last_look(overview: &Overview, since: Option<u32>) -> Markup {
    let (address, seen) = (urls::review(overview.review.number), overview.shown.last_shown_version);
    html! {
        @if let Some(since) = since {
            p.notice {
                "These are only the changes since version " (since) ". An approval is of the whole review. "
                a href=(address) { "Show all changes" }
            }
        } @else if (1..overview.review.version).contains(&seen) {
            p.notice {
                "This review has been updated since you saw version " (seen) ". "
                a href=(urls::with(&address, "since", Some(seen))) { "Show changes since my last look" }
            }
        }
    }
}

fn version_menu(review: &v1::Review, since: Option<u32>) -> Markup {
    let label = |since: Option<u32>| since.map_or("All changes".into(), |since| format!("Since version {since}"));
    html! {
        @if review.version > 1 {
            details.menu {
                summary.button { (label(since)) }
                div {
                    @for choice in [None].into_iter().chain((1..review.version).rev().map(Some)) {
                        @let address = urls::with(&urls::review(review.number), "since", choice);
                        a href=(address) aria-current=[(choice == since).then_some("true")] { (label(choice)) }
                    }
                }
            }
        }
    }
}
