//! The built-ins that are done in line. Any other, and any with unusual arguments, is called.

use argot_syntax::ast::{BuiltinId, Operator};

use super::operators::MAX_LITERAL_BYTES;
use super::symbolic::{Real, Symbolic};
use super::{Reg, Step, Translator};
use crate::builtins::{self, Direct, Id as Builtin, numbers};
use crate::native::ir::{Effect, FloatOp, Id, IntOp, Repr, Test};
use crate::native::profile::Caution;
use crate::native::services::{self, Service, service};
use crate::value::{Tag, Tags, Value};

const MAX_LISTED: usize = 12;

impl Translator {
    pub(super) fn builtin(&mut self, id: BuiltinId, to: Reg, arguments: &[Reg]) -> Step {
        let builtin = builtins::get(id);
        let result = match builtin.id {
            Builtin::Throw => return Err(self.leave(false)),
            _ if self.caution() == Caution::General => None,
            Builtin::Get | Builtin::Contains => self.look_up(builtin.id, to, arguments)?,
            Builtin::Size => self.size(arguments[0])?,
            Builtin::Code | Builtin::Char | Builtin::Slice | Builtin::StartsWith => {
                self.on_text(builtin.id, arguments)?
            }
            Builtin::Assert
                if arguments.get(1).is_none_or(|message| self.get(*message).tags() == Tag::String.set()) =>
            {
                let holds = self.narrowed(arguments[0], Tag::Bool.set())?.bits;
                self.guard(holds);
                Some(self.constant(&Value::NULL))
            }
            id => self
                .on_bits(id, arguments)?
                .map_or_else(|| self.on_numbers(builtin, arguments), |result| Ok(Some(result)))?,
        };
        match result {
            Some(result) => self.finish(to, result, arguments),
            None => self.compute(service!(services::builtin), std::ptr::from_ref(builtin) as usize, to, arguments),
        }
    }

    fn on_bits(&mut self, id: Builtin, arguments: &[Reg]) -> Step<Option<Real>> {
        let op = match id {
            Builtin::BitAnd => IntOp::And,
            Builtin::BitOr | Builtin::CheckRange => IntOp::Or,
            Builtin::BitXor => IntOp::Xor,
            Builtin::ShiftLeft => IntOp::ShiftLeft,
            Builtin::ShiftRight => IntOp::ShiftRight,
            Builtin::Div => IntOp::Quotient,
            _ => return Ok(None),
        };
        let (a, b) =
            (self.narrowed(arguments[0], Tag::Int.set())?.bits, self.narrowed(arguments[1], Tag::Int.set())?.bits);
        if matches!(op, IntOp::ShiftLeft | IntOp::ShiftRight) {
            let width = self.word(i64::BITS.into());
            self.check_index(b, width);
        }
        let bits = if op == IntOp::Quotient { self.divide(op, a, b) } else { self.int(op, a, b) };
        Ok(Some(self.scalar(Tag::Int, bits)))
    }

    fn on_numbers(&mut self, builtin: &builtins::Builtin, arguments: &[Reg]) -> Step<Option<Real>> {
        use Builtin::*;
        let direct = match builtin.direct {
            Direct::OfFloat(function) => Some(Service(builtin.name, function as usize)),
            Direct::OfFloats(function) => Some(Service(builtin.name, function as usize)),
            _ => None,
        };
        let id = builtin.id;
        let is_numeric = match id {
            Min | Max => self.caution() == Caution::Hopeful,
            Int | Float | Abs | Floor | Ceil | Round | Sqrt | IsNaN => true,
            _ => direct.is_some(),
        };
        let seen = arguments.first().map_or(Tags::NONE, |first| self.get(*first).tags());
        if !is_numeric || !seen.meets(Tags::NUMBER) || !(seen & self.site().operands()).is_within(Tags::NUMBER) {
            return Ok(None);
        }
        let numbers = arguments.iter().map(|it| self.narrowed(*it, Tags::NUMBER)).collect::<Step<Vec<_>>>()?;
        let (first, rest) = (numbers[0], numbers[1..].iter());
        Ok(Some(match id {
            Min => rest.fold(first, |best, next| self.extreme(Operator::Less, best, *next)),
            Max => rest.fold(first, |best, next| self.extreme(Operator::Greater, best, *next)),
            Abs => self.magnitude(first),
            Int => self.whole(first, |_, x| x),
            Floor => self.whole(first, |this, x| this.float(FloatOp::Floor, &[x])),
            Ceil => self.whole(first, |this, x| this.float(FloatOp::Ceil, &[x])),
            Round => {
                self.whole(first, |this, x| this.invoke(service!(numbers::round), Effect::Pure, &[x], Repr::Float))
            }
            _ if let Some(function) = direct => {
                let floats: Vec<Id> = numbers.iter().map(|number| self.to_float(*number)).collect();
                let bits = self.invoke(function, Effect::Pure, &floats, Repr::Float);
                self.scalar(Tag::Float, bits)
            }
            _ => {
                let x = self.to_float(first);
                let bits = match id {
                    Sqrt => self.float(FloatOp::Sqrt, &[x]),
                    IsNaN => self.test(Test::NotEqual, x, x),
                    _ => x,
                };
                self.scalar(if id == IsNaN { Tag::Bool } else { Tag::Float }, bits)
            }
        }))
    }

