//! Lowers assignments, and the chains of instructions that reach into a place.

use argot_syntax::Span;
use argot_syntax::ast::{Expr, ExprKind, Operator, Place, Step, Variable};
use smallvec::SmallVec;

use super::lower::{Goal, Lowering, SITE, register_of};
use crate::bytecode::{Instruction, Op, Register};
use crate::value::Value;

/// A place whose indexes have been evaluated.
pub struct Path {
    pub root: Variable,
    pub steps: SmallVec<[Access; 4]>,
}

#[derive(Clone, Copy)]
pub enum Access {
    Field(u32),
    Index(Register),
}

impl<'a> Lowering<'a> {
    pub fn assignment(
        &mut self,
        place: &'a Place,
        operator: Option<Operator>,
        value: &'a Expr,
        goal: Goal,
        span: Span,
    ) {
        let (root, kept) = (register_of(place.root.slot), self.top);
        if place.steps.is_empty() && operator.is_none() {
            self.expression(value, Goal::Into(root));
            self.note_set(place.root.slot);
            return self.share(root, goal, span);
        }
        let keeps_value = operator.is_none() && goal != Goal::Discard;
        if keeps_value {
            self.temporary();
        }
        let path = self.path(place, value.writes);
        let source =
            if path.steps.is_empty() { self.operand(value, false) } else { self.apart_from(place, value, false) };
        if keeps_value {
            self.emit(Op::Copy, [kept, source], span);
        }
        self.store(&path, operator, source, span);
        match goal {
            Goal::Discard => {}
            _ if keeps_value => self.deliver(kept, goal, span),
            _ if path.steps.is_empty() => self.share(root, goal, span),
            _ => {
                self.reach(&path, path.steps.len(), span);
                self.produce(kept, goal, span, |to| Instruction::new(Op::CopyPlace, [to, SITE]));
            }
        }
    }

    /// `X++` or `X--`.
    pub fn step(&mut self, place: &'a Place, operator: Operator, goal: Goal, span: Span) {
        let old = (goal != Goal::Discard).then(|| self.temporary());
        let path = self.path(place, false);
        if let Some(old) = old {
            self.copy_place(&path, old, span);
        }
        let one = self.temporary();
        self.constant(&Value::int(1), Goal::Into(one), span);
        self.store(&path, Some(operator), one, span);
        old.into_iter().for_each(|old| self.deliver(old, goal, span));
    }

    /// Evaluates the indexes of a place.
    pub fn path(&mut self, place: &'a Place, later_writes: bool) -> Path {
        let writes = later_writes || place.indexes().any(|index| index.writes);
        let steps = place.steps.iter().map(|step| match step {
            Step::Field(name) => Access::Field(self.name(name.symbol)),
            Step::Index(index) => Access::Index(self.apart_from(place, index, writes)),
        });
        Path { root: place.root, steps: steps.collect() }
    }

    /// An operand of a change to a place. It is never the root itself, which could then be stored inside itself.
    pub fn apart_from(&mut self, place: &Place, value: &'a Expr, later_writes: bool) -> Register {
        self.operand(value, later_writes || matches!(value.kind, ExprKind::Local(slot) if slot == place.root.slot))
    }

    /// Starts a chain, and follows the first `steps` of the path.
    pub fn reach(&mut self, path: &Path, steps: usize, span: Span) {
        let root = self.root(path);
        self.emit(Op::Place, [root], span);
        for step in &path.steps[..steps] {
            match *step {
                Access::Field(name) => self.emit(Op::EnterField, [name, SITE], span),
                Access::Index(index) => self.emit(Op::EnterIndex, [index, SITE], span),
            }
        }
    }

    pub fn root(&mut self, path: &Path) -> Register {
        self.variable(path.root.slot, path.root.name.span)
    }

    pub fn copy_place(&mut self, path: &Path, to: Register, span: Span) {
        if path.steps.is_empty() {
            let root = self.root(path);
            return self.emit(Op::Copy, [to, root], span);
        }
        self.reach(path, path.steps.len(), span);
        self.emit(Op::CopyPlace, [to, SITE], span);
    }

    /// Stores or updates. Without an operator, a plain variable must be given a temporary.
    pub fn store(&mut self, path: &Path, operator: Option<Operator>, source: Register, span: Span) {
        let root = self.root(path);
        match (path.steps.as_slice(), operator) {
            ([], None) => self.emit(Op::Move, [root, source], span),
            ([], Some(operator)) => self.emit(Instruction::op_for(operator), [root, root, source], span),
            ([Access::Field(name)], None) => self.emit(Op::SetField, [root, *name, source, SITE], span),
            ([Access::Index(index)], None) => self.emit(Op::SetIndex, [root, *index, source, SITE], span),
            ([holder @ .., last], _) => {
                self.reach(path, holder.len(), span);
                let (key, store, update) = match *last {
                    Access::Field(name) => (name, Op::StoreField, Op::UpdateField),
                    Access::Index(index) => (index, Op::StoreIndex, Op::UpdateIndex),
                };
                match operator {
                    Some(operator) => self.emit(update, [key, source, operator as u32, SITE], span),
                    None => self.emit(store, [key, source, SITE], span),
                }
            }
        }
    }
}
