//! The `Cluster` service.

use std::time::Duration;

use argot_proto::v1;
use argot_proto::v1::cluster_server::Cluster;
use bytes::Bytes;
use tonic::{Request, Response};

use super::pages::{Replies, each};
use super::{Reply, Service, admit};
use crate::access::Access;
use crate::chore::Stop;
use crate::error::blocking;
use crate::limits::RETIRED_DRAFTS_KEPT;
use crate::raft::check_peer;
use crate::{backup, fsck};

#[tonic::async_trait]
impl Cluster for Service {
    type BackupStream = Replies<v1::BackupResponse>;

    async fn list_nodes(&self, request: Request<v1::ListNodesRequest>) -> Reply<v1::ListNodesResponse> {
        admit(request, Access::ReadDrafts)?;
        Ok(Response::new(v1::ListNodesResponse { nodes: self.cluster.survey().await? }))
    }

    async fn add_node(&self, request: Request<v1::AddNodeRequest>) -> Reply<v1::AddNodeResponse> {
        let (caller, request) = admit(request, Access::ManageUsers)?;
        check_peer(self.index(), request.format.max(1))?;
        let id = self.cluster.add_node(&caller.name, request.address, !request.replica).await?;
        Ok(Response::new(v1::AddNodeResponse { id, secret: Bytes::copy_from_slice(&self.cluster.identity.secret) }))
    }

    async fn remove_node(&self, request: Request<v1::RemoveNodeRequest>) -> Reply<v1::Node> {
        let (caller, request) = admit(request, Access::ManageUsers)?;
        Ok(Response::new(self.cluster.remove_node(&caller.name, &request.node).await?))
    }

    async fn collect(&self, request: Request<v1::CollectRequest>) -> Reply<v1::CollectResponse> {
        let (caller, request) = admit(request, Access::ManageUsers)?;
        let (store, keep) = (self.store.clone(), request.keep_seconds.map_or(RETIRED_DRAFTS_KEPT, Duration::from_secs));
        let (bytes_before, drafts) = (store.packs_bytes()?, self.cluster.collect(&caller.name, keep).await?);
        let bytes_after = blocking(move || store.collect(&Stop::default()).and_then(|()| store.packs_bytes())).await?;
        Ok(Response::new(v1::CollectResponse { drafts, bytes_before, bytes_after }))
    }

    async fn backup(&self, request: Request<v1::BackupRequest>) -> Reply<Self::BackupStream> {
        let (caller, request) = admit(request, Access::ManageUsers)?;
        let (store, loads) = (self.store.clone(), self.loads.clone());
        tracing::info!("{} is taking a backup", caller.name);
        let chunks = blocking(move || backup::take(store, loads, caller.name, request.partial)).await?;
        Ok(Response::new(each(chunks.map(|chunk| chunk.map(|chunk| v1::BackupResponse { chunk })))))
    }

    async fn fsck(&self, request: Request<v1::FsckRequest>) -> Reply<v1::FsckResponse> {
        let (_, request) = admit(request, Access::ManageUsers)?;
        let (cluster, loads) = (self.cluster.clone(), self.loads.clone());
        Ok(Response::new(blocking(move || fsck::check_running(&cluster, &loads, request.mend)).await?))
    }
}
