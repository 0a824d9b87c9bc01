//! Unrolls and vectorises counted loops whose bodies do not branch.
//!
//! A wide loop runs before the plain one, and does four passes at a time. It makes every check of all four before it
//! stores anything, so where a check fails it simply lets the plain loop take over. Floats are computed in pairs, each
//! lane as it would be alone, and what one pass hands to the next is computed in order. So results keep every bit.

use cranelift_codegen::entity::EntitySet;
use foldhash::HashMap;

use super::induction::Counter;
use crate::native::ir::{
    Access, BlockId, Class, End, ExitId, FloatOp, Flow, Graph, Id, Inputs, IntOp, Loop, Op, Repr, Test, Width,
};

const LANES: usize = 4;
const MAX_BODY: usize = 48;
/// Strides and offsets stay far from where arithmetic on them could wrap.
const MAX_STRIDE: i64 = 1 << 16;

struct Widener<'a> {
    graph: &'a mut Graph,
    counter: Counter,
    inside: EntitySet<Id>,
    /// By how much the words that are linear in the counter move in each pass.
    strides: HashMap<Id, i64>,
    /// What depends on an earlier pass, other than through the counter.
    carried: EntitySet<Id>,
    before: BlockId,
    body: BlockId,
    fallback: ExitId,
    lanes: HashMap<(Id, usize), Id>,
    pairs: HashMap<(Id, usize), Id>,
    /// The values of linear words in the first pass.
    firsts: HashMap<Id, Id>,
}

pub fn widen_loops(graph: &mut Graph) {
    let flow = Flow::new(graph);
    let candidates: Vec<_> =
        flow.loops().filter_map(|it| Some((plan(graph, &flow, &it)?, it.nodes(graph), it.header))).collect();
    // From the last, since each one renumbers the blocks after it.
    for ((counter, nodes, before, latch), inside, header) in candidates.into_iter().rev() {
        let (phis, starts, nexts) =
            (graph.blocks[header].phis.clone(), graph.arguments(before).to_vec(), graph.arguments(latch).to_vec());
        let (strides, carried, lanes, pairs, firsts) = Default::default();
        let (body, fallback) = (header, ExitId::default());
        let mut this =
            Widener { graph, counter, inside, strides, carried, before, body, fallback, lanes, pairs, firsts };
        if this.classify(&phis, &nodes) {
            this.build(header, &nodes, [&phis, &starts, &nexts]);
        }
    }
}

/// The counter of a loop that is long and straight, its nodes in order, and the blocks that lead to its header.
fn plan(graph: &Graph, flow: &Flow, it: &Loop) -> Option<(Counter, Vec<Id>, BlockId, BlockId)> {
    let (before, Op::Anchor(_, anchor)) = it.anchor(graph, flow)? else { return None };
    let counter = Counter::of(graph, flow, it).filter(|counter| anchor.is_long && counter.step.abs() == 1)?;
    let is_straight = |block: &BlockId| *block == counter.tester || matches!(graph.blocks[*block].end, End::Jump(..));
    let has_phis = |block: &BlockId| !graph.blocks[*block].phis.is_empty();
    let nodes: Vec<Id> = it.blocks.iter().flat_map(|block| graph.blocks[*block].body.iter().copied()).collect();
    let is_simple = |id: &Id| match graph.nodes[*id].op {
        Op::Store(access) => access.class.is_within(Class::UNBOXED_ITEMS),
        Op::Call(..) | Op::Stage(_) | Op::Unstage(..) => false,
        op => !op.has_effect(),
    };
    let suits =
        it.blocks.iter().all(is_straight) && !it.blocks[1..].iter().any(has_phis) && nodes.iter().all(is_simple);
    (suits && nodes.len() <= MAX_BODY).then(|| (counter, nodes, before, flow.predecessors[it.header][1]))
}

