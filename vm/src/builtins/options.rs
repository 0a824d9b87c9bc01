//! The Structure of options that a built-in may take as its last argument.

use argot_syntax::names::nearest;

use super::Call;
use crate::operations::fields;
use crate::runtime::{Fault, Kind, Outcome, same_name};
use crate::value::{Record, Value};

#[derive(Clone, Copy)]
pub struct Options<'a> {
    call: Call<'a>,
    given: Option<Record<'a>>,
}

impl<'a> Call<'a> {
    /// An unknown option is an error, since one that is misspelled would otherwise do nothing.
    pub fn options(self, index: usize, known: &[&str]) -> Outcome<Options<'a>> {
        let given =
            self.optional(index, |call, index| call.expect(index, "a Structure of options", Value::as_fields))?;
        let mut names = given.into_iter().flat_map(fields::entries).filter_map(|(name, _)| name.as_str());
        let Some(unknown) = names.find(|name| !known.iter().any(|it| same_name(it, name))) else {
            return Ok(Options { call: self, given });
        };
        let mend = match nearest(unknown, known.iter().copied()) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => format!("it has {}", known.join(", ")),
        };
        Err(Fault::new(Kind::Field, format!("`{}` has no option `{unknown}`; {mend}", self.name)))
    }
}

impl<'a> Options<'a> {
    /// An option, unless it is missing or Null.
    pub fn get<T>(self, name: &str, wanted: &str, convert: impl FnOnce(&'a Value) -> Option<T>) -> Outcome<Option<T>> {
        let value = self.given.and_then(|given| fields::find_text(self.call.runtime, given, name));
        let wrong = || Fault::new(Kind::Value, format!("the option `{name}` of `{}` must be {wanted}", self.call.name));
        let value = value.filter(|value| value.tag() != Value::NULL.tag());
        value.map(|value| convert(value).ok_or_else(wrong)).transpose()
    }

    pub fn flag(self, name: &str, default: bool) -> Outcome<bool> {
        Ok(self.get(name, "True or False", Value::as_bool)?.unwrap_or(default))
    }

    pub fn str(self, name: &str) -> Outcome<Option<&'a str>> {
        self.get(name, "a String", Value::as_str)
    }

    pub fn count(self, name: &str) -> Outcome<Option<usize>> {
        self.get(name, "an Int that is not negative", |value| value.as_int()?.try_into().ok())
    }
}
