//! Values: a tag and a payload. Heap values are reference counted, without atomics, and copied on write.
//!
//! Native code reads and writes these layouts directly. No value leaves its VM, which is what makes the `'static`
//! references to functions, types and shapes sound: the VM's arenas outlive every value.
#![allow(unsafe_code)]

pub mod array;
pub mod heap;
pub mod map;
pub mod opaque;
pub mod record;
pub mod shape;
pub mod string;
mod tag;

use std::marker::PhantomData;
use std::mem::ManuallyDrop;

pub use array::Items;
pub use map::Map;
pub use record::Record;
pub use string::Text;
pub use tag::{Tag, Tags};

use crate::graph::Object;
use crate::runtime::{Function, Type};

/// Every heap value starts with its count of references.
pub const COUNT_OFFSET: i32 = 0;
pub const BITS_OFFSET: i32 = 8;
pub const VALUE_BYTES: i32 = 16;

#[repr(C)]
pub struct Value {
    tag: Tag,
    bits: u64,
    not_send: PhantomData<*const ()>,
}

/// A value, borrowed and taken apart.
#[derive(Clone, Copy)]
pub enum View<'a> {
    Unset,
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    String(Text<'a>),
    Array(Items<'a>),
    /// A Structure or an instance.
    Record(Record<'a>),
    /// An object of a Class.
    Object(Object),
    Map(&'a Map),
    Func,
    Type(&'static Type),
    Opaque(&'a dyn opaque::Behaviour),
}

impl Value {
    /// What a variable holds before it is set. Scripts never see it.
    pub const UNSET: Value = Value::scalar(Tag::Unset, 0);
    pub const NULL: Value = Value::scalar(Tag::Null, 0);

    const fn scalar(tag: Tag, bits: u64) -> Value {
        Value { tag, bits, not_send: PhantomData }
    }

    /// # Safety
    /// The parts must be those of a live value, and the result takes over one of its references.
    #[inline(always)]
    pub unsafe fn from_parts(tag: Tag, bits: u64) -> Value {
        Value::scalar(tag, bits)
    }

    #[inline(always)]
    pub fn into_parts(self) -> (Tag, u64) {
        let value = ManuallyDrop::new(self);
        (value.tag, value.bits)
    }

    /// A copy that holds no reference of its own.
    ///
    /// # Safety
    /// The copy must not be changed, nor be used after `self` has changed.
    #[inline(always)]
    pub unsafe fn alias(&self) -> ManuallyDrop<Value> {
        ManuallyDrop::new(Value::scalar(self.tag, self.bits))
    }

    #[inline(always)]
    pub const fn bool(value: bool) -> Value {
        Value::scalar(Tag::Bool, value as u64)
    }

    #[inline(always)]
    pub const fn int(value: i64) -> Value {
        Value::scalar(Tag::Int, value as u64)
    }

    #[inline(always)]
    pub const fn float(value: f64) -> Value {
        Value::scalar(Tag::Float, value.to_bits())
    }

    /// A size or position, which always fits.
    #[inline(always)]
    pub fn size(value: usize) -> Value {
        Value::int(value as i64)
    }

    /// A Func that captures nothing.
    pub fn function(function: &'static Function) -> Value {
        Value::scalar(Tag::Function, std::ptr::from_ref(function) as u64)
    }

    pub fn of_type(of: &'static Type) -> Value {
        Value::scalar(Tag::Type, std::ptr::from_ref(of) as u64)
    }

    #[inline(always)]
    pub fn tag(&self) -> Tag {
        self.tag
    }

    #[inline(always)]
    pub fn bits(&self) -> u64 {
        self.bits
    }

    #[inline(always)]
    pub fn is_counted(&self) -> bool {
        self.tag.is_counted()
    }

    /// Whether changing this value in place would be seen through another reference.
    #[inline(always)]
    pub fn is_shared(&self) -> bool {
        // SAFETY: a counted value points at a live object, which starts with its count.
        self.is_counted() && unsafe { *(self.bits as *const usize) } > 1
    }

    #[inline(always)]
    pub fn as_int(&self) -> Option<i64> {
        (self.tag == Tag::Int).then_some(self.bits as i64)
    }

    #[inline(always)]
    pub fn as_float(&self) -> Option<f64> {
        (self.tag == Tag::Float).then_some(f64::from_bits(self.bits))
    }

    /// A Float, or an Int converted to one.
    #[inline(always)]
    pub fn as_number(&self) -> Option<f64> {
        self.as_float().or_else(|| self.as_int().map(|int| int as f64))
    }

    #[inline(always)]
    pub fn as_bool(&self) -> Option<bool> {
        (self.tag == Tag::Bool).then_some(self.bits != 0)
    }

    #[inline(always)]
    pub fn as_function(&self) -> Option<&'static Function> {
        match self.tag {
            // SAFETY: the payload was made from a reference into the VM's arena.
            Tag::Function => Some(unsafe { &*(self.bits as *const Function) }),
            _ => self.as_closure()?.shape().function(),
        }
    }

    #[inline(always)]
    pub fn as_type(&self) -> Option<&'static Type> {
        // SAFETY: the payload was made from a reference into the VM's arena.
        (self.tag == Tag::Type).then(|| unsafe { &*(self.bits as *const Type) })
    }

    pub fn is_class(&self) -> bool {
        self.as_type().is_some_and(|of| of.class().is_some())
    }

    /// A Structure or an instance, but no object, whose fields are not in its record.
    #[inline(always)]
    pub fn as_fields(&self) -> Option<Record<'_>> {
        self.as_record().filter(|record| record.shape().class().is_none())
    }

    #[inline(always)]
    pub fn view(&self) -> View<'_> {
        let view = match self.tag {
            Tag::Unset | Tag::Raised => None,
            Tag::Null => Some(View::Null),
            Tag::Bool => self.as_bool().map(View::Bool),
            Tag::Int => self.as_int().map(View::Int),
            Tag::Float => self.as_float().map(View::Float),
            Tag::Type => self.as_type().map(View::Type),
            Tag::Function | Tag::Closure => Some(View::Func),
            Tag::String => self.as_text().map(View::String),
            Tag::Record => self.as_object().map(View::Object).or_else(|| self.as_record().map(View::Record)),
            Tag::Map => self.as_map().map(View::Map),
            Tag::Opaque => self.as_opaque().map(View::Opaque),
            Tag::Bools | Tag::Ints | Tag::Floats | Tag::Mixed => self.as_items().map(View::Array),
        };
        view.unwrap_or(View::Unset)
    }

    /// The name that `Type Name` gives.
    pub fn type_name(&self) -> &str {
        match self.as_record().and_then(|record| record.shape().instance_of()) {
            Some(of) => &of.name,
            None if self.is_class() => "Class",
            None => self.as_opaque().map_or(self.tag.type_name(), |opaque| opaque.type_name()),
        }
    }

    /// Moves the value out, and leaves the place unset.
    #[inline(always)]
    pub fn take(&mut self) -> Value {
        Value::scalar(std::mem::replace(&mut self.tag, Tag::Unset), self.bits)
    }

    /// Stores first and releases afterwards, which keeps the common path short.
    #[inline(always)]
    pub fn set(&mut self, value: Value) {
        if self.is_counted() {
            std::hint::cold_path();
            let old = Value::scalar(self.tag, self.bits);
            (self.tag, self.bits) = value.into_parts();
            drop(old);
        } else {
            (self.tag, self.bits) = value.into_parts();
        }
    }

    /// Gives up a reference, and says whether it was the last.
    #[inline(always)]
    fn release(&self) -> bool {
        // SAFETY: a counted value points at a live object, which starts with its count.
        self.is_counted()
            && unsafe {
                let count = self.bits as *mut usize;
                *count -= 1;
                *count == 0
            }
    }
}

impl Default for Value {
    fn default() -> Self {
        Value::UNSET
    }
}

impl Clone for Value {
    #[inline(always)]
    fn clone(&self) -> Self {
        if self.is_counted() {
            // SAFETY: a counted value points at a live object, which starts with its count.
            unsafe { *(self.bits as *mut usize) += 1 };
        }
        Value::scalar(self.tag, self.bits)
    }
}

impl Drop for Value {
    #[inline(always)]
    fn drop(&mut self) {
        if self.release() {
            std::hint::cold_path();
            // SAFETY: the last reference has just gone.
            unsafe { destroy(self.tag, self.bits) };
        }
    }
}

/// Frees an object and all that only it refers to, on a bounded stack however deep the data is.
///
/// # Safety
/// The parts must be those of a heap value to which no reference remains.
#[inline(never)]
pub unsafe extern "C" fn destroy(tag: Tag, object: u64) {
    // SAFETY: the caller saw the last reference go.
    unsafe {
        match tag {
            Tag::String => string::free(object),
            Tag::Bools | Tag::Ints | Tag::Floats => array::free(tag, object, |_| {}),
            Tag::Record if !record::holds_references(object) => record::free(object, |_| {}),
            _ => destroy_holder(tag, object),
        }
    }
}

#[inline(never)]
unsafe fn destroy_holder(tag: Tag, object: u64) {
    let mut later = Vec::new();
    let mut next = Some((tag, object));
    while let Some((tag, object)) = next {
        // SAFETY: the caller, or the `release` that put it on the list, saw the last reference go.
        unsafe { destroy_within(tag, object, 64, &mut later) };
        next = later.pop();
    }
}

unsafe fn destroy_within(tag: Tag, object: u64, depth: u32, later: &mut Vec<(Tag, u64)>) {
    // SAFETY: the tag says which kind of object this is, and it gives up each of its references once.
    unsafe {
        match tag {
            Tag::Record | Tag::Closure => record::free(object, |child| release_child(child, depth, later)),
            Tag::Map => map::free(
                object,
                #[inline(always)]
                |child| release_child(child, depth, later),
            ),
            Tag::Opaque => opaque::free(object),
            _ => array::free(tag, object, |child| release_child(child, depth, later)),
        }
    }
}

#[inline(always)]
unsafe fn release_child(child: &Value, depth: u32, later: &mut Vec<(Tag, u64)>) {
    if !child.release() {
        return;
    }
    // SAFETY: the last reference has just gone.
    unsafe {
        match (child.tag, depth) {
            (Tag::String, _) => string::free(child.bits),
            (_, 0) => later.push((child.tag, child.bits)),
            _ => destroy_within(child.tag, child.bits, depth - 1, later),
        }
    }
}
