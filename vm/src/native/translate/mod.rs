//! Translates bytecode to a graph, by running it over symbolic values.
//!
//! The state is the interpreter's own register file, so an inlined call is one more frame in it, and any point can be
//! handed back to the interpreter. Types enter through guards where values come from memory or from calls, as the
//! feedback suggests, and flow on from there. Code that has never run is not translated at all.
//!
//! Each instruction first checks and then changes, because a failed guard runs the instruction again.

mod builtins;
mod calls;
mod changes;
mod emit;
mod general;
mod graph;
mod guards;
mod heap;
mod inline;
mod loops;
mod merge;
mod numbers;
mod operators;
mod origins;
mod places;
mod reads;
mod registers;
mod symbolic;

use std::collections::BTreeMap;
use std::ops::Range;

use argot_syntax::ast::BuiltinId;
use foldhash::HashMap;

use self::registers::Reg;
use self::symbolic::{EVERY, Real};
pub use self::symbolic::{Hold, Layout, Symbolic};
use super::exits::{Compiled, Destination};
use super::ir::{self, BlockId, Class, End, Graph, Id, OriginId, Repr, SnapshotId};
use super::profile::{self, Caution, Profile, Start, Subject};
use crate::bytecode::flow::Registers;
use crate::bytecode::{Op, Operand};
use crate::interpreter::{Case, Site};
use crate::runtime::Runtime;
use crate::value::shape::Name;
use crate::value::{Tag, Tags, Value};

/// The frames and registers that one piece of code may hand to the interpreter.
pub const MAX_FRAMES: usize = 10;
pub const MAX_REGISTERS: usize = 640;
/// Translation gives up beyond these, attempts that were thrown away included.
const MAX_NODES: usize = 100_000;
const MAX_SAVED_REGISTERS: usize = 100_000;

struct Translator {
    runtime: &'static Runtime,
    graph: Graph,
    code: Compiled,
    /// The path that is being followed.
    block: BlockId,
    state: State,
    /// Outermost first.
    frames: Vec<Frame>,
    loops: loops::Loops,
    inlined_lines: usize,
    virtuals: u32,
    saved_registers: usize,
    /// The values behind constant payloads.
    constants: HashMap<Id, Value>,
    /// The codes of Strings that are known to be one ASCII character.
    characters: HashMap<Id, Id>,
    /// The Maps and keys that have been looked up, with the result if it is a phi.
    looked_up: HashMap<(Id, Id), Option<Id>>,
    field_classes: HashMap<(usize, usize), Class>,
    /// By a frame's path and line.
    origins: HashMap<(u64, usize), OriginId>,
}

#[derive(Clone, Default)]
struct State {
    registers: Vec<Symbolic>,
    /// A snapshot since which nothing has had an effect, so that guards can share it.
    checkpoint: Option<SnapshotId>,
}

/// A path that waits to be followed. Its block is still open.
#[derive(Clone)]
struct Edge {
    block: BlockId,
    state: State,
}

struct Frame {
    profile: &'static Profile,
    base: Reg,
    result: Destination,
    /// Tells this inlining of the function from others.
    path: u64,
    at: Position,
    pending: BTreeMap<usize, Vec<Edge>>,
    /// Paths on which the current instruction is to be translated again, with more known.
    retries: Vec<Edge>,
    /// Paths that have returned, with the result in the hand.
    returns: Vec<Edge>,
}

/// The instruction that a frame is at. The chain of a place counts as one.
#[derive(Clone, Copy, Default)]
struct Position {
    first: usize,
    line: usize,
    last: usize,
    /// The registers that matter during it.
    needed: Registers,
    /// Those whose present values still matter after it.
    kept: Registers,
}

/// The path has ended, or has been queued.
struct Stop;

type Step<T = ()> = Result<T, Stop>;

pub fn translate(profile: &'static Profile, start: &'static Start) -> Option<(Graph, Compiled)> {
    let (mut graph, runtime) = (Graph::default(), profile.runtime);
    let (exits, snapshots, pages, failures) = Default::default();
    let (state, loops, constants, characters, looked_up, field_classes, origins) = Default::default();
    let chart = runtime.sampler.get().map(|_| Box::default());
    let mut this = Translator {
        block: graph.blocks.push(Default::default()),
        code: Compiled { profile, start, exits, snapshots, pages, failures, chart },
        frames: Vec::new(),
        inlined_lines: 0,
        virtuals: 0,
        saved_registers: 0,
        runtime,
        graph,
        state,
        loops,
        constants,
        characters,
        looked_up,
        field_classes,
        origins,
    };
    let lines = profile.lines_of(start);
    this.push_frame(profile, Reg::FIRST, Destination { register: None, site: profile.site(0) }, lines.start);
    if this.enter().is_ok() {
        this.go_to(lines.start);
    }
    this.walk(lines);
    // What is left has gone out of the loop.
    for (line, edges) in std::mem::take(&mut this.frame_mut().pending) {
        this.merge(edges, line);
        this.move_to(line);
        this.leave(false);
    }
    (!this.is_too_large()).then_some((this.graph, this.code))
}

