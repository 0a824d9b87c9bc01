//! Loops. The first pass of an innermost loop is peeled off, so that its checks, loads and copies are behind the rest.
//!
//! The header assumes that registers keep the forms that they arrive with. If a pass ends otherwise, the forms are
//! widened and the body is translated again.

use foldhash::HashMap;

use super::merge::join;
use super::symbolic::{Hold, Real, Symbolic};
use super::{Edge, Translator};
use crate::bytecode;
use crate::native::exits::Blame;
use crate::native::ir::{Anchor, BlockId, End, ExitId, Id, Op, Repr};
use crate::native::profile::{Caution, Loop, Subject};
use crate::value::Tag;

/// A longer first pass is not worth its size.
const MAX_PEELED_NODES: usize = 700;
/// A loop that makes fewer passes on average is not worth unrolling.
const MIN_LONG_PASSES: u32 = 12;

#[derive(Default)]
pub struct Loops {
    /// What was found of each loop, by its frame's path and first line, so that nested loops are not tried afresh.
    notes: HashMap<(u64, usize), Notes>,
    count: usize,
    pub depth: usize,
    /// Whether the body has been peeled, and values that it changes have had their chance to be copied.
    pub is_steady: bool,
    /// Whether the pass that is being peeled may copy a value, after which it has loaded too little to serve the rest.
    pub may_copy: bool,
    /// The exit of every guard, while those before a loop are made.
    pub anchor: Option<ExitId>,
}

#[derive(Default)]
struct Notes {
    forms: Option<Vec<Symbolic>>,
    is_unpeelable: bool,
}

/// A point from which translation can start again.
pub struct Mark {
    edge: Edge,
    first_block: BlockId,
    inlined_lines: usize,
}

impl Translator {
    pub(super) fn translate_loop(&mut self, it: &'static Loop) {
        self.loops.count += 1;
        self.loops.depth += 1;
        let was_steady = std::mem::take(&mut self.loops.is_steady);
        self.prune(self.frame().profile.live[it.first]);
        if let Some(is_peeled) = self.peel(it) {
            self.loops.is_steady = is_peeled;
            self.repeat(it);
        }
        self.loops.is_steady = was_steady;
        self.loops.depth -= 1;
    }

    /// Says whether it peeled, unless no path goes round again.
    fn peel(&mut self, it: &'static Loop) -> Option<bool> {
        let has_inner = self.frame().profile.loops.iter().any(|other| it.first < other.first && other.first <= it.last);
        if has_inner || self.notes(it).is_unpeelable {
            return Some(false);
        }
        for pass in 0..2 {
            let (mark, loops, nodes) = (self.mark(), self.loops.count, self.graph.nodes.len());
            self.loops.may_copy = false;
            let back = self.pass(it);
            let size = self.graph.nodes.len() - nodes;
            if self.loops.count != loops || size > MAX_PEELED_NODES {
                self.notes(it).is_unpeelable = true;
                self.roll_back(&mark);
                return Some(pass > 0);
            } else if back.is_empty() {
                return None;
            }
            self.inlined_lines = mark.inlined_lines;
            self.merge(back, it.first);
            self.loops.is_steady = true;
            if !self.loops.may_copy || size > MAX_PEELED_NODES / 3 {
                break;
            }
        }
        Some(true)
    }

    fn repeat(&mut self, it: &'static Loop) {
        self.look_ahead(it);
        let mark = self.mark();
        let entry = &mark.edge.state.registers;
        let mut forms = self
            .notes(it)
            .forms
            .as_ref()
            .filter(|it| it.len() == entry.len())
            .map_or(entry.clone(), |it| join(entry, it));
        while !self.is_too_large() {
            let edge = self.suspend();
            let edge = self.conformed(edge, &forms);
            self.resume(edge);
            self.anchor(it);
            let mut edge = self.suspend();
            let (header, mut given) = (self.new_block(), Vec::new());
            self.for_each_varying(it, &mut edge.state.registers, |this, id| {
                given.push(*id);
                *id = this.graph.add_phi(header, this.graph.nodes[*id].repr);
            });
            self.graph.blocks[edge.block].end = End::Jump(header, given);
            (self.block, self.state.registers, self.state.checkpoint) = (header, edge.state.registers, None);
            self.move_to(it.first);
            let (limit, exit) = (self.address(self.runtime.signals.stack_limit.as_ptr()), self.exit(false));
            self.emit(Op::Poll(exit), &[limit], Repr::Nothing);
            let back = self.pass(it);
            let wider = back.iter().fold(forms.clone(), |forms, edge| join(&forms, &edge.state.registers));
            let is_same = |a: &Real, b: &Real| (a.tags, a.hold, a.shape) == (b.tags, b.hold, b.shape);
            if wider.iter().zip(&forms).all(|(a, b)| a.matches(b, &is_same)) {
                for edge in back {
                    let (mut edge, mut given) = (self.conformed(edge, &forms), Vec::new());
                    self.for_each_varying(it, &mut edge.state.registers, |_, id| given.push(*id));
                    self.graph.blocks[edge.block].end = End::Jump(header, given);
                }
                break;
            }
            forms = wider;
            self.roll_back(&mark);
        }
        self.notes(it).forms = Some(forms);
    }

