//! Compile errors, and how they are shown: the place, the line, a caret and the mend.

use std::borrow::Cow;
use std::fmt::Write;

use unicode_width::UnicodeWidthStr;

/// A stretch of one line. Lines and columns count from 1, and columns and lengths count code points.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub line: u32,
    pub column: u32,
    pub length: u32,
}

/// One compile or link error.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub line: u32,
    pub column: u32,
    pub length: u32,
    pub message: String,
    pub help: Option<String>,
}

impl Span {
    pub const START: Span = Span { line: 1, column: 1, length: 1 };

    /// The empty stretch just after this one.
    pub fn after(self) -> Span {
        Span { line: self.line, column: self.column + self.length, length: 0 }
    }

    pub fn error(self, message: impl Into<String>) -> Diagnostic {
        Diagnostic { line: self.line, column: self.column, length: self.length, message: message.into(), help: None }
    }
}

impl Diagnostic {
    #[must_use]
    pub fn with_help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    /// The error as a terminal shows it, without a final newline. With the source, it shows the line too.
    pub fn render(&self, script: &str, source: Option<&str>) -> String {
        self.render_as("error", script, source)
    }

    /// The same with another word for how grave it is.
    pub fn render_as(&self, severity: &str, script: &str, source: Option<&str>) -> String {
        let mut text = format!("{script}:{}:{}: {severity}: {}", self.line, self.column, self.message);
        let source = source.map(crate::lexer::normalise);
        let line = source.as_deref().and_then(|source| source.split('\n').nth(self.line.checked_sub(1)? as usize));
        if let Some(line) = line {
            text += &self.excerpt(line);
        }
        if let Some(help) = &self.help {
            text += &format!("\n  help: {help}");
        }
        escape_controls(&text).into_owned()
    }

    /// The part of `line` around the error, over a row of carets.
    fn excerpt(&self, line: &str) -> String {
        const CONTEXT: usize = 100;
        let piece = |from: usize, count: usize| {
            escape_controls(&line.chars().skip(from).take(count).collect::<String>()).replace('\t', "    ")
        };
        let (start, length) = (self.column.saturating_sub(1) as usize, (self.length as usize).min(CONTEXT));
        let before = piece(start.saturating_sub(CONTEXT), start.min(CONTEXT));
        let (token, after) = (piece(start, length), piece(start + length, CONTEXT));
        let number = self.line.to_string();
        let (margin, indent) = (" ".repeat(number.len()), " ".repeat(before.width()));
        format!("\n  {number} | {before}{token}{after}\n  {margin} | {indent}{}", "^".repeat(token.width().max(1)))
    }
}

/// Makes text safe for a terminal: control and bidirectional characters become `\u{..}`. Tabs and newlines stay.
pub fn escape_controls(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| (c.is_control() && c != '\n' && c != '\t') || is_hidden_control(c);
    if !text.contains(is_unsafe) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unsafe(c) {
            let _ = write!(escaped, "\\u{{{:X}}}", c as u32);
        } else {
            escaped.push(c);
        }
    }
    Cow::Owned(escaped)
}

/// Unicode's `Bidi_Control` characters, which can make code read differently from how it runs.
pub(crate) fn is_hidden_control(c: char) -> bool {
    matches!(c, '\u{61C}' | '\u{200E}' | '\u{200F}' | '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}
