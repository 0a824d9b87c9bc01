//! How the parser goes on after an error in a draft, losing as little of the statement as it can. It relies on the
//! lexer's having balanced the brackets. When a script is compiled, each of these gives its error back instead.

use super::Parser;
use crate::ast::{Block, Expr, ExprKind, Name, Place, Slot, Variable};
use crate::lexer::{Kind, Parsed};
use crate::limits::MAX_MENDS;
use crate::{Diagnostic, Span};

/// What was wrong with a draft's syntax.
#[derive(Default)]
pub(crate) struct Mends {
    pub errors: Vec<Diagnostic>,
    /// Two for each mend of the parser's: those of the tokens around it.
    pub lines: Vec<u32>,
}

impl Parser {
    /// Notes an error, or gives it back if parsing must stop.
    #[cold]
    pub(super) fn recover(&mut self, error: impl Into<Box<Diagnostic>>) -> Parsed<()> {
        let around = [self.token(self.at.saturating_sub(1)).span, self.span()];
        let Some(mends) = self.mends.as_mut().filter(|mends| mends.lines.len() < 2 * MAX_MENDS) else {
            return Err(error.into());
        };
        mends.lines.extend(around.map(|span| span.line));
        // The lexer has said what is wrong where it made a token up.
        if around.iter().all(|span| span.length > 0) {
            mends.errors.push(*error.into());
        }
        Ok(())
    }

    /// Gives up what was read from the token `start` on. What stands in for it still assigns its variables.
    #[cold]
    pub(super) fn give_up(&mut self, error: Box<Diagnostic>, start: usize) -> Parsed<Expr> {
        self.recover(error)?;
        let (failed_at, span) = (std::mem::replace(&mut self.at, start), self.token(start).span);
        while self.at < failed_at {
            self.skip();
        }
        let assigned = self.current_function().assigned.iter().rev().map(|(name, _)| *name);
        let lost = assigned.take_while(|name| (name.span.line, name.span.column) >= (span.line, span.column));
        let assignment = |name: Name| {
            let place = Place { root: Variable { name, slot: Slot::default() }, steps: Vec::new() };
            Expr { kind: ExprKind::Assign(Box::new(place), None, Box::new(gap(name.span))), ..gap(name.span) }
        };
        Ok(Expr { kind: ExprKind::If(Vec::new(), lost.map(assignment).collect()), ..gap(span) })
    }

    /// Follows a statement that started at the token `start`, and failed or read nothing.
    #[cold]
    pub(super) fn mend_statement(&mut self, read: Parsed<()>, start: usize, statements: &mut Block) -> Parsed<()> {
        if let Err(error) = read {
            statements.push(self.give_up(error, start)?);
        }
        if self.peek() == Kind::Mark(b'{') {
            // Most likely the block of a form whose head is not finished.
            statements.append(&mut self.block()?);
        } else if self.at == start {
            self.skip();
        }
        Ok(())
    }

    /// Stands in for the name that should follow a `.`.
    #[cold]
    pub(super) fn missing_name(&mut self, error: Box<Diagnostic>) -> Parsed<Name> {
        self.recover(error)?;
        Ok(Name { symbol: self.tokens.names.add(""), span: self.token(self.at - 1).span.after() })
    }

    /// Moves past the brackets that the token `open` begins.
    #[cold]
    pub(super) fn leave_brackets(&mut self, error: Box<Diagnostic>, open: usize) -> Parsed<()> {
        self.recover(error)?;
        self.at = open;
        self.skip();
        Ok(())
    }

    /// Moves past one token, or past the brackets that it begins.
    pub(super) fn skip(&mut self) {
        self.at = self.token(self.at).partner.map_or(self.at, |close| close as usize) + 1;
    }
}

/// Stands in for a value that is missing.
pub(super) fn gap(span: Span) -> Expr {
    Expr { kind: ExprKind::If(Vec::new(), Vec::new()), span, writes: true, depth: 3 }
}
