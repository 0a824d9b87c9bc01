//! The register file of all frames, and the counting of references as values move through it.

use super::symbolic::{Hold, Real, Symbolic};
use super::{Frame, Step, Translator};
use crate::bytecode::flow::Registers;
use crate::native::ir::{Op, Repr};
use crate::value::{Tag, Tags, heap};

/// A register, counted across all frames.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Reg(pub usize);

impl Reg {
    /// Holds a value on its way between registers. The interpreter has no such register.
    pub const HAND: Reg = Reg(0);
    pub const FIRST: Reg = Reg(1);

    pub fn plus(self, count: usize) -> Reg {
        Reg(self.0 + count)
    }

    pub fn range(self, count: usize) -> Vec<Reg> {
        (0..count).map(|index| self.plus(index)).collect()
    }

    /// Its place among the interpreter's registers.
    pub fn index(self) -> usize {
        self.0 - Reg::FIRST.0
    }
}

impl Translator {
    pub(super) fn get(&self, register: Reg) -> &Symbolic {
        &self.state.registers[register.0]
    }

    /// A copy that relies on the register.
    pub(super) fn lent(&self, register: Reg) -> Symbolic {
        let mut copy = self.get(register).clone();
        copy.change_leaves(&mut |leaf| leaf.hold = leaf.lends(register));
        copy
    }

    /// Writes an instruction's result, and gives up those of its operands that are spent temporaries.
    pub(super) fn finish(&mut self, to: Reg, value: impl Into<Symbolic>, operands: &[Reg]) -> Step {
        self.state.registers[Reg::HAND.0] = value.into();
        self.consume(operands);
        self.clear(to);
        self.relocate(to, Reg::HAND);
        Ok(())
    }

    pub(super) fn consume(&mut self, operands: &[Reg]) {
        let first_temporary = self.frame().base.plus(self.frame().profile.function.code.first_temporary as usize);
        for &register in operands {
            if register >= first_temporary && self.is_spent(register) {
                self.clear(register);
            }
        }
    }

    /// Moves a value, and with it the duty to what borrows from it.
    pub(super) fn shift(&mut self, to: Reg, from: Reg) {
        self.relocate(Reg::HAND, from);
        if to != Reg::HAND {
            self.clear(to);
            self.relocate(to, Reg::HAND);
        }
    }

    pub(super) fn clear(&mut self, register: Reg) {
        self.detach(register);
        let old = self.forget(register);
        self.release(&old);
    }

    /// Empties a register without releasing its value.
    pub(super) fn forget(&mut self, register: Reg) -> Symbolic {
        let unset = self.unset().into();
        std::mem::replace(&mut self.state.registers[register.0], unset)
    }

    /// Lets a register's value change or go, by giving whatever borrows from it a reference of its own.
    pub(super) fn detach(&mut self, root: Reg) {
        if !self.get(root).owns_any() {
            return;
        }
        for register in (0..self.state.registers.len()).map(Reg) {
            if self.get(register).is_held(Hold::Lent(root)) {
                let mut value = self.forget(register);
                if self.is_needed(register) || register == root || value.owns_any() {
                    value.change_leaves(&mut |leaf| {
                        *leaf = if leaf.hold == Hold::Lent(root) { self.own(*leaf) } else { *leaf }
                    });
                    self.state.registers[register.0] = value;
                }
            }
        }
    }

    /// An operand that is to be kept somewhere: the register's own value, or else a copy that relies on it.
    pub(super) fn operand(&mut self, register: Reg, moves: bool) -> Symbolic {
        if !moves {
            return self.lent(register);
        }
        self.detach(register);
        self.forget(register)
    }

    /// As `operand`, for the heap or a callee: in the heap itself, and with a reference.
    pub(super) fn take(&mut self, register: Reg, moves: bool) -> Real {
        self.real(register);
        let value = self.operand(register, moves);
        let real = self.make_real(value);
        self.own(real)
    }

