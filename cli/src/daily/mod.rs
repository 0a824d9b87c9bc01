//! The daily commands: a working folder's, and those that read a database.

pub mod arguments;
mod changes;
mod editing;
mod history;
mod reading;
mod transfer;

use argot_client::messages::Role;
use argot_client::{Client, Database, Folder, Place, ScriptPath, Selection};
use arguments::{Command, Named, Work};
pub use reading::hash;

use crate::failure::{Failure, Outcome};

pub fn run(command: Command) -> Outcome {
    let client = &crate::client()?;
    match command {
        Command::Push(arguments) => transfer::push(client, &arguments),
        Command::Pull(arguments) => transfer::pull(client, &arguments),
        Command::Rebase(arguments) => transfer::rebase(client, &arguments),
        Command::Status(arguments) => changes::status(client, &arguments),
        Command::Diff(arguments) => changes::diff(client, &arguments),
        Command::Rm(arguments) => editing::remove(client, &arguments),
        Command::Mv(arguments) => editing::rename(client, &arguments),
        Command::Revert(arguments) => editing::revert(client, &arguments),
        Command::Ls(arguments) => reading::list(client, arguments),
        Command::Cat(arguments) => reading::cat(client, &arguments),
        Command::Grep(arguments) => reading::grep(client, arguments),
        Command::Dependents(arguments) => reading::dependents(client, arguments),
        Command::Db(command) => reading::databases(client, command),
        Command::Log(arguments) => history::log(client, arguments),
        Command::Blame(arguments) => history::blame(client, arguments),
    }
}

/// The databases that some arguments name, and their paths. No paths mean everything.
struct Scope {
    databases: Vec<Database>,
    paths: Vec<ScriptPath>,
}

impl Scope {
    fn read(place: &Place, arguments: &[String]) -> Outcome<Scope> {
        let selections = arguments.iter().map(|text| place.select(text)).collect::<Result<_, _>>();
        Ok(Scope::of(selections.map_err(|error| Failure::Usage(error.to_string()))?))
    }

    fn of(selections: Vec<Selection>) -> Scope {
        let mut databases: Vec<_> = selections.iter().filter_map(|selection| selection.database.clone()).collect();
        databases.dedup();
        let is_root = selections.iter().any(|selection| selection.database.is_none() && selection.path.is_none());
        Scope { databases, paths: selections.into_iter().filter_map(|it| it.path.filter(|_| !is_root)).collect() }
    }

    /// The one database that is named, if any.
    fn database(&self, named: &Named) -> Outcome<Option<&Database>> {
        match (&self.databases[..], &named.db) {
            ([first, second, ..], _) => {
                Err(Failure::Usage(format!("this reads one database, so take {first} and {second} in turn")))
            }
            ([database], Some(_)) if *database != Database::Own => {
                Err(Failure::Usage(format!("name {database} or give --db, not both")))
            }
            (databases, _) => Ok(databases.first().filter(|it| **it != Database::Own || named.db.is_none())),
        }
    }

    /// That database, or else the caller's. A worker has none, and reads prod.
    fn database_or_own(&self, client: &Client, named: &Named) -> Outcome<Database> {
        if let Some(database) = self.database(named)? {
            return Ok(database.clone());
        }
        let user = client.who_am_i()?.user.unwrap_or_default();
        Ok(match &named.db {
            Some(name) => Database::User(format!("{}/{name}", user.name).to_lowercase()),
            None if matches!(user.role(), Role::Worker | Role::Data) => Database::Prod,
            None => Database::Own,
        })
    }
}

impl Work {
    fn place(&self, arguments: &[String]) -> Outcome<Place> {
        Ok(Place::around(&self.folder, arguments.first().map(String::as_str))?)
    }

    fn open_at<'a>(&self, place: &Place, client: &'a Client) -> Outcome<Folder<'a>> {
        Ok(Folder::open(place, client, self.named.db.as_deref())?)
    }

    /// The folder, and the paths that the arguments name in the caller's database.
    fn open<'a>(&self, client: &'a Client, arguments: &[String]) -> Outcome<(Folder<'a>, Vec<ScriptPath>)> {
        let place = self.place(arguments)?;
        let scope = Scope::read(&place, arguments)?;
        if let Some(database) = scope.databases.iter().find(|database| **database != Database::Own) {
            return Err(Failure::Usage(format!(
                "this works on your own database, not on {database}; give paths alone, or --db"
            )));
        }
        Ok((self.open_at(&place, client)?, scope.paths))
    }
}

/// A few of some names, for a message.
fn some_of(names: &[impl ToString]) -> String {
    const SHOWN: usize = 10;
    let shown = names.iter().take(SHOWN).map(ToString::to_string).collect::<Vec<_>>().join(", ");
    if names.len() > SHOWN { format!("{shown} and {} more", names.len() - SHOWN) } else { shown }
}
