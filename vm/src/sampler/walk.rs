//! Reads a script's stack at any instruction: the interpreter's frames, and those of machine code among them.

use std::ops::Range;
use std::rc::Rc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use super::Tier;
use super::chain::{Chain, Run};
use crate::interpreter::Frame;
use crate::limits::MAX_SAMPLED_DEPTH;
use crate::native::Compiled;
use crate::runtime::{Function, Runtime};

const WORD: usize = size_of::<usize>();
/// Machine code starts with `push rbp`, and ends with `pop rbp` and `ret`.
const PUSH_BYTES: usize = 1;
const RET: u8 = 0xC3;

/// The processor's, when it was interrupted. Zeros say that it is not in machine code.
#[derive(Clone, Copy, Default)]
pub struct Registers {
    pub instruction: usize,
    pub stack: usize,
    pub frame: usize,
}

/// Where one call stands.
#[derive(Clone, Copy)]
pub struct Spot {
    pub function: &'static Function,
    /// In its bytecode.
    pub offset: u32,
    pub tier: Tier,
}

pub type SpotKey = (usize, u32, Tier);

struct Walk<'a> {
    codes: &'a [Rc<Compiled>],
    spots: &'a mut Vec<Spot>,
    /// Where this stack starts among the spots.
    first: usize,
    /// The interpreter's next frame, and whether that waits just past a call instruction.
    frame: *const Frame,
    is_past_call: bool,
    /// The innermost run of the interpreter that has not been passed.
    run: *const Run,
    /// The part of the machine's stack in which the next frame of machine code must lie.
    room: Range<usize>,
}

/// A frame of machine code.
struct Activation<'a> {
    code: &'a Compiled,
    offset: usize,
    /// Where its return address lies, and its caller's frame pointer.
    return_slot: usize,
    outer_frame: usize,
}

/// Appends the calls that are under way, innermost first, and no more than `MAX_SAMPLED_DEPTH`.
pub fn walk(runtime: &Runtime, chain: &Chain, codes: &[Rc<Compiled>], registers: Registers, spots: &mut Vec<Spot>) {
    let (frame, run) = (runtime.stack.top(), chain.run.load(Acquire));
    let mut walk = Walk { codes, first: spots.len(), spots, frame, is_past_call: false, run, room: 0..0 };
    let (mut next, mut last_call) = (chain.link.load(Acquire).cast_const(), chain.last_call.load(Relaxed));
    let (mut running, mut floor) = (walk.interrupted(registers), registers.stack);
    // SAFETY: a link is taken off the chain before it goes.
    while let Some(link) = unsafe { next.as_ref() } {
        walk.interpreted(link.top);
        walk.room = floor..next as usize;
        let innermost = running.take().or_else(|| walk.calling(last_call));
        if innermost.is_some_and(|it| walk.compiled(it)) && link.stands_in {
            walk.step_out();
        }
        (floor, last_call, next) = (next as usize, link.outer_call, link.outer);
    }
    walk.interpreted(runtime.stack.bottom());
}

impl<'a> Walk<'a> {
    /// Takes the interpreter's frames above one.
    fn interpreted(&mut self, below: *const Frame) {
        while self.frame > below && !self.is_full() {
            // SAFETY: the frame lies in the stack. One that is half written holds a function from before, or zeros.
            let (function, resume) = unsafe {
                let function = (&raw const (*self.frame).window.function).cast::<Option<&'static Function>>();
                (function.read_volatile(), (&raw const (*self.frame).resume).read_volatile())
            };
            if let Some(function) = function {
                let bytes = function.code.bytes;
                let offset = |at: usize| Some(at.wrapping_sub(bytes.as_ptr() as usize)).filter(|it| *it <= bytes.len());
                let running = self.instruction().filter(|_| !self.is_past_call).and_then(offset);
                let waiting = || offset((resume as usize).wrapping_sub(self.is_past_call.into()));
                self.push(function, running.or_else(waiting).unwrap_or(0) as u32, Tier::Bytecode);
            }
            self.step_out();
        }
    }

