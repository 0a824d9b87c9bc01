//! The nodes that the cluster is meant to have. Its leader brings Raft's membership into line with this table.

use argot_migrations::current::*;

use super::{Refusal, Step};
use crate::error::Result;
use crate::store::Index;

/// The id of a cluster's first node.
pub const FOUNDER: u64 = 1;

/// The newest format that the cluster's commands may have.
pub fn cluster_format(index: &Index) -> Result<u32> {
    Ok(index.get(&keys::format())?.unwrap_or(1))
}

impl Step<'_> {
    /// An id is never used again, as a node that has lost its data must not be taken for the one that had it.
    pub(super) fn add_node(&mut self, address: &str, is_voter: bool, replaces: Option<u64>) -> Result<u64> {
        self.require_lasting_token()?;
        let id = self.index.get(&keys::last_node())?.unwrap_or(FOUNDER) + 1;
        replaces.map(|old| self.drop_node(old)).transpose()?;
        self.batch.together.put(&keys::last_node(), &id);
        self.batch.together.put(&keys::node(id), &Node { id, address: address.to_owned(), is_voter });
        self.audit(Event::NodeAdded { id, address: address.to_owned(), is_voter, replaces })?;
        Ok(id)
    }

    pub(super) fn remove_node(&mut self, id: u64) -> Result<()> {
        self.drop_node(id)?;
        self.audit(Event::NodeRemoved { id })
    }

    pub(super) fn move_node(&mut self, id: u64, address: &str) -> Result<()> {
        let is_voter = match self.index.get(&keys::node(id))? {
            Some(node) => node.is_voter,
            None if id == FOUNDER && self.index.first(&keys::nodes())?.is_none() => true,
            None => return Err(Refusal::NoSuchNode(id.to_string()).into()),
        };
        self.batch.together.put(&keys::node(id), &Node { id, address: address.to_owned(), is_voter });
        Ok(())
    }

    /// The new id tells watchers and working folders that what they know is of another history.
    pub(super) fn restore(&mut self, cluster: &ClusterId, backup: &Restored) -> Result<()> {
        for node in self.index.scan(&keys::nodes()) {
            self.batch.together.remove(&keys::node(node?.id));
        }
        // Their ids will be given again.
        (FOUNDER + 1..=self.index.get(&keys::last_node())?.unwrap_or(0))
            .for_each(|id| self.batch.together.remove(&keys::release(id)));
        self.batch.together.remove(&keys::last_node());
        self.batch.together.put(&keys::cluster(), cluster);
        self.audit(Event::Restored(backup.clone()))
    }

    /// A node that has always run this release has not been upgraded.
    pub(super) fn run_release(&mut self, node: u64, release: &Release, migrated_from: Option<&Release>) -> Result<()> {
        self.batch.together.put(&keys::release(node), release);
        self.batch.together.put(&keys::format(), &cluster_format(self.index)?.max(release.format));
        match self.index.get(&keys::release(node))?.or_else(|| migrated_from.cloned()) {
            Some(from) if from != *release => self.audit(Event::Upgraded { node, from, to: release.clone() }),
            _ => Ok(()),
        }
    }

    fn drop_node(&mut self, id: u64) -> Result<()> {
        let nodes = self.index.scan(&keys::nodes()).collect::<Result<Vec<_>>>()?;
        if !nodes.iter().any(|node| node.id == id) {
            return Err(Refusal::NoSuchNode(id.to_string()).into());
        }
        if !nodes.iter().any(|node| node.id != id && node.is_voter) {
            return Err(Refusal::NeededNode(id).into());
        }
        self.batch.together.remove(&keys::node(id));
        Ok(())
    }
}
