//! All printing. Text that users wrote passes through here, and loses the power to control a terminal.

use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, LineWriter, Write};
use std::time::{Duration, UNIX_EPOCH};

use argot_client::{Progress, escape_controls, hide_tokens};
use console::style;
use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::{Mutex, const_mutex};

use crate::failure::{Failure, Outcome};
use crate::limits::MIN_SCRIPTS_FOR_BAR;

static BAR: Mutex<Option<ProgressBar>> = const_mutex(None);

/// For a writer of text that may quote a script.
pub struct Escaped<W>(pub W);

impl<W: Write> Write for Escaped<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write_all(escape_controls(&String::from_utf8_lossy(bytes)).as_bytes()).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Where a script prints that may not control a terminal. A file or a pipe gets exactly what it prints.
pub fn script_output(stream: impl Write + IsTerminal + 'static) -> Box<dyn Write> {
    if stream.is_terminal() { Box::new(Escaped(LineWriter::new(stream))) } else { Box::new(BufWriter::new(stream)) }
}

/// Prints a result, and a newline.
pub fn print(text: impl Display) -> Outcome {
    write(&escape_controls(&format!("{text}\n")))
}

pub fn print_lines(lines: impl IntoIterator<Item = impl Display>) -> Outcome {
    write(&escape_controls(&lines.into_iter().map(|line| format!("{line}\n")).collect::<String>()))
}

/// Prints one file's unified diff, in colour on a terminal.
pub fn print_diff(diff: &str) -> Outcome {
    let paint = |(number, line): (usize, &str)| match line.chars().next() {
        _ if number < 2 => format!("{}\n", style(line).bold()),
        Some('-') => format!("{}\n", style(line).red()),
        Some('+') => format!("{}\n", style(line).green()),
        Some('@') => format!("{}\n", style(line).cyan()),
        _ => format!("{line}\n"),
    };
    write(&escape_controls(diff).split('\n').enumerate().map(paint).collect::<String>())
}

/// Prints a script: exactly, for a file or a pipe.
pub fn print_source(source: &str) -> Outcome {
    if io::stdout().is_terminal() { write(&escape_controls(&source.replace("\r\n", "\n"))) } else { write(source) }
}

pub fn print_json(value: &serde_json::Value) -> Outcome {
    write_json(&format!("{value:#}\n"))
}

pub fn print_json_line(value: &serde_json::Value) -> Outcome {
    write_json(&format!("{value}\n"))
}

/// Prints an array with one item, which is JSON already, to a line.
pub fn print_json_rows(rows: impl Iterator<Item = String>) -> Outcome {
    let rows = rows.collect::<Vec<_>>().join(",\n  ");
    write_json(&if rows.is_empty() { "[]\n".into() } else { format!("[\n  {rows}\n]\n") })
}

pub fn write_json(json: &str) -> Outcome {
    if escape_controls(json) == json {
        return write(json);
    }
    // JSON escapes only the ASCII control characters by itself.
    let mut text = String::new();
    for character in json.chars() {
        match escape_controls(character.encode_utf8(&mut [0; 4])) {
            std::borrow::Cow::Borrowed(_) => text.push(character),
            std::borrow::Cow::Owned(_) => text += &format!("\\u{:04x}", character as u32),
        }
    }
    write(&text)
}

/// Prints rows in columns.
pub fn print_table<const COLUMNS: usize>(rows: impl IntoIterator<Item = [String; COLUMNS]>) -> Outcome {
    let rows: Vec<_> = rows.into_iter().collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [usize; COLUMNS] = std::array::from_fn(width);
    print_lines(rows.iter().map(|row| {
        let padded: String = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        padded.trim_end().to_owned()
    }))
}

/// Tells the user something that is no result. If standard error is closed, there is nobody left to tell.
pub fn note(text: impl Display) {
    clear_progress();
    io::stderr().write_all(escape_controls(&hide_tokens(&format!("{text}\n"))).as_bytes()).ok();
}

/// A note that a log could do without.
pub fn hint(text: impl Display) {
    if io::stderr().is_terminal() {
        note(text);
    }
}

/// As in "1 script" and "2 scripts".
pub fn counted<N: Display + PartialEq + From<u8>>(count: N, noun: &str) -> String {
    format!("{count} {noun}{}", if count == N::from(1) { "" } else { "s" })
}

pub fn scripts(count: u64) -> String {
    counted(count, "script")
}

/// A value of one of the protocol's enums, without the enum's prefix: `STATE_IN_REVIEW` is `in-review`.
pub fn word(name: &str, prefix: &str) -> String {
    name.trim_start_matches(prefix).to_lowercase().replace('_', "-")
}

/// For output whose command's exit status tells a verdict, also when nobody reads it.
pub fn show(printed: Outcome) -> Outcome {
    if matches!(printed, Err(Failure::OutputClosed)) { Ok(()) } else { printed }
}

pub fn time(unix_ms: i64) -> String {
    /// RFC 3339 ends with the year 9999.
    const LAST_UNIX_MS: i64 = 253_402_300_799_999;
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_millis(unix_ms.clamp(0, LAST_UNIX_MS) as u64))
        .to_string()
}

/// Draws a bar, if standard error is a terminal.
pub fn show_progress(progress: Progress) {
    if progress.total < MIN_SCRIPTS_FOR_BAR || progress.done >= progress.total {
        return clear_progress();
    }
    let mut bar = BAR.lock();
    let bar = bar.get_or_insert_with(|| {
        let style =
            ProgressStyle::with_template("{prefix} [{bar:40}] {pos}/{len} scripts").expect("the template is valid");
        ProgressBar::new(progress.total).with_style(style.progress_chars("=> ")).with_prefix(progress.task)
    });
    bar.set_position(progress.done);
}

fn clear_progress() {
    if let Some(bar) = BAR.lock().take() {
        bar.finish_and_clear();
    }
}

fn write(text: &str) -> Outcome {
    clear_progress();
    let mut output = io::stdout().lock();
    output.write_all(text.as_bytes()).and_then(|()| output.flush()).map_err(Failure::of_output)
}
