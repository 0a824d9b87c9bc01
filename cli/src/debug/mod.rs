//! `debug`: runs a script under the debugger, with a prompt. The debug adapter starts its runs here too.

mod commands;
mod console;
mod screen;

use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use argot_client::{Options, Program, ScriptPath, Suite, Target, parse_path};
use argot_debugger::{Debugger, Front, Place};
use argot_syntax::names::{fold, tidy};
use argot_testing::TestLimits;
use clap::Args;

use self::console::Console;
use self::screen::Screen;
use crate::arguments::{self, Allow};
use crate::failure::{Failure, Outcome};
use crate::terminal::note;
use crate::{prompt, run};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    subject: Subject,
    /// Run to a breakpoint, and do not stop at the first line: 12, Price, lib/curves:12 or "12 if Spot < 0"
    #[arg(short, long = "break", value_name = "PLACE")]
    breakpoints: Vec<String>,
}

// What is to be debugged. A doc comment here would replace the command's own help.
#[derive(Args)]
pub struct Subject {
    #[command(flatten)]
    pub program: arguments::Program,
    /// Debug this test of the script, and not its main body. A part of the name will do
    #[arg(long, value_name = "NAME", conflicts_with_all = ["lists", "arguments"])]
    pub test: Option<String>,
    #[command(flatten)]
    pub allow: Allow,
    /// What the script's Arguments() gives
    #[arg(last = true, value_name = "ARGS")]
    pub arguments: Vec<String>,
}

/// A program that is loaded, and ready to run under a debugger.
pub struct Launch {
    pub program: Program,
    pub debugger: Debugger,
    pub subject: Subject,
}

pub fn debug(arguments: Arguments) -> Outcome {
    let launch = Arc::new(Launch::new(arguments.subject)?);
    for text in &arguments.breakpoints {
        commands::set_breakpoint(&launch, text, launch.program.entry())?;
    }
    if arguments.breakpoints.is_empty() {
        launch.debugger.pause();
    }
    let (is_pausing, debugger, screen) = (Arc::new(AtomicBool::new(false)), launch.debugger.clone(), Screen::default());
    let console = Console::new(launch.clone(), screen.clone(), is_pausing.clone())?;
    // A script that waits in a built-in reaches no line, so a second Ctrl-C ends it.
    prompt::on_interrupt(move || if is_pausing.swap(true, SeqCst) { debugger.end() } else { debugger.pause() })?;
    let outcome = launch.run(Some(Box::new(console)), screen.script_output());
    screen.end_line()?;
    match &launch.subject.test {
        _ if outcome.is_err() || launch.debugger.was_ended() => {}
        Some(test) => note(format_args!("{test} passed.")),
        None if arguments.breakpoints.is_empty() && !launch.debugger.has_stopped() => {
            note("The script holds only definitions. Debug a script that links it, or one of its tests with --test.");
        }
        None => note("The script has ended."),
    }
    outcome
}

impl Launch {
    pub fn new(mut subject: Subject) -> Outcome<Launch> {
        let program = run::load(&subject.program)?;
        subject.test = subject.test.map(|wanted| find_test(&program, &wanted)).transpose()?;
        let debugger = Debugger::new(program.scripts());
        debugger.source(program.entry().key()).map_err(Failure::to("debug without source"))?;
        Ok(Launch { program, debugger, subject })
    }

    /// A script gets what `run` gives it. A test gets what `test` gives it, but for the limit on its time.
    pub fn run(&self, front: Option<Box<dyn Front>>, output: Box<dyn Write>) -> Outcome {
        let Launch { program, debugger, subject } = self;
        let memory_limit_bytes = subject.test.as_ref().map(|_| TestLimits::default().memory_bytes);
        let options = Options { arguments: subject.arguments.clone(), memory_limit_bytes, ..Options::default() };
        let mut vm = std::mem::ManuallyDrop::new(debugger.vm(options, front)?);
        if subject.test.is_none() {
            run::grant(&mut vm, program, &subject.program, &subject.allow)?;
        }
        // After the grants, which would send what untrusted code prints straight to standard output.
        vm.set_output(output);
        Ok(debugger.run(&mut vm, program.entry(), subject.test.as_deref())?)
    }

    /// A place that names no script is in `current`.
    pub fn place(&self, text: &str, current: &ScriptPath) -> Outcome<Place> {
        Ok(Place::parse(text, |name| name.map_or_else(|| Ok(current.clone()), |name| self.script(name)))?)
    }

    /// The script that is named by its file, by its path or as a target.
    pub fn script(&self, name: &str) -> Result<ScriptPath, String> {
        let file = Path::new(name);
        let parsed =
            || if Target::is_meant_by(name) { name.parse().map(|it: Target| it.script) } else { parse_path(name) };
        file.is_file()
            .then(|| self.program.script_in(file))
            .flatten()
            .map_or_else(parsed, Ok)
            .map_err(|why| why.to_string())
    }
}

impl From<argot_debugger::Error> for Failure {
    fn from(error: argot_debugger::Error) -> Failure {
        Failure::Request(error.to_string())
    }
}

fn find_test(program: &Program, wanted: &str) -> Outcome<String> {
    let (Suite { script, tests, .. }, part) = (Suite::of_program(program)?, fold(&tidy(wanted)));
    let exact = tests.iter().filter(|name| [part.clone(), format!("test {part}")].contains(&fold(name))).take(1);
    let exact: Vec<_> = exact.cloned().collect();
    let similar = || tests.iter().filter(|name| fold(name).contains(&part)).cloned().collect();
    Err(Failure::Request(match &if exact.is_empty() { similar() } else { exact }[..] {
        [name] => return Ok(name.clone()),
        _ if tests.is_empty() => {
            format!("{script} has no tests; a test is a Func named `Test ...` that needs no arguments")
        }
        [] => format!("no test of {script} matches \"{wanted}\"; it has {}", tests.join(", ")),
        several => format!("\"{wanted}\" matches {}; name one of them", several.join(", ")),
    }))
}
