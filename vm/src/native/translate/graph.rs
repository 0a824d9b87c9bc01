//! Reads of an object's fields and remembered results. One that is up to date is a few loads, which only a call that
//! may run scripts can disturb, so a loop without such calls does them once.

use super::calls::Call;
use super::symbolic::{Hold, Real, Symbolic};
use super::{Reg, Step, Translator};
use crate::graph::{Class as ObjectClass, MEMBERS_SLOT, Member, layout};
use crate::native::ir::{Access, Class, Id, IntOp, Op, Repr, Test, Width};
use crate::native::profile::Caution;
use crate::native::services::{self, service};
use crate::value::shape::{Name, Shape};
use crate::value::{BITS_OFFSET, Tags, VALUE_BYTES, Value, record};

impl Translator {
    /// Completes `X.Name` if X is an object, or has been seen to be.
    pub(super) fn get_object_field(&mut self, to: Reg, from: Reg, name: &'static Name) -> Step {
        let seen = self.get(from).shape().or_else(|| self.site().case.get().shape());
        if seen.and_then(Shape::class).is_none() {
            return Ok(());
        }
        self.for_each_shape(from, |this, shape| {
            if let Some(field) = shape.class().and_then(|class| class.field(name.key)) {
                this.read_node(field, to, &[from])?;
            }
            this.compute(service!(services::get_field), std::ptr::from_ref(name) as usize, to, &[from])
        })
    }

    /// Completes `X.Name(...)` on an object of a known Class. It goes on if that has no such method.
    pub(super) fn call_remembered(&mut self, class: &ObjectClass, name: &Name, call: Call) -> Step {
        let Some(method) = class.method(name.key).filter(|_| call.in_out == 0) else { return Ok(()) };
        self.read_node(method, call.to, &call.arguments())?;
        self.compute(service!(services::remembered), std::ptr::from_ref(method) as usize, call.to, &call.arguments())?;
        Err(self.fall_through())
    }

    /// Completes the read where the node is up to date, and goes on where it is not.
    fn read_node(&mut self, member: &Member, to: Reg, operands: &[Reg]) -> Step {
        // An argument that is not in the heap yet cannot be the very one that a node has.
        let real = |register: &Reg| if let Symbolic::Real(real) = self.get(*register) { Some(*real) } else { None };
        let (Some(slot), Some(reals)) = (member.slot, operands.iter().map(real).collect::<Option<Vec<_>>>()) else {
            return Ok(());
        };
        let (object, arguments) = (reals[0], &reals[1..]);
        if arguments.len() > layout::SURE_ARGUMENTS {
            return Ok(());
        }
        let shortcut = &self.runtime.graph.shortcut;
        let first_slot = record::SLOTS_OFFSET + MEMBERS_SLOT as i32 * VALUE_BYTES + BITS_OFFSET;
        let first = self.load(object.bits, first_slot, Width::Full, Class::FIXED);
        let members = self.table_item(shortcut.members.as_ptr(), first, size_of::<u32>().ilog2());
        let slot = (slot as usize + usize::from(!arguments.is_empty())) * size_of::<u32>();
        let id = self.load(members, slot as i32, Width::Half, Class::CALLEES);
        let node = self.table_item(shortcut.nodes.as_ptr(), id, layout::SHIFT);
        let (tag, expected) =
            (self.load(node, layout::VALUE, Width::Half, Class::CALLEES), self.expected() & Tags::ANY);
        let mut conditions = self.is_current(node).to_vec();
        conditions.push(self.has_tags(self.unknown([tag, tag], Hold::Free), expected));
        conditions.extend(self.has_arguments(node, arguments));
        let take = |this: &mut Self| {
            let access = Access { offset: layout::VALUE + BITS_OFFSET, width: Width::Full, class: Class::CALLEES };
            let bits = this.emit(Op::Load(access), &[node], super::emit::repr_of(expected));
            // The next `Set` may drop the node's own reference.
            let value = this.retagged(this.unknown([tag, bits], Hold::Free), expected);
            let value = this.own(value);
            this.finish(to, value, operands)
        };
        if self.caution() == Caution::Hopeful && !self.runtime.graph.is_recording() {
            conditions.into_iter().for_each(|condition| self.guard(condition));
            take(self)?;
            return Err(self.fall_through());
        }
        let all = conditions.into_iter().reduce(|a, b| self.int(IntOp::And, a, b));
        self.either(all.expect("there are conditions"), take)
    }

    fn is_current(&mut self, node: Id) -> [Id; 2] {
        let status = self.load(node, layout::STATUS, Width::Byte, Class::CALLEES);
        let verified_at = self.load(node, layout::VERIFIED_AT, Width::Full, Class::CALLEES);
        let cell = self.address(self.runtime.graph.shortcut.not_before.as_ptr());
        let not_before = self.load(cell, 0, Width::Full, Class::CALLEES);
        [
            self.test_with(Test::LessOrEqual, status, layout::LAST_READABLE_STATUS),
            self.test(Test::LessOrEqual, not_before, verified_at),
        ]
    }

    /// The tests that a node's arguments are these very values.
    fn has_arguments(&mut self, node: Id, arguments: &[Real]) -> Vec<Id> {
        if arguments.is_empty() {
            return Vec::new();
        }
        let count = self.load(node, layout::ARGUMENT_COUNT, Width::Half, Class::CALLEES);
        let has_as_many = self.test_with(Test::Equal, count, arguments.len() as i64);
        let (first, zero) = (self.load(node, layout::FIRST_ARGUMENT, Width::Half, Class::CALLEES), self.word(0));
        let first = self.select(has_as_many, first, zero);
        let list = self.table_item(self.runtime.graph.shortcut.arguments.as_ptr(), first, size_of::<Value>().ilog2());
        let mut tests = vec![has_as_many];
        for (argument, offset) in arguments.iter().zip((0..).step_by(VALUE_BYTES as usize)) {
            let tag = self.load(list, offset, Width::Half, Class::CALLEES);
            tests.push(self.test(Test::Equal, tag, argument.tag));
            if argument.has_payload() {
                let bits =
                    [self.load(list, offset + BITS_OFFSET, Width::Full, Class::CALLEES), self.payload_word(*argument)];
                tests.push(self.test(Test::Equal, bits[0], bits[1]));
            }
        }
        tests
    }

    /// The address of an item of a table that moves as it grows.
    fn table_item(&mut self, table: *const usize, index: Id, shift: u32) -> Id {
        let cell = self.address(table);
        let first = self.load(cell, 0, Width::Full, Class::CALLEES);
        self.emit(Op::Element(shift), &[first, index], Repr::Word)
    }
}
