//! The layouts of objects, as loads and stores.

use super::emit::repr_of;
use super::symbolic::{EVERY, Hold, Layout, Real, Symbolic, Virtual};
use super::{Step, Translator};
use crate::interpreter::Case;
use crate::native::ir::{Access, Class, Effect, Id, Op, Repr, Test, Width};
use crate::native::profile::Caution;
use crate::native::services::{self, service};
use crate::value::shape::{Name, Shape};
use crate::value::{BITS_OFFSET, COUNT_OFFSET, Tag, Tags, VALUE_BYTES, array, heap, record, string};

/// The most parts of a record or an Array that machine code allocates itself.
pub const MAX_PARTS: usize = (heap::MAX_SMALL_BYTES - array::ITEMS_OFFSET as usize) / VALUE_BYTES as usize;

/// Where a value, or an unboxed item, lies.
#[derive(Clone, Copy)]
pub struct Slot {
    pub address: Id,
    pub offset: i32,
    pub class: Class,
}

impl Slot {
    /// One of the registers that the code was entered with.
    pub fn of_argument(arguments: Id, register: usize) -> Slot {
        Slot { address: arguments, offset: register as i32 * VALUE_BYTES, class: Class::FIXED }
    }
}

/// Where a field lies in a record whose shape has been checked.
#[derive(Clone, Copy)]
pub struct FieldIndex(Id, Class);

impl Translator {
    pub(super) fn load(&mut self, address: Id, offset: i32, width: Width, class: Class) -> Id {
        self.emit(Op::Load(Access { offset, width, class }), &[address], Repr::Word)
    }

    /// Loads a value, and guards its tag.
    pub(super) fn load_slot(&mut self, slot: Slot, expected: Tags, hold: Hold) -> Step<Real> {
        let tag = self.load(slot.address, slot.offset, Width::Half, slot.class.tags());
        let condition = self.has_tags(self.unknown([tag, tag], hold), expected);
        self.guard(condition);
        let bits = self.emit(Op::Load(payload(slot)), &[slot.address], repr_of(expected));
        Ok(self.retagged(self.unknown([tag, bits], hold), expected))
    }

    pub(super) fn store_tag(&mut self, slot: Slot, tag: Id) {
        let access = Access { offset: slot.offset, width: Width::Half, class: slot.class.tags() };
        self.emit(Op::Store(access), &[slot.address, tag], Repr::Nothing);
    }

    pub(super) fn store_payload(&mut self, slot: Slot, value: Real) {
        if value.has_payload() {
            self.emit(Op::Store(payload(slot)), &[slot.address, value.bits], Repr::Nothing);
        }
    }

    /// Stores into a slot that holds no reference.
    pub(super) fn store_slot(&mut self, slot: Slot, value: Real) {
        self.store_tag(slot, value.tag);
        self.store_payload(slot, value);
    }

    /// Stores over a value, which is not released.
    pub(super) fn overwrite(&mut self, slot: Slot, old: Real, new: Real) {
        if old.tag != new.tag {
            self.store_tag(slot, new.tag);
        }
        self.store_payload(slot, new);
    }

    pub(super) fn is_unique(&mut self, real: Real) -> Id {
        let count = self.load(real.bits, COUNT_OFFSET, Width::Full, Class::counts(real.tags));
        self.test_with(Test::Equal, count, 1)
    }

    pub(super) fn length(&mut self, array: Real) -> Id {
        match self.known(array).and_then(|array| array.array_length()) {
            Some(length) => self.word(length as i64),
            None => self.load(array.bits, array::LENGTH_OFFSET, Width::Full, Class::lengths(array.tags)),
        }
    }

    pub(super) fn set_length(&mut self, array: Real, length: Id) {
        let access = Access { offset: array::LENGTH_OFFSET, width: Width::Full, class: Class::lengths(array.tags) };
        self.emit(Op::Store(access), &[array.bits, length], Repr::Nothing);
    }

    pub(super) fn check_index(&mut self, index: Id, length: Id) {
        let is_within = self.test(Test::Below, index, length);
        self.guard(is_within);
    }

    pub(super) fn item_slot(&mut self, kind: Tag, array: Real, index: Id) -> Slot {
        self.element(array.bits, array::ITEMS_OFFSET, index, kind.item_shift(), Class::items(kind))
    }

    pub(super) fn load_item(&mut self, kind: Tag, slot: Slot, hold: Hold) -> Step<Real> {
        let Some(tag) = kind.item_tag() else { return self.load_slot(slot, self.expected(), hold) };
        let bits = self.emit(Op::Load(unboxed(kind, slot)), &[slot.address], repr_of(tag.set()));
        Ok(self.scalar(tag, bits))
    }

