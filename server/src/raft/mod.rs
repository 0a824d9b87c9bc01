//! The path of every write: to the leader, into openraft's log, to a majority's disks, and then through the state machine
//! of each node.
//!
//! A lone server is a cluster of one voter, so an entry is committed once it is synced there.

mod applier;
mod at_rest;
mod convoy;
mod dialer;
mod forward;
mod garbage;
mod identity;
mod leader;
mod line;
mod log;
mod log_file;
mod membership;
mod mending;
mod network;
mod peers;
mod records;
mod releases;
mod snapshot;
mod standing;
mod tickets;

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::sync::Arc;
use std::time::{Instant, SystemTime, UNIX_EPOCH};

pub use applier::Pulse;
use applier::{Applier, Progress};
use argot_migrations::Folder;
use argot_migrations::current::{Command, Identity, Outcome, Ticket, keys};
pub use at_rest::{StoppedLog, found_anew, stored_node};
use convoy::Convoy;
pub use dialer::{Dialer, split_scheme};
pub use identity::{Joining, join};
use leader::Applied;
use log::Log;
use network::{Network, Peer};
use openraft::async_runtime::WatchReceiver;
use openraft::{BasicNode, Config, LogIdOptionExt, Raft, RaftMetrics, SnapshotPolicy};
use parking_lot::Mutex;
pub use releases::{RELEASE, check_peer};
pub use standing::{Role, Trouble};
pub use tickets::{RequestId, request_secret};
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::error::{Error, Result, blocking};
use crate::limits::{ELECTION_TIMEOUT_MS, HEARTBEAT_INTERVAL_MS, LOG_BYTES, LOG_ENTRIES, TEND_INTERVAL, WRITE_LANES};
use crate::machine::{FOUNDER, Refusal};
use crate::store::Store;

pub struct Cluster {
    pub store: Arc<Store>,
    pub identity: Identity,
    /// Where the other nodes reach this one.
    address: String,
    dialer: Arc<Dialer>,
    raft: Raft<Types, Applier>,
    log: Log,
    progress: Arc<Progress>,
    writes: Arc<Convoy<Proposal, Option<Applied>>>,
    reads: Arc<Convoy<(), Option<u64>>>,
    /// The store holds all that was acknowledged before this.
    current_at: Mutex<Option<Instant>>,
    /// For all but Raft's own calls, which each have a connection to themselves.
    peers: Mutex<BTreeMap<u64, Peer>>,
    chores: Mutex<JoinSet<()>>,
    is_stopping: watch::Sender<bool>,
}

impl Cluster {
    /// A lone server returns once every write that was ever acknowledged is in its store again. A node of a larger
    /// cluster returns at once, as it may be the one that the others wait for.
    pub async fn start(folder: Folder, address: String, dialer: Arc<Dialer>) -> Result<Arc<Cluster>> {
        let (identity, log, store) = blocking(|| recover(folder)).await?;
        if let Some(applied) = store.index.get(&keys::applied())? {
            log.agree_with(records::log_id(applied)).await?;
        }
        let applier = Applier::new(store.clone())?;
        let (progress, network) = (applier.progress.clone(), Network(identity, dialer.clone(), Arc::downgrade(&store)));
        let raft =
            Raft::new(identity.node, Arc::new(config()), network, log.clone(), applier).await.map_err(stopped)?;
        if identity.node == FOUNDER && !raft.is_initialized().await.map_err(stopped)? {
            raft.initialize(BTreeMap::from([(FOUNDER, BasicNode::new(&address))])).await.map_err(stopped)?;
        }
        let is_alone =
            raft.with_raft_state(move |state| state.membership_state.effective().voter_ids().eq([identity.node]));
        let is_alone = is_alone.await.map_err(stopped)?;
        let (current_at, peers, chores, is_stopping) = Default::default();
        let (writes, reads) = (Convoy::new(WRITE_LANES), Convoy::new(1));
        let cluster = Arc::new(Cluster {
            store,
            identity,
            address,
            dialer,
            raft,
            log,
            progress,
            writes,
            reads,
            current_at,
            peers,
            chores,
            is_stopping,
        });
        cluster.offer_spares();
        if is_alone {
            cluster.raft.wait_for_recovery(None).await.map_err(stopped)?;
            cluster.announce_address().await?;
            if cluster.store.index.get(&keys::last_node())?.is_none() {
                cluster.change_membership().await?;
            }
            match cluster.announce_release().await {
                // A replica is still to be upgraded.
                Err(Error::OtherRelease(_)) => {}
                announced => announced?,
            }
        }
        Ok(cluster)
    }

