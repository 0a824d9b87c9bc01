//! JSON and CSV. Scripts reach them through built-ins, and Rust through the functions here, which call those same
//! built-ins and take the same options: `parse_csv(text, &[("Guess", true.into())])`.

pub(crate) mod csv;
pub(crate) mod json;
mod layout;
mod output;

use std::sync::Arc;

use crate::builtins::{Call, json_csv};
use crate::operations::fields;
use crate::runtime::Outcome;
use crate::value::Value;
use crate::{Data, Options, RunError, Sources, Vm};

pub fn parse_json(text: &str, options: &[(&str, Data)]) -> Result<Data, RunError> {
    convert("Parse JSON", json_csv::parse_json, &text.into(), options)
}

pub fn to_json(data: &Data, options: &[(&str, Data)]) -> Result<String, RunError> {
    convert("To JSON", json_csv::to_json, data, options).map(into_text)
}

pub fn parse_csv(text: &str, options: &[(&str, Data)]) -> Result<Data, RunError> {
    convert("Parse CSV", json_csv::parse_csv, &text.into(), options)
}

pub fn to_csv(rows: &Data, options: &[(&str, Data)]) -> Result<String, RunError> {
    convert("To CSV", json_csv::to_csv, rows, options).map(into_text)
}

/// The keys and values of a Map, or the names and values of a record's fields.
pub(crate) fn pairs(value: &Value) -> Option<impl Iterator<Item = (&Value, &Value)>> {
    let (map, record) = (value.as_map(), value.as_fields());
    let pairs = map.into_iter().flat_map(|map| map.iter()).chain(record.into_iter().flat_map(fields::entries));
    (map.is_some() || record.is_some()).then_some(pairs)
}

fn convert(
    name: &'static str,
    builtin: fn(Call<'_>) -> Outcome,
    input: &Data,
    options: &[(&str, Data)],
) -> Result<Data, RunError> {
    let options = Data::Structure(options.iter().map(|(name, value)| (name.to_string(), value.clone())).collect());
    Vm::new(Arc::new(Sources::default()), Options::default())?.enter(|runtime| {
        let arguments = &[input.import(runtime)?, options.import(runtime)?];
        Data::export(runtime, &builtin(Call { runtime, arguments, name: &name })?)
    })
}

fn into_text(written: Data) -> String {
    let Data::String(text) = written else { unreachable!("the writers give Strings") };
    text
}
