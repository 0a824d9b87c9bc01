//! The browser for prod: its folders and scripts at any revision, and the revisions themselves.

mod folder;
mod history;
mod revision;
mod script;

use std::ops::Range;

use argot_migrations::current::{self, Revision};
use axum::Router;
use axum::extract::Path;
use axum::routing::get;
use maud::{Markup, html};
use serde::Deserialize;

use super::failure::Shown;
use super::layout::{self, Area};
use super::parts::{self, Paging};
use super::text::Text;
use super::visit::{Query, Visit};
use super::{App, urls};
use crate::browse::entry;
use crate::error::{Error, Result};
use crate::names::{self, Target};
use crate::view::{Entry, View};

pub fn routes() -> Router<App> {
    Router::new()
        .route(urls::PROD, get(|visit, query| page(visit, Path(("folder".into(), String::new())), query)))
        .route("/prod/{tab}/{*path}", get(page))
        .route(urls::REVISIONS, get(|visit, query| page(visit, Path(("history".into(), String::new())), query)))
        .route("/revisions/{number}", get(revision::page))
        .route("/revisions/{number}/loads", get(revision::loads))
        .route("/revisions/{number}/rows", get(revision::rows))
}

#[derive(Deserialize)]
struct Choice {
    at: Option<u64>,
    page: Option<usize>,
    /// The revision that a page of history starts with.
    from: Option<u64>,
}

/// A script or a folder in one revision. The root has no path.
struct Place<'a> {
    visit: &'a Visit,
    target: Target,
    view: View,
    path: Option<current::Path>,
    script: Option<Entry>,
    tab: &'a str,
    choice: Choice,
}

async fn page(visit: Visit, Path((tab, path)): Path<(String, String)>, Query(choice): Query<Choice>) -> Shown {
    let target = choice.at.map_or(Target::Prod, |at| Target::Revision(Revision(at)));
    let access = target.access();
    let page = move |visit: &Visit| {
        let (view, path) =
            (View::of(visit.index(), &target)?, (!path.is_empty()).then(|| names::path(&path)).transpose()?);
        let script = path.as_ref().filter(|_| tab != "folder").map(|path| entry(visit.index(), &view, &path.key));
        let script = script.transpose()?.flatten();
        let path = script.as_ref().map(|script| script.path.clone()).or(path);
        let place = Place { visit, target, view, path, script, tab: &tab, choice };
        let content = match place.tab {
            "folder" => folder::children(&place),
            "source" => script::source(&place),
            "blame" => script::blame(&place),
            "history" => history::revisions(&place),
            "bytecode" => script::bytecode(&place),
            "dependents" => script::dependents(&place),
            _ => Err(Error::NotFound("there is no such page; check the address".into())),
        }?;
        let area = if place.path.is_none() && tab == "history" { Area::Revisions } else { Area::Prod };
        let title = format!("{}:{} · {tab}", place.target, place.spelled());
        Ok(layout::page(Some(visit), area, &title, html! { .prod { (place.heading()) (content) } }))
    };
    Ok(visit.read(access, page).await?)
}

impl Place<'_> {
    fn spelled(&self) -> &str {
        self.path.as_ref().map_or("", |path| &path.spelled)
    }

    fn address(&self, tab: &str) -> String {
        urls::prod(tab, self.spelled(), self.choice.at)
    }

    /// One page of some items, between the links to the other pages.
    fn paged(
        &self,
        total: usize,
        size: usize,
        noun: &str,
        items: impl FnOnce(Range<usize>) -> Result<Markup>,
    ) -> Result<Markup> {
        let paging = Paging::new(total, size, self.choice.page);
        let links = paging.links(&self.address(self.tab), noun);
        Ok(html! { (links) (items(paging.items)?) (links) })
    }

    fn heading(&self) -> Markup {
        let (path, revision) = (self.spelled(), self.view.revision.0);
        let tabs = match self.script {
            Some(_) => &["Source", "Blame", "History", "Bytecode", "Dependents"][..],
            None => &["Folder", "History"],
        };
        let tab = |label: &&str| {
            (html! { (label) }, self.address(&label.to_lowercase()), label.eq_ignore_ascii_case(self.tab))
        };
        html! {
            h1.crumbs {
                @if path.is_empty() { "prod" } @else { a href=(urls::prod("folder", "", self.choice.at)) { "prod" } }
                @for (end, _) in path.match_indices('/') {
                    span.quiet { " / " } a href=(urls::prod("folder", &path[..end], self.choice.at)) { (name(&path[..end])) }
                }
                @if !path.is_empty() { span.quiet { " / " } (name(path)) }
            }
            p.facts {
                @if revision > 0 { span { "at " (parts::revision_link(revision)) } }
                @if path.is_empty() && revision > 0 {
                    span { code { "git clone " span #origin {} "/prod.git" } ", with your token as the password" }
                }
                @if self.choice.at.is_some() { a href=(urls::prod(self.tab, path, None)) { "Go to the newest" } }
            }
            .bar { (parts::tabs("Views", tabs.iter().map(tab))) }
        }
    }
}

/// The last part of a path.
fn name(path: &str) -> Markup {
    html! { bdi { (Text(path.rsplit('/').next().unwrap_or(path))) } }
}