    /// Starts the work that goes on until [`Cluster::stop`].
    pub fn tend(self: &Arc<Self>) {
        let mut chores = self.chores.lock();
        chores.spawn(self.clone().log_leaders());
        chores.spawn(self.clone().cut_log());
        chores.spawn(self.clone().keep_in_touch());
        chores.spawn(self.clone().keep_membership());
        chores.spawn(self.clone().collect_daily());
        chores.spawn(self.clone().announce_release_in_time());
    }

    pub fn pulse(&self) -> watch::Receiver<Pulse> {
        self.progress.pulse.subscribe()
    }

    /// Ends the chores, and with them every watch and every peer's line.
    pub async fn stop_tending(&self) {
        self.is_stopping.send_replace(true);
        let mut chores = std::mem::take(&mut *self.chores.lock());
        chores.shutdown().await;
        self.progress.set_in_touch(false);
    }

    pub async fn stop(&self) -> Result<()> {
        self.stop_tending().await;
        self.raft.shutdown().await.map_err(stopped)
    }

    fn metrics<T>(&self, read: impl FnOnce(&RaftMetrics<Types>) -> T) -> T {
        read(&self.raft.metrics().borrow_watched())
    }

    /// openraft's own policy counts entries, which says little about their size. And a snapshot must reach past the base.
    async fn cut_log(self: Arc<Self>) {
        let is_due = || {
            self.log.size_bytes() > LOG_BYTES || self.metrics(|now| now.snapshot.next_index()) < self.store.base_entry()
        };
        while !is_due() || self.raft.trigger().snapshot().await.is_ok() {
            if let Err(fatal) = self.metrics(|now| now.running_state.clone()) {
                return tracing::error!("{}", stopped(fatal));
            }
            tokio::time::sleep(TEND_INTERVAL).await;
        }
    }
}

pub fn now_unix_ms() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64
}

openraft::declare_raft_types!(Types: D = Proposal, R = Result<Outcome, Refusal>);

#[derive(Clone)]
struct Proposal {
    command: Arc<Command>,
    ticket: Option<Ticket>,
}

/// Only the actor, as openraft traces its entries and a command can hold megabytes.
impl Display for Proposal {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "a command of {}", self.command.actor)
    }
}

impl fmt::Debug for Proposal {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        Display::fmt(self, formatter)
    }
}

fn recover(folder: Folder) -> Result<(Identity, Log, Arc<Store>)> {
    let (identity_file, stored_identity) = (folder.identity(), identity::read(&folder)?);
    let log = Log::open(folder.log())?;
    let store = Store::open(folder, Some(log.first_index()))?;
    log.check_age(&store)?;
    // An entry's rows may have reached the disk without its objects, and it will then not be applied again.
    log.commands().iter().try_for_each(|command| store.put_objects(&command.objects))?;
    // A follower may have applied more than it has logged, and its log is then cut.
    store.sync()?;
    let identity = stored_identity.map_or_else(|| identity::found(&identity_file, &store), Ok)?;
    identity::write(&identity_file, identity)?;
    Ok((identity, log, Arc::new(store)))
}

fn config() -> Config {
    Config {
        heartbeat_interval: HEARTBEAT_INTERVAL_MS,
        election_timeout_min: ELECTION_TIMEOUT_MS.start,
        election_timeout_max: ELECTION_TIMEOUT_MS.end,
        enable_pre_vote: Some(true),
        // A leader that can reach its followers but not hear them must let them choose another.
        quorum_loss_probe_interval: Some(3 * ELECTION_TIMEOUT_MS.end),
        // Otherwise a node that was restored from an older copy makes the leader panic.
        allow_log_reversion: Some(true),
        backoff: Some("20ms ...250ms".into()),
        snapshot_policy: SnapshotPolicy::LogsSinceLast(LOG_ENTRIES),
        max_in_snapshot_log_to_keep: 0,
        ..Config::default()
    }
}

fn stopped(error: impl Display) -> Error {
    Error::Stopped(error.to_string())
}
