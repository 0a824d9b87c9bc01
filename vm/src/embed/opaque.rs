//! Types that an embedder writes in Rust. Scripts hold their values and call their methods, but cannot see inside.

use std::any::Any;
use std::cmp::Ordering;
use std::fmt::{Debug, Display};
use std::sync::Arc;

use argot_syntax::ast::Operator;

use super::{Data, call_host, contain_panic};
use crate::builtins::{Builtin, Call, Code};
use crate::operations::{arithmetic, print};
use crate::runtime::{Outcome, Runtime, Special, same_name};
use crate::value::opaque::Behaviour;
use crate::value::{Value, heap};

/// A Rust type whose values scripts can hold. `Display` gives its printed form, `PartialEq` gives `==`, and `Clone` is
/// called when a value that is shared is changed. Its `Drop` must not panic.
pub trait HostType: Clone + PartialEq + Debug + Display + Send + Sync + 'static {
    /// What `Type Name` gives.
    const NAME: &'static str;
    /// Those named `Add`, `Subtract`, `Multiply`, `Divide` and `Negate` also give a value on the left its operators.
    const METHODS: &'static [HostMethod<Self>];

    /// Gives `<`, `Sort`, `Min` and `Max`.
    fn order(&self, _other: &Self) -> Option<Ordering> {
        None
    }

    /// The memory that the value owns beyond its own size, which counts against a script's limit.
    fn heap_bytes(&self) -> usize {
        0
    }
}

/// A method's name, its number of arguments after the receiver, and its code. An `Err` is raised in the script, with
/// the kind `Error`. A panic ends the run, with the kind `Host`.
pub enum HostMethod<T> {
    /// Called as `X.Name(...)`.
    Reads(&'static str, u32, fn(&T, &[Data]) -> Reply),
    /// Called as `&X.Name(...)`.
    Changes(&'static str, u32, fn(&mut T, &[Data]) -> Reply),
}

type Reply = Result<Data, String>;

/// A value of some [`HostType`]. Clones share it, also between threads.
#[derive(Clone, Debug)]
pub struct Opaque(Arc<dyn Erased>);

impl Opaque {
    pub fn new<T: HostType>(value: T) -> Opaque {
        Opaque(Arc::new(value))
    }

    /// The value, if it has this type.
    pub fn get<T: HostType>(&self) -> Option<&T> {
        (&*self.0 as &dyn Any).downcast_ref()
    }

    pub fn type_name(&self) -> &'static str {
        self.0.name()
    }

    pub(super) fn import(&self) -> Outcome {
        self.0.clone().import()
    }
}

impl PartialEq for Opaque {
    fn eq(&self, other: &Opaque) -> bool {
        self.0.is(other)
    }
}

impl<T: HostType> From<T> for Data {
    fn from(value: T) -> Data {
        Data::Opaque(Opaque::new(value))
    }
}

trait Erased: Any + Debug + Send + Sync {
    fn name(&self) -> &'static str;
    fn is(&self, other: &Opaque) -> bool;
    fn import(self: Arc<Self>) -> Outcome;
}

impl<T: HostType> Erased for T {
    fn name(&self) -> &'static str {
        T::NAME
    }

    fn is(&self, other: &Opaque) -> bool {
        other.get() == Some(self)
    }

    fn import(self: Arc<Self>) -> Outcome {
        // The VM's own random sources cross as host values do, but are held bare so that native code can draw.
        if let Some(source) = (&*self as &dyn Any).downcast_ref::<crate::library::random::Source>() {
            return Value::opaque(source.clone());
        }
        let mut held = Held { value: self, charged_bytes: 0 };
        held.recharge()?;
        Value::opaque(held)
    }
}

/// A host value inside a VM.
struct Held<T> {
    value: Arc<T>,
    charged_bytes: usize,
}

