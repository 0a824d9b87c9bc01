//! Profiles scripts for the tests. They work until they have had some processor time, however busy the machine is.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use argot_profiler::Profile;
use argot_vm::sampler::{Frame, thread_time};
use argot_vm::{Data, Engine, Options, ScriptPath, Sources, Vm};

/// Enough for 30 samples on a kernel with the longest tick.
const WORK: Duration = Duration::from_millis(300);

pub fn options(engine: Engine) -> Options {
    Options { engine, threads: Some(2), ..Options::default() }
}

/// A VM for the script `main`, in which `Host("More")` says whether to go on.
pub fn vm(source: &str, options: Options) -> (Vm, ScriptPath) {
    let main = ScriptPath::parse("main").unwrap();
    let scripts = Sources::link(&main, |_| Some(source.to_owned())).unwrap();
    let (mut vm, started) = (Vm::new(Arc::new(scripts), options).unwrap(), thread_time());
    vm.set_output(Box::new(std::io::sink()));
    vm.register("More", move |_| Ok(Data::Bool(thread_time() - started < WORK)));
    (vm, main)
}

pub fn profile(source: &str, options: Options) -> Profile {
    let (mut vm, main) = vm(source, options);
    Profile::of_run(&mut vm, &main).unwrap()
}

/// As `profile`, of a run that must succeed, with the default engine.
pub fn native(source: &str) -> Profile {
    let profile = profile(source, options(Engine::Native));
    assert_eq!(profile.outcome, Ok(()));
    profile
}

/// The share of the time that was spent with these calls on the stack, as in `main body:7 Inner:2`, and no others.
pub fn share(profile: &Profile, wanted: &str) -> f64 {
    let matching = profile.recording.stacks.iter().filter(|(stack, _)| text(profile, stack) == wanted);
    matching.map(|(_, weight)| weight.time).sum::<Duration>().div_duration_f64(profile.time())
}

pub fn stacks(profile: &Profile) -> BTreeSet<String> {
    profile.recording.stacks.keys().map(|stack| text(profile, stack)).collect()
}

fn text(profile: &Profile, stack: &[Frame]) -> String {
    let call = |frame: &Frame| format!("{}:{}", profile.function(frame.function).name, frame.line);
    stack.iter().map(call).collect::<Vec<_>>().join(" ")
}
