//! Operators on any values: finds out what the operands are, and picks the way for those.

use argot_syntax::ast::Operator;

use super::symbolic::{EVERY, Hold, Real, Symbolic};
use super::{Reg, Step, Translator};
use crate::bytecode::Right;
use crate::native::ir::{Class, Effect, Id, IntOp, Repr, Test, Width};
use crate::native::profile::Caution;
use crate::native::services::{self, service};
use crate::operations::arithmetic;
use crate::runtime::Special;
use crate::value::{Tag, Tags, string};

/// The longest constant String that is compared in line.
pub const MAX_LITERAL_BYTES: usize = 24;

/// The right operand of an operator.
#[derive(Clone, Copy)]
pub enum Operand {
    Register(Reg),
    Constant(Real),
}

/// What the left operand has been settled to be.
#[derive(PartialEq)]
enum Family {
    Number,
    Text,
    Record,
    Other,
}

impl Translator {
    pub(super) fn binary(&mut self, operator: Operator, to: Reg, left: Reg, right: Right) -> Step {
        let (right, operands) = match (right, right.constant()) {
            (Right::Register(register), _) => {
                let register = self.frame().base.plus(register as usize);
                (Operand::Register(register), [left, register])
            }
            (_, value) => (Operand::Constant(self.constant(&value.unwrap_or_default())), [left; 2]),
        };
        if operator.is_comparison() {
            let holds =
                if operator == Operator::Equal { self.equal(left, right)? } else { self.order(operator, left, right)? };
            return self.jump_if(holds, &operands);
        }
        match self.family(left)? {
            Family::Number => {
                let (a, b) = (self.real(left), self.right(right, Tags::NUMBER)?);
                if let Some(result) = self.arithmetic(operator, a, b) {
                    return self.finish(to, result, &operands);
                }
            }
            Family::Text if operator == Operator::Add => {
                let tail = self.right(right, Tag::String.set())?;
                let is_ours = self.may_consume(left, right);
                let inputs = [self.real(left).bits, tail.bits];
                let result = self.make_text(
                    if is_ours { service!(services::append_text) } else { service!(services::join_texts) },
                    &inputs,
                );
                if is_ours {
                    self.forget(left);
                }
                return self.finish(to, result, &operands);
            }
            Family::Record => self.operator_method(arithmetic::special(operator), to, left, Some(right))?,
            _ => {}
        }
        let b = self.right(right, EVERY)?;
        self.real(left);
        let is_ours = self.may_consume(left, right);
        let a = self.real(left);
        let returned = self.serve(
            if is_ours { service!(services::consume) } else { service!(services::binary) },
            &[a, b],
            operator as usize,
        );
        if is_ours {
            self.state.registers[left.0] = self.unstage(0, EVERY).into();
        }
        let result = self.receive(returned, to);
        if is_ours {
            self.forget(left);
        }
        self.finish(to, result, &operands)
    }

    pub(super) fn negate(&mut self, to: Reg, from: Reg) -> Step {
        match self.family(from)? {
            Family::Number => {
                let number = self.real(from);
                let result = self.negated(number);
                return self.finish(to, result, &[from]);
            }
            Family::Record => self.operator_method(Some(Special::Negate), to, from, None)?,
            _ => {}
        }
        self.compute(service!(services::negate), 0, to, &[from])
    }

    /// Readies the left operand to be appended to in place, if nothing else needs it.
    fn may_consume(&mut self, left: Reg, right: Operand) -> bool {
        let is_also_right = matches!(right, Operand::Register(register) if register == left);
        let may = self.is_spent(left) && !is_also_right && self.get(left).owns_any();
        if may {
            self.detach(left);
        }
        may
    }

    pub(super) fn lent_operand(&self, operand: Operand) -> Symbolic {
        match operand {
            Operand::Register(register) => self.lent(register),
            Operand::Constant(real) => real.into(),
        }
    }

    fn right(&mut self, right: Operand, tags: Tags) -> Step<Real> {
        match right {
            Operand::Register(register) => self.narrowed(register, tags),
            Operand::Constant(real) => self.narrow(real, tags),
        }
    }

    fn family(&mut self, left: Reg) -> Step<Family> {
        let tags = self.get(left).tags();
        let families =
            [(Tags::NUMBER, Family::Number), (Tag::String.set(), Family::Text), (Tag::Record.set(), Family::Record)];
        // The interpreter notes an operand only when it is slow, so it may have seen numbers too.
        let seen = self.site().operands();
        let is_trusted = self.caution() == Caution::Hopeful && (tags & seen).meets(Tags::COUNTED);
        let likely = if tags.count() == 1 { tags } else { tags & if is_trusted { seen } else { seen | Tags::NUMBER } };
        let found = families
            .into_iter()
            .find(|(family, _)| likely.meets(*family))
            .filter(|_| self.caution() != Caution::General);
        let Some((members, family)) = found else { return Ok(Family::Other) };
        if likely.is_within(members) {
            self.check(left, members)?;
        } else {
            let real = self.real(left);
            self.split(real, members)?;
        }
        Ok(family)
    }

