//! Lowers conditions and the control forms.

use argot_syntax::Span;
use argot_syntax::ast::{self, Expr, ExprKind, Operation, Operator, Slot};

use super::lower::{Goal, Label, Lowering, SITE, register_of};
use crate::builtins::{self, Id};
use crate::bytecode::{Instruction, Op, Register};
use crate::operations::items::Part;
use crate::value::Value;

#[derive(Clone, Copy)]
pub struct OpenLoop {
    pub next: Label,
    pub end: Label,
    top: Register,
    scenarios: u32,
}

/// What a loop walks, in two registers.
#[derive(Clone, Copy, PartialEq)]
pub enum Walked {
    /// A collection and a position.
    Items(Register),
    /// The counter and the end of a `Range`, which is never made.
    Range(Register),
}

impl<'a> Lowering<'a> {
    /// Evaluates what a loop walks into `pair` and the register after it. Both must be taken already.
    pub fn walked(&mut self, items: &'a Expr, pair: Register, may_count: bool) -> Walked {
        let Some((bounds, span)) = builtins::range_call(items).filter(|_| may_count) else {
            self.expression(items, Goal::Into(pair));
            return Walked::Items(pair);
        };
        bounds.into_iter().zip(pair..).for_each(|(bound, register)| self.expression(bound, Goal::Into(register)));
        let check = |to| Instruction::new(Op::Builtin2, [to, pair, pair + 1, Id::CheckRange.position().0, SITE]);
        self.produce(self.top, Goal::Discard, span, check);
        Walked::Range(pair)
    }

    /// Emits a loop. Its body must take each item.
    pub fn walk(&mut self, walked: Walked, span: Span, body: impl FnOnce(&mut Self, Label, Label)) {
        let (start, next, end) = (self.label(), self.label(), self.label());
        let jump_if_more = |this: &mut Self, flag, target: Label| match walked {
            Walked::Items(pair) => this.emit(Op::JumpMore, [pair, flag, target.0], span),
            Walked::Range(pair) => this.emit(Op::JumpLess, [pair, pair + 1, flag, target.0], span),
        };
        if let Walked::Items(pair) = walked {
            self.emit(Op::LoadSmall, [pair + 1, 0], span);
        }
        jump_if_more(self, 0, end);
        self.bind(start);
        body(self, next, end);
        self.bind(next);
        if let Walked::Range(counter) = walked {
            self.emit(Op::Increment, [counter], span);
        }
        jump_if_more(self, 1, start);
        self.bind(end);
    }

    pub fn take_item(&mut self, walked: Walked, to: Register, part: Part, span: Span) {
        match walked {
            Walked::Items(pair) => self.emit(Op::Item, [to, pair, part as u32, SITE], span),
            Walked::Range(counter) => self.emit(Op::Copy, [to, counter], span),
        }
    }

    /// `Break` or `Continue`, which may abandon half an expression.
    pub fn leave_loop(&mut self, target: fn(OpenLoop) -> Label, span: Span) {
        let open = *self.loops.last().expect("the resolver keeps these inside loops");
        (open.top..self.top).for_each(|register| self.emit(Op::Clear, [register], span));
        self.close_scenarios(self.scenarios - open.scenarios, span);
        self.emit(Op::Jump, [target(open).0], span);
    }

    pub fn leave_function(&mut self, value: &'a [Expr], span: Span) {
        if self.scenarios == 0 {
            return self.block(value, Goal::Return, span);
        }
        self.block(value, Goal::Into(self.top), span);
        let result = self.temporary();
        self.close_scenarios(self.scenarios, span);
        self.deliver(result, Goal::Return, span);
    }