impl Translator {
    /// The loop that is being compiled, unless it is a whole function.
    fn root_loop(&self) -> Option<&'static profile::Loop> {
        self.code.start.of_loop.map(|index| &self.code.profile.loops[index])
    }

    fn is_too_large(&self) -> bool {
        self.graph.nodes.len() > MAX_NODES || self.saved_registers > MAX_SAVED_REGISTERS
    }

    /// Loads the registers that the code is entered with, and takes the references of those that it may change.
    fn enter(&mut self) -> Step {
        let (profile, sampled) = (self.code.profile, self.code.start.tags.borrow().clone());
        let (live, arguments) = (self.frame().at.needed, self.emit(ir::Op::Arguments, &[], Repr::Word));
        let (read, taken) = match self.root_loop() {
            Some(it) => (live & it.touched, live & it.written),
            None => (live, profile.taken),
        };
        self.state.checkpoint = Some(self.refusal());
        let (limit, exit) = (self.address(self.runtime.signals.stack_limit.as_ptr()), self.exit(false));
        self.emit(ir::Op::CheckStack(exit), &[limit], Repr::Nothing);
        let slot = |register| heap::Slot::of_argument(arguments, register);
        for (register, tags) in
            sampled.iter().enumerate().filter(|(it, _)| read.has(*it as u32) || taken.has(*it as u32))
        {
            let real = if register == 0 && tags.is_empty() {
                self.constant(&Value::function(profile.function))
            } else {
                let hold = if taken.has(register as u32) { Hold::Owned } else { Hold::Free };
                self.load_slot(slot(register), guards::worth_guarding(*tags), hold)?
            };
            self.state.registers[Reg::FIRST.plus(register).0] = real.into();
        }
        for register in 0..sampled.len() {
            if self.get(Reg::FIRST.plus(register)).owns_any() {
                let unset = self.word(Tag::Unset as i64);
                self.store_tag(slot(register), unset);
            }
        }
        self.state.checkpoint = None;
        Ok(())
    }

    /// Follows the waiting paths of the top frame through some lines, in order.
    fn walk(&mut self, lines: Range<usize>) {
        while let Some(line) = self.frame().pending.range(lines.clone()).next().map(|(line, _)| *line) {
            let edges = self.frame_mut().pending.remove(&line).unwrap_or_default();
            if self.is_too_large() {
            } else if let Some(it) = self.frame().profile.loop_at(line) {
                self.merge(edges, line);
                self.translate_loop(it);
            } else {
                for group in self.groups(edges, line) {
                    self.merge(group, line);
                    self.translate_line(line);
                }
            }
        }
    }

    fn translate_line(&mut self, line: usize) {
        loop {
            self.move_to(line);
            if self.instruction().is_ok() {
                self.fall_through();
            }
            let Some(retry) = self.frame_mut().retries.pop() else { return };
            self.resume(retry);
        }
    }

    fn move_to(&mut self, first: usize) {
        let profile = self.frame().profile;
        let last = (first..).find(|line| !profile.instruction(*line).op.gives_place()).unwrap_or(first);
        let (instruction, after) = (profile.instruction(last), profile.listing.live_after(&profile.live, last));
        let mut written = Registers::default();
        instruction.operand(Operand::Write).into_iter().for_each(|register| written.set(register, true));
        let kept = if instruction.op == Op::Return { profile::in_outs(profile.function) } else { after - written };
        self.frame_mut().at = Position { first, line: first, last, needed: profile.live[first] | after, kept };
    }

    fn instruction(&mut self) -> Step {
        let instruction = self.current()?;
        let ([a, b, c, d, e, _], base) = (instruction.operands, self.frame().base);
        let reg = |register: u32| base.plus(register as usize);
        if let Some(value) = instruction.loaded() {
            return self.load_constant(reg(a), &value);
        }
        if let Some((operator, left, right)) = instruction.binary() {
            return self.binary(operator, reg(a), reg(left), right);
        }
        let call = || calls::Call { to: reg(a), callee: reg(b - 1), count: c as usize, in_out: d };
        match instruction.op {
            Op::Copy => self.finish(reg(a), self.lent(reg(b)), &[])?,
            Op::Move => self.shift(reg(a), reg(b)),
            Op::Clear => self.clear(reg(a)),
            Op::LoadBuiltin => self.load_constant(reg(a), &self.runtime.builtin(BuiltinId(b)))?,
            Op::LoadString | Op::LoadDefinition | Op::LoadImport => match self.site().case.get() {
                Case::Value(value) => self.load_constant(reg(a), value)?,
                _ => Err(self.leave(false))?,
            },
            Op::LoadCapture => self.capture(reg(a), b as usize)?,
            Op::CheckSet => self.check(reg(a), Tags::ANY)?,
            Op::CheckCallback => {
                self.check(reg(a), Tags::ARRAY)?;
                self.check(reg(b), Tag::Function.set() | Tag::Closure.set() | Tag::Type.set())?;
            }
            Op::Negate => self.negate(reg(a), reg(b))?,
            Op::Jump => Err(self.go_to(a as usize))?,
            Op::JumpIf => {
                let condition = self.narrowed(reg(a), Tag::Bool.set())?.bits;
                self.jump_if(condition, &[])?;
            }
            Op::JumpNull => self.jump_on_tags(reg(a), Tag::Null.set())?,
            Op::JumpSet => self.jump_on_tags(reg(a), Tags::ANY)?,
            Op::JumpMore => self.has_more(reg(a))?,
            Op::Item => self.next_item(reg(a), reg(b), c)?,
            Op::NewArray => self.new_array(reg(a), reg(b), c as usize)?,
            Op::NewRecord | Op::NewClosure => self.new_record(reg(a), reg(b), c as usize)?,
            Op::GetField => self.get_field(reg(a), reg(b), c)?,
            Op::GetIndex => self.get_index(reg(a), reg(b), reg(c))?,
            Op::SetField | Op::SetIndex | Op::Append | Op::Place => self.change(reg(a))?,
            Op::Builtin1 => self.builtin(BuiltinId(c), reg(a), &[reg(b)])?,
            Op::Builtin2 => self.builtin(BuiltinId(d), reg(a), &[reg(b), reg(c)])?,
            Op::Builtin3 => self.builtin(BuiltinId(e), reg(a), &[reg(b), reg(c), reg(d)])?,
            Op::Call => self.call(call())?,
            Op::CallDefinition => self.call_definition(call())?,
            Op::CallMethod => self.call_method(call(), e)?,
            Op::Return if self.frames.len() > 1 => self.return_inline(reg(a))?,
            Op::Return if self.root_loop().is_none() => self.return_to_caller(reg(a))?,
            _ => Err(self.leave(false))?,
        }
        Ok(())
    }

    /// The instruction at the current line. The path ends here if the interpreter has never completed it.
    fn current(&mut self) -> Step<crate::bytecode::Instruction> {
        let instruction = self.frame().profile.instruction(self.frame().at.line);
        if instruction.operand(Operand::Site).is_some() && !self.site().has_run() {
            let is_blamed = self.caution() == Caution::Hopeful;
            return Err(self.leave(is_blamed));
        }
        Ok(instruction)
    }

    fn load_constant(&mut self, to: Reg, value: &Value) -> Step {
        let value = self.constant(value);
        self.finish(to, value, &[])
    }

    fn return_to_caller(&mut self, from: Reg) -> Step {
        let (function, arguments) = (self.code.profile.function, self.emit(ir::Op::Arguments, &[], Repr::Word));
        let result = self.take(from, self.is_last_use(from));
        for register in (1..=function.signature.parameters).filter(|it| profile::in_outs(function).has(*it)) {
            let value = self.take(Reg::FIRST.plus(register as usize), true);
            self.store_slot(heap::Slot::of_argument(arguments, register as usize), value);
        }
        self.prune(Registers::default());
        self.graph.blocks[self.block].end = End::Return([result.tag, self.payload_word(result)]);
        Err(Stop)
    }

    fn frame(&self) -> &Frame {
        &self.frames[self.frames.len() - 1]
    }

    fn frame_mut(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("there is always a frame")
    }

    fn site(&self) -> &'static Site {
        self.frame().profile.site(self.frame().at.line)
    }

    fn caution(&self) -> Caution {
        self.frame().profile.caution(Subject::Instruction(self.frame().at.line))
    }

    /// The name of a field or method, from the function's texts.
    fn find_name(&self, text: u32) -> Option<&'static Name> {
        self.runtime.shapes.name(self.frame().profile.function.code.text(text).ok()?).ok()
    }

    fn name(&mut self, text: u32) -> Step<&'static Name> {
        self.find_name(text).ok_or_else(|| self.leave(false))
    }

    fn unset(&mut self) -> Real {
        self.constant(&Value::UNSET)
    }

    fn unknown(&self, [tag, bits]: [Id; 2], hold: Hold) -> Real {
        Real { tags: EVERY, tag, bits, hold, shape: None }
    }
}
