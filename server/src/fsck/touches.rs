//! Names the scripts, revisions and stored objects that need some objects of the packs.

use std::collections::{HashMap, HashSet};

use argot_migrations::current::keys::{self, Key};
use argot_migrations::current::{Change, Hash, ReviewVersion, Version};

use crate::error::Result;
use crate::limits::MAX_LISTED_TOUCHES;
use crate::store::{Index, Store};
use crate::view::head;

struct Touches<'a> {
    index: &'a Index,
    objects: &'a HashSet<Hash>,
    found: HashMap<Hash, Vec<String>>,
}

/// It reads all rows that name an object. An old draft, or garbage, touches nothing.
pub fn of(store: &Store, objects: &HashSet<Hash>) -> Result<HashMap<Hash, Vec<String>>> {
    let index = &store.index;
    let mut touches = Touches { index, objects, found: HashMap::new() };
    touches.in_prod()?;
    for key in index.keys(&keys::databases()) {
        if let Some(database) = keys::database_of(&key?) {
            touches.in_changes(keys::overlay(&database), |path| format!("{database}:{path}"))?;
        }
    }
    for review in index.scan(&keys::reviews()) {
        let review = review?;
        for version in (1..=review.version.0).rev() {
            let earlier = if version == review.version.0 { String::new() } else { format!(" (its version {version})") };
            let name = |path: &str| format!("review/{}:{path}{earlier}", review.id);
            touches.in_changes(keys::frozen(review.id, ReviewVersion(version)), name)?;
        }
    }
    for version in index.scan(&keys::object_versions()) {
        let version = version?;
        let (class, name) = (&version.write.class.spelled, &version.write.name);
        let name = || format!("{}:{class} {name:?} (data commit {})", version.layer, version.sequence);
        touches.note(version.packed(), name);
    }
    Ok(touches.found)
}

impl Touches<'_> {
    /// A path's versions come newest first, so each stood until the one before it.
    fn in_prod(&mut self) -> Result<()> {
        let (head, mut newer) = (head(self.index)?, None::<Version>);
        for version in self.index.scan(&keys::prod()) {
            let version = version?;
            let (first, path) = (version.revision.0, &version.path.spelled);
            let next = newer.filter(|newer| newer.path.key == version.path.key).map(|newer| newer.revision.0);
            self.note(version.hash(), || match next {
                None if first >= head.0 => format!("prod:{path} (revision {first})"),
                None => format!("prod:{path} (revisions {first} to {})", head.0),
                Some(next) if next == first + 1 => format!("prod@{first}:{path}"),
                Some(next) => format!("prod@{first}:{path} (to revision {})", next - 1),
            });
            newer = Some(version);
        }
        Ok(())
    }

    fn in_changes(&mut self, table: Key<Change>, name: impl Fn(&str) -> String) -> Result<()> {
        self.index.scan(&table).try_for_each(|change| change.map(|it| self.note(it.hash(), || name(&it.path.spelled))))
    }

    fn note(&mut self, hash: Option<Hash>, name: impl FnOnce() -> String) {
        let names = hash.filter(|hash| self.objects.contains(hash)).map(|hash| self.found.entry(hash).or_default());
        if let Some(names) = names.filter(|names| names.len() < MAX_LISTED_TOUCHES) {
            names.push(name());
        }
    }
}
