//! Writes rows as CSV, under a header of all the names that they have.

use std::io;

use argot_syntax::names::fold;
use csv::{ByteRecord, QuoteStyle, WriterBuilder};

use super::formulas;
use crate::formats::output::Output;
use crate::formats::pairs;
use crate::operations::{fields, print};
use crate::runtime::{Fault, Outcome, Runtime};
use crate::value::shape::Shape;
use crate::value::{Items, Value, View, heap};

pub fn write(runtime: &Runtime, rows: Items<'_>, columns: Option<Items<'_>>, separator: u8) -> Outcome {
    let names = columns.map_or_else(|| all_names(rows), |columns| Ok(columns.iter().collect()))?;
    // A lone column shows no separator, so a reader might take the `;` in its cells for one.
    let quoting = if names.len() == 1 { QuoteStyle::NonNumeric } else { QuoteStyle::Necessary };
    let out =
        WriterBuilder::new().quote_style(quoting).delimiter(separator).flexible(true).from_writer(Output::default());
    let mut writer = Writer { runtime, out, row: ByteRecord::new(), text: String::new(), slots: None };
    if !names.is_empty() {
        names.iter().try_for_each(|name| writer.cell(name))?;
        writer.end_row()?;
    }
    for row in rows.iter() {
        writer.cells(&row, &names)?;
        writer.end_row()?;
    }
    writer.out.flush()?;
    writer.out.get_ref().to_value()
}

/// In the order in which they first appear. A field is one column however its rows spell it.
fn all_names(rows: Items<'_>) -> Outcome<Vec<Value>> {
    let (mut names, mut folded, mut last_shape) = (Value::empty_map()?, Value::empty_map()?, None);
    for row in rows.iter() {
        heap::poll()?;
        let shape = fixed_shape(&row);
        if std::mem::replace(&mut last_shape, shape) == shape && shape.is_some() {
            continue;
        }
        for (name, _) in pairs(&row).into_iter().flatten() {
            if let Some(field) = name.as_str().filter(|_| row.as_record().is_some()) {
                let (folded, key) = (folded.map_mut()?, Value::string(&fold(field))?);
                if folded.get(&key)?.is_some() {
                    continue;
                }
                folded.insert(&key, Value::NULL)?;
            }
            names.map_mut()?.insert(name, Value::NULL)?;
        }
    }
    Ok(names.map_mut()?.iter().map(|(name, _)| name.clone()).collect())
}

/// The shape of a record that has its fields in slots.
fn fixed_shape(row: &Value) -> Option<&'static Shape> {
    row.as_record().map(|record| record.shape()).filter(|shape| !shape.is_dictionary())
}

struct Writer<'a> {
    runtime: &'a Runtime,
    out: csv::Writer<Output>,
    row: ByteRecord,
    text: String,
    /// The last row's shape, and its slot for each column.
    slots: Option<(&'static Shape, Vec<Option<usize>>)>,
}

impl Writer<'_> {
    fn cells(&mut self, row: &Value, names: &[Value]) -> Outcome<()> {
        let (runtime, null) = (self.runtime, &Value::NULL);
        match row.view() {
            View::Array(items) => items.iter().try_for_each(|item| self.cell(&item)),
            View::Map(map) => names.iter().try_for_each(|name| self.cell(map.get(name)?.unwrap_or(null))),
            View::Record(record) if let Some(shape) = fixed_shape(row) => {
                let slot = |name: &Value| shape.slot_of(runtime.shapes.known_key(name.as_str()?)?);
                let known = self.slots.take().filter(|(known, _)| *known == shape);
                let slots = known.map_or_else(|| names.iter().map(slot).collect(), |(_, slots)| slots);
                slots.iter().try_for_each(|slot| self.cell(slot.map_or(null, |slot| &record.slots()[slot])))?;
                self.slots = Some((shape, slots));
                Ok(())
            }
            View::Record(record) => names.iter().try_for_each(|name| {
                self.cell(name.as_str().and_then(|name| fields::find_text(runtime, record, name)).unwrap_or(null))
            }),
            _ => Err(Fault::wrong_type("a row of CSV is a Structure, a Map or an Array", row)),
        }
    }

    fn cell(&mut self, value: &Value) -> Outcome<()> {
        match value.view() {
            View::Null => self.row.push_field(b""),
            View::Int(int) => self.row.push_field(itoa::Buffer::new().format(int).as_bytes()),
            View::Float(float) if float.is_finite() => {
                self.row.push_field(ryu::Buffer::new().format_finite(float).as_bytes());
            }
            View::String(text) if !formulas::needs_guard(text.as_str()) => return self.push(text.as_str()),
            View::Func | View::Type(_) => return Err(Fault::wrong_type("only data can be written as CSV", value)),
            _ => {
                let mut text = std::mem::take(&mut self.text);
                print::bare(self.runtime, &mut text, value)?;
                if formulas::needs_guard(&text) {
                    text.insert(0, formulas::GUARD);
                }
                self.push(&text)?;
                text.clear();
                self.text = text;
            }
        }
        Ok(())
    }

    #[inline]
    fn push(&mut self, text: &str) -> Outcome<()> {
        // Cells can share one String, so a row can be far larger than its value.
        let bytes = self.row.as_slice().len() + text.len();
        if bytes > heap::MAX_SMALL_BYTES {
            heap::admit(bytes)?;
        }
        self.row.push_field(text.as_bytes());
        Ok(())
    }

    fn end_row(&mut self) -> Outcome<()> {
        self.out.write_byte_record(&self.row).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(cause) => cause,
            other => io::Error::other(format!("{other:?}")),
        })?;
        self.row.clear();
        self.runtime.signals.poll()
    }
}
