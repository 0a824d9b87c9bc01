//! Leaving machine code for the interpreter, which is how it handles failed guards and every error.
//!
//! An exit names a snapshot: the frames that were inlined, and what each of their registers holds. The values that
//! machine code only borrowed get references again, and those it kept in registers are put in the heap.
#![allow(unsafe_code)]

use std::cell::{Cell, OnceCell};
use std::ptr::{null, null_mut};

use cranelift_codegen::entity::PrimaryMap;
use memmap2::Mmap;

use super::chart::Chart;
use super::ir::{ExitId, SnapshotId};
use super::profile::{Caution, Profile, Start, Subject};
use super::services::{self, Returned};
use super::translate::{Hold, Layout, Symbolic};
use crate::interpreter::{self, Feedback, Site, Window};
use crate::runtime::{Fault, Outcome};
use crate::value::{Tag, Value};

/// Machine code for one start, and the way out of it.
pub struct Compiled {
    pub profile: &'static Profile,
    pub start: &'static Start,
    pub exits: PrimaryMap<ExitId, Exit>,
    pub snapshots: PrimaryMap<SnapshotId, Snapshot>,
    pub pages: OnceCell<Mmap>,
    /// How often exits have been taken that compiling again might avoid.
    pub failures: Cell<u32>,
    pub chart: Option<Box<Chart>>,
}

pub struct Exit {
    pub snapshot: SnapshotId,
    pub blame: Option<Blame>,
    pub count: Cell<u32>,
}

/// What was trusted too much, and what was known of it then.
pub struct Blame {
    pub profile: &'static Profile,
    pub subject: Subject,
    pub caution: Caution,
    pub feedback: Feedback,
}

pub struct Snapshot {
    /// Outermost first. There are none if the code refuses its arguments before it has done anything.
    pub frames: Vec<Frame>,
    pub registers: Vec<Saved>,
    /// Set if the innermost frame's instruction has run. The last two words are then its result, or say that it raised.
    pub result: Option<Destination>,
}

/// Registers count from the first of the outermost frame.
#[derive(Clone, Copy)]
pub struct Frame {
    pub profile: &'static Profile,
    pub base: usize,
    /// The line at which it goes on.
    pub resume: usize,
    pub result: Destination,
}

#[derive(Clone, Copy)]
pub struct Destination {
    pub register: Option<usize>,
    pub site: &'static Site,
}

/// A value without a register is only released.
pub struct Saved(pub Option<usize>, pub Symbolic);

impl Compiled {
    pub fn address(&self) -> usize {
        self.pages.get().map_or(0, |pages| pages.as_ptr() as usize)
    }

    /// Whether no other version has replaced it.
    pub fn is_current(&self) -> bool {
        self.start.code.borrow().as_deref().is_some_and(|current| std::ptr::eq(current, self))
    }

    /// Its pages, and roughly its tables.
    pub fn bytes(&self) -> usize {
        let registers: usize = self.snapshots.values().map(|snapshot| snapshot.registers.len() + 4).sum();
        let tables = self.exits.len() * size_of::<Exit>() + registers * size_of::<Saved>();
        tables + self.pages.get().map_or(0, |pages| pages.len().next_multiple_of(4096))
    }

    /// Makes the next version assume less where guards failed most, unless new feedback will see to that.
    pub fn learn_from_failures(&self) {
        let most = self.exits.values().map(|exit| exit.count.get()).max().unwrap_or(0);
        let frequent = self.exits.values().filter(|exit| exit.count.get() > most / 4);
        for Blame { profile, subject, caution, feedback } in frequent.filter_map(|exit| exit.blame.as_ref()) {
            if profile.runtime.caches.feedback(profile.site(subject.line())) == *feedback {
                profile.distrust(*subject, *caution);
            }
        }
    }
}

/// What the code of a loop returns, when it has not raised an error: the interpreter goes on with the top frame.
const RESUMED: Returned = Returned { tag: Tag::Null as u64, bits: 0 };

