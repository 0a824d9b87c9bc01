//! Runs one program in every mode, and compares what a user could see.

use std::cell::RefCell;
use std::io::{self, Write};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use argot_vm::{Engine, Options, RunError, ScriptPath, Scripts, Sources, Statistics, Stress, Vm, live_values};

/// A generated program takes milliseconds, but shrinking can take away what made it stop.
const REFERENCE_TIME_LIMIT: Duration = Duration::from_secs(5);
/// The program is known to end by then, so this only has to tell a hang from waiting on the compiler on a busy machine.
pub const TIME_LIMIT: Duration = Duration::from_secs(120);
const MEMORY_LIMIT_BYTES: usize = 256 << 20;

/// One way to run a program.
#[derive(Clone, Copy, Debug)]
pub struct Mode {
    pub engine: Engine,
    pub compile_at_once: bool,
    pub fail_guards_seed: Option<u64>,
}

/// All that a run showed, and what it left behind.
#[derive(Debug)]
pub struct Outcome {
    pub output: String,
    pub error: Option<RunError>,
    pub leaked_values: usize,
    pub statistics: Statistics,
}

#[derive(Debug)]
pub enum Verdict {
    /// Every mode gave this outcome. Its statistics are their total.
    Agreed(Outcome),
    /// The program does not compile, or met a limit that may differ between engines.
    Skipped(String),
    Disagreed(String),
}

/// An output that can still be read after it has been given to a VM.
#[derive(Clone, Default)]
pub struct Captured(Rc<RefCell<Vec<u8>>>);

/// The script at which a program starts.
pub fn entry() -> ScriptPath {
    ScriptPath::parse("main").expect("the entry's name is a valid path")
}

/// Compiles the scripts of a program, or gives its rendered errors.
pub fn link(program: &str) -> Result<Arc<Sources>, String> {
    let mut parts = program.split("\n//// ");
    let main = parts.next().map(|source| ("main", source));
    let scripts: Vec<_> = main.into_iter().chain(parts.filter_map(|part| part.split_once('\n'))).collect();
    let read = |path: &ScriptPath| scripts.iter().find(|script| script.0 == path.key()).map(|script| script.1.into());
    Sources::link(&entry(), read).map(Arc::new)
}

/// Holds every mode to the outcome of the tree-walker. The seed picks the guards that fail.
pub fn compare(program: &str, seed: u64) -> Verdict {
    let scripts = match link(program) {
        Ok(scripts) => scripts,
        Err(errors) => return Verdict::Skipped(errors),
    };
    let run = |mode: Mode, limit| {
        let options =
            Options { time_limit: Some(limit), memory_limit_bytes: Some(MEMORY_LIMIT_BYTES), ..mode.options() };
        Outcome::of(scripts.clone(), &entry(), options)
    };
    let [reference, others @ ..] = Mode::all(seed);
    let mut expected = run(reference, REFERENCE_TIME_LIMIT);
    if expected.leaked_values != 0 {
        return Verdict::Disagreed(format!("{reference:?} leaked {} values", expected.leaked_values));
    }
    if let Some(error) = expected.error.as_ref().filter(|error| ["Time", "Memory", "Depth"].contains(&&*error.kind)) {
        return Verdict::Skipped(error.to_string());
    }
    for mode in others {
        let outcome = run(mode, TIME_LIMIT);
        expected.statistics.compiled += outcome.statistics.compiled;
        expected.statistics.exits += outcome.statistics.exits;
        if let Some(difference) = outcome.difference_from(&expected) {
            return Verdict::Disagreed(format!("{mode:?} differs from the tree-walker: {difference}"));
        }
    }
    Verdict::Agreed(expected)
}

impl Mode {
    /// The three engines, the reference first, and then the native tier under each mix of its stress switches.
    pub fn all(seed: u64) -> [Mode; 6] {
        let plain = |engine| Mode { engine, compile_at_once: false, fail_guards_seed: None };
        let native = plain(Engine::Native);
        [
            plain(Engine::Tree),
            plain(Engine::Bytecode),
            native,
            Mode { compile_at_once: true, ..native },
            Mode { fail_guards_seed: Some(seed), ..native },
            Mode { compile_at_once: true, fail_guards_seed: Some(seed), ..native },
        ]
    }

    pub fn options(self) -> Options {
        let stress = Stress { compile_at_once: self.compile_at_once, fail_guards_seed: self.fail_guards_seed };
        Options { engine: self.engine, stress, threads: Some(3), ..Options::default() }
    }
}

impl Outcome {
    /// Runs a script's main body on a new VM, and drops the VM.
    pub fn of(scripts: Arc<dyn Scripts>, script: &ScriptPath, options: Options) -> Outcome {
        let (values_before, output) = (live_values(), Captured::default());
        let mut statistics = Statistics::default();
        let result = Vm::new(scripts, options).and_then(|mut vm| {
            vm.set_output(Box::new(output.clone()));
            let result = vm.run(script);
            statistics = vm.statistics();
            result
        });
        let leaked_values = live_values().abs_diff(values_before);
        Outcome { output: output.text(), error: result.err(), leaked_values, statistics }
    }

    /// Describes the first thing in which this differs from what was expected.
    pub fn difference_from(&self, expected: &Outcome) -> Option<String> {
        let (error, expected_error) = (format!("{:?}", self.error), format!("{:?}", expected.error));
        if let Some(difference) = self.output_difference_from(&expected.output) {
            Some(format!("{difference}\n     error: {error}"))
        } else if error != expected_error {
            Some(format!("the error\n  expected: {expected_error}\n       got: {error}"))
        } else {
            (self.leaked_values != expected.leaked_values).then(|| format!("{} values leaked", self.leaked_values))
        }
    }

    /// Describes the first line of output that is not as expected.
    pub fn output_difference_from(&self, expected: &str) -> Option<String> {
        if self.output == expected {
            return None;
        }
        let (wanted, got) = (expected.split_inclusive('\n'), self.output.split_inclusive('\n'));
        let same = wanted.clone().zip(got.clone()).take_while(|(a, b)| a == b).count();
        let [wanted, got] = [wanted, got].map(|mut lines| lines.nth(same).unwrap_or("(the end)").trim_end());
        Some(format!("line {} of the output\n  expected: {wanted}\n       got: {got}", same + 1))
    }
}

impl Captured {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.0.borrow()).into_owned()
    }
}

impl Write for Captured {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.borrow_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
