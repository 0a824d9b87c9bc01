//! The native tier: it compiles hot functions and hot loops to machine code. This module decides what and when.
//!
//! | Part | Does |
//! | --- | --- |
//! | `translate` | turns bytecode and feedback into a graph, with inlining, and decides every count of references |
//! | `passes` | removes repeated loads and needless checks |
//! | `backend` | runs the passes and Cranelift on another thread |
//! | `exits` | returns to the interpreter |
//! | `services` | what machine code calls |
//! | `chart`, `causes` | what the sampler needs: the lines behind machine code, and why it was left or never made |
//!
//! Compiling must pay in a short run too. So larger code has to run more first, a loop is compiled by itself only if
//! a single call stays long in it, and nothing new is translated while the backend is busy.
//!
//! Code whose guards fail stays in use, since it is still right, until a more general version replaces it. Each version
//! must fail twice as often as the last to be replaced.

mod backend;
mod causes;
mod chart;
mod exits;
mod ir;
mod passes;
mod profile;
mod services;
mod translate;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;
use std::io::Write;
use std::rc::Rc;

use self::backend::{Backend, Job};
pub use self::causes::{Cause, Fate};
pub use self::exits::Compiled;
pub use self::profile::Profile;
use self::profile::Start;
use crate::interpreter::Window;
use crate::limits::MAX_CODE_BYTES;
use crate::runtime::{Function, Outcome, Runtime};
use crate::value::{Tags, Value};
use crate::{Engine, Options, Statistics};

/// Calls and loop steps before a function is profiled, and between polls of one that will not be compiled.
const WARM_HEAT: i32 = 400;
/// How often the tags of registers are then sampled at a start, at least, before it is compiled.
const MIN_VISITS: usize = 60;
/// The calls and loop steps that it must also have seen for each of its instructions.
const WORK_PER_LINE: usize = 6;
/// Failed guards before the first version of some code is replaced.
const PATIENCE: u32 = 12;
const MAX_COMPILATIONS: u32 = 24;

pub struct Tier {
    pub first_heat: i32,
    is_enabled: bool,
    is_eager: bool,
    /// The state of the generator that fails guards at random, if they are to fail.
    dice: Option<Cell<u64>>,
    backend: OnceCell<Option<Backend>>,
    /// What the backend has been given, in order.
    queue: RefCell<VecDeque<Rc<Compiled>>>,
    /// Replaced code, which may still be running.
    retired: RefCell<Vec<Rc<Compiled>>>,
    code_bytes: Cell<usize>,
    statistics: Cell<Statistics>,
    log: RefCell<Option<Box<dyn Write>>>,
}

/// Runs a call whose frame has been pushed, if its function has machine code.
#[inline]
pub fn at_call(runtime: &Runtime, window: Window) -> Option<Outcome> {
    let code = runtime.native.visit(runtime, window, |profile| profile.starts.first());
    code.map_or_else(|| runtime.signals.poll().err().map(Err), |(_, profile, _)| Some(run(profile, window)))
}

/// Runs the loop at which the top frame resumes, if it has machine code. That may push frames.
#[allow(unsafe_code)]
pub fn at_loop(runtime: &Runtime, window: Window, header: *const u8) -> Outcome<()> {
    runtime.signals.poll()?;
    let found = runtime.native.visit(runtime, window, |profile| profile.start_at(window.offset(header)));
    let Some((address, profile, Start { of_loop: Some(index), .. })) = found else { return Ok(()) };
    // A forgotten reference would make a change in the loop copy its value.
    let dead = profile.loops[*index].written - profile.live[profile.loops[*index].first];
    (0..window.function.code.registers)
        .filter(|it| dead.has(*it))
        .for_each(|register| drop(window.at(register).take()));
    // SAFETY: this is the code for the loop, and the frame is at its top.
    unsafe { services::enter(address, window.registers, profile).into_outcome(runtime) }.map(drop)
}

/// Calls a function's machine code without a frame, if it has some. The contract is that of [`Runtime::call`].
#[inline(always)]
pub fn call(runtime: &Runtime, function: &'static Function, arguments: &mut [Value]) -> Option<Outcome> {
    let profile = compiled(function, arguments.len()).filter(|_| function.code.captures == 0 && has_room(runtime))?;
    // The place before the arguments is read only for a closure.
    Some(run(profile, Window { function, registers: arguments.as_mut_ptr().wrapping_sub(1) }))
}

