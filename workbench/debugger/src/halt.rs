//! A stopped script, as a front end sees it. Frames count from the innermost, which is 0.

use std::time::Instant;

use argot_vm::watch::{Absence, Seen, Stop};
use argot_vm::{EvaluationError, RunError};

use crate::{BreakpointId, Call, Debugger, Error, Scope, Shown};

/// Whatever talks to the user.
pub trait Front {
    /// The script waits until this returns.
    fn halted(&mut self, halt: &Halt<'_, '_>) -> Resume;
}

pub struct Halt<'a, 's> {
    pub reason: Reason,
    pub debugger: &'a Debugger,
    pub(crate) stop: &'a Stop<'s>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    Pause,
    Step,
    Breakpoint(BreakpointId),
    /// With what is wrong with the breakpoint's condition.
    BadCondition(BreakpointId, String),
    Error {
        error: RunError,
        is_caught: bool,
    },
}

/// A step that leaves its function ends in the caller, just after the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resume {
    Continue,
    StepIn,
    StepOver,
    StepOut,
    End,
}

impl<'s> Halt<'_, 's> {
    pub fn depth(&self) -> usize {
        self.stop.point.depth
    }

    pub fn call(&self, frame: usize) -> Option<Call<'s>> {
        self.stop.call(frame)
    }

    /// What the call that a step has just left gave.
    pub fn returned(&self) -> Option<Shown<'s>> {
        self.stop.returned().map(|value| Shown { name: "(returned)".into(), value: Ok(value), expression: None })
    }

    /// Those that are not set yet are left out.
    pub fn variables(&self, frame: usize, scope: Scope) -> Vec<Shown<'s>> {
        let set = self.stop.variables(frame, scope).into_iter().filter(|it| !matches!(it.value, Err(Absence::Unset)));
        set.map(|it| Shown { name: it.name.into(), value: it.value, expression: Some(it.name.into()) }).collect()
    }

    /// An assignment changes the frame's variable. Whatever goes wrong, the script can go on.
    pub fn evaluate(&self, frame: usize, text: &str) -> Result<Shown<'s>, Error> {
        let value = evaluate(self.debugger, self.stop, frame, text);
        // A pause that came meanwhile was meant for the evaluation.
        let was_paused = self.debugger.change(|wishes| std::mem::take(&mut wishes.pause));
        value.map(|value| Shown::of_text(text, value)).map_err(|error| match error {
            EvaluationError::Run(_) if was_paused => Error::Evaluation("it was interrupted".into()),
            error => explain(self.debugger, &error),
        })
    }
}

/// Evaluates within the time limit.
pub(crate) fn evaluate<'s>(
    debugger: &Debugger,
    stop: &Stop<'s>,
    frame: usize,
    text: &str,
) -> Result<Seen<'s>, EvaluationError> {
    struct Timed<'a>(&'a Debugger);
    impl Drop for Timed<'_> {
        fn drop(&mut self) {
            self.0.wishes().deadline = None;
        }
    }
    stop.evaluate(frame, text, || {
        let mut wishes = debugger.wishes();
        wishes.deadline = Some(Instant::now() + wishes.evaluation_time);
        Timed(debugger)
    })
}

pub(crate) fn explain(debugger: &Debugger, error: &EvaluationError) -> Error {
    Error::Evaluation(match error {
        EvaluationError::Compile(errors) => {
            [errors[0].message.as_str()].into_iter().chain(errors[0].help.as_deref()).collect::<Vec<_>>().join("; ")
        }
        EvaluationError::Run(error) if error.kind == "Interrupted" => {
            format!("it was stopped, as it ran for more than {:?}", debugger.wishes().evaluation_time)
        }
        EvaluationError::Run(RunError { kind, message, script, line, trace, .. }) if trace.len() > 1 => {
            format!("{kind}: {message} (at {script}:{line})")
        }
        EvaluationError::Run(RunError { kind, message, .. }) => format!("{kind}: {message}"),
    })
}
