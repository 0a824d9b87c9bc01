//! Breaks an operand that is too long for its line: between its calls of methods, or inside its blocks and lists.

use std::ops::Range;

use argot_syntax::outline::{Bracket, Role};

use crate::INDENT;
use crate::page::Page;

/// An Array of literals no wider than this has several to a line.
const SHORT_LITERAL_WIDTH: usize = 24;

impl Page<'_> {
    /// Its blocks all open together, as those of an `If` and its `Else`. Other brackets open only if they must.
    pub(super) fn operand(&mut self, all: Range<usize>, tail: usize) {
        if self.method_chain(all.clone(), tail) {
            return;
        }
        let tokens = self.tokens;
        for at in tokens.outermost(all.clone()) {
            if at > all.start {
                self.join(at);
            }
            let Role::Open(bracket) = self.role(at) else {
                self.token(at);
                continue;
            };
            let (close, indent) = (tokens.partner(at), self.indent);
            let tail = self.width_to_break(close + 1..all.end, tail);
            if close == at + 1 && !tokens.list[close].follows_break {
                self.flat(at..close + 1);
            } else if bracket == Bracket::Block {
                self.token(at);
                self.statements(at + 1..close, indent + INDENT);
                self.close(close, indent);
            } else if self.fits(at..close + 1, tail) {
                self.flat(at..close + 1);
            } else {
                self.list(at, bracket, tail);
            }
        }
    }

    /// Whether all from `start` to the bracket that ends `last` fits, so that only this bracket need open.
    pub(super) fn can_hug(&self, start: usize, last: Range<usize>) -> bool {
        self.final_bracket(last).is_some_and(|open| self.fits(start..open + 1, 0))
    }

    /// Where an operand opens, if it is a form with blocks, or has just one pair of brackets and ends with them.
    fn final_bracket(&self, all: Range<usize>) -> Option<usize> {
        let is_opening = |at: &usize| matches!(self.role(*at), Role::Open(_)) && self.tokens.partner(*at) > at + 1;
        let openings = || self.tokens.outermost(all.clone()).filter(is_opening);
        let block = openings().find(|at| self.role(*at) == Role::Open(Bracket::Block));
        let found = block.or_else(|| openings().next().filter(|at| self.tokens.partner(*at) == all.end - 1));
        found.filter(|_| self.operators(all.clone()).next().is_none())
    }

    /// Puts each of several calls of methods on a line, if each then fits.
    fn method_chain(&mut self, all: Range<usize>, tail: usize) -> bool {
        let (tokens, hang) = (self.tokens, self.indent + INDENT);
        let is_call = |at: usize| at + 2 < all.end && self.role(at + 2) == Role::Open(Bracket::Round);
        let is_link = |at: &usize| self.role(*at) == Role::Dot && self.role(at - 1) == Role::Close && is_call(*at);
        let dots: Vec<_> = tokens.outermost(all.clone()).filter(is_link).collect();
        let calls = || dots.iter().zip(dots.iter().skip(1).chain([&all.end])).map(|(start, end)| *start..*end);
        let is_chain = dots.len() > 1
            && self.fits(all.start..dots[0], 0)
            && calls().all(|call| self.fits_at(hang, call.clone(), if call.end == all.end { tail } else { 0 }));
        if is_chain {
            self.flat(all.start..dots[0]);
            for call in calls() {
                self.break_before(call.start, hang);
                self.flat(call);
            }
        }
        is_chain
    }

    /// The width of the rest of an operand, as far as the next place where it can break.
    fn width_to_break(&self, rest: Range<usize>, tail: usize) -> usize {
        let width = |end| if end == rest.start { 0 } else { self.tokens.width_after(rest.start..end) };
        for at in rest.clone() {
            if self.tokens.list[at].follows_break {
                return width(at);
            } else if let Role::Open(_) = self.role(at) {
                return width(at + 1);
            }
        }
        width(rest.end) + tail
    }

    fn list(&mut self, open: usize, bracket: Bracket, tail: usize) {
        let (tokens, indent) = (self.tokens, self.indent);
        let (close, inner) = (tokens.partner(open), indent + INDENT);
        let is_separator = |at: &usize| matches!(self.role(*at), Role::Comma | Role::Semicolon);
        let mut start = open + 1;
        let ends = tokens.outermost(start..close).filter(is_separator).chain([close]);
        let items: Vec<_> = ends.map(|end| std::mem::replace(&mut start, end + 1)..end).collect();
        let (last, is_sole) = (items[items.len() - 1].clone(), items.len() == 1);
        if bracket == Bracket::Round && !last.is_empty() && self.should_hug(open, last.clone(), is_sole) {
            self.flat(open..last.start);
            self.join(last.start);
            self.operand(last, tokens.width_after(close..close + 1) + tail);
            return self.append(close);
        }
        let is_literal = matches!(bracket, Bracket::Array | Bracket::Structure);
        let ends_with_comma = !last.is_empty() && (is_literal || self.role(last.start - 1) == Role::Comma);
        let is_table = bracket == Bracket::Array && items.iter().all(|item| self.is_short_literal(item.clone()));
        self.token(open);
        for item in items {
            let (end, tail) = (item.end, usize::from(item.end < close || ends_with_comma));
            if item.is_empty() {
                // A part of a `For` that is left out.
                if end < close {
                    self.break_before(end, inner);
                    self.token(end);
                }
                continue;
            }
            let shares_row = is_table && item.start > open + 1 && tokens.list[item.start].line_ends_before == 0;
            if shares_row && self.fits_after(item.clone(), tail) {
                self.join(item.start);
                self.flat(item);
            } else {
                self.item(item, inner, tail, if is_sole && !is_literal { inner } else { inner + INDENT });
            }
            if end < close {
                self.append(end);
            }
        }
        if ends_with_comma {
            self.comma();
        }
        self.close(close, indent);
    }

    /// Whether a last argument should start on the line of its call, as a Func with a long block does.
    fn should_hug(&self, open: usize, last: Range<usize>, is_sole: bool) -> bool {
        if self.tokens.list[last.end].follows_break {
            return false;
        } else if last.len() == 1 {
            return self.tokens.list[last.start].text.contains('\n')
                && !self.tokens.list[last.start].follows_break
                && self.fits(open..last.start, 0);
        }
        let reads_well = match self.final_bracket(last.clone()).map(|at| self.role(at)) {
            Some(Role::Open(Bracket::Block)) => true,
            Some(Role::Open(Bracket::Array | Bracket::Structure)) if is_sole => true,
            _ => !self.fits_at(self.indent + INDENT, last.clone(), usize::from(!is_sole)),
        };
        reads_well && self.can_hug(open, last)
    }

    fn is_short_literal(&self, item: Range<usize>) -> bool {
        !item.is_empty()
            && item.clone().all(|at| matches!(self.role(at), Role::Prefix | Role::Literal))
            && self.tokens.width(item) <= SHORT_LITERAL_WIDTH
    }

    fn close(&mut self, close: usize, indent: usize) {
        self.break_before_close(close, indent + INDENT, indent);
        self.token(close);
    }
}
