//! `audit` and `revision`.

pub mod arguments;
mod revision;

use argot_audit::Verifier;
use argot_client::messages::{AuditEntry, ListAuditRequest};
use arguments::{Command, Log, Verify};
pub use revision::revision;
use serde_json::{Value, json};

use crate::failure::{Failure, Outcome};
use crate::terminal::{note, print, print_json, print_lines, time};

pub fn audit(command: Command) -> Outcome {
    match command {
        Command::Log(arguments) => log(arguments),
        Command::Verify(arguments) => verify(&arguments),
    }
}

fn log(Log { review, user, since, until, before, limit, format }: Log) -> Outcome {
    let (user, limit) = (user.unwrap_or_default(), limit.unwrap_or_default());
    let filter = ListAuditRequest { review, user, since_unix_ms: since, until_unix_ms: until, before, limit };
    let entries = crate::client()?.audit_log(&filter)?;
    if format.json {
        return print_json(&entries.iter().map(describe).collect());
    }
    let width = entries.first().map_or(0, |newest| newest.number.to_string().len());
    print_lines(
        entries.iter().map(|entry| format!("{:width$}  {}  {}", entry.number, time(entry.at_unix_ms), entry.sentence)),
    )
}

fn describe(entry: &AuditEntry) -> Value {
    json!({
        "number": entry.number,
        "time": time(entry.at_unix_ms),
        "actor": entry.actor,
        "kind": entry.kind,
        "review": (entry.review != 0).then_some(entry.review),
        "revision": (entry.revision != 0).then_some(entry.revision),
        "sentence": entry.sentence,
        "hash": hex::encode(&entry.hash),
    })
}

fn verify(Verify { anchors, skip_sources, format }: &Verify) -> Outcome {
    let start = || Verifier::new(anchors, !skip_sources);
    let report = crate::client()?.export_audit(!skip_sources, start, Verifier::take)?.finish();
    let entries = report.anchor.map_or(0, |anchor| anchor.number);
    // An anchor of a faulty log would vouch for the fault.
    let anchor = report.anchor.filter(|_| report.faults.is_empty()).map(|anchor| anchor.to_string());
    if format.json {
        print_json(&json!({
            "sound": anchor.is_some(),
            "anchor": anchor,
            "entries": entries,
            "revisions": report.revisions,
            "data_commits": report.data_commits,
            "sources": report.sources,
            "faults": report.faults,
            "total_faults": report.total_faults,
        }))?;
    }
    let Some(anchor) = anchor else {
        report.faults.iter().for_each(|fault| note(format_args!("fault: {fault}")));
        return Err(Failure::Request(format!(
            "the history is not sound (faults: {}); keep a copy of the server's data folder, and compare it with a backup",
            report.total_faults
        )));
    };
    let sources = if *skip_sources { "not checked".into() } else { report.sources.to_string() };
    let data = if report.data_commits > 0 { format!("; data commits: {}", report.data_commits) } else { String::new() };
    note(format_args!(
        "The history is sound. Entries: {entries}; revisions: {}; versions of scripts: {sources}{data}; anchors: {}.",
        report.revisions,
        anchors.len()
    ));
    if format.json {
        return Ok(());
    }
    note("Keep this anchor away from the server, and give it to the next check with --anchor:");
    print(anchor)
}
