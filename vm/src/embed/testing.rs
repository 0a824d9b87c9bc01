//! Runs one test, in a VM of its own, so that no test sees what another did with `Set Method`.
//!
//! Its time is the processor's and not the clock's, so a busy machine makes it slower but cannot make it fail. That is
//! the time of the whole process, which therefore runs one test after another.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io::{self, Write};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use super::{Options, RunError, Scripts, Vm};
use crate::ScriptPath;
use crate::limits::{MAX_TEST_OUTPUT_BYTES, MAX_TEST_TEXT_BYTES, TEST_MEMORY_BYTES, TEST_TIME};
use crate::runtime::{Fault, Kind, Outcome, Runtime, Watchdog};
use crate::watch::Watcher;

/// What one test may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TestLimits {
    pub processor_time: Duration,
    pub memory_bytes: usize,
}

#[derive(Clone, Debug)]
pub struct TestOutcome {
    /// Nothing if the test passed.
    pub failure: Option<RunError>,
    /// The end of what it printed.
    pub output: String,
    pub processor_time: Duration,
    /// Whether it called `Clock`, which alone can make the same code end in another way.
    pub read_clock: bool,
}

impl Default for TestLimits {
    fn default() -> TestLimits {
        TestLimits { processor_time: TEST_TIME, memory_bytes: TEST_MEMORY_BYTES }
    }
}

/// A test fails if it raises an error or gives `False`. An `Err` is the host's trouble, and says nothing of the test.
pub fn run_test(
    scripts: Arc<dyn Scripts>,
    script: &ScriptPath,
    name: &str,
    limits: TestLimits,
) -> Result<TestOutcome, RunError> {
    run_test_with(scripts, script, name, limits, None)
}

/// The same, under a watcher if there is one.
pub fn run_test_with(
    scripts: Arc<dyn Scripts>,
    script: &ScriptPath,
    name: &str,
    limits: TestLimits,
    watcher: Option<Box<dyn Watcher>>,
) -> Result<TestOutcome, RunError> {
    // More threads would only use more of the processor's time, and of a confined process's address space.
    let options = Options { memory_limit_bytes: Some(limits.memory_bytes), threads: Some(1), ..Options::default() };
    let mut vm = Vm::new(scripts, options)?;
    watcher.into_iter().for_each(|watcher| vm.watch(watcher));
    let (output, started) = (Tail::default(), processor_time());
    vm.set_output(Box::new(output.clone()));
    let failure = vm.enter(|runtime| {
        let spent = move || processor_time() - started;
        let _watchdog = Watchdog::start(runtime.signals.clone(), limits.processor_time, spent)?;
        failure_of(runtime, script, name)
    })?;
    Ok(TestOutcome {
        failure: failure.map(|fault| shortened(fault.into_error())),
        output: output.text(),
        processor_time: processor_time() - started,
        read_clock: vm.runtime.started.get().is_some(),
    })
}

impl Vm {
    /// Runs a test under this VM's own limits, as a debugger does. An `Err` is why it failed.
    pub fn test(&mut self, script: &ScriptPath, name: &str) -> Result<(), RunError> {
        self.enter(|runtime| failure_of(runtime, script, name)?.map_or(Ok(()), Err))
    }
}

fn failure_of(runtime: &Runtime, script: &ScriptPath, name: &str) -> Outcome<Option<Fault>> {
    let test = runtime.script(script.key())?.definition(name)?;
    match test.definition_value(runtime).and_then(|test| runtime.call(&test, &mut [], 0)) {
        Ok(value) if value.as_bool() == Some(false) => Ok(Some(Fault::new(Kind::Assert, "the test gave False"))),
        Err(fault) if fault.is_of_loading() => Err(fault),
        result => Ok(result.err()),
    }
}

/// What this process has used so far.
pub fn processor_time() -> Duration {
    read_clock(libc::CLOCK_PROCESS_CPUTIME_ID)
}

#[allow(unsafe_code)]
pub(crate) fn read_clock(clock: libc::clockid_t) -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call writes only to `time`.
    unsafe { libc::clock_gettime(clock, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// A script can throw any text in any part of an error.
fn shortened(mut error: RunError) -> RunError {
    let calls = error.trace.iter_mut().map(|call| (call, MAX_TEST_TEXT_BYTES / 8));
    let others = [&mut error.kind, &mut error.message, &mut error.script].map(|text| (text, MAX_TEST_TEXT_BYTES));
    for (text, limit) in calls.chain(others).filter(|(text, limit)| text.len() > *limit) {
        *text = format!("{} ...", &text[..text.floor_char_boundary(limit)]);
    }
    error
}

/// The last bytes that were written, and how many were written in all.
#[derive(Clone, Default)]
struct Tail(Rc<RefCell<(VecDeque<u8>, usize)>>);

impl Tail {
    fn text(&self) -> String {
        let (kept, total) = &mut *self.0.borrow_mut();
        // The cut may have fallen inside a character.
        let text: String = kept.make_contiguous().utf8_chunks().map(|chunk| chunk.valid()).collect();
        match *total - text.len() {
            0 => text,
            dropped => format!("... {dropped} bytes, and then:\n{text}"),
        }
    }
}

impl Write for Tail {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (kept, total) = &mut *self.0.borrow_mut();
        kept.extend(&bytes[bytes.len().saturating_sub(MAX_TEST_OUTPUT_BYTES)..]);
        kept.drain(..kept.len().saturating_sub(MAX_TEST_OUTPUT_BYTES));
        *total += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
