//! Changes to places. A chain walks from its root, through virtual values and then through the heap, and makes each
//! object on the way unshared. Copying is invisible, so a guard may run the chain again from its start.

use argot_syntax::ast::{BuiltinId, Operator};

use super::heap::{MAX_PARTS, Slot};
use super::reads::MAX_VIRTUAL_SIZE;
use super::symbolic::{EVERY, Hold, Layout, Real, Symbolic};
use super::{Reg, Step, Translator};
use crate::builtins::{self, Id as Builtin};
use crate::bytecode::{Op, Operand};
use crate::native::ir::{Class, Id, IntOp, Test, Width};
use crate::native::profile::Caution;
use crate::native::services::{self, Service, service};
use crate::value::shape::{Name, ShapeKind};
use crate::value::{Tag, Tags, Value, array};

enum Place {
    /// A register, or a part within its virtual value.
    Register(Reg, Vec<usize>),
    /// A slot in an unshared object, and the value that it owns.
    Slot(Slot, Real),
    /// A copy of an unboxed item, which has nothing inside it to change.
    Item(Real),
}

impl Translator {
    /// Translates a whole chain, or an instruction that is one in itself.
    pub(super) fn change(&mut self, root: Reg) -> Step {
        let (base, last) = (self.frame().base, self.frame().profile.instruction(self.frame().at.last));
        let reg = |register: u32| base.plus(register as usize);
        if self.get(root).as_virtual().is_none() {
            last.kinds()
                .filter(|(kind, _)| *kind == Operand::Read)
                .for_each(|(_, register)| _ = self.real(reg(register)));
        }
        self.detach(root);
        let place = &mut Place::Register(root, Vec::new());
        loop {
            let instruction = self.current()?;
            let [a, b, c, d, ..] = instruction.operands;
            match instruction.op {
                Op::Place => {}
                Op::EnterField => self.enter_field(place, a)?,
                Op::EnterIndex => self.enter_index(place, reg(a))?,
                Op::SetField => return self.store_field(place, b, reg(c)),
                Op::StoreField => return self.store_field(place, a, reg(b)),
                Op::SetIndex => return self.store_index(place, reg(b), reg(c)),
                Op::StoreIndex => return self.store_index(place, reg(a), reg(b)),
                Op::Append => return self.append(place, reg(b)),
                Op::AppendPlace => return self.append(place, reg(a)),
                Op::UpdateField => {
                    self.enter_field(place, a)?;
                    return self.update(place, Operator::ALL[c as usize], reg(b));
                }
                Op::UpdateIndex => return self.update_index(place, Operator::ALL[c as usize], reg(a), reg(b)),
                Op::ChangePlace => return self.change_by(place, BuiltinId(d), reg(a), &reg(b).range(c as usize)),
                Op::TakePlace => {
                    let (value, null) = (self.held(place), self.constant(&Value::NULL));
                    if value.tags().meets(Tags::COUNTED) {
                        self.put(place, null);
                    }
                    return self.finish(reg(a), value, &[]);
                }
                _ => {
                    let mut value = self.held(place);
                    value.change_leaves(&mut |leaf| leaf.hold = leaf.lends(root));
                    return self.finish(reg(a), value, &[]);
                }
            }
            self.frame_mut().at.line += 1;
        }
    }

    fn enter_field(&mut self, place: &mut Place, name: u32) -> Step {
        let name = self.name(name)?;
        self.copy_virtually(place, name)?;
        if self.enter_virtual(place, name) {
            if let Symbolic::Real(part) = self.held(place)
                && part.tags.meets(self.expected())
            {
                self.narrow(part, self.expected())?;
            }
            return Ok(());
        }
        let slot = match self.unique_field(place, name)? {
            Some(slot) => slot,
            None => {
                self.enter_generally(place, service!(services::enter_field), &[], std::ptr::from_ref(name) as usize)
            }
        };
        *place = Place::Slot(slot, self.load_slot(slot, self.expected(), Hold::Owned)?);
        Ok(())
    }

