//! Processors start a division of Floats more often than one of Ints, but take longer to finish it. So a remainder that
//! is only compared, which no later computation waits for, is found with Floats.

use cranelift_codegen::entity::EntitySet;

use crate::native::ir::{End, Flow, Graph, IntOp, Op};

pub fn divide_as_floats(graph: &mut Graph) {
    let (order, mut awaited) = (Flow::new(graph).order, EntitySet::new());
    for block in order.iter().map(|block| &graph.blocks[*block]) {
        let nodes = block.body.iter().map(|id| &graph.nodes[*id]).filter(|node| !matches!(node.op, Op::Compare(_)));
        awaited.extend(nodes.flat_map(|node| node.inputs.iter().copied()));
        if let End::Jump(_, arguments) = &block.end {
            awaited.extend(arguments.iter().copied());
        }
    }
    for id in order.iter().flat_map(|block| &graph.blocks[*block].body).filter(|id| !awaited.contains(**id)) {
        if graph.nodes[*id].op == Op::Int(IntOp::Modulo) && graph.value_of(graph.nodes[*id].inputs[1]).is_none() {
            graph.nodes[*id].op = Op::ModuloByFloats;
        }
    }
}
