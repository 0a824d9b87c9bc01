//! Saves and deletes. A write shows in the run at once, and is undone if its commit fails.

use std::collections::BTreeMap;

use bytes::Bytes;
use foldhash::HashSet;
use smallvec::SmallVec;

use super::fetch::by_names;
use super::shelf::{Content, Name};
use super::{Exporter, World, check_names, name_of};
use crate::graph::Object;
use crate::limits::{MAX_COMMIT_BYTES, MAX_COMMIT_OBJECTS, MAX_HANDLES};
use crate::runtime::{Fault, Kind, Outcome, Type};
use crate::stored::{self, Fields, Read, Write, name_key};

/// What has been written and not committed.
#[derive(Default)]
pub struct Pending {
    /// Oldest first.
    pub writes: Vec<Written>,
    /// The objects that saved fields refer to, and that the run has not had from the database.
    pub loose: Vec<Object>,
    /// How many calls of `Transaction` are running.
    pub depth: usize,
    /// The numbers of the objects whose unsaved `Set`s were lost when the transaction began.
    pub overwritten: HashSet<u32>,
}

pub struct Written {
    of: &'static Type,
    name: Name,
    old: Content,
    was_own: bool,
    /// The handles that held their values already. Others may load what is being undone.
    loaded: SmallVec<[Object; 1]>,
    /// A new object that became a handle of the stored one.
    adopted: Option<Object>,
    /// The number of one that did not, as there are too many to keep up to date.
    copy: Option<u32>,
}

