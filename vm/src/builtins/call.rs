//! The arguments of a built-in, and the errors for those of a wrong type.

use crate::runtime::{Fault, Kind, Outcome, Runtime};
use crate::value::opaque::Behaviour;
use crate::value::{Items, Text, Value};

/// The arguments of a built-in, whose number has been checked.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub runtime: &'a Runtime,
    pub arguments: &'a [Value],
    pub name: &'a &'static str,
}

impl<'a> Call<'a> {
    #[inline(always)]
    pub fn int(self, index: usize) -> Outcome<i64> {
        self.expect(index, "an Int", Value::as_int)
    }

    #[inline(always)]
    pub fn number(self, index: usize) -> Outcome<f64> {
        self.expect(index, "a number", Value::as_number)
    }

    #[inline(always)]
    pub fn text(self, index: usize) -> Outcome<Text<'a>> {
        self.expect(index, "a String", Value::as_text)
    }

    #[inline(always)]
    pub fn str(self, index: usize) -> Outcome<&'a str> {
        self.text(index).map(Text::as_str)
    }

    #[inline(always)]
    pub fn items(self, index: usize) -> Outcome<Items<'a>> {
        self.expect(index, "an Array", Value::as_items)
    }

    /// An Int that says how many, and so is not negative.
    pub fn count(self, index: usize) -> Outcome<usize> {
        let count = self.int(index)?;
        count.try_into().map_err(|_| self.bad_value(format_args!("needs a count of 0 or more, not {count}")))
    }

    pub fn opaque<T: Behaviour>(self, index: usize, wanted: &str) -> Outcome<&'a T> {
        self.expect(index, wanted, Value::downcast)
    }

    /// Reads an argument that may have been left out.
    pub fn optional<T>(self, index: usize, read: impl FnOnce(Self, usize) -> Outcome<T>) -> Outcome<Option<T>> {
        (index < self.arguments.len()).then(|| read(self, index)).transpose()
    }

    /// A `Value` error whose message starts with the built-in's name.
    #[cold]
    pub fn bad_value(self, complaint: impl std::fmt::Display) -> Fault {
        Fault::new(Kind::Value, format!("`{}` {complaint}", self.name))
    }

    #[inline(always)]
    pub fn expect<T>(self, index: usize, wanted: &str, convert: impl FnOnce(&'a Value) -> Option<T>) -> Outcome<T> {
        let argument = &self.arguments[index];
        convert(argument).ok_or_else(|| wrong_argument(self.name, wanted, argument))
    }
}

#[cold]
pub fn wrong_argument(builtin: &str, wanted: &str, found: &Value) -> Fault {
    Fault::wrong_type(format_args!("`{builtin}` needs {wanted}"), found)
}

/// The start of a user's text, quoted for a message.
pub fn excerpt(text: &str) -> String {
    format!("{:?}", &text[..text.floor_char_boundary(60)])
}
