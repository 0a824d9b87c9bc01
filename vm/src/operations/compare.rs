//! Equality and order.

use std::cmp::Ordering;

use argot_syntax::ast::Operator;

use super::{arithmetic, fields, opaque};
use crate::limits::MAX_DATA_DEPTH;
use crate::runtime::{Fault, Kind, Outcome, Runtime, Special};
use crate::value::{Items, Record, Tag, Value, View};

/// Two Ints or two Floats, small enough to inline.
#[inline(always)]
pub fn quickest(operator: Operator, left: &Value, right: &Value) -> Option<bool> {
    #[inline(always)]
    fn holds<T: PartialOrd>(operator: Operator, a: T, b: T) -> bool {
        match operator {
            Operator::Less => a < b,
            Operator::LessOrEqual => a <= b,
            Operator::Greater => a > b,
            Operator::GreaterOrEqual => a >= b,
            Operator::Equal => a == b,
            _ => a != b,
        }
    }
    match (left.as_int(), right.as_int()) {
        (Some(a), Some(b)) => Some(holds(operator, a, b)),
        _ => Some(holds(operator, left.as_float()?, right.as_float()?)),
    }
}

/// The comparisons that cannot fail or recurse.
#[inline]
pub fn quick(operator: Operator, left: &Value, right: &Value) -> Option<bool> {
    match operator {
        Operator::Equal => flat_equal(left, right),
        Operator::NotEqual => flat_equal(left, right).map(|equal| !equal),
        _ => flat_order(left, right).map(|order| satisfies(operator, order)),
    }
}

pub fn test(runtime: &Runtime, operator: Operator, left: &Value, right: &Value) -> Outcome<bool> {
    if let Some(result) = quickest(operator, left, right).or_else(|| quick(operator, left, right)) {
        return Ok(result);
    }
    let less = |a, b| call_less(runtime, a, b).unwrap_or_else(|| Err(arithmetic::mismatch(operator, left, right)));
    match operator {
        Operator::Equal => equal(runtime, left, right, 0),
        Operator::NotEqual => Ok(!equal(runtime, left, right, 0)?),
        _ if left.tag().is_array() && right.tag().is_array() => {
            Ok(satisfies(operator, order(runtime, left, right, 0)?))
        }
        _ if let Some(order) = opaque::order(left, right) => Ok(satisfies(operator, Some(order?))),
        _ if left.tag() != Tag::Record => Err(arithmetic::mismatch(operator, left, right)),
        Operator::Less => less(left, right),
        Operator::Greater => less(right, left),
        Operator::LessOrEqual => Ok(!less(right, left)?),
        _ => Ok(!less(left, right)?),
    }
}

/// `None` when the answer needs a look inside two collections, or is an error.
#[inline]
pub fn flat_equal(left: &Value, right: &Value) -> Option<bool> {
    match (left.tag(), right.tag()) {
        (Tag::String, Tag::String) => Some(left.as_text()?.equals(right.as_text()?)),
        (Tag::Int | Tag::Float, Tag::Int | Tag::Float) => Some(flat_order(left, right)? == Some(Ordering::Equal)),
        (Tag::Null, Tag::Null) => Some(true),
        (Tag::Bool, Tag::Bool) | (Tag::Type, Tag::Type) => Some(left.bits() == right.bits()),
        (Tag::Record, Tag::Record) | (Tag::Map, Tag::Map) => None,
        (Tag::Function | Tag::Closure, Tag::Function | Tag::Closure) => None,
        (Tag::Opaque, Tag::Opaque | Tag::Int | Tag::Float) | (Tag::Int | Tag::Float, Tag::Opaque) => None,
        (a, b) => (!a.is_array() || !b.is_array()).then_some(false),
    }
}

/// The order of two numbers or two Strings. The inner `None` means that one is NaN.
#[inline(always)]
pub fn flat_order(left: &Value, right: &Value) -> Option<Option<Ordering>> {
    Some(match (left.tag(), right.tag()) {
        (Tag::Int, Tag::Int) => Some(left.as_int()?.cmp(&right.as_int()?)),
        (Tag::Float, Tag::Float) => left.as_float()?.partial_cmp(&right.as_float()?),
        (Tag::Int, Tag::Float) => mixed_order(left.as_int()?, right.as_float()?),
        (Tag::Float, Tag::Int) => mixed_order(right.as_int()?, left.as_float()?).map(Ordering::reverse),
        (Tag::String, Tag::String) => {
            let (a, b) = (left.as_text()?, right.as_text()?);
            Some(a.word(0).cmp(&b.word(0)).then_with(|| a.as_str().cmp(b.as_str())))
        }
        _ => return None,
    })
}

