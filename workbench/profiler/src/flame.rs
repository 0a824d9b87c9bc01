//! The flame graph: a box for each call, as wide as its time and standing on its caller.

use std::collections::BTreeMap;
use std::io::{self, Write};

use argot_vm::sampler::{Frame, FunctionId, Tier};
use inferno::flamegraph::color::{Color, PaletteMap};
use inferno::flamegraph::{Options, TextTruncateDirection, from_lines};

use crate::Profile;
use crate::limits::MAX_FLAME_DEPTH;

const LEFT_OUT: &str = "(more calls)";
const NO_SAMPLES: &str = "(no samples)";
const LEGEND: &str = "Blue ran as machine code, and orange as bytecode";
const NATIVE: Color = Color::new(130, 185, 235);
const BYTECODE: Color = Color::new(245, 165, 80);

impl Profile {
    /// Writes SVG that needs no other file, and that a browser can zoom and search.
    pub fn write_flame_graph(&self, title: &str, output: impl Write) -> io::Result<()> {
        let ids = (0..self.recording.functions.len() as u32).map(FunctionId);
        // A semicolon would end the name.
        let names: Vec<String> = ids.map(|id| plain(&self.title(id)).replace(';', "；")).collect();
        let mut times_us = BTreeMap::<String, u128>::new();
        for (stack, weight) in &self.recording.stacks {
            *times_us.entry(folded(stack, &names)).or_default() += weight.time.as_micros().max(1);
        }
        if times_us.is_empty() {
            times_us.insert(NO_SAMPLES.to_owned(), 1);
        }
        let lines: Vec<String> = times_us.iter().map(|(stack, time_us)| format!("{stack} {time_us}")).collect();
        let mut colours = PaletteMap::default();
        for (name, native_share) in names.iter().zip(self.native_shares()) {
            colours.insert(name, blend(native_share));
        }
        let mut options = Options::default();
        (options.title, options.subtitle) = (plain(title), Some(LEGEND.to_owned()));
        (options.count_name, options.deterministic) = ("µs".to_owned(), true);
        (options.palette_map, options.text_truncate_direction) = (Some(&mut colours), TextTruncateDirection::Right);
        from_lines(&mut options, lines.iter().map(String::as_str), output)
    }

    /// For each function, how much of the time that it was on the stack it was there as machine code.
    fn native_shares(&self) -> impl Iterator<Item = f64> {
        let mut seconds = vec![[0.0; 2]; self.recording.functions.len()];
        for (stack, weight) in &self.recording.stacks {
            for Frame { function, tier, .. } in stack {
                seconds[function.0 as usize][usize::from(*tier != Tier::Bytecode)] += weight.time.as_secs_f64();
            }
        }
        seconds.into_iter().map(|[bytecode, native]| native / (native + bytecode))
    }
}

fn folded(stack: &[Frame], names: &[String]) -> String {
    let mut calls: Vec<&str> = stack.iter().map(|frame| names[frame.function.0 as usize].as_str()).collect();
    if calls.len() > MAX_FLAME_DEPTH {
        calls.splice(MAX_FLAME_DEPTH / 2..calls.len() - MAX_FLAME_DEPTH / 2, [LEFT_OUT]);
    }
    calls.join(";")
}

fn blend(native_share: f64) -> Color {
    let mix = |native: u8, bytecode: u8| {
        (f64::from(native) * native_share + f64::from(bytecode) * (1.0 - native_share)) as u8
    };
    Color::new(mix(NATIVE.r, BYTECODE.r), mix(NATIVE.g, BYTECODE.g), mix(NATIVE.b, BYTECODE.b))
}

/// XML has no way to write most control characters, nor two of the last code points.
fn plain(text: &str) -> String {
    argot_vm::escape_controls(text).replace(['\n', '\r', '\u{FFFE}', '\u{FFFF}'], "\u{FFFD}")
}
