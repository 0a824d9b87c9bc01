//! A working folder: a developer's copy of some scripts, which knows what each file was when it was last pulled or pushed.
//!
//! No operation loses an edit. A file is replaced or removed only if the server has its content, or after a copy has
//! been put in `.argot/saved`.

mod base;
mod diff;
mod disk;
mod listing;
mod merge;
mod pull;
mod push;
mod rebase;
mod record;
mod remote;
mod remove;
mod rename;
mod scan;
mod send;
mod stamp;
mod status;
mod survey;

use std::fs::File;
use std::path::PathBuf;

use argot_proto::v1::{Role, WhoAmIResponse};
use argot_vm::ScriptPath;

use crate::files::Keeping;
use crate::place::{Place, working_root};
use crate::root::Root;
use crate::{Client, Database, Error};
pub use diff::{Difference, Since};
pub use listing::{ScriptFile, ScriptFolder, read_source, read_source_from, stamp_of, write_source};
pub use pull::Pulled;
pub use push::{PushOptions, Pushed};
pub use rebase::Rebased;
use record::{Record, Summary};
pub use remove::{Discarded, RemoveOptions};
pub use rename::Renamed;
pub use status::{Item, Kind, Status};

/// An open folder, with one of the caller's databases. Any other command in the same root waits until it is dropped.
pub struct Folder<'a> {
    client: &'a Client,
    root: Root,
    /// The part that was asked for, from the root.
    inner: PathBuf,
    record: Record,
    own: Own,
    _lock: File,
}

/// The database that the folder works with.
struct Own {
    /// Empty for a worker or an admin, who has none.
    user: String,
    /// Empty for the default database.
    name: String,
    /// Both, as `Database::User` spells them.
    database: String,
    /// A named database comes to be with its first push.
    exists: bool,
}

impl<'a> Folder<'a> {
    /// `database` names one of the caller's databases, in place of the default one.
    pub fn open(place: &Place, client: &'a Client, database: Option<&str>) -> Result<Self, Error> {
        let lock = File::open(&place.root).map_err(Error::file("open", &place.root))?;
        // Some network file systems cannot lock a folder, and that is no reason to refuse them.
        lock.lock().ok();
        let caller = client.who_am_i()?;
        let mut folder = Folder {
            client,
            root: Root::at(place.root.clone()),
            inner: place.inner().to_owned(),
            record: Record::load(&place.root, &caller.cluster_id)?,
            own: Own::of(&caller, database.unwrap_or_default()),
            _lock: lock,
        };
        if !folder.own.user.is_empty() && !folder.own.name.is_empty() {
            folder.check_generation()?;
        }
        Ok(folder)
    }

    /// The caller's database, or prod if they have none yet.
    pub fn database(&self) -> Database {
        if self.own.exists { Database::User(self.own.database.clone()) } else { Database::Prod }
    }

    /// Whether this is a working folder, and not just where the command happens to run.
    fn is_working(&self) -> bool {
        working_root(&self.root.folder) == Some(&self.root.folder)
    }

    /// Forgets what a named database held, if it has been dropped since.
    fn check_generation(&mut self) -> Result<(), Error> {
        let (database, listed) = (self.own.database.clone(), self.client.databases(Some(&self.own.user))?);
        let generation = listed.iter().find(|it| it.name == format!("dev/{database}")).map(|it| it.generation);
        self.own.exists = generation.is_some();
        let Some(mut summary) = self.record.summary() else { return Ok(()) };
        let known = summary.generations.remove(&database);
        if generation.is_none() || known.is_some_and(|known| Some(known) != generation) {
            for key in self.record.keys().map(str::to_owned).collect::<Vec<_>>() {
                self.record.update(&key, |base| base.hold(&database, None));
            }
        }
        summary.generations.extend(generation.map(|generation| (database, generation)));
        self.record.set_summary(&summary);
        Ok(())
    }

    /// Notes that all of prod's news up to a revision has arrived, but for what it changed in the `awaited` ones.
    fn catch_up_to(&mut self, revision: u64, awaited: impl IntoIterator<Item = u64>) {
        if let Some(summary) = self.record.summary() {
            let revision = awaited.into_iter().filter_map(|number| number.checked_sub(1)).fold(revision, u64::min);
            self.record.set_summary(&Summary { revision, ..summary });
        }
    }

    /// Saves the record of a working folder. One that has none so far is up to date at this revision.
    fn save(&mut self, revision: u64) -> Result<(), Error> {
        if self.record.summary().is_none() && self.record.keys().next().is_some() {
            self.record.set_summary(&Summary { revision, ..Summary::default() });
        }
        self.record.save(Keeping::Synced)
    }
}

impl Own {
    fn of(caller: &WhoAmIResponse, name: &str) -> Own {
        let user = caller.user.as_ref().filter(|user| matches!(user.role(), Role::Developer | Role::Reviewer));
        let (user, name) = (user.map(|user| user.name.clone()).unwrap_or_default(), name.to_lowercase());
        let database = if name.is_empty() { user.clone() } else { format!("{user}/{name}") };
        Own { exists: !user.is_empty(), user, name, database }
    }

    /// Whether a database, as `Database::User` spells it, is the caller's.
    fn owns(&self, database: &str) -> bool {
        database.split('/').next() == Some(&self.user)
    }
}

/// Whether `key` is the script `scope`, or lies in that folder.
fn is_within(key: &str, scope: &ScriptPath) -> bool {
    key.strip_prefix(scope.key()).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Whether `key` is at or under one of the paths. No paths mean everything.
fn is_selected(key: &str, paths: &[ScriptPath]) -> bool {
    paths.is_empty() || paths.iter().any(|scope| is_within(key, scope))
}

fn problem(file: &str, reason: &str) -> Error {
    Error::Problems(vec![format!("{file}: error: {reason}")])
}
