//! What sampling found, in names and lines that outlive the VM and are the same on all of its threads.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::time::Duration;

use argot_syntax::ast::FuncId;

use super::log::Log;
use super::walk::Spot;
use super::{Cause, Fate};
use crate::native::Compiled;
use crate::runtime::{Function, Runtime};

#[derive(Debug, Default)]
pub struct Recording {
    pub functions: Vec<SampledFunction>,
    /// Outermost call first. Those of `Parallel Transform`'s threads go on from the line that called it.
    pub stacks: BTreeMap<Vec<Frame>, Weight>,
    pub departures: Vec<Departure>,
    /// The part of the time that other threads spent.
    pub parallel_time: Duration,
}

/// An index into [`Recording::functions`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FunctionId(pub u32);

#[derive(Clone, Debug)]
pub struct SampledFunction {
    /// As in traces: `main body`, and `Func` for one without a name.
    pub name: String,
    pub script: String,
    /// The first that has code.
    pub line: u32,
    pub fate: Fate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Frame {
    pub function: FunctionId,
    pub line: u32,
    pub tier: Tier,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Tier {
    Bytecode,
    Native,
    /// In the machine code of its caller.
    Inlined,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Weight {
    pub samples: u64,
    /// The processor's.
    pub time: Duration,
}

/// A place at which machine code handed its work back to the interpreter. One may be listed several times.
#[derive(Clone, Debug)]
pub struct Departure {
    pub function: FunctionId,
    pub line: u32,
    /// Whose machine code it was: the function's own, or that into which it was inlined.
    pub compiled: FunctionId,
    pub cause: Cause,
    pub count: u64,
    /// Whether that code was then replaced by a version that assumes less.
    pub is_replaced: bool,
}

#[derive(Default)]
pub struct Recorder {
    recording: Recording,
    ids: HashMap<(Box<str>, FuncId), FunctionId>,
    /// The stacks for which other threads have worked.
    callers: Vec<Vec<Frame>>,
}

impl Recorder {
    pub fn take(&mut self) -> Recording {
        std::mem::take(self).recording
    }

    pub(super) fn add_caller(&mut self, runtime: &Runtime, spots: &[Spot]) -> usize {
        let frames = spots.iter().rev().map(|spot| self.frame(runtime, spot)).collect();
        self.callers.push(frames);
        self.callers.len() - 1
    }

    pub(super) fn add_thread(&mut self, runtime: &Runtime, log: &Log, codes: &[Rc<Compiled>]) {
        let (mut frames, is_helper) = (foldhash::HashMap::default(), runtime.parallel.is_helper());
        for (sample, spots) in log.samples() {
            let mut stack = self.callers.get(sample.caller).filter(|_| is_helper).cloned().unwrap_or_default();
            let named = |spot: &Spot| *frames.entry(spot.key()).or_insert_with(|| self.frame(runtime, spot));
            stack.extend(spots.iter().rev().map(named));
            if !stack.is_empty() {
                let weight = self.recording.stacks.entry(stack).or_default();
                *weight = Weight { samples: weight.samples + 1, time: weight.time + sample.time };
                self.recording.parallel_time += if is_helper { sample.time } else { Duration::ZERO };
            }
        }
        codes.iter().for_each(|code| self.add_departures(code));
    }

    fn add_departures(&mut self, code: &Compiled) {
        for (function, offset, cause, count) in code.departures() {
            let Frame { function, line, .. } =
                self.frame(code.profile.runtime, &Spot { function, offset, tier: Tier::Native });
            let (compiled, is_replaced) = (self.id(code.profile.function), !code.is_current());
            self.recording.departures.push(Departure { function, line, compiled, cause, count, is_replaced });
        }
    }

    fn frame(&mut self, runtime: &Runtime, &Spot { function, offset, tier }: &Spot) -> Frame {
        let line = function.notes().map_or(0, |notes| notes.span_at(offset as usize).line);
        let id = self.id(function);
        let fate = &mut self.recording.functions[id.0 as usize].fate;
        *fate = Fate::of(runtime, function).max(*fate);
        Frame { function: id, line, tier }
    }

    fn id(&mut self, function: &Function) -> FunctionId {
        let (key, functions) = (function.script().map(|it| it.key.clone()), &mut self.recording.functions);
        *self.ids.entry((key.unwrap_or_default(), function.id)).or_insert_with(|| {
            let line = function.notes().and_then(|notes| notes.places().map(|(_, span)| span.line).min());
            functions.push(SampledFunction {
                name: function.name().to_owned(),
                script: function.script_path().to_owned(),
                line: line.unwrap_or(0),
                fate: Fate::Cold,
            });
            FunctionId(functions.len() as u32 - 1)
        })
    }
}
