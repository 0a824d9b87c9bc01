//! The built-ins that reach beyond their arguments: output, errors, Types and the host.

use argot_syntax::names::tidy;

use super::Call;
use crate::Data;
use crate::operations::{condition, fields, print};
use crate::runtime::{Fault, Kind, Outcome, Type};
use crate::value::Value;

builtins! {
    /// These write, raise errors, make Types and ask about the run.
    "Programs":

    /// `Null` is the absence of a value.
    "Null" 0..=0 Constant(|| Value::NULL);
    /// `True` is one of the two Bools.
    "True" 0..=0 Constant(|| Value::bool(true));
    /// `False` is the other.
    "False" 0..=0 Constant(|| Value::bool(false));

    /// `Print(...)` writes its arguments joined by spaces, and a newline.
    "Print" 0..=MANY Reads(|call| write(call, " ", "\n"));
    /// `Write(...)` writes its arguments and nothing else.
    "Write" 0..=MANY Reads(|call| write(call, "", ""));

    /// `Type Name(X)` gives the name of a value's type, such as `"Int"` or `"Counter"`.
    "Type Name" 1..=1 Reads(type_name);
    /// `Type(Name, Members)` makes a [Type](language.md#types). Members that are Funcs become methods.
    "Type" as Type 2..=2 Reads(new_type);
    /// `Set Method(T, Name, F)` adds or replaces a method for all instances.
    "Set Method" 3..=3 Reads(set_method);

    /// `Throw(Message)`, `Throw(Kind, Message)` and `Throw(E)` raise an error.
    "Throw" as Throw 1..=2 Reads(throw);
    /// `Assert(C)` and `Assert(C, Message)` raise `Assert` unless C is True.
    "Assert" as Assert 1..=2 Reads(assert);

    /// `Arguments()` gives the Strings after `--`.
    "Arguments" 0..=0 Reads(arguments);
    /// `Clock()` gives monotonic seconds.
    "Clock" 0..=0 Reads(|call| crate::parallel::clock(call.runtime));
    /// `Host(Name, ...)` calls a function that the [embedder](embedding.md) registered.
    "Host" 1..=MANY Reads(host);
}

fn write(call: Call<'_>, separator: &str, end: &str) -> Outcome {
    call.runtime.check_effect(call.name)?;
    let mut text = String::new();
    for (index, value) in call.arguments.iter().enumerate() {
        print::push(&mut text, if index == 0 { "" } else { separator })?;
        print::bare(call.runtime, &mut text, value)?;
    }
    print::push(&mut text, end)?;
    call.runtime.output.borrow_mut().write_all(text.as_bytes())?;
    Ok(Value::NULL)
}

fn new_type(call: Call<'_>) -> Outcome {
    let (name, members) = (call.str(0)?, call.expect(1, "a Structure of members", Value::as_fields)?);
    Type::create(call.runtime, name, members).map(Value::of_type)
}

fn type_name(call: Call<'_>) -> Outcome {
    let value = &call.arguments[0];
    if value.is_class() || value.as_opaque().is_some() {
        return Value::string(value.type_name());
    }
    let instance_of = value.as_record().and_then(|record| record.shape().instance_of());
    let kept = instance_of.map_or(&call.runtime.type_names[value.tag() as usize], |of| &of.name_value);
    let name = kept.get().cloned().map_or_else(|| Value::string(value.type_name()), Ok)?;
    kept.get_or_init(|| name.clone());
    Ok(name)
}

fn set_method(call: Call<'_>) -> Outcome {
    call.runtime.check_effect(call.name)?;
    let (of, name) = (call.expect(0, "a Type", Value::as_type)?, call.str(1)?);
    call.expect(2, "a Func", Value::as_function)?;
    fields::check_name(name)?;
    let (name, function) = (call.runtime.shapes.name(&tidy(name))?, call.arguments[2].clone());
    of.define(call.runtime, name, function)?;
    crate::parallel::note_new_method(call.runtime, of);
    call.runtime.graph.note_new_method(of);
    Ok(Value::NULL)
}

fn throw(call: Call<'_>) -> Outcome {
    Err(match call.arguments {
        [_, _] => Fault::thrown(call.str(0)?.to_owned(), call.str(1)?.to_owned()),
        [message] if let Some(message) = message.as_str() => Fault::new(Kind::Error, message),
        _ => call.expect(0, "a String or a caught error", |error| Fault::from_structure(call.runtime, error))?,
    })
}

fn assert(call: Call<'_>) -> Outcome {
    let holds = condition(&call.arguments[0])?;
    let message = if call.arguments.len() == 2 { call.str(1)? } else { "the assertion failed" };
    if holds { Ok(Value::NULL) } else { Err(Fault::new(Kind::Assert, message)) }
}

fn arguments(call: Call<'_>) -> Outcome {
    Value::array(call.runtime.options.arguments.iter().map(|text| Value::string(text)).collect::<Outcome<Vec<_>>>()?)
}

fn host(call: Call<'_>) -> Outcome {
    let (runtime, name) = (call.runtime, call.str(0)?);
    runtime.check_effect(call.name)?;
    let functions = runtime.host_functions.borrow();
    let missing = || Fault::new(Kind::Name, format!("the program that runs this script has no host function `{name}`"));
    let function = functions.get(&crate::embed::host_key(name)).ok_or_else(missing)?;
    let arguments = Data::export_all(runtime, &call.arguments[1..])?;
    crate::embed::call_host(runtime, name, || function(&arguments))
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Fault {
        match error.kind() {
            std::io::ErrorKind::OutOfMemory => crate::value::heap::out_of_memory(),
            _ => Fault::new(Kind::Output, format!("cannot write the output: {error}")),
        }
    }
}
