//! Asks the database for objects, and moves the snapshot. A round trip costs as much as a few hundred objects do, so
//! each takes along what will probably be wanted next. That is of the same snapshot, so no script can tell.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};

use super::shelf::{Content, Name};
use super::{World, name_of};
use crate::graph::Object;
use crate::limits::{FETCHED_AHEAD, FETCHED_AHEAD_BYTES};
use crate::runtime::Outcome;
use crate::stored::{Filter, Moment, Query, name_key, references};
use crate::value::heap;

impl World<'_> {
    /// Learns whether these objects exist, and their fields. Each is a Class's name and its own.
    pub(super) fn fetch<'n>(self, wanted: impl Iterator<Item = (&'n str, &'n str)>) -> Outcome<()> {
        let unknown: Vec<_> = wanted.filter(|(class, name)| self.is_unknown(class, name)).collect();
        if !unknown.is_empty() {
            self.ask(&by_names(unknown.iter().copied()))?;
            for (class, name) in unknown {
                self.shelf(class).entry(name).content.exists.get_or_insert(false);
            }
        }
        Ok(())
    }

    /// Also fetches some that objects fetched earlier refer to: twice as many each time, unless they prove large.
    pub(super) fn fetch_with_others(self, class: &str, name: &str) -> Outcome<()> {
        let (count, mut wanted) = (self.known().fetched_ahead, BTreeSet::from([(class.to_owned(), name.to_owned())]));
        while wanted.len() <= count {
            let Some(json) = self.known().referrers.pop_front() else { break };
            wanted.extend(references(&json).filter(|(class, name)| self.is_unknown(class, name)));
        }
        let held_bytes = || self.runtime.objects.held_bytes.get().0;
        let before_bytes = held_bytes();
        self.fetch(wanted.iter().map(|(class, name)| (&class[..], &name[..])))?;
        let next = if held_bytes() > before_bytes + FETCHED_AHEAD_BYTES { count / 2 } else { 2 * count };
        self.known().fetched_ahead = next.clamp(*FETCHED_AHEAD.start(), *FETCHED_AHEAD.end());
        Ok(())
    }

    /// Shelves what the queries select, and gives the names.
    pub(super) fn ask(self, queries: &[Query]) -> Outcome<Vec<Name>> {
        let found = self.store()?.read(self.sequence(), queries)?;
        heap::admit(found.iter().map(|object| object.json.len()).sum())?;
        let mut names = Vec::with_capacity(found.len());
        for object in found {
            let mut shelf = self.shelf(&object.class);
            let entry = shelf.entry(&object.name);
            let is_new = entry.content.exists.is_none();
            if is_new {
                let old = std::mem::replace(&mut entry.content, Content::of(Some(object.json.clone())));
                self.hold(entry.content.size_bytes(), old.size_bytes());
            }
            names.extend(shelf.entries.get_key_value(&object.name[..]).map(|(name, _)| name.clone()));
            drop(shelf);
            if is_new && references(&object.json).next().is_some() {
                self.known().referrers.push_back(object.json);
            }
        }
        Ok(names)
    }

    /// Moves the snapshot to the newest data. It gives the numbers of the objects that have lost unsaved `Set`s.
    pub fn refresh(self) -> Outcome<HashSet<u32>> {
        let (store, old) = (self.store()?, self.sequence());
        let new = store.sequence(Moment::Newest)?.max(self.newest_sequence());
        let classes: Vec<_> = self.known().shelves.keys().cloned().collect();
        let changed = match new == old || classes.is_empty() {
            true => Vec::new(),
            false => store.changed([old, new], &Vec::from_iter(classes.iter().map(String::as_str)))?,
        };
        // All is fetched before anything changes, so that a failure leaves the old snapshot whole.
        let is_held = |class: &str, name: &str| {
            let shelf = self.shelf(class);
            shelf.is_complete || shelf.entries.contains_key(name)
        };
        let changed: Vec<_> =
            changed.iter().map(|it| (&it.class[..], &it.name[..], is_held(&it.class, &it.name))).collect();
        let queries = by_names(changed.iter().filter(|it| it.2).map(|it| (it.0, it.1)));
        let found = if queries.is_empty() { Vec::new() } else { store.read(new, &queries)? };
        let mut found: HashMap<_, _> = found.into_iter().map(|it| ((name_key(&it.class), it.name), it.json)).collect();
        let mut updates = Vec::new();
        for (class, name, _) in changed.iter().filter(|it| it.2) {
            let json = found.remove(&(name_key(class), name.to_string()));
            if self.shelf(class).entry(name).content.saved() != json.as_ref() || self.is_unknown(class, name) {
                updates.push((*class, *name, json));
            }
        }
        let handles = updates.iter().flat_map(|(class, name, _)| self.shelf(class).entry(name).handles.clone());
        let handles: Vec<_> = handles.collect();
        let overwritten =
            handles.iter().copied().filter(|handle| handle.has_unsaved_sets()).map(Object::number).collect();
        self.move_to(new, changed.iter().map(|it| it.0));
        for (class, name, json) in updates {
            self.replace(class, name, Content::of(json));
        }
        self.reload(&handles).map(|()| overwritten)
    }

    /// All of them, also if one fails.
    pub(super) fn reload(self, handles: &[Object]) -> Outcome<()> {
        let outcomes: Vec<_> = handles.iter().map(|handle| handle.reload()).collect();
        outcomes.into_iter().collect()
    }

    pub(super) fn replace(self, class: &str, name: &str, content: Content) -> Content {
        let mut shelf = self.shelf(class);
        let old = shelf.replace(self.runtime, name, content);
        self.hold(shelf.entry(name).content.size_bytes(), old.size_bytes());
        old
    }

    /// Whether this handle is the one that stands for its stored object.
    pub(super) fn is_handle(self, object: Object) -> bool {
        self.shelf(&object.of().name).entries.get(&name_of(object)[..]).is_some_and(|it| it.handles.contains(&object))
    }

    fn move_to<'n>(self, sequence: u64, changed_classes: impl Iterator<Item = &'n str>) {
        for class in BTreeSet::from_iter(changed_classes) {
            let mut shelf = self.shelf(class);
            self.hold(0, shelf.found.drain().map(|(_, names)| size_of_val(&*names)).sum());
            shelf.writes.inspect(|source| source.change(self.runtime));
        }
        let mut known = self.known();
        known.shelves.values_mut().for_each(|shelf| shelf.forget_own());
        known.sequence = sequence;
    }

    fn is_unknown(self, class: &str, name: &str) -> bool {
        let shelf = self.shelf(class);
        shelf.entries.get(name).map_or(!shelf.is_complete, |entry| entry.content.exists.is_none())
    }
}

/// One query for each Class.
pub fn by_names<'n>(objects: impl Iterator<Item = (&'n str, &'n str)>) -> Vec<Query> {
    let mut classes = BTreeMap::<_, Vec<_>>::new();
    objects.for_each(|(class, name)| classes.entry(class).or_default().push(name.to_owned()));
    classes.into_iter().map(|(class, names)| Query { class: class.to_owned(), filter: Filter::Names(names) }).collect()
}
