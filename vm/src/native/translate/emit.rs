//! Making nodes, and forking the path that is being followed.

use super::symbolic::{Hold, Real};
use super::{Edge, Reg, Step, Stop, Translator};
use crate::bytecode::Operand;
use crate::native::ir::{Block, BlockId, Effect, End, FloatOp, Id, Inputs, IntOp, Likelihood, Op, Repr, Test};
use crate::native::services::Service;
use crate::value::{Tag, Tags, Value};

impl Translator {
    pub(super) fn emit(&mut self, op: Op, inputs: &[Id], repr: Repr) -> Id {
        if op.has_effect() {
            self.state.checkpoint = None;
        }
        if self.code.chart.is_some() {
            self.graph.origin = self.origin(self.frames.len()).into();
        }
        self.graph.fold(op, inputs, repr).unwrap_or_else(|| self.graph.append(self.block, op, inputs, repr))
    }

    pub(super) fn word(&mut self, value: i64) -> Id {
        self.graph.word(value)
    }

    pub(super) fn address<T>(&mut self, pointer: *const T) -> Id {
        self.word(pointer as i64)
    }

    pub(super) fn float_constant(&mut self, value: f64) -> Id {
        self.graph.constant(value.to_bits(), Repr::Float)
    }

    /// A value that lives as long as the VM.
    pub(super) fn constant(&mut self, value: &Value) -> Real {
        let bits = self.graph.constant(value.bits(), repr_of(value.tag().set()));
        if value.tag() as u32 > Tag::Float as u32 {
            self.constants.entry(bits).or_insert_with(|| value.clone());
        }
        let shape = value.as_record().or(value.as_closure()).map(|record| record.shape());
        Real { shape, ..self.typed(value.tag(), bits, Hold::Free) }
    }

    /// The object behind a constant.
    pub(super) fn known(&self, real: Real) -> Option<Value> {
        self.constants.get(&real.bits).filter(|value| real.is(value.tag())).cloned()
    }

    pub(super) fn typed(&mut self, tag: Tag, bits: Id, hold: Hold) -> Real {
        Real { tags: tag.set(), tag: self.word(tag as i64), bits, hold, shape: None }.held(hold)
    }

    pub(super) fn scalar(&mut self, tag: Tag, bits: Id) -> Real {
        self.typed(tag, bits, Hold::Free)
    }

    /// The same value, with other knowledge of its tags.
    pub(super) fn retagged(&mut self, real: Real, tags: Tags) -> Real {
        let tag = tags.only().map_or(real.tag, |tag| self.word(tag as i64));
        Real { tags, tag, bits: self.emit(Op::Bitcast, &[real.bits], repr_of(tags)), ..real }.held(real.hold)
    }

    pub(super) fn payload_word(&mut self, real: Real) -> Id {
        self.emit(Op::Bitcast, &[real.bits], Repr::Word)
    }

    pub(super) fn int(&mut self, op: IntOp, a: Id, b: Id) -> Id {
        self.emit(Op::Int(op), &[a, b], Repr::Word)
    }

    pub(super) fn float(&mut self, op: FloatOp, inputs: &[Id]) -> Id {
        self.emit(Op::Float(op), inputs, Repr::Float)
    }

    pub(super) fn test(&mut self, test: Test, a: Id, b: Id) -> Id {
        self.emit(Op::Compare(test), &[a, b], Repr::Word)
    }

    pub(super) fn test_with(&mut self, test: Test, a: Id, b: i64) -> Id {
        let b = self.word(b);
        self.test(test, a, b)
    }

    pub(super) fn at_least(&mut self, a: Id, least: i64) -> Id {
        let least = self.word(least);
        self.test(Test::LessOrEqual, least, a)
    }

    pub(super) fn select(&mut self, condition: Id, yes: Id, no: Id) -> Id {
        self.emit(Op::Select, &[condition, yes, no], self.graph.nodes[yes].repr)
    }

    /// Whether a value has one of some tags.
    pub(super) fn has_tags(&mut self, real: Real, tags: Tags) -> Id {
        let (yes, no) = (real.tags & tags, real.tags - tags);
        match (yes.iter().next(), no.iter().next_back()) {
            (None, _) | (_, None) => self.word(no.is_empty().into()),
            (Some(tag), _) if yes.count() == 1 => self.test_with(Test::Equal, real.tag, tag as i64),
            (_, Some(tag)) if no.count() == 1 => self.test_with(Test::NotEqual, real.tag, tag as i64),
            (Some(lowest), Some(highest)) if lowest as u32 > highest as u32 => self.at_least(real.tag, lowest as i64),
            _ => {
                let (mask, one) = (self.word(yes.0.into()), self.word(1));
                let shifted = self.int(IntOp::ShiftRight, mask, real.tag);
                self.int(IntOp::And, shifted, one)
            }
        }
    }

    pub(super) fn invoke(&mut self, Service(name, address): Service, effect: Effect, inputs: &[Id], repr: Repr) -> Id {
        let inputs: Inputs = [self.word(address as i64)].into_iter().chain(inputs.iter().copied()).collect();
        self.emit(Op::Call(name, effect), &inputs, repr)
    }

