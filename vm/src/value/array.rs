//! Arrays: a header and the items, in one allocation. Arrays of only Bools, Ints or Floats are unboxed.
//!
//! An Array is changed only through the one value that refers to it, so it may move and change its tag as it grows.

use std::hint::cold_path;
use std::mem::offset_of;
use std::ops::Range;
use std::slice::{from_raw_parts, from_raw_parts_mut};

use super::{Tag, Value, heap};
use crate::runtime::Outcome;

pub const LENGTH_OFFSET: i32 = offset_of!(Header, length) as i32;
pub const ALLOCATED_OFFSET: i32 = offset_of!(Header, allocated) as i32;
pub const ITEMS_OFFSET: i32 = size_of::<Header>() as i32;
/// What `[]` is given, as it is usually appended to next.
pub const EMPTY_BYTES: usize = 96;

#[repr(C)]
struct Header {
    count: usize,
    length: usize,
    /// In bytes, with the header, so that an empty Array can take any tag.
    allocated: usize,
}

/// The items of a borrowed Array.
#[derive(Clone, Copy)]
pub enum Items<'a> {
    Bools(&'a [bool]),
    Ints(&'a [i64]),
    Floats(&'a [f64]),
    Mixed(&'a [Value]),
}

/// The items of an unshared Array.
pub enum ItemsMut<'a> {
    Bools(&'a mut [bool]),
    Ints(&'a mut [i64]),
    Floats(&'a mut [f64]),
    Mixed(&'a mut [Value]),
}

/// Evaluates one expression for whichever slice the items are.
macro_rules! each_kind {
    ($enum:ident, $items:expr, $slice:ident => $body:expr) => {
        match $items {
            $enum::Bools($slice) => $body,
            $enum::Ints($slice) => $body,
            $enum::Floats($slice) => $body,
            $enum::Mixed($slice) => $body,
        }
    };
}

impl<'a> Items<'a> {
    #[inline(always)]
    pub fn len(self) -> usize {
        each_kind!(Items, self, slice => slice.len())
    }

    #[inline(always)]
    pub fn get(self, index: usize) -> Option<Value> {
        match self {
            Items::Mixed(items) => items.get(index).cloned(),
            Items::Ints(items) => items.get(index).copied().map(Value::int),
            Items::Floats(items) => items.get(index).copied().map(Value::float),
            Items::Bools(items) => items.get(index).copied().map(Value::bool),
        }
    }

    pub fn iter(self) -> impl ExactSizeIterator<Item = Value> + DoubleEndedIterator + 'a {
        (0..self.len()).map(move |index| self.get(index).unwrap_or_default())
    }

    pub fn slice(self, range: Range<usize>) -> Items<'a> {
        match self {
            Items::Bools(items) => Items::Bools(&items[range]),
            Items::Ints(items) => Items::Ints(&items[range]),
            Items::Floats(items) => Items::Floats(&items[range]),
            Items::Mixed(items) => Items::Mixed(&items[range]),
        }
    }

    /// A new Array of these items, with room for `spare` more.
    pub fn copy(self, spare: usize) -> Outcome {
        let mut array = Value::array_with_room(self.tag(), self.len() + spare)?;
        array.extend(self)?;
        Ok(array)
    }

    #[inline(always)]
    pub fn tag(self) -> Tag {
        match self {
            Items::Bools(_) => Tag::Bools,
            Items::Ints(_) => Tag::Ints,
            Items::Floats(_) => Tag::Floats,
            Items::Mixed(_) => Tag::Mixed,
        }
    }
}

impl ItemsMut<'_> {
    pub fn reverse(self) {
        each_kind!(ItemsMut, self, slice => slice.reverse());
    }

    pub fn swap(&mut self, a: usize, b: usize) {
        each_kind!(ItemsMut, self, slice => slice.swap(a, b));
    }
}

impl Value {
    pub fn empty_array() -> Outcome {
        Value::array_in(Tag::Ints, EMPTY_BYTES)
    }

    /// An empty Array of the given kind.
    #[inline]
    pub fn array_with_room(tag: Tag, room: usize) -> Outcome {
        assert!(tag.is_array());
        Value::array_in(tag, allocation(tag, room))
    }

    /// An Array of the items, as tightly stored as they allow.
    pub fn array(items: impl IntoIterator<Item = Value>) -> Outcome {
        let mut items = items.into_iter();
        let Some(first) = items.next() else { return Value::empty_array() };
        let mut array = Value::array_with_room(first.tag.array_tag(), items.size_hint().0 + 1)?;
        array.push(first)?;
        items.try_for_each(|item| array.push(item))?;
        Ok(array)
    }

    pub fn filled_array(length: usize, fill: &Value) -> Outcome {
        let array = Value::array_with_room(fill.tag.array_tag(), length)?;
        // SAFETY: there is room for `length` items of the fill's kind, and all are written.
        unsafe {
            match array.tag {
                Tag::Bools => array.first::<u8>().write_bytes(fill.bits as u8, length),
                Tag::Mixed => (0..length).for_each(|index| array.first::<Value>().add(index).write(fill.clone())),
                _ if fill.bits == 0 => array.first::<u64>().write_bytes(0, length),
                _ => (0..length).for_each(|index| array.first::<u64>().add(index).write(fill.bits)),
            }
            (*array.header()).length = length;
        }
        Ok(array)
    }

    #[inline(always)]
    pub fn as_items(&self) -> Option<Items<'_>> {
        let length = self.array_length()?;
        // SAFETY: an Array holds `length` items of the kind that its tag says.
        Some(unsafe {
            match self.tag {
                Tag::Mixed => Items::Mixed(from_raw_parts(self.first(), length)),
                Tag::Ints => Items::Ints(from_raw_parts(self.first(), length)),
                Tag::Floats => Items::Floats(from_raw_parts(self.first(), length)),
                _ => Items::Bools(from_raw_parts(self.first(), length)),
            }
        })
    }

    #[inline(always)]
    pub fn array_length(&self) -> Option<usize> {
        // SAFETY: the tag says that there is a header.
        self.tag.is_array().then(|| unsafe { (*self.header()).length })
    }

    /// An item, if this is an Array that has one there. It finds the kind by tests, which cost less than a jump table.
    #[inline(always)]
    pub fn item(&self, index: usize) -> Option<Value> {
        if index >= self.array_length()? {
            return None;
        }
        // SAFETY: the index is in range, and the items are of the kind that the tag says.
        Some(unsafe {
            if self.tag == Tag::Mixed {
                (*self.first::<Value>().add(index)).clone()
            } else if self.tag == Tag::Bools {
                cold_path();
                Value::bool(*self.first::<bool>().add(index))
            } else {
                Value::scalar(
                    if self.tag == Tag::Ints { Tag::Int } else { Tag::Float },
                    *self.first::<u64>().add(index),
                )
            }
        })
    }

    /// An item that can be changed where it lies: one of an unshared Array of boxed items.
    #[inline(always)]
    pub fn own_item(&mut self, index: usize) -> Option<&mut Value> {
        let is_own = self.tag == Tag::Mixed && !self.is_shared() && index < self.array_length()?;
        // SAFETY: nothing else refers to the Array, and the index is in range.
        is_own.then(|| unsafe { &mut *self.first::<Value>().add(index) })
    }

    /// The items of an Array, which is first copied if it is shared.
    #[inline(always)]
    pub fn items_mut(&mut self) -> Outcome<ItemsMut<'_>> {
        let length = self.expect_length();
        if self.is_shared() {
            self.reserve(self.tag, 0)?;
        }
        // SAFETY: the Array is unshared, and holds `length` items of the kind that its tag says.
        Ok(unsafe {
            match self.tag {
                Tag::Mixed => ItemsMut::Mixed(from_raw_parts_mut(self.first(), length)),
                Tag::Ints => ItemsMut::Ints(from_raw_parts_mut(self.first(), length)),
                Tag::Floats => ItemsMut::Floats(from_raw_parts_mut(self.first(), length)),
                _ => ItemsMut::Bools(from_raw_parts_mut(self.first(), length)),
            }
        })
    }

    /// Replaces an item of an Array. The index must be in range.
    #[inline(always)]
    pub fn set_item(&mut self, index: usize, item: Value) -> Outcome<()> {
        assert!(index < self.expect_length());
        if self.is_shared() || !self.can_hold(&item) {
            cold_path();
            self.reserve(item.tag.array_tag(), 0)?;
        }
        // SAFETY: the Array is unshared and can hold the item, and the index is in range.
        unsafe {
            match self.tag {
                Tag::Mixed => (*self.first::<Value>().add(index)).set(item),
                _ => self.write_item(index, item),
            }
        }
        Ok(())
    }

    /// Appends to an Array.
    #[inline(always)]
    pub fn push(&mut self, item: Value) -> Outcome<()> {
        let length = self.expect_length();
        // SAFETY: after `reserve` the Array is unshared, and has room for one more item of this kind.
        unsafe {
            let needed = ITEMS_OFFSET as usize + ((length + 1) << self.tag.item_shift());
            if self.is_shared() || !self.can_hold(&item) || needed > (*self.header()).allocated {
                cold_path();
                self.reserve(item.tag.array_tag(), 1)?;
            }
            self.write_item(length, item);
            (*self.header()).length = length + 1;
        }
        Ok(())
    }

    pub fn extend(&mut self, items: Items<'_>) -> Outcome<()> {
        let length = self.expect_length();
        if items.len() == 0 {
            return Ok(());
        }
        self.reserve(items.tag(), items.len())?;
        // SAFETY: the Array is unshared, so `items` lie elsewhere, and it has room for them in a kind that fits.
        unsafe {
            if self.tag == Tag::Mixed {
                items.iter().zip(length..).for_each(|(item, index)| self.write_item(index, item));
            } else {
                let (from, shift) = (each_kind!(Items, items, slice => slice.as_ptr().cast()), self.tag.item_shift());
                self.first::<u8>().add(length << shift).copy_from_nonoverlapping(from, items.len() << shift);
            }
            (*self.header()).length = length + items.len();
        }
        Ok(())
    }

    /// Inserts into an Array, before an index that is at most its length.
    pub fn insert_item(&mut self, index: usize, item: Value) -> Outcome<()> {
        self.push(item)?;
        each_kind!(ItemsMut, self.items_mut()?, slice => slice[index..].rotate_right(1));
        Ok(())
    }

    /// Removes from an Array, at an index that is in range.
    #[inline]
    pub fn remove_item(&mut self, index: usize) -> Outcome {
        let last = self.expect_length() - 1;
        let items = self.items_mut()?;
        if index != last {
            each_kind!(ItemsMut, items, slice => slice[index..].rotate_left(1));
        }
        let item = match self.items_mut()? {
            ItemsMut::Mixed(items) => items[last].take(),
            ItemsMut::Ints(items) => Value::int(items[last]),
            ItemsMut::Floats(items) => Value::float(items[last]),
            ItemsMut::Bools(items) => Value::bool(items[last]),
        };
        // SAFETY: the Array is unshared, and its last item has been moved out.
        unsafe { (*self.header()).length = last };
        Ok(item)
    }

    /// Makes an Array unshared, able to hold items of an Array of `kind`, and roomy enough for `more` of them.
    #[inline(never)]
    pub fn reserve(&mut self, kind: Tag, more: usize) -> Outcome<()> {
        let length = self.expect_length();
        let tag = if length == 0 || kind == self.tag { kind } else { Tag::Mixed };
        assert!(tag.is_array());
        if self.is_shared() || (tag != self.tag && length > 0) {
            let mut copy = Value::array_with_room(tag, length + more)?;
            self.as_items().map_or(Ok(()), |items| copy.extend_as(tag, items))?;
            *self = copy;
            return Ok(());
        }
        self.tag = tag;
        // SAFETY: the Array is unshared, and its header says how it was allocated.
        unsafe {
            let allocated = (*self.header()).allocated;
            if allocation(tag, length + more) > allocated {
                let grown = allocation(tag, (length + more).max(length * 2).max(4));
                let used = ITEMS_OFFSET as usize + (length << tag.item_shift());
                self.bits = heap::grow(self.bits as *mut u8, allocated, used, grown)? as u64;
                (*self.header()).allocated = grown;
            }
        }
        Ok(())
    }

    /// Fills a new Array without letting it narrow to the kind of the items.
    fn extend_as(&mut self, tag: Tag, items: Items<'_>) -> Outcome<()> {
        if tag == items.tag() { self.extend(items) } else { items.iter().try_for_each(|item| self.push(item)) }
    }

    #[inline(always)]
    fn array_in(tag: Tag, allocated: usize) -> Outcome {
        let header = heap::allocate(allocated)?.cast::<Header>();
        // SAFETY: the allocation has room for a header, and an empty Array suits any tag.
        unsafe {
            header.write(Header { count: 1, length: 0, allocated });
            Ok(Value::from_parts(tag, header as u64))
        }
    }

    #[inline(always)]
    pub fn can_hold(&self, item: &Value) -> bool {
        (self.tag == Tag::Mixed) | (self.tag == item.tag.array_tag())
    }

    #[inline(always)]
    fn expect_length(&self) -> usize {
        self.array_length().expect("the caller has checked that this is an Array")
    }

    #[inline(always)]
    unsafe fn write_item(&mut self, index: usize, item: Value) {
        // SAFETY: the caller has made room for such an item at this index.
        unsafe {
            match self.tag {
                Tag::Mixed => self.first::<Value>().add(index).write(item),
                Tag::Bools => self.first::<u8>().add(index).write(item.into_parts().1 as u8),
                _ => self.first::<u64>().add(index).write(item.into_parts().1),
            }
        }
    }

    #[inline(always)]
    fn header(&self) -> *mut Header {
        self.bits as *mut Header
    }

    #[inline(always)]
    fn first<T>(&self) -> *mut T {
        self.header().wrapping_add(1).cast()
    }
}

/// The size of an Array with room for so many items. An absurd count gives a size that the heap refuses.
#[inline(always)]
pub fn allocation(tag: Tag, room: usize) -> usize {
    heap::rounded(ITEMS_OFFSET as usize + (room.min(1 << 58) << tag.item_shift()))
}

#[inline(always)]
pub(super) unsafe fn free(tag: Tag, object: u64, release: impl FnMut(&Value)) {
    let header = object as *mut Header;
    // SAFETY: the caller gives an Array of this kind without references.
    unsafe {
        if tag == Tag::Mixed {
            from_raw_parts(header.add(1).cast::<Value>(), (*header).length).iter().for_each(release);
        }
        heap::free(header.cast(), (*header).allocated);
    }
}
