//! Converts between openraft's types and the stored ones.

use std::collections::BTreeMap;
use std::io;

use argot_migrations::current::{LogPosition, LogRecord, Members};
use openraft::impls::leader_id_adv::LeaderId;
use openraft::type_config::alias::{EntryOf, LogIdOf, VoteOf};
use openraft::{BasicNode, EntryPayload, LogId, Membership};

use super::Types;

pub fn position(id: &LogIdOf<Types>) -> LogPosition {
    LogPosition { term: id.leader_id.term, node: id.leader_id.node_id, index: id.index }
}

pub fn log_id(position: LogPosition) -> LogIdOf<Types> {
    LogId::new(LeaderId { term: position.term, node_id: position.node }, position.index)
}

pub fn members(membership: &Membership<u64, BasicNode>) -> Members {
    Members {
        voters: membership.get_joint_config().clone(),
        addresses: membership.nodes().map(|(id, node)| (*id, node.addr.clone())).collect(),
    }
}

pub fn membership(members: Members) -> io::Result<Membership<u64, BasicNode>> {
    let nodes = members.addresses.into_iter().map(|(id, addr)| (id, BasicNode { addr }));
    Membership::new(members.voters, nodes.collect::<BTreeMap<_, _>>()).map_err(io::Error::other)
}

pub fn of_vote(vote: &VoteOf<Types>) -> LogRecord {
    LogRecord::Vote { term: vote.leader_id.term, node: vote.leader_id.node_id, committed: vote.committed }
}

pub fn of_entry(entry: &EntryOf<Types>) -> LogRecord {
    let position = position(&entry.log_id);
    match &entry.payload {
        EntryPayload::Blank => LogRecord::Blank(position),
        EntryPayload::Membership(membership) => LogRecord::Members(position, members(membership)),
        EntryPayload::Normal(proposal) => LogRecord::Command(position, proposal.0.clone()),
    }
}
