//! What instructions do off their fast paths: fill inline caches, record feedback, and call the shared operations.
//!
//! These are kept out of line so that the dispatch loop keeps its state in machine registers.

use argot_syntax::ast::{FuncId, LinkId, Operator};

use super::{Case, Site, Window};
use crate::builtins::collections;
use crate::bytecode::Register;
use crate::graph::{self, Object};
use crate::operations::fields::{self, Field, Member};
use crate::operations::items::{self, Part};
use crate::operations::{arithmetic, compare};
use crate::runtime::{Body, Fault, Function, Outcome, Runtime, Script};
use crate::value::shape::Shape;
use crate::value::{Tag, Value};

/// An instruction that names a field.
#[derive(Clone, Copy)]
pub struct FieldSite {
    pub window: Window,
    pub name: u32,
    pub site: &'static Site,
}

impl FieldSite {
    /// The slot of the field, if the value has the shape that was seen last.
    #[inline(always)]
    pub fn cached(self, base: &Value) -> Option<usize> {
        match self.site.case.get() {
            Case::Field(shape, slot) if base.as_record()?.shape() == shape => Some(slot),
            _ => None,
        }
    }

    #[inline(never)]
    pub fn get(self, runtime: &Runtime, base: &Value) -> Outcome {
        if let Some(object) = base.as_object() {
            return object.read(self.given(runtime, object)?);
        }
        match (self.slot(runtime, base)?, base.as_record()) {
            (Ok(slot), Some(record)) => Ok(record.slots()[slot].clone()),
            (field, _) => fields::read(base, field.err().ok_or_else(|| self.window.malformed())?),
        }
    }

    #[inline(always)]
    pub fn enter<'a>(self, runtime: &Runtime, base: &'a mut Value) -> Outcome<&'a mut Value> {
        match self.cached(base) {
            // SAFETY: the slot is one of the shape's.
            Some(slot) if !base.is_shared() => Ok(unsafe { base.slots_mut()?.get_unchecked_mut(slot) }),
            _ => self.enter_slowly(runtime, base),
        }
    }

    #[inline(always)]
    pub fn store(self, runtime: &Runtime, base: &mut Value, value: Value) -> Outcome<()> {
        match self.cached(base) {
            Some(_) => self.enter(runtime, base).map(|slot| slot.set(value)),
            None => self.store_slowly(runtime, base, value),
        }
    }

    #[inline(never)]
    fn enter_slowly<'a>(self, runtime: &Runtime, base: &'a mut Value) -> Outcome<&'a mut Value> {
        self.site.note_change(base);
        match self.slot(runtime, base)? {
            Ok(slot) => Ok(&mut base.slots_mut()?[slot]),
            Err(field) => fields::enter(base, field),
        }
    }

    #[inline(never)]
    fn store_slowly(self, runtime: &Runtime, base: &mut Value, value: Value) -> Outcome<()> {
        self.site.note_change(base);
        match self.slot(runtime, base)? {
            Ok(slot) => base.slots_mut().map(|slots| slots[slot].set(value)),
            Err(field) => fields::store(runtime, base, field, value),
        }
    }

    /// The field of an object, which is then cached.
    fn given(self, runtime: &Runtime, object: Object) -> Outcome<&'static graph::Member> {
        let (shape, latest) = (object.of().shape(), self.site.case.get());
        let known = if latest.shape() == Some(shape) {
            Some(latest)
        } else {
            runtime.caches.recall(self.site, shape.address())
        };
        if let Some(Case::Given(_, field)) = known {
            return Ok(field);
        }
        let name = runtime.shapes.name(self.window.text(self.name)?)?;
        let field = object.field(Field::named(name)).inspect_err(|_| self.site.note_irregular())?;
        runtime.caches.remember(self.site, Case::Given(shape, field));
        Ok(field)
    }

    /// The slot of the field, which is then cached; or else the field, for the general operation.
    fn slot(self, runtime: &Runtime, base: &Value) -> Outcome<Result<usize, Field<'static>>> {
        let shape = base.as_record().map(|record| record.shape());
        if let Some(Case::Field(_, slot)) = shape.and_then(|shape| runtime.caches.recall(self.site, shape.address())) {
            return Ok(Ok(slot));
        }
        let spelling = self.window.text(self.name)?;
        // A field is usually spelled as it was when it was added, and then its name need not be looked up.
        let (shape, slot) = match shape.and_then(|shape| Some((shape, shape.slot_spelled(spelling)?))) {
            Some(found) => found,
            None => {
                let added = shape.and_then(|shape| shape.wider_by(spelling));
                let name = added.map_or_else(|| runtime.shapes.name(spelling), |(_, name)| Ok(name))?;
                let Some(found) = shape.and_then(|shape| Some((shape, shape.slot_of(name.key)?))) else {
                    self.site.note_irregular();
                    return Ok(Err(Field::named(name)));
                };
                found
            }
        };
        runtime.caches.remember(self.site, Case::Field(shape, slot));
        Ok(Ok(slot))
    }

    /// The method that `receiver.name(...)` calls, unless it calls a field.
    #[inline(never)]
    pub fn method(self, runtime: &Runtime, receiver: &Value) -> Outcome<Option<Value>> {
        let shape = receiver.as_record().map(|record| record.shape());
        if let Some(Case::Method(_, method)) = shape.and_then(|shape| runtime.caches.recall(self.site, shape.address()))
        {
            return Ok(Some(method.get()));
        }
        let name = runtime.shapes.name(self.window.text(self.name)?)?;
        let member = fields::member(receiver, name).inspect_err(|_| self.site.note_irregular())?;
        let (case, method) = match member {
            Member::Method(method) => (shape.map(|shape| Case::Method(shape, method)), Some(method.get())),
            Member::Builtin(_) => (None, None),
            Member::Field(_) => (shape.and_then(|shape| Some(Case::Field(shape, shape.slot_of(name.key)?))), None),
        };
        case.map_or_else(|| self.site.note_irregular(), |case| runtime.caches.remember(self.site, case));
        Ok(method)
    }

    #[inline(never)]
    pub fn call_member(self, runtime: &Runtime, arguments: &mut [Value], in_out: u32) -> Outcome {
        fields::call_member(runtime, runtime.shapes.name(self.window.text(self.name)?)?, arguments, in_out)
    }
}

