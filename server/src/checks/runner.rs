//! Runs tests in sandboxes, and remembers the results that the code alone decided.
//!
//! There is room for only a few children. A review takes at most half of it, and queues again after each short turn, so
//! one whose tests never end holds up nobody for long.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use argot_migrations::current::Hash;
use argot_proto::v1::{LinkedScript, TestResult};
use argot_testing::{Child, Ran, Sandbox};
use prost::Message;
use quick_cache::sync::GuardResult;
use tokio::sync::{Semaphore, watch};

use super::suite::Test;
use super::tally::Tally;
use crate::cache::{self, Cache};
use crate::error::{Error, Result, blocking};
use crate::limits::{SANDBOXES, TEST_RESULT_CACHE_BYTES};
use crate::units::Units;
use crate::view::View;

pub struct Runner {
    pub sandbox: Sandbox,
    units: Arc<Units>,
    results: Cache<Hash, Arc<TestResult>>,
    room: Semaphore,
    children_per_review: usize,
}

/// The tests of one review that have no result yet. They are given up once nobody watches their tally.
pub struct Batch {
    view: View,
    tests: Vec<Test>,
    taken: AtomicUsize,
    tally: watch::Sender<Tally>,
}

impl Runner {
    pub fn new(units: Arc<Units>, sandbox: Sandbox) -> Runner {
        let room = rayon::current_num_threads().clamp(*SANDBOXES.start(), *SANDBOXES.end());
        let results = cache::bounded(TEST_RESULT_CACHE_BYTES, result_bytes);
        Runner { sandbox, units, results, room: Semaphore::new(room), children_per_review: room / 2 }
    }

    /// Enters the results that are known, and gives what is left to run, if anything.
    pub fn prepare(
        &self,
        view: View,
        mut tests: Vec<Test>,
        mut tally: Tally,
    ) -> (watch::Receiver<Tally>, Option<Batch>) {
        tally.checks.test_count = tests.len() as u32;
        tests.retain(|test| self.results.get(&test.hash).map(|result| tally.record(&result, true)).is_none());
        if tests.is_empty() {
            tally.finish();
        }
        let (tally, watched) = watch::channel(tally);
        (watched, (!tests.is_empty()).then(|| Batch { view, tests, taken: AtomicUsize::new(0), tally }))
    }

    pub async fn run(self: Arc<Self>, batch: Batch) {
        let batch = Arc::new(batch);
        let work = async || {
            while batch.taken.load(Ordering::Relaxed) < batch.tests.len() && !batch.tally.is_closed() {
                let (_room, this, shared) = (self.room.acquire().await, self.clone(), batch.clone());
                if let Err(error) = blocking(move || this.take_turn(&shared)).await {
                    return batch.tally.send_modify(|tally| tally.record_trouble(error));
                }
            }
        };
        futures_util::future::join_all((0..self.children_per_review).map(|_| work())).await;
        batch.tally.send_modify(Tally::finish);
    }

    /// Fails only if no child can be started. Trouble with one test leaves the others to run.
    fn take_turn(&self, batch: &Batch) -> Result<()> {
        let mut child = None;
        while child.as_ref().is_none_or(Child::is_fresh) && !batch.tally.is_closed() {
            let Some(test) = batch.tests.get(batch.taken.fetch_add(1, Ordering::Relaxed)) else { break };
            // This waits if another review, or an earlier check of this one, is running the same test.
            let vacancy = match self.results.get_value_or_guard(&test.hash, None) {
                GuardResult::Guard(vacancy) => vacancy,
                GuardResult::Value(result) => {
                    batch.tally.send_modify(|tally| tally.record(&result, true));
                    continue;
                }
                GuardResult::Timeout => unreachable!("the wait has no limit"),
            };
            let child = match &mut child {
                Some(child) => child,
                none => none.insert(self.sandbox.start().map_err(cannot_start)?),
            };
            match child.run(&test.script, &test.name, |key| Ok(supply(&self.units, &batch.view, key)?)) {
                Ok(Ran { mut result, is_conclusive }) => {
                    result.output = result.failure.as_ref().map(|_| result.output).unwrap_or_default();
                    if is_conclusive {
                        vacancy.insert(Arc::new(TestResult { cached: true, ..result.clone() })).ok();
                    }
                    batch.tally.send_modify(|tally| tally.record(&result, is_conclusive));
                }
                Err(error) => batch.tally.send_modify(|it| it.record_trouble(format!("{}: {error}", test.script))),
            }
        }
        Ok(())
    }
}

/// A script that a child has asked for.
pub fn supply(units: &Units, view: &View, key: &str) -> Result<LinkedScript> {
    let script = view.find(&units.store.index, key)?;
    let script = script.ok_or_else(|| Error::NotFound(format!("there is no script {key}")))?;
    let unit = units.get(&script)?;
    let (code, lines) = (Some(unit.code.clone()), Some(unit.lines.clone()));
    Ok(LinkedScript { path: script.path.spelled, code, lines, ..LinkedScript::default() })
}

pub fn cannot_start(cause: io::Error) -> Error {
    Error::Unchecked(format!("cannot start a sandbox: {cause}"))
}

fn result_bytes(_: &Hash, result: &Arc<TestResult>) -> u64 {
    (2 * size_of::<Hash>() + size_of::<TestResult>() + result.encoded_len()) as u64
}
