//! The built-ins on Arrays, Maps and Structures.

use argot_syntax::ast::Operator;

use super::{Call, wrong_argument};
use crate::operations::fields::{self, Field};
use crate::operations::{arithmetic, compare, condition, items};
use crate::runtime::{Fault, Kind, Outcome};
use crate::value::array::ItemsMut;
use crate::value::{Items, Map, Tag, Text, Value, View};

const COLLECTION: &str = "an Array, a String, a Map or a Structure";
const KEYED: &str = "a Map or a Structure";

#[inline(always)]
pub fn size(call: Call<'_>) -> Outcome {
    let size = |value: &Value| {
        let plain = value.array_length().or_else(|| value.as_text().map(Text::size));
        plain.or_else(|| value.as_map().map(Map::len)).or_else(|| value.as_record().map(fields::size))
    };
    call.expect(0, COLLECTION, size).map(Value::size)
}

pub fn contains(call: Call<'_>) -> Outcome {
    match call.arguments[0].as_map() {
        Some(map) => Ok(Value::bool(map.get(&call.arguments[1])?.is_some())),
        None => search(call),
    }
}

#[inline(never)]
fn search(call: Call<'_>) -> Outcome {
    let wanted = &call.arguments[1];
    Ok(Value::bool(match (call.arguments[0].view(), wanted.as_int()) {
        (View::Array(Items::Ints(items)), Some(int)) => items.contains(&int),
        (View::Array(Items::Mixed(items)), _) if let Some(wanted) = wanted.as_text() => {
            items.iter().filter_map(Value::as_text).any(|item| item.equals(wanted))
        }
        (View::Array(items), _) => {
            let mut tests = items.iter().map(|item| compare::equal(call.runtime, &item, wanted, 0));
            tests.find(|equal| !matches!(equal, Ok(false))).unwrap_or(Ok(false))?
        }
        (View::String(text), _) => text.as_str().contains(call.str(1)?),
        _ => find_field(call, COLLECTION)?.is_some(),
    }))
}

pub fn get(call: Call<'_>) -> Outcome {
    let found =
        call.arguments[0].as_map().map_or_else(|| find_field(call, KEYED), |map| map.get(&call.arguments[1]))?;
    Ok(found.unwrap_or(&call.arguments[2]).clone())
}

pub fn array(call: Call<'_>) -> Outcome {
    let length = call.int(0)?;
    let negative = |_| Fault::new(Kind::Value, format!("an Array cannot have {length} items"));
    Value::filled_array(length.try_into().map_err(negative)?, &call.arguments[1])
}

pub fn range(call: Call<'_>) -> Outcome {
    let (from, to) = (call.int(0)?, call.int(1)?);
    let mut array = Value::filled_array(to.saturating_sub(from).max(0) as usize, &Value::int(0))?;
    if let ItemsMut::Ints(items) = array.items_mut()? {
        items.iter_mut().zip(from..to).for_each(|(item, value)| *item = value);
    }
    Ok(array)
}

#[inline(always)]
pub fn append(array: &mut Value, item: Value) -> Outcome<()> {
    length_of("Append", array)?;
    array.push(item)
}

pub fn pop(array: &mut Value, _: Call<'_>) -> Outcome {
    let last = length_of("Pop", array)?.checked_sub(1);
    array.remove_item(last.ok_or_else(|| Fault::new(Kind::Index, "`Pop` needs an Array that is not empty"))?)
}

pub fn insert(array: &mut Value, call: Call<'_>) -> Outcome {
    let (length, index) = (length_of("Insert", array)?, &call.arguments[0]);
    let position = if index.as_int() == Some(length as i64) { length } else { items::position(index, length)? };
    array.insert_item(position, call.arguments[1].clone()).map(|()| Value::NULL)
}

pub fn remove(target: &mut Value, call: Call<'_>) -> Outcome {
    let (runtime, index) = (call.runtime, &call.arguments[0]);
    match (target.tag(), target.array_length()) {
        (_, Some(length)) => target.remove_item(items::position(index, length)?),
        (Tag::Map, _) => target.map_mut()?.remove(index)?.ok_or_else(|| items::missing_key(runtime, index)),
        (Tag::Record, _) => {
            Field::with_text(runtime, items::field_text(index)?, |field| fields::remove(runtime, target, field))
        }
        _ => Err(wrong_argument(call.name, "an Array, a Map or a Structure", target)),
    }
}

