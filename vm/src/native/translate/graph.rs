//! Reads of an object's fields and remembered results. One that is up to date is a few loads, which only a call that
//! may run scripts can disturb, so a loop without such calls does them once.

use std::cell::Cell;

use super::calls::Call;
use super::emit::repr_of;
use super::symbolic::{Hold, Real, Symbolic};
use super::{Reg, Step, Translator};
use crate::graph::{self, CACHE_HASH_FACTOR, CACHE_HASH_MASK, Member, layout};
use crate::native::ir::{Access, Class, Id, IntOp, Op, Repr, Test, Width};
use crate::native::profile::Caution;
use crate::native::services::{self, service};
use crate::value::shape::{Name, Shape};
use crate::value::{BITS_OFFSET, Tags, VALUE_BYTES, record};

/// Like the tables of callees, the graph changes only in calls that may run scripts.
const GRAPH: Class = Class::CALLEES;
const ID_SHIFT: u32 = size_of::<u32>().ilog2();

impl Translator {
    /// Completes `X.Name` if X is an object, or has been seen to be.
    pub(super) fn get_object_field(&mut self, to: Reg, from: Reg, name: &'static Name) -> Step {
        let seen = self.get(from).shape().or_else(|| self.site().case.get().shape());
        if seen.and_then(Shape::class).is_none() {
            return Ok(());
        }
        self.for_each_shape(from, |this, shape| match shape.class().and_then(|class| class.field(name.key)) {
            Some(field) => this.read_member(field, to, &[from]),
            None => this.compute(service!(services::get_field), std::ptr::from_ref(name) as usize, to, &[from]),
        })
    }

    /// Completes `X.Name(...)` on an object of a known Class. It goes on if that has no such method.
    pub(super) fn call_remembered(&mut self, class: &graph::Class, name: &Name, call: Call) -> Step {
        let Some(method) = class.method(name.key).filter(|_| call.in_out == 0) else { return Ok(()) };
        self.read_member(method, call.to, &call.arguments())?;
        Err(self.fall_through())
    }

    /// The operands are the object and the arguments.
    fn read_member(&mut self, member: &Member, to: Reg, operands: &[Reg]) -> Step {
        // An argument that is not in the heap yet cannot be the very one that a node has.
        let real = |register: &Reg| if let Symbolic::Real(real) = self.get(*register) { Some(*real) } else { None };
        if let Some([object, arguments @ ..]) = operands.iter().map(real).collect::<Option<Vec<_>>>().as_deref()
            && arguments.len() <= layout::SURE_ARGUMENTS
        {
            let (node, conditions) = self.find_node(member, *object, arguments);
            self.read_node(node, conditions, to, operands)?;
        }
        self.compute(service!(services::read_member), std::ptr::from_ref(member) as usize, to, operands)
    }

    /// Completes the read where the conditions hold and the node is up to date, and goes on elsewhere.
    fn read_node(&mut self, node: Id, mut conditions: Vec<Id>, to: Reg, operands: &[Reg]) -> Step {
        let is_hopeful = self.caution() == Caution::Hopeful && !self.runtime.graph.is_recording();
        let (tag, expected) = (self.load(node, layout::VALUE, Width::Half, GRAPH), self.expected() & Tags::ANY);
        conditions.extend(self.is_readable(node, is_hopeful));
        conditions.push(self.has_tags(self.unknown([tag, tag], Hold::Free), expected));
        let take = |this: &mut Self| {
            let access = Access { offset: layout::VALUE + BITS_OFFSET, width: Width::Full, class: GRAPH };
            let bits = this.emit(Op::Load(access), &[node], repr_of(expected));
            let value = this.retagged(this.unknown([tag, bits], Hold::Free), expected);
            // The next `Set` may drop the node's own reference.
            let value = this.own(value);
            this.finish(to, value, operands)
        };
        if is_hopeful {
            conditions.into_iter().for_each(|condition| self.guard(condition));
            take(self)?;
            return Err(self.fall_through());
        }
        let all = conditions.into_iter().reduce(|a, b| self.int(IntOp::And, a, b));
        self.either(all.expect("there are conditions"), take)
    }

    /// The tests that a node is up to date, and that its read need not be recorded, or has been already.
    fn is_readable(&mut self, node: Id, is_hopeful: bool) -> [Id; 2] {
        let shortcut = &self.runtime.graph.shortcut;
        let status = self.load(node, layout::STATUS, Width::Byte, GRAPH);
        let [not_before, verified_at] =
            [self.shortcut(&shortcut.not_before), self.load(node, layout::VERIFIED_AT, Width::Full, GRAPH)];
        let mut is_plain = self.test(Test::LessOrEqual, not_before, verified_at);
        if !is_hopeful {
            let marks = [self.shortcut(&shortcut.mark), self.load(node, layout::MARK, Width::Full, GRAPH)];
            let is_recorded = self.test(Test::Equal, marks[0], marks[1]);
            is_plain = self.int(IntOp::Or, is_plain, is_recorded);
        }
        [self.test_with(Test::LessOrEqual, status, layout::LAST_READABLE_STATUS), is_plain]
    }

