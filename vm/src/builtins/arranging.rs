//! The built-ins that search, group and combine collections, and change a key that may be missing.

use argot_syntax::ast::Operator;

use super::collections::{KEYED, callback_items};
use super::{Call, wrong_argument};
use crate::library::Set;
use crate::operations::{arithmetic, compare, condition, fields, items};
use crate::runtime::Outcome;
use crate::value::Value;

builtins! {
    "Searching, grouping and merging":

    /// `Index Of(A, X)` gives the index of the first item that equals X, or -1.
    "Index Of" 2..=2 Reads(|call| Ok(index_of(call, call.items(0)?)?.map_or(Value::int(-1), Value::size)));
    /// `Binary Search(Sorted, X)` gives the first index whose item is not less than X, or the size if there is none: where X
    /// is, or would go. `Binary Search(Sorted, X, Key Func)` compares X with the items' keys.
    "Binary Search" 2..=3 Reads(binary_search);
    /// `Any(A, F)` tests whether F is True for some item, and stops at the first.
    "Any" 2..=2 Reads(|call| is_found(call, true).map(Value::bool));
    /// `All(A, F)` tests whether F is True for every item, and stops at the first for which it is not.
    "All" 2..=2 Reads(|call| is_found(call, false).map(|has_failure| Value::bool(!has_failure)));
    /// `Unique(A)` gives the items without those that came before. They must be fit to be keys.
    "Unique" 1..=1 Reads(unique);
    /// `Group By(A, Key Func)` gives a Map from each key to the Array of its items. Both keep their order.
    "Group By" 2..=2 Reads(group_by);
    /// `Zip(A, B, ...)` gives an Array of the first items, one of the second, and so on. The sizes must be equal.
    "Zip" 2..=MANY Reads(zip);
    /// `Flatten(Arrays)` joins an Array of Arrays into one.
    "Flatten" 1..=1 Reads(flatten);
    /// `Merge(A, B, ...)` gives the keys of several Maps, or the fields of several Structures. The last value of each wins.
    "Merge" 2..=MANY Reads(merge);
    /// `Add To(&M, Key, X)` does `M[Key] += X`, or `M[Key] = X` if the key is missing. It counts, totals and gathers:
    /// `Add To(&Totals, Desk, PV)`, `Add To(&By Desk, Desk, [Trade])`.
    "Add To" 3..=3 Changes(add_to);
    /// `Update(&M, Key, Default, F)` does `M[Key] = F(M[Key])`, with Default for a key that is missing. An F that takes its
    /// argument in-out changes the value in place instead: `Update(&Seen, Desk, Set Of(), Func(&S) { Include(&S, Name) })`.
    "Update" 4..=4 Changes(update);
}

