//! What every request passes through on a node of a cluster.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::IntoResponse;
use tonic::Status;

use super::account::in_turn;
use crate::access::authenticate;
use crate::limits::MIN_REQUEST_ID_BYTES;
use crate::raft::{Cluster, RequestId};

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
    let secret = cluster.identity.secret;
    let id = id.map(|(id, token)| RequestId::new([id.as_bytes(), token.as_bytes(), path.as_bytes()], attempt, secret));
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
