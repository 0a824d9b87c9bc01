//! Opaque values: any Rust value that has a [`Behaviour`], counted and copied on write like the rest.

use std::any::TypeId;
use std::cmp::Ordering;

use argot_syntax::ast::Operator;

use super::{Tag, Value, heap};
use crate::Data;
use crate::builtins::Builtin;
use crate::runtime::{Outcome, Runtime};

/// What the language does with a type. `None` means that the type lacks the operation, and the caller says so.
///
/// A type may hold values, but they must not lead to another that does, as dropping it recurses.
pub trait Behaviour: 'static {
    fn type_name(&self) -> &'static str;

    fn print(&self, runtime: &Runtime, out: &mut String, depth: u32) -> Outcome<()>;

    /// `other` is opaque, or a number.
    fn equals(&self, other: &Value) -> Outcome<bool>;

    /// Whether no script could tell the two apart. `other` is opaque. The graph walks the members of a Set itself.
    fn is_identical(&self, other: &Value) -> Outcome<bool> {
        self.equals(other)
    }

    /// A number that identical values share, if they have no `key`.
    fn digest(&self) -> u64 {
        0
    }

    fn order(&self, _other: &Value) -> Option<Outcome<Ordering>> {
        None
    }

    /// A number that all equal values share, which lets this be a key. It is the number that it equals, if there is one.
    fn key(&self) -> Option<Value> {
        None
    }

    /// Arithmetic. This is `left` if that is opaque, and otherwise `right`.
    fn operate(&self, _runtime: &Runtime, _operator: Operator, _left: &Value, _right: &Value) -> Option<Outcome> {
        None
    }

    fn negate(&self, _runtime: &Runtime) -> Option<Outcome> {
        None
    }

    fn field(&self, _name: &str) -> Option<Outcome> {
        None
    }

    /// A method takes the value as its first argument.
    fn method(&self, _name: &str) -> Option<Builtin> {
        None
    }

    /// The names of fields and methods, from which one is suggested for a name that is wrong.
    fn member_names(&self) -> Vec<&'static str> {
        Vec::new()
    }

    /// The copy that the embedder, or another thread, gets.
    fn export(&self) -> Option<Data> {
        None
    }
}

/// The payload of an opaque value that nothing shares, as native code passes it.
#[repr(transparent)]
pub struct Unique(u64);

#[repr(C)]
struct Object<T> {
    count: usize,
    class: &'static Class,
    value: T,
}

struct Class {
    id: TypeId,
    bytes: usize,
    behaviour: fn(u64) -> *mut dyn Behaviour,
}

impl<T: Behaviour> Object<T> {
    const CLASS: &'static Class = {
        assert!(align_of::<Self>() <= heap::CELL_BYTES);
        let bytes = heap::rounded(size_of::<Self>());
        &Class { id: TypeId::of::<T>(), bytes, behaviour: |object| Self::value_of(object) }
    };

    fn value_of(object: u64) -> *mut T {
        (object as usize + std::mem::offset_of!(Self, value)) as *mut T
    }
}

impl Value {
    pub fn opaque<T: Behaviour>(value: T) -> Outcome {
        let class = Object::<T>::CLASS;
        let object = heap::allocate(class.bytes)?.cast::<Object<T>>();
        // SAFETY: the allocation has the size and alignment of the object.
        unsafe {
            object.write(Object { count: 1, class, value });
            Ok(Value::from_parts(Tag::Opaque, object as u64))
        }
    }

    #[inline]
    pub fn as_opaque(&self) -> Option<&dyn Behaviour> {
        // SAFETY: the tag says that this is a live object, and its class knows its type.
        (self.tag == Tag::Opaque).then(|| unsafe { &*(class_of(self.bits).behaviour)(self.bits) })
    }

    #[inline]
    pub fn downcast<T: Behaviour>(&self) -> Option<&T> {
        // SAFETY: the tag says that this is a live object.
        (self.tag == Tag::Opaque).then(|| unsafe { Some(&*typed(self.bits)?) })?
    }

    /// The value inside, which is first copied if it is shared.
    #[inline]
    pub fn downcast_mut<T: Behaviour + Clone>(&mut self) -> Outcome<Option<&mut T>> {
        let Some(value) = self.downcast::<T>() else { return Ok(None) };
        if self.is_shared() {
            *self = Value::opaque(value.clone())?;
        }
        // SAFETY: this is the only reference to an object of that type.
        Ok(Some(unsafe { &mut *Object::value_of(self.bits) }))
    }
}

impl Unique {
    #[inline(always)]
    pub fn downcast<'a, T: Behaviour>(self) -> Option<&'a mut T> {
        // SAFETY: only native code makes one, of an object that it owns for the length of the call.
        unsafe { Some(&mut *typed(self.0)?) }
    }
}

pub(super) unsafe fn free(object: u64) {
    // SAFETY: the caller gives an opaque value without references.
    unsafe {
        let class = class_of(object);
        (class.behaviour)(object).drop_in_place();
        heap::free(object as *mut u8, class.bytes);
    }
}

#[inline(always)]
unsafe fn class_of(object: u64) -> &'static Class {
    // SAFETY: the caller gives a live object, and all start alike.
    unsafe { (*(object as *const Object<()>)).class }
}

#[inline(always)]
unsafe fn typed<T: Behaviour>(object: u64) -> Option<*mut T> {
    // SAFETY: the caller gives a live object.
    (unsafe { class_of(object) }.id == TypeId::of::<T>()).then(|| Object::value_of(object))
}