    /// An exit to the top of a loop, for what is checked before it, unless such checks have failed too often.
    fn loop_exit(&mut self, it: &Loop) -> Option<(ExitId, Caution)> {
        let (profile, subject) = (self.frame().profile, Subject::Loop(it.first));
        let caution = Some(profile.caution(subject)).filter(|caution| *caution != Caution::General)?;
        self.move_to(it.first);
        let exit = self.exit(false);
        self.code.exits[exit].blame =
            Some(Blame { profile, subject, caution, feedback: self.runtime.caches.feedback(self.site()) });
        Some((exit, caution))
    }

    fn anchor(&mut self, it: &Loop) {
        let Some((exit, caution)) = self.loop_exit(it) else { return };
        let counts = self.frame().profile.branch_counts(it.last);
        let is_long =
            self.runtime.native.is_eager || counts[0].max(counts[1]) >= MIN_LONG_PASSES * counts[0].min(counts[1]);
        self.emit(
            Op::Anchor(exit, Anchor { allows_negatives: caution != Caution::Hopeful, is_long }),
            &[],
            Repr::Nothing,
        );
    }

    /// Reads before a loop the fields that it reads of what it does not change. Peeling finds only those that every
    /// pass reads, and only in innermost loops.
    fn look_ahead(&mut self, it: &Loop) {
        let (profile, base) = (self.frame().profile, self.frame().base);
        self.loops.anchor =
            self.loop_exit(it).filter(|(_, caution)| *caution == Caution::Hopeful).map(|(exit, _)| exit);
        for line in (it.first..=it.last).filter(|line| profile.instruction(*line).op == bytecode::Op::GetField) {
            let [_, from, name, ..] = profile.instruction(line).operands;
            self.frame_mut().at.line = line;
            if let Symbolic::Real(record) = *self.get(base.plus(from as usize))
                && self.loops.anchor.is_some()
                && !it.written.has(from)
                && record.is(Tag::Record)
                && let Some(name) = self.find_name(name)
                && let Ok(Some((record, index))) = self.locate_field(record, name)
            {
                let slot = self.field_slot(record, index);
                _ = self.load_slot(slot, self.expected(), Hold::Free);
            }
        }
        self.loops.anchor = None;
    }

    /// Translates the body once, and gives the paths that go round again.
    fn pass(&mut self, it: &Loop) -> Vec<Edge> {
        self.translate_line(it.first);
        self.walk(it.first + 1..it.last + 1);
        let back = self.frame_mut().pending.remove(&it.first).unwrap_or_default();
        self.pruned(back, it.first)
    }

    /// Visits the nodes that need a phi at a loop's header.
    fn for_each_varying(&mut self, it: &Loop, registers: &mut [Symbolic], mut visit: impl FnMut(&mut Self, &mut Id)) {
        let (base, count) = (self.frame().base.0, self.frame().profile.function.code.registers);
        for (value, _) in registers[base..].iter_mut().zip(0..count).filter(|(_, register)| it.written.has(*register)) {
            value.change_leaves(&mut |leaf| {
                if leaf.tags.count() > 1 {
                    visit(self, &mut leaf.tag);
                }
                if leaf.has_payload() {
                    visit(self, &mut leaf.bits);
                }
            });
        }
    }

    fn notes(&mut self, it: &Loop) -> &mut Notes {
        let key = (self.frame().path, it.first);
        self.loops.notes.entry(key).or_default()
    }

    pub(super) fn mark(&mut self) -> Mark {
        let mark =
            Mark { edge: self.suspend(), first_block: self.graph.blocks.next_key(), inlined_lines: self.inlined_lines };
        self.roll_back(&mark);
        mark
    }

    /// What was built since the mark stays in the graph, where nothing leads to it.
    pub(super) fn roll_back(&mut self, mark: &Mark) {
        let frame = self.frame_mut();
        for edges in frame.pending.values_mut().chain([&mut frame.returns]) {
            edges.retain(|edge| edge.block < mark.first_block);
        }
        frame.pending.retain(|_, edges| !edges.is_empty());
        self.inlined_lines = mark.inlined_lines;
        let block = self.new_block();
        self.graph.blocks[mark.edge.block].end = End::Jump(block, Vec::new());
        self.resume(Edge { block, state: mark.edge.state.clone() });
    }
}
