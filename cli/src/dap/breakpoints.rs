//! An editor's breakpoints. It sends all those of one source, or all that it has by name, each time one changes.

use std::collections::HashMap;

use argot_debugger::{BreakpointId, Place, Position};
use serde_json::{Value, json};

use super::wire::{Request, text_of};
use super::{Session, refuse};
use crate::failure::Outcome;

/// Those of each source by its path or reference, and those by name under `None`.
#[derive(Default)]
pub struct Breakpoints(HashMap<Option<String>, Vec<BreakpointId>>);

impl Breakpoints {
    pub fn set_in_source(&mut self, session: &Session, request: &Request) -> Value {
        let source = &request.arguments["source"];
        // No source is fetched only to clear its breakpoints.
        let script = std::cell::LazyCell::new(|| session.sources.script(&session.launch, source));
        let group = if source["path"].is_string() { &source["path"] } else { &source["sourceReference"] };
        self.replace(session, Some(group.to_string()), request, |wanted| {
            let line = wanted["line"]
                .as_u64()
                .and_then(|line| u32::try_from(line).ok()?.checked_add(session.sources.bases.line));
            match (&*script, line) {
                (Ok(script), Some(line)) => Ok(Place { script: script.clone(), position: Position::Line(line) }),
                (Err(failure), _) => refuse(&text_of(failure)),
                (_, None) => refuse("a breakpoint needs a line"),
            }
        })
    }

    /// A name is a place as `argot debug` takes it, so it can reach a stored script that the editor has not opened.
    pub fn set_by_name(&mut self, session: &Session, request: &Request) -> Value {
        let launch = &session.launch;
        self.replace(session, None, request, |it| {
            launch.place(it["name"].as_str().unwrap_or_default(), launch.program.entry())
        })
    }

    fn replace(
        &mut self,
        session: &Session,
        group: Option<String>,
        request: &Request,
        place: impl Fn(&Value) -> Outcome<Place>,
    ) -> Value {
        let (Session { launch, sources, .. }, is_by_name, mut ids) = (session, group.is_none(), Vec::new());
        let mut set = |wanted: &Value| -> Outcome<Value> {
            let breakpoint = launch.debugger.add_breakpoint(&place(wanted)?, wanted["condition"].as_str())?;
            ids.push(breakpoint.id);
            let source = if is_by_name {
                sources.describe(launch, breakpoint.script.key())
            } else {
                request.arguments["source"].clone()
            };
            Ok(
                json!({"id": breakpoint.id.0, "verified": true, "line": breakpoint.line - sources.bases.line, "source": source}),
            )
        };
        let unverified = |failure| json!({"verified": false, "reason": "failed", "message": text_of(&failure)});
        let answers: Vec<_> =
            request.list("breakpoints").iter().map(|wanted| set(wanted).unwrap_or_else(unverified)).collect();
        // The old ones go last, so a running script misses none that stays.
        let old = self.0.insert(group, ids).unwrap_or_default();
        launch.debugger.remove_breakpoints(|id| old.contains(&id));
        json!({"breakpoints": answers})
    }
}
