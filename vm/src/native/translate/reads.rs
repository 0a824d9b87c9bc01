//! Making collections, and reading from them: fields, items, captures and the steps of `For Each`.

use super::heap::{MAX_PARTS, Slot};
use super::symbolic::{Hold, Layout, Real, Symbolic, Virtual};
use super::{Reg, Step, Translator};
use crate::interpreter::Case;
use crate::native::ir::{Class, Effect, Id, IntOp, Repr, Test};
use crate::native::profile::Caution;
use crate::native::services::{self, service};
use crate::operations::items::Part;
use crate::value::{Tag, Tags, Value};

/// A virtual value that would be larger has its inner values put in the heap.
pub const MAX_VIRTUAL_SIZE: usize = 24;

impl Translator {
    pub(super) fn new_record(&mut self, to: Reg, first: Reg, count: usize) -> Step {
        match self.site().case.get() {
            Case::Shape(shape) if shape.slots != count => Err(self.leave(false)),
            Case::Shape(shape) if count > MAX_PARTS => {
                self.compute(service!(services::new_record), shape.address(), to, &first.range(count))
            }
            Case::Shape(shape) => self.gather(to, Layout::Record(shape), &first.range(count)),
            _ => Err(self.leave(false)),
        }
    }

    pub(super) fn new_array(&mut self, to: Reg, first: Reg, count: usize) -> Step {
        let items = first.range(count);
        let tags: Vec<Tags> = items.iter().map(|item| self.get(*item).tags()).collect();
        let may_be = |kind: &Tag| tags.iter().all(|tags| kind.item_tag().is_some_and(|item| tags.has(item)));
        match [Tag::Ints, Tag::Floats, Tag::Bools].into_iter().find(may_be) {
            None if count <= MAX_PARTS => self.gather(to, Layout::Array(Tag::Mixed), &items),
            Some(kind) if count <= MAX_PARTS && tags.iter().all(|tags| tags.count() == 1) => {
                self.gather(to, Layout::Array(kind), &items)
            }
            _ => {
                let reals = self.reals(&items);
                let returned = self.serve(service!(services::new_array), &reals, 0);
                let array = self.accept(returned, Tags::ARRAY);
                self.finish(to, array, &items)
            }
        }
    }

    fn gather(&mut self, to: Reg, layout: Layout, registers: &[Reg]) -> Step {
        if registers.iter().map(|register| self.get(*register).size()).sum::<usize>() > MAX_VIRTUAL_SIZE {
            self.reals(registers);
        }
        // One part may borrow from another, so all are made independent before any is taken.
        registers.iter().for_each(|register| self.detach(*register));
        let parts = registers.iter().map(|register| self.forget(*register)).collect();
        let value = self.new_virtual(layout, parts);
        self.finish(to, value, &[])
    }

    pub(super) fn new_virtual(&mut self, layout: Layout, parts: Vec<Symbolic>) -> Symbolic {
        self.virtuals += 1;
        Symbolic::Virtual(Virtual { layout, parts, origin: self.virtuals })
    }

    pub(super) fn capture(&mut self, to: Reg, index: usize) -> Step {
        let (function, closure) = (self.frame().profile.function, self.frame().base);
        let shape = function.closure_shape(self.runtime, function.code.captures as usize);
        if index >= shape.slots {
            return Err(self.leave(false));
        } else if self.get(closure).shape() != Some(shape) {
            let real = self.narrowed(closure, Tag::Closure.set())?;
            let is_own = self.has_shape(real, shape);
            self.guard(is_own);
            self.learn(real, Real { shape: Some(shape), ..real });
        }
        let value = self.part(closure, index, self.expected())?;
        self.finish(to, value, &[])
    }

    /// A part of a virtual value, or of a record whose shape is known.
    pub(super) fn part(&mut self, whole: Reg, index: usize, expected: Tags) -> Step<Symbolic> {
        match self.lent(whole) {
            Symbolic::Virtual(mut it) => match it.parts.swap_remove(index) {
                Symbolic::Real(part) if part.tags.meets(expected) => Ok(self.narrow(part, expected)?.into()),
                part => Ok(part),
            },
            Symbolic::Real(real) => {
                let shape = real.shape.expect("the caller knows the shape");
                Ok(self.read_part(real, shape, index, expected, real.hold)?.into())
            }
        }
    }

    pub(super) fn get_field(&mut self, to: Reg, from: Reg, name: u32) -> Step {
        let name = self.name(name)?;
        if let Some(index) = self.get(from).shape().and_then(|shape| shape.slot_of(name.key)) {
            let value = self.part(from, index, self.expected())?;
            return self.finish(to, value, &[from]);
        }
        self.get_object_field(to, from, name)?;
        let base = self.real(from);
        let Some((base, index)) = self.locate_field(base, name)? else {
            return self.compute(service!(services::get_field), std::ptr::from_ref(name) as usize, to, &[from]);
        };
        let slot = self.field_slot(base, index);
        let value = self.load_slot(slot, self.expected(), base.lends(from))?;
        self.finish(to, value, &[from])
    }

