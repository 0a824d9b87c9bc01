//! The text being written: tokens, the spaces and line ends between them, and the comments that lie there.
//!
//! A comment that followed code on its line still does, and one that started a line still starts one.

use std::ops::Range;

use argot_syntax::limits::MAX_SOURCE_BYTES;
use argot_syntax::outline::{Bracket, Role};

use crate::tokens::{Comment, Tokens, width};
use crate::{INDENT, LINE_WIDTH};

pub struct Page<'a> {
    pub tokens: &'a Tokens<'a>,
    text: String,
    line_start: usize,
    /// The indent of the line being written, in columns.
    pub indent: usize,
    /// The indent of the line on which the innermost statement or item began.
    pub margin: usize,
}

impl<'a> Page<'a> {
    pub fn new(tokens: &'a Tokens<'a>, source_bytes: usize) -> Self {
        Page {
            tokens,
            text: String::with_capacity(source_bytes + source_bytes / 8),
            line_start: 0,
            indent: 0,
            margin: 0,
        }
    }

    pub fn finish(self) -> String {
        self.text
    }

    /// Whether this many columns are left on the line.
    pub fn has_room(&self, columns: usize) -> bool {
        let line = &self.text[self.line_start..];
        // Only the longest of lines hold more than four bytes to a column, and measuring them again and again is slow.
        columns <= LINE_WIDTH && line.len() <= 4 * LINE_WIDTH && width(line) + columns <= LINE_WIDTH
    }

    /// Whether the line holds nothing but brackets that close what began above.
    pub fn has_only_closed(&self) -> bool {
        self.text[self.line_start..].bytes().all(|byte| b" )]}".contains(&byte))
    }

    pub fn comma(&mut self) {
        self.text.push(',');
    }

    /// Writes a token, but not what comes before it.
    pub fn token(&mut self, at: usize) {
        let token = &self.tokens.list[at];
        if token.role == Role::Literal {
            self.lines(&token.text)
        } else {
            self.text += &token.text
        }
        if token.has_semicolon {
            self.text.push(';');
        }
    }

    /// Writes tokens with no line ends but those that comments need.
    pub fn flat(&mut self, tokens: Range<usize>) {
        self.token(tokens.start);
        (tokens.start + 1..tokens.end).for_each(|at| self.append(at));
    }

    /// Writes a token and what comes before it, on the same line if comments allow.
    pub fn append(&mut self, at: usize) {
        self.join(at);
        self.token(at);
    }

    /// Writes what comes before a token, and stays on the line if comments allow.
    pub fn join(&mut self, at: usize) {
        let (token, comments) = (&self.tokens.list[at], self.tokens.comments_before(at));
        if comments.is_empty() {
            return self.space_if(token.is_spaced);
        }
        let continues_form = matches!(token.role, Role::Sequel | Role::Open(Bracket::Block));
        let indent = if continues_form { self.indent } else { self.indent.max(self.margin + INDENT) };
        self.comments(at, comments, indent, 1);
        if token.line_ends_before > 0 {
            self.new_line(indent, 1);
        } else {
            self.space_if(self.tokens.is_spaced_from_comment(at));
        }
    }

    /// Writes what comes before a token, which then starts a line. Blank lines stay, as one, between statements and items.
    pub fn break_before(&mut self, at: usize, indent: usize) {
        let (token, comments) = (&self.tokens.list[at], self.tokens.comments_before(at));
        let before = at.checked_sub(1).map(|before| &self.tokens.list[before]);
        let follows_statement = before.is_some_and(|before| before.ends_statement);
        let is_item = follows_statement || before.is_none_or(|it| matches!(it.role, Role::Comma | Role::Open(_)));
        let most_line_ends = if is_item { 2 } else { 1 };
        // Comments that touch the token's line, and end no statement's, move down with it.
        let mut above = comments.len();
        if token.line_ends_before == 0 && (token.follows_break || !follows_statement) {
            above = comments.iter().rposition(|comment| comment.line_ends_before > 0).unwrap_or(0);
        }
        let (above, beside) = comments.split_at(above);
        self.comments(at, above, indent, most_line_ends);
        let line_ends = beside.first().map_or(token.line_ends_before, |comment| comment.line_ends_before);
        self.new_line(
            indent,
            if above.is_empty() && !follows_statement && self.is_after_opening(at) {
                1
            } else {
                line_ends.min(most_line_ends)
            },
        );
        for comment in beside {
            self.lines(comment.text);
            self.text.push(' ');
        }
    }

    /// Writes the comments that end a script or what is in brackets, and starts the line of the closing bracket.
    pub fn break_before_close(&mut self, at: usize, inner_indent: usize, indent: usize) {
        self.comments(at, self.tokens.comments_before(at), inner_indent, 2);
        self.new_line(indent, 1);
    }

    fn comments(&mut self, before: usize, comments: &[Comment], indent: usize, most_line_ends: u8) {
        for (index, comment) in comments.iter().enumerate() {
            if comment.line_ends_before > 0 {
                let is_first = index == 0 && self.is_after_opening(before);
                self.new_line(indent, if is_first { 1 } else { comment.line_ends_before.min(most_line_ends) });
            } else {
                let is_tight = index == 0 && self.tokens.is_comment_tight(before) && comment.text.starts_with("/*");
                self.space_if(!is_tight && !self.text.is_empty());
            }
            self.lines(comment.text);
        }
    }

    fn is_after_opening(&self, at: usize) -> bool {
        at == 0 || matches!(self.tokens.list[at - 1].role, Role::Open(_))
    }

    fn new_line(&mut self, indent: usize, line_ends: u8) {
        if !self.text.is_empty() {
            self.text += if line_ends > 1 { "\n\n" } else { "\n" };
        }
        (self.line_start, self.indent) = (self.text.len(), indent);
        // Text past the limit is refused, so deep indents need not swell it further.
        if self.text.len() <= MAX_SOURCE_BYTES {
            self.text.extend(std::iter::repeat_n(' ', indent));
        }
    }

    fn space_if(&mut self, is_wanted: bool) {
        if is_wanted {
            self.text.push(' ');
        }
    }

    /// Writes text that may hold line ends of its own.
    fn lines(&mut self, text: &str) {
        if let Some(end) = text.rfind('\n') {
            self.line_start = self.text.len() + end + 1;
        }
        self.text += text;
    }
}
