//! `Parallel Transform`. Other threads run ahead, and the calling VM does whatever they leave.
//!
//! Each thread has a VM of its own, to which values cross by copy. It asks the caller for Consts, Types and the fields
//! of objects as it meets them. The callback can have no effects, so nobody can tell how often or where it ran. A thread
//! therefore never reports an error: at an item that fails, or that it cannot do, it only stops. The caller goes on
//! from that item as `Transform` does, and so raises the same error with the same trace.

mod crew;
mod mirror;
mod pack;
mod questions;
mod round;
mod unpack;
mod worker;

use std::cell::{Cell, OnceCell};
use std::time::Instant;

use self::crew::Crew;
use self::mirror::Mirror;
use self::questions::{FunctionName, Question};
use crate::runtime::{Context, Fault, Function, Kind, Outcome, Runtime, Type};
use crate::value::{Items, Value};

/// A VM's part in this, as the caller or on one of the threads.
#[derive(Default)]
pub struct Parallel {
    /// By other threads, in all calls.
    pub items_done: Cell<u64>,
    /// Kept between calls, with the code that it has compiled.
    crew: Cell<Option<Box<Crew>>>,
    is_busy: Cell<bool>,
    /// Counts the changes that make a thread's copies stale.
    version: Cell<u64>,
    /// A Const that threw when a thread asked for it. It may have had effects, so the caller does not run it again.
    thrown: Cell<Option<(&'static Function, Fault)>>,
    /// Whether this call has sent an object to a thread, once it is known that it may.
    has_sent_object: Cell<bool>,
    mirror: OnceCell<Box<Mirror>>,
}

impl Parallel {
    /// Whether this VM is on one of the threads.
    pub fn is_helper(&self) -> bool {
        self.mirror.get().is_some()
    }

    /// Ends the threads, and waits for them.
    pub fn dismiss(&self) {
        drop(self.crew.take());
    }
}

pub fn transform(runtime: &Runtime, items: Items<'_>, callback: &Value) -> Outcome {
    let state = &runtime.parallel;
    let was_busy = state.is_busy.replace(true);
    let outcome = runtime.within(Context::Parallel, || {
        let mut results = Value::empty_array()?;
        // Within a callback, the cores are in use already.
        if !was_busy && items.len() > 1 {
            round::run_ahead(runtime, items, callback, &mut results);
            runtime.signals.poll()?;
        }
        let done = results.array_length().unwrap_or(0);
        state.items_done.update(|count| count + done as u64);
        for item in items.slice(done..items.len()).iter() {
            results.push(runtime.call(callback, &mut [item], 0)?)?;
        }
        Ok(results)
    });
    state.is_busy.set(was_busy);
    outcome
}

/// Computes a Const. Only the caller does so, since it may read a file, or make a Type that must stay one Type.
pub fn constant(runtime: &Runtime, function: &'static Function) -> Outcome {
    let state = &runtime.parallel;
    match (&state.mirror.get(), state.thrown.take()) {
        (Some(mirror), _) => mirror.ask(runtime, Question::Constant(FunctionName::of(function)?)),
        (_, Some((thrower, fault))) if thrower.address() == function.address() => Err(fault),
        _ => runtime.call(&Value::function(function), &mut [], 0),
    }
}

/// The seconds since the caller first read its clock.
pub fn clock(runtime: &Runtime) -> Outcome {
    match runtime.parallel.mirror.get() {
        Some(mirror) => mirror.ask(runtime, Question::Clock),
        None => Ok(Value::float(runtime.started.get_or_init(Instant::now).elapsed().as_secs_f64())),
    }
}

/// Notes that the threads' copies of a Type, if they have any, are stale.
pub fn note_new_method(runtime: &Runtime, of: &Type) {
    if runtime.exported_types.borrow().contains_key(&of.identity) {
        runtime.parallel.version.update(|version| version + 1);
    }
}

/// No `Try` catches it, and nobody sees it.
#[cold]
pub fn give_up() -> Fault {
    Fault::new(Kind::Interrupted, "the calling VM must do this")
}
