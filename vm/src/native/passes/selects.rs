//! Turns a branch that goes both ways, around next to nothing, into selects, which cannot be mispredicted.

use super::prune::Renames;
use crate::native::ir::{BlockId, End, Flow, Graph, Id, IntOp, Likelihood, Op, Repr};

const MAX_MOVED: usize = 3;
const MAX_SELECTS: usize = 3;

pub fn make_selects(graph: &mut Graph) {
    let (flow, mut renames) = (Flow::new(graph), Renames::default());
    for &block in flow.order.iter().rev() {
        let End::Branch(condition, arms) = graph.blocks[block].end else { continue };
        let [Some((join, yes)), Some((other, no))] = arms.map(|arm| light_arm(graph, arm)) else { continue };
        if join != other || join <= block || flow.predecessors[join].len() != 2 || yes.len() + no.len() > MAX_MOVED {
            continue;
        }
        let phis = graph.blocks[join].phis.clone();
        if phis.len() > MAX_SELECTS || phis.iter().any(|phi| graph.nodes[*phi].repr != Repr::Word) {
            continue;
        }
        graph.blocks[block].body.extend(yes.into_iter().chain(no));
        for (position, phi) in std::mem::take(&mut graph.blocks[join].phis).into_iter().enumerate() {
            let [yes, no] = arms.map(|arm| graph.arguments(arm)[position]);
            renames.set(phi, graph.append(block, Op::Select, &[condition, yes, no], Repr::Word));
        }
        graph.blocks[block].end = End::Jump(join, Vec::new());
    }
    renames.apply(graph);
}

/// Where an arm goes and what it computes, if that is harmless and cheap.
fn light_arm(graph: &Graph, arm: BlockId) -> Option<(BlockId, Vec<Id>)> {
    let block = &graph.blocks[arm];
    let End::Jump(join, _) = block.end else { return None };
    let is_light = |id: &Id| {
        use IntOp::*;
        matches!(
            graph.nodes[*id].op,
            Op::Int(Add | Subtract | And | Or | Xor | ShiftLeft | ShiftRight) | Op::Compare(_)
        )
    };
    (block.likelihood == Likelihood::Even && block.body.iter().all(is_light)).then(|| (join, block.body.clone()))
}