    /// Each way out of the block closes the scenario: its end, a jump, and a handler for errors.
    pub fn scenario(&mut self, overrides: &'a Expr, body: &'a [Expr], goal: Goal, span: Span) {
        let (mark, overrides) = (self.top, self.operand(overrides, false));
        let open = |to| Instruction::new(Op::Builtin1, [to, overrides, Id::OpenScenario.position().0, SITE]);
        self.produce(mark, Goal::Discard, span, open);
        let (handler, end) = (self.label(), self.label());
        let outer = self.handler.replace(handler);
        self.scenarios += 1;
        self.block(body, Goal::Into(mark), span);
        (self.handler, self.scenarios) = (outer, self.scenarios - 1);
        let result = self.temporary();
        self.emit(Op::Jump, [end.0], span);
        self.bind(handler);
        self.close_scenarios(1, span);
        self.emit(Op::Rethrow, [], span);
        self.bind(end);
        self.close_scenarios(1, span);
        self.deliver(result, goal, span);
    }

    fn close_scenarios(&mut self, count: u32, span: Span) {
        if count > 0 {
            let (mark, operand) = (self.top, self.temporary());
            self.constant(&Value::int(count.into()), Goal::Into(operand), span);
            let close = |to| Instruction::new(Op::Builtin1, [to, operand, Id::CloseScenarios.position().0, SITE]);
            self.produce(mark, Goal::Discard, span, close);
        }
    }

    /// Makes a Bool of a test that jumps when it is false.
    pub fn truth(&mut self, goal: Goal, span: Span, test: impl FnOnce(&mut Self, Label)) {
        let (otherwise, end) = (self.label(), self.label());
        test(self, otherwise);
        self.constant(&Value::bool(true), goal, span);
        self.leave_arm(goal, end, span);
        self.bind(otherwise);
        self.constant(&Value::bool(false), goal, span);
        self.bind(end);
    }

    fn leave_arm(&mut self, goal: Goal, end: Label, span: Span) {
        if goal != Goal::Return {
            self.emit(Op::Jump, [end.0], span);
        }
    }

    /// Jumps to `target` when the condition is `when`. `span` is blamed if it is no Bool.
    pub fn branch(&mut self, condition: &'a Expr, span: Span, when: bool, target: Label) {
        let mark = self.top;
        match &condition.kind {
            ExprKind::Not(inner) => self.branch(inner, condition.span, !when, target),
            ExprKind::Logical { is_and, operands } => {
                let decided = if *is_and == when { self.label() } else { target };
                let test = |this: &mut Self, index: usize| match (&operands[index], index + 1 == operands.len()) {
                    ((span, operand), true) => this.branch(operand, *span, when, target),
                    ((span, operand), false) => this.branch(operand, *span, !is_and, decided),
                };
                test(self, 0);
                self.maybe(|this| (1..operands.len()).for_each(|index| test(this, index)));
                if *is_and == when {
                    self.bind(decided);
                }
            }
            ExprKind::Binary(first, rest) if rest[0].operator.is_comparison() => {
                let mut left = self.operand(first, rest[0].right.writes);
                for operation in &rest[..rest.len() - 1] {
                    self.truth(Goal::Into(mark), span, |this, otherwise| {
                        this.compare(left, operation, false, otherwise)
                    });
                    (self.top, left) = (mark + 1, mark);
                }
                self.compare(left, &rest[rest.len() - 1], when, target);
            }
            _ => {
                let register = self.operand(condition, false);
                self.emit(Op::JumpIf, [register, when.into(), target.0], span);
            }
        }
        self.top = mark;
    }

    fn compare(&mut self, left: Register, operation: &'a Operation, when: bool, target: Label) {
        let is_negated = operation.operator == Operator::NotEqual;
        let op = Instruction::op_for(if is_negated { Operator::Equal } else { operation.operator });
        let right = self.operand(&operation.right, false);
        self.emit(op, [left, right, (when != is_negated).into(), target.0], operation.span);
    }

