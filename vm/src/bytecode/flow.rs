//! A function as a list of instructions with its control-flow graph, and the liveness of its registers.
//!
//! The compiler optimises listings, and the native tier and the disassembler decode them.

use std::ops::{BitAnd, BitOr, Sub};

use super::{Code, Instruction, Op, Operand, Register};

/// Targets and handlers are indexes into `lines`.
#[derive(Default)]
pub struct Listing {
    pub lines: Vec<Line>,
}

#[derive(Clone, Copy)]
pub struct Line {
    pub instruction: Instruction,
    /// Where an error in this instruction goes.
    pub handler: Option<u32>,
    /// In a decoded listing the offset of the instruction, and in the compiler's the index of its span.
    pub origin: u32,
}

/// A set of the first 256 registers. Any later one counts as a member, which keeps the cost of a huge function linear.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Registers([u64; 4]);

impl Listing {
    /// Decodes a function that has been verified.
    pub fn decode(code: &Code<'_>) -> Listing {
        let (mut lines, mut at) = (Vec::new(), 0);
        while let Some((instruction, next)) = Instruction::decode(code.bytes, at) {
            lines.push(Line { instruction, handler: code.handler_at(at), origin: at as u32 });
            at = next;
        }
        let offsets: Vec<u32> = lines.iter().map(|line| line.origin).collect();
        let mut listing = Listing { lines };
        listing.retarget(|offset| offsets.partition_point(|start| *start < offset) as u32);
        listing
    }

    /// Replaces every target and handler.
    pub fn retarget(&mut self, new: impl Fn(u32) -> u32) {
        for line in &mut self.lines {
            line.handler = line.handler.map(&new);
            if let Some(target) = line.instruction.target() {
                line.instruction.set_target(new(target));
            }
        }
    }

    /// The lines that can run after one, when it raises no error.
    pub fn successors(&self, index: usize) -> impl Iterator<Item = usize> + use<> {
        let instruction = &self.lines[index].instruction;
        instruction
            .op
            .falls_through()
            .then_some(index + 1)
            .into_iter()
            .chain(instruction.target().map(|it| it as usize))
    }

    /// For each line, whether a jump or an error leads to it.
    pub fn joins(&self) -> Vec<bool> {
        let mut joins = vec![false; self.lines.len()];
        for target in self.lines.iter().flat_map(|line| line.instruction.target().into_iter().chain(line.handler)) {
            joins[target as usize] = true;
        }
        joins
    }

    /// For each line, the registers whose values are still needed when it starts.
    ///
    /// The caller sees in-out parameters however the function ends, so an instruction that can raise needs them.
    pub fn liveness(&self, in_out: u32) -> Vec<Registers> {
        let at_exit = Registers::of_parameters(in_out);
        let mut effects = vec![(Registers::default(), Registers::default()); self.lines.len()];
        let (mut root, mut has_loop) = (0, false);
        for (index, (line, (reads, writes))) in self.lines.iter().zip(&mut effects).enumerate() {
            let instruction = &line.instruction;
            instruction.specialised(
                #[inline(always)]
                |instruction| {
                    instruction.for_each_register(
                        #[inline(always)]
                        |register, is_read, is_written| {
                            reads.set(register, is_read);
                            writes.set(register, is_written);
                        },
                    );
                },
            );
            // The root of a place is in use until the chain ends.
            root = if instruction.op == Op::Place { instruction.operands[0] } else { root };
            reads.set(root, instruction.op.needs_place());
            if !instruction.op.is_plain_load() && line.handler.is_none() || instruction.op == Op::Return {
                *reads = *reads | at_exit;
            }
            has_loop |= instruction.target().into_iter().chain(line.handler).any(|target| target as usize <= index);
        }
        let mut live = vec![Registers::default(); self.lines.len()];
        loop {
            let mut changed = false;
            for (index, (line, (reads, writes))) in self.lines.iter().zip(&effects).enumerate().rev() {
                let handler = line.handler.filter(|_| !line.instruction.op.is_plain_load());
                let on_error = handler.map_or_else(Registers::default, |handler| live[handler as usize]);
                let needed = (self.live_after(&live, index) - *writes) | *reads | on_error;
                changed |= std::mem::replace(&mut live[index], needed) != needed;
            }
            if !changed || !has_loop {
                return live;
            }
        }
    }

    /// Whether no register above a call's arguments is needed after it, since the callee's frame lies there.
    ///
    /// The interpreter is safe either way, so the verifier is spared this. The native tier relies on it.
    pub fn calls_from_the_top(&self, live: &[Registers], registers: u32) -> bool {
        self.lines.iter().enumerate().all(|(index, Line { instruction, handler, .. })| {
            let Some(first) = instruction.operand(Operand::Arguments) else { return true };
            let needed = handler.iter().fold(self.live_after(live, index), |all, it| all | live[*it as usize]);
            !(first + instruction.operands[2]..registers.min(Registers::TRACKED)).any(|register| needed.has(register))
        })
    }

    pub fn live_after(&self, live: &[Registers], index: usize) -> Registers {
        self.successors(index).fold(Registers::default(), |all, next| all | live[next])
    }
}

impl Registers {
    pub const TRACKED: u32 = 256;

    /// The registers of the parameters in a mask.
    pub fn of_parameters(mask: u32) -> Registers {
        Registers([u64::from(mask) << 1, 0, 0, 0])
    }

    #[inline]
    pub fn has(self, register: Register) -> bool {
        self.0.get(register as usize / 64).is_none_or(|word| word >> (register % 64) & 1 == 1)
    }

    /// Adds a register if `is_member`.
    #[inline]
    pub fn set(&mut self, register: Register, is_member: bool) {
        if let Some(word) = self.0.get_mut(register as usize / 64) {
            *word |= u64::from(is_member) << (register % 64);
        }
    }
}

impl BitOr for Registers {
    type Output = Registers;
    fn bitor(self, other: Registers) -> Registers {
        Registers(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }
}

impl BitAnd for Registers {
    type Output = Registers;

    fn bitand(self, other: Registers) -> Registers {
        Registers(std::array::from_fn(|word| self.0[word] & other.0[word]))
    }
}

impl Sub for Registers {
    type Output = Registers;
    fn sub(self, other: Registers) -> Registers {
        Registers(std::array::from_fn(|word| self.0[word] & !other.0[word]))
    }
}
