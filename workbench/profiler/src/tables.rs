//! Adds the stacks of a profile up, by function and by line.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use argot_vm::sampler::{Frame, FunctionId, Tier};

use crate::Profile;

/// The time of a function, or of one of its lines.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub function: FunctionId,
    pub line: u32,
    /// In its own code, and in the built-ins that it calls.
    pub own: Duration,
    /// With all that it calls. Recursion counts once.
    pub total: Duration,
    /// The parts of `own` that were spent in machine code, and of that, inlined in a caller's.
    pub native: Duration,
    pub inlined: Duration,
    /// The samples behind `total`.
    pub samples: u64,
}

impl Profile {
    /// Those with the most time of their own first.
    pub fn functions(&self) -> Vec<Row> {
        self.rows(|frame| self.function(frame.function).line)
    }

    pub fn lines(&self) -> Vec<Row> {
        self.rows(|frame| frame.line)
    }

    fn rows(&self, line_of: impl Fn(&Frame) -> u32) -> Vec<Row> {
        // Each row is kept with the last stack that added to its total.
        let mut rows = BTreeMap::new();
        for (number, (stack, weight)) in self.recording.stacks.iter().enumerate() {
            for (depth, frame) in stack.iter().rev().enumerate() {
                let (function, line) = (frame.function, line_of(frame));
                let [own, total, native, inlined] = [Duration::ZERO; 4];
                let empty = Row { function, line, own, total, native, inlined, samples: 0 };
                let (row, last) = rows.entry((function, line)).or_insert((empty, None));
                if last.replace(number) != Some(number) {
                    row.total += weight.time;
                    row.samples += weight.samples;
                }
                if depth == 0 {
                    row.own += weight.time;
                    row.native += weight.time * u32::from(frame.tier != Tier::Bytecode);
                    row.inlined += weight.time * u32::from(frame.tier == Tier::Inlined);
                }
            }
        }
        let mut rows: Vec<Row> = rows.into_values().map(|(row, _)| row).collect();
        rows.sort_by_key(|row| Reverse((row.own, row.total)));
        rows
    }
}
