//! Counts connections and requests. The routes are a table that is fixed at the start, so no caller can add a label, and
//! a request costs a few atomic additions and no lock.

use std::collections::HashMap;
use std::fmt::{self, Display};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Duration;

use axum::http::{HeaderMap, StatusCode};
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet};
use prometheus_client::metrics::MetricType;
use tonic::Code;

use super::gauge;
use crate::service::methods;

/// Each stands for all the paths below it.
const PAGES: [&str; 10] =
    ["/", "/assets", "/health", "/metrics", "/prod", "/prod.git", "/reviews", "/revisions", "/sign-in", "/sign-out"];
const OTHER_METHODS: [&str; 5] = [
    "/argot.peers.Peers/Call",
    "/argot.peers.Peers/Install",
    "/grpc.health.v1.Health/Check",
    "/grpc.health.v1.Health/Watch",
    "other",
];

const BUCKET_SECONDS: [f64; 12] = [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, f64::INFINITY];

/// gRPC's codes are all below HTTP's, and HTTP's all below this.
const OUTCOMES: usize = 600;

pub struct Traffic {
    routes: Vec<Route>,
    ids: HashMap<String, RouteId>,
    connections: AtomicUsize,
    connection_limit: AtomicUsize,
}

#[derive(Clone, Copy)]
pub struct RouteId(usize);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    Users,
    Peers,
    Monitors,
}

#[derive(Clone, Copy)]
pub enum Outcome {
    Grpc(Code),
    Http(StatusCode),
}

struct Route {
    name: String,
    audience: Audience,
    /// Its calls last for as long as their callers like, so their time says nothing.
    is_endless: bool,
    in_progress: AtomicUsize,
    outcomes: [AtomicU64; OUTCOMES],
    buckets: [AtomicU64; BUCKET_SECONDS.len()],
    total_us: AtomicU64,
}

pub struct OpenConnection<'a>(&'a AtomicUsize);

impl Default for Traffic {
    fn default() -> Traffic {
        let methods = methods().map(|(service, method)| format!("/{service}/{method}"));
        let routes: Vec<_> = methods.chain(PAGES.into_iter().chain(OTHER_METHODS).map(Into::into)).map(route).collect();
        let ids = routes.iter().enumerate().map(|(id, route)| (route.name.clone(), RouteId(id))).collect();
        Traffic { routes, ids, connections: 0.into(), connection_limit: 0.into() }
    }
}

impl Traffic {
    pub fn begin(&self, path: &str) -> RouteId {
        let top = || path.match_indices('/').nth(1).and_then(|(end, _)| self.ids.get(&path[..end]));
        let id = *self.ids.get(path).or_else(top).unwrap_or(&RouteId(self.routes.len() - 1));
        self.routes[id.0].in_progress.fetch_add(1, SeqCst);
        id
    }

    pub fn end(&self, id: RouteId, outcome: Outcome, time: Duration) {
        let route = &self.routes[id.0];
        route.outcomes[outcome.number().min(OUTCOMES - 1)].fetch_add(1, Relaxed);
        route.buckets[BUCKET_SECONDS.partition_point(|bound| *bound < time.as_secs_f64())].fetch_add(1, Relaxed);
        route.total_us.fetch_add(time.as_micros() as u64, Relaxed);
        route.in_progress.fetch_sub(1, SeqCst);
    }

    pub fn name(&self, id: RouteId) -> &str {
        &self.routes[id.0].name
    }

    pub fn audience(&self, id: RouteId) -> Audience {
        self.routes[id.0].audience
    }

    pub fn checks_token(&self, id: RouteId) -> bool {
        let name = self.name(id);
        (name.starts_with("/argot.v1.") && !name.starts_with("/argot.v1.Recovery/")) || name == "/prod.git"
    }

    /// The requests that a stop waits for.
    pub fn awaited(&self) -> usize {
        let awaited = self.routes.iter().filter(|route| route.audience == Audience::Users && !route.is_endless);
        awaited.map(|route| route.in_progress.load(SeqCst)).sum()
    }

