//! Compares two texts by their lines.
//!
//! Lines are those that the compiler sees. So changed line ends bury no real change, and code after a lone carriage
//! return cannot pass for part of a comment.

use std::fmt::Write;
use std::time::Instant;

use argot_vm::normalise;
use similar::udiff::UnifiedHunkHeader;
use similar::{Algorithm, DiffOp, capture_diff_slices_deadline, group_diff_ops};

use crate::limits::DIFF_TIMEOUT;

/// The hunks of a unified diff.
pub fn hunks(old: &str, new: &str) -> String {
    compare(old, new, |old, new, operations| {
        let mut text = String::new();
        for hunk in group_diff_ops(operations, CONTEXT_LINES) {
            let _ = writeln!(text, "{}", UnifiedHunkHeader::new(&hunk));
            for line in hunk.iter().flat_map(|operation| operation.iter_changes(old, new)) {
                let _ = writeln!(text, "{}{}", line.tag(), line.value());
            }
        }
        text
    })
}

/// For each old line, its number in the new text, or 0 if it is not there.
pub fn follow_lines(old: &str, new: &str) -> Vec<u32> {
    compare(old, new, |old, _, operations| {
        let mut numbers = vec![0; old.len()];
        for operation in operations {
            if let DiffOp::Equal { old_index, new_index, len } = operation {
                (0..len).for_each(|line| numbers[old_index + line] = (new_index + line + 1) as u32);
            }
        }
        numbers
    })
}

/// Gives `read` the lines of both texts, and the operations that turn the old into the new.
pub fn compare<T>(old: &str, new: &str, read: impl FnOnce(&[&str], &[&str], Vec<DiffOp>) -> T) -> T {
    let texts = [old, new].map(normalise);
    let [old, new] = texts.each_ref().map(|text| text.split_terminator('\n').collect::<Vec<_>>());
    read(&old, &new, capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(Instant::now() + DIFF_TIMEOUT)))
}

pub const CONTEXT_LINES: usize = 3;
