//! `revision`: how a revision of prod came about, and who has loaded it.

use argot_client::messages::{RevisionDetails, WorkerLoads};
use serde_json::{Value, json};

use super::arguments::Revision;
use crate::failure::Outcome;
use crate::terminal::{print, print_json, print_lines, print_table, scripts, time};

pub fn revision(arguments: &Revision) -> Outcome {
    let details = crate::client()?.revision(arguments.number)?;
    if arguments.format.json {
        return print_json(&describe(&details));
    }
    let revision = details.revision.clone().unwrap_or_default();
    let approvers = match (revision.approvers.join(", "), details.later_approvers.join(", ")) {
        (before, _) if !before.is_empty() => before,
        (_, after) if !after.is_empty() => format!("{after}, afterwards"),
        _ => "still to come".into(),
    };
    let commit = if details.commit.is_empty() { "not yet; the git repository is behind" } else { &details.commit };
    print_lines([
        format!("Revision {}: {}", revision.number, revision.title),
        format!("Review:    {}, of {}", revision.review, scripts(revision.changes.into())),
        format!("Author:    {}", revision.author),
        format!("Approvers: {approvers}"),
        format!("Promoted:  {} by {}", time(revision.promoted_unix_ms), revision.promoter),
        format!("Commit:    {commit}"),
    ])?;
    if let Some(rollback) = &details.rollback {
        let at_once =
            if rollback.reason.is_empty() { String::new() } else { format!(", at once: {}", rollback.reason) };
        print(format_args!("Rollback:  to revision {}{at_once}", rollback.to_revision))?;
    }
    print_loads(&details)
}

fn print_loads(details: &RevisionDetails) -> Outcome {
    let row = |loads: &WorkerLoads| {
        let WorkerLoads { user, host, address, entry, count, first_unix_ms, last_unix_ms } = loads.clone();
        [user, host, address, entry, count.to_string(), time(first_unix_ms), time(last_unix_ms)]
    };
    print("")?;
    if !details.loads.is_empty() {
        let heads = ["LOADED BY", "HOST", "ADDRESS", "ENTRY", "LOADS", "FIRST", "LAST"].map(String::from);
        print_table([heads].into_iter().chain(details.loads.iter().map(row)))?;
    } else if details.other_loads == 0 && !details.loads_are_partial {
        print("No worker has loaded it from this server.")?;
    }
    if details.other_loads > 0 {
        print(format_args!("Loads by workers beyond the limit of this list: {}", details.other_loads))?;
    }
    print_lines(
        details.loads_are_partial.then_some("Earlier loads may be missing: their record was dropped or damaged."),
    )
}

fn describe(details: &RevisionDetails) -> Value {
    let revision = details.revision.clone().unwrap_or_default();
    let loads = details.loads.iter().map(|loads| {
        json!({
            "user": loads.user,
            "host": loads.host,
            "address": loads.address,
            "entry": loads.entry,
            "count": loads.count,
            "first": time(loads.first_unix_ms),
            "last": time(loads.last_unix_ms),
        })
    });
    let rollback = details.rollback.as_ref();
    json!({
        "revision": revision.number,
        "review": revision.review,
        "title": revision.title,
        "author": revision.author,
        "approvers": revision.approvers,
        "later_approvers": details.later_approvers,
        "promoter": revision.promoter,
        "promoted": time(revision.promoted_unix_ms),
        "scripts": revision.changes,
        "commit": Some(&details.commit).filter(|commit| !commit.is_empty()),
        "rollback_to": rollback.map(|rollback| rollback.to_revision),
        "rollback_reason": rollback.map(|rollback| &rollback.reason).filter(|reason| !reason.is_empty()),
        "loads": loads.collect::<Value>(),
        "other_loads": details.other_loads,
        "loads_are_partial": details.loads_are_partial,
    })
}
