//! The last step of a chain: storing, updating, appending, or calling a built-in that changes its argument.

use super::places::Place;
use argot_syntax::ast::{BuiltinId, Operator};

use super::heap::{MAX_PARTS, Slot};
use super::reads::MAX_VIRTUAL_SIZE;
use super::symbolic::{EVERY, Hold, Layout, Real, Symbolic};
use super::{Reg, Step, Translator};
use crate::builtins::{self, Direct, Id as Builtin};
use crate::native::ir::{Class, Effect, Id, IntOp, Repr, Test, Width};
use crate::native::profile::Caution;
use crate::native::services::{self, Service, service};
use crate::value::shape::{Name, ShapeKind};
use crate::value::{Tag, Tags, array};

impl Translator {
    pub(super) fn store_field(&mut self, place: &mut Place, name: u32, from: Reg) -> Step {
        let name = self.name(name)?;
        self.copy_virtually(place, name)?;
        self.add_virtual_field(place, name);
        if self.enter_virtual(place, name) {
            if let Place::Register(root, _) = place
                && self.get(*root).size() + self.get(from).size() > MAX_VIRTUAL_SIZE
            {
                self.real_alone(from);
            }
            let (value, old) = (self.operand(from, self.is_last_use(from)), self.held(place));
            self.put(place, value);
            self.release(&old);
            return Ok(());
        }
        match self.unique_field(place, name)? {
            Some(slot) => self.replace(slot, from),
            None => {
                self.store_generally(place, service!(services::store_field), &[from], std::ptr::from_ref(name) as usize)
            }
        }
    }

    /// Gives a virtual Structure a field that it lacks.
    fn add_virtual_field(&mut self, place: &mut Place, name: &'static Name) {
        if let Symbolic::Virtual(mut it) = self.held(place)
            && let Layout::Record(shape) = it.layout
            && matches!(shape.kind, ShapeKind::Structure)
            && shape.slot_of(name.key).is_none()
            && shape.slots < MAX_PARTS
            && let Some(wider) = self.runtime.shapes.derive(shape.fields.iter().copied().chain([name]).collect())
        {
            it.layout = Layout::Record(wider);
            it.parts.push(self.unset().into());
            self.put(place, Symbolic::Virtual(it));
        }
    }

    pub(super) fn store_index(&mut self, place: &mut Place, index: Reg, from: Reg) -> Step {
        let (item, key) = (self.real_alone(from), self.real_alone(index));
        match self.settle_place(place)? {
            // A key that has been looked up already is not hashed again.
            Some((Tag::Map, map)) => {
                if self.looked_up.contains_key(&(map.bits, key.bits)) {
                    let map = self.make_unique(place, map);
                    if let Some(slot) = self.find(map, key) {
                        let is_found = self.test_with(Test::NotEqual, slot.address, 0);
                        self.either(is_found, |this| this.replace(slot, from).map(|()| this.consume(&[index])))?;
                    }
                }
                return self.store_generally(place, service!(services::store_entry), &[index, from], 0);
            }
            Some((kind, _)) if kind.is_array() && kind.item_tag().is_none_or(|tag| item.tags.has(tag)) => {
                if let Some((kind, slot)) = self.unique_item(place, index)? {
                    let Some(tag) = kind.item_tag() else { return self.replace(slot, from) };
                    let item = self.narrowed(from, tag.set())?;
                    self.store_item(kind, slot, item);
                    return Ok(());
                }
            }
            _ => {}
        }
        self.store_generally(place, service!(services::store_index), &[index, from], 0)
    }

    fn replace(&mut self, slot: Slot, from: Reg) -> Step {
        let tags = self.real_alone(from).tags;
        let old = self.load_replaced(slot, tags)?;
        let new = self.take(from, self.is_last_use(from));
        self.overwrite(slot, old, new);
        self.release(&old.into());
        Ok(())
    }

    pub(super) fn update_index(&mut self, place: &mut Place, operator: Operator, index: Reg, from: Reg) -> Step {
        match self.unique_item(place, index)? {
            Some((Tag::Mixed, slot)) => {
                // The site has seen what the item became, which may not be what it was.
                let is_wary = self.caution() != Caution::Hopeful && self.expected().is_within(Tags::NUMBER);
                let old = self.load_slot(slot, if is_wary { Tags::NUMBER } else { self.expected() }, Hold::Owned)?;
                return self.update(&mut Place::Slot(slot, old), operator, from);
            }
            Some((kind @ (Tag::Ints | Tag::Floats), slot)) => {
                let (old, right) = (self.load_item(kind, slot, Hold::Free)?, self.real_alone(from));
                let right = self.narrow(right, Tags::NUMBER)?;
                if let Some(new) = self.arithmetic(operator, old, right).filter(|new| new.tags.meets(old.tags)) {
                    let new = self.narrow(new, old.tags)?;
                    self.store_item(kind, slot, new);
                    return Ok(());
                }
            }
            _ => {}
        }
        self.store_generally(place, service!(services::update_index), &[index, from], operator as usize)
    }

