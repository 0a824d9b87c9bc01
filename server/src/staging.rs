//! Keeps log entries small. A large write's objects and lists go into the log first, in bounded entries that change
//! nothing visible, and one small command then publishes them all.

use argot_migrations::codec::{self, Record};
use argot_migrations::current::{Action, Hash, List, Object, Outcome, UserName};
use argot_proto::v1::Blob;
use futures_util::future::try_join_all;

use crate::error::Result;
use crate::limits::ENTRY_BYTES;
use crate::machine::last_collection_of;
use crate::raft::Cluster;

/// Objects on their way into the log.
#[derive(Default)]
pub struct Staging {
    objects: Vec<Object>,
    /// Once any have been staged: the last collection before that.
    staged_after: Option<Option<u64>>,
}

impl Staging {
    pub fn add(&mut self, object: Object) {
        self.objects.push(object);
    }

    /// Turns all but the last of the items into objects.
    pub fn list<T: Record>(&mut self, items: Vec<T>) -> List<T> {
        let mut parts = argot_proto::batches(items, ENTRY_BYTES, |item| codec::size_bytes(item));
        let rest = parts.pop().unwrap_or_default();
        let stage = |part: Vec<T>| {
            let bytes = codec::encode(&part);
            let hash = Hash::of(&bytes);
            self.add(Object { hash, zstd: Blob::compress(&bytes).into_zstd().into() });
            hash
        };
        List { staged: parts.into_iter().map(stage).collect(), rest }
    }

    /// Stores the objects so far.
    pub async fn flush(&mut self, cluster: &Cluster, actor: &UserName) -> Result<()> {
        let entries = self.take_entries();
        self.stage(cluster, actor, entries).await
    }

    /// Stores the objects and takes the action: in one entry, if they are few.
    pub async fn publish(mut self, cluster: &Cluster, actor: &UserName, action: Action) -> Result<Outcome> {
        let mut entries = self.take_entries();
        let last = entries.pop().unwrap_or_default();
        self.stage(cluster, actor, entries).await?;
        let action = match self.staged_after {
            Some(last_collection) => Action::Publish { last_collection, action: Box::new(action) },
            None => action,
        };
        cluster.propose(actor, last, action).await
    }

    /// All at once, so that they share syncs.
    async fn stage(&mut self, cluster: &Cluster, actor: &UserName, entries: Vec<Vec<Object>>) -> Result<()> {
        if self.staged_after.is_none() && !entries.is_empty() {
            self.staged_after = Some(last_collection_of(&cluster.store.index)?);
        }
        try_join_all(entries.into_iter().map(|objects| cluster.propose(actor, objects, Action::Stage))).await.map(drop)
    }

    fn take_entries(&mut self) -> Vec<Vec<Object>> {
        argot_proto::batches(std::mem::take(&mut self.objects), ENTRY_BYTES, |object| {
            size_of::<Object>() + object.zstd.len()
        })
    }
}
