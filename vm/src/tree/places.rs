//! Whatever changes a variable or a part of one: assignments, steps, and calls with in-out arguments.

use argot_syntax::Span;
use argot_syntax::ast::{Argument, Expr, Operator, Place, Step, Variable};
use smallvec::SmallVec;

use super::{Leave, Locals, Values, Walk, Walker};
use crate::operations::fields::{self, Field};
use crate::operations::{arithmetic, items};
use crate::runtime::Outcome;
use crate::value::shape::Name;
use crate::value::{Tag, Value};

/// The in-out arguments of a call, each with its position.
pub type Loans = SmallVec<[(usize, Path); 1]>;

/// A place whose indexes have been evaluated.
pub struct Path {
    pub root: Variable,
    pub steps: SmallVec<[Access; 2]>,
}

pub enum Access {
    Field(&'static Name),
    Index(Value),
}

impl<L: Locals> Walker<'_, L> {
    #[inline(never)]
    pub(super) fn call(
        &mut self,
        arguments: &[Argument],
        span: Span,
        invoke: &dyn Fn(&mut [Value], u32) -> Outcome,
    ) -> Walk {
        let (mut values, mut paths) = (Values::new(), Loans::new());
        for argument in arguments {
            values.push(match argument {
                Argument::Value(value) => self.evaluate(value)?,
                Argument::InOut(place) => {
                    paths.push((values.len(), self.path(place)?));
                    Value::UNSET
                }
            });
        }
        for (position, path) in &paths {
            values[*position] = self.with_place(path, span, |value| value.clone())?;
        }
        let places = || arguments.iter().filter_map(Argument::place).collect::<Vec<_>>();
        if paths.len() < 2 || !Place::any_may_nest(&places(), &self.tree.names) {
            // The placeholder keeps the variable set, since the same place may be given twice.
            paths.iter().try_for_each(|(_, path)| self.with_place(path, span, |value| value.set(Value::NULL)))?;
        }
        let in_out = Argument::in_out_mask(arguments);
        if in_out != 0 {
            self.locals.exchange_loans(&mut paths);
        }
        let result = self.locals.aside(span, || invoke(&mut values, in_out));
        if in_out != 0 {
            self.locals.exchange_loans(&mut paths);
        }
        let result = self.at(span, result);
        if !matches!(&result, Err(Leave::Raise(fault)) if fault.is_fatal()) {
            paths.iter().try_for_each(|(position, path)| self.store(path, None, values[*position].take(), span))?;
        }
        if let Ok(value) = &result {
            self.locals.returned(span, value).map_err(Leave::Raise)?;
        }
        result
    }

    #[inline(never)]
    pub(super) fn assign(&mut self, place: &Place, operator: Option<Operator>, value: &Expr, span: Span) -> Walk {
        if place.steps.is_empty() {
            let value = self.evaluate(value)?;
            return self.assign_variable(place.root, operator, value, span);
        }
        let (path, value) = (self.path(place)?, self.evaluate(value)?);
        self.store(&path, operator, value.clone(), span)?;
        if operator.is_some() { self.with_place(&path, span, |value| value.clone()) } else { Ok(value) }
    }

    #[inline(always)]
    fn assign_variable(&mut self, root: Variable, operator: Option<Operator>, value: Value, span: Span) -> Walk {
        let slot = root.slot.0 as usize;
        if L::IS_WATCHED && operator.is_some() && self.locals[slot].tag() == Tag::Record {
            self.store(&Path { root, steps: SmallVec::new() }, operator, value, span)?;
        } else if let Some(operator) = operator {
            self.variable(root)?;
            let updated = arithmetic::update(self.runtime, operator, &mut self.locals[slot], &value);
            self.at(span, updated)?;
        } else {
            self.locals[slot] = value;
        }
        Ok(self.locals[slot].clone())
    }

    #[inline(always)]
    fn variable(&self, root: Variable) -> Walk<&Value> {
        self.local(root.slot.0 as usize, root.name.span)
    }

    #[inline(never)]
    pub(super) fn step(&mut self, place: &Place, operator: Operator, span: Span) -> Walk {
        if place.steps.is_empty() {
            let old = self.variable(place.root)?.clone();
            return self.assign_variable(place.root, Some(operator), Value::int(1), span).map(|_| old);
        }
        let path = self.path(place)?;
        let old = self.with_place(&path, span, |value| value.clone())?;
        self.store(&path, Some(operator), Value::int(1), span).map(|()| old)
    }

    fn path(&mut self, place: &Place) -> Walk<Path> {
        let mut steps = SmallVec::new();
        for step in &place.steps {
            steps.push(match step {
                Step::Field(name) => Access::Field(self.at(name.span, self.name(*name))?),
                Step::Index(index) => Access::Index(self.evaluate(index)?),
            });
        }
        Ok(Path { root: place.root, steps })
    }

    fn with_place<T>(&mut self, path: &Path, span: Span, action: impl FnOnce(&mut Value) -> T) -> Walk<T> {
        self.walk(path.root, &path.steps, span, |value| Ok(action(value)))
    }

    fn store(&mut self, path: &Path, operator: Option<Operator>, value: Value, span: Span) -> Walk<()> {
        let runtime = self.runtime;
        // An instance's method must not run while the variable is borrowed, or a watcher could not see the frame.
        if L::IS_WATCHED
            && let Some(operator) = operator
            && let Ok(Some(old)) = self.with_place(path, span, |old| (old.tag() == Tag::Record).then(|| old.clone()))
        {
            let new = self.locals.aside(span, || arithmetic::apply(runtime, operator, &old, &value));
            return self.store(path, None, self.at(span, new)?, span);
        }
        if path.steps.is_empty() && operator.is_none() {
            self.locals[path.root.slot.0 as usize] = value;
            return Ok(());
        }
        match (path.steps.split_last(), operator) {
            (Some((Access::Index(index), holder)), Some(operator)) => self
                .walk(path.root, holder, span, |base| items::update(runtime, operator, base, index, &value).map(drop)),
            (Some((Access::Index(index), holder)), None) => {
                self.walk(path.root, holder, span, |base| items::store(runtime, base, index, value))
            }
            (Some((Access::Field(name), holder)), None) => {
                self.walk(path.root, holder, span, |base| fields::store(runtime, base, Field::named(name), value))
            }
            _ => self.walk(path.root, &path.steps, span, |target| {
                arithmetic::update(runtime, operator.unwrap_or(Operator::Add), target, &value)
            }),
        }
    }

    /// Follows steps from a variable, unsharing each value on the way, and acts on what it reaches.
    fn walk<T>(
        &mut self,
        root: Variable,
        steps: &[Access],
        span: Span,
        action: impl FnOnce(&mut Value) -> Outcome<T>,
    ) -> Walk<T> {
        let (runtime, slot) = (self.runtime, root.slot.0 as usize);
        self.variable(root)?;
        let mut scratches: Values = steps.iter().map(|_| Value::UNSET).collect();
        let reached =
            steps.iter().zip(&mut scratches).try_fold(&mut self.locals[slot], |base, (step, scratch)| match step {
                Access::Field(name) => fields::enter(base, Field::named(name)),
                Access::Index(index) => items::enter(runtime, base, index, scratch),
            });
        let result = reached.and_then(action);
        self.at(span, result)
    }
}
