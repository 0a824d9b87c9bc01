//! The path of every write: into openraft's log, to disk, and then through the state machine.
//!
//! A server is a cluster of one voter, so an entry is committed once it is synced here.

mod applier;
mod log;
mod log_file;
mod records;

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use applier::Applier;
use argot_migrations::Folder;
use argot_migrations::current::{Action, Command, Object, UserName, keys};
use log::Log;
use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::RPCOption;
use openraft::raft::{AppendEntriesRequest, AppendResult, SnapshotResponse, VoteRequest, VoteResponse};
use openraft::type_config::alias::{SnapshotOf, VoteOf};
use openraft::{AnyError, BasicNode, Config, Raft, RaftNetworkFactory, RaftNetworkV2, SnapshotPolicy};

use crate::error::{Error, Result, blocking};
use crate::limits::{LOG_BYTES, LOG_ENTRIES};
use crate::machine::{Outcome, Refusal};
use crate::store::Store;

pub struct Cluster {
    raft: Raft<Types, Applier>,
    log: Log,
    pub store: Arc<Store>,
}

impl Cluster {
    /// Returns once every write that was ever acknowledged is in the store again.
    pub async fn start(folder: Folder, address: SocketAddr) -> Result<Cluster> {
        let (log, store) = blocking(|| recover(folder)).await?;
        let applier = Applier::new(store.clone());
        let raft = Raft::new(FOUNDER, Arc::new(config()), NoPeers, log.clone(), applier).await.map_err(stopped)?;
        if !raft.is_initialized().await.map_err(stopped)? {
            raft.initialize(BTreeMap::from([(FOUNDER, BasicNode::new(address))])).await.map_err(stopped)?;
        }
        raft.wait_for_recovery(None).await.map_err(stopped)?;
        Ok(Cluster { raft, log, store })
    }

    /// Returns once the command is durable and applied.
    pub async fn propose(&self, actor: &UserName, objects: Vec<Object>, action: Action) -> Result<Outcome> {
        let command = Command { actor: actor.clone(), at_unix_ms: now_unix_ms(), objects, action };
        let response = self.raft.client_write(Proposal(Arc::new(command))).await.map_err(stopped)?;
        // openraft's own policy counts entries, which says little about their size.
        if self.log.size_bytes() > LOG_BYTES {
            self.raft.trigger().snapshot().await.map_err(stopped)?;
        }
        Ok(response.data?)
    }

    pub async fn stop(&self) -> Result<()> {
        self.raft.shutdown().await.map_err(stopped)
    }
}

pub fn now_unix_ms() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64
}

openraft::declare_raft_types!(Types: D = Proposal, R = Result<Outcome, Refusal>);

/// The id of a cluster's first node.
const FOUNDER: u64 = 1;

#[derive(Clone)]
struct Proposal(Arc<Command>);

/// Only the actor, as openraft traces its entries and a command can hold megabytes.
impl Display for Proposal {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "a command of {}", self.0.actor)
    }
}

impl fmt::Debug for Proposal {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        Display::fmt(self, formatter)
    }
}

fn recover(folder: Folder) -> Result<(Log, Arc<Store>)> {
    let log = Log::open(folder.log())?;
    let store = Store::open(folder, log.first_index())?;
    if log.term() < store.index.get(&keys::applied())?.map(|applied| applied.term) {
        return Err(Error::Damaged("commands.log is missing, or older than the rest of the folder".into()));
    }
    // An entry's rows may have reached the disk without its objects, and it will then not be applied again.
    log.commands().iter().try_for_each(|command| store.put_objects(&command.objects))?;
    Ok((log, Arc::new(store)))
}

fn config() -> Config {
    Config {
        // openraft's defaults are shorter than a slow disk's sync.
        heartbeat_interval: 250,
        election_timeout_min: 1000,
        election_timeout_max: 1500,
        enable_pre_vote: Some(true),
        snapshot_policy: SnapshotPolicy::LogsSinceLast(LOG_ENTRIES),
        max_in_snapshot_log_to_keep: 0,
        ..Config::default()
    }
}

fn stopped(error: impl Display) -> Error {
    Error::Stopped(error.to_string())
}

/// The network of a cluster of one, which openraft never calls.
struct NoPeers;

impl NoPeers {
    fn unreachable() -> Unreachable<Types> {
        Unreachable::new(&AnyError::error("this server has no peers"))
    }
}

impl RaftNetworkFactory<Types> for NoPeers {
    type Network = NoPeers;

    async fn new_client(&mut self, _: u64, _: &BasicNode) -> NoPeers {
        NoPeers
    }
}

impl RaftNetworkV2<Types> for NoPeers {
    type SnapshotData = ();

    async fn append_entries(
        &mut self,
        _: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Result<AppendResult<Types>, RPCError<Types>> {
        Err(NoPeers::unreachable().into())
    }

    async fn vote(&mut self, _: VoteRequest<Types>, _: RPCOption) -> Result<VoteResponse<Types>, RPCError<Types>> {
        Err(NoPeers::unreachable().into())
    }

    async fn full_snapshot(
        &mut self,
        _: VoteOf<Types>,
        _: SnapshotOf<Types, ()>,
        _: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        Err(NoPeers::unreachable().into())
    }
}
