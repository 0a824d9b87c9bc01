//! Calls: finds out what is called, and then inlines it, calls its machine code, or leaves it to the runtime.

use argot_syntax::ast::{BuiltinId, Operator};

use super::heap::MAX_PARTS;
use super::operators::Operand;
use super::symbolic::{EVERY, Layout, Real, Symbolic};
use super::{Reg, Step, Translator};
use crate::interpreter::Case;
use crate::native::ir::{Class, Effect, Id, Op, Repr, Test, Width};
use crate::native::profile::{Caution, Profile};
use crate::native::services::{self, Service, service};
use crate::runtime::{Body, Function, Method, Special, Type};
use crate::value::shape::{Name, Shape, ShapeKind};
use crate::value::{BITS_OFFSET, Tag, Value};

/// The arguments follow the callee's register.
#[derive(Clone, Copy)]
pub struct Call {
    pub to: Reg,
    pub callee: Reg,
    pub count: usize,
    pub in_out: u32,
}

impl Call {
    pub fn arguments(self) -> Vec<Reg> {
        self.callee.plus(1).range(self.count)
    }

    /// The positions of the in-out arguments, counted from the callee.
    fn in_outs(self) -> impl Iterator<Item = usize> {
        (1..=self.count.min(32)).filter(move |position| self.in_out >> (position - 1) & 1 == 1)
    }
}

impl Translator {
    pub(super) fn call_definition(&mut self, call: Call) -> Step {
        let Case::Function(function) = self.site().case.get() else { return Err(self.leave(false)) };
        self.load_constant(call.callee, &Value::function(function))?;
        self.call(call)
    }

    pub(super) fn call(&mut self, call: Call) -> Step {
        if let Some(function) = self.function_in(call.callee) {
            return self.call_function(function, call);
        } else if let Symbolic::Real(real) = *self.get(call.callee)
            && let Some(of) = self.known(real).and_then(|value| value.as_type())
        {
            return self.construct(of, call);
        }
        let mut cases = self.runtime.caches.cases(self.site());
        cases.retain(|case| self.caution() != Caution::General && matches!(case, Case::Function(_) | Case::Type(_)));
        for (index, case) in cases.iter().enumerate() {
            let callee = self.real(call.callee);
            let (wanted, is_it) = self.is_callee(callee, *case);
            self.case(is_it, index + 1 == cases.len(), |this| {
                this.learn(callee, wanted);
                if let Case::Type(of) = case { this.construct(of, call) } else { this.call(call) }
            })?;
        }
        self.call_generally(call, service!(services::call))
    }

    /// Handles one of the cases that a site has seen. The last is guarded, unless the site has seen too many.
    fn case(&mut self, applies: Id, is_last: bool, then: impl FnOnce(&mut Self) -> Step) -> Step {
        if !is_last || self.site().is_irregular() {
            return self.either(applies, then);
        } else if self.graph.value_of(applies) == Some(0) {
            return Err(self.leave(true));
        }
        self.guard(applies);
        then(self)?;
        Err(self.fall_through())
    }

    /// Whether a value is the function or Type of a case, and what is then known of it.
    fn is_callee(&mut self, callee: Real, case: Case) -> (Real, Id) {
        let wanted = match case {
            Case::Function(function) if function.code.captures > 0 => {
                let shape = function.closure_shape(self.runtime, function.code.captures as usize);
                Real { shape: Some(shape), ..self.typed(Tag::Closure, callee.bits, callee.hold) }
            }
            Case::Function(function) => self.constant(&Value::function(function)),
            Case::Type(of) => self.constant(&Value::of_type(of)),
            _ => unreachable!("only callees are tested"),
        };
        let has_tag = self.has_tags(callee, wanted.tags);
        let [is_it] = self.choose(has_tag, |this, has_tag| match wanted.shape {
            _ if !has_tag => [this.word(0)],
            Some(shape) => [this.has_shape(callee, shape)],
            None => [this.test(Test::Equal, callee.bits, wanted.bits)],
        });
        (wanted, is_it)
    }

    pub(super) fn has_shape(&mut self, record: Real, shape: &Shape) -> Id {
        let actual = self.shape_of(record);
        self.test_with(Test::Equal, actual, shape.address() as i64)
    }

