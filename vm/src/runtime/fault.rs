//! An error on its way up the calls, and the Structure that `Catch` makes of it.

use std::borrow::Cow;
use std::fmt;
use std::rc::Rc;

use argot_syntax::Span;

use super::{Function, Runtime};
use crate::RunError;
use crate::limits::{MAX_DATA_DEPTH, MAX_TRACE};
use crate::operations::fields;
use crate::value::Value;

pub type Outcome<T = Value> = Result<T, Fault>;

/// The kinds of error that the VM raises. Those from `Interrupted` on cannot be caught.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd)]
pub enum Kind {
    Error,
    Assert,
    Type,
    Name,
    Index,
    Key,
    Field,
    Arity,
    Overflow,
    ZeroDivision,
    Value,
    Depth,
    Cycle,
    Effect,
    Capability,
    File,
    Network,
    Conflict,
    Database,
    Interrupted,
    Time,
    Memory,
    Load,
    Output,
    Host,
}

#[derive(Clone)]
pub struct Fault(Box<Details>);

#[derive(Clone)]
struct Details {
    /// Shared, as every remembered method that the error leaves keeps it for a while.
    error: Rc<RunError>,
    is_fatal: bool,
    /// Whether the trace already has the function that the error is passing through.
    is_placed: bool,
    /// Whether it was caught, as a watcher was last told.
    told: Option<bool>,
    omitted_calls: usize,
    /// The Structure that `Throw(E)` raised again.
    original: Option<Value>,
}

const FIELDS: [&str; 5] = ["Kind", "Message", "Script", "Line", "Trace"];

impl Fault {
    #[cold]
    pub fn new(kind: Kind, message: impl Into<String>) -> Fault {
        let name = if kind == Kind::ZeroDivision { "Zero Division".to_owned() } else { format!("{kind:?}") };
        let mut fault = Fault::thrown(name, message.into());
        fault.0.is_fatal = kind >= Kind::Interrupted;
        fault
    }

    pub fn thrown(kind: String, message: String) -> Fault {
        let error = Rc::new(RunError { kind, message, ..RunError::default() });
        let (is_fatal, is_placed) = (false, false);
        Fault(Box::new(Details { error, is_fatal, is_placed, told: None, omitted_calls: 0, original: None }))
    }

    /// `Throw(E)`. A Structure with only a `Kind` and a `Message` is raised as a new error.
    pub fn from_structure(runtime: &Runtime, structure: &Value) -> Option<Fault> {
        let [kind, message, script, line, trace] =
            FIELDS.map(|name| fields::find_text(runtime, structure.as_record()?, name));
        let mut fault = Fault::thrown(kind?.as_str()?.to_owned(), message?.as_str()?.to_owned());
        let place = || Some((script?.as_str()?, line?.as_int()?, trace?.as_items()?));
        if let Some((script, line, trace)) = place() {
            let error = Rc::make_mut(&mut fault.0.error);
            (error.script, error.line) = (script.to_owned(), line.try_into().unwrap_or(0));
            error.trace =
                trace.iter().take(MAX_TRACE + 1).filter_map(|call| call.as_str().map(str::to_owned)).collect();
            let column = |call: &String| call.strip_suffix(')')?.rsplit_once(':')?.1.parse().ok();
            error.column = error.trace.first().and_then(column).unwrap_or(1);
            fault.0.original = Some(structure.clone());
        }
        Some(fault)
    }

    #[cold]
    pub fn wrong_type(wanted: impl fmt::Display, found: &Value) -> Fault {
        Fault::new(Kind::Type, format!("{wanted}, not {}", found.described()))
    }

    #[cold]
    pub fn unset(variable: &str) -> Fault {
        Fault::new(Kind::Name, format!("the variable `{variable}` is read before it is set"))
    }

    #[cold]
    pub fn overflow() -> Fault {
        Fault::new(Kind::Overflow, "the result does not fit in an Int; use Floats if it may be this large")
    }

    #[cold]
    pub fn calls_too_deep() -> Fault {
        Fault::new(Kind::Depth, "calls nest too deeply; check that the recursion ends")
    }

