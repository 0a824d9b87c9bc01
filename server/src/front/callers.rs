//! Whose account a request is charged to, and who has failed to sign in. A request that shows no valid token is charged to
//! its address, so a stranger can use up nothing of a user's.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::Arc;
use std::time::Duration;

use argot_migrations::current::{Hash, UserName};
use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use parking_lot::Mutex;
use quick_cache::sync::Cache;
use tokio::sync::Semaphore;

use super::account::Account;
use crate::access::{bearer, holder};
use crate::error::Error;
use crate::git;
use crate::limits::{Limits, REMEMBERED_CALLERS, USER_TURNS};
use crate::raft::now_unix_ms;
use crate::store::Store;

pub struct Accounts {
    store: Arc<Store>,
    limits: Limits,
    users: Mutex<HashMap<UserName, Arc<Account>>>,
    /// With the token, by the hash of an `authorization` header. This only spares a read: each route still checks it.
    credentials: Cache<Hash, (Arc<Account>, Hash)>,
    addresses: Cache<IpAddr, Arc<Account>>,
    failures: Cache<IpAddr, Arc<DefaultDirectRateLimiter>>,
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
        let open = || Account::open(&self.limits, name.to_string(), Some(Semaphore::new(USER_TURNS)));
        self.users.lock().entry(name.clone()).or_insert_with(open).clone()
    }

    pub(super) fn of_address(&self, from: IpAddr) -> Arc<Account> {
        remembered(&self.addresses, from, || Account::open(&self.limits, from.to_canonical().to_string(), None))
    }

    pub(super) fn has_ended(&self, token: Hash) -> bool {
        matches!(holder(&self.store.index, token, now_unix_ms), Err(Error::Refused(_)))
    }

    /// Notes a failed sign-in, and tells whether its address is still within its limit.
    pub(super) fn tolerates_failure(&self, credential: Option<Hash>, from: IpAddr) -> bool {
        // It may have been valid once, and must not go on being charged to its user.
        credential.and_then(|credential| self.credentials.remove(&credential));
        let limiter = || Arc::new(RateLimiter::direct(Quota::per_minute(self.limits.failed_sign_ins)));
        remembered(&self.failures, from, limiter).check().is_ok()
    }

    pub(super) fn of_credential(&self, credential: Hash, headers: &HeaderMap) -> Option<(Arc<Account>, Hash)> {
        self.credentials.get(&credential).or_else(|| {
            let of_git = git::http::password(headers).map(|token| format!("Bearer {token}"));
            let header = of_git.as_deref().or_else(|| headers.get(AUTHORIZATION)?.to_str().ok());
            let token = bearer(header).ok()?;
            let found = (self.of_user(&holder(&self.store.index, token, now_unix_ms).ok()?.0.name), token);
            self.credentials.insert(credential, found.clone());
            Some(found)
        })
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
