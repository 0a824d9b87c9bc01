//! Converts between openraft's types and the stored ones.

use std::collections::BTreeMap;
use std::io;

use argot_migrations::current::peers;
use argot_migrations::current::{LogPosition, LogRecord, Members};
use openraft::impls::leader_id_adv::LeaderId;
use openraft::type_config::alias::{EntryOf, LogIdOf, VoteOf};
use openraft::{BasicNode, Entry, EntryPayload, LogId, Membership, Vote};

use super::{Proposal, Types};
use crate::error::{Error, Result};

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
    let peers::Vote { term, node, committed } = wire_vote(vote);
    LogRecord::Vote { term, node, committed }
}

pub fn wire_vote(vote: &VoteOf<Types>) -> peers::Vote {
    peers::Vote { term: vote.leader_id.term, node: vote.leader_id.node_id, committed: vote.committed }
}

pub fn vote(peers::Vote { term, node, committed }: peers::Vote) -> VoteOf<Types> {
    Vote { committed, ..Vote::new(term, node) }
}

pub fn entry(record: LogRecord) -> Result<EntryOf<Types>> {
    let (position, payload) = match record {
        LogRecord::Blank(position) => (position, EntryPayload::Blank),
        LogRecord::Members(position, members) => (position, EntryPayload::Membership(membership(members)?)),
        LogRecord::Command(position, command) => (position, EntryPayload::Normal(Proposal { command, ticket: None })),
        LogRecord::Ticketed(position, command, ticket) => {
            (position, EntryPayload::Normal(Proposal { command, ticket: Some(ticket) }))
        }
        LogRecord::Vote { .. } | LogRecord::Cut(_) => return Err(Error::Bug("a record is no entry".into())),
    };
    Ok(Entry { log_id: log_id(position), payload })
}

pub fn of_entry(entry: &EntryOf<Types>) -> LogRecord {
    let position = position(&entry.log_id);
    match &entry.payload {
        EntryPayload::Blank => LogRecord::Blank(position),
        EntryPayload::Membership(membership) => LogRecord::Members(position, members(membership)),
        EntryPayload::Normal(Proposal { command, ticket }) => match ticket {
            Some(ticket) => LogRecord::Ticketed(position, command.clone(), *ticket),
            None => LogRecord::Command(position, command.clone()),
        },
    }
}
