//! Loads, lists and finds. Each is a dependency of the method that makes it, and a read of the open transaction.

use super::shelf::{Lookup, Name, Shelf};
use super::{Importer, World, name_of, not_stored};
use crate::graph::{Object, Source};
use crate::runtime::{Fault, Kind, Outcome, Type};
use crate::stored::{Filter, NO_KEY, Query, Stored, name_key};
use crate::value::Value;

impl World<'_> {
    /// Nothing for each name that is not stored.
    pub fn load(self, of: &'static Type, names: &[&str]) -> Outcome<Vec<Option<Object>>> {
        let load = |name: &&str| {
            let filter = || Filter::Names(vec![name.to_string()]);
            self.depend(of, Some(&filter), |shelf| &mut shelf.entry(name).existence)?;
            let exists = {
                let mut shelf = self.shelf(&of.name);
                let entry = shelf.entry(name);
                entry.was_read = true;
                entry.content.exists == Some(true)
            };
            exists.then(|| self.handle(of, name)).transpose()
        };
        self.fetch(names.iter().map(|name| (&of.name[..], *name)))?;
        names.iter().map(load).collect()
    }

    pub fn list(self, of: &'static Type) -> Outcome {
        if !self.shelf(&of.name).is_complete {
            self.ask(&[Query { class: of.name.clone(), filter: Filter::All }])?;
            let mut shelf = self.shelf(&of.name);
            for entry in shelf.entries.values_mut() {
                entry.content.exists.get_or_insert(false);
            }
            shelf.is_complete = true;
        }
        self.depend(of, Some(&|| Filter::All), |shelf| &mut shelf.listing)?;
        let shelf = self.shelf(&of.name);
        let names = shelf.entries.iter().filter(|(_, entry)| entry.content.exists == Some(true));
        let names = names.map(|(name, _)| name.clone()).collect();
        drop(shelf);
        self.handles(of, names)
    }

    /// With `or_missing`, also the objects that were stored before their Class had the field.
    pub fn find(self, of: &'static Type, field: &str, value: Stored, or_missing: bool) -> Outcome {
        let key = value.key().ok_or_else(|| Fault::new(Kind::Type, NO_KEY))?;
        let lookup = Lookup { field: name_key(field), key, or_missing };
        let filter = || Filter::Field { name: field.to_owned(), value: value.clone(), or_missing };
        if !self.shelf(&of.name).found.contains_key(&lookup) {
            let names = self.ask(&[Query { class: of.name.clone(), filter: filter() }])?;
            self.hold(size_of_val(&*names) + size_of::<Lookup>(), 0);
            self.shelf(&of.name).found.insert(lookup.clone(), names);
        }
        self.depend(of, None, |shelf| &mut shelf.writes)?;
        self.depend(of, Some(&filter), |shelf| shelf.lookups.entry(lookup.clone()).or_default())?;
        let mut shelf = self.shelf(&of.name);
        let mut names = shelf.own_matches(&lookup);
        names.extend(shelf.found[&lookup].iter().filter(|name| !shelf.own.contains(*name)).cloned());
        drop(shelf);
        self.handles(of, names)
    }

    /// The one handle of a stored object. Nothing is loaded until a field is read.
    pub(super) fn handle(self, of: &'static Type, name: &str) -> Outcome<Object> {
        let loader = self.known().loader.clone();
        let mut shelf = self.shelf(&of.name);
        let entry = shelf.entry(name);
        entry.was_read = true;
        if let Some(handle) = entry.handles.iter().find(|handle| std::ptr::eq(handle.of(), of)) {
            return Ok(*handle);
        }
        Object::lazy(of, name, loader, self.number).inspect(|handle| entry.handles.push(*handle))
    }

    /// What a handle loads.
    pub(super) fn fields_of(self, object: Object) -> Outcome {
        let (class, name) = (&object.of().name, name_of(object));
        if self.shelf(class).entry(&name).content.exists.is_none() {
            self.fetch_with_others(class, &name)?;
        }
        let Some(json) = self.shelf(class).entry(&name).content.json.clone() else {
            // The script may catch the error, and so come to depend on the absence.
            return self.load(object.of(), &[&name]).and(Err(not_stored(class, &name)));
        };
        Importer { world: self, owner: object.of() }.fields(&json)
    }

    fn handles(self, of: &'static Type, mut names: Vec<Name>) -> Outcome {
        names.sort_unstable();
        names.iter().try_fold(Value::empty_array()?, |mut array, name| {
            self.runtime.signals.poll()?;
            array.push(self.handle(of, name)?.handle()).map(|()| array)
        })
    }

    /// Reads the source that has this place on the shelf, and first makes it if there is none.
    fn depend(
        self,
        of: &Type,
        filter: Option<&dyn Fn() -> Filter>,
        place: impl FnOnce(&mut Shelf) -> &mut Option<Source>,
    ) -> Outcome<()> {
        if self.number != 0 || !self.runtime.graph.is_observed() {
            return Ok(());
        }
        let mut shelf = self.shelf(&of.name);
        let place = place(&mut shelf);
        if let Some(source) = *place {
            return source.read(self.runtime);
        }
        let source = *place.insert(Source::new(self.runtime)?);
        drop(shelf);
        self.known().queries.extend(filter.map(|filter| (source, Query { class: of.name.clone(), filter: filter() })));
        source.read(self.runtime)
    }
}
