//! The built-ins on Arrays, Maps and Structures.

use argot_syntax::ast::Operator;

use super::{Call, arranging, sort, wrong_argument};
use crate::library::Set;
use crate::operations::fields::{self, Field};
use crate::operations::{arithmetic, condition, items};
use crate::runtime::{Fault, Kind, Outcome};
use crate::value::array::ItemsMut;
use crate::value::{Items, Map, Tag, Text, Value, View};

builtins! {
    /// Where a Map takes a key, a Structure takes the name of a field as a String.
    "Collections":

    /// `Size(X)` counts items, code points, keys, fields or members.
    "Size" as Size 1..=1 Reads(size);
    /// `Contains(X, Y)` looks for an item, a substring, a key, a field's name or a member.
    "Contains" as Contains 2..=2 Reads(contains);

    /// `Array(N, Fill)` gives N copies of a value.
    "Array" 2..=2 Reads(array);
    /// `Range(From, To)` gives the Ints from From, without To.
    "Range" as Range 2..=2 Reads(range);
    /// `Append(&A, X)` adds an item at the end.
    "Append" as Append 2..=2 Changes(|array, call| append(array, call.arguments[0].clone()).map(|()| Value::NULL));
    /// `Pop(&A)` removes and gives the last item.
    "Pop" as Pop 1..=1 Changes(pop);
    /// `Insert(&A, I, X)` adds an item before index I.
    "Insert" 3..=3 Changes(insert);
    /// `Remove(&X, I)` removes and gives an item, a key's value, a field or a member.
    "Remove" 2..=2 Changes(remove);
    /// `Slice(X, From, To)` gives a part of an Array or a String, without To. The bounds must be in range.
    "Slice" as Slice 3..=3 Reads(slice);
    /// `Reverse(A)` gives the items from last to first.
    "Reverse" 1..=1 Reads(reverse);
    /// `Sort(A)` and `Sort(A, Key Func)` give the items in rising order, and keep the order of equal ones.
    "Sort" as Sort 1..=2 Reads(sort::sort);
    /// `Sum(A)` adds from left to right, starting at 0.
    "Sum" 1..=1 Reads(sum);
    /// `Transform(A, F)` gives F of each item.
    "Transform" as Transform 2..=2 Reads(transform);
    /// `Parallel Transform(A, F)` gives the same, [using all cores](language.md#parallel-transform).
    "Parallel Transform" 2..=2 Reads(parallel_transform);
    /// `Filter(A, F)` gives the items for which F is True.
    "Filter" as Filter 2..=2 Reads(filter);
    /// `Fold(A, Start, F)` calls `F(Total, Item)` for each item.
    "Fold" as Fold 3..=3 Reads(fold);

    /// `Map()` and `Map([[Key, Value], ...])` make a Map.
    "Map" 0..=1 Reads(map);
    /// `Keys(M)` gives a Map's keys or a Structure's field names.
    "Keys" 1..=1 Reads(|call| entries(call, |key, _| key));
    /// `Values(M)` gives a Map's or a Structure's values, or a Set's members.
    "Values" 1..=1 Reads(|call| entries(call, |_, value| value));
    /// `Get(M, Key, Default)` reads a key or field that may be missing.
    "Get" as Get 3..=3 Reads(get);

    // The second half of `Sort(A, Key Func)`, for compiled code. No script can spell its name.
    "Sort (by keys)" as SortByKeys 2..=2 Reads(|call| sort::by_keys(call.runtime, call.items(0)?, call.items(1)?));
    // Checks the arguments of a `Range` that was compiled as a counter, and fails as `Range` would. The name finds
    // the earlier entry.
    "Range" as CheckRange 2..=2 Reads(|call| Ok(Value::int(call.int(0)? | call.int(1)?)));
}

const COLLECTION: &str = "an Array, a String, a Map, a Structure or a Set";
pub const KEYED: &str = "a Map or a Structure";

#[inline(always)]
fn size(call: Call<'_>) -> Outcome {
    let size = |value: &Value| {
        let plain = value.array_length().or_else(|| value.as_text().map(Text::size));
        let keyed = || value.as_map().map(Map::len).or_else(|| value.as_fields().map(fields::size));
        plain.or_else(keyed).or_else(|| value.downcast().map(Set::len))
    };
    call.expect(0, COLLECTION, size).map(Value::size)
}

