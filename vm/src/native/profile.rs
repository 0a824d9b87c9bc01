//! What the native tier knows of one function: its flow, where it can be entered, and which guesses have failed.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::rc::Rc;

use foldhash::HashMap;

use super::causes::Fate;
use super::exits::Compiled;
use super::services;
use crate::bytecode::flow::{Listing, Registers};
use crate::bytecode::{Instruction, Operand};
use crate::interpreter::Site;
use crate::runtime::{Function, Runtime};
use crate::value::Tags;

/// A function with more parameters, or deeper loops, stays bytecode.
const MAX_PARAMETERS: u32 = 32;
const MAX_LOOP_DEPTH: usize = 12;

pub struct Profile {
    /// What machine code calls: the function's own, or else the way into the interpreter.
    pub direct_entry: Cell<usize>,
    /// What Rust calls. It is the same, unless the sampler must hear of the entry.
    pub entry: Cell<usize>,
    pub runtime: &'static Runtime,
    pub function: &'static Function,
    pub listing: Listing,
    /// By line.
    pub live: Vec<Registers>,
    /// In order of their first lines.
    pub loops: Vec<Loop>,
    /// The parameters whose references a native caller hands over. It only lends the others.
    pub taken: Registers,
    pub is_translatable: bool,
    /// The function's start, and then that of each loop.
    pub starts: Vec<Start>,
    pub has_code: Cell<bool>,
    pub fate: Cell<Fate>,
    /// The visits to loops before the latest call.
    past_passes: Cell<usize>,
    cautions: RefCell<HashMap<Subject, Caution>>,
}

pub struct Loop {
    pub first: usize,
    pub last: usize,
    pub written: Registers,
    /// Read or written.
    pub touched: Registers,
}

/// A way into machine code.
#[derive(Default)]
pub struct Start {
    /// An index into the loops, unless this is the function's own start.
    pub of_loop: Option<usize>,
    pub visits: Cell<usize>,
    /// What each register has held there.
    pub tags: RefCell<Vec<Tags>>,
    pub code: RefCell<Option<Rc<Compiled>>>,
    /// Set while it is being compiled, and for good once it cannot be.
    pub is_settled: Cell<bool>,
    pub compilations: Cell<u32>,
}

/// What assumptions are made of, by its line.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Subject {
    Instruction(usize),
    /// What is checked before a loop, in the hope that the loop would check it anyway.
    Loop(usize),
}

impl Subject {
    pub fn line(self) -> usize {
        let (Subject::Instruction(line) | Subject::Loop(line)) = self;
        line
    }
}

/// How much is assumed of a subject. It only ever rises, so compiling again comes to an end.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub enum Caution {
    /// Also what is usual but was not observed: a dividend is not negative, text is ASCII, a field keeps its type.
    #[default]
    Hopeful,
    /// What the interpreter observed.
    Observed,
    /// Nothing: the shared operation is called.
    General,
}

