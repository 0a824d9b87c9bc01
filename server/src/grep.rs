//! Searches the sources of a view, in steps of bounded size. Matching takes time in proportion to the text, whatever
//! the pattern.

use std::sync::Arc;

use argot_proto::v1::grep_response::Match;
use argot_proto::v1::{GrepRequest, GrepResponse};
use argot_vm::normalise;
use rayon::prelude::*;
use regex::{Regex, RegexBuilder};

use crate::browse::{entry, first_key, key_after, next_entry};
use crate::error::{Error, Result};
use crate::limits::*;
use crate::names::{self, Target};
use crate::room::in_parallel;
use crate::store::Store;
use crate::view::{Entry, View};

/// A search in progress.
pub struct Search {
    store: Arc<Store>,
    view: View,
    pattern: Regex,
    first_only: bool,
    /// How many more matches may be given.
    room: usize,
    /// The scripts and folders that are left, the next one last. `None` is the root.
    scopes: Vec<Option<String>>,
    /// Where to go on in that folder, once it has been entered.
    from: Option<String>,
}

impl Search {
    /// The request's own `target` is not read.
    pub fn new(store: Arc<Store>, target: &Target, request: &GrepRequest) -> Result<Search> {
        let (index, selection) = (&store.index, names::selection(&request.paths)?);
        let view = View::of(index, target)?;
        let mut scopes = if selection.is_empty() { vec![None] } else { Vec::new() };
        for key in selection.iter().rev() {
            let first = next_entry(index, &view, Some(key), &first_key(Some(key)))?;
            first.or(entry(index, &view, key)?).ok_or_else(|| target.lacks(key))?;
            let is_covered = key.rsplit_once('/').is_some_and(|(folder, _)| names::selects(&selection, folder));
            scopes.extend((!is_covered).then(|| Some(key.clone())));
        }
        let room = Some(request.limit as usize).filter(|limit| (1..MAX_MATCHES).contains(limit)).unwrap_or(MAX_MATCHES);
        Ok(Search { pattern: pattern(request)?, first_only: request.first_only, room, scopes, from: None, view, store })
    }

    /// The matches in the next few scripts, which may be none. Nothing once the search is over.
    pub fn step(&mut self) -> Result<Option<GrepResponse>> {
        if self.scopes.is_empty() {
            return Ok(None);
        }
        let (mut entries, mut size_bytes) = (Vec::new(), 0);
        while !self.scopes.is_empty() && entries.len() < SEARCH_STEP_SCRIPTS && size_bytes < SEARCH_STEP_BYTES {
            if let Some(entry) = self.advance()? {
                size_bytes += entry.content.map_or(0, |content| content.size_bytes as usize);
                entries.push(entry);
            }
        }
        let found = in_parallel(entries.len(), || {
            entries.par_iter().map(|entry| self.search(entry)).collect::<Result<Vec<_>>>()
        })?;
        let mut found = found.into_iter().flatten();
        let matches: Vec<_> = found.by_ref().take(self.room).collect();
        self.room -= matches.len();
        let truncated = found.next().is_some();
        if truncated {
            self.scopes.clear();
        }
        Ok(Some(GrepResponse { matches, truncated }))
    }

    /// A scope is first tried as a script, and then as a folder.
    fn advance(&mut self) -> Result<Option<Entry>> {
        let (index, scope) = (&self.store.index, self.scopes.last().and_then(Option::as_deref));
        let Some(from) = &self.from else {
            self.from = Some(first_key(scope));
            return scope.map_or(Ok(None), |key| entry(index, &self.view, key));
        };
        let next = next_entry(index, &self.view, scope, from)?;
        self.from = next.as_ref().map(|entry| key_after(&entry.path.key));
        if next.is_none() {
            self.scopes.pop();
        }
        Ok(next)
    }

    fn search(&self, entry: &Entry) -> Result<Vec<Match>> {
        let Some(content) = entry.content else { return Ok(Vec::new()) };
        let source = self.store.source(content.hash)?;
        let text = normalise(&source);
        let matches = text.lines().zip(1..).filter_map(|(text, line)| {
            let text = excerpt(text, self.pattern.find(text)?.start()).to_owned();
            Some(Match { path: entry.path.spelled.clone(), line, text })
        });
        Ok(matches.take(if self.first_only { 1 } else { self.room + 1 }).collect())
    }
}

fn pattern(request: &GrepRequest) -> Result<Regex> {
    if request.pattern.len() > MAX_PATTERN_BYTES {
        return Err(Error::Limit(format!(
            "a pattern holds at most {MAX_PATTERN_BYTES} bytes; search for a part of it"
        )));
    }
    let build = |text: &str| {
        let mut builder = RegexBuilder::new(text);
        builder.case_insensitive(request.ignore_case).size_limit(MAX_COMPILED_PATTERN_BYTES).build().map_err(|error| {
            Error::BadInput(format!(
                "this is no regular expression; mend it, or search for plain text with -F:\n{error}"
            ))
        })
    };
    let text = if request.fixed { regex::escape(&request.pattern) } else { request.pattern.clone() };
    // Built alone first, so that an error quotes what the user wrote.
    let alone = build(&text)?;
    if request.whole_words { build(&format!(r"\b{{start-half}}(?:{text})\b{{end-half}}")) } else { Ok(alone) }
}

/// A line, or as much of a long one as fits, from a little before the match.
fn excerpt(line: &str, at: usize) -> &str {
    let start = if line.len() > MAX_MATCH_BYTES { at.saturating_sub(MAX_MATCH_BYTES / 4) } else { 0 };
    let rest = &line[line.ceil_char_boundary(start)..];
    &rest[..rest.floor_char_boundary(MAX_MATCH_BYTES)]
}
