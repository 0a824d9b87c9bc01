//! Colours for source text. They come from the compiler's own lexer, so what looks like a comment is one.

use std::ops::Range;

use crate::lexer::{Kind, Lexer, after_interpreter_line};
use crate::limits::MAX_DIAGNOSTICS;
use crate::names::Form;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Colour {
    Comment,
    String,
    Number,
    /// A name with a shape of its own in the grammar, such as `If` or `Func`.
    Form,
    Call,
    /// A name that starts a line and is assigned.
    Definition,
}

/// The coloured stretches of normalised text, in order. After an error the rest of its line is plain, and after many
/// the rest of the text, as each may have cost a search to the end.
pub fn highlight(text: &str) -> impl Iterator<Item = (Range<usize>, Colour)> {
    let (mut lexer, mut at, mut errors) = (Lexer::new(text), after_interpreter_line(text), 0);
    let first_line = (0..at, Colour::Comment);
    let steps = std::iter::from_fn(move || {
        if at == text.len() || errors == MAX_DIAGNOSTICS {
            return None;
        }
        let (kind, token) = lexer.token_from(at);
        // Only space and comments lie between tokens.
        let between = &text[at..token.start];
        let start = token.start - between.trim_ascii_start().len();
        let comment = (start..start + between.trim_ascii().len(), Colour::Comment);
        at = match kind {
            Some(_) => token.end,
            None => text[token.start..].find('\n').map_or(text.len(), |length| token.start + length),
        };
        errors += usize::from(kind.is_none());
        let colour = match kind {
            Some(Kind::String(_) | Kind::Piece { .. }) => Some(Colour::String),
            Some(Kind::Int(_) | Kind::Float(_)) => Some(Colour::Number),
            Some(Kind::Name(name)) => colour_of_name(lexer.names().form(name), &text[..token.start], &text[at..]),
            _ => None,
        };
        Some([Some(comment), colour.map(|colour| (token, colour))])
    });
    [first_line].into_iter().chain(steps.flatten().flatten()).filter(|(range, _)| !range.is_empty())
}

fn colour_of_name(form: Option<Form>, before: &str, after: &str) -> Option<Colour> {
    match after.trim_ascii_start().as_bytes() {
        [b'(' | b'{', ..] if form.is_some() && !before.ends_with('.') => Some(Colour::Form),
        [b'(', ..] => Some(Colour::Call),
        [b'=', b'=', ..] => None,
        [b'=', ..] if before.is_empty() || before.ends_with('\n') => Some(Colour::Definition),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn colours(text: &str) -> Vec<String> {
        highlight(text).map(|(range, colour)| format!("{colour:?} {}", &text[range])).collect()
    }

    #[test]
    fn colours_follow_the_lexer() {
        let text = "#!argot\nNet Value = func(If) { /* \"a\n */ Leg.If(`//\n`, 1e-9) } // é\n";
        let expected = "Comment #!argot|Definition Net Value|Form func|Comment /* \"a\n */|Call If|String `//\n`|Number 1e-9|Comment // é";
        assert_eq!(colours(text).join("|"), expected);
    }

    #[test]
    fn the_expressions_of_an_interpolated_string_are_code() {
        let expected = ["String $\"a{", "Call F", "Number 1", "String :>5}b\"", "Number 2"];
        assert_eq!(colours("$\"a{F({X: 1}):>5}b\" + 2"), expected);
    }

    #[test]
    fn an_error_costs_the_rest_of_its_line() {
        assert_eq!(colours("F(1) ^ 2\n\"open 3\n4 /* 5\n6 `7"), ["Call F", "Number 1", "Number 4", "Number 6"]);
    }

    #[test]
    fn any_text_gives_stretches_in_order() {
        let pieces =
            ["\"", "`", "/*", "*/", "//", "\n", "\\u{", "é", "\u{202E}", "1e", "If", "(", " ", "#!", "$\"{", "\0"];
        for number in 0..pieces.len().pow(4) {
            let text = [0, 4, 8, 12].map(|shift| pieces[(number >> shift) % 16]).concat();
            let mut end = 0;
            for (range, _) in highlight(&text) {
                assert!(range.start >= end && text.get(range.clone()).is_some(), "{text:?}");
                end = range.end;
            }
        }
    }
}
