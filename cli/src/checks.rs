//! The results of tests and the checks of a review, for a person and for a program.

use argot_client::messages::{Checks, TestResult};
use serde_json::{Value, json};

use crate::limits::NAMED_DEPENDENTS;
use crate::terminal::{scripts, word};

/// The lines under a review's heading.
pub fn summary(checks: &Checks) -> Vec<String> {
    let mut lines = vec![format!("Checks:  {}", checks.summary)];
    if !checks.trouble.is_empty() {
        lines.push(format!("         The server will try again after this trouble: {}", checks.trouble));
    }
    if checks.dependent_count > 0 {
        let named: Vec<_> = checks.dependents.iter().take(NAMED_DEPENDENTS).map(|it| &it.path[..]).collect();
        let more = if named.len() < checks.dependent_count as usize { ", ..." } else { "" };
        lines.push(format!("Affects: {}: {}{more}", scripts(checks.dependent_count.into()), named.join(", ")));
    }
    lines
}

/// Each failed test, after an empty line.
pub fn failures(checks: &Checks) -> Vec<String> {
    let failed = checks.tests.iter().filter(|test| test.failure.is_some());
    let mut texts: Vec<_> = failed.map(|test| format!("\n{}", test_text(test))).collect();
    let untold = (checks.failed_count as usize).saturating_sub(texts.len());
    texts.extend((untold > 0).then(|| format!("\n... and {untold} more")));
    texts
}

pub fn json(checks: &Checks) -> Value {
    let dependents = checks.dependents.iter().map(|it| json!({"path": it.path, "distance": it.distance}));
    json!({
        "state": word(checks.state().as_str_name(), "STATE_"),
        "revision": checks.revision,
        "dependent_count": checks.dependent_count,
        "dependents": dependents.collect::<Value>(),
        "test_count": checks.test_count,
        "passed_count": checks.passed_count,
        "failed_count": checks.failed_count,
        "cached_count": checks.cached_count,
        "tests": checks.tests.iter().map(test_json).collect::<Value>(),
        "trouble": (!checks.trouble.is_empty()).then_some(&checks.trouble),
    })
}

/// What a test wrote is indented, so that none of it passes for a line of ours.
pub fn test_text(test: &TestResult) -> String {
    let Some(failure) = &test.failure else { return format!("ok      {}: {}", test.path, test.name) };
    let (error, output) =
        (failure.rendered.lines().map(|line| ("", line)), test.output.lines().map(|line| ("| ", line)));
    let details: String = error.chain(output).map(|(mark, line)| format!("\n    {mark}{line}")).collect();
    format!("FAILED  {}: {}{details}", test.path, test.name)
}

pub fn test_json(test: &TestResult) -> Value {
    let failure = test.failure.as_ref().map(|it| {
        let place = (!it.path.is_empty()).then(|| json!({"path": it.path, "line": it.line, "column": it.column}));
        json!({"kind": it.kind, "message": it.message, "place": place, "trace": it.trace})
    });
    json!({
        "path": test.path,
        "name": test.name,
        "passed": test.failure.is_none(),
        "failure": failure,
        "output": test.output,
        "seconds": test.processor_microseconds as f64 / 1e6,
        "cached": test.cached,
    })
}
