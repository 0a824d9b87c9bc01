//! The origin of each stretch of machine code, which Cranelift carries through as its source locations.

use cranelift_codegen::CompiledCode;
use cranelift_codegen::ir::{Block, Function, SourceLoc};

use crate::native::ir::OriginId;

/// An origin in one block. The code that leaves has no origin.
pub type Label = (Option<OriginId>, Block);

#[derive(Default)]
pub struct CodeMap {
    /// In order, each with its end. What Cranelift adds of its own, as moves and the prologue, goes with what follows.
    stretches: Vec<(u32, Label)>,
    /// From the stack pointer to the frame pointer.
    pub frame_bytes: usize,
}

/// Replaces the origin of each instruction by an index into the labels that this gives.
pub fn label(function: &mut Function) -> Vec<Label> {
    let (mut labels, layout) = (Vec::new(), &function.layout);
    let all: Vec<_> = layout.blocks().flat_map(|block| layout.block_insts(block).map(move |it| (it, block))).collect();
    for (instruction, block) in all {
        let origin = Some(function.srcloc(instruction)).filter(|it| !it.is_default());
        let label = (origin.map(|it| OriginId::from_u32(it.bits())), block);
        if labels.last() != Some(&label) {
            labels.push(label);
        }
        function.set_srcloc(instruction, SourceLoc::new(labels.len() as u32 - 1));
    }
    labels
}

impl CodeMap {
    pub fn new(code: &CompiledCode, labels: &[Label]) -> CodeMap {
        let located = code.buffer.get_srclocs_sorted().iter();
        let mut slots = code.buffer.frame_layout().into_iter().flat_map(|layout| layout.stackslots.values());
        debug_assert!(slots.all(|slot| slot.offset == 0), "the buffer lies at the stack pointer");
        CodeMap {
            stretches: located.filter_map(|it| Some((it.end, *labels.get(it.loc.bits() as usize)?))).collect(),
            frame_bytes: code.buffer.frame_layout().map_or(0, |layout| layout.frame_to_fp_offset as usize),
        }
    }

    pub fn origin_at(&self, offset: usize) -> Option<OriginId> {
        self.label_at(offset)?.0
    }

    /// A processor finishes the instruction that it is waiting for before it takes an interrupt. So the time belongs to
    /// the one before, unless control may have come from elsewhere.
    pub fn slow_offset(&self, offset: usize) -> usize {
        let (before, block) = (offset.saturating_sub(1), |offset| self.label_at(offset).map(|(_, block)| block));
        if block(before) == block(offset) { before } else { offset }
    }

    fn label_at(&self, offset: usize) -> Option<Label> {
        let index = self.stretches.partition_point(|(end, _)| *end as usize <= offset);
        self.stretches.get(index).map(|(_, label)| *label)
    }
}
