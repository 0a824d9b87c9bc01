//! The `Cluster` service, and what every request passes through on a node of a cluster.

use std::sync::Arc;
use std::time::Duration;

use argot_proto::v1;
use argot_proto::v1::cluster_server::Cluster as ClusterCalls;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::IntoResponse;
use bytes::Bytes;
use tonic::{Request, Response, Status};

use super::pages::{Replies, each};
use super::{Reply, Service, admit};
use crate::access::{Access, authenticate};
use crate::chore::Stop;
use crate::error::blocking;
use crate::front::in_turn;
use crate::limits::{MIN_REQUEST_ID_BYTES, RETIRED_DRAFTS_KEPT};
use crate::raft::{Cluster, RequestId, check_peer};
use crate::{backup, fsck};

#[tonic::async_trait]
impl ClusterCalls for Service {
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

/// The calls that must be answered without a majority.
const LOCAL_CALLS: [&str; 6] =
    ["/argot.peers.", "/grpc.", "/health", "/metrics", "/argot.v1.Cluster/ListNodes", "/argot.v1.Cluster/Fsck"];

/// The writes that may begin on a state that is out of date. The state machine judges them, and their callers, again.
const HOPEFUL_CALLS: [&str; 2] = ["/argot.v1.Scripts/Push", "/argot.v1.Reviews/PromoteReview"];

/// Holds a request until this node is up to date, also on its caller's token, and then runs it under its id.
///
/// It waits for its turn only after that, so that all of a user's requests can share one question to the leader.
pub async fn in_order(
    State(cluster): State<Arc<Cluster>>,
    request: axum::extract::Request,
    next: Next,
) -> axum::response::Response {
    let path = request.uri().path();
    if LOCAL_CALLS.iter().any(|start| path.starts_with(start)) {
        return in_turn(request, next).await;
    }
    let (headers, header) = (request.headers(), |headers: &'_ HeaderMap, name| headers.get(name).cloned());
    let number = |name| header(headers, name).and_then(|value| value.to_str().ok()?.parse::<u64>().ok()).unwrap_or(0);
    let (staleness, attempt) = (Duration::from_millis(number("argot-staleness-ms")), number("argot-attempt") as u32);
    let id = header(headers, "argot-request")
        .filter(|id| id.len() >= MIN_REQUEST_ID_BYTES)
        .zip(header(headers, "authorization"));
    let id = id.map(|(id, token)| RequestId::new([id.as_bytes(), token.as_bytes(), path.as_bytes()], attempt));
    let token = headers.get("authorization").and_then(|value| value.to_str().ok());
    let is_hopeful = HOPEFUL_CALLS.contains(&path) && authenticate(&cluster.store.index, token).is_ok();
    match (if is_hopeful { Ok(()) } else { cluster.catch_up(staleness).await }, id) {
        (Ok(()), Some(id)) => id.scope(in_turn(request, next)).await,
        (Ok(()), None) => in_turn(request, next).await,
        (Err(error), _) if is_grpc(request.headers()) => Status::from(error).into_http(),
        (Err(error), _) => (StatusCode::SERVICE_UNAVAILABLE, error.to_string()).into_response(),
    }
}

pub fn is_grpc(headers: &HeaderMap) -> bool {
    headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"))
}
