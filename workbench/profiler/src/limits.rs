//! The bounds of what is reported.

/// The share of a run's time from which a function counts as hot.
pub const HOT_SHARE: f64 = 0.01;
/// Fewer samples than this say too little to call anything hot.
pub const MIN_HOT_SAMPLES: u64 = 2;
/// A flame graph leaves out the middle of a deeper stack.
pub const MAX_FLAME_DEPTH: usize = 200;
/// A test that passed may take so many times as long while its lines are counted, on top of its usual limit.
pub const WATCHED_SLOWDOWN: u32 = 1000;
