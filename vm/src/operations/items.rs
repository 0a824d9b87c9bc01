//! `X[I]`, as a value and as a place, and the steps of `For Each`.

use argot_syntax::ast::Operator;

use super::fields::{self, Field};
use super::{arithmetic, print};
use crate::library::Set;
use crate::runtime::{Fault, Kind, Outcome, Runtime};
use crate::value::array::ItemsMut;
use crate::value::{Tag, Value, View};

pub fn get(runtime: &Runtime, base: &Value, index: &Value) -> Outcome {
    match base.view() {
        View::Array(items) => Ok(items.get(position(index, items.len())?).unwrap_or_default()),
        View::String(text) => runtime.character(text.char_at(position(index, text.size())?).unwrap_or_default()),
        View::Map(map) => map.get(index)?.cloned().ok_or_else(|| missing_key(runtime, index)),
        View::Record(_) | View::Object(_) => {
            Field::with_text(runtime, field_text(index)?, |field| fields::read(base, field))
        }
        _ => Err(not_indexable(base)),
    }
}

/// An existing item, to be changed. An unboxed one has nothing inside it to change, so it is copied to `scratch`.
pub fn enter<'a>(
    runtime: &Runtime,
    base: &'a mut Value,
    index: &Value,
    scratch: &'a mut Value,
) -> Outcome<&'a mut Value> {
    match (base.tag(), base.array_length()) {
        (Tag::Mixed, Some(length)) => match (position(index, length)?, base.items_mut()?) {
            (position, ItemsMut::Mixed(items)) => Ok(&mut items[position]),
            _ => unreachable!("copying an Array keeps its kind"),
        },
        (_, Some(_)) => {
            scratch.set(get(runtime, base, index)?);
            Ok(scratch)
        }
        (Tag::Map, _) => base.map_mut()?.get_mut(index)?.ok_or_else(|| missing_key(runtime, index)),
        (Tag::Record, _) => Field::with_text(runtime, field_text(index)?, |field| fields::enter(base, field)),
        _ => Err(not_indexable(base)),
    }
}

/// Sets an item, and adds a missing key or field.
pub fn store(runtime: &Runtime, base: &mut Value, index: &Value, value: Value) -> Outcome<()> {
    match (base.tag(), base.array_length()) {
        (_, Some(length)) => base.set_item(position(index, length)?, value),
        (Tag::Map, _) => base.map_mut()?.insert(index, value),
        (Tag::Record, _) => {
            Field::with_text(runtime, field_text(index)?, |field| fields::store(runtime, base, field, value))
        }
        _ => Err(not_indexable(base)),
    }
}

/// `base[index] op= right`. It gives the tag of the new value.
pub fn update(runtime: &Runtime, operator: Operator, base: &mut Value, index: &Value, right: &Value) -> Outcome<Tag> {
    let mut unboxed = Value::UNSET;
    let target = enter(runtime, base, index, &mut unboxed)?;
    arithmetic::update(runtime, operator, target, right)?;
    let tag = target.tag();
    if unboxed.tag() != Tag::Unset {
        store(runtime, base, index, unboxed)?;
    }
    Ok(tag)
}

/// Checks an index against a length.
#[inline(always)]
pub fn position(index: &Value, length: usize) -> Outcome<usize> {
    match index.as_int() {
        Some(position) if (position as usize) < length => Ok(position as usize),
        _ => Err(bad_index(index, length)),
    }
}

pub fn field_text(index: &Value) -> Outcome<&str> {
    index.as_str().ok_or_else(|| Fault::wrong_type("the name of a field is a String", index))
}

/// The position of the next item that `For Each` gives, at or after `position`.
#[inline]
pub fn seek(items: &Value, position: usize) -> Outcome<Option<usize>> {
    Ok(match items.view() {
        View::Array(items) => (position < items.len()).then_some(position),
        View::String(text) => (position < text.size()).then_some(position),
        View::Map(map) => map.entry_from(position).map(|(position, ..)| position),
        View::Record(record) => fields::entry_from(record, position).map(|(position, ..)| position),
        _ if let Some(set) = items.downcast::<Set>() => set.member_from(position).map(|(position, _)| position),
        _ => return Err(Fault::wrong_type("`For Each` walks an Array, a String, a Map, a Structure or a Set", items)),
    })
}

/// What a name of `For Each` is given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    /// The only name: an item, a character, a key or a field's name.
    Only,
    Key,
    Value,
}

impl Part {
    pub const ALL: [Part; 3] = [Part::Only, Part::Key, Part::Value];

    /// This part of the entry at a position that [`seek`] gave.
    #[inline]
    pub fn at(self, runtime: &Runtime, items: &Value, position: usize) -> Outcome {
        let entry = match items.view() {
            View::Map(map) => map.entry_from(position),
            View::Record(record) => fields::entry_from(record, position),
            _ if let Some(set) = items.downcast::<Set>() => set.member_from(position).map(|(at, it)| (at, it, it)),
            _ if self == Part::Key => return Ok(Value::size(position)),
            View::String(text) if let Some(c) = text.char_at(position) => return runtime.character(c),
            _ => return get(runtime, items, &Value::size(position)),
        };
        let (_, key, value) = entry.ok_or_else(|| bad_index(&Value::size(position), 0))?;
        Ok(if self == Part::Value { value } else { key }.clone())
    }
}

#[cold]
pub fn missing_key(runtime: &Runtime, key: &Value) -> Fault {
    let text = print::brief(runtime, key);
    Fault::new(Kind::Key, format!("the Map has no key {text}; `Get(M, Key, Default)` allows for that"))
}

#[cold]
fn bad_index(index: &Value, length: usize) -> Fault {
    match index.as_int() {
        Some(index) => Fault::new(Kind::Index, format!("the index {index} is out of range for a size of {length}")),
        None => Fault::wrong_type("an index must be an Int", index),
    }
}

#[cold]
fn not_indexable(base: &Value) -> Fault {
    match base.tag() {
        Tag::String => {
            Fault::new(Kind::Type, "a String's characters cannot be changed; build a new one with `Slice` and `+`")
        }
        _ => Fault::wrong_type("`[...]` needs an Array, a String, a Map or a Structure", base),
    }
}
