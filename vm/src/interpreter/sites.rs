//! Inline caches and type feedback. They live beside the bytecode, whose pages stay shared between workers.

use std::cell::{Cell, RefCell};

use argot_syntax::Span;
use foldhash::HashMap;
use smallvec::{SmallVec, smallvec};

use crate::graph::Member;
use crate::limits::MAX_CACHED_CASES;
use crate::runtime::{Arena, Function, Method, Type};
use crate::value::shape::Shape;
use crate::value::{Tag, Tags, Value};

/// What one instruction has seen.
#[derive(Default)]
pub struct Site {
    /// The latest case.
    pub case: Cell<Case>,
    pub results: Cell<Tags>,
    /// The tags of the value that is read, changed or walked. The two tags that no operand has serve as flags.
    operands: Cell<Tags>,
    /// One more than the index of the list of all cases, or 0 while there is only one.
    list: Cell<u32>,
}

#[derive(Clone, Copy, Default)]
pub enum Case {
    #[default]
    None,
    Value(&'static Value),
    /// The shape that is made, or whose operator is used.
    Shape(&'static Shape),
    Field(&'static Shape, usize),
    /// A field of an object.
    Given(&'static Shape, &'static Member),
    Method(&'static Shape, &'static Method),
    Function(&'static Function),
    Type(&'static Type),
}

/// A summary of a site that changes whenever it sees something new.
#[derive(Clone, Copy, PartialEq)]
pub struct Feedback(Tags, Tags, usize);

/// A function's name, and a place in it.
type Place = (&'static str, Span);

pub type Cases = SmallVec<[Case; 4]>;

#[derive(Default)]
pub struct Caches {
    lists: RefCell<Vec<Cases>>,
    /// Where errors have passed, by function and offset, as finding that checks and searches a line table.
    places: RefCell<HashMap<(usize, usize), Place>>,
    /// For instructions that seldom need a site, by the address of their end.
    extra: RefCell<HashMap<*const u8, &'static Site>>,
    arena: Arena,
}

const COPIED: Tag = Tag::Raised;
const IRREGULAR: Tag = Tag::Unset;

impl Site {
    #[inline(always)]
    pub fn note_result(&self, tag: Tag) {
        self.results.update(|tags| tags | tag.set());
    }

    #[inline(always)]
    pub fn note_operand(&self, tag: Tag) {
        self.operands.update(|tags| tags | tag.set());
    }

    /// Notes a value that is about to be changed in place.
    #[inline(always)]
    pub fn note_change(&self, target: &Value) {
        self.note_operand(target.tag());
        if target.is_shared() {
            self.note_copy();
        }
    }

    /// Notes that a change had to copy its value, or to store an Array in another way.
    pub fn note_copy(&self) {
        self.note_operand(COPIED);
    }

    /// Notes something that no case describes.
    pub fn note_irregular(&self) {
        self.note_operand(IRREGULAR);
    }

    pub fn operands(&self) -> Tags {
        self.operands.get() & Tags::ANY
    }

    pub fn has_copied(&self) -> bool {
        self.operands.get().has(COPIED)
    }

    pub fn is_irregular(&self) -> bool {
        self.operands.get().has(IRREGULAR)
    }

    pub fn has_run(&self) -> bool {
        !(self.operands.get() | self.results.get()).is_empty() || !matches!(self.case.get(), Case::None)
    }
}

impl Case {
    pub fn shape(self) -> Option<&'static Shape> {
        if let Case::Shape(shape) | Case::Field(shape, _) | Case::Given(shape, _) | Case::Method(shape, _) = self {
            Some(shape)
        } else {
            None
        }
    }

    /// The shape, function or type that tells this case from others.
    pub fn key(self) -> usize {
        match self {
            Case::None | Case::Value(_) => 0,
            Case::Shape(shape) | Case::Field(shape, _) | Case::Given(shape, _) | Case::Method(shape, _) => {
                shape.address()
            }
            Case::Function(function) => function.address(),
            Case::Type(of) => std::ptr::from_ref(of) as usize,
        }
    }
}

impl Caches {
    pub fn remember(&self, site: &Site, case: Case) {
        let previous = site.case.replace(case);
        if matches!(previous, Case::None) || (site.list.get() == 0 && previous.key() == case.key()) {
            return;
        }
        let mut lists = self.lists.borrow_mut();
        if site.list.get() == 0 {
            lists.push(smallvec![previous]);
            site.list.set(lists.len() as u32);
        }
        let list = &mut lists[site.list.get() as usize - 1];
        match list.iter().position(|known| known.key() == case.key()) {
            Some(index) => list[index] = case,
            None if list.len() < MAX_CACHED_CASES => list.push(case),
            None => site.note_irregular(),
        }
    }

    /// An earlier case of a site that has seen several.
    pub fn recall(&self, site: &Site, key: usize) -> Option<Case> {
        self.lists
            .borrow()
            .get((site.list.get() as usize).checked_sub(1)?)?
            .iter()
            .copied()
            .find(|case| case.key() == key)
    }

    pub fn cases(&self, site: &Site) -> Cases {
        match (site.list.get(), site.case.get()) {
            (_, Case::None) => Cases::new(),
            (0, case) => smallvec![case],
            (list, _) => self.lists.borrow()[list as usize - 1].clone(),
        }
    }

    pub fn feedback(&self, site: &Site) -> Feedback {
        Feedback(site.results.get(), site.operands.get(), self.cases(site).len())
    }

    /// The name of a function, and the place of the instruction that holds an offset in it.
    pub fn place(&self, function: &Function, offset: usize) -> Place {
        *self.places.borrow_mut().entry((function.address(), offset)).or_insert_with(|| {
            (function.name(), function.notes().map(|notes| notes.span_at(offset)).unwrap_or_default())
        })
    }

    /// Whether an error has passed through the instruction whose last byte is at an offset.
    pub fn has_raised(&self, function: &Function, offset: usize) -> bool {
        self.places.borrow().contains_key(&(function.address(), offset))
    }

    pub fn extra_site(&self, end: *const u8) -> &'static Site {
        self.extra.borrow_mut().entry(end).or_insert_with(|| self.arena.keep(Site::default()))
    }
}
