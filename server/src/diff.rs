//! What a change does to a script, as the hunks of a unified diff.

use std::fmt::Write;
use std::time::Instant;

use similar::udiff::UnifiedHunkHeader;
use similar::{Algorithm, capture_diff_slices_deadline, group_diff_ops};

use crate::limits::DIFF_TIMEOUT;

/// Line ends and a byte-order mark mean nothing to the compiler, so they do not bury the changes that do.
pub fn hunks(old: &str, new: &str) -> String {
    let (old, new) = (lines(old), lines(new));
    let operations = capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(Instant::now() + DIFF_TIMEOUT));
    let mut text = String::new();
    for hunk in group_diff_ops(operations, CONTEXT_LINES) {
        let _ = writeln!(text, "{}", UnifiedHunkHeader::new(&hunk));
        for line in hunk.iter().flat_map(|operation| operation.iter_changes(&old, &new)) {
            let _ = writeln!(text, "{}{}", line.tag(), line.value());
        }
    }
    text
}

const CONTEXT_LINES: usize = 3;

fn lines(text: &str) -> Vec<&str> {
    text.strip_prefix('\u{FEFF}').unwrap_or(text).lines().collect()
}
