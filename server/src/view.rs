//! Reads of scripts: one revision of prod, with a user database or a review laid over it.
//!
//! Readers take no lock. Rows of prod and of reviews are keyed by version and never change, so a view of them is a
//! snapshot. A user database changes in place: a read of it is repeated if its version moved meanwhile.

use std::collections::BTreeMap;

use argot_migrations::current::keys::Key;
use argot_migrations::current::*;
use argot_proto::POLICY_PATH;

use crate::databases::is_dropped;
use crate::error::{Error, Result};
use crate::limits::MAX_ATTEMPTS;
use crate::machine::{Refusal, find_review};
use crate::names::Target;
use crate::store::Index;

/// Equal views hold equal scripts.
#[derive(Clone, Debug, PartialEq)]
pub struct View {
    pub revision: Revision,
    pub layer: Option<Layer>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Layer {
    Database(Database, DatabaseVersion),
    Review(ReviewId, ReviewVersion),
}

/// What a view holds at one path.
pub struct Entry {
    pub path: Path,
    /// Nothing if the layer deletes the script.
    pub content: Option<Content>,
    pub provenance: Provenance,
}

pub enum Provenance {
    Prod(Revision),
    Layer { base: Option<Hash> },
}

/// A script that exists.
#[derive(Clone)]
pub struct Script {
    pub path: Path,
    pub source: Hash,
}

impl Script {
    /// Nothing for a deletion, or for the policy.
    pub fn of(path: Path, content: Option<Content>) -> Option<Script> {
        content.filter(|_| path.key != POLICY_PATH).map(|content| Script { path, source: content.hash })
    }
}

impl View {
    /// What the target is at this moment.
    pub fn of(index: &Index, target: &Target) -> Result<View> {
        let layer = match target {
            Target::Prod => None,
            &Target::Revision(revision) => return View::of_revision(index, revision),
            Target::Database(database) => Some(Layer::Database(database.clone(), database_version(index, database)?)),
            Target::Review(id) => {
                let review = find_review(index, *id)?;
                let revision = review.state.revision().map_or_else(|| head(index), Ok)?;
                return Ok(View::of_review(&review, revision));
            }
        };
        // After the database's version, so that a promotion between the two reads shows as a newer version.
        Ok(View { revision: head(index)?, layer })
    }

    pub fn of_review(review: &Review, revision: Revision) -> View {
        View { revision, layer: Some(Layer::Review(review.id, review.version)) }
    }

    /// Runs `read` on one state of the target.
    pub fn read<T>(index: &Index, target: &Target, mut read: impl FnMut(&View) -> Result<T>) -> Result<(View, T)> {
        for _ in 0..MAX_ATTEMPTS {
            let view = View::of(index, target)?;
            let result = read(&view);
            match &view.layer {
                Some(Layer::Database(database, version)) if database_version(index, database)? != *version => {}
                _ => return Ok((view, result?)),
            }
        }
        Err(Error::Overtaken)
    }

    pub fn find(&self, index: &Index, key: &str) -> Result<Option<Script>> {
        if key == POLICY_PATH { Ok(None) } else { self.find_file(index, key) }
    }

    /// A script, or the policy.
    pub fn find_file(&self, index: &Index, key: &str) -> Result<Option<Script>> {
        let (path, hash) = match self.change(index, key)? {
            Some(change) => (change.path, change.content),
            None => match prod_version(index, key, self.revision)? {
                Some(version) => (version.path, version.content),
                None => return Ok(None),
            },
        };
        Ok(hash.map(|content| Script { path, source: content.hash }))
    }

    /// What the layer holds at a path.
    pub fn change(&self, index: &Index, key: &str) -> Result<Option<Change>> {
        self.changes().map_or(Ok(None), |changes| index.get(&changes.name(key)))
    }

    /// The entries of one script or folder, or all of them, by key.
    pub fn list(&self, index: &Index, within: Option<&str>, changes_only: bool) -> Result<BTreeMap<String, Entry>> {
        let mut entries = BTreeMap::new();
        if !changes_only {
            for prefix in keys::prod().within(within) {
                self.list_prod(index, &prefix, &mut entries)?;
            }
        }
        for change in self.changes().iter().flat_map(|changes| index.scan_within(changes, within)) {
            let Change { path, base, content } = change?;
            entries.insert(path.key.clone(), Entry { path, content, provenance: Provenance::Layer { base } });
        }
        entries.retain(|_, entry| changes_only || entry.content.is_some());
        Ok(entries)
    }

    /// Seeks from path to path, so that a long history costs nothing.
    fn list_prod(&self, index: &Index, prefix: &Key<Version>, entries: &mut BTreeMap<String, Entry>) -> Result<()> {
        let mut next = index.first(prefix)?;
        while let Some(Version { path, revision, content }) = next {
            // A path's newest version comes first, and revision 0 would come last.
            let is_newer = revision > self.revision;
            let start = keys::version(&path.key, if is_newer { self.revision } else { Revision(0) });
            next = index.scan_from(prefix, &start).next().transpose()?;
            if !is_newer {
                entries.insert(path.key.clone(), Entry { path, content, provenance: Provenance::Prod(revision) });
            }
        }
        Ok(())
    }

    fn of_revision(index: &Index, revision: Revision) -> Result<View> {
        let head = head(index)?;
        if revision > head {
            return Err(Refusal::NoSuchRevision { wanted: revision, head }.into());
        }
        Ok(View { revision, layer: None })
    }

    /// The table of the layer's changes.
    pub fn changes(&self) -> Option<Key<Change>> {
        self.layer.as_ref().map(|layer| match layer {
            Layer::Database(database, _) => keys::overlay(database),
            Layer::Review(id, version) => keys::frozen(*id, *version),
        })
    }
}

pub fn head(index: &Index) -> Result<Revision> {
    Ok(index.get(&keys::head())?.unwrap_or_default())
}

/// The version of a script that stood in prod at a revision. It is never a deletion.
pub fn prod_version(index: &Index, key: &str, revision: Revision) -> Result<Option<Version>> {
    let version = index.scan_from(&keys::prod().name(key), &keys::version(key, revision)).next().transpose()?;
    Ok(version.filter(|version| version.content.is_some()))
}

pub fn has_stood_in_prod(index: &Index, key: &str, source: Hash) -> Result<bool> {
    for version in index.scan(&keys::prod().name(key)) {
        if version?.hash() == Some(source) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The keys that the revisions between two changed, some more than once.
pub fn changed_between(index: &Index, one: Revision, other: Revision) -> impl Iterator<Item = Result<String>> {
    (one.min(other).0 + 1..=one.max(other).0).flat_map(|number| -> Box<dyn Iterator<Item = _>> {
        match crate::history::changes(index, Revision(number)) {
            Ok(changes) => Box::new(changes.map(|change| Ok(change?.path.key))),
            Err(error) => Box::new(std::iter::once(Err(error))),
        }
    })
}

fn database_version(index: &Index, database: &Database) -> Result<DatabaseVersion> {
    match index.get(&keys::database(database))? {
        Some(version) if !is_dropped(index, database, version)? => Ok(version),
        None if index.get(&keys::user(&database.owner))?.is_none() => {
            Err(Refusal::NoSuchUser(database.owner.clone()).into())
        }
        None if database.name.is_empty() => Ok(DatabaseVersion::default()),
        _ => Err(Refusal::NoSuchDatabase(database.clone()).into()),
    }
}