impl<T: HostType> Held<T> {
    fn find(name: &str) -> Option<&'static HostMethod<T>> {
        T::METHODS.iter().find(|method| same_name(method.name(), name))
    }

    fn recharge(&mut self) -> Outcome<()> {
        let bytes = contain_panic(T::NAME, || self.value.heap_bytes())?.saturating_add(size_of::<T>());
        heap::admit(bytes.saturating_sub(self.charged_bytes))?;
        heap::refund(std::mem::replace(&mut self.charged_bytes, bytes));
        heap::charge(bytes);
        Ok(())
    }

    /// Calls a method that only reads, if there is one that takes these arguments.
    fn read(&self, runtime: &Runtime, name: &str, arguments: &[Value]) -> Option<Outcome> {
        let &HostMethod::Reads(name, count, code) = Self::find(name)? else { return None };
        (count as usize == arguments.len()).then(|| {
            let arguments = Data::export_all(runtime, arguments)?;
            call_host(runtime, name, || code(&self.value, &arguments))
        })
    }

    fn call_reading(call: Call<'_>) -> Outcome {
        let result = call.opaque::<Self>(0, T::NAME)?.read(call.runtime, call.name, &call.arguments[1..]);
        result.expect("the method was found by this name, and its arguments were counted")
    }

    fn call_changing(receiver: &mut Value, call: Call<'_>) -> Outcome {
        let arguments = Data::export_all(call.runtime, call.arguments)?;
        let (Some(held), Some(HostMethod::Changes(_, _, code))) =
            (receiver.downcast_mut::<Self>()?, Self::find(call.name))
        else {
            unreachable!("the method was found by this name, in this receiver")
        };
        let result = call_host(call.runtime, call.name, || code(Arc::make_mut(&mut held.value), &arguments));
        held.recharge().and(result)
    }
}

impl<T: HostType> Behaviour for Held<T> {
    fn type_name(&self) -> &'static str {
        T::NAME
    }

    fn print(&self, _: &Runtime, out: &mut String, _: u32) -> Outcome<()> {
        print::push(out, &contain_panic(T::NAME, || self.value.to_string())?)
    }

    fn equals(&self, other: &Value) -> Outcome<bool> {
        contain_panic(T::NAME, || other.downcast::<Self>().is_some_and(|other| *self.value == *other.value))
    }

    fn order(&self, other: &Value) -> Option<Outcome<Ordering>> {
        let other = other.downcast::<Self>()?;
        contain_panic(T::NAME, || HostType::order(&*self.value, &other.value)).transpose()
    }

    fn operate(&self, runtime: &Runtime, operator: Operator, left: &Value, right: &Value) -> Option<Outcome> {
        left.as_opaque()?;
        self.read(runtime, arithmetic::special(operator)?.name(), std::slice::from_ref(right))
    }

    fn negate(&self, runtime: &Runtime) -> Option<Outcome> {
        self.read(runtime, Special::Negate.name(), &[])
    }

    fn method(&self, name: &str) -> Option<Builtin> {
        let (name, count, code) = match *Self::find(name)? {
            HostMethod::Reads(name, count, _) => (name, count, Code::Reads(Self::call_reading)),
            HostMethod::Changes(name, count, _) => (name, count, Code::Changes(Self::call_changing)),
        };
        Some(Builtin::new(name, count + 1, count + 1, code))
    }

    fn member_names(&self) -> Vec<&'static str> {
        T::METHODS.iter().map(HostMethod::name).collect()
    }

    fn export(&self) -> Option<Data> {
        Some(Data::Opaque(Opaque(self.value.clone())))
    }
}

impl<T> HostMethod<T> {
    fn name(&self) -> &'static str {
        let (HostMethod::Reads(name, ..) | HostMethod::Changes(name, ..)) = self;
        name
    }
}

/// Only a value that is about to change is cloned, and it is charged for afterwards.
impl<T> Clone for Held<T> {
    fn clone(&self) -> Self {
        Held { value: self.value.clone(), charged_bytes: 0 }
    }
}

impl<T> Drop for Held<T> {
    fn drop(&mut self) {
        heap::refund(self.charged_bytes);
    }
}
