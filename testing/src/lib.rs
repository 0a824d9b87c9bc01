//! Runs the tests of scripts. `argot test` calls [`run`] itself. A server starts a [`Sandbox`], whose child process
//! calls it after giving up files and the network.

mod child;
mod confine;
mod limits;
mod sandbox;
mod wire;

use std::sync::Arc;

use argot_proto::v1::{TestFailure, TestResult};
pub use argot_vm::TestLimits;
use argot_vm::{RunError, ScriptPath, Scripts};
pub use child::serve_sandbox;
pub use sandbox::{Child, Sandbox};

/// A test that came to an end.
#[derive(Debug)]
pub struct Ran {
    pub result: TestResult,
    /// Whether the code alone decided the result. A failure at a limit or by the clock may be the machine's doing.
    pub is_conclusive: bool,
}

/// Runs one test in this process. An error is the host's trouble, and says nothing of the test.
pub fn run(scripts: Arc<dyn Scripts>, script: &ScriptPath, name: &str, limits: TestLimits) -> Result<Ran, RunError> {
    let outcome = argot_vm::run_test(scripts, script, name, limits)?;
    let is_doubtful = |error: &RunError| outcome.read_clock || matches!(&error.kind[..], "Time" | "Memory");
    Ok(Ran {
        is_conclusive: !outcome.failure.as_ref().is_some_and(is_doubtful),
        result: TestResult {
            failure: outcome.failure.map(failure),
            output: outcome.output,
            processor_microseconds: outcome.processor_time.as_micros() as u64,
            ..TestResult::default()
        },
    }
    .named(script, name))
}

impl Ran {
    fn named(mut self, script: &ScriptPath, name: &str) -> Ran {
        self.result.path = script.to_string();
        self.result.name = name[..name.floor_char_boundary(limits::MAX_NAME_BYTES)].to_owned();
        self
    }
}

fn failure(error: RunError) -> TestFailure {
    let rendered = error.to_string();
    let RunError { kind, message, script, line, column, trace } = error;
    TestFailure { kind, message, path: script, line, column, trace, rendered }
}
