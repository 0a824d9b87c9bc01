//! Inlining. The callee's frame starts where the interpreter would put it, so an exit only has to push it.

use std::hash::BuildHasher;

use super::calls::Call;
use super::{Edge, Frame, MAX_FRAMES, MAX_REGISTERS, Reg, Step, Stop, Symbolic, Translator};
use crate::bytecode::flow::Registers;
use crate::native::exits::Destination;
use crate::native::ir::{Id, Test};
use crate::native::profile::{self, Profile};
use crate::value::Tag;

/// Sizes are in instructions. A tiny function costs about as much to call as to contain.
const TINY: usize = 24;
const MODERATE: usize = 100;
/// A larger one is still worth it if it is given a Func or a virtual value, which it can then see through.
const LARGE: usize = 200;
/// For one piece of code. Tiny functions may go on to twice as much.
const BUDGET: usize = 600;
/// How many frames of one tiny function may be open at once.
const MAX_RECURSION: usize = 3;

impl Translator {
    pub(super) fn should_inline(&self, profile: &Profile, base: Reg, arguments: &[Reg]) -> bool {
        let size = profile.listing.lines.len();
        let open = self.frames.iter().filter(|frame| std::ptr::eq(frame.profile, profile)).count();
        let is_revealing = |register: &Reg| {
            self.get(*register).as_virtual().is_some() || self.get(*register).tags() == Tag::Function.set()
        };
        let limit = match open {
            MAX_RECURSION.. => 0,
            1.. => TINY,
            0 if self.inlined_lines + size > BUDGET => TINY,
            0 if arguments.iter().any(is_revealing) => LARGE,
            0 if profile.loops.is_empty() || self.loops.depth > 0 => MODERATE,
            0 => TINY,
        };
        let fits = self.frames.len() < MAX_FRAMES && base.0 + profile.function.code.registers as usize <= MAX_REGISTERS;
        profile.is_translatable && fits && size <= limit && self.inlined_lines < 2 * BUDGET
    }

    pub(super) fn inline(&mut self, profile: &'static Profile, call: Call) -> Step {
        self.inline_above(profile, call, self.state.registers.len())
    }

    /// Inlines a call, after which there are so many registers again.
    pub(super) fn inline_above(&mut self, profile: &'static Profile, call: Call, registers: usize) -> Step {
        let (caller, at) = (self.frame().profile, self.frame().at);
        for edge in self.follow(profile, call, at.kept | caller.live_on_error(at.line), registers) {
            self.resume(edge);
            self.frame_mut().at = at;
            self.shift(call.to, Reg::HAND);
            self.fall_through();
        }
        Err(Stop)
    }

    /// Inlines the method behind a comparing jump, and ends the jump. The interpreter cannot return into the middle of
    /// a jump, so every guard must go back to before it. Where that cannot be, nothing is translated.
    pub(super) fn inline_test(
        &mut self,
        profile: &'static Profile,
        values: [Symbolic; 3],
        is_negated: bool,
        operands: &[Reg],
    ) -> Step {
        self.exit(false);
        let (mark, at, snapshots) = (self.mark(), self.frame().at, self.code.snapshots.len());
        let callee = Reg(self.state.registers.len());
        self.state.registers.extend(values);
        let edges = self.follow(profile, Call { to: callee, callee, count: 2, in_out: 0 }, at.needed, callee.0);
        let truth = |edge: &Edge| match edge.state.registers[Reg::HAND.0] {
            Symbolic::Real(real) if real.is(Tag::Bool) => Some(real.bits),
            _ => None,
        };
        let truths: Option<Vec<Id>> = edges.iter().map(truth).collect();
        let Some(truths) = truths.filter(|_| self.code.snapshots.len() == snapshots) else {
            self.roll_back(&mark);
            return Ok(());
        };
        for (edge, truth) in edges.into_iter().zip(truths) {
            self.resume(edge);
            self.forget(Reg::HAND);
            let holds = if is_negated { self.test_with(Test::Equal, truth, 0) } else { truth };
            _ = self.jump_if(holds, operands);
        }
        Err(Stop)
    }

    /// Translates a callee while its caller keeps some registers, and gives the paths that return.
    fn follow(&mut self, profile: &'static Profile, call: Call, kept: Registers, registers: usize) -> Vec<Edge> {
        let at = self.frame().at;
        self.inlined_lines += profile.listing.lines.len();
        self.frame_mut().at.needed = kept;
        self.push_frame(profile, call.callee, Destination { register: Some(call.to.index()), site: self.site() }, 0);
        (call.count + 1..=profile.function.signature.parameters as usize)
            .for_each(|missing| self.clear(call.callee.plus(missing)));
        self.prune(profile.live[0]);
        self.go_to(0);
        self.walk(0..profile.listing.lines.len());
        let mut returns = self.frames.pop().map(|frame| frame.returns).unwrap_or_default();
        returns.iter_mut().for_each(|edge| edge.state.registers.truncate(registers));
        self.frame_mut().at = at;
        returns
    }

    pub(super) fn return_inline(&mut self, from: Reg) -> Step {
        if self.is_spent(from) {
            self.shift(Reg::HAND, from);
        } else {
            self.state.registers[Reg::HAND.0] = self.lent(from);
        }
        self.prune(profile::in_outs(self.frame().profile.function));
        let edge = self.suspend();
        self.frame_mut().returns.push(edge);
        Err(Stop)
    }

    pub(super) fn push_frame(&mut self, profile: &'static Profile, base: Reg, result: Destination, line: usize) {
        let caller = self.frames.last().map(|frame| (frame.path, frame.at.line));
        let path = foldhash::fast::FixedState::default().hash_one((caller, profile.function.address()));
        let (at, pending, retries, returns) = Default::default();
        self.frames.push(Frame { profile, base, result, path, at, pending, retries, returns });
        let (end, unset) = (base.0 + profile.function.code.registers as usize, self.unset());
        self.state.registers.resize(end.max(self.state.registers.len()), unset.into());
        self.frame_mut().at = super::Position { first: line, line, last: line, needed: profile.live[line], ..at };
    }
}
