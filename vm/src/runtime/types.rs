//! Types: the fields and defaults of their instances, and a table of methods that can change.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::hash_map::Entry;
use std::sync::atomic::{AtomicU64, Ordering};

use foldhash::HashMap;

use super::{Fault, Function, Kind, Outcome, Runtime};
use crate::graph::Class;
use crate::operations::fields;
use crate::value::shape::{Fields, Name, NameKey, Shape, ShapeKind};
use crate::value::{Record, Value, heap};

static NEXT_IDENTITY: AtomicU64 = AtomicU64::new(0);

/// A Type lives as long as its VM.
pub struct Type {
    pub name: String,
    /// What `Type Name` gives, from its first use.
    pub name_value: OnceCell<Value>,
    /// No other Type in the process has the same.
    pub identity: u64,
    /// The first definition to have this Type as its value. Other VMs find their own Type through it.
    pub definition: OnceCell<&'static Function>,
    pub defaults: Vec<Value>,
    /// Set if this is a Class, whose instances are handles.
    class: Option<Box<Class>>,
    shape: OnceCell<&'static Shape>,
    /// By the shape of a Structure that instances have been made from, the slot that each of its fields fills.
    slots_by_shape: RefCell<HashMap<usize, Box<[usize]>>>,
    methods: RefCell<HashMap<NameKey, (&'static Name, &'static Method)>>,
    /// By [`Special`].
    specials: [Cell<Option<&'static Method>>; Special::NAMES.len()],
}

/// A place in a table of methods. Inline caches point at it, so they see a replacement at once.
pub struct Method(RefCell<Value>);

/// The methods that operators and printing call.
#[derive(Clone, Copy)]
pub enum Special {
    Add,
    Subtract,
    Multiply,
    Divide,
    Negate,
    Less,
    ToString,
}

impl Special {
    const NAMES: [&str; 7] = ["Add", "Subtract", "Multiply", "Divide", "Negate", "Less", "To String"];

    pub fn name(self) -> &'static str {
        Special::NAMES[self as usize]
    }

    /// This method of a value, if it is an instance that has it.
    pub fn of(self, value: &Value) -> Option<Value> {
        Some(value.as_record()?.shape().instance_of()?.special(self)?.get())
    }
}

impl Method {
    #[inline]
    pub fn get(&self) -> Value {
        self.0.borrow().clone()
    }

    /// Where native code checks that the method is still the one that it inlined.
    pub fn address(&self) -> *const Value {
        self.0.as_ptr()
    }
}

impl Type {
    pub fn create(runtime: &Runtime, name: &str, members: Record<'_>) -> Outcome<&'static Type> {
        let (mut names, mut defaults, mut methods) = (Fields::new(), Vec::new(), Vec::new());
        for (spelling, value) in fields::entries(members) {
            let name = runtime.shapes.name(spelling.as_str().unwrap_or_default())?;
            if value.as_function().is_some() {
                methods.push((name, value));
            } else {
                names.push(name);
                defaults.push(value.clone());
            }
        }
        runtime
            .charge(size_of::<Type>() + size_of::<Shape>() + name.len() + 4 * heap::CELL_BYTES * fields::size(members));
        let made = Type::keep(runtime, name, defaults, None);
        made.shape.get_or_init(|| runtime.shapes.keep(Shape::with_fields(ShapeKind::Instance(made), names)));
        methods.into_iter().for_each(|(name, method)| made.set_method(runtime, name, method.clone()));
        Ok(made)
    }

    pub fn of_class(runtime: &Runtime, name: &str, class: Class) -> &'static Type {
        runtime.charge(size_of::<Type>() + size_of::<Shape>() + size_of::<Class>() + name.len());
        let made = Type::keep(runtime, name, Vec::new(), Some(Box::new(class)));
        made.shape.get_or_init(|| runtime.shapes.keep(Shape::with_slots(ShapeKind::Instance(made), 2)));
        made
    }

