//! Copies a value into a parcel that can go to another VM of the same program, Funcs and Types included.
//!
//! A parcel is a flat list of steps for a stack, with each holder after its parts. What a value shares is packed once,
//! and is shared again when it is opened.

use std::ops::Range;

use foldhash::HashMap;

use super::give_up;
use super::questions::FunctionName;
use crate::Data;
use crate::graph::Object;
use crate::operations::compare::descend;
use crate::runtime::{Outcome, Runtime, Type};
use crate::value::shape::{Shape, ShapeKind};
use crate::value::{Items, Record, Value, View, heap};

#[derive(Default)]
pub struct Parcel {
    pub steps: Vec<Step>,
    /// All the Strings, one after another.
    pub text: String,
    /// The items of the unboxed Arrays.
    pub ints: Vec<i64>,
    pub floats: Vec<f64>,
    pub forms: Vec<Form>,
    pub functions: Vec<FunctionName>,
    pub opaques: Vec<Data>,
    pub item_count: usize,
}

pub enum Step {
    Unset,
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    String(Range<usize>),
    Ints(Range<usize>),
    Floats(Range<usize>),
    /// By its identity in the calling VM.
    Type(u64),
    /// By its number in the calling VM. It takes its Class and its name off the stack.
    Object(u32),
    /// These three are indexes of the parcel's tables.
    Function(usize),
    Opaque(usize),
    Record(usize),
    /// These two take so many items, or pairs, off the stack.
    Array(usize),
    Map(usize),
    /// Notes the top of the stack for `Again`, which counts such notes.
    Note,
    Again(usize),
}

/// A shape, in terms that any VM understands.
pub enum Form {
    Structure(Vec<String>),
    Dictionary,
    Instance(u64),
    Closure { function: FunctionName, captures: usize },
}

struct Packer<'a> {
    runtime: &'a Runtime,
    parcel: Parcel,
    /// Each by its address.
    noted: HashMap<u64, usize>,
    forms: HashMap<usize, usize>,
}

impl Parcel {
    pub fn of(runtime: &Runtime, value: &Value) -> Outcome<Parcel> {
        Packer::run(runtime, |packer| packer.value(value, 0))
    }

    /// It opens as an Array.
    pub fn of_items(runtime: &Runtime, items: Items<'_>) -> Outcome<Parcel> {
        Ok(Parcel { item_count: items.len(), ..Packer::run(runtime, |packer| packer.items(items, 0))? })
    }
}

