//! Guards, what they teach of values, and the snapshots through which they leave.

use std::cell::Cell;

use super::symbolic::{EVERY, Real, Symbolic};
use super::{Reg, Step, Stop, Translator};
use crate::bytecode::flow::Registers;
use crate::native::exits::{self, Blame, Destination, Exit, Saved, Snapshot};
use crate::native::ir::{Effect, End, ExitId, Id, Likelihood, Op, Repr, SnapshotId};
use crate::native::profile::{Caution, Subject};
use crate::native::services::{self, service};
use crate::value::{Tag, Tags};

/// A site that has seen more kinds of collection than this gets the general operation.
const MAX_KINDS: u32 = 3;

/// The tags to check for where these were observed. A wide set would cost a check and tell nothing.
pub fn worth_guarding(observed: Tags) -> Tags {
    match observed.count() {
        0 => EVERY,
        1 => observed,
        _ => [Tags::NUMBER, Tags::ARRAY].into_iter().find(|family| observed.is_within(*family)).unwrap_or(EVERY),
    }
}

impl Translator {
    /// The tags that the current instruction's result is checked for.
    pub(super) fn expected(&self) -> Tags {
        if self.caution() == Caution::General { EVERY } else { worth_guarding(self.site().results.get()) }
    }

    pub(super) fn guard(&mut self, condition: Id) {
        if self.graph.value_of(condition) == Some(1) {
            return;
        }
        let exit = self.exit(true);
        self.guard_to(condition, exit);
        if self.runtime.native.roll(2) {
            let (checkpoint, runtime) = (self.state.checkpoint, self.address(self.runtime));
            let exit = self.exit(true);
            let survives = self.invoke(service!(services::survives_stress), Effect::Local, &[runtime], Repr::Word);
            self.guard_to(survives, exit);
            self.state.checkpoint = checkpoint;
        }
    }

    pub(super) fn guard_to(&mut self, condition: Id, exit: ExitId) {
        self.emit(Op::Guard(exit), &[condition], Repr::Nothing);
    }

    /// An exit that runs the current instruction again, or starts from further back.
    pub(super) fn exit(&mut self, is_blamed: bool) -> ExitId {
        if let Some(exit) = self.loops.anchor {
            return exit;
        }
        let first = self.frame().at.first;
        let snapshot =
            self.state.checkpoint.unwrap_or_else(|| self.snapshot(first, self.frame().profile.live[first], None));
        self.state.checkpoint = Some(snapshot);
        self.exit_to(snapshot, is_blamed)
    }

    /// Ends the path by handing the current instruction to the interpreter.
    pub(super) fn leave(&mut self, is_blamed: bool) -> Stop {
        // Code that has yet to run will be compiled in time, so its exit need not be quick.
        self.state.checkpoint = self.state.checkpoint.filter(|_| is_blamed);
        self.graph.blocks[self.block].end = End::Exit(self.exit(is_blamed));
        if is_blamed {
            self.graph.blocks[self.block].likelihood = Likelihood::Never;
        }
        Stop
    }

    pub(super) fn exit_to(&mut self, snapshot: SnapshotId, is_blamed: bool) -> ExitId {
        let (profile, line, caution) = (self.frame().profile, self.frame().at.line, self.caution());
        let is_refusal = self.code.snapshots[snapshot].frames.is_empty();
        let blame = (is_blamed && !is_refusal && caution != Caution::General).then(|| Blame {
            profile,
            subject: Subject::Instruction(line),
            caution,
            feedback: self.runtime.caches.feedback(self.site()),
        });
        self.watch_exit(is_blamed);
        self.code.exits.push(Exit { snapshot, blame, count: Cell::new(0) });
        self.graph.exits.push(snapshot)
    }

    /// The snapshot of code that has done nothing yet.
    pub(super) fn refusal(&mut self) -> SnapshotId {
        self.code.snapshots.push(Snapshot { frames: Vec::new(), registers: Vec::new(), result: None });
        self.graph.snapshots.push(Vec::new())
    }

