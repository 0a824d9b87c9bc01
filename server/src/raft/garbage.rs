//! Proposes the commands that have every node collect its garbage: daily, or when an admin asks.

use std::sync::Arc;
use std::time::Duration;

use argot_migrations::current::{Action, Outcome, UserName, keys};

use super::{Cluster, now_unix_ms};
use crate::error::Result;
use crate::limits::{COLLECT_CHECK_INTERVAL, COLLECT_INTERVAL, FORGOTTEN_AT_ONCE, RETIRED_DRAFTS_KEPT};
use crate::machine::unexpected;

impl Cluster {
    /// Forgets the drafts that were retired longer ago than `keep`, and gives their number.
    pub async fn collect(&self, actor: &UserName, keep: Duration) -> Result<u64> {
        let (before_unix_ms, mut forgotten) = (unix_ms_ago(keep), 0);
        loop {
            let count = match self.propose(actor, Vec::new(), Action::Forget { before_unix_ms }).await? {
                Outcome::Forgotten(count) => count,
                outcome => return Err(unexpected(outcome)),
            };
            forgotten += u64::from(count);
            if (count as usize) < FORGOTTEN_AT_ONCE {
                let action = Action::Collect { lacked_from: self.lacked_from().await? };
                return self.propose(actor, Vec::new(), action).await.map(|_| forgotten);
            }
        }
    }

    pub(super) async fn collect_daily(self: Arc<Self>) {
        loop {
            tokio::time::sleep(COLLECT_CHECK_INTERVAL).await;
            if let Err(error) = self.collect_if_older(COLLECT_INTERVAL).await {
                tracing::warn!("cannot start to collect garbage, and will try again: {error}");
            }
        }
    }

    async fn collect_if_older(&self, age: Duration) -> Result<()> {
        let last = self.store.index.get(&keys::last_collection())?;
        if self.report().leads.is_some() && last.is_none_or(|last| last.at_unix_ms <= unix_ms_ago(age)) {
            self.collect(&self.own_name(), RETIRED_DRAFTS_KEPT).await?;
        }
        Ok(())
    }
}

fn unix_ms_ago(age: Duration) -> i64 {
    now_unix_ms().saturating_sub(i64::try_from(age.as_millis()).unwrap_or(i64::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format_tests::{FILES, open_released};

    #[tokio::test]
    async fn the_leader_collects_unless_it_has_lately() {
        let (cluster, _data) = open_released(&FILES).await;
        let mut entries = Vec::new();
        for age in [COLLECT_INTERVAL, COLLECT_INTERVAL, Duration::ZERO] {
            cluster.collect_if_older(age).await.unwrap();
            entries.push(cluster.store.index.require(&keys::last_collection()).unwrap().entry);
        }
        assert!(entries[0] == entries[1] && entries[1] < entries[2], "{entries:?}");
        cluster.stop().await.unwrap();
    }
}
