//! Decides where the script stops. It runs on the VM's thread, at every line.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use argot_vm::EvaluationError;
use argot_vm::watch::{Event, Flow, Point, Stop, Watcher};

use crate::halt::{evaluate, explain};
use crate::{Breakpoint, Debugger, Errors, Front, Halt, Reason, Resume};

pub struct Engine {
    debugger: Debugger,
    front: Box<dyn Front>,
    /// These four are copies of the wishes.
    breakpoints: Vec<Breakpoint>,
    errors: Errors,
    must_pause: bool,
    must_end: bool,
    /// By line, whether any script has a breakpoint there.
    marked: Vec<bool>,
    /// The step under way ends at a line, or after a call, in a frame less deep than these.
    line_depth: usize,
    return_depth: usize,
}

impl Engine {
    pub fn new(debugger: Debugger, front: Box<dyn Front>) -> Engine {
        let (breakpoints, errors, must_pause, must_end, marked, line_depth, return_depth) = Default::default();
        Engine { debugger, front, breakpoints, errors, must_pause, must_end, marked, line_depth, return_depth }
    }

    #[cold]
    fn read_wishes(&mut self) {
        let wishes = self.debugger.wishes();
        self.debugger.0.has_news.store(false, SeqCst);
        (self.errors, self.must_pause, self.must_end) = (wishes.errors, wishes.pause, wishes.end);
        if self.breakpoints != wishes.breakpoints {
            self.breakpoints.clone_from(&wishes.breakpoints);
            self.marked = vec![false; self.breakpoints.iter().map(|it| it.line as usize + 1).max().unwrap_or(0)];
            self.breakpoints.iter().for_each(|breakpoint| self.marked[breakpoint.line as usize] = true);
        }
    }

    fn breakpoints_at(&self, point: Point<'_>) -> impl Iterator<Item = &Breakpoint> {
        self.breakpoints.iter().filter(move |it| it.line == point.line && it.script.key() == point.script)
    }

    fn reason(&self, stop: &Stop<'_>) -> Option<Reason> {
        let point = stop.point;
        match point.event {
            Event::Raised { is_caught } => stop.error().map(|error| Reason::Error { error, is_caught }),
            Event::Called | Event::Returned => Some(Reason::Step),
            Event::Line => (self.breakpoints_at(point).find_map(|breakpoint| self.test(stop, breakpoint)))
                .or(self.must_pause.then_some(Reason::Pause))
                .or((point.depth < self.line_depth).then_some(Reason::Step)),
        }
    }

    /// A condition that cannot be told stops the script, or a slip in it would look like a line that is never reached.
    fn test(&self, stop: &Stop<'_>, breakpoint: &Breakpoint) -> Option<Reason> {
        let Some(condition) = &breakpoint.condition else { return Some(Reason::Breakpoint(breakpoint.id)) };
        let problem = match evaluate(&self.debugger, stop, 0, condition) {
            Ok(value) if let Some(holds) = value.as_bool() => {
                return holds.then_some(Reason::Breakpoint(breakpoint.id));
            }
            Ok(value) => format!("it must be True or False, and its type is {}", value.type_name()),
            // Its variable is not set yet, as at the head of its loop.
            Err(EvaluationError::Run(error)) if error.kind == "Name" => return None,
            Err(_) if self.debugger.wishes().pause => return Some(Reason::Pause),
            Err(error) => explain(&self.debugger, &error).to_string(),
        };
        Some(Reason::BadCondition(breakpoint.id, problem))
    }
}

impl Watcher for Engine {
    fn reaches(&mut self, point: Point<'_>) -> bool {
        if self.debugger.0.has_news.load(Relaxed) {
            self.read_wishes();
        }
        // A Func that the user typed, and left in a variable, is in no script.
        let has_source = !point.script.is_empty();
        match point.event {
            _ if self.must_end => !matches!(point.event, Event::Raised { .. }),
            Event::Called => false,
            Event::Line => {
                let is_marked = self.marked.get(point.line as usize) == Some(&true);
                self.must_pause
                    || (point.depth < self.line_depth && has_source)
                    || (is_marked && self.breakpoints_at(point).next().is_some())
            }
            Event::Returned => point.depth < self.return_depth && has_source,
            Event::Raised { is_caught: true } => self.errors.caught,
            Event::Raised { is_caught: false } => self.errors.uncaught,
        }
    }

    fn stopped(&mut self, stop: &Stop<'_>) -> Flow {
        if self.must_end {
            return Flow::End;
        }
        let Some(reason) = self.reason(stop) else { return Flow::Go };
        self.debugger.change(|wishes| (wishes.pause, wishes.has_stopped) = (false, true));
        let halt = Halt { debugger: &self.debugger, stop, reason };
        let (resume, depth) = (self.front.halted(&halt), stop.point.depth);
        (self.line_depth, self.return_depth) = match resume {
            Resume::Continue | Resume::End => (0, 0),
            Resume::StepIn => (usize::MAX, depth),
            Resume::StepOver => (depth + 1, depth),
            Resume::StepOut => (depth, depth),
        };
        self.debugger.change(|wishes| {
            wishes.end |= resume == Resume::End;
            match halt.reason {
                _ if !wishes.end => Flow::Go,
                // The error ends the run by itself, and gathers its whole trace on the way.
                Reason::Error { error, is_caught: false } => {
                    wishes.ended_at = Some(error);
                    Flow::Go
                }
                _ => Flow::End,
            }
        })
    }
}
