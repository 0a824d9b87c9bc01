//! Checks a review against prod as it would be after it: first its links, and then the tests that it affects.
//!
//! A run is of one version of a review over one revision of prod. When either moves, the next question starts a new
//! run, which repeats only the tests whose code differs. Nothing here is stored, and all of it can be made again.

mod dependents;
mod links;
mod rehearsal;
mod runner;
mod suite;
mod tally;

use std::sync::Arc;

use argot_migrations::current::{LinkChange, Review, ReviewId, ReviewVersion, Revision};
use argot_proto::v1::checks::State;
use argot_proto::v1::{self, TestResult};
use argot_testing::Sandbox;
use dependents::Dependents;
pub use links::check_scripts;
use links::{Verdict, check_review};
use parking_lot::Mutex;
pub use rehearsal::{Finding, Rehearsal, Standing};
use runner::{Batch, Runner};
use tally::Tally;
use tokio::sync::{OnceCell, watch};
use tokio::task::JoinSet;

use crate::error::{Error, Result, blocking};
use crate::limits::REMEMBERED_CHECKS;
use crate::machine::conflicts;
use crate::units::{Units, broken};
use crate::view::{View, head};

pub struct Checks {
    units: Arc<Units>,
    dependents: Dependents,
    runner: Arc<Runner>,
    /// The latest run of each review. One that is dropped starts no more tests.
    runs: Mutex<quick_cache::unsync::Cache<ReviewId, Arc<Run>>>,
    background: Mutex<JoinSet<()>>,
}

/// Which checks a promotion waits for.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    Links,
    All,
}

pub struct Passed {
    pub revision: Revision,
    pub links: Vec<LinkChange>,
}

struct Run {
    version: ReviewVersion,
    view: View,
    verdict: OnceCell<Arc<Verdict>>,
    tally: OnceCell<watch::Receiver<Tally>>,
}

impl Checks {
    pub fn new(units: Arc<Units>, sandbox: Sandbox) -> Checks {
        Checks {
            runner: Arc::new(Runner::new(units.clone(), sandbox)),
            units,
            dependents: Dependents::default(),
            runs: Mutex::new(quick_cache::unsync::Cache::new(REMEMBERED_CHECKS)),
            background: Mutex::default(),
        }
    }

    /// Returns at once. Whatever goes wrong is met again by the next who asks.
    pub fn start(self: &Arc<Self>, review: &Review) {
        let Ok(run) = self.run(review) else { return };
        let (this, review) = (self.clone(), review.clone());
        self.spawn(async move {
            let (units, revision) = (this.units.clone(), run.view.revision);
            if blocking(move || conflicts(&units.store.index, &review, revision)).await.is_ok_and(|it| it.is_empty()) {
                this.tally(&run).await.ok();
            }
        });
    }

    /// Never waits for tests. A run that trouble cut short is reported once, and then starts again.
    pub async fn status(self: &Arc<Self>, review: &Review) -> Result<v1::Checks> {
        let checks = self.tally(&*self.run(review)?).await?.borrow().report();
        if checks.state() == State::Incomplete {
            self.forget_if_doubtful(review.id);
        }
        Ok(checks)
    }

    /// Waits for the checks. A failure that the machine may have caused gets another try.
    pub async fn pass(self: &Arc<Self>, review: &Review, scope: Scope) -> Result<Passed> {
        self.forget_if_doubtful(review.id);
        let (run, id) = (self.run(review)?, review.id);
        let verdict = self.verdict(&run).await?;
        if !verdict.problems.is_empty() {
            let summary =
                format!("review {id} would leave broken links in prod; mend them, push, and update the review:");
            return Err(broken(&summary, &verdict.problems));
        }
        if scope == Scope::All {
            let mut tally = self.tally(&run).await?;
            let tally = tally.wait_for(Tally::is_finished).await.map_err(|error| Error::Bug(error.to_string()))?;
            judge(id, &tally.checks)?;
        }
        Ok(Passed { revision: run.view.revision, links: verdict.links.clone() })
    }

