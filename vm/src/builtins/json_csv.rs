//! The built-ins that turn text into values and back: their options. The work is in `crate::formats`.

use super::Call;
use super::options::Options;
use crate::formats::{csv, json, pairs};
use crate::limits::MAX_JSON_INDENT;
use crate::runtime::Outcome;
use crate::value::Value;

builtins! {
    /// These need no capability. [JSON and CSV](library/json-csv.md) has the rules and the options.
    "JSON and CSV":

    /// `Parse JSON(Text)` gives the value. Objects become Structures, or Maps where a key is no name or with
    /// `{Maps: True}`.
    "Parse JSON" 1..=2 Reads(parse_json);
    /// `To JSON(X)` gives compact text, and `To JSON(X, {Indent: 2})` one item on each line.
    "To JSON" 1..=2 Reads(to_json);
    /// `Parse CSV(Text, Options)` gives a Structure for each row. Cells are Strings unless the options give types, as in
    /// `{Columns: {Id: "String", Price: "Float", Expiry: "Date"}}`.
    "Parse CSV" 1..=2 Reads(parse_csv);
    /// `To CSV(Rows, Options)` gives the text of Structures, Maps or Arrays. No text in it becomes a formula.
    "To CSV" 1..=2 Reads(to_csv);
}

pub fn parse_json(call: Call<'_>) -> Outcome {
    json::read(call.runtime, call.str(0)?, call.options(1, &["Maps"])?.flag("Maps", false)?)
}

pub fn to_json(call: Call<'_>) -> Outcome {
    let spaces = |value: &Value| value.as_int()?.try_into().ok().filter(|count| *count <= MAX_JSON_INDENT);
    let indent = call.options(1, &["Indent"])?.get("Indent", &format!("an Int from 0 to {MAX_JSON_INDENT}"), spaces)?;
    json::write(call.runtime, &call.arguments[0], indent)
}

pub fn parse_csv(call: Call<'_>) -> Outcome {
    const KNOWN: [&str; 9] =
        ["Columns", "Guess", "Separator", "Header", "Skip", "Footer", "Trim", "Decimal Mark", "Date Order"];
    let options = call.options(1, &KNOWN)?;
    let column = |(name, of): (&Value, &Value)| {
        Some(csv::Column { name: name.as_str()?.to_owned(), of: csv::CellType::named(of.as_str()?)? })
    };
    let types = "a Structure or a Map of \"String\", \"Int\", \"Float\", \"Decimal\", \"Date\" and \"Bool\"";
    let marks = [(".", csv::Mark::Point), (",", csv::Mark::Comma)];
    let orders = [("DMY", csv::Order::DayFirst), ("MDY", csv::Order::MonthFirst)];
    let reading = csv::Reading {
        columns: options.get("Columns", types, |columns| pairs(columns)?.map(column).collect())?,
        guesses: options.flag("Guess", false)?,
        separator: separator(options)?,
        has_header: options.flag("Header", true)?,
        skipped_lines: options.count("Skip")?.unwrap_or(0),
        footer_rows: options.count("Footer")?,
        trims: options.flag("Trim", true)?,
        mark: options.get("Decimal Mark", "\".\" or \",\"", |value| choice(value, marks))?,
        order: options.get("Date Order", "\"DMY\" or \"MDY\"", |value| choice(value, orders))?,
    };
    csv::read(call.runtime, call.str(0)?, &reading)
}

pub fn to_csv(call: Call<'_>) -> Outcome {
    let options = call.options(1, &["Columns", "Separator"])?;
    let columns = options.get("Columns", "an Array of names", Value::as_items)?;
    csv::write(call.runtime, call.items(0)?, columns, separator(options)?.unwrap_or(b','))
}

fn separator(options: Options<'_>) -> Outcome<Option<u8>> {
    options.get("Separator", "one ASCII character, and no quote or line end", |value| {
        match value.as_str()?.as_bytes() {
            [byte] if !b"\"\r\n".contains(byte) => Some(*byte),
            _ => None,
        }
    })
}

fn choice<T>(value: &Value, choices: [(&str, T); 2]) -> Option<T> {
    let text = value.as_str()?;
    choices.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(text)).map(|(_, choice)| choice)
}
