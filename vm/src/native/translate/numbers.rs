//! Arithmetic and order on values that are known to be numbers. Whatever would raise an error is a failed guard.

use argot_syntax::ast::Operator;

use super::Translator;
use super::symbolic::{Hold, Real};
use crate::builtins::numbers::INT_LIMIT;
use crate::native::ir::{Effect, FloatOp, Id, IntOp, Op, Repr, Test};
use crate::native::profile::Caution;
use crate::native::services::service;
use crate::operations::arithmetic;
use crate::value::{Tag, Tags};

/// Every Int up to this size is exactly a Float.
const EXACT_LIMIT: i64 = 1 << f64::MANTISSA_DIGITS;

impl Translator {
    /// `None` if the general operation must serve.
    pub(super) fn arithmetic(&mut self, operator: Operator, a: Real, b: Real) -> Option<Real> {
        // A Float's square is correctly rounded as a product, and no higher power is.
        let most = if a.is(Tag::Int) { 8 } else { 2 };
        let factors = self.graph.value_of(b.bits).filter(|count| b.is(Tag::Int) && (2..=most).contains(count));
        match operator {
            Operator::Power if let Some(count) = factors => {
                return (1..count).try_fold(a, |product, _| self.arithmetic(Operator::Multiply, product, a));
            }
            Operator::Power if a.tags.has(Tag::Int) && b.tags.has(Tag::Int) => return None,
            Operator::Divide | Operator::Remainder if !b.is(Tag::Int) || operator == Operator::Divide => {
                self.check_divisor(b)
            }
            _ => {}
        }
        let both_ints = if operator == Operator::Divide { self.word(0) } else { self.are_ints(a, b) };
        Some(self.by_kind(both_ints, |this, are_ints| match are_ints {
            true => this.on_ints(operator, a.bits, b.bits),
            false => this.on_floats(operator, a, b),
        }))
    }

    /// An Int where a condition holds and else a Float, each with its own computation.
    pub(super) fn by_kind(&mut self, is_int: Id, mut compute: impl FnMut(&mut Self, bool) -> Id) -> Real {
        let tag_for = |is_int: bool| if is_int { Tag::Int } else { Tag::Float };
        if let Some(truth) = self.graph.value_of(is_int) {
            let bits = compute(self, truth != 0);
            return self.scalar(tag_for(truth != 0), bits);
        }
        let parts = self.choose(is_int, |this, is_int| {
            let bits = compute(this, is_int);
            [this.word(tag_for(is_int) as i64), this.emit(Op::Bitcast, &[bits], Repr::Word)]
        });
        Real { tags: Tags::NUMBER, ..self.unknown(parts, Hold::Free) }
    }

    pub(super) fn checked(&mut self, op: IntOp, a: Id, b: Id) -> Id {
        self.graph.fold(Op::Int(op), &[a, b], Repr::Word).unwrap_or_else(|| {
            let exit = self.exit(true);
            self.emit(Op::Checked(op, exit), &[a, b], Repr::Word)
        })
    }

    /// The quotient, rounded down, or the remainder that goes with it.
    pub(super) fn divide(&mut self, op: IntOp, a: Id, b: Id) -> Id {
        if self.caution() == Caution::Hopeful {
            for (operand, least) in [(a, 0), (b, 1)] {
                let is_plain = self.at_least(operand, least);
                self.guard(is_plain);
            }
            return self.int(op, a, b);
        }
        for refused in [0, -1] {
            let is_allowed = self.test_with(Test::NotEqual, b, refused);
            self.guard(is_allowed);
        }
        let quotient = self.int(IntOp::SignedQuotient, a, b);
        let whole = self.int(IntOp::Multiply, quotient, b);
        let rest = self.int(IntOp::Subtract, a, whole);
        let (signs, has_rest) = (self.int(IntOp::Xor, rest, b), self.test_with(Test::NotEqual, rest, 0));
        let signs_differ = self.test_with(Test::Less, signs, 0);
        let (is_over, zero) = (self.int(IntOp::And, has_rest, signs_differ), self.word(0));
        if op == IntOp::Quotient {
            return self.int(IntOp::Subtract, quotient, is_over);
        }
        let correction = self.select(is_over, b, zero);
        self.int(IntOp::Add, rest, correction)
    }