/// The Int that equals a Float.
pub fn exact_int(float: f64) -> Option<i64> {
    Some(float as i64).filter(|int| mixed_order(*int, float) == Some(Ordering::Equal))
}

pub fn equal(runtime: &Runtime, left: &Value, right: &Value, depth: u32) -> Outcome<bool> {
    if let Some(result) = flat_equal(left, right) {
        return Ok(result);
    } else if let Some(result) = opaque::equal(left, right) {
        return result;
    }
    let depth = descend(runtime, depth)?;
    match (left.view(), right.view()) {
        (View::Array(Items::Ints(a)), View::Array(Items::Ints(b))) => Ok(a == b),
        (View::Array(a), View::Array(b)) if a.len() == b.len() => {
            all(a.iter().zip(b.iter()), |(a, b)| equal(runtime, &a, &b, depth))
        }
        (View::Map(a), View::Map(b)) if a.len() == b.len() => {
            all(a.iter(), |(key, a)| b.get(key)?.map_or(Ok(false), |b| equal(runtime, a, b, depth)))
        }
        (View::Record(a), View::Record(b)) => records_equal(runtime, a, b, depth),
        (View::Object(a), View::Object(b)) => Ok(a == b),
        (View::Func, _) => Err(Fault::new(Kind::Type, "two Funcs cannot be compared")),
        _ => Ok(false),
    }
}

/// The order of two items of Arrays, or of two keys of a sort.
pub fn order(runtime: &Runtime, left: &Value, right: &Value, depth: u32) -> Outcome<Option<Ordering>> {
    if let Some(order) = flat_order(left, right) {
        return Ok(order);
    } else if let Some(order) = opaque::order(left, right) {
        return order.map(Some);
    }
    let (Some(a), Some(b)) = (left.array_length(), right.array_length()) else {
        return Ok(Some(match test(runtime, Operator::Less, left, right)? {
            true => Ordering::Less,
            false if test(runtime, Operator::Greater, left, right)? => Ordering::Greater,
            false => Ordering::Equal,
        }));
    };
    let depth = descend(runtime, depth)?;
    for (a, b) in (0..).map_while(|index| left.item(index).zip(right.item(index))) {
        match flat_order(&a, &b).map_or_else(|| order(runtime, &a, &b, depth), Ok)? {
            Some(Ordering::Equal) => {}
            decided => return Ok(decided),
        }
    }
    Ok(Some(a.cmp(&b)))
}

/// Goes one level into data. It polls, since shared parts can make a walk far longer than the data is large.
pub fn descend(runtime: &Runtime, depth: u32) -> Outcome<u32> {
    runtime.signals.poll()?;
    if depth < MAX_DATA_DEPTH { Ok(depth + 1) } else { Err(Fault::data_too_deep()) }
}

fn records_equal(runtime: &Runtime, a: Record<'_>, b: Record<'_>, depth: u32) -> Outcome<bool> {
    if a.shape() == b.shape() && !a.shape().is_dictionary() {
        return all(a.slots().iter().zip(b.slots()), |(a, b)| equal(runtime, a, b, depth));
    } else if a.shape().instance_of().or(b.shape().instance_of()).is_some() || fields::size(a) != fields::size(b) {
        return Ok(false);
    }
    all(fields::entries(a), |(name, a)| {
        let b = fields::find_text(runtime, b, name.as_str().unwrap_or_default());
        b.map_or(Ok(false), |b| equal(runtime, a, b, depth))
    })
}

pub fn all<T>(items: impl Iterator<Item = T>, test: impl FnMut(T) -> Outcome<bool>) -> Outcome<bool> {
    items.map(test).find(|result| !matches!(result, Ok(true))).unwrap_or(Ok(true))
}

fn call_less(runtime: &Runtime, a: &Value, b: &Value) -> Option<Outcome<bool>> {
    let result = runtime.call(&Special::Less.of(a)?, &mut [a.clone(), b.clone()], 0);
    Some(result.and_then(|it| it.as_bool().ok_or_else(|| Fault::wrong_type("`Less` must give True or False", &it))))
}

fn satisfies(operator: Operator, order: Option<Ordering>) -> bool {
    order.is_some_and(|order| quickest(operator, &Value::int(order as i64), &Value::int(0)) == Some(true))
}

/// Rounding the Int keeps the order unless it makes the two equal, and then the Float is whole and fits an i128.
fn mixed_order(int: i64, float: f64) -> Option<Ordering> {
    Some((int as f64).partial_cmp(&float)?.then_with(|| i128::from(int).cmp(&(float as i128))))
}
