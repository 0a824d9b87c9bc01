//! What an embedder sees: a [`Vm`], its options, the scripts it runs and the data that crosses to it.

mod data;
mod opaque;
mod prompt;
mod scripts;
mod testing;

use std::fmt;
use std::io::{BufWriter, IsTerminal, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::str::FromStr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use argot_syntax::ast::FuncId;
use argot_syntax::names::{fold, tidy};
use corosensei::stack::{DefaultStack, Stack};

pub use self::data::{Data, Instance};
pub use self::opaque::{HostMethod, HostType, Opaque};
pub use self::prompt::{Entered, EvaluationError};
pub use self::scripts::{LoadError, Script, Scripts, Sources};
pub(crate) use self::testing::read_clock;
pub use self::testing::{TestLimits, TestOutcome, processor_time, run_test, run_test_with};
use crate::graph::{self, GraphNode};
use crate::host::Capability;
use crate::limits::{STACK_BYTES, STACK_RESERVE_BYTES};
use crate::runtime::{Fault, Kind, Outcome, Runtime, Watchdog};
use crate::value::{Value, heap};
use crate::watch::{Observer, Watcher};
use crate::{Interrupter, ScriptPath, escape_controls};

/// Runs scripts. It belongs to one thread, while the [`Scripts`] that it runs can be shared by many.
pub struct Vm {
    runtime: Box<Runtime>,
    /// Scripts run on a stack of their own, so the depth that they reach does not depend on the thread's.
    stack: DefaultStack,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Engine {
    /// The reference, which walks the syntax tree.
    Tree,
    Bytecode,
    /// Bytecode, with hot code compiled to machine code where the processor is supported.
    #[default]
    Native,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub engine: Engine,
    /// What `Arguments()` gives.
    pub arguments: Vec<String>,
    /// For the values of all VMs on this thread. The default is half of what the process can have.
    pub memory_limit_bytes: Option<usize>,
    /// For each run or call.
    pub time_limit: Option<Duration>,
    /// How many threads `Parallel Transform` may use. The default is one for each core.
    pub threads: Option<usize>,
    pub stress: Stress,
}

/// Switches that drive the native tier down its rare paths, for tests.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stress {
    /// Compiles after a few executions, and waits for the result.
    pub compile_at_once: bool,
    /// Makes guards fail at random.
    pub fail_guards_seed: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Statistics {
    /// Functions and loops that were compiled to machine code.
    pub compiled: u64,
    /// Failed guards, each of which left machine code for the interpreter.
    pub exits: u64,
    /// Runs of remembered methods.
    pub computed: u64,
    /// Items of `Parallel Transform` whose results came from other threads.
    pub parallel_items: u64,
}

/// An error that no `Catch` handled.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RunError {
    pub kind: String,
    pub message: String,
    /// Empty when the error arose outside any script.
    pub script: String,
    pub line: u32,
    pub column: u32,
    /// The calls that the error left, innermost first.
    pub trace: Vec<String>,
}

impl Vm {
    pub fn new(scripts: Arc<dyn Scripts>, options: Options) -> Result<Vm, RunError> {
        let stack = DefaultStack::new(STACK_BYTES)
            .map_err(|why| Fault::new(Kind::Memory, format!("cannot reserve a stack: {why}")).into_error())?;
        Ok(Vm { runtime: Runtime::new(scripts, options).map_err(Fault::into_error)?, stack })
    }

    /// Sends what scripts print somewhere other than standard output. It is flushed when each run or call ends.
    pub fn set_output(&mut self, output: Box<dyn Write>) {
        self.runtime.output.replace(output);
    }

    /// Lets scripts call `function` as `Host("Name", ...)`. An `Err` is raised in the script, with the kind `Error`.
    /// A panic ends the run, with the kind `Host`.
    pub fn register(&mut self, name: &str, function: impl Fn(&[Data]) -> Result<Data, String> + 'static) {
        self.runtime.host_functions.borrow_mut().insert(host_key(name), Box::new(function));
    }

    /// Lets scripts use a [capability](crate::host), as in `vm.grant::<dyn Files>(Rc::new(MyFiles))`.
    pub fn grant<C: Capability + ?Sized>(&mut self, service: Rc<C>) {
        self.runtime.grants.add(service);
    }

    /// Has scripts run from their source, on this thread alone, and tell `watcher` how they go. It is called before the
    /// first run.
    pub fn watch(&mut self, watcher: Box<dyn Watcher>) {
        (self.runtime.options.engine, self.runtime.options.threads) = (Engine::Tree, Some(1));
        self.runtime.observer = Some(Box::new(Observer::new(watcher)));
    }

    /// Runs the main body of a script.
    pub fn run(&mut self, script: &ScriptPath) -> Result<(), RunError> {
        self.enter(|runtime| {
            let main = runtime.script(script.key())?.function(FuncId::MAIN)?;
            runtime.call(&Value::function(main), &mut [], 0).map(drop)
        })
    }

    /// Calls a public definition of a script.
    pub fn call(&mut self, script: &ScriptPath, definition: &str, arguments: &[Data]) -> Result<Data, RunError> {
        self.enter(|runtime| {
            let callee = runtime.script(script.key())?.definition(&tidy(definition))?.definition_value(runtime)?;
            let mut arguments = arguments.iter().map(|data| data.import(runtime)).collect::<Outcome<Vec<_>>>()?;
            Data::export(runtime, &runtime.call(&callee, &mut arguments, 0)?)
        })
    }

    pub fn interrupter(&self) -> Interrupter {
        Interrupter(self.runtime.signals.clone())
    }

    pub fn statistics(&self) -> Statistics {
        let (computed, parallel_items) = (self.runtime.graph.computed(), self.runtime.parallel.items_done.get());
        Statistics { computed, parallel_items, ..self.runtime.native.statistics() }
    }

    /// The fields of all objects, and the calls of their methods so far.
    pub fn graph(&mut self) -> Result<Vec<GraphNode>, RunError> {
        self.enter(|runtime| Ok(graph::picture(runtime)))
    }

    /// From now on, writes the native tier's IR to `log` each time it compiles, and a line for each failed guard.
    pub fn log_native(&mut self, log: Box<dyn Write>) {
        self.runtime.native.set_log(log);
    }

    pub(crate) fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    pub(crate) fn enter<T>(&mut self, body: impl FnOnce(&Runtime) -> Outcome<T>) -> Result<T, RunError> {
        let runtime = &*self.runtime;
        let (signals, options) = (&runtime.signals, &runtime.options);
        signals.arm(self.stack.limit().get() + STACK_RESERVE_BYTES);
        let watched = || {
            let watch = |limit| {
                let started = Instant::now();
                Watchdog::start(signals.clone(), limit, move || started.elapsed())
            };
            let _watchdog = options.time_limit.map(watch).transpose()?;
            let result = body(runtime);
            let flushed = runtime.output.borrow_mut().flush();
            result.and_then(|value| Ok(flushed.map(|()| value)?))
        };
        let result =
            corosensei::on_stack(&mut self.stack, || heap::with_limit(options.memory_limit_bytes, signals, watched));
        signals.disarm();
        runtime.native.rest();
        runtime.graph.rest();
        result.map_err(Fault::into_error)
    }
}

pub fn standard_output() -> Box<dyn Write> {
    let output = std::io::stdout();
    if output.is_terminal() { Box::new(output) } else { Box::new(BufWriter::with_capacity(32 << 10, output)) }
}

/// Host functions are named as everything else is, whatever the case and spacing.
pub fn host_key(name: &str) -> String {
    fold(&tidy(name))
}

/// Runs the embedder's code. A panic cannot unwind through machine code, so it ends the run as an error.
fn contain_panic<T>(name: &str, code: impl FnOnce() -> T) -> Outcome<T> {
    catch_unwind(AssertUnwindSafe(code))
        .map_err(|_| Fault::new(Kind::Host, format!("the host function `{name}` panicked")))
}

/// Runs a function or method of the embedder, and takes its result into the VM.
pub fn call_host(runtime: &Runtime, name: &str, code: impl FnOnce() -> Result<Data, String>) -> Outcome {
    contain_panic(name, code)?.map_err(|message| Fault::new(Kind::Error, message))?.import(runtime)
}

impl Engine {
    const NAMES: [(Engine, &str); 3] =
        [(Engine::Tree, "tree"), (Engine::Bytecode, "bytecode"), (Engine::Native, "native")];
}

impl FromStr for Engine {
    type Err = String;

    fn from_str(text: &str) -> Result<Engine, String> {
        let found = Engine::NAMES.iter().find(|(_, name)| name.eq_ignore_ascii_case(text));
        found.map(|(engine, _)| *engine).ok_or_else(|| "the engines are tree, bytecode and native".to_owned())
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(Engine::NAMES[*self as usize].1)
    }
}

impl fmt::Display for RunError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let RunError { kind, message, script, line, column, trace } = self;
        let place = if script.is_empty() { String::new() } else { format!("{script}:{line}:{column}: ") };
        let calls: String =
            trace.iter().flat_map(|call| [if call.starts_with('.') { "\n  " } else { "\n  in " }, call]).collect();
        f.write_str(&escape_controls(&format!("{place}{kind}: {message}{calls}")))
    }
}

impl std::error::Error for RunError {}
