//! `doc`: shows what a built-in, a definition or a script is, from the comments that were written for it.

mod manual;
mod search;

use argot_analysis::{Description, Kind};
use clap::Args;
use serde_json::{Value, json};

use self::manual::Entry;
pub use self::manual::Manual;
pub use self::search::look_up;
use crate::arguments::Format;
use crate::failure::Outcome;
use crate::terminal::{print, print_json, print_lines};

const TEXT_WIDTH: usize = 120;
const INDENT: &str = "    ";

#[derive(Args)]
pub struct Arguments {
    /// As in Sort, Black Scholes, std/curves, lib/curves.Flat or prod:Present Value. With none, built-ins and scripts are listed
    #[arg(value_name = "NAME")]
    words: Vec<String>,
    #[command(flatten)]
    format: Format,
}

pub fn doc(Arguments { words, format }: Arguments) -> Outcome {
    let mut entries = if words.is_empty() { search::at_hand(|_, _| true)?.entries } else { look_up(&words.join(" "))? };
    if words.is_empty() {
        entries.retain(|entry| entry.script.is_none() || entry.description.kind == Kind::Script);
    }
    if format.json {
        print_json(&entries.iter().map(|entry| describe(entry.script.as_deref(), &entry.description)).collect())
    } else if words.is_empty() {
        print_lines(entries.iter().map(|Entry { script, description, .. }| {
            let about = description.doc.lines().next().filter(|_| script.is_some());
            about.map_or(description.signature.clone(), |about| format!("{}  // {about}", description.signature))
        }))
    } else {
        print_entries(&entries)
    }
}

pub fn print_entries(entries: &[Entry]) -> Outcome {
    let mut text = String::new();
    for Entry { script, description, .. } in entries {
        let place = match (script, description.kind) {
            (_, Kind::Script) => String::new(),
            (Some(script), _) => format!("  // {script}:{}", description.span.line),
            (None, Kind::Form) => "  // form".to_owned(),
            (None, _) => "  // built-in".to_owned(),
        };
        write(&mut text, description, &place, "");
        text.push('\n');
    }
    print(text.trim_end())
}

pub fn print_description(description: &Description) -> Outcome {
    let mut text = String::new();
    write(&mut text, description, "", "");
    print(text.trim_end())
}

fn write(text: &mut String, description: &Description, place: &str, indent: &str) {
    *text += &format!("{indent}{}{place}\n", description.signature);
    let inner = [indent, INDENT].concat();
    for mut line in description.doc.lines() {
        while line.len() > TEXT_WIDTH
            && let Some(space) = line[..line.floor_char_boundary(TEXT_WIDTH)].rfind(' ')
        {
            *text += &format!("{inner}{}\n", &line[..space]);
            line = &line[space + 1..];
        }
        *text += format!("{inner}{line}").trim_end();
        text.push('\n');
    }
    let is_script = description.kind == Kind::Script;
    // A field that has no comment is all in its Type's signature.
    for member in description.members.iter().filter(|it| it.kind != Kind::Field || !it.doc.is_empty()) {
        *text += if is_script { "\n" } else { "" };
        write(text, member, "", if is_script { indent } else { &inner });
    }
}

fn describe(
    script: Option<&str>,
    Description { name, kind, signature, doc, span, members, .. }: &Description,
) -> Value {
    let members: Vec<_> = members.iter().map(|member| describe(script, member)).collect();
    let (kind, line) = (format!("{kind:?}"), script.map(|_| span.line));
    json!({"name": name, "kind": kind, "signature": signature, "doc": doc, "script": script, "line": line, "members": members})
}
