//! Turns values into stored fields, and back.

use super::{World, check_names, name_of};
use crate::graph::Object;
use crate::library::{self, Date, Decimal, Set, Time};
use crate::limits::{MAX_OBJECT_BYTES, MAX_OBJECT_DEPTH};
use crate::operations::fields::{self, Field};
use crate::runtime::{Fault, Kind, Outcome, Runtime, Type};
use crate::stored::{self, Fields, Stored};
use crate::value::{Record, Value, View};

/// Counts what it copies, since a value that shares its parts can be far smaller than its copy.
pub struct Exporter<'a> {
    runtime: &'a Runtime,
    /// No more than the JSON will have.
    size_bytes: usize,
    pub(super) references: Vec<Object>,
}

/// Makes the values of one object's fields. Its references are to the same world.
pub struct Importer<'a> {
    pub world: World<'a>,
    /// The Class of that object.
    pub owner: &'static Type,
}

impl<'a> Exporter<'a> {
    pub fn new(runtime: &'a Runtime) -> Exporter<'a> {
        Exporter { runtime, size_bytes: 0, references: Vec::new() }
    }

    pub fn object(&mut self, object: Object) -> Outcome<Fields> {
        let export = |(name, value): (&crate::value::shape::Name, Value)| {
            let place = || format!("the field `{}` of {} {:?}", name.as_str(), object.of().name, name_of(object));
            Ok((name.as_str().to_owned(), self.value(&value, 0).map_err(|fault| fault.in_place(place))?))
        };
        object.fields()?.into_iter().map(export).collect::<Outcome<_>>().map(Fields)
    }

    pub fn value(&mut self, value: &Value, depth: usize) -> Outcome<Stored> {
        self.runtime.signals.poll()?;
        self.size_bytes += 2 + value.as_str().map_or(0, str::len);
        if self.size_bytes > MAX_OBJECT_BYTES || depth > MAX_OBJECT_DEPTH {
            let why = if depth > MAX_OBJECT_DEPTH { stored::too_deep() } else { stored::too_large() };
            return Err(Fault::new(Kind::Value, why));
        }
        let mut inner = |value: &Value| self.value(value, depth + 1);
        Ok(match value.view() {
            View::Unset | View::Null => Stored::Null,
            View::Bool(value) => Stored::Bool(value),
            View::Int(value) => Stored::Int(value),
            View::Float(value) => Stored::Float(value),
            View::String(text) => Stored::String(text.as_str().to_owned()),
            View::Array(items) => Stored::Array(items.iter().map(|item| inner(&item)).collect::<Outcome<_>>()?),
            View::Map(map) => {
                Stored::Map(map.iter().map(|(key, value)| Ok((inner(key)?, inner(value)?))).collect::<Outcome<_>>()?)
            }
            View::Record(record) => self.record(record, depth)?,
            View::Object(object) => {
                let name = name_of(object);
                check_names(object.of(), &name)?;
                self.runtime.objects.types.remember(object.of());
                self.references.push(object);
                Stored::Reference((object.of().name.clone(), name).into())
            }
            _ if let Some(date) = value.downcast::<Date>() => Stored::Date(*date),
            _ if let Some(time) = value.downcast::<Time>() => Stored::Time(time.clone().into()),
            _ if let Some(decimal) = value.downcast::<Decimal>() => Stored::Decimal(*decimal),
            _ if let Some(set) = value.downcast::<Set>() => Stored::Set(set.iter().map(inner).collect::<Outcome<_>>()?),
            View::Func | View::Type(_) | View::Opaque(_) => {
                return Err(Fault::wrong_type("only data can be stored", value));
            }
        })
    }

    fn record(&mut self, record: Record<'_>, depth: usize) -> Outcome<Stored> {
        let field = |(name, value): (&Value, _)| {
            let name = name.as_str().unwrap_or_default().to_owned();
            self.size_bytes += name.len();
            Ok((name, self.value(value, depth + 1)?))
        };
        let fields = Fields(fields::entries(record).map(field).collect::<Outcome<_>>()?);
        let Some(of) = record.shape().instance_of() else { return Ok(Stored::Structure(fields)) };
        self.runtime.objects.types.remember(of);
        Ok(Stored::Instance((of.name.clone(), fields).into()))
    }
}

impl Importer<'_> {
    /// The fields that the Class has.
    pub fn fields(&self, json: &[u8]) -> Outcome {
        self.instance(template(self.owner), &parse(json)?)
    }

    /// All the fields, as a Structure.
    pub fn all_fields(&self, json: &[u8]) -> Outcome {
        self.value(&Stored::Structure(parse(json)?))
    }

    fn value(&self, stored: &Stored) -> Outcome {
        let runtime = self.world.runtime;
        let named = |name, is_class| runtime.objects.types.find(runtime, name, is_class, self.owner);
        match stored {
            Stored::Null => Ok(Value::NULL),
            Stored::Bool(value) => Ok(Value::bool(*value)),
            Stored::Int(value) => Ok(Value::int(*value)),
            Stored::Float(value) => Ok(Value::float(*value)),
            Stored::String(text) => Value::string(text),
            Stored::Date(date) => Value::opaque(*date),
            Stored::Time(time) => Value::opaque(Time::clone(time)),
            Stored::Decimal(decimal) => library::decimal::value(*decimal),
            Stored::Array(items) => {
                Value::array(items.iter().map(|item| self.value(item)).collect::<Outcome<Vec<_>>>()?)
            }
            Stored::Set(members) => Set::of(members.iter().map(|member| self.value(member))),
            Stored::Map(entries) => entries.iter().try_fold(Value::empty_map()?, |mut map, (key, value)| {
                map.map_mut()?.insert(&self.value(key)?, self.value(value)?).map(|()| map)
            }),
            Stored::Structure(given) => {
                structure(runtime, given.0.iter().map(|(name, it)| (&name[..], self.value(it))))
            }
            Stored::Instance(instance) => self.instance(named(&instance.0, false)?, &instance.1),
            Stored::Reference(names) => Ok(self.world.handle(named(&names.0, true)?, &names.1)?.handle()),
        }
    }

    /// A field that the Type has gained takes its default, and one that it has lost is left out.
    fn instance(&self, of: &'static Type, given: &Fields) -> Outcome {
        let mut instance = Value::record(of.shape(), of.defaults.iter().cloned())?;
        for (name, stored) in &given.0 {
            if let Some(slot) = slot_of(self.world.runtime, of, name) {
                instance.slots_mut()?[slot].set(self.value(stored)?);
            }
        }
        Ok(instance)
    }
}

/// The Type that has the fields and defaults of a Class. Any other Type has its own.
pub fn template(of: &'static Type) -> &'static Type {
    of.class().map_or(of, |class| class.template)
}

pub fn slot_of(runtime: &Runtime, of: &'static Type, field: &str) -> Option<usize> {
    let shape = template(of).shape();
    shape.slot_spelled(field).or_else(|| shape.slot_of(runtime.shapes.known_key(field)?))
}

pub fn structure<'n>(runtime: &Runtime, given: impl IntoIterator<Item = (&'n str, Outcome)>) -> Outcome {
    given.into_iter().try_fold(Value::record(runtime.shapes.of_names([])?, [])?, |mut structure, (name, value)| {
        Field::with_text(runtime, name, |field| fields::store(runtime, &mut structure, field, value?))
            .map(|()| structure)
    })
}

fn parse(json: &[u8]) -> Outcome<Fields> {
    Fields::from_json(json).map_err(|why| Fault::new(Kind::Database, format!("a stored object cannot be read: {why}")))
}
