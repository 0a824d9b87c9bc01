//! The tree-walker: the plain reference for what a script means, and the baseline for the other engines' speed.
//!
//! Variables are resolved to slots, and names, shapes and imports are looked up once. It does nothing else for speed.

mod control;
mod locals;
mod places;

use std::cell::{OnceCell, RefCell};

use argot_syntax::Span;
use argot_syntax::ast::{self, CaptureSource, Expr, ExprKind, LinkId};
use argot_syntax::names::Symbol;
use foldhash::HashMap;
use smallvec::SmallVec;

pub use self::locals::Locals;
pub use self::places::{Access, Loans};
use crate::limits::MAX_CALL_DEPTH;
use crate::operations::fields::{self, Field};
use crate::operations::items;
use crate::operations::{self, arithmetic};
use crate::runtime::{Fault, Function, Outcome, Runtime, Script};
use crate::value::shape::{Name, Shape};
use crate::value::{Tag, Value};
use crate::watch::Watched;

/// A script's tree, with what one VM has looked up for it.
pub struct Parsed {
    script: ast::Script,
    interned: Vec<OnceCell<&'static Name>>,
    shapes: RefCell<HashMap<*const Expr, &'static Shape>>,
    imports: RefCell<HashMap<(LinkId, Symbol), &'static Function>>,
}

impl Parsed {
    pub fn new(script: ast::Script) -> Parsed {
        let interned = vec![OnceCell::new(); script.names.symbol_count()];
        Parsed { script, interned, shapes: RefCell::default(), imports: RefCell::default() }
    }
}

impl std::ops::Deref for Parsed {
    type Target = ast::Script;

    fn deref(&self) -> &ast::Script {
        &self.script
    }
}

/// Calls a function, with the contract of [`Runtime::call`]. The number of arguments has been checked.
pub fn call(
    runtime: &Runtime,
    script: &'static Script,
    tree: &'static Parsed,
    function: &'static Function,
    callee: &Value,
    arguments: &mut [Value],
) -> Outcome {
    runtime.signals.poll()?;
    if runtime.depth.get() >= MAX_CALL_DEPTH {
        return Err(Fault::calls_too_deep());
    }
    let slots = 0..tree.functions[function.id.0 as usize].variables.len();
    let given = slots.map(|slot| arguments.get_mut(slot).map_or(Value::UNSET, Value::take));
    let code = (script, tree, function);
    if let Some(observer) = runtime.observer.as_ref().filter(|observer| observer.is_listening()) {
        return call_watched(runtime, code, observer.enter(runtime, code, callee, given.collect()), callee, arguments);
    }
    let mut locals = Values::new();
    locals.extend(given);
    Walker::new(runtime, code, &mut *locals, callee).run(arguments)
}

/// Runs a main body whose variables outlive it.
pub fn run_among(runtime: &Runtime, code: Code, locals: &mut [Value]) -> Outcome {
    Walker::new(runtime, code, locals, &Value::NULL).run(&mut [])
}

#[inline(never)]
fn call_watched(
    runtime: &Runtime,
    code: Code,
    locals: Watched<'_>,
    callee: &Value,
    arguments: &mut [Value],
) -> Outcome {
    Walker::new(runtime, code, locals, callee).run(arguments)
}

/// Why an expression gave no value.
enum Leave {
    Break,
    Continue,
    Return,
    Raise(Fault),
}

type Walk<T = Value> = Result<T, Leave>;
type Values = SmallVec<[Value; 8]>;
type Code = (&'static Script, &'static Parsed, &'static Function);

struct Walker<'a, L> {
    runtime: &'a Runtime,
    script: &'static Script,
    tree: &'static Parsed,
    function: &'static Function,
    syntax: &'static ast::Function,
    locals: L,
    captures: &'a [Value],
    /// What `Return` has given.
    returned: Value,
}

impl<'a, L: Locals> Walker<'a, L> {
    #[inline(always)]
    fn new(runtime: &'a Runtime, (script, tree, function): Code, locals: L, callee: &'a Value) -> Self {
        let syntax = &tree.functions[function.id.0 as usize];
        let captures = callee.as_closure().map_or(&[][..], |closure| closure.slots());
        Walker { runtime, script, tree, function, syntax, locals, captures, returned: Value::NULL }
    }

    #[inline(always)]
    fn run(mut self, arguments: &mut [Value]) -> Outcome {
        self.runtime.depth.update(|depth| depth + 1);
        let result = self.body(arguments.len());
        let result = self.reported(result);
        self.runtime.depth.update(|depth| depth - 1);
        for ((argument, local), parameter) in arguments.iter_mut().zip(&mut *self.locals).zip(&self.syntax.parameters) {
            if parameter.in_out {
                *argument = local.take();
            }
        }
        match result {
            Ok(value) => Ok(value),
            Err(Leave::Return) => Ok(self.returned),
            Err(Leave::Raise(mut fault)) => {
                fault.leave();
                Err(fault)
            }
            Err(Leave::Break | Leave::Continue) => unreachable!("the resolver keeps these inside loops"),
        }
    }

