//! Tells why a function stayed bytecode, and why machine code left for the interpreter, from what both have noted.

use super::chart::Watched;
use super::exits::Compiled;
use super::ir::ExitId;
use super::profile::{Profile, Subject};
use crate::bytecode::Op;
use crate::runtime::{Function, Runtime};
use crate::value::{Tag, Tags};

/// What the native tier made of a function. Where threads differ, the greater is told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    /// It did not run often enough.
    Cold,
    /// All of it, or some of its loops.
    Compiled,
    /// Another engine was chosen, or there is no native tier for the processor.
    Disabled,
    /// Each of these holds its limit.
    TooManyRegisters(u32),
    TooManyParameters(u32),
    LoopsTooDeep(usize),
    OutOfRoom {
        bytes: usize,
    },
    TooLarge,
    TooChangeable,
    /// Cranelift or the system refused.
    Failed,
}

/// Why machine code left for the interpreter.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    Error,
    /// It came to code that had not run when it was compiled.
    NewPath,
    /// The parameter, counted from 1, has had these types.
    Argument(u32, Vec<&'static str>),
    /// A variable has had these types when a loop began.
    Variable(Vec<&'static str>),
    /// What is read or computed has had these types.
    Types(Vec<&'static str>),
    /// Structures with other fields, or instances of other Types.
    Shapes,
    /// Other Funcs are called.
    Callees,
    /// A value had to be copied to be changed, or an Array stored in another way.
    Copy,
    /// A number of another type or in an unusual range.
    Number,
    /// What was checked before a loop did not hold.
    Loop,
    /// A missing key, text that is not ASCII, a replaced method and the like.
    Unusual,
}

impl Fate {
    pub(crate) fn of(runtime: &Runtime, function: &Function) -> Fate {
        match function.profile.get() {
            _ if !runtime.native.is_enabled() => Fate::Disabled,
            Some(profile) => profile.fate.get(),
            None => Fate::Cold,
        }
    }
}

impl Compiled {
    /// The exits that have been taken, but for the usual end of a loop: each one's function, offset, cause and count.
    pub fn departures(&self) -> Vec<(&'static Function, u32, Cause, u64)> {
        let mut all = Vec::new();
        for (id, exit) in self.chart.iter().flat_map(|chart| chart.exits.iter()) {
            let [plain, raised] = exit.counts.each_ref().map(std::cell::Cell::get);
            let causes = [(plain > 0).then(|| self.cause(id, exit)).flatten(), (raised > 0).then_some(Cause::Error)];
            let (function, offset) = (exit.profile.function, exit.profile.offset(exit.line) as u32);
            let counted = causes.into_iter().zip([plain, raised]);
            all.extend(counted.filter_map(|(cause, count)| Some((function, offset, cause?, count))));
        }
        all
    }

    fn cause(&self, id: ExitId, watched: &Watched) -> Option<Cause> {
        let (exit, &Watched { profile, line, is_guard, had_never_run, is_outside, .. }) = (&self.exits[id], watched);
        let has_raised = profile.runtime.caches.has_raised(profile.function, profile.offset(line + 1) - 1);
        match exit.blame.as_ref().map(|blame| blame.subject) {
            _ if self.snapshots[exit.snapshot].frames.is_empty() => self.refusal().filter(|_| is_guard),
            Some(Subject::Loop(_)) => Some(Cause::Loop),
            _ if is_outside || !(is_guard || had_never_run) => None,
            _ if has_raised => Some(Cause::Error),
            _ if had_never_run => Some(Cause::NewPath),
            _ => Some(surprise(profile, line)),
        }
    }

    /// Why the code would not start.
    fn refusal(&self) -> Option<Cause> {
        let live = self.profile.live[self.profile.lines_of(self.start).start];
        let tags = self.start.tags.borrow();
        let mut varying = (0..).zip(tags.iter()).skip(1).filter(|(register, _)| live.has(*register));
        let (register, names) = varying.find_map(|(register, tags)| Some((register, several(*tags)?)))?;
        Some(if self.start.of_loop.is_some() { Cause::Variable(names) } else { Cause::Argument(register, names) })
    }
}

/// What an instruction has met that it had not met before.
fn surprise(profile: &Profile, line: usize) -> Cause {
    let (instruction, site) = (profile.instruction(line), profile.site(line));
    let has_cases = site.is_irregular() || profile.runtime.caches.cases(site).len() > 1;
    match several(site.results.get()).or_else(|| several(site.operands())) {
        _ if has_cases && instruction.op == Op::Call => Cause::Callees,
        _ if has_cases => Cause::Shapes,
        Some(names) => Cause::Types(names),
        None if site.has_copied() => Cause::Copy,
        None if instruction.binary().is_some() || instruction.op == Op::Negate => Cause::Number,
        None => Cause::Unusual,
    }
}

/// The names of the types, if there is more than one.
fn several(tags: Tags) -> Option<Vec<&'static str>> {
    let name = |tag| match tag {
        Tag::Unset => "left out",
        Tag::Bools => "Array of Bools",
        Tag::Ints => "Array of Ints",
        Tag::Floats => "Array of Floats",
        Tag::Mixed => "Array of other values",
        Tag::Closure => "Func that captures variables",
        Tag::Opaque => "Date, Time, Decimal or Set",
        _ => Tag::type_name(tag),
    };
    (tags.count() > 1).then(|| tags.iter().map(name).collect())
}
