//! The markup of one file's diff. The stylesheet lays the same elements out side by side or unified.
//!
//! Unchanged rows far from a change or a comment are folded, and an answer holds a bounded number of rows. Each gap
//! carries the address of the rows that take its place.

use std::collections::HashMap;
use std::ops::Range;

use maud::{Markup, html};
use serde::Deserialize;

use super::rows::{Row, marks, near};
use crate::limits::{MAX_QUOTED_BYTES, SHOWN_LINES};
use crate::web::code::Code;
use crate::web::parts::count;
use crate::web::text::Text;

pub struct Lines<'a> {
    pub key: &'a str,
    pub texts: [&'a [&'a str]; 2],
    pub rows: &'a [Row],
    /// The threads under a line, by its side and its index.
    pub threads: HashMap<(usize, u32), Markup>,
    pub takes_comments: bool,
    /// Where more rows come from.
    pub address: &'a str,
}

/// The rows to answer with, and those among them to unfold.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct Window {
    /// The name of the alignment whose rows these count.
    pub of: Option<u64>,
    from: usize,
    pub to: Option<usize>,
    open_from: usize,
    open_to: usize,
}

/// How many rows one click unfolds.
const STEP: usize = 20;
const SIDES: [&str; 2] = ["old", "new"];

impl Lines<'_> {
    pub fn render(&self, window: Window) -> Markup {
        let to = self.rows.len().min(window.to.unwrap_or(usize::MAX));
        let (from, open) = (window.from.min(to), window.open_from..window.open_to);
        let has_threads = |row: &Row| (0..2).any(|side| self.threads_of(row, side).is_some());
        let is_near = near(self.rows, |row| row.is_changed || has_threads(row));
        let is_shown = |index: usize| is_near[index] || open.contains(&index);
        let end = (from..to).filter(|&index| is_shown(index)).nth(SHOWN_LINES).unwrap_or(to);
        let code = [0, 1].map(|side| {
            let mut lines = self.rows[from..end].iter().filter_map(|row| row.lines[side]).map(|line| line as usize);
            let wanted = lines.next().map_or(0..0, |first| first..lines.next_back().unwrap_or(first) + 1);
            Code::new(self.key, self.texts[side], wanted)
        });
        let kind = |index: usize| (is_shown(index), self.rows[index].is_changed);
        let mut start = from;
        let runs = std::iter::from_fn(|| {
            let run = start..(start..end).find(|&index| kind(index) != kind(start)).unwrap_or(end);
            start = run.end;
            Some(run).filter(|run| !run.is_empty())
        });
        html! {
            @for run in runs {
                @if is_shown(run.start) {
                    .rows.change[self.rows[run.start].is_changed] { @for row in &self.rows[run] { (self.row(row, &code)) } }
                } @else {
                    (self.fold(run))
                }
            }
            @if end < to { (self.rest(end..to, open)) }
        }
    }

    fn row(&self, row: &Row, code: &[Code; 2]) -> Markup {
        let marks = match row.lines {
            [Some(old), Some(new)] if row.is_changed => {
                marks([self.texts[0][old as usize], self.texts[1][new as usize]])
            }
            _ => Default::default(),
        };
        html! {
            @for side in 0..2 {
                @if let Some(line) = row.lines[side] {
                    div class={ "line " (SIDES[side]) } {
                        (self.number(row, side, line + 1))
                        (code[side].line(line as usize, &marks[side]))
                    }
                } @else {
                    .blank {}
                }
            }
            @for (side, name) in SIDES.iter().enumerate() {
                @if let Some(threads) = self.threads_of(row, side) { div class={ "threads " (name) } { (threads) } }
            }
        }
    }

    /// The stylesheet draws the numbers, so that they stay out of copied text.
    fn number(&self, row: &Row, side: usize, number: u32) -> Markup {
        let kind = if row.is_changed { ["removed", "added"][side] } else { SIDES[side] };
        let old = row.lines[0].filter(|_| side == 1 && !row.is_changed).map(|line| line + 1);
        html! {
            @if self.takes_comments {
                button.number tabindex="-1" data-line=(number) data-old=[old] aria-label={ "Comment on " (kind) " line " (number) } {}
            } @else {
                span.number role="img" data-line=(number) data-old=[old] aria-label={ (kind) " line " (number) } {}
            }
        }
    }

    fn threads_of(&self, row: &Row, side: usize) -> Option<&Markup> {
        self.threads.get(&(side, row.lines[side]?))
    }

    fn fold(&self, rows: Range<usize>) -> Markup {
        let (is_long, is_last) = (rows.len() > STEP, rows.end == self.rows.len());
        let lines = self.rows[rows.clone()].iter().rev().filter_map(|row| Some(self.texts[1][row.lines[1]? as usize]));
        // The definition that is still open where the fold ends.
        let heading = { lines }.find(|line| line.starts_with(|c: char| c.is_alphabetic() || c == '}'));
        let heading = heading.filter(|line| !is_last && line.ends_with(['{', '[', '(']));
        html! {
            .gap {
                @if is_long && rows.start > 0 {
                    button data-load=(self.window(&rows, rows.start..rows.start + STEP)) aria-label={ "Show the next " (STEP) " lines" } { "↓ " (STEP) }
                }
                @if is_long && !is_last {
                    button data-load=(self.window(&rows, rows.end - STEP..rows.end)) aria-label={ "Show the previous " (STEP) " lines" } { "↑ " (STEP) }
                }
                button data-load=(self.window(&rows, rows.clone())) { "Show " (count(rows.len(), "unchanged line")) }
                @if let Some(line) = heading { code { (Text(&line[..line.floor_char_boundary(MAX_QUOTED_BYTES)])) } }
            }
        }
    }

    fn rest(&self, rows: Range<usize>, open: Range<usize>) -> Markup {
        let changed = self.rows[rows.clone()].iter().filter(|row| row.is_changed).count();
        html! {
            .gap.unread[changed > 0] {
                button data-load=(self.window(&rows, open)) { "Show more" }
                @if changed > 0 { strong { (count(changed, "more changed line")) " to read" } }
            }
        }
    }

    fn window(&self, rows: &Range<usize>, open: Range<usize>) -> String {
        format!("{}&from={}&to={}&open_from={}&open_to={}", self.address, rows.start, rows.end, open.start, open.end)
    }
}
