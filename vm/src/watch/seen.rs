//! A value as a watcher sees it. Looking runs no script, loads no object and changes nothing in the graph.

use crate::library::Set;
use crate::operations::items::{self, Part};
use crate::operations::{fields, print};
use crate::runtime::Runtime;
use crate::value::{Value, View};

/// It cannot outlive the stop, so the script never finds its values shared.
#[derive(Clone)]
pub struct Seen<'s> {
    runtime: &'s Runtime,
    value: Value,
}

/// What a value's entries are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// It has none.
    Single,
    Array,
    Map,
    Set,
    Structure,
    Instance,
    /// Its fields, and the results of its methods without arguments that are up to date.
    Object,
}

impl<'s> Seen<'s> {
    pub(super) fn new(runtime: &'s Runtime, value: Value) -> Seen<'s> {
        Seen { runtime, value }
    }

    pub fn type_name(&self) -> &str {
        self.value.type_name()
    }

    pub fn as_bool(&self) -> Option<bool> {
        self.value.as_bool()
    }

    pub fn as_str(&self) -> Option<&str> {
        self.value.as_str()
    }

    /// Its layout, and the number of its entries.
    pub fn layout(&self) -> (Layout, usize) {
        match self.value.view() {
            View::Array(items) => (Layout::Array, items.len()),
            View::Map(map) => (Layout::Map, map.len()),
            View::Object(object) => (Layout::Object, object.known().len()),
            View::Record(record) if record.shape().instance_of().is_some() => (Layout::Instance, fields::size(record)),
            View::Record(record) => (Layout::Structure, fields::size(record)),
            _ => self.value.downcast::<Set>().map_or((Layout::Single, 0), |set| (Layout::Set, set.len())),
        }
    }

    /// The printed form of a single value or an object, where a String is cut after `characters`.
    pub fn label(&self, characters: usize) -> Option<String> {
        let mut text = String::new();
        let printed = match self.value.view() {
            View::Object(object) => print::object(&mut text, object, &object.name()),
            View::String(whole) if whole.size() > characters => {
                whole.slice(0, characters).and_then(|start| print::quoted(self.runtime, &mut text, &start, 0))
            }
            _ if self.layout().0 == Layout::Single => print::quoted(self.runtime, &mut text, &self.value, 0),
            _ => return None,
        };
        printed.ok().map(|()| text)
    }

    /// Up to `count` entries after the first `from`, each with its index, key or name. A Set's member is its own key.
    pub fn entries(&self, from: usize, count: usize) -> Vec<(Seen<'s>, Seen<'s>)> {
        let (runtime, whole) = (self.runtime, &self.value);
        let pair = |key, value| (Seen::new(runtime, key), Seen::new(runtime, value));
        if let Some(object) = whole.as_object() {
            let known = object.known().into_iter().skip(from).take(count);
            return known.map_while(|(name, value)| Some(pair(Value::string(&name).ok()?, value))).collect();
        }
        // Only an Array's positions have no gaps.
        let (first, skipped) = match self.layout().0 {
            Layout::Single => return Vec::new(),
            Layout::Array => (from, 0),
            _ => (0, from),
        };
        let seek = |position| items::seek(whole, position).ok()?;
        let positions = std::iter::successors(seek(first), |position| seek(position + 1)).skip(skipped).take(count);
        let part = |part: Part, position| part.at(runtime, whole, position).ok();
        positions.map_while(|at| Some(pair(part(Part::Key, at)?, part(Part::Value, at)?))).collect()
    }
}
