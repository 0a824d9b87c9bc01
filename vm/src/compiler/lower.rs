//! Lowers the expressions of one function to a listing. Control forms, calls and places have files of their own.
//!
//! An expression writes its result only with its last instruction on each path, so the result may go straight to a
//! variable that the expression reads. The walk also tracks which variables are surely set, and checks the others.

use std::borrow::Cow;

use argot_syntax::Span;
use argot_syntax::ast::{self, CaptureSource, Expr, ExprKind, FuncId, Operation, Slot};
use argot_syntax::names::Symbol;
use foldhash::HashMap;

use super::control::OpenLoop;
use crate::builtins;
use crate::bytecode::flow::{Line, Listing};
use crate::bytecode::unit::write_text;
use crate::bytecode::{Code, Instruction, Op, Register};
use crate::runtime::Signature;
use crate::value::Value;

/// An Array literal with more items is built by appending, so that it needs few registers.
const MAX_ITEMS_AT_ONCE: usize = 32;
/// Sites are numbered when the function is encoded.
pub const SITE: u32 = 0;

pub struct Lowered {
    /// The sizes and the signature.
    pub header: Code<'static>,
    pub listing: Listing,
    pub spans: Vec<Span>,
    pub texts: Vec<u8>,
}

/// What becomes of an expression's value.
#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    Discard,
    Into(Register),
    Return,
}

#[derive(Clone, Copy)]
pub struct Label(pub u32);

pub struct Lowering<'a> {
    pub script: &'a ast::Script,
    pub function: &'a ast::Function,
    /// The first free temporary.
    pub top: Register,
    pub handler: Option<Label>,
    pub loops: Vec<OpenLoop>,
    /// How many scenarios of this function are open.
    pub scenarios: u32,
    out: Lowered,
    labels: Vec<u32>,
    text_offsets: HashMap<Cow<'a, str>, u32>,
    /// By slot.
    is_set: Vec<bool>,
    /// The slots that became set, in order, so that a branch can be undone.
    set_log: Vec<Slot>,
    /// The variables that may be read while unset, which the function must clear on entry.
    unsure: Vec<Slot>,
    own_unsure_captures: Vec<bool>,
    unsure_captures: &'a mut [Vec<bool>],
}

pub fn lower(script: &ast::Script, id: FuncId, unsure_captures: &mut [Vec<bool>]) -> Lowered {
    let function = &script.functions[id.0 as usize];
    let first_temporary = function.variables.len() as u32 + 1;
    let header = Code {
        signature: Signature::of(function),
        first_temporary,
        registers: first_temporary,
        captures: function.captures.len() as u32,
        is_constant: function.is_constant,
        ..Code::default()
    };
    let mut lowering = Lowering {
        script,
        function,
        top: header.first_temporary,
        handler: None,
        out: Lowered {
            header,
            listing: Listing { lines: Vec::with_capacity(128) },
            spans: Vec::new(),
            texts: Vec::new(),
        },
        labels: Vec::new(),
        text_offsets: HashMap::default(),
        loops: Vec::new(),
        scenarios: 0,
        is_set: (0..function.variables.len()).map(|slot| slot < function.parameters.len()).collect(),
        set_log: Vec::new(),
        unsure: Vec::new(),
        own_unsure_captures: std::mem::take(&mut unsure_captures[id.0 as usize]),
        unsure_captures,
    };
    lowering.defaults();
    lowering.block(&function.body, Goal::Return, function.span);
    lowering.finish()
}

pub fn register_of(slot: Slot) -> Register {
    slot.0 + 1
}

