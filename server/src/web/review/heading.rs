//! What both pages of a review begin with: its title, its gate, and the bar of tabs and actions.

use argot_migrations::current::{Review, ReviewId};
use argot_proto::v1::review::State;
use argot_proto::v1::{self, ShowReviewResponse};
use axum::response::Html;
use maud::{Markup, html};

use super::gate;
use crate::access::Access;
use crate::error::{Error, Result};
use crate::machine::find_review;
use crate::web::layout::{self, Area};
use crate::web::parts::{self, count, counted, dialog, form, person, revision_link, time};
use crate::web::text::Text;
use crate::web::urls;
use crate::web::visit::Visit;

/// One version of a review. All that a page shows, and the digest that it approves, come from this one reading.
pub struct Overview {
    pub stored: Review,
    pub review: v1::Review,
    pub shown: ShowReviewResponse,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Tab {
    Changes,
    Conversation,
}

impl Overview {
    pub async fn read(visit: &Visit, number: u64) -> Result<Overview> {
        let stored = visit.read(Access::ReadDrafts, move |visit| find_review(visit.index(), ReviewId(number))).await?;
        Overview::of(visit, stored).await
    }

    pub async fn of(visit: &Visit, stored: Review) -> Result<Overview> {
        let mut shown = visit.service.overview(&visit.user, &stored).await?;
        let review = shown.review.take().ok_or_else(|| Error::Bug("an overview lacks its review".into()))?;
        Ok(Overview { stored, review, shown })
    }

    pub fn address(&self, part: &str) -> String {
        format!("{}/{part}", urls::review(self.review.number))
    }

    /// The address of a part that belongs to this version alone.
    pub fn fragment(&self, part: &str) -> String {
        urls::with(&self.address(part), "version", Some(self.review.version))
    }

    pub fn page(&self, visit: &Visit, tab: Tab, tools: Markup, content: Markup) -> Html<String> {
        let (review, comments) = (&self.review, self.shown.comments.len());
        let tabs = [
            (counted("Changes", review.changes as usize), urls::review(review.number), tab == Tab::Changes),
            (counted("Conversation", comments), self.address("conversation"), tab == Tab::Conversation),
        ];
        let content = html! {
            h1 { bdi { (Text(&review.title)) } " " span.quiet { "#" (review.number) } }
            (self.facts())
            (gate::cards(visit, self))
            .bar {
                (parts::tabs("Review", tabs))
                (tools)
                @if self.stored.state.is_live() { .actions { (self.actions(visit, tab)) } }
            }
            (content)
        };
        layout::page(Some(visit), Area::Reviews, &format!("#{} {}", review.number, review.title), content)
    }

    fn facts(&self) -> Markup {
        let review = &self.review;
        html! {
            p.facts {
                (state_tag(review))
                span {
                    (person(&review.author))
                    @match &review.rollback {
                        Some(rollback) => { " rolls back to " (revision_link(rollback.to_revision)) }
                        None => { " from " code { (review.database) } }
                    }
                }
                @if review.revision > 0 { span { "became " (revision_link(review.revision)) } }
                span { "version " (review.version) ", " (time(review.updated_unix_ms)) }
                span { "digest " (self.digest()) }
            }
        }
    }

    fn digest(&self) -> Markup {
        let digest = self.stored.digest.to_string();
        html! { code title=(digest) { (digest[..12]) } }
    }

    /// An action is offered by role. Whether it is allowed is for the service to say, in its own words.
    fn actions(&self, visit: &Visit, tab: Tab) -> Markup {
        let (review, rules, me) = (&self.review, &self.shown.requirements, &visit.user.name.0);
        let (judges, ends) =
            (visit.may(Access::Approve), visit.may(Access::Contribute) && review.state() == State::Open);
        let is_wanted = rules.iter().any(|rule| !rule.met && rule.candidates.contains(me));
        let is_approved = rules.iter().all(|rule| rule.met) && review.rejections.is_empty();
        let ask = |action, title, fields| dialog(action, title, form(visit, &self.address(action), fields));
        let files = count(review.changes as usize, "file");
        html! {
            @if ends {
                button popovertarget="close" { "Close" }
                (ask("close", "Close this review", html! {
                    p { "It can then never be promoted. What was pushed stays where it is." }
                    button.danger autofocus { "Close the review" }
                }))
            }
            @if judges {
                button popovertarget="reject" data-key="r" { "Reject" }
                (ask("reject", "Reject this review", html! {
                    p { "This blocks promotion, through any update, until you lift it or an owner dismisses it." }
                    label { "Reason" textarea name="reason" rows="4" required autofocus {} }
                    button.danger { "Reject the review" }
                }))
            }
            @if judges && tab == Tab::Changes && !review.approvers.contains(me) {
                button.primary[is_wanted] popovertarget="approve" data-key="a" { "Approve" }
                (ask("approve", "Approve this review", html! {
                    p { "You approve digest " (self.digest()) ", with its " (files) ". Any update voids that." }
                    (parts::hidden("digest", self.stored.digest))
                    button.primary autofocus { "Approve version " (review.version) }
                }))
            }
            @if ends {
                button.primary[is_approved] popovertarget="promote" { "Promote" }
                (ask("promote", "Promote this review", html! {
                    p { "This waits for the checks, and then changes " (files) " for every worker's next start." }
                    button.primary autofocus { "Promote to prod" }
                }))
            }
        }
    }
}

pub fn state_tag(review: &v1::Review) -> Markup {
    let (class, label) = match review.state() {
        State::Promoted => ("promoted", "Promoted"),
        State::Closed => ("closed", "Closed"),
        State::FollowUp => ("waiting", "In prod, unapproved"),
        State::Open | State::Unspecified => ("open", "Open"),
    };
    html! { span class={ "state " (class) } { (label) } }
}
