//! Calls to other nodes. openraft makes a client for each of its tasks, so heartbeats, entries and snapshots each have a
//! connection of their own.

use std::sync::{Arc, Weak};

use argot_migrations::codec::{self, Record};
use argot_migrations::current::peers::{Appended, Call, Report, SnapshotPage, Voted, Written};
use argot_migrations::current::{Hash, Identity, Release};
use argot_proto::peers::{self, peers_client::PeersClient};
use futures_util::Stream;
use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::RPCOption;
use openraft::raft::{
    AppendEntriesRequest, AppendError, AppendResult, SnapshotResponse, TransferLeaderRequest, TransferLeaderResponse,
    VoteRequest, VoteResponse,
};
use openraft::type_config::alias::{SnapshotOf, VoteOf};
use openraft::{AnyError, BasicNode, RaftNetworkFactory, RaftNetworkV2};
use parking_lot::Mutex;
use tonic::metadata::MetadataMap;
use tonic::transport::Channel;
use tonic::{Request, Status};

use super::convoy::Convoy;
use super::dialer::Dialer;
use super::line::Line;
use super::records::{self, log_id, position};
use super::snapshot::{self, History};
use super::{Cluster, Proposal, Types, releases};
use crate::error::{Error, Result};
use crate::limits::{IDLE_PEER_LINES, MAX_PEER_MESSAGE_BYTES, WRITE_LANES};
use crate::store::Store;

pub(super) struct Network(pub Identity, pub Arc<Dialer>, pub Weak<Store>);

#[derive(Clone)]
pub(super) struct Peer {
    from: Identity,
    id: u64,
    address: Arc<str>,
    /// Nothing if the address is none.
    client: Option<Arc<PeersClient<Channel>>>,
    /// Of Raft's own clients, which send snapshots of it.
    store: Weak<Store>,
    /// Those that no call is using.
    lines: Arc<Mutex<Vec<Line>>>,
    pub writes: Arc<Convoy<Proposal, Option<Written>>>,
    pub reads: Arc<Convoy<(), Option<u64>>>,
}

pub fn why(status: &Status) -> String {
    argot_proto::root_cause(status).unwrap_or_else(|| status.message().to_owned())
}

impl Cluster {
    pub(super) fn peer(&self, id: u64, address: &str) -> Peer {
        let mut peers = self.peers.lock();
        if peers.get(&id).is_none_or(|peer| *peer.address != *address) {
            peers.insert(id, Peer::new(self.identity, &self.dialer, id, address));
        }
        peers[&id].clone()
    }
}

impl Peer {
    fn new(from: Identity, dialer: &Arc<Dialer>, id: u64, address: &str) -> Peer {
        let client = dialer.address(address).ok().map(|address| Arc::new(PeersClient::new(dialer.channel(address))));
        Peer {
            from,
            id,
            address: address.into(),
            client,
            store: Weak::new(),
            lines: Arc::default(),
            writes: Convoy::new(WRITE_LANES),
            reads: Convoy::new(1),
        }
    }

    pub async fn call<T: Record>(&self, call: &Call) -> Result<T, Status> {
        let idle = std::iter::from_fn(|| self.lines.lock().pop()).find_map(|mut line| line.is_open().then_some(line));
        let line = match idle {
            Some(line) => line.send(wrap(call)),
            None => Line::open(self.client()?, self.headers(), wrap(call)).await?,
        };
        let (answer, line) = line.answer().await?;
        let mut lines = self.lines.lock();
        lines.truncate(IDLE_PEER_LINES - 1);
        lines.push(line);
        unwrap(&answer)
    }

    /// A stream without a call, which a peer of any format answers.
    pub async fn release(&self) -> Result<Release, Status> {
        let request = Request::from_parts(self.headers(), Default::default(), futures_util::stream::empty());
        Ok(releases::release_in(self.client()?.call(request).await?.metadata()))
    }

    async fn install(
        &self,
        pages: impl Stream<Item = peers::Record> + Send + 'static,
    ) -> Result<VoteOf<Types>, Status> {
        let request = Request::from_parts(self.headers(), Default::default(), pages);
        unwrap(self.client()?.install(request).await?.get_ref()).map(records::vote)
    }

