//! A review's timeline: its threads, among what the audit trail says of it.

use argot_proto::v1::AuditEntry;
use axum::extract::Path;
use maud::{Markup, html};

use super::heading::{Overview, Tab};
use super::threads;
use crate::access::Access;
use crate::audit;
use crate::web::failure::Shown;
use crate::web::parts::{Sign, hidden, sign, time};
use crate::web::text::Text;
use crate::web::visit::Visit;

pub async fn page(visit: Visit, Path(number): Path<u64>) -> Shown {
    let overview = Overview::read(&visit, number).await?;
    let page = move |visit: &Visit| {
        let (id, version) = (overview.stored.id, hidden("version", overview.review.version));
        let threads = threads::gather(&overview.shown.comments).map(|thread| {
            (thread.first.at_unix_ms, html! { li.aside { (thread.quote(Some(id))) (thread.render(visit, id)) } })
        });
        let events = audit::timeline(visit.index(), &overview.stored)?;
        let mut items: Vec<_> = events.iter().map(|entry| (entry.at_unix_ms, event(entry))).chain(threads).collect();
        items.sort_by_key(|(at_unix_ms, _)| *at_unix_ms);
        let content = html! {
            .narrow {
                ol.timeline { @for (_, item) in items { (item) } }
                @if visit.may(Access::Contribute) { (threads::editor(visit, id, "Comment on the whole review", version)) }
            }
        };
        Ok(overview.page(visit, Tab::Conversation, html! {}, content))
    };
    Ok(visit.read(Access::ReadDrafts, page).await?)
}

fn event(entry: &AuditEntry) -> Markup {
    let state = match &entry.kind[..] {
        "approved" | "promoted" => Sign::Good,
        "rejected" => Sign::Bad,
        kind if kind.ends_with("_refused") => Sign::Bad,
        _ => Sign::Neutral,
    };
    html! { li.event { (sign(state)) p { bdi { (Text(&entry.sentence)) } " " (time(entry.at_unix_ms)) } } }
}
