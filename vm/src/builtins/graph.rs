//! The built-ins of the dependency graph.

use super::Call;
use crate::graph::{self, Class, Object};
use crate::runtime::Outcome;
use crate::value::Value;

builtins! {
    /// These make and change the objects of [the graph](language/graph.md).
    "The graph":

    /// `Class(Name, Members)` makes a Class. Members that are Funcs become remembered methods, and the others fields.
    "Class" as Class 2..=2 Reads(class);
    /// `New(Class, Name)` and `New(Class, Name, Fields)` make an object.
    "New" 2..=3 Reads(new);
    /// `Set(Object, Field, Value)` changes a field, and makes stale what depends on it.
    "Set" 3..=3 Reads(set);
    /// `Object Name(Object)` gives the name that an object was made with.
    "Object Name" 1..=1 Reads(|call| object(call).map(Object::name));
    /// `Explain(Object, Member, Arguments...)` gives text that shows a value, and all that it was computed from.
    "Explain" 2..=MANY Reads(explain);

    // The ends of `Scenario`, for compiled code. No script can spell their names.
    "Scenario (open)" as OpenScenario 1..=1 Reads(open_scenario);
    "Scenario (close)" as CloseScenarios 1..=1 Reads(close_scenarios);
}

fn class(call: Call<'_>) -> Outcome {
    let (name, members) = (call.str(0)?, call.expect(1, "a Structure of members", Value::as_fields)?);
    Class::create(call.runtime, name, members).map(Value::of_type)
}

fn new(call: Call<'_>) -> Outcome {
    let of = call.expect(0, "a Class", |value| value.as_type().filter(|of| of.class().is_some()))?;
    call.runtime.graph.note_creation();
    Object::new(of, call.str(1)?, call.arguments.get(2)).map(Object::handle)
}

fn set(call: Call<'_>) -> Outcome {
    call.runtime.check_effect(call.name)?;
    object(call)?.set(call.str(1)?, call.arguments[2].clone()).map(|()| Value::NULL)
}

fn explain(call: Call<'_>) -> Outcome {
    call.runtime.check_effect(call.name)?;
    Value::string(&graph::explain(call.runtime, object(call)?, call.str(1)?, &call.arguments[2..])?)
}

fn open_scenario(call: Call<'_>) -> Outcome {
    graph::open_scenario(call.runtime, &call.arguments[0]).map(|()| Value::NULL)
}

fn close_scenarios(call: Call<'_>) -> Outcome {
    graph::close_scenarios(call.runtime, call.int(0)?);
    Ok(Value::NULL)
}

fn object(call: Call<'_>) -> Outcome<Object> {
    call.expect(0, "an object", Value::as_object)
}