    /// A small record that a register only borrows must be copied to be changed, and the copy can be virtual.
    fn copy_virtually(&mut self, place: &mut Place, name: &Name) -> Step {
        if let (Place::Register(root, _), Symbolic::Real(record)) = (&*place, self.held(place))
            && record.hold != Hold::Owned
            && let Some((record, _)) = self.locate_field(record, name)?
            && let Some(shape) =
                record.shape.filter(|shape| self.get(*root).size() + shape.slots <= MAX_VIRTUAL_SIZE / 2)
        {
            let part = |index| self.read_part(record, shape, index, EVERY, record.hold).map(Symbolic::Real);
            let parts = (0..shape.slots).map(part).collect::<Step<_>>()?;
            let copy = self.new_virtual(Layout::Record(shape), parts);
            self.put(place, copy);
        }
        Ok(())
    }

    fn enter_virtual(&mut self, place: &mut Place, name: &Name) -> bool {
        let held = self.held(place);
        let index = held.as_virtual().and(held.shape()).and_then(|shape| shape.slot_of(name.key));
        if let (Place::Register(_, path), Some(index)) = (place, index) {
            path.push(index);
        }
        index.is_some()
    }

    fn unique_field(&mut self, place: &mut Place, name: &Name) -> Step<Option<Slot>> {
        let base = self.held_real(place);
        let Some((base, index)) = self.locate_field(base, name)? else { return Ok(None) };
        let base = self.make_unique(place, base);
        Ok(Some(self.field_slot(base, index)))
    }

    fn enter_index(&mut self, place: &mut Place, index: Reg) -> Step {
        *place = match self.unique_item(place, index)? {
            Some((kind, slot)) if kind != Tag::Mixed => Place::Item(self.load_item(kind, slot, Hold::Free)?),
            found => {
                let slot = found.map_or_else(
                    || self.enter_generally(place, service!(services::enter_index), &[index], 0),
                    |it| it.1,
                );
                Place::Slot(slot, self.load_slot(slot, self.expected(), Hold::Owned)?)
            }
        };
        Ok(())
    }

    /// Where an existing item lies, and the kind of Array that stores items so.
    fn unique_item(&mut self, place: &mut Place, index: Reg) -> Step<Option<(Tag, Slot)>> {
        Ok(match self.settle_place(place)? {
            Some((Tag::Map, map)) => {
                let (map, key) = (self.make_unique(place, map), self.real_alone(index));
                self.existing_entry(map, key).map(|slot| (Tag::Mixed, slot))
            }
            Some((kind, array)) if kind.is_array() => {
                let index = self.real_alone(index);
                let (index, array) = (self.narrow(index, Tag::Int.set())?.bits, self.make_unique(place, array));
                let length = self.length(array);
                self.check_index(index, length);
                Some((kind, self.item_slot(kind, array, index)))
            }
            _ => None,
        })
    }

    fn settle_place(&mut self, place: &mut Place) -> Step<Option<(Tag, Real)>> {
        let base = self.held_real(place);
        let settled = self.settle(base, matches!(place, Place::Register(..)))?;
        if let (Place::Slot(_, held), Some((_, narrow))) = (place, settled) {
            *held = narrow;
        }
        Ok(settled)
    }

    fn enter_generally(&mut self, place: &mut Place, service: Service, operands: &[Reg], word: usize) -> Slot {
        let returned = self.change_generally(place, service, operands, word);
        Slot { address: self.accept(returned, Tag::Int.set()).bits, offset: 0, class: Class::SLOTS }
    }