#[inline(never)]
pub fn load_string(runtime: &Runtime, window: Window, text: u32, site: &Site) -> Outcome {
    Ok(cache(runtime, site, Value::string(window.text(text)?)?))
}

#[inline(never)]
pub fn load_definition(runtime: &Runtime, window: Window, id: u32, site: &Site) -> Outcome {
    Ok(cache(runtime, site, definition(window, id)?.definition_value(runtime)?))
}

#[inline(never)]
pub fn load_import(runtime: &Runtime, window: Window, link: u32, name: u32, site: &Site) -> Outcome {
    let function = script(window)?.link(LinkId(link))?.definition(window.text(name)?)?;
    Ok(cache(runtime, site, without_captures(window, function)?.definition_value(runtime)?))
}

/// A function of this script that needs no closure.
#[inline(never)]
pub fn definition(window: Window, id: u32) -> Outcome<&'static Function> {
    without_captures(window, script(window)?.function(FuncId(id))?)
}

#[inline(never)]
pub fn record_shape(runtime: &Runtime, window: Window, names: u32, count: u32, site: &Site) -> Outcome<&'static Shape> {
    cache_shape(window, runtime.shapes.of_names(window.text(names)?.split_terminator(','))?, count, site)
}

#[inline(never)]
pub fn closure_shape(runtime: &Runtime, window: Window, id: u32, count: u32, site: &Site) -> Outcome<&'static Shape> {
    let function = script(window)?.function(FuncId(id))?;
    cache_shape(window, function.closure_shape(runtime, function.code.captures as usize), count, site)
}

#[inline(never)]
pub fn new_array(items: &mut [Value]) -> Outcome {
    Value::array(items.iter_mut().map(Value::take))
}

