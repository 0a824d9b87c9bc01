//! Gives a tight loop copies of the values that cross its edge.
//!
//! Cranelift's allocator keeps a value in memory everywhere once it has had to save it around a few calls. A copy is
//! allocated apart from its original, so calls elsewhere in the code no longer cost the loop its registers.

use foldhash::HashMap;

use crate::native::ir::{BlockId, Effect, End, Flow, Graph, Id, Op, Repr};

pub fn isolate_loops(graph: &mut Graph) {
    let flow = Flow::new(graph);
    let calls = |graph: &Graph, blocks: &[BlockId]| {
        let mut ops = blocks.iter().flat_map(|block| &graph.blocks[*block].body).map(|id| graph.nodes[*id].op);
        ops.any(|op| matches!(op, Op::Call(_, Effect::Pure | Effect::Local | Effect::Scripts)))
    };
    let has_calls = calls(graph, &flow.order) || flow.loops().nth(1).is_some();
    for it in flow.loops().filter(|it| it.is_innermost(&flow)) {
        if calls(graph, &it.blocks) {
            continue;
        }
        let (inside, before, mut copies) = (it.nodes(graph), flow.predecessors[it.header][0], HashMap::default());
        for &id in it.blocks.iter().flat_map(|block| graph.blocks[*block].body.clone()).collect::<Vec<_>>().iter() {
            for index in 0..graph.nodes[id].inputs.len() {
                let input = graph.nodes[id].inputs[index];
                // A Float constant would be made again in every pass.
                let is_worth_it = match graph.nodes[input].op {
                    Op::Constant(_) => graph.nodes[input].repr == Repr::Float,
                    op => has_calls && !inside.contains(input) && !matches!(op, Op::Compare(_)),
                };
                if is_worth_it {
                    graph.nodes[id].inputs[index] = *copies.entry(input).or_insert_with(|| copy(graph, before, input));
                }
            }
        }
        let ways_out = it.blocks.iter().flat_map(|block| graph.blocks[*block].end.successors().to_vec());
        let edges: Vec<BlockId> =
            ways_out.filter(|block| it.blocks.binary_search(block).is_err()).chain([before]).collect();
        for block in edges.into_iter().filter(|_| has_calls) {
            let crosses = |id: Id| block == before || inside.contains(id);
            let given = graph.arguments(block).to_vec().into_iter();
            let given = given
                .map(|id| if crosses(id) && graph.value_of(id).is_none() { copy(graph, block, id) } else { id })
                .collect();
            if let End::Jump(_, arguments) = &mut graph.blocks[block].end {
                *arguments = given;
            }
        }
    }
}

fn copy(graph: &mut Graph, block: BlockId, id: Id) -> Id {
    graph.append(block, Op::Copy, &[id], graph.nodes[id].repr)
}
