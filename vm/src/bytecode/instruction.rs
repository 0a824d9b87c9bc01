//! One decoded instruction: its encoding, and what it reads and writes.

use argot_syntax::ast::Operator;

use super::{Op, Operand};
use crate::value::{Value, View};

pub type Register = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    pub op: Op,
    /// Signed operands are sign-extended. Those past the opcode's last are 0.
    pub operands: [u32; Op::MAX_OPERANDS],
}

/// The right operand of an arithmetic instruction or a comparing jump.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Right {
    Register(Register),
    Int(i32),
    Float(f64),
}

/// Each operator's opcodes, for a right operand that is a register, an Int and a Float.
const FORMS: [(Operator, Op, Option<Op>, Option<Op>); 11] = [
    (Operator::Add, Op::Add, Some(Op::AddSmall), Some(Op::AddFloat)),
    (Operator::Subtract, Op::Subtract, Some(Op::SubtractSmall), Some(Op::SubtractFloat)),
    (Operator::Multiply, Op::Multiply, Some(Op::MultiplySmall), Some(Op::MultiplyFloat)),
    (Operator::Divide, Op::Divide, None, Some(Op::DivideFloat)),
    (Operator::Remainder, Op::Remainder, Some(Op::RemainderInt), None),
    (Operator::Power, Op::Power, None, None),
    (Operator::Less, Op::JumpLess, Some(Op::JumpLessSmall), None),
    (Operator::LessOrEqual, Op::JumpLessOrEqual, Some(Op::JumpLessOrEqualSmall), None),
    (Operator::Greater, Op::JumpGreater, Some(Op::JumpGreaterSmall), None),
    (Operator::GreaterOrEqual, Op::JumpGreaterOrEqual, Some(Op::JumpGreaterOrEqualSmall), None),
    (Operator::Equal, Op::JumpEqual, Some(Op::JumpEqualSmall), None),
];

impl Instruction {
    pub const REMOVED: Instruction = Instruction { op: Op::Wide, operands: [0; Op::MAX_OPERANDS] };

    #[inline]
    pub fn new<const N: usize>(op: Op, given: [u32; N]) -> Instruction {
        debug_assert_eq!(N, op.operands().len(), "{op:?}");
        Instruction { op, operands: std::array::from_fn(|index| given.get(index).copied().unwrap_or(0)) }
    }

    /// The instruction that loads a scalar.
    pub fn load(to: Register, value: &Value) -> Option<Instruction> {
        let [low, high] = halves(value.bits());
        Some(match value.view() {
            View::Null => Instruction::new(Op::LoadNull, [to]),
            View::Bool(_) => Instruction::new(Op::LoadBool, [to, low]),
            View::Int(int) if i16::try_from(int).is_ok() => Instruction::new(Op::LoadSmall, [to, low]),
            View::Int(int) if i32::try_from(int).is_ok() => Instruction::new(Op::LoadInt, [to, low]),
            View::Int(_) => Instruction::new(Op::LoadLong, [to, low, high]),
            View::Float(_) => Instruction::new(Op::LoadFloat, [to, low, high]),
            _ => return None,
        })
    }

    /// The scalar that this loads.
    #[inline(always)]
    pub fn loaded(&self) -> Option<Value> {
        let [_, low, high, ..] = self.operands;
        Some(match self.op {
            Op::LoadNull => Value::NULL,
            Op::LoadBool => Value::bool(low != 0),
            Op::LoadSmall | Op::LoadInt => Value::int((low as i32).into()),
            Op::LoadLong => Value::int(whole(low, high) as i64),
            Op::LoadFloat => Value::float(f64::from_bits(whole(low, high))),
            _ => return None,
        })
    }

    /// The opcode for an operator on two registers: arithmetic, or a jump. `!=` has none.
    pub fn op_for(operator: Operator) -> Op {
        FORMS[operator as usize].1
    }

    /// The operator and operands of arithmetic, or of a comparing jump.
    #[inline(always)]
    pub fn binary(&self) -> Option<(Operator, Register, Right)> {
        let (op, [a, b, c, d, ..]) = (self.op, self.operands);
        let (left, right) = match op {
            Op::Increment => return Some((Operator::Add, a, Right::Int(1))),
            _ if (Op::Add..=Op::DivideFloat).contains(&op) => (b, c),
            _ if (Op::JumpLess..=Op::JumpEqualSmall).contains(&op) => (a, b),
            _ => return None,
        };
        FORMS.iter().find_map(|&(operator, register, int, float)| match Some(op) {
            form if form == int => Some((operator, left, Right::Int(right as i32))),
            form if form == float => Some((operator, left, Right::Float(f64::from_bits(whole(right, d))))),
            _ => (op == register).then_some((operator, left, Right::Register(right))),
        })
    }

    /// The form of this binary instruction that holds its right operand, if there is one.
    pub fn with_constant(&self, operator: Operator, right: &Value) -> Option<Instruction> {
        let (_, _, int_form, float_form) = FORMS[operator as usize];
        let ([a, b, flag, target, ..], [low, high]) = (self.operands, halves(right.bits()));
        let is_small = right.as_int().is_some_and(|int| i16::try_from(int).is_ok());
        Some(match (operator, right.view()) {
            (Operator::Equal, View::Null) => Instruction::new(Op::JumpNull, [a, flag, target]),
            _ if operator.is_comparison() => Instruction::new(int_form.filter(|_| is_small)?, [a, low, flag, target]),
            (Operator::Add, View::Int(1)) if a == b => Instruction::new(Op::Increment, [a]),
            (Operator::Remainder, View::Int(int)) if i32::try_from(int).is_ok() => {
                Instruction::new(int_form?, [a, b, low])
            }
            (_, View::Float(_)) => Instruction::new(float_form?, [a, b, low, high]),
            _ => Instruction::new(int_form.filter(|_| is_small)?, [a, b, low]),
        })
    }

