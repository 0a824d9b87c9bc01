//! The notes that a sampled VM leaves on the machine's stack, so that its calls can be read at any instruction.
//!
//! Machine code has frame pointers, and Rust has none. So each entry into machine code leaves a [`Link`], and machine
//! code notes where its stack stood at its latest call of Rust. Those two bridge the Rust between one stretch of frames
//! and the next. The interpreter keeps its place in a register, so each [`Run`] of it notes that too.

use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use crate::interpreter::{Frame, Window};
use crate::runtime::Runtime;

/// The innermost of each list.
#[derive(Default)]
pub struct Chain {
    pub(super) link: AtomicPtr<Link>,
    pub(super) run: AtomicPtr<Run>,
    /// The stack pointer of machine code at its latest call of Rust. The return address lies just below.
    pub last_call: AtomicUsize,
}

/// It lies above the frames of the code that was entered.
pub(super) struct Link {
    pub outer: *const Link,
    pub outer_call: usize,
    /// The interpreter's top frame at the entry.
    pub top: *const Frame,
    /// Whether the code does the work of that frame.
    pub stands_in: bool,
}

pub struct Run {
    pub(super) outer: *const Run,
    /// The frame whose end will end it.
    pub(super) first: *const Frame,
    /// The address of the running instruction.
    pub(super) instruction: AtomicUsize,
}

impl Chain {
    /// Runs machine code for a window.
    #[inline(always)]
    pub fn executing<T>(&self, runtime: &Runtime, window: Window, code: impl FnOnce() -> T) -> T {
        let (outer, outer_call, top) = (self.link.load(Relaxed), self.last_call.load(Relaxed), runtime.stack.top());
        // SAFETY: a frame above the bottom has been pushed.
        let stands_in = top != runtime.stack.bottom() && unsafe { (*top).window.registers } == window.registers;
        let link = Link { outer, outer_call, top, stands_in };
        self.link.store((&raw const link).cast_mut(), Release);
        let result = code();
        self.last_call.store(outer_call, Relaxed);
        self.link.store(outer, Release);
        result
    }

    /// Runs the interpreter from its top frame.
    #[inline(always)]
    pub fn interpreting<T>(&self, runtime: &Runtime, code: impl FnOnce(&Run) -> T) -> T {
        let (outer, mut first) = (self.run.load(Relaxed), runtime.stack.top());
        // SAFETY: a run starts with a frame that has no result register, and all above that have been pushed.
        while unsafe { !(*first).result.is_null() } {
            first = first.wrapping_sub(1);
        }
        let run = Run { outer, first, instruction: AtomicUsize::new(0) };
        self.run.store((&raw const run).cast_mut(), Release);
        let result = code(&run);
        self.run.store(outer, Release);
        result
    }
}

impl Run {
    #[inline(always)]
    pub fn note(&self, instruction: *const u8) {
        self.instruction.store(instruction as usize, Relaxed);
    }
}
