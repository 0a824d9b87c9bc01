//! Balances the brackets of a half-written script, since the parser tells forms and definitions by their shape.
//!
//! Counting tells which kinds of bracket are lacking or left over, and the indentation tells where. So one missing `)`
//! costs its own statement, and not all that follow.

use super::{Kind, Token, Tokens, too_deep};
use crate::limits::{MAX_BRACKET_DEPTH, MAX_MENDS};
use crate::names::{Form, Names};
use crate::{Diagnostic, Span};

const OPENERS: [u8; 3] = *b"([{";
const CLOSERS: [u8; 3] = *b")]}";
const ROUND: usize = 0;
const CURLY: usize = 2;

/// Adds the closing brackets that are lacking, and drops those that close nothing. It gives an error for each.
pub(super) fn balance(tokens: &mut Tokens) -> Vec<Diagnostic> {
    let (mut lacking, mut are_paired) = ([0; 3], true);
    for token in &tokens.list {
        if let Some(shape) = shape_among(OPENERS, token) {
            lacking[shape] += 1;
            are_paired &= token.partner.is_some();
        } else if let Some(shape) = shape_among(CLOSERS, token) {
            lacking[shape] -= 1;
        }
    }
    if are_paired && lacking == [0; 3] {
        return Vec::new();
    }
    let (names, list) = (&tokens.names, Vec::with_capacity(tokens.list.len()));
    let mut balancer = Balancer { names, list, lacking, open: Vec::new(), indent: 0, head: None, errors: Vec::new() };
    let mut line = 0;
    for token in &tokens.list {
        let starts_line = std::mem::replace(&mut line, token.span.line) < token.span.line;
        if balancer.open.len() == MAX_BRACKET_DEPTH && shape_among(OPENERS, token).is_some() {
            balancer.errors.insert(0, too_deep(token.span));
            balancer.take(Token { kind: Kind::End, ..*token }, false);
            break;
        }
        balancer.take(*token, starts_line);
    }
    let Balancer { list, errors, .. } = balancer;
    tokens.list = list;
    errors
}

struct Balancer<'a> {
    names: &'a Names,
    list: Vec<Token>,
    /// By shape: how many more brackets open than close.
    lacking: [i32; 3],
    open: Vec<Open>,
    /// The column at which the present line starts, or an earlier line that it continues.
    indent: u32,
    /// The form before the brackets that closed last.
    head: Option<Form>,
    errors: Vec<Diagnostic>,
}

#[derive(Clone, Copy)]
struct Open {
    index: usize,
    shape: usize,
    indent: u32,
    head: Option<Form>,
}

impl Balancer<'_> {
    fn take(&mut self, token: Token, starts_line: bool) {
        let depth = self.open.len();
        while self.open.last().is_some_and(|open| self.ends_before(open, &token, starts_line)) {
            self.close(None);
        }
        let is_among_statements = self.open.last().is_none_or(|open| open.shape == CURLY);
        if self.open.len() < depth && is_among_statements && token.kind != Kind::Mark(b'{') {
            self.make_up(b';');
        }
        if starts_line {
            self.indent = token.span.column;
        }
        if let Some(shape) = shape_among(CLOSERS, &token) {
            return self.take_closer(token, shape, starts_line);
        } else if let Some(shape) = shape_among(OPENERS, &token) {
            self.open.push(Open { index: self.list.len(), shape, indent: self.indent, head: self.last_form() });
        }
        self.list.push(token);
    }

    fn ends_before(&self, open: &Open, token: &Token, starts_line: bool) -> bool {
        let is_closer = shape_among(CLOSERS, token).is_some();
        match token.kind {
            Kind::End => true,
            _ if self.lacking[open.shape] <= 0 => false,
            Kind::Mark(b';') if open.shape != CURLY && open.head != Some(Form::For) => true,
            Kind::Mark(b'{') if open.shape == ROUND && self.follows_value() => true,
            _ => starts_line && token.span.column + u32::from(is_closer) <= open.indent,
        }
    }

    fn take_closer(&mut self, token: Token, shape: usize, starts_line: bool) {
        let fits = |open: &Open| open.shape == shape && !(starts_line && token.span.column > open.indent);
        let is_surplus = self.lacking[shape] < 0 && !self.open.last().is_some_and(fits);
        match self.open.iter().rposition(|open| open.shape == shape).filter(|_| !is_surplus) {
            Some(depth) => {
                (depth + 1..self.open.len()).for_each(|_| self.close(None));
                self.close(Some(token));
            }
            None => {
                self.lacking[shape] += 1;
                let (opener, closer) = (OPENERS[shape] as char, CLOSERS[shape] as char);
                self.report(
                    token.span,
                    format!("this `{closer}` closes nothing"),
                    format!("remove it, or add its `{opener}`"),
                );
            }
        }
    }

    /// Ends the innermost brackets, with a token of the text or else with one that is made up.
    fn close(&mut self, closer: Option<Token>) {
        let Some(Open { index, shape, indent, head }) = self.open.pop() else { return };
        self.list[index].partner = Some(self.list.len() as u32);
        (self.indent, self.head) = (self.indent.min(indent), head);
        if let Some(closer) = closer {
            return self.list.push(closer);
        }
        self.lacking[shape] -= 1;
        self.make_up(CLOSERS[shape]);
        let (opener, closer) = (OPENERS[shape] as char, CLOSERS[shape] as char);
        self.report(
            self.list[index].span,
            format!("this `{opener}` is never closed"),
            format!("close it with `{closer}`"),
        );
    }

    /// Whether a `{` here can start neither a Structure nor the block of the form before it.
    fn follows_value(&self) -> bool {
        match self.list.last().map(|last| last.kind) {
            Some(Kind::Name(_)) => self.last_form().is_none(),
            Some(Kind::Mark(b')')) => self.head.is_none(),
            kind => {
                matches!(kind, Some(Kind::Int(_) | Kind::Float(_) | Kind::String(_) | Kind::Step(_) | Kind::Mark(b']')))
            }
        }
    }

    fn last_form(&self) -> Option<Form> {
        if let Kind::Name(symbol) = self.list.last()?.kind { self.names.form(symbol) } else { None }
    }

    fn make_up(&mut self, mark: u8) {
        let span = self.list.last().map_or(Span::START, |last| last.span.after());
        self.list.push(Token { kind: Kind::Mark(mark), span, partner: None, landmarks: Default::default() });
    }

    fn report(&mut self, span: Span, message: String, help: String) {
        if self.errors.len() < MAX_MENDS {
            self.errors.push(span.error(message).with_help(help));
        }
    }
}

fn shape_among(marks: [u8; 3], token: &Token) -> Option<usize> {
    let Kind::Mark(mark) = token.kind else { return None };
    marks.iter().position(|it| *it == mark)
}
