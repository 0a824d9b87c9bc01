//! Trades overflow checks in a loop for guards before it, on the hope that what the loop starts from is small.
//!
//! If the invariants of a sum or product are small, and so are the start and the bound of its counter, then ranges
//! show that it cannot overflow. The translator leaves an anchor before each loop, whose exit these guards share.

use cranelift_codegen::entity::EntitySet;

use super::induction::Counter;
use crate::native::ir::{Flow, Graph, Id, IntOp, Op, Repr, Test, Width};

/// The product of two sums of two such numbers still fits.
const SMALL: i64 = 1 << 30;
const MAX_DEPTH: u32 = 5;

/// Says whether it added any.
pub fn add_hopes(graph: &mut Graph) -> bool {
    let (flow, nodes) = (Flow::new(graph), graph.nodes.len());
    for it in flow.loops() {
        let Some((before, Op::Anchor(exit, anchor))) = it.anchor(graph, &flow) else { continue };
        let (inside, counter, mut hopes) = (it.nodes(graph), Counter::of(graph, &flow, &it), Vec::new());
        for id in inside.iter().filter(|id| matches!(graph.nodes[*id].op, Op::Checked(..) | Op::CheckedStep(..))) {
            let mut search = Search { graph, inside: &inside, counter, found: Vec::new() };
            if search.is_bounded(id, MAX_DEPTH) {
                hopes.extend(search.found);
            }
        }
        hopes.sort_unstable();
        hopes.dedup();
        for id in hopes {
            let (low, high) = (graph.word(-SMALL), graph.word(SMALL));
            let tests: &[_] = match anchor.allows_negatives {
                true => &[(Test::Less, [low, id]), (Test::Less, [id, high])],
                false => &[(Test::Below, [id, high])],
            };
            for (test, inputs) in tests {
                let holds = graph.append(before, Op::Compare(*test), inputs, Repr::Word);
                graph.append(before, Op::Guard(exit), &[holds], Repr::Nothing);
            }
        }
    }
    graph.nodes.len() > nodes
}

struct Search<'a> {
    graph: &'a Graph,
    inside: &'a EntitySet<Id>,
    counter: Option<Counter>,
    /// What would have to be small.
    found: Vec<Id>,
}

impl Search<'_> {
    fn is_bounded(&mut self, id: Id, depth: u32) -> bool {
        let node = &self.graph.nodes[id];
        match (node.op, node.op.int_op(), self.counter) {
            (Op::Constant(_), ..) => {}
            _ if !self.inside.contains(id) => self.found.push(id),
            (.., Some(counter)) if counter.phi == id => {
                return self.is_bounded(counter.start, depth) && self.is_bounded(counter.bound, depth);
            }
            (Op::Load(access), ..) => return access.width != Width::Full,
            (_, Some(IntOp::Modulo), _) if depth > 0 => return self.is_bounded(node.inputs[1], depth - 1),
            (_, Some(IntOp::Add | IntOp::Subtract | IntOp::Multiply), _) if depth > 0 => {
                return node.inputs.iter().all(|input| self.is_bounded(*input, depth - 1));
            }
            _ => return false,
        }
        true
    }
}