    pub(super) fn new_block(&mut self) -> BlockId {
        self.graph.blocks.push(Block::default())
    }

    pub(super) fn suspend(&mut self) -> Edge {
        Edge { block: self.block, state: std::mem::take(&mut self.state) }
    }

    pub(super) fn resume(&mut self, edge: Edge) {
        (self.block, self.state) = (edge.block, edge.state);
    }

    pub(super) fn go_to(&mut self, line: usize) -> Stop {
        let edge = self.suspend();
        self.frame_mut().pending.entry(line).or_default().push(edge);
        Stop
    }

    pub(super) fn fall_through(&mut self) -> Stop {
        self.go_to(self.frame().at.last + 1)
    }

    /// Ends the path, and gives those on which a condition is true and false, where they can be taken.
    pub(super) fn fork(&mut self, condition: Id) -> [Option<Edge>; 2] {
        let edge = self.suspend();
        if let Some(truth) = self.graph.value_of(condition) {
            return if truth != 0 { [Some(edge), None] } else { [None, Some(edge)] };
        }
        let [yes, no] = [self.new_block(), self.new_block()];
        self.graph.blocks[edge.block].end = End::Branch(condition, [yes, no]);
        [Some(Edge { block: yes, state: edge.state.clone() }), Some(Edge { block: no, ..edge })]
    }

    /// Completes the instruction in one way where a condition holds, and goes on where it does not.
    pub(super) fn either(&mut self, condition: Id, then: impl FnOnce(&mut Self) -> Step) -> Step {
        let ([yes, no], at) = (self.fork(condition), self.frame().at);
        if let Some(yes) = yes {
            self.resume(yes);
            if then(self).is_ok() {
                self.fall_through();
            }
            self.frame_mut().at = at;
        }
        no.map(|no| self.resume(no)).ok_or(Stop)
    }

    /// Computes some nodes in one of two ways, neither of which may change a register.
    pub(super) fn choose<const N: usize>(
        &mut self,
        condition: Id,
        mut arm: impl FnMut(&mut Self, bool) -> [Id; N],
    ) -> [Id; N] {
        if let Some(truth) = self.graph.value_of(condition) {
            return arm(self, truth != 0);
        }
        let (before, starts) = (self.state.checkpoint, [self.new_block(), self.new_block()]);
        self.graph.blocks[self.block].end = End::Branch(condition, starts);
        let ends = [(starts[0], true), (starts[1], false)].map(|(start, truth)| {
            (self.block, self.state.checkpoint) = (start, before);
            (arm(self, truth), self.block, self.state.checkpoint)
        });
        self.block = self.new_block();
        self.state.checkpoint = before.filter(|_| ends.iter().all(|(.., checkpoint)| *checkpoint == before));
        ends.iter().for_each(|(ids, from, _)| self.graph.blocks[*from].end = End::Jump(self.block, ids.to_vec()));
        ends[0].0.map(|id| self.graph.add_phi(self.block, self.graph.nodes[id].repr))
    }

    /// Ends a conditional jump.
    pub(super) fn jump_if(&mut self, condition: Id, operands: &[Reg]) -> Step {
        self.consume(operands);
        self.jump_with(condition, |_, _| {})
    }

    /// Ends a conditional jump, after doing something on each path with the truth that the condition has there.
    pub(super) fn jump_with(&mut self, condition: Id, mut on_path: impl FnMut(&mut Self, bool)) -> Step {
        let instruction = self.frame().profile.instruction(self.frame().at.line);
        let (counts, is_real) =
            (self.frame().profile.branch_counts(self.frame().at.line), self.graph.value_of(condition).is_none());
        for (edge, truth) in self.fork(condition).into_iter().zip([true, false]) {
            let Some(edge) = edge else { continue };
            if is_real {
                self.graph.blocks[edge.block].likelihood = self.likelihood(counts, truth);
            }
            self.resume(edge);
            on_path(self, truth);
            match instruction.target().filter(|_| instruction.operand(Operand::Flag) == Some(truth.into())) {
                Some(target) => self.go_to(target as usize),
                None => self.fall_through(),
            };
        }
        Err(Stop)
    }

    fn likelihood(&self, counts: [u32; 2], truth: bool) -> Likelihood {
        let total = counts[0] + counts[1];
        match counts[usize::from(truth)] * 100 / total.max(1) {
            // Under stress there are no counts to speak of, and selects are to be tested too.
            _ if total < 16 && self.runtime.native.is_eager => Likelihood::Even,
            _ if total < 16 => Likelihood::Unknown,
            0..4 => Likelihood::Rare,
            4..12 => Likelihood::Unlikely,
            12..88 => Likelihood::Even,
            _ => Likelihood::Likely,
        }
    }
}

pub fn repr_of(tags: Tags) -> Repr {
    if tags == Tag::Float.set() { Repr::Float } else { Repr::Word }
}
