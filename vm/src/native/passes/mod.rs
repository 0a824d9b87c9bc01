//! The optimiser: the work on checks and memory that Cranelift does not do.
//!
//! Nothing is hoisted. The translator peels the first pass of a loop, so whatever is invariant has been done once
//! already, and is simply found again.

mod facts;
mod hopes;
mod induction;
mod isolate;
mod memory;
mod prune;
mod range;
mod selects;
mod simplify;
mod sink;
mod widen;

use super::ir::{Graph, Op};

pub fn optimise(graph: &mut Graph) {
    graph.origin = None.into();
    // Each round starts from what the last one proved of the phis of loops.
    let round = |graph: &mut Graph, proofs| {
        prune::remove_trivial_phis(graph);
        let proofs = simplify::simplify(graph, &proofs);
        prune::remove_dead_code(graph);
        proofs
    };
    let first = round(graph, facts::Proofs::default());
    let second = round(graph, first);
    if hopes::add_hopes(graph) {
        let third = round(graph, second);
        round(graph, third);
    } else if !second.is_empty() {
        round(graph, second);
    }
    // From here on, additions may stand where they can wrap, which the passes above take to be impossible.
    selects::make_selects(graph);
    prune::remove_trivial_phis(graph);
    widen::widen_loops(graph);
    graph.blocks.values_mut().for_each(|block| block.body.retain(|id| !matches!(graph.nodes[*id].op, Op::Anchor(..))));
    prune::remove_dead_code(graph);
    sink::sink_steps(graph);
    isolate::isolate_loops(graph);
}
