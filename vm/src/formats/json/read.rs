//! Builds values as the parser meets them. Keys that repeat share one String, and objects with the same keys one layout.

use std::fmt;
use std::hash::BuildHasher;

use hashbrown::HashTable;
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use crate::formats::layout::Layout;
use crate::limits::{MAX_PARSED_FIELDS, MAX_REMEMBERED_KEYS};
use crate::runtime::{Fault, Kind, Outcome, Runtime};
use crate::value::Value;
use crate::value::string::HASHER;

pub fn read(runtime: &Runtime, text: &str, wants_maps: bool) -> Outcome {
    let (known_keys, layouts, keys, values, fault) = Default::default();
    let mut builder = Builder { runtime, wants_maps, known_keys, layouts, keys, values, fault };
    let mut parser = serde_json::Deserializer::from_str(text.trim_start_matches('\u{FEFF}'));
    let parsed = builder.deserialize(&mut parser).and_then(|value| parser.end().map(|()| value));
    parsed
        .map_err(|why| builder.fault.unwrap_or_else(|| Fault::new(Kind::Value, format!("cannot read the JSON: {why}"))))
}

struct Builder<'a> {
    runtime: &'a Runtime,
    wants_maps: bool,
    known_keys: HashTable<Value>,
    /// By the addresses of their keys, which they keep alive.
    layouts: HashTable<(Box<[Value]>, Layout)>,
    /// Those of the objects that are open, the innermost last.
    keys: Vec<Value>,
    values: Vec<Value>,
    /// An error of the VM's own, which the parser's errors cannot carry.
    fault: Option<Fault>,
}

/// Reads a key.
struct Key<'a, 'b>(&'a mut Builder<'b>);

impl Builder<'_> {
    #[inline]
    fn check<T, E: de::Error>(&mut self, outcome: Outcome<T>) -> Result<T, E> {
        outcome.map_err(|fault| {
            self.fault = Some(fault);
            E::custom("stopped")
        })
    }

    fn key(&mut self, text: &str) -> Outcome {
        let hash = HASHER.hash_one(text);
        if let Some(key) = self.known_keys.find(hash, |key| key.as_str() == Some(text)) {
            return Ok(key.clone());
        }
        let key = Value::string(text)?;
        if self.known_keys.len() < MAX_REMEMBERED_KEYS {
            self.known_keys.insert_unique(hash, key.clone(), |key| HASHER.hash_one(key.as_str().unwrap_or_default()));
        }
        Ok(key)
    }

    /// The object of the last `count` keys and values.
    fn close_object(&mut self, count: usize) -> Outcome {
        let first = self.keys.len() - count;
        let (runtime, keys, values) = (self.runtime, &self.keys[first..], self.values.drain(first..));
        let is_same = |(known, _): &(Box<[Value]>, _)| known.iter().map(Value::bits).eq(keys.iter().map(Value::bits));
        let object = if self.wants_maps || count > MAX_PARSED_FIELDS {
            Layout::Map.fill(runtime, keys, values)
        } else if let Some((_, layout)) = self.layouts.find(hash_addresses(keys), is_same) {
            layout.fill(runtime, keys, values)
        } else {
            let layout = Layout::of(runtime, keys)?;
            let object = layout.fill(runtime, keys, values);
            if self.layouts.len() < MAX_REMEMBERED_KEYS {
                self.layouts.insert_unique(hash_addresses(keys), (keys.into(), layout), |it| hash_addresses(&it.0));
            }
            object
        };
        self.keys.truncate(first);
        object
    }
}

fn hash_addresses(keys: &[Value]) -> u64 {
    HASHER.hash_one(keys.iter().fold(0, |hash: u64, key| hash.rotate_left(11) ^ key.bits()))
}

impl<'de> DeserializeSeed<'de> for &mut Builder<'_> {
    type Value = Value;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<Value, D::Error> {
        self.check(self.runtime.signals.poll())?;
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Builder<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::NULL)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(Value::bool(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(Value::int(value))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.try_into().map_or(Value::float(value as f64), Value::int))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(Value::float(value))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Value, E> {
        self.check(Value::string(text))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let mut array = self.check(Value::empty_array())?;
        while let Some(item) = items.next_element_seed(&mut *self)? {
            self.check(array.push(item))?;
        }
        Ok(array)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut count = 0;
        while let Some(key) = entries.next_key_seed(Key(self))? {
            let value = entries.next_value_seed(&mut *self)?;
            self.keys.push(key);
            self.values.push(value);
            count += 1;
        }
        let object = self.close_object(count);
        self.check(object)
    }
}

impl<'de> DeserializeSeed<'de> for Key<'_, '_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<Value, D::Error> {
        parser.deserialize_str(self)
    }
}

impl Visitor<'_> for Key<'_, '_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Value, E> {
        let key = self.0.key(text);
        self.0.check(key)
    }
}
