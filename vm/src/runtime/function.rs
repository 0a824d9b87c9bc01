//! What a VM knows of one function. It is made at the function's first use, and lives as long as the VM.

use std::cell::{Cell, OnceCell, RefCell};

use argot_syntax::ast::{self, FuncId};

use super::{Fault, Kind, Outcome, Runtime, Script};
use crate::builtins::Builtin;
use crate::bytecode::{Code, Notes};
use crate::graph::{self, Member};
use crate::interpreter::Site;
use crate::native::Profile;
use crate::value::Value;
use crate::value::shape::{Shape, ShapeKind};

pub struct Function {
    pub signature: Signature,
    /// Counts down at calls and loop steps. At zero the interpreter polls for signals and asks the native tier.
    pub heat: Cell<i32>,
    /// Empty unless the body is bytecode.
    pub code: Code<'static>,
    pub sites: &'static [Site],
    pub body: Body,
    pub id: FuncId,
    pub profile: OnceCell<Box<Profile>>,
    value: RefCell<Option<Value>>,
    closure_shape: OnceCell<&'static Shape>,
}

#[derive(Clone, Copy)]
pub enum Body {
    Bytecode(&'static Script),
    Tree(&'static Script, &'static crate::tree::Parsed),
    Builtin(&'static Builtin),
    /// A method of a Class. It runs the method's real body only if the result is not known.
    Remembered(&'static Member),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Signature {
    pub required: u32,
    pub parameters: u32,
    /// Bit `n` is set when parameter `n` is in-out.
    pub in_out: u32,
}

impl Signature {
    /// A Type takes a Structure of fields, or nothing.
    pub const CONSTRUCTOR: Signature = Signature { required: 0, parameters: 1, in_out: 0 };

    pub fn of(function: &ast::Function) -> Signature {
        let (required, parameters) = (function.required() as u32, function.parameters.len() as u32);
        Signature { required, parameters, in_out: function.in_out_mask() }
    }

    #[inline(always)]
    pub fn accepts(self, count: usize, in_out: u32) -> bool {
        count >= self.required as usize && count <= self.parameters as usize && in_out == self.in_out
    }

    #[inline(always)]
    pub fn check<'a>(self, name: impl FnOnce() -> &'a str, count: usize, in_out: u32) -> Outcome<()> {
        if self.accepts(count, in_out) { Ok(()) } else { Err(self.mismatch(name(), count, in_out)) }
    }

    #[cold]
    fn mismatch(self, name: &str, count: usize, in_out: u32) -> Fault {
        if !self.accepts(count, self.in_out) {
            let wanted = match (self.required, self.parameters) {
                (1, 1) => "1 argument".to_owned(),
                (least, u32::MAX) => format!("at least {least} arguments"),
                (least, most) if least == most => format!("{least} arguments"),
                (least, most) => format!("{least} to {most} arguments"),
            };
            return Fault::new(Kind::Arity, format!("`{name}` takes {wanted}, but was given {count}"));
        }
        let position = (in_out ^ self.in_out).trailing_zeros();
        let mend = if in_out >> position & 1 == 0 {
            "is in-out, so it needs `&`"
        } else {
            "is not in-out, so it takes no `&`"
        };
        Fault::new(Kind::Type, format!("argument {} of `{name}` {mend}", position + 1))
    }
}

impl Function {
    pub fn new(
        body: Body,
        id: FuncId,
        signature: Signature,
        code: Code<'static>,
        sites: &'static [Site],
        heat: i32,
    ) -> Self {
        let (profile, value, closure_shape) = Default::default();
        Function { signature, heat: Cell::new(heat), code, sites, body, id, profile, value, closure_shape }
    }

    pub fn script(&self) -> Option<&'static Script> {
        match self.body {
            Body::Bytecode(script) | Body::Tree(script, _) => Some(script),
            Body::Builtin(_) | Body::Remembered(_) => None,
        }
    }

    pub fn script_path(&self) -> &str {
        self.script().map_or("", |script| &script.path)
    }

    /// The name and lines of its bytecode, if they can be had.
    pub fn notes(&self) -> Option<Notes<'static>> {
        self.script()?.notes(self.id)
    }

    /// What messages and traces call the function.
    pub fn name(&self) -> &'static str {
        let name = match self.body {
            _ if self.script().is_some() && self.id == FuncId::MAIN => Some("main body"),
            Body::Bytecode(script) => script.notes(self.id).map(|notes| notes.name).filter(|name| !name.is_empty()),
            Body::Tree(_, tree) => tree.functions[self.id.0 as usize].name.map(|name| tree.names.spelling(name)),
            Body::Builtin(builtin) => Some(builtin.name),
            Body::Remembered(method) => Some(method.name.as_str()),
        };
        name.unwrap_or("Func")
    }

    #[inline(always)]
    pub fn is_bytecode(&self) -> bool {
        matches!(self.body, Body::Bytecode(_))
    }

    #[inline(always)]
    pub fn check_call(&self, count: usize, in_out: u32) -> Outcome<()> {
        self.signature.check(|| self.name(), count, in_out)
    }

    /// The identity of the function, as inline caches and native code hold it.
    #[inline(always)]
    pub fn address(&self) -> usize {
        std::ptr::from_ref(self) as usize
    }

    pub fn closure_shape(&'static self, runtime: &Runtime, captures: usize) -> &'static Shape {
        self.closure_shape.get_or_init(|| runtime.shapes.keep(Shape::with_slots(ShapeKind::Closure(self), captures)))
    }

    /// Whether it is a Const that has been computed.
    pub fn has_value(&self) -> bool {
        self.value.borrow().as_ref().is_some_and(|value| value.tag() != crate::value::Tag::Unset)
    }

    /// The value of the definition that this function is or computes.
    pub fn definition_value(&'static self, runtime: &Runtime) -> Outcome {
        let is_constant = match self.body {
            Body::Tree(_, tree) => tree.functions[self.id.0 as usize].is_constant,
            _ => self.code.is_constant,
        };
        if !is_constant {
            return Ok(Value::function(self));
        }
        // An unset value marks one that is being computed.
        match &mut *self.value.borrow_mut() {
            Some(value) if value.tag() != crate::value::Tag::Unset => return Ok(value.clone()),
            Some(_) => return Err(Fault::new(Kind::Value, format!("`{}` needs its own value", self.name()))),
            state => *state = Some(Value::UNSET),
        }
        let result = graph::for_constant(runtime, || crate::parallel::constant(runtime, self));
        if let Some(of) = result.as_ref().ok().and_then(Value::as_type) {
            of.definition.get_or_init(|| self);
        }
        self.value.replace(result.as_ref().ok().cloned());
        result
    }
}
