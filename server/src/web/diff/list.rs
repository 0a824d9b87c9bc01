//! What can be said of changed files without reading them: their list, and which have only moved.

use std::collections::HashMap;

use argot_migrations::current::Hash;
use maud::{Markup, html};

use crate::versions::Compared;
use crate::web::parts::count;
use crate::web::text::{Text, plain};
use crate::web::urls;

/// The paths of added and deleted files, by their old and their new content.
pub struct Moves<'a>(HashMap<[Option<Hash>; 2], &'a str>);

impl<'a> Moves<'a> {
    pub fn of(changes: &'a [Compared]) -> Moves<'a> {
        let one_sided = changes.iter().filter(|change| change.old.is_none() != change.new.is_none());
        Moves(one_sided.map(|change| ([change.old, change.new], &change.path.spelled[..])).collect())
    }

    pub fn note(&self, change: &Compared) -> Markup {
        let way = if change.old.is_none() { "from" } else { "to" };
        html! {
            @if let Some(path) = self.0.get(&[change.new, change.old]) {
                span.quiet { "moved unchanged " (way) " " span.path { (Text(path)) } }
            }
        }
    }
}

pub fn list(changes: &[Compared], threads: impl Fn(&Compared) -> usize) -> Markup {
    fn parts(change: &Compared) -> (&str, &str) {
        change.path.spelled.rsplit_once('/').unwrap_or(("", &change.path.spelled))
    }
    html! {
        nav.files aria-label="Changed files" {
            input type="search" placeholder={ "Filter " (count(changes.len(), "file")) } aria-label="Filter the files" data-key="/";
            @for folder in changes.chunk_by(|one, other| parts(one).0 == parts(other).0) {
                div {
                    p.folder { (Text(parts(&folder[0]).0)) "/" }
                    @for change in folder {
                        @let ((kind, letter), threads) = (kind(change), threads(change));
                        a.(kind) href={ "#" (urls::anchor("file", &change.path.key)) } title=(plain(&change.path.spelled)) {
                            abbr title=(kind) { (letter) }
                            span { (Text(parts(change).1)) }
                            @if threads > 0 { small.badge title=(count(threads, "thread")) { (threads) } }
                        }
                    }
                }
            }
        }
    }
}

pub fn kind(change: &Compared) -> (&'static str, char) {
    match (change.old, change.new) {
        (None, _) => ("added", '+'),
        (_, None) => ("deleted", '−'),
        _ => ("edited", '•'),
    }
}
