//! What a review changes: against prod, or against one of its own earlier versions.

use std::collections::BTreeMap;

use argot_migrations::current::keys::Key;
use argot_migrations::current::{Change, Hash, Path, Review, ReviewVersion, keys};

use crate::error::{Error, Result};
use crate::store::{Index, Store};
use crate::view::has_stood_in_prod;

/// Two states of one path. Nothing means that there is no such script.
#[derive(Clone)]
pub struct Compared {
    pub path: Path,
    pub old: Option<Hash>,
    pub new: Option<Hash>,
    /// Whether each is a base, rather than what the review holds.
    pub is_base: [bool; 2],
}

/// In the order of their paths.
pub fn changes(index: &Index, review: &Review, since: Option<ReviewVersion>) -> Result<Vec<Compared>> {
    compare(index, review, since, |version| keys::frozen(review.id, version))
}

/// The one of those changes whose path has this key.
pub fn change(index: &Index, review: &Review, since: Option<ReviewVersion>, key: &str) -> Result<Option<Compared>> {
    Ok(compare(index, review, since, |version| keys::frozen(review.id, version).name(key))?.pop())
}

fn compare(
    index: &Index,
    review: &Review,
    since: Option<ReviewVersion>,
    rows: impl Fn(ReviewVersion) -> Key<Change>,
) -> Result<Vec<Compared>> {
    let mut earlier = BTreeMap::new();
    if let Some(since) = since {
        for change in index.scan(&rows(existing(review, since)?)) {
            let change = change?;
            earlier.insert(change.path.key.clone(), change);
        }
    }
    let mut changes = Vec::new();
    for change in index.scan(&rows(review.version)) {
        let change = change?;
        // Over another base, the same text can undo what prod has gained meanwhile, so all of it is shown.
        match earlier.remove(&change.path.key).filter(|earlier| earlier.base == change.base) {
            Some(earlier) if earlier.content == change.content => {}
            Some(earlier) => changes.push(Compared { old: earlier.hash(), is_base: [false; 2], ..change.into() }),
            None => changes.push(change.into()),
        }
    }
    let dropped =
        |change: Change| Compared { old: change.hash(), new: change.base, path: change.path, is_base: [false, true] };
    changes.extend(earlier.into_values().map(dropped));
    changes.sort_by(|one, other| one.path.key.cmp(&other.path.key));
    Ok(changes)
}

pub fn existing(review: &Review, version: ReviewVersion) -> Result<ReviewVersion> {
    if !(1..=review.version.0).contains(&version.0) {
        let (id, newest) = (review.id, review.version.0);
        return Err(Error::NotFound(format!("review {id} has no version {}; its newest is {newest}", version.0)));
    }
    Ok(version)
}

impl From<Change> for Compared {
    fn from(change: Change) -> Compared {
        Compared { old: change.base, new: change.hash(), path: change.path, is_base: [true, false] }
    }
}

impl Compared {
    /// A review that replaces a lost text can still be read, and then shows all of the new one.
    pub fn old_text(&self, store: &Store) -> Result<String> {
        match self.text(store, self.old, self.is_base[0]) {
            Err(Error::Damaged(_)) if self.is_base[0] => Ok("(The server has lost this text.)\n".into()),
            text => text,
        }
    }

    pub fn new_text(&self, store: &Store) -> Result<String> {
        self.text(store, self.new, self.is_base[1])
    }

    fn text(&self, store: &Store, hash: Option<Hash>, is_base: bool) -> Result<String> {
        match hash {
            // A base that never stood in prod is a conflict, which the review's problems show.
            Some(hash) if !is_base || has_stood_in_prod(&store.index, &self.path.key, hash)? => store.source(hash),
            _ => Ok(String::new()),
        }
    }
}