    #[cold]
    pub fn data_too_deep() -> Fault {
        Fault::new(Kind::Depth, format!("the data nests more than {MAX_DATA_DEPTH} deep"))
    }

    /// For a kind of one word.
    pub fn is(&self, kind: Kind) -> bool {
        self.0.error.kind == format!("{kind:?}")
    }

    /// Starts the message by saying where in some data the fault lies.
    pub fn in_place(mut self, place: impl FnOnce() -> String) -> Fault {
        if !self.is_fatal() {
            Rc::make_mut(&mut self.0.error).message.insert_str(0, &(place() + ": "));
        }
        self
    }

    pub fn is_fatal(&self) -> bool {
        self.0.is_fatal
    }

    /// Whether code could not be had. A script that throws the same kind does not count.
    pub fn is_of_loading(&self) -> bool {
        self.is_fatal() && self.0.error.kind == "Load"
    }

    /// Whether the error may be due to how deep its place was, and not only to what was done there.
    pub fn is_of_depth(&self) -> bool {
        self.0.error.kind == "Depth"
    }

    /// Records where in `function` the error arose or passed, unless that is known already.
    #[cold]
    pub fn place(&mut self, function: &Function, find: impl FnOnce() -> (&'static str, Span)) {
        let details = &mut *self.0;
        if std::mem::replace(&mut details.is_placed, true) || details.original.is_some() {
            return;
        } else if details.error.trace.len() == MAX_TRACE {
            details.omitted_calls += 1;
            return;
        }
        let (error, script, (name, Span { line, column, .. })) =
            (Rc::make_mut(&mut details.error), function.script_path(), find());
        if error.trace.is_empty() {
            (error.script, error.line, error.column) = (script.to_owned(), line, column);
        }
        let mut digits = [itoa::Buffer::new(); 2];
        let [line_digits, column_digits] = &mut digits;
        error
            .trace
            .push([name, " (", script, ":", line_digits.format(line), ":", column_digits.format(column), ")"].concat());
    }

    /// Whether a watcher is to be told of the error: once, and again if it was to be caught and now is not.
    pub fn is_news(&mut self, is_caught: bool) -> bool {
        self.0.told.replace(is_caught).is_none_or(|was_caught| was_caught && !is_caught)
    }

    /// Notes that the error has left a function.
    pub fn leave(&mut self) {
        self.0.is_placed = false;
    }

    pub fn into_error(self) -> RunError {
        let Details { error, omitted_calls, .. } = *self.0;
        let mut error = Rc::unwrap_or_clone(error);
        if omitted_calls > 0 {
            error.trace.push(format!("... and {omitted_calls} more calls"));
        }
        error
    }

    pub fn into_structure(mut self, runtime: &Runtime) -> Outcome {
        if let Some(original) = self.0.original.take() {
            return Ok(original);
        }
        let RunError { kind, message, script, line, trace, .. } = self.into_error();
        let mut calls = Value::empty_array()?;
        trace.iter().try_for_each(|call| calls.push(Value::string(call)?))?;
        let values =
            [Value::string(&kind)?, Value::string(&message)?, Value::string(&script)?, Value::int(line.into()), calls];
        let shape = match runtime.error_shape.get() {
            Some(shape) => shape,
            None => runtime.shapes.of_names(FIELDS)?,
        };
        runtime.error_shape.set(Some(shape));
        Value::record(shape, values)
    }
}

impl Value {
    /// The value's type as a message names it: "an Int", "Null", "an instance of Point".
    pub fn described(&self) -> Cow<'static, str> {
        match (self.as_record().and_then(|record| record.shape().instance_of()), self.type_name()) {
            (Some(of), _) if of.class().is_some() => format!("an object of {}", of.name).into(),
            (None, _) if self.is_class() => "a Class".into(),
            (Some(of), _) => format!("an instance of {}", of.name).into(),
            (_, "Null") => "Null".into(),
            (_, name) => format!("{} {name}", if name.starts_with(['A', 'E', 'I', 'O']) { "an" } else { "a" }).into(),
        }
    }
}
