//! Values as the embedder holds them. They cross to and from a VM by copy.

use argot_syntax::ast::FuncId;

use super::Opaque;
use crate::library::{Date, Decimal, Set, Time};
use crate::limits::MAX_EMBEDDED_DEPTH;
use crate::operations::fields::{self, Field};
use crate::runtime::{Fault, Kind, Outcome, Runtime, Type};
use crate::value::{Record, Value, View, heap};

/// A copy of a value, which can go to any thread. Funcs and Types cannot leave their VM.
#[derive(Clone, Debug, PartialEq)]
pub enum Data {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    String(String),
    Array(Vec<Data>),
    Structure(Vec<(String, Data)>),
    Map(Vec<(Data, Data)>),
    Instance(Instance),
    Date(Date),
    Time(Time),
    Decimal(Decimal),
    Set(Vec<Data>),
    Opaque(Opaque),
}

/// An instance of a Type. If the Type is a definition, any VM of the program takes it as an instance of that
/// definition. Otherwise only the VM that it came from does.
#[derive(Clone, Debug, PartialEq)]
pub struct Instance {
    pub type_name: String,
    pub fields: Vec<(String, Data)>,
    identity: Identity,
}

#[derive(Clone, Debug, PartialEq)]
enum Identity {
    Defined { script: String, function: FuncId, name: String },
    Local(u64),
}

impl Data {
    pub(crate) fn export(runtime: &Runtime, value: &Value) -> Outcome<Data> {
        Exporter { runtime, bytes: 0 }.export(value, 0)
    }

    pub(crate) fn export_all(runtime: &Runtime, values: &[Value]) -> Outcome<Vec<Data>> {
        values.iter().map(|value| Data::export(runtime, value)).collect()
    }

    pub(crate) fn import(&self, runtime: &Runtime) -> Outcome {
        runtime.signals.poll()?;
        match self {
            Data::Null => Ok(Value::NULL),
            Data::Bool(value) => Ok(Value::bool(*value)),
            Data::Int(value) => Ok(Value::int(*value)),
            Data::Float(value) => Ok(Value::float(*value)),
            Data::String(text) => Value::string(text),
            Data::Array(items) => items
                .iter()
                .try_fold(Value::empty_array()?, |mut array, item| array.push(item.import(runtime)?).map(|()| array)),
            Data::Map(entries) => entries.iter().try_fold(Value::empty_map()?, |mut map, (key, value)| {
                map.map_mut()?.insert(&key.import(runtime)?, value.import(runtime)?).map(|()| map)
            }),
            Data::Structure(fields) => import_fields(runtime, fields),
            Data::Date(date) => Value::opaque(*date),
            Data::Time(time) => Value::opaque(time.clone()),
            Data::Decimal(decimal) => Value::opaque(*decimal),
            Data::Set(members) => Set::of(members.iter().map(|member| member.import(runtime))),
            Data::Opaque(opaque) => opaque.import(),
            Data::Instance(instance) => {
                instance.type_in(runtime)?.construct(runtime, &[import_fields(runtime, &instance.fields)?], 0)
            }
        }
    }
}

impl Instance {
    fn type_in(&self, runtime: &Runtime) -> Outcome<&'static Type> {
        let found = match &self.identity {
            Identity::Local(identity) => runtime.exported_types.borrow().get(identity).copied(),
            Identity::Defined { script, function, name } => {
                let function = runtime.script(script).and_then(|script| script.function(*function));
                let definition = function.ok().filter(|function| function.name() == name);
                definition.map(|it| it.definition_value(runtime)).transpose()?.and_then(|value| value.as_type())
            }
        };
        found
            .ok_or_else(|| Fault::new(Kind::Type, format!("the Type of this {} is not one of this VM", self.type_name)))
    }
}

fn import_fields(runtime: &Runtime, given: &[(String, Data)]) -> Outcome {
    let mut structure = Value::record(runtime.shapes.of_names([])?, [])?;
    for (name, data) in given {
        let value = data.import(runtime)?;
        Field::with_text(runtime, name, |field| fields::store(runtime, &mut structure, field, value))?;
    }
    Ok(structure)
}

/// Counts what it copies, since a value that shares its parts can be far smaller than its copy.
struct Exporter<'a> {
    runtime: &'a Runtime,
    bytes: usize,
}

impl Exporter<'_> {
    fn export(&mut self, value: &Value, depth: u32) -> Outcome<Data> {
        self.bytes += size_of::<Data>() + value.as_str().map_or(0, str::len);
        heap::admit(self.bytes)?;
        self.runtime.signals.poll()?;
        if depth > MAX_EMBEDDED_DEPTH {
            return Err(Fault::new(Kind::Depth, format!("data for the host nests at most {MAX_EMBEDDED_DEPTH} deep")));
        }
        let mut inner = |value: &Value| self.export(value, depth + 1);
        Ok(match value.view() {
            View::Unset | View::Null => Data::Null,
            View::Bool(value) => Data::Bool(value),
            View::Int(value) => Data::Int(value),
            View::Float(value) => Data::Float(value),
            View::String(text) => Data::String(text.as_str().to_owned()),
            View::Array(items) => Data::Array(items.iter().map(|item| inner(&item)).collect::<Outcome<_>>()?),
            View::Map(map) => {
                Data::Map(map.iter().map(|(key, value)| Ok((inner(key)?, inner(value)?))).collect::<Outcome<_>>()?)
            }
            View::Record(record) => self.export_record(record, depth)?,
            View::Opaque(_) if let Some(set) = value.downcast::<Set>() => {
                Data::Set(set.iter().map(inner).collect::<Outcome<_>>()?)
            }
            View::Opaque(opaque) if let Some(data) = opaque.export() => data,
            View::Func | View::Type(_) | View::Object(_) | View::Opaque(_) => {
                return Err(Fault::wrong_type("only data can be given to the host", value));
            }
        })
    }

    fn export_record(&mut self, record: Record<'_>, depth: u32) -> Outcome<Data> {
        let field = |(name, value): (&Value, _)| {
            Ok((name.as_str().unwrap_or_default().to_owned(), self.export(value, depth + 1)?))
        };
        let fields = fields::entries(record).map(field).collect::<Outcome<_>>()?;
        let Some(of) = record.shape().instance_of() else { return Ok(Data::Structure(fields)) };
        let identity = match of.definition.get().and_then(|function| Some((function.script()?, function))) {
            Some((script, function)) => Identity::Defined {
                script: script.key.to_string(),
                function: function.id,
                name: function.name().into(),
            },
            None => Identity::Local(self.runtime.export_type(of)),
        };
        Ok(Data::Instance(Instance { type_name: of.name.clone(), fields, identity }))
    }
}

macro_rules! data_from {
    ($($from:ty => $variant:ident),*) => {$(
        impl From<$from> for Data {
            fn from(value: $from) -> Data {
                Data::$variant(value.into())
            }
        }
    )*};
}

data_from!(bool => Bool, i64 => Int, f64 => Float, &str => String, String => String, Vec<Data> => Array);
data_from!(Date => Date, Time => Time, Decimal => Decimal, Opaque => Opaque);
