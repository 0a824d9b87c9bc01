//! What the server found of a review: conflicts, links and tests, and what depends on the change.

use argot_proto::v1::checks::State;
use argot_proto::v1::{Checks, TestResult};
use axum::extract::Path;
use axum::response::Html;
use maud::{Markup, html};

use super::Version;
use super::heading::Overview;
use crate::access::Access;
use crate::web::failure::Shown;
use crate::web::parts::{Sign, count, dialog, distance, grouped, problems, revision_link, script_link, sign};
use crate::web::text::Text;
use crate::web::visit::{Query, Visit};

/// How many dependents stand in their card. A dialog has the others.
const NEAREST: usize = 3;

pub async fn fragment(visit: Visit, Path(number): Path<u64>, Query(version): Query<Version>) -> Shown {
    let review = visit.read(Access::ReadDrafts, move |visit| version.of(visit, number)).await?;
    Ok(Html(checks(&Overview::of(&visit, review).await?).0))
}

pub fn cards(overview: &Overview) -> Markup {
    html! {
        .live aria-live="polite" { (checks(overview)) }
        @if let Some(checks) = &overview.shown.checks { (dependents(checks)) }
    }
}

fn checks(overview: &Overview) -> Markup {
    let shown = &overview.shown;
    let is_running = shown.checks.as_ref().is_some_and(|checks| checks.state() == State::Running);
    html! {
        section.card #checks data-poll=[is_running.then(|| overview.fragment("checks"))] {
            h2 {
                "Checks "
                @if let Some(checks) = shown.checks.as_ref().filter(|checks| checks.revision > 0) {
                    small { "over " (revision_link(checks.revision)) }
                }
            }
            ul.signs {
                @if !shown.problems.is_empty() {
                    (item(Sign::Bad, "It cannot be promoted as it is", problems(&shown.problems)))
                }
                @match &shown.checks {
                    Some(checks) if checks.problems.is_empty() => {
                        (item(Sign::Good, "Every link finds what it uses", html! {}))
                        (tests(checks))
                    }
                    Some(checks) => (item(Sign::Bad, "Links would break, so no test is run", problems(&checks.problems))),
                    None => {}
                }
                @if !shown.warnings.is_empty() {
                    (item(Sign::Neutral, "The new policy may be mistaken", problems(&shown.warnings)))
                }
            }
        }
    }
}

fn item(state: Sign, title: &str, details: Markup) -> Markup {
    html! { li { (sign(state)) div { (title) (details) } } }
}

fn tests(checks: &Checks) -> Markup {
    let (all, passed, failed) = (count(checks.test_count as usize, "test"), checks.passed_count, checks.failed_count);
    let (state, title) = match checks.state() {
        State::Running => (Sign::Running, format!("{} of {all} run", passed + failed)),
        State::Failed => (Sign::Bad, format!("{failed} of {all} failed")),
        State::Incomplete => (Sign::Waiting, format!("{passed} of {all} passed, and the others could not be run")),
        _ if checks.test_count == 0 => (Sign::Neutral, "No test is affected".into()),
        _ => (Sign::Good, format!("{all} passed")),
    };
    let name = |test: &TestResult| html! { span.path { (Text(&test.path)) ": " (Text(&test.name)) } };
    let passes: Vec<_> = checks.tests.iter().filter(|test| test.failure.is_none()).collect();
    let details = html! {
        @if !checks.trouble.is_empty() { pre.problem { (Text(&checks.trouble)) } }
        @for test in &checks.tests {
            @if let Some(failure) = &test.failure {
                .problem {
                    strong { (name(test)) }
                    pre { (Text(&failure.rendered)) }
                    @if !test.output.is_empty() { p.quiet { "It printed:" } pre { (Text(&test.output)) } }
                }
            }
        }
        @if !passes.is_empty() && state != Sign::Running {
            details.quiet {
                summary { "Those that passed" @if checks.cached_count > 0 { " (" (checks.cached_count) " known from before)" } }
                @for test in &passes { p { (name(test)) } }
                @if passed as usize > passes.len() { p { "and " (grouped(passed as usize - passes.len())) " more" } }
            }
        }
    };
    item(state, &title, details)
}

fn dependents(checks: &Checks) -> Markup {
    let (total, named) = (checks.dependent_count as usize, checks.dependents.len());
    let list = |most: usize| {
        html! {
            ul.dependents {
                @for dependent in checks.dependents.iter().take(most) {
                    li { (script_link(&dependent.path, None)) (distance(dependent.distance)) }
                }
            }
        }
    };
    html! {
        section.card #dependents {
            h2 { "What depends on this " small { (count(total, "script")) } }
            @if total == 0 { p { "No other script links what this changes." } } @else { (list(NEAREST)) }
            @if named > NEAREST {
                button.link popovertarget="all-dependents" { "and " (grouped(total - NEAREST)) " more" }
                (dialog("all-dependents", "What depends on this", html! {
                    (list(named))
                    @if total > named { p.quiet { "and " (grouped(total - named)) " more" } }
                }))
            }
        }
    }
}
