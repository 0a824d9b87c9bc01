//! Indexes on fields. They are derived: each node makes its own at the first lookup, and keeps it on disk.
//!
//! A commit writes none. A lookup first brings the index up to its snapshot, from the class's list of changes. The index
//! may be further on than that, so the objects written since are candidates too, and each candidate is checked.

use std::collections::BTreeSet;

use argot_migrations::current::keys::{self, Key};
use argot_migrations::current::*;
use parking_lot::Mutex;

use super::{Snapshot, field_key, fields, newest, version_in};
use crate::error::{Error, Result};
use crate::store::{Rows, Store};

#[derive(Default)]
pub struct Indexes {
    /// An index has one writer at a time. Those of different classes seldom wait for each other.
    writers: [Mutex<()>; 32],
}

/// The objects of one layer and class by a field's value, or else those that lack the field.
#[derive(Clone, Copy)]
struct FieldIndex<'a> {
    store: &'a Store,
    layer: &'a Layer,
    class: &'a str,
    field: &'a str,
    of_missing: bool,
}

impl Indexes {
    /// The names of all objects that match, and of a few others.
    pub fn candidates(
        &self,
        store: &Store,
        snapshot: &Snapshot,
        class: &str,
        filter: &FieldFilter,
    ) -> Result<BTreeSet<String>> {
        let mut names = BTreeSet::new();
        for layer in snapshot.layers() {
            for of_missing in [false, true].into_iter().filter(|of_missing| filter.or_missing || !of_missing) {
                let index = FieldIndex { store, layer, class, field: &filter.field, of_missing };
                if index.reach()? < snapshot.sequence {
                    let _writer =
                        self.writers[usize::from(Hash::of(class.as_bytes()).0[0]) % self.writers.len()].lock();
                    index.bring_up_to(snapshot.sequence)?;
                }
                for name in store.index.scan(&index.entries(if of_missing { "" } else { &filter.key })) {
                    names.insert(name?);
                }
            }
        }
        // Last, as another lookup may have taken the index further meanwhile.
        names.append(&mut snapshot.changes(&store.index, class, newest(&store.index)?)?);
        Ok(names)
    }
}

impl FieldIndex<'_> {
    fn bring_up_to(self, sequence: Sequence) -> Result<()> {
        let reach = self.reach()?;
        if reach >= sequence {
            return Ok(());
        }
        if self.store.is_adopting_base()? {
            // The commit may be there before what it wrote, and the index would then lack that for good.
            return Err(Error::catching_up());
        }
        let mut done = BTreeSet::new();
        for names in super::changes_in(&self.store.index, self.layer, self.class, reach, sequence) {
            let mut rows = Rows::default();
            for name in names?.into_iter().filter(|name| done.insert(name.clone())) {
                // The entry is written even if it is unchanged, as a run of this that a crash cut short may have moved it.
                self.key_of(&name, reach)?.inspect(|old| rows.remove(&self.entries(old).name(&name)));
                self.key_of(&name, sequence)?.inspect(|new| rows.put(&self.entries(new).name(&name), &name));
            }
            self.store.derive(rows)?;
        }
        if done.is_empty() {
            return Ok(());
        }
        let mut rows = Rows::default();
        rows.put(&keys::field_index(self.id("")), &sequence);
        self.store.derive(rows)
    }

    /// The commits up to this one are in the index.
    fn reach(self) -> Result<Sequence> {
        Ok(self.store.index.get(&keys::field_index(self.id("")))?.unwrap_or_default())
    }

    fn key_of(self, name: &str, at: Sequence) -> Result<Option<String>> {
        if at == Sequence(0) {
            return Ok(None);
        }
        let state = version_in(&self.store.index, self.layer, self.class, name, at)?.map(|it| it.write.state);
        let Some(state) = state.filter(ObjectState::is_saved) else { return Ok(None) };
        let key = field_key(&fields(self.store, state)?, self.field)?;
        Ok(if self.of_missing { key.is_none().then(String::new) } else { key.filter(|key| !key.is_empty()) })
    }

    fn entries(self, key: &str) -> Key<String> {
        keys::field_entries(self.id(key))
    }

    fn id(self, key: &str) -> Hash {
        Hash::of(format!("{}\0{}\0{}\0{}\0{key}", self.layer, self.class, self.field, self.of_missing).as_bytes())
    }
}
