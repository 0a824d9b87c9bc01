//! The revisions that changed prod, a folder or a script.

use argot_migrations::current::Revision;
use argot_proto::v1;
use maud::{Markup, html};

use super::Place;
use crate::error::Result;
use crate::history;
use crate::limits::LISTED_ROWS;
use crate::web::parts::{self, count, people, person, time};
use crate::web::text::Text;
use crate::web::urls;

pub fn revisions(place: &Place) -> Result<Markup> {
    let (visit, newest) = (place.visit, place.choice.from.map_or(place.view.revision, Revision));
    let promotions = history::promotions(&visit.service.store, place.path.as_ref(), newest)?.take(LISTED_ROWS + 1);
    let revisions = promotions.map(|it| history::describe(visit.index(), it?)).collect::<Result<Vec<_>>>()?;
    let older = revisions.get(LISTED_ROWS).map(|next| urls::with(&place.address("history"), "from", Some(next.number)));
    let tab = if place.script.is_some() { "source" } else { "folder" };
    let row = |revision: &v1::Revision| {
        let address =
            urls::with(&urls::revision(revision.number), "file", place.script.as_ref().map(|_| place.spelled()));
        let anchor = place.script.as_ref().map(|script| format!("#{}", urls::anchor("file", &script.path.key)));
        html! {
            div {
                a.item href={ (address) (anchor.unwrap_or_default()) } { bdi { (Text(&revision.title)) } }
                p.facts { span { "revision " (revision.number) ", " (count(revision.changes as usize, "file")) } (facts(revision)) }
            }
            a href=(urls::prod(tab, place.spelled(), Some(revision.number))) { "As it was then" }
        }
    };
    Ok(html! {
        @if revisions.is_empty() {
            p.card.quiet { "No review has been promoted yet." }
        } @else {
            .list { ol.card { @for revision in revisions.iter().take(LISTED_ROWS) { li { (row(revision)) } } } }
        }
        (parts::more(older, "Older"))
    })
}

pub fn facts(revision: &v1::Revision) -> Markup {
    html! {
        (person(&revision.author))
        (time(revision.promoted_unix_ms))
        span { @if revision.approvers.is_empty() { "rolled back at once" } @else { "approved by " (people(&revision.approvers)) } }
    }
}