    fn body(&mut self, given: usize) -> Walk {
        self.locals.called(self.syntax.span).map_err(Leave::Raise)?;
        for (slot, parameter) in self.syntax.parameters.iter().enumerate().skip(given) {
            if let Some(default) = &parameter.default {
                self.locals[slot] = self.evaluate(default)?;
            }
        }
        self.block(&self.syntax.body)
    }

    #[inline(always)]
    fn block(&mut self, statements: &[Expr]) -> Walk {
        let Some((last, rest)) = statements.split_last() else { return Ok(Value::NULL) };
        for statement in rest {
            self.statement(statement)?;
        }
        self.statement(last)
    }

    #[inline(always)]
    fn statement(&mut self, statement: &Expr) -> Walk {
        self.locals.reach(statement).map_err(Leave::Raise)?;
        let result = self.evaluate(statement);
        self.reported(result)
    }

    #[inline(always)]
    fn reported(&mut self, mut result: Walk) -> Walk {
        if let Err(Leave::Raise(fault)) = &mut result {
            self.locals.raised(fault);
        }
        result
    }

    /// Evaluates a part of a statement that may be left out.
    #[inline(always)]
    fn part(&mut self, part: Option<&Expr>) -> Walk {
        part.map_or(Ok(Value::NULL), |part| self.evaluate(part))
    }

    /// Does an operation that runs a script's code only for some operands on the heap, such as an instance.
    #[inline(always)]
    fn operate(&mut self, span: Span, operand: &Value, operation: impl FnOnce() -> Outcome) -> Outcome {
        if L::IS_WATCHED && operand.is_counted() { self.locals.aside(span, operation) } else { operation() }
    }

    /// The commonest forms do not pay for the large frame that the others need.
    #[inline(always)]
    fn evaluate(&mut self, expression: &Expr) -> Walk {
        match &expression.kind {
            ExprKind::Int(value) => Ok(Value::int(*value)),
            ExprKind::Float(value) => Ok(Value::float(*value)),
            ExprKind::Local(slot) => self.local(slot.0 as usize, expression.span).cloned(),
            ExprKind::Binary(first, rest) => self.binary(first, rest),
            _ => self.evaluate_other(expression),
        }
    }

    fn evaluate_other(&mut self, expression: &Expr) -> Walk {
        let (runtime, span) = (self.runtime, expression.span);
        let result = match &expression.kind {
            ExprKind::Int(_) | ExprKind::Float(_) | ExprKind::Local(_) | ExprKind::Binary(..) => {
                unreachable!("`evaluate` takes these")
            }
            ExprKind::String(text) => Value::string(text),
            ExprKind::Name(_) => unreachable!("the resolver has replaced every name"),
            ExprKind::Capture(index) => {
                self.read(&self.captures[*index as usize], || self.syntax.captures[*index as usize].name).cloned()
            }
            ExprKind::Definition(id) => self.definition(self.script.function(*id), span),
            ExprKind::Import(link, name) => self.definition(self.import(*link, *name), span),
            ExprKind::Builtin(id) => Ok(runtime.builtin(*id)),
            ExprKind::Func(id) => self.closure(*id),
            ExprKind::Array(items) => Value::array(self.all(items.iter())?),
            ExprKind::Structure(fields) => {
                let values = self.all(fields.iter().map(|(_, value)| value))?;
                self.shape(expression, fields).and_then(|shape| Value::record(shape, values))
            }
            ExprKind::Negate(operand) => {
                let operand = self.evaluate(operand)?;
                self.operate(span, &operand, || arithmetic::negate(runtime, &operand))
            }
            ExprKind::Not(operand) => Ok(Value::bool(!self.test(operand, span)?)),
            ExprKind::Logical { is_and, operands } => return self.logical(*is_and, operands).map(Value::bool),
            ExprKind::Field(base, name) => {
                let base = self.evaluate(base)?;
                self.name(*name).and_then(|name| self.operate(span, &base, || fields::read(&base, Field::named(name))))
            }
            ExprKind::Index(base, index) => {
                let (base, index) = (self.evaluate(base)?, self.evaluate(index)?);
                self.operate(span, &base, || items::get(runtime, &base, &index))
            }
            ExprKind::Call(callee, arguments) => {
                let callee = self.evaluate(callee)?;
                return self.call(arguments, span, &|values, in_out| runtime.call(&callee, values, in_out));
            }
            ExprKind::Method(name, arguments) => {
                let name = self.at(span, self.name(*name))?;
                return self
                    .call(arguments, span, &|values, in_out| fields::call_member(runtime, name, values, in_out));
            }
            ExprKind::Assign(place, operator, value) => return self.assign(place, *operator, value, span),
            ExprKind::Step(place, operator) => return self.step(place, *operator, span),
            ExprKind::If(arms, otherwise) => return self.choose(arms, otherwise),
            ExprKind::Loop(form) => return self.repeat(form, span),
            ExprKind::ForEach(form) => return self.for_each(form, span),
            ExprKind::Try(form) => return self.attempt(form, span),
            ExprKind::Scenario(overrides, body) => return self.scenario(overrides, body, span),
            ExprKind::Break => return Err(Leave::Break),
            ExprKind::Continue => return Err(Leave::Continue),
            ExprKind::Return(value) => {
                self.returned = self.part(value.as_deref())?;
                return Err(Leave::Return);
            }
        };
        self.at(span, result)
    }