    pub(super) fn compare_numbers(&mut self, operator: Operator, a: Real, b: Real) -> Id {
        let node = &self.graph.nodes[a.bits];
        if let (Operator::Equal, Op::Int(IntOp::Modulo), &[dividend, divisor]) =
            (operator, node.op, node.inputs.as_slice())
            && (a.is(Tag::Int) && b.is(Tag::Int))
            && (self.graph.value_of(divisor), self.graph.value_of(b.bits)) == (None, Some(0))
        {
            return self.is_multiple(dividend, divisor);
        }
        let both_ints = self.are_ints(a, b);
        let [result] = self.choose(both_ints, |this, are_ints| {
            let [a, b] = [a, b].map(|it| if are_ints { it.bits } else { this.exact_float(it) });
            [this.relation(operator, a, b)]
        });
        result
    }

    /// Processors divide floats at a higher rate than Ints, and the narrower the better.
    fn is_multiple(&mut self, dividend: Id, divisor: Id) -> Id {
        let is_hopeful = self.caution() == Caution::Hopeful;
        let digits = if is_hopeful { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS };
        let mut fits = self.test_with(Test::Less, dividend, 1 << digits);
        if is_hopeful {
            self.guard(fits);
            fits = self.word(1);
        }
        let [is_multiple] = self.choose(fits, |this, fits| {
            if fits {
                return [this.test(Test::Multiple(digits as u8), dividend, divisor)];
            }
            let rest = this.int(IntOp::Modulo, dividend, divisor);
            [this.test_with(Test::Equal, rest, 0)]
        });
        is_multiple
    }

    /// Compares two words, or two Floats.
    pub(super) fn relation(&mut self, operator: Operator, a: Id, b: Id) -> Id {
        match operator {
            Operator::Less => self.test(Test::Less, a, b),
            Operator::LessOrEqual => self.test(Test::LessOrEqual, a, b),
            Operator::Greater => self.test(Test::Less, b, a),
            Operator::GreaterOrEqual => self.test(Test::LessOrEqual, b, a),
            _ => self.test(Test::Equal, a, b),
        }
    }

    /// One step of `Min` or `Max`. A NaN that is already the best stays so, and a new one is a failed guard.
    pub(super) fn extreme(&mut self, beats: Operator, best: Real, next: Real) -> Real {
        if !next.is(Tag::Int) {
            let float = self.to_float(next);
            let is_ordered = self.test(Test::LessOrEqual, float, float);
            self.guard(is_ordered);
        }
        let (wins, tags) = (self.compare_numbers(beats, next, best), best.tags | next.tags);
        let (best, next) = (self.retagged(best, tags), self.retagged(next, tags));
        Real { tag: self.select(wins, next.tag, best.tag), bits: self.select(wins, next.bits, best.bits), ..best }
    }

    pub(super) fn negated(&mut self, number: Real) -> Real {
        let (is_int, zero) = (self.has_tags(number, Tag::Int.set()), self.word(0));
        self.by_kind(is_int, |this, is_int| match is_int {
            true => this.checked(IntOp::Subtract, zero, number.bits),
            false => this.of_float(FloatOp::Negate, number),
        })
    }

    pub(super) fn magnitude(&mut self, number: Real) -> Real {
        let (is_int, zero) = (self.has_tags(number, Tag::Int.set()), self.word(0));
        self.by_kind(is_int, |this, is_int| {
            if !is_int {
                return this.of_float(FloatOp::Abs, number);
            }
            let (negated, is_negative) =
                (this.checked(IntOp::Subtract, zero, number.bits), this.test(Test::Less, number.bits, zero));
            this.select(is_negative, negated, number.bits)
        })
    }

