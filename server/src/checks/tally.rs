//! What the checks of a review have found so far.

use argot_proto::v1::checks::State;
use argot_proto::v1::{self, TestResult};

use crate::limits::MAX_SHOWN_TESTS;

pub struct Tally {
    pub checks: v1::Checks,
    /// Whether running the tests again could end in another way.
    is_doubtful: bool,
}

impl Tally {
    pub fn new(checks: v1::Checks) -> Tally {
        Tally { checks: v1::Checks { state: State::Running.into(), ..checks }, is_doubtful: false }
    }

    pub fn record(&mut self, result: &TestResult, is_conclusive: bool) {
        let checks = &mut self.checks;
        *(if result.failure.is_some() { &mut checks.failed_count } else { &mut checks.passed_count }) += 1;
        checks.cached_count += u32::from(result.cached);
        self.is_doubtful |= !is_conclusive;
        let position = checks.tests.partition_point(|other| rank(other) < rank(result));
        if position < MAX_SHOWN_TESTS {
            checks.tests.insert(position, result.clone());
            checks.tests.truncate(MAX_SHOWN_TESTS);
        }
    }

    pub fn record_trouble(&mut self, trouble: impl ToString) {
        self.checks.trouble = trouble.to_string();
        self.is_doubtful = true;
        tracing::warn!("a test could not be run: {}", self.checks.trouble);
    }

    /// Only a pass of every test is a pass.
    pub fn finish(&mut self) {
        let checks = &mut self.checks;
        checks.set_state(match () {
            () if checks.failed_count > 0 || !checks.problems.is_empty() => State::Failed,
            () if checks.passed_count == checks.test_count => State::Passed,
            () => State::Incomplete,
        });
    }

    pub fn report(&self) -> v1::Checks {
        let v1::Checks { test_count, passed_count, failed_count, .. } = self.checks;
        let tests = format!("{test_count} affected test{}", if test_count == 1 { "" } else { "s" });
        let summary = match self.checks.state() {
            State::Passed if test_count == 0 => "passed: links are whole, and no test is affected".into(),
            State::Passed => format!("passed: links are whole, and {tests} passed"),
            State::Failed if failed_count == 0 => "failed: links are broken".into(),
            State::Failed => format!("failed: {failed_count} of {tests} failed"),
            State::Running => format!("running: of {tests}, {passed_count} passed and {failed_count} failed so far"),
            State::Incomplete | State::Unspecified => format!("incomplete: {passed_count} of {tests} could be run"),
        };
        v1::Checks { summary, ..self.checks.clone() }
    }

    pub fn is_finished(&self) -> bool {
        self.checks.state() != State::Running
    }

    pub fn is_worth_repeating(&self) -> bool {
        self.is_finished() && self.is_doubtful
    }
}

fn rank(result: &TestResult) -> (bool, &str, &str) {
    (result.failure.is_none(), &result.path, &result.name)
}
