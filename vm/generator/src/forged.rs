//! Runs a unit of any origin under tight limits. Whatever it holds, it must end, and leave no value behind.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use argot_vm::{LoadError, Options, RunError, Script, Scripts, Statistics, Unit, Vm, live_values};

use crate::{Mode, entry};

const MEMORY_LIMIT_BYTES: usize = 16 << 20;
/// Under stress, a second run compiles the main body, and a third meets what has replaced that.
const RUNS: usize = 3;

/// Gives one unit for every key, so its links lead to itself.
struct Everywhere(Unit);

/// Gives the error of the last run, if it had one. It panics if values leak.
pub fn run_forged(unit: Unit, mode: Mode, time_limit: Duration) -> (Option<RunError>, Statistics) {
    let values_before = live_values();
    let options =
        Options { time_limit: Some(time_limit), memory_limit_bytes: Some(MEMORY_LIMIT_BYTES), ..mode.options() };
    let mut vm = Vm::new(Arc::new(Everywhere(unit)), options).expect("there is room for a VM");
    vm.set_output(Box::new(io::sink()));
    let mut error = None;
    for _ in 0..if mode.compile_at_once { RUNS } else { 1 } {
        error = vm.run(&entry()).err();
        if error.as_ref().is_some_and(|error| error.kind == "Time") {
            break;
        }
    }
    let statistics = vm.statistics();
    drop(vm);
    assert_eq!(live_values(), values_before, "values leaked");
    (error, statistics)
}

impl Scripts for Everywhere {
    fn find(&self, key: &str) -> Result<Script, LoadError> {
        Ok(Script { path: key.into(), unit: self.0.clone() })
    }

    fn source(&self, _: &str) -> Result<String, LoadError> {
        Err(LoadError("a forged unit has no source".into()))
    }
}
