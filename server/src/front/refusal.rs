//! Why a request is turned away before it reaches its route, as gRPC or as plain HTTP.

use std::net::SocketAddr;
use std::sync::LazyLock;

use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use tonic::{Code, Status};

use crate::limits::LOGGED_REFUSALS_PER_SECOND;
use crate::metrics::counters;

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("this server takes only TLS; write its address with https://")]
    NotTls,
    #[error("this node is stopping")]
    Stopping,
    #[error("this server has all the connections that it takes; try again, or have `max-connections` raised")]
    Full,
    #[error("{0} has {1} requests in progress, which is the limit; try again, or have `max-user-requests` raised")]
    Requests(String, usize),
    #[error("the requests of {0} hold {1} MiB, which is the limit; try again, or have `max-user-memory` raised")]
    Memory(String, usize),
    #[error("too many sign-ins from your address have failed, although a valid token still works. This one: {0}")]
    SignIns(String),
}

impl Refusal {
    pub fn report(&self, from: SocketAddr) {
        counters::REFUSALS.add();
        if is_worth_logging() {
            tracing::info!(%from, "refused: {self}");
        }
    }

    pub fn respond(self, is_grpc: bool) -> Response {
        if is_grpc {
            return Status::from(self).into_http();
        }
        let headers = [(CONTENT_TYPE, "text/plain; charset=utf-8"), (X_CONTENT_TYPE_OPTIONS, "nosniff")];
        let mut response = (self.codes().1, headers, format!("{self}\n")).into_response();
        if self.is_passing() {
            response.headers_mut().insert(RETRY_AFTER, HeaderValue::from(1));
        }
        response
    }

    fn codes(&self) -> (Code, StatusCode) {
        match self {
            Refusal::NotTls => (Code::FailedPrecondition, StatusCode::BAD_REQUEST),
            Refusal::Stopping => (Code::Unavailable, StatusCode::SERVICE_UNAVAILABLE),
            _ => (Code::ResourceExhausted, StatusCode::TOO_MANY_REQUESTS),
        }
    }

    /// Whether the same request may do better in a moment, or at another node.
    fn is_passing(&self) -> bool {
        !matches!(self, Refusal::NotTls | Refusal::SignIns(_))
    }
}

impl From<Refusal> for Status {
    fn from(refusal: Refusal) -> Status {
        let mut status = Status::new(refusal.codes().0, refusal.to_string());
        if refusal.is_passing() {
            status.metadata_mut().insert(RETRY_AFTER.as_str(), 1.into());
        }
        status
    }
}

/// For lines that a stranger can cause, who must not be able to fill the disk. The counters miss none.
pub fn is_worth_logging() -> bool {
    static LINES: LazyLock<DefaultDirectRateLimiter> =
        LazyLock::new(|| RateLimiter::direct(Quota::per_second(LOGGED_REFUSALS_PER_SECOND)));
    LINES.check().is_ok()
}
