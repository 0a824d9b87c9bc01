//! Alias classes: a store can change a load only if their classes meet.

use std::ops::BitOr;

use crate::value::{Tag, Tags};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Class(u64);

// From the lowest bit: the count of each counted tag, the length of each kind of Array, the items of each unboxed kind,
// callees, the payloads of slots, and their tags.
const FIRST_LENGTH: u32 = Tag::COUNT as u32 - Tag::FIRST_COUNTED as u32;
const FIRST_ITEMS: u32 = FIRST_LENGTH + 4;
const FIRST_SLOT: u32 = FIRST_ITEMS + 4;
const SLOT_CLASSES: u32 = (u64::BITS - FIRST_SLOT) / 2;

impl Class {
    /// Memory that never changes while its object keeps its name: shapes, text and captures.
    pub const FIXED: Class = Class(0);
    pub const UNBOXED_ITEMS: Class = Class(7 << FIRST_ITEMS);
    /// Methods, and the entry points of functions.
    pub const CALLEES: Class = Class(8 << FIRST_ITEMS);
    /// The payloads of the items of an Array of mixed values.
    pub const MIXED_ITEMS: Class = Class(1 << FIRST_SLOT);
    /// The payloads of a Map's values.
    pub const ENTRIES: Class = Class(2 << FIRST_SLOT);
    /// The payload of any value in the heap.
    pub const SLOTS: Class = Class(((1 << SLOT_CLASSES) - 1) << FIRST_SLOT);

    pub fn counts(of: Tags) -> Class {
        Class(u64::from(of.0) >> Tag::FIRST_COUNTED as u32)
    }

    pub fn lengths(of: Tags) -> Class {
        Class((u64::from(of.0) >> Tag::FIRST_ARRAY as u32) << FIRST_LENGTH)
    }

    pub fn items(of: Tag) -> Class {
        if of == Tag::Mixed {
            Class::MIXED_ITEMS
        } else {
            Class(1 << FIRST_ITEMS << (of as u32 - Tag::FIRST_ARRAY as u32))
        }
    }

    /// The payload of a field. Fields are numbered as they are met, and share classes when there are many.
    pub fn field(number: usize) -> Class {
        Class(4 << FIRST_SLOT << (number as u32 % (SLOT_CLASSES - 2)))
    }

    /// The tags that go with a class of payloads.
    pub fn tags(self) -> Class {
        Class((self.0 & Class::SLOTS.0) << SLOT_CLASSES)
    }

    pub fn is_within(self, other: Class) -> bool {
        self != Class::FIXED && self.0 & !other.0 == 0
    }

    pub fn meets(self, other: Class) -> bool {
        self.0 & other.0 != 0
    }
}

impl BitOr for Class {
    type Output = Class;

    fn bitor(self, other: Class) -> Class {
        Class(self.0 | other.0)
    }
}
