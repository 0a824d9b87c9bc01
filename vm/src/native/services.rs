//! The functions that machine code calls. Each is a thin door to an operation that all engines share.
//!
//! A general service gets its operands in the caller's buffer and only borrows them, but for a first one that it
//! changes there. It returns a value, or the tag `Raised` with the error pending. A quick service gets payloads, and
//! returns 0 where it would fail, having changed nothing: the interpreter then runs the instruction and raises the error.
#![allow(unsafe_code, clippy::missing_safety_doc, reason = "the translator alone calls these, as the module says")]

use std::mem::{ManuallyDrop, MaybeUninit};
use std::slice::from_raw_parts_mut;
use std::sync::atomic::Ordering::Relaxed;

use argot_syntax::ast::Operator;
use smallvec::SmallVec;

use super::profile::Profile;
use crate::builtins::{Builtin, collections};
use crate::interpreter::{self, Window, slow};
use crate::library::random::Source;
use crate::operations::fields::{self, Field, Member};
use crate::operations::items::{self, Part};
use crate::operations::{self, arithmetic};
use crate::runtime::{Fault, Outcome, Runtime};
use crate::value::shape::{Name, Shape};
use crate::value::{Tag, Value, heap};

/// A value or an error, in two registers.
#[repr(C)]
pub struct Returned {
    pub tag: u64,
    pub bits: u64,
}