    /// For a review that is no longer open.
    pub fn forget(&self, review: ReviewId) {
        self.runs.lock().remove(&review);
    }

    /// Ends every test, and waits until no work in the background holds the store.
    pub async fn stop(&self) {
        self.runner.sandbox.close();
        loop {
            let mut tasks = std::mem::take(&mut *self.background.lock());
            if tasks.is_empty() {
                return;
            }
            while tasks.join_next().await.is_some() {}
        }
    }

    fn run(&self, review: &Review) -> Result<Arc<Run>> {
        let mut runs = self.runs.lock();
        let view = View::of_review(review, head(&self.units.store.index)?);
        let latest = runs.get(&review.id).cloned();
        if let Some(run) = latest.as_ref().filter(|run| run.view == view) {
            return Ok(run.clone());
        }
        let run = Arc::new(Run { version: review.version, view, verdict: OnceCell::new(), tally: OnceCell::new() });
        if latest.is_none_or(|latest| latest.version <= run.version) {
            runs.insert(review.id, run.clone());
        }
        Ok(run)
    }

    fn forget_if_doubtful(&self, review: ReviewId) {
        let is_doubtful = |run: &Arc<Run>| run.tally.get().is_some_and(|tally| tally.borrow().is_worth_repeating());
        self.runs.lock().remove_if(&review, is_doubtful);
    }

    async fn verdict(&self, run: &Run) -> Result<Arc<Verdict>> {
        let (units, view) = (self.units.clone(), run.view.clone());
        run.verdict.get_or_try_init(|| blocking(move || check_review(&units, &view).map(Arc::new))).await.cloned()
    }

    /// Starts the run's tests, unless that has been done.
    async fn tally(self: &Arc<Self>, run: &Run) -> Result<watch::Receiver<Tally>> {
        let begin = || async {
            let (this, view, verdict) = (self.clone(), run.view.clone(), self.verdict(run).await?);
            let (tally, batch) = blocking(move || this.plan(view, &verdict)).await?;
            batch.into_iter().for_each(|batch| self.spawn(self.runner.clone().run(batch)));
            Ok(tally)
        };
        run.tally.get_or_try_init(begin).await.cloned()
    }

    fn plan(&self, view: View, verdict: &Verdict) -> Result<(watch::Receiver<Tally>, Option<Batch>)> {
        let affected = self.dependents.of(&self.units, view.revision, &verdict.changed)?;
        let tests = match verdict.problems.is_empty() {
            true => suite::tests_of(&self.units, &view, [verdict.tested.clone(), affected.tested].concat())?,
            false => Vec::new(),
        };
        let tally = Tally::new(v1::Checks {
            revision: view.revision.0,
            problems: verdict.problems.clone(),
            dependent_count: affected.count,
            dependents: affected.nearest,
            ..v1::Checks::default()
        });
        Ok(self.runner.prepare(view, tests, tally))
    }

    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let mut tasks = self.background.lock();
        while tasks.try_join_next().is_some() {}
        tasks.spawn(task);
    }
}

fn judge(id: ReviewId, checks: &v1::Checks) -> Result<()> {
    let v1::Checks { failed_count, trouble, .. } = checks;
    let line = |test: &TestResult| {
        let place_and_message = test.failure.as_ref()?.rendered.lines().next()?;
        Some(format!("\n{}: {}\n  {place_and_message}", test.path, test.name))
    };
    match checks.state() {
        State::Passed => Ok(()),
        State::Failed => Err(Error::FailedTests(format!(
            "review {id} fails {failed_count} of the tests that it affects; `argot review show {id}` tells more, and \
             `argot test review/{id}:PATH` runs them:{}",
            checks.tests.iter().filter_map(line).collect::<String>()
        ))),
        _ => Err(Error::Unchecked(format!(
            "the server could not run every test of review {id} ({trouble}); try again, or tell its operator"
        ))),
    }
}
