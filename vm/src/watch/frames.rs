//! The calls under way in a watched VM, and the tree-walker's reports to the watcher.
//!
//! A running call owns its variables. Before it lets anything else run, it lays them in its frame here, and afterwards
//! takes them back. So the watcher can read and change those of every call, and nothing is ever borrowed twice.

use std::cell::{Cell, RefCell};
use std::mem::swap;
use std::ops::{Deref, DerefMut};
use std::rc::Rc;

use argot_syntax::Span;
use argot_syntax::ast::Expr;
use foldhash::{HashMap, HashSet};

use super::points::start;
use super::{Event, Flow, Point, Stop, Watcher};
use crate::graph::NodeId;
use crate::runtime::{Fault, Function, Kind, Outcome, Runtime, Script, Snippet};
use crate::tree::{Loans, Locals, Parsed};
use crate::value::Value;

pub struct Observer {
    /// Borrowed while the script waits.
    watcher: RefCell<Box<dyn Watcher>>,
    /// The outermost first.
    pub(super) frames: RefCell<Vec<Frame>>,
    /// By the address of a frame's function. A breakpoint's condition is compiled once.
    pub(super) snippets: RefCell<HashMap<(usize, String), Rc<Snippet>>>,
    calls: Cell<u64>,
    open_tries: Cell<usize>,
    /// The calls of remembered methods in which a `Try` has been open.
    trying: RefCell<HashSet<NodeId>>,
}

pub struct Frame {
    pub script: &'static Script,
    pub tree: &'static Parsed,
    pub function: &'static Function,
    pub callee: Value,
    pub locals: Vec<Value>,
    /// The places that the next frame has as its in-out arguments.
    pub loans: Loans,
    pub span: Span,
}

/// The variables of a call that is watched. It has a frame until it is dropped.
pub struct Watched<'a> {
    runtime: &'a Runtime,
    observer: &'a Observer,
    script: &'static str,
    function: usize,
    depth: usize,
    values: Vec<Value>,
    /// The line last told of, or 0.
    line: u32,
    failed_at: Cell<Span>,
    /// Whether a script's code ran when the variables were last laid aside.
    has_called: bool,
}

impl Observer {
    pub fn new(watcher: Box<dyn Watcher>) -> Observer {
        let (frames, snippets, calls, open_tries, trying) = Default::default();
        Observer { watcher: RefCell::new(watcher), frames, snippets, calls, open_tries, trying }
    }

    /// Whether what runs is the program, and not something that the watcher evaluates.
    pub fn is_listening(&self) -> bool {
        self.watcher.try_borrow().is_ok()
    }

    pub fn enter<'a>(
        &'a self,
        runtime: &'a Runtime,
        (script, tree, function): (&'static Script, &'static Parsed, &'static Function),
        callee: &Value,
        values: Vec<Value>,
    ) -> Watched<'a> {
        let (mut frames, span) = (self.frames.borrow_mut(), tree.functions[function.id.0 as usize].span);
        let (locals, loans) = Default::default();
        frames.push(Frame { script, tree, function, callee: callee.clone(), locals, loans, span });
        self.calls.update(|calls| calls + 1);
        let (script, depth, failed_at) = (&*script.key, frames.len(), Cell::new(span));
        Watched {
            runtime,
            observer: self,
            script,
            function: function.id.0 as usize,
            depth,
            values,
            line: 0,
            failed_at,
            has_called: false,
        }
    }

    /// The graph runs a stale method before the methods that read it, so their `Try` may be yet to open.
    fn will_catch(&self, runtime: &Runtime) -> bool {
        let trying = self.trying.borrow();
        self.open_tries.get() > 0 || (!trying.is_empty() && runtime.graph.any_waits(|node| trying.contains(&node)))
    }
}

impl Watched<'_> {
    #[inline(always)]
    fn tell(&mut self, event: Event, span: Span, returned: Option<&Value>, fault: Option<&Fault>) -> Outcome<()> {
        let (runtime, observer) = (self.runtime, self.observer);
        let Watched { script, function, depth, .. } = *self;
        let (point, mut watcher) =
            (Point { event, script, function, line: span.line, depth }, observer.watcher.borrow_mut());
        if !watcher.reaches(point) {
            return Ok(());
        }
        runtime.output.borrow_mut().flush()?;
        match self.aside(span, || watcher.stopped(&Stop { runtime, observer, point, returned, fault })) {
            Flow::Go => Ok(()),
            Flow::End => Err(Fault::new(Kind::Interrupted, "the debugger ended the script")),
        }
    }

    fn with_frame(&mut self, change: impl FnOnce(&mut Frame, &mut Vec<Value>)) {
        change(&mut self.observer.frames.borrow_mut()[self.depth - 1], &mut self.values);
    }
}

impl Locals for Watched<'_> {
    const IS_WATCHED: bool = true;

    fn aside<T>(&mut self, span: Span, action: impl FnOnce() -> T) -> T {
        let calls = self.observer.calls.get();
        self.with_frame(|frame, values| {
            frame.span = span;
            swap(&mut frame.locals, values);
        });
        let result = action();
        self.with_frame(|frame, values| swap(&mut frame.locals, values));
        self.has_called = self.observer.calls.get() != calls;
        result
    }

    fn called(&mut self, span: Span) -> Outcome<()> {
        self.tell(Event::Called, span, None, None)
    }

    fn exchange_loans(&mut self, loans: &mut Loans) {
        self.with_frame(|frame, _| swap(&mut frame.loans, loans));
    }

    #[inline]
    fn reach(&mut self, statement: &Expr) -> Outcome<()> {
        self.reach_head(start(statement))
    }

    #[inline]
    fn reach_head(&mut self, span: Span) -> Outcome<()> {
        if std::mem::replace(&mut self.line, span.line) == span.line {
            return Ok(());
        }
        self.tell(Event::Line, span, None, None)
    }

    /// A loop on one line is told of at each pass, once its variables have their new values.
    fn begin_pass(&mut self, body: &[Expr]) {
        if body.first().is_none_or(|first| start(first).line == self.line) {
            self.line = 0;
        }
    }

    fn returned(&mut self, span: Span, value: &Value) -> Outcome<()> {
        if self.has_called { self.tell(Event::Returned, span, Some(value), None) } else { Ok(()) }
    }

    fn note_failure(&self, span: Span) {
        self.failed_at.set(span);
    }

    #[cold]
    fn raised(&mut self, fault: &mut Fault) {
        if fault.is_fatal() && !fault.is_of_loading() && !fault.is(Kind::Memory) {
            return;
        }
        let is_caught = !fault.is_fatal() && self.observer.will_catch(self.runtime);
        if fault.is_news(is_caught)
            && let Err(end) = self.tell(Event::Raised { is_caught }, self.failed_at.get(), None, Some(fault))
        {
            *fault = end;
        }
    }

    fn open_try(&mut self) {
        self.observer.open_tries.update(|open| open + 1);
        self.observer.trying.borrow_mut().extend(self.runtime.graph.running());
    }

    fn close_try(&mut self) {
        self.observer.open_tries.update(|open| open - 1);
    }
}

impl Deref for Watched<'_> {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        &self.values
    }
}

impl DerefMut for Watched<'_> {
    fn deref_mut(&mut self) -> &mut [Value] {
        &mut self.values
    }
}

impl Drop for Watched<'_> {
    fn drop(&mut self) {
        self.observer.frames.borrow_mut().pop();
    }
}
