//! One walk over the blocks in order, which folds, reuses what a dominating block has computed, loaded or checked, and
//! drops the checks that ranges decide.

use cranelift_codegen::entity::{EntityRef, SecondaryMap};
use foldhash::HashMap;
use smallvec::SmallVec;

use super::facts::{Facts, Proofs};
use super::induction::Induction;
use super::memory::{Known, Memory};
use super::prune::Renames;
use super::range::Range;
use crate::native::ir::{BlockId, Class, End, Flow, Graph, Id, Inputs, IntOp, Loop, Node, Op, Repr, Test};
use crate::value::Tag;

/// A loop that ends within so many passes, or within the length of an Array or a String, need not poll.
const MAX_UNPOLLED_PASSES: u64 = 1 << 24;

struct Simplifier<'a> {
    graph: &'a mut Graph,
    flow: &'a Flow,
    facts: Facts<'a>,
    induction: Induction<'a>,
    renames: Renames,
    computed: HashMap<(Op, Inputs), Occurrences>,
    /// Loads of what the pass before has left in memory: the loop, the load, and its value in the first pass.
    reloads: Vec<(BlockId, Id, Id)>,
    /// At the end of each block that can be reached.
    memories: SecondaryMap<BlockId, Option<Memory>>,
    block: BlockId,
    memory: Memory,
}

type Occurrences = SmallVec<[(Id, BlockId); 2]>;

enum Verdict {
    Keep,
    Drop,
    Rename(Id),
    /// The node always leaves.
    Leave,
}

pub fn simplify(graph: &mut Graph, proofs: &Proofs) -> Proofs {
    let flow = &Flow::new(graph);
    let loops: Vec<Loop> = flow.loops().collect();
    let mut disturbed = SecondaryMap::<BlockId, Class>::new();
    for it in &loops {
        disturbed[it.header] = ops(graph, it).fold(Class::FIXED, |all, op| all | op.disturbs());
    }
    let (facts, induction) = (Facts::new(flow), Induction::new(graph, flow));
    let (renames, computed, reloads, memories, block, memory) = Default::default();
    let mut this = Simplifier { graph, flow, facts, induction, renames, computed, reloads, memories, block, memory };
    for &block in &flow.order {
        if this.enter(block, proofs) {
            this.memory.enter_loop(block, disturbed[block]);
            this.visit_block();
        } else {
            this.graph.blocks[block] = Default::default();
        }
    }
    let proofs = loops.iter().flat_map(|it| this.finish_loop(it)).collect();
    std::mem::take(&mut this.reloads).into_iter().for_each(|(header, load, first)| this.carry(header, load, first));
    this.renames.apply(this.graph);
    proofs
}

fn ops(graph: &Graph, of: &Loop) -> impl Iterator<Item = Op> {
    of.blocks.iter().flat_map(|block| &graph.blocks[*block].body).map(|id| graph.nodes[*id].op)
}