    /// An Int as it is, or a Float that is rounded and then made one.
    pub(super) fn whole(&mut self, number: Real, rounding: impl Fn(&mut Self, Id) -> Id) -> Real {
        let is_int = self.has_tags(number, Tag::Int.set());
        let [bits] = self.choose(is_int, |this, is_int| {
            if is_int {
                return [number.bits];
            }
            let float = this.emit(Op::Bitcast, &[number.bits], Repr::Float);
            let (rounded, limit) = (rounding(this, float), this.float_constant(INT_LIMIT));
            let size = this.float(FloatOp::Abs, &[rounded]);
            let fits = this.test(Test::Less, size, limit);
            this.guard(fits);
            [this.emit(Op::ToInt, &[rounded], Repr::Word)]
        });
        self.scalar(Tag::Int, bits)
    }

    #[allow(clippy::wrong_self_convention, reason = "it converts its argument")]
    pub(super) fn to_float(&mut self, number: Real) -> Id {
        let is_int = self.has_tags(number, Tag::Int.set());
        let convert = |this: &mut Self, is_int| {
            [this.emit(if is_int { Op::ToFloat } else { Op::Bitcast }, &[number.bits], Repr::Float)]
        };
        self.choose(is_int, convert)[0]
    }

    fn exact_float(&mut self, number: Real) -> Id {
        if number.tags.has(Tag::Int) {
            let (is_int, zero) = (self.has_tags(number, Tag::Int.set()), self.word(0));
            let int = self.select(is_int, number.bits, zero);
            for is_exact in [self.at_least(int, -EXACT_LIMIT), self.test_with(Test::LessOrEqual, int, EXACT_LIMIT)] {
                self.guard(is_exact);
            }
        }
        self.to_float(number)
    }

    fn of_float(&mut self, op: FloatOp, number: Real) -> Id {
        let float = self.emit(Op::Bitcast, &[number.bits], Repr::Float);
        self.float(op, &[float])
    }

    fn are_ints(&mut self, a: Real, b: Real) -> Id {
        let [a, b] = [a, b].map(|it| self.has_tags(it, Tag::Int.set()));
        self.int(IntOp::And, a, b)
    }

    fn check_divisor(&mut self, divisor: Real) {
        let is_allowed = if divisor.is(Tag::Int) {
            self.test_with(Test::NotEqual, divisor.bits, 0)
        } else {
            let (float, zero) = (self.to_float(divisor), self.float_constant(0.0));
            self.test(if self.caution() == Caution::Hopeful { Test::Apart } else { Test::NotEqual }, float, zero)
        };
        self.guard(is_allowed);
    }

    fn on_ints(&mut self, operator: Operator, a: Id, b: Id) -> Id {
        match operator {
            Operator::Add => self.checked(IntOp::Add, a, b),
            Operator::Subtract => self.checked(IntOp::Subtract, a, b),
            Operator::Multiply => self.checked(IntOp::Multiply, a, b),
            _ => self.divide(IntOp::Modulo, a, b),
        }
    }

    fn on_floats(&mut self, operator: Operator, a: Real, b: Real) -> Id {
        let inputs = [self.to_float(a), self.to_float(b)];
        let right = self.graph.value_of(inputs[1]).map(|bits| f64::from_bits(bits as u64));
        // Only a power of two has an exact reciprocal.
        let reciprocal =
            right.filter(|it| it.to_bits() << 12 == 0 && it.is_normal()).map(f64::recip).filter(|it| it.is_normal());
        match (operator, reciprocal) {
            (Operator::Add, _) => self.float(FloatOp::Add, &inputs),
            (Operator::Subtract, _) => self.float(FloatOp::Subtract, &inputs),
            (Operator::Multiply, _) => self.float(FloatOp::Multiply, &inputs),
            (Operator::Divide, None) => self.float(FloatOp::Divide, &inputs),
            (Operator::Divide, Some(reciprocal)) => {
                let reciprocal = self.float_constant(reciprocal);
                self.float(FloatOp::Multiply, &[inputs[0], reciprocal])
            }
            (Operator::Power, _) => self.invoke(service!(arithmetic::float_power), Effect::Pure, &inputs, Repr::Float),
            _ => {
                if b.is(Tag::Int) {
                    self.check_divisor(b);
                }
                self.invoke(service!(arithmetic::float_remainder), Effect::Pure, &inputs, Repr::Float)
            }
        }
    }
}
