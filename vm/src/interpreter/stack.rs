//! The interpreter's frames and registers, in memory that is reserved once and never moves.
//!
//! A callee's frame starts at the caller's temporary for the callee, so arguments are not copied. Every register
//! always holds a valid value, and those above the top frame hold no references.

use std::cell::{Cell, UnsafeCell};

use memmap2::{MmapMut, MmapOptions};

use super::Site;
use super::branches::Branches;
use crate::bytecode::{Damage, Register};
use crate::limits::{MAX_CALL_DEPTH, MAX_REGISTERS};
use crate::runtime::{Fault, Function, Kind, Outcome, damaged};
use crate::value::Value;

pub struct Stack {
    top: Cell<*mut Frame>,
    bottom: *mut Frame,
    frames_end: *mut Frame,
    registers_end: *mut Value,
    /// An unboxed item that a place has reached.
    pub scratch: UnsafeCell<Value>,
    /// The error that a handler, or a caller of native code, is about to take.
    pub pending: Cell<Option<Fault>>,
    pub branches: Branches,
    _memory: MmapMut,
}

pub struct Frame {
    pub window: Window,
    /// Where the frame goes on. It is up to date in all frames but the running one.
    pub resume: *const u8,
    /// The caller's register for the result. It is null when the caller is not the same run of the interpreter.
    pub result: *mut Value,
    pub site: *const Site,
}

/// A function and its registers.
#[derive(Clone, Copy)]
pub struct Window {
    pub function: &'static Function,
    pub registers: *mut Value,
}

impl Stack {
    pub fn new() -> Outcome<Stack> {
        let frames_bytes = ((MAX_CALL_DEPTH + 1) * size_of::<Frame>()).next_multiple_of(size_of::<Value>());
        let memory =
            MmapOptions::new().len(frames_bytes + MAX_REGISTERS * size_of::<Value>()).no_reserve_swap().map_anon();
        let mut memory =
            memory.map_err(|why| Fault::new(Kind::Memory, format!("cannot reserve the registers: {why}")))?;
        // Zeroed memory reads as unset values.
        let (bottom, registers_end) = (memory.as_mut_ptr().cast::<Frame>(), memory.as_mut_ptr_range().end.cast());
        let frames_end = bottom.wrapping_add(MAX_CALL_DEPTH);
        let (scratch, pending, branches) = Default::default();
        Ok(Stack {
            top: Cell::new(bottom),
            bottom,
            frames_end,
            registers_end,
            scratch,
            pending,
            branches,
            _memory: memory,
        })
    }

    /// The running frame. There must be one.
    #[inline(always)]
    pub fn top(&self) -> *mut Frame {
        self.top.get()
    }

    /// What `top` gives while there is no frame.
    pub fn bottom(&self) -> *mut Frame {
        self.bottom
    }

    /// The first register that no frame uses.
    pub fn free_registers(&self) -> *mut Value {
        if self.top() == self.bottom {
            return self.registers_end.wrapping_sub(MAX_REGISTERS);
        }
        // SAFETY: frames above the bottom have been pushed.
        let Window { function, registers } = unsafe { (*self.top()).window };
        registers.wrapping_add(function.code.registers as usize)
    }

    /// Whether this many more frames and registers fit.
    pub fn has_room(&self, frames: usize, registers: usize) -> bool {
        self.top().wrapping_add(frames) <= self.frames_end
            && self.free_registers().wrapping_add(registers) <= self.registers_end
    }

    /// Pushes a frame, whose registers must lie among or just after those of the frame before.
    #[inline(always)]
    pub fn push(&self, window: Window, result: *mut Value, site: *const Site) -> Outcome<()> {
        let (frame, code) = (self.top().wrapping_add(1), &window.function.code);
        if frame > self.frames_end || window.registers.wrapping_add(code.registers as usize) > self.registers_end {
            return Err(Fault::calls_too_deep());
        }
        // SAFETY: the frame lies inside the mapping.
        unsafe { frame.write(Frame { window, resume: code.bytes.as_ptr(), result, site }) };
        self.top.set(frame);
        Ok(())
    }

    /// Pops the running frame, and releases all of its registers but the in-out parameters.
    #[inline(always)]
    pub fn pop(&self, window: Window) {
        let (count, kept) = (window.function.code.registers, u64::from(window.function.signature.in_out) << 1);
        for register in 0..count {
            if window.at(register).is_counted() {
                std::hint::cold_path();
                if register > 32 || kept >> register & 1 == 0 {
                    drop(window.at(register).take());
                }
            }
        }
        self.top.set(self.top().wrapping_sub(1));
    }
}

/// The verifier has checked every operand that these are given.
impl Window {
    #[inline(always)]
    pub fn at<'a>(self, register: Register) -> &'a mut Value {
        // SAFETY: the register lies in the frame. Callers do not hold two references to one register.
        unsafe { &mut *self.registers.add(register as usize) }
    }

    #[inline(always)]
    pub fn get<'a>(self, register: Register) -> &'a Value {
        // SAFETY: the register lies in the frame.
        unsafe { &*self.registers.add(register as usize) }
    }

    #[inline(always)]
    pub fn range<'a>(self, first: Register, count: u32) -> &'a mut [Value] {
        // SAFETY: the registers lie in the frame.
        unsafe { std::slice::from_raw_parts_mut(self.registers.add(first as usize), count as usize) }
    }

    #[inline(always)]
    pub fn set(self, register: Register, value: Value) {
        self.at(register).set(value);
    }

    /// An operand that is to be stored: a temporary's value, or a copy of a variable's.
    #[inline(always)]
    pub fn own(self, register: Register) -> Value {
        let value = self.at(register);
        if value.is_counted() && register >= self.function.code.first_temporary { value.take() } else { value.clone() }
    }

    /// Gives up an operand, if it is a temporary.
    #[inline(always)]
    pub fn release(self, register: Register) {
        if register >= self.function.code.first_temporary && self.get(register).is_counted() {
            drop(self.at(register).take());
        }
    }

    #[inline(always)]
    pub fn site(self, index: u32) -> &'static Site {
        // SAFETY: the function has as many sites as its code declares.
        unsafe { self.function.sites.get_unchecked(index as usize) }
    }

    pub fn text(self, offset: u32) -> Outcome<&'static str> {
        self.function.code.text(offset).map_err(|_| self.malformed())
    }

    #[cold]
    pub fn malformed(self) -> Fault {
        damaged(self.function.script_path(), Damage::Malformed)
    }

    /// The offset of an address in the function's code.
    pub fn offset(self, address: *const u8) -> usize {
        address as usize - self.function.code.bytes.as_ptr() as usize
    }

    pub fn address(self, offset: usize) -> *const u8 {
        self.function.code.bytes.as_ptr().wrapping_add(offset)
    }
}
