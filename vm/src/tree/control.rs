//! The forms that choose, repeat, catch and open scenarios.

use argot_syntax::Span;
use argot_syntax::ast::{self, Expr};

use super::{Leave, Locals, Walk, Walker};
use crate::operations::items::{self, Part};
use crate::value::Value;
use crate::{builtins, graph};

impl<L: Locals> Walker<'_, L> {
    #[inline(never)]
    pub(super) fn choose(&mut self, arms: &[ast::Arm], otherwise: &[Expr]) -> Walk {
        for (position, arm) in arms.iter().enumerate() {
            if position > 0 {
                self.locals.reach(&arm.condition).map_err(Leave::Raise)?;
            }
            if self.test(&arm.condition, arm.span)? {
                return self.block(&arm.body);
            }
        }
        self.block(otherwise)
    }

    #[inline(never)]
    pub(super) fn repeat(&mut self, form: &ast::Loop, span: Span) -> Walk {
        self.part(form.start.as_ref())?;
        while form.condition.as_ref().map_or(Ok(true), |condition| self.test(condition, span))?
            && self.pass(&form.body, span)?
        {
            self.part(form.step.as_ref())?;
        }
        Ok(Value::NULL)
    }

    #[inline(never)]
    pub(super) fn for_each(&mut self, form: &ast::ForEach, span: Span) -> Walk {
        if let Some((bounds, call)) = builtins::range_call(&form.items).filter(|_| form.key.is_none()) {
            return self.count(form, bounds, call, span);
        }
        let (walked, mut next) = (self.evaluate(&form.items)?, 0);
        while let Some(position) = self.at(span, items::seek(&walked, next))? {
            let item_part = if form.key.is_some() { Part::Value } else { Part::Only };
            if let Some(key) = form.key {
                self.locals[key.slot.0 as usize] = self.at(span, Part::Key.at(self.runtime, &walked, position))?;
            }
            self.locals[form.item.slot.0 as usize] = self.at(span, item_part.at(self.runtime, &walked, position))?;
            next = position + 1;
            if !self.pass(&form.body, span)? {
                break;
            }
        }
        Ok(Value::NULL)
    }

    /// `For Each` over a `Range`, which is never made.
    fn count(&mut self, form: &ast::ForEach, [from, to]: [&Expr; 2], call: Span, span: Span) -> Walk {
        let bounds = [self.evaluate(from)?, self.evaluate(to)?];
        self.at(call, builtins::get(const { builtins::Id::CheckRange.position() }).read(self.runtime, &bounds))?;
        let [from, to] = bounds.map(|bound| bound.as_int().unwrap_or_default());
        for item in from..to {
            self.locals[form.item.slot.0 as usize] = Value::int(item);
            if !self.pass(&form.body, span)? {
                break;
            }
        }
        Ok(Value::NULL)
    }

    /// Runs a loop's block once, and says whether the loop goes on.
    fn pass(&mut self, body: &[Expr], span: Span) -> Walk<bool> {
        self.at(span, self.runtime.signals.poll())?;
        self.locals.begin_pass(body);
        match self.block(body).map(drop) {
            Ok(()) | Err(Leave::Continue) => self.locals.reach_head(span).map(|()| true).map_err(Leave::Raise),
            Err(Leave::Break) => Ok(false),
            Err(other) => Err(other),
        }
    }

    #[inline(never)]
    pub(super) fn attempt(&mut self, form: &ast::Try, span: Span) -> Walk {
        self.locals.open_try();
        let result = self.block(&form.body);
        self.locals.close_try();
        match result {
            Err(Leave::Raise(fault)) if !fault.is_fatal() => {
                self.locals[form.error.slot.0 as usize] = self.at(span, fault.into_structure(self.runtime))?;
                self.block(&form.handler)
            }
            result => result,
        }
    }

    #[inline(never)]
    pub(super) fn scenario(&mut self, overrides: &Expr, body: &[Expr], span: Span) -> Walk {
        let (runtime, overrides) = (self.runtime, self.evaluate(overrides)?);
        let opened = self.locals.aside(span, || graph::open_scenario(runtime, &overrides));
        self.at(span, opened)?;
        let result = self.block(body);
        graph::close_scenarios(self.runtime, 1);
        result
    }
}
