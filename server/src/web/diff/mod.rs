//! The files that a review or a revision changes: their list, and their diffs.
//!
//! A page lists a bounded number of files, and holds the diffs of the first few. The script fetches the others as they
//! come into view, so a page costs the same however much has changed.

mod alignments;
mod lines;
mod list;
mod rows;

use std::collections::HashMap;

pub use alignments::Alignments;
use argot_migrations::current::{Review, ReviewVersion};
use argot_proto::file_name;
use argot_proto::v1::Comment;
use argot_vm::normalise;
use lines::Lines;
pub use lines::Window;
use list::{Moves, kind, list};
use maud::{Markup, html};
use serde::Deserialize;

use super::parts::{Paging, grouped};
use super::review::threads::{self, Thread};
use super::text::Text;
use super::urls;
use super::visit::Visit;
use crate::error::{Error, Result};
use crate::limits::{INLINE_DIFF_BYTES, INLINE_DIFFS, SHOWN_FILES};
use crate::names;
use crate::versions::{self, Compared};

pub struct Changes<'a> {
    pub visit: &'a Visit,
    pub review: &'a Review,
    pub since: Option<ReviewVersion>,
    pub comments: &'a [Comment],
    pub takes_comments: bool,
    /// Of the page, and of the rows of its files.
    pub address: String,
    pub rows_address: String,
}

/// Which page of files to show: the one with this file, or with this number.
#[derive(Deserialize)]
pub struct Choice {
    file: Option<String>,
    page: Option<usize>,
}

#[derive(Deserialize)]
pub struct File {
    pub path: String,
}

struct Diff {
    sizes: Markup,
    body: Markup,
}

