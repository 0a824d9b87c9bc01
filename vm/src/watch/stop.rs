//! A script that waits: its calls, their variables, and text evaluated among them. Frames count from the innermost.

use std::rc::Rc;

use argot_syntax::Builtins;
use argot_syntax::ast::{self, DefinitionKind, FuncId};

use super::frames::Frame;
use super::{Observer, Point, Seen};
use crate::limits::EVALUATION_STACK_BYTES;
use crate::operations::fields::{self, Field};
use crate::operations::items;
use crate::runtime::{Fault, Kind, Outcome, Runtime, Snippet};
use crate::tree::Access;
use crate::value::{Tag, Value};
use crate::{EvaluationError, RunError, builtins, graph};

pub struct Stop<'s> {
    pub point: Point<'s>,
    pub(super) runtime: &'s Runtime,
    pub(super) observer: &'s Observer,
    pub(super) returned: Option<&'s Value>,
    pub(super) fault: Option<&'s Fault>,
}

/// A call under way, and where it stands.
#[derive(Clone, Copy, Debug)]
pub struct Call<'s> {
    pub function: &'s str,
    /// The script's path, as it is spelled.
    pub path: &'s str,
    pub key: &'s str,
    pub line: u32,
    pub column: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// The parameters, and then the other variables.
    Local,
    Captured,
    /// The script's Consts, and for its other frames the variables of its main body.
    Script,
}

pub struct Variable<'s> {
    pub name: &'s str,
    pub value: Result<Seen<'s>, Absence>,
}

/// Why a name has no value to show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Absence {
    Unset,
    /// A built-in has it as an in-out argument.
    Lent,
    /// It is a Const that nothing has used yet.
    NotComputed,
}

type Named<'s> = Vec<(&'s str, Result<Value, Absence>)>;

