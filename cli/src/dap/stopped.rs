//! Answers an editor's requests about a stopped script, on that script's thread.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::Receiver;

use argot_client::escape_controls;
use argot_debugger::limits::{BRIEF_BYTES, FULL_BYTES, MAX_ENTRIES};
use argot_debugger::{Front, Halt, Reason, Resume, Scope, Shown};
use serde_json::{Value, json};

use super::wire::{self, Request, event};
use super::{Session, refuse};
use crate::failure::Outcome;

/// Under the debugger a script has one thread.
pub const THREAD: u32 = 1;
/// Those that need a stop, beside the ones that end it.
pub const REQUESTS: [&str; 6] = ["stackTrace", "scopes", "variables", "evaluate", "setVariable", "exceptionInfo"];

pub struct Editor {
    pub session: Arc<Session>,
    pub requests: Receiver<Request>,
    pub is_at_entry: bool,
}

/// One stop. A frame's id is its number, and a reference is a position among the holders, both counted from 1.
struct Visit<'a, 's> {
    session: &'a Session,
    halt: &'a Halt<'a, 's>,
    /// Each with its frame.
    holders: Vec<(usize, Holder<'s>)>,
}

#[derive(Clone)]
enum Holder<'s> {
    Scope(Scope),
    /// A value's entries, from some position on.
    Entries(Shown<'s>, usize),
}

pub fn resume_of(command: &str) -> Option<Resume> {
    let all = [
        ("continue", Resume::Continue),
        ("next", Resume::StepOver),
        ("stepIn", Resume::StepIn),
        ("stepOut", Resume::StepOut),
    ];
    all.into_iter().find(|(name, _)| *name == command).map(|(_, resume)| resume)
}

impl Front for Editor {
    fn halted(&mut self, halt: &Halt<'_, '_>) -> Resume {
        self.session.is_halted.store(true, SeqCst);
        announce(&halt.reason, std::mem::take(&mut self.is_at_entry));
        let mut visit = Visit { session: &self.session, halt, holders: Vec::new() };
        for request in &self.requests {
            if let Some(resume) = resume_of(&request.command) {
                request.answer(Ok(json!({"allThreadsContinued": true})));
                return resume;
            }
            request.answer(visit.answer(&request));
        }
        Resume::End
    }
}

fn announce(reason: &Reason, is_at_entry: bool) {
    let mut body = match reason {
        _ if is_at_entry => json!({"reason": "entry"}),
        Reason::Pause => json!({"reason": "pause"}),
        Reason::Step => json!({"reason": "step"}),
        Reason::Breakpoint(id) | Reason::BadCondition(id, _) => {
            json!({"reason": "breakpoint", "hitBreakpointIds": [id.0]})
        }
        Reason::Error { error, .. } => json!({"reason": "exception", "text": escape_controls(&error.kind)}),
    };
    if let Reason::BadCondition(_, problem) = reason {
        wire::output("console", &format!("The breakpoint's condition failed: {problem}\n"));
    }
    (body["threadId"], body["allThreadsStopped"]) = (THREAD.into(), true.into());
    event("stopped", body);
}

impl<'s> Visit<'_, 's> {
    fn answer(&mut self, request: &Request) -> Outcome<Value> {
        let frame = request.count("frameId").saturating_sub(1);
        match (request.command.as_str(), &self.halt.reason) {
            ("stackTrace", _) => Ok(self.stack(request.count("startFrame"), request.count("levels"))),
            ("scopes", _) => Ok(self.scopes(frame)),
            ("variables", _) => self.variables(request),
            ("evaluate", _) => {
                let text = request.text("expression")?;
                if request.arguments["context"] == "hover" && !argot_debugger::only_reads(text) {
                    return refuse("only variables and their parts are evaluated under the pointer");
                }
                let bytes = if request.arguments["context"] == "watch" { BRIEF_BYTES } else { FULL_BYTES };
                Ok(self.describe(frame, self.halt.evaluate(frame, text)?, "result", bytes))
            }
            ("setVariable", _) => self.set_variable(request),
            (_, Reason::Error { error, is_caught }) => Ok(json!({
                "exceptionId": escape_controls(&error.kind),
                "description": escape_controls(&error.message),
                "breakMode": if *is_caught { "always" } else { "unhandled" },
            })),
            _ => refuse("the script has not stopped at an error"),
        }
    }

    fn stack(&self, from: usize, count: usize) -> Value {
        let (Session { launch, sources, .. }, mut described) = (self.session, HashMap::new());
        let frame = |number: usize| {
            let call = self.halt.call(number)?;
            let (line, column) = sources.position(launch, call);
            let mut frame = json!({"id": number + 1, "name": call.function, "line": line, "column": column});
            let source: &Value = described.entry(call.key).or_insert_with(|| sources.describe(launch, call.key));
            if source.is_object() {
                frame["source"] = source.clone();
            }
            Some(frame)
        };
        let frames: Vec<_> = (from..from + page(count)).map_while(frame).collect();
        json!({"stackFrames": frames, "totalFrames": self.halt.depth()})
    }