    /// What the run of the next frame is at.
    fn instruction(&mut self) -> Option<usize> {
        loop {
            // SAFETY: a run is taken off the chain before it goes.
            let run = unsafe { self.run.as_ref()? };
            if run.first <= self.frame {
                return Some(run.instruction.load(Relaxed));
            }
            self.run = run.outer;
        }
    }

    fn step_out(&mut self) {
        // SAFETY: the frame lies in the stack.
        self.is_past_call = unsafe { !(&raw const (*self.frame).result).read_volatile().is_null() };
        self.frame = self.frame.wrapping_sub(1);
    }

    /// Takes a run of frames of machine code. It says false if that is a loop which has handed its frame back.
    fn compiled(&mut self, innermost: Activation<'a>) -> bool {
        let mut next = Some(innermost);
        while let Some(Activation { code, offset, return_slot, outer_frame }) = next.filter(|_| !self.is_full()) {
            let mut places = code.places_at(offset).peekable();
            if places.peek().is_none() {
                // It is leaving. Once the interpreter has made its frames again, they speak for it.
                if code.start.of_loop.is_some() {
                    return false;
                } else if self.spots.len() == self.first {
                    self.push(code.profile.function, 0, Tier::Bytecode);
                }
            }
            while let Some((function, offset)) = places.next() {
                self.push(function, offset, if places.peek().is_some() { Tier::Inlined } else { Tier::Native });
            }
            self.room.start = return_slot;
            next = self.returned_to(read(return_slot), |_| outer_frame);
        }
        true
    }

    fn interrupted(&self, Registers { instruction, stack, frame }: Registers) -> Option<Activation<'a>> {
        let (code, offset) = self.find(instruction)?;
        let (return_slot, outer_frame) = match offset {
            _ if offset == 0 || code.pages.get()?[offset] == RET => (stack, frame),
            PUSH_BYTES => (stack + WORD, frame),
            _ => (frame + WORD, read(frame)),
        };
        Some(Activation { code, offset: code.slow_offset(offset), return_slot, outer_frame })
    }

    /// A call that lies outside the room has returned, or is of another entry.
    fn calling(&self, stack: usize) -> Option<Activation<'a>> {
        let slot = stack.checked_sub(WORD).filter(|slot| self.room.contains(slot))?;
        self.returned_to(read(slot), |code| stack + code.frame_bytes())
    }

    fn returned_to(&self, address: usize, frame: impl FnOnce(&Compiled) -> usize) -> Option<Activation<'a>> {
        let (code, offset) = self.find(address.wrapping_sub(1))?;
        let frame = Some(frame(code)).filter(|frame| self.room.contains(frame) && frame.is_multiple_of(WORD))?;
        Some(Activation { code, offset, return_slot: frame + WORD, outer_frame: read(frame) })
    }

    fn find(&self, address: usize) -> Option<(&'a Compiled, usize)> {
        let code = self.codes[..self.codes.partition_point(|code| code.address() <= address)].last()?;
        Some((&**code, address - code.address()))
            .filter(|(_, offset)| code.pages.get().is_some_and(|it| *offset < it.len()))
    }

    fn is_full(&self) -> bool {
        self.spots.len() - self.first == MAX_SAMPLED_DEPTH
    }

    fn push(&mut self, function: &'static Function, offset: u32, tier: Tier) {
        if !self.is_full() {
            self.spots.push(Spot { function, offset, tier });
        }
    }
}

/// A word of the machine's stack.
fn read(address: usize) -> usize {
    // SAFETY: the walk reads only in the interrupted frame, and between that and a link.
    unsafe { (address as *const usize).read_volatile() }
}

impl Spot {
    pub fn key(&self) -> SpotKey {
        (self.function.address(), self.offset, self.tier)
    }
}
