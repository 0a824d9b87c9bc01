//! `check`: reports what is wrong with scripts, without running them.

use std::env;

use argot_analysis::check::{Finding, Report};
use argot_client::{Client, ScriptFolder};
use clap::Args;
use clap::builder::{PathBufValueParser, TypedValueParser};
use serde_json::{Value, json};

use crate::arguments::{Format, Place, place};
use crate::failure::{Failure, Outcome};
use crate::terminal::{counted, note, print_json_rows, print_lines, scripts};

#[derive(Args)]
pub struct Arguments {
    /// Files, folders, or stored scripts and folders, as in prod:lib, dev or review/7:risk/eod
    #[arg(value_name = "PATH", default_value = ".", value_parser = PathBufValueParser::new().try_map(place))]
    places: Vec<Place>,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    format: Format,
}

pub fn check(arguments: &Arguments) -> Outcome {
    crate::allocator::prepare_for_heavy_use();
    let Report { scripts: count, findings, unreadable } = gather(&arguments.places)?;
    let printed = if arguments.format.json {
        let unread = unreadable.iter().map(|message| json!({"severity": "error", "kind": "file", "message": message}));
        print_json_rows(unread.chain(findings.iter().map(describe)).map(|row| row.to_string()))
    } else {
        print_lines(unreadable.iter().chain(findings.iter().map(|finding| &finding.text)))
    };
    let warnings = findings.iter().filter(|finding| finding.severity() == "warning").count();
    let errors = findings.len() - warnings + unreadable.len();
    let summary =
        format!("{} and {} in {}", counted(errors, "error"), counted(warnings, "warning"), scripts(count as u64));
    // The exit status tells the verdict, also when nobody reads the findings.
    if errors > 0 || (arguments.strict && warnings > 0) {
        return Err(Failure::Located(summary));
    }
    note(summary);
    printed
}

fn gather(places: &[Place]) -> Outcome<Report> {
    let mut folders: Vec<ScriptFolder> = Vec::new();
    let mut report = Report::default();
    for place in places {
        match place {
            Place::Served(database, path) => report.add_stored(&crate::client()?, database, path.as_slice())?,
            // The files of one root are checked together, so that none is read or reported twice.
            Place::Local(path) => ScriptFolder::under(path)?.into_iter().for_each(|mut found| {
                match folders.iter_mut().find(|folder| folder.root == found.root) {
                    Some(folder) => {
                        (folder.files.append(&mut found.files), folder.problems.append(&mut found.problems)).0
                    }
                    None => folders.push(found),
                }
            }),
        }
    }
    let here = env::current_dir().map_err(Failure::to("find the current folder"))?;
    for mut folder in folders {
        folder.files.sort_by(|one, other| one.file.cmp(&other.file));
        folder.files.dedup_by(|one, other| one.file == other.file);
        report.add_folder(folder, &here, Client::from_environment)?;
    }
    Ok(report)
}

fn describe(finding: &Finding) -> Value {
    let found = &finding.problem.diagnostic;
    json!({
        "script": finding.script,
        "line": found.line,
        "column": found.column,
        "length": found.length,
        "severity": finding.severity(),
        "kind": finding.problem.topic.name(),
        "message": found.message,
        "help": found.help,
    })
}
