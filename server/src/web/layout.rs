//! What every page has around it: the head, the top bar and the help for keys.

use axum::response::Html;
use maud::{DOCTYPE, Markup, html};

use super::parts::{self, avatar};
use super::text::plain;
use super::visit::Visit;
use super::{assets, urls};
use crate::access::Access;

/// The entry of the top bar that a page belongs to.
#[derive(Clone, Copy, PartialEq)]
pub enum Area {
    Reviews,
    Prod,
    Revisions,
    Other,
}

/// `assets/keys.js` acts on these.
const KEYS: [(&str, &str); 12] = [
    ("j k", "Next or previous line, or item of a list"),
    ("n p", "Next or previous change"),
    ("] [", "Next or previous file"),
    ("c", "Comment on the line"),
    ("v", "Mark the file as viewed"),
    ("s", "Side by side, or unified"),
    ("/", "Filter the files"),
    ("a r", "Approve or reject, after asking"),
    ("i b h", "Go to the inbox, to prod, or to its history"),
    ("Ctrl+Enter", "Send what you wrote"),
    ("Esc", "Leave a field, or close a dialog"),
    ("?", "Show this help"),
];

pub fn page(visit: Option<&Visit>, area: Area, title: &str, content: Markup) -> Html<String> {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="color-scheme" content="light dark";
                title { (plain(title)) " · Argot" }
                link rel="icon" href=(assets::address("icon.svg"));
                link rel="stylesheet" href=(assets::address("argot.css"));
                script type="module" src=(assets::address("argot.js")) {}
            }
            body.unified[visit.is_some_and(|visit| visit.is_unified)] data-user=[visit.map(|visit| &visit.user.name.0)] {
                header.top {
                    a.skip href="#content" { "Skip to the content" }
                    a.brand href="/" { img src=(assets::address("icon.svg")) alt="" width="22" height="22"; "Argot" }
                    @if let Some(visit) = visit { (navigation(visit, area)) }
                }
                main #content { (content) }
            }
        }
    };
    Html(page.0)
}

fn navigation(visit: &Visit, area: Area) -> Markup {
    let entry = |own: Area, key: &str, address: &str, label: &str| {
        html! { a href=(address) data-key=(key) aria-current=[(own == area).then_some("true")] { (label) } }
    };
    html! {
        nav aria-label="Main" {
            @if visit.may(Access::ReadDrafts) { (entry(Area::Reviews, "i", "/", "Reviews")) }
            (entry(Area::Prod, "b", urls::PROD, "Prod"))
            (entry(Area::Revisions, "h", urls::REVISIONS, "History"))
        }
        button.plain.wide popovertarget="keys" data-key="?" aria-label="Keyboard shortcuts" { kbd { "?" } }
        span.me { (avatar(&visit.user.name.0)) span.wide { (visit.user.name) } }
        form method="post" action=(urls::SIGN_OUT) {
            (parts::hidden("csrf", visit.csrf_token))
            button.plain { "Sign out" }
        }
        (parts::dialog("keys", "Keyboard shortcuts", html! {
            dl.keys {
                @for (keys, meaning) in KEYS {
                    dt { @for key in keys.split(' ') { kbd { (key) } " " } }
                    dd { (meaning) }
                }
            }
        }))
    }
}
