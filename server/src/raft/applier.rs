//! Feeds committed entries to the state machine, each in one batch with its position.
//!
//! The store is its own snapshot: to take one is to sync it, after which openraft cuts the log.

use std::io;
use std::sync::Arc;

use argot_migrations::current::keys;
use futures_util::{Stream, TryStreamExt};
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::type_config::alias::{EntryOf, LogIdOf, SnapshotMetaOf, SnapshotOf, StoredMembershipOf};
use openraft::{EntryPayload, RaftSnapshotBuilder, Snapshot, SnapshotMeta, StoredMembership};
use parking_lot::Mutex;

use super::{Types, records};
use crate::error::{Result, blocking};
use crate::machine::{self, Outcome, Refusal};
use crate::store::{Batch, Store};

pub(super) struct Applier {
    store: Arc<Store>,
    synced: Arc<Mutex<Option<SnapshotMetaOf<Types>>>>,
}

/// A sync that will cover the entries up to `meta`.
pub(super) struct Checkpoint {
    applier: Applier,
    meta: io::Result<SnapshotMetaOf<Types>>,
}

impl Applier {
    pub fn new(store: Arc<Store>) -> Applier {
        Applier { store, synced: Arc::default() }
    }
}

impl RaftStateMachine<Types> for Applier {
    type SnapshotData = ();
    type SnapshotBuilder = Checkpoint;

    async fn applied_state(&mut self) -> io::Result<(Option<LogIdOf<Types>>, StoredMembershipOf<Types>)> {
        let membership = match self.store.index.get(&keys::members())? {
            Some((at, members)) => StoredMembership::new(Some(records::log_id(at)), records::membership(members)?),
            None => StoredMembership::default(),
        };
        Ok((self.store.index.get(&keys::applied())?.map(records::log_id), membership))
    }

    async fn apply<S>(&mut self, entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        let (store, entries) = (self.store.clone(), entries.try_collect::<Vec<_>>().await?);
        let applied = blocking(move || {
            for (entry, responder) in entries {
                let outcome = apply_entry(&store, &entry)?;
                if let Some(responder) = responder {
                    responder.send(outcome);
                }
            }
            Ok(())
        });
        Ok(applied.await?)
    }

    async fn get_snapshot_builder(&mut self) -> Checkpoint {
        let state = self.applied_state().await;
        Checkpoint {
            applier: Applier { store: self.store.clone(), synced: self.synced.clone() },
            meta: state.map(|(last_log_id, last_membership)| SnapshotMeta { last_log_id, last_membership }),
        }
    }

    async fn install_snapshot(&mut self, _: &SnapshotMetaOf<Types>, (): ()) -> io::Result<()> {
        Err(io::Error::other("this server has no peers to take a snapshot from"))
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<SnapshotOf<Types, ()>>> {
        Ok(self.synced.lock().clone().map(|meta| Snapshot { meta, snapshot: () }))
    }
}

impl RaftSnapshotBuilder<Types> for Checkpoint {
    type SnapshotData = ();

    async fn build_snapshot(&mut self) -> io::Result<SnapshotOf<Types, ()>> {
        let meta = self.meta.as_ref().map_err(|error| io::Error::other(error.to_string()))?.clone();
        let store = self.applier.store.clone();
        blocking(move || store.sync()).await?;
        *self.applier.synced.lock() = Some(meta.clone());
        Ok(Snapshot { meta, snapshot: () })
    }
}

fn apply_entry(store: &Store, entry: &EntryOf<Types>) -> Result<Result<Outcome, Refusal>> {
    let (mut batch, position) = (Batch::default(), records::position(&entry.log_id));
    let outcome = match &entry.payload {
        EntryPayload::Blank => Ok(Outcome::Done),
        EntryPayload::Membership(membership) => {
            batch.together.put(&keys::members(), &(position, records::members(membership)));
            Ok(Outcome::Done)
        }
        EntryPayload::Normal(proposal) => machine::apply(store, &proposal.0, &mut batch)?,
    };
    store.commit(position, batch)?;
    Ok(outcome)
}