    fn client(&self) -> Result<PeersClient<Channel>, Status> {
        let client =
            self.client.as_deref().map(|client| client.clone().max_decoding_message_size(MAX_PEER_MESSAGE_BYTES));
        client.ok_or_else(|| Status::unavailable("its address is none"))
    }

    fn headers(&self) -> MetadataMap {
        let mut headers = MetadataMap::new();
        headers.insert("argot-secret", Hash(self.from.secret).to_string().parse().expect("it is hexadecimal"));
        headers.insert("argot-from", self.from.node.into());
        headers.insert("argot-to", self.id.into());
        releases::sign(&mut headers);
        headers
    }

    async fn ask_vote(
        &self,
        request: VoteRequest<Types>,
        is_trial: bool,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        let (vote, last) = (records::wire_vote(&request.vote), request.last_log_id.as_ref().map(position));
        let call = match request.leadership_transfer_from.as_ref().filter(|_| !is_trial) {
            Some(leader) => Call::Succeed { vote, last, leader: records::wire_vote(leader) },
            None => Call::Vote { vote, last, is_trial },
        };
        let Voted { vote, granted, last } = self.call(&call).await.map_err(unreachable)?;
        Ok(VoteResponse::new(records::vote(vote), last.map(log_id), granted))
    }
}

pub(super) fn wrap(record: &impl Record) -> peers::Record {
    peers::Record { encoded: codec::encode(record).into() }
}

pub(super) fn unwrap<T: Record>(record: &peers::Record) -> Result<T, Status> {
    Ok(codec::decode(&record.encoded).map_err(Error::from)?)
}

fn unreachable(status: Status) -> Unreachable<Types> {
    Unreachable::new(&AnyError::error(why(&status)))
}

impl RaftNetworkFactory<Types> for Network {
    type Network = Peer;

    async fn new_client(&mut self, id: u64, node: &BasicNode) -> Peer {
        Peer { store: self.2.clone(), ..Peer::new(self.0, &self.1, id, &node.addr) }
    }
}

impl RaftNetworkV2<Types> for Peer {
    type SnapshotData = History;

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Result<AppendResult<Types>, RPCError<Types>> {
        let call = Call::Append {
            vote: records::wire_vote(&request.vote),
            previous: request.prev_log_id.as_ref().map(position),
            committed: request.leader_commit.as_ref().map(position),
            entries: request.entries.iter().map(records::of_entry).collect(),
        };
        Ok(match self.call(&call).await.map_err(unreachable)? {
            Appended::UpTo(last) => Ok(last.map(log_id)),
            Appended::Conflict(at) => Err(AppendError::Conflict { log_id: log_id(at), hint: None }),
            Appended::HigherVote(vote) => Err(AppendError::HigherVote(records::vote(vote))),
        })
    }

    async fn vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.ask_vote(request, false).await
    }

    async fn pre_vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.ask_vote(request, true).await
    }

    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Result<TransferLeaderResponse<Types>, RPCError<Types>> {
        let (vote, last) = (records::wire_vote(request.from_leader()), request.last_log_id().map(position));
        match self.call(&Call::HandOver { vote, heir: *request.to_node_id(), last }).await.map_err(unreachable)? {
            true => Ok(Ok(())),
            false => Err(unreachable(Status::unavailable("it cannot take the lead")).into()),
        }
    }

    async fn full_snapshot(
        &mut self,
        vote: VoteOf<Types>,
        snapshot: SnapshotOf<Types, History>,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        let send = async {
            // A node refuses a command that it cannot read, but would take the rows that one wrote.
            let format = self.release().await?.format;
            self.store.upgrade().map_or(Ok(()), |store| releases::check_peer(&store.index, format))?;
            let Report { next_entry, .. } = self.call(&Call::Report).await?;
            let end: SnapshotPage = snapshot::end(&vote, &snapshot.meta)?;
            self.install(snapshot::pages((snapshot.snapshot)(next_entry)?, end)).await
        };
        tokio::select! {
            vote = send => Ok(SnapshotResponse::new(vote.map_err(unreachable)?)),
            closed = cancel => Err(closed.into()),
        }
    }
}
