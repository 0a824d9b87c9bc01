//! A stopped script, as a front end sees it. Frames count from the innermost, which is 0.

use std::collections::HashSet;
use std::time::Instant;

use argot_syntax::names::fold;
use argot_syntax::outline::{Bracket, Role, outline};
use argot_syntax::{Builtins, normalise};
use argot_vm::watch::{Absence, Seen, Stop, Variable};
use argot_vm::{BuiltinNames, EvaluationError, RunError};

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

    /// Those that are not set yet are left out, and so are the script's that the frame's own hide.
    pub fn variables(&self, frame: usize, scope: Scope) -> Vec<Shown<'s>> {
        let names = |frame, scope| self.stop.variables(frame, scope).into_iter().map(|it| fold(it.name));
        let (mut own, mut main) = (HashSet::new(), HashSet::new());
        if scope == Scope::Script {
            own.extend(names(frame, Scope::Local).chain(names(frame, Scope::Captured)));
            main.extend(names(self.depth() - 1, Scope::Local));
        }
        let show = |Variable { name, value }: Variable<'s>| {
            let (key, is_set) = (fold(name), !matches!(value, Err(Absence::Unset)));
            // Outside the main body, the name of one of its variables may mean a built-in.
            let expression = (!main.contains(&key) || BuiltinNames.find(name).is_none()).then(|| name.into());
            (is_set && !own.contains(&key)).then(|| Shown { name: name.into(), value, expression })
        };
        self.stop.variables(frame, scope).into_iter().filter_map(show).collect()
    }

    /// An assignment changes the frame's variable. Whatever goes wrong, the script can go on.
    pub fn evaluate(&self, frame: usize, text: &str) -> Result<Shown<'s>, Error> {
        let value = evaluate(self.debugger, self.stop, frame, &as_statements(text));
        // A pause that came meanwhile was meant for the evaluation.
        let was_paused = self.debugger.change(|wishes| std::mem::take(&mut wishes.pause));
        value.map(|value| Shown::of_text(text, value)).map_err(|error| match error {
            EvaluationError::Run(_) if was_paused => Error::Evaluation("it was interrupted".into()),
            error => explain(self.debugger, &error),
        })
    }
}

/// Whether text is only a name with fields and indexes, which is safe to evaluate without the user's asking.
pub fn only_reads(text: &str) -> bool {
    let mut only_reads = true;
    let parsed = outline(&normalise(text), |lexeme| {
        let is_part = matches!(lexeme.role, Role::Name | Role::Dot | Role::Open(Bracket::Index) | Role::Close);
        only_reads &= is_part || (lexeme.role == Role::Literal && !lexeme.text.starts_with('$'));
    });
    parsed.is_ok() && only_reads
}

/// At the top level, `F = Func...` would define a new F for this text alone. In a block it assigns the variable.
fn as_statements(text: &str) -> String {
    let mut start = Vec::new();
    let parsed = outline(&normalise(text), |lexeme| start.push(["=", "Func"].contains(&lexeme.text)));
    if parsed.is_ok() && start.starts_with(&[false, true, true]) {
        format!("If(True) {{ {text}\n}}")
    } else {
        text.into()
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
