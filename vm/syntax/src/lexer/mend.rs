//! Reads on after a bad token of a half-written script, with a stand-in for it.

use super::{Kind, Lexer, Parsed, Token, Tokens, balance};
use crate::limits::MAX_MENDS;
use crate::{Diagnostic, Span};

/// Tokens whose brackets are balanced, and what was wrong with the text.
pub(crate) fn tokenise_draft(text: &str) -> (Tokens, Vec<Diagnostic>) {
    let mut lexer = Lexer::with_room(text);
    lexer.mended = Some(Vec::new());
    let stop = lexer.run(|_| {}).err();
    let mut errors = lexer.mended.take().unwrap_or_default();
    errors.extend(stop.map(|error| *error));
    let end = lexer.tokens.list.pop_if(|last| last.kind == Kind::End).map(|end| end.span);
    if let Some(hole) = lexer.holes.first().filter(|_| errors.is_empty()) {
        errors.push(hole.never_closed());
    }
    lexer.close_holes();
    let end = end.unwrap_or(Span { line: lexer.line, column: lexer.column, length: 0 });
    lexer.make_up(Kind::End, end);
    let unbalanced = balance::balance(&mut lexer.tokens);
    // A string that never ends takes the brackets of its line with it.
    (lexer.tokens, if errors.is_empty() { unbalanced } else { errors })
}

impl Lexer<'_> {
    /// Notes an error, or gives it back if reading must stop.
    #[cold]
    pub(super) fn pass_over(&mut self, error: Box<Diagnostic>) -> Parsed<()> {
        match &mut self.mended {
            Some(errors) if errors.len() < MAX_MENDS => errors.push(*error),
            _ => return Err(error),
        }
        Ok(())
    }

    /// Moves past the bad token that starts at the offset `start`.
    #[cold]
    pub(super) fn mend(&mut self, error: Box<Diagnostic>, start: usize, span: Span) -> Parsed<()> {
        self.pass_over(error)?;
        let is_new_line = self.tokens.list.last().is_none_or(|last| last.span.line < span.line);
        match (self.close_holes(), &self.text.as_bytes()[start..]) {
            (true, _) if is_new_line => {}
            (true, _) => self.skip_string(),
            (_, [b'"' | b'`', ..] | [b'$', b'"', ..]) => {
                self.skip_string();
                let text = self.keep(self.text[start + 1..self.at].trim_end_matches('"'));
                self.make_up(Kind::String(text), span);
            }
            _ if self.at > start => self.make_up(Kind::Int(0), span),
            _ => self.at += self.rest().chars().next().map_or(0, char::len_utf8),
        }
        self.span_at(self.at);
        Ok(())
    }

    fn skip_string(&mut self) {
        self.skip_while(|c| c != '"' && c != '\n');
        self.at += usize::from(self.byte(0) == b'"');
    }

    /// Ends the interpolated strings of the last token's line, and says whether there were any.
    fn close_holes(&mut self) -> bool {
        self.holes.clear();
        let Some(last) = self.tokens.list.last().map(|last| last.span) else { return false };
        let on_line = self.tokens.list.iter().rev().take_while(|token| token.span.line == last.line);
        let open = on_line.fold(0, |open, token| match token.kind {
            Kind::Piece { is_first, is_last, .. } => open + i32::from(is_first) - i32::from(is_last),
            _ => open,
        });
        for _ in 0..open {
            let text = self.keep("");
            self.make_up(Kind::Piece { text, is_first: false, is_last: true }, last.after());
        }
        open > 0
    }

    fn make_up(&mut self, kind: Kind, span: Span) {
        self.tokens.list.push(Token { kind, span, partner: None, landmarks: Default::default() });
    }
}
