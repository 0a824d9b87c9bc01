//! Why a request is turned away before it reaches its route, as gRPC or as plain HTTP.

use std::net::SocketAddr;
use std::sync::LazyLock;

use axum::http::StatusCode;
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, X_CONTENT_TYPE_OPTIONS};
use axum::response::{IntoResponse, Response};
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use tonic::{Code, Status};

use crate::limits::LOGGED_REFUSALS_PER_SECOND;
use crate::metrics::counters;

#[derive(Clone, Debug, thiserror::Error)]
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

    /// The answer carries it, to be reported on its way out.
    pub fn respond(self, is_grpc: bool) -> Response {
        let headers = [(CONTENT_TYPE, "text/plain; charset=utf-8"), (X_CONTENT_TYPE_OPTIONS, "nosniff")];
        let retry = self.is_passing().then_some([(RETRY_AFTER, "1")]);
        let mut response = match is_grpc {
            true => Status::from(self.clone()).into_http(),
            false => (self.codes().1, headers, retry, format!("{self}\n")).into_response(),
        };
        response.extensions_mut().insert(self);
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
