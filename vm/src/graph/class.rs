//! Classes. Each is a Type whose instances are handles, and whose methods lead to the graph, so every engine finds and
//! caches them as it does any method.

use std::cell::RefCell;

use argot_syntax::ast::FuncId;
use foldhash::HashMap;

use crate::bytecode::Code;
use crate::operations::fields;
use crate::runtime::{Body, Fault, Function, Kind, Method, Outcome, Runtime, Signature, Type};
use crate::value::shape::{Name, NameKey};
use crate::value::{Record, Value};

pub struct Class {
    /// A plain Type with the same members. It has the names and defaults of the fields, and the bodies of the methods.
    pub template: &'static Type,
    /// The fields are read where no runtime is at hand.
    pub(super) runtime: &'static Runtime,
    pub(super) fields: Vec<&'static Member>,
    methods: RefCell<HashMap<NameKey, &'static Member>>,
    /// How many slots each object has in the table of members.
    pub(super) slots: u32,
}

/// A field or a method.
pub struct Member {
    pub name: &'static Name,
    pub body: Option<&'static Method>,
    /// Where an object keeps the node of the field, or of the call without arguments. `Set Method` adds no slot.
    pub slot: Option<u32>,
    pub(super) template: &'static Type,
}

impl Class {
    pub fn create(runtime: &Runtime, name: &str, members: Record<'_>) -> Outcome<&'static Type> {
        let mut methods = Vec::new();
        for (spelling, value) in fields::entries(members).filter(|(_, value)| value.as_function().is_some()) {
            let name = runtime.shapes.name(spelling.as_str().unwrap_or_default())?;
            check_method(name, value)?;
            methods.push(name);
        }
        let template = Type::create(runtime, name, members)?;
        let field = |(name, slot): (&&'static Name, u32)| Member::keep(runtime, template, name, None, Some(slot));
        let fields: Vec<_> = template.shape().fields.iter().zip(0..).map(field).collect();
        let (first_method, slots) = (fields.len() as u32, (fields.len() + methods.len()) as u32);
        let class = Class { template, runtime: runtime.pinned(), fields, methods: RefCell::default(), slots };
        let made = Type::of_class(runtime, name, class);
        methods.into_iter().zip(first_method..).for_each(|(name, slot)| add_method(made, name, Some(slot)));
        Ok(made)
    }

    /// `Set Method`, where `of` is this Class.
    pub fn set_method(&self, of: &Type, name: &'static Name, function: Value) -> Outcome<()> {
        check_method(name, &function)?;
        self.template.set_method(self.runtime, name, function);
        if self.method(name.key).is_none() {
            add_method(of, name, None);
        }
        Ok(())
    }

    pub fn field(&self, key: NameKey) -> Option<&'static Member> {
        self.template.shape().slot_of(key).map(|slot| self.fields[slot])
    }

    pub fn method(&self, key: NameKey) -> Option<&'static Member> {
        self.methods.borrow().get(&key).copied()
    }

    pub(super) fn member_names(&self) -> Vec<&'static str> {
        self.fields.iter().chain(self.methods.borrow().values()).map(|member| member.name.as_str()).collect()
    }
}

impl Member {
    fn keep(
        runtime: &Runtime,
        template: &'static Type,
        name: &'static Name,
        body: Option<&'static Method>,
        slot: Option<u32>,
    ) -> &'static Member {
        runtime.charge(size_of::<Member>() + body.map_or(0, |_| size_of::<Function>()));
        runtime.constants.keep(Member { name, body, slot, template })
    }
}

/// Gives the Type a method that takes any arguments. The body checks them, if it comes to run.
fn add_method(of: &Type, name: &'static Name, slot: Option<u32>) {
    let Some(&Class { runtime, template, ref methods, .. }) = of.class() else { return };
    let member = Member::keep(runtime, template, name, template.method(name.key), slot);
    methods.borrow_mut().insert(name.key, member);
    let signature = Signature { required: 1, parameters: u32::MAX, in_out: 0 };
    let door = Function::new(Body::Remembered(member), FuncId::default(), signature, Code::default(), &[], 0);
    of.set_method(runtime, name, Value::function(runtime.keep_function(door)));
}

fn check_method(name: &Name, method: &Value) -> Outcome<()> {
    if method.as_function().is_none_or(|function| function.signature.in_out == 0) {
        return Ok(());
    }
    let problem = format!("`{}` is remembered, so it can have no `&` parameter", name.as_str());
    Err(Fault::new(Kind::Type, format!("{problem}; give the new value back, and let the caller `Set` it")))
}