/// Where the call's second argument first stands among some items.
pub fn index_of(call: Call<'_>, items: crate::value::Items<'_>) -> Outcome<Option<usize>> {
    for (index, item) in items.iter().enumerate() {
        if compare::equal(call.runtime, &item, &call.arguments[1], 0)? {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

fn binary_search(call: Call<'_>) -> Outcome {
    let (wanted, key_of) = (&call.arguments[1], call.arguments.get(2));
    let sorted =
        key_of.map_or_else(|| call.items(0), |key_of| callback_items(call.name, &call.arguments[0], key_of))?;
    if wanted.as_float().is_some_and(f64::is_nan) {
        return Err(call.bad_value("cannot look for NaN, which has no place in an order"));
    }
    let (mut low, mut high) = (0, sorted.len());
    while low < high {
        let middle = low.midpoint(high);
        let mut key = sorted.get(middle).unwrap_or_default();
        if let Some(key_of) = key_of {
            key = call.runtime.call(key_of, &mut [key], 0)?;
        }
        let is_before = compare::test(call.runtime, Operator::Less, &key, wanted)?;
        (low, high) = if is_before { (middle + 1, high) } else { (low, middle) };
    }
    Ok(Value::size(low))
}

/// Whether the callback gives this answer for some item.
fn is_found(call: Call<'_>, answer: bool) -> Outcome<bool> {
    for item in callback_items(call.name, &call.arguments[0], &call.arguments[1])?.iter() {
        call.runtime.signals.poll()?;
        if condition(&call.runtime.call(&call.arguments[1], &mut [item], 0)?)? == answer {
            return Ok(true);
        }
    }
    Ok(false)
}

fn unique(call: Call<'_>) -> Outcome {
    let set = Set::of(call.items(0)?.iter().map(Ok))?;
    Value::array(set.downcast::<Set>().into_iter().flat_map(Set::iter).cloned())
}

fn group_by(call: Call<'_>) -> Outcome {
    let (key_of, mut groups) = (&call.arguments[1], Value::empty_map()?);
    for item in callback_items(call.name, &call.arguments[0], key_of)?.iter() {
        call.runtime.signals.poll()?;
        let (key, map) = (call.runtime.call(key_of, &mut [item.clone()], 0)?, groups.map_mut()?);
        match map.get_mut(&key)? {
            Some(group) => group.push(item)?,
            None => map.insert(&key, Value::array([item])?)?,
        }
    }
    Ok(groups)
}

fn zip(call: Call<'_>) -> Outcome {
    let columns = (0..call.arguments.len()).map(|index| call.items(index)).collect::<Outcome<Vec<_>>>()?;
    let (size, mut rows) = (columns[0].len(), Value::empty_array()?);
    if let Some(other) = columns.iter().find(|column| column.len() != size) {
        return Err(call.bad_value(format_args!("needs Arrays of one size, not of {size} and {}", other.len())));
    }
    for index in 0..size {
        call.runtime.signals.poll()?;
        rows.push(Value::array(columns.iter().map(|column| column.get(index).unwrap_or_default()))?)?;
    }
    Ok(rows)
}

fn flatten(call: Call<'_>) -> Outcome {
    let mut joined = Value::empty_array()?;
    for part in call.items(0)?.iter() {
        call.runtime.signals.poll()?;
        joined.extend(part.as_items().ok_or_else(|| wrong_argument(call.name, "each item as an Array", &part))?)?;
    }
    Ok(joined)
}

fn merge(call: Call<'_>) -> Outcome {
    let mut merged = call.arguments[0].clone();
    let is_map = merged.as_map().is_some();
    if !is_map {
        call.expect(0, KEYED, Value::as_fields)?;
    }
    let mut store = |(key, value): (&Value, &Value)| {
        call.runtime.signals.poll()?;
        items::store(call.runtime, &mut merged, key, value.clone())
    };
    for index in 1..call.arguments.len() {
        match is_map {
            true => call.expect(index, "a Map after a Map", Value::as_map)?.iter().try_for_each(&mut store)?,
            false => {
                let record = call.expect(index, "a Structure after a Structure", Value::as_fields)?;
                fields::entries(record).try_for_each(&mut store)?;
            }
        }
    }
    Ok(merged)
}

fn add_to(target: &mut Value, call: Call<'_>) -> Outcome {
    let added = &call.arguments[1];
    match entry(target, call)? {
        Some(value) => arithmetic::update(call.runtime, Operator::Add, value, added)?,
        None => items::store(call.runtime, target, &call.arguments[0], added.clone())?,
    }
    Ok(Value::NULL)
}

fn update(target: &mut Value, call: Call<'_>) -> Outcome {
    let is_in_out = call.expect(2, "a Func", Value::as_function)?.signature.in_out == 1;
    let change = |value: &mut Value| match is_in_out {
        true => call.runtime.call(&call.arguments[2], std::slice::from_mut(value), 1).map(drop),
        false => call.runtime.call(&call.arguments[2], &mut [value.clone()], 0).map(|new| value.set(new)),
    };
    if let Some(value) = entry(target, call)? {
        return change(value).map(|()| Value::NULL);
    }
    let mut value = call.arguments[1].clone();
    change(&mut value)?;
    items::store(call.runtime, target, &call.arguments[0], value).map(|()| Value::NULL)
}

/// The value of the key or field that is the call's first argument, to be changed.
#[inline]
fn entry<'a>(target: &'a mut Value, call: Call<'_>) -> Outcome<Option<&'a mut Value>> {
    if target.as_map().is_some() {
        return target.map_mut()?.get_mut(&call.arguments[0]);
    }
    let record = target.as_fields().ok_or_else(|| wrong_argument(call.name, KEYED, target))?;
    let name = items::field_text(&call.arguments[0])?;
    if fields::find_text(call.runtime, record, name).is_none() {
        return Ok(None);
    }
    fields::Field::with_text(call.runtime, name, |field| fields::enter(target, field)).map(Some)
}
