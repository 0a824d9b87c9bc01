//! Values as people read them: a text of bounded length, and entries a page at a time. What is shown costs what is
//! shown, however large or deep the value.

use argot_syntax::names::is_name;
use argot_vm::watch::{Absence, Layout, Seen};

use crate::limits::{BRIEF_BYTES, MAX_SHOWN_DEPTH};

/// A variable, an entry of another value, or the result of an expression.
#[derive(Clone)]
pub struct Shown<'s> {
    pub name: String,
    /// Text that gives this value in its frame, and can be assigned if the value is in a variable.
    pub expression: Option<String>,
    pub(crate) value: Result<Seen<'s>, Absence>,
}

impl<'s> Shown<'s> {
    pub(crate) fn of_text(text: &str, value: Seen<'s>) -> Shown<'s> {
        let name = text.trim().trim_end_matches(';').to_owned();
        let is_plain = name.split('.').all(is_name);
        Shown { expression: Some(if is_plain { name.clone() } else { format!("({name})") }), name, value: Ok(value) }
    }

    /// Its printed form, cut after about `bytes`. An instance shows its fields, and not its `To String`.
    pub fn text(&self, bytes: usize) -> String {
        let mut text = String::new();
        match &self.value {
            Ok(value) => write(&mut text, value, bytes, 0),
            Err(Absence::Unset) => text += "(not set)",
            Err(Absence::Lent) => text += "(being changed by a built-in)",
            Err(Absence::NotComputed) => text += "(not computed yet)",
        }
        text
    }

    pub fn type_name(&self) -> &str {
        self.value.as_ref().map_or("", Seen::type_name)
    }

    /// The number of its entries.
    pub fn size(&self) -> usize {
        self.value.as_ref().map_or(0, |value| value.layout().1)
    }

    /// Whether its entries are items, and not fields.
    pub fn is_collection(&self) -> bool {
        self.value.as_ref().is_ok_and(|value| matches!(value.layout().0, Layout::Array | Layout::Map | Layout::Set))
    }

    pub fn entries(&self, from: usize, count: usize) -> Vec<Shown<'s>> {
        let Ok(whole) = &self.value else { return Vec::new() };
        let layout = whole.layout().0;
        let entry = |((key, value), position): ((Seen<'s>, Seen<'s>), usize)| {
            let (name, step) = match (layout, key.as_str()) {
                (Layout::Set, _) => (format!("[{position}]"), None),
                (Layout::Array | Layout::Map, _) | (_, None) => {
                    let mut name = "[".to_owned();
                    write(&mut name, &key, BRIEF_BYTES, 0);
                    name += "]";
                    // Other keys, and one that was cut, do not read back as they print.
                    let is_literal = matches!(key.type_name(), "Int" | "String" | "Bool") && !name.ends_with("...]");
                    (name.clone(), is_literal.then_some(name))
                }
                (_, Some(name)) if layout == Layout::Object || is_name(name) => (name.into(), Some(format!(".{name}"))),
                (_, Some(name)) => (name.into(), key.label(usize::MAX).map(|quoted| format!("[{quoted}]"))),
            };
            let expression = self.expression.as_ref().zip(step).map(|(whole, step)| format!("{whole}{step}"));
            Shown { name, expression, value: Ok(value) }
        };
        whole.entries(from, count).into_iter().zip(from..).map(entry).collect()
    }
}

/// Starts no entry once `out` has `end` bytes.
fn write(out: &mut String, value: &Seen<'_>, end: usize, depth: usize) {
    /// A String that starts just before the end still shows this much.
    const LEAST_CHARACTERS: usize = 20;
    let (layout, size) = value.layout();
    let (open, close) = match layout {
        Layout::Single | Layout::Object => {
            let characters = end.saturating_sub(out.len()).max(LEAST_CHARACTERS);
            *out += &value.label(characters).unwrap_or_default();
            *out += if value.as_str().is_some_and(|text| text.chars().nth(characters).is_some()) { "..." } else { "" };
            return;
        }
        Layout::Map if size == 0 => ("Map(", ")"),
        Layout::Map => ("Map([", "])"),
        Layout::Set => ("Set Of([", "])"),
        Layout::Array => ("[", "]"),
        Layout::Structure | Layout::Instance => ("{", "}"),
    };
    out.extend([if layout == Layout::Instance { value.type_name() } else { "" }, open]);
    let most = if depth < MAX_SHOWN_DEPTH { end.saturating_sub(out.len()).div_ceil(2) } else { 0 };
    let mut written = 0;
    for (key, item) in value.entries(0, most) {
        if out.len() >= end {
            break;
        }
        *out += if written > 0 { ", " } else { "" };
        match layout {
            Layout::Map => {
                *out += "[";
                write(out, &key, end, depth + 1);
                *out += ", ";
            }
            Layout::Structure | Layout::Instance => out.extend([key.as_str().unwrap_or_default(), ": "]),
            _ => {}
        }
        write(out, &item, end, depth + 1);
        *out += if layout == Layout::Map { "]" } else { "" };
        written += 1;
    }
    if written < size {
        *out += &format!("{}... {} more", if written > 0 { ", " } else { "" }, size - written);
    }
    *out += close;
}
