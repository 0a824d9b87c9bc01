//! Interpolated strings. `$"a{X:>5}b"` becomes the piece `a{`, the tokens of `X`, and the piece `:>5}b`: joined, the
//! pieces are a template for `Format`.

use super::{Kind, Lexer, Parsed};
use crate::limits::MAX_BRACKET_DEPTH;
use crate::{Diagnostic, Span};

/// A `{...}` whose expression is being read.
pub(super) struct Hole {
    span: Span,
    brackets: usize,
    /// Each `?` that waits for its `:`, which therefore starts no spec.
    questions: usize,
}

impl Hole {
    pub(super) fn never_closed(&self) -> Diagnostic {
        let error = self.span.error("a `{` in this string is not closed");
        error.with_help("close it with `}` on the same line, or write `{{` for a brace")
    }
}

impl Lexer<'_> {
    pub(super) fn first_piece(&mut self) -> Parsed<Kind> {
        let span = self.span_at(self.at);
        if self.holes.len() == MAX_BRACKET_DEPTH {
            let error = span.error(format!("strings nest more than {MAX_BRACKET_DEPTH} deep here"));
            return Err(error.with_help("move the inner part into a variable").into());
        }
        self.at += 2;
        self.piece(String::new(), span, true)
    }

    /// The next token of a hole's expression, or the piece that follows it.
    pub(super) fn token_in_hole(&mut self, mut hole: Hole) -> Parsed<Kind> {
        let is_end = hole.brackets == 0 && (self.byte(0) == b'}' || (self.byte(0) == b':' && hole.questions == 0));
        let from = self.at;
        if is_end {
            self.skip_while(|c| !matches!(c, '}' | '"' | '\n'));
        }
        if self.line != hole.span.line || (is_end && self.byte(0) != b'}') {
            return Err(hole.never_closed().into());
        } else if is_end {
            self.at += 1;
            return self.piece(self.text[from..self.at].to_owned(), hole.span, false);
        }
        match (self.byte(0), hole.brackets) {
            (b'(' | b'[' | b'{', _) => hole.brackets += 1,
            (b')' | b']' | b'}', 1..) => hole.brackets -= 1,
            (b'?', 0) => hole.questions += 1,
            (b':', 0) => hole.questions -= 1,
            _ => {}
        }
        self.holes.push(hole);
        self.plain_token()
    }

    /// Reads text up to the next hole, or to the string's end. `span` is that of its start.
    fn piece(&mut self, mut text: String, span: Span, is_first: bool) -> Parsed<Kind> {
        let is_last = loop {
            let from = self.at;
            self.skip_while(|c| !matches!(c, '"' | '\\' | '\n' | '{' | '}'));
            text += &self.text[from..self.at];
            match (self.byte(0), self.byte(1)) {
                (b'{', b'{') | (b'}', b'}') => {
                    text += &self.rest()[..2];
                    self.at += 2;
                }
                (b'\\', _) => {
                    let c = self.escape()?;
                    text.extend(std::iter::repeat_n(c, if matches!(c, '{' | '}') { 2 } else { 1 }));
                }
                (b'"', _) => break true,
                (b'{', _) => break false,
                (b'}', _) => return self.fail(self.at, "this `}` closes nothing", "write `}}` for a brace"),
                _ => {
                    return Err(span
                        .error("this string does not end on its line")
                        .with_help("close it with `\"`")
                        .into());
                }
            }
        };
        self.at += 1;
        if !is_last {
            text.push('{');
            self.holes.push(Hole { span, brackets: 0, questions: 0 });
        }
        Ok(Kind::Piece { text: self.keep(text), is_first, is_last })
    }
}
