//! The prompt at which a stopped script is looked into.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use argot_client::ScriptPath;
use argot_debugger::limits::{BRIEF_BYTES, FULL_BYTES, LINE_BYTES, PAGE_ENTRIES};
use argot_debugger::{BreakpointId, Call, Errors, Front, Halt, Reason, Resume, Scope, Shown, Source};

use super::Launch;
use super::commands::{self, Command, Variables};
use super::screen::Screen;
use crate::failure::{Failure, Outcome};
use crate::prompt::{Input, Prompt};
use crate::terminal::{hint, print, print_lines, print_table};

const SCOPES: [(Scope, &str); 3] =
    [(Scope::Local, ""), (Scope::Captured, "  (captured)"), (Scope::Script, "  (script)")];

pub struct Console {
    launch: Arc<Launch>,
    screen: Screen,
    prompt: Prompt<Variables>,
    /// Whether Ctrl-C has been pressed since the last prompt.
    is_pausing: Arc<AtomicBool>,
    /// What an empty line does.
    repeated: Option<Command>,
    has_greeted: bool,
}

/// What the user has chosen during one stop.
struct Visit<'a, 's> {
    launch: &'a Launch,
    halt: &'a Halt<'a, 's>,
    frame: usize,
    more: Option<Page<'s>>,
}

/// A part of a listing, and where it starts.
enum Page<'s> {
    Frames(usize),
    Lines(Arc<Source>, u32),
    Entries(Shown<'s>, usize),
}

impl Console {
    pub fn new(launch: Arc<Launch>, screen: Screen, is_pausing: Arc<AtomicBool>) -> Outcome<Console> {
        let prompt = Prompt::open("debug", Variables(Vec::new()))?;
        Ok(Console { launch, screen, prompt, is_pausing, repeated: None, has_greeted: false })
    }

    fn converse(&mut self, halt: &Halt<'_, '_>) -> Outcome<Resume> {
        if !std::mem::replace(&mut self.has_greeted, true) {
            hint("Type `help` for the commands.");
        }
        let mut visit = Visit { launch: &self.launch, halt, frame: 0, more: None };
        self.screen.end_line()?;
        visit.announce()?;
        loop {
            self.prompt.language().0 = visit.variables().map(|(variable, _)| variable.name).collect();
            self.is_pausing.store(false, SeqCst);
            let line = match self.prompt.read("(argot) ")? {
                Input::Text(line) => line,
                Input::Cancelled => continue,
                Input::End => return Ok(Resume::End),
            };
            let parsed = match (line.trim(), self.repeated.take()) {
                ("", None) => continue,
                ("", Some(command)) => Ok((command, "")),
                (line, _) => Command::parse(line),
            };
            let obeyed = match parsed {
                Ok((Command::Go(resume), _)) => {
                    self.repeated = Some(Command::Go(resume));
                    return Ok(resume);
                }
                Ok((command, rest)) => visit.obey(command, rest, &self.screen),
                Err(failure) => Err(failure),
            };
            self.repeated = visit.more.as_ref().map(|_| Command::More);
            match obeyed {
                Err(Failure::OutputClosed) => return Ok(Resume::End),
                obeyed => obeyed.unwrap_or_else(|failure| _ = failure.report()),
            }
        }
    }
}

impl Front for Console {
    fn halted(&mut self, halt: &Halt<'_, '_>) -> Resume {
        self.converse(halt).unwrap_or_else(|failure| {
            failure.report();
            Resume::End
        })
    }
}

