//! `push`, `pull` and `rebase`: source on its way between a folder and a database.

use argot_client::messages::ListReviewsRequest;
use argot_client::{Client, Error, Folder, Place, PushOptions};

use super::arguments::{Pull, Push, Rebase};
use super::{Scope, some_of};
use crate::failure::{Failure, Outcome};
use crate::terminal::{note, print, print_lines, scripts};

pub fn push(client: &Client, arguments: &Push) -> Outcome {
    let options = PushOptions { delete: arguments.delete, force: arguments.force };
    let mut folder = Folder::open(&Place::at(&arguments.folder)?, client, arguments.named.db.as_deref())?;
    let pushed = match folder.push(options) {
        Err(problems @ Error::Problems(_)) => {
            return Err(Failure::Located(format!("{problems}\nerror: nothing was pushed")));
        }
        outcome => outcome?,
    };
    for warning in &pushed.warnings {
        note(format_args!("warning: {warning}"));
    }
    warn_of_conflicts(&pushed.conflicts);
    if !pushed.unbased.is_empty() {
        note(format_args!(
            "warning: this replaces prod's {}, which this folder never pulled; check with `argot diff` that it undoes nobody's work",
            some_of(&pushed.unbased)
        ));
    }
    print_lines(pushed.deleted.iter().map(|path| format!("Deleted {path}")))?;
    match pushed.changed {
        0 => print(format_args!("Nothing to push to {}", pushed.database)),
        changed => print(format_args!("Pushed {} to {}", scripts(changed.into()), pushed.database)),
    }
}

pub fn warn_of_conflicts(paths: &[String]) {
    if !paths.is_empty() {
        note(format_args!(
            "warning: prod has changed {} since your copy was made; run `argot rebase`, or this cannot be promoted",
            some_of(paths)
        ));
    }
}

pub fn pull(client: &Client, Pull { paths, work }: &Pull) -> Outcome {
    std::fs::create_dir_all(&work.folder).map_err(Failure::to(&format!("create {}", work.folder.display())))?;
    let place = Place::at(&work.folder)?;
    let scope = Scope::read(&place, paths)?;
    let database = scope.database(&work.named)?;
    let pulled = work.open_at(&place, client)?.pull(database, &scope.paths)?;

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

pub fn rebase(client: &Client, Rebase { paths, work }: &Rebase) -> Outcome {
    let (mut folder, paths) = work.open(client, paths)?;
    let rebased = folder.rebase(&paths)?;
    print_lines(rebased.drafts.iter().map(|path| format!("Rebased {path}")))?;
    print_lines(rebased.unpushed.iter().map(|file| format!("Merged {file}, which is not pushed yet")))?;
    if rebased.updated > 0 {
        print(format_args!("Updated {} in the folder", scripts(rebased.updated as u64)))?;
    }
    for (path, database) in &rebased.elsewhere {
        let option = database.split_once('/').map(|(_, name)| format!(" --db {name}")).unwrap_or_default();
        note(format_args!(
            "warning: prod has changed {path}, but its file holds your work in dev/{database}; run `argot rebase{option}`"
        ));
    }
    if !rebased.conflicts.is_empty() {
        let mend = "resolve each conflict and push, or settle it with `argot rm` or `argot revert`";
        return Err(Failure::Located(format!("{}\nerror: {mend}", rebased.conflicts.join("\n"))));
    }
    if paths.is_empty() && rebased.elsewhere.is_empty() {
        print(format_args!("Up to date with revision {} of prod", rebased.revision))?;
    }
    if !rebased.drafts.is_empty() {
        let reviews = client.reviews(ListReviewsRequest::default())?;
        for review in reviews.iter().filter(|review| review.database == rebased.database) {
            note(format_args!("If review {0} holds these, run `argot review update {0}`", review.number));
        }
    }
    Ok(())
}
