//! What the sampler needs of machine code: the calls and lines that each instruction stands for, and the exits taken.
//! Only the code of a sampled VM has a chart.

use std::cell::{Cell, OnceCell};

use cranelift_codegen::entity::PrimaryMap;

use super::backend::CodeMap;
use super::exits::Compiled;
use super::ir::{ExitId, OriginId};
use super::profile::Profile;
use crate::runtime::Function;

#[derive(Default)]
pub struct Chart {
    pub origins: PrimaryMap<OriginId, Origin>,
    pub exits: PrimaryMap<ExitId, Watched>,
    pub map: OnceCell<CodeMap>,
}

/// An instruction of bytecode, in one inlining of its function.
pub struct Origin {
    pub function: &'static Function,
    pub offset: u32,
    pub caller: Option<OriginId>,
}

/// An exit, and the instruction that it was made for.
pub struct Watched {
    pub profile: &'static Profile,
    pub line: usize,
    /// Whether it is for something that was assumed, as against a signal.
    pub is_guard: bool,
    pub had_never_run: bool,
    /// Whether the instruction lies past the loop that was compiled.
    pub is_outside: bool,
    /// How often it has been taken without an error, and with one.
    pub counts: [Cell<u64>; 2],
}

impl Compiled {
    /// The calls that an offset in the code stands in, innermost first. There are none in the code that leaves.
    pub fn places_at(&self, offset: usize) -> impl Iterator<Item = (&'static Function, u32)> {
        let origin = |id: Option<OriginId>| self.chart.as_ref()?.origins.get(id?);
        let innermost = origin(self.map().and_then(|map| map.origin_at(offset)));
        std::iter::successors(innermost, move |inner| origin(inner.caller)).map(|it| (it.function, it.offset))
    }

    /// Where the time went that ended at an offset.
    pub fn slow_offset(&self, offset: usize) -> usize {
        self.map().map_or(offset, |map| map.slow_offset(offset))
    }

    /// From the stack pointer to the frame pointer.
    pub fn frame_bytes(&self) -> usize {
        self.map().map_or(0, |map| map.frame_bytes)
    }

    pub(super) fn count_exit(&self, exit: ExitId, is_raised: bool) {
        self.chart.as_ref().inspect(|chart| chart.exits[exit].counts[usize::from(is_raised)].update(|it| it + 1));
    }

    fn map(&self) -> Option<&CodeMap> {
        self.chart.as_ref()?.map.get()
    }
}
