//! `log` and `blame`: how prod came to be as it is.

use std::collections::HashMap;

use argot_client::messages::Revision;
use argot_client::{Client, Database, Target};
use serde_json::{Value, json};

use super::Scope;
use super::arguments::{Blame, Log};
use super::changes::print_diffs;
use crate::failure::{Failure, Outcome};
use crate::review::json;
use crate::terminal::{note, print, print_json, print_table, time};

pub fn log(client: &Client, arguments: Log) -> Outcome {
    let selection = arguments.selection.unwrap_or_default();
    let (database, path) = (selection.database.unwrap_or(Database::Prod), selection.path);
    let revisions = client.log(&database, path.as_ref(), arguments.limit.unwrap_or(0))?;
    let with_changes = arguments.patch || arguments.name_only;
    if !with_changes && !arguments.format.json {
        return print_table(revisions.iter().map(row));
    }
    let mut values = Vec::new();
    for (index, revision) in revisions.iter().enumerate() {
        let [from, to] = [revision.number.saturating_sub(1), revision.number].map(Database::ProdAt);
        let diffs =
            with_changes.then(|| client.compare(Some(&from), &to, path.as_slice(), arguments.name_only)).transpose()?;
        if arguments.format.json {
            let mut value = describe(revision);
            diffs.into_iter().for_each(|diffs| value["changes"] = diffs.iter().map(json::diff).collect());
            values.push(value);
        } else {
            print(format_args!("{}{}", if index > 0 { "\n" } else { "" }, row(revision).join("  ")))?;
            print_diffs(&diffs.unwrap_or_default(), arguments.name_only, "  ")?;
        }
    }
    if arguments.format.json { print_json(&values.into()) } else { Ok(()) }
}

pub fn blame(client: &Client, arguments: Blame) -> Outcome {
    let mut scope = Scope::of(vec![arguments.selection]);
    let script = scope.paths.pop().ok_or_else(|| Failure::Usage("name a script, as in prod:lib/curves".into()))?;
    let blame = client.blame(&Target { database: scope.database_or_own(client, &arguments.named)?, script })?;
    let revisions: HashMap<_, _> = blame.revisions.iter().map(|revision| (revision.number, revision)).collect();
    let lines = (1..).zip(blame.text.lines()).zip(blame.line_revisions.iter().map(|number| revisions.get(number)));
    let may_be_older = |revision: &Revision| revision.number == blame.horizon;
    if arguments.format.json {
        let describe_line = |((line, text), revision): ((u32, &str), Option<&&Revision>)| {
            let may_be_older = revision.is_some_and(|revision| may_be_older(revision));
            json!({"line": line, "text": text, "revision": revision.map(|it| describe(it)), "may_be_older": may_be_older})
        };
        return print_json(&lines.map(describe_line).collect());
    }
    print_table(lines.map(|((line, text), revision)| {
        let [number, review, author, time] = revision.map_or(["draft".into(), "".into(), "".into(), "".into()], |it| {
            let number = format!("{}{}", if may_be_older(it) { "^" } else { "" }, it.number);
            [number, format!("review {}", it.review), it.author.clone(), time(it.promoted_unix_ms)]
        });
        [number, review, author, time, line.to_string(), text.to_owned()]
    }))?;
    if blame.horizon != 0 {
        note(format_args!(
            "The history is long, so lines marked ^ may be older; blame prod@{}:PATH goes on",
            blame.horizon
        ));
    }
    Ok(())
}

fn row(revision: &Revision) -> [String; 6] {
    let approval = match revision.approvers.join(", ") {
        approvers if approvers.is_empty() => "rolled back at once".into(),
        approvers => format!("approved by {approvers}"),
    };
    let (number, review) = (revision.number.to_string(), format!("review {}", revision.review));
    [number, time(revision.promoted_unix_ms), review, revision.author.clone(), approval, revision.title.clone()]
}

fn describe(revision: &Revision) -> Value {
    json!({
        "number": revision.number,
        "review": revision.review,
        "title": revision.title,
        "author": revision.author,
        "approvers": revision.approvers,
        "promoter": revision.promoter,
        "promoted": time(revision.promoted_unix_ms),
        "scripts": revision.changes,
    })
}
