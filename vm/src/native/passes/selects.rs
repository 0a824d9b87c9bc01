//! Turns a branch that goes both ways, around next to nothing, into selects, which cannot be mispredicted.

use crate::native::ir::{BlockId, End, Flow, Graph, Id, IntOp, Likelihood, Op, Repr};

const MAX_MOVED: usize = 3;
const MAX_SELECTS: usize = 3;

pub fn make_selects(graph: &mut Graph) {
    for block in Flow::new(graph).order {
        let End::Branch(condition, arms) = graph.blocks[block].end else { continue };
        let [Some(join), Some(other)] = arms.map(|arm| target_of_light(graph, arm)) else { continue };
        let moved: Vec<Id> = arms.iter().flat_map(|arm| graph.blocks[*arm].body.iter().copied()).collect();
        let choices: Vec<(Id, Id)> =
            graph.arguments(arms[0]).iter().copied().zip(graph.arguments(arms[1]).iter().copied()).collect();
        let mut real = choices.iter().filter(|(yes, no)| yes != no);
        let is_cheap = real.clone().count() <= MAX_SELECTS && real.all(|(yes, _)| graph.nodes[*yes].repr == Repr::Word);
        if join != other || moved.len() > MAX_MOVED || !is_cheap {
            continue;
        }
        graph.blocks[block].body.extend(moved);
        let select = |(yes, no)| {
            let inputs = [condition, yes, no];
            graph
                .fold(Op::Select, &inputs, Repr::Word)
                .unwrap_or_else(|| graph.append(block, Op::Select, &inputs, Repr::Word))
        };
        let given = choices.into_iter().map(select).collect();
        graph.blocks[block].end = End::Jump(join, given);
    }
}

/// Where an arm goes, if all that it computes is harmless and cheap.
fn target_of_light(graph: &Graph, arm: BlockId) -> Option<BlockId> {
    let block = &graph.blocks[arm];
    let End::Jump(join, _) = block.end else { return None };
    let is_light = |id: &Id| {
        use IntOp::*;
        matches!(
            graph.nodes[*id].op,
            Op::Int(Add | Subtract | And | Or | Xor | ShiftLeft | ShiftRight) | Op::Compare(_)
        )
    };
    (block.likelihood == Likelihood::Even && block.body.iter().all(is_light)).then_some(join)
}