impl Profile {
    pub fn of(runtime: &'static Runtime, function: &'static Function) -> &'static Profile {
        function.profile.get_or_init(|| Box::new(Profile::new(runtime, function)))
    }

    fn new(runtime: &'static Runtime, function: &'static Function) -> Profile {
        let (code, mut listing) = (&function.code, Listing::default());
        let mut fate = Fate::Cold;
        if code.signature.parameters > MAX_PARAMETERS {
            fate = Fate::TooManyParameters(MAX_PARAMETERS);
        } else if code.registers > Registers::TRACKED {
            fate = Fate::TooManyRegisters(Registers::TRACKED);
        } else {
            listing = Listing::decode(code);
        }
        let (loops, live) = (find_loops(&listing), listing.liveness(code.signature.in_out));
        if !listing.calls_from_the_top(&live, code.registers) {
            fate = Fate::Failed;
        }
        let (changed, mut taken) = (uses(&listing, 0..listing.lines.len()).0, in_outs(function));
        (1..=code.signature.parameters).for_each(|register| taken.set(register, changed.has(register)));
        let indexes = (0..loops.as_ref().map_or(0, Vec::len)).map(Some);
        let interpret: services::Entry =
            if runtime.sampler.get().is_some() { services::interpret_sampled } else { services::interpret };
        Profile {
            fate: Cell::new(if loops.is_some() { fate } else { Fate::LoopsTooDeep(MAX_LOOP_DEPTH) }),
            direct_entry: Cell::new(interpret as usize),
            entry: Cell::new(services::interpret as *const () as usize),
            runtime,
            function,
            live,
            is_translatable: loops.is_some() && fate == Fate::Cold,
            starts: [None].into_iter().chain(indexes).map(|of_loop| Start { of_loop, ..Start::default() }).collect(),
            loops: loops.unwrap_or_default(),
            listing,
            taken,
            has_code: Cell::new(false),
            past_passes: Cell::new(0),
            cautions: RefCell::default(),
        }
    }

    pub fn instruction(&self, line: usize) -> Instruction {
        self.listing.lines[line].instruction
    }

    /// Where a line starts in the bytecode. One past the last line gives its end.
    pub fn offset(&self, line: usize) -> usize {
        self.listing.lines.get(line).map_or(self.function.code.bytes.len(), |line| line.origin as usize)
    }

    /// The lines that the code for a start covers.
    pub fn lines_of(&self, start: &Start) -> Range<usize> {
        start.of_loop.map_or(0..self.listing.lines.len(), |index| self.loops[index].first..self.loops[index].last + 1)
    }

    /// Gives the calls and loop steps that code for the start would have served. Each call takes over those of the
    /// loops, so a short loop is compiled once, with its function.
    pub fn count_visit(&self, start: &Start) -> usize {
        start.visits.update(|count| count + 1);
        if start.of_loop.is_some() {
            return start.visits.get();
        }
        self.past_passes.update(|count| count + self.starts[1..].iter().map(|it| it.visits.take()).sum::<usize>());
        start.visits.get() + self.past_passes.get()
    }

    pub fn loop_at(&self, line: usize) -> Option<&Loop> {
        self.loops.binary_search_by_key(&line, |it| it.first).ok().map(|index| &self.loops[index])
    }

    pub fn start_at(&self, offset: usize) -> Option<&Start> {
        self.loops.binary_search_by_key(&offset, |it| self.offset(it.first)).ok().map(|index| &self.starts[index + 1])
    }

    /// The registers that are needed if a line raises an error.
    pub fn live_on_error(&self, line: usize) -> Registers {
        self.listing.lines[line].handler.map_or_else(|| in_outs(self.function), |handler| self.live[handler as usize])
    }

    /// The feedback of a line. Arithmetic and jumps have some only if they have been slow.
    pub fn site(&self, line: usize) -> &'static Site {
        match self.instruction(line).operand(Operand::Site) {
            Some(index) => &self.function.sites[index as usize],
            None => self.runtime.caches.extra_site(self.end_of(line)),
        }
    }

    /// How often a conditional jump has found its test false and true.
    pub fn branch_counts(&self, line: usize) -> [u32; 2] {
        self.runtime.stack.branches.counts(self.end_of(line))
    }

    fn end_of(&self, line: usize) -> *const u8 {
        self.function.code.bytes[self.offset(line + 1)..].as_ptr()
    }

    pub fn note_fate(&self, fate: Fate) {
        self.fate.update(|known| known.max(fate));
    }

    pub fn caution(&self, subject: Subject) -> Caution {
        self.cautions.borrow().get(&subject).copied().unwrap_or_default()
    }

    /// Notes that code failed which was made with the given caution.
    pub fn distrust(&self, subject: Subject, failed: Caution) {
        let next = if failed == Caution::Hopeful { Caution::Observed } else { Caution::General };
        if self.caution(subject) < next {
            self.cautions.borrow_mut().insert(subject, next);
        }
    }
}

pub fn in_outs(function: &Function) -> Registers {
    Registers::of_parameters(function.signature.in_out)
}

/// The registers that some lines write, and those that they touch at all.
fn uses(listing: &Listing, lines: Range<usize>) -> (Registers, Registers) {
    let (mut written, mut touched) = <(Registers, Registers)>::default();
    for line in &listing.lines[lines] {
        line.instruction.for_each_register(|register, _, is_written| {
            written.set(register, is_written);
            touched.set(register, true);
        });
    }
    (written, touched)
}

/// The loops, if they nest and are entered only at their tops, as the compiler's always are.
fn find_loops(listing: &Listing) -> Option<Vec<Loop>> {
    let jumps = || {
        listing.lines.iter().enumerate().filter_map(|(from, line)| Some((from, line.instruction.target()? as usize)))
    };
    let lasts: std::collections::BTreeMap<usize, usize> =
        jumps().filter(|(from, to)| to <= from).map(|(from, to)| (to, from)).collect();
    // By line, the first line of the innermost loop that can only be entered above it.
    let (mut enclosing, mut open) = (Vec::new(), Vec::<(usize, usize)>::new());
    for line in 0..listing.lines.len() {
        open.retain(|(_, last)| *last >= line);
        enclosing.push(open.last().copied());
        if let Some(&last) = lasts.get(&line) {
            if open.len() == MAX_LOOP_DEPTH || open.last().is_some_and(|(_, outer)| *outer < last) {
                return None;
            }
            open.push((line, last));
        }
    }
    let is_orderly =
        |(from, to): (usize, usize)| enclosing[to].is_none_or(|(first, last)| (first..=last).contains(&from));
    let describe = |(first, last): (usize, usize)| {
        let (written, touched) = uses(listing, first..last + 1);
        Loop { first, last, written, touched }
    };
    jumps().all(is_orderly).then(|| lasts.into_iter().map(describe).collect())
}
