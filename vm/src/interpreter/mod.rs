//! The bytecode interpreter: entering it, leaving it, and unwinding errors. The loop itself is in `dispatch`.
//!
//! Calls between bytecode functions push frames and do not recurse. It is `unsafe` in that it trusts the verifier.
#![allow(unsafe_code)]

mod branches;
mod dispatch;
mod sites;
pub mod slow;
mod stack;

use std::ptr::{null, null_mut};

pub use self::sites::{Caches, Case, Feedback, Site};
pub use self::stack::{Frame, Stack, Window};
use crate::native;
use crate::runtime::{Fault, Function, Outcome, Runtime};
use crate::sampler::Sampler;
use crate::value::Value;

/// Calls a bytecode function, with the contract of [`Runtime::call`]. The number of arguments has been checked.
pub fn call(runtime: &Runtime, function: &'static Function, callee: &Value, arguments: &mut [Value]) -> Outcome {
    runtime.signals.poll()?;
    let window = Window { function, registers: runtime.stack.free_registers() };
    runtime.stack.push(window, null_mut(), null())?;
    window.set(0, callee.clone());
    let mut given = arguments.iter_mut().map(Value::take);
    (1..=function.signature.parameters).for_each(|register| window.set(register, given.next().unwrap_or_default()));
    let result = warm_call(runtime, window).unwrap_or_else(|| resume(runtime, None));
    take_in_outs(window, arguments);
    result
}

/// Moves the in-out parameters of a frame that has ended to its caller's arguments.
pub fn take_in_outs(window: Window, arguments: &mut [Value]) {
    for (position, argument) in (0..u32::BITS).zip(arguments) {
        if window.function.signature.in_out >> position & 1 == 1 {
            argument.set(window.at(position + 1).take());
        }
    }
}

/// Runs from the top frame, or raises an error in it, until a frame without a result register ends.
pub fn resume(runtime: &Runtime, raised: Option<Fault>) -> Outcome {
    match runtime.sampler.get() {
        None => run_to_end(runtime, raised, || dispatch::run(runtime)),
        Some(sampler) => resume_sampled(runtime, sampler, raised),
    }
}

/// All of it is inlined, so that the note of an instruction is one store to the machine's stack.
#[inline(never)]
fn resume_sampled(runtime: &Runtime, sampler: &Sampler, raised: Option<Fault>) -> Outcome {
    sampler.chain.interpreting(
        runtime,
        #[inline(always)]
        |run| {
            run_to_end(
                runtime,
                raised,
                #[inline(always)]
                || dispatch::run_noting(runtime, |instruction| run.note(instruction)),
            )
        },
    )
}

#[inline(always)]
fn run_to_end(runtime: &Runtime, mut raised: Option<Fault>, run: impl Fn() -> Outcome) -> Outcome {
    loop {
        if let Some(fault) = raised {
            unwind(runtime, fault)?;
        }
        match run() {
            Ok(value) => return Ok(value),
            Err(fault) => raised = Some(fault),
        }
    }
}

/// Counts a call whose frame has been pushed. If native code runs it, or a signal ends it, the frame is popped.
#[inline(always)]
fn warm_call(runtime: &Runtime, window: Window) -> Option<Outcome> {
    let heat = &window.function.heat;
    heat.set(heat.get() - 1);
    if heat.get() >= 0 { None } else { hot_call(runtime, window) }
}

#[cold]
#[inline(never)]
fn hot_call(runtime: &Runtime, window: Window) -> Option<Outcome> {
    let result = native::at_call(runtime, window)?;
    runtime.stack.pop(window);
    Some(result)
}

/// Pops frames until one has a handler for the instruction before its `resume`, and makes that handler next.
#[cold]
fn unwind(runtime: &Runtime, mut fault: Fault) -> Outcome<()> {
    loop {
        // SAFETY: the loop ends with the frame that this run of the interpreter began with.
        let frame = unsafe { &mut *runtime.stack.top() };
        let (window, function) = (frame.window, frame.window.function);
        let offset = window.offset(frame.resume).saturating_sub(1);
        fault.place(function, || runtime.caches.place(function, offset));
        if let Some(handler) = function.code.handler_at(offset).filter(|_| !fault.is_fatal()) {
            frame.resume = window.address(handler as usize);
            runtime.stack.pending.set(Some(fault));
            return Ok(());
        }
        runtime.stack.pop(window);
        fault.leave();
        if frame.result.is_null() {
            return Err(fault);
        }
    }
}
