//! What stands between the network and the routes: the port, TLS, and the limits that keep one caller from taking what
//! the others need. It decides nothing about access.

mod account;
mod call;
mod callers;
mod connection;
mod order;
mod port;
mod refusal;
mod request;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pub use account::{Share, turn_for_step};
use argot_transport::Certificate;
use axum::Router;
pub use callers::Accounts;
pub use order::{in_order, is_grpc};
pub use port::listen;
pub use refusal::is_worth_logging;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::limits::{DRAIN_POLL_INTERVAL, Limits};
use crate::metrics::Traffic;

pub struct Front {
    routes: Router,
    certificate: Option<Arc<Certificate>>,
    accounts: Arc<Accounts>,
    traffic: Arc<Traffic>,
    limits: Limits,
    is_draining: AtomicBool,
    is_closing: watch::Sender<bool>,
}

impl Front {
    pub fn new(
        routes: Router,
        certificate: Option<Arc<Certificate>>,
        accounts: Arc<Accounts>,
        traffic: Arc<Traffic>,
        limits: Limits,
    ) -> Arc<Front> {
        let (is_draining, is_closing) = Default::default();
        Arc::new(Front { routes, certificate, accounts, traffic, limits, is_draining, is_closing })
    }

    /// Turns new requests away, and waits for those in progress. Peers are still served, as those requests need them.
    pub async fn drain(&self, patience: Duration) {
        self.is_draining.store(true, Ordering::SeqCst);
        let drained = async {
            while self.traffic.awaited() > 0 {
                sleep(DRAIN_POLL_INTERVAL).await;
            }
        };
        if timeout(patience, drained).await.is_err() {
            tracing::warn!(requests = self.traffic.awaited(), "stopping without waiting longer for some requests");
        }
    }

    /// Makes [`Front::serve`] close its port and its connections, and end.
    pub fn close(&self) {
        self.is_closing.send_replace(true);
    }

    async fn closing(&self) {
        drop(self.is_closing.subscribe().wait_for(|is_closing| *is_closing).await);
    }
}
