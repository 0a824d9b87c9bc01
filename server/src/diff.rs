//! What a change does to a script, as the hunks of a unified diff.

use std::fmt::Write;
use std::time::Instant;

use argot_vm::normalise;
use similar::udiff::UnifiedHunkHeader;
use similar::{Algorithm, capture_diff_slices_deadline, group_diff_ops};

use crate::limits::DIFF_TIMEOUT;

/// Lines are those that the compiler sees. So changed line ends bury no real change, and code after a lone carriage
/// return cannot pass for part of a comment.
pub fn hunks(old: &str, new: &str) -> String {
    let texts = [old, new].map(normalise);
    let [old, new] = texts.each_ref().map(|text| text.split_terminator('\n').collect::<Vec<_>>());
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
