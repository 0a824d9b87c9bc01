//! Arithmetic and comparisons.

use cranelift_codegen::ir::condcodes::{CondCode, FloatCC, IntCC};
use cranelift_codegen::ir::types::{F32, F64, F64X2, I32};
use cranelift_codegen::ir::{InstBuilder, Value};

use super::Lowering;
use crate::native::ir::{FloatOp, Id, IntOp, Op, Repr, Test};

impl Lowering<'_> {
    pub(super) fn int(&mut self, op: IntOp, a: Value, b: Value, constant: Option<i64>) -> Value {
        match (op, constant) {
            // A dividend below 2^63 needs no correction after the multiplication, as one of 64 bits might.
            (IntOp::Quotient, Some(divisor @ 3..)) if divisor.count_ones() > 1 => {
                let magic = self.word((1u128 << (64 + divisor.ilog2())).div_ceil(divisor as u128) as i64);
                let high = self.at.ins().umulhi(a, magic);
                self.at.ins().ushr_imm_u(high, i64::from(divisor.ilog2()))
            }
            (IntOp::Modulo, Some(divisor @ 3..)) if divisor.count_ones() > 1 => {
                let quotient = self.int(IntOp::Quotient, a, b, constant);
                let whole = self.at.ins().imul(quotient, b);
                self.at.ins().isub(a, whole)
            }
            (IntOp::Quotient, Some(divisor @ 1..)) => self.at.ins().ushr_imm_u(a, i64::from(divisor.ilog2())),
            (IntOp::Modulo, Some(divisor @ 1..)) => self.at.ins().band_imm_u(a, divisor - 1),
            (IntOp::Multiply, Some(factor @ 1..)) if factor.count_ones() == 1 => {
                self.at.ins().ishl_imm_u(a, i64::from(factor.ilog2()))
            }
            (IntOp::Add, _) => self.at.ins().iadd(a, b),
            (IntOp::Subtract, _) => self.at.ins().isub(a, b),
            (IntOp::Multiply, _) => self.at.ins().imul(a, b),
            (IntOp::Quotient, _) => self.at.ins().udiv(a, b),
            (IntOp::Modulo, _) => self.at.ins().urem(a, b),
            (IntOp::SignedQuotient, _) => self.at.ins().sdiv(a, b),
            (IntOp::And, _) => self.at.ins().band(a, b),
            (IntOp::Or, _) => self.at.ins().bor(a, b),
            (IntOp::Xor, _) => self.at.ins().bxor(a, b),
            (IntOp::ShiftLeft, _) => self.at.ins().ishl(a, b),
            (IntOp::ShiftRight, _) => self.at.ins().sshr(a, b),
        }
    }

    pub(super) fn float(&mut self, op: FloatOp, inputs: &[Value]) -> Value {
        let (ins, a) = (self.at.ins(), inputs[0]);
        match op {
            FloatOp::Add => ins.fadd(a, inputs[1]),
            FloatOp::Subtract => ins.fsub(a, inputs[1]),
            FloatOp::Multiply => ins.fmul(a, inputs[1]),
            FloatOp::Divide => ins.fdiv(a, inputs[1]),
            FloatOp::Negate => ins.fneg(a),
            FloatOp::Abs => ins.fabs(a),
            FloatOp::Sqrt => ins.sqrt(a),
            FloatOp::Floor => ins.floor(a),
            FloatOp::Ceil => ins.ceil(a),
        }
    }

    /// Comparisons are made where they are used, so that each joins its branch.
    pub(super) fn condition(&mut self, id: Id, is_inverted: bool) -> Value {
        let node = &self.graph.nodes[id];
        let truth = match (node.op, node.repr) {
            (Op::Compare(test), Repr::Word) => {
                let narrow = self.values[node.inputs[0]].filter(|value| self.at.func.dfg.value_type(*value) == I32);
                let small = self.graph.value_of(node.inputs[1]).filter(|it| (0..=i32::MAX.into()).contains(it));
                let (a, b) = match (narrow, small, test) {
                    (Some(a), Some(b), Test::Equal | Test::NotEqual) => (a, self.at.ins().iconst(I32, b)),
                    _ => (self.value(node.inputs[0]), self.value(node.inputs[1])),
                };
                return self.compare(test, a, b, is_inverted);
            }
            (_, Repr::Pair) => {
                let mask = self.value(id);
                let bits = self.at.ins().vhigh_bits(I32, mask);
                return self.at.ins().icmp_imm_u(if is_inverted { IntCC::NotEqual } else { IntCC::Equal }, bits, 3);
            }
            _ => self.value(id),
        };
        if is_inverted { self.at.ins().icmp_imm_u(IntCC::Equal, truth, 0) } else { truth }
    }

    pub(super) fn compare(&mut self, test: Test, a: Value, b: Value, is_inverted: bool) -> Value {
        let (of_words, of_floats) = match test {
            Test::Equal => (IntCC::Equal, FloatCC::Equal),
            Test::NotEqual => (IntCC::NotEqual, FloatCC::NotEqual),
            Test::Less => (IntCC::SignedLessThan, FloatCC::LessThan),
            Test::LessOrEqual => (IntCC::SignedLessThanOrEqual, FloatCC::LessThanOrEqual),
            Test::Below => (IntCC::UnsignedLessThan, FloatCC::LessThan),
            Test::Apart => (IntCC::NotEqual, FloatCC::OrderedNotEqual),
            Test::Multiple(digits) => {
                let format = if u32::from(digits) <= f32::MANTISSA_DIGITS { F32 } else { F64 };
                let [a, b] = [a, b].map(|it| self.at.ins().fcvt_from_sint(format, it));
                let quotient = self.at.ins().fdiv(a, b);
                let whole = self.at.ins().floor(quotient);
                return self.compare(Test::LessOrEqual, quotient, whole, is_inverted);
            }
        };
        match self.at.func.dfg.value_type(a) {
            // `Apart` only guards a divisor, where NaN may as well pass.
            F64X2 if test == Test::Apart => self.at.ins().fcmp(FloatCC::NotEqual, a, b),
            F32 | F64 | F64X2 => self.at.ins().fcmp(if is_inverted { of_floats.complement() } else { of_floats }, a, b),
            _ => self.at.ins().icmp(if is_inverted { of_words.complement() } else { of_words }, a, b),
        }
    }
}
