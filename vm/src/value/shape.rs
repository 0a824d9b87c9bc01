//! Shapes, which say what a record's slots are, and the interned names of fields.

use std::cell::{Cell, OnceCell};

use foldhash::HashMap;
use smallvec::SmallVec;

use super::{Tag, Value};
use crate::graph::Class;
use crate::runtime::{Function, Type};

const MAX_SEARCHED_FIELDS: usize = 24;

/// One spelling of the name of a field or method.
pub struct Name {
    pub spelling: Value,
    pub key: NameKey,
    pub hash: u64,
}

/// The identity of a name in a VM, shared by all of its spellings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NameKey(pub u32);

pub type Fields = SmallVec<[&'static Name; 4]>;

pub struct Shape {
    pub slots: usize,
    pub kind: ShapeKind,
    pub fields: Fields,
    /// The shape that adding a field last led to.
    pub last_wider: Cell<Option<&'static Shape>>,
    /// Built at first need, for a shape too wide to search.
    index: OnceCell<Box<HashMap<NameKey, usize>>>,
}

#[derive(Clone, Copy)]
pub enum ShapeKind {
    Structure,
    /// A Structure with too many or too varied fields for shapes. Its two slots are Maps from each folded name, to
    /// its value and to its spelling.
    Dictionary,
    Instance(&'static Type),
    /// The slots are the function's captures.
    Closure(&'static Function),
}

impl Name {
    pub fn as_str(&self) -> &str {
        self.spelling.as_str().unwrap_or_default()
    }
}

impl Shape {
    pub fn with_fields(kind: ShapeKind, fields: Fields) -> Shape {
        Shape { slots: fields.len(), kind, fields, last_wider: Cell::new(None), index: OnceCell::new() }
    }

    pub fn with_slots(kind: ShapeKind, slots: usize) -> Shape {
        Shape { slots, kind, fields: Fields::new(), last_wider: Cell::new(None), index: OnceCell::new() }
    }

    /// The slot of an early field with exactly this spelling.
    pub fn slot_spelled(&self, spelling: &str) -> Option<usize> {
        self.fields.iter().take(MAX_SEARCHED_FIELDS).position(|name| name.as_str() == spelling)
    }

    /// The shape that adding this field leads to, and the field's name, if it was the last to be added.
    #[inline]
    pub fn wider_by(&self, spelling: &str) -> Option<(&'static Shape, &'static Name)> {
        let wider = self.last_wider.get()?;
        let is_spelled_so = |name: &&&Name| std::ptr::eq(name.as_str(), spelling) || name.as_str() == spelling;
        wider.fields.last().filter(is_spelled_so).map(|name| (wider, *name))
    }

    pub fn slot_of(&self, key: NameKey) -> Option<usize> {
        if self.fields.len() <= MAX_SEARCHED_FIELDS {
            return self.fields.iter().position(|name| name.key == key);
        }
        let index = self.index.get_or_init(|| Box::new(self.fields.iter().map(|name| name.key).zip(0..).collect()));
        index.get(&key).copied()
    }

    #[inline(always)]
    pub fn tag(&self) -> Tag {
        if self.function().is_some() { Tag::Closure } else { Tag::Record }
    }

    #[inline(always)]
    pub fn function(&self) -> Option<&'static Function> {
        if let ShapeKind::Closure(function) = self.kind { Some(function) } else { None }
    }

    #[inline(always)]
    pub fn instance_of(&self) -> Option<&'static Type> {
        if let ShapeKind::Instance(of) = self.kind { Some(of) } else { None }
    }

    #[inline(always)]
    pub fn class(&self) -> Option<&'static Class> {
        self.instance_of()?.class()
    }

    pub fn is_dictionary(&self) -> bool {
        matches!(self.kind, ShapeKind::Dictionary)
    }

    /// The identity of the shape, as inline caches and native code hold it.
    #[inline(always)]
    pub fn address(&self) -> usize {
        std::ptr::from_ref(self) as usize
    }
}

impl PartialEq for Shape {
    fn eq(&self, other: &Shape) -> bool {
        std::ptr::eq(self, other)
    }
}