    fn order(&mut self, operator: Operator, left: Reg, right: Operand) -> Step<Id> {
        match self.family(left)? {
            Family::Number => {
                let (a, b) = (self.real(left), self.right(right, Tags::NUMBER)?);
                Ok(self.compare_numbers(operator, a, b))
            }
            Family::Text => {
                let (a, b) = (self.real(left), self.right(right, Tag::String.set())?);
                if let (Some(a), Some(b)) = (self.character_code(a), self.character_code(b)) {
                    return Ok(self.relation(operator, a, b));
                }
                let order = self.invoke(service!(services::text_order), Effect::Pure, &[a.bits, b.bits], Repr::Word);
                let equal = self.word(1);
                Ok(self.relation(operator, order, equal))
            }
            family => {
                if let (Family::Record, Operand::Register(right)) = (family, right) {
                    self.less_method(operator, [left, right])?;
                }
                self.compare_generally(operator, left, right)
            }
        }
    }

    pub(super) fn compare_generally(&mut self, operator: Operator, left: Reg, right: Operand) -> Step<Id> {
        let b = self.right(right, EVERY)?;
        let a = self.real(left);
        let returned = self.serve(service!(services::binary), &[a, b], operator as usize);
        Ok(self.accept(returned, Tag::Bool.set()).bits)
    }

    fn equal(&mut self, left: Reg, right: Operand) -> Step<Id> {
        let sides = [self.lent(left), self.lent_operand(right)];
        if !comparable(sides[0].tags()).meets(sides[1].tags()) {
            // A Decimal can equal a number. That is rare enough to be guarded against, which keeps calls off this path.
            for (side, other) in [(&sides[0], &sides[1]), (&sides[1], &sides[0])] {
                if let Symbolic::Real(real) = *side
                    && real.tags.has(Tag::Opaque)
                    && other.tags().meets(Tags::NUMBER)
                {
                    if self.caution() == Caution::General {
                        return self.compare_generally(Operator::Equal, left, right);
                    }
                    self.narrow(real, real.tags - Tag::Opaque.set())?;
                }
            }
            return Ok(self.word(0));
        }
        let simple = [Tags::NUMBER, Tag::String.set(), Tag::Bool.set(), Tag::Type.set(), Tag::Null.set()];
        let family = simple.into_iter().find(|family| sides.iter().any(|side| side.tags().is_within(*family)));
        let (Some(family), [Symbolic::Real(a), Symbolic::Real(b)]) =
            (family.filter(|_| self.caution() != Caution::General), sides)
        else {
            return self.compare_generally(Operator::Equal, left, right);
        };
        // The other side is unequal unless it is of the same family, as translating again will find.
        let (a, b) = (self.split(a, family)?, self.split(b, family)?);
        Ok(match a.tags.only() {
            Some(Tag::Null) => self.word(1),
            Some(Tag::String) => self.texts_equal(a, b),
            Some(Tag::Bool | Tag::Type) => self.test(Test::Equal, a.bits, b.bits),
            _ => self.compare_numbers(Operator::Equal, a, b),
        })
    }

    pub(super) fn texts_equal(&mut self, a: Real, b: Real) -> Id {
        if let (Some(a), Some(b)) = (self.character_code(a), self.character_code(b)) {
            return self.test(Test::Equal, a, b);
        }
        let (a, b) = if self.known(a).is_some() { (b, a) } else { (a, b) };
        let (literal, lengths) = (self.known(b), [self.text_bytes(a), self.text_bytes(b)]);
        let short = literal.as_ref().and_then(|it| it.as_str()).filter(|text| text.len() <= MAX_LITERAL_BYTES);
        let are_as_long = self.test(Test::Equal, lengths[0], lengths[1]);
        let [equal] = self.choose(are_as_long, |this, are_as_long| match short {
            _ if !are_as_long => [this.word(0)],
            Some(text) => [this.starts_with(a, text)],
            None => {
                let is_same = this.test(Test::Equal, a.bits, b.bits);
                this.choose(is_same, |this, is_same| match is_same {
                    true => [this.word(1)],
                    false => {
                        [this.invoke(service!(services::texts_equal), Effect::Pure, &[a.bits, b.bits], Repr::Word)]
                    }
                })
            }
        });
        equal
    }

    /// Compares a word at a time, for a String that is long enough. Its allocation ends on a whole word.
    pub(super) fn starts_with(&mut self, text: Real, start: &str) -> Id {
        let mut all = self.word(1);
        for (chunk, offset) in start.as_bytes().chunks(8).zip((string::TEXT_OFFSET..).step_by(8)) {
            let (word, mask) = (
                self.load(text.bits, offset, Width::Full, Class::FIXED),
                self.word((u64::MAX >> (64 - 8 * chunk.len())) as i64),
            );
            let wanted = chunk.iter().rev().fold(0, |word, byte| word << 8 | i64::from(*byte));
            let found = self.int(IntOp::And, word, mask);
            let is_equal = self.test_with(Test::Equal, found, wanted);
            all = self.int(IntOp::And, all, is_equal);
        }
        all
    }

    fn character_code(&mut self, text: Real) -> Option<Id> {
        match self.known(text).as_ref().and_then(|it| it.as_str()).map(str::as_bytes) {
            Some(&[code]) => Some(self.word(code.into())),
            _ => self.characters.get(&text.bits).copied().filter(|_| text.hold == Hold::Free),
        }
    }
}

/// The tags of the values that those with some tags can equal, or fail to be compared with.
fn comparable(tags: Tags) -> Tags {
    let families = [Tags::NUMBER, Tags::ARRAY, Tag::Function.set() | Tag::Closure.set()];
    families.into_iter().filter(|family| tags.meets(*family)).fold(tags, |all, family| all | family)
}