impl Changes<'_> {
    pub fn page(&self, choice: &Choice) -> Result<Markup> {
        let changes = versions::changes(self.visit.index(), self.review, self.since)?;
        let chosen = choice.file.as_deref().map(names::path).transpose()?;
        let chosen = chosen.and_then(|path| changes.iter().position(|change| change.path.key == path.key));
        let paging = Paging::new(changes.len(), SHOWN_FILES, chosen.map(|at| at / SHOWN_FILES + 1).or(choice.page));
        let threads = threads::by_path(self.comments)?;
        let threads = |change: &Compared| threads.get(&change.path.key).map_or(&[][..], Vec::as_slice);
        let (moves, mut files, mut read_bytes) = (Moves::of(&changes), Vec::new(), 0);
        for index in paging.items.clone() {
            let (change, is_chosen, mut diff) = (&changes[index], chosen == Some(index), None);
            if is_chosen || (files.len() < INLINE_DIFFS && read_bytes <= INLINE_DIFF_BYTES) {
                let texts = self.texts(change)?;
                read_bytes += texts[0].len() + texts[1].len();
                let fits = is_chosen || read_bytes <= INLINE_DIFF_BYTES;
                diff = fits.then(|| self.diff(change, &texts, threads(change), Window::default())).transpose()?;
            }
            files.push(self.file(change, &moves, diff));
        }
        let (shown, links) = (&changes[paging.items.clone()], paging.links(&self.address, "file"));
        Ok(html! {
            @if changes.is_empty() {
                p.empty { "Nothing differs between these versions." }
            } @else {
                .changes {
                    (list(shown, |change| threads(change).len()))
                    .diffs { (links) @for file in files { (file) } (links) }
                }
            }
        })
    }

    /// All of a file's diff that a page would hold, or the rows for one of its gaps.
    pub fn rows(&self, path: &str, window: Window) -> Result<Markup> {
        let key = names::path(path)?.key;
        let unchanged =
            || Error::NotFound(format!("{} is not among these changes; reload the page", names::printable(path)));
        let change = versions::change(self.visit.index(), self.review, self.since, &key)?.ok_or_else(unchanged)?;
        let threads = threads::by_path(self.comments)?.remove(&key).unwrap_or_default();
        let Diff { sizes, body } = self.diff(&change, &self.texts(&change)?, &threads, window)?;
        Ok(html! { @if window.to.is_none() { (sizes) } (body) })
    }

    fn file(&self, change: &Compared, moves: &Moves, diff: Option<Diff>) -> Markup {
        let (path, (kind, _)) = (&change.path.spelled, kind(change));
        let [old, new] = self.sides(change).map(|(version, in_base)| format!("{version} {in_base}"));
        let content = urls::anchor("v", &format!("{} {:?} {:?}", change.path.key, change.old, change.new));
        html! {
            section.file.(kind) id=(urls::anchor("file", &change.path.key)) data-path=(path) data-old=(old) data-new=(new) {
                header {
                    h2.path { (Text(&file_name(path))) }
                    @if kind != "edited" { span.tag { (kind) } }
                    (moves.note(change))
                    @if let Some(diff) = &diff { (diff.sizes) }
                    label.viewed { input type="checkbox" value=(content); "Viewed" }
                }
                .body {
                    @match diff {
                        Some(diff) => (diff.body),
                        None => .gap.lazy { button data-load=(self.address_of_rows(change)) { "Show the diff" } },
                    }
                }
            }
        }
    }

    fn diff(&self, change: &Compared, texts: &[String; 2], threads: &[Thread], window: Window) -> Result<Diff> {
        let alignment = self.visit.alignments.of(texts);
        if window.of.is_some_and(|name| name != alignment.name) {
            return Err(Error::NotFound("this diff has been laid out anew since this page was made; reload it".into()));
        }
        let (mut placed, mut unplaced) = (HashMap::<_, Markup>::new(), Vec::new());
        let (sides, address) =
            (self.sides(change), urls::with(&self.address_of_rows(change), "of", Some(alignment.name)));
        for thread in threads {
            let on = |side: usize| Some((side, thread.line_in(sides[side], self.review.version.0)? - 1));
            let shown = thread.render(self.visit, self.review.id);
            match on(1).or_else(|| on(0)) {
                Some(line) => placed.entry(line).or_default().0 += &shown.0,
                None => unplaced.push(html! { .aside { (thread.quote(None)) (shown) } }),
            }
        }
        let (rows, texts) = (&alignment.rows[..], texts.each_ref().map(|text| normalise(text)));
        let [old, new] = texts.each_ref().map(|text| text.split_terminator('\n').collect::<Vec<_>>());
        let [removed, added] =
            [0, 1].map(|side| rows.iter().filter(|row| row.is_changed && row.lines[side].is_some()).count());
        let (key, takes_comments) = (&change.path.key, self.takes_comments);
        let lines = Lines { key, texts: [&old, &new], rows, threads: placed, takes_comments, address: &address };
        let body = html! {
            @if window.to.is_none() {
                @for thread in unplaced { (thread) }
                @if rows.is_empty() {
                    p.empty { "The file is empty." }
                } @else if removed + added == 0 {
                    p.empty { "Only line ends or a byte-order mark differ." }
                }
            }
            (lines.render(window))
        };
        let sizes = html! { span.sizes { ins { "+" (grouped(added)) } " " del { "−" (grouped(removed)) } } };
        Ok(Diff { sizes, body })
    }

    fn texts(&self, change: &Compared) -> Result<[String; 2]> {
        Ok([change.old_text(self.visit.store())?, change.new_text(self.visit.store())?])
    }

    /// What a comment on each side speaks of: a version of the review, and whether its base.
    fn sides(&self, change: &Compared) -> [(u32, bool); 2] {
        let (present, earlier) = (self.review.version.0, self.since.unwrap_or(self.review.version).0);
        let [old, new] = change.is_base;
        [(if old { present } else { earlier }, old), (if new { earlier } else { present }, new)]
    }

    fn address_of_rows(&self, change: &Compared) -> String {
        urls::with(&self.rows_address, "path", Some(&change.path.spelled))
    }
}

/// The choice between side by side and unified, which the script keeps in a cookie.
pub fn layout_switch(visit: &Visit) -> Markup {
    html! {
        .switch.wide role="group" aria-label="Layout of diffs" {
            button data-layout="split" aria-pressed=(!visit.is_unified) { "Side by side" }
            button data-layout="unified" aria-pressed=(visit.is_unified) { "Unified" }
        }
    }
}