    pub(super) fn get_index(&mut self, to: Reg, from: Reg, index: Reg) -> Step {
        if let (Symbolic::Virtual(it), Symbolic::Real(at)) = (self.get(from), self.get(index))
            && let Some(at) = self.graph.value_of(at.bits).filter(|_| at.is(Tag::Int) && it.layout.tag().is_array())
            && (at as usize) < it.parts.len()
        {
            let value = self.part(from, at as usize, self.expected())?;
            return self.finish(to, value, &[from, index]);
        }
        let base = self.real(from);
        let value = match self.settle(base, true)? {
            Some((Tag::Map, map)) => {
                let key = self.real(index);
                self.existing_entry(map, key)
                    .map(|slot| self.load_slot(slot, self.expected(), map.lends(from)))
                    .transpose()?
            }
            Some((kind, base)) if self.is_sequence(kind) => {
                let index = self.narrowed(index, Tag::Int.set())?.bits;
                Some(self.item_at(kind, base, index, base.lends(from))?)
            }
            _ => None,
        };
        match value {
            Some(value) => self.finish(to, value, &[from, index]),
            None => self.compute(service!(services::get_index), 0, to, &[from, index]),
        }
    }

    /// Guards a key to be in a Map, if it is of a kind that has a quick way.
    pub(super) fn existing_entry(&mut self, map: Real, key: Real) -> Option<Slot> {
        let slot = self.find(map, key)?;
        let is_found = self.test_with(Test::NotEqual, slot.address, 0);
        self.guard(is_found);
        Some(slot)
    }

    fn is_sequence(&self, kind: Tag) -> bool {
        kind.is_array() || (kind == Tag::String && self.caution() == Caution::Hopeful)
    }

    fn item_at(&mut self, kind: Tag, sequence: Real, index: Id, hold: Hold) -> Step<Real> {
        if kind == Tag::String {
            let code = self.ascii_code(sequence, index);
            return Ok(self.ascii_character(code));
        }
        let known = self.known(sequence).zip(self.graph.value_of(index));
        if let Some(item) = known.and_then(|(array, index)| array.as_items()?.get(index as usize)) {
            return Ok(self.constant(&item));
        }
        let length = self.length(sequence);
        self.check_index(index, length);
        let slot = self.item_slot(kind, sequence, index);
        self.load_item(kind, slot, hold)
    }

    pub(super) fn has_more(&mut self, pair: Reg) -> Step {
        let (mut walked, position) = (self.real(pair), self.narrowed(pair.plus(1), Tag::Int.set())?);
        // The interpreter notes what it walks only if that is no Array.
        let others = self.site().operands();
        if self.caution() == Caution::General {
        } else if walked.tags.meets(Tags::ARRAY) {
            walked =
                if others.is_empty() { self.narrow(walked, Tags::ARRAY)? } else { self.split(walked, Tags::ARRAY)? };
        } else if (others == Tag::String.set() || others == Tag::Map.set()) && walked.tags.count() > 1 {
            walked = self.narrow(walked, others)?;
        }
        let has_more = if walked.tags.is_within(Tags::ARRAY) || walked.is(Tag::String) {
            let length = if walked.is(Tag::String) { self.text_size(walked) } else { self.length(walked) };
            self.test(Test::Below, position.bits, length)
        } else if walked.is(Tag::Map) {
            let after =
                self.invoke(service!(services::seek_entry), Effect::Pure, &[walked.bits, position.bits], Repr::Word);
            let before = self.word(-1);
            let found = self.int(IntOp::Add, after, before);
            self.finish(pair.plus(1), Real { bits: found, ..position }, &[])?;
            self.at_least(found, 0)
        } else {
            let returned = self.serve(service!(services::seek), &[walked, position], 0);
            let found = self.accept(returned, Tag::Int.set());
            self.finish(pair.plus(1), found, &[])?;
            self.at_least(found.bits, 0)
        };
        self.jump_if(has_more, &[])
    }

    pub(super) fn next_item(&mut self, to: Reg, pair: Reg, part: u32) -> Step {
        let (walked, position) = (self.real(pair), self.narrowed(pair.plus(1), Tag::Int.set())?);
        let part = Part::ALL[part as usize % Part::ALL.len()];
        let item = match self.settle(walked, true)? {
            Some((kind, _)) if self.is_sequence(kind) && part == Part::Key => position,
            Some((kind, walked)) if self.is_sequence(kind) => {
                self.item_at(kind, walked, position.bits, walked.lends(pair))?
            }
            Some((Tag::Map, map)) => {
                let service =
                    if part == Part::Value { service!(services::value_at) } else { service!(services::key_at) };
                let address = self.invoke(service, Effect::Pure, &[map.bits, position.bits], Repr::Word);
                let is_found = self.test_with(Test::NotEqual, address, 0);
                self.guard(is_found);
                self.load_slot(Slot { address, offset: 0, class: Class::ENTRIES }, self.expected(), map.lends(pair))?
            }
            _ => {
                let walked = self.real(pair);
                let returned = self.serve(service!(services::item), &[walked, position], part as usize);
                // The service has found an entry there, so this cannot wrap. An exit from here on resumes after it.
                self.advance(pair, position, part)?;
                let item = self.receive(returned, to);
                return self.finish(to, item, &[]);
            }
        };
        self.advance(pair, position, part)?;
        self.finish(to, item, &[])
    }

    fn advance(&mut self, pair: Reg, position: Real, part: Part) -> Step {
        let step = self.constant(&Value::int((part != Part::Key).into()));
        let next = Real { bits: self.int(IntOp::Add, position.bits, step.bits), hold: Hold::Free, ..position };
        self.state.registers[pair.plus(1).0] = next.into();
        Ok(())
    }
}
