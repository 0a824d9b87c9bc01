//! The profile in pprof's format: a gzipped protocol buffer, of which these are the fields that we fill.
//!
//! Ids count from 1, and texts are indexes into one table. A location is a line with the lines that it was inlined into.

use std::collections::HashMap;
use std::hash::Hash;
use std::io::{self, Write};
use std::time::UNIX_EPOCH;

use argot_vm::sampler::{Frame, FunctionId, SampledFunction, Tier};
use flate2::Compression;
use flate2::write::GzEncoder;
use prost::Message;

use crate::Profile;

#[derive(Message)]
struct Document {
    #[prost(message, repeated, tag = "1")]
    sample_types: Vec<ValueType>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<Sample>,
    #[prost(message, repeated, tag = "3")]
    mappings: Vec<Mapping>,
    #[prost(message, repeated, tag = "4")]
    locations: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    functions: Vec<Function>,
    #[prost(string, repeated, tag = "6")]
    texts: Vec<String>,
    #[prost(uint64, tag = "9")]
    started_unix_ns: u64,
    #[prost(uint64, tag = "10")]
    elapsed_ns: u64,
    #[prost(message, optional, tag = "11")]
    period_type: Option<ValueType>,
    #[prost(uint64, tag = "12")]
    period_ns: u64,
}

#[derive(Clone, Copy, Message)]
struct ValueType {
    #[prost(uint64, tag = "1")]
    kind: u64,
    #[prost(uint64, tag = "2")]
    unit: u64,
}

#[derive(Message)]
struct Sample {
    /// Innermost first.
    #[prost(uint64, repeated, tag = "1")]
    locations: Vec<u64>,
    #[prost(uint64, repeated, tag = "2")]
    values: Vec<u64>,
    #[prost(message, repeated, tag = "3")]
    labels: Vec<Label>,
}

#[derive(Message)]
struct Label {
    #[prost(uint64, tag = "1")]
    key: u64,
    #[prost(uint64, tag = "2")]
    text: u64,
}

/// It says that the names are there, so that a reader looks for no binary.
#[derive(Message)]
struct Mapping {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "5")]
    name: u64,
    #[prost(bool, tag = "7")]
    has_functions: bool,
    #[prost(bool, tag = "8")]
    has_files: bool,
    #[prost(bool, tag = "9")]
    has_lines: bool,
    #[prost(bool, tag = "10")]
    has_inlining: bool,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    mapping: u64,
    /// Innermost first.
    #[prost(message, repeated, tag = "4")]
    lines: Vec<Line>,
}

#[derive(Message)]
struct Line {
    #[prost(uint64, tag = "1")]
    function: u64,
    #[prost(uint32, tag = "2")]
    line: u32,
}

#[derive(Message)]
struct Function {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    name: u64,
    #[prost(uint64, tag = "4")]
    file: u64,
    #[prost(uint32, tag = "5")]
    first_line: u32,
}

/// Numbers things from 0, as they are first met.
struct Numbering<T>(HashMap<T, u64>);

impl Profile {
    pub fn write_pprof(&self, title: &str, output: impl Write) -> io::Result<()> {
        let mut compressed = GzEncoder::new(output, Compression::fast());
        compressed.write_all(&self.document(title).encode_to_vec())?;
        compressed.finish()?.flush()
    }

    fn document(&self, title: &str) -> Document {
        let mut texts = Numbering(HashMap::from([(String::new(), 0)]));
        let mut text = |text: &str| texts.number(text.to_owned());
        let [count, time] = [("samples", "count"), ("cpu", "nanoseconds")]
            .map(|(kind, unit)| ValueType { kind: text(kind), unit: text(unit) });
        let (mut locations, mut samples) = (Numbering(HashMap::new()), Vec::new());
        for (stack, weight) in &self.recording.stacks {
            let real_frames = stack.chunk_by(|_, callee| callee.tier == Tier::Inlined);
            let is_native = stack.last().is_some_and(|frame| frame.tier != Tier::Bytecode);
            samples.push(Sample {
                locations: real_frames.rev().map(|frames| locations.number(frames) + 1).collect(),
                values: vec![weight.samples, weight.time.as_nanos() as u64],
                labels: vec![Label { key: text("tier"), text: text(if is_native { "native" } else { "bytecode" }) }],
            });
        }
        let function = |(name, index): (String, u32)| {
            let SampledFunction { script, line, .. } = self.function(FunctionId(index));
            let (name, file) = (text(&name), text(&format!("{script}.argot")));
            Function { id: u64::from(index) + 1, name, file, first_line: *line }
        };
        let functions = self.distinct_names().into_iter().zip(0..).map(function).collect();
        Document {
            sample_types: vec![count, time],
            samples,
            mappings: vec![Mapping {
                id: 1,
                name: text(title),
                has_functions: true,
                has_files: true,
                has_lines: true,
                has_inlining: true,
            }],
            locations: locations.into_list().into_iter().zip(1..).map(location).collect(),
            functions,
            texts: texts.into_list(),
            started_unix_ns: self.started.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64,
            elapsed_ns: self.elapsed.as_nanos() as u64,
            period_type: Some(time),
            period_ns: self.time().as_nanos() as u64 / self.samples().max(1),
        }
    }

    /// Readers join functions by name alone, so one that shares its name gets its place too.
    fn distinct_names(&self) -> Vec<String> {
        let (functions, mut counts) = (&self.recording.functions, HashMap::<&str, u32>::new());
        functions.iter().for_each(|function| *counts.entry(&function.name).or_default() += 1);
        let name = |(it, index): (&SampledFunction, u32)| match counts[it.name.as_str()] {
            1 => it.name.clone(),
            _ => self.title(FunctionId(index)),
        };
        functions.iter().zip(0..).map(name).collect()
    }
}

fn location((frames, id): (&[Frame], u64)) -> Location {
    let line = |frame: &Frame| Line { function: u64::from(frame.function.0) + 1, line: frame.line };
    Location { id, mapping: 1, lines: frames.iter().rev().map(line).collect() }
}

impl<T: Eq + Hash> Numbering<T> {
    fn number(&mut self, thing: T) -> u64 {
        let next = self.0.len() as u64;
        *self.0.entry(thing).or_insert(next)
    }

    fn into_list(self) -> Vec<T> {
        let mut all = Vec::from_iter(self.0);
        all.sort_unstable_by_key(|(_, number)| *number);
        all.into_iter().map(|(thing, _)| thing).collect()
    }
}
