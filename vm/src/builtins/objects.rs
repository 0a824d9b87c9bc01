//! The built-ins on stored objects.

use super::{Call, wrong_argument};
use crate::graph::Object;
use crate::library::Time;
use crate::limits::TRANSACTION_ATTEMPTS;
use crate::objects::{Exporter, Importer, World, check_names, name_of, not_stored, slot_of, structure, template};
use crate::operations::fields::{self, Field};
use crate::runtime::{Context, Fault, Kind, Outcome, Type};
use crate::stored::{Moment, Objects, Version};
use crate::value::Value;

builtins! {
    /// These need the capability `objects`. [Stored objects](language/objects.md) explains snapshots, overlays and conflicts.
    "Stored objects":

    /// `Save Object(X)` stores an object, or an Array of them in one commit.
    "Save Object" 1..=1 Reads(|call| writer(call)?.save(&objects(call)?).map(|()| Value::NULL));
    /// `Load Object(Class, Name, Default)` gives a stored object, or an Array for an Array of names. Without a Default, a missing one raises `Key`.
    "Load Object" 2..=3 Reads(load);
    /// `List Objects(Class)` gives all of its stored objects, by name.
    "List Objects" 1..=1 Reads(|call| reader(call).and_then(|(world, of)| world.list(of)));
    /// `Find Objects(Class, Field, Value)` gives those whose stored field equals the value, by name and from an index.
    "Find Objects" 3..=3 Reads(find);
    /// `Delete Object(X)` deletes an object or an Array of them, and `Delete Object(Class, Name)` does so by name.
    "Delete Object" 1..=2 Reads(delete);
    /// `Transaction(F, Attempts = 100)` calls F on the newest data, commits all that it wrote, and gives its result. After a conflict it starts again.
    "Transaction" 1..=2 Reads(transaction);
    /// `Refresh Objects()` moves the run's snapshot to the newest data.
    "Refresh Objects" 0..=0 Reads(refresh);
    /// `Data Sequence()` gives the number of the run's snapshot, or of its last commit if that is later.
    "Data Sequence" 0..=0 Reads(|call| Ok(Value::int(present(call)?.newest_sequence() as i64)));
    /// `As Of(X, When)` gives an object as it was at a sequence number or a Time. For a Class, it gives what the built-ins that read take in its place.
    "As Of" 2..=2 Reads(as_of);
    /// `Object History(Class, Name)` gives the `Sequence`, `Time`, `User` and `Fields` of each version, newest first. A deletion's Fields are Null.
    "Object History" 2..=2 Reads(history);
}

const CLASS: &str = "a Class";

fn load(call: Call<'_>) -> Outcome {
    let (world, of) = reader(call)?;
    let (given, many) = (&call.arguments[1], call.arguments[1].as_items());
    let names: Vec<Value> = many.map_or_else(|| vec![given.clone()], |items| items.iter().collect());
    let names = names.iter().map(|name| name.as_str().ok_or_else(|| wrong_argument(call.name, "a name", name)));
    let names = names.collect::<Outcome<Vec<_>>>()?;
    names.iter().try_for_each(|name| check_names(of, name))?;
    let mut found = world.load(of, &names)?.into_iter().zip(names).map(|(object, name)| {
        object.map(Object::handle).or(call.arguments.get(2).cloned()).ok_or_else(|| not_stored(&of.name, name))
    });
    match many {
        Some(_) => Value::array(found.collect::<Outcome<Vec<_>>>()?),
        None => found.next().unwrap_or(Ok(Value::NULL)),
    }
}

fn find(call: Call<'_>) -> Outcome {
    let ((world, of), field) = (reader(call)?, call.str(1)?);
    let missing = || Fault::new(Kind::Field, format!("{} has no field `{field}`", of.name));
    let default = &template(of).defaults[slot_of(call.runtime, of, field).ok_or_else(missing)?];
    let value = Exporter::new(call.runtime).value(&call.arguments[2], 0)?;
    let is_default = Exporter::new(call.runtime).value(default, 0).is_ok_and(|default| default.key() == value.key());
    world.find(of, field, value, is_default)
}

fn delete(call: Call<'_>) -> Outcome {
    let world = writer(call)?;
    let objects = match call.arguments {
        [_] => objects(call)?.into_iter().map(|object| (object.of(), name_of(object))).collect(),
        _ => vec![(call.expect(0, CLASS, as_class)?, call.str(1)?.to_owned())],
    };
    world.delete(&objects).map(|()| Value::NULL)
}

fn transaction(call: Call<'_>) -> Outcome {
    call.expect(0, "a Func", Value::as_function)?;
    match call.optional(1, Call::count)?.unwrap_or(TRANSACTION_ATTEMPTS) {
        0 => Err(call.bad_value("needs at least 1 attempt")),
        attempts => writer(call)?.transaction(&call.arguments[0], attempts),
    }
}