    /// Gives an error its place.
    #[inline(always)]
    fn at<T>(&self, span: Span, result: Outcome<T>) -> Walk<T> {
        result.map_err(|mut fault| {
            self.locals.note_failure(span);
            fault.place(self.function, || (self.function.name(), span));
            Leave::Raise(fault)
        })
    }

    fn all<'e>(&mut self, expressions: impl Iterator<Item = &'e Expr>) -> Walk<Vec<Value>> {
        expressions.map(|expression| self.evaluate(expression)).collect()
    }

    #[inline(always)]
    fn read<'v>(&self, variable: &'v Value, name: impl FnOnce() -> Symbol) -> Outcome<&'v Value> {
        if variable.tag() == Tag::Unset { Err(Fault::unset(self.tree.names.spelling(name()))) } else { Ok(variable) }
    }

    #[inline(always)]
    fn local(&self, slot: usize, span: Span) -> Walk<&Value> {
        self.at(span, self.read(&self.locals[slot], || self.syntax.variables[slot]))
    }

    #[inline(never)]
    fn binary(&mut self, first: &Expr, rest: &[ast::Operation]) -> Walk {
        let (runtime, mut left) = (self.runtime, self.evaluate(first)?);
        for operation in rest {
            let right = self.evaluate(&operation.right)?;
            let result =
                self.operate(operation.span, &left, || operations::binary(runtime, operation.operator, &left, &right));
            left = self.at(operation.span, result)?;
        }
        Ok(left)
    }

    #[inline(always)]
    fn test(&mut self, condition: &Expr, span: Span) -> Walk<bool> {
        let value = self.evaluate(condition)?;
        self.at(span, operations::condition(&value))
    }

    fn logical(&mut self, is_and: bool, operands: &[(Span, Expr)]) -> Walk<bool> {
        for (span, operand) in operands {
            if self.test(operand, *span)? != is_and {
                return Ok(!is_and);
            }
        }
        Ok(is_and)
    }

    fn closure(&self, id: ast::FuncId) -> Outcome {
        let (function, captures) = (self.script.function(id)?, &self.tree.functions[id.0 as usize].captures);
        if captures.is_empty() {
            return Ok(Value::function(function));
        }
        let values = captures.iter().map(|capture| match capture.source {
            CaptureSource::Local(slot) => self.locals[slot.0 as usize].clone(),
            CaptureSource::Capture(index) => self.captures[index as usize].clone(),
        });
        Value::record(function.closure_shape(self.runtime, captures.len()), values)
    }

    #[inline(always)]
    fn name(&self, name: ast::Name) -> Outcome<&'static Name> {
        let cell = &self.tree.interned[name.symbol.0 as usize];
        let intern = || self.runtime.shapes.name(self.tree.names.spelling(name.symbol)).inspect(|it| _ = cell.set(it));
        cell.get().copied().map_or_else(intern, Ok)
    }

    fn shape(&self, literal: &Expr, fields: &[(ast::Name, Expr)]) -> Outcome<&'static Shape> {
        let names = fields.iter().map(|(name, _)| self.tree.names.spelling(name.symbol));
        remembered(&self.tree.shapes, std::ptr::from_ref(literal), || self.runtime.shapes.of_names(names))
    }

    fn import(&self, link: LinkId, name: Symbol) -> Outcome<&'static Function> {
        let find = || self.script.link(link)?.definition(self.tree.names.spelling(name));
        remembered(&self.tree.imports, (link, name), find)
    }

    #[inline(always)]
    fn definition(&mut self, function: Outcome<&'static Function>, span: Span) -> Outcome {
        let (runtime, function) = (self.runtime, function?);
        self.locals.aside(span, || function.definition_value(runtime))
    }
}

fn remembered<K: Eq + std::hash::Hash, V: Copy>(
    known: &RefCell<HashMap<K, V>>,
    key: K,
    find: impl FnOnce() -> Outcome<V>,
) -> Outcome<V> {
    if let Some(value) = known.borrow().get(&key) {
        return Ok(*value);
    }
    find().inspect(|value| _ = known.borrow_mut().insert(key, *value))
}
