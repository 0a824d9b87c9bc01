//! Proves that the interpreter can run a function without bounds checks, whatever bytes it was given.
//!
//! Every register always holds a valid value, so types need no proof. What does: that operands are in range, that
//! control stays on instructions, that only jumps lead back, since they poll the limits, that no cache is filled by one
//! instruction and trusted by another, and that nothing can free or alias a value while a place points into it.

use argot_syntax::ast::Operator;
use smallvec::{SmallVec, smallvec};

use super::{Code, Damage, Instruction, Op, Operand, Register};
use crate::builtins;
use crate::limits::MAX_REGISTERS;

pub fn verify(code: &Code<'_>) -> Result<(), Damage> {
    let Code { signature, registers, first_temporary, .. } = *code;
    let is_sound = signature.required <= signature.parameters
        && signature.parameters < first_temporary
        && first_temporary <= registers
        && registers as usize <= MAX_REGISTERS
        && u64::from(signature.in_out) >> signature.required.min(32) == 0
        && (code.captures == 0 || !code.is_constant)
        && has_sound_instructions(code).is_some();
    if is_sound { Ok(()) } else { Err(Damage::Malformed) }
}

/// A bit for each offset in a function.
struct Offsets<'a>(&'a mut [u64]);

/// The walk over a function's instructions.
struct Walk<'a> {
    code: &'a Code<'a>,
    /// Where control may arrive, and where it does.
    entries: Offsets<'a>,
    targets: Offsets<'a>,
    /// The root of the place that the last instruction passed on.
    root: Option<Register>,
    falls_through: bool,
    sites: u32,
}

fn has_sound_instructions(code: &Code<'_>) -> Option<()> {
    let words = code.bytes.len() / 64 + 1;
    let mut bits: SmallVec<[u64; 32]> = smallvec![0; 2 * words];
    let (entries, targets) = bits.split_at_mut(words);
    let (entries, targets) = (Offsets(entries), Offsets(targets));
    let mut walk = Walk { code, entries, targets, root: None, falls_through: true, sites: 0 };
    let mut at = 0;
    while let Some(&byte) = code.bytes.get(at) {
        // A worker verifies each function that it starts, so each opcode has code with only the checks that it needs.
        at = Op::specialise(
            byte,
            #[inline(always)]
            |op| match op {
                Op::Wide => walk.step(at, Instruction::decode(code.bytes, at)?),
                _ => walk.step(at, Instruction::decode_as(op, false, code.bytes, at)?),
            },
        )??;
    }
    code.handler_entries().try_fold(0, |covered, entry| walk.handler(covered, entry))?;
    let lands_on_entries =
        walk.targets.0.iter().zip(&*walk.entries.0).all(|(targets, entries)| targets & !entries == 0);
    (lands_on_entries && !walk.falls_through && walk.sites == code.sites).then_some(())
}

impl Walk<'_> {
    /// Checks the instruction at an offset, and gives the offset of the next.
    #[inline(always)]
    fn step(&mut self, at: usize, (instruction, next): (Instruction, usize)) -> Option<usize> {
        let op = instruction.op;
        if op.needs_place() != self.root.is_some() || !has_sound_operands(self.code, &instruction) {
            return None;
        } else if !op.needs_place() {
            self.entries.add(at)?;
        }
        if op.needs_place() || op.operands().first() == Some(&Operand::Change) {
            self.root = Some(keeps_root_apart(&instruction, self.root)?).filter(|_| op.gives_place());
        }
        if let Some(target) = instruction.target() {
            self.targets.add(target as usize)?;
        }
        if let [others @ .., Operand::Site] = op.operands() {
            (instruction.operands[others.len()] == self.sites).then_some(())?;
            self.sites += 1;
        }
        self.falls_through = op.falls_through();
        Some(next)
    }

    /// Checks a handler whose stretch must follow what others have covered, and gives the end of that stretch.
    fn handler(&mut self, covered: u32, entry @ [start, end, handler]: [u32; 3]) -> Option<u32> {
        entry.into_iter().try_for_each(|offset| self.targets.add(offset as usize))?;
        (covered <= start && start < end && end <= handler).then_some(end)
    }
}

impl Offsets<'_> {
    #[inline(always)]
    fn add(&mut self, offset: usize) -> Option<()> {
        self.0.get_mut(offset / 64).map(|word| *word |= 1 << (offset % 64))
    }
}

#[inline(always)]
fn has_sound_operands(code: &Code<'_>, instruction: &Instruction) -> bool {
    let fits = |first: u32, count: u32| u64::from(first) + u64::from(count) <= u64::from(code.registers);
    let [_, _, count, in_out, ..] = instruction.operands;
    let mut is_sound = true;
    for (kind, value) in instruction.kinds() {
        is_sound &= match kind {
            Operand::Read | Operand::Write | Operand::Take | Operand::Change => value < code.registers,
            Operand::Pair => fits(value, 2),
            Operand::Range => fits(value, count),
            Operand::Arguments => {
                let has_receiver = count > 0 || instruction.op != Op::CallMethod;
                value > code.first_temporary
                    && fits(value, count)
                    && has_receiver
                    && u64::from(in_out) >> count.min(32) == 0
            }
            Operand::Flag => value <= 1,
            Operand::Operator => value < Operator::Less as u32,
            Operand::Builtin => builtins::ALL.get(value as usize).is_some_and(|builtin| suits(builtin, instruction)),
            // The walk checks these.
            Operand::Site | Operand::Target => true,
            Operand::Count | Operand::Text | Operand::Function | Operand::Small | Operand::Word => true,
        };
    }
    is_sound
}

#[inline(always)]
fn suits(builtin: &builtins::Builtin, instruction: &Instruction) -> bool {
    match instruction.op {
        Op::Builtin1 | Op::Builtin2 | Op::Builtin3 => builtin.signature.accepts(instruction.op.operands().len() - 3, 0),
        Op::ChangePlace => builtin.signature.accepts(instruction.operands[2] as usize + 1, 1),
        _ => true,
    }
}

/// Gives the root of the place, unless the instruction also reads it, which could store a value inside itself.
#[inline(always)]
fn keeps_root_apart(instruction: &Instruction, root: Option<Register>) -> Option<Register> {
    let (mut reads, changed) = (u32::from(root.is_some()), root.unwrap_or(instruction.operands[0]));
    instruction.for_each_register(|register, is_read, _| reads += u32::from(is_read && register == changed));
    (reads == 1).then_some(changed)
}