    /// Saves the state, with the top frame about to run a line for which these registers are live.
    pub(super) fn snapshot(
        &mut self,
        resume: usize,
        live: Registers,
        result: Option<(Destination, [Id; 2])>,
    ) -> SnapshotId {
        let needed = std::mem::replace(&mut self.frame_mut().at.needed, live);
        let (mut registers, mut words) = (Vec::new(), Vec::new());
        for (register, value) in self.state.registers.iter().enumerate().skip(1).map(|(index, it)| (Reg(index), it)) {
            // What a loop does not write is still in its frame.
            let is_outermost = self.frames.get(1).is_none_or(|inner| register < inner.base);
            let is_parked = is_outermost && self.root_loop().is_some_and(|it| !it.written.has(register.index() as u32));
            if self.is_needed(register) && !is_parked {
                registers.push(Saved(Some(register.index()), value.clone()));
            } else {
                let owned =
                    |leaf: &Real| (leaf.hold == super::Hold::Owned).then_some(Saved(None, Symbolic::Real(*leaf)));
                value.for_each_leaf(&mut |leaf| registers.extend(owned(leaf)));
            }
        }
        registers.iter().for_each(|saved| saved.1.words(&mut words));
        words.extend(result.iter().flat_map(|(_, parts)| parts));
        self.frame_mut().at.needed = needed;
        self.saved_registers += registers.len().max(words.len());
        let describe = |frame: &super::Frame| exits::Frame {
            profile: frame.profile,
            base: frame.base.index(),
            resume: frame.at.last + 1,
            result: frame.result,
        };
        let mut frames: Vec<_> = self.frames.iter().map(describe).collect();
        frames[self.frames.len() - 1].resume = resume;
        self.code.snapshots.push(Snapshot { frames, registers, result: result.map(|(destination, _)| destination) });
        self.graph.snapshots.push(words)
    }

    /// Guards a value's tag.
    pub(super) fn narrow(&mut self, real: Real, tags: Tags) -> Step<Real> {
        let condition = self.has_tags(real, tags);
        if self.graph.value_of(condition) == Some(0) {
            return Err(self.leave(true));
        }
        self.guard(condition);
        Ok(self.learn_tags(real, real.tags & tags))
    }

    /// A register's value, in the heap and with its tag guarded.
    pub(super) fn narrowed(&mut self, register: Reg, tags: Tags) -> Step<Real> {
        let real = self.real(register);
        self.narrow(real, tags)
    }

    /// Guards a register's tag, and leaves a virtual value so.
    pub(super) fn check(&mut self, register: Reg, tags: Tags) -> Step {
        if self.get(register).tags().is_within(tags) { Ok(()) } else { self.narrowed(register, tags).map(drop) }
    }

    /// Goes on where a register's value has one of some tags, and has the instruction translated again for the rest.
    pub(super) fn split(&mut self, real: Real, tags: Tags) -> Step<Real> {
        let condition = self.has_tags(real, tags);
        let [yes, no] = self.fork(condition);
        if let Some(no) = no {
            self.resume(no);
            self.learn_tags(real, real.tags - tags);
            let edge = self.suspend();
            self.frame_mut().retries.push(edge);
        }
        self.resume(yes.ok_or(Stop)?);
        Ok(self.learn_tags(real, real.tags & tags))
    }

    /// Settles the tag of a collection from what the site has seen, unless the general operation should serve.
    pub(super) fn settle(&mut self, real: Real, may_split: bool) -> Step<Option<(Tag, Real)>> {
        let seen = if real.tags.count() == 1 { real.tags } else { real.tags & self.site().operands() };
        let most = if may_split { MAX_KINDS } else { 1 };
        let Some(tag) = seen.iter().next_back().filter(|_| seen.count() <= most && self.caution() != Caution::General)
        else {
            return Ok(None);
        };
        Ok(Some((tag, if seen.count() == 1 { self.narrow(real, seen)? } else { self.split(real, tag.set())? })))
    }

    pub(super) fn jump_on_tags(&mut self, register: Reg, tags: Tags) -> Step {
        let Symbolic::Real(real) = *self.get(register) else {
            let truth = self.word(self.get(register).tags().is_within(tags).into());
            return self.jump_if(truth, &[register]);
        };
        let condition = self.has_tags(real, tags);
        self.jump_with(condition, |this, truth| {
            this.learn_tags(real, if truth { real.tags & tags } else { real.tags - tags });
            this.consume(&[register]);
        })
    }

    fn learn_tags(&mut self, real: Real, tags: Tags) -> Real {
        if tags == real.tags {
            return real;
        }
        let narrow = self.retagged(real, tags);
        self.learn(real, narrow)
    }

    /// Tells every register that holds a value what is now known of it.
    pub(super) fn learn(&mut self, old: Real, new: Real) -> Real {
        let mut teach = |leaf: &mut Real| {
            if (leaf.tag, leaf.bits) == (old.tag, old.bits) {
                *leaf = Real { shape: new.shape.or(leaf.shape), ..new }.held(leaf.hold);
            }
        };
        self.state.registers.iter_mut().for_each(|value| value.change_leaves(&mut teach));
        new
    }
}