#[cold]
pub fn unset(window: Window, name: u32) -> Fault {
    window.text(name).map_or_else(|fault| fault, Fault::unset)
}

/// Arithmetic on anything but plain numbers. `end` is the address after the instruction.
#[inline(never)]
pub fn arithmetic(
    runtime: &Runtime,
    window: Window,
    end: *const u8,
    operator: Operator,
    [to, left]: [Register; 2],
    right: Value,
) -> Outcome<()> {
    let site = note_operator(runtime, end, window.get(left));
    if to == left {
        arithmetic::update(runtime, operator, window.at(to), &right)?;
    } else if left >= window.function.code.first_temporary {
        arithmetic::update(runtime, operator, window.at(left), &right)?;
        window.set(to, window.at(left).take());
    } else {
        window.set(to, arithmetic::apply(runtime, operator, window.get(left), &right)?);
    }
    site.inspect(|site| site.note_result(window.get(to).tag()));
    Ok(())
}

#[inline(never)]
pub fn negate(runtime: &Runtime, end: *const u8, operand: Value) -> Outcome {
    let site = note_operator(runtime, end, &operand);
    arithmetic::negate(runtime, &operand).inspect(|result| _ = site.inspect(|site| site.note_result(result.tag())))
}

#[inline(never)]
pub fn compare(runtime: &Runtime, end: *const u8, operator: Operator, left: Value, right: Value) -> Outcome<bool> {
    if let (Operator::Equal, Some(a), Some(b)) = (operator, left.as_text(), right.as_text()) {
        return Ok(a.equals(b));
    } else if operator != Operator::Equal && left.as_number().is_none() {
        note_operator(runtime, end, &left);
    }
    compare::test(runtime, operator, &left, &right)
}

/// `place op= right`, on anything but plain numbers.
#[inline(never)]
pub fn update(runtime: &Runtime, operator: Operator, target: &mut Value, right: Value) -> Outcome<()> {
    arithmetic::update(runtime, operator, target, &right)
}

#[inline(never)]
pub fn update_index(
    runtime: &Runtime,
    operator: Operator,
    base: &mut Value,
    index: &Value,
    right: Value,
    site: &Site,
) -> Outcome<()> {
    let before = base.tag();
    if let Some(at) = index.as_int().map(|at| at as usize)
        && let Some(result) = base.item(at).and_then(|item| arithmetic::quick(operator, &item, &right))
        && base.can_hold(&result)
    {
        site.note_result(result.tag());
        return base.set_item(at, result);
    }
    site.note_result(items::update(runtime, operator, base, index, &right)?);
    note_new_kind(site, before, base);
    Ok(())
}

#[inline(never)]
pub fn get_index(runtime: &Runtime, base: &Value, index: &Value) -> Outcome {
    match base.as_map().map(|map| map.get(index)) {
        Some(Ok(Some(value))) => Ok(value.clone()),
        None if let Some(c) = base.as_text().and_then(|text| text.char_at(index.as_int()? as usize)) => {
            runtime.character(c)
        }
        _ => items::get(runtime, base, index),
    }
}

#[inline(never)]
pub fn store_index(runtime: &Runtime, base: &mut Value, index: &Value, value: Value, site: &Site) -> Outcome<()> {
    let before = base.tag();
    items::store(runtime, base, index, value)?;
    note_new_kind(site, before, base);
    Ok(())
}

/// The address of an item, or of the stack's copy of an unboxed one.
#[inline(never)]
pub fn enter_index(runtime: &Runtime, base: &mut Value, index: &Value) -> Outcome<*mut Value> {
    if base.tag() == Tag::Map
        && let Some(value) = base.map_mut()?.get_mut(index)?
    {
        return Ok(value);
    }
    let mut unboxed = Value::UNSET;
    let item = std::ptr::from_mut(items::enter(runtime, base, index, &mut unboxed)?);
    if unboxed.tag() == Tag::Unset {
        return Ok(item);
    }
    // SAFETY: `base` is an Array, so it is not the scratch value, and no other chain is under way.
    unsafe { runtime.stack.scratch.get().write(unboxed) };
    Ok(runtime.stack.scratch.get())
}

