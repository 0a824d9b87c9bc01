//! The first page: the reviews that wait for the user, their own, the other open ones, and those that have ended.

use std::collections::HashSet;

use argot_proto::v1::review::State;
use argot_proto::v1::{ListReviewsRequest, Review};
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};
use serde::Deserialize;

use super::failure::Failure;
use super::layout::{self, Area};
use super::parts::{self, Sign, count, people, person, sign, time};
use super::review::state_tag;
use super::text::Text;
use super::urls;
use super::visit::{Query, Visit};
use crate::access::Access;
use crate::error::{Error, Result};
use crate::limits::{INBOX_ROWS, LISTED_ROWS};

/// The name of each list in an address, its title, and what it says when it is empty.
const LISTS: [(&str, &str, &str); 4] = [
    ("waiting", "Waiting for me", "Nothing waits for you."),
    ("mine", "My reviews", "You have no open review."),
    ("open", "Other open reviews", "There are no others."),
    ("ended", "Recently ended", "No review has ended yet."),
];

/// One list at length, or else the start of each.
#[derive(Deserialize)]
pub struct Choice {
    list: Option<String>,
    #[serde(default)]
    before: u64,
}

pub async fn page(visit: Visit, Query(Choice { list, before }): Query<Choice>) -> Result<Response, Failure> {
    if !visit.may(Access::ReadDrafts) {
        return Ok(Redirect::to(urls::PROD).into_response());
    }
    let page = move |visit: &Visit| {
        let is_offered = |name: &str| match name {
            "waiting" => visit.may(Access::Approve),
            "mine" => visit.may(Access::Contribute),
            _ => true,
        };
        let is_shown = |name: &str| list.as_ref().map_or(is_offered(name), |list| list == name);
        let rows = if list.is_some() { LISTED_ROWS } else { INBOX_ROWS };
        let sections: Vec<_> = LISTS.iter().filter(|list| is_shown(list.0)).collect();
        if sections.is_empty() {
            return Err(Error::NotFound("there is no such list of reviews; start from the first page".into()));
        }
        let lists = Lists::new(visit, before)?;
        let content = html! {
            .narrow {
                h1 { "Reviews" }
                @for &(name, title, empty) in sections {
                    @let reviews = lists.reviews(name, rows + 1)?;
                    section.list id=(name) {
                        h2 { (title) }
                        @if reviews.is_empty() { p.card.quiet { (empty) } }
                        @else { ul.card { @for review in reviews.iter().take(rows) { (row(review)) } } }
                        @let older = reviews.get(rows).map(|next| format!("/?list={name}&before={}", next.number + 1));
                        (parts::more(older, "Older"))
                    }
                }
            }
        };
        Ok(layout::page(Some(visit), Area::Reviews, "Reviews", content))
    };
    Ok(visit.read(Access::ReadDrafts, page).await?.into_response())
}

struct Lists<'a> {
    visit: &'a Visit,
    before: u64,
    waiting: Vec<Review>,
}

impl<'a> Lists<'a> {
    fn new(visit: &'a Visit, before: u64) -> Result<Lists<'a>> {
        let request = ListReviewsRequest { waiting_for_me: true, before, ..Default::default() };
        let waiting = visit.service.reviews(visit.user.clone(), request).collect::<Result<_>>()?;
        Ok(Lists { visit, before, waiting })
    }

    fn reviews(&self, list: &str, most: usize) -> Result<Vec<Review>> {
        if list == "waiting" {
            return Ok(self.waiting.iter().take(most).cloned().collect());
        }
        let waiting: HashSet<_> = self.waiting.iter().map(|review| review.number).collect();
        let belongs = |review: &Review| match (list, review.author == self.visit.user.name.0) {
            ("ended", _) => matches!(review.state(), State::Promoted | State::Closed),
            ("mine", is_mine) => is_mine,
            (_, is_mine) => !is_mine && !waiting.contains(&review.number),
        };
        let request = ListReviewsRequest { all: list == "ended", before: self.before, ..Default::default() };
        let reviews = self.visit.service.reviews(self.visit.user.clone(), request);
        reviews.filter(|review| review.as_ref().map_or(true, belongs)).take(most).collect()
    }
}

fn row(review: &Review) -> Markup {
    let rejecters: Vec<_> = review.rejections.iter().map(|rejection| rejection.reviewer.clone()).collect();
    html! {
        li {
            div {
                a.item href=(urls::review(review.number)) { bdi { (Text(&review.title)) } }
                p.facts {
                    span { "#" (review.number) }
                    (person(&review.author))
                    span { (count(review.changes as usize, "file")) }
                    @if review.version > 1 { span { "version " (review.version) } }
                    (time(review.updated_unix_ms))
                }
            }
            @if review.state() != State::Open {
                (state_tag(review))
            } @else if !rejecters.is_empty() {
                span { (sign(Sign::Bad)) " Rejected by " (people(&rejecters)) }
            } @else if !review.approvers.is_empty() {
                span { (sign(Sign::Good)) " Approved by " (people(&review.approvers)) }
            }
        }
    }
}
