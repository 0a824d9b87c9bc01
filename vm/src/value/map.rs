//! Maps: entries in the order of insertion, and a Swiss table of their positions.
//!
//! Removing leaves a hole among the entries, and the holes are closed when they outnumber the rest.

use std::hash::BuildHasher;

use argot_syntax::ast::Operator;
use hashbrown::HashTable;

use super::string::HASHER;
use super::{Items, Tag, Text, Value, View, heap};
use crate::limits::MAX_DATA_DEPTH;
use crate::operations::compare::{exact_int, flat_equal, quickest};
use crate::operations::opaque;
use crate::runtime::{Fault, Kind, Outcome};

#[repr(C)]
struct Header {
    count: usize,
    map: Map,
}

const HEADER_BYTES: usize = heap::rounded(size_of::<Header>());

pub struct Map {
    /// A hole has an unset key.
    entries: Vec<(Value, Value)>,
    positions: HashTable<u32>,
    seed: u64,
    charged_bytes: usize,
    /// Whether an Int may have to find the Float or Decimal that equals it.
    has_float_key: bool,
}

impl Map {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.positions.len()
    }

    #[inline(always)]
    pub fn get(&self, key: &Value) -> Outcome<Option<&Value>> {
        Ok(self.find(key)?.1.map(|at| &self.entry(at).1))
    }

    #[inline(always)]
    pub fn get_mut(&mut self, key: &Value) -> Outcome<Option<&mut Value>> {
        Ok(self.find(key)?.1.map(|at| &mut self.entries[at as usize].1))
    }

    #[inline(always)]
    pub fn insert(&mut self, key: &Value, value: Value) -> Outcome<()> {
        match self.find(key)? {
            (_, Some(at)) => self.entries[at as usize].1.set(value),
            (hash, None) => self.add(hash, key.clone(), value)?,
        }
        Ok(())
    }

    pub fn remove(&mut self, key: &Value) -> Outcome<Option<Value>> {
        let (hash, Some(at)) = self.find(key)? else { return Ok(None) };
        self.positions.find_entry(hash, |other| *other == at).map(|found| found.remove()).ok();
        let (_, value) = std::mem::take(&mut self.entries[at as usize]);
        if self.entries.len() > 2 * self.len() + 8 {
            self.rebuild(self.len() * 2)?;
        }
        Ok(Some(value))
    }

    /// The first entry at or after a position, and its position.
    #[inline]
    pub fn entry_from(&self, position: usize) -> Option<(usize, &Value, &Value)> {
        let mut rest = self.entries.get(position..)?.iter().zip(position..);
        rest.find(|((key, _), _)| key.tag != Tag::Unset).map(|((key, value), position)| (position, key, value))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Value, &Value)> {
        self.entries.iter().filter(|(key, _)| key.tag != Tag::Unset).map(|(key, value)| (key, value))
    }

    /// The hash of a key, and its position. Ints and Strings each get a probe loop that calls nothing.
    #[inline(always)]
    fn find(&self, key: &Value) -> Outcome<(u64, Option<u32>)> {
        if let Some(text) = key.as_text() {
            Ok(self.probe(text_hash(text), |stored| stored.as_text().is_some_and(|stored| stored.equals(text))))
        } else if let Some(int) = key.as_int().filter(|_| !self.has_float_key) {
            Ok(self.probe(mix(self.seed, int as u64), |stored| stored.as_int() == Some(int)))
        } else {
            self.find_other(key)
        }
    }

    #[inline(never)]
    fn find_other(&self, key: &Value) -> Outcome<(u64, Option<u32>)> {
        // Shared parts can make a key far longer to walk than it is large, so this first walk can be stopped.
        Ok(self.probe(hash(self.seed, key, 0, heap::poll)?, |stored| same(stored, key)))
    }

    #[inline(always)]
    fn probe(&self, hash: u64, is_wanted: impl Fn(&Value) -> bool) -> (u64, Option<u32>) {
        (hash, self.positions.find(hash, |at| is_wanted(&self.entry(*at).0)).copied())
    }

    #[inline(always)]
    fn entry(&self, at: u32) -> &(Value, Value) {
        // SAFETY: the table holds only positions of entries.
        unsafe { self.entries.get_unchecked(at as usize) }
    }

    #[inline(never)]
    fn add(&mut self, hash: u64, key: Value, value: Value) -> Outcome<()> {
        if self.entries.len() == self.entries.capacity() {
            self.make_room()?;
        }
        self.has_float_key |= matches!(key.tag, Tag::Float | Tag::Opaque);
        let (entries, seed) = (&self.entries, self.seed);
        self.positions.insert_unique(hash, entries.len() as u32, |at| stored_hash(seed, &entries[*at as usize].0));
        self.entries.push((key, value));
        Ok(())
    }

    #[cold]
    fn make_room(&mut self) -> Outcome<()> {
        self.rebuild((self.len() * if self.len() < 4096 { 4 } else { 2 }).max(7))
    }

    /// Closes the holes, and sizes the entries and the table for `room` keys.
    fn rebuild(&mut self, room: usize) -> Outcome<()> {
        let bytes = room * (size_of::<(Value, Value)>() + 12);
        heap::admit(bytes.saturating_sub(self.charged_bytes))?;
        let mut positions = HashTable::new();
        let more = room.saturating_sub(self.entries.len());
        if room > u32::MAX as usize
            || positions.try_reserve(room, |_| 0).is_err()
            || self.entries.try_reserve_exact(more).is_err()
        {
            return Err(heap::out_of_memory());
        }
        if self.len() < self.entries.len() {
            self.entries.retain(|(key, _)| key.tag != Tag::Unset);
            self.entries.shrink_to(room);
        }
        for (at, (key, _)) in self.entries.iter().enumerate() {
            positions.insert_unique(stored_hash(self.seed, key), at as u32, |_| 0);
        }
        self.positions = positions;
        heap::refund(std::mem::replace(&mut self.charged_bytes, bytes));
        heap::charge(bytes);
        Ok(())
    }
}

