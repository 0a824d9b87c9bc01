//! Changes to places. A chain walks from its root, through virtual values and then through the heap, and makes each
//! object on the way unshared. Copying is invisible, so a guard may run the chain again from its start.

use argot_syntax::ast::{BuiltinId, Operator};

use super::heap::Slot;
use super::reads::MAX_VIRTUAL_SIZE;
use super::symbolic::{EVERY, Hold, Layout, Real, Symbolic};
use super::{Reg, Step, Translator};
use crate::bytecode::{Op, Operand};
use crate::native::ir::{Class, Id};
use crate::native::profile::Caution;
use crate::native::services::{self, Service, service};
use crate::value::shape::Name;
use crate::value::{Tag, Tags, Value};

pub enum Place {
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
    pub(super) fn copy_virtually(&mut self, place: &mut Place, name: &Name) -> Step {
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

    pub(super) fn enter_virtual(&mut self, place: &mut Place, name: &Name) -> bool {
        let held = self.held(place);
        let index = held.as_virtual().and(held.shape()).and_then(|shape| shape.slot_of(name.key));
        if let (Place::Register(_, path), Some(index)) = (place, index) {
            path.push(index);
        }
        index.is_some()
    }

    pub(super) fn unique_field(&mut self, place: &mut Place, name: &Name) -> Step<Option<Slot>> {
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
    pub(super) fn unique_item(&mut self, place: &mut Place, index: Reg) -> Step<Option<(Tag, Slot)>> {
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

    pub(super) fn settle_place(&mut self, place: &mut Place) -> Step<Option<(Tag, Real)>> {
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

    /// Calls a service that changes the value of a place.
    pub(super) fn change_generally(
        &mut self,
        place: &mut Place,
        service: Service,
        operands: &[Reg],
        word: usize,
    ) -> [Id; 2] {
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
    pub(super) fn make_unique(&mut self, place: &mut Place, object: Real) -> Real {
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
    pub(super) fn mend_slot(&mut self, place: &Place, tag: Tag, bits: Id) {
        if let Place::Slot(slot, old) = *place {
            let new = self.typed(tag, bits, Hold::Owned);
            self.overwrite(slot, old, new);
        }
    }

    /// Records what a place already holds.
    pub(super) fn rename(&mut self, place: &mut Place, value: Real) {
        match place {
            Place::Slot(_, held) | Place::Item(held) => *held = value,
            Place::Register(..) => self.put(place, value),
        }
    }

    /// Gives a place a reference to its value, of which `real` tells the most that is known.
    pub(super) fn own_place(&mut self, place: &mut Place, real: Real) -> Real {
        let owned = self.own(real);
        self.rename(place, owned);
        owned
    }

    pub(super) fn held(&self, place: &Place) -> Symbolic {
        match place {
            Place::Slot(_, held) | Place::Item(held) => (*held).into(),
            Place::Register(root, path) => path
                .iter()
                .fold(self.get(*root), |value, index| value.as_virtual().map_or(value, |it| &it.parts[*index]))
                .clone(),
        }
    }

    pub(super) fn held_real(&mut self, place: &mut Place) -> Real {
        let real = self.make_real(self.held(place));
        self.rename(place, real);
        real
    }

    /// Replaces the value of a place, which is not released. Only a register can take a virtual value.
    pub(super) fn put(&mut self, place: &mut Place, value: impl Into<Symbolic>) {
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
