//! Records: a shape and that many values, in one allocation. Structures, instances and closures are all records.

use std::marker::PhantomData;
use std::mem::offset_of;

use super::shape::Shape;
use super::{Tag, VALUE_BYTES, Value, heap};
use crate::runtime::Outcome;

pub const SHAPE_OFFSET: i32 = offset_of!(Header, shape) as i32;
pub const SLOTS_OFFSET: i32 = size_of::<Header>() as i32;

#[repr(C)]
struct Header {
    count: usize,
    shape: &'static Shape,
}

/// A borrowed record.
#[derive(Clone, Copy)]
pub struct Record<'a>(*mut Header, PhantomData<&'a Value>);

impl<'a> Record<'a> {
    #[inline(always)]
    pub fn shape(self) -> &'static Shape {
        // SAFETY: the value that this borrows keeps the object alive.
        unsafe { (*self.0).shape }
    }

    #[inline(always)]
    pub fn slots(self) -> &'a [Value] {
        // SAFETY: as many values as the shape says follow the header.
        unsafe { std::slice::from_raw_parts(self.0.add(1).cast(), self.shape().slots) }
    }
}

impl Value {
    /// A record of a shape. Slots for which there is no value are unset.
    #[inline(always)]
    pub fn record(shape: &'static Shape, values: impl IntoIterator<Item = Value>) -> Outcome {
        let header = heap::allocate(allocation(shape.slots))?.cast::<Header>();
        let mut values = values.into_iter();
        // SAFETY: there is room for the header and the shape's slots, and all are written.
        unsafe {
            header.write(Header { count: 1, shape });
            for slot in 0..shape.slots {
                header.add(1).cast::<Value>().add(slot).write(values.next().unwrap_or_default());
            }
            Ok(Value::from_parts(shape.tag(), header as u64))
        }
    }

    /// A Structure or an instance.
    #[inline(always)]
    pub fn as_record(&self) -> Option<Record<'_>> {
        (self.tag == Tag::Record).then_some(Record(self.bits as *mut Header, PhantomData))
    }

    #[inline(always)]
    pub fn as_closure(&self) -> Option<Record<'_>> {
        (self.tag == Tag::Closure).then_some(Record(self.bits as *mut Header, PhantomData))
    }

    /// The slots of a Structure or an instance, which is first copied if it is shared.
    #[inline(always)]
    pub fn slots_mut(&mut self) -> Outcome<&mut [Value]> {
        let slots = self.as_record().expect("the caller has checked that this is a record").shape().slots;
        if self.is_shared() {
            self.unshare_record()?;
        }
        // SAFETY: the record is unshared, and has this many slots.
        Ok(unsafe { std::slice::from_raw_parts_mut((self.bits as *mut Header).add(1).cast(), slots) })
    }

    /// Gives a record one more slot at its end, and the shape that has it.
    #[inline(always)]
    pub fn widen(&mut self, wider: &'static Shape, value: Value) -> Outcome<()> {
        let count = self.slots_mut()?.len();
        assert!(wider.slots == count + 1 && wider.tag() == self.tag);
        let (old, new) = (self.bits as *mut Header, heap::allocate(allocation(wider.slots))?.cast::<Header>());
        // SAFETY: nothing else refers to the old record, whose values move to the new one without being released.
        unsafe {
            new.write(Header { count: 1, shape: wider });
            let (from, to) = (old.add(1).cast::<Value>(), new.add(1).cast::<Value>());
            (0..count).for_each(|slot| to.add(slot).write((*from.add(slot)).take()));
            to.add(count).write(value);
            heap::free(old.cast(), allocation(count));
        }
        self.bits = new as u64;
        Ok(())
    }

    #[inline(never)]
    fn unshare_record(&mut self) -> Outcome<()> {
        if let Some(record) = self.as_record() {
            *self = Value::record(record.shape(), record.slots().iter().cloned())?;
        }
        Ok(())
    }
}

#[inline(always)]
pub const fn allocation(slots: usize) -> usize {
    SLOTS_OFFSET as usize + slots * VALUE_BYTES as usize
}

#[inline(always)]
pub(super) unsafe fn holds_references(object: u64) -> bool {
    Record(object as *mut Header, PhantomData).slots().iter().any(Value::is_counted)
}

#[inline(always)]
pub(super) unsafe fn free(object: u64, release: impl FnMut(&Value)) {
    let slots = Record(object as *mut Header, PhantomData).slots();
    slots.iter().for_each(release);
    // SAFETY: the caller gives a record without references.
    unsafe { heap::free(object as *mut u8, allocation(slots.len())) };
}
