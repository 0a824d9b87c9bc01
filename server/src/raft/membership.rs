//! Adds and removes nodes.
//!
//! A command records which nodes there should be, and whichever node leads then changes Raft's membership, one node at a
//! time. So a change that an election interrupts is still finished.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use argot_migrations::current::peers::{Call, Report};
use argot_migrations::current::{Action, Node, Outcome, Release, UserName, keys};
use argot_proto::v1::{self, node::Role};
use futures_util::StreamExt;
use futures_util::future::{join, join_all};
use futures_util::stream::FuturesUnordered;
use openraft::{BasicNode, ChangeMembers, LogIdOptionExt, RaftMetrics};
use tokio::time::{sleep, timeout};

use super::tickets::is_retry;
use super::{Cluster, Types, split_scheme};
use crate::error::{Error, Result};
use crate::limits::{MAX_JOINING_LAG, MAX_NODES, PEER_SILENCE, TEND_INTERVAL};
use crate::machine::{Refusal, cluster_format, unexpected};
use crate::names::printable;

impl Cluster {
    /// The nodes that this one knows of, each with what it says of itself.
    pub async fn survey(&self) -> Result<Vec<v1::Node>> {
        let nodes = self.wanted_nodes()?;
        let answers = join_all(nodes.iter().map(|node| join(self.report_of(node), self.release_of(node)))).await;
        let (reports, releases): (Vec<_>, Vec<_>) = answers.into_iter().unzip();
        let furthest = reports.iter().flatten().map(|report| report.next_entry).max().unwrap_or(0);
        let newest_lead = reports.iter().flatten().filter_map(|report| report.leads).max();
        let describe = |((node, report), release): ((Node, Option<Report>), Result<Release, String>)| {
            let role = match report.and_then(|report| report.leads) {
                leads @ Some(_) if leads == newest_lead => Role::Leader,
                _ if self.votes(node.id) => Role::Voter,
                _ if node.is_voter => Role::Joining,
                _ => Role::Replica,
            };
            let (revision, lag) = report.map_or((0, 0), |report| (report.revision.0, furthest - report.next_entry));
            let (Node { id, address, .. }, role, answers) = (node, role.into(), report.is_some());
            let node = v1::Node { id, address, role, answers, revision, lag, ..v1::Node::default() };
            match release {
                Ok(Release { version, compiler, format }) => v1::Node { version, compiler, format, ..node },
                Err(trouble) => v1::Node { trouble, ..node },
            }
        };
        Ok(nodes.into_iter().zip(reports).zip(releases).map(describe).collect())
    }

    pub async fn add_node(&self, admin: &UserName, address: String, is_voter: bool) -> Result<u64> {
        self.dialer.address(&address)?;
        let nodes = self.survey().await?;
        for address in nodes.iter().map(|node| &node.address).chain([&address]) {
            if address.parse::<SocketAddr>().is_ok_and(|address| address.ip().is_unspecified()) {
                let advice = "start that node with `--advertise HOST:PORT`";
                return Err(Error::BadInput(format!("other nodes cannot reach one at {address}; {advice}")));
            }
        }
        let replaces = match nodes.iter().find(|node| node.address == address) {
            Some(node) if node.answers => {
                return Err(Error::BadInput(format!("node {} is running at {address}", node.id)));
            }
            None if nodes.len() >= MAX_NODES => {
                return Err(Error::Limit(format!("a cluster has at most {MAX_NODES} nodes")));
            }
            old => old.map(|old| old.id),
        };
        match self.propose(admin, Vec::new(), Action::AddNode { address, is_voter, replaces }).await? {
            Outcome::Node(id) => Ok(id),
            outcome => Err(unexpected(outcome)),
        }
    }

    pub async fn remove_node(&self, admin: &UserName, name: &str) -> Result<v1::Node> {
        let mut nodes = self.survey().await?;
        let is_named = |node: &v1::Node| node.id.to_string() == name || node.address == split_scheme(name).0;
        let node = nodes.extract_if(.., |node| is_named(node)).next();
        let Some(node) = node else { return self.removed_already(admin, name).await };
        nodes.retain(|node| matches!(node.role(), Role::Leader | Role::Voter));
        if 2 * nodes.iter().filter(|node| node.answers).count() <= nodes.len() {
            return Err(Refusal::NeededNode(node.id).into());
        }
        self.propose(admin, Vec::new(), Action::RemoveNode { id: node.id }).await?;
        Ok(node)
    }

    /// An earlier attempt of this request may have removed the node. Its receipt then answers in place of the command.
    async fn removed_already(&self, admin: &UserName, name: &str) -> Result<v1::Node> {
        if is_retry()
            && let Ok(Outcome::Node(id)) = self.propose(admin, Vec::new(), Action::RemoveNode { id: 0 }).await
        {
            return Ok(v1::Node { id, ..Default::default() });
        }
        Err(Refusal::NoSuchNode(printable(name)).into())
    }

    /// Ends once a new node has the role that it asked for, and all that the cluster holds.
    pub async fn settle(&self) -> Result<()> {
        loop {
            let wanted = self.store.index.get(&keys::node(self.identity.node))?;
            let has_role = wanted.is_some_and(|node| node.is_voter == self.votes(node.id));
            if has_role && self.catch_up(Duration::ZERO).await.is_ok() {
                // So that its next release is audited, however soon that comes. If this fails, a chore tries again.
                drop(self.announce_release().await);
                return Ok(());
            }
            sleep(TEND_INTERVAL).await;
        }
    }

