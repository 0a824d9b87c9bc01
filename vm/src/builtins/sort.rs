//! `Sort`. Keys of one plain kind are sorted as machine words; any others by a merge sort that tolerates errors and
//! inconsistent `Less` methods, on which the standard library's may panic.

use std::cmp::Ordering;

use argot_syntax::ast::Operator;

use super::{Call, collections};
use crate::operations::compare;
use crate::runtime::{Fault, Kind, Outcome, Runtime};
use crate::value::array::ItemsMut;
use crate::value::{Items, Tag, Value, heap};

pub fn sort(call: Call<'_>) -> Outcome {
    if call.arguments.len() == 2 {
        let keys = collections::transform(call)?;
        return by_keys(call.runtime, call.items(0)?, keys.as_items().unwrap_or(Items::Ints(&[])));
    }
    let items = call.items(0)?;
    if !matches!(items, Items::Ints(_) | Items::Floats(_)) {
        return by_keys(call.runtime, items, items);
    }
    check_no_nan(items)?;
    let mut sorted = items.copy(0)?;
    match sorted.items_mut()? {
        ItemsMut::Ints(items) => items.sort_unstable(),
        // Only the two zeros are equal and yet can be told apart.
        ItemsMut::Floats(items) if !items.contains(&0.0) => items.sort_unstable_by_key(|item| float_rank(*item)),
        ItemsMut::Floats(items) => items.sort_by_key(|item| float_rank(*item)),
        _ => {}
    }
    Ok(sorted)
}

pub fn by_keys(runtime: &Runtime, items: Items<'_>, keys: Items<'_>) -> Outcome {
    check_no_nan(keys)?;
    heap::admit(keys.len() * 32)?;
    let order = match keys {
        Items::Ints(keys) => by_rank(keys.len(), |order| rank(order, |index| keys[index] as u64 ^ 1 << 63)),
        Items::Floats(keys) => by_rank(keys.len(), |order| rank(order, |index| float_rank(keys[index]))),
        Items::Mixed(keys) if keys.iter().all(|key| key.tag() == Tag::String) => {
            by_rank(keys.len(), |order| rank_texts(order, keys, 0))
        }
        Items::Mixed(keys) => merge_sort(keys.len(), |a, b| precedes(runtime, &keys[a], &keys[b]))?,
        Items::Bools(keys) => {
            merge_sort(keys.len(), |a, b| precedes(runtime, &Value::bool(keys[a]), &Value::bool(keys[b])))?
        }
    };
    Value::array(order.into_iter().map(|index| items.get(index).unwrap_or(Value::NULL)))
}

/// A rank in the high half and an index in the low. No two are equal, so the quicker sort is stable too.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Ranked(u128);

impl Ranked {
    fn index(self) -> usize {
        self.0 as u64 as usize
    }
}

fn by_rank(length: usize, sort: impl FnOnce(&mut [Ranked])) -> Vec<usize> {
    let mut order: Vec<_> = (0..length).map(|index| Ranked(index as u128)).collect();
    sort(&mut order);
    order.into_iter().map(Ranked::index).collect()
}

fn rank(order: &mut [Ranked], rank_of: impl Fn(usize) -> u64) {
    order.iter_mut().for_each(|it| *it = Ranked(u128::from(rank_of(it.index())) << 64 | it.index() as u128));
    order.sort_unstable();
}

/// Sorts Strings that agree before `start` by their next eight bytes, and long ties by plain comparison.
fn rank_texts(order: &mut [Ranked], texts: &[Value], start: usize) {
    if start == 32 {
        return order.sort_by_key(|it| texts[it.index()].as_str());
    }
    rank(order, |index| texts[index].as_text().map_or(0, |text| text.word(start)));
    let ties = order.chunk_by_mut(|a, b| a.0 >> 64 == b.0 >> 64).filter(|ties| ties.len() > 1);
    ties.for_each(|ties| rank_texts(ties, texts, start + size_of::<u64>()));
}

fn float_rank(float: f64) -> u64 {
    // Adding zero makes -0.0 into 0.0, which it equals.
    let bits = (float + 0.0).to_bits();
    bits ^ ((bits as i64 >> 63) as u64 | 1 << 63)
}

fn precedes(runtime: &Runtime, a: &Value, b: &Value) -> Outcome<bool> {
    if a.tag() == Tag::Record {
        return compare::test(runtime, Operator::Less, a, b);
    }
    compare::order(runtime, a, b, 0)?.map(|order| order == Ordering::Less).ok_or_else(nan_key)
}

fn merge_sort(length: usize, mut precedes: impl FnMut(usize, usize) -> Outcome<bool>) -> Outcome<Vec<usize>> {
    let (mut order, mut merged): (Vec<usize>, _) = ((0..length).collect(), Vec::with_capacity(length));
    let mut width = 1;
    while width < length {
        for pair in order.chunks(2 * width) {
            let (mut left, mut right) = pair.split_at(width.min(pair.len()));
            while let ([a, ..], [b, ..]) = (left, right) {
                let side = if precedes(*b, *a)? { &mut right } else { &mut left };
                merged.extend(side.split_off_first());
            }
            merged.extend(left.iter().chain(right));
        }
        std::mem::swap(&mut order, &mut merged);
        merged.clear();
        width *= 2;
    }
    Ok(order)
}

fn check_no_nan(keys: Items<'_>) -> Outcome<()> {
    let has_nan = match keys {
        Items::Floats(keys) => keys.iter().any(|key| key.is_nan()),
        Items::Mixed(keys) => keys.iter().any(|key| key.as_float().is_some_and(f64::is_nan)),
        _ => false,
    };
    if has_nan { Err(nan_key()) } else { Ok(()) }
}

fn nan_key() -> Fault {
    Fault::new(Kind::Value, "NaN has no place in an order, so it cannot be sorted")
}
