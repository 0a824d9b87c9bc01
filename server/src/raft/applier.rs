//! Feeds committed entries to the state machine, each in one batch with its position.
//!
//! The store is its own snapshot: to take one is to sync it, after which openraft cuts the log.

use std::io;
use std::sync::Arc;

use argot_migrations::current::{Outcome, Revision, keys};
use futures_util::{Stream, TryStreamExt};
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::type_config::alias::{EntryOf, LogIdOf, SnapshotMetaOf, SnapshotOf, StoredMembershipOf};
use openraft::{EntryPayload, LogIdOptionExt, RaftSnapshotBuilder, Snapshot, SnapshotMeta, StoredMembership};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::snapshot::History;
use super::{Proposal, Types, records};
use crate::error::{Error, Result, blocking};
use crate::machine::{self, Refusal};
use crate::store::{Batch, Lost, Store};
use crate::view::head;

#[derive(Clone)]
pub(super) struct Applier {
    store: Arc<Store>,
    synced: Arc<Mutex<Option<SnapshotMetaOf<Types>>>>,
    pub progress: Arc<Progress>,
}

pub(super) struct Progress {
    pub next_entry: watch::Sender<u64>,
    pub pulse: watch::Sender<Pulse>,
}

/// What watchers of prod wait on. It changes far less often than the log.
#[derive(Clone, Copy)]
pub struct Pulse {
    pub revision: Revision,
    /// False while this node is cut off, and once it stops.
    pub is_in_touch: bool,
    /// It has been told to stop, and is finishing the requests in progress.
    pub is_stopping: bool,
}

/// A sync that will cover the entries up to `meta`.
pub(super) struct Checkpoint {
    applier: Applier,
    meta: io::Result<SnapshotMetaOf<Types>>,
}

impl Pulse {
    /// Whether a watcher should stay with this node.
    pub fn is_live(&self) -> bool {
        self.is_in_touch && !self.is_stopping
    }
}

impl Applier {
    pub fn new(store: Arc<Store>) -> Result<Applier> {
        let pulse = watch::Sender::new(Pulse { revision: head(&store.index)?, is_in_touch: true, is_stopping: false });
        let progress = Arc::new(Progress { next_entry: watch::Sender::new(store.next_entry()?), pulse });
        Ok(Applier { store, synced: Arc::default(), progress })
    }

    pub fn apply_entry(&self, entry: &EntryOf<Types>) -> Result<Result<Outcome, Refusal>> {
        let (store, mut batch, position) = (&self.store, Batch::default(), records::position(&entry.log_id));
        let (outcome, objects) = match &entry.payload {
            EntryPayload::Blank => (Ok(Outcome::Done), &[][..]),
            EntryPayload::Membership(membership) => {
                batch.together.put(&keys::members(), &(position, records::members(membership)));
                (Ok(Outcome::Done), &[][..])
            }
            EntryPayload::Normal(Proposal { command, ticket }) => {
                store.put_objects(&command.objects)?;
                let outcome = match ticket {
                    Some(ticket) => machine::apply_once(store, command, *ticket, &mut batch)?,
                    None => machine::apply(store, command, &mut batch)?,
                };
                (outcome, &command.objects[..])
            }
        };
        store.commit(position, batch, objects)?;
        self.progress.advance(position.index + 1, matches!(outcome, Ok(Outcome::Review(_))).then_some(store))?;
        Ok(outcome)
    }

    fn snapshot(&self, meta: SnapshotMetaOf<Types>) -> SnapshotOf<Types, History> {
        let (store, end) = (self.store.clone(), meta.last_log_id.next_index());
        Snapshot { meta, snapshot: Box::new(move |first| store.history(first..end, Lost::default())) }
    }
}

impl Progress {
    /// Tells whether that is news.
    pub fn set_in_touch(&self, is_in_touch: bool) -> bool {
        self.pulse.send_if_modified(|pulse| std::mem::replace(&mut pulse.is_in_touch, is_in_touch) != is_in_touch)
    }

    /// The store is given if prod may have moved.
    fn advance(&self, next_entry: u64, store: Option<&Arc<Store>>) -> Result<()> {
        if let Some(revision) = store.map(|store| head(&store.index)).transpose()? {
            self.pulse.send_if_modified(|pulse| std::mem::replace(&mut pulse.revision, revision) != revision);
        }
        self.next_entry.send_replace(next_entry);
        Ok(())
    }
}

impl RaftStateMachine<Types> for Applier {
    type SnapshotData = History;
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
        let (this, entries) = (self.clone(), entries.try_collect::<Vec<_>>().await?);
        let applied = blocking(move || {
            let _turn = this.store.turn();
            for (entry, responder) in entries {
                let outcome = this.apply_entry(&entry)?;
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
        let meta = state.map(|(last_log_id, last_membership)| SnapshotMeta { last_log_id, last_membership });
        Checkpoint { applier: self.clone(), meta }
    }

    async fn install_snapshot(&mut self, meta: &SnapshotMetaOf<Types>, history: History) -> io::Result<()> {
        let (this, meta) = (self.clone(), meta.clone());
        let installed = blocking(move || {
            this.store.install(history(this.store.next_entry()?)?)?;
            if this.store.next_entry()? != meta.last_log_id.next_index() {
                return Err(Error::Damaged("a snapshot does not end where it says".into()));
            }
            this.progress.advance(meta.last_log_id.next_index(), Some(&this.store))?;
            *this.synced.lock() = Some(meta);
            Ok(())
        });
        Ok(installed.await?)
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<SnapshotOf<Types, History>>> {
        Ok(self.synced.lock().clone().map(|meta| self.snapshot(meta)))
    }
}

impl RaftSnapshotBuilder<Types> for Checkpoint {
    type SnapshotData = History;

    async fn build_snapshot(&mut self) -> io::Result<SnapshotOf<Types, History>> {
        let meta = self.meta.as_ref().map_err(|error| io::Error::other(error.to_string()))?.clone();
        let store = self.applier.store.clone();
        blocking(move || store.sync()).await?;
        // A later one may have been installed meanwhile.
        let mut synced = self.applier.synced.lock();
        if synced.as_ref().is_none_or(|synced| synced.last_log_id < meta.last_log_id) {
            *synced = Some(meta.clone());
        }
        Ok(self.applier.snapshot(meta))
    }
}
