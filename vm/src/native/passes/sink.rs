//! Moves the step of a loop's counter down to its first use.
//!
//! `For Each` steps before its body, whose exits still need the old position. While both are alive they cannot share a
//! register, and every pass then ends in a move and a jump of their own.

use foldhash::HashMap;

use crate::native::ir::{BlockId, End, Flow, Graph, Id, IntOp, Op};

struct Step {
    home: BlockId,
    /// The block of the first use, and the node, unless it is the block's end.
    first_use: Option<(BlockId, Option<Id>)>,
}

pub fn sink_steps(graph: &mut Graph) {
    let flow = Flow::new(graph);
    let mut steps = find_steps(graph, &flow);
    for &block in &flow.order {
        let mut note = |user: Option<Id>, used: &[Id]| {
            for id in used {
                // A later use that the first does not dominate would find no value.
                if let Some(step) = steps.get_mut(id)
                    && !flow.dominates(step.first_use.get_or_insert((block, user)).0, block)
                {
                    steps.remove(id);
                }
            }
        };
        for &id in &graph.blocks[block].body {
            let node = &graph.nodes[id];
            note(Some(id), &node.inputs);
            node.op.exit().inspect(|exit| note(Some(id), &graph.snapshots[graph.exits[*exit]]));
        }
        match &mut graph.blocks[block].end {
            End::Exit(exit) => note(None, &graph.snapshots[graph.exits[*exit]]),
            end => note(None, end.inputs_mut()),
        }
    }
    let mut steps = Vec::from_iter(steps);
    steps.sort_unstable_by_key(|(id, _)| *id);
    for (id, Step { home, first_use }) in steps {
        let Some((block, user)) = first_use else { continue };
        graph.blocks[home].body.retain(|other| *other != id);
        let body = &mut graph.blocks[block].body;
        body.insert(body.iter().position(|other| Some(*other) == user).unwrap_or(body.len()), id);
    }
}

/// The unchecked sums of a phi and a constant that go round an innermost loop.
fn find_steps(graph: &Graph, flow: &Flow) -> HashMap<Id, Step> {
    let mut steps = HashMap::default();
    for it in flow.loops().filter(|it| it.is_innermost(flow)) {
        let nodes = || it.blocks.iter().flat_map(|block| graph.blocks[*block].body.iter().map(|id| (*block, *id)));
        // The flow knows nothing of where such an exit goes.
        if nodes().filter_map(|(_, id)| graph.nodes[id].op.exit()).any(|exit| graph.diversions.contains_key(&exit)) {
            continue;
        }
        let is_step = |id: Id| {
            let node = &graph.nodes[id];
            node.op == Op::Int(IntOp::Add)
                && graph.blocks[it.header].phis.contains(&node.inputs[0])
                && graph.value_of(node.inputs[1]).is_some()
                && flow.latches(it.header).any(|latch| graph.arguments(latch).contains(&id))
        };
        steps.extend(nodes().filter(|(_, id)| is_step(*id)).map(|(home, id)| (id, Step { home, first_use: None })));
    }
    steps
}
