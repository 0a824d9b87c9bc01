//! Who stands between a review and prod: those who have rejected it, and those who must still approve.

use argot_migrations::current::ReviewState;
use argot_proto::POLICY_PATH;
use argot_proto::v1::{Rejection, Requirement};
use maud::{Markup, html};

use super::checks;
use super::heading::Overview;
use crate::access::Access;
use crate::web::parts::{self, Sign, dialog, form, people, person, sign, time};
use crate::web::text::Text;
use crate::web::urls;
use crate::web::visit::Visit;

pub fn cards(visit: &Visit, overview: &Overview) -> Markup {
    let review = &overview.review;
    let reason = review.rollback.as_ref().map(|rollback| &rollback.reason).filter(|reason| !reason.is_empty());
    html! {
        @if let Some(reason) = reason {
            p.notice.waiting { "A rollback at once, which is approved afterwards. The reason: " bdi { (Text(reason)) } }
        }
        @if overview.stored.state.is_live() {
            @for it in &review.rejections { (rejection(visit, overview, it)) }
            .cards {
                (approvals(overview))
                @if overview.stored.state == ReviewState::Open { (checks::cards(overview)) }
            }
        } @else if review.revision > 0 {
            p.notice.good { (sign(Sign::Good)) " Approved by " (people(&review.approvers)) }
        }
    }
}

fn rejection(visit: &Visit, overview: &Overview, rejection: &Rejection) -> Markup {
    let (Rejection { reviewer, reason, review, at_unix_ms }, action) = (rejection, overview.address("lift"));
    let id = urls::anchor("dismiss", reviewer);
    html! {
        .notice.bad.rejection {
            div {
                (sign(Sign::Bad)) " " (person(reviewer)) " rejected this " (time(*at_unix_ms))
                @if *review != overview.review.number { ", as " a href=(urls::review(review)) { "review " (review) } }
                p.prose { (Text(reason)) }
            }
            @if *reviewer == visit.user.name.0 {
                (form(visit, &action, html! { button { "Lift my rejection" } }))
            } @else if visit.may(Access::Approve) {
                button popovertarget=(id) { "Dismiss" }
                (dialog(&id, &format!("Dismiss {reviewer}'s rejection"), form(visit, &action, html! {
                    p { "Only an owner of the changed paths can. Your reason goes on the record." }
                    (parts::hidden("reviewer", reviewer))
                    label { "Reason for the dismissal" textarea name="reason" rows="4" required autofocus {} }
                    button.danger { "Dismiss the rejection" }
                })))
            }
        }
    }
}

fn approvals(overview: &Overview) -> Markup {
    let (review, requirements) = (&overview.review, &overview.shown.requirements);
    let met = requirements.iter().filter(|requirement| requirement.met).count();
    html! {
        section.card #approvals {
            h2 { "Approvals " small { (met) " of " (parts::count(requirements.len(), "rule")) " met" } }
            ul.signs { @for it in requirements { (requirement(it)) } }
            @if review.contributors.len() > 1 {
                p.quiet { "Contributors, who cannot approve: " (people(&review.contributors)) }
            }
        }
    }
}

fn requirement(requirement: &Requirement) -> Markup {
    let Requirement { line, paths, total_paths, summary, met, .. } = requirement;
    let first = &paths[..paths.len().min(2)];
    let others = *total_paths as usize - first.len();
    html! {
        li {
            (sign(if *met { Sign::Good } else { Sign::Waiting }))
            div {
                (Text(summary))
                p.quiet {
                    "For "
                    @for (index, path) in first.iter().enumerate() { @if index > 0 { ", " } span.path { (Text(path)) } }
                    @if others > 0 { " and " (parts::grouped(others)) " more" }
                    @if *line > 0 {
                        " · " a href={ (urls::prod("source", POLICY_PATH, None)) "#L" (line) } { "the rule" }
                    }
                }
            }
        }
    }
}
