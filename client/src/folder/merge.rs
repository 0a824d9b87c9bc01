//! Merges two edits of one text, line by line.
//!
//! Line ends, the byte-order mark and the last newline are no part of the lines. They are merged apart, so that an
//! editor's habits make no conflict.

use argot_vm::normalise;
use diffy::MergeOptions;

const YOURS: &str = "<<<<<<< yours";
const BASE: &str = "||||||| base";
const THEIRS: &str = ">>>>>>> theirs";
const MARK: char = '\u{FEFF}';

#[derive(Clone, Debug, PartialEq)]
pub enum Merged {
    /// No text means that the script is deleted.
    Clean(Option<String>),
    /// A text with markers, and what kind of conflict it is.
    Conflict(String, &'static str),
}

/// No text means no script.
pub fn merge(base: Option<&str>, yours: Option<&str>, theirs: Option<&str>) -> Merged {
    let texts = [base, yours, theirs];
    let [base_lines, your_lines, their_lines] = texts.map(|text| text.map(lines));
    if your_lines == base_lines || your_lines == their_lines {
        return Merged::Clean(theirs.map(str::to_owned));
    } else if their_lines == base_lines {
        return Merged::Clean(yours.map(str::to_owned));
    }
    let habits = Habits::merged(texts);
    let (marked, kind) = match (base_lines, your_lines, their_lines) {
        (base, Some(yours), Some(theirs)) => {
            match MergeOptions::new().merge(base.as_deref().unwrap_or_default(), &yours, &theirs) {
                Ok(merged) => return Merged::Clean(Some(habits.apply(&merged))),
                Err(marked) => (relabel(&marked), if base.is_some() { "both edited it" } else { "both added it" }),
            }
        }
        (_, Some(yours), None) => {
            (format!("{YOURS}\n{yours}=======\n{THEIRS} (deleted)\n"), "you edited it, and it has been deleted")
        }
        (_, None, theirs) => (
            format!("{YOURS} (deleted)\n=======\n{}{THEIRS}\n", theirs.unwrap_or_default()),
            "you deleted it, and it has been edited",
        ),
    };
    Merged::Conflict(Habits { ends_last_line: true, ..habits }.apply(&marked), kind)
}

/// The number of the first line that is a marker of a conflict.
pub fn first_marker(source: &[u8]) -> Option<usize> {
    let text = String::from_utf8_lossy(source);
    let markers = [YOURS, BASE, THEIRS];
    // Few files hold one, and whole texts are searched faster than lines.
    markers.iter().find(|marker| text.contains(**marker))?;
    let is_marker = |line: &str| markers.iter().any(|marker| line.trim_start().starts_with(marker));
    normalise(&text).lines().position(is_marker).map(|index| index + 1)
}

/// The text as the compiler sees it, with every line ended.
fn lines(text: &str) -> String {
    normalise(text).lines().flat_map(|line| [line, "\n"]).collect()
}

/// The library calls the sides ours, original and theirs.
fn relabel(marked: &str) -> String {
    let label = |line| match line {
        "<<<<<<< ours" => YOURS,
        "||||||| original" => BASE,
        line => line,
    };
    marked.lines().flat_map(|line| [label(line), "\n"]).collect()
}

/// How an editor saves a text.
#[derive(Clone, Copy)]
struct Habits {
    has_mark: bool,
    line_end: &'static str,
    ends_last_line: bool,
}

impl Habits {
    /// Each habit is yours if you changed it, and otherwise theirs.
    fn merged([base, yours, theirs]: [Option<&str>; 3]) -> Habits {
        fn pick<T: PartialEq>(texts: [&str; 3], habit: fn(&str) -> T) -> T {
            let [base, yours, theirs] = texts.map(habit);
            if yours == base { theirs } else { yours }
        }
        let texts = [base.or(theirs), yours.or(theirs), theirs.or(yours)].map(Option::unwrap_or_default);
        Habits {
            has_mark: pick(texts, |text| text.starts_with(MARK)),
            line_end: pick(texts, |text| {
                ["\r\n", "\n", "\r"].into_iter().find(|end| text.contains(end)).unwrap_or("\n")
            }),
            ends_last_line: pick(texts, |text| text.ends_with(['\r', '\n'])),
        }
    }

    fn apply(self, lines: &str) -> String {
        let lines = lines.strip_suffix('\n').filter(|_| !self.ends_last_line).unwrap_or(lines);
        self.has_mark.then_some(MARK).into_iter().collect::<String>() + &lines.replace('\n', self.line_end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn habits_make_no_conflict_and_are_kept() {
        let windows = |text: &str| format!("\u{FEFF}{}", text.replace('\n', "\r\n"));
        let (base, yours, theirs, both) = ("1\n2\n3\n", "a\n2\n3\n", "1\n2\nc\n", "a\n2\nc\n");
        for (yours, theirs, expected) in [
            (windows(yours), theirs.to_owned(), windows(both)),
            (yours.to_owned(), windows(theirs), windows(both)),
            (yours.trim_end().to_owned(), theirs.to_owned(), both.trim_end().to_owned()),
            (yours.replace('\n', "\r"), theirs.to_owned(), both.replace('\n', "\r")),
            (windows(base), theirs.to_owned(), theirs.to_owned()),
        ] {
            assert_eq!(merge(Some(base), Some(&yours), Some(&theirs)), Merged::Clean(Some(expected)));
        }
        assert_eq!(merge(Some(base), None, Some(&windows(base))), Merged::Clean(None));
        assert_eq!(merge(None, Some(&windows(base)), Some(base)), Merged::Clean(Some(base.into())));
    }

    #[test]
    fn every_conflict_has_a_marker_and_both_sides() {
        let (yours, theirs) = (Some("\u{FEFF}mine\r\n"), Some("other"));
        for (base, yours, theirs) in
            [(Some("x"), yours, theirs), (None, yours, theirs), (Some("x"), None, theirs), (Some("x"), yours, None)]
        {
            let Merged::Conflict(text, _) = merge(base, yours, theirs) else { panic!("no conflict") };
            assert_eq!(first_marker(text.as_bytes()), Some(1));
            assert_eq!((text.contains("mine"), text.contains("other")), (yours.is_some(), theirs.is_some()));
        }
    }
}
