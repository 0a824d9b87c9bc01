//! Lowers calls. A built-in gets its operands where they lie, and one that takes a callback becomes a loop.
//!
//! An in-out argument is moved out of its place for the call, so the callee changes it without a copy. A handler
//! around the call stores it back when the call throws.

use argot_syntax::Span;
use argot_syntax::ast::{Argument, BuiltinId, Expr, ExprKind, Name, Place, Step};

use super::control::Walked;
use super::lower::{Goal, Lowering, SITE};
use super::places::{Access, Path};
use crate::builtins::{self, Code, Id};
use crate::bytecode::{Instruction, Op, Register};
use crate::operations::items::Part;
use crate::value::Value;

#[derive(Clone, Copy)]
enum Callee<'a> {
    Value(&'a Expr),
    /// The opcode, and its operand that names what is called.
    Named(Op, u32),
}

impl<'a> Lowering<'a> {
    pub fn call(&mut self, callee: &'a Expr, arguments: &'a [Argument], goal: Goal, span: Span) {
        match callee.kind {
            ExprKind::Builtin(id) if self.builtin_call(id, arguments, goal, span) => {}
            ExprKind::Definition(id) if !self.script.functions[id.0 as usize].is_constant => {
                self.general_call(Callee::Named(Op::CallDefinition, id.0), arguments, goal, span);
            }
            _ => self.general_call(Callee::Value(callee), arguments, goal, span),
        }
    }

    pub fn method_call(&mut self, name: Name, arguments: &'a [Argument], goal: Goal, span: Span) {
        let name = self.name(name.symbol);
        self.general_call(Callee::Named(Op::CallMethod, name), arguments, goal, span);
    }

    fn general_call(&mut self, callee: Callee<'a>, arguments: &'a [Argument], goal: Goal, span: Span) {
        let (mark, in_out) = (self.top, Argument::in_out_mask(arguments));
        let places: Vec<&Place> = arguments.iter().filter_map(Argument::place).collect();
        // The result and the indexes of places lie below the callee's frame, since they outlast it.
        let kept = places.iter().map(|place| place.indexes().count()).sum::<usize>() + usize::from(in_out != 0);
        (0..kept).for_each(|_| _ = self.temporary());
        let first = 1 + if let Callee::Value(callee) = callee { self.push(callee) } else { self.temporary() };
        let (mut paths, mut next_index) = (Vec::new(), mark + 1);
        for argument in arguments {
            match argument {
                Argument::Value(value) => _ = self.push(value),
                Argument::InOut(place) => paths.push((self.kept_path(place, &mut next_index), self.temporary())),
            }
        }
        let count = arguments.len() as u32;
        let make = |to| match callee {
            Callee::Value(_) => Instruction::new(Op::Call, [to, first, count, in_out, SITE]),
            Callee::Named(op, name) => Instruction::new(op, [to, first, count, in_out, name, SITE]),
        };
        if paths.is_empty() {
            return self.produce(mark, goal, span, make);
        }
        self.take_places(&paths, Place::any_may_nest(&places, &self.script.names), span);
        self.call_and_store_back(make(mark), &paths, span);
        self.deliver(mark, goal, span);
    }

    fn kept_path(&mut self, place: &'a Place, next_index: &mut Register) -> Path {
        let steps = place.steps.iter().map(|step| match step {
            Step::Field(name) => Access::Field(self.name(name.symbol)),
            Step::Index(index) => {
                self.expression(index, Goal::Into(*next_index));
                *next_index += 1;
                Access::Index(*next_index - 1)
            }
        });
        Path { root: place.root, steps: steps.collect() }
    }

    /// With several places, all are read before any is emptied, since a read can fail and two can be the same.
    fn take_places(&mut self, paths: &[(Path, Register)], may_nest: bool, span: Span) {
        let take = |this: &mut Self, path: &Path, to: Register| {
            if path.steps.is_empty() {
                let root = this.root(path);
                return this.emit(Op::Move, [to, root], span);
            }
            this.reach(path, path.steps.len(), span);
            this.emit(Op::TakePlace, [to, SITE], span);
        };
        let is_alone = |path: &Path| paths.iter().filter(|(other, _)| other.root.slot == path.root.slot).count() == 1;
        let is_plain = |path: &Path| paths.len() == 1 || (path.steps.is_empty() && is_alone(path));
        for (path, register) in paths {
            self.root(path);
            if !is_plain(path) {
                self.copy_place(path, *register, span);
            }
        }
        for (path, register) in paths {
            if may_nest && is_plain(path) {
                self.copy_place(path, *register, span);
            } else if is_plain(path) {
                take(self, path, *register);
            } else if !may_nest {
                let spare = self.temporary();
                take(self, path, spare);
                self.emit(Op::Clear, [spare], span);
                self.top = spare;
            }
        }
    }

    fn call_and_store_back(&mut self, call: Instruction, paths: &[(Path, Register)], span: Span) {
        let store_back =
            |this: &mut Self| paths.iter().for_each(|(path, register)| this.store(path, None, *register, span));
        let is_parameter =
            |path: &Path| self.function.parameters.get(path.root.slot.0 as usize).is_some_and(|it| it.in_out);
        let matters_on_error = self.handler.is_some()
            || paths.iter().any(|(path, _)| is_parameter(path) || paths.len() > 1 && !path.steps.is_empty());
        if !matters_on_error {
            self.push_line(call, span);
            return store_back(self);
        }
        let (handler, end) = (self.label(), self.label());
        let outer = self.handler.replace(handler);
        self.push_line(call, span);
        self.handler = outer;
        store_back(self);
        self.emit(Op::Jump, [end.0], span);
        self.bind(handler);
        store_back(self);
        self.emit(Op::Rethrow, [], span);
        self.bind(end);
    }