pub type Entry = unsafe extern "C" fn(*mut Value, &'static Profile) -> Returned;

/// A function that machine code can call, and its name.
#[derive(Clone, Copy)]
pub struct Service(pub &'static str, pub usize);

macro_rules! service {
    ($function:path) => {
        $crate::native::services::Service::named(stringify!($function), $function as *const () as usize)
    };
}
pub(super) use service;

impl Service {
    pub fn named(path: &'static str, address: usize) -> Service {
        Service(path.rsplit([':', ' ']).next().unwrap_or(path), address)
    }
}

impl Returned {
    pub const RAISED: Returned = Returned { tag: Tag::Raised as u64, bits: 0 };

    #[inline(always)]
    pub fn new(runtime: &Runtime, outcome: Outcome) -> Returned {
        match outcome.map(Value::into_parts) {
            Ok((tag, bits)) => Returned { tag: tag as u64, bits },
            Err(fault) => raise(runtime, fault),
        }
    }

    pub unsafe fn into_outcome(self, runtime: &Runtime) -> Outcome {
        match Tag::from_number(self.tag) {
            Tag::Raised => Err(runtime.stack.pending.take().expect("an error is pending")),
            // SAFETY: these are the parts of a value, with its reference.
            tag => Ok(unsafe { Value::from_parts(tag, self.bits) }),
        }
    }
}

#[cold]
fn raise(runtime: &Runtime, fault: Fault) -> Returned {
    runtime.stack.pending.set(Some(fault));
    Returned::RAISED
}

/// Defines general services. Each takes the runtime, its operands, and one word that says what to do with them.
macro_rules! general {
    ($($name:ident($runtime:ident, $operands:ident, $word:tt: $type:ty) $body:block)*) => {$(
        pub unsafe extern "C" fn $name($runtime: &Runtime, first: *mut Value, count: usize, $word: $type) -> Returned {
            #[inline(always)]
            fn run(#[allow(unused)] $runtime: &Runtime, $operands: &mut [Value], $word: $type) -> Outcome $body
            // SAFETY: the caller has staged so many values.
            Returned::new($runtime, run($runtime, unsafe { from_raw_parts_mut(first, count) }, $word))
        }
    )*};
}

general! {
    binary(runtime, operands, operator: usize) {
        operations::binary(runtime, Operator::ALL[operator], &operands[0], &operands[1])
    }
    update(runtime, operands, operator: usize) {
        let (target, rest) = operands.split_at_mut(1);
        arithmetic::update(runtime, Operator::ALL[operator], &mut target[0], &rest[0]).map(|()| Value::NULL)
    }
    consume(runtime, operands, operator: usize) {
        let (target, rest) = operands.split_at_mut(1);
        arithmetic::update(runtime, Operator::ALL[operator], &mut target[0], &rest[0]).map(|()| target[0].take())
    }
    negate(runtime, operands, _unused: usize) {
        arithmetic::negate(runtime, &operands[0])
    }
    new_array(runtime, operands, _unused: usize) {
        Value::array(operands.iter().cloned())
    }
    new_record(runtime, operands, shape: &'static Shape) {
        Value::record(shape, operands.iter().cloned())
    }
    get_field(runtime, operands, name: &Name) {
        fields::read(&operands[0], Field::named(name))
    }
    read_member(runtime, operands, member: &'static crate::graph::Member) {
        member.read(runtime, operands)
    }
    get_index(runtime, operands, _unused: usize) {
        items::get(runtime, &operands[0], &operands[1])
    }
    enter_field(runtime, operands, name: &Name) {
        Ok(Value::size(std::ptr::from_mut(fields::enter(&mut operands[0], Field::named(name))?) as usize))
    }
    enter_index(runtime, operands, _unused: usize) {
        let (base, rest) = operands.split_at_mut(1);
        Ok(Value::size(slow::enter_index(runtime, &mut base[0], &rest[0])? as usize))
    }
    store_field(runtime, operands, name: &Name) {
        let value = operands[1].clone();
        fields::store(runtime, &mut operands[0], Field::named(name), value).map(|()| Value::NULL)
    }
    store_index(runtime, operands, _unused: usize) {
        let (base, rest) = operands.split_at_mut(1);
        items::store(runtime, &mut base[0], &rest[0], rest[1].clone()).map(|()| Value::NULL)
    }
    store_entry(runtime, operands, _unused: usize) {
        let (map, rest) = operands.split_at_mut(1);
        map[0].map_mut()?.insert(&rest[0], rest[1].clone()).map(|()| Value::NULL)
    }
    update_index(runtime, operands, operator: usize) {
        let (base, rest) = operands.split_at_mut(1);
        items::update(runtime, Operator::ALL[operator], &mut base[0], &rest[0], &rest[1]).map(|_| Value::NULL)
    }
    append(runtime, operands, _unused: usize) {
        let item = operands[1].clone();
        collections::append(&mut operands[0], item).map(|()| Value::NULL)
    }
    seek(runtime, operands, _unused: usize) {
        Ok(items::seek(&operands[0], operands[1].bits() as usize)?.map_or(Value::int(-1), Value::size))
    }
    item(runtime, operands, part: usize) {
        Part::ALL[part].at(runtime, &operands[0], operands[1].bits() as usize)
    }
    builtin(runtime, operands, which: &'static Builtin) {
        which.call(runtime, operands)
    }
}

/// Calls the first operand with the others. All are handed over, and the in-out ones come back.
pub unsafe extern "C" fn call(runtime: &Runtime, first: *mut Value, count: usize, in_out: u32) -> Returned {
    // SAFETY: the caller has staged so many values. They are laid out as machine code expects, and it runs with the
    // room on the interpreter's stack that its caller had.
    unsafe {
        let function = (*first).as_function().filter(|it| it.signature.in_out == in_out);
        let Some(profile) = function.and_then(|function| super::compiled(function, count - 1)) else {
            let arguments = from_raw_parts_mut(first.add(1), count - 1);
            return Returned::new(runtime, slow::call_outside(runtime, (*first).take(), arguments, in_out));
        };
        let returned = std::mem::transmute::<usize, Entry>(profile.entry.get())(first, profile);
        drop((*first).take());
        slow::release_arguments(from_raw_parts_mut(first.add(1), count - 1), in_out);
        returned
    }
}

/// As `call`, with the address of a member's name in the callee's place.
pub unsafe extern "C" fn call_member(runtime: &Runtime, first: *mut Value, count: usize, in_out: u32) -> Returned {
    // SAFETY: the caller has staged so many values, and names live as long as the runtime.
    unsafe {
        let (name, arguments) = (&*((*first).bits() as *const Name), from_raw_parts_mut(first.add(1), count - 1));
        if let Ok(Member::Method(method)) = fields::member(&arguments[0], name) {
            first.write(method.get());
            return call(runtime, first, count, in_out);
        }
        let result = fields::call_member(runtime, name, arguments, in_out);
        slow::release_arguments(arguments, in_out);
        Returned::new(runtime, result)
    }
}

/// The entry of a function that has no machine code. Its contract is that of machine code.
pub unsafe extern "C" fn interpret(registers: *mut Value, profile: &'static Profile) -> Returned {
    let Profile { runtime, function, taken, .. } = *profile;
    // SAFETY: the caller has staged every parameter, and before them the closure if there is one.
    let (parameters, callee) = unsafe {
        let callee = if function.code.captures > 0 { (*registers).clone() } else { Value::function(function) };
        (from_raw_parts_mut(registers.add(1), function.signature.parameters as usize), callee)
    };
    let own = |(value, register): (&mut Value, u32)| if taken.has(register) { value.take() } else { value.clone() };
    let mut arguments: SmallVec<[Value; 8]> = parameters.iter_mut().zip(1..).map(own).collect();
    let result = interpreter::call(runtime, function, &callee, &mut arguments);
    for (position, (parameter, argument)) in parameters.iter_mut().zip(arguments).enumerate() {
        if function.signature.in_out >> position & 1 == 1 {
            parameter.set(argument);
        }
    }
    Returned::new(runtime, result)
}

/// As `interpret`, for the machine code of a sampled VM. Its calls of functions note no stack pointer, as they mostly
/// go to machine code. But the buffer that they pass lies just there.
pub unsafe extern "C" fn interpret_sampled(registers: *mut Value, profile: &'static Profile) -> Returned {
    profile.runtime.sampler.get().inspect(|sampler| sampler.chain.last_call.store(registers as usize, Relaxed));
    // SAFETY: the contract is the same.
    unsafe { interpret(registers, profile) }
}

/// The entry by which Rust comes to a function's machine code in a sampled VM.
pub unsafe extern "C" fn enter_sampled(registers: *mut Value, profile: &'static Profile) -> Returned {
    // SAFETY: the contract is the same.
    unsafe { enter(profile.direct_entry.get(), registers, profile) }
}

/// Runs the code at an address, and tells the sampler if there is one.
#[inline(always)]
pub unsafe fn enter(address: usize, registers: *mut Value, profile: &'static Profile) -> Returned {
    let Profile { runtime, function, .. } = *profile;
    // SAFETY: the caller gives code for a start of this function, and the registers that it expects.
    let code = || unsafe { std::mem::transmute::<usize, Entry>(address)(registers, profile) };
    match runtime.sampler.get() {
        Some(sampler) => sampler.chain.executing(runtime, Window { function, registers }, code),
        None => code(),
    }
}

pub unsafe extern "C" fn refill(list: *mut *mut u8, bytes: usize) {
    // SAFETY: this is the address of the thread's free list for that size.
    unsafe { list.write(heap::refill(bytes)) };
}

pub unsafe extern "C" fn touch(address: *const MaybeUninit<u8>, offset: isize) {
    // SAFETY: machine code is about to use this address.
    unsafe { address.offset(offset).read_volatile() };
}

/// Makes the first operand the only reference to its object, and the second say whether that worked.
pub unsafe extern "C" fn unshare(operands: &mut [Value; 2], _unused: usize) {
    let outcome = match operands[0].tag() {
        Tag::Record => operands[0].slots_mut().map(drop),
        Tag::Map => operands[0].map_mut().map(drop),
        Tag::Opaque => operands[0].downcast_mut::<Source>().map(drop),
        _ => operands[0].items_mut().map(drop),
    };
    operands[1] = Value::bool(outcome.is_ok());
}

/// As `unshare`, and makes room for one more item, if the operand is or can become an Array of that kind.
pub unsafe extern "C" fn make_room(operands: &mut [Value; 2], kind: u64) {
    let (kind, array) = (Tag::from_number(kind), &mut operands[0]);
    let suits = array.tag() == kind || array.array_length() == Some(0);
    operands[1] = Value::bool(suits && array.reserve(kind, 1).is_ok());
}

#[inline(always)]
unsafe fn lent(tag: Tag, bits: u64) -> ManuallyDrop<Value> {
    // SAFETY: the caller of the service keeps the value alive.
    ManuallyDrop::new(unsafe { Value::from_parts(tag, bits) })
}

/// Defines quick services, whose operands have known tags.
macro_rules! quick {
    ($($name:ident($($operand:ident: $tag:ident),*) $body:block)*) => {$(
        pub unsafe extern "C" fn $name($($operand: u64),*) -> u64 {
            #[allow(unused_mut)]
            // SAFETY: the translator has checked the tags.
            let ($(mut $operand,)*) = unsafe { ($(lent(Tag::$tag, $operand),)*) };
            #[allow(unused_mut)]
            let mut run = || -> Option<u64> { $body };
            run().unwrap_or(0)
        }
    )*};
}

quick! {
    find_int(map: Map, key: Int) { find(&map, &key) }
    find_text(map: Map, key: String) { find(&map, &key) }
    // It gives one more than the position of the next entry.
    seek_entry(map: Map, position: Int) { Some(map.as_map()?.entry_from(position.bits() as usize)?.0 as u64 + 1) }
    key_at(map: Map, position: Int) { Some(std::ptr::from_ref(map.as_map()?.entry_from(position.bits() as usize)?.1) as u64) }
    value_at(map: Map, position: Int) { Some(std::ptr::from_ref(map.as_map()?.entry_from(position.bits() as usize)?.2) as u64) }
    map_size(map: Map) { Some(map.as_map()?.len() as u64) }
    texts_equal(a: String, b: String) { Some(a.as_text()?.equals(b.as_text()?).into()) }
    // It gives 0, 1 or 2 for less, equal and greater.
    text_order(a: String, b: String) { Some((a.as_str()?.cmp(b.as_str()?) as i64 + 1) as u64) }
    join_texts(a: String, b: String) { Some(a.as_text()?.joined(b.as_text()?).ok()?.into_parts().1) }
    // It takes the reference to the first String, unless it fails.
    append_text(a: String, b: String) { a.push_text(b.as_text()?).ok().map(|()| a.bits()) }
    slice_text(text: String, from: Int, to: Int) {
        Some(text.as_text()?.slice(from.bits() as usize, to.bits() as usize).ok()?.into_parts().1)
    }
}

/// The address of a key's value.
#[inline(always)]
fn find(map: &Value, key: &Value) -> Option<u64> {
    Some(std::ptr::from_ref(map.as_map()?.get(key).ok()??) as u64)
}

pub extern "C" fn survives_stress(runtime: &Runtime) -> u64 {
    (!runtime.native.roll(24)).into()
}
