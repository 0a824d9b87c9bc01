//! How often each conditional jump has found its test false and true. The native tier lays out code by it.
//!
//! Jumps share the counters by address, so a count is a hint and never a fact.

use std::cell::Cell;

const JUMPS: usize = 2048;

pub struct Branches([[Cell<u16>; 2]; JUMPS]);

impl Branches {
    /// `end` is the address after the jump.
    #[inline(always)]
    pub fn note(&self, end: *const u8, test: bool) {
        self.of(end)[usize::from(test)].update(|count| count.wrapping_add(1));
    }

    pub fn counts(&self, end: *const u8) -> [u32; 2] {
        self.of(end).each_ref().map(|count| count.get().into())
    }

    #[inline(always)]
    fn of(&self, end: *const u8) -> &[Cell<u16>; 2] {
        &self.0[end as usize / 4 % JUMPS]
    }
}

impl Default for Branches {
    fn default() -> Branches {
        Branches([const { [Cell::new(0), Cell::new(0)] }; JUMPS])
    }
}