/// Makes the interpreter's state, and for a function also runs it to its end.
///
/// # Safety
/// Only the machine code of `code` may call this, with the words of the exit's snapshot and its own arguments.
pub unsafe extern "C" fn leave(code: &Compiled, exit: u32, words: *const u64, arguments: *mut Value) -> Returned {
    let (exit, &Profile { runtime, function, .. }) = (ExitId::from_u32(exit), code.profile);
    let (snapshot, is_loop) = (&code.snapshots[code.exits[exit].snapshot], code.start.of_loop.is_some());
    if snapshot.frames.is_empty() {
        super::sample(code.profile, code.start, Window { function, registers: arguments });
        code.count_exit(exit, false);
        runtime.native.note_exit(code, exit);
        // The interpreter must not come straight back.
        function.heat.set(1);
        // SAFETY: the arguments are as the code got them.
        return if is_loop { RESUMED } else { unsafe { services::interpret(arguments, code.profile) } };
    }
    let window = Window { function, registers: if is_loop { arguments } else { runtime.stack.free_registers() } };
    // SAFETY: the words are the snapshot's, and there was room for the frames when native code was entered.
    let raised = unsafe { restore(snapshot, window, is_loop, Words(words)) };
    code.count_exit(exit, raised.is_some());
    if raised.is_none() {
        runtime.native.note_exit(code, exit);
    }
    if is_loop {
        return raised.map_or(RESUMED, |fault| Returned::new(runtime, Err(fault)));
    }
    let result = interpreter::resume(runtime, raised);
    for register in (1..=function.signature.parameters).filter(|it| function.signature.in_out >> (it - 1) & 1 == 1) {
        // SAFETY: the code took this argument when it began, so the caller's place holds no reference.
        unsafe { arguments.add(register as usize).write(window.at(register).take()) };
    }
    Returned::new(runtime, result)
}

/// Pushes and fills the frames, and gives the error that is to be raised in the top one.
unsafe fn restore(snapshot: &Snapshot, root: Window, is_pushed: bool, mut words: Words) -> Option<Fault> {
    let runtime = snapshot.frames[0].profile.runtime;
    let register = |index: usize| root.registers.wrapping_add(index);
    for (depth, frame) in snapshot.frames.iter().enumerate() {
        let window = Window { function: frame.profile.function, registers: register(frame.base) };
        if depth > 0 || !is_pushed {
            let (result, site) =
                frame.result.register.map_or((null_mut(), null()), |it| (register(it), &raw const *frame.result.site));
            assert!(runtime.stack.push(window, result, site).is_ok(), "there was room when native code was entered");
        }
        // SAFETY: the frame has just been pushed, or is the one whose loop ran.
        unsafe { (*runtime.stack.top()).resume = window.address(frame.profile.offset(frame.resume)) };
    }
    // Every borrowed value gets its reference before any is released.
    // SAFETY: the caller gives the words.
    let values: Vec<Outcome> = snapshot.registers.iter().map(|saved| unsafe { words.value(&saved.1) }).collect();
    let mut raised = None;
    let mut put = |index: Option<usize>, value: Outcome| match (value, index) {
        // SAFETY: the register lies in one of the frames.
        (Ok(value), Some(index)) => unsafe { (*register(index)).set(value) },
        (value, _) => raised = raised.take().or(value.err()),
    };
    snapshot.registers.iter().zip(values).for_each(|(saved, value)| put(saved.0, value));
    if let Some(Destination { register, site }) = snapshot.result {
        // SAFETY: the last words are what a callee returned.
        let result = unsafe { Returned { tag: words.next(), bits: words.next() }.into_outcome(runtime) };
        put(register, result.inspect(|value| site.note_result(value.tag())));
    }
    raised
}

struct Words(*const u64);

impl Words {
    unsafe fn next(&mut self) -> u64 {
        let word = self.0;
        self.0 = word.wrapping_add(1);
        // SAFETY: the caller reads the words in the order that the translator listed them.
        unsafe { word.read() }
    }

    /// Reads the words that [`Symbolic::words`] lists.
    unsafe fn value(&mut self, form: &Symbolic) -> Outcome {
        // SAFETY: the words are those of a live value, and of a reference to it if that is owned.
        unsafe {
            match form {
                Symbolic::Real(real) => {
                    let tag = real.tags.only().unwrap_or_else(|| Tag::from_number(self.next()));
                    let value = Value::from_parts(tag, if real.has_payload() { self.next() } else { 0 });
                    if real.hold != Hold::Owned {
                        std::mem::forget(value.clone());
                    }
                    Ok(value)
                }
                Symbolic::Virtual(it) => {
                    let parts: Vec<Outcome> = it.parts.iter().map(|part| self.value(part)).collect();
                    let parts = parts.into_iter().collect::<Outcome<Vec<_>>>()?;
                    match it.layout {
                        Layout::Record(shape) => Value::record(shape, parts),
                        Layout::Array(_) => Value::array(parts),
                    }
                }
            }
        }
    }
}
