//! What any node does through the leader: it writes, and it makes sure that it is not behind before it reads.

use std::future::ready;
use std::sync::Arc;
use std::time::{Duration, Instant};

use argot_migrations::codec;
use argot_migrations::current::{Action, Command, Object, Outcome, UserName};
use futures_util::TryStreamExt;
use openraft::async_runtime::WatchReceiver;
use openraft::errors::ClientWriteError;
use openraft::raft::{WriteOption, WriteResult};
use openraft::{ReadPolicy, ServerState};
use tokio::time::{sleep, timeout};

use super::network::Peer;
use super::{Cluster, Proposal, Types, stopped, tickets};
use crate::error::{Error, Result};
use crate::limits::{CATCH_UP_TIMEOUT, LEADER_RETRY_INTERVAL, LEADER_TIMEOUT, TOUCH_INTERVAL};
use crate::machine::Refusal;

/// An entry and its result.
pub(super) type Applied = (u64, Result<Outcome, Refusal>);

impl Cluster {
    /// Returns once the command is durable, and applied on this node.
    pub async fn propose(&self, actor: &UserName, objects: Vec<Object>, action: Action) -> Result<Outcome> {
        let (ticket, action) = (tickets::ticket(&action), self.readable_by_all(action).await?);
        let at_unix_ms = super::now_unix_ms();
        let proposal =
            Proposal { command: Arc::new(Command { actor: actor.clone(), at_unix_ms, objects, action }), ticket };
        let deadline = Instant::now() + LEADER_TIMEOUT;
        for turn in (0..).take_while(|_| Instant::now() < deadline) {
            let (leader, peer) = self.whom_to_ask(turn)?;
            let write = async {
                match peer {
                    Some(peer) => peer.forward(proposal.clone()).await,
                    None => Ok(self
                        .write(proposal.clone())
                        .await?
                        .map(|(entry, result)| (entry, result.map_err(Error::from)))),
                }
            };
            // Only the client may try again after this, as only its next attempt is told apart from this one.
            let written = tokio::select! {
                biased;
                written = write => written?,
                () = self.lose(leader) => return Err(unsettled("the leader was lost")),
            };
            if let Some((entry, outcome)) = written {
                return self.applied(entry).await.and(outcome);
            }
            sleep(LEADER_RETRY_INTERVAL).await;
        }
        Err(cut_off())
    }

    /// Returns once the store holds all that was acknowledged, anywhere, up to `staleness` before this call.
    pub async fn catch_up(&self, staleness: Duration) -> Result<()> {
        let arrived = Instant::now();
        let is_recent = || self.current_at.lock().is_some_and(|at| arrived - at < staleness);
        if self.is_whole_cluster() || (is_recent() && !self.store.is_adopting_base()?) {
            return Ok(());
        }
        self.applied(timeout(LEADER_TIMEOUT, self.ask_leader()).await.map_err(|_| cut_off())??).await?;
        let mut current_at = self.current_at.lock();
        *current_at = current_at.max(Some(arrived));
        Ok(())
    }

    /// Whether it has been up to date at any time since its start.
    pub fn has_caught_up(&self) -> bool {
        self.is_whole_cluster() || self.current_at.lock().is_some()
    }

    /// Whether this node is the only voter.
    pub fn is_alone(&self) -> bool {
        self.metrics(|now| {
            now.membership_config.voter_ids().eq([now.id]) && now.committed_membership_config == now.membership_config
        })
    }

    /// Whether no other node can have anything that this one lacks.
    fn is_whole_cluster(&self) -> bool {
        self.metrics(|now| {
            let leads = now.current_leader == Some(now.id)
                && now.last_applied.is_some_and(|applied| applied.leader_id.term == now.current_term);
            now.committed_membership_config.nodes().map(|(id, _)| *id).eq([now.id])
                && now.committed_membership_config == now.membership_config
                && (leads || now.running_state.is_err())
        })
    }

    /// Tells watchers when this node is cut off, and keeps it known how stale it is.
    pub(super) async fn keep_in_touch(self: Arc<Self>) {
        loop {
            let (started, next_entry) = (Instant::now(), *self.progress.next_entry.borrow());
            let caught_up = self.catch_up(Duration::ZERO).await;
            // A node that is behind but gaining is in touch.
            let caught_up = caught_up
                .or_else(|error| if *self.progress.next_entry.borrow() > next_entry { Ok(()) } else { Err(error) });
            match (self.progress.set_in_touch(caught_up.is_ok()), caught_up) {
                (true, Err(error)) => tracing::warn!("{error}"),
                (true, Ok(())) => tracing::info!("this node is in touch with its cluster again"),
                (false, _) => {}
            }
            sleep(TOUCH_INTERVAL.saturating_sub(started.elapsed())).await;
        }
    }