fn refresh(call: Call<'_>) -> Outcome {
    let world = writer(call)?;
    if world.is_in_transaction() {
        return Err(Fault::new(
            Kind::Effect,
            "a transaction reads one snapshot, the newest when it began; refresh after it",
        ));
    }
    world.refresh().map(|_| Value::NULL)
}

fn as_of(call: Call<'_>) -> Outcome {
    check_reading(call)?;
    let moment = match call.arguments[1].downcast::<Time>() {
        Some(time) => Moment::UnixMs(time.timestamp().as_millisecond()),
        None => {
            call.expect(1, "a sequence number or a Time", |it| it.as_int()?.try_into().ok().map(Moment::Sequence))?
        }
    };
    let world = World::past(call.runtime, moment)?;
    if let Some(object) = call.arguments[0].as_object() {
        let (of, name) = (object.of(), name_of(object));
        check_names(of, &name)?;
        let missing = || Fault::new(Kind::Key, format!("no {} {name:?} was stored then", of.name));
        return world.load(of, &[&name])?[0].map(Object::handle).ok_or_else(missing);
    }
    let class = Value::of_type(call.expect(0, "an object or a Class", as_class)?);
    structure(call.runtime, [("Class", Ok(class)), ("Sequence", Ok(Value::int(world.newest_sequence() as i64)))])
}

fn history(call: Call<'_>) -> Outcome {
    let (present, (world, of), name) = (present(call)?, reader(call)?, call.str(1)?);
    check_names(of, name)?;
    // This makes it a read of the open transaction.
    world.load(of, &[name])?;
    let describe = |Version { sequence, unix_ms, user, json }| {
        let time = jiff::Timestamp::from_millisecond(unix_ms).unwrap_or_default();
        let fields = json.map_or(Ok(Value::NULL), |json| Importer { world: present, owner: of }.all_fields(&json));
        let time = Value::opaque(time.to_zoned_datetime(jiff::tz::TimeZone::UTC));
        let (sequence, user) = (Ok(Value::int(sequence as i64)), Value::string(&user));
        structure(call.runtime, [("Sequence", sequence), ("Time", time), ("User", user), ("Fields", fields)])
    };
    let versions = world.store()?.history(world.newest_sequence(), &of.name, name)?;
    Value::array(versions.into_iter().map(describe).collect::<Outcome<Vec<_>>>()?)
}

/// For a built-in that no remembered method may call.
fn present(call: Call<'_>) -> Outcome<World<'_>> {
    call.capability::<dyn Objects>()?;
    check_reading(call)?;
    World::present(call.runtime)
}

fn writer(call: Call<'_>) -> Outcome<World<'_>> {
    let world = present(call)?;
    if call.runtime.graph.is_in_scenario() {
        let what = format!("`{}` is not allowed in a `Scenario`, which leaves all as it was", call.name);
        return Err(Fault::new(Kind::Effect, format!("{what}; give the result back, and do it afterwards")));
    }
    Ok(world)
}

/// The Class that the first argument names, and when.
fn reader(call: Call<'_>) -> Outcome<(World<'_>, &'static Type)> {
    check_reading(call)?;
    let past = |value: &Value| {
        let part =
            |name| Field::with_text(call.runtime, name, |field| fields::find(value.as_fields()?, field).cloned());
        Some((as_class(&part("Class")?)?, u64::try_from(part("Sequence")?.as_int()?).ok()?))
    };
    let (world, of) = match past(&call.arguments[0]) {
        Some((of, sequence)) => (World::past(call.runtime, Moment::Sequence(sequence))?, of),
        None => (World::current(call.runtime)?, call.expect(0, CLASS, as_class)?),
    };
    world.meet(of).map(|()| (world, of))
}

/// A read is no effect in a remembered method, which comes to depend on it.
fn check_reading(call: Call<'_>) -> Outcome<()> {
    if call.runtime.context() == Context::Parallel {
        call.runtime.check_effect(call.name)?;
    }
    call.runtime.grants.get::<dyn Objects>(call.name)?;
    call.runtime.graph.check_outside_constant("use stored objects")
}

fn objects(call: Call<'_>) -> Outcome<Vec<Object>> {
    let object =
        |value: Value| value.as_object().ok_or_else(|| wrong_argument(call.name, "objects of a Class", &value));
    match call.arguments[0].as_items() {
        Some(items) => items.iter().map(object).collect(),
        None => Ok(vec![object(call.arguments[0].clone())?]),
    }
}

fn as_class(value: &Value) -> Option<&'static Type> {
    value.as_type().filter(|of| of.class().is_some())
}
