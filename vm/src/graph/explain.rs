//! The graph in words: `Explain`, the path of a cycle, and the short forms of nodes and values that both use.

use foldhash::HashSet;

use super::evaluate::read;
use super::nodes::{NodeId, Status};
use super::{Object, State};
use crate::library::Set;
use crate::limits::{MAX_BRIEF_BYTES, MAX_CYCLE_STEPS, MAX_EXPLAINED_DEPTH, MAX_EXPLAINED_LINES, MAX_EXPLAINED_READS};
use crate::operations::{fields, print};
use crate::runtime::{Fault, Kind, Outcome, Runtime};
use crate::value::{Value, View};

/// A member's value, and below it all that it was computed from. An error is explained as a value is.
pub fn explain(runtime: &Runtime, object: Object, name: &str, arguments: &[Value]) -> Outcome<String> {
    runtime.graph.check_outside_constant("read an object")?;
    let id = object.node(object.member(name)?, arguments)?;
    let failure = match read(runtime, id) {
        Err(fault) if fault.is_fatal() => return Err(fault),
        result => result.err(),
    };
    let state = &*runtime.graph.state.borrow();
    let mut page = Page { runtime, state, lines: Vec::new(), seen: HashSet::default() };
    page.add(id, 0);
    if let Some(fault) = failure {
        page.lines[0] = format!("{} {}", state.label(runtime, id), raises(&fault));
    }
    Ok(page.lines.join("\n"))
}

/// The error of a path that ends where it starts.
pub(super) fn cycle(runtime: &Runtime, state: &State, path: &[NodeId]) -> Fault {
    let labels = |nodes: &[NodeId]| nodes.iter().map(|id| state.label(runtime, *id)).collect::<Vec<_>>().join(" -> ");
    let path = match path.len().saturating_sub(MAX_CYCLE_STEPS) {
        0 => labels(path),
        omitted => {
            let (head, rest) = path.split_at(MAX_CYCLE_STEPS / 2);
            format!("{} -> ... {omitted} more ... -> {}", labels(head), labels(&rest[omitted..]))
        }
    };
    Fault::new(Kind::Cycle, format!("a cycle: {path}; a method cannot need its own result"))
}

struct Page<'a> {
    runtime: &'a Runtime,
    state: &'a State,
    lines: Vec<String>,
    seen: HashSet<NodeId>,
}

impl Page<'_> {
    fn add(&mut self, id: NodeId, depth: usize) {
        let nodes = &self.state.nodes;
        let memo = &nodes[id].memo;
        let is_given = memo.status == Status::Given;
        let count = if is_given { 0 } else { nodes.reads(id).len() };
        let is_repeated = count > 0 && !self.seen.insert(id);
        let note = match () {
            _ if is_given && memo.level > 0 => " (scenario)",
            _ if is_repeated => " (as above)",
            _ if !is_given && memo.opens_scenario => " (opens a scenario; its inputs are shown as they are outside it)",
            _ => "",
        };
        let outcome = match (self.state.shown_value(self.runtime, id), &memo.failure) {
            (Some(value), _) => format!(" = {value}"),
            (None, Some(fault)) if nodes.is_current(id) => format!(" {}", raises(fault)),
            _ => String::new(),
        };
        self.lines.push(format!("{}{}{outcome}{note}", "  ".repeat(depth), self.state.label(self.runtime, id)));
        for (position, read) in nodes.reads(id).enumerate().take(if is_repeated { 0 } else { count }) {
            if position == MAX_EXPLAINED_READS
                || depth == MAX_EXPLAINED_DEPTH
                || self.lines.len() >= MAX_EXPLAINED_LINES
            {
                self.lines.push(format!("{}... and {} more", "  ".repeat(depth + 1), count - position));
                break;
            }
            self.add(read, depth + 1);
        }
    }
}

impl State {
    /// As `ACME.Spot` or `Curve.Discount(2.0)`.
    pub(super) fn label(&self, runtime: &Runtime, id: NodeId) -> String {
        match self.nodes[id].subject {
            subject if subject.member.is_some() => {
                format!(
                    "{}.{}",
                    self.objects.name(subject.object).as_str().unwrap_or_default(),
                    self.member_label(runtime, id)
                )
            }
            _ => self.member_label(runtime, id),
        }
    }

    pub(super) fn member_label(&self, runtime: &Runtime, id: NodeId) -> String {
        let subject = self.nodes[id].subject;
        let Some(member) = subject.member else { return "the stored objects".to_owned() };
        let mut brief = Brief { runtime, state: self, text: String::new() };
        if member.body.is_some() {
            brief.list(["(", ")"], &self.calls.arguments[subject.arguments()], Brief::value);
        }
        format!("{}{}", member.name.as_str(), brief.finish())
    }

    /// The start of a node's printed value, if it has one that is up to date.
    pub(super) fn shown_value(&self, runtime: &Runtime, id: NodeId) -> Option<String> {
        let node = &self.nodes[id];
        (self.nodes.is_current(id) && node.memo.failure.is_none() && node.subject.member.is_some()).then(|| {
            let mut brief = Brief { runtime, state: self, text: String::new() };
            brief.value(&node.memo.value);
            brief.finish()
        })
    }
}

fn raises(fault: &Fault) -> String {
    let error = fault.clone().into_error();
    format!("raises {}: {}", error.kind, error.message)
}

/// Writes the start of a printed form. It calls no `To String`, which could come back into the graph.
struct Brief<'a> {
    runtime: &'a Runtime,
    state: &'a State,
    text: String,
}

impl Brief<'_> {
    fn value(&mut self, value: &Value) {
        match value.view() {
            View::Array(items) => self.list(["[", "]"], items.iter(), |this, item| this.value(&item)),
            View::Map(map) if map.len() > 0 => self.list(["Map([", "])"], map.iter(), |this, (key, value)| {
                this.list(["[", "]"], [key, value], Self::value)
            }),
            View::Record(record) => {
                self.text += record.shape().instance_of().map_or("", |of| &of.name);
                self.list(["{", "}"], fields::entries(record), |this, (name, value)| {
                    this.text.extend([name.as_str().unwrap_or_default(), ": "]);
                    this.value(value);
                });
            }
            _ if let Some(set) = value.downcast::<Set>() => self.list(["Set Of([", "])"], set.iter(), Self::value),
            View::Object(object) => _ = print::object(&mut self.text, object, self.state.objects.name(object.number())),
            _ => _ = print::quoted(self.runtime, &mut self.text, value, 0),
        }
    }

    fn list<T>(&mut self, ends: [&str; 2], items: impl IntoIterator<Item = T>, write: impl Fn(&mut Self, T)) {
        self.text += ends[0];
        for (position, item) in items.into_iter().enumerate() {
            if self.text.len() > MAX_BRIEF_BYTES {
                break;
            }
            self.text += if position == 0 { "" } else { ", " };
            write(self, item);
        }
        self.text += ends[1];
    }

    fn finish(mut self) -> String {
        if self.text.len() > MAX_BRIEF_BYTES {
            self.text.truncate(self.text.floor_char_boundary(MAX_BRIEF_BYTES));
            self.text += "...";
        }
        self.text
    }
}