    /// Gives the instruction to a copy of an inlined `body` in which its opcode is constant. The loops over operands
    /// then unroll, which spares a pass most of its unpredictable branches.
    #[inline(always)]
    pub fn specialised<T>(&self, body: impl FnOnce(Instruction) -> T) -> T {
        let result = Op::specialise(
            self.op as u8,
            #[inline(always)]
            |op| body(Instruction { op, ..*self }),
        );
        result.expect("every opcode has a copy")
    }

    #[inline(always)]
    pub fn kinds(&self) -> impl Iterator<Item = (Operand, u32)> {
        self.op.operands().iter().copied().zip(self.operands)
    }

    pub fn operand(&self, kind: Operand) -> Option<u32> {
        self.kinds().find(|(other, _)| *other == kind).map(|(_, value)| value)
    }

    #[inline(always)]
    pub fn target(&self) -> Option<u32> {
        (Op::Jump..=Op::JumpEqualSmall).contains(&self.op).then(|| self.operands[self.op.operands().len() - 1])
    }

    pub fn set_target(&mut self, target: u32) {
        self.operands[self.op.operands().len() - 1] = target;
    }

    /// Calls `visit` with each register that is touched: whether it is read, and whether it is written or cleared.
    #[inline(always)]
    pub fn for_each_register(&self, mut visit: impl FnMut(Register, bool, bool)) {
        for (index, (kind, register)) in self.kinds().enumerate() {
            match kind {
                Operand::Read => visit(register, true, false),
                Operand::Write => visit(register, false, true),
                Operand::Take | Operand::Change => visit(register, true, true),
                Operand::Pair => {
                    visit(register, true, false);
                    visit(register + 1, true, true);
                }
                Operand::Range | Operand::Arguments => {
                    if kind == Operand::Arguments {
                        visit(register - 1, self.op == Op::Call, true);
                    }
                    (register..register + self.operands[index + 1]).for_each(|register| visit(register, true, true));
                }
                _ if self.op == Op::LoadCapture => visit(0, true, false),
                _ => {}
            }
        }
    }

    /// Calls `visit` with each register that is written or cleared.
    #[inline(always)]
    pub fn for_each_written(&self, mut visit: impl FnMut(Register)) {
        self.for_each_register(
            #[inline(always)]
            |register, _, is_written| {
                if is_written {
                    visit(register);
                }
            },
        );
    }

    /// Whether some operand other than a target needs the wide encoding.
    #[inline(always)]
    pub fn is_wide(&self) -> bool {
        let mut excess = 0;
        for (kind, value) in self.kinds() {
            if !kind.is_signed() {
                excess |= u64::from(value) >> (8 * kind.width(false));
            }
        }
        excess != 0
    }

    /// Appends the instruction. Its target must be an offset in `bytes`.
    #[inline(always)]
    pub fn encode(&self, wide: bool, bytes: &mut Vec<u8>) {
        let (start, mut buffer, mut end) = (bytes.len(), [Op::Wide as u8; 32], usize::from(wide) + 1);
        buffer[end - 1] = self.op as u8;
        for (kind, value) in self.kinds() {
            let value = if kind == Operand::Target { value.wrapping_sub(start as u32) } else { value };
            buffer[end..end + 4].copy_from_slice(&value.to_le_bytes());
            end += kind.width(wide);
        }
        bytes.extend_from_slice(&buffer);
        bytes.truncate(start + end);
    }

    /// The instruction at an offset, and the offset of the next.
    pub fn decode(bytes: &[u8], start: usize) -> Option<(Instruction, usize)> {
        let wide = *bytes.get(start)? == Op::Wide as u8;
        let op = *Op::ALL.get(*bytes.get(start + usize::from(wide))? as usize).filter(|op| **op != Op::Wide)?;
        Instruction::decode_as(op, wide, bytes, start)
    }

    /// As [`Instruction::decode`], once the opcode has been read.
    #[inline(always)]
    pub fn decode_as(op: Op, wide: bool, bytes: &[u8], start: usize) -> Option<(Instruction, usize)> {
        let end = start + usize::from(wide) + op.size(wide);
        let mut rest = bytes.get(start + usize::from(wide) + 1..end)?;
        let mut operands = [0; Op::MAX_OPERANDS];
        for (operand, kind) in operands.iter_mut().zip(op.operands()) {
            *operand = match *rest.split_off(..kind.width(wide))? {
                [byte] => byte.into(),
                [low, high] if kind.is_signed() => i16::from_le_bytes([low, high]) as u32,
                [low, high] => u16::from_le_bytes([low, high]).into(),
                ref word => u32::from_le_bytes(word.try_into().ok()?),
            };
            if *kind == Operand::Target {
                *operand = operand.wrapping_add(start as u32);
            }
        }
        Some((Instruction { op, operands }, end))
    }
}

impl Right {
    pub fn constant(self) -> Option<Value> {
        match self {
            Right::Register(_) => None,
            Right::Int(int) => Some(Value::int(int.into())),
            Right::Float(float) => Some(Value::float(float)),
        }
    }
}

fn halves(bits: u64) -> [u32; 2] {
    [bits as u32, (bits >> 32) as u32]
}

#[inline(always)]
fn whole(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}