impl<'a> Lowering<'a> {
    pub fn expression(&mut self, expression: &'a Expr, goal: Goal) {
        let (span, mark) = (expression.span, self.top);
        match &expression.kind {
            _ if let Some(value) = self.scalar(expression) => self.constant(&value, goal, span),
            ExprKind::Int(_) | ExprKind::Float(_) | ExprKind::Name(_) => unreachable!("a literal is a scalar"),
            ExprKind::String(text) => {
                let text = self.text(&**text);
                self.produce(mark, goal, span, |to| Instruction::new(Op::LoadString, [to, text, SITE]));
            }
            ExprKind::Local(slot) => {
                let register = self.variable(*slot, span);
                self.share(register, goal, span);
            }
            ExprKind::Capture(index) => self.capture(*index, goal, span),
            ExprKind::Definition(id) => {
                self.produce(mark, goal, span, |to| Instruction::new(Op::LoadDefinition, [to, id.0, SITE]))
            }
            ExprKind::Import(link, name) => {
                let name = self.name(*name);
                self.produce(mark, goal, span, |to| Instruction::new(Op::LoadImport, [to, link.0, name, SITE]));
            }
            ExprKind::Builtin(id) => self.produce(mark, goal, span, |to| Instruction::new(Op::LoadBuiltin, [to, id.0])),
            ExprKind::Array(items) => self.array(items, goal, span),
            ExprKind::Structure(fields) => {
                fields.iter().for_each(|(_, value)| _ = self.push(value));
                let names = fields.iter().flat_map(|(name, _)| [self.script.names.spelling(name.symbol), ","]);
                let (names, count) = (self.text(names.collect::<String>()), fields.len() as u32);
                self.produce(mark, goal, span, |to| Instruction::new(Op::NewRecord, [to, mark, count, names, SITE]));
            }
            ExprKind::Func(id) => self.closure(*id, goal, span),
            ExprKind::Negate(operand) => {
                let operand = self.operand(operand, false);
                self.produce(mark, goal, span, |to| Instruction::new(Op::Negate, [to, operand]));
            }
            ExprKind::Binary(first, rest) if !rest[0].operator.is_comparison() => self.arithmetic(first, rest, goal),
            ExprKind::Binary(..) | ExprKind::Not(_) | ExprKind::Logical { .. } => {
                self.truth(goal, span, |this, otherwise| this.branch(expression, span, false, otherwise));
            }
            ExprKind::Field(base, name) => {
                let (base, name) = (self.operand(base, false), self.name(name.symbol));
                self.produce(mark, goal, span, |to| Instruction::new(Op::GetField, [to, base, name, SITE]));
            }
            ExprKind::Index(base, index) => {
                let (base, index) = (self.operand(base, index.writes), self.operand(index, false));
                self.produce(mark, goal, span, |to| Instruction::new(Op::GetIndex, [to, base, index, SITE]));
            }
            ExprKind::Call(callee, arguments) => self.call(callee, arguments, goal, span),
            ExprKind::Method(name, arguments) => self.method_call(*name, arguments, goal, span),
            ExprKind::Assign(place, operator, value) => self.assignment(place, *operator, value, goal, span),
            ExprKind::Step(place, operator) => self.step(place, *operator, goal, span),
            ExprKind::If(arms, otherwise) => self.choice(arms, otherwise, goal, span),
            ExprKind::Loop(form) => self.plain_loop(form, goal, span),
            ExprKind::ForEach(form) => self.for_each(form, goal, span),
            ExprKind::Try(form) => self.attempt(form, goal, span),
            ExprKind::Scenario(overrides, body) => self.scenario(overrides, body, goal, span),
            ExprKind::Return(value) => self.leave_function(value.as_deref().map_or(&[], std::slice::from_ref), span),
            ExprKind::Break => self.leave_loop(|open| open.end, span),
            ExprKind::Continue => self.leave_loop(|open| open.next, span),
        }
        self.top = mark;
    }

    /// Evaluates into the next temporary.
    pub fn push(&mut self, expression: &'a Expr) -> Register {
        self.expression(expression, Goal::Into(self.top));
        self.temporary()
    }

    /// A register with the value: the variable's own, unless what is evaluated next may change it.
    pub fn operand(&mut self, expression: &'a Expr, later_writes: bool) -> Register {
        match expression.kind {
            ExprKind::Local(slot) if !later_writes => self.variable(slot, expression.span),
            _ => self.push(expression),
        }
    }

    pub fn temporary(&mut self) -> Register {
        self.top += 1;
        self.out.header.registers = self.out.header.registers.max(self.top);
        self.top - 1
    }