    pub fn open_connection(&self) -> OpenConnection<'_> {
        self.connections.fetch_add(1, Relaxed);
        OpenConnection(&self.connections)
    }

    pub fn set_connection_limit(&self, limit: usize) {
        self.connection_limit.store(limit, Relaxed);
    }

    /// A route or a status appears once it has been met.
    pub(super) fn encode(&self, encoder: &mut DescriptorEncoder) -> fmt::Result {
        gauge(encoder, "connections", "Open connections", self.connections.load(Relaxed))?;
        gauge(encoder, "connection_limit", "How many connections are taken", self.connection_limit.load(Relaxed))?;
        let used: Vec<_> = self.routes.iter().filter(|route| route.ended() > 0 || route.open() > 0).collect();
        let mut family =
            encoder.encode_descriptor("requests", "Requests that have ended", None, MetricType::Counter)?;
        for route in &used {
            let counts = route.outcomes.iter().map(|count| count.load(Relaxed)).enumerate();
            for (number, count) in counts.filter(|(_, count)| *count > 0) {
                let labels = [("route", route.name.clone()), ("status", Outcome::of_number(number).to_string())];
                family.encode_family(&labels)?.encode_counter::<NoLabelSet, _, u64>(&count, None)?;
            }
        }
        let mut family = encoder.encode_descriptor("requests_in_progress", "Open requests", None, MetricType::Gauge)?;
        for route in &used {
            family.encode_family(&[("route", &route.name)])?.encode_gauge(&route.open())?;
        }
        let help = "From a request's headers to the end of its answer";
        let mut family = encoder.encode_descriptor("request_duration_seconds", help, None, MetricType::Histogram)?;
        for route in used.iter().filter(|route| !route.is_endless) {
            let buckets: Vec<_> =
                BUCKET_SECONDS.into_iter().zip(route.buckets.iter().map(|n| n.load(Relaxed))).collect();
            let (seconds, count) = (route.total_us.load(Relaxed) as f64 / 1e6, buckets.iter().map(|(_, n)| n).sum());
            let labels = [("route", &route.name)];
            family.encode_family(&labels)?.encode_histogram::<NoLabelSet>(seconds, count, &buckets, None)?;
        }
        Ok(())
    }
}

impl Route {
    fn open(&self) -> usize {
        self.in_progress.load(Relaxed)
    }

    fn ended(&self) -> u64 {
        self.buckets.iter().map(|count| count.load(Relaxed)).sum()
    }
}

fn route(name: String) -> Route {
    let audience = match name.as_str() {
        "/health" | "/metrics" | "/grpc.health.v1.Health/Check" | "/grpc.health.v1.Health/Watch" => Audience::Monitors,
        name if name.starts_with("/argot.peers.") => Audience::Peers,
        _ => Audience::Users,
    };
    let is_endless = name.ends_with("/Watch") || name.ends_with("Peers/Call");
    let (outcomes, (in_progress, buckets, total_us)) = (std::array::from_fn(|_| 0.into()), Default::default());
    Route { name, audience, is_endless, in_progress, outcomes, buckets, total_us }
}

impl Outcome {
    /// The caller went away before the answer's end.
    pub const ABANDONED: Outcome = Outcome::Grpc(Code::Cancelled);

    pub fn of_grpc(headers: &HeaderMap) -> Outcome {
        headers.get("grpc-status").map_or(Outcome::ABANDONED, |code| Outcome::Grpc(Code::from_bytes(code.as_bytes())))
    }

    fn of_number(number: usize) -> Outcome {
        StatusCode::from_u16(number as u16).map_or(Outcome::Grpc(Code::from_i32(number as i32)), Outcome::Http)
    }

    fn number(self) -> usize {
        match self {
            Outcome::Grpc(code) => code as usize,
            Outcome::Http(status) => status.as_u16().into(),
        }
    }
}

impl Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Outcome::Grpc(code) => write!(formatter, "{code:?}"),
            Outcome::Http(status) => formatter.write_str(status.as_str()),
        }
    }
}

impl Drop for OpenConnection<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}
