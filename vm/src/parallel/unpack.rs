//! Opens a parcel in the VM that it was sent to.

use super::give_up;
use super::pack::{Form, Parcel, Step};
use crate::graph::Object;
use crate::limits::MAX_SHAPE_FIELDS;
use crate::runtime::{Outcome, Runtime, Type};
use crate::value::shape::Shape;
use crate::value::{Items, Value};

impl Parcel {
    pub fn open(&self, runtime: &Runtime) -> Outcome {
        let shapes = self.forms.iter().map(|form| shape(runtime, form)).collect::<Outcome<Vec<_>>>()?;
        let (mut stack, mut notes) = (Vec::<Value>::new(), Vec::new());
        for step in &self.steps {
            runtime.signals.poll()?;
            let top = stack.len();
            let value = match step {
                Step::Unset => Value::UNSET,
                Step::Null => Value::NULL,
                Step::Bool(value) => Value::bool(*value),
                Step::Int(value) => Value::int(*value),
                Step::Float(value) => Value::float(*value),
                Step::String(range) => Value::string(&self.text[range.clone()])?,
                Step::Ints(range) => Items::Ints(&self.ints[range.clone()]).copy(0)?,
                Step::Floats(range) => Items::Floats(&self.floats[range.clone()]).copy(0)?,
                Step::Type(identity) => Value::of_type(type_of(runtime, *identity)?),
                Step::Object(number) => object(runtime, *number, stack.drain(top - 2..).as_slice())?.handle(),
                Step::Function(index) => Value::function(self.functions[*index].find(runtime)?),
                Step::Opaque(index) => self.opaques[*index].import(runtime)?,
                Step::Record(index) => Value::record(shapes[*index], stack.drain(top - shapes[*index].slots..))?,
                Step::Array(count) => Value::array(stack.drain(top - count..))?,
                Step::Map(count) => {
                    let (mut map, mut parts) = (Value::empty_map()?, stack.drain(top - 2 * count..));
                    while let (Some(key), Some(value)) = (parts.next(), parts.next()) {
                        map.map_mut()?.insert(&key, value)?;
                    }
                    map
                }
                Step::Note => {
                    notes.push(stack[top - 1].clone());
                    continue;
                }
                Step::Again(note) => notes[*note].clone(),
            };
            stack.push(value);
        }
        stack.pop().ok_or_else(give_up)
    }
}

fn shape(runtime: &Runtime, form: &Form) -> Outcome<&'static Shape> {
    let shapes = &runtime.shapes;
    match form {
        // Only the program's own text makes a shape this wide, so there are few.
        Form::Structure(names) if names.len() > MAX_SHAPE_FIELDS => shapes.of_names(names.iter().map(String::as_str)),
        Form::Structure(names) => {
            shapes.derive(names.iter().map(|name| shapes.name(name)).collect::<Outcome<_>>()?).ok_or_else(give_up)
        }
        Form::Dictionary => Ok(shapes.dictionary()),
        Form::Instance(identity) => Ok(type_of(runtime, *identity)?.shape()),
        Form::Closure { function, captures } => Ok(function.find(runtime)?.closure_shape(runtime, *captures)),
    }
}

fn object(runtime: &Runtime, number: u32, class_and_name: &[Value]) -> Outcome<Object> {
    let Some(mirror) = runtime.parallel.mirror.get() else { return Ok(Object::numbered(runtime, number)) };
    let (of, name) = class_and_name[0].as_type().zip(class_and_name[1].as_str()).ok_or_else(give_up)?;
    mirror.object_copy(of, number, name)
}

/// This VM's Type for one of the caller's.
pub fn type_of(runtime: &Runtime, identity: u64) -> Outcome<&'static Type> {
    match runtime.parallel.mirror.get() {
        Some(mirror) => mirror.type_copy(runtime, identity),
        None => runtime.exported_types.borrow().get(&identity).copied().ok_or_else(give_up),
    }
}
