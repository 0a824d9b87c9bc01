//! What a node says of itself to its operator, and how it makes way when it stops.

use std::sync::Arc;

use openraft::async_runtime::WatchReceiver;
use openraft::{LogIdOptionExt, ServerState};

use super::Cluster;
use crate::limits::HAND_OVER_TIMEOUT;
use crate::metrics::counters;

pub struct Standing {
    pub role: Role,
    pub term: u64,
    pub leader: Option<u64>,
    pub applied_entries: u64,
    pub unapplied_entries: u64,
    /// On the leader, how many entries each other node lacks.
    pub lags: Vec<(u64, u64)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Leader,
    Follower,
    Candidate,
    Replica,
    Stopped,
}

/// Why a node should be sent no requests.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Trouble {
    #[error("this node is stopping")]
    Stopping,
    #[error("this node has stopped taking writes; its log says why")]
    Failed,
    #[error("this node is cut off from its cluster, or is still catching up")]
    Behind,
}

impl Cluster {
    pub fn standing(&self) -> Standing {
        self.metrics(|now| {
            let (logged, applied_entries) =
                (now.last_log_index.map_or(0, |last| last + 1), now.last_applied.next_index());
            let others = now.replication.iter().flatten().filter(|(id, _)| **id != now.id);
            Standing {
                role: match now.state {
                    _ if now.running_state.is_err() => Role::Stopped,
                    ServerState::Leader => Role::Leader,
                    ServerState::Follower => Role::Follower,
                    ServerState::Candidate => Role::Candidate,
                    ServerState::Learner => Role::Replica,
                    ServerState::Shutdown => Role::Stopped,
                },
                term: now.current_term,
                leader: now.current_leader,
                applied_entries,
                unapplied_entries: logged.saturating_sub(applied_entries),
                lags: others.map(|(id, matched)| (*id, logged.saturating_sub(matched.next_index()))).collect(),
            }
        })
    }

    pub fn trouble(&self) -> Option<Trouble> {
        let pulse = *self.progress.pulse.borrow();
        if pulse.is_stopping {
            Some(Trouble::Stopping)
        } else if self.metrics(|now| now.running_state.is_err()) {
            Some(Trouble::Failed)
        } else {
            let has_caught_up = self.current_at.lock().is_some() || self.is_alone();
            (!pulse.is_in_touch || !has_caught_up).then_some(Trouble::Behind)
        }
    }

    /// Ends every watch, so that the watchers go on at another node.
    pub fn announce_stop(&self) {
        self.progress.pulse.send_modify(|pulse| pulse.is_stopping = true);
    }

    /// If this node leads, has another voter take over, which spares the others the wait for an election.
    pub async fn hand_over(&self) {
        if self.is_alone() || self.standing().role != Role::Leader {
            return;
        }
        let handed = async {
            let heir = self.heir().await?;
            self.raft.trigger().transfer_leader(heir).await.ok()?;
            let waiting = self.raft.wait(None);
            let now = waiting.metrics(|now| now.current_leader.is_some_and(|id| id != now.id), "another leader").await;
            now.ok()?.current_leader
        };
        match tokio::time::timeout(HAND_OVER_TIMEOUT, handed).await {
            Ok(Some(to)) => tracing::info!(to, "handed over the lead"),
            _ => tracing::warn!("no other node took over the lead; they will elect one if a majority runs"),
        }
    }

    pub(super) async fn log_leaders(self: Arc<Self>) {
        let (mut metrics, mut known) = (self.raft.server_metrics(), None);
        loop {
            let now = metrics.borrow_watched().clone();
            let term = now.vote.leader_id.term;
            if let Some(leader) =
                now.current_leader.filter(|leader| known.replace((*leader, term)) != Some((*leader, term)))
            {
                counters::LEADER_CHANGES.add();
                tracing::info!(leader, term, node = now.id, "the cluster has a new leader");
            }
            if metrics.changed().await.is_err() {
                return;
            }
        }
    }
}

impl Role {
    pub const ALL: [Role; 5] = [Role::Leader, Role::Follower, Role::Candidate, Role::Replica, Role::Stopped];

    pub fn name(self) -> &'static str {
        ["leader", "follower", "candidate", "replica", "stopped"][self as usize]
    }
}