    /// A register's value, which is put in the heap if it is not there. Copies of it then share that object.
    pub(super) fn real(&mut self, register: Reg) -> Real {
        let value = self.get(register).clone();
        let Symbolic::Virtual(it) = &value else { return self.make_real(value) };
        let is_copy = |other: &Reg| {
            self.get(*other).as_virtual().is_some_and(|other| other.origin == it.origin)
                && self.get(*other).matches(&value, &|a, b| (a.tag, a.bits) == (b.tag, b.bits))
                && (*other == register || self.is_needed(*other))
        };
        let copies: Vec<Reg> = (Reg::FIRST.0..self.state.registers.len()).map(Reg).filter(is_copy).collect();
        let real = self.real_alone(copies[0]);
        for &copy in &copies[1..] {
            self.clear(copy);
            self.state.registers[copy.0] = real.held(Hold::Lent(copies[0])).into();
        }
        self.real_alone(register)
    }

    /// As `real`, but it leaves every other register as it is.
    pub(super) fn real_alone(&mut self, register: Reg) -> Real {
        let value = self.forget(register);
        let real = self.make_real(value);
        self.state.registers[register.0] = real.into();
        real
    }

    pub(super) fn own(&mut self, real: Real) -> Real {
        if real.hold != Hold::Owned && real.tags.meets(Tags::COUNTED) {
            self.emit(Op::Retain(real.tags), &[real.tag, real.bits], Repr::Nothing);
        }
        real.held(Hold::Owned)
    }

    pub(super) fn release(&mut self, value: &Symbolic) {
        value.for_each_leaf(&mut |leaf| {
            if leaf.hold != Hold::Owned || !leaf.tags.meets(Tags::COUNTED) {
                return;
            }
            // A reference that was taken a moment ago, only to outlive this one, simply takes its place.
            let (nodes, body) = (&self.graph.nodes, &self.graph.blocks[self.block].body);
            let mut counts =
                body.iter().rev().take_while(|id| matches!(nodes[**id].op, Op::Retain(_) | Op::Release(_)));
            match counts
                .position(|id| matches!(nodes[*id].op, Op::Retain(_)) && *nodes[*id].inputs == [leaf.tag, leaf.bits])
            {
                Some(back) => {
                    let index = body.len() - 1 - back;
                    self.graph.blocks[self.block].body.remove(index);
                    self.state.checkpoint = None;
                }
                None if leaf.tags.is_within(Tags::ARRAY - Tag::Mixed.set()) => {
                    let lists = self.word(heap::free_list_address(0) as i64);
                    self.emit(Op::Release(leaf.tags), &[leaf.tag, leaf.bits, lists], Repr::Nothing);
                }
                None => _ = self.emit(Op::Release(leaf.tags), &[leaf.tag, leaf.bits], Repr::Nothing),
            }
        });
    }

    /// Gives up the top frame's registers, but for some.
    pub(super) fn prune(&mut self, live: Registers) {
        self.frame_mut().at.needed = live;
        for register in (Reg::FIRST.0..self.state.registers.len()).map(Reg) {
            if !self.is_needed(register) {
                self.clear(register);
            }
        }
    }

    pub(super) fn is_needed(&self, register: Reg) -> bool {
        self.frame_of(register).is_none_or(|frame| {
            let number = (register.0 - frame.base.0) as u32;
            number < frame.profile.function.code.registers && frame.at.needed.has(number)
        })
    }

    /// Whether nothing reads a register's value once the instruction has succeeded.
    pub(super) fn is_spent(&self, register: Reg) -> bool {
        !self.frame().at.kept.has((register.0 - self.frame().base.0) as u32)
    }

    /// Whether nothing reads it after an error either.
    pub(super) fn is_last_use(&self, register: Reg) -> bool {
        let frame = self.frame();
        self.is_spent(register) && !frame.profile.live_on_error(frame.at.last).has((register.0 - frame.base.0) as u32)
    }

    pub(super) fn frame_of(&self, register: Reg) -> Option<&Frame> {
        self.frames.iter().rev().find(|frame| frame.base <= register)
    }

    /// Moves a value to a register that holds nothing.
    fn relocate(&mut self, to: Reg, from: Reg) {
        self.state.registers[to.0] = self.forget(from);
        if self.get(to).owns_any() {
            let mut follow =
                |leaf: &mut Real| leaf.hold = if leaf.hold == Hold::Lent(from) { Hold::Lent(to) } else { leaf.hold };
            self.state.registers.iter_mut().for_each(|value| value.change_leaves(&mut follow));
        }
    }
}
