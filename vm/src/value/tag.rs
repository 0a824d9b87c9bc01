//! The tag of a value, and sets of tags, which serve as type feedback and as the native tier's types.

use std::fmt;
use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u32)]
pub enum Tag {
    Unset,
    Null,
    Bool,
    Int,
    Float,
    Type,
    /// A Func that captures nothing.
    Function,
    /// No value has this tag. Native code returns it to say that an error is pending.
    Raised,
    String,
    Record,
    Map,
    Closure,
    /// A value that Rust code defines, such as a Date.
    Opaque,
    /// An Array's tag says how its items are stored, so one test finds both.
    Bools,
    Ints,
    Floats,
    Mixed,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Tags(pub u32);

impl Tag {
    pub const FIRST_COUNTED: Tag = Tag::String;
    pub const FIRST_ARRAY: Tag = Tag::Bools;
    pub const COUNT: usize = Tag::Mixed as usize + 1;
    const ALL: [Tag; Tag::COUNT] = {
        use Tag::*;
        [
            Unset, Null, Bool, Int, Float, Type, Function, Raised, String, Record, Map, Closure, Opaque, Bools, Ints,
            Floats, Mixed,
        ]
    };

    #[inline(always)]
    pub fn is_counted(self) -> bool {
        self as u32 >= Tag::FIRST_COUNTED as u32
    }

    #[inline(always)]
    pub fn is_array(self) -> bool {
        self as u32 >= Tag::FIRST_ARRAY as u32
    }

    /// The kind of Array that stores such items most tightly.
    #[inline(always)]
    pub fn array_tag(self) -> Tag {
        match self {
            Tag::Bool => Tag::Bools,
            Tag::Int => Tag::Ints,
            Tag::Float => Tag::Floats,
            _ => Tag::Mixed,
        }
    }

    /// The tag of every item, if this is an unboxed Array.
    pub fn item_tag(self) -> Option<Tag> {
        [Tag::Bool, Tag::Int, Tag::Float].into_iter().find(|item| item.array_tag() == self)
    }

    /// The base-2 logarithm of the size of an item of this kind of Array.
    #[inline(always)]
    pub fn item_shift(self) -> u32 {
        match self {
            Tag::Bools => 0,
            Tag::Mixed => 4,
            _ => 3,
        }
    }

    pub fn type_name(self) -> &'static str {
        match self {
            Tag::Unset | Tag::Raised => "Unset",
            Tag::Null => "Null",
            Tag::Bool => "Bool",
            Tag::Int => "Int",
            Tag::Float => "Float",
            Tag::Type => "Type",
            Tag::Function | Tag::Closure => "Func",
            Tag::String => "String",
            Tag::Record => "Structure",
            Tag::Map => "Map",
            Tag::Opaque => "Opaque",
            Tag::Bools | Tag::Ints | Tag::Floats | Tag::Mixed => "Array",
        }
    }

    #[inline(always)]
    pub const fn set(self) -> Tags {
        Tags(1 << self as u32)
    }

    pub fn from_number(number: u64) -> Tag {
        Tag::ALL.get(number as u32 as usize).copied().unwrap_or(Tag::Unset)
    }
}

impl Tags {
    pub const NONE: Tags = Tags(0);
    pub const NUMBER: Tags = Tags(Tag::Int.set().0 | Tag::Float.set().0);
    pub const COUNTED: Tags = Tags::starting_at(Tag::FIRST_COUNTED);
    pub const ARRAY: Tags = Tags::starting_at(Tag::FIRST_ARRAY);
    /// Whatever a script can hold.
    pub const ANY: Tags = Tags(Tags::starting_at(Tag::Null).0 & !Tag::Raised.set().0);

    /// This tag and all after it.
    const fn starting_at(first: Tag) -> Tags {
        Tags((1 << Tag::COUNT) - first.set().0)
    }

    pub fn has(self, tag: Tag) -> bool {
        self.meets(tag.set())
    }

    pub fn meets(self, other: Tags) -> bool {
        self.0 & other.0 != 0
    }

    pub fn is_within(self, other: Tags) -> bool {
        (self - other).is_empty()
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn count(self) -> u32 {
        self.0.count_ones()
    }

    /// The one tag of the set, if it has just one.
    pub fn only(self) -> Option<Tag> {
        (self.count() == 1).then(|| Tag::from_number(self.0.trailing_zeros().into()))
    }

    pub fn iter(self) -> impl DoubleEndedIterator<Item = Tag> {
        Tag::ALL.into_iter().filter(move |tag| self.has(*tag))
    }
}

impl BitOr for Tags {
    type Output = Tags;
    #[inline(always)]
    fn bitor(self, other: Tags) -> Tags {
        Tags(self.0 | other.0)
    }
}

impl BitOrAssign for Tags {
    fn bitor_assign(&mut self, other: Tags) {
        self.0 |= other.0;
    }
}

impl BitAnd for Tags {
    type Output = Tags;
    fn bitand(self, other: Tags) -> Tags {
        Tags(self.0 & other.0)
    }
}

impl Sub for Tags {
    type Output = Tags;
    fn sub(self, other: Tags) -> Tags {
        Tags(self.0 & !other.0)
    }
}

impl fmt::Debug for Tags {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Tags::ANY { f.write_str("Any") } else { f.debug_set().entries(self.iter()).finish() }
    }
}
