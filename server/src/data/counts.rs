//! How many objects each class has. A count is made from the last one and what has been written between them.

use argot_migrations::current::{Layer, ObjectState, ObjectVersion, Sequence};
use quick_cache::sync::Cache;

use super::{Snapshot, changes_in, version_in, versions_in};
use crate::error::{Error, Result};
use crate::limits::{CHANGED_NAMES_PER_ROW, REMEMBERED_COUNTS};
use crate::store::Store;

pub struct Counts(Cache<(Layer, String), (Sequence, Count)>);

#[derive(Clone, Copy, Default)]
pub struct Count {
    pub objects: u64,
    /// What an overlay saves or deletes.
    pub in_overlay: u64,
}

impl Default for Counts {
    fn default() -> Counts {
        Counts(Cache::new(REMEMBERED_COUNTS))
    }
}

impl Counts {
    pub fn of(&self, store: &Store, snapshot: &Snapshot, class: &str) -> Result<Count> {
        if store.is_adopting_base()? {
            return Err(Error::catching_up());
        }
        let key = (snapshot.layer.clone(), class.to_owned());
        // To follow a changed object costs several times as much as to list one.
        let is_near = |(earlier, count): &(Sequence, Count)| {
            let (from, to) = (snapshot.sequence.min(*earlier), snapshot.sequence.max(*earlier));
            let mut rows = snapshot.layers().flat_map(|layer| changes_in(&store.index, layer, class, from, to));
            rows.nth(1 + (count.objects / (8 * CHANGED_NAMES_PER_ROW as u64)) as usize).is_none()
        };
        let count = match self.0.get(&key).filter(is_near) {
            Some((earlier, count)) => follow(store, &snapshot.at(earlier), snapshot, class, count)?,
            None => count_all(store, snapshot, class)?,
        };
        self.0.insert(key, (snapshot.sequence, count));
        Ok(count)
    }
}

fn follow(Store { index, .. }: &Store, from: &Snapshot, to: &Snapshot, class: &str, mut count: Count) -> Result<Count> {
    for name in to.changes(index, class, from.sequence)? {
        let share = |snapshot: &Snapshot| -> Result<[u64; 2]> {
            let own = version_in(index, &snapshot.layer, class, &name, snapshot.sequence)?;
            Ok([snapshot.get(index, class, &name)?.is_some(), own.as_ref().is_some_and(is_in_overlay)].map(u64::from))
        };
        let (old, new) = (share(from)?, share(to)?);
        count = Count { objects: count.objects + new[0] - old[0], in_overlay: count.in_overlay + new[1] - old[1] };
    }
    Ok(count)
}

fn count_all(Store { index, .. }: &Store, snapshot: &Snapshot, class: &str) -> Result<Count> {
    let (mut listing, mut count) = (snapshot.list(index, class), Count::default());
    while listing.next(index)?.is_some() {
        count.objects += 1;
    }
    if snapshot.layer != Layer::Prod {
        for version in versions_in(index, &snapshot.layer, class, snapshot.sequence) {
            count.in_overlay += u64::from(is_in_overlay(&version?));
        }
    }
    Ok(count)
}

fn is_in_overlay(version: &ObjectVersion) -> bool {
    version.layer != Layer::Prod && version.write.state != ObjectState::Reverted
}
