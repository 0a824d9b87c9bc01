//! Rows as CSV. A column's type is guessed, unless its header says it, as in `Premium (Decimal)`.
//!
//! An export says the type of just those columns that a guess would get wrong.

use std::collections::HashMap;

use argot_client::formats::{parse_csv, to_csv};
use argot_client::stored::{Fields, Stored, is_field_name, name_key, time_text};
use argot_client::{Data, RunError};
use serde_json::json;

use super::arguments::Import;
use super::rows::{Row, name_column};

/// The types that `Parse CSV` reads as people write them.
const PARSED: [&str; 5] = ["Int", "Float", "Decimal", "Date", "Bool"];
const VERBATIM: [&str; 3] = ["String", "Time", "JSON"];

struct Column {
    header: String,
    field: String,
    /// One of the above, or `@` and a Class.
    of: Option<String>,
}

/// Cells by row and column, under their headers.
type Table = (Vec<String>, Vec<Vec<Data>>);

pub fn write(rows: &[Fields]) -> Result<String, RunError> {
    let (mut names, mut positions, mut columns) = (Vec::new(), HashMap::new(), Vec::<Vec<_>>::new());
    for (number, row) in rows.iter().enumerate() {
        for (name, value) in &row.0 {
            let position = *positions.entry(name_key(name)).or_insert_with(|| {
                names.push(name.clone());
                columns.push(vec![None; rows.len()]);
                names.len() - 1
            });
            columns[position][number] = Some(value);
        }
    }
    let types: Vec<_> = columns.iter().map(|values| type_of(values)).collect();
    let row = |number: usize| Data::Array(columns.iter().zip(&types).map(|(it, of)| cell(it[number], of)).collect());
    let cells = Data::Array((0..rows.len()).map(row).collect());
    let text = |headers: &[String]| {
        to_csv(&cells, &[("Columns", Data::Array(headers.iter().map(|it| it[..].into()).collect()))])
    };
    let plain = text(&names)?;
    let guessed =
        table(&plain, &[], &[("Guess", true.into())]).ok().filter(|it| it.0 == names && it.1.len() == rows.len());
    let comes_back = |at: usize, guessed: &Vec<Vec<Data>>| match at {
        0 => columns[0].iter().all(|name| matches!(name, Some(Stored::String(name)) if name.trim() == name)),
        _ => columns[at].iter().zip(guessed).all(|(value, row)| *value == Some(&stored(&row[at]))),
    };
    let header = |(at, name): (usize, &String)| match &guessed {
        Some((_, guessed)) if comes_back(at, guessed) && stray(guessed, at).is_none() => name.clone(),
        _ => format!("{name} ({})", types[at]),
    };
    let headers: Vec<_> = names.iter().enumerate().map(header).collect();
    if headers == names { Ok(plain) } else { text(&headers) }
}