    /// Stores an item that suits the kind of Array, where there is no reference.
    pub(super) fn store_item(&mut self, kind: Tag, slot: Slot, item: Real) {
        if kind == Tag::Mixed {
            return self.store_slot(slot, item);
        }
        self.emit(Op::Store(unboxed(kind, slot)), &[slot.address, item.bits], Repr::Nothing);
    }

    pub(super) fn text_size(&mut self, text: Real) -> Id {
        self.text_measure(text, string::SIZE_OFFSET, |text| text.size())
    }

    pub(super) fn text_bytes(&mut self, text: Real) -> Id {
        self.text_measure(text, string::LENGTH_OFFSET, |text| text.as_str().len())
    }

    fn text_measure(&mut self, text: Real, offset: i32, measure: fn(string::Text<'_>) -> usize) -> Id {
        match self.known(text).and_then(|text| text.as_text().map(measure)) {
            Some(value) => self.word(value as i64),
            None => self.load(text.bits, offset, Width::Half, Class::FIXED),
        }
    }

    /// A code point of a String, which is guarded to be ASCII.
    pub(super) fn ascii_code(&mut self, text: Real, index: Id) -> Id {
        let (size, bytes) = (self.text_size(text), self.text_bytes(text));
        let is_ascii = self.test(Test::Equal, size, bytes);
        self.guard(is_ascii);
        self.check_index(index, size);
        let slot = self.element(text.bits, string::TEXT_OFFSET, index, 0, Class::FIXED);
        self.load(slot.address, slot.offset, Width::Byte, Class::FIXED)
    }

    pub(super) fn ascii_character(&mut self, code: Id) -> Real {
        let table = self.address(self.runtime.characters.as_ptr());
        let slot = self.element(table, 0, code, VALUE_BYTES.ilog2(), Class::FIXED);
        let bits = self.emit(Op::Load(payload(slot)), &[slot.address], Repr::Word);
        self.characters.insert(bits, code);
        self.typed(Tag::String, bits, Hold::Free)
    }

    /// The address of a key's value in a Map, or 0, if the key is of a kind that has a quick way.
    pub(super) fn find(&mut self, map: Real, key: Real) -> Option<Slot> {
        let service = match key.tags.only()? {
            Tag::Int => service!(services::find_int),
            Tag::String => service!(services::find_text),
            _ => return None,
        };
        let merged = *self.looked_up.entry((map.bits, key.bits)).or_default();
        let address = merged.unwrap_or_else(|| self.invoke(service, Effect::Pure, &[map.bits, key.bits], Repr::Word));
        Some(Slot { address, offset: 0, class: Class::ENTRIES })
    }

    pub(super) fn shape_of(&mut self, record: Real) -> Id {
        match record.shape {
            Some(shape) => self.address(shape),
            None => self.load(record.bits, record::SHAPE_OFFSET, Width::Full, Class::FIXED),
        }
    }

    /// Guards a value to be a record with a field, as the site has seen it, unless the general operation should serve.
    pub(super) fn locate_field(&mut self, base: Real, name: &Name) -> Step<Option<(Real, FieldIndex)>> {
        let cases = match Symbolic::from(base).shape().filter(|_| base.is(Tag::Record)) {
            _ if self.caution() == Caution::General => return Ok(None),
            Some(shape) => shape.slot_of(name.key).map(|slot| Case::Field(shape, slot)).into_iter().collect(),
            None if self.site().is_irregular() => return Ok(None),
            None => self.runtime.caches.cases(self.site()),
        };
        let field = |case: &Case| if let Case::Field(shape, slot) = *case { Some((shape, slot)) } else { None };
        let cases: Vec<_> = cases.iter().filter_map(field).collect();
        if cases.is_empty() {
            return Ok(None);
        }
        let mut base = self.narrow(base, Tag::Record.set())?;
        let (actual, mut index, mut class) = (self.shape_of(base), self.word(-1), Class::FIXED);
        for &(shape, slot) in &cases {
            let (is_it, position) =
                (self.test_with(Test::Equal, actual, shape.address() as i64), self.word(slot as i64));
            class = class | self.field_class(shape, slot);
            if cases.len() == 1 {
                self.guard(is_it);
                base = self.learn(base, Real { shape: Some(shape), ..base });
                return Ok(Some((base, FieldIndex(position, class))));
            }
            index = self.select(is_it, position, index);
        }
        let is_found = self.at_least(index, 0);
        self.guard(is_found);
        let is_uniform = cases.iter().all(|(_, slot)| *slot == cases[0].1);
        Ok(Some((base, FieldIndex(if is_uniform { self.word(cases[0].1 as i64) } else { index }, class))))
    }

    pub(super) fn field_slot(&mut self, record: Real, FieldIndex(index, class): FieldIndex) -> Slot {
        self.element(record.bits, record::SLOTS_OFFSET, index, VALUE_BYTES.ilog2(), class)
    }

    /// A part of a record or a closure whose shape is known.
    pub(super) fn read_part(
        &mut self,
        record: Real,
        shape: &'static Shape,
        index: usize,
        expected: Tags,
        hold: Hold,
    ) -> Step<Real> {
        let constant = self.known(record);
        if let Some(part) = constant.as_ref().and_then(|it| it.as_record().or(it.as_closure())?.slots().get(index)) {
            return Ok(self.constant(part));
        }
        let slot = self.part_slot(record.bits, shape, index);
        self.load_slot(slot, expected, hold)
    }

    /// Puts a value in the heap if it is virtual. The object takes over the references of its parts.
    pub(super) fn make_real(&mut self, value: Symbolic) -> Real {
        let Virtual { layout, parts, .. } = match value {
            Symbolic::Real(real) => return real,
            Symbolic::Virtual(it) => it,
        };
        let own = |part| {
            let real = self.make_real(part);
            self.own(real)
        };
        let parts: Vec<Real> = parts.into_iter().map(own).collect();
        let (bytes, header, shape) = match layout {
            Layout::Record(shape) => (
                record::allocation(parts.len()),
                vec![(record::SHAPE_OFFSET, shape.address(), Class::FIXED)],
                Some(shape),
            ),
            Layout::Array(kind) => {
                let bytes = if parts.is_empty() { array::EMPTY_BYTES } else { array::allocation(kind, parts.len()) };
                let length = (array::LENGTH_OFFSET, parts.len(), Class::lengths(kind.set()));
                (bytes, vec![length, (array::ALLOCATED_OFFSET, bytes, Class::FIXED)], None)
            }
        };
        let list = self.word(heap::free_list_address(bytes) as i64);
        let object = self.emit(Op::Allocate(bytes as u32), &[list], Repr::Word);
        let real = Real { shape, ..self.typed(layout.tag(), object, Hold::Owned) };
        let first_store = self.graph.blocks[self.block].body.len();
        for (offset, value, class) in [(COUNT_OFFSET, 1, Class::counts(real.tags))].into_iter().chain(header) {
            let value = self.word(value as i64);
            self.emit(Op::Store(Access { offset, width: Width::Full, class }), &[object, value], Repr::Nothing);
        }
        for (index, part) in parts.into_iter().enumerate() {
            let position = self.word(index as i64);
            let (kind, slot) = match layout {
                Layout::Record(shape) => (Tag::Mixed, self.part_slot(object, shape, index)),
                Layout::Array(kind) => (kind, self.item_slot(kind, real, position)),
            };
            self.store_item(kind, slot, part);
        }
        for id in &self.graph.blocks[self.block].body[first_store..] {
            if let Op::Store(access) = self.graph.nodes[*id].op {
                self.graph.nodes[*id].op = Op::Initialise(access);
            }
        }
        real
    }

    fn part_slot(&mut self, address: Id, shape: &'static Shape, index: usize) -> Slot {
        let class = if shape.function().is_some() { Class::FIXED } else { self.field_class(shape, index) };
        Slot { address, offset: record::SLOTS_OFFSET + index as i32 * VALUE_BYTES, class }
    }

    fn field_class(&mut self, shape: &Shape, slot: usize) -> Class {
        let next = Class::field(self.field_classes.len());
        *self.field_classes.entry((shape.address(), slot)).or_insert(next)
    }

    fn element(&mut self, object: Id, offset: i32, index: Id, shift: u32, class: Class) -> Slot {
        match self.graph.value_of(index).filter(|index| (0..1 << 20).contains(index)) {
            Some(index) => Slot { address: object, offset: offset + ((index as i32) << shift), class },
            None => Slot { address: self.emit(Op::Element(shift), &[object, index], Repr::Word), offset, class },
        }
    }

    /// The value in a slot that is about to be replaced by one with these tags.
    pub(super) fn load_replaced(&mut self, slot: Slot, by: Tags) -> Step<Real> {
        let is_like_for_like =
            by.count() == 1 && by.is_within(Tags::NUMBER | Tag::Bool.set()) && self.caution() == Caution::Hopeful;
        self.load_slot(slot, if is_like_for_like { by } else { EVERY }, Hold::Owned)
    }
}

fn payload(slot: Slot) -> Access {
    Access { offset: slot.offset + BITS_OFFSET, width: Width::Full, class: slot.class }
}

fn unboxed(kind: Tag, slot: Slot) -> Access {
    Access { offset: slot.offset, width: if kind == Tag::Bools { Width::Byte } else { Width::Full }, class: slot.class }
}