    fn scopes(&mut self, frame: usize) -> Value {
        let mut scopes = Vec::new();
        for (scope, name) in [(Scope::Local, "Locals"), (Scope::Captured, "Captured"), (Scope::Script, "Script")] {
            if scope == Scope::Local || !self.halt.variables(frame, scope).is_empty() {
                let reference = self.hold(frame, Holder::Scope(scope));
                scopes.push(json!({"name": name, "variablesReference": reference, "expensive": false}));
            }
        }
        scopes[0]["presentationHint"] = "locals".into();
        json!({"scopes": scopes})
    }

    fn variables(&mut self, request: &Request) -> Outcome<Value> {
        let ((frame, holder), from, count) = (self.holder(request)?, request.count("start"), request.count("count"));
        let is_paged = matches!(&holder, Holder::Entries(value, 0) if is_indexed(value));
        if request.arguments["filter"] == if is_paged { "named" } else { "indexed" } {
            return Ok(json!({"variables": []}));
        }
        let entries = self.entries(frame, &holder, from, count);
        let mut variables: Vec<_> =
            entries.into_iter().map(|it| self.describe(frame, it, "value", BRIEF_BYTES)).collect();
        // An editor that asks for no pages gets the rest as one more entry.
        if let Holder::Entries(value, first) = holder
            && count != page(count)
            && let left @ 1.. = value.size().saturating_sub(first + from + MAX_ENTRIES)
        {
            let reference = self.hold(frame, Holder::Entries(value, first + from + MAX_ENTRIES));
            variables.push(json!({"name": "...", "value": format!("{left} more"), "variablesReference": reference}));
        }
        Ok(json!({"variables": variables}))
    }

    fn set_variable(&mut self, request: &Request) -> Outcome<Value> {
        let ((frame, holder), name) = (self.holder(request)?, request.text("name")?);
        let pages = (0..).map(|page| self.entries(frame, &holder, page * MAX_ENTRIES, 0));
        let found = match &holder {
            Holder::Scope(_) => pages.take(1).flatten().find(|it| it.name == name),
            Holder::Entries(..) => {
                pages.take_while(|page| !page.is_empty()).flatten().find(|it| escape_controls(&it.name) == name)
            }
        };
        let Some(place) = found.and_then(|it| it.expression) else { return refuse("this cannot be assigned") };
        self.halt.evaluate(frame, &format!("{place} = {}", request.text("value")?))?;
        Ok(self.describe(frame, self.halt.evaluate(frame, &place)?, "value", BRIEF_BYTES))
    }

    fn entries(&self, frame: usize, holder: &Holder<'s>, from: usize, count: usize) -> Vec<Shown<'s>> {
        match holder {
            Holder::Entries(value, first) => value.entries(first + from, page(count)),
            Holder::Scope(scope) => {
                let returned = self.halt.returned().filter(|_| (frame, *scope) == (0, Scope::Local));
                let all = returned.into_iter().chain(self.halt.variables(frame, *scope));
                all.skip(from).take(if count == 0 { usize::MAX } else { count }).collect()
            }
        }
    }

    /// Variables and the results of expressions differ only in the name of their `field` for the text.
    fn describe(&mut self, frame: usize, value: Shown<'s>, field: &str, bytes: usize) -> Value {
        let mut described = json!({
            "name": escape_controls(&value.name),
            field: escape_controls(&value.text(bytes)),
            "type": escape_controls(value.type_name()),
            "variablesReference": 0,
        });
        if let Some(expression) = &value.expression {
            described["evaluateName"] = expression.as_str().into();
        }
        if value.size() > 0 {
            described[if is_indexed(&value) { "indexedVariables" } else { "namedVariables" }] = value.size().into();
            described["variablesReference"] = self.hold(frame, Holder::Entries(value, 0)).into();
        }
        described
    }

    fn hold(&mut self, frame: usize, holder: Holder<'s>) -> usize {
        self.holders.push((frame, holder));
        self.holders.len()
    }

    fn holder(&self, request: &Request) -> Outcome<(usize, Holder<'s>)> {
        let held = request.count("variablesReference").checked_sub(1).and_then(|position| self.holders.get(position));
        held.cloned().map_or_else(|| refuse("this value is of an earlier stop"), Ok)
    }
}

/// Editors ask for pages only of what is called indexed.
fn is_indexed(value: &Shown<'_>) -> bool {
    value.is_collection() || value.size() > MAX_ENTRIES
}

/// A count of 0 asks for all.
fn page(count: usize) -> usize {
    if count == 0 { MAX_ENTRIES } else { count.min(MAX_ENTRIES) }
}