fn contains(call: Call<'_>) -> Outcome {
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
        (View::Array(items), _) => arranging::index_of(call, items)?.is_some(),
        (View::String(text), _) => text.as_str().contains(call.str(1)?),
        _ if let Some(set) = call.arguments[0].downcast::<Set>() => set.contains(wanted)?,
        _ => find_field(call, COLLECTION)?.is_some(),
    }))
}

fn get(call: Call<'_>) -> Outcome {
    let found =
        call.arguments[0].as_map().map_or_else(|| find_field(call, KEYED), |map| map.get(&call.arguments[1]))?;
    Ok(found.unwrap_or(&call.arguments[2]).clone())
}

fn array(call: Call<'_>) -> Outcome {
    let length = call.int(0)?;
    let negative = |_| Fault::new(Kind::Value, format!("an Array cannot have {length} items"));
    Value::filled_array(length.try_into().map_err(negative)?, &call.arguments[1])
}

fn range(call: Call<'_>) -> Outcome {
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

fn pop(array: &mut Value, _: Call<'_>) -> Outcome {
    let last = length_of("Pop", array)?.checked_sub(1);
    array.remove_item(last.ok_or_else(|| Fault::new(Kind::Index, "`Pop` needs an Array that is not empty"))?)
}

fn insert(array: &mut Value, call: Call<'_>) -> Outcome {
    let (length, index) = (length_of("Insert", array)?, &call.arguments[0]);
    let position = if index.as_int() == Some(length as i64) { length } else { items::position(index, length)? };
    array.insert_item(position, call.arguments[1].clone()).map(|()| Value::NULL)
}

fn remove(target: &mut Value, call: Call<'_>) -> Outcome {
    let (runtime, index) = (call.runtime, &call.arguments[0]);
    match (target.tag(), target.array_length()) {
        (_, Some(length)) => target.remove_item(items::position(index, length)?),
        (Tag::Map, _) => target.map_mut()?.remove(index)?.ok_or_else(|| items::missing_key(runtime, index)),
        (Tag::Record, _) => {
            Field::with_text(runtime, items::field_text(index)?, |field| fields::remove(runtime, target, field))
        }
        _ if let Some(set) = target.downcast_mut::<Set>()? => set.remove(runtime, index),
        _ => Err(wrong_argument(call.name, "an Array, a Map, a Structure or a Set", target)),
    }
}

fn slice(call: Call<'_>) -> Outcome {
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

fn reverse(call: Call<'_>) -> Outcome {
    let mut array = call.items(0)?.copy(0)?;
    array.items_mut()?.reverse();
    Ok(array)
}

fn sum(call: Call<'_>) -> Outcome {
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

fn parallel_transform(call: Call<'_>) -> Outcome {
    let callback = &call.arguments[1];
    crate::parallel::transform(call.runtime, callback_items(call.name, &call.arguments[0], callback)?, callback)
}

fn filter(call: Call<'_>) -> Outcome {
    let (callback, mut kept) = (&call.arguments[1], Value::empty_array()?);
    for item in callback_items(call.name, &call.arguments[0], callback)?.iter() {
        if condition(&call.runtime.call(callback, &mut [item.clone()], 0)?)? {
            kept.push(item)?;
        }
    }
    Ok(kept)
}

fn fold(call: Call<'_>) -> Outcome {
    let callback = &call.arguments[2];
    let mut items = callback_items(call.name, &call.arguments[0], callback)?.iter();
    items.try_fold(call.arguments[1].clone(), |total, item| call.runtime.call(callback, &mut [total, item], 0))
}

fn map(call: Call<'_>) -> Outcome {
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
fn entries(call: Call<'_>, part: for<'a> fn(&'a Value, &'a Value) -> &'a Value) -> Outcome {
    let choose = |(key, value)| part(key, value).clone();
    match call.arguments[0].as_map() {
        Some(map) => Value::array(map.iter().map(choose)),
        None if let Some(set) = call.arguments[0].downcast::<Set>() => Value::array(set.iter().cloned()),
        None => Value::array(fields::entries(call.expect(0, KEYED, Value::as_fields)?).map(choose)),
    }
}

#[inline(never)]
fn find_field<'a>(call: Call<'a>, wanted: &str) -> Outcome<Option<&'a Value>> {
    let record = call.expect(0, wanted, Value::as_fields)?;
    Ok(fields::find_text(call.runtime, record, items::field_text(&call.arguments[1])?))
}

#[inline(always)]
fn length_of(builtin: &str, array: &Value) -> Outcome<usize> {
    array.array_length().ok_or_else(|| wrong_argument(builtin, "an Array", array))
}
