//! Answers the calls of other nodes.

use std::sync::Arc;

use argot_migrations::current::keys;
use argot_migrations::current::peers::{Appended, Call, Report, Voted, Written};
use argot_proto::peers::Record;
use argot_proto::peers::peers_server::{Peers, PeersServer};
use futures_util::future::try_join_all;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use openraft::ServerState;
use openraft::raft::{AppendEntriesRequest, AppendError, TransferLeaderRequest, VoteRequest};
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::{Request, Response, Status, Streaming};

use super::network::{unwrap, wrap};
use super::records::{self, log_id, position};
use super::{Cluster, Proposal, Types, forward, releases, snapshot, stopped};
use crate::error::{Result, blocking};
use crate::limits::MAX_PEER_MESSAGE_BYTES;

pub struct Answerer(Arc<Cluster>);

impl Cluster {
    /// The secret is checked before a message is read. So is the callee, as another node may have taken its address.
    pub fn peer_service(
        self: &Arc<Self>,
    ) -> InterceptedService<PeersServer<Answerer>, impl Interceptor + Clone + use<>> {
        let (identity, service) = (self.identity, PeersServer::new(Answerer(self.clone())));
        InterceptedService::new(
            service.max_decoding_message_size(MAX_PEER_MESSAGE_BYTES),
            move |request: Request<()>| {
                // Hashes are compared in constant time.
                if header(&request, "argot-secret") != Some(blake3::Hash::from(identity.secret)) {
                    return Err(Status::unauthenticated("only the nodes of this cluster can call this"));
                }
                if header(&request, "argot-to") != Some(identity.node) {
                    return Err(Status::unavailable("another node has that address now"));
                }
                Ok(request)
            },
        )
    }

    pub(super) fn report(&self) -> Report {
        let leads = self.metrics(|now| (now.state == ServerState::Leader).then_some(now.current_term));
        Report {
            next_entry: *self.progress.next_entry.borrow(),
            revision: self.progress.pulse.borrow().revision,
            leads,
        }
    }

    /// A node that is behind may not know its peers yet, so only what is asked of the leader is refused to strangers.
    fn check_member(&self, caller: Option<u64>) -> Result<(), Status> {
        let caller = caller.unwrap_or(0);
        match (self.store.index.get(&keys::node(caller))?, self.store.index.get(&keys::last_node())? >= Some(caller)) {
            (Some(_), _) => Ok(()),
            (None, true) => Err(Status::permission_denied("this node has been removed from its cluster; stop it")),
            (None, false) => Err(Status::unavailable("the leader knows of no such node")),
        }
    }

    async fn write_for_peer(&self, proposal: Proposal) -> Result<Option<Written>> {
        Ok(self.write(proposal).await?.map(|(entry, result)| Written { entry, answer: forward::answer(result) }))
    }

    async fn vote(&self, request: VoteRequest<Types>, is_trial: bool) -> Result<Record, Status> {
        let voted = if is_trial { self.raft.pre_vote(request).await } else { self.raft.vote(request).await };
        let voted = voted.map_err(unavailable)?;
        let (vote, last) = (records::wire_vote(&voted.vote), voted.last_log_id.as_ref().map(position));
        Ok(wrap(&Voted { vote, granted: voted.vote_granted, last }))
    }

    async fn answer(&self, caller: Option<u64>, call: Call) -> Result<Record, Status> {
        Ok(match call {
            Call::Append { vote, previous, committed, entries } => {
                let entries = entries.into_iter().map(records::entry).collect::<Result<_, _>>()?;
                let (prev_log_id, leader_commit) = (previous.map(log_id), committed.map(log_id));
                let request = AppendEntriesRequest { vote: records::vote(vote), prev_log_id, entries, leader_commit };
                wrap(&match self.raft.append_entries(request).await.map_err(unavailable)? {
                    Ok(last) => Appended::UpTo(last.as_ref().map(position)),
                    Err(AppendError::Conflict { log_id, .. }) => Appended::Conflict(position(&log_id)),
                    Err(AppendError::HigherVote(vote)) => Appended::HigherVote(records::wire_vote(&vote)),
                })
            }
            Call::Vote { vote, last, is_trial } => {
                self.vote(VoteRequest::new(records::vote(vote), last.map(log_id)), is_trial).await?
            }
            Call::Succeed { vote, last, leader } => {
                let request = VoteRequest::new(records::vote(vote), last.map(log_id));
                self.vote(VoteRequest { leadership_transfer_from: Some(records::vote(leader)), ..request }, false)
                    .await?
            }
            Call::HandOver { vote, heir, last } => {
                let request = TransferLeaderRequest::new(records::vote(vote), heir, last.map(log_id));
                wrap(&self.raft.handle_transfer_leader(request).await.map_err(unavailable)?.is_ok())
            }
            Call::Write(writes) => {
                self.check_member(caller)?;
                let write = |(command, ticket)| self.write_for_peer(Proposal { command, ticket });
                wrap(&try_join_all(writes.into_iter().map(write)).await?)
            }
            Call::Read => {
                self.check_member(caller)?;
                wrap(&self.last_acknowledged().await?)
            }
            Call::Report => {
                self.metrics(|now| now.running_state.clone()).map_err(unavailable)?;
                wrap(&self.report())
            }
            Call::Fetch(hash) => {
                let store = self.store.clone();
                wrap(&blocking(move || store.read(&keys::object(hash))).await?.map(Vec::from))
            }
        })
    }
}

#[tonic::async_trait]
impl Peers for Answerer {
    type CallStream = BoxStream<'static, Result<Record, Status>>;

    async fn call(&self, request: Request<Streaming<Record>>) -> Result<Response<Self::CallStream>, Status> {
        self.0.admit_peer(request.metadata())?;
        let (caller, mut is_stopping) = (header(&request, "argot-from"), self.0.is_stopping.subscribe());
        let calls = request.into_inner().take_until(async move { drop(is_stopping.wait_for(|is| *is).await) });
        let cluster = self.0.clone();
        let answers = calls.and_then(move |call| {
            let cluster = cluster.clone();
            async move { cluster.answer(caller, unwrap(&call)?).await }
        });
        let mut response = Response::new(answers.boxed());
        releases::sign(response.metadata_mut());
        Ok(response)
    }

    async fn install(&self, request: Request<Streaming<Record>>) -> Result<Response<Record>, Status> {
        self.0.admit_peer(request.metadata())?;
        let (vote, snapshot) = snapshot::receive(request.into_inner(), self.0.store.scratch_file()?).await?;
        let installed = self.0.raft.install_full_snapshot(vote, snapshot).await.map_err(unavailable)?;
        Ok(Response::new(wrap(&records::wire_vote(&installed.vote))))
    }
}

fn header<T: std::str::FromStr, M>(request: &Request<M>, name: &str) -> Option<T> {
    request.metadata().get(name)?.to_str().ok()?.parse().ok()
}

/// Not logged, as the leader asks many times a second.
fn unavailable(error: impl std::fmt::Display) -> Status {
    Status::unavailable(stopped(error).to_string())
}
