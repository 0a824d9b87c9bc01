//! Walks a value, and has one of `serde_json`'s formatters write its parts.

use std::io;

use serde_json::ser::{CompactFormatter, Formatter, PrettyFormatter};

use crate::formats::output::Output;
use crate::library::{Date, Decimal, Set, Time};
use crate::operations::compare::descend;
use crate::operations::{fields, print};
use crate::runtime::{Fault, Kind, Outcome, Runtime};
use crate::value::{Value, View};

pub fn write(runtime: &Runtime, value: &Value, indent: Option<usize>) -> Outcome {
    match indent.map(|spaces| vec![b' '; spaces]) {
        Some(indent) => Writer::run(runtime, value, PrettyFormatter::with_indent(&indent)),
        None => Writer::run(runtime, value, CompactFormatter),
    }
}

struct Writer<'a, F> {
    runtime: &'a Runtime,
    format: F,
    out: Output,
}

impl<F: Formatter> Writer<'_, F> {
    fn run(runtime: &Runtime, value: &Value, format: F) -> Outcome {
        let mut writer = Writer { runtime, format, out: Output::default() };
        writer.value(value, 0)?;
        writer.out.to_value()
    }

    fn value(&mut self, value: &Value, depth: u32) -> Outcome<()> {
        match value.view() {
            View::Unset | View::Null => self.bare("null"),
            View::Bool(value) => self.bare(if value { "true" } else { "false" }),
            View::Int(value) => self.bare(itoa::Buffer::new().format(value)),
            View::Float(number) if number.is_finite() => self.bare(ryu::Buffer::new().format_finite(number)),
            View::Float(_) => {
                Err(Fault::new(Kind::Value, format!("JSON has no {}; put Null in its place", self.printed(value)?)))
            }
            View::String(text) => self.string(text.as_str()),
            View::Array(items) => self.array(items.iter(), depth),
            View::Record(record) => self.object(fields::entries(record), depth),
            View::Map(map) => self.object(map.iter(), depth),
            _ if let Some(set) = value.downcast::<Set>() => self.array(set.iter().cloned(), depth),
            _ if value.downcast::<Decimal>().is_some() => self.bare(&self.printed(value)?),
            _ if is_date_or_time(value) => self.string(&self.printed(value)?),
            _ => Err(Fault::wrong_type("only data can be written as JSON", value)),
        }
    }

    fn array(&mut self, items: impl Iterator<Item = Value>, depth: u32) -> Outcome<()> {
        let depth = descend(self.runtime, depth)?;
        self.format.begin_array(&mut self.out)?;
        for (index, item) in items.enumerate() {
            self.format.begin_array_value(&mut self.out, index == 0)?;
            self.value(&item, depth)?;
            self.format.end_array_value(&mut self.out)?;
        }
        Ok(self.format.end_array(&mut self.out)?)
    }

    fn object<'v>(&mut self, entries: impl Iterator<Item = (&'v Value, &'v Value)>, depth: u32) -> Outcome<()> {
        let depth = descend(self.runtime, depth)?;
        self.format.begin_object(&mut self.out)?;
        for (index, (key, value)) in entries.enumerate() {
            self.format.begin_object_key(&mut self.out, index == 0)?;
            match key.as_str() {
                Some(text) => self.string(text)?,
                None => self.string(&self.printed(key)?)?,
            }
            self.format.begin_object_value(&mut self.out)?;
            self.value(value, depth)?;
            self.format.end_object_value(&mut self.out)?;
        }
        Ok(self.format.end_object(&mut self.out)?)
    }

    #[inline]
    fn bare(&mut self, text: &str) -> Outcome<()> {
        Ok(self.format.write_raw_fragment(&mut self.out, text)?)
    }

    #[inline]
    fn string(&mut self, text: &str) -> Outcome<()> {
        Ok(serde_json::to_writer(&mut self.out, text).map_err(io::Error::from)?)
    }

    fn printed(&self, value: &Value) -> Outcome<String> {
        let mut text = String::new();
        print::bare(self.runtime, &mut text, value).map(|()| text)
    }
}

fn is_date_or_time(value: &Value) -> bool {
    value.downcast::<Date>().is_some() || value.downcast::<Time>().is_some()
}