    pub fn choice(&mut self, arms: &'a [ast::Arm], otherwise: &'a [Expr], goal: Goal, span: Span) {
        let (end, mut outcomes) = (self.label(), Vec::new());
        let mut arm_body = |this: &mut Self, body: &'a [Expr]| {
            let set = this.maybe(|this| this.block(body, goal, span));
            let leaves = |last: &Expr| matches!(last.kind, ExprKind::Return(_) | ExprKind::Break | ExprKind::Continue);
            outcomes.extend(Some(set).filter(|_| !body.last().is_some_and(leaves)));
        };
        let mut next = self.label();
        self.branch(&arms[0].condition, arms[0].span, false, next);
        self.maybe(|this| {
            for (index, arm) in arms.iter().enumerate() {
                if index > 0 {
                    next = this.label();
                    this.branch(&arm.condition, arm.span, false, next);
                }
                arm_body(this, &arm.body);
                this.leave_arm(goal, end, span);
                this.bind(next);
            }
            arm_body(this, otherwise);
        });
        self.bind(end);
        self.note_set_by_all(outcomes);
    }

    fn note_set_by_all(&mut self, outcomes: Vec<Vec<Slot>>) {
        let mut all = outcomes.concat();
        all.sort_unstable_by_key(|slot| slot.0);
        all.chunk_by(|a, b| a == b).filter(|run| run.len() == outcomes.len()).for_each(|run| self.note_set(run[0]));
    }

    /// A short condition is repeated at the bottom, so each pass takes one jump.
    pub fn plain_loop(&mut self, form: &'a ast::Loop, goal: Goal, span: Span) {
        let (start, next, end) = (self.label(), self.label(), self.label());
        self.block(form.start.as_slice(), Goal::Discard, span);
        let repeated = form.condition.as_ref().filter(|condition| is_short(condition, &mut 24));
        let test =
            |this: &mut Self| form.condition.iter().for_each(|condition| this.branch(condition, span, false, end));
        if repeated.is_some() {
            test(self);
            self.bind(start);
        } else {
            self.bind(start);
            test(self);
        }
        self.loop_body(&form.body, next, end, span);
        self.bind(next);
        self.maybe(|this| {
            this.block(form.step.as_slice(), Goal::Discard, span);
            match repeated {
                Some(condition) => this.branch(condition, span, true, start),
                None => this.emit(Op::Jump, [start.0], span),
            }
        });
        self.bind(end);
        self.constant(&Value::NULL, goal, span);
    }

    pub fn for_each(&mut self, form: &'a ast::ForEach, goal: Goal, span: Span) {
        let [pair, _] = [(); 2].map(|()| self.temporary());
        let walked = self.walked(&form.items, pair, form.key.is_none());
        self.walk(walked, span, |this, next, end| {
            this.maybe(|this| {
                let item_part = if form.key.is_some() { Part::Value } else { Part::Only };
                for (variable, part) in form.key.map(|key| (key, Part::Key)).into_iter().chain([(form.item, item_part)])
                {
                    this.take_item(walked, register_of(variable.slot), part, span);
                    this.note_set(variable.slot);
                }
                this.loop_body(&form.body, next, end, span);
            });
        });
        self.emit(Op::Clear, [pair], span);
        self.top = pair;
        self.constant(&Value::NULL, goal, span);
    }

    fn loop_body(&mut self, body: &'a [Expr], next: Label, end: Label, span: Span) {
        self.loops.push(OpenLoop { next, end, top: self.top, scenarios: self.scenarios });
        self.maybe(|this| this.block(body, Goal::Discard, span));
        self.loops.pop();
    }

    pub fn attempt(&mut self, form: &'a ast::Try, goal: Goal, span: Span) {
        let (handler, end) = (self.label(), self.label());
        let outer = self.handler.replace(handler);
        let by_body = self.maybe(|this| this.block(&form.body, goal, span));
        self.handler = outer;
        self.leave_arm(goal, end, span);
        self.bind(handler);
        let by_handler = self.maybe(|this| {
            this.emit(Op::Catch, [register_of(form.error.slot), this.top], span);
            this.note_set(form.error.slot);
            this.block(&form.handler, goal, span);
        });
        self.bind(end);
        self.note_set_by_all(vec![by_body, by_handler]);
    }
}

/// Whether an expression has at most `budget` nodes, and can be compiled twice.
fn is_short(expression: &Expr, budget: &mut i32) -> bool {
    *budget -= if matches!(expression.kind, ExprKind::Loop(_) | ExprKind::Func(_)) { i32::from(i16::MAX) } else { 1 };
    expression.kind.for_each_child(&mut |child| _ = *budget >= 0 && is_short(child, budget));
    *budget >= 0
}
