//! What one run knows of the stored objects, and the handles that stand for them.
//!
//! | Part | Does |
//! | --- | --- |
//! | `shelf` | what is known of one Class's objects, with the run's own writes laid over the snapshot |
//! | `reads` | loads, lists and finds, as dependencies of the graph |
//! | `fetch` | asks the database, for many objects at a time |
//! | `writes`, `transaction` | saves, deletes, commits and undoes |
//! | `convert`, `types` | between values and stored fields; finds a Class or Type by its name |
//!
//! A *world* is the data at one sequence number. World 0 is the run's own, which its writes change and which can move
//! on. The others are those of `As Of`. They never change, and have handles of their own.

mod convert;
mod fetch;
mod reads;
mod shelf;
mod transaction;
mod types;
mod writes;

use std::cell::{Cell, RefCell, RefMut};
use std::collections::VecDeque;
use std::rc::Rc;

use bytes::Bytes;
use foldhash::HashMap;

pub use self::convert::{Exporter, Importer, slot_of, structure, template};
use self::shelf::Shelf;
use self::writes::Pending;
use crate::graph::{Loader, Object, Source};
use crate::runtime::{Fault, Kind, Outcome, Runtime, Type};
use crate::stored::{self, Moment, Objects, Query, StoreError};

/// It allocates nothing until a script asks for a stored object.
#[derive(Default)]
pub struct Session {
    /// Never borrowed while a script runs, or while an object loads.
    worlds: RefCell<Vec<Known>>,
    pasts: RefCell<HashMap<u64, u32>>,
    types: types::Types,
    pending: RefCell<Pending>,
    /// The numbers of the new objects that were saved and are no handles. To save one again could undo others' commits.
    copies: RefCell<foldhash::HashSet<u32>>,
    last_commit: Cell<u64>,
    /// What the shelves hold, and the most that they ever have.
    held_bytes: Cell<(usize, usize)>,
}

/// One world of a run.
#[derive(Clone, Copy)]
pub struct World<'a> {
    runtime: &'a Runtime,
    number: u32,
}

struct Known {
    sequence: u64,
    /// By the key of their Class's name.
    shelves: HashMap<String, Shelf>,
    /// What each source of the graph stands for.
    queries: HashMap<Source, Query>,
    /// The fields of objects whose references have not been fetched ahead.
    referrers: VecDeque<Bytes>,
    fetched_ahead: usize,
    loader: Loader,
}

impl<'a> World<'a> {
    /// The run's own world. The first call takes the snapshot.
    pub fn present(runtime: &'a Runtime) -> Outcome<World<'a>> {
        let world = World { runtime, number: 0 };
        if runtime.objects.worlds.borrow().is_empty() {
            world.open(world.store()?.sequence(Moment::Newest)?);
        }
        Ok(world)
    }

    /// That of the object whose method is running, so that the methods of a past object find past objects.
    pub fn current(runtime: &'a Runtime) -> Outcome<World<'a>> {
        World::present(runtime).map(|_| World { runtime, number: runtime.graph.world() })
    }

    pub fn past(runtime: &'a Runtime, moment: Moment) -> Outcome<World<'a>> {
        let (present, pasts) = (World::present(runtime)?, &runtime.objects.pasts);
        let sequence = match moment {
            Moment::Sequence(sequence) if sequence <= present.newest_sequence() => sequence,
            Moment::Sequence(sequence) if pasts.borrow().contains_key(&sequence) => sequence,
            _ => present.store()?.sequence(moment)?,
        };
        let count = runtime.objects.worlds.borrow().len() as u32;
        let world = World { runtime, number: *pasts.borrow_mut().entry(sequence).or_insert(count) };
        if world.number == count {
            world.open(sequence);
        }
        Ok(world)
    }

    /// That of the snapshot, or of the run's last commit if that is later.
    pub fn newest_sequence(self) -> u64 {
        self.sequence().max(if self.number == 0 { self.runtime.objects.last_commit.get() } else { 0 })
    }

    pub fn store(self) -> Outcome<Rc<dyn Objects>> {
        self.runtime.grants.get::<dyn Objects>("Load Object")
    }

    /// Notes a Class that the script has named, as stored references may name it too.
    pub fn meet(self, of: &'static Type) -> Outcome<()> {
        self.runtime.objects.types.remember(of);
        stored::check_name("a Class", &of.name).map_err(|why| Fault::new(Kind::Value, why))
    }

    fn open(self, sequence: u64) {
        let number = self.number;
        let loader: Loader = Rc::new(move |runtime, object| World { runtime, number }.fields_of(object));
        let (shelves, queries, referrers) = Default::default();
        let known = Known { sequence, shelves, queries, referrers, fetched_ahead: 0, loader };
        self.runtime.charge(size_of::<Known>());
        self.runtime.objects.worlds.borrow_mut().push(known);
    }

    fn sequence(self) -> u64 {
        self.known().sequence
    }

    fn known(self) -> RefMut<'a, Known> {
        RefMut::map(self.runtime.objects.worlds.borrow_mut(), |worlds| &mut worlds[self.number as usize])
    }

    fn shelf(self, class: &str) -> RefMut<'a, Shelf> {
        RefMut::map(self.known(), |known| known.shelves.entry(stored::name_key(class)).or_default())
    }

    /// Counts what the shelves hold against the memory limit.
    fn hold(self, more_bytes: usize, fewer_bytes: usize) {
        let (held, most) = self.runtime.objects.held_bytes.get();
        let held = (held + more_bytes).saturating_sub(fewer_bytes);
        self.runtime.charge(held.saturating_sub(most));
        self.runtime.objects.held_bytes.set((held, most.max(held)));
    }
}

pub fn name_of(object: Object) -> String {
    object.name().as_str().unwrap_or_default().to_owned()
}

pub fn check_names(of: &Type, name: &str) -> Outcome<()> {
    let checked = stored::check_name("a Class", &of.name).and_then(|()| stored::check_name("an object", name));
    checked.map_err(|why| Fault::new(Kind::Value, why))
}

pub fn not_stored(class: &str, name: &str) -> Fault {
    Fault::new(Kind::Key, format!("no {class} {name:?} is stored"))
}

impl From<StoreError> for Fault {
    fn from(error: StoreError) -> Fault {
        match error {
            StoreError::Conflict(message) => Fault::new(Kind::Conflict, message),
            StoreError::Failed(message) => Fault::new(Kind::Database, message),
        }
    }
}
