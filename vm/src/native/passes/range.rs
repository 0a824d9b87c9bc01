//! Intervals of words, and what arithmetic makes of them.

use crate::native::ir::{Access, Class, IntOp, Width};
use crate::value::Tags;

/// Both ends are included. It is empty only in code that never runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub low: i64,
    pub high: i64,
}

/// No address space holds a longer Array.
const MAX_LENGTH: i64 = 1 << 56;

impl Range {
    pub const ALL: Range = Range::new(i64::MIN, i64::MAX);
    pub const TRUTH: Range = Range::new(0, 1);

    pub const fn new(low: i64, high: i64) -> Range {
        Range { low, high }
    }

    pub fn of_load(access: Access) -> Range {
        match access.width {
            Width::Byte => Range::new(0, u8::MAX.into()),
            Width::Half => Range::new(0, u32::MAX.into()),
            Width::Full if access.class.meets(Class::lengths(Tags::ARRAY)) => Range::new(0, MAX_LENGTH),
            Width::Full => Range::ALL,
        }
    }

    pub fn only(self) -> Option<i64> {
        (self.low == self.high).then_some(self.low)
    }

    pub fn meet(self, other: Range) -> Range {
        Range::new(self.low.max(other.low), self.high.min(other.high))
    }

    pub fn join(self, other: Range) -> Range {
        Range::new(self.low.min(other.low), self.high.max(other.high))
    }

    /// The results that do not overflow, and whether those are all.
    pub fn apply(op: IntOp, a: Range, b: Range) -> (Range, bool) {
        let corners = |apply: fn(i128, i128) -> i128| {
            let all = [(a.low, b.low), (a.low, b.high), (a.high, b.low), (a.high, b.high)];
            let all = all.map(|(a, b)| apply(a.into(), b.into()));
            let clamp = |end: Option<&i128>| end.map_or(0, |end| (*end).clamp(i64::MIN.into(), i64::MAX.into()) as i64);
            let range = Range::new(clamp(all.iter().min()), clamp(all.iter().max()));
            (range, all.iter().all(|corner| i64::try_from(*corner).is_ok()))
        };
        let is_shift = b.low >= 0 && b.high < 64 && b.low <= b.high;
        let range = match op {
            IntOp::Add => return corners(|a, b| a + b),
            IntOp::Subtract => return corners(|a, b| a - b),
            IntOp::Multiply => return corners(|a, b| a * b),
            IntOp::ShiftRight if is_shift => corners(|a, b| a >> b).0,
            IntOp::ShiftLeft if is_shift && corners(|a, b| a << b).1 => corners(|a, b| a << b).0,
            IntOp::Quotient => Range::new(0, a.high.max(0) / b.low.max(1)),
            IntOp::Modulo => Range::new(0, a.high.min(b.high.saturating_sub(1))),
            IntOp::And if a.low >= 0 && b.low >= 0 => Range::new(0, a.high.min(b.high)),
            IntOp::And if a.low >= 0 || b.low >= 0 => Range::new(0, if a.low >= 0 { a.high } else { b.high }),
            IntOp::Or | IntOp::Xor if a.low >= 0 && b.low >= 0 => {
                Range::new(0, (u64::MAX >> (a.high | b.high | 1).leading_zeros()) as i64)
            }
            _ => Range::ALL,
        };
        (range, true)
    }
}

impl Default for Range {
    fn default() -> Range {
        Range::ALL
    }
}
