//! What each user has in progress: requests, the bytes that they hold, and turns at being worked on. A request that shows
//! no valid token is charged to its address, so a stranger can use up nothing of a user's.
//!
//! There is no limit on a rate, which would hold back a fleet of workers on a server with time to spare. A user's
//! further requests wait for a turn instead, so those of other users never queue behind more than a few.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use argot_migrations::current::{Hash, UserName};
use axum::body::Body;
use axum::extract::Request;
use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use axum::middleware::Next;
use axum::response::Response;
use futures_util::{StreamExt, stream};
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use parking_lot::Mutex;
use quick_cache::sync::Cache;
use tokio::sync::Semaphore;

use super::refusal::Refusal;
use crate::access::authenticate;
use crate::git;
use crate::limits::{CHARGED_REQUEST_BYTES, Limits, REMEMBERED_CALLERS, USER_TURNS};
use crate::store::Store;

pub struct Accounts {
    store: Arc<Store>,
    limits: Limits,
    users: Mutex<HashMap<UserName, Arc<Account>>>,
    /// By the hash of an `authorization` header. This only spares a read: each route still checks the token.
    credentials: Cache<Hash, Arc<Account>>,
    addresses: Cache<IpAddr, Arc<Account>>,
    failures: Cache<IpAddr, Arc<DefaultDirectRateLimiter>>,
}

pub struct Account {
    owner: String,
    max_requests: usize,
    max_bytes: usize,
    requests: AtomicUsize,
    held_bytes: AtomicUsize,
    /// An address has none to wait for, as all of a proxy's callers share it.
    turns: Option<Semaphore>,
}

/// One request's part of an account, which it gives back when it is dropped.
pub struct Share {
    account: Arc<Account>,
    received_bytes: AtomicUsize,
    sending_bytes: AtomicUsize,
}

impl Accounts {
    pub fn new(store: Arc<Store>, limits: Limits) -> Accounts {
        let (credentials, addresses) = (Cache::new(REMEMBERED_CALLERS), Cache::new(REMEMBERED_CALLERS));
        let failures = Cache::new(REMEMBERED_CALLERS);
        Accounts { store, limits, users: Mutex::default(), credentials, addresses, failures }
    }

    /// How long a caller who may be a stranger is given to send a form.
    pub fn patience(&self) -> Duration {
        self.limits.idle_timeout
    }

    pub fn of_user(&self, name: &UserName) -> Arc<Account> {
        let open = || self.open(name.to_string(), Some(Semaphore::new(USER_TURNS)));
        self.users.lock().entry(name.clone()).or_insert_with(open).clone()
    }

    pub(super) fn of_caller(&self, credential: Option<Hash>, headers: &HeaderMap, from: IpAddr) -> Arc<Account> {
        credential
            .and_then(|credential| self.of_credential(credential, headers))
            .unwrap_or_else(|| remembered(&self.addresses, from, || self.open(from.to_canonical().to_string(), None)))
    }

    /// Notes a failed sign-in, and tells whether its address is still within its limit.
    pub(super) fn tolerates_failure(&self, credential: Option<Hash>, from: IpAddr) -> bool {
        // It may have been valid once, and must not go on being charged to its user.
        credential.and_then(|credential| self.credentials.remove(&credential));
        let limiter = || Arc::new(RateLimiter::direct(Quota::per_minute(self.limits.failed_sign_ins)));
        remembered(&self.failures, from, limiter).check().is_ok()
    }

    fn of_credential(&self, credential: Hash, headers: &HeaderMap) -> Option<Arc<Account>> {
        self.credentials.get(&credential).or_else(|| {
            let of_git = git::http::password(headers).map(|token| format!("Bearer {token}"));
            let header = of_git.as_deref().or_else(|| headers.get(AUTHORIZATION)?.to_str().ok());
            let account = self.of_user(&authenticate(&self.store.index, header).ok()?.name);
            self.credentials.insert(credential, account.clone());
            Some(account)
        })
    }

    fn open(&self, owner: String, turns: Option<Semaphore>) -> Arc<Account> {
        let (max_requests, max_mib) = (self.limits.user_requests.get(), self.limits.user_memory_mib.get());
        let (max_requests, max_bytes) = (max_requests as usize, (max_mib as usize) << 20);
        Arc::new(Account { owner, max_requests, max_bytes, requests: 0.into(), held_bytes: 0.into(), turns })
    }
}

impl Account {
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
            Err(refusal) => refusal.respond(crate::service::is_grpc(request.headers())),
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

pub(super) fn credential(headers: &HeaderMap) -> Option<Hash> {
    headers.get(AUTHORIZATION).map(|header| Hash::of(header.as_bytes()))
}

fn remembered<T: Clone>(cache: &Cache<IpAddr, T>, from: IpAddr, make: impl FnOnce() -> T) -> T {
    // One machine commonly has all the IPv6 addresses of a /64.
    let key = match from.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    };
    let Ok(value) = cache.get_or_insert_with(&key, || Ok::<_, std::convert::Infallible>(make()));
    value
}