pub fn read(text: &str, import: &Import) -> Result<Vec<Row>, String> {
    let parse = |more: &[(&str, Data)]| table(text, &import.options, more).map_err(|error| error.message);
    let (headers, verbatim) = parse(&[("Trim", false.into())])?;
    if verbatim.is_empty() {
        return Ok(Vec::new());
    }
    let columns = columns(headers, &import.columns)?;
    let name_at = name_column(columns.iter().map(|column| &column.field[..]), import.name.as_deref())?;
    let is_field = |at: &usize| *at != name_at || import.name.is_some();
    let needs_guess = (0..columns.len()).filter(is_field).any(|at| columns[at].of.is_none());
    let guessed = if needs_guess { parse(&[("Guess", true.into())])?.1 } else { Vec::new() };
    for (at, Column { field, .. }) in columns.iter().enumerate().filter(|(at, it)| *at != name_at && it.of.is_none()) {
        if let Some((number, cell)) = stray(&guessed, at) {
            let mend = format!("mend or empty it, or give --column \"{field}=String\"");
            return Err(format!("row {number} has \"{cell:.60}\" among the numbers of the column {field}; {mend}"));
        }
    }
    let typed =
        columns.iter().filter_map(|it| Some((&it.header[..], it.of.as_deref().filter(|of| PARSED.contains(of))?)));
    let typed: Vec<_> = typed.map(|(header, of)| (header.into(), of.into())).collect();
    // A row of totals is told by a guess, which is made of any file that is not an export.
    let footer = (!needs_guess && import.columns.is_empty()).then_some(("Footer", 0.into()));
    let options: Vec<_> = [("Columns", Data::Map(typed.clone()))].into_iter().chain(footer).collect();
    let parsed = if typed.is_empty() { Vec::new() } else { parse(&options)?.1 };
    if [&guessed, &parsed].iter().any(|rows| !rows.is_empty() && rows.len() != verbatim.len()) {
        return Err("it is not clear where the table starts; say so with --option Skip=LINES".into());
    }
    let row = |(number, cells): (usize, &Vec<Data>)| {
        let (mut parsed, mut fields) = (parsed.get(number).into_iter().flatten(), Vec::new());
        for (at, Column { field, of, .. }) in columns.iter().enumerate() {
            let value = match of.as_deref() {
                Some(of) if PARSED.contains(&of) => Ok(parsed.next().map(stored)),
                Some(of) => value(text_of(&cells[at]), of),
                None => Ok(guessed.get(number).map(|row| stored(&row[at]))),
            };
            let value = value.map_err(|why| format!("row {}, column {field}: {why}", number + 1))?;
            fields.extend(value.filter(|_| is_field(&at)).map(|value| (field.clone(), value)));
        }
        let name = text_of(&cells[name_at]);
        Ok(Row { name: if columns[name_at].of.is_some() { name } else { name.trim() }.into(), fields: Fields(fields) })
    };
    verbatim.iter().enumerate().map(row).collect()
}

/// A cell such as `n/a`, which would turn a column of numbers into Strings, and its row.
fn stray(guessed: &[Vec<Data>], at: usize) -> Option<(usize, &str)> {
    let filled = (1..).zip(guessed).map(|(number, row)| (number, text_of(&row[at]))).filter(|it| !it.1.is_empty());
    let is_code = |cell: &str| matches!(cell.as_bytes(), [b'0', b'0'..=b'9', ..]);
    let is_number = |cell: &str| cell.replace(',', "").parse().is_ok_and(f64::is_finite);
    let numbers = filled.clone().filter(|(_, cell)| is_number(cell) && !is_code(cell)).count();
    filled.clone().find(|(_, cell)| !is_number(cell)).filter(|_| 2 * numbers > filled.count())
}

fn columns(headers: Vec<String>, given: &[(String, String)]) -> Result<Vec<Column>, String> {
    let known = |of: &str| {
        let named = PARSED.iter().chain(&VERBATIM).find(|it| it.eq_ignore_ascii_case(of.trim()));
        named.map(ToString::to_string).or(of.starts_with('@').then(|| of.to_owned()))
    };
    let column = |header: String| {
        let typed =
            header.strip_suffix(')').and_then(|it| it.split_once(" (")).and_then(|(it, of)| Some((it, known(of)?)));
        let (field, of) = typed.map_or((&header[..], None), |(field, of)| (field, Some(of)));
        if !is_field_name(field) {
            return Err(format!("the column {header:?} is no field's name; use letters, digits, `_` and spaces"));
        }
        Ok(Column { field: field.to_owned(), of, header })
    };
    let mut columns = headers.into_iter().map(column).collect::<Result<Vec<_>, _>>()?;
    for (name, of) in given {
        let column = columns.iter_mut().find(|column| name_key(&column.field) == name_key(name));
        let unknown = || format!("{of:?} is no type; use {}, {} or @CLASS", PARSED.join(", "), VERBATIM.join(", "));
        column.ok_or_else(|| format!("it has no column {name:?}"))?.of = Some(known(of).ok_or_else(unknown)?);
    }
    Ok(columns)
}