impl Simplifier<'_> {
    /// The predecessors that have been visited, and still lead to a block.
    fn sources(&self, block: BlockId) -> SmallVec<[BlockId; 4]> {
        let leads = |from: &BlockId| {
            self.memories[*from].is_some() && self.graph.blocks[*from].end.successors().contains(&block)
        };
        self.flow.predecessors[block].iter().copied().filter(leads).collect()
    }

    /// Gathers what holds at the start of a block, and says whether it can be reached.
    fn enter(&mut self, block: BlockId, proofs: &Proofs) -> bool {
        let sources = self.sources(block);
        let mut memories = sources.iter().filter_map(|from| self.memories[*from].as_ref());
        let Some(first) = memories.next() else { return block.index() == 0 };
        (self.block, self.memory) = (block, first.clone());
        memories.for_each(|other| self.memory.intersect(other));
        if let End::Branch(condition, [yes, _]) = self.graph.blocks[sources[0]].end {
            self.facts.assume(self.graph, condition, yes == block, block);
        }
        for (position, phi) in self.graph.blocks[block].phis.clone().into_iter().enumerate() {
            let first = self.graph.arguments(sources[0])[position];
            let (mut range, mut bounds) = self.incoming(&sources, position);
            if self.flow.is_header(block) {
                let signs = self.induction.direction(self.graph, phi).unwrap_or(Range::new(-1, 1));
                range.low = if signs.low < 0 { i64::MIN } else { range.low };
                range.high = if signs.high > 0 { i64::MAX } else { range.high };
                bounds.retain(|_| signs.high <= 0);
                if let Some((proved, below)) = proofs.get(&phi) {
                    range = range.meet(*proved);
                    bounds.extend(below.iter().map(|bound| self.renames.get(*bound)));
                }
            } else if sources.iter().all(|from| self.graph.arguments(*from)[position] == first) {
                self.renames.set(phi, first);
            }
            self.facts.ranges[phi] = range;
            bounds.into_iter().for_each(|bound| self.facts.note_less(phi, bound, block));
        }
        true
    }

    /// The range of what some predecessors give a phi, and the words that all of it is less than.
    fn incoming(&self, sources: &[BlockId], position: usize) -> (Range, Vec<Id>) {
        let given = |from: &BlockId| (self.graph.arguments(*from)[position], *from);
        let (first, at) = given(&sources[0]);
        if self.graph.nodes[first].repr != Repr::Word {
            return (Range::ALL, Vec::new());
        }
        let ranges = sources.iter().map(given).map(|(id, at)| self.facts.range(self.graph, id, at));
        let is_common =
            |bound: &Id| sources.iter().map(given).all(|(id, at)| self.facts.bounds(id, at).any(|it| it == *bound));
        (ranges.reduce(Range::join).unwrap_or_default(), self.facts.bounds(first, at).filter(is_common).collect())
    }

    fn visit_block(&mut self) {
        let block = self.block;
        let mut end = std::mem::take(&mut self.graph.blocks[block].end);
        for id in std::mem::take(&mut self.graph.blocks[block].body) {
            for index in 0..self.graph.nodes[id].inputs.len() {
                self.graph.nodes[id].inputs[index] = self.resolve(self.graph.nodes[id].inputs[index]);
            }
            match self.visit(id) {
                Verdict::Keep => self.graph.blocks[block].body.push(id),
                Verdict::Drop => {}
                Verdict::Rename(other) => self.renames.set(id, other),
                Verdict::Leave => {
                    end = self.graph.nodes[id].op.exit().map_or(End::Open, End::Exit);
                    break;
                }
            }
        }
        match &mut end {
            // A constant that stood for a word on one path would make a needless phi.
            End::Jump(_, arguments) => arguments.iter_mut().for_each(|id| *id = self.renames.get(*id)),
            end => end.inputs_mut().iter_mut().for_each(|id| *id = self.resolve(*id)),
        }
        if let End::Branch(condition, targets) = end
            && let Some(truth) = self.graph.value_of(condition)
        {
            end = End::Jump(targets[usize::from(truth == 0)], Vec::new());
        }
        self.graph.blocks[block].end = end;
        self.memories[block] = Some(std::mem::take(&mut self.memory));
    }

    /// The simplest name that a value has here.
    fn resolve(&mut self, id: Id) -> Id {
        let id = self.renames.get(id);
        match self.range(id).only() {
            Some(value) if self.graph.nodes[id].repr == Repr::Word => self.graph.word(value),
            _ => id,
        }
    }

    fn range(&self, id: Id) -> Range {
        self.facts.range(self.graph, id, self.block)
    }

    fn visit(&mut self, id: Id) -> Verdict {
        let Node { op, inputs, repr, origin } = self.graph.nodes[id].clone();
        if let Some(other) = self.graph.fold(op, &inputs, repr) {
            return Verdict::Rename(other);
        }
        match op {
            Op::Guard(_) => match self.graph.value_of(inputs[0]) {
                Some(0) => return Verdict::Leave,
                Some(_) => return Verdict::Drop,
                None => self.facts.assume(self.graph, inputs[0], true, self.block),
            },
            Op::Load(access) => {
                if let Some(value) = self.memory.get(inputs[0], access) {
                    self.graph.nodes[id] = Node { op: Op::Bitcast, inputs: Inputs::from_slice(&[value]), repr, origin };
                    return self.visit(id);
                }
                if let Some(Known { value, first_pass_of: Some(header), .. }) = self.memory.find(inputs[0], access) {
                    self.reloads.push((header, id, value));
                }
                self.facts.ranges[id] = Range::of_load(access);
                self.memory.remember(inputs[0], access, id);
            }
            Op::Store(access) => match self.memory.get(inputs[0], access).map(|held| self.resolve(held)) {
                Some(held) if held == inputs[1] => return Verdict::Drop,
                _ => self.memory.store(inputs[0], access, inputs[1]),
            },
            Op::Initialise(access) => self.memory.remember(inputs[0], access, inputs[1]),
            Op::Retain(_) | Op::Release(_) if self.range(inputs[0]).high < Tag::FIRST_COUNTED as i64 => {
                return Verdict::Drop;
            }
            Op::Int(int) | Op::Checked(int, _) | Op::CheckedStep(int, _) => return self.arithmetic(id, int, inputs),
            Op::Compare(test) => {
                if self.graph.nodes[inputs[0]].repr == Repr::Word
                    && let Some(truth) = self.facts.decide(self.graph, test, [inputs[0], inputs[1]], self.block)
                {
                    return Verdict::Rename(self.graph.word(truth.into()));
                }
                self.facts.ranges[id] = Range::TRUTH;
                return self.share(id, op, inputs);
            }
            Op::Select if repr == Repr::Word => {
                self.facts.ranges[id] = self.range(inputs[1]).join(self.range(inputs[2]));
                return self.share(id, op, inputs);
            }
            _ if op.is_pure() => return self.share(id, op, inputs),
            _ => self.memory.forget(op.disturbs()),
        }
        Verdict::Keep
    }

    fn arithmetic(&mut self, id: Id, op: IntOp, mut inputs: Inputs) -> Verdict {
        let (range, always_fits) = Range::apply(op, self.range(inputs[0]), self.range(inputs[1]));
        self.facts.ranges[id] = range;
        let [is_first_plain, is_second_plain] = [0, 1].map(|index| self.range(inputs[index]).low >= 0);
        let node = &mut self.graph.nodes[id];
        match (node.op, op) {
            _ if always_fits => node.op = Op::Int(op),
            (Op::Checked(_, exit), IntOp::Add | IntOp::Subtract) if is_second_plain => {
                node.op = Op::CheckedStep(op, exit)
            }
            (Op::Checked(_, exit), IntOp::Add) if is_first_plain => {
                node.op = Op::CheckedStep(op, exit);
                node.inputs.reverse();
            }
            _ => {}
        }
        if matches!(op, IntOp::Add | IntOp::Multiply) {
            inputs.sort_unstable();
        }
        self.share(id, Op::Int(op), inputs)
    }

    /// Reuses an equal computation that dominates this one.
    fn share(&mut self, id: Id, op: Op, inputs: Inputs) -> Verdict {
        let earlier = self.computed.entry((op, inputs)).or_default();
        if let Some((other, _)) =
            earlier.iter().rev().take(16).find(|(_, block)| self.flow.dominates(*block, self.block))
        {
            return Verdict::Rename(*other);
        }
        earlier.push((id, self.block));
        Verdict::Keep
    }

    /// Proves what it can of a loop's phis, now that all their sources are known, and drops a needless poll.
    fn finish_loop(&mut self, it: &Loop) -> Proofs {
        let (sources, phis) = (self.sources(it.header), self.graph.blocks[it.header].phis.clone());
        if sources.len() < 2 {
            return Proofs::default();
        }
        let is_plain = it.is_innermost(self.flow)
            && ops(self.graph, it).all(|op| !matches!(op, Op::Call(..) | Op::Allocate(_)) || op.is_pure());
        if is_plain && phis.iter().any(|phi| sources[1..].iter().all(|latch| self.ends_soon(*phi, *latch))) {
            let Graph { blocks, nodes, .. } = &mut *self.graph;
            blocks[it.header].body.retain(|id| !matches!(nodes[*id].op, Op::Poll(_)));
        }
        let (inside, entry) = (it.nodes(self.graph), sources[0]);
        let prove = |position: usize| {
            let (first, (range, mut bounds)) =
                (self.graph.arguments(entry)[position], self.incoming(&sources[1..], position));
            // Only a bound from before the loop is the same in every pass.
            bounds.retain(|bound| {
                !inside.contains(*bound)
                    && self.facts.decide(self.graph, Test::Less, [first, *bound], entry) == Some(true)
            });
            (range.join(self.incoming(&[entry], position).0), bounds)
        };
        phis.iter().enumerate().map(|(position, phi)| (*phi, prove(position))).collect()
    }

    /// Replaces a load with a phi, if every pass ends knowing what it leaves there. The stores stay, for the exits.
    fn carry(&mut self, header: BlockId, load: Id, first: Id) {
        let Node { op: Op::Load(access), ref inputs, repr, .. } = self.graph.nodes[load] else { return };
        let sources = self.sources(header);
        let left = sources[1..].iter().map(|latch| self.memories[*latch].as_ref()?.get(inputs[0], access));
        let values: Option<Vec<Id>> = [Some(first)].into_iter().chain(left).collect();
        let Some(values) = values.filter(|values| values.iter().all(|id| self.graph.nodes[*id].repr == repr)) else {
            return;
        };
        for (from, value) in sources.into_iter().zip(values) {
            if let End::Jump(_, arguments) = &mut self.graph.blocks[from].end {
                arguments.push(value);
            }
        }
        self.renames.set(load, self.graph.add_phi(header, repr));
    }

    fn ends_soon(&self, phi: Id, latch: BlockId) -> bool {
        let range = self.facts.range(self.graph, phi, latch);
        let is_length =
            |bound: Id| matches!(self.graph.nodes[bound].op, Op::Load(it) if Range::of_load(it) != Range::ALL);
        let is_short = range.high.abs_diff(range.low) <= MAX_UNPOLLED_PASSES;
        (is_short || (range.low >= 0 && self.facts.bounds(phi, latch).any(is_length)))
            && self.induction.direction(self.graph, phi).is_some_and(|signs| signs.low > 0 || signs.high < 0)
    }
}
