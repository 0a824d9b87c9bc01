//! The views of one script of prod: its source, who wrote each line, its bytecode, and what links it.

use std::ops::Range;

use argot_proto::POLICY_PATH;
use argot_vm::normalise;
use maud::{Markup, html};

use super::Place;
use crate::error::Result;
use crate::limits::{MAX_BROWSED_DEPENDENTS, SHOWN_FILES, SHOWN_SOURCE_LINES};
use crate::view::Script;
use crate::web::code::Code;
use crate::web::parts::{distance, grouped, revision_link, script_link, time};
use crate::web::text::{Text, plain};
use crate::web::urls;
use crate::{blame, dependents};

pub fn source(place: &Place) -> Result<Markup> {
    let script = script(place)?;
    let source = place.visit.store().source(script.source)?;
    let source = normalise(&source);
    let lines: Vec<_> = source.split_terminator('\n').collect();
    place.paged(lines.len(), SHOWN_SOURCE_LINES, "line", |shown| {
        let code = Code::new(&script.path.key, &lines, shown.clone());
        Ok(html! { .card.listing { (numbered(&code, shown)) @if lines.is_empty() { p.empty { "The file is empty." } } } })
    })
}

pub fn blame(place: &Place) -> Result<Markup> {
    let script = script(place)?;
    let blame = blame::blame(place.visit.store(), &place.view, &script.path)?.unwrap_or_default();
    let lines: Vec<_> = blame.text.split_terminator('\n').collect();
    place.paged(lines.len(), SHOWN_SOURCE_LINES, "line", |shown| {
        let (code, mut end) = (Code::new(&script.path.key, &lines, shown.clone()), shown.start);
        let runs = blame.line_revisions[shown].chunk_by(u64::eq).map(|run| {
            end += run.len();
            (blame.revisions.iter().find(|revision| revision.number == run[0]), end - run.len()..end)
        });
        Ok(html! {
            @if blame.horizon > 0 {
                p.notice { "The history is long, so the lines of " (revision_link(blame.horizon)) " may be older." }
            }
            .card.listing.blame {
                @for (revision, run) in runs {
                    div {
                        .origin {
                            @if let Some(revision) = revision {
                                a href=(urls::revision(revision.number)) title=(plain(&revision.title)) {
                                    (revision.number) " " bdi { (Text(&revision.title)) }
                                }
                                span.quiet.wide { (revision.author) ", " (time(revision.promoted_unix_ms)) }
                            }
                        }
                        div { (numbered(&code, run)) }
                    }
                }
            }
        })
    })
}

pub fn bytecode(place: &Place) -> Result<Markup> {
    let script = script(place)?;
    if script.path.key == POLICY_PATH {
        return Ok(html! { p.card.quiet { "The policy is not compiled." } });
    }
    let text = place.visit.service.units.disassemble(&script)?;
    let lines: Vec<_> = text.trim_end().lines().collect();
    place.paged(lines.len(), SHOWN_SOURCE_LINES, "line", |shown| {
        Ok(html! {
            pre.card {
                @for line in &lines[shown] {
                    @if line.starts_with(' ') { (Text(line.trim_end())) } @else { strong { (Text(line)) } }
                    "\n"
                }
            }
        })
    })
}

pub fn dependents(place: &Place) -> Result<Markup> {
    let (units, keys) = (&place.visit.service.units, [script(place)?.path.key]);
    let found = dependents::dependents(units, &place.view, &keys, u32::MAX, MAX_BROWSED_DEPENDENTS)?;
    place.paged(found.len(), SHOWN_FILES, "script", |shown| {
        Ok(html! {
            @if found.len() == MAX_BROWSED_DEPENDENTS {
                p.notice { "These are the nearest " (grouped(found.len())) ". " code { "argot dependents" } " lists all." }
            }
            @if found.is_empty() {
                p.card.quiet { "No script links this one." }
            } @else {
                ul.card.dependents {
                    @for it in &found[shown] { li { (script_link(&it.path, place.choice.at)) (distance(it.distance)) } }
                }
            }
        })
    })
}

fn script(place: &Place) -> Result<Script> {
    let found = place.script.as_ref().and_then(|it| Some(Script { path: it.path.clone(), source: it.content?.hash }));
    found.ok_or_else(|| place.target.lacks(place.spelled()))
}

fn numbered(code: &Code, lines: Range<usize>) -> Markup {
    html! {
        @for index in lines {
            @let number = index + 1;
            .line id={ "L" (number) } {
                a.number href={ "#L" (number) } tabindex="-1" data-line=(number) aria-label={ "Line " (number) } {}
                (code.line(index, &[]))
            }
        }
    }
}