    pub(super) fn update(&mut self, place: &mut Place, operator: Operator, from: Reg) -> Step {
        let (old, right) = (self.held_real(place), self.real_alone(from));
        if self.caution() == Caution::General {
        } else if old.tags.is_within(Tags::NUMBER) {
            let right = self.narrow(right, Tags::NUMBER)?;
            if let Some(new) = self.arithmetic(operator, old, right) {
                self.put(place, new);
                return Ok(());
            }
        } else if old.is(Tag::String) && operator == Operator::Add {
            let tail = self.narrow(right, Tag::String.set())?;
            self.own_place(place, old);
            let new = self.make_text(service!(services::append_text), &[old.bits, tail.bits]);
            self.put(place, new);
            self.consume(&[from]);
            return Ok(());
        }
        self.store_generally(place, service!(services::update), &[from], operator as usize)
    }

    pub(super) fn append(&mut self, place: &mut Place, from: Reg) -> Step {
        let (item, seen) = (self.real_alone(from), self.site().operands());
        let unboxed = (item.tags & (Tags::NUMBER | Tag::Bool.set())).iter().map(Tag::array_tag);
        let mut kinds =
            unboxed.chain([Tag::Mixed]).filter(|kind| seen.has(*kind) || item.tags.is_within(Tags::COUNTED));
        let kind = kinds
            .next()
            .filter(|_| kinds.next().is_none() || (item.tags.count() == 1 && self.caution() == Caution::Hopeful));
        let Some(kind) = kind.filter(|_| self.caution() != Caution::General) else {
            return self.store_generally(place, service!(services::append), &[from], 0);
        };
        self.narrow(item, kind.item_tag().map_or(EVERY, Tag::set))?;
        if self.held(place).is_empty_array() {
            let empty = self.new_virtual(Layout::Array(kind), Vec::new());
            self.put(place, empty);
        }
        let array = self.held_real(place);
        let array = self.narrow(array, Tags::ARRAY)?;
        let array = self.own_place(place, array);
        let (length, one) = (self.length(array), self.word(1));
        let longer = self.int(IntOp::Add, length, one);
        let is_ready = self.is_ready(array, kind, longer);
        let [bits] = self.choose(is_ready, |this, is_ready| {
            if is_ready {
                return [array.bits];
            }
            let bits = this.repair(service!(services::make_room), array, kind as i64);
            this.mend_slot(place, kind, bits);
            [bits]
        });
        let array = self.typed(kind, bits, Hold::Owned);
        self.rename(place, array);
        let (item, slot) = (self.take(from, self.is_last_use(from)), self.item_slot(kind, array, length));
        self.store_item(kind, slot, item);
        self.set_length(array, longer);
        Ok(())
    }

    /// Whether an Array is unshared, of a kind, and has room for so many items.
    fn is_ready(&mut self, array: Real, kind: Tag, length: Id) -> Id {
        let (shift, header) = (self.word(kind.item_shift().into()), self.word(array::ITEMS_OFFSET.into()));
        let allocated = self.load(array.bits, array::ALLOCATED_OFFSET, Width::Full, Class::FIXED);
        let bytes = self.int(IntOp::Subtract, allocated, header);
        let room = self.int(IntOp::ShiftRight, bytes, shift);
        let tests =
            [self.has_tags(array, kind.set()), self.is_unique(array), self.test(Test::LessOrEqual, length, room)];
        tests.into_iter().reduce(|all, next| self.int(IntOp::And, all, next)).unwrap_or(length)
    }

    pub(super) fn change_by(&mut self, place: &mut Place, id: BuiltinId, to: Reg, arguments: &[Reg]) -> Step {
        let builtin = builtins::get(id);
        if builtin.id == Builtin::Pop
            && let Some((kind, array)) = self.settle_place(place)?.filter(|(kind, _)| kind.is_array())
        {
            let (array, one) = (self.make_unique(place, array), self.word(1));
            let length = self.length(array);
            let last = self.int(IntOp::Subtract, length, one);
            self.check_index(last, length);
            let slot = self.item_slot(kind, array, last);
            let item = self.load_item(kind, slot, Hold::Owned)?;
            self.set_length(array, last);
            return self.finish(to, item, &[]);
        } else if let Direct::Draw(draw) = builtin.direct
            && self.caution() != Caution::General
        {
            return self.draw(place, Service(builtin.name, draw as usize), to);
        }
        let returned =
            self.change_generally(place, service!(services::builtin), arguments, std::ptr::from_ref(builtin) as usize);
        let result = self.receive(returned, to);
        self.finish(to, result, arguments)
    }

    /// Takes a Float from a random source.
    fn draw(&mut self, place: &mut Place, service: Service, to: Reg) -> Step {
        let source = self.held_real(place);
        let source = self.narrow(source, Tag::Opaque.set())?;
        let source = self.make_unique(place, source);
        let exit = self.exit(true);
        let drawn = self.invoke(service, Effect::Local, &[source.bits], Repr::Float);
        let is_drawn = self.test(Test::Equal, drawn, drawn);
        self.guard_to(is_drawn, exit);
        let drawn = self.scalar(Tag::Float, drawn);
        self.finish(to, drawn, &[])
    }

    fn store_generally(&mut self, place: &mut Place, service: Service, operands: &[Reg], word: usize) -> Step {
        let returned = self.change_generally(place, service, operands, word);
        self.accept(returned, Tag::Null.set());
        self.consume(operands);
        Ok(())
    }
}