impl Value {
    pub fn empty_map() -> Outcome {
        let (entries, positions) = Default::default();
        Value::map(Map { entries, positions, seed: HASHER.hash_one(0), charged_bytes: 0, has_float_key: false })
    }

    #[inline(always)]
    pub fn as_map(&self) -> Option<&Map> {
        // SAFETY: the tag says that there is a header.
        (self.tag == Tag::Map).then(|| unsafe { &(*(self.bits as *const Header)).map })
    }

    /// A Map, which is first copied if it is shared.
    #[inline(always)]
    pub fn map_mut(&mut self) -> Outcome<&mut Map> {
        assert!(self.tag == Tag::Map);
        if self.is_shared() {
            self.unshare_map()?;
        }
        // SAFETY: this is the only reference to a Map.
        Ok(unsafe { &mut (*(self.bits as *mut Header)).map })
    }

    #[inline(never)]
    fn unshare_map(&mut self) -> Outcome<()> {
        if let Some(map) = self.as_map() {
            heap::admit(map.charged_bytes)?;
            heap::charge(map.charged_bytes);
            *self = Value::map(Map { entries: map.entries.clone(), positions: map.positions.clone(), ..*map })?;
        }
        Ok(())
    }

    fn map(map: Map) -> Outcome {
        let header = heap::allocate(HEADER_BYTES)?.cast::<Header>();
        // SAFETY: the allocation has room for a header.
        unsafe {
            header.write(Header { count: 1, map });
            Ok(Value::from_parts(Tag::Map, header as u64))
        }
    }
}

/// The folded multiply that foldhash is built on.
#[inline(always)]
fn mix(seed: u64, word: u64) -> u64 {
    let product = u128::from(word ^ seed) * 0x9E37_79B9_7F4A_7C15;
    product as u64 ^ (product >> 64) as u64
}

/// The table takes its tag from the top bits, and its index from the bottom ones.
#[inline(always)]
fn text_hash(text: Text<'_>) -> u64 {
    u64::from(text.hash()) << 32 | u64::from(text.hash())
}

#[inline(always)]
fn stored_hash(seed: u64, key: &Value) -> u64 {
    match key.as_int() {
        Some(int) => mix(seed, int as u64),
        None => hash(seed, key, 0, || Ok(())).unwrap_or_default(),
    }
}

fn hash(seed: u64, key: &Value, depth: u32, poll: fn() -> Outcome<()>) -> Outcome<u64> {
    let word = match key.view() {
        View::Int(int) => int as u64,
        View::String(text) if depth == 0 => return Ok(text_hash(text)),
        View::String(text) => text.hash().into(),
        View::Object(object) => u64::from(object.number()) ^ 0x55 << 32,
        View::Null => 0x51,
        View::Bool(value) => 0x52 + u64::from(value),
        View::Float(value) if value.is_nan() => return Err(Fault::new(Kind::Value, "NaN cannot be a key")),
        View::Float(value) => exact_int(value).map_or(value.to_bits(), |int| int as u64),
        View::Opaque(opaque) if let Some(plain) = opaque.key() => return hash(seed, &plain, depth, poll),
        View::Array(_) if depth == MAX_DATA_DEPTH => return Err(Fault::data_too_deep()),
        View::Array(items) => {
            // A short Array of Ints is the usual compound key, and is not worth a poll or a call for each item.
            if !matches!(items, Items::Ints(ints) if ints.len() <= 8) {
                poll()?;
            }
            let mut word = 0x54;
            for item in (0..).map_while(|index| key.item(index)) {
                word = match item.as_int() {
                    Some(int) => mix(seed ^ word, int as u64),
                    None => hash(seed ^ word, &item, depth + 1, poll)?,
                };
            }
            word
        }
        _ => {
            let message = format!(
                "a key is Null, a Bool, a number, a String, a Date, a Time or an Array of keys, not {}",
                key.described()
            );
            return Err(Fault::new(Kind::Type, message));
        }
    };
    Ok(mix(seed, word))
}

/// Equality of two valid keys.
fn same(a: &Value, b: &Value) -> bool {
    let Some(length) = a.array_length() else {
        let is_object = || a.as_object().is_some_and(|a| Some(a) == b.as_object());
        return flat_equal(a, b).unwrap_or_else(|| is_object() || matches!(opaque::equal(a, b), Some(Ok(true))));
    };
    let is_same = |(a, b): (Value, Value)| quickest(Operator::Equal, &a, &b).unwrap_or_else(|| same(&a, &b));
    b.array_length() == Some(length) && (0..length).all(|index| a.item(index).zip(b.item(index)).is_some_and(is_same))
}

pub(super) unsafe fn free(object: u64, mut release: impl FnMut(&Value)) {
    // SAFETY: the caller gives a Map without references. Its entries are released here, so the vector forgets them.
    unsafe {
        let Header { mut map, .. } = (object as *mut Header).read();
        for (key, value) in &map.entries {
            release(key);
            release(value);
        }
        map.entries.set_len(0);
        heap::refund(map.charged_bytes);
        heap::free(object as *mut u8, HEADER_BYTES);
    }
}
