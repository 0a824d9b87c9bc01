//! Breakpoints, and how the place that a user names becomes a line at which a script can stop.

use std::fmt;

use argot_syntax::names::{fold, nearest, tidy};
use argot_syntax::outline::{Bracket, Role, outline};
use argot_vm::ScriptPath;

use crate::{Error, Source};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BreakpointId(pub u32);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Breakpoint {
    pub id: BreakpointId,
    pub script: ScriptPath,
    /// The script's path, as it is spelled.
    pub path: String,
    pub line: u32,
    pub condition: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub script: ScriptPath,
    pub position: Position,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Position {
    Line(u32),
    /// The first function of this name, which may be a method.
    Function(String),
}

impl Place {
    /// Reads `12`, `Price`, `lib/curves:12` or `lib/curves:Price`. `script` is given the part before the colon, if any.
    pub fn parse(text: &str, script: impl FnOnce(Option<&str>) -> Result<ScriptPath, String>) -> Result<Place, Error> {
        let (path, position) = text.rsplit_once(':').map_or((None, text), |(path, rest)| (Some(path.trim()), rest));
        let position = match tidy(position) {
            line if let Ok(line @ 1..) = line.parse() => Position::Line(line),
            name if argot_syntax::names::is_name(&name) => Position::Function(name),
            _ => return Err(Error::Place(format!("\"{text}\" is no place; write 12, Price or lib/curves:12"))),
        };
        Ok(Place { script: script(path).map_err(Error::Place)?, position })
    }
}

impl Source {
    /// The line that a position names.
    pub fn line_of(&self, position: &Position) -> Result<u32, Error> {
        let name = match position {
            Position::Line(line) => return Ok(*line),
            Position::Function(name) => name,
        };
        let named = || {
            self.outline()
                .into_iter()
                .flat_map(|it| &it.functions)
                .filter_map(|it| Some((it.name.as_deref()?, it.line)))
        };
        named().find(|(own, _)| fold(own) == fold(name)).map(|(_, line)| line).ok_or_else(|| {
            let near = nearest(name, named().map(|(name, _)| name));
            let mend = near.map_or("one of another script is written as lib/curves:Price".into(), |it| {
                format!("did you mean `{it}`?")
            });
            Error::Place(format!("{} has no function `{name}`; {mend}", self.path))
        })
    }

    /// The line on which the statement at a position starts, or else the next statement.
    pub(crate) fn stopping_line(&self, position: &Position) -> Result<u32, Error> {
        let (lines, wanted) = (&self.outline()?.lines, self.line_of(position)?);
        let found = match lines.binary_search(&wanted) {
            Err(next @ 1..) if self.continues(lines[next - 1], wanted) => lines.get(next - 1),
            Ok(next) | Err(next) => lines.get(next),
        };
        found.copied().ok_or_else(|| Error::Place(format!("{} has no statement at or after line {wanted}", self.path)))
    }

    /// Whether a statement of the line `start` goes on into the line `wanted`, and no block opens up to the end of that.
    fn continues(&self, start: u32, wanted: u32) -> bool {
        let (mut line, mut is_open, mut is_broken) = (1, false, false);
        let parsed = outline(self.text(), |lexeme| {
            line += lexeme.line_ends_before;
            if (start..=wanted).contains(&line) && !matches!(lexeme.role, Role::Comment | Role::Semicolon) {
                is_broken |= lexeme.role == Role::Open(Bracket::Block) || (line > start && !is_open);
                is_open = line == wanted || !lexeme.ends_statement;
            }
            line += lexeme.text.matches('\n').count() as u32;
        });
        parsed.is_ok() && is_open && !is_broken
    }
}

impl fmt::Display for Breakpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.path, self.line)?;
        self.condition.iter().try_for_each(|condition| write!(f, " if {condition}"))
    }
}