    /// The address of a node, and the tests that it is the one wanted.
    fn find_node(&mut self, member: &Member, object: Real, arguments: &[Real]) -> (Id, Vec<Id>) {
        let shortcut = &self.runtime.graph.shortcut;
        let hidden = |this: &mut Self, slot: usize| {
            this.load(
                object.bits,
                record::SLOTS_OFFSET + slot as i32 * VALUE_BYTES + BITS_OFFSET,
                Width::Full,
                Class::FIXED,
            )
        };
        let node_at = |this: &mut Self, place: Id, offset: u32| {
            let id = this.load(place, (offset << ID_SHIFT) as i32, Width::Half, GRAPH);
            this.table_item(&shortcut.nodes, id, layout::SHIFT)
        };
        if let (Some(slot), []) = (member.slot, arguments) {
            let first = hidden(self, graph::MEMBERS_SLOT);
            let slots = self.table_item(&shortcut.members, first, ID_SHIFT);
            return (node_at(self, slots, slot), Vec::new());
        }
        let number = hidden(self, graph::NUMBER_SLOT);
        let index = self.cache_index(member, number, arguments);
        let place = self.table_item(&shortcut.cache, index, ID_SHIFT);
        let node = node_at(self, place, 0);
        let (its_member, its_object) =
            (self.load(node, layout::MEMBER, Width::Full, GRAPH), self.load(node, layout::OBJECT, Width::Half, GRAPH));
        let mut tests = self.has_arguments(node, arguments);
        tests.push(self.test_with(Test::Equal, its_member, std::ptr::from_ref(member) as i64));
        tests.push(self.test(Test::Equal, its_object, number));
        (node, tests)
    }

    /// Where the cache of calls has this one, if it has.
    fn cache_index(&mut self, method: &Member, object: Id, arguments: &[Real]) -> Id {
        let [zero, half, mask, factor] = [0, 32, CACHE_HASH_MASK, CACHE_HASH_FACTOR].map(|word| self.word(word));
        let payloads: Vec<Id> =
            arguments.iter().map(|it| if it.has_payload() { self.payload_word(*it) } else { zero }).collect();
        let mut hash = self.word(method.name.hash as i64);
        for word in [object].into_iter().chain(payloads) {
            let high = self.int(IntOp::ShiftRight, word, half);
            for (op, operand) in [(IntOp::Xor, word), (IntOp::Xor, high), (IntOp::And, mask), (IntOp::Multiply, factor)]
            {
                hash = self.int(op, hash, operand);
            }
        }
        let (hash, shift) = (self.int(IntOp::And, hash, mask), self.shortcut(&self.runtime.graph.shortcut.cache_shift));
        self.int(IntOp::ShiftRight, hash, shift)
    }

    /// The tests that a node's arguments are these very values.
    fn has_arguments(&mut self, node: Id, arguments: &[Real]) -> Vec<Id> {
        let count = self.load(node, layout::ARGUMENT_COUNT, Width::Half, GRAPH);
        let mut tests = vec![self.test_with(Test::Equal, count, arguments.len() as i64)];
        let (first, zero) = (self.load(node, layout::FIRST_ARGUMENT, Width::Half, GRAPH), self.word(0));
        let first = self.select(tests[0], first, zero);
        let list = self.table_item(&self.runtime.graph.shortcut.arguments, first, VALUE_BYTES.ilog2());
        for (argument, offset) in arguments.iter().zip((0..).step_by(VALUE_BYTES as usize)) {
            let tag = self.load(list, offset, Width::Half, GRAPH);
            tests.push(self.test(Test::Equal, tag, argument.tag));
            if argument.has_payload() {
                let bits = [self.load(list, offset + BITS_OFFSET, Width::Full, GRAPH), self.payload_word(*argument)];
                tests.push(self.test(Test::Equal, bits[0], bits[1]));
            }
        }
        tests
    }

    /// The address of an item of a table that moves as it grows.
    fn table_item(&mut self, table: &Cell<u64>, index: Id, shift: u32) -> Id {
        let first = self.shortcut(table);
        self.emit(Op::Element(shift), &[first, index], Repr::Word)
    }

    fn shortcut(&mut self, cell: &Cell<u64>) -> Id {
        let address = self.address(cell.as_ptr());
        self.load(address, 0, Width::Full, GRAPH)
    }
}
