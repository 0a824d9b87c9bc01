//! Whether two values are the same to every script: in type, bits and order. `==` would take 1 for 1.0, and never NaN
//! for itself.

use std::hash::{BuildHasher, Hasher};

use crate::library::Set;
use crate::operations::compare::descend;
use crate::operations::fields;
use crate::runtime::{Outcome, Runtime};
use crate::value::string::HASHER;
use crate::value::{Items, Record, Tag, Value, View};

#[inline]
pub fn same(runtime: &Runtime, a: &Value, b: &Value) -> Outcome<bool> {
    same_within(runtime, a, b, 0)
}

#[inline]
pub fn all_same(runtime: &Runtime, a: &[Value], b: &[Value]) -> Outcome<bool> {
    match (a, b) {
        ([a], [b]) => same(runtime, a, b),
        _ => Ok(a.len() == b.len() && pairs_same(runtime, a.iter().zip(b), 0)?),
    }
}

/// Lists that are the same have the same hash.
pub fn hash_all(runtime: &Runtime, seed: u64, values: &[Value]) -> Outcome<u64> {
    let mut hasher = HASHER.build_hasher();
    hasher.write_u64(seed);
    values.iter().try_for_each(|value| hash(runtime, &mut hasher, value, 0))?;
    Ok(hasher.finish())
}

#[inline]
fn same_within(runtime: &Runtime, a: &Value, b: &Value, depth: u32) -> Outcome<bool> {
    if a.tag() == b.tag() && (a.bits() == b.bits() || a.tag() == Tag::Null) {
        return Ok(true);
    }
    if a.is_counted() && b.is_counted() { contents_same(runtime, a, b, descend(runtime, depth)?) } else { Ok(false) }
}

fn contents_same(runtime: &Runtime, a: &Value, b: &Value, depth: u32) -> Outcome<bool> {
    if let Some((a, b)) = a.as_closure().zip(b.as_closure()) {
        return Ok(a.shape() == b.shape() && pairs_same(runtime, a.slots().iter().zip(b.slots()), depth)?);
    }
    if let Some((a, b)) = a.downcast::<Set>().zip(b.downcast::<Set>()) {
        return Ok(a.len() == b.len() && pairs_same(runtime, a.iter().zip(b.iter()), depth)?);
    }
    Ok(match (a.view(), b.view()) {
        (View::String(a), View::String(b)) => a.equals(b),
        (View::Array(Items::Ints(a)), View::Array(Items::Ints(b))) => a == b,
        (View::Array(Items::Floats(a)), View::Array(Items::Floats(b))) => {
            a.iter().map(|it| it.to_bits()).eq(b.iter().map(|it| it.to_bits()))
        }
        (View::Array(a), View::Array(b)) => a.len() == b.len() && pairs_same(runtime, a.iter().zip(b.iter()), depth)?,
        (View::Map(a), View::Map(b)) => a.len() == b.len() && entries_same(runtime, a.iter().zip(b.iter()), depth)?,
        (View::Record(a), View::Record(b)) => records_same(runtime, a, b, depth)?,
        (View::Object(a), View::Object(b)) => a == b,
        (View::Opaque(a), View::Opaque(_)) => a.is_identical(b)?,
        _ => false,
    })
}

fn records_same(runtime: &Runtime, a: Record<'_>, b: Record<'_>, depth: u32) -> Outcome<bool> {
    let identity = |record: Record<'_>| (record.shape().instance_of().map(|of| of.identity), fields::size(record));
    Ok(identity(a) == identity(b) && entries_same(runtime, fields::entries(a).zip(fields::entries(b)), depth)?)
}

type Entry<'a> = (&'a Value, &'a Value);

fn entries_same<'a>(
    runtime: &Runtime,
    pairs: impl Iterator<Item = (Entry<'a>, Entry<'a>)>,
    depth: u32,
) -> Outcome<bool> {
    pairs_same(runtime, pairs.flat_map(|(a, b)| [(a.0, b.0), (a.1, b.1)]), depth)
}

#[inline]
fn pairs_same<V: std::borrow::Borrow<Value>>(
    runtime: &Runtime,
    pairs: impl Iterator<Item = (V, V)>,
    depth: u32,
) -> Outcome<bool> {
    crate::operations::compare::all(pairs, |(a, b)| same_within(runtime, a.borrow(), b.borrow(), depth))
}

fn hash(runtime: &Runtime, hasher: &mut impl Hasher, value: &Value, depth: u32) -> Outcome<()> {
    if !value.is_counted() {
        hasher.write_u64(if value.tag() == Tag::Null { 0 } else { value.bits() });
        hasher.write_u8(value.tag() as u8);
        return Ok(());
    }
    let depth = descend(runtime, depth)?;
    let mut inner = |value: &Value| hash(runtime, hasher, value, depth);
    let size = match value.view() {
        View::String(text) => text.hash() as usize,
        View::Object(object) => object.number() as usize,
        View::Array(items) => items.iter().try_for_each(|item| inner(&item)).map(|()| items.len())?,
        View::Map(map) => map.iter().flat_map(|(key, value)| [key, value]).try_for_each(inner).map(|()| map.len())?,
        View::Record(record) => {
            let mut parts = fields::entries(record).flat_map(|(name, value)| [name, value]);
            parts.try_for_each(inner).map(|()| fields::size(record))?
        }
        _ if let Some(closure) = value.as_closure() => {
            closure.slots().iter().try_for_each(inner).map(|()| closure.shape().address())?
        }
        View::Opaque(_) if let Some(set) = value.downcast::<Set>() => {
            set.iter().try_for_each(inner).map(|()| set.len())?
        }
        View::Opaque(opaque) => opaque.key().map_or(Ok(()), |key| inner(&key)).map(|()| opaque.digest() as usize)?,
        _ => 0,
    };
    hasher.write_usize(size);
    Ok(())
}