fn table(text: &str, given: &[(String, String)], more: &[(&str, Data)]) -> Result<Table, RunError> {
    let is_given = |name: &str| given.iter().any(|(given, _)| given.eq_ignore_ascii_case(name));
    let options =
        given.iter().map(|(name, value)| (&name[..], value.parse().map_or_else(|_| value[..].into(), Data::Int)));
    let options: Vec<_> = options.chain(more.iter().filter(|(name, _)| !is_given(name)).cloned()).collect();
    let (Data::Array(rows), mut headers) = (parse_csv(text, &options)?, Vec::new()) else {
        return Ok(Table::default());
    };
    let cells = |row| {
        let (names, cells): (Vec<String>, _) = match row {
            Data::Structure(fields) => fields.into_iter().unzip(),
            Data::Map(entries) => entries.into_iter().map(|(name, cell)| (text_of(&name).to_owned(), cell)).unzip(),
            _ => Default::default(),
        };
        headers = names;
        cells
    };
    let rows = rows.into_iter().map(cells).collect();
    Ok((headers, rows))
}

/// JSON holds what no other type does: collections, mixed types, and the difference between Null, "" and no field.
fn type_of(values: &[Option<&Stored>]) -> String {
    let of = |value: &Option<&Stored>| match value {
        Some(Stored::Null) => None,
        Some(Stored::Bool(_)) => Some("Bool".into()),
        Some(Stored::Int(_)) => Some("Int".into()),
        Some(Stored::Float(value)) if value.is_finite() => Some("Float".into()),
        Some(Stored::Decimal(_)) => Some("Decimal".into()),
        Some(Stored::Date(date)) if date.year() >= 1000 => Some("Date".into()),
        Some(Stored::Time(_)) => Some("Time".into()),
        Some(Stored::Reference(names)) if names.1.trim() == names.1 => Some(format!("@{}", names.0)),
        Some(Stored::String(_)) => Some("String".into()),
        _ => Some("JSON".to_owned()),
    };
    let mut types = values.iter().filter_map(of);
    let shared = types.next().filter(|first| types.all(|other| other == *first));
    shared.filter(|of| of != "String" || !values.contains(&Some(&Stored::Null))).unwrap_or("JSON".into())
}

fn cell(value: Option<&Stored>, of: &str) -> Data {
    match value {
        Some(value) if of == "JSON" => value.to_string().into(),
        Some(Stored::Bool(value)) => (*value).into(),
        Some(Stored::Int(value)) => (*value).into(),
        Some(Stored::Float(value)) => (*value).into(),
        Some(Stored::Decimal(value)) => (*value).into(),
        Some(Stored::Date(date)) => (*date).into(),
        Some(Stored::Time(time)) => time_text(time).into(),
        Some(Stored::Reference(names)) => names.1[..].into(),
        Some(Stored::String(text)) => text[..].into(),
        _ => Data::Null,
    }
}

/// The inverse of [`cell`], for the types that `Parse CSV` leaves as text. Nothing means that there is no such field.
fn value(cell: &str, of: &str) -> Result<Option<Stored>, String> {
    let json = match of {
        "String" => return Ok(Some(Stored::String(cell.to_owned()))),
        _ if cell.trim().is_empty() => return Ok((of != "JSON").then_some(Stored::Null)),
        "JSON" => cell.to_owned(),
        "Time" => json!({"$time": cell.trim()}).to_string(),
        _ => json!({"$ref": [&of[1..], cell.trim()]}).to_string(),
    };
    Stored::from_json(json.as_bytes()).map(Some)
}

fn stored(cell: &Data) -> Stored {
    match cell {
        Data::Bool(value) => Stored::Bool(*value),
        Data::Int(value) => Stored::Int(*value),
        Data::Float(value) => Stored::Float(*value),
        Data::Decimal(value) => Stored::Decimal(*value),
        Data::Date(date) => Stored::Date(*date),
        Data::String(text) => Stored::String(text.clone()),
        _ => Stored::Null,
    }
}

fn text_of(cell: &Data) -> &str {
    if let Data::String(text) = cell { text } else { "" }
}
