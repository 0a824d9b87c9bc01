//! What one caller has in progress: requests, the bytes that they hold, and turns at being worked on.
//!
//! There is no limit on a rate, which would hold back a fleet of workers on a server with time to spare. A user's
//! further requests wait for a turn instead, so those of other users never queue behind more than a few.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use axum::body::Body;
use axum::extract::Request;
use axum::middleware::Next;
use axum::response::Response;
use futures_util::{StreamExt, stream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::is_grpc;
use super::refusal::Refusal;
use crate::limits::{CHARGED_REQUEST_BYTES, Limits};

pub struct Account {
    owner: String,
    max_requests: usize,
    max_bytes: usize,
    requests: AtomicUsize,
    held_bytes: AtomicUsize,
    /// An address has none to wait for, as all of a proxy's callers share it.
    turns: Option<Arc<Semaphore>>,
}

/// One request's part of an account, which it gives back when it is dropped.
pub struct Share {
    account: Arc<Account>,
    received_bytes: AtomicUsize,
    sending_bytes: AtomicUsize,
}

tokio::task_local! {
    static TURNS: Arc<Semaphore>;
}

impl Account {
    pub(super) fn open(limits: &Limits, owner: String, turns: Option<Semaphore>) -> Arc<Account> {
        let max_requests = limits.user_requests.get() as usize;
        let max_bytes = (limits.user_memory_mib.get() as usize) << 20;
        Arc::new(Account {
            owner,
            max_requests,
            max_bytes,
            requests: 0.into(),
            held_bytes: 0.into(),
            turns: turns.map(Arc::new),
        })
    }

    pub fn admit(self: Arc<Self>) -> Result<Share, Refusal> {
        let earlier = self.requests.fetch_add(1, Relaxed);
        let share = Share { account: self, received_bytes: 0.into(), sending_bytes: 0.into() };
        match &share.account {
            full if earlier >= full.max_requests => Err(Refusal::Requests(full.owner.clone(), full.max_requests)),
            account => account.check_memory().map(|()| share),
        }
    }

    fn check_memory(&self) -> Result<(), Refusal> {
        let is_within = self.held_bytes.load(Relaxed) <= self.max_bytes;
        if is_within { Ok(()) } else { Err(Refusal::Memory(self.owner.clone(), self.max_bytes >> 20)) }
    }
}

impl Share {
    pub(super) fn owner(&self) -> &str {
        &self.account.owner
    }

    /// What a request has brought counts until it ends, up to what a push holds before it is staged.
    pub(super) fn receive(&self, size_bytes: usize) -> Result<(), Refusal> {
        let charged = size_bytes.min(CHARGED_REQUEST_BYTES - self.received_bytes.load(Relaxed));
        self.received_bytes.fetch_add(charged, Relaxed);
        self.account.held_bytes.fetch_add(charged, Relaxed);
        self.account.check_memory()
    }

    /// A part of an answer counts until the connection asks for the next.
    pub(super) fn send(&self, size_bytes: usize) {
        self.account
            .held_bytes
            .fetch_add(size_bytes.wrapping_sub(self.sending_bytes.swap(size_bytes, Relaxed)), Relaxed);
    }

    /// Runs the request once it has a turn, which it keeps until its answer begins.
    pub async fn run(&self, mut request: Request, next: Next) -> Response {
        let Some(turns) = &self.account.turns else { return next.run(request).await };
        let _turn = match turns.try_acquire() {
            Ok(turn) => Ok(turn),
            Err(_) => Box::pin(self.read_ahead(request.body_mut(), turns.acquire())).await,
        };
        // Turns also bound how many answers can begin before the first of them is charged.
        match self.account.check_memory() {
            Ok(()) => next.run(request).await,
            Err(refusal) => refusal.respond(is_grpc(request.headers())),
        }
    }

    /// Polls the answer's body, whose blocking steps each take [a turn](turn_for_step) of their own.
    pub(super) fn answer<T>(&self, poll: impl FnOnce() -> T) -> T {
        match &self.account.turns {
            Some(turns) => TURNS.sync_scope(turns.clone(), poll),
            None => poll(),
        }
    }

    /// A body that waits unread would lie in its connection's buffers, where nobody is charged for it.
    async fn read_ahead<T>(&self, body: &mut Body, wait: impl Future<Output = T>) -> T {
        let (mut wait, mut rest) = (std::pin::pin!(wait), std::mem::take(body).into_data_stream().fuse());
        let mut parts = Vec::new();
        loop {
            let wants_more = parts.last().is_none_or(Result::is_ok);
            tokio::select! {
                waited = &mut wait => {
                    *body = Body::from_stream(stream::iter(parts).chain(rest));
                    return waited;
                }
                Some(part) = rest.next(), if wants_more && self.received_bytes.load(Relaxed) < CHARGED_REQUEST_BYTES => {
                    parts.push(part);
                }
            }
        }
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.account.held_bytes.fetch_sub(*self.received_bytes.get_mut() + *self.sending_bytes.get_mut(), Relaxed);
        self.account.requests.fetch_sub(1, Relaxed);
    }
}

/// Runs a request in a turn of the account that it was charged to.
pub async fn in_turn(mut request: Request, next: Next) -> Response {
    match request.extensions_mut().remove::<Arc<Share>>() {
        Some(share) => share.run(request, next).await,
        None => next.run(request).await,
    }
}

/// Nothing before the answer has begun, as the request has a turn until then.
pub async fn turn_for_step() -> Option<OwnedSemaphorePermit> {
    TURNS.try_get().ok()?.acquire_owned().await.ok()
}
