//! Calls that go through the buffer: to the general services, and to other machine code.

use super::symbolic::{EVERY, Hold, Real};
use super::{Reg, Step, Translator};
use crate::native::exits::Destination;
use crate::native::ir::{Effect, Id, Likelihood, Op, Repr, Test, Width};
use crate::native::services::Service;
use crate::value::{BITS_OFFSET, Tag, Tags, VALUE_BYTES};

impl Translator {
    /// Runs a whole instruction as a service that reads some registers.
    pub(super) fn compute(&mut self, service: Service, word: usize, to: Reg, operands: &[Reg]) -> Step {
        let reals = self.reals(operands);
        let returned = self.serve(service, &reals, word);
        let result = self.receive(returned, to);
        self.finish(to, result, operands)
    }

    pub(super) fn reals(&mut self, registers: &[Reg]) -> Vec<Real> {
        // Putting one in the heap may do so for another, so each is read only after all are there.
        registers.iter().for_each(|register| _ = self.real(*register));
        registers.iter().map(|register| self.real(*register)).collect()
    }

    /// Calls a general service. What it returns must be received or accepted before anything else can fail.
    pub(super) fn serve(&mut self, service: Service, operands: &[Real], word: usize) -> [Id; 2] {
        let (buffer, runtime) = (self.stage(0, operands), self.address(self.runtime));
        let inputs = [runtime, buffer, self.word(operands.len() as i64), self.word(word as i64)];
        let tag = self.invoke(service, Effect::Scripts, &inputs, Repr::Word);
        [tag, self.emit(Op::Payload, &[tag], Repr::Word)]
    }

    /// Puts values in the buffer, and gives its address.
    pub(super) fn stage(&mut self, first: usize, values: &[Real]) -> Id {
        for (value, offset) in values.iter().zip((first as i32..).map(|index| index * VALUE_BYTES)) {
            self.emit(Op::Stage(offset), &[value.tag], Repr::Nothing);
            if value.has_payload() {
                self.emit(Op::Stage(offset + BITS_OFFSET), &[value.bits], Repr::Nothing);
            }
        }
        self.graph.buffer_bytes = self.graph.buffer_bytes.max((first + values.len()) as u32 * VALUE_BYTES as u32);
        self.emit(Op::Buffer, &[], Repr::Word)
    }

    /// Takes back a value that a callee has left in the buffer, and that surely has one of these tags.
    pub(super) fn unstage(&mut self, index: usize, tags: Tags) -> Real {
        let offset = index as i32 * VALUE_BYTES;
        let tag = self.emit(Op::Unstage(offset, Width::Half), &[], Repr::Word);
        let bits = self.emit(Op::Unstage(offset + BITS_OFFSET, Width::Full), &[], Repr::Word);
        self.retagged(self.unknown([tag, bits], Hold::Owned), tags)
    }

    /// The instruction's result. One guard finds both an error and an unexpected tag.
    pub(super) fn receive(&mut self, returned: [Id; 2], to: Reg) -> Real {
        self.guard_returned(returned, self.expected(), Some(to));
        self.retagged(self.unknown(returned, Hold::Owned), self.expected())
    }

    /// A result that surely has one of these tags, unless it is an error.
    pub(super) fn accept(&mut self, returned: [Id; 2], tags: Tags) -> Real {
        self.guard_returned(returned, EVERY, None);
        self.retagged(self.unknown(returned, Hold::Owned), tags)
    }

    /// Calls a quick service that makes a String, and leaves if it fails.
    pub(super) fn make_text(&mut self, service: Service, inputs: &[Id]) -> Real {
        let exit = self.exit(true);
        let bits = self.invoke(service, Effect::Local, inputs, Repr::Word);
        let is_made = self.test_with(Test::NotEqual, bits, 0);
        self.guard_to(is_made, exit);
        self.typed(Tag::String, bits, Hold::Owned)
    }

    /// Has a rare service replace an object that is ours to change, and leaves if it cannot. It gives the new address.
    pub(super) fn repair(&mut self, service: Service, object: Real, word: i64) -> Id {
        self.graph.blocks[self.block].likelihood = Likelihood::Never;
        let (exit, unset) = (self.exit(true), self.unset());
        let inputs = [self.stage(0, &[object, unset]), self.word(word)];
        self.invoke(service, Effect::Rare, &inputs, Repr::Nothing);
        let has_worked = self.unstage(1, Tag::Bool.set()).bits;
        self.guard_to(has_worked, exit);
        self.unstage(0, EVERY).bits
    }

    fn guard_returned(&mut self, returned: [Id; 2], expected: Tags, to: Option<Reg>) {
        let (profile, at) = (self.frame().profile, self.frame().at);
        let destination = Destination { register: to.map(Reg::index), site: self.site() };
        let snapshot =
            self.snapshot(at.line + 1, at.kept | profile.live_on_error(at.line), Some((destination, returned)));
        let (exit, anything) = (self.exit_to(snapshot, true), self.unknown(returned, Hold::Owned));
        let condition = self.has_tags(Real { tags: EVERY | Tag::Raised.set(), ..anything }, expected);
        self.guard_to(condition, exit);
    }
}
