//! `status` and `diff`: what has been changed.

use argot_client::messages::Diff;
use argot_client::{Client, Database, Difference, Item, Kind, Since};
use serde_json::{Value, json};

use super::{Scope, arguments};
use crate::failure::{Failure, Outcome};
use crate::review::{json, text};
use crate::terminal::{note, print, print_diff, print_json, print_lines};

pub fn status(client: &Client, arguments: &arguments::Status) -> Outcome {
    let (mut folder, paths) = arguments.work.open(client, &arguments.paths)?;
    let status = folder.status(&paths)?;
    if arguments.format.json {
        let describe = |item: &Item| json!({"path": item.path, "kind": kind(item), "stale": item.is_stale});
        let list = |items: &[Item]| items.iter().map(describe).collect::<Value>();
        return print_json(&json!({
            "database": status.database,
            "revision": status.revision,
            "unpushed": list(&status.unpushed),
            "pushed": list(&status.pushed),
            "incoming": list(&status.incoming),
            "problems": status.problems,
        }));
    }
    status.problems.iter().for_each(note);
    print(format_args!("On {}, over revision {} of prod", status.database, status.revision))?;
    let has_deletions = status.unpushed.iter().any(|item| item.kind == Kind::Deleted);
    let sections = [
        (
            if has_deletions { "Not pushed (`argot push --delete`)" } else { "Not pushed (`argot push`)" },
            &status.unpushed,
        ),
        ("Pushed, and not in prod", &status.pushed),
        ("Newer on the server (`argot rebase`)", &status.incoming),
    ];
    for (heading, items) in sections.iter().filter(|(_, items)| !items.is_empty()) {
        print(format_args!("\n{heading}:"))?;
        print_lines(items.iter().map(|item| {
            let remark = if item.is_stale { "  (prod has changed it since; `argot rebase`)" } else { "" };
            format!("  {:10}  {}{remark}", kind(item), item.path)
        }))?;
    }
    if sections.iter().all(|(_, items)| items.is_empty()) { print("No changes") } else { Ok(()) }
}

pub fn diff(client: &Client, arguments: &arguments::Diff) -> Outcome {
    let (work, names_only) = (&arguments.work, arguments.name_only);
    let place = work.place(&arguments.paths)?;
    let scope = Scope::read(&place, &arguments.paths)?;
    let compare = |from, to| client.compare(from, to, &scope.paths, names_only);
    let diffs = match &scope.databases[..] {
        [_, ..] if arguments.pushed || arguments.unpushed || work.named.db.is_some() => {
            return Err(Failure::Usage(
                "--pushed, --unpushed and --db are for your own changes; name no database".into(),
            ));
        }
        [] if arguments.pushed => compare(None, &scope.database_or_own(client, &work.named)?)?,
        [] => {
            let since = if arguments.unpushed { Since::Push } else { Since::Prod };
            let describe = |Difference { change, old, new }| Diff {
                change: Some(change),
                hunks: if names_only { String::new() } else { argot_server::hunks(&old, &new) },
            };
            work.open_at(&place, client)?.diff(&scope.paths, since)?.into_iter().map(describe).collect()
        }
        [from @ Database::Prod] => compare(Some(from), &Database::Own)?,
        [from @ Database::ProdAt(_)] => compare(Some(from), &Database::Prod)?,
        [to] => compare(None, to)?,
        [from, to] => compare(Some(from), to)?,
        _ => return Err(Failure::Usage("a diff compares at most two databases".into())),
    };
    if arguments.format.json {
        print_json(&diffs.iter().map(json::diff).collect())
    } else {
        print_diffs(&diffs, names_only, "")
    }
}

/// Each path after `indent`, or else the diffs themselves.
pub fn print_diffs(diffs: &[Diff], names_only: bool, indent: &str) -> Outcome {
    if names_only {
        return print_lines(
            diffs.iter().flat_map(|diff| &diff.change).map(|change| format!("{indent}{}", change.path)),
        );
    }
    diffs.iter().try_for_each(|diff| print_diff(text::unified(diff).trim_start_matches('\n')))
}

fn kind(item: &Item) -> String {
    format!("{:?}", item.kind).to_lowercase()
}