    /// Frees the temporaries from `mark`, and emits the instruction that makes the value.
    pub fn produce(&mut self, mark: Register, goal: Goal, span: Span, make: impl FnOnce(Register) -> Instruction) {
        self.top = mark;
        let to = if let Goal::Into(register) = goal { register } else { mark };
        self.out.header.registers = self.out.header.registers.max(to + 1);
        self.push_line(make(to), span);
        self.deliver(to, goal, span);
    }

    /// Hands over the value in a temporary.
    pub fn deliver(&mut self, from: Register, goal: Goal, span: Span) {
        match goal {
            Goal::Discard => self.emit(Op::Clear, [from], span),
            Goal::Into(to) if to == from => {}
            Goal::Into(to) => self.emit(Op::Move, [to, from], span),
            Goal::Return => self.emit(Op::Return, [from], span),
        }
    }

    /// Hands over a copy of the value in a variable.
    pub fn share(&mut self, from: Register, goal: Goal, span: Span) {
        match goal {
            Goal::Into(to) if to != from => {
                self.produce(self.top, goal, span, |to| Instruction::new(Op::Copy, [to, from]))
            }
            Goal::Return => self.emit(Op::Return, [from], span),
            _ => {}
        }
    }

    pub fn constant(&mut self, value: &Value, goal: Goal, span: Span) {
        if goal != Goal::Discard {
            self.produce(self.top, goal, span, |to| Instruction::load(to, value).expect("constants are scalars"));
        }
    }

    /// The register of a variable that is about to be read.
    pub fn variable(&mut self, slot: Slot, span: Span) -> Register {
        if !self.is_set[slot.0 as usize] {
            let name = self.name(self.function.variables[slot.0 as usize]);
            self.emit(Op::CheckSet, [register_of(slot), name], span);
            self.unsure.push(slot);
            self.note_set(slot);
        }
        register_of(slot)
    }

    pub fn note_set(&mut self, slot: Slot) {
        if !std::mem::replace(&mut self.is_set[slot.0 as usize], true) {
            self.set_log.push(slot);
        }
    }

    pub fn emit<const N: usize>(&mut self, op: Op, operands: [u32; N], span: Span) {
        self.push_line(Instruction::new(op, operands), span);
    }

    pub fn push_line(&mut self, instruction: Instruction, span: Span) {
        let (handler, origin) = (self.handler.map(|label| label.0), self.out.spans.len() as u32);
        self.out.spans.push(span);
        self.out.listing.lines.push(Line { instruction, handler, origin });
    }

    pub fn label(&mut self) -> Label {
        self.labels.push(0);
        Label(self.labels.len() as u32 - 1)
    }

    pub fn bind(&mut self, label: Label) {
        self.labels[label.0 as usize] = self.out.listing.lines.len() as u32;
    }

    pub fn name(&mut self, symbol: Symbol) -> u32 {
        self.text(self.script.names.spelling(symbol))
    }

    fn text(&mut self, text: impl Into<Cow<'a, str>>) -> u32 {
        *self.text_offsets.entry(text.into()).or_insert_with_key(|text| write_text(&mut self.out.texts, text))
    }

    fn finish(mut self) -> Lowered {
        self.unsure.sort_unstable_by_key(|slot| slot.0);
        self.unsure.dedup();
        let entry = self.unsure.iter().map(|slot| Instruction::new(Op::Clear, [register_of(*slot)]));
        self.out.listing.retarget(|label| self.labels[label as usize] + self.unsure.len() as u32);
        self.out.listing.lines.splice(0..0, entry.map(|instruction| Line { instruction, handler: None, origin: 0 }));
        self.out
    }

    /// Runs `lower` for code that may be skipped, and gives the variables that it sets.
    pub fn maybe(&mut self, lower: impl FnOnce(&mut Self)) -> Vec<Slot> {
        let known = self.set_log.len();
        lower(self);
        let set = self.set_log.split_off(known);
        set.iter().for_each(|slot| self.is_set[slot.0 as usize] = false);
        set
    }