impl Packer<'_> {
    fn run(runtime: &Runtime, pack: impl FnOnce(&mut Packer<'_>) -> Outcome<()>) -> Outcome<Parcel> {
        let mut packer =
            Packer { runtime, parcel: Parcel::default(), noted: HashMap::default(), forms: HashMap::default() };
        pack(&mut packer).map(|()| packer.parcel)
    }

    fn value(&mut self, value: &Value, depth: u32) -> Outcome<()> {
        if !value.is_shared() {
            return self.afresh(value, depth);
        } else if let Some(note) = self.noted.get(&value.bits()) {
            self.parcel.steps.push(Step::Again(*note));
            return Ok(());
        }
        self.afresh(value, depth)?;
        self.noted.insert(value.bits(), self.noted.len());
        self.parcel.steps.push(Step::Note);
        Ok(())
    }

    fn afresh(&mut self, value: &Value, depth: u32) -> Outcome<()> {
        let step = match value.view() {
            View::Unset => Step::Unset,
            View::Null => Step::Null,
            View::Bool(value) => Step::Bool(value),
            View::Int(value) => Step::Int(value),
            View::Float(value) => Step::Float(value),
            View::String(text) => {
                let start = self.parcel.text.len();
                self.admit(text.as_str().len())?;
                self.parcel.text += text.as_str();
                Step::String(start..self.parcel.text.len())
            }
            View::Array(items) => return self.items(items, descend(self.runtime, depth)?),
            View::Map(map) => {
                let depth = descend(self.runtime, depth)?;
                self.admit(2 * map.len() * size_of::<Step>())?;
                map.iter().flat_map(<[_; 2]>::from).try_for_each(|part| self.value(part, depth))?;
                Step::Map(map.len())
            }
            View::Record(record) => self.record(record, depth)?,
            View::Func if let Some(closure) = value.as_closure() => self.record(closure, depth)?,
            View::Func => {
                let function = value.as_function().ok_or_else(give_up)?;
                Step::Function(add(&mut self.parcel.functions, FunctionName::of(function)?))
            }
            View::Type(of) => Step::Type(self.identity(of)?),
            View::Object(object) => {
                let number = self.number(object)?;
                self.parcel.steps.push(Step::Type(self.identity(object.of())?));
                self.afresh(&object.name(), depth)?;
                Step::Object(number)
            }
            View::Opaque(_) => Step::Opaque(add(&mut self.parcel.opaques, Data::export(self.runtime, value)?)),
        };
        self.parcel.steps.push(step);
        Ok(())
    }

    fn items(&mut self, items: Items<'_>, depth: u32) -> Outcome<()> {
        self.admit(items.len() * if let Items::Ints(_) | Items::Floats(_) = items { 8 } else { size_of::<Step>() })?;
        let step = match items {
            Items::Ints(ints) => Step::Ints(extend(&mut self.parcel.ints, ints)),
            Items::Floats(floats) => Step::Floats(extend(&mut self.parcel.floats, floats)),
            Items::Bools(bools) => {
                self.parcel.steps.extend(bools.iter().copied().map(Step::Bool));
                Step::Array(bools.len())
            }
            Items::Mixed(values) => {
                values.iter().try_for_each(|value| self.value(value, depth))?;
                Step::Array(values.len())
            }
        };
        self.parcel.steps.push(step);
        Ok(())
    }

    fn record(&mut self, record: Record<'_>, depth: u32) -> Outcome<Step> {
        let (depth, shape) = (descend(self.runtime, depth)?, record.shape());
        self.admit(shape.slots * size_of::<Step>())?;
        record.slots().iter().try_for_each(|slot| self.value(slot, depth))?;
        if let Some(form) = self.forms.get(&shape.address()) {
            return Ok(Step::Record(*form));
        }
        let form = self.form(shape)?;
        self.forms.insert(shape.address(), self.parcel.forms.len());
        Ok(Step::Record(add(&mut self.parcel.forms, form)))
    }

    fn form(&self, shape: &Shape) -> Outcome<Form> {
        Ok(match shape.kind {
            ShapeKind::Structure => Form::Structure(shape.fields.iter().map(|name| name.as_str().to_owned()).collect()),
            ShapeKind::Dictionary => Form::Dictionary,
            ShapeKind::Instance(of) => Form::Instance(self.identity(of)?),
            ShapeKind::Closure(function) => {
                Form::Closure { function: FunctionName::of(function)?, captures: shape.slots }
            }
        })
    }

    fn identity(&self, of: &'static Type) -> Outcome<u64> {
        match self.runtime.parallel.mirror.get() {
            Some(mirror) => mirror.original_type(of),
            None => Ok(self.runtime.export_type(of)),
        }
    }

    fn number(&self, object: Object) -> Outcome<u32> {
        let (state, graph) = (&self.runtime.parallel, &self.runtime.graph);
        if let Some(mirror) = state.mirror.get() {
            return mirror.original_object(object);
        }
        // A copy knows no overridden result, and what it computes would not become a dependency of a running method.
        if !state.has_sent_object.get() && (graph.is_recording() || graph.overrides_a_result()) {
            return Err(give_up());
        }
        state.has_sent_object.set(true);
        Ok(object.number())
    }

    /// Checks that the parcel, with this much more, is within the memory limit.
    fn admit(&self, more_bytes: usize) -> Outcome<()> {
        let Parcel { steps, text, ints, floats, .. } = &self.parcel;
        heap::admit(size_of_val(&steps[..]) + text.len() + 8 * (ints.len() + floats.len()) + more_bytes)
    }
}

fn add<T>(table: &mut Vec<T>, entry: T) -> usize {
    table.push(entry);
    table.len() - 1
}

fn extend<T: Copy>(all: &mut Vec<T>, items: &[T]) -> Range<usize> {
    all.extend_from_slice(items);
    all.len() - items.len()..all.len()
}
