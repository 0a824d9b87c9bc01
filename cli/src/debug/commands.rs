//! The commands of the debugger's prompt: their names, their help, and their completion.

use argot_client::ScriptPath;
use argot_debugger::{Breakpoint, Resume};
use argot_syntax::names::{fold, nearest};

use super::Launch;
use crate::failure::{Failure, Outcome};
use crate::prompt::Language;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Command {
    Go(Resume),
    Break,
    Delete,
    Errors,
    Stack,
    Up,
    Down,
    Frame,
    List,
    Locals,
    Print,
    Expand,
    More,
    Help,
}

/// Each command with its names, what follows them, and what it does.
const COMMANDS: [(Command, &str, &str, &str); 18] = [
    (Command::Go(Resume::Continue), "continue c", "", "Run on. Ctrl-C pauses"),
    (Command::Go(Resume::StepIn), "step s", "", "Run to the next line, into calls"),
    (Command::Go(Resume::StepOver), "next n", "", "Run to the next line, over calls"),
    (Command::Go(Resume::StepOut), "out finish o", "", "Run until this function has returned"),
    (
        Command::Break,
        "break b",
        "[PLACE [if CONDITION]]",
        "Stop at 12, Price or lib/curves:12; alone, list breakpoints",
    ),
    (Command::Delete, "delete d", "NUMBER|all", "Remove a breakpoint"),
    (Command::Errors, "errors", "uncaught|all|none", "Choose the errors that stop the script"),
    (Command::Stack, "stack where bt", "", "Show the calls under way"),
    (Command::Up, "up", "", "Choose the frame of the caller"),
    (Command::Down, "down", "", "Choose the frame of the callee"),
    (Command::Frame, "frame f", "[NUMBER]", "Choose a frame of the stack"),
    (Command::List, "list l", "[PLACE]", "Show source"),
    (Command::Locals, "locals", "", "Show the frame's variables"),
    (Command::Print, "print p", "EXPRESSION", "Evaluate in the frame; an assignment changes a variable"),
    (Command::Expand, "expand x", "EXPRESSION", "List a value's items or fields"),
    (Command::More, "more", "", "Show the next page of stack, list or expand"),
    (Command::Help, "help h ?", "", "Show this. An empty line repeats a step, or shows more"),
    (Command::Go(Resume::End), "quit q exit", "", "End the script"),
];

/// The names of the variables in sight.
pub struct Variables(pub Vec<String>);

impl Command {
    /// The command that a line starts with, and the rest of the line.
    pub fn parse(line: &str) -> Outcome<(Command, &str)> {
        let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let is_meant = |names: &str| names.split(' ').any(|name| name.eq_ignore_ascii_case(word));
        let problem = match COMMANDS.iter().find(|(_, names, ..)| is_meant(names)) {
            Some((_, names, "", _)) if !rest.is_empty() => format!("nothing follows `{}`", first(names)),
            Some((_, names, form, _)) if rest.is_empty() && form.starts_with(char::is_alphabetic) => {
                format!("write `{} {form}`", first(names))
            }
            Some((command, ..)) => return Ok((*command, rest.trim_start())),
            None if let Some(near) = nearest(word, names()) => {
                format!("there is no command `{word}`; did you mean `{near}`?")
            }
            None => format!("there is no command `{word}`; `print EXPRESSION` evaluates, and `help` lists the others"),
        };
        Err(Failure::Request(problem))
    }
}

impl Language for Variables {
    fn complete(&self, before: &str) -> (usize, Vec<String>) {
        let Some(space) = before.trim_start().find(' ') else {
            return (0, names().filter(|name| name.starts_with(before.trim_start())).map(str::to_owned).collect());
        };
        let in_name = |c: char| c.is_alphanumeric() || c == '_' || c == ' ';
        let after_command = before.len() - before.trim_start().len() + space;
        let start = before.trim_end_matches(in_name).len().max(after_command);
        let typed = before[start..].trim_start();
        let fitting =
            self.0.iter().filter(|name| !before[..start].ends_with('.') && fold(name).starts_with(&fold(typed)));
        (before.len() - typed.len(), fitting.cloned().collect())
    }
}

pub fn help() -> impl Iterator<Item = [String; 2]> {
    COMMANDS.iter().map(|(_, names, form, job)| [format!("{} {form}", names.replace(' ', ", ")), job.to_string()])
}

/// Sets `PLACE` or `PLACE if CONDITION`.
pub fn set_breakpoint(launch: &Launch, text: &str, current: &ScriptPath) -> Outcome<Breakpoint> {
    const IF: &str = " if ";
    let at = text.to_ascii_lowercase().find(IF);
    let (place, condition) = at.map_or((text, None), |at| (&text[..at], Some(&text[at + IF.len()..])));
    Ok(launch.debugger.add_breakpoint(&launch.place(place, current)?, condition)?)
}

fn names<'a>() -> impl Iterator<Item = &'a str> {
    COMMANDS.iter().map(|(_, names, ..)| first(names))
}

fn first(names: &str) -> &str {
    names.split(' ').next().unwrap_or(names)
}