    /// Nothing if this node does not lead.
    pub(super) async fn write(&self, proposal: Proposal) -> Result<Option<Applied>> {
        // It must not wait behind what this node was left with when it lost the lead.
        if self.metrics(|now| now.running_state.is_ok() && now.state != ServerState::Leader) && !self.is_alone() {
            return Ok(None);
        }
        let (raft, size_bytes) = (self.raft.clone(), codec::size_bytes(&proposal.command));
        let trip = move |proposals| async move {
            let written = raft.client_write_many(proposals, WriteOption::default()).await.map_err(stopped)?;
            written.map_err(stopped).and_then(|written| ready(applied(written))).try_collect().await
        };
        self.writes.join(proposal, size_bytes, trip).await
    }

    /// The last entry that may have been acknowledged, or nothing unless a majority says that this node leads.
    pub(super) async fn last_acknowledged(&self) -> Result<Option<u64>> {
        let raft = self.raft.clone();
        let trip = move |readers: Vec<()>| async move {
            let answer = timeout(LEADER_TIMEOUT, raft.get_read_linearizer(ReadPolicy::ReadIndex)).await;
            Ok(vec![answer.ok().and_then(|answer| Some(answer.ok()?.read_log_id().index())); readers.len()])
        };
        self.reads.join((), 0, trip).await
    }

    /// The same from whichever node leads. It goes on until one does.
    async fn ask_leader(&self) -> Result<u64> {
        for turn in 0.. {
            let (leader, peer) = self.whom_to_ask(turn)?;
            let ask = async {
                match peer {
                    Some(peer) => peer.last_acknowledged().await,
                    None => self.last_acknowledged().await,
                }
            };
            tokio::select! {
                biased;
                entry = ask => if let Some(entry) = entry? {
                    return Ok(entry);
                },
                () = self.lose(leader) => {}
            }
            sleep(LEADER_RETRY_INTERVAL).await;
        }
        Err(cut_off())
    }

    /// The leader as far as is known, and the peer to ask if that is not this node. A node that has been away may never
    /// hear of the leader by itself, so from the second turn on it tries the other voters too.
    fn whom_to_ask(&self, turn: usize) -> Result<(Option<u64>, Option<Peer>)> {
        let (leader, members) = self.metrics(|now| {
            now.running_state.as_ref().map_err(stopped).map(|()| (now.current_leader, now.membership_config.clone()))
        })?;
        let voters = members.voter_ids().count().max(1);
        let node = leader.filter(|_| turn.is_multiple_of(2)).or_else(|| members.voter_ids().nth(turn / 2 % voters));
        let node = node.filter(|node| *node != self.identity.node).and_then(|id| Some((id, members.get_node(&id)?)));
        Ok((leader, node.map(|(id, node)| self.peer(id, &node.addr))))
    }

    /// Ends once another node leads, or this one is found to be cut off.
    async fn lose(&self, leader: Option<u64>) {
        let (mut metrics, mut pulse) = (self.raft.server_metrics(), self.pulse());
        let replaced = async {
            while metrics.borrow_watched().current_leader.is_none_or(|now| Some(now) == leader || leader.is_none()) {
                if metrics.changed().await.is_err() {
                    return std::future::pending().await;
                }
            }
        };
        let cut_off = async { while pulse.changed().await.is_ok() && pulse.borrow().is_in_touch {} };
        tokio::select! {
            () = replaced => {}
            () = cut_off => {}
        }
    }

    async fn applied(&self, entry: u64) -> Result<()> {
        let mut next_entry = self.progress.next_entry.subscribe();
        let applied = timeout(CATCH_UP_TIMEOUT, next_entry.wait_for(|next| *next > entry)).await;
        applied.map(drop).map_err(|_| Error::catching_up())
    }
}

fn applied(written: WriteResult<Types>) -> Result<Option<Applied>> {
    match written {
        Ok(written) => Ok(Some((written.log_id.index, written.response))),
        Err(ClientWriteError::ForwardToLeader(_)) => Ok(None),
        Err(_) => Err(unsettled("another node took the lead")),
    }
}

fn cut_off() -> Error {
    Error::Unavailable(
        "this node is cut off from a majority of its cluster, so what it holds may be out of date".into(),
    )
}

pub(super) fn unsettled(cause: &str) -> Error {
    Error::Unavailable(format!("this write may or may not have been made, as {cause}"))
}