#[inline(never)]
pub fn append(array: &mut Value, item: Value, site: &Site) -> Outcome<()> {
    collections::append(array, item)?;
    site.note_operand(array.tag());
    Ok(())
}

/// Moves the position of `For Each` to its next item, and says whether there is one.
#[inline(never)]
pub fn seek(runtime: &Runtime, window: Window, end: *const u8, pair: Register) -> Outcome<bool> {
    note_operator(runtime, end, window.get(pair));
    let found = items::seek(window.get(pair), window.get(pair + 1).bits() as usize)?;
    found.inspect(|position| window.set(pair + 1, Value::size(*position)));
    Ok(found.is_some())
}

#[inline(never)]
pub fn item(runtime: &Runtime, walked: &Value, position: usize, part: u32) -> Outcome {
    Part::ALL[part as usize % Part::ALL.len()].at(runtime, walked, position)
}

/// Remembers what a call site calls. It gives the callee if that is bytecode and takes these arguments.
#[inline(never)]
pub fn link_call(runtime: &Runtime, callee: &Value, count: u32, in_out: u32, site: &Site) -> Option<&'static Function> {
    let function = callee.as_function().filter(|function| function.signature.accepts(count as usize, in_out));
    match function.map(Case::Function).or_else(|| callee.as_type().map(Case::Type)) {
        Some(case) => runtime.caches.remember(site, case),
        None => site.note_irregular(),
    }
    function.filter(|function| function.is_bytecode())
}

/// Calls a built-in or a Type, or raises the error of a call that does not fit.
#[inline(never)]
pub fn call_outside(runtime: &Runtime, callee: Value, arguments: &mut [Value], in_out: u32) -> Outcome {
    let result = runtime.call(&callee, arguments, in_out);
    release_arguments(arguments, in_out);
    result
}

pub fn release_arguments(arguments: &mut [Value], in_out: u32) {
    let is_in_out = |position: u32| in_out.checked_shr(position).is_some_and(|bits| bits & 1 == 1);
    (0..).zip(arguments).filter(|(position, _)| !is_in_out(*position)).for_each(|(_, argument)| drop(argument.take()));
}

#[inline(never)]
pub fn catch(runtime: &Runtime, window: Window, first_cleared: Register) -> Outcome {
    (first_cleared..window.function.code.registers).for_each(|register| drop(window.at(register).take()));
    pending(runtime, window).into_structure(runtime)
}

pub fn pending(runtime: &Runtime, window: Window) -> Fault {
    runtime.stack.pending.take().unwrap_or_else(|| window.malformed())
}

fn note_operator(runtime: &Runtime, end: *const u8, left: &Value) -> Option<&'static Site> {
    let site = runtime.native.is_enabled().then(|| runtime.caches.extra_site(end))?;
    site.note_operand(left.tag());
    left.as_record().inspect(|record| runtime.caches.remember(site, Case::Shape(record.shape())));
    Some(site)
}

fn note_new_kind(site: &Site, before: Tag, after: &Value) {
    if after.tag() != before {
        site.note_copy();
    }
}

fn cache(runtime: &Runtime, site: &Site, value: Value) -> Value {
    site.case.set(Case::Value(runtime.constants.keep(value.clone())));
    value
}

fn cache_shape(window: Window, shape: &'static Shape, count: u32, site: &Site) -> Outcome<&'static Shape> {
    if shape.slots != count as usize {
        return Err(window.malformed());
    }
    site.case.set(Case::Shape(shape));
    Ok(shape)
}

fn script(window: Window) -> Outcome<&'static Script> {
    if let Body::Bytecode(script) = window.function.body { Ok(script) } else { Err(window.malformed()) }
}

fn without_captures(window: Window, function: &'static Function) -> Outcome<&'static Function> {
    if function.code.captures == 0 { Ok(function) } else { Err(window.malformed()) }
}