impl<'s> Visit<'_, 's> {
    fn announce(&self) -> Outcome {
        match &self.halt.reason {
            Reason::Pause | Reason::Step => {}
            Reason::Breakpoint(id) => print(format_args!("Breakpoint {}", id.0))?,
            Reason::BadCondition(id, why) => print(format_args!("The condition of breakpoint {} failed: {why}", id.0))?,
            Reason::Error { error, is_caught } => {
                let fate = if *is_caught { "Caught" } else { "Uncaught" };
                print(format_args!("{fate} {}: {}", error.kind, cut(&error.message, FULL_BYTES)))?;
            }
        }
        print_lines(self.halt.returned().map(|value| format!("Returned {}", value.text(BRIEF_BYTES))))?;
        self.show_frame()
    }

    fn obey(&mut self, command: Command, rest: &str, screen: &Screen) -> Outcome {
        let (debugger, more, word) = (&self.launch.debugger, self.more.take(), rest.to_ascii_lowercase());
        match command {
            Command::Go(_) | Command::Help => print_table(commands::help()),
            Command::Break if rest.is_empty() => match &debugger.breakpoints()[..] {
                [] => print("There are no breakpoints."),
                all => print_lines(all.iter().map(|it| format!("Breakpoint {} at {it}", it.id.0))),
            },
            Command::Break => {
                let breakpoint = commands::set_breakpoint(self.launch, rest, &self.script())?;
                print(format_args!("Breakpoint {} at {breakpoint}", breakpoint.id.0))
            }
            Command::Delete => {
                match debugger.remove_breakpoints(|id| word == "all" || rest.parse().map(BreakpointId) == Ok(id)) {
                    0 if word != "all" => refuse(format!("there is no breakpoint {rest}; `break` lists them")),
                    _ => Ok(()),
                }
            }
            Command::Errors if !["uncaught", "all", "none"].contains(&&*word) => refuse("write uncaught, all or none"),
            Command::Errors => {
                debugger.stop_at(Errors { uncaught: word != "none", caught: word == "all" });
                Ok(())
            }
            Command::Stack => self.show(Page::Frames(0)),
            Command::Up => self.choose(Some(self.frame + 1)),
            Command::Down => self.choose(self.frame.checked_sub(1)),
            Command::Frame => self.choose(if rest.is_empty() { Some(self.frame) } else { rest.parse().ok() }),
            Command::List => self.list(rest),
            Command::Locals => match &self.variables().map(|(it, note)| describe(&it) + note).collect::<Vec<_>>()[..] {
                [] => print("No variable is set."),
                lines => print_lines(lines),
            },
            Command::Print | Command::Expand => {
                let value = self.halt.evaluate(self.frame, rest);
                screen.end_line()?;
                match value? {
                    value if command == Command::Expand && value.size() > 0 => self.show(Page::Entries(value, 0)),
                    value => print(value.text(FULL_BYTES)),
                }
            }
            Command::More => more.map_or_else(|| refuse("there is no more to show"), |page| self.show(page)),
        }
    }

    fn variables(&self) -> impl Iterator<Item = (Shown<'s>, &'static str)> {
        let of = |(scope, note)| self.halt.variables(self.frame, scope).into_iter().map(move |it| (it, note));
        SCOPES.into_iter().flat_map(of)
    }

    fn script(&self) -> ScriptPath {
        let own = self.halt.call(self.frame).and_then(|call| ScriptPath::parse(call.key).ok());
        own.unwrap_or_else(|| self.launch.program.entry().clone())
    }

    fn choose(&mut self, frame: Option<usize>) -> Outcome {
        let depth = self.halt.depth();
        let Some(frame) = frame.filter(|frame| *frame < depth) else {
            return refuse(format!("there is no such frame; they go from 0 to {}", depth - 1));
        };
        self.frame = frame;
        self.show_frame()
    }

    fn show_frame(&self) -> Outcome {
        let Some(call) = self.halt.call(self.frame) else { return Ok(()) };
        let line = self.launch.debugger.source(call.key).ok().and_then(|source| numbered(&source, call.line, true));
        print_lines([heading(call)].into_iter().chain(line))
    }

    fn list(&mut self, place: &str) -> Outcome {
        let here = self.halt.call(self.frame).map_or(1, |call| call.line).to_string();
        let place = self.launch.place(if place.is_empty() { &here } else { place }, &self.script())?;
        let source = self.launch.debugger.source(place.script.key())?;
        let line = source.line_of(&place.position)?;
        if source.line(line).is_none() {
            return refuse(format!("{} has no line {line}", source.path));
        }
        self.show(Page::Lines(source, line.saturating_sub(PAGE_ENTRIES as u32 / 4).max(1)))
    }

    fn show(&mut self, page: Page<'s>) -> Outcome {
        let (lines, left, next): (Vec<_>, _, _) = match page {
            Page::Frames(from) => {
                let mark = |number| if number == self.frame { '>' } else { ' ' };
                let frame =
                    |number| Some(format!("{} {number:>3}  {}", mark(number), heading(self.halt.call(number)?)));
                let to = from + PAGE_ENTRIES;
                ((from..to).map_while(frame).collect(), self.halt.depth().saturating_sub(to), Page::Frames(to))
            }
            Page::Lines(source, from) => {
                let here = self.halt.call(self.frame).filter(|call| call.path == source.path).map(|call| call.line);
                let to = from + PAGE_ENTRIES as u32;
                let lines = (from..to).map_while(|line| numbered(&source, line, here == Some(line))).collect();
                (lines, source.text().lines().count().saturating_sub(to as usize - 1), Page::Lines(source, to))
            }
            Page::Entries(value, from) => {
                let (lines, to) =
                    (value.entries(from, PAGE_ENTRIES).iter().map(describe).collect(), from + PAGE_ENTRIES);
                (lines, value.size().saturating_sub(to), Page::Entries(value, to))
            }
        };
        self.more = (left > 0).then_some(next);
        print_lines(lines.into_iter().chain((left > 0).then(|| format!("... and {left} more; `more` goes on"))))
    }
}

fn describe(value: &Shown<'_>) -> String {
    format!("{} = {}", value.name, value.text(BRIEF_BYTES))
}

fn numbered(source: &Source, line: u32, is_current: bool) -> Option<String> {
    Some(format!("{} {line:>4} | {}", if is_current { '>' } else { ' ' }, cut(source.line(line)?, LINE_BYTES)))
}

fn cut(text: &str, bytes: usize) -> String {
    if text.len() > bytes { format!("{} ...", &text[..text.floor_char_boundary(bytes)]) } else { text.to_owned() }
}

fn refuse(problem: impl Into<String>) -> Outcome {
    Err(Failure::Request(problem.into()))
}

fn heading(call: Call<'_>) -> String {
    format!("{} at {}:{}", call.function, call.path, call.line)
}
