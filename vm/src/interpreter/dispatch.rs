//! The dispatch loop: one `match`, with its state in locals and its slow paths out of line.
//!
//! `step` is compiled twice. The narrow form is inlined into the loop, and the wide one stands apart. A sampled VM
//! has a loop of its own.

use std::hint::cold_path;

use argot_syntax::ast::{BuiltinId, Operator};

use super::slow::{self, FieldSite};
use super::{Case, Site, Window, warm_call};
use crate::builtins::{self, collections};
use crate::bytecode::{Instruction, Op, Operand, Register};
use crate::native;
use crate::operations::items::Part;
use crate::operations::{arithmetic, compare, condition};
use crate::runtime::{Fault, Function, Outcome, Runtime};
use crate::value::shape::Shape;
use crate::value::{Tag, Value};

/// Runs from the top frame. After an error, that frame's `resume` is just past the failing instruction.
pub fn run(runtime: &Runtime) -> Outcome {
    run_noting(runtime, |_| {})
}

/// As `run`, and tells the address of each instruction before it runs.
#[inline(always)]
pub fn run_noting(runtime: &Runtime, note: impl Fn(*const u8)) -> Outcome {
    // SAFETY: the caller has pushed a frame.
    let frame = unsafe { &*runtime.stack.top() };
    let mut machine = Machine { runtime, window: frame.window, next: frame.resume, place: std::ptr::null_mut() };
    let stop = loop {
        note(machine.next);
        if let Err(stop) = machine.step::<false>() {
            break stop;
        }
    };
    match stop {
        None => Ok(machine.window.at(0).take()),
        Some(fault) => {
            machine.save();
            Err(fault)
        }
    }
}

#[derive(Clone, Copy)]
struct Machine<'a> {
    runtime: &'a Runtime,
    window: Window,
    /// The next instruction. While one runs, this is already past it.
    next: *const u8,
    /// What the chain of a place has reached.
    place: *mut Value,
}

/// `Err(None)` says that the first frame has returned, and left its result in register 0.
type Step = Result<(), Option<Fault>>;

#[inline(never)]
fn wide_step(mut machine: Machine<'_>) -> (Machine<'_>, Step) {
    let step = machine.step::<true>();
    (machine, step)
}