    /// The value of a literal, of a built-in constant, or of a `Const` that is just one of those.
    fn scalar(&self, expression: &Expr) -> Option<Value> {
        let plain = |expression: &Expr| match &expression.kind {
            ExprKind::Int(value) => Some(Value::int(*value)),
            ExprKind::Float(value) => Some(Value::float(*value)),
            ExprKind::Builtin(id) => builtins::get(*id).constant(),
            _ => None,
        };
        let ExprKind::Definition(id) = expression.kind else { return plain(expression) };
        Some(&self.script.functions[id.0 as usize]).filter(|it| it.is_constant).and_then(|it| plain(&it.body[0]))
    }

    fn defaults(&mut self) {
        for (parameter, slot) in self.function.parameters.iter().zip(0..) {
            if let Some(default) = &parameter.default {
                let (given, register) = (self.label(), register_of(Slot(slot)));
                self.emit(Op::JumpSet, [register, 1, given.0], default.span);
                self.maybe(|this| this.expression(default, Goal::Into(register)));
                self.bind(given);
            }
        }
    }

    pub fn block(&mut self, statements: &'a [Expr], goal: Goal, span: Span) {
        let Some((last, rest)) = statements.split_last() else { return self.constant(&Value::NULL, goal, span) };
        rest.iter().for_each(|statement| self.expression(statement, Goal::Discard));
        self.expression(last, goal);
    }

    fn capture(&mut self, index: u32, goal: Goal, span: Span) {
        if !self.own_unsure_captures[index as usize] {
            return self.produce(self.top, goal, span, |to| Instruction::new(Op::LoadCapture, [to, index, SITE]));
        }
        let (register, name) = (self.temporary(), self.name(self.function.captures[index as usize].name));
        self.emit(Op::LoadCapture, [register, index, SITE], span);
        self.emit(Op::CheckSet, [register, name], span);
        self.deliver(register, goal, span);
    }

    fn closure(&mut self, id: FuncId, goal: Goal, span: Span) {
        let (first, captures) = (self.top, &self.script.functions[id.0 as usize].captures);
        let mut unsure = Vec::with_capacity(captures.len());
        for capture in captures {
            let register = self.temporary();
            unsure.push(match capture.source {
                CaptureSource::Local(slot) => {
                    self.emit(Op::Copy, [register, register_of(slot)], span);
                    self.unsure.extend(Some(slot).filter(|slot| !self.is_set[slot.0 as usize]));
                    !self.is_set[slot.0 as usize]
                }
                CaptureSource::Capture(index) => {
                    self.emit(Op::LoadCapture, [register, index, SITE], span);
                    self.own_unsure_captures[index as usize]
                }
            });
        }
        self.unsure_captures[id.0 as usize] = unsure;
        self.produce(first, goal, span, |to| match captures.len() as u32 {
            0 => Instruction::new(Op::LoadDefinition, [to, id.0, SITE]),
            count => Instruction::new(Op::NewClosure, [to, first, count, id.0, SITE]),
        });
    }

    fn array(&mut self, items: &'a [Expr], goal: Goal, span: Span) {
        let (first, (head, tail)) = (self.top, items.split_at(items.len().min(MAX_ITEMS_AT_ONCE)));
        head.iter().for_each(|item| _ = self.push(item));
        let make = |to| Instruction::new(Op::NewArray, [to, first, head.len() as u32]);
        if tail.is_empty() {
            return self.produce(first, goal, span, make);
        }
        self.push_line(make(first), span);
        for item in tail {
            self.top = first + 1;
            let item = self.operand(item, false);
            self.emit(Op::Append, [first, item, SITE], span);
        }
        self.deliver(first, goal, span);
    }

    fn arithmetic(&mut self, first: &'a Expr, rest: &'a [Operation], goal: Goal) {
        // Text is gathered in a temporary, so a variable at its last use is appended to and not copied.
        let joins_text = rest.len() > 1 && rest.iter().any(|it| matches!(it.right.kind, ExprKind::String(_)));
        let (mark, mut left) = (self.top, self.operand(first, rest[0].right.writes || joins_text));
        for (index, Operation { operator, span, right }) in rest.iter().enumerate() {
            let (right, goal) =
                (self.operand(right, false), if index + 1 == rest.len() { goal } else { Goal::Into(mark) });
            self.produce(mark, goal, *span, |to| Instruction::new(Instruction::op_for(*operator), [to, left, right]));
            (self.top, left) = (mark + 1, mark);
        }
    }
}
