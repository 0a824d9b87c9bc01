//! Mends a served program in mid-run. Whatever the database has become since the start, the program stays the same.

use argot_image::{Entry, Layers, Origin};
use argot_proto::v1::Payload;
use argot_vm::LoadError;
use parking_lot::Mutex;

use super::Note;
use super::fetch::checked_entry;
use crate::cache::{Cached, Medium, Shelf};
use crate::{Client, Database, Error, Target};

pub struct Served {
    /// `None` when offline.
    client: Option<Client>,
    target: Target,
    shelf: Shelf,
    program: Mutex<Cached<Note>>,
}

impl Served {
    pub(super) fn new(client: Option<Client>, target: Target, shelf: Shelf, program: Cached<Note>) -> Self {
        Served { client, target, shelf, program: Mutex::new(program) }
    }

    fn client(&self, key: &str) -> Result<&Client, Error> {
        let offline = || Error::Load(format!("the source of {key} is on the server; run without --offline"));
        self.client.as_ref().ok_or_else(offline)
    }

    /// Lays a sound copy of one unit over the damaged one.
    fn refetch_unit(&self, key: &str, damaged: &Entry, program: &Cached<Note>) -> Result<Cached<Note>, Error> {
        let fetch =
            |payload| checked_entry(&self.client(key)?.fetch_one(&damaged.path, &damaged.source_hash, payload)?);
        // A unit that matches its hash and yet does not verify is of another bytecode version.
        let entry = match fetch(Payload::Unit)? {
            entry if entry.unit.verify().is_ok() => entry,
            _ => fetch(Payload::Source)?,
        };
        let store = |medium| {
            let mut draft = self.shelf.draft(program, medium)?;
            draft.add(key, &Entry { path: damaged.path.clone(), ..entry.clone() })?;
            draft.commit(program.note.clone())
        };
        Ok(store(Medium::Disk).or_else(|_| store(Medium::Memory))?)
    }

    /// Without a sound index, nothing here says which unit is wanted, so the server is asked for the whole program.
    fn refetch_all(&self, key: &str, note: &Note) -> Result<Cached<Note>, Error> {
        let mut target = self.target.clone();
        if target.database == Database::Prod {
            target.database = Database::ProdAt(note.revision);
        }
        let client = self.client(key)?;
        let program = client.bring_up_to_date(&target, &self.shelf, Cached::default())?;
        if program.note.digest != note.digest {
            return Err(Error::Load(format!(
                "the cache is damaged, and {target} has changed since the start; run it again"
            )));
        }
        Ok(program)
    }
}

impl Origin for Served {
    fn mend(&self, key: &str) -> Result<Layers, LoadError> {
        let mut program = self.program.lock();
        // If mending fails, the next start must not trust this copy either.
        self.shelf.discard();
        let damaged = program.layers.get(key).ok().flatten();
        *program = match damaged.map(|damaged| self.refetch_unit(key, &damaged, &program)) {
            None | Some(Err(Error::Cache(_))) => self.refetch_all(key, &program.note)?,
            Some(mended) => mended?,
        };
        Ok(program.layers.clone())
    }

    fn source(&self, key: &str, entry: &Entry) -> Result<String, LoadError> {
        Ok(self.client(key)?.fetch_source(&entry.path, &entry.source_hash)?)
    }
}
