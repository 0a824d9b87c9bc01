//! The passes that improve a function's listing. Each keeps every effect and every error, in their order.

use super::lower::Lowered;
use crate::bytecode::flow::{Line, Listing};
use crate::bytecode::{Code, Instruction, Op, Right};
use crate::operations::{self, arithmetic};
use crate::value::Value;

pub fn optimise(function: &mut Lowered) {
    let Lowered { header, listing, .. } = function;
    propagate_constants(listing, header);
    thread_jumps(listing);
    remove_unreachable(listing);
    compact(listing);
    use_liveness(listing, header);
    compact(listing);
    debug_assert!(listing.calls_from_the_top(&listing.liveness(header.signature.in_out), header.registers));
}

/// Folds what is known, and moves constant operands into their instructions.
///
/// A register's constant is known until the next join, or everywhere after its store if that is its only one.
fn propagate_constants(listing: &mut Listing, header: &Code<'_>) {
    let mut stores = vec![0u32; header.registers as usize];
    stores[..=header.signature.parameters as usize].fill(1);
    for line in &listing.lines {
        line.instruction.specialised(
            #[inline(always)]
            |it| it.for_each_written(|register| stores[register as usize] += 1),
        );
    }
    // Each constant comes with the number of the last block in which it holds.
    let mut known: Vec<(Value, u32)> = vec![(Value::UNSET, 0); stores.len()];
    let mut block = 1;
    for (is_join, line) in listing.joins().into_iter().zip(&mut listing.lines) {
        block += u32::from(is_join);
        line.instruction = line.instruction.specialised(
            #[inline(always)]
            |instruction| {
                let constant =
                    |register: u32| known.get(register as usize).filter(|(_, until)| *until >= block).map(|(it, _)| it);
                let folded = fold(&instruction, constant);
                instruction.for_each_written(|register| known[register as usize].1 = 0);
                let result = folded.unwrap_or(instruction);
                if let Some(value) = result.loaded() {
                    let register = result.operands[0] as usize;
                    known[register] = (value, if stores[register] == 1 { u32::MAX } else { block });
                }
                result
            },
        );
    }
}

#[inline(always)]
fn fold<'a>(instruction: &Instruction, constant: impl Fn(u32) -> Option<&'a Value>) -> Option<Instruction> {
    let [first, second, ..] = instruction.operands;
    let jump = |result: bool| {
        let &[.., flag, target] = &instruction.operands[..instruction.op.operands().len()] else { return None };
        Some(if result == (flag == 1) { Instruction::new(Op::Jump, [target]) } else { Instruction::REMOVED })
    };
    match instruction.op {
        Op::Copy => Instruction::load(first, constant(second)?),
        Op::Negate => Instruction::load(first, &arithmetic::quick_negate(constant(second)?)?),
        Op::JumpIf => jump(constant(first)?.as_bool()?),
        Op::CheckSet => constant(first).map(|_| Instruction::REMOVED),
        _ => {
            let (operator, left, Right::Register(right)) = instruction.binary()? else { return None };
            let right = constant(right)?;
            match constant(left).and_then(|left| operations::fold(operator, left, right)) {
                Some(result) if operator.is_comparison() => jump(result.as_bool()?),
                Some(result) => Instruction::load(first, &result),
                None => instruction.with_constant(operator, right),
            }
        }
    }
}

/// Sends a jump straight to where a chain of jumps ends, and makes a jump to `Return` return.
fn thread_jumps(listing: &mut Listing) {
    // From the end, a later jump has already been threaded. Jumps back stay, so that a loop keeps one way round.
    let mut lands: Vec<u32> = (0..listing.lines.len() as u32).collect();
    for index in (0..listing.lines.len()).rev() {
        let instruction = listing.lines[index].instruction;
        let Some(target) = instruction.target().filter(|target| *target as usize > index) else {
            if instruction.op == Op::Wide && index + 1 < lands.len() {
                lands[index] = lands[index + 1];
            }
            continue;
        };
        let end = lands[target as usize];
        listing.lines[index].instruction.set_target(end);
        if instruction.op == Op::Jump {
            lands[index] = end;
            if listing.lines[end as usize].instruction.op == Op::Return {
                listing.lines[index] = listing.lines[end as usize];
            }
        }
    }
}

fn remove_unreachable(listing: &mut Listing) {
    let (mut reached, mut pending) = (vec![false; listing.lines.len()], vec![0]);
    while let Some(mut index) = pending.pop() {
        while !std::mem::replace(&mut reached[index as usize], true) {
            let Line { instruction, handler, .. } = &listing.lines[index as usize];
            pending.extend(instruction.target());
            pending.extend(*handler);
            index += u32::from(instruction.op.falls_through());
        }
    }
    let mut next_kept = listing.lines.len() as u32;
    for (index, line) in listing.lines.iter_mut().enumerate().rev() {
        let instruction = &mut line.instruction;
        let goes_nowhere =
            instruction.op == Op::Jump && (index as u32 + 1..=next_kept).contains(&instruction.operands[0]);
        if !reached[index] || goes_nowhere {
            *instruction = Instruction::REMOVED;
        } else if instruction.op != Op::Wide {
            next_kept = index as u32;
        }
    }
}

/// Removes dead stores, and moves a value at its last use so that it stays unshared.
///
/// A dead store to a variable that can hold a reference stays, as releasing that reference may save a copy.
fn use_liveness(listing: &mut Listing, header: &Code<'_>) {
    let live = listing.liveness(header.signature.in_out);
    let mut may_refer = None;
    for index in 0..listing.lines.len() {
        let instruction = listing.lines[index].instruction;
        if !instruction.op.is_plain_load() {
            continue;
        }
        let ([to, from, ..], after) = (instruction.operands, live[index + 1]);
        let is_dead = !after.has(to) && !matches!(instruction.op, Op::Move | Op::Clear);
        let mut may_refer = || may_refer.get_or_insert_with(|| referring_registers(listing, header))[to as usize];
        if is_dead && (to >= header.first_temporary || !may_refer()) {
            listing.lines[index].instruction = Instruction::REMOVED;
        } else if instruction.op == Op::Copy && !after.has(from) {
            listing.lines[index].instruction.op = Op::Move;
        }
    }
}

/// For each register, whether it can ever hold a reference.
fn referring_registers(listing: &Listing, header: &Code<'_>) -> Vec<bool> {
    let mut may_refer = vec![false; header.registers as usize];
    may_refer[..=header.signature.parameters as usize].fill(true);
    for line in listing.lines.iter().filter(|line| line.instruction.loaded().is_none()) {
        line.instruction.for_each_written(|register| may_refer[register as usize] = true);
    }
    may_refer
}

/// Drops removed lines. What led to one leads to the next that stays.
fn compact(listing: &mut Listing) {
    let is_kept = |line: &Line| line.instruction.op != Op::Wide;
    let mut count = 0;
    let kept_before = |line| {
        count += u32::from(is_kept(line));
        count - u32::from(is_kept(line))
    };
    let positions: Vec<u32> = listing.lines.iter().map(kept_before).collect();
    listing.lines.retain(is_kept);
    listing.retarget(|old| positions[old as usize]);
}
