//! Remembers closures: by digest, to tell a worker what differs from the one that it holds, and by target and entry, so
//! that a start after no change does no work and a crowd of starts after a change does it once.

use std::sync::Arc;

use argot_migrations::current::{Hash, Path, Revision, User};
use tokio::sync::Mutex;

use crate::access::Access;
use crate::cache::{self, Cache};
use crate::closure::{Closure, Resolved};
use crate::error::{Error, Result, blocking};
use crate::limits::{CLOSURE_CACHE_BYTES, REMEMBERED_ENTRIES};
use crate::names::Target;
use crate::units::Units;
use crate::view::View;

pub struct Closures {
    units: Arc<Units>,
    /// With what it takes to read the target, so that a digest tells a worker nothing of a draft.
    by_digest: Cache<(Hash, Access), Arc<Closure>>,
    latest: Cache<(Target, String), Latest>,
}

/// The last view in which an entry was resolved, and its digest there. It is locked while the entry is resolved again.
type Latest = Arc<Mutex<Option<(View, Hash)>>>;

impl Closures {
    pub fn new(units: Arc<Units>) -> Closures {
        Closures {
            units,
            by_digest: cache::bounded(CLOSURE_CACHE_BYTES, closure_bytes),
            latest: cache::bounded(REMEMBERED_ENTRIES as u64, |_, _| 1),
        }
    }

    pub async fn current(self: &Arc<Self>, target: &Target, entry: &Path) -> Result<Resolved> {
        let latest = self
            .latest
            .get_or_insert_with(&(target.clone(), entry.key.clone()), || Ok::<_, Error>(Latest::default()))?;
        let mut latest = latest.lock_owned().await;
        let earlier = latest.clone().and_then(|(view, digest)| {
            Some(Resolved { view, closure: self.by_digest.get(&(digest, target.access()))? })
        });
        let view = View::of(&self.units.store.index, target)?;
        if let Some(earlier) = earlier.as_ref().filter(|earlier| earlier.view == view) {
            return Ok(earlier.clone());
        }
        let (this, target, entry) = (self.clone(), target.clone(), entry.clone());
        // The lock moves along, so that the work is not lost if this caller hangs up.
        blocking(move || {
            let resolve = |view: &View| Closure::resolve(&this.units, &target, view, &entry, earlier.as_ref());
            let (view, closure) = View::read(&this.units.store.index, &target, resolve)?;
            this.by_digest.insert((closure.digest, target.access()), closure.clone());
            *latest = Some((view.clone(), closure.digest));
            Ok(Resolved { view, closure })
        })
        .await
    }

    /// The closure that a worker holds, if it is remembered or is this entry's in that revision of prod.
    pub async fn held(
        self: &Arc<Self>,
        caller: &User,
        digest: Hash,
        entry: &Path,
        revision: Revision,
    ) -> Option<Arc<Closure>> {
        let readable = [Access::ReadProd, Access::ReadDrafts].into_iter().filter(|access| access.check(caller).is_ok());
        if let Some(closure) = readable.filter_map(|access| self.by_digest.get(&(digest, access))).next() {
            return Some(closure);
        }
        // The worker may know of a revision or entry that this server does not. It is then sent everything.
        let then = self.current(&Target::Revision(revision), entry).await.ok()?;
        (then.closure.digest == digest).then_some(then.closure)
    }
}

/// Members that closures share are counted for each. A closure larger than the cache still gets a place.
fn closure_bytes(_: &(Hash, Access), closure: &Arc<Closure>) -> u64 {
    closure.memory_bytes.min(CLOSURE_CACHE_BYTES / 2)
}

#[cfg(test)]
mod tests {
    use futures_util::future::try_join_all;

    use super::*;
    use crate::format_tests::{FILES, open_released};

    #[tokio::test(flavor = "multi_thread")]
    async fn workers_that_start_together_share_one_computation() {
        let (cluster, _data) = open_released(&FILES).await;
        let closures = Arc::new(Closures::new(Arc::new(Units::new(cluster.store.clone()))));
        let entry = crate::names::path("main").unwrap();
        let all = try_join_all((0..1000).map(|_| closures.current(&Target::Prod, &entry))).await.unwrap();
        assert!(all.iter().all(|resolved| Arc::ptr_eq(&resolved.closure, &all[0].closure)));
        cluster.stop().await.unwrap();
    }
}
