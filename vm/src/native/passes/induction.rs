//! Finds the phis of loops that move one way only. Since Ints never wrap, such a phi stays on one side of its start.

use foldhash::HashMap;

use super::range::Range;
use crate::native::ir::{BlockId, End, Flow, Graph, Id, IntOp, Loop, Op, Test};

pub struct Induction<'a> {
    flow: &'a Flow,
    /// The block of each phi, and its position there.
    homes: HashMap<Id, (BlockId, usize)>,
}

const MAX_VISITS: usize = 64;

impl<'a> Induction<'a> {
    pub fn new(graph: &Graph, flow: &'a Flow) -> Induction<'a> {
        let phis =
            |&block: &BlockId| graph.blocks[block].phis.iter().zip(0..).map(move |(phi, at)| (*phi, (block, at)));
        Induction { flow, homes: flow.order.iter().flat_map(phis).collect() }
    }

    /// The signs of what one pass of its loop adds to a phi: -1, 0 and 1 bound the range, or less.
    pub fn direction(&self, graph: &Graph, phi: Id) -> Option<Range> {
        let (header, position) = self.homes[&phi];
        let (mut seen, mut signs) = (Vec::new(), None::<Range>);
        // Each value comes with the sign of what is added to it on the way to the end of the pass.
        let given = |latch| graph.arguments(latch).get(position).map(|id| (*id, 0));
        let mut pending: Vec<_> = self.flow.latches(header).filter_map(given).collect();
        while let Some((id, sign)) = pending.pop() {
            if seen.contains(&(id, sign)) {
                continue;
            } else if seen.len() == MAX_VISITS {
                return None;
            }
            seen.push((id, sign));
            match (graph.nodes[id].op, graph.nodes[id].inputs.as_slice()) {
                _ if id == phi => signs = Some(signs.unwrap_or(Range::new(sign, sign)).join(Range::new(sign, sign))),
                (Op::Phi, _) => {
                    let (block, position) = *self.homes.get(&id).filter(|(block, _)| *block > header)?;
                    for &from in &self.flow.predecessors[block] {
                        pending.push((*graph.arguments(from).get(position)?, sign));
                    }
                }
                (op, &[a, b]) if let Some(op @ (IntOp::Add | IntOp::Subtract)) = op.int_op() => {
                    let step = graph.value_of(b)?.signum() * if op == IntOp::Add { 1 } else { -1 };
                    if step * sign < 0 {
                        return None;
                    }
                    pending.push((a, (sign + step).signum()));
                }
                _ => return None,
            }
        }
        signs
    }
}

/// A phi that moves by a constant step toward an invariant bound, which the loop tests as it ends each pass.
#[derive(Clone, Copy)]
pub struct Counter {
    pub phi: Id,
    pub start: Id,
    pub step: i64,
    pub bound: Id,
    /// Whether there is also a pass with the counter at the bound.
    pub is_inclusive: bool,
    /// The block that ends in the test.
    pub tester: BlockId,
}

impl Counter {
    pub fn of(graph: &Graph, flow: &Flow, it: &Loop) -> Option<Counter> {
        let &[entry, latch] = flow.predecessors[it.header].as_slice() else { return None };
        let (mut arm, only) =
            (latch, |block: BlockId| flow.predecessors[block].first().filter(|_| flow.predecessors[block].len() == 1));
        let (tester, condition, goes_on_if) = loop {
            let from = *only(arm)?;
            match graph.blocks[from].end {
                End::Branch(condition, [yes, _]) => break (from, &graph.nodes[condition], yes == arm),
                _ => arm = from,
            }
        };
        let (Op::Compare(test @ (Test::Less | Test::LessOrEqual | Test::Below)), &[a, b]) =
            (condition.op, condition.inputs.as_slice())
        else {
            return None;
        };
        let (low, high, is_inclusive) =
            if goes_on_if { (a, b, test == Test::LessOrEqual) } else { (b, a, test != Test::LessOrEqual) };
        let inside = it.nodes(graph);
        graph.blocks[it.header].phis.iter().enumerate().find_map(|(position, &phi)| {
            let (start, next) = (graph.arguments(entry)[position], graph.arguments(latch)[position]);
            let step = match (graph.nodes[next].op.int_op()?, graph.nodes[next].inputs.as_slice()) {
                (IntOp::Add, &[from, by]) if from == phi => graph.value_of(by)?,
                (IntOp::Subtract, &[from, by]) if from == phi => graph.value_of(by)?.checked_neg()?,
                _ => return None,
            };
            let (moving, bound) = if step > 0 { (low, high) } else { (high, low) };
            let is_sound =
                moving == next && !inside.contains(bound) && (test != Test::Below || (goes_on_if && step > 0));
            is_sound.then_some(Counter { phi, start, step, bound, is_inclusive, tester })
        })
    }
}