impl World<'_> {
    pub fn save(self, objects: &[Object]) -> Outcome<()> {
        // Those that have yet to load take one round trip.
        let unloaded: Vec<_> = objects.iter().filter(|it| !it.is_loaded()).map(|it| (it.of(), name_of(*it))).collect();
        self.fetch(unloaded.iter().map(|(of, name)| (&of.name[..], &name[..])))?;
        let mut size_bytes = 0;
        self.write_all(objects.len(), |index| {
            let (object, name) = (objects[index], name_of(objects[index]));
            check_names(object.of(), &name)?;
            let json = self.json_of(object, &name)?;
            size_bytes += json.len();
            if size_bytes > MAX_COMMIT_BYTES {
                return Err(Fault::new(Kind::Value, stored::commit_too_large()));
            }
            self.write(object.of(), &name, Some((object, json)))
        })
    }

    pub fn delete(self, objects: &[(&'static Type, String)]) -> Outcome<()> {
        self.write_all(objects.len(), |index| {
            let (of, name) = &objects[index];
            check_names(of, name).and_then(|()| self.write(of, name, None))
        })
    }

    /// Commits what is pending. Outside a transaction, it relies on the written objects being as the script saw them.
    pub(super) fn commit(self, reads: Option<Vec<Read>>) -> Outcome<()> {
        self.check_references()?;
        let pending = self.runtime.objects.pending.borrow();
        let written = pending.writes.iter().map(|it| ((name_key(&it.of.name), it.name.clone()), &it.of.name[..]));
        let (mut writes, mut seen) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        let (written, snapshot): (BTreeMap<_, _>, _) = (written.collect(), self.sequence());
        for ((_, name), class) in &written {
            let mut shelf = self.shelf(class);
            let entry = shelf.entry(name);
            writes.push(Write {
                class: class.to_string(),
                name: name.to_string(),
                json: entry.content.saved().cloned(),
            });
            if entry.was_read {
                seen.entry(snapshot.max(entry.committed)).or_default().push((*class, &name[..]));
            }
        }
        if writes.is_empty() {
            return Ok(());
        }
        let reads = reads.unwrap_or_else(|| {
            let at = |sequence| move |query| Read { query, sequence };
            seen.into_iter()
                .flat_map(|(sequence, names)| by_names(names.into_iter()).into_iter().map(at(sequence)))
                .collect()
        });
        let sequence = self.store()?.commit(&reads, &writes)?;
        for ((_, name), class) in &written {
            let mut shelf = self.shelf(class);
            let entry = shelf.entry(name);
            (entry.committed, entry.was_read) = (sequence, entry.was_read || !entry.handles.is_empty());
        }
        self.runtime.objects.copies.borrow_mut().extend(pending.writes.iter().filter_map(|written| written.copy));
        self.runtime.objects.last_commit.set(sequence);
        drop(pending);
        self.runtime.objects.pending.borrow_mut().writes.clear();
        Ok(())
    }

    /// Takes back all but so many of the pending writes.
    pub(super) fn undo_writes(self, kept: usize) -> Outcome<()> {
        let undone: Vec<_> = self.runtime.objects.pending.borrow_mut().writes.drain(kept..).collect();
        let mut stale = Vec::new();
        for Written { of, name, old, was_own, loaded, adopted, .. } in undone.into_iter().rev() {
            self.replace(&of.name, &name, old.clone());
            let mut shelf = self.shelf(&of.name);
            // A listing since the write has passed over what the snapshot holds under this name.
            shelf.is_complete &= old.exists.is_some();
            shelf.entry(&name).content = old;
            shelf.note_own(&name);
            if !was_own {
                shelf.own.remove(&name);
            }
            let handles = &mut shelf.entry(&name).handles;
            handles.retain(|handle| Some(*handle) != adopted);
            stale.extend(handles.iter().filter(|handle| !loaded.contains(handle)));
        }
        stale.retain(|handle| self.is_handle(*handle));
        // One whose object was never stored keeps its values, as that of a deleted object does.
        self.reload(&stale).or_else(|fault| if fault.is(Kind::Key) { Ok(()) } else { Err(fault) })
    }

    /// Makes all of the writes or none, and commits them unless a transaction is open.
    fn write_all(self, count: usize, mut write: impl FnMut(usize) -> Outcome<()>) -> Outcome<()> {
        if count > MAX_COMMIT_OBJECTS {
            return Err(Fault::new(Kind::Value, stored::commit_too_large()));
        }
        let mut writes = || (0..count).try_for_each(|index| self.runtime.signals.poll().and_then(|()| write(index)));
        if self.runtime.objects.pending.borrow().depth > 0 {
            return self.or_undo(writes);
        }
        self.watched(|| self.or_undo(|| writes().and_then(|()| self.commit(None))))
    }

    fn write(self, of: &'static Type, name: &str, saved: Option<(Object, Bytes)>) -> Outcome<()> {
        let (object, json) = saved.unzip();
        let (name, loader) = (Name::from(name), self.known().loader.clone());
        let old = self.replace(&of.name, &name, Content::of(json));
        let mut shelf = self.shelf(&of.name);
        let was_own = shelf.own.contains(&name);
        shelf.note_own(&name);
        let handles = &mut shelf.entry(&name).handles;
        let new = object.filter(|object| object.world() == 0 && !handles.contains(object));
        let adopted = new.filter(|_| handles.len() < MAX_HANDLES);
        let copy = new.filter(|_| adopted.is_none()).map(|object| object.number());
        handles.extend(adopted.inspect(|object| object.set_loader(loader)));
        let loaded: SmallVec<_> = handles.iter().copied().filter(|handle| handle.is_loaded()).collect();
        drop(shelf);
        let others: Vec<_> = loaded.iter().copied().filter(|it| object.is_some_and(|saved| saved != *it)).collect();
        self.runtime.objects.pending.borrow_mut().writes.push(Written {
            of,
            name,
            old,
            was_own,
            loaded,
            adopted,
            copy,
        });
        self.reload(&others)
    }

    /// Fields that a newer version of its Class stored are kept.
    fn json_of(self, object: Object, name: &str) -> Outcome<Bytes> {
        let (class, pending) = (&object.of().name, &self.runtime.objects.pending);
        if pending.borrow().overwritten.contains(&object.number()) {
            let what =
                format!("{class} {name:?} was set before the transaction, and another commit has written it since");
            return Err(Fault::new(Kind::Conflict, format!("{what}; set it inside the transaction")));
        }
        if self.runtime.objects.copies.borrow().contains(&object.number()) {
            let what = format!("this {class} {name:?} does not follow the stored one, which {MAX_HANDLES} others do");
            return Err(Fault::new(Kind::Conflict, format!("{what}; get that with Load Object")));
        }
        self.runtime.objects.types.remember(object.of());
        let mut exporter = Exporter::new(self.runtime);
        let mut fields = exporter.object(object)?;
        let loose = exporter.references.into_iter().filter(|referred| !self.is_handle(*referred));
        pending.borrow_mut().loose.extend(loose);
        let old = self.is_handle(object).then(|| self.shelf(class).entry(name).content.json.clone()).flatten();
        if let Some(Ok(old)) = old.map(|json| Fields::from_json(&json)) {
            let is_unknown =
                |(name, _): &(String, _)| super::convert::slot_of(self.runtime, object.of(), name).is_none();
            fields.0.extend(old.0.into_iter().filter(is_unknown));
        }
        fields.to_json().map(Bytes::from).map_err(|why| Fault::new(Kind::Value, format!("{class} {name:?}: {why}")))
    }

    fn check_references(self) -> Outcome<()> {
        let loose = std::mem::take(&mut self.runtime.objects.pending.borrow_mut().loose);
        let loose: Vec<_> = loose.into_iter().map(|object| (&object.of().name[..], name_of(object))).collect();
        self.fetch(loose.iter().map(|(class, name)| (*class, &name[..])))?;
        match loose.iter().find(|(class, name)| self.shelf(class).entry(name).content.saved().is_none()) {
            Some((class, name)) => Err(Fault::new(
                Kind::Key,
                format!("a saved field refers to {class} {name:?}, which is not stored; save that first, or with it"),
            )),
            None => Ok(()),
        }
    }
}
