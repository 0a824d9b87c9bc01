//! Checks a node while it serves: when an admin asks, and slowly in the background, to find rot before a read does.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Instant;
use std::{io, thread};

use argot_proto::v1::FsckResponse;
use tokio::runtime::Handle;

use super::{Check, part_of};
use crate::chore::{Chore, Stop};
use crate::error::{Error, Result};
use crate::limits::{
    COLLECT_POLL_INTERVAL, FIRST_SCRUB_DELAY, MIN_SCRUB_INTERVAL, SCRUB_INTERVAL, SCRUB_REST_FACTOR, SCRUB_STEP,
};
use crate::loads::Loads;
use crate::raft::Cluster;
use crate::store::Flaw;

/// On a blocking thread of the server's runtime.
pub fn check_running(cluster: &Cluster, loads: &Loads, mends: bool) -> Result<FsckResponse> {
    let pulse = cluster.pulse();
    let rest = || if pulse.borrow().is_stopping { Err(Error::Unavailable("it is stopping".into())) } else { Ok(()) };
    Check { mends, rest: &rest, report: FsckResponse::default() }.running(
        cluster,
        loads,
        &Handle::current(),
        &Stop::default(),
    )
}

pub fn keep_scrubbing(cluster: Arc<Cluster>, loads: Arc<Loads>) -> io::Result<Chore> {
    let (runtime, mut earliest, mut latest) = (Handle::current(), Instant::now(), Instant::now() + FIRST_SCRUB_DELAY);
    Chore::start("scrubber", move |stop| {
        let now = Instant::now();
        if !stop.has_begun() && now >= earliest && (cluster.store.take_suspicion() || now >= latest) {
            let is_done = scrub(&cluster, &loads, &runtime, stop);
            earliest = Instant::now() + MIN_SCRUB_INTERVAL;
            latest = Instant::now() + if is_done { SCRUB_INTERVAL } else { FIRST_SCRUB_DELAY };
        }
        COLLECT_POLL_INTERVAL
    })
}

/// Tells whether it came to an end.
fn scrub(cluster: &Cluster, loads: &Loads, runtime: &Handle, stop: &Stop) -> bool {
    let rested = Cell::new(Instant::now());
    let rest = || {
        if rested.get().elapsed() > SCRUB_STEP {
            thread::park_timeout(SCRUB_STEP * SCRUB_REST_FACTOR);
            rested.set(Instant::now());
        }
        if stop.has_begun() { Err(io::Error::from(io::ErrorKind::Interrupted).into()) } else { Ok(()) }
    };
    let report =
        Check { mends: true, rest: &rest, report: FsckResponse::default() }.running(cluster, loads, runtime, stop);
    for damage in report.iter().flat_map(|report| &report.damage) {
        match damage.is_mended {
            true => tracing::warn!("a scrub has mended this: {}", damage.description),
            false => tracing::error!("a scrub cannot mend this: {}; run `argot fsck`", damage.description),
        }
    }
    if let Some(error) = report.as_ref().err().filter(|_| !stop.has_begun()) {
        tracing::error!("cannot scrub the store, and will try again: {error}");
    }
    report.is_ok()
}

impl Check<'_> {
    fn running(mut self, cluster: &Cluster, loads: &Loads, runtime: &Handle, stop: &Stop) -> Result<FsckResponse> {
        let store = &cluster.store;
        self.report.node = cluster.identity.node;
        if !cluster.has_whole_identity() {
            self.mendable("node", "NODE is missing or altered".into(), || cluster.mend_identity())?;
        }
        if let Err(error) = cluster.check_log() {
            self.mendable("log", error.cause(), || cluster.mend_log(runtime))?;
        }
        self.loads(loads)?;
        match store.compare(self.rest)? {
            // Nothing that is found through this index can be believed.
            Some(flaw @ Flaw::Index(_)) => {
                store.index.alarm.ring();
                let remedy = "the server is starting again to make it anew; then run this once more";
                self.lasting(part_of(&flaw), flaw.to_string(), remedy);
                return Ok(self.report);
            }
            Some(flaw) => self.mendable(part_of(&flaw), flaw.to_string(), || store.renew_base(stop))?,
            None => {}
        }
        let rest = self.rest;
        self.objects(store, |bad| bad.iter().try_for_each(|hash| rest().map(|()| drop(store.mend_object(*hash)))))?;
        self.units(store)?;
        self.audit(store)?;
        Ok(self.report)
    }
}