    /// Lowers a call of a built-in with an instruction of its own, if there is one for it.
    fn builtin_call(&mut self, id: BuiltinId, arguments: &'a [Argument], goal: Goal, span: Span) -> bool {
        let (builtin, mark) = (builtins::get(id), self.top);
        if !builtin.signature.accepts(arguments.len(), Argument::in_out_mask(arguments)) {
            return false;
        }
        let values: Vec<&Expr> = arguments
            .iter()
            .filter_map(|it| if let Argument::Value(value) = it { Some(value) } else { None })
            .collect();
        match (builtin.id, builtin.code, arguments) {
            (Id::Transform | Id::Filter | Id::Fold | Id::Sort, _, [_, _, ..]) => {
                self.callback_loop(id, &values, goal, span)
            }
            (_, Code::Changes(_), [Argument::InOut(place), ..]) => self.change_place(id, place, &values, goal, span),
            (_, Code::Reads(_), [_] | [_, _] | [_, _, _]) => {
                let mut operands = [0; Op::MAX_OPERANDS];
                for (index, value) in values.iter().enumerate() {
                    operands[index + 1] = self.operand(value, values[index + 1..].iter().any(|later| later.writes));
                }
                operands[values.len() + 1] = id.0;
                let op = [Op::Builtin1, Op::Builtin2, Op::Builtin3][values.len() - 1];
                self.produce(mark, goal, span, |to| {
                    operands[0] = to;
                    Instruction { op, operands }
                });
            }
            _ => return false,
        }
        true
    }

    fn change_place(&mut self, id: BuiltinId, place: &'a Place, values: &[&'a Expr], goal: Goal, span: Span) {
        let mark = self.top;
        let path = self.path(place, values.iter().any(|value| value.writes));
        if builtins::get(id).id != Id::Append {
            let first = self.top;
            values.iter().for_each(|value| _ = self.push(value));
            self.reach(&path, path.steps.len(), span);
            let count = values.len() as u32;
            return self
                .produce(mark, goal, span, |to| Instruction::new(Op::ChangePlace, [to, first, count, id.0, SITE]));
        }
        let item = self.apart_from(place, values[0], false);
        if path.steps.is_empty() {
            let root = self.root(&path);
            self.emit(Op::Append, [root, item, SITE], span);
        } else {
            self.reach(&path, path.steps.len(), span);
            self.emit(Op::AppendPlace, [item, SITE], span);
        }
        self.top = mark;
        self.constant(&Value::NULL, goal, span);
    }

    fn callback_loop(&mut self, id: BuiltinId, values: &[&'a Expr], goal: Goal, span: Span) {
        let which = builtins::get(id).id;
        let [result, pair, _, callback, item] = [(); 5].map(|()| self.temporary());
        let walked = self.walked(values[0], pair, which != Id::Sort);
        let registers: &[Register] = if which == Id::Fold { &[result, callback] } else { &[callback] };
        values[1..].iter().zip(registers).for_each(|(value, register)| self.expression(value, Goal::Into(*register)));
        if walked == Walked::Items(pair) {
            self.emit(Op::CheckCallback, [pair, callback, id.0], span);
        } else {
            // An empty Array stands in for the one that is not made.
            self.emit(Op::NewArray, [item, item, 0], span);
            self.emit(Op::CheckCallback, [item, callback, id.0], span);
            self.emit(Op::Clear, [item], span);
        }
        if which != Id::Fold {
            self.emit(Op::NewArray, [result, result, 0], span);
        }
        let [callee, first, second] = [(); 3].map(|()| self.temporary());
        self.walk(walked, span, |this, next, _| {
            let take_item = |this: &mut Self, to| this.take_item(walked, to, Part::Only, span);
            this.emit(Op::Copy, [callee, callback], span);
            if which == Id::Fold {
                this.emit(Op::Move, [first, result], span);
                take_item(this, second);
                this.emit(Op::Call, [result, first, 2, 0, SITE], span);
            } else if which == Id::Filter {
                take_item(this, item);
                this.emit(Op::Copy, [first, item], span);
                this.emit(Op::Call, [callee, first, 1, 0, SITE], span);
                this.emit(Op::JumpIf, [callee, 0, next.0], span);
                this.emit(Op::Append, [result, item, SITE], span);
            } else {
                take_item(this, first);
                this.emit(Op::Call, [callee, first, 1, 0, SITE], span);
                this.emit(Op::Append, [result, callee, SITE], span);
            }
        });
        if which == Id::Sort {
            self.emit(Op::Builtin2, [result, pair, result, Id::SortByKeys.position().0, SITE], span);
        }
        [pair, callback]
            .into_iter()
            .chain((which == Id::Filter).then_some(item))
            .for_each(|it| self.emit(Op::Clear, [it], span));
        self.deliver(result, goal, span);
    }
}
