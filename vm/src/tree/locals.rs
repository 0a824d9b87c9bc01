//! Where a call of the tree-walker keeps its variables, and what it reports as it goes.
//!
//! The walker is compiled once for plain variables, where every report is empty and leaves no code, and once for those
//! of [a VM that is watched](crate::watch).

use std::ops::DerefMut;

use argot_syntax::Span;
use argot_syntax::ast::Expr;

use super::Loans;
use crate::runtime::{Fault, Outcome};
use crate::value::Value;

pub trait Locals: DerefMut<Target = [Value]> {
    const IS_WATCHED: bool = false;

    /// Does something that may run a script's code.
    #[inline(always)]
    fn aside<T>(&mut self, _span: Span, action: impl FnOnce() -> T) -> T {
        action()
    }

    /// Called before and after a call with in-out arguments.
    fn exchange_loans(&mut self, _loans: &mut Loans) {}

    fn called(&mut self, _span: Span) -> Outcome<()> {
        Ok(())
    }

    fn reach(&mut self, _statement: &Expr) -> Outcome<()> {
        Ok(())
    }

    /// A loop is about to see whether it goes on.
    fn reach_head(&mut self, _span: Span) -> Outcome<()> {
        Ok(())
    }

    fn begin_pass(&mut self, _body: &[Expr]) {}

    fn returned(&mut self, _span: Span, _value: &Value) -> Outcome<()> {
        Ok(())
    }

    fn note_failure(&self, _span: Span) {}

    /// An error leaves a statement.
    fn raised(&mut self, _fault: &mut Fault) {}

    fn open_try(&mut self) {}

    fn close_try(&mut self) {}
}

impl Locals for &mut [Value] {}
