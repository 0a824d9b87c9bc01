//! One sampled run.

use std::io;
use std::time::{Duration, Instant, SystemTime};

use argot_vm::sampler::{FunctionId, Recording, SampledFunction};
use argot_vm::{RunError, ScriptPath, Vm};

pub struct Profile {
    pub recording: Recording,
    pub started: SystemTime,
    /// By the clock, so with the waits that no sample covers.
    pub elapsed: Duration,
    /// A run that fails, or is interrupted, is profiled as far as it got.
    pub outcome: Result<(), RunError>,
}

impl Profile {
    /// Runs the main body of a script, in a VM that has run nothing yet.
    pub fn of_run(vm: &mut Vm, script: &ScriptPath) -> io::Result<Profile> {
        vm.start_sampling()?;
        let (started, clock) = (SystemTime::now(), Instant::now());
        let (outcome, elapsed) = (vm.run(script), clock.elapsed());
        Ok(Profile { recording: vm.finish_sampling(), started, elapsed, outcome })
    }

    /// The processor time of all samples, on all threads.
    pub fn time(&self) -> Duration {
        self.recording.stacks.values().map(|weight| weight.time).sum()
    }

    pub fn samples(&self) -> u64 {
        self.recording.stacks.values().map(|weight| weight.samples).sum()
    }

    pub fn function(&self, id: FunctionId) -> &SampledFunction {
        &self.recording.functions[id.0 as usize]
    }

    /// A function's name and place, as in `Price (risk/eod:12)`. Few functions share one.
    pub fn title(&self, id: FunctionId) -> String {
        let SampledFunction { name, script, line, .. } = self.function(id);
        format!("{name} ({script}:{line})")
    }
}
