//! gRPC's health checks, which follow what the node says of itself.

use std::collections::BTreeSet;
use std::sync::Arc;

use tokio::time::sleep;
use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;

use crate::limits::TEND_INTERVAL;
use crate::raft::{Cluster, Trouble};

pub struct Health {
    pub(super) reporter: HealthReporter,
    cluster: Arc<Cluster>,
    trouble: Option<Trouble>,
}

impl Health {
    pub async fn new(cluster: Arc<Cluster>) -> Health {
        let health = Health { reporter: HealthReporter::new(), trouble: cluster.trouble(), cluster };
        health.publish().await;
        health
    }

    /// Never ends.
    pub async fn follow(&mut self) {
        loop {
            sleep(TEND_INTERVAL).await;
            self.update().await;
        }
    }

    pub async fn update(&mut self) {
        let (before, now) = (self.trouble, self.cluster.trouble());
        self.trouble = now;
        if before.is_some() != now.is_some() {
            self.publish().await;
        }
    }

    /// Ends the streams of those who watch.
    pub async fn end(mut self) {
        for service in services() {
            self.reporter.clear_service_status(service).await;
        }
    }

    async fn publish(&self) {
        let status = if self.trouble.is_none() { ServingStatus::Serving } else { ServingStatus::NotServing };
        for service in services() {
            self.reporter.set_service_status(service, status).await;
        }
    }
}

/// The empty name stands for the whole server.
fn services() -> BTreeSet<&'static str> {
    super::methods().map(|(service, _)| service).chain([""]).collect()
}
