//! The printed forms of values.

use super::compare::descend;
use super::fields;
use crate::graph::Object;
use crate::runtime::{Fault, Outcome, Runtime, Special};
use crate::value::{Value, View, string};

/// Writes a value as `Print` shows it, with a String bare.
pub fn bare(runtime: &Runtime, out: &mut String, value: &Value) -> Outcome<()> {
    match value.as_str() {
        Some(text) => push(out, text),
        None => quoted(runtime, out, value, 0),
    }
}

/// Writes a value as it shows inside a collection.
pub fn quoted(runtime: &Runtime, out: &mut String, value: &Value, depth: u32) -> Outcome<()> {
    let inner = |out: &mut String, value: &Value| quoted(runtime, out, value, descend(runtime, depth)?);
    match value.view() {
        View::Unset | View::Null => push(out, "Null"),
        View::Bool(value) => push(out, if value { "True" } else { "False" }),
        View::Int(value) => push(out, itoa::Buffer::new().format(value)),
        View::Float(value) => push(out, float(&mut ryu::Buffer::new(), value)),
        View::String(text) => escaped(out, text.as_str()),
        View::Func => push(out, "<Func>"),
        View::Type(of) => ["<", value.type_name(), " ", &of.name, ">"].into_iter().try_for_each(|part| push(out, part)),
        View::Opaque(opaque) => opaque.print(runtime, out, depth),
        View::Array(items) => list(out, ["[", "]"], items.iter(), |out, item| inner(out, &item)),
        View::Map(map) if map.len() == 0 => push(out, "Map()"),
        View::Map(map) => {
            list(out, ["Map([", "])"], map.iter(), |out, (key, value)| list(out, ["[", "]"], [key, value], inner))
        }
        View::Record(_) | View::Object(_) if let Some(method) = Special::ToString.of(value) => {
            let text = runtime.call(&method, &mut [value.clone()], 0)?;
            push(out, text.as_str().ok_or_else(|| Fault::wrong_type("`To String` must give a String", &text))?)
        }
        View::Object(it) => object(out, it, &it.name()),
        View::Record(record) => {
            push(out, record.shape().instance_of().map_or("", |of| &of.name))?;
            list(out, ["{", "}"], fields::entries(record), |out, (name, value)| {
                bare(runtime, out, name)?;
                push(out, ": ")?;
                inner(out, value)
            })
        }
    }
}

/// The start of a value's printed form, for a message.
pub fn brief(runtime: &Runtime, value: &Value) -> String {
    let mut text = String::new();
    let _ = quoted(runtime, &mut text, value, 0);
    text.truncate(text.floor_char_boundary(200));
    text
}

pub fn object(out: &mut String, object: Object, name: &Value) -> Outcome<()> {
    ["<", &object.of().name, " ", name.as_str().unwrap_or_default(), ">"]
        .into_iter()
        .try_for_each(|part| push(out, part))
}

pub fn float(buffer: &mut ryu::Buffer, value: f64) -> &str {
    match value {
        f64::INFINITY => "Infinity",
        f64::NEG_INFINITY => "-Infinity",
        _ => buffer.format(value),
    }
}

/// Appends to text that is being built, within the memory limit.
#[inline]
pub fn push(out: &mut String, text: &str) -> Outcome<()> {
    if text.len() > out.capacity() - out.len() {
        grow(out, text.len())?;
    }
    out.push_str(text);
    Ok(())
}

#[cold]
fn grow(out: &mut String, more: usize) -> Outcome<()> {
    string::admit(out.len() + more)?;
    out.try_reserve(more.max(256)).map_err(|_| crate::value::heap::out_of_memory())
}

pub fn list<T>(
    out: &mut String,
    [open, close]: [&str; 2],
    items: impl IntoIterator<Item = T>,
    mut write: impl FnMut(&mut String, T) -> Outcome<()>,
) -> Outcome<()> {
    push(out, open)?;
    for (index, item) in items.into_iter().enumerate() {
        push(out, if index == 0 { "" } else { ", " })?;
        write(out, item)?;
    }
    push(out, close)
}

fn escaped(out: &mut String, text: &str) -> Outcome<()> {
    push(out, "\"")?;
    let mut from = 0;
    for (at, special) in text.match_indices(|c: char| c.is_control() || c == '\\' || c == '"') {
        push(out, &text[std::mem::replace(&mut from, at + special.len())..at])?;
        match special.chars().next().unwrap_or_default() {
            c @ ('\n' | '\t' | '\r' | '\0' | '\\' | '"') => push(out, &c.escape_debug().to_string())?,
            c => push(out, &format!("\\u{{{:X}}}", c as u32))?,
        }
    }
    push(out, &text[from..])?;
    push(out, "\"")
}
