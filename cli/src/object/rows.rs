//! Objects as the rows of a file. A row is an object's fields, and one more that holds its name.

use argot_client::host::read_text;
use argot_client::messages::commit_objects_request::Write;
use argot_client::messages::{ObjectAction, StoredObject};
use argot_client::stored::{self, Fields, MAX_COMMIT_BYTES, MAX_COMMIT_OBJECTS, Stored, name_key};

use super::arguments::{FileFormat, Import};
use super::csv;
use crate::failure::{Failure, Outcome};
use crate::terminal::{print_json_rows, print_source};

/// The first is for Classes that have the second as a field.
pub const NAME_COLUMNS: [&str; 2] = ["Object Name", "Name"];

pub fn export(objects: &[StoredObject], format: FileFormat) -> Outcome {
    let mut rows = objects.iter().map(super::fields).collect::<Result<Vec<_>, _>>()?;
    let column = NAME_COLUMNS[usize::from(rows.iter().all(|row| row.get("name").is_none()))];
    for (row, object) in rows.iter_mut().zip(objects) {
        row.0.insert(0, (column.into(), Stored::String(object.name.clone())));
    }
    match format {
        FileFormat::Json => print_json_rows(rows.into_iter().map(|row| Stored::Structure(row).to_string())),
        FileFormat::Csv if rows.is_empty() => print_source("Name\n"),
        FileFormat::Csv => print_source(&csv::write(&rows)?),
    }
}

pub fn import(import: &Import) -> Outcome<Vec<Write>> {
    let failure = |why| Failure::Request(format!("cannot import {}: {why}", import.file.display()));
    if import.file.metadata().is_ok_and(|file| file.len() > MAX_COMMIT_BYTES as u64) {
        return Err(failure(stored::commit_too_large()));
    }
    let text = read_text(&import.file, import.encoding.as_deref())?;
    let rows = match import.format.unwrap_or_else(|| format_of(import, &text)) {
        _ if text.trim().is_empty() => Err("it is empty".into()),
        FileFormat::Csv => csv::read(&text, import),
        _ if import.columns.len() + import.options.len() > 0 => Err("--column and --option are for CSV".into()),
        FileFormat::Json => read_json(&text, import.name.as_deref()),
    };
    let rows = rows.map_err(failure)?;
    if rows.len() > MAX_COMMIT_OBJECTS {
        return Err(failure(stored::commit_too_large()));
    }
    let write = |(number, row): (usize, Row)| write(&import.class, row).map_err(|why| format!("row {number}: {why}"));
    (1..).zip(rows).map(write).collect::<Result<_, _>>().map_err(failure)
}

pub struct Row {
    pub name: String,
    pub fields: Fields,
}

/// Which of these columns names the objects.
pub fn name_column<'a>(columns: impl Iterator<Item = &'a str> + Clone, given: Option<&str>) -> Result<usize, String> {
    let wanted = given.as_ref().map_or(&NAME_COLUMNS[..], std::slice::from_ref);
    let found = wanted.iter().find_map(|wanted| columns.clone().position(|it| name_key(it) == name_key(wanted)));
    found.ok_or_else(|| {
        let (wanted, columns) = (given.unwrap_or("Name"), columns.collect::<Vec<_>>().join(", "));
        format!("there is no {wanted:?} to name the objects by; give --name with one of {columns:.300}")
    })
}

fn format_of(import: &Import, text: &str) -> FileFormat {
    let extension = import.file.extension().and_then(|it| it.to_str());
    let guess = if text.trim_start().starts_with(['[', '{']) { FileFormat::Json } else { FileFormat::Csv };
    extension.and_then(|it| clap::ValueEnum::from_str(it, true).ok()).unwrap_or(guess)
}

fn read_json(text: &str, name: Option<&str>) -> Result<Vec<Row>, String> {
    let rows = match Stored::from_json(text.as_bytes())? {
        Stored::Array(rows) => rows,
        row => vec![row],
    };
    let read = |row: Stored| {
        let mut fields = Fields::try_from(row)?;
        let column = name_column(fields.0.iter().map(|(name, _)| &name[..]), name)?;
        let value = if name.is_some() { fields.0[column].1.clone() } else { fields.0.remove(column).1 };
        // What `list --json` and `show --json` print.
        if let (Some(_), Some(Stored::Structure(inner))) = (fields.get("in_overlay"), fields.get("fields")) {
            fields = inner.clone();
        }
        match value {
            Stored::String(name) => Ok(Row { name, fields }),
            Stored::Int(number) => Ok(Row { name: number.to_string(), fields }),
            other => Err(format!("a name is a string or a whole number, not {:.60}", other.to_string())),
        }
    };
    (1..).zip(rows).map(|(number, row)| read(row).map_err(|why| format!("row {number}: {why}"))).collect()
}

fn write(class: &str, Row { name, fields }: Row) -> Result<Write, String> {
    stored::check_name("an object", &name)?;
    Ok(Write { class: class.into(), name, action: ObjectAction::Save.into(), fields: fields.to_json()?.into() })
}
