//! Decides which blocks go out of line, and which way each branch falls through.

use cranelift_codegen::entity::SecondaryMap;

use crate::native::ir::{BlockId, Flow, Graph, Likelihood};

pub struct Layout {
    depths: SecondaryMap<BlockId, u32>,
    cold: SecondaryMap<BlockId, bool>,
}

impl Layout {
    pub fn new(graph: &Graph, flow: &Flow) -> Layout {
        let (mut layout, mut headers) = (Layout { depths: SecondaryMap::new(), cold: SecondaryMap::new() }, Vec::new());
        for it in flow.loops() {
            headers.push(it.header);
            it.blocks.iter().for_each(|block| layout.depths[*block] += 1);
        }
        for &block in &flow.order[1..] {
            let sources = &flow.predecessors[block];
            // The way out of a loop is rare too, but what follows it is as hot as what went before.
            let is_aside = || {
                layout.depths[block] == layout.depths[sources[0]]
                    && !headers.iter().any(|it| flow.dominates(block, *it))
            };
            layout.cold[block] = match graph.blocks[block].likelihood {
                Likelihood::Never => true,
                Likelihood::Rare if is_aside() => true,
                _ => sources.iter().all(|from| layout.cold[*from]),
            };
        }
        layout
    }

    pub fn is_cold(&self, block: BlockId) -> bool {
        self.cold[block]
    }

    /// Whether the first of a branch's targets should follow it.
    pub fn prefers_first(&self, graph: &Graph, targets: [BlockId; 2]) -> bool {
        let [first, second] = targets.map(|block| (self.depths[block], graph.blocks[block].likelihood));
        first > second
    }
}
