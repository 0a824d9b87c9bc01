//! The shape of a graph: its reachable blocks, their predecessors and dominators, and its loops.

use cranelift_codegen::entity::{EntityRef, EntitySet, SecondaryMap};
use smallvec::SmallVec;

use super::{BlockId, Graph, Id, Op};

pub struct Flow {
    /// The reachable blocks, in order.
    pub order: Vec<BlockId>,
    /// In order, so a loop's entry comes first.
    pub predecessors: SecondaryMap<BlockId, SmallVec<[BlockId; 2]>>,
    /// A block's position in a walk of the dominator tree, and the size of its subtree.
    spans: SecondaryMap<BlockId, (u32, u32)>,
}

pub struct Loop {
    pub header: BlockId,
    /// In order, from the header. Those of inner loops are among them.
    pub blocks: Vec<BlockId>,
}

impl Loop {
    pub fn nodes(&self, graph: &Graph) -> EntitySet<Id> {
        let blocks = self.blocks.iter().map(|block| &graph.blocks[*block]);
        let mut nodes = EntitySet::new();
        nodes.extend(blocks.flat_map(|block| block.phis.iter().chain(&block.body).copied()));
        nodes
    }

    pub fn is_innermost(&self, flow: &Flow) -> bool {
        !self.blocks[1..].iter().any(|block| flow.is_header(*block))
    }

    /// The block that leads into the loop, and its anchor.
    pub fn anchor(&self, graph: &Graph, flow: &Flow) -> Option<(BlockId, Op)> {
        let before = flow.predecessors[self.header][0];
        let mut ops = graph.blocks[before].body.iter().rev().map(|id| graph.nodes[*id].op);
        Some((before, ops.find(|op| matches!(op, Op::Anchor(..)))?))
    }
}

impl Flow {
    pub fn new(graph: &Graph) -> Flow {
        let mut flow = Flow { order: Vec::new(), predecessors: SecondaryMap::new(), spans: SecondaryMap::new() };
        let mut parents = SecondaryMap::<BlockId, BlockId>::new();
        for (id, block) in graph.blocks.iter() {
            let common = |mut a: BlockId, mut b: BlockId| {
                while a != b {
                    if a > b { a = parents[a] } else { b = parents[b] }
                }
                a
            };
            match flow.predecessors[id].iter().copied().reduce(common) {
                Some(parent) => parents[id] = parent,
                None if id.index() > 0 => continue,
                None => {}
            }
            flow.order.push(id);
            block.end.successors().iter().for_each(|next| flow.predecessors[*next].push(id));
        }
        flow.order.iter().for_each(|block| flow.spans[*block].1 = 1);
        for &block in flow.order[1..].iter().rev() {
            flow.spans[parents[block]].1 += flow.spans[block].1;
        }
        let mut used = SecondaryMap::<BlockId, u32>::with_default(1);
        for &block in &flow.order[1..] {
            let parent = parents[block];
            flow.spans[block].0 = flow.spans[parent].0 + used[parent];
            used[parent] += flow.spans[block].1;
        }
        flow
    }

    #[inline]
    pub fn dominates(&self, above: BlockId, below: BlockId) -> bool {
        let (start, size) = self.spans[above];
        self.spans[below].0.wrapping_sub(start) < size
    }

    /// The blocks that jump back to a block.
    pub fn latches(&self, header: BlockId) -> impl Iterator<Item = BlockId> {
        self.predecessors[header].iter().copied().filter(move |block| *block >= header)
    }

    pub fn is_header(&self, block: BlockId) -> bool {
        self.latches(block).next().is_some()
    }

    pub fn loops(&self) -> impl Iterator<Item = Loop> {
        self.order.iter().filter(|block| self.is_header(**block)).map(|&header| {
            let (mut members, mut pending) = (EntitySet::new(), self.latches(header).collect::<Vec<_>>());
            members.insert(header);
            while let Some(block) = pending.pop() {
                if members.insert(block) {
                    pending.extend(&self.predecessors[block]);
                }
            }
            Loop { header, blocks: members.iter().collect() }
        })
    }
}