impl<'s> Stop<'s> {
    /// Nothing past the outermost call.
    pub fn call(&self, frame: usize) -> Option<Call<'s>> {
        let Frame { script, function, span, .. } = self.observer.frames.borrow()[self.index(frame)?];
        let (function, path, key) = (function.name(), &*script.path, &*script.key);
        Some(Call { function, path, key, line: span.line, column: span.column })
    }

    /// What the call gave, at [`Event::Returned`](super::Event::Returned).
    pub fn returned(&self) -> Option<Seen<'s>> {
        self.returned.map(|value| Seen::new(self.runtime, value.clone()))
    }

    /// The error of [`Event::Raised`](super::Event::Raised). Its trace reaches only this far.
    pub fn error(&self) -> Option<RunError> {
        self.fault.cloned().map(Fault::into_error)
    }

    pub fn variables(&self, frame: usize, scope: Scope) -> Vec<Variable<'s>> {
        let named = self.index(frame).map_or(Vec::new(), |index| match scope {
            Scope::Local => self.locals(index),
            Scope::Captured => self.captures(index),
            Scope::Script => [self.main_variables(index), self.constants(index)].concat(),
        });
        let seen = |value| Seen::new(self.runtime, value);
        named.into_iter().map(|(name, value)| Variable { name, value: value.map(seen) }).collect()
    }

    /// Runs text as if it stood in a frame, whose variables it can change. A signal that comes while the result of
    /// `guard` lives stops only this text. No error here touches the script.
    pub fn evaluate<G>(
        &self,
        frame: usize,
        text: &str,
        guard: impl FnOnce() -> G,
    ) -> Result<Seen<'s>, EvaluationError> {
        let refuse = |message| EvaluationError::Run(Fault::new(Kind::Name, message).into_error());
        let index = self.index(frame).ok_or_else(|| refuse(format!("there is no frame {frame}")))?;
        let (locals, captures) = (self.locals(index), self.captures(index));
        let (captured, main) = (locals.len()..locals.len() + captures.len(), self.main_variables(index));
        let is_visible = |name: &str| builtins::Table.find(name).is_none();
        // A name that is hidden keeps its position, which is its slot, under a spelling that no text can have.
        let main = main.into_iter().map(|(name, value)| (if is_visible(name) { name } else { "?" }, value));
        let (names, before): (Vec<_>, Vec<_>) = locals.into_iter().chain(captures).chain(main).unzip();
        let snippet = self.compile(index, text, &names)?;
        let mut values: Vec<_> = before.iter().map(|value| value.clone().unwrap_or_default()).collect();
        let result = self.sheltered(guard, || snippet.run(self.runtime, &mut values).0);
        let is_same = |old: &Value, new: &Value| (old.tag(), old.bits()) == (new.tag(), new.bits());
        for (position, (old, new)) in before.iter().zip(values).enumerate() {
            if old.as_ref().map_or(new.tag() == Tag::Unset, |old| is_same(old, &new)) {
                continue;
            } else if captured.contains(&position) {
                return Err(refuse(format!("`{}` is captured, so it cannot be changed", names[position])));
            }
            let (index, slot) = position.checked_sub(captured.end).map_or((index, position), |slot| (0, slot));
            let frame = &mut self.observer.frames.borrow_mut()[index];
            let is_lent = frame.loans.iter().any(|(_, path)| path.root.slot.0 as usize == slot);
            let lent = || refuse(format!("`{}` was passed with `&`; change it in the call", names[position]));
            frame.locals.get_mut(slot).filter(|_| !is_lent).ok_or_else(lent)?.set(new);
        }
        result.map(|value| Seen::new(self.runtime, value)).map_err(|fault| EvaluationError::Run(fault.into_error()))
    }

    fn index(&self, frame: usize) -> Option<usize> {
        self.point.depth.checked_sub(frame.checked_add(1)?)
    }

    fn compile(&self, index: usize, text: &str, variables: &[&str]) -> Result<Rc<Snippet>, EvaluationError> {
        let Frame { script, function, .. } = self.observer.frames.borrow()[index];
        let (mut snippets, key) = (self.observer.snippets.borrow_mut(), (function.address(), text.to_owned()));
        if let Some(snippet) = snippets.get(&key) {
            return Ok(snippet.clone());
        }
        let snippet = Rc::new(Snippet::compile(self.runtime, text, variables, Some(script))?);
        Ok(snippets.entry(key).or_insert(snippet).clone())
    }

    /// Gives `body` room to run also where the script has run out of it, and keeps the script from noticing.
    fn sheltered<G>(&self, guard: impl FnOnce() -> G, body: impl FnOnce() -> Outcome) -> Outcome {
        let runtime = self.runtime;
        let depth = runtime.depth.replace(0);
        let result = runtime.signals.apart(EVALUATION_STACK_BYTES, || {
            let _guard = guard();
            graph::unrecorded(runtime, body)
        });
        runtime.depth.set(depth);
        runtime.output.borrow_mut().flush()?;
        result
    }

    /// An in-out argument has moved to the callee, so what it is there is put back in its place.
    fn locals(&self, index: usize) -> Named<'s> {
        let frames = self.observer.frames.borrow();
        let lenders = frames[index..].iter().take_while(|frame| !frame.loans.is_empty()).count();
        let mut callee: Option<(&Frame, Vec<Result<Value, Absence>>)> = None;
        for frame in frames[index..].iter().take(lenders + 1).rev() {
            let mut values: Vec<_> = frame.locals.iter().map(present).collect();
            let mut lent = callee.iter().flat_map(|(callee, values)| {
                callee.syntax().parameters.iter().zip(values).filter(|(it, _)| it.in_out).map(|(_, value)| value)
            });
            for (_, path) in &frame.loans {
                let (root, value) = (&mut values[path.root.slot.0 as usize], lent.next().cloned());
                *root = std::mem::replace(root, Err(Absence::Lent)).and_then(|mut root| {
                    let put = put(self.runtime, &mut root, &path.steps, value.unwrap_or(Err(Absence::Lent))?);
                    put.map(|()| root).map_err(|_| Absence::Lent)
                });
            }
            callee = Some((frame, values));
        }
        let (frame, mut values) = (&frames[index], callee.into_iter().flat_map(|(_, values)| values));
        let names = frame.syntax().variables.iter().map(|name| frame.tree.names.spelling(*name));
        names.map(|name| (name, values.next().unwrap_or(Err(Absence::Lent)))).collect()
    }

    fn captures(&self, index: usize) -> Named<'s> {
        let frame = &self.observer.frames.borrow()[index];
        let names = frame.syntax().captures.iter().map(|capture| frame.tree.names.spelling(capture.name));
        names.zip(frame.callee.as_closure().map_or(&[][..], |closure| closure.slots()).iter().map(present)).collect()
    }

    fn main_variables(&self, index: usize) -> Named<'s> {
        let frames = self.observer.frames.borrow();
        let is_below = index > 0 && frames[0].function.id == FuncId::MAIN;
        if is_below && std::ptr::eq(frames[0].script, frames[index].script) { self.locals(0) } else { Vec::new() }
    }

    fn constants(&self, index: usize) -> Named<'s> {
        let Frame { script, tree, .. } = self.observer.frames.borrow()[index];
        let value = |id| script.function(id).ok().filter(|it| it.has_value())?.definition_value(self.runtime).ok();
        let constants = tree.definitions.iter().filter(|it| it.kind == DefinitionKind::Const);
        constants
            .map(|it| (tree.names.spelling(it.name.symbol), value(it.function).ok_or(Absence::NotComputed)))
            .collect()
    }
}

impl Frame {
    fn syntax(&self) -> &'static ast::Function {
        &self.tree.functions[self.function.id.0 as usize]
    }
}

fn present(value: &Value) -> Result<Value, Absence> {
    if value.tag() == Tag::Unset { Err(Absence::Unset) } else { Ok(value.clone()) }
}

fn put(runtime: &Runtime, base: &mut Value, steps: &[Access], value: Value) -> Outcome<()> {
    let mut scratch = Value::UNSET;
    match steps {
        [] => base.set(value),
        [Access::Index(index)] => items::store(runtime, base, index, value)?,
        [Access::Index(index), rest @ ..] => {
            put(runtime, items::enter(runtime, base, index, &mut scratch)?, rest, value)?
        }
        [Access::Field(name), rest @ ..] => put(runtime, fields::enter(base, Field::named(name))?, rest, value)?,
    }
    Ok(())
}