pub fn slice(call: Call<'_>) -> Outcome {
    let bounds = |size: usize| match (call.int(1)?, call.int(2)?) {
        (from, to) if 0 <= from && from <= to && to <= size as i64 => Ok((from as usize, to as usize)),
        (from, to) => Err(Fault::new(Kind::Index, format!("{from} to {to} is out of range for a size of {size}"))),
    };
    if let Some(text) = call.arguments[0].as_text() {
        let (from, to) = bounds(text.size())?;
        return text.slice(from, to);
    }
    let items = call.expect(0, "an Array or a String", Value::as_items)?;
    let (from, to) = bounds(items.len())?;
    items.slice(from..to).copy(0)
}

pub fn reverse(call: Call<'_>) -> Outcome {
    let mut array = call.items(0)?.copy(0)?;
    array.items_mut()?.reverse();
    Ok(array)
}

pub fn sum(call: Call<'_>) -> Outcome {
    match call.items(0)? {
        Items::Floats(items @ [_, ..]) => Ok(Value::float(items.iter().fold(0.0, |total, item| total + item))),
        Items::Ints(items) => items
            .iter()
            .try_fold(0, |total: i64, item| total.checked_add(*item))
            .map(Value::int)
            .ok_or_else(Fault::overflow),
        items => items.iter().try_fold(Value::int(0), |total, item| {
            let quick = arithmetic::quick(Operator::Add, &total, &item);
            quick.map_or_else(|| arithmetic::apply(call.runtime, Operator::Add, &total, &item), Ok)
        }),
    }
}

/// Checks the arguments of a built-in that calls a function for each item.
///
/// The compiler turns direct calls of these built-ins into loops, so that the native tier can inline the callback.
pub fn callback_items<'a>(builtin: &str, array: &'a Value, callback: &Value) -> Outcome<Items<'a>> {
    let items = array.as_items().ok_or_else(|| wrong_argument(builtin, "an Array", array))?;
    match callback.tag() {
        Tag::Function | Tag::Closure | Tag::Type => Ok(items),
        _ => Err(wrong_argument(builtin, "a Func", callback)),
    }
}

pub fn transform(call: Call<'_>) -> Outcome {
    let (callback, mut results) = (&call.arguments[1], Value::empty_array()?);
    for item in callback_items(call.name, &call.arguments[0], callback)?.iter() {
        results.push(call.runtime.call(callback, &mut [item], 0)?)?;
    }
    Ok(results)
}

pub fn filter(call: Call<'_>) -> Outcome {
    let (callback, mut kept) = (&call.arguments[1], Value::empty_array()?);
    for item in callback_items(call.name, &call.arguments[0], callback)?.iter() {
        if condition(&call.runtime.call(callback, &mut [item.clone()], 0)?)? {
            kept.push(item)?;
        }
    }
    Ok(kept)
}

pub fn fold(call: Call<'_>) -> Outcome {
    let callback = &call.arguments[2];
    let mut items = callback_items(call.name, &call.arguments[0], callback)?.iter();
    items.try_fold(call.arguments[1].clone(), |total, item| call.runtime.call(callback, &mut [total, item], 0))
}

pub fn map(call: Call<'_>) -> Outcome {
    let mut map = Value::empty_map()?;
    if call.arguments.is_empty() {
        return Ok(map);
    }
    for pair in call.items(0)?.iter() {
        let parts = pair.as_items().ok_or_else(|| wrong_argument(call.name, "each pair as an Array", &pair))?;
        let (Some(key), Some(value), 2) = (parts.get(0), parts.get(1), parts.len()) else {
            return Err(Fault::new(Kind::Value, format!("a pair of `Map` has 2 items, not {}", parts.len())));
        };
        map.map_mut()?.insert(&key, value)?;
    }
    Ok(map)
}

/// `Keys` or `Values`.
pub fn entries(call: Call<'_>, part: for<'a> fn(&'a Value, &'a Value) -> &'a Value) -> Outcome {
    let choose = |(key, value)| part(key, value).clone();
    match call.arguments[0].as_map() {
        Some(map) => Value::array(map.iter().map(choose)),
        None => Value::array(fields::entries(call.expect(0, KEYED, Value::as_record)?).map(choose)),
    }
}

#[inline(never)]
fn find_field<'a>(call: Call<'a>, wanted: &str) -> Outcome<Option<&'a Value>> {
    let record = call.expect(0, wanted, Value::as_record)?;
    Ok(fields::find_text(call.runtime, record, items::field_text(&call.arguments[1])?))
}

#[inline(always)]
fn length_of(builtin: &str, array: &Value) -> Outcome<usize> {
    array.array_length().ok_or_else(|| wrong_argument(builtin, "an Array", array))
}
