//! Runs a program under the debugger, and holds it to a dialogue.
//!
//! A line that starts with `> ` is a command, and the other lines are what must follow from it. Output shows as
//! `| TEXT`. The script starts paused.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io::{self, Write};
use std::rc::Rc;
use std::time::Duration;

use argot_debugger::limits::BRIEF_BYTES;
use argot_debugger::{Debugger, Error, Errors, Front, Halt, Place, Reason, Resume, Scope, Shown};
use argot_generator::{entry, link};
use argot_vm::{Options, ScriptPath};

#[derive(Clone, Default)]
struct Log(Rc<RefCell<String>>);

struct Scripted {
    commands: VecDeque<String>,
    log: Log,
}

#[track_caller]
pub fn assert_dialogue(program: &str, dialogue: &str) {
    let expected: String = dialogue.trim().lines().map(|line| format!("{}\n", line.trim())).collect();
    let commands = expected.lines().filter_map(|line| line.strip_prefix("> ")).map(str::to_owned).collect();
    let (debugger, log) = (Debugger::new(link(program.trim_start()).unwrap()), Log::default());
    let options = Options { memory_limit_bytes: Some(256 << 20), ..Options::default() };
    let mut vm = debugger.vm(options, Some(Box::new(Scripted { commands, log: log.clone() }))).unwrap();
    vm.set_output(Box::new(log.clone()));
    debugger.pause();
    if let Err(error) = debugger.run(&mut vm, &entry(), None) {
        log.add(format!("ended by {}", error.kind));
    }
    let actual = log.0.take();
    assert!(actual == expected, "the dialogue was:\n{actual}");
}

pub fn place(text: &str) -> Result<Place, Error> {
    Place::parse(text, |script| Ok(script.map_or(entry(), |path| ScriptPath::parse(path).unwrap())))
}

impl Log {
    fn add(&self, line: String) {
        *self.0.borrow_mut() += &(line + "\n");
    }
}

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        String::from_utf8_lossy(bytes).lines().for_each(|line| self.add(format!("| {line}")));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Front for Scripted {
    fn halted(&mut self, halt: &Halt<'_, '_>) -> Resume {
        let reason = match &halt.reason {
            Reason::Pause | Reason::Step => String::new(),
            Reason::Breakpoint(id) => format!(", breakpoint {}", id.0),
            Reason::BadCondition(_, problem) => format!(", {problem}"),
            Reason::Error { error, is_caught } => {
                format!(", {} {}", ["uncaught", "caught"][*is_caught as usize], error.kind)
            }
        };
        let returned = halt.returned().map_or(String::new(), |value| format!(", gave {}", value.text(BRIEF_BYTES)));
        self.log.add(format!("{}{reason}{returned}", frame(halt, 0)));
        let mut selected = 0;
        while let Some(command) = self.commands.pop_front() {
            self.log.add(format!("> {command}"));
            match command.split_once(' ').unwrap_or((&command, "")) {
                ("continue", _) => return Resume::Continue,
                ("in", _) => return Resume::StepIn,
                ("over", _) => return Resume::StepOver,
                ("out", _) => return Resume::StepOut,
                ("frame", number) => selected = number.parse().unwrap(),
                ("time", ms) => halt.debugger.set_evaluation_time(Duration::from_millis(ms.parse().unwrap())),
                ("errors", which) => {
                    halt.debugger.stop_at(Errors { uncaught: which != "none", caught: which == "all" })
                }
                (word, rest) => {
                    self.log.add(ask(halt, selected, word, rest).unwrap_or_else(|error| format!("error: {error}")))
                }
            }
        }
        Resume::End
    }
}

fn ask(halt: &Halt<'_, '_>, selected: usize, word: &str, rest: &str) -> Result<String, Error> {
    let list = |values: Vec<Shown<'_>>| {
        let each = values
            .iter()
            .map(|it| format!("{} = {}", it.expression.as_ref().unwrap_or(&it.name), it.text(BRIEF_BYTES)));
        format!("({})", each.collect::<Vec<_>>().join("; "))
    };
    Ok(match word {
        "break" => {
            let (at, condition) = rest.split_once(" if ").unwrap_or((rest, ""));
            halt.debugger.add_breakpoint(&place(at)?, Some(condition))?.to_string()
        }
        "stack" => (0..halt.depth()).map(|number| frame(halt, number)).collect::<Vec<_>>().join(" < "),
        "locals" => list(halt.variables(selected, Scope::Local)),
        "captured" => list(halt.variables(selected, Scope::Captured)),
        "script" => list(halt.variables(selected, Scope::Script)),
        "print" => halt.evaluate(selected, rest)?.text(BRIEF_BYTES),
        from => {
            list(halt.evaluate(selected, rest)?.entries(from.strip_prefix("entries@").unwrap().parse().unwrap(), 3))
        }
    })
}

fn frame(halt: &Halt<'_, '_>, number: usize) -> String {
    let call = halt.call(number).unwrap();
    format!("{} at {}:{}", call.function, call.path, call.line)
}
