//! Makes a failing program small enough to read, by cutting its text.
//!
//! The cuts know only brackets and lines. Many give a program that does not compile, and that one does not fail.

use std::ops::Range;

/// Cuts `program` down for as long as `still_fails` holds of the result.
pub fn shrink(program: &str, mut still_fails: impl FnMut(&str) -> bool) -> String {
    let mut program = program.to_owned();
    loop {
        let size_before = program.len();
        // Large cuts come first: statements by their indentation, and then expressions.
        for indentation in [Some(0), Some(4), Some(8), Some(usize::MAX), None] {
            // From the end, so that a definition is tried after its uses have gone.
            for at in (0..program.len()).rev() {
                let Some(rest) = program.get(at..) else { continue };
                let starts_line = at == 0 || program[..at].ends_with('\n');
                let cuts = match indentation {
                    Some(most) if starts_line && rest.len() - rest.trim_start().len() <= most => statement_cuts(rest),
                    Some(_) => continue,
                    None => expression_cuts(rest),
                };
                let apply = |cut: Cut| format!("{}{}{}", &program[..at], cut.replacement, &rest[cut.length..]);
                let shorter = cuts.into_iter().filter(|cut| cut.replacement.len() < cut.length);
                if let Some(smaller) = shorter.map(apply).find(|candidate| still_fails(candidate)) {
                    program = smaller;
                }
            }
        }
        if program.len() == size_before {
            return program;
        }
    }
}

/// A replacement for the first bytes of a text.
struct Cut<'a> {
    length: usize,
    replacement: &'a str,
}

/// Drops the statement that starts here, or keeps only its first block.
fn statement_cuts(text: &str) -> Vec<Cut<'_>> {
    let Some(end) = find_outside_brackets(text, '\n') else { return Vec::new() };
    let block = text[..end].find("{\n").and_then(|at| bracketed(text, at)).map(|inside| &text[inside]);
    let block = block.map(|lines| lines.trim_start_matches('\n').trim_end_matches(' '));
    [""].into_iter().chain(block).map(|replacement| Cut { length: end + 1, replacement }).collect()
}

/// Replaces what stands in the brackets that open here with a literal, or with a bracketed part of itself.
fn expression_cuts(text: &str) -> Vec<Cut<'_>> {
    let Some(inside) = text.starts_with(['(', '[']).then(|| bracketed(text, 0)).flatten() else { return Vec::new() };
    let literals = if text.starts_with('(') { &["(1)", "(0.5)", "(True)"][..] } else { &["[0]"] };
    let parts = text[..inside.end].match_indices('(').skip(1).take(4);
    let parts = parts.filter_map(|(at, _)| Some(&text[at..=bracketed(text, at)?.end]));
    literals.iter().copied().chain(parts).map(|replacement| Cut { length: inside.end + 1, replacement }).collect()
}

/// The text between the bracket at `open` and its partner.
fn bracketed(text: &str, open: usize) -> Option<Range<usize>> {
    let close = [('(', ')'), ('[', ']'), ('{', '}')].into_iter().find(|pair| text[open..].starts_with(pair.0))?.1;
    Some(open + 1..open + 1 + find_outside_brackets(&text[open + 1..], close)?)
}

fn find_outside_brackets(text: &str, wanted: char) -> Option<usize> {
    let mut depth = 0_usize;
    for (at, character) in text.char_indices() {
        match character {
            _ if character == wanted && depth == 0 => return Some(at),
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth = depth.checked_sub(1)?,
            _ => {}
        }
    }
    None
}
