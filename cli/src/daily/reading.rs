//! `ls`, `cat`, `grep`, `dependents` and `db`: what databases hold.

use argot_client::messages::{GrepRequest, Script};
use argot_client::{Client, Database};
use serde_json::{Value, json};

use super::Scope;
use super::arguments::{Cat, Databases, Dependents, Grep, List};
use crate::failure::{Failure, Outcome};
use crate::terminal::{note, print, print_json, print_lines, print_source, print_table, scripts};

pub fn list(client: &Client, arguments: List) -> Outcome {
    let scope = Scope::of(arguments.selection.into_iter().collect());
    let means_prod = scope.databases.is_empty() && !arguments.changes && arguments.named.db.is_none();
    let database = if means_prod { Database::Prod } else { scope.database_or_own(client, &arguments.named)? };
    let listed = client.list(&database, &scope.paths, arguments.changes)?;
    if arguments.format.json {
        return print_json(&listed.iter().map(describe).collect());
    }
    print_lines(
        listed
            .iter()
            .map(|script| format!("{}{}", script.path, if script.hash.is_empty() { " (deleted)" } else { "" })),
    )
}

pub fn cat(client: &Client, arguments: &Cat) -> Outcome {
    arguments.targets.iter().try_for_each(|target| print_source(&client.source(target)?))
}

pub fn grep(client: &Client, arguments: Grep) -> Outcome {
    let (scope, first_only) = (Scope::of(arguments.selections), arguments.files_with_matches);
    let request = GrepRequest {
        target: scope.database_or_own(client, &arguments.named)?.to_string(),
        pattern: arguments.pattern,
        paths: scope.paths.iter().map(ToString::to_string).collect(),
        ignore_case: arguments.ignore_case,
        fixed: arguments.fixed_strings,
        whole_words: arguments.word_regexp,
        first_only,
        limit: arguments.limit.unwrap_or(0),
    };
    let (mut values, mut count, mut truncated, mut printed) = (Vec::new(), 0, false, Ok(()));
    client.grep(request, |found| {
        (count, truncated) = (count + found.matches.len(), found.truncated);
        let matches = found.matches.into_iter();
        if arguments.format.json {
            values.extend(matches.map(|it| json!({"path": it.path, "line": it.line, "text": it.text})));
        } else {
            printed = print_lines(
                matches.map(|it| if first_only { it.path } else { format!("{}:{}:{}", it.path, it.line, it.text) }),
            );
        }
        printed.is_ok()
    })?;
    if arguments.format.json { print_json(&values.into()) } else { printed }?;
    if truncated {
        note(format_args!("warning: there are more matches than these {count}; narrow the pattern or the paths"));
    }
    if count == 0 { Err(Failure::Request("no line matches".into())) } else { Ok(()) }
}

pub fn dependents(client: &Client, arguments: Dependents) -> Outcome {
    let scope = Scope::of(arguments.selections);
    if scope.paths.is_empty() {
        return Err(Failure::Usage("name a script or a folder, as in prod:lib/curves".into()));
    }
    let found =
        client.dependents(&scope.database_or_own(client, &arguments.named)?, &scope.paths, !arguments.direct)?;
    if arguments.format.json {
        return print_json(
            &found.iter().map(|it| json!({"path": it.path, "via": it.via, "distance": it.distance})).collect(),
        );
    }
    print_table(
        found
            .into_iter()
            .map(|it| [it.path, if it.distance > 1 { format!("through {}", it.via) } else { String::new() }]),
    )
}

pub fn databases(client: &Client, command: Databases) -> Outcome {
    match command {
        Databases::List { user, all, format } => {
            let owner = if all || user.is_some() { user } else { client.who_am_i()?.user.map(|user| user.name) };
            let listed = client.databases(owner.as_deref())?;
            if format.json {
                return print_json(&listed.iter().map(|it| json!({"name": it.name, "changes": it.changes})).collect());
            }
            print_table(listed.into_iter().map(|it| [it.name, format!("{} changed", scripts(it.changes.into()))]))
        }
        Databases::Drop { name, force } => match client.drop_database(&name, force)? {
            0 => print(format_args!("Dropped {name}")),
            discarded => print(format_args!("Dropped {name}, with its changes to {}", scripts(discarded.into()))),
        },
    }
}

/// A hash in hexadecimal, or null for none.
pub fn hash(bytes: &[u8]) -> Value {
    json!((!bytes.is_empty()).then(|| hex::encode(bytes)))
}

fn describe(script: &Script) -> Value {
    let revision = (script.revision != 0).then_some(script.revision);
    json!({"path": script.path, "hash": hash(&script.hash), "size_bytes": script.size_bytes, "revision": revision})
}
