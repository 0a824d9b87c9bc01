//! The debugger's limits.

use std::time::Duration;

/// How long an expression or a condition may run, and how often that is checked.
pub const EVALUATION_TIME: Duration = Duration::from_secs(5);
pub const EVALUATION_POLL: Duration = Duration::from_millis(50);
/// About how much is shown of a value in a list, and of one that was asked for by itself.
pub const BRIEF_BYTES: usize = 100;
pub const FULL_BYTES: usize = 4000;
/// How much a terminal shows of a line of source.
pub const LINE_BYTES: usize = 400;
/// How deep into a value its text goes.
pub const MAX_SHOWN_DEPTH: usize = 20;
/// How many entries, or frames, a page has in a terminal.
pub const PAGE_ENTRIES: usize = 20;
/// The most that an editor gets in one answer.
pub const MAX_ENTRIES: usize = 1000;
