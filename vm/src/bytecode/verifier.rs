//! Proves that the interpreter can run a function without bounds checks, whatever bytes it was given.
//!
//! Every register always holds a valid value, so types need no proof. What does: that operands are in range, that
//! control stays on instructions, and that nothing can free or alias a value while a place points into it.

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
        && code.sites as usize <= code.bytes.len()
        && u64::from(signature.in_out) >> signature.required.min(32) == 0
        && (code.captures == 0 || !code.is_constant)
        && has_sound_instructions(code).is_some();
    if is_sound { Ok(()) } else { Err(Damage::Malformed) }
}

fn has_sound_instructions(code: &Code<'_>) -> Option<()> {
    // One bit for each offset: where control may arrive, and where it does.
    let mut entries: SmallVec<[u64; 32]> = smallvec![0; code.bytes.len() / 64 + 1];
    let mut targets = entries.clone();
    let mark = |bits: &mut [u64], offset: usize| bits.get_mut(offset / 64).map(|word| *word |= 1 << (offset % 64));
    let (mut at, mut last, mut root) = (0, Op::Wide, None);
    while at < code.bytes.len() {
        let (instruction, next) = Instruction::decode(code.bytes, at)?;
        let op = instruction.op;
        if op.needs_place() != last.gives_place() || !has_sound_operands(code, &instruction) {
            return None;
        } else if !op.needs_place() {
            mark(&mut entries, at)?;
            root = None;
        }
        if root.is_some() || op.operands().first() == Some(&Operand::Change) {
            root = keeps_root_apart(&instruction, root)?;
        }
        if let Some(target) = instruction.target() {
            mark(&mut targets, target as usize)?;
        }
        (at, last) = (next, op);
    }
    code.handler_entries().try_for_each(|[.., handler]| mark(&mut targets, handler as usize))?;
    (!last.falls_through() && targets.iter().zip(&entries).all(|(targets, entries)| targets & !entries == 0))
        .then_some(())
}

#[inline]
fn has_sound_operands(code: &Code<'_>, instruction: &Instruction) -> bool {
    let fits = |first: u32, count: u32| u64::from(first) + u64::from(count) <= u64::from(code.registers);
    let [_, _, count, in_out, ..] = instruction.operands;
    instruction.kinds().all(|(kind, value)| match kind {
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
        Operand::Site => value < code.sites,
        Operand::Builtin => builtins::ALL.get(value as usize).is_some_and(|builtin| suits(builtin, instruction)),
        Operand::Count | Operand::Text | Operand::Function | Operand::Small | Operand::Word | Operand::Target => true,
    })
}

fn suits(builtin: &builtins::Builtin, instruction: &Instruction) -> bool {
    match instruction.op {
        Op::Builtin1 | Op::Builtin2 | Op::Builtin3 => builtin.signature.accepts(instruction.op.operands().len() - 3, 0),
        Op::ChangePlace => builtin.signature.accepts(instruction.operands[2] as usize + 1, 1),
        _ => true,
    }
}

/// Gives the root of the place, unless the instruction also reads it, which could store a value inside itself.
fn keeps_root_apart(instruction: &Instruction, root: Option<Register>) -> Option<Option<Register>> {
    let (mut reads, changed) = (u32::from(root.is_some()), root.unwrap_or(instruction.operands[0]));
    instruction.for_each_register(|register, is_read, _| reads += u32::from(is_read && register == changed));
    (reads == 1).then_some(Some(changed))
}
