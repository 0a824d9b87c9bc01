//! Writes to a user database, and the base of each entry.
//!
//! An entry's base is what prod held when the work on it began. Promotion requires that prod holds it still, which is
//! what keeps a stale folder from undoing a colleague's change.

use argot_migrations::current::*;

use super::{Outcome, Step};
use crate::error::Result;
use crate::view::{has_stood_in_prod, head, prod_version};

impl Step<'_> {
    pub(super) fn push(&mut self, database: &Database, edits: &List<Change>) -> Result<Outcome> {
        let (head, overlay) = (head(self.index)?, keys::overlay(database));
        let (mut changed, mut conflicts) = (0, Vec::new());
        self.for_each(edits, |step, edit| {
            let prod = prod_version(step.index, &edit.path.key, head)?;
            let in_prod = prod.as_ref().and_then(Version::hash);
            let old = step.index.get(&overlay.name(&edit.path.key))?;
            let base = step.base_in_prod(database, edit, old.as_ref(), in_prod)?;
            // A script keeps its spelling, whatever letter case a folder gives it.
            let path = prod.map_or_else(|| edit.path.clone(), |version| version.path);
            let is_change = edit.hash() != in_prod && edit.hash() != base;
            let new = is_change.then_some(Change { path, base, content: edit.content });
            conflicts.extend(new.iter().filter(|_| base != in_prod).map(|change| change.path.spelled.clone()));
            if new != old {
                changed += 1;
                match &new {
                    Some(change) => {
                        step.record_writers(change, [edit.base, old.as_ref().and_then(Change::hash)])?;
                        step.put_entry(database, change);
                    }
                    None => step.batch.together.remove(&overlay.name(&edit.path.key)),
                }
            }
            Ok(())
        })?;
        self.touch(database)?;
        Ok(Outcome::Pushed { changed, conflicts })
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