impl Widener<'_> {
    /// Finds what is linear and what is carried, and says whether the passes can be interleaved.
    fn classify(&mut self, phis: &[Id], nodes: &[Id]) -> bool {
        self.strides.insert(self.counter.phi, self.counter.step);
        phis.iter().filter(|phi| **phi != self.counter.phi).for_each(|phi| _ = self.carried.insert(*phi));
        nodes.iter().all(|&id| {
            let node = &self.graph.nodes[id];
            let constant =
                |index: usize| self.graph.value_of(node.inputs[index]).filter(|it| it.abs_diff(0) < MAX_STRIDE as u64);
            let stride = || {
                let (a, b) = (self.stride(*node.inputs.first()?)?, self.stride(*node.inputs.get(1)?)?);
                match node.op {
                    Op::Int(IntOp::Add) => Some(a + b),
                    Op::Int(IntOp::Subtract) => Some(a - b),
                    Op::Int(IntOp::Multiply) => constant(1).map(|b| a * b).or(constant(0).map(|a| a * b)),
                    Op::Element(shift) => Some(a + (b << shift)),
                    _ => None,
                }
            };
            if let Some(stride) = stride().filter(|stride| stride.abs() < MAX_STRIDE) {
                self.strides.insert(id, stride);
            }
            if node.inputs.iter().any(|input| self.carried.contains(*input)) {
                self.carried.insert(id);
            }
            match node.op {
                // A load may rely on any guard before it.
                Op::Guard(_) | Op::Load(_) => !self.carried.contains(id),
                Op::Store(_) => self.stride(node.inputs[0]).is_some_and(|stride| stride != 0),
                _ => true,
            }
        })
    }

    fn stride(&self, id: Id) -> Option<i64> {
        if self.inside.contains(id) { self.strides.get(&id).copied() } else { Some(0) }
    }

    fn build(&mut self, header: BlockId, nodes: &[Id], [phis, starts, nexts]: [&[Id]; 3]) {
        let Some((passes, settled)) = self.safe_passes(nodes) else { return };
        let whole = self.word(-(LANES as i64));
        let passes = self.early(Op::Int(IntOp::And), &[passes, whole]);
        let end = self.early(
            Op::Int(if self.counter.step > 0 { IntOp::Add } else { IntOp::Subtract }),
            &[self.counter.start, passes],
        );
        let [top, body, out, plain] = self.graph.insert_blocks(header);
        let wide: Vec<Id> = phis.iter().map(|phi| self.graph.add_phi(top, self.graph.nodes[*phi].repr)).collect();
        self.lanes.extend(phis.iter().zip(&wide).map(|(phi, wide)| ((*phi, 0), *wide)));
        let goes_on =
            self.graph.append(top, Op::Compare(Test::NotEqual), &[self.lanes[&(self.counter.phi, 0)], end], Repr::Word);
        (self.body, self.fallback) = (body, self.graph.divert_to(out));
        let (stores, others): (Vec<Id>, Vec<Id>) =
            nodes.iter().partition(|id| matches!(self.graph.nodes[**id].op, Op::Store(_)));
        let (carried, free): (Vec<Id>, Vec<Id>) = others.into_iter().partition(|id| self.carried.contains(*id));
        free.into_iter().filter(|id| !settled.contains(id)).for_each(|id| self.all_lanes(id));
        for lane in 0..LANES {
            carried.iter().for_each(|id| self.one_lane(*id, lane));
            for (phi, next) in phis.iter().zip(nexts).filter(|(phi, _)| **phi != self.counter.phi).collect::<Vec<_>>() {
                let next = self.lane(*next, lane);
                self.lanes.insert((*phi, lane + 1), next);
            }
        }
        stores.into_iter().for_each(|id| self.all_lanes(id));
        let again = phis.iter().map(|phi| self.lane(*phi, LANES)).collect();
        self.graph.blocks[self.before].end = End::Jump(top, starts.to_vec());
        self.graph.blocks[top].end = End::Branch(goes_on, [body, out]);
        self.graph.blocks[body].end = End::Jump(top, again);
        self.graph.blocks[out].end = End::Jump(plain, wide);
    }

    /// How many passes surely come before the last, keep their linear indexes in range, and do not read what the few
    /// before them store. It also gives the guards that this makes needless.
    fn safe_passes(&mut self, nodes: &[Id]) -> Option<(Id, Vec<Id>)> {
        let (Counter { start, bound, step, is_inclusive, .. }, zero, one) = (self.counter, self.word(0), self.word(1));
        let (low, high) = if step > 0 { (start, bound) } else { (bound, start) };
        let (distance, last) = (self.early(Op::Int(IntOp::Subtract), &[high, low]), self.word((!is_inclusive).into()));
        let mut passes = self.early(Op::Int(IntOp::Subtract), &[distance, last]);
        let mut conditions = vec![
            self.early(Op::Compare(Test::Less), &[low, high]),
            self.early(Op::Compare(Test::Less), &[zero, distance]),
        ];
        let mut settled = Vec::new();
        for (position, &id) in nodes.iter().enumerate() {
            let node = self.graph.nodes[id].clone();
            if let Op::Store(access) = node.op {
                for (other_position, &other) in nodes.iter().enumerate().filter(|(_, other)| **other != id) {
                    conditions.extend(self.apart((node.inputs[0], access), other, other_position > position)?);
                }
            } else if let (Op::Guard(_), Some(test)) =
                (node.op, node.inputs.first().map(|it| self.graph.nodes[*it].clone()))
                && let (Op::Compare(Test::Below), &[index, length]) = (test.op, test.inputs.as_slice())
                && let Some(stride) = self.stride(index).filter(|stride| *stride != 0 && !self.inside.contains(length))
            {
                let (first, size) = (self.first(index), self.word(stride.abs()));
                conditions.extend([
                    self.early(Op::Compare(Test::Below), &[first, length]),
                    self.early(Op::Compare(Test::Less), &[zero, length]),
                ]);
                let room = if stride > 0 {
                    self.early(Op::Int(IntOp::Subtract), &[length, first])
                } else {
                    self.early(Op::Int(IntOp::Add), &[first, one])
                };
                let room = self.early(Op::Int(IntOp::Quotient), &[room, size]);
                let is_fewer = self.early(Op::Compare(Test::Below), &[room, passes]);
                passes = self.early(Op::Select, &[is_fewer, room, passes]);
                settled.push(id);
            }
        }
        Some((
            conditions.into_iter().fold(passes, |passes, holds| self.early(Op::Select, &[holds, passes, zero])),
            settled,
        ))
    }

    /// The condition, if one is needed, under which a store can wait for the next few passes of another access.
    fn apart(&mut self, (stored, access): (Id, Access), other: Id, is_later: bool) -> Option<Option<Id>> {
        let node = self.graph.nodes[other].clone();
        let (Op::Load(theirs) | Op::Store(theirs)) = node.op else { return Some(None) };
        let (address, stride) = (node.inputs[0], self.stride(stored)?);
        if !theirs.class.meets(access.class) {
            return Some(None);
        } else if self.stride(address) != Some(stride) || matches!(node.op, Op::Store(_)) {
            let [ours, theirs] = [stored, address].map(|it| self.object_of(it));
            return (ours? != theirs?).then(|| Some(self.early(Op::Compare(Test::NotEqual), &[ours?, theirs?])));
        }
        // The load must not lie within the passes behind the store, nor at it if it comes later in the same pass.
        let ([a, b], reach) = ([stored, address].map(|it| self.first(it)), stride.abs() * LANES as i64);
        let lead = self.early(Op::Int(IntOp::Subtract), &if stride > 0 { [b, a] } else { [a, b] });
        let (shift, span) = (
            self.word(reach + i64::from(theirs.offset - access.offset) * stride.signum()),
            self.word(reach - i64::from(!is_later)),
        );
        let shifted = self.early(Op::Int(IntOp::Add), &[lead, shift]);
        Some(Some(self.early(Op::Compare(Test::Below), &[span, shifted])))
    }

    /// The invariant object that an address lies in.
    fn object_of(&self, address: Id) -> Option<Id> {
        let node = &self.graph.nodes[address];
        Some(if matches!(node.op, Op::Element(_)) { node.inputs[0] } else { address })
            .filter(|it| !self.inside.contains(*it))
    }

    fn first(&mut self, id: Id) -> Id {
        if id == self.counter.phi {
            return self.counter.start;
        } else if !self.inside.contains(id) {
            return id;
        }
        self.firsts.get(&id).copied().unwrap_or_else(|| {
            let inputs: Inputs =
                self.graph.nodes[id].inputs.clone().into_iter().map(|input| self.first(input)).collect();
            let first = self.early(self.graph.nodes[id].op, &inputs);
            *self.firsts.entry(id).insert_entry(first).get()
        })
    }

    fn all_lanes(&mut self, id: Id) {
        let node = self.graph.nodes[id].clone();
        let is_paired = |input: &Id| self.inside.contains(*input) && self.pairs.contains_key(&(*input, 0));
        let is_adjacent = |access: Access| access.width == Width::Full && self.stride(node.inputs[0]) == Some(8);
        let in_pairs = match node.op {
            _ if self.strides.contains_key(&id) => return,
            Op::Poll(_) => return self.one_lane(id, 0),
            Op::Load(_) if self.stride(node.inputs[0]) == Some(0) => {
                self.one_lane(id, 0);
                let same = self.lanes[&(id, 0)];
                return self.lanes.extend((1..LANES).map(|lane| ((id, lane), same)));
            }
            Op::Load(access) => node.repr == Repr::Float && is_adjacent(access),
            Op::Store(access) => is_adjacent(access) && is_paired(&node.inputs[1]),
            Op::Float(FloatOp::Divide | FloatOp::Sqrt) | Op::ToFloat => true,
            Op::Compare(_) if self.graph.nodes[node.inputs[0]].repr != Repr::Float => false,
            Op::Float(_) | Op::Compare(_) | Op::Guard(_) => node.inputs.iter().any(is_paired),
            Op::Select => node.repr == Repr::Float && is_paired(&node.inputs[0]),
            _ => false,
        };
        if in_pairs {
            (0..LANES / 2).for_each(|half| self.one_pair(id, half));
        } else {
            (0..LANES).for_each(|lane| self.one_lane(id, lane));
        }
    }

    fn one_lane(&mut self, id: Id, lane: usize) {
        let node = self.graph.nodes[id].clone();
        let (op, address) = self.moved(node.op, &node.inputs, lane);
        let rest = node.inputs.iter().skip(usize::from(address.is_some())).map(|input| self.lane(*input, lane));
        let inputs: Inputs = address.into_iter().chain(rest).collect();
        let made = self.graph.append(self.body, op, &inputs, node.repr);
        self.graph.nodes[made].origin = node.origin;
        self.lanes.insert((id, lane), made);
    }

    fn one_pair(&mut self, id: Id, half: usize) {
        let node = self.graph.nodes[id].clone();
        if node.op == Op::ToFloat {
            [2 * half, 2 * half + 1].into_iter().for_each(|lane| self.one_lane(id, lane));
            self.pair(id, half);
            return;
        }
        let (op, address) = self.moved(node.op, &node.inputs, 2 * half);
        let rest = node.inputs.iter().skip(usize::from(address.is_some())).map(|input| self.pair(*input, half));
        let inputs: Inputs = address.into_iter().chain(rest).collect();
        let made =
            self.graph.append(self.body, op, &inputs, if node.repr == Repr::Nothing { node.repr } else { Repr::Pair });
        self.graph.nodes[made].origin = node.origin;
        self.pairs.insert((id, half), made);
    }

    /// An operation as a lane does it, and the address of the first lane if it can be reached from there.
    fn moved(&mut self, op: Op, inputs: &[Id], lane: usize) -> (Op, Option<Id>) {
        let further =
            |access: Access, stride: i64| Access { offset: access.offset + (stride * lane as i64) as i32, ..access };
        match (op, inputs.first().and_then(|address| self.stride(*address))) {
            (Op::Load(access), Some(stride)) => (Op::Load(further(access, stride)), Some(self.lane(inputs[0], 0))),
            (Op::Store(access), Some(stride)) => (Op::Store(further(access, stride)), Some(self.lane(inputs[0], 0))),
            _ => (op.leaving_by(self.fallback), None),
        }
    }

    fn lane(&mut self, id: Id, lane: usize) -> Id {
        if !self.inside.contains(id) {
            return id;
        } else if let Some(made) = self.lanes.get(&(id, lane)) {
            return *made;
        }
        let made = match self.stride(id) {
            Some(_) if lane == 0 => {
                self.one_lane(id, 0);
                return self.lanes[&(id, 0)];
            }
            Some(stride) => {
                let inputs = [self.lane(id, 0), self.word(stride * lane as i64)];
                self.graph.append(self.body, Op::Int(IntOp::Add), &inputs, Repr::Word)
            }
            None => {
                let pair = self.pairs[&(id, lane / 2)];
                self.graph.append(self.body, Op::Lane(lane as u8 % 2), &[pair], self.graph.nodes[id].repr)
            }
        };
        self.lanes.insert((id, lane), made);
        made
    }

    fn pair(&mut self, id: Id, half: usize) -> Id {
        let (block, half) = if self.inside.contains(id) { (self.body, half) } else { (self.before, 0) };
        self.pairs.get(&(id, half)).copied().unwrap_or_else(|| {
            let inputs = [2 * half, 2 * half + 1].map(|lane| self.lane(id, lane));
            let made = self.graph.append(block, Op::Pair, &inputs, Repr::Pair);
            *self.pairs.entry((id, half)).insert_entry(made).get()
        })
    }

    /// Computes a word before the loop.
    fn early(&mut self, op: Op, inputs: &[Id]) -> Id {
        self.graph
            .fold(op, inputs, Repr::Word)
            .unwrap_or_else(|| self.graph.append(self.before, op, inputs, Repr::Word))
    }

    fn word(&mut self, value: i64) -> Id {
        self.graph.word(value)
    }
}