    fn store_field(&mut self, place: &mut Place, name: u32, from: Reg) -> Step {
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

    fn store_index(&mut self, place: &mut Place, index: Reg, from: Reg) -> Step {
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

    fn update_index(&mut self, place: &mut Place, operator: Operator, index: Reg, from: Reg) -> Step {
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

    fn update(&mut self, place: &mut Place, operator: Operator, from: Reg) -> Step {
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

    fn append(&mut self, place: &mut Place, from: Reg) -> Step {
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

    fn change_by(&mut self, place: &mut Place, id: BuiltinId, to: Reg, arguments: &[Reg]) -> Step {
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
        }
        let returned =
            self.change_generally(place, service!(services::builtin), arguments, std::ptr::from_ref(builtin) as usize);
        let result = self.receive(returned, to);
        self.finish(to, result, arguments)
    }

    fn store_generally(&mut self, place: &mut Place, service: Service, operands: &[Reg], word: usize) -> Step {
        let returned = self.change_generally(place, service, operands, word);
        self.accept(returned, Tag::Null.set());
        self.consume(operands);
        Ok(())
    }

    /// Calls a service that changes the value of a place.
    fn change_generally(&mut self, place: &mut Place, service: Service, operands: &[Reg], word: usize) -> [Id; 2] {
        let target = self.held_real(place);
        let mut reals = vec![self.own_place(place, target)];
        reals.extend(operands.iter().map(|register| self.real_alone(*register)));
        let returned = self.serve(service, &reals, word);
        // Only an operator can make a value another type.
        let tags = match target.tags {
            _ if service.1 == service!(services::update).1 => EVERY,
            tags if tags.meets(Tags::ARRAY) => tags | Tags::ARRAY,
            tags => tags,
        };
        let changed = self.unstage(0, tags);
        self.put(place, changed);
        returned
    }

    /// Makes the object of a place ours alone: by a guard, or by copying it where the interpreter has had to.
    fn make_unique(&mut self, place: &mut Place, object: Real) -> Real {
        let object = self.own_place(place, object);
        let is_unique = self.is_unique(object);
        if !self.site().has_copied() || (self.loops.is_steady && self.caution() == Caution::Hopeful) {
            self.guard(is_unique);
            return object;
        }
        self.loops.may_copy = true;
        let [bits] = self.choose(is_unique, |this, is_unique| {
            if is_unique {
                return [object.bits];
            }
            let bits = this.repair(service!(services::unshare), object, 0);
            object.tags.only().into_iter().for_each(|tag| this.mend_slot(place, tag, bits));
            [bits]
        });
        self.rename(place, Real { bits, ..object });
        Real { bits, ..object }
    }

    /// Stores an object's new address, if its place is in the heap.
    fn mend_slot(&mut self, place: &Place, tag: Tag, bits: Id) {
        if let Place::Slot(slot, old) = *place {
            let new = self.typed(tag, bits, Hold::Owned);
            self.overwrite(slot, old, new);
        }
    }

    /// Records what a place already holds.
    fn rename(&mut self, place: &mut Place, value: Real) {
        match place {
            Place::Slot(_, held) | Place::Item(held) => *held = value,
            Place::Register(..) => self.put(place, value),
        }
    }

    /// Gives a place a reference to its value, of which `real` tells the most that is known.
    fn own_place(&mut self, place: &mut Place, real: Real) -> Real {
        let owned = self.own(real);
        self.rename(place, owned);
        owned
    }

    fn held(&self, place: &Place) -> Symbolic {
        match place {
            Place::Slot(_, held) | Place::Item(held) => (*held).into(),
            Place::Register(root, path) => path
                .iter()
                .fold(self.get(*root), |value, index| value.as_virtual().map_or(value, |it| &it.parts[*index]))
                .clone(),
        }
    }

    fn held_real(&mut self, place: &mut Place) -> Real {
        let real = self.make_real(self.held(place));
        self.rename(place, real);
        real
    }

    /// Replaces the value of a place, which is not released. Only a register can take a virtual value.
    fn put(&mut self, place: &mut Place, value: impl Into<Symbolic>) {
        match (place, value.into()) {
            (Place::Register(root, path), value) => {
                let part = |whole, index: &usize| -> &mut Symbolic {
                    let &mut Symbolic::Virtual(ref mut it) = whole else {
                        unreachable!("a path leads through virtual values")
                    };
                    &mut it.parts[*index]
                };
                *path.iter().fold(&mut self.state.registers[root.0], part) = value;
            }
            (Place::Slot(slot, held), value) => {
                let new = self.make_real(value);
                self.overwrite(*slot, std::mem::replace(held, new), new);
            }
            (Place::Item(held), value) => *held = self.make_real(value),
        }
    }
}
