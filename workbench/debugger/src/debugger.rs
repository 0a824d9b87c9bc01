//! One run under the debugger, as any thread can steer it.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use argot_vm::{Interrupter, Options, RunError, ScriptPath, Scripts, Vm};
use parking_lot::{Mutex, MutexGuard};

use crate::engine::Engine;
use crate::limits::{EVALUATION_POLL, EVALUATION_TIME};
use crate::sources::Sources;
use crate::{Breakpoint, BreakpointId, Error, Front, Place, Source};

/// Clones steer the same run.
#[derive(Clone)]
pub struct Debugger(pub(crate) Arc<Shared>);

/// Which errors stop the script where they are raised.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Errors {
    pub uncaught: bool,
    pub caught: bool,
}

pub(crate) struct Shared {
    sources: Arc<Sources>,
    wishes: Mutex<Wishes>,
    /// Whether the wishes have changed since the engine looked. It is all that the engine reads of them at each line.
    pub has_news: AtomicBool,
}

#[derive(Default)]
pub(crate) struct Wishes {
    pub breakpoints: Vec<Breakpoint>,
    pub errors: Errors,
    pub pause: bool,
    pub end: bool,
    pub has_stopped: bool,
    /// The uncaught error at which the user ended the run.
    pub ended_at: Option<RunError>,
    pub evaluation_time: Duration,
    /// Set while text is being evaluated.
    pub deadline: Option<Instant>,
    last_id: u32,
    interrupter: Option<Interrupter>,
}

impl Debugger {
    pub fn new(scripts: Arc<dyn Scripts>) -> Debugger {
        let errors = Errors { uncaught: true, caught: false };
        let wishes = Mutex::new(Wishes { errors, evaluation_time: EVALUATION_TIME, ..Wishes::default() });
        Debugger(Arc::new(Shared { sources: Sources::new(scripts).into(), wishes, has_news: true.into() }))
    }

    /// The VM to run the script in. Without a front, nothing stops, and the script runs at its usual speed.
    pub fn vm(&self, options: Options, front: Option<Box<dyn Front>>) -> Result<Vm, RunError> {
        let mut vm = Vm::new(self.0.sources.clone(), options)?;
        self.wishes().interrupter = Some(vm.interrupter());
        if let Some(front) = front {
            vm.watch(Box::new(Engine::new(self.clone(), front)));
            let shared = Arc::downgrade(&self.0);
            thread::spawn(move || guard_evaluations(&shared));
        }
        Ok(vm)
    }

    /// Runs a script's main body, or one of its tests. That the user ends the run is no error.
    pub fn run(&self, vm: &mut Vm, script: &ScriptPath, test: Option<&str>) -> Result<(), RunError> {
        let result = match test {
            Some(name) => vm.test(script, name),
            None => vm.run(script),
        };
        let mut wishes = self.wishes();
        match result {
            Err(error) if wishes.end && error.kind == "Interrupted" => wishes.ended_at.take().map_or(Ok(()), Err),
            result => result,
        }
    }

    /// The text that a script of the program runs from.
    pub fn source(&self, key: &str) -> Result<Arc<Source>, Error> {
        Ok(self.0.sources.get(key)?)
    }

    /// The script need not have been used yet. The breakpoint moves to a line on which a statement starts.
    pub fn add_breakpoint(&self, place: &Place, condition: Option<&str>) -> Result<Breakpoint, Error> {
        let source = self.source(place.script.key())?;
        let line = source.stopping_line(&place.position)?;
        let (script, path) = (place.script.clone(), source.path.clone());
        let condition = condition.map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned);
        Ok(self.change(|wishes| {
            wishes.last_id += 1;
            let breakpoint = Breakpoint { id: BreakpointId(wishes.last_id), script, path, line, condition };
            wishes.breakpoints.push(breakpoint.clone());
            breakpoint
        }))
    }

    /// Gives the number of those that went.
    pub fn remove_breakpoints(&self, goes: impl Fn(BreakpointId) -> bool) -> usize {
        self.change(|wishes| wishes.breakpoints.extract_if(.., |breakpoint| goes(breakpoint.id)).count())
    }

    pub fn breakpoints(&self) -> Vec<Breakpoint> {
        self.wishes().breakpoints.clone()
    }

    pub fn stop_at(&self, errors: Errors) {
        self.change(|wishes| wishes.errors = errors);
    }

    pub fn set_evaluation_time(&self, time: Duration) {
        self.wishes().evaluation_time = time;
    }

    /// Stops the script at its next line, which before the run is its first. It also ends an evaluation.
    pub fn pause(&self) {
        self.change(|wishes| wishes.pause = true);
    }

    /// Ends the run, also while it waits in a built-in.
    pub fn end(&self) {
        self.change(|wishes| {
            wishes.end = true;
            wishes.interrupter.iter().for_each(Interrupter::interrupt);
        });
    }

    pub fn has_stopped(&self) -> bool {
        self.wishes().has_stopped
    }

    /// Whether the user has ended the run.
    pub fn was_ended(&self) -> bool {
        self.wishes().end
    }

    pub(crate) fn wishes(&self) -> MutexGuard<'_, Wishes> {
        self.0.wishes.lock()
    }

    pub(crate) fn change<T>(&self, change: impl FnOnce(&mut Wishes) -> T) -> T {
        let mut wishes = self.wishes();
        self.0.has_news.store(true, SeqCst);
        change(&mut wishes)
    }
}

/// Polls, so that a condition in a hot loop wakes no thread. It holds the lock as it interrupts, so the signal cannot
/// come after the evaluation, and hit the script.
fn guard_evaluations(shared: &Weak<Shared>) {
    while let Some(debugger) = shared.upgrade().map(Debugger) {
        let wishes = debugger.wishes();
        if wishes.deadline.is_some_and(|deadline| wishes.pause || wishes.end || deadline <= Instant::now()) {
            wishes.interrupter.iter().for_each(Interrupter::interrupt);
        }
        drop(wishes);
        drop(debugger);
        thread::sleep(EVALUATION_POLL);
    }
}
