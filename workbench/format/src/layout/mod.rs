//! Decides where lines break. What fits on its line stays there. Anything else breaks at its loosest operator, or if it
//! has none, inside its brackets.
//!
//! Each function starts at its first token, after the space or comments before it. Its `tail` is the width of what must
//! follow on its last line.

mod brackets;

use std::ops::Range;

use argot_syntax::outline::{Binding, Role};

use crate::page::Page;
use crate::{INDENT, LINE_WIDTH};

impl Page<'_> {
    pub fn script(&mut self) {
        let end = self.tokens.list.len() - 1;
        self.statements(0..end, 0);
        self.break_before_close(end, 0, 0);
    }

    fn statements(&mut self, all: Range<usize>, indent: usize) {
        let (tokens, mut start) = (self.tokens, all.start);
        for at in tokens.outermost(all) {
            let last = if let Role::Open(_) = self.role(at) { tokens.partner(at) } else { at };
            if tokens.list[last].ends_statement {
                self.item(start..last + 1, indent, 0, indent + INDENT);
                start = last + 1;
            }
        }
    }

    /// A statement or an item of a list, on a line of its own.
    fn item(&mut self, all: Range<usize>, indent: usize, tail: usize, hang: usize) {
        self.break_before(all.start, indent);
        let outer = std::mem::replace(&mut self.margin, indent);
        self.expression(all, tail, hang);
        self.margin = outer;
    }

    /// If it breaks before operators, their lines have the indent `hang`.
    fn expression(&mut self, all: Range<usize>, tail: usize, hang: usize) {
        if self.fits(all.clone(), tail) {
            return self.flat(all);
        }
        match self.loosest(all.clone()) {
            Some(Binding::Field | Binding::Assignment) => self.assignment(all, tail),
            Some(Binding::Otherwise | Binding::Choice) => self.choice(all, tail),
            Some(binding) => self.chain(all, tail, hang, |it| it == binding),
            None => self.operand(all, tail),
        }
    }

    /// An assignment inside a choice is passed over, as it holds only a part of the choice.
    fn loosest(&self, all: Range<usize>) -> Option<Binding> {
        let mut is_in_choice = false;
        let bindings = self.operators(all).map(|(_, binding)| binding).filter(|binding| {
            is_in_choice |= *binding == Binding::Choice;
            !(is_in_choice && *binding == Binding::Assignment)
        });
        bindings.min()
    }

    fn assignment(&mut self, all: Range<usize>, tail: usize) {
        let (tokens, mut start) = (self.tokens, all.start);
        let operators: Vec<_> = self.operators(all.clone()).take_while(|(_, it)| *it != Binding::Choice).collect();
        for (at, _) in operators.into_iter().filter(|(_, binding)| *binding <= Binding::Assignment) {
            if start > all.start {
                self.join(start);
            }
            self.expression(start..at, tokens.width(at..at + 1) + 1, self.indent + INDENT);
            self.append(at);
            start = at + 1;
        }
        let (value, below) = (start..all.end, self.indent + INDENT);
        // A call or a list is better opened where it stands.
        let is_bracketed = self.loosest(value.clone()).is_none() && self.role(all.end - 1) == Role::Close;
        if !is_bracketed && !self.fits_after(value.clone(), tail) && self.fits_at(below, value.clone(), tail) {
            self.break_before(start, below);
            return self.flat(value);
        }
        self.join(start);
        self.expression(value, tail, self.indent + INDENT);
    }

    /// One choice breaks before its `?` and its `:`. A chain of them has a case on each line.
    fn choice(&mut self, all: Range<usize>, tail: usize) {
        let cases = self.operators(all.clone()).filter(|(_, binding)| *binding == Binding::Otherwise).count();
        let is_break = |binding| binding == Binding::Otherwise || (binding == Binding::Choice && cases < 2);
        self.chain(all, tail, self.indent + INDENT, is_break);
    }

    fn chain(&mut self, all: Range<usize>, tail: usize, hang: usize, is_break: impl Fn(Binding) -> bool) {
        let breaks: Vec<_> = self.operators(all.clone()).filter(|it| is_break(it.1)).map(|(at, _)| at).collect();
        let is_choice = matches!(self.role(breaks[0]), Role::Infix(Binding::Otherwise | Binding::Choice));
        let last = breaks[breaks.len() - 1] + 1..all.end;
        // A call reads better on a line of its own, but a long Array or block may start where it stands.
        let may_hug = !is_choice && self.role(last.start) != Role::Name;
        if may_hug && !self.fits_at(hang, last.start - 1..last.end, tail) && self.can_hug(all.start, last.clone()) {
            self.flat(all.start..last.start);
            self.join(last.start);
            return self.operand(last, tail);
        }
        self.expression(all.start..breaks[0], 0, hang.max(self.indent) + if is_choice { 0 } else { INDENT });
        for (index, &at) in breaks.iter().enumerate() {
            let (end, tail) = breaks.get(index + 1).map_or((all.end, tail), |next| (*next, 0));
            // After a `}`, a `-` on a new line would start a statement.
            let must_join = self.tokens.list[at - 1].text == "}" && self.tokens.list[at].text == "-";
            if must_join || (!is_choice && self.has_only_closed() && self.fits_after(at..end, tail)) {
                self.join(at);
            } else {
                self.break_before(at, hang);
            }
            self.token(at);
            self.join(at + 1);
            self.expression(at + 1..end, tail, self.indent + INDENT);
        }
    }

    fn operators(&self, all: Range<usize>) -> impl Iterator<Item = (usize, Binding)> {
        let binding = |at| if let Role::Infix(binding) = self.role(at) { Some((at, binding)) } else { None };
        self.tokens.outermost(all).filter_map(binding)
    }

    fn role(&self, at: usize) -> Role {
        self.tokens.list[at].role
    }

    fn fits(&self, all: Range<usize>, tail: usize) -> bool {
        self.has_room(self.tokens.width(all) + tail)
    }

    /// The same, with what comes before the first token.
    fn fits_after(&self, all: Range<usize>, tail: usize) -> bool {
        self.has_room(self.tokens.width_after(all) + tail)
    }

    /// The same, on a line of its own.
    fn fits_at(&self, indent: usize, all: Range<usize>, tail: usize) -> bool {
        indent + self.tokens.width(all) + tail <= LINE_WIDTH
    }
}