    fn function_in(&self, register: Reg) -> Option<&'static Function> {
        match self.get(register) {
            Symbolic::Real(real) if real.is(Tag::Function) => self.known(*real)?.as_function(),
            value => value.shape()?.function(),
        }
    }

    fn call_function(&mut self, function: &'static Function, call: Call) -> Step {
        match function.body {
            _ if !function.signature.accepts(call.count, call.in_out) => {}
            Body::Builtin(_) if call.in_out == 0 => {
                return self.builtin(BuiltinId(function.id.0), call.to, &call.arguments());
            }
            Body::Bytecode(_) => match Profile::of(self.runtime, function) {
                profile if self.should_inline(profile, call.callee, &call.arguments()) => {
                    return self.inline(profile, call);
                }
                profile if profile.is_translatable => return self.call_directly(profile, call),
                _ => {}
            },
            _ => {}
        }
        self.call_generally(call, service!(services::call))
    }

    fn call_directly(&mut self, profile: &'static Profile, call: Call) -> Step {
        let (function, first) = (profile.function, usize::from(profile.function.code.captures == 0));
        let registers = call.callee.range(call.count + 1);
        let given = self.reals(&registers[first..]);
        let mut staged = given.clone();
        for (position, value) in (first..).zip(&mut staged).filter(|(position, _)| profile.taken.has(*position as u32))
        {
            *value = self.take(registers[position], true);
        }
        staged.resize(function.signature.parameters as usize + 1 - first, self.unset());
        let (buffer, cell) = (self.stage(first, &staged), self.address(profile.direct_entry.as_ptr()));
        let inputs = [self.load(cell, 0, Width::Full, Class::CALLEES), buffer, self.address(profile)];
        let tag = self.emit(Op::Call(function.name(), Effect::Scripts), &inputs, Repr::Word);
        let returned = [tag, self.emit(Op::Payload, &[tag], Repr::Word)];
        self.come_back(call, returned)?;
        if self.caution() == Caution::Hopeful && call.in_out != 0 {
            // An in-out argument usually keeps its type. The call is over, so a failure resumes after it.
            let at = self.frame().at;
            self.frame_mut().at.first = at.last + 1;
            for position in call.in_outs() {
                let before = given[position - first].tags;
                self.check(registers[position], if before.count() == 1 { before } else { EVERY })?;
            }
            self.frame_mut().at = at;
        }
        Ok(())
    }

    fn call_generally(&mut self, call: Call, service: Service) -> Step {
        let registers = call.callee.range(call.count + 1);
        self.reals(&registers);
        let operands: Vec<Real> = registers.iter().map(|register| self.take(*register, true)).collect();
        let returned = self.serve(service, &operands, call.in_out as usize);
        self.come_back(call, returned)
    }

    fn come_back(&mut self, call: Call, returned: [Id; 2]) -> Step {
        for position in call.in_outs() {
            self.state.registers[call.callee.plus(position).0] = self.unstage(position, EVERY).into();
        }
        let result = self.receive(returned, call.to);
        self.finish(call.to, result, &call.callee.range(call.count + 1))
    }

    /// Makes a virtual instance, if the fields are given as a virtual Structure.
    fn construct(&mut self, of: &'static Type, call: Call) -> Step {
        let (shape, argument) = (of.shape(), call.callee.plus(1));
        let slots: Option<Vec<usize>> = match call.count {
            _ if call.in_out != 0 || shape.slots > MAX_PARTS || of.class().is_some() => None,
            0 => Some(Vec::new()),
            1 => {
                let given = self.get(argument).as_virtual().and(self.get(argument).shape());
                let fields = given.filter(|it| matches!(it.kind, ShapeKind::Structure)).map(|it| it.fields.iter());
                fields.and_then(|fields| fields.map(|name| shape.slot_of(name.key)).collect())
            }
            _ => None,
        };
        let Some(slots) = slots else { return self.call_generally(call, service!(services::call)) };
        let mut parts: Vec<Symbolic> = of.defaults.iter().map(|value| self.constant(value).into()).collect();
        if call.count == 1
            && let Symbolic::Virtual(given) = self.operand(argument, true)
        {
            slots.into_iter().zip(given.parts).for_each(|(slot, part)| parts[slot] = part);
        }
        let instance = self.new_virtual(Layout::Record(shape), parts);
        self.finish(call.to, instance, &[])
    }

    pub(super) fn call_method(&mut self, call: Call, name: u32) -> Step {
        let name = self.name(name)?;
        self.for_each_shape(call.callee.plus(1), |this, shape| this.call_member(shape, name, call))?;
        self.call_member_generally(name, call)
    }

    /// Completes the instruction for each shape that a register may hold. It goes on where it is none of them.
    pub(super) fn for_each_shape(
        &mut self,
        register: Reg,
        mut then: impl FnMut(&mut Self, &'static Shape) -> Step,
    ) -> Step {
        if self.caution() == Caution::General {
            return Ok(());
        } else if let Some(shape) = self.get(register).shape() {
            then(self, shape)?;
            return Err(self.fall_through());
        }
        let shapes: Vec<_> = self.runtime.caches.cases(self.site()).into_iter().filter_map(Case::shape).collect();
        for (index, &shape) in shapes.iter().enumerate() {
            let record = self.narrowed(register, Tag::Record.set())?;
            let is_it = self.has_shape(record, shape);
            self.case(is_it, index + 1 == shapes.len(), |this| {
                this.learn(record, Real { shape: Some(shape), ..record });
                then(this, shape)
            })?;
        }
        Ok(())
    }

    fn call_member(&mut self, shape: &'static Shape, name: &'static Name, call: Call) -> Step {
        let receiver = call.callee.plus(1);
        if let Some(class) = shape.class() {
            self.call_remembered(class, name, call)?;
        } else if let Some(method) = shape.instance_of().and_then(|of| of.method(name.key)) {
            let method = self.rely_on(method);
            self.finish(call.callee, method, &[])?;
            return self.call(call);
        }
        // An instance may yet gain a method that hides its field.
        let is_field_call = matches!(shape.kind, ShapeKind::Structure) && call.in_out & 1 == 0;
        let Some(index) = shape.slot_of(name.key).filter(|_| is_field_call) else {
            return self.call_member_generally(name, call);
        };
        let field = self.part(receiver, index, EVERY)?;
        self.finish(receiver, field, &[])?;
        // The receiver is gone, so nothing from here to the callee's first instruction may be a guard.
        let call = Call { callee: receiver, count: call.count - 1, in_out: call.in_out >> 1, ..call };
        match self.function_in(receiver).filter(|function| function.is_bytecode()) {
            Some(function) => self.call_function(function, call),
            None => self.call_generally(call, service!(services::call)),
        }
    }

    fn call_member_generally(&mut self, name: &'static Name, call: Call) -> Step {
        self.load_constant(call.callee, &Value::size(std::ptr::from_ref(name) as usize))?;
        self.call_generally(call, service!(services::call_member))
    }

    /// Inlines the method behind an arithmetic operator. It goes on where the general operation must serve.
    pub(super) fn operator_method(
        &mut self,
        special: Option<Special>,
        to: Reg,
        left: Reg,
        right: Option<Operand>,
    ) -> Step {
        let (callee, count) = (Reg(self.state.registers.len()), 1 + usize::from(right.is_some()));
        self.for_each_special(special, left, count, |this, method, profile| {
            let right = right.map(|right| this.lent_operand(right));
            let values = [method.into(), this.lent(left)].into_iter().chain(right);
            this.state.registers.extend(values);
            this.inline_above(profile, Call { to, callee, count, in_out: 0 }, callee.0)
        })
    }

    /// As `operator_method`, for an ordering of two registers that hold instances of one Type.
    pub(super) fn less_method(&mut self, operator: Operator, operands: [Reg; 2]) -> Step {
        let is_swapped = matches!(operator, Operator::Greater | Operator::LessOrEqual);
        let [receiver, other] = if is_swapped { [operands[1], operands[0]] } else { operands };
        self.for_each_special(Some(Special::Less), receiver, 2, |this, method, profile| {
            let is_negated = matches!(operator, Operator::LessOrEqual | Operator::GreaterOrEqual);
            this.inline_test(profile, [method.into(), this.lent(receiver), this.lent(other)], is_negated, &operands)?;
            let holds = this.compare_generally(operator, operands[0], Operand::Register(operands[1]))?;
            this.jump_if(holds, &operands)
        })
    }

    /// As `for_each_shape`, if every shape has such a method and it can be inlined.
    fn for_each_special(
        &mut self,
        special: Option<Special>,
        receiver: Reg,
        count: usize,
        mut then: impl FnMut(&mut Self, Real, &'static Profile) -> Step,
    ) -> Step {
        let inlinable = |this: &Self, shape: &Shape| {
            let method = shape.instance_of()?.special(special?)?;
            let function =
                method.get().as_function().filter(|it| it.is_bytecode() && it.signature.accepts(count, 0))?;
            let (profile, base) = (Profile::of(this.runtime, function), Reg(this.state.registers.len()));
            this.should_inline(profile, base, &[receiver]).then_some((method, profile))
        };
        let seen = self.runtime.caches.cases(self.site()).into_iter().filter_map(Case::shape).collect();
        let shapes = self.get(receiver).shape().map_or(seen, |shape| vec![shape]);
        let Some(found) = shapes.iter().map(|shape| inlinable(self, shape)).collect::<Option<Vec<_>>>() else {
            return Ok(());
        };
        self.for_each_shape(receiver, |this, shape| {
            let (method, profile) = found[shapes.iter().position(|it| *it == shape).unwrap_or_default()];
            let method = this.rely_on(method);
            then(this, method, profile)
        })
    }

    /// The present value of a method, guarded against `Set Method`.
    fn rely_on(&mut self, method: &'static Method) -> Real {
        let value = method.get();
        if value.is_counted() {
            // Its address must never be another closure's.
            self.runtime.constants.keep(value.clone());
        }
        let (constant, cell) = (self.constant(&value), self.address(method.address()));
        let present = self.load(cell, BITS_OFFSET, Width::Full, Class::CALLEES);
        let is_unchanged = self.test(Test::Equal, present, constant.bits);
        self.guard(is_unchanged);
        constant
    }
}
