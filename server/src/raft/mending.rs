//! What a running node can set right from memory and from its peers: objects, its log's file, and `NODE`.

use std::sync::Arc;

use argot_migrations::current::peers::Call;
use argot_migrations::current::{Command, Hash};
use bytes::Bytes;
use tokio::runtime::Handle;

use super::{Cluster, identity};
use crate::error::Result;
use crate::store::is_object;

impl Cluster {
    /// Lets the store mend its objects from the log and from other nodes.
    pub(super) fn offer_spares(self: &Arc<Self>) {
        let (cluster, runtime) = (Arc::downgrade(self), Handle::current());
        self.store.take_spares_from(Box::new(move |hash| cluster.upgrade()?.spare(hash, &runtime)));
    }

    pub fn check_log(&self) -> Result<()> {
        self.log.check()
    }

    /// All that the file should hold is in memory.
    pub fn mend_log(&self, runtime: &Handle) -> Result<()> {
        Ok(runtime.block_on(self.log.rewrite(|_| {}))?)
    }

    pub fn has_whole_identity(&self) -> bool {
        identity::is_whole(&self.store.folder.identity(), self.identity)
    }

    pub fn mend_identity(&self) -> Result<()> {
        identity::write(&self.store.folder.identity(), self.identity)
    }

    fn spare(&self, hash: Hash, runtime: &Handle) -> Option<Bytes> {
        let members = self.metrics(|now| now.membership_config.clone());
        let ask = |(id, address): (u64, &str)| {
            let ask = async { self.peer(id, address).call::<Option<Vec<u8>>>(&Call::Fetch(hash)).await };
            // A brief read is made on a thread of the runtime.
            let zstd = Bytes::from(tokio::task::block_in_place(|| runtime.block_on(ask)).ok()??);
            is_object(hash, zstd.clone()).then_some(zstd)
        };
        let mut others =
            members.nodes().map(|(id, node)| (*id, &node.addr[..])).filter(|it| it.0 != self.identity.node);
        carried_by(&self.log.commands(), hash).or_else(|| others.find_map(ask))
    }
}

pub(super) fn carried_by(commands: &[Arc<Command>], hash: Hash) -> Option<Bytes> {
    let object = commands.iter().flat_map(|command| &command.objects).find(|object| object.hash == hash)?;
    Some(object.zstd.clone().into())
}
