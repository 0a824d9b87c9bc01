//! Holds the debugger to the real run. Stepping all the way and looking at everything changes no output and no error.

use std::cell::Cell;
use std::fs;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use argot_debugger::limits::BRIEF_BYTES;
use argot_debugger::{Debugger, Errors, Front, Halt, Place, Position, Reason, Resume, Scope};
use argot_generator::{Captured, Outcome, entry, generate, link};
use argot_vm::{Options, ScriptPath, Scripts, Sources, live_values};

const SEEDS: u64 = 20;
/// Past this many stops of one script, it still steps, but looks only now and then.
const CLOSE_STOPS: u64 = 150;

struct Inquisitive(Rc<Cell<u64>>);

impl Front for Inquisitive {
    fn halted(&mut self, halt: &Halt<'_, '_>) -> Resume {
        self.0.update(|stops| stops + 1);
        if self.0.get() < CLOSE_STOPS || self.0.get().is_multiple_of(10_007) {
            check_line(halt);
            (0..halt.depth().min(3)).for_each(|frame| look(halt, frame));
        }
        Resume::StepIn
    }
}

/// Wherever a step stops, a breakpoint can be set.
fn check_line(halt: &Halt<'_, '_>) {
    if halt.reason == Reason::Step && halt.returned().is_none() {
        let call = halt.call(0).unwrap();
        let place = Place { script: ScriptPath::parse(call.key).unwrap(), position: Position::Line(call.line) };
        assert_eq!(halt.debugger.add_breakpoint(&place, None).unwrap().line, call.line, "{call:?}");
        halt.debugger.remove_breakpoints(|_| true);
    }
}

/// A variable, and each entry of it, is what its expression gives.
fn look(halt: &Halt<'_, '_>, frame: usize) {
    let scopes = [Scope::Local, Scope::Captured, Scope::Script].into_iter();
    let variables = scopes.flat_map(|scope| halt.variables(frame, scope).into_iter().rev().take(2));
    for variable in variables.filter(|variable| !variable.type_name().is_empty()) {
        for shown in variable.entries(0, 1).into_iter().chain([variable]) {
            match shown.expression.as_ref().map(|expression| halt.evaluate(frame, expression)) {
                Some(Ok(value)) => assert_eq!(value.text(BRIEF_BYTES), shown.text(BRIEF_BYTES), "{}", shown.name),
                Some(Err(error)) => assert!(error.to_string().contains("`Const` cannot read"), "{error}"),
                None => {}
            }
        }
    }
}

/// The number of stops.
fn compare(name: &str, scripts: Arc<dyn Scripts>, script: &ScriptPath) -> u64 {
    let expected = Outcome::of(scripts.clone(), script, Options::default());
    let (debugger, stops, output, values) = (Debugger::new(scripts), Rc::default(), Captured::default(), live_values());
    let mut vm = debugger.vm(Options::default(), Some(Box::new(Inquisitive(Rc::clone(&stops))))).unwrap();
    vm.set_output(Box::new(output.clone()));
    debugger.stop_at(Errors { uncaught: true, caught: true });
    debugger.pause();
    let (error, statistics) = (debugger.run(&mut vm, script, None).err(), vm.statistics());
    drop(vm);
    let outcome = Outcome { output: output.text(), error, leaked_values: live_values().abs_diff(values), statistics };
    assert_eq!(outcome.difference_from(&expected), None, "{name}");
    stops.get()
}

#[test]
fn every_conformance_script_runs_as_it_does_without_the_debugger() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../vm/tests/conformance");
    let read = |path: &ScriptPath| fs::read_to_string(folder.join(format!("{}.argot", path.key()))).ok();
    let mut compared = 0;
    for file in fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().file_name()) {
        let Some(name) = file.to_str().unwrap().strip_suffix(".argot") else { continue };
        let script = ScriptPath::parse(name).unwrap();
        match Sources::link(&script, read) {
            Ok(scripts) => compared += u32::from(compare(name, Arc::new(scripts), &script) > 0),
            Err(errors) => assert!(folder.join(format!("{name}.err")).exists(), "{errors}"),
        }
    }
    assert!(compared > 50, "only {compared} scripts stopped");
}

#[test]
fn generated_programs_run_as_they_do_without_the_debugger() {
    for seed in 0..SEEDS {
        assert!(compare(&format!("seed {seed}"), link(&generate(seed)).unwrap(), &entry()) > 0);
    }
}
