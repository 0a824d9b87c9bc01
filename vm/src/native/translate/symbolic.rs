//! Values as the translator sees them: what is known of each, which nodes hold it, and who keeps it alive.

use super::Reg;
use crate::native::ir::Id;
use crate::value::shape::Shape;
use crate::value::{Tag, Tags};

/// Whatever a register can hold.
pub const EVERY: Tags = Tags(Tags::ANY.0 | Tag::Unset.set().0);

#[derive(Clone, PartialEq)]
pub enum Symbolic {
    Real(Real),
    Virtual(Virtual),
}

#[derive(Clone, Copy, PartialEq)]
pub struct Real {
    pub tags: Tags,
    pub tag: Id,
    /// A Float node if the value is surely a Float, and else a word.
    pub bits: Id,
    pub hold: Hold,
    /// Its shape, if it is a record or a closure.
    pub shape: Option<&'static Shape>,
}

/// A record, closure or short Array that has not been put in the heap. Values have no identity, so it may be copied.
#[derive(Clone, PartialEq)]
pub struct Virtual {
    pub layout: Layout,
    pub parts: Vec<Symbolic>,
    /// Its copies have the same, so that they can share one object when they need one.
    pub origin: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    Record(&'static Shape),
    Array(Tag),
}

/// Only an owned value counts as a reference. Reading a variable, a field or an item therefore costs nothing.
#[derive(Clone, Copy, PartialEq)]
pub enum Hold {
    /// It is not counted, or it outlives the code: a constant, or what the caller lent.
    Free,
    /// It is, or lies within, what this register owns. It becomes owned before that changes or goes.
    Lent(Reg),
    Owned,
}

impl Real {
    pub fn has_payload(&self) -> bool {
        !self.tags.is_within(Tag::Unset.set() | Tag::Null.set())
    }

    pub fn is(&self, tag: Tag) -> bool {
        self.tags == tag.set()
    }

    pub fn held(self, hold: Hold) -> Real {
        Real { hold: if self.tags.meets(Tags::COUNTED) { hold } else { Hold::Free }, ..self }
    }

    /// How a part of this value is held, given the register that has the value.
    pub fn lends(&self, register: Reg) -> Hold {
        if self.hold == Hold::Owned { Hold::Lent(register) } else { self.hold }
    }

    /// What is true of both. Its nodes are the first one's.
    fn join(self, other: Real) -> Real {
        let hold = match (self.hold, other.hold) {
            (Hold::Free, hold) | (hold, Hold::Free) => hold,
            (a, b) => {
                if a == b {
                    a
                } else {
                    Hold::Owned
                }
            }
        };
        let has_shape = |real: Real| real.tags.meets(Tag::Record.set() | Tag::Closure.set());
        let shape = match (has_shape(self), has_shape(other)) {
            (true, true) => self.shape.filter(|_| self.shape == other.shape),
            (true, false) => self.shape,
            (false, _) => other.shape,
        };
        Real { tags: self.tags | other.tags, hold, shape, ..self }
    }
}

impl Layout {
    pub fn tag(self) -> Tag {
        match self {
            Layout::Record(shape) => shape.tag(),
            Layout::Array(tag) => tag,
        }
    }
}

impl Symbolic {
    pub fn tags(&self) -> Tags {
        self.as_if_real().tags
    }

    pub fn shape(&self) -> Option<&'static Shape> {
        Some(self.as_if_real()).filter(|real| real.is(Tag::Record) || real.is(Tag::Closure))?.shape
    }

    pub fn as_virtual(&self) -> Option<&Virtual> {
        if let Symbolic::Virtual(it) = self { Some(it) } else { None }
    }

    pub fn is_empty_array(&self) -> bool {
        self.as_virtual().is_some_and(|it| it.parts.is_empty() && it.layout.tag().is_array())
    }

    pub fn for_each_leaf(&self, visit: &mut impl FnMut(&Real)) {
        match self {
            Symbolic::Real(real) => visit(real),
            Symbolic::Virtual(it) => it.parts.iter().for_each(|part| part.for_each_leaf(visit)),
        }
    }

    pub fn change_leaves(&mut self, change: &mut impl FnMut(&mut Real)) {
        match self {
            Symbolic::Real(real) => change(real),
            Symbolic::Virtual(it) => it.parts.iter_mut().for_each(|part| part.change_leaves(change)),
        }
    }

    pub fn is_held(&self, hold: Hold) -> bool {
        match self {
            Symbolic::Real(real) => real.hold == hold,
            Symbolic::Virtual(it) => it.parts.iter().any(|part| part.is_held(hold)),
        }
    }

    pub fn owns_any(&self) -> bool {
        self.is_held(Hold::Owned)
    }

    pub fn size(&self) -> usize {
        1 + self.as_virtual().map_or(0, |it| it.parts.iter().map(Symbolic::size).sum())
    }

    /// The nodes that a snapshot saves.
    pub fn words(&self, words: &mut Vec<Id>) {
        self.for_each_leaf(&mut |real| {
            words.extend(real.tags.only().is_none().then_some(real.tag));
            words.extend(real.has_payload().then_some(real.bits));
        });
    }

    /// The form that two paths can share. Its nodes mean nothing.
    pub fn join(&self, other: &Symbolic) -> Symbolic {
        match (self, other) {
            (Symbolic::Virtual(a), Symbolic::Virtual(b)) if a.layout == b.layout && a.parts.len() == b.parts.len() => {
                let parts = a.parts.iter().zip(&b.parts).map(|(a, b)| a.join(b)).collect();
                Symbolic::Virtual(Virtual { parts, ..*a })
            }
            // An empty Array can be of whichever kind the other is.
            (empty, array) | (array, empty) if empty.is_empty_array() && array.tags().meets(Tags::ARRAY) => {
                array.as_if_real().held(Hold::Owned).into()
            }
            _ => self.as_if_real().join(other.as_if_real()).into(),
        }
    }

    /// Whether two values agree in their structure, and pairs of their leaves pass a test.
    pub fn matches(&self, other: &Symbolic, test: &impl Fn(&Real, &Real) -> bool) -> bool {
        match (self, other) {
            (Symbolic::Real(a), Symbolic::Real(b)) => test(a, b),
            (Symbolic::Virtual(a), Symbolic::Virtual(b)) => {
                let mut pairs = a.parts.iter().zip(&b.parts);
                a.layout == b.layout && a.parts.len() == b.parts.len() && pairs.all(|(a, b)| a.matches(b, test))
            }
            _ => false,
        }
    }

    /// What would be known of the value once it is in the heap.
    fn as_if_real(&self) -> Real {
        match self {
            Symbolic::Real(real) => *real,
            Symbolic::Virtual(Virtual { layout, .. }) => {
                let shape = if let Layout::Record(shape) = *layout { Some(shape) } else { None };
                Real { tags: layout.tag().set(), tag: Id::default(), bits: Id::default(), hold: Hold::Owned, shape }
            }
        }
    }
}

impl From<Real> for Symbolic {
    fn from(real: Real) -> Symbolic {
        Symbolic::Real(real)
    }
}
