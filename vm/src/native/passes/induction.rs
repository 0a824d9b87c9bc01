//! Finds the phis of loops that move one way only. Since Ints never wrap, such a phi stays on one side of its start.

use foldhash::HashMap;

use super::range::Range;
use crate::native::ir::{BlockId, Flow, Graph, Id, IntOp, Op};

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
                (
                    Op::Int(op @ (IntOp::Add | IntOp::Subtract)) | Op::Checked(op @ (IntOp::Add | IntOp::Subtract), _),
                    &[a, b],
                ) => {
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
