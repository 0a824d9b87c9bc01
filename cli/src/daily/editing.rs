//! `rm`, `mv` and `revert`: changes that are made to the database and the folder at once.

use argot_client::{Client, Database, Discarded, RemoveOptions, ScriptPath, parse_path};

use super::arguments::{Move, Remove, Revert};
use super::some_of;
use super::transfer::warn_of_conflicts;
use crate::failure::{Failure, Outcome};
use crate::terminal::{note, print, print_lines};

pub fn remove(client: &Client, arguments: &Remove) -> Outcome {
    let (mut folder, paths) = arguments.work.open(client, &arguments.paths)?;
    if paths.is_empty() {
        return Err(is_root());
    }
    let removed = folder.remove(&paths, RemoveOptions { recursive: arguments.recursive, force: arguments.force })?;
    report("Deleted", &removed)?;
    warn_of_links(client, &folder.database(), &removed.scripts);
    Ok(())
}

pub fn revert(client: &Client, arguments: &Revert) -> Outcome {
    let (mut folder, paths) = arguments.work.open(client, &arguments.paths)?;
    let reverted = folder.revert(&paths, arguments.unpushed)?;
    if reverted.scripts.is_empty() { print("Nothing to revert") } else { report("Reverted", &reverted) }
}

pub fn rename(client: &Client, Move { sources, destination, work }: &Move) -> Outcome {
    let place = work.place(sources)?;
    let locate = |text: &str| place.locate(text).map_err(|error| Failure::Usage(error.to_string()));
    let (to, mut pairs) = (locate(destination)?, Vec::new());
    for source in sources {
        let from = locate(source)?.ok_or_else(is_root)?;
        let name = from.as_str().rsplit('/').next().unwrap_or_default();
        let to = match &to {
            Some(to) if sources.len() == 1 && !place.is_folder(destination) => to.clone(),
            Some(folder) => parse_path(&format!("{folder}/{name}"))?,
            None => parse_path(name)?,
        };
        pairs.push((from, to));
    }
    let mut folder = work.open_at(&place, client)?;
    let renamed = folder.rename(&pairs)?;
    print_lines(renamed.scripts.iter().map(|(from, to)| format!("Moved {from} to {to}")))?;
    warn_of_conflicts(&renamed.conflicts);
    warn_of_links(client, &folder.database(), &renamed.scripts.into_iter().map(|(from, _)| from).collect::<Vec<_>>());
    Ok(())
}

fn report(verb: &str, discarded: &Discarded) -> Outcome {
    print_lines(discarded.scripts.iter().map(|script| format!("{verb} {script}")))?;
    warn_of_conflicts(&discarded.conflicts);
    if !discarded.spared.is_empty() {
        note(format_args!(
            "warning: this leaves {}, which this folder has never had; to delete a script anyway, name it",
            some_of(&discarded.spared)
        ));
    }
    if !discarded.copies.is_empty() {
        note(format_args!("Your work is kept in {}", some_of(&discarded.copies)));
    }
    Ok(())
}

/// Says which scripts still link paths that are gone.
fn warn_of_links(client: &Client, database: &Database, gone: &[ScriptPath]) {
    let dependents = match client.dependents(database, gone, false) {
        // The server knows of no path that is neither there nor linked.
        Err(argot_client::Error::Refused { code: argot_client::Code::NotFound, .. }) => return,
        Err(error) => return note(format_args!("warning: cannot tell which scripts link these: {error}")),
        Ok(dependents) => dependents,
    };
    for dependent in dependents {
        note(format_args!("warning: {} still links {}", dependent.path, dependent.via));
    }
}

fn is_root() -> Failure {
    Failure::Usage("this is the root itself; name scripts or folders in it".into())
}
