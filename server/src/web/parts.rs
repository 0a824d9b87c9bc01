//! Small pieces of markup that several pages have.

use std::fmt::Display;
use std::ops::Range;

use argot_migrations::current::Hash;
use argot_proto::v1::Problem;
use maud::{Markup, html};

use super::text::Text;
use super::urls;
use super::visit::Visit;

/// How something stands. Each has its own shape, so that colour is never the only sign.
#[derive(Clone, Copy, PartialEq)]
pub enum Sign {
    Good,
    Bad,
    Waiting,
    Running,
    Neutral,
}

/// One page of a list whose length is known. Pages count from 1.
pub struct Paging {
    pub items: Range<usize>,
    number: usize,
    pages: usize,
    total: usize,
}

pub fn sign(sign: Sign) -> Markup {
    let (class, label, shape) = match sign {
        Sign::Good => ("good", "Done", "M5 8.3l2 2 4-4.5"),
        Sign::Bad => ("bad", "Failed", "M5.7 5.7l4.6 4.6m0-4.6l-4.6 4.6"),
        Sign::Waiting => ("waiting", "Waiting", "M8 4.7V8l2.2 1.5"),
        Sign::Running => ("waiting running", "Running", "M8 4.5A3.5 3.5 0 0 1 11.5 8"),
        Sign::Neutral => ("neutral", "Note", "M5.5 8h5"),
    };
    html! {
        svg class={ "sign " (class) } viewBox="0 0 16 16" role="img" aria-label=(label) {
            circle cx="8" cy="8" r="7" {}
            path d=(shape) {}
        }
    }
}

pub fn avatar(name: &str) -> Markup {
    let hue = Hash::of(name.as_bytes()).0[0] % 7;
    html! { span class={ "avatar hue-" (hue) } aria-hidden="true" data-initial=[name.chars().next()] {} }
}

pub fn person(name: &str) -> Markup {
    html! { span.person { (avatar(name)) (name) } }
}

pub fn people(names: &[String]) -> Markup {
    html! { @for (index, name) in names.iter().enumerate() { @if index > 0 { ", " } (person(name)) } }
}

/// In UTC. The script then says how long ago that is.
pub fn time(unix_ms: i64) -> Markup {
    let time = crate::audit::time(unix_ms);
    html! { time datetime=(time) { (time[..16].replace('T', " ")) " UTC" } }
}

/// As in "1 file" and "1,200 files".
pub fn count(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

pub fn grouped(number: usize) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", grouped(number / 1000), number % 1000) }
}

pub fn script_link(path: &str, at: Option<u64>) -> Markup {
    html! { a.path href=(urls::prod("source", path, at)) { (Text(path)) } }
}

/// How far a dependent is from what it depends on.
pub fn distance(links: u32) -> Markup {
    html! { span.quiet { @if links == 1 { "directly" } @else { "through " (count(links as usize - 1, "other")) } } }
}

pub fn revision_link(number: u64) -> Markup {
    html! { a href=(urls::revision(number)) { "revision " (number) } }
}

pub fn problems(problems: &[Problem]) -> Markup {
    html! { @for problem in problems { pre.problem { (Text(&problem.rendered)) } } }
}

pub fn hidden(name: &str, value: impl Display) -> Markup {
    html! { input type="hidden" name=(name) value=(value.to_string()); }
}

/// A form that the script sends, so that a refusal leaves the page and what was typed as they are.
pub fn form(visit: &Visit, action: &str, fields: Markup) -> Markup {
    html! { form.sent method="post" action=(action) { (hidden("csrf", visit.csrf_token)) (fields) } }
}

/// Opened by a button with this `popovertarget`.
pub fn dialog(id: &str, title: &str, content: Markup) -> Markup {
    html! {
        .dialog id=(id) popover role="dialog" aria-label=(title) {
            header {
                h2 { (title) }
                button.plain type="button" popovertarget=(id) popovertargetaction="hide" aria-label="Close the dialog" { "×" }
            }
            (content)
        }
    }
}

pub fn counted(label: &str, number: usize) -> Markup {
    html! { (label) " " small.badge { (grouped(number)) } }
}

/// Tabs, each with its label and address.
pub fn tabs(name: &str, tabs: impl IntoIterator<Item = (Markup, String, bool)>) -> Markup {
    html! {
        nav.tabs aria-label=(name) {
            @for (label, address, is_current) in tabs {
                a href=(address) aria-current=[is_current.then_some("page")] { (label) }
            }
        }
    }
}

/// The link to the rest of a list whose length is not known.
pub fn more(address: Option<String>, label: &str) -> Markup {
    html! { @if let Some(address) = address { p.pager { a.button href=(address) rel="next" { (label) } } } }
}

impl Paging {
    /// A number past the end gives the last page.
    pub fn new(total: usize, size: usize, number: Option<usize>) -> Paging {
        let pages = total.div_ceil(size).max(1);
        let number = number.unwrap_or(1).clamp(1, pages);
        Paging { items: (number - 1) * size..total.min(number * size), number, pages, total }
    }

    pub fn links(&self, address: &str, noun: &str) -> Markup {
        let page = |number: usize| urls::with(address, "page", Some(number));
        html! {
            @if self.pages > 1 {
                p.pager {
                    @if self.number > 1 { a.button href=(page(self.number - 1)) rel="prev" { "Previous" } }
                    span { (grouped(self.items.start + 1)) " to " (grouped(self.items.end)) " of " (count(self.total, noun)) }
                    @if self.number < self.pages { a.button href=(page(self.number + 1)) rel="next" { "Next" } }
                }
            }
        }
    }
}
