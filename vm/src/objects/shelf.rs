//! What one world knows of the objects of one Class.

use std::rc::Rc;

use bytes::Bytes;
use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use crate::graph::{Object, Source};
use crate::runtime::Runtime;
use crate::stored::Fields;

pub type Name = Rc<str>;

#[derive(Default)]
pub struct Shelf {
    pub entries: HashMap<Name, Entry>,
    /// Whether every object of the snapshot has an entry.
    pub is_complete: bool,
    /// What the snapshot gave for each lookup by a field.
    pub found: HashMap<Lookup, Vec<Name>>,
    /// The objects that the run has written since the snapshot, which the database's lookups know nothing of.
    pub own: HashSet<Name>,
    own_indexes: HashMap<String, OwnIndex>,
    /// Changes when an object comes or goes.
    pub listing: Option<Source>,
    /// Changes with every write.
    pub writes: Option<Source>,
    /// These never change. They tell a transaction which lookups a remembered result has made.
    pub lookups: HashMap<Lookup, Option<Source>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Lookup {
    pub field: String,
    pub key: String,
    pub or_missing: bool,
}

#[derive(Default)]
pub struct Entry {
    pub content: Content,
    /// One for each Class of this name that the program has, and for each new object that was saved over it.
    pub handles: SmallVec<[Object; 1]>,
    /// Changes when the object comes or goes.
    pub existence: Option<Source>,
    /// Whether the script has seen it, or its absence. Only then can a save undo something that it has not seen.
    pub was_read: bool,
    /// The run's last commit of it.
    pub committed: u64,
}

#[derive(Clone, Default)]
pub struct Content {
    /// Not set until the database has been asked.
    pub exists: Option<bool>,
    /// It outlives a deletion, so that a handle can still be read.
    pub json: Option<Bytes>,
}

/// Which of the run's own writes have, or once had, each value of a field.
#[derive(Default)]
struct OwnIndex {
    names: HashMap<Option<String>, HashSet<Name>>,
    unindexed: HashSet<Name>,
}

impl Shelf {
    pub fn entry(&mut self, name: &str) -> &mut Entry {
        if !self.entries.contains_key(name) {
            let content = Content { exists: self.is_complete.then_some(false), json: None };
            self.entries.insert(name.into(), Entry { content, ..Entry::default() });
        }
        self.entries.get_mut(name).expect("it was just added")
    }

    /// Gives an object other content, and makes stale the loads, listings and lookups that may differ for it.
    pub fn replace(&mut self, runtime: &Runtime, name: &str, content: Content) -> Content {
        let (listing, writes, entry) = (self.listing, self.writes, self.entry(name));
        let comes_or_goes = content.exists.is_none() || content.exists != entry.content.exists;
        let sources = [writes, listing.filter(|_| comes_or_goes), entry.existence.filter(|_| comes_or_goes)];
        sources.into_iter().flatten().for_each(|source| source.change(runtime));
        let json = content.json.or_else(|| entry.content.json.clone().filter(|_| !entry.handles.is_empty()));
        std::mem::replace(&mut entry.content, Content { json, ..content })
    }

    pub fn note_own(&mut self, name: &Name) {
        self.own.insert(name.clone());
        for index in self.own_indexes.values_mut() {
            index.unindexed.insert(name.clone());
        }
    }

    /// The snapshot has moved past the run's writes.
    pub fn forget_own(&mut self) {
        if !self.own.is_empty() {
            (self.own, self.own_indexes, self.found) = Default::default();
        }
    }

    /// Those of the run's own writes that a lookup selects.
    pub fn own_matches(&mut self, lookup: &Lookup) -> Vec<Name> {
        let Shelf { entries, own, own_indexes, .. } = self;
        let key_of = |name: &Name| {
            let fields = Fields::from_json(entries.get(name)?.content.saved()?).ok()?;
            Some(fields.get(&lookup.field).map(|value| value.key().unwrap_or_default()))
        };
        let fresh = || OwnIndex { unindexed: own.clone(), ..OwnIndex::default() };
        let index = own_indexes.entry(lookup.field.clone()).or_insert_with(fresh);
        for name in std::mem::take(&mut index.unindexed) {
            key_of(&name).map(|key| index.names.entry(key).or_default().insert(name));
        }
        let mut matches = Vec::new();
        for key in [Some(lookup.key.clone())].into_iter().chain(lookup.or_missing.then_some(None)) {
            if let Some(names) = index.names.get_mut(&key) {
                names.retain(|name| own.contains(name) && key_of(name).as_ref() == Some(&key));
                matches.extend(names.iter().cloned());
            }
        }
        matches
    }
}

impl Content {
    pub fn of(json: Option<Bytes>) -> Content {
        Content { exists: Some(json.is_some()), json }
    }

    pub fn saved(&self) -> Option<&Bytes> {
        self.json.as_ref().filter(|_| self.exists == Some(true))
    }

    /// With its entry and its name.
    pub fn size_bytes(&self) -> usize {
        self.json.as_ref().map_or(0, |json| json.len() + 2 * size_of::<Entry>())
    }
}
