//! Changes bytecode an instruction at a time, to what the verifier accepts but no compiler would write.
//!
//! Changed bytes seldom verify: an instruction of another size moves every jump and length after it.

use argot_vm::Unit;
use argot_vm::forge::{self, BUILTIN_COUNT, Function, Instruction, Line, Op, Operand};
use fastrand::Rng;

const ATTEMPTS: usize = 20;
const NUMBERS: [i32; 12] = [0, 1, -1, 2, 3, 7, 63, 64, 1000, 0x7FF0_0000, i32::MAX, i32::MIN];

/// A unit that verifies and differs a little from a sound one, unless none is found soon.
pub fn mutate(unit: &Unit, seed: u64) -> Option<Unit> {
    let mut random = Rng::with_seed(seed);
    for _ in 0..ATTEMPTS {
        let changed = forge::edit(unit, |functions| {
            // The longer a function, the likelier it is chosen.
            let sized = functions.iter().enumerate().flat_map(|(id, it)| it.listing.lines.iter().map(move |_| id));
            let Some(id) = random.choice(sized.collect::<Vec<_>>()) else { return };
            let (function_count, changes) = (functions.len() as u32, random.usize(1..=2));
            let mut mutation = Mutation { function: &mut functions[id], function_count, random: &mut random };
            (0..changes).for_each(|_| mutation.change());
        });
        let changed = changed.ok()?;
        if changed.code != unit.code && changed.verify().is_ok() {
            return Some(changed);
        }
    }
    None
}

pub fn rename_registers(function: &mut Function, new: impl Fn(u32) -> u32) {
    use Operand::*;
    for Line { instruction, .. } in &mut function.listing.lines {
        for (kind, operand) in instruction.op.operands().iter().zip(&mut instruction.operands) {
            if matches!(kind, Read | Write | Take | Change | Pair | Range | Arguments) || instruction.op == Op::Catch {
                *operand = new(*operand);
            }
        }
    }
}

struct Mutation<'a> {
    function: &'a mut Function,
    function_count: u32,
    random: &'a mut Rng,
}

impl Mutation<'_> {
    fn change(&mut self) {
        let (at, other) = (self.any_line(), self.any_line());
        let (line, length) = (self.lines()[at], self.lines().len());
        let stretch = at..length.min(at + self.random.usize(1..6));
        match self.random.u32(..18) {
            0..6 => self.change_operand(at),
            6..8 => self.lines()[at].instruction = self.instruction_like(line.instruction),
            8 | 9 => {
                let instruction = self.instruction_like(line.instruction);
                self.insert(at, vec![Line { instruction, ..line }]);
            }
            10 => {
                let copies = self.lines()[stretch].to_vec();
                self.insert(other, copies);
            }
            11 if at + 1 < length => {
                self.lines().remove(at);
                self.function.listing.retarget(|line| line - u32::from(line > at as u32));
            }
            12 => self.lines().swap(at, other),
            13 => {
                let handler = Some(other as u32).filter(|_| self.random.u32(..4) > 0);
                self.lines()[stretch].iter_mut().for_each(|line| line.handler = handler);
            }
            14 => self.repeat(stretch.start, stretch.end),
            15 | 16 => {
                let (old, new) = (self.operand(Operand::Read), self.operand(Operand::Write));
                rename_registers(self.function, |register| if register == old { new } else { register });
            }
            _ => self.change_header(),
        }
    }

    fn change_operand(&mut self, at: usize) {
        let kinds = self.lines()[at].instruction.op.operands();
        if let Some(index) = self.random.choice(0..kinds.len()) {
            self.lines()[at].instruction.operands[index] = self.operand(kinds[index]);
        }
    }

    fn change_header(&mut self) {
        let (header, step) = (&mut self.function.header, if self.random.bool() { 1 } else { -1 });
        let number = match self.random.u32(..7) {
            0 => &mut header.registers,
            1 => &mut header.first_temporary,
            2 => &mut header.captures,
            3 => &mut header.signature.required,
            4 => &mut header.signature.parameters,
            5 => return header.signature.in_out ^= 1 << self.random.u32(..3),
            _ => return header.is_constant ^= true,
        };
        *number = number.saturating_add_signed(step);
    }

    /// Makes a loop of some lines, counted in a new variable so that it ends.
    fn repeat(&mut self, first: usize, end: usize) {
        let (line, counter) = (self.lines()[first], self.new_variable());
        let step = [
            Instruction::new(Op::Increment, [counter]),
            Instruction::new(Op::JumpLessSmall, [counter, self.random.u32(2..40), 1, first as u32]),
        ];
        self.insert(end, step.map(|instruction| Line { instruction, ..line }).into());
        self.insert(first, vec![Line { instruction: Instruction::new(Op::LoadSmall, [counter, 0]), ..line }]);
    }

    /// Moves the temporaries up by one.
    fn new_variable(&mut self) -> u32 {
        let variable = self.function.header.first_temporary;
        rename_registers(self.function, |register| register.saturating_add((register >= variable).into()));
        self.function.header.first_temporary += 1;
        self.function.header.registers += 1;
        variable
    }

    /// Jumps keep their targets, those of the new lines too.
    fn insert(&mut self, at: usize, lines: Vec<Line>) {
        let count = lines.len() as u32;
        self.lines().splice(at..at, lines);
        self.function.listing.retarget(|line| if line >= at as u32 { line + count } else { line });
    }

    /// Any instruction, with the operands of `old` where they are of the same kind.
    fn instruction_like(&mut self, old: Instruction) -> Instruction {
        let mut new = Instruction { op: Op::ALL[self.random.usize(1..Op::ALL.len())], ..Instruction::REMOVED };
        for (index, kind) in new.op.operands().iter().enumerate() {
            let is_kept = old.op.operands().get(index) == Some(kind);
            new.operands[index] = if is_kept { old.operands[index] } else { self.operand(*kind) };
        }
        new
    }

    fn operand(&mut self, kind: Operand) -> u32 {
        use Operand::*;
        match kind {
            Count => self.random.u32(..4),
            Flag | Site => self.random.u32(..2),
            Operator => self.random.u32(..6),
            Builtin => self.random.u32(..BUILTIN_COUNT),
            Text => {
                let texts: Vec<_> = self.lines().iter().filter_map(|line| line.instruction.operand(Text)).collect();
                self.random.choice(texts).unwrap_or(0)
            }
            Function => self.random.u32(..self.function_count),
            Small | Word => NUMBERS[self.random.usize(..NUMBERS.len())] as u32,
            Target => self.any_line() as u32,
            _ => self.random.u32(..self.function.header.registers.max(1)),
        }
    }

    fn any_line(&mut self) -> usize {
        self.random.usize(..self.function.listing.lines.len())
    }

    fn lines(&mut self) -> &mut Vec<Line> {
        &mut self.function.listing.lines
    }
}
