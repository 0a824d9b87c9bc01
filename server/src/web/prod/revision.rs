//! The pages of one revision: what it changed, and which workers have loaded it.

use argot_migrations::current::{Review, Revision, keys};
use argot_proto::v1::audit_server::Audit;
use argot_proto::v1::{RevisionDetails, ShowRevisionRequest, WorkerLoads};
use axum::extract::Path;
use axum::response::Html;
use maud::{Markup, html};
use tonic::Status;

use super::history::facts;
use crate::access::Access;
use crate::error::Result;
use crate::history::{self, find_promotion};
use crate::limits::SHOWN_FILES;
use crate::web::diff::{Changes, Choice, File, Window, layout_switch};
use crate::web::failure::Shown;
use crate::web::layout::{self, Area};
use crate::web::parts::{self, Paging, count, grouped, people, person, revision_link, script_link, time};
use crate::web::text::Text;
use crate::web::urls;
use crate::web::visit::{Query, Visit};

pub async fn page(visit: Visit, Path(number): Path<u64>, Query(choice): Query<Choice>) -> Shown {
    let details = if visit.may(Access::ReadDrafts) { Some(details(&visit, number).await?) } else { None };
    let page = move |visit: &Visit| {
        let content = changes(visit, &promoted(visit, number)?, number).page(&choice)?;
        frame(visit, number, details.as_ref(), true, content)
    };
    Ok(visit.read(Access::ReadProd, page).await?)
}

pub async fn rows(
    visit: Visit,
    Path(number): Path<u64>,
    Query(file): Query<File>,
    Query(window): Query<Window>,
) -> Shown {
    let rows = move |visit: &Visit| changes(visit, &promoted(visit, number)?, number).rows(&file.path, window);
    Ok(Html(visit.read(Access::ReadProd, rows).await?.0))
}

pub async fn loads(visit: Visit, Path(number): Path<u64>, Query(choice): Query<super::Choice>) -> Shown {
    let details = details(&visit, number).await?;
    let paging = Paging::new(details.loads.len(), SHOWN_FILES, choice.page);
    let content = html! {
        @if details.loads_are_partial { p.notice { "Earlier loads may be missing, as their records were dropped." } }
        @if details.loads.is_empty() {
            p.card.quiet { "No worker has loaded this revision from this server." }
        } @else {
            .card.table { (table(&details.loads[paging.items.clone()], number)) }
        }
        (paging.links(&loads_address(number), "row"))
        @if details.other_loads > 0 { p.notice { "Other workers made " (count(details.other_loads as usize, "load")) "." } }
    };
    Ok(visit.read(Access::ReadProd, move |visit| frame(visit, number, Some(&details), false, content)).await?)
}

async fn details(visit: &Visit, number: u64) -> Result<RevisionDetails, Status> {
    Ok(visit.service.show_revision(visit.call(ShowRevisionRequest { number: Some(number) })).await?.into_inner())
}

/// Without details, for a worker's token, it says only what prod's history does.
fn frame(
    visit: &Visit,
    number: u64,
    details: Option<&RevisionDetails>,
    is_diff: bool,
    content: Markup,
) -> Result<Html<String>> {
    let revision = history::describe(visit.index(), find_promotion(visit.index(), Revision(number))?)?;
    let tabs = [
        Some((parts::counted("Changes", revision.changes as usize), urls::revision(number), is_diff)),
        details.map(|details| (parts::counted("Workers", details.loads.len()), loads_address(number), !is_diff)),
    ];
    let content = html! {
        h1 { bdi { (Text(&revision.title)) } " " span.quiet { "revision " (number) } }
        p.facts { (facts(&revision)) span { "promoted by " (person(&revision.promoter)) } }
        p.facts {
            @if let Some(details) = details {
                a href=(urls::review(revision.review)) { "Review " (revision.review) }
                @if let Some(rollback) = &details.rollback { span { "back to " (revision_link(rollback.to_revision)) } }
                @if !details.later_approvers.is_empty() { span { "since approved by " (people(&details.later_approvers)) } }
                span { "git commit " @if details.commit.is_empty() { "still to be written" } @else { code { (details.commit) } } }
            }
            a href=(urls::prod("folder", "", Some(number))) { "Prod as it was then" }
        }
        .bar { (parts::tabs("Revision", tabs.into_iter().flatten())) @if is_diff { (layout_switch(visit)) } }
        (content)
    };
    Ok(layout::page(Some(visit), Area::Revisions, &format!("Revision {number}"), content))
}

fn table(loads: &[WorkerLoads], revision: u64) -> Markup {
    html! {
        table {
            tr { @for name in ["User", "Host", "Address", "Entry", "Loads", "First", "Last"] { th { (name) } } }
            @for load in loads {
                tr {
                    td { (person(&load.user)) }
                    td { (Text(&load.host)) }
                    td { (load.address) }
                    td { (script_link(&load.entry, Some(revision))) }
                    td { (grouped(load.count as usize)) }
                    td { (time(load.first_unix_ms)) }
                    td { (time(load.last_unix_ms)) }
                }
            }
        }
    }
}

fn loads_address(number: u64) -> String {
    format!("{}/loads", urls::revision(number))
}

/// The review at the version that was promoted, whose changes are the revision's.
fn promoted(visit: &Visit, number: u64) -> Result<Review> {
    let promotion = find_promotion(visit.index(), Revision(number))?;
    Ok(Review { version: promotion.version, ..visit.index().require(&keys::review(promotion.review))? })
}

fn changes<'a>(visit: &'a Visit, review: &'a Review, number: u64) -> Changes<'a> {
    let (address, rows_address) = (urls::revision(number), format!("{}/rows", urls::revision(number)));
    Changes { visit, review, since: None, comments: &[], takes_comments: false, address, rows_address }
}