    fn size(&mut self, of: Reg) -> Step<Option<Real>> {
        let real = match self.get(of) {
            Symbolic::Virtual(it) if it.layout.tag() != Tag::Closure => {
                return Ok(Some(self.constant(&Value::size(it.parts.len()))));
            }
            _ => self.real(of),
        };
        let seen = real.tags & self.site().operands();
        let size = if real.tags.is_within(Tags::ARRAY) || (seen.count() > 1 && seen.is_within(Tags::ARRAY)) {
            let array = self.narrow(real, Tags::ARRAY)?;
            self.length(array)
        } else {
            match self.settle(real, true)? {
                Some((Tag::String, text)) => self.text_size(text),
                Some((Tag::Map, map)) => {
                    self.invoke(service!(services::map_size), Effect::Pure, &[map.bits], Repr::Word)
                }
                Some((kind, array)) if kind.is_array() => self.length(array),
                _ => return Ok(None),
            }
        };
        Ok(Some(self.scalar(Tag::Int, size)))
    }

    fn look_up(&mut self, id: Builtin, to: Reg, arguments: &[Reg]) -> Step<Option<Real>> {
        if id == Builtin::Contains
            && let Some(is_listed) = self.is_listed(arguments[0], arguments[1])
        {
            return Ok(Some(self.scalar(Tag::Bool, is_listed)));
        }
        let (collection, key) = (self.real(arguments[0]), self.real(arguments[1]));
        let Some((Tag::Map, map)) = self.settle(collection, false)? else { return Ok(None) };
        let Some(slot) = self.find(map, key) else { return Ok(None) };
        let is_found = self.test_with(Test::NotEqual, slot.address, 0);
        if id == Builtin::Contains {
            return Ok(Some(self.scalar(Tag::Bool, is_found)));
        }
        self.either(is_found, |this| {
            let value = this.load_slot(slot, this.expected(), map.lends(arguments[0]))?;
            this.finish(to, value, arguments)
        })?;
        self.finish(to, self.lent(arguments[2]), arguments)?;
        Err(self.fall_through())
    }

    /// `Contains` on a short Array that is written out or constant, of Ints or of Strings.
    fn is_listed(&mut self, list: Reg, wanted: Reg) -> Option<Id> {
        let items: Vec<Symbolic> = match self.get(list) {
            Symbolic::Virtual(it) => it.layout.tag().is_array().then(|| it.parts.clone())?,
            Symbolic::Real(real) => {
                let constant = self.known(*real)?;
                let items = constant.as_items().filter(|items| items.len() <= MAX_LISTED)?;
                items.iter().map(|item| self.constant(&item).into()).collect()
            }
        };
        let plain = |value: &Symbolic| if let Symbolic::Real(real) = value { Some(*real) } else { None };
        let wanted = plain(self.get(wanted)).filter(|it| it.is(Tag::Int) || it.is(Tag::String))?;
        let items: Vec<Real> =
            items.iter().map(|item| plain(item).filter(|it| it.tags == wanted.tags)).collect::<Option<_>>()?;
        Some(items.into_iter().fold(self.word(0), |any, item| {
            let is_it = if wanted.is(Tag::Int) {
                self.test(Test::Equal, wanted.bits, item.bits)
            } else {
                self.texts_equal(wanted, item)
            };
            self.int(IntOp::Or, any, is_it)
        }))
    }

    fn on_text(&mut self, id: Builtin, arguments: &[Reg]) -> Step<Option<Real>> {
        if self.caution() != Caution::Hopeful {
            return Ok(None);
        } else if id == Builtin::Char {
            let (code, count) =
                (self.narrowed(arguments[0], Tag::Int.set())?.bits, self.word(self.runtime.characters.len() as i64));
            self.check_index(code, count);
            return Ok(Some(self.ascii_character(code)));
        }
        let first = self.real(arguments[0]);
        let Some((Tag::String, text)) = self.settle(first, false)? else { return Ok(None) };
        if id == Builtin::StartsWith {
            let start = self.real(arguments[1]);
            let literal = self.known(start);
            let Some(start) = literal.as_ref().and_then(Value::as_str).filter(|it| it.len() <= MAX_LITERAL_BYTES)
            else {
                return Ok(None);
            };
            let bytes = self.text_bytes(text);
            let is_long = self.at_least(bytes, start.len() as i64);
            let [starts] = self
                .choose(is_long, |this, is_long| [if is_long { this.starts_with(text, start) } else { this.word(0) }]);
            return Ok(Some(self.scalar(Tag::Bool, starts)));
        }
        let from = self.narrowed(arguments[1], Tag::Int.set())?.bits;
        if id == Builtin::Code {
            let code = self.ascii_code(text, from);
            return Ok(Some(self.scalar(Tag::Int, code)));
        }
        let (to, size) = (self.narrowed(arguments[2], Tag::Int.set())?.bits, self.text_size(text));
        for holds in
            [self.at_least(from, 0), self.test(Test::LessOrEqual, from, to), self.test(Test::LessOrEqual, to, size)]
        {
            self.guard(holds);
        }
        Ok(Some(self.make_text(service!(services::slice_text), &[text.bits, from, to])))
    }
}
