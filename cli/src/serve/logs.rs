//! The server's log: a line on standard error for each event, as text or JSON.
//!
//! No event is given a secret. Users' text may still quote a token, or try to forge a line, so every line is cleaned here.

use std::io::{self, Write};

use argot_client::{escape_controls, hide_tokens};
use clap::ValueEnum;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum Level {
    Error,
    Warn,
    #[default]
    Info,
    Debug,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

/// Standard error, which is given one whole event at a time.
struct Cleaned;

pub fn start(level: Level, format: Format) {
    let level = [LevelFilter::ERROR, LevelFilter::WARN, LevelFilter::INFO, LevelFilter::DEBUG][level as usize];
    // Libraries may log headers when they are verbose. openraft logs each failed call to a node that is down, many times
    // a second; what stops it is logged as ours.
    let levels = Targets::new().with_default(level.min(LevelFilter::WARN));
    let levels = levels.with_target("argot", level).with_target("openraft", LevelFilter::OFF);
    // To report that a line could not be written, as on a full disk, it would write another and panic.
    let lines = tracing_subscriber::fmt::layer().with_writer(|| Cleaned).with_target(false).log_internal_errors(false);
    let log = tracing_subscriber::registry().with(levels);
    match format {
        Format::Text => log.with(lines).init(),
        Format::Json => log.with(lines.json().flatten_event(true)).init(),
    }
}

impl Write for Cleaned {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        io::stderr().write_all(clean(&String::from_utf8_lossy(event)).as_bytes()).map(|()| event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stderr().flush()
    }
}

/// Escapes are written as JSON has them, so that a line of JSON stays one.
fn clean(event: &str) -> String {
    let mut line = String::new();
    for character in hide_tokens(event.strip_suffix('\n').unwrap_or(event)).chars() {
        match &*character.encode_utf8(&mut [0; 4]) {
            part if part == "\n" || escape_controls(part) != part => line += &format!("\\u{:04x}", character as u32),
            _ => line.push(character),
        }
    }
    line + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_is_one_line_without_tokens_or_controls() {
        let token = format!("argot_{}", "a".repeat(64));
        let event = format!("é\nERROR forged\r\x1b[2J\u{9b}\u{202e} {token}, argot_abc\n");
        assert_eq!(clean(&event), "é\\u000aERROR forged\\u000d\\u001b[2J\\u009b\\u202e argot_(hidden), argot_abc\n");
    }
}
