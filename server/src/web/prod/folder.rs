//! What lies directly in a folder of prod.

use argot_migrations::current::keys;
use maud::{Markup, html};

use super::{Place, name};
use crate::browse::{self, Child};
use crate::error::{Error, Result};
use crate::history;
use crate::limits::SHOWN_FILES;
use crate::view::Provenance;
use crate::web::parts::time;
use crate::web::text::Text;
use crate::web::urls;

pub fn children(place: &Place) -> Result<Markup> {
    let key = place.path.as_ref().map(|path| &path.key[..]);
    let mut children = browse::children(place.visit.index(), &place.view, key)?;
    if children.is_empty() {
        return match key {
            Some(key) => Err(Error::NotFound(format!("{} has no folder {key}; check the address", place.target))),
            None => Ok(html! { p.card.quiet { "Prod is empty. Scripts come here when a review is promoted." } }),
        };
    }
    children.sort_by_key(|child| matches!(child, Child::Script(_)));
    place.paged(children.len(), SHOWN_FILES, "item", |shown| {
        Ok(html! { .list { ul.card.children { @for child in &children[shown] { li { (row(place, child)?) } } } } })
    })
}

fn row(place: &Place, child: &Child) -> Result<Markup> {
    let (index, at) = (place.visit.index(), place.choice.at);
    Ok(html! {
        @match child {
            Child::Folder(path) => a.item href=(urls::prod("folder", path, at)) { (name(path)) "/" },
            Child::Script(script) => {
                a.item.script href=(urls::prod("source", &script.path.spelled, at)) { (name(&script.path.spelled)) }
                @if let Provenance::Prod(revision) = script.provenance {
                    @let revision = history::describe(index, index.require(&keys::promotion(revision))?)?;
                    a.quiet href=(urls::revision(revision.number)) { (Text(&revision.title)) }
                    span.quiet { (time(revision.promoted_unix_ms)) }
                }
            }
        }
    })
}
