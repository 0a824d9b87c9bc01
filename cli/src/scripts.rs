//! `push`, `pull`, `ls` and `cat`: source on its way to and from a database.

use argot_client::messages::Script;
use argot_client::{Database, Error, Folder, PushOptions};
use serde_json::{Value, json};

use crate::arguments::{Cat, List, Pull, Push};
use crate::failure::{Failure, Outcome};
use crate::terminal::{note, print, print_json, print_lines, print_source, scripts};

pub fn push(arguments: Push) -> Outcome {
    let options = PushOptions { database: arguments.db, delete: arguments.delete };
    let pushed = match Folder::open(&arguments.folder)?.push(&crate::client()?, &options) {
        Err(problems @ Error::Problems(_)) => {
            return Err(Failure::Located(format!("{problems}\nerror: nothing was pushed")));
        }
        outcome => outcome?,
    };
    for warning in &pushed.warnings {
        note(format_args!("warning: {warning}"));
    }
    for path in &pushed.conflicts {
        note(format_args!(
            "warning: prod has changed {path} since your copy was made, so this edit cannot be promoted; \
             `argot pull prod:{path}`, make it again, and push"
        ));
    }
    print_lines(pushed.deleted.iter().map(|path| format!("Deleted {path}")))?;
    match pushed.changed {
        0 => print(format_args!("Nothing to push to {}", pushed.database)),
        changed => print(format_args!("Pushed {} to {}", scripts(changed.into()), pushed.database)),
    }
}

pub fn pull(arguments: Pull) -> Outcome {
    let client = crate::client()?;
    let mut databases: Vec<_> =
        arguments.selections.iter().filter_map(|selection| selection.database.clone()).collect();
    if let Some(name) = arguments.db {
        databases.push(Database::User(
            format!("{}/{name}", client.who_am_i()?.user.unwrap_or_default().name).to_lowercase(),
        ));
    }
    databases.dedup();
    if let [first, second, ..] = databases.as_slice() {
        return Err(Failure::Usage(format!("a pull reads one database, so pull {first} and {second} in turn")));
    }
    // A selection without a path is all of the database.
    let paths: Option<Vec<_>> = arguments.selections.into_iter().map(|selection| selection.path).collect();
    std::fs::create_dir_all(&arguments.folder)
        .map_err(Failure::to(&format!("create {}", arguments.folder.display())))?;
    let pulled = Folder::open(&arguments.folder)?.pull(&client, databases.first(), &paths.unwrap_or_default())?;

    print_lines(pulled.removed.iter().map(|file| format!("Removed {file}")))?;
    match pulled.written.len() {
        0 if pulled.removed.is_empty() && pulled.problems.is_empty() => {
            print(format_args!("Nothing to pull from {}", pulled.database))?
        }
        0 => {}
        written => print(format_args!("Pulled {} from {}", scripts(written as u64), pulled.database))?,
    }
    if pulled.problems.is_empty() { Ok(()) } else { Err(Error::Problems(pulled.problems).into()) }
}

pub fn list(arguments: List) -> Outcome {
    let selection = arguments.selection.unwrap_or_default();
    let database = selection.database.unwrap_or(if arguments.changes { Database::Own } else { Database::Prod });
    let listed = crate::client()?.list(&database, selection.path.as_slice(), arguments.changes)?;
    if arguments.format.json {
        return print_json(&listed.iter().map(describe).collect());
    }
    print_lines(
        listed
            .iter()
            .map(|script| format!("{}{}", script.path, if script.hash.is_empty() { " (deleted)" } else { "" })),
    )
}

pub fn cat(arguments: &Cat) -> Outcome {
    let client = crate::client()?;
    arguments.targets.iter().try_for_each(|target| print_source(&client.source(target)?))
}

/// A hash in hexadecimal, or null for none.
pub fn hash(bytes: &[u8]) -> Value {
    json!((!bytes.is_empty()).then(|| hex::encode(bytes)))
}

fn describe(script: &Script) -> Value {
    let revision = (script.revision != 0).then_some(script.revision);
    json!({"path": script.path, "hash": hash(&script.hash), "size_bytes": script.size_bytes, "revision": revision})
}