    fn keep(runtime: &Runtime, name: &str, defaults: Vec<Value>, class: Option<Box<Class>>) -> &'static Type {
        runtime.graph.note_creation();
        runtime.types.keep(Type {
            name: name.to_owned(),
            name_value: OnceCell::new(),
            identity: NEXT_IDENTITY.fetch_add(1, Ordering::Relaxed),
            definition: OnceCell::new(),
            defaults,
            class,
            shape: OnceCell::new(),
            slots_by_shape: RefCell::default(),
            methods: RefCell::default(),
            specials: Default::default(),
        })
    }

    /// No Type made so far has this identity or a higher one.
    pub fn next_identity() -> u64 {
        NEXT_IDENTITY.load(Ordering::Relaxed)
    }

    #[inline]
    pub fn class(&self) -> Option<&Class> {
        self.class.as_deref()
    }

    pub fn shape(&self) -> &'static Shape {
        self.shape.get().expect("a Type gets its shape when it is created")
    }

    pub fn method(&self, key: NameKey) -> Option<&'static Method> {
        self.methods.borrow().get(&key).map(|(_, method)| *method)
    }

    pub fn methods(&self) -> Vec<(&'static Name, Value)> {
        self.methods.borrow().values().map(|(name, method)| (*name, method.get())).collect()
    }

    /// Adds or replaces a method of a Type or a Class.
    pub fn define(&self, runtime: &Runtime, name: &'static Name, function: Value) -> Outcome<()> {
        match self.class() {
            Some(class) => class.set_method(self, name, function)?,
            None => self.set_method(runtime, name, function),
        }
        Ok(())
    }

    pub fn special(&self, which: Special) -> Option<&'static Method> {
        self.specials[which as usize].get()
    }

    pub fn set_method(&self, runtime: &Runtime, name: &'static Name, function: Value) {
        if let Some(method) = self.method(name.key) {
            method.0.replace(function);
            return;
        }
        let method = runtime.methods.keep(Method(RefCell::new(function)));
        self.methods.borrow_mut().insert(name.key, (name, method));
        if let Some(index) = Special::NAMES.iter().position(|special| super::same_name(special, name.as_str())) {
            self.specials[index].set(Some(method));
        }
    }

    /// Calls the Type, which makes an instance.
    pub fn construct(&'static self, runtime: &Runtime, arguments: &[Value], in_out: u32) -> Outcome {
        if self.class.is_some() {
            let mend = format!("make its objects with `New({}, \"name\")`", self.name);
            return Err(Fault::new(Kind::Type, format!("a Class cannot be called; {mend}")));
        }
        super::Signature::CONSTRUCTOR.check(|| &self.name, arguments.len(), in_out)?;
        let mut instance = Value::record(self.shape(), self.defaults.iter().cloned())?;
        let Some(given) = arguments.first() else { return Ok(instance) };
        let wrong = || Fault::wrong_type(format_args!("`{}` takes a Structure of fields", self.name), given);
        let (given, slots) = (given.as_fields().ok_or_else(wrong)?, instance.slots_mut()?);
        if given.shape().is_dictionary() {
            for (spelling, value) in fields::entries(given) {
                slots[self.slot_named(runtime, spelling)?].set(value.clone());
            }
            return Ok(instance);
        }
        let mut known = self.slots_by_shape.borrow_mut();
        let order = match known.entry(given.shape().address()) {
            Entry::Occupied(order) => order.into_mut(),
            Entry::Vacant(room) => {
                let order = fields::entries(given).map(|(spelling, _)| self.slot_named(runtime, spelling));
                let order = room.insert(order.collect::<Outcome<_>>()?);
                runtime.charge(size_of_val(&**order) + 2 * heap::CELL_BYTES);
                order
            }
        };
        order.iter().zip(given.slots()).for_each(|(slot, value)| slots[*slot].set(value.clone()));
        Ok(instance)
    }

    fn slot_named(&self, runtime: &Runtime, spelling: &Value) -> Outcome<usize> {
        let spelling = spelling.as_str().unwrap_or_default();
        let slot = runtime.shapes.known_key(spelling).and_then(|key| self.shape().slot_of(key));
        slot.ok_or_else(|| Fault::new(Kind::Field, format!("{} has no field `{spelling}`", self.name)))
    }
}
