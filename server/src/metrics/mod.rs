//! `/metrics` and `/health`, for monitors. Neither holds the name of a user or a script. All but the counts of events is
//! read when it is asked for, so it costs a request nothing.

pub mod counters;
mod traffic;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::Router;
use axum::extract::State;
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeGaugeValue, NoLabelSet, prometheus_text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;
pub use traffic::{Audience, Outcome, RouteId, Traffic};

use crate::access::{Access, authenticate};
use crate::error::{Error, blocking};
use crate::raft::{Cluster, Role};

#[derive(Clone)]
pub struct Metrics {
    pub cluster: Arc<Cluster>,
    pub traffic: Arc<Traffic>,
}

impl Metrics {
    /// For the server's own port, where the metrics are for those who may see the cluster's status.
    pub fn guarded_routes(self) -> Router {
        Router::new().route("/health", get(health)).route("/metrics", get(scrape_as_user)).with_state(self)
    }

    /// For a port of their own, which spares a monitor a token that could do more.
    pub fn open_routes(self) -> Router {
        Router::new().route("/health", get(health)).route("/metrics", get(scrape)).with_state(self)
    }

    fn encode_cluster(&self, encoder: &mut DescriptorEncoder) -> fmt::Result {
        let now = self.cluster.standing();
        gauge(encoder, "healthy", "1 while this node serves", u32::from(self.cluster.trouble().is_none()))?;
        gauge(encoder, "prod_revision", "The newest revision on this node", self.cluster.pulse().borrow().revision.0)?;
        let mut family = encoder.encode_descriptor("raft_role", "1 for this node's role", None, MetricType::Gauge)?;
        for role in Role::ALL {
            family.encode_family(&[("role", role.name())])?.encode_gauge(&u32::from(role == now.role))?;
        }
        gauge(encoder, "raft_term", "The current term", now.term)?;
        gauge(encoder, "raft_leader", "The leader's id, or 0", now.leader.unwrap_or(0))?;
        gauge(encoder, "raft_applied_entries", "Entries that this node has applied", now.applied_entries)?;
        gauge(encoder, "raft_unapplied_entries", "Entries that it has logged but not applied", now.unapplied_entries)?;
        let help = "On the leader, the entries that each other node lacks";
        let mut family = encoder.encode_descriptor("raft_lag_entries", help, None, MetricType::Gauge)?;
        now.lags.into_iter().try_for_each(|(node, lag)| family.encode_family(&[("node", node)])?.encode_gauge(&lag))
    }

    /// A part that cannot be measured is left out, as the rest matters most when a disk fails.
    fn encode_store(&self, encoder: &mut DescriptorEncoder) -> fmt::Result {
        let store = &self.cluster.store;
        let log_bytes = std::fs::metadata(store.folder.log()).map(|log| log.len()).ok();
        let sizes = [("packs", store.packs_bytes().ok()), ("index", store.index.size_bytes().ok()), ("log", log_bytes)];
        let mut family =
            encoder.encode_descriptor("store_bytes", "The store's size on disk", None, MetricType::Gauge)?;
        let mut sizes = sizes.into_iter().filter_map(|(part, size_bytes)| Some((part, size_bytes?)));
        sizes.try_for_each(|(part, size_bytes)| family.encode_family(&[("part", part)])?.encode_gauge(&size_bytes))
    }
}

impl Collector for Metrics {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        self.encode_cluster(&mut encoder)?;
        self.encode_store(&mut encoder)?;
        for counter in counters::ALL {
            let mut metric = encoder.encode_descriptor(counter.name, counter.help, None, MetricType::Counter)?;
            metric.encode_counter::<NoLabelSet, _, u64>(&counter.count.load(Ordering::Relaxed), None)?;
        }
        self.traffic.encode(&mut encoder)
    }
}

impl fmt::Debug for Metrics {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("Metrics")
    }
}

async fn health(State(metrics): State<Metrics>) -> (StatusCode, String) {
    match metrics.cluster.trouble() {
        None => (StatusCode::OK, "SERVING\n".into()),
        Some(trouble) => (StatusCode::SERVICE_UNAVAILABLE, format!("NOT_SERVING: {trouble}\n")),
    }
}

async fn scrape_as_user(metrics: State<Metrics>, headers: HeaderMap) -> Response {
    let header = headers.get(AUTHORIZATION).and_then(|header| header.to_str().ok());
    match authenticate(&metrics.cluster.store.index, header).map(|user| Access::ReadDrafts.check(&user)) {
        Ok(Ok(())) => scrape(metrics).await,
        Ok(Err(refusal)) => (StatusCode::FORBIDDEN, format!("{refusal}\n")).into_response(),
        Err(error) => (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Bearer")], format!("{error}\n")).into_response(),
    }
}

async fn scrape(State(metrics): State<Metrics>) -> Response {
    let encoded = blocking(move || {
        let (mut registry, mut encoded) = (Registry::with_prefix("argot"), String::new());
        registry.register_collector(Box::new(metrics));
        prometheus_text::encode(&mut encoded, &registry)
            .map(|()| encoded)
            .map_err(|error| Error::Bug(error.to_string()))
    });
    match encoded.await {
        Ok(text) => ([(CONTENT_TYPE, prometheus_text::CONTENT_TYPE)], text).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

fn gauge(encoder: &mut DescriptorEncoder, name: &str, help: &str, value: impl EncodeGaugeValue) -> fmt::Result {
    encoder.encode_descriptor(name, help, None, MetricType::Gauge)?.encode_gauge(&value)
}