impl Machine<'_> {
    #[inline(always)]
    fn step<const WIDE: bool>(&mut self) -> Step {
        use Operator::*;
        let (runtime, window) = (self.runtime, self.window);
        let field = |name, site| FieldSite { window, name, site: window.site(site) };
        // SAFETY: the verifier puts a chain's later steps only after one that sets the place, and lets none of them
        // touch the root. So the place stays alive and unshared.
        let place = |machine: &Self| unsafe { &mut *machine.place };

        macro_rules! dispatch {
            ($($op:ident($($operand:pat),*) => $body:expr,)*) => {
                // SAFETY: the verifier has seen a valid opcode at every place that control can reach.
                match unsafe { self.next.cast::<Op>().read() } {
                    $(Op::$op => {
                        let [$($operand,)* ..] = self.decode::<{ Op::$op as usize }, WIDE>();
                        $body
                    })*
                }
            };
        }
        macro_rules! load {
            ($op:ident, $to:ident, $low:expr, $high:expr) => {
                window.set(
                    $to,
                    Instruction { op: Op::$op, operands: [$to, $low, $high, 0, 0, 0] }.loaded().unwrap_or_default(),
                )
            };
        }
        let int = |word: u32| Right::Constant(Value::int((word as i32).into()));
        let float =
            |low: u32, high: u32| Right::Constant(Value::float(f64::from_bits(u64::from(high) << 32 | u64::from(low))));

        dispatch! {
            Wide() => {
                let step;
                (*self, step) = seldom(wide_step(*self));
                step?
            },
            Copy(to, from) => window.set(to, window.get(from).clone()),
            Move(to, from) => window.set(to, window.at(from).take()),
            Clear(register) => drop(window.at(register).take()),
            LoadNull(to) => load!(LoadNull, to, 0, 0),
            LoadBool(to, flag) => load!(LoadBool, to, flag, 0),
            LoadSmall(to, low) => load!(LoadSmall, to, low, 0),
            LoadInt(to, low) => load!(LoadInt, to, low, 0),
            LoadLong(to, low, high) => load!(LoadLong, to, low, high),
            LoadFloat(to, low, high) => load!(LoadFloat, to, low, high),
            LoadBuiltin(to, id) => window.set(to, runtime.builtin(BuiltinId(id))),
            LoadCapture(to, index, site) => {
                let capture = window.get(0).as_closure().and_then(|closure| closure.slots().get(index as usize));
                self.result(to, capture.ok_or_else(|| window.malformed())?.clone(), site)
            },
            LoadString(to, text, site) => self.cached(to, site, |site| slow::load_string(runtime, window, text, site))?,
            LoadDefinition(to, id, site) => self.cached(to, site, |site| slow::load_definition(runtime, window, id, site))?,
            LoadImport(to, link, name, site) => {
                self.cached(to, site, |site| slow::load_import(runtime, window, link, name, site))?
            },
            CheckSet(register, name) => {
                if window.get(register).tag() == Tag::Unset {
                    Err(slow::unset(window, name))?;
                }
            },
            CheckCallback(array, callback, id) => {
                collections::callback_items(builtins::get(BuiltinId(id)).name, window.get(array), window.get(callback))?;
            },

            Negate(to, from) => match arithmetic::quick_negate(window.get(from)) {
                Some(result) => window.set(to, result),
                None => window.set(to, seldom(slow::negate(runtime, self.next, window.own(from)))?),
            },
            Add(to, a, b) => self.arithmetic(Add, to, a, Right::Register(b))?,
            Subtract(to, a, b) => self.arithmetic(Subtract, to, a, Right::Register(b))?,
            Multiply(to, a, b) => self.arithmetic(Multiply, to, a, Right::Register(b))?,
            Divide(to, a, b) => self.arithmetic(Divide, to, a, Right::Register(b))?,
            Remainder(to, a, b) => self.arithmetic(Remainder, to, a, Right::Register(b))?,
            Power(to, a, b) => self.arithmetic(Power, to, a, Right::Register(b))?,
            AddSmall(to, a, b) => self.arithmetic(Add, to, a, int(b))?,
            SubtractSmall(to, a, b) => self.arithmetic(Subtract, to, a, int(b))?,
            MultiplySmall(to, a, b) => self.arithmetic(Multiply, to, a, int(b))?,
            RemainderInt(to, a, b) => self.arithmetic(Remainder, to, a, int(b))?,
            AddFloat(to, a, low, high) => self.arithmetic(Add, to, a, float(low, high))?,
            SubtractFloat(to, a, low, high) => self.arithmetic(Subtract, to, a, float(low, high))?,
            MultiplyFloat(to, a, low, high) => self.arithmetic(Multiply, to, a, float(low, high))?,
            DivideFloat(to, a, low, high) => self.arithmetic(Divide, to, a, float(low, high))?,
            Increment(register) => {
                self.arithmetic(Add, register, register, int(1))?;
                // SAFETY: an instruction that falls through is followed by another.
                let following = unsafe { *self.next };
                if following == Op::JumpLess as u8 {
                    let [a, b, flag, target, ..] = self.decode::<{ Op::JumpLess as usize }, false>();
                    self.compare(Less, a, Right::Register(b), flag, target)?;
                } else if following == Op::JumpLessSmall as u8 {
                    let [a, b, flag, target, ..] = self.decode::<{ Op::JumpLessSmall as usize }, false>();
                    self.compare(Less, a, int(b), flag, target)?;
                }
            },

            Jump(target) => self.go(target)?,
            JumpIf(register, flag, target) => self.jump(condition(window.get(register))?, flag, target)?,
            JumpNull(register, flag, target) => {
                let is_null = window.get(register).tag() == Tag::Null;
                window.release(register);
                self.jump(is_null, flag, target)?
            },
            JumpSet(register, flag, target) => self.jump(window.get(register).tag() != Tag::Unset, flag, target)?,
            JumpMore(pair, flag, target) => match window.get(pair).array_length() {
                Some(length) => self.jump((window.get(pair + 1).bits() as usize) < length, flag, target)?,
                None => self.jump(seldom(slow::seek(runtime, window, self.next, pair))?, flag, target)?,
            },
            JumpLess(a, b, flag, target) => self.compare(Less, a, Right::Register(b), flag, target)?,
            JumpLessOrEqual(a, b, flag, target) => self.compare(LessOrEqual, a, Right::Register(b), flag, target)?,
            JumpGreater(a, b, flag, target) => self.compare(Greater, a, Right::Register(b), flag, target)?,
            JumpGreaterOrEqual(a, b, flag, target) => self.compare(GreaterOrEqual, a, Right::Register(b), flag, target)?,
            JumpEqual(a, b, flag, target) => self.compare(Equal, a, Right::Register(b), flag, target)?,
            JumpLessSmall(a, b, flag, target) => self.compare(Less, a, int(b), flag, target)?,
            JumpLessOrEqualSmall(a, b, flag, target) => self.compare(LessOrEqual, a, int(b), flag, target)?,
            JumpGreaterSmall(a, b, flag, target) => self.compare(Greater, a, int(b), flag, target)?,
            JumpGreaterOrEqualSmall(a, b, flag, target) => self.compare(GreaterOrEqual, a, int(b), flag, target)?,
            JumpEqualSmall(a, b, flag, target) => self.compare(Equal, a, int(b), flag, target)?,
            Item(to, pair, part, site) => {
                let (walked, position) = (window.get(pair), window.get(pair + 1).bits() as usize);
                window.site(site).note_operand(walked.tag());
                let item = if part != Part::Key as u32 && let Some(item) = walked.item(position) {
                    item
                } else {
                    seldom(slow::item(runtime, walked, position, part))?
                };
                window.set(pair + 1, Value::size(position.wrapping_add(usize::from(part != Part::Key as u32))));
                self.result(to, item, site)
            },

            NewArray(to, first, count) => window.set(to, slow::new_array(window.range(first, count))?),
            NewRecord(to, first, count, names, site) => {
                self.record(to, first, count, site, |site| slow::record_shape(runtime, window, names, count, site))?
            },
            NewClosure(to, first, count, id, site) => {
                self.record(to, first, count, site, |site| slow::closure_shape(runtime, window, id, count, site))?
            },
            GetField(to, from, name, site) => {
                let base = window.get(from);
                let value = match field(name, site).cached(base).zip(base.as_record()) {
                    // SAFETY: the slot is one of the shape's.
                    Some((slot, record)) => unsafe { record.slots().get_unchecked(slot).clone() },
                    None => seldom(field(name, site).get(runtime, base))?,
                };
                window.release(from);
                self.result(to, value, site)
            },
            GetIndex(to, from, index, site) => {
                let (base, position) = (window.get(from), window.get(index));
                window.site(site).note_operand(base.tag());
                let value = match position.as_int().and_then(|at| base.item(at as usize)) {
                    Some(value) => value,
                    None => seldom(slow::get_index(runtime, base, position))?,
                };
                window.release(from);
                self.result(to, value, site)
            },
            SetField(root, name, from, site) => field(name, site).store(runtime, window.at(root), window.own(from))?,
            SetIndex(root, index, from, site) => self.store_index(window.at(root), index, from, site)?,
            Append(root, from, site) => self.append(window.at(root), from, site)?,

            Place(root) => self.place = window.at(root),
            EnterField(name, site) => {
                self.place = field(name, site).enter(runtime, place(self))?;
                window.site(site).note_result(place(self).tag())
            },
            EnterIndex(index, site) => {
                window.site(site).note_change(place(self));
                self.place = match window.get(index).as_int().and_then(|at| place(self).own_item(at as usize)) {
                    Some(item) => item,
                    None => seldom(slow::enter_index(runtime, place(self), window.get(index)))?,
                };
                window.site(site).note_result(place(self).tag())
            },
            StoreField(name, from, site) => field(name, site).store(runtime, place(self), window.own(from))?,
            StoreIndex(index, from, site) => self.store_index(place(self), index, from, site)?,
            UpdateField(name, from, operator, site) => {
                let (target, operator) = (field(name, site).enter(runtime, place(self))?, Operator::ALL[operator as usize]);
                window.site(site).note_result(target.tag());
                match arithmetic::quick(operator, target, window.get(from)) {
                    Some(result) => target.set(result),
                    None => seldom(slow::update(runtime, operator, target, window.own(from)))?,
                }
            },
            UpdateIndex(index, from, operator, site) => {
                let (base, index, site) = (place(self), window.get(index).clone(), window.site(site));
                site.note_change(base);
                slow::update_index(runtime, Operator::ALL[operator as usize], base, &index, window.own(from), site)?
            },
            AppendPlace(from, site) => self.append(place(self), from, site)?,
            TakePlace(to, site) => {
                let value = if place(self).is_counted() { std::mem::replace(place(self), Value::NULL) } else { place(self).clone() };
                self.result(to, value, site)
            },
            CopyPlace(to, site) => self.result(to, place(self).clone(), site),
            ChangePlace(to, first, count, id, site) => {
                window.site(site).note_change(place(self));
                let result = builtins::get(BuiltinId(id)).change(runtime, place(self), window.range(first, count))?;
                slow::release_arguments(window.range(first, count), 0);
                self.result(to, result, site)
            },

            Builtin1(to, a, id, site) => self.builtin(to, [a], id, site)?,
            Builtin2(to, a, b, id, site) => self.builtin(to, [a, b], id, site)?,
            Builtin3(to, a, b, c, id, site) => self.builtin(to, [a, b, c], id, site)?,
            Call(to, first, count, in_out, site) => {
                let callee = window.get(first - 1);
                let function = match (window.site(site).case.get(), callee.as_function()) {
                    (Case::Function(known), Some(function)) if std::ptr::eq(known, function) => Some(known).filter(|it| it.is_bytecode()),
                    (Case::Type(known), _) if callee.as_type().is_some_and(|of| std::ptr::eq(known, of)) => None,
                    _ => seldom(slow::link_call(runtime, callee, count, in_out, window.site(site))),
                };
                self.call(function, [to, first, count, in_out, site])?
            },
            CallDefinition(to, first, count, in_out, id, site) => {
                let function = match window.site(site).case.get() {
                    Case::Function(known) => Some(known),
                    _ => {
                        window.set(first - 1, Value::function(seldom(slow::definition(window, id))?));
                        slow::link_call(runtime, window.get(first - 1), count, in_out, window.site(site))
                    }
                };
                self.call(function, [to, first, count, in_out, site])?
            },
            CallMethod(to, first, count, in_out, name, site) => {
                let receiver = window.get(first);
                let method = match window.site(site).case.get() {
                    Case::Method(shape, method) if receiver.as_record().is_some_and(|it| it.shape() == shape) => Some(method.get()),
                    _ => seldom(field(name, site).method(runtime, receiver))?,
                };
                if let Some(method) = method {
                    let function = method.as_function().filter(|it| it.is_bytecode() && it.signature.accepts(count as usize, in_out));
                    window.set(first - 1, method);
                    self.call(function, [to, first, count, in_out, site])?
                } else {
                    let result = field(name, site).call_member(runtime, window.range(first, count), in_out);
                    slow::release_arguments(window.range(first, count), in_out);
                    self.result(to, result?, site)
                }
            },
            Return(from) => self.leave(from)?,
            Catch(to, first_cleared) => window.set(to, slow::catch(runtime, window, first_cleared)?),
            Rethrow() => Err(slow::pending(runtime, window))?,
        }
        Ok(())
    }

    /// Reads the operands of the next instruction, and moves past it. A target then counts from its end.
    #[inline(always)]
    fn decode<const OP: usize, const WIDE: bool>(&mut self) -> [u32; Op::MAX_OPERANDS] {
        let start = self.next;
        self.next = start.wrapping_add(const { Op::ALL[OP].size(WIDE) });
        macro_rules! operands {
            ($($index:literal)*) => { [$(operand::<OP, WIDE, $index>(start)),*] };
        }
        operands!(0 1 2 3 4 5)
    }

    /// Records where the running frame goes on.
    #[inline(always)]
    fn save(&self) {
        // SAFETY: a frame is running.
        unsafe { (*self.runtime.stack.top()).resume = self.next };
    }

    #[inline(always)]
    fn load_top_frame(&mut self) {
        // SAFETY: a frame is running.
        let frame = unsafe { &*self.runtime.stack.top() };
        (self.window, self.next) = (frame.window, frame.resume);
    }

    #[inline(always)]
    fn result(&self, to: Register, value: Value, site: u32) {
        self.window.site(site).note_result(value.tag());
        self.window.set(to, value);
    }

    #[inline(always)]
    fn cached(&self, to: Register, site: u32, load: impl FnOnce(&Site) -> Outcome) -> Outcome<()> {
        let site = self.window.site(site);
        self.window.set(to, if let Case::Value(value) = site.case.get() { value.clone() } else { seldom(load(site))? });
        Ok(())
    }

    #[inline(always)]
    fn record(
        &self,
        to: Register,
        first: Register,
        count: u32,
        site: u32,
        find: impl FnOnce(&Site) -> Outcome<&'static Shape>,
    ) -> Outcome<()> {
        let site = self.window.site(site);
        let shape = if let Case::Shape(shape) = site.case.get() { shape } else { seldom(find(site))? };
        self.window.set(to, Value::record(shape, self.window.range(first, count).iter_mut().map(Value::take))?);
        Ok(())
    }

    #[inline(always)]
    fn arithmetic(&self, operator: Operator, to: Register, left: Register, right: Right) -> Outcome<()> {
        let window = self.window;
        match arithmetic::quick(operator, window.get(left), right.get(window)) {
            Some(result) => {
                window.set(to, result);
                Ok(())
            }
            None => {
                seldom(slow::arithmetic(self.runtime, window, self.next, operator, [to, left], right.own(window, left)))
            }
        }
    }

    #[inline(always)]
    fn compare(&mut self, operator: Operator, left: Register, right: Right, flag: u32, target: u32) -> Outcome<()> {
        let window = self.window;
        match compare::quickest(operator, window.get(left), right.get(window)) {
            Some(result) => self.jump(result, flag, target),
            None => {
                cold_path();
                let right = right.own(window, left);
                self.jump(slow::compare(self.runtime, self.next, operator, window.own(left), right)?, flag, target)
            }
        }
    }

    #[inline(always)]
    fn jump(&mut self, test: bool, flag: u32, target: u32) -> Outcome<()> {
        self.runtime.stack.branches.note(self.next, test);
        if u32::from(test) == flag { self.go(target) } else { Ok(()) }
    }

    /// A jump back counts toward the function's heat, and may go on in native code.
    #[inline(always)]
    fn go(&mut self, target: u32) -> Outcome<()> {
        let heat = &self.window.function.heat;
        self.next = self.next.wrapping_offset(target as i32 as isize);
        if (target as i32) < 0 {
            heat.set(heat.get() - 1);
            if heat.get() < 0 {
                cold_path();
                self.save();
                let outcome = native::at_loop(self.runtime, self.window, self.next);
                self.load_top_frame();
                return outcome;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn store_index(&self, base: &mut Value, index: Register, from: Register, site: u32) -> Outcome<()> {
        let (index, site) = (self.window.get(index).clone(), self.window.site(site));
        let value = self.window.own(from);
        site.note_change(base);
        match base.array_length().zip(index.as_int()) {
            Some((length, at)) if (at as usize) < length && base.can_hold(&value) => base.set_item(at as usize, value),
            _ => seldom(slow::store_index(self.runtime, base, &index, value, site)),
        }
    }

    #[inline(always)]
    fn append(&self, array: &mut Value, from: Register, site: u32) -> Outcome<()> {
        slow::append(array, self.window.own(from), self.window.site(site))
    }

    #[inline(always)]
    fn builtin<const N: usize>(&self, to: Register, registers: [Register; N], id: u32, site: u32) -> Outcome<()> {
        let window = self.window;
        // SAFETY: the built-in only reads its arguments, and nothing that it calls can reach this frame. The copies
        // have the layout of values.
        let result = unsafe {
            let copies = registers.map(|register| window.get(register).alias());
            window.site(site).note_operand(copies[0].tag());
            builtins::ALL.get_unchecked(id as usize).read(self.runtime, &*copies.as_ptr().cast::<[Value; N]>())?
        };
        registers.into_iter().for_each(|register| window.release(register));
        self.result(to, result, site);
        Ok(())
    }

    /// Enters a bytecode function. Without one, it calls whatever the callee's register holds.
    #[inline(always)]
    fn call(&mut self, function: Option<&'static Function>, [to, first, count, in_out, site]: [u32; 5]) -> Outcome<()> {
        let (runtime, caller) = (self.runtime, self.window);
        let Some(function) = function else {
            let result = slow::call_outside(runtime, caller.at(first - 1).take(), caller.range(first, count), in_out)?;
            self.result(to, result, site);
            return Ok(());
        };
        let callee = Window { function, registers: caller.at(first - 1) };
        self.save();
        runtime.stack.push(callee, caller.at(to), caller.site(site))?;
        (count..function.signature.parameters).for_each(|missing| drop(callee.at(missing + 1).take()));
        match warm_call(runtime, callee) {
            Some(result) => self.result(to, result?, site),
            None => (self.window, self.next) = (callee, function.code.bytes.as_ptr()),
        }
        Ok(())
    }

    #[inline(always)]
    fn leave(&mut self, from: Register) -> Step {
        let (stack, window) = (&self.runtime.stack, self.window);
        let value =
            if window.function.signature.in_out == 0 { window.at(from).take() } else { window.get(from).clone() };
        // SAFETY: a frame is running. Its result register and site are its caller's, unless the register is null.
        unsafe {
            let (result, site) = ((*stack.top()).result, (*stack.top()).site);
            stack.pop(window);
            if result.is_null() {
                window.set(0, value);
                return Err(None);
            }
            (*site).note_result(value.tag());
            (*result).set(value);
        }
        self.load_top_frame();
        Ok(())
    }
}

/// Marks the result of a slow path, so that the fast one runs straight on and keeps the machine's registers.
#[inline(always)]
fn seldom<T>(result: T) -> T {
    cold_path();
    result
}

enum Right {
    Register(Register),
    Constant(Value),
}

impl Right {
    #[inline(always)]
    fn get(&self, window: Window) -> &Value {
        match self {
            Right::Register(register) => window.get(*register),
            Right::Constant(value) => value,
        }
    }

    #[inline(always)]
    fn own(self, window: Window, left: Register) -> Value {
        match self {
            Right::Register(register) if register == left => window.get(register).clone(),
            Right::Register(register) => window.own(register),
            Right::Constant(value) => value,
        }
    }
}

#[inline(always)]
fn operand<const OP: usize, const WIDE: bool, const INDEX: usize>(start: *const u8) -> u32 {
    let Some((kind, offset)) = (const {
        let op = Op::ALL[OP];
        if INDEX < op.operands().len() { Some((op.operands()[INDEX], op.offset(INDEX, WIDE))) } else { None }
    }) else {
        return 0;
    };
    // SAFETY: the verifier has decoded this instruction, so all of its bytes are there.
    let value = unsafe {
        match (start.add(offset), kind.width(WIDE)) {
            (at, 1) => at.read().into(),
            (at, 2) if kind.is_signed() => i16::from_le_bytes(at.cast::<[u8; 2]>().read()) as u32,
            (at, 2) => u16::from_le_bytes(at.cast::<[u8; 2]>().read()).into(),
            (at, _) => u32::from_le_bytes(at.cast::<[u8; 4]>().read()),
        }
    };
    if matches!(kind, Operand::Target) {
        value.wrapping_sub(const { Op::ALL[OP].size(WIDE) as u32 + WIDE as u32 })
    } else {
        value
    }
}
