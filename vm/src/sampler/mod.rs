//! The sampler: a timer interrupts the running thread wherever it is, and the handler notes the script's whole stack.
//!
//! Nothing waits for a safe point, so code without loops or calls gets its share. A sampled VM compiles and inlines what
//! any other does. It differs in three stores: the interpreter notes each instruction, machine code notes its stack
//! pointer before it calls Rust, and each entry into either is added to a chain.
//!
//! | Part | Does |
//! | --- | --- |
//! | `timer` | raises the signal |
//! | `chain` | holds those notes |
//! | `walk` | reads the stack |
//! | `log` | keeps samples, without allocating |
//! | `recording` | names them, and joins those of all threads |
#![allow(unsafe_code)]

mod chain;
mod log;
mod recording;
mod timer;
mod walk;

use std::cell::{Cell, RefCell, UnsafeCell};
use std::io;
use std::rc::Rc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize, compiler_fence};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;

use self::chain::Chain;
use self::log::Log;
use self::recording::Recorder;
pub use self::recording::{Departure, Frame, FunctionId, Recording, SampledFunction, Tier, Weight};
use self::timer::Timer;
pub use self::timer::thread_time;
use self::walk::{Registers, SpotKey};
use crate::Vm;
use crate::native::Compiled;
pub use crate::native::{Cause, Fate};
use crate::runtime::Runtime;

/// One thread's part of a recording.
pub(crate) struct Sampler {
    timer: Cell<Option<Timer>>,
    pub chain: Chain,
    /// Set while `state` is in use. A signal that comes then takes no sample.
    is_busy: AtomicBool,
    state: UnsafeCell<State>,
    /// The stacks from which `Parallel Transform` has been called, with their numbers.
    callers: RefCell<HashMap<Vec<SpotKey>, usize>>,
    pub session: Arc<Session>,
}

/// What the signal's handler uses.
struct State {
    log: Log,
    /// In order of address. Replaced code stays, since its exits are to be reported.
    codes: Vec<Rc<Compiled>>,
}

/// What a VM shares with the threads of its `Parallel Transform`.
#[derive(Default)]
pub(crate) struct Session {
    /// The number of the stack for which those threads are working.
    caller: AtomicUsize,
    recorder: Mutex<Recorder>,
}

impl Vm {
    /// Samples this VM's scripts by processor time, from before its first run. This takes over the signal `SIGPROF`.
    /// A thread can sample one VM at a time, and the tree-walker is not sampled.
    pub fn start_sampling(&mut self) -> io::Result<()> {
        start(self.runtime(), Arc::default())
    }

    /// Ends the sampling, also after a run that failed.
    pub fn finish_sampling(&mut self) -> Recording {
        let runtime = self.runtime();
        runtime.parallel.dismiss();
        finish(runtime);
        runtime.sampler.get().map(|sampler| sampler.session.recorder().take()).unwrap_or_default()
    }
}

pub(crate) fn start(runtime: &Runtime, session: Arc<Session>) -> io::Result<()> {
    let sampler = Box::new(Sampler {
        timer: Cell::new(None),
        chain: Chain::default(),
        is_busy: AtomicBool::new(false),
        state: UnsafeCell::new(State { log: Log::new(thread_time()), codes: Vec::new() }),
        callers: RefCell::default(),
        session,
    });
    runtime.sampler.set(sampler).map_err(|_| io::Error::other("a VM can be sampled only once"))?;
    let timer = Timer::start(runtime)?;
    runtime.sampler.get().inspect(|sampler| sampler.timer.set(Some(timer)));
    Ok(())
}

/// Stops this thread's timer, and adds what it has seen to the session.
pub(crate) fn finish(runtime: &Runtime) {
    let Some(sampler) = runtime.sampler.get().filter(|sampler| sampler.timer.take().is_some()) else { return };
    sampler.with_state(|state| sampler.session.recorder().add_thread(runtime, &state.log, &state.codes));
}

/// Takes one sample. This runs in the signal's handler, so it neither allocates nor locks.
fn sample(runtime: &Runtime, registers: Registers) {
    let Some(sampler) = runtime.sampler.get() else { return };
    sampler.with_state(|State { log, codes }| {
        let caller = sampler.session.caller.load(Relaxed);
        log.tick(thread_time(), caller, |spots| walk::walk(runtime, &sampler.chain, codes, registers, spots));
    });
}

impl Sampler {
    pub fn add_code(&self, code: &Rc<Compiled>) {
        self.with_state(|State { codes, .. }| {
            codes.insert(codes.partition_point(|other| other.address() < code.address()), code.clone());
        });
    }

    /// Has the samples of other threads charged to the present stack of this one.
    pub fn lend_stack(&self, runtime: &Runtime) {
        let mut spots = Vec::new();
        self.with_state(|state| walk::walk(runtime, &self.chain, &state.codes, Registers::default(), &mut spots));
        let (mut callers, key) = (self.callers.borrow_mut(), spots.iter().map(|spot| spot.key()).collect());
        let number = callers.entry(key).or_insert_with(|| self.session.recorder().add_caller(runtime, &spots));
        self.session.caller.store(*number, Relaxed);
    }

    fn with_state(&self, work: impl FnOnce(&mut State)) {
        if !self.is_busy.swap(true, Relaxed) {
            compiler_fence(SeqCst);
            // SAFETY: only this thread and its signal's handler come here, and the flag keeps the second out.
            work(unsafe { &mut *self.state.get() });
            compiler_fence(SeqCst);
            self.is_busy.store(false, Relaxed);
        }
    }
}

impl Session {
    fn recorder(&self) -> MutexGuard<'_, Recorder> {
        self.recorder.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