/// The profile of a function that has machine code, if it is given all of its arguments.
#[inline(always)]
fn compiled(function: &'static Function, count: usize) -> Option<&'static Profile> {
    let profile = function.profile.get().filter(|_| count == function.signature.parameters as usize)?;
    (profile.entry.get() != services::interpret as *const () as usize).then_some(profile)
}

/// Whether the interpreter's stack could take the frames of any exit.
#[inline(always)]
fn has_room(runtime: &Runtime) -> bool {
    runtime.stack.has_room(translate::MAX_FRAMES + 1, translate::MAX_REGISTERS)
}

#[allow(unsafe_code)]
#[inline(always)]
fn run(profile: &'static Profile, window: Window) -> Outcome {
    // SAFETY: this is the function's code, and the registers are those that it expects.
    unsafe {
        let code = std::mem::transmute::<usize, services::Entry>(profile.entry.get());
        code(window.registers, profile).into_outcome(profile.runtime)
    }
}

/// Notes the tags of the registers that code for a start would read.
fn sample(profile: &Profile, start: &Start, window: Window) {
    let code = &profile.function.code;
    let mut tags = start.tags.borrow_mut();
    tags.resize(
        if start.of_loop.is_some() { code.registers } else { code.signature.parameters + 1 } as usize,
        Tags::NONE,
    );
    // A native caller gives no callee, but for a closure.
    let first = u32::from(code.captures == 0);
    tags.iter_mut()
        .zip(0..)
        .skip(first as usize)
        .for_each(|(tags, register)| *tags |= Value::tag(window.get(register)).set());
}

impl Tier {
    pub fn new(options: &Options) -> Tier {
        // Elsewhere the calling convention returns a value in memory, or new code needs the caches flushed.
        let is_enabled = options.engine == Engine::Native && cfg!(all(unix, target_arch = "x86_64"));
        let is_eager = is_enabled && options.stress.compile_at_once;
        Tier {
            first_heat: if is_eager { 1 } else { WARM_HEAT },
            is_enabled,
            is_eager,
            dice: options.stress.fail_guards_seed.map(Cell::new),
            backend: OnceCell::new(),
            queue: RefCell::default(),
            retired: RefCell::default(),
            code_bytes: Cell::new(0),
            statistics: Cell::default(),
            log: RefCell::default(),
        }
    }

    pub fn is_enabled(&self) -> bool {
        self.is_enabled
    }

    /// Frees replaced code. No script may be running.
    pub fn rest(&self) {
        for code in self.retired.take() {
            self.code_bytes.update(|total| total - code.bytes());
        }
    }

    pub fn set_log(&self, log: Box<dyn Write>) {
        self.log.replace(Some(log));
    }

    pub fn statistics(&self) -> Statistics {
        self.statistics.get()
    }

    /// Counts an arrival at a start, and gives its code if that can run now.
    #[inline]
    fn visit(
        &self,
        runtime: &Runtime,
        window: Window,
        find: impl FnOnce(&'static Profile) -> Option<&'static Start>,
    ) -> Option<(usize, &'static Profile, &'static Start)> {
        let heat = &window.function.heat;
        heat.set(WARM_HEAT);
        let profile =
            self.is_enabled.then(|| Profile::of(runtime.pinned(), window.function)).filter(|it| it.is_translatable)?;
        let start = find(profile)?;
        let is_counting = start.code.borrow().is_none() && self.warm(profile, start, window);
        if is_counting || profile.has_code.get() {
            heat.set(0);
        }
        let address = start.code.borrow().as_ref()?.address();
        has_room(runtime).then_some((address, profile, start))
    }

    /// Brings a start without code nearer to having some, and says whether its next visit should be counted too.
    #[inline(never)]
    fn warm(&self, profile: &'static Profile, start: &'static Start, window: Window) -> bool {
        if start.is_settled.get() {
            self.collect(false);
            return false;
        }
        sample(profile, start, window);
        let work = profile.count_visit(start);
        let is_due = start.visits.get() >= MIN_VISITS && work >= WORK_PER_LINE * profile.lines_of(start).len();
        if !is_due && !self.is_eager {
            return true;
        }
        self.collect(false);
        // The first to come back when the backend is free is likely the hottest, and what has gone cold never comes.
        if self.queue.borrow().is_empty() {
            self.compile(profile, start);
        }
        false
    }

    fn compile(&self, profile: &'static Profile, start: &'static Start) {
        start.is_settled.set(true);
        start.compilations.update(|count| count + 1);
        if self.code_bytes.get() >= MAX_CODE_BYTES {
            return profile.note_fate(Fate::OutOfRoom { bytes: MAX_CODE_BYTES });
        } else if start.compilations.get() > MAX_COMPILATIONS {
            return profile.note_fate(Fate::TooChangeable);
        }
        let Some(backend) = self.backend.get_or_init(Backend::start) else { return profile.note_fate(Fate::Failed) };
        let Some((graph, code)) = translate::translate(profile, start) else {
            profile.note_fate(Fate::TooLarge);
            return self.write_log(|| format!("{} is too large to compile\n", describe(profile, start)));
        };
        let (code, wants_text) = (Rc::new(code), self.log.borrow().is_some());
        let leave = [exits::leave as *const () as usize, Rc::as_ptr(&code) as usize];
        let last_call = profile.runtime.sampler.get().map(|sampler| sampler.chain.last_call.as_ptr() as usize);
        if backend.submit(Job { graph, leave, last_call, wants_text }) {
            self.queue.borrow_mut().push_back(code);
            self.collect(self.is_eager || wants_text);
        }
    }

    /// Installs the code that the backend has finished.
    fn collect(&self, waits: bool) {
        let mut queue = self.queue.borrow_mut();
        while let Some(product) = queue.front().and_then(|_| self.backend.get()?.as_ref()?.next(waits))
            && let Some(code) = queue.pop_front()
        {
            let (profile, start) = (code.profile, code.start);
            match product.code {
                Ok((pages, map)) => {
                    _ = code.pages.set(pages);
                    code.chart.as_ref().inspect(|chart| _ = chart.map.set(map));
                }
                Err(why) => {
                    profile.note_fate(Fate::Failed);
                    self.write_log(|| format!("{} cannot be compiled: {why}\n", describe(profile, start)));
                    continue;
                }
            }
            self.write_log(|| format!("{}\n{}\n", describe(profile, start), product.text));
            self.code_bytes.update(|total| total + code.bytes());
            self.statistics.update(|it| Statistics { compiled: it.compiled + 1, ..it });
            let sampler = profile.runtime.sampler.get().filter(|_| code.chart.is_some());
            sampler.inspect(|sampler| sampler.add_code(&code));
            if start.of_loop.is_none() {
                profile.direct_entry.set(code.address());
                profile.entry.set(sampler.map_or(code.address(), |_| services::enter_sampled as *const () as usize));
            }
            profile.note_fate(Fate::Compiled);
            profile.has_code.set(true);
            start.is_settled.set(false);
            self.retired.borrow_mut().extend(start.code.replace(Some(code)));
        }
    }

    /// Counts an exit, and compiles again if guards have failed often enough.
    fn note_exit(&self, code: &Compiled, id: ir::ExitId) {
        let (exit, start) = (&code.exits[id], code.start);
        if exit.blame.is_none() && !code.snapshots[exit.snapshot].frames.is_empty() {
            return;
        }
        self.statistics.update(|it| Statistics { exits: it.exits + 1, ..it });
        exit.count.update(|count| count.saturating_add(1));
        code.failures.update(|count| count.saturating_add(1));
        if exit.count.get() == 1 {
            let place =
                || exit.blame.as_ref().map_or("its start".to_owned(), |it| place(it.profile, it.subject.line()));
            self.write_log(|| format!("{} takes {id}, at {}\n", describe(code.profile, start), place()));
        }
        self.collect(false);
        let patience = if self.is_eager { 1 } else { PATIENCE } << start.compilations.get();
        if code.failures.get() >= patience && code.is_current() && !start.is_settled.get() {
            code.learn_from_failures();
            self.compile(code.profile, start);
        }
    }

    /// True once in so many times, if guards are to fail at random.
    fn roll(&self, odds: u64) -> bool {
        self.dice.as_ref().is_some_and(|dice| {
            dice.update(|state| state.wrapping_add(1));
            xxhash_rust::xxh3::xxh3_64(&dice.get().to_le_bytes()).is_multiple_of(odds)
        })
    }

    fn write_log(&self, text: impl FnOnce() -> String) {
        if let Some(log) = &mut *self.log.borrow_mut() {
            let _ = log.write_all(text().as_bytes());
        }
    }
}

fn describe(profile: &Profile, start: &Start) -> String {
    match start.of_loop {
        Some(index) => format!("the loop in {}", place(profile, profile.loops[index].first)),
        None => place(profile, 0),
    }
}

fn place(profile: &Profile, line: usize) -> String {
    let function = profile.function;
    let (name, span) = profile.runtime.caches.place(function, profile.offset(line));
    format!("{name} ({}:{}:{})", function.script_path(), span.line, span.column)
}
