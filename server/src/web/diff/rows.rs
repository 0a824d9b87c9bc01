//! Lays two texts side by side: which lines face each other, which rows are worth showing, and which words differ.

use std::ops::Range;

use similar::{Algorithm, DiffTag, capture_diff_slices};

use crate::diff::CONTEXT_LINES;
use crate::limits::{DIFF_LOOK_AHEAD, MAX_DIFF_WORDS};

/// Indexes of an old and a new line.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Row {
    pub lines: [Option<u32>; 2],
    pub is_changed: bool,
}

pub fn align(old: &[&str], new: &[&str], operations: &[similar::DiffOp]) -> Vec<Row> {
    let mut rows = Vec::with_capacity(old.len().max(new.len()));
    for (tag, mut removed, mut added) in operations.iter().map(similar::DiffOp::as_tag_tuple) {
        if tag == DiffTag::Replace {
            for line in removed.clone() {
                if let Some(twin) = added.clone().take(DIFF_LOOK_AHEAD).find(|&twin| are_alike(old[line], new[twin])) {
                    rows.extend(face(removed.start..line, added.start..twin, true));
                    rows.extend(face(line..line + 1, twin..twin + 1, true));
                    (removed.start, added.start) = (line + 1, twin + 1);
                }
            }
        }
        rows.extend(face(removed, added, tag != DiffTag::Equal));
    }
    // A comparison that ran out of time calls everything between its first and last difference changed.
    for row in rows.iter_mut().filter(|row| row.is_changed) {
        if let [Some(one), Some(other)] = row.lines {
            row.is_changed = old[one as usize] != new[other as usize];
        }
    }
    rows
}

/// For each row, whether it is near one that matters.
pub fn near(rows: &[Row], matters: impl Fn(&Row) -> bool) -> Vec<bool> {
    let mut is_near = vec![false; rows.len()];
    for index in (0..rows.len()).filter(|&index| matters(&rows[index])) {
        is_near[index.saturating_sub(CONTEXT_LINES)..rows.len().min(index + CONTEXT_LINES + 1)].fill(true);
    }
    // A fold takes a row itself, so a very short one would save nothing.
    for run in is_near.chunk_by_mut(bool::eq).filter(|run| run.len() <= CONTEXT_LINES) {
        run.fill(true);
    }
    is_near
}

/// The bytes of each line that the other lacks. None are given if the lines have little in common.
pub fn marks(lines: [&str; 2]) -> [Vec<Range<usize>>; 2] {
    let words = lines.map(|line| words(line).take(MAX_DIFF_WORDS + 1).collect::<Vec<_>>());
    let mut marks: [Vec<Range<usize>>; 2] = Default::default();
    if words.iter().any(|words| words.len() > MAX_DIFF_WORDS) {
        return marks;
    }
    let (mut at, mut shared_bytes) = ([0, 0], 0);
    for (tag, old, new) in
        capture_diff_slices(Algorithm::Myers, &words[0], &words[1]).iter().map(|it| it.as_tag_tuple())
    {
        for (side, range) in [old, new].into_iter().enumerate() {
            let start = at[side];
            at[side] += words[side][range].iter().map(|word| word.len()).sum::<usize>();
            match marks[side].last_mut() {
                _ if tag == DiffTag::Equal => shared_bytes += lines[side][start..at[side]].trim().len(),
                _ if start == at[side] => {}
                Some(last) if lines[side][last.end..start].trim().is_empty() => last.end = at[side],
                _ => marks[side].push(start..at[side]),
            }
        }
    }
    if 5 * shared_bytes < 2 * (lines[0].trim().len() + lines[1].trim().len()) { Default::default() } else { marks }
}

fn face(mut old: Range<usize>, mut new: Range<usize>, is_changed: bool) -> impl Iterator<Item = Row> {
    let next = |lines: &mut Range<usize>| lines.next().map(|line| line as u32);
    (0..old.len().max(new.len())).map(move |_| Row { lines: [next(&mut old), next(&mut new)], is_changed })
}

/// Whether their common start and end make up half of the shorter.
fn are_alike(one: &str, other: &str) -> bool {
    let (one, other) = (one.trim().bytes(), other.trim().bytes());
    let start = one.clone().zip(other.clone()).take_while(|(a, b)| a == b).count();
    let end = one.clone().rev().zip(other.clone().rev()).take_while(|(a, b)| a == b).count();
    start + end > 3 && 2 * (start + end) >= one.len().min(other.len())
}

/// Runs of letters and digits or of an operator's signs, and every other character alone.
fn words(mut line: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let first = line.chars().next()?;
        let kind = |c: char| (c.is_alphanumeric() || c == '_', "+-*/%=<>!&|".contains(c));
        let run = line.find(|c| kind(c) != kind(first) || kind(c) == (false, false)).unwrap_or(line.len());
        let word;
        (word, line) = line.split_at(run.max(first.len_utf8()));
        Some(word)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diff::compare;

    #[test]
    fn an_edited_line_faces_what_it_became() {
        let rows = compare("A\nRate = 1;\nB\n", "A\n// Why.\nRate = 2;\nB\n", |old, new, ops| align(old, new, &ops));
        let lines: Vec<_> = rows.iter().map(|row| row.lines).collect();
        assert_eq!(lines, [[Some(0), Some(0)], [None, Some(1)], [Some(1), Some(2)], [Some(2), Some(3)]]);
    }

    #[test]
    fn equal_lines_are_unchanged_even_if_the_comparison_gave_up() {
        let all = similar::DiffOp::Replace { old_index: 0, old_len: 3, new_index: 0, new_len: 3 };
        let rows = align(&["A", "B", "C"], &["X", "B", "Y"], &[all]);
        assert_eq!(rows.iter().map(|row| row.is_changed).collect::<Vec<_>>(), [true, false, true]);
    }

    #[test]
    fn every_line_stands_in_one_row_and_in_order() {
        let lines = ["Rate = 1;\n", "Rate = 2;\n", "Rate = é;\n", "}\n"];
        let text = |number: usize| (0..number % 5).map(|at| lines[(number / 5) >> (2 * at) & 3]).collect::<String>();
        for (old, new) in (0..1280).step_by(17).flat_map(|old| (0..1280).step_by(11).map(move |new| (old, new))) {
            compare(&text(old), &text(new), |old, new, operations| {
                let rows = align(old, new, &operations);
                for (side, lines) in [old, new].into_iter().enumerate() {
                    assert!(rows.iter().filter_map(|row| row.lines[side]).eq(0..lines.len() as u32), "{old:?} {new:?}");
                }
            });
        }
    }

    #[test]
    fn marks_cover_the_words_that_differ() {
        let marked = |lines: [&'static str; 2]| {
            let marks = marks(lines);
            [0, 1].map(|side| marks[side].iter().map(|range| &lines[side][range.clone()]).collect::<Vec<_>>().join("|"))
        };
        assert_eq!(marked(["Exp(-Years / Größe) + 1", "Exp(-Years / Half Life) + 2"]), ["Größe|1", "Half Life|2"]);
        assert_eq!(marked(["Rate ** Years", "Rate * Years"]), ["**", "*"]);
        assert_eq!(marked(["Return(Flows);", "// Nothing like it."]), ["", ""]);
    }
}