    /// Tells the cluster where this node is now. One that has not heard of itself yet has nothing to correct.
    pub(super) async fn announce_address(&self) -> Result<()> {
        let (id, address) = (self.identity.node, self.address.clone());
        let known = self.store.index.get(&keys::node(id))?;
        if known.map_or_else(|| self.is_alone(), |node| node.address != address) {
            self.propose(&self.own_name(), Vec::new(), Action::MoveNode { id, address }).await?;
        }
        Ok(())
    }

    /// The actor of the commands that no user asked for.
    pub(super) fn own_name(&self) -> UserName {
        UserName(format!("node {}", self.identity.node))
    }

    /// The first entry that another node may lack.
    pub(super) async fn lacked_from(&self) -> Result<u64> {
        let nodes = self.wanted_nodes()?;
        let others = nodes.iter().filter(|node| node.id != self.identity.node);
        let reports = join_all(others.map(|node| self.report_of(node))).await;
        Ok(reports.iter().map(|report| report.map_or(0, |report| report.next_entry)).min().unwrap_or(u64::MAX))
    }

    /// The first other voter to answer, of those that could catch up at once.
    pub(super) async fn heir(&self) -> Option<u64> {
        // Nodes of format 1 know no hand-over, and hold an election instead.
        cluster_format(&self.store.index).ok().filter(|format| *format > 1)?;
        let (nodes, next_entry) = (self.wanted_nodes().ok()?, self.report().next_entry);
        let others = nodes.iter().filter(|node| node.id != self.identity.node && self.votes(node.id));
        let mut reports: FuturesUnordered<_> =
            others.map(|node| async move { (node.id, self.report_of(node).await) }).collect();
        loop {
            let (id, report) = reports.next().await?;
            if report.is_some_and(|report| report.next_entry + MAX_JOINING_LAG > next_entry) {
                return Some(id);
            }
        }
    }

    pub(super) async fn keep_membership(self: Arc<Self>) {
        loop {
            // Whatever fails here is tried again, and shows in `cluster status` meanwhile.
            drop(self.announce_address().await);
            drop(self.change_membership().await);
            sleep(TEND_INTERVAL).await;
        }
    }

    pub(super) async fn change_membership(&self) -> Result<()> {
        let next = || self.wanted_nodes().map(|wanted| self.metrics(|now| next_change(now, &wanted)));
        if next()?.is_some() {
            // A new leader may not have applied the commands that its membership already reflects.
            self.catch_up(Duration::ZERO).await?;
            if let Some(change) = next()? {
                if matches!(change, ChangeMembers::AddNodes(_)) {
                    self.cut_log_now().await;
                }
                self.raft.change_membership(change, false).await.map_err(super::stopped)?;
            }
        }
        Ok(())
    }

    /// So that a new node copies what the commands wrote, which is quicker than running them and holds across releases.
    async fn cut_log_now(&self) {
        let applied = self.metrics(|now| now.last_applied);
        if self.raft.trigger().snapshot().await.is_ok() {
            drop(self.raft.wait(Some(PEER_SILENCE)).metrics(|now| now.purged >= applied, "the log's cut").await);
        }
    }

    async fn report_of(&self, node: &Node) -> Option<Report> {
        timeout(PEER_SILENCE, self.peer(node.id, &node.address).call(&Call::Report)).await.ok()?.ok()
    }

    pub(super) fn wanted_nodes(&self) -> Result<Vec<Node>> {
        self.store.index.scan(&keys::nodes()).collect()
    }

    fn votes(&self, id: u64) -> bool {
        self.metrics(|now| now.committed_membership_config.voter_ids().any(|voter| voter == id))
    }
}

/// Nothing on a node that does not lead.
fn next_change(now: &RaftMetrics<Types>, wanted: &[Node]) -> Option<ChangeMembers<u64, BasicNode>> {
    let (matched, members) = (now.replication.as_ref().filter(|_| !wanted.is_empty())?, &now.membership_config);
    let votes = |id| members.voter_ids().any(|voter| voter == id);
    let has_caught_up = |id| {
        let next = matched.get(&id).map_or(0, LogIdOptionExt::next_index);
        next >= members.log_id().next_index() && next + MAX_JOINING_LAG > now.last_log_index.unwrap_or(0)
    };
    let unwanted = members.nodes().map(|(id, _)| *id).find(|id| wanted.iter().all(|node| node.id != *id));
    let removal = unwanted.map(|id| match votes(id) {
        true => ChangeMembers::RemoveVoters(BTreeSet::from([id])),
        false => ChangeMembers::RemoveNodes(BTreeSet::from([id])),
    });
    let addition = |node: &Node| match members.get_node(&node.id) {
        Some(known) if known.addr == node.address => (node.is_voter && !votes(node.id) && has_caught_up(node.id))
            .then(|| ChangeMembers::AddVoterIds(BTreeSet::from([node.id]))),
        known => {
            let change = if known.is_some() { ChangeMembers::SetNodes } else { ChangeMembers::AddNodes };
            Some(change(BTreeMap::from([(node.id, BasicNode::new(&node.address))])))
        }
    };
    removal.or_else(|| wanted.iter().find_map(addition))
}
