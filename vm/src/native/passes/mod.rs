//! The optimiser: the work on checks and memory that Cranelift does not do.
//!
//! Nothing is hoisted. The translator peels the first pass of a loop, so whatever is invariant has been done once
//! already, and is simply found again.

mod facts;
mod induction;
mod memory;
mod prune;
mod range;
mod selects;
mod simplify;

use super::ir::Graph;

/// Each round of simplifying starts from what the last one proved of the loops' phis.
const ROUNDS: usize = 3;

pub fn optimise(graph: &mut Graph) {
    let mut proofs = facts::Proofs::default();
    for _ in 0..ROUNDS {
        prune::remove_trivial_phis(graph);
        proofs = simplify::simplify(graph, &proofs);
        prune::remove_dead_code(graph);
    }
    prune::remove_trivial_phis(graph);
    selects::make_selects(graph);
}
