//! Writes to a user database, and the base of each entry.
//!
//! An entry's base is what prod held when the work on it began. Promotion requires that prod holds it still, which is
//! what keeps a stale folder from undoing a colleague's change.

use argot_migrations::codec::Record;
use argot_migrations::current::*;

use super::{Refusal, Step};
use crate::databases::generation;
use crate::error::Result;
use crate::names::Target;
use crate::view::{View, has_stood_in_prod, head, prod_version};

impl Step<'_> {
    pub(super) fn push<T: Record + Clone + Into<Edit>>(
        &mut self,
        database: &Database,
        edits: &List<T>,
    ) -> Result<Outcome> {
        let (mut pushed, mut unseen) = (Pushed { revision: head(self.index)?, ..Pushed::default() }, Vec::new());
        self.for_each(edits, |step, edit| {
            let edit: Edit = edit.clone().into();
            let old = step.index.get(&keys::overlay(database).name(&edit.change.path.key))?;
            if old.as_ref().and_then(Change::hash).is_some_and(|draft| !may_replace(&edit, draft)) {
                unseen.push(edit.change.path.spelled);
                return Ok(());
            }
            step.store_edit(database, &edit, old, &mut pushed)
        })?;
        if !unseen.is_empty() {
            return Err(Refusal::UnseenDrafts(database.clone(), unseen).into());
        }
        self.touch(database)?;
        Ok(Outcome::Pushed(pushed))
    }

    pub(super) fn drop_database(&mut self, database: Database, discard_changes: bool) -> Result<Outcome> {
        if database.name.is_empty() {
            return Err(Refusal::DroppingDefault.into());
        }
        let version = self.index.get(&keys::database(&database))?;
        let version = version.ok_or_else(|| Refusal::NoSuchDatabase(database.clone()))?;
        let drafts = View::of(self.index, &Target::Database(database.clone()))?.list(self.index, None, true)?;
        if !drafts.is_empty() && !discard_changes {
            return Err(Refusal::HoldsChanges(database).into());
        }
        for (key, draft) in &drafts {
            self.batch.together.remove(&keys::overlay(&database).name(key));
            self.retire(&database, key, draft.content.map(|content| content.hash))?;
        }
        let drops = (generation(self.index, &database)? + 1, DatabaseVersion(version.0 + 1));
        self.batch.together.put(&keys::drops(&database), &drops);
        self.touch(&database)?;
        Ok(Outcome::Dropped { discarded: drafts.len() as u32 })
    }

    fn store_edit(&mut self, database: &Database, edit: &Edit, old: Option<Change>, pushed: &mut Pushed) -> Result<()> {
        let (from_nothing, edit) = (edit.from_nothing, &edit.change);
        let prod = prod_version(self.index, &edit.path.key, pushed.revision)?;
        let in_prod = prod.as_ref().and_then(Version::hash);
        let base = if from_nothing { None } else { self.base_in_prod(database, edit, old.as_ref(), in_prod)? };
        // A script keeps its spelling, whatever letter case a folder gives it.
        let path = prod.map_or_else(|| edit.path.clone(), |version| version.path);
        // A draft that has been forgotten is its own base, but it is no unedited copy of prod.
        let is_old = || base.map_or(Ok(true), |base| has_stood_in_prod(self.index, &path.key, base));
        let is_change = edit.hash() != in_prod && !(edit.hash() == base && is_old()?);
        if is_change && base != in_prod {
            pushed.conflicts.push(path.spelled.clone());
        } else if is_change && edit.base.is_none() && in_prod.is_some() && edit.content.is_some() {
            pushed.unbased.push(path.spelled.clone());
        }
        let new = is_change.then_some(Change { path, base, content: edit.content });
        if new != old {
            pushed.changed += 1;
            if let Some(old) = old.as_ref().filter(|old| new.as_ref().is_none_or(|new| new.content != old.content)) {
                self.retire(database, &old.path.key, old.hash())?;
            }
            match &new {
                Some(change) => {
                    self.record_writers(change, [edit.base, old.as_ref().and_then(Change::hash)])?;
                    self.put_entry(database, change);
                }
                None => self.batch.together.remove(&keys::overlay(database).name(&edit.path.key)),
            }
        }
        Ok(())
    }

    pub(super) fn put_entry(&mut self, database: &Database, change: &Change) {
        self.batch.together.put(&keys::overlay(database).name(&change.path.key), change);
        let origin = Origin { database: database.clone(), base: change.base };
        self.batch.ahead.put(&keys::origin(&change.path.key, change.hash(), database), &origin);
    }

    /// Every command that writes a database's entries must call this: readers rely on the version.
    pub(super) fn touch(&mut self, database: &Database) -> Result<()> {
        let version = self.index.get(&keys::database(database))?.unwrap_or_default();
        self.batch.together.put(&keys::database(database), &DatabaseVersion(version.0 + 1));
        Ok(())
    }

    /// Traces the content that an edit started from back to prod.
    fn base_in_prod(
        &self,
        database: &Database,
        edit: &Change,
        old: Option<&Change>,
        in_prod: Option<Hash>,
    ) -> Result<Option<Hash>> {
        let key = &edit.path.key;
        let Some(start) = edit.base else {
            // To send the same content again, or to bring back a deleted file, must not clear a conflict.
            return Ok(old
                .filter(|old| old.content == edit.content || old.content.is_none())
                .map_or(in_prod, |old| old.base));
        };
        if edit.base == in_prod {
            return Ok(in_prod);
        }
        if let Some(old) = old.filter(|old| old.hash() == edit.base) {
            return Ok(old.base);
        }
        // Before the origins: somebody may have pushed an old version anew, to restore it.
        if has_stood_in_prod(self.index, key, start)? {
            return Ok(edit.base);
        }
        let origin = match self.index.get(&keys::origin(key, edit.base, database))? {
            None => self.index.first(&keys::origins(key, edit.base))?,
            own => own,
        };
        // Content that this server never saw, as from another server's folder, can conflict only with a script in prod.
        Ok(origin.map_or(in_prod.and(edit.base), |origin| origin.base))
    }
}

/// A draft may exist nowhere else, so it gives way only to a sender who has had it.
fn may_replace(edit: &Edit, draft: Hash) -> bool {
    [edit.change.base, edit.change.hash()].contains(&Some(draft))
        || edit.seen.as_ref().is_none_or(|seen| seen.contains(&draft))
}
