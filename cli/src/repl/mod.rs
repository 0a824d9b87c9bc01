//! `repl`: evaluates what is typed, among the variables, definitions and links that earlier input left.

mod names;

use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use argot_client::stored::Objects;
use argot_client::{Access, Database, ObjectStore, OnDemand, Options, Root, Vm};
use argot_vm::{EvaluationError, standard};
use clap::Args;
use clap::builder::{PathBufValueParser, TypedValueParser};
use parking_lot::Mutex;

use self::names::Names;
use crate::arguments::{Allow, Place, place};
use crate::failure::{Failure, Outcome};
use crate::prompt::{Input, Prompt, is_interactive, on_interrupt};
use crate::terminal::{note, print};

const HELP: &str = "\
Type a statement, and its value is shown. It goes on in a new line while a bracket is open.
Use a script with `Curves = Link(\"lib/curves\")`, and then `Curves.Flat(0.05)`.
  Tab        completes a name, or a link's path
  Up, Ctrl-R find earlier input
  Ctrl-C     stops what runs, or drops what is typed
  :doc NAME  shows what a name is
  :reset     forgets all names, and reads linked scripts anew
  :quit      ends the session, as Ctrl-D does";

#[derive(Args)]
pub struct Arguments {
    /// Where links lead: a folder, laid over prod, or a database alone, as in prod@42, dev or review/7
    #[arg(value_name = "PLACE", default_value = ".", value_parser = PathBufValueParser::new().try_map(place))]
    place: Place,
    #[command(flatten)]
    allow: Allow,
}

struct Session {
    vm: Vm,
    scripts: Arc<OnDemand>,
}

pub fn repl(arguments: Arguments) -> Outcome {
    let mut session = Session::start(&arguments)?;
    let mut prompt = Prompt::open("repl", Names::new(session.scripts.clone()))?;
    let interrupter = Arc::new(Mutex::new(session.vm.interrupter()));
    if is_interactive() {
        let interrupter = interrupter.clone();
        on_interrupt(move || interrupter.lock().interrupt())?;
        note(format_args!("Argot {}. Type :help for help, and Ctrl-D to leave.", env!("CARGO_PKG_VERSION")));
    }
    let mut failures = 0;
    loop {
        let text = match prompt.read("> ")? {
            Input::Text(text) => text,
            Input::Cancelled => continue,
            Input::End => break,
        };
        let (command, rest) = text.trim().split_once(' ').unwrap_or((text.trim(), ""));
        let outcome = match command.to_lowercase().as_str() {
            "" => Ok(()),
            ":quit" | ":q" => break,
            ":help" => print(HELP),
            ":doc" => prompt.language().show(rest, &session.vm.links()),
            ":reset" => Session::start(&arguments).map(|fresh| {
                *interrupter.lock() = fresh.vm.interrupter();
                (*prompt.language(), session) = (Names::new(fresh.scripts.clone()), fresh);
            }),
            _ if command.starts_with(':') => Err(Failure::Usage(format!("{command} is no command; :help lists them"))),
            _ => session.evaluate(&text, prompt.language()),
        };
        match outcome {
            Ok(()) => {}
            Err(Failure::OutputClosed) => return outcome,
            Err(failure) => {
                failure.report();
                failures += 1;
            }
        }
    }
    // Whoever typed an error has seen it, but a pipe's sender has only the exit status.
    match failures {
        1.. if !is_interactive() => Err(Failure::Request(format!("{failures} of the inputs failed"))),
        _ => Ok(()),
    }
}

impl Session {
    fn start(Arguments { place, allow }: &Arguments) -> Outcome<Session> {
        let (root, database) = match place {
            Place::Local(folder) if !folder.is_file() => (Some(Root::around(folder)?.0.folder), Database::Prod),
            Place::Served(database, None) => (None, database.clone()),
            Place::Local(file) => return Err(no_place(&file.with_extension(""))),
            Place::Served(_, Some(script)) => return Err(no_place(script.as_str().as_ref())),
        };
        let is_trusted = database.is_trusted(|| Outcome::Ok(crate::client()?.who_am_i()?.user.map(|it| it.name)))?;
        let scripts = Arc::new(OnDemand::new(root, database, argot_client::Client::from_environment()));
        let mut vm = Vm::new(scripts.clone(), Options::default())?;
        if crate::run::grant_host(&mut vm, is_trusted, allow).contains(&Access::Objects) {
            vm.grant::<dyn Objects>(Rc::new(ObjectStore::without_program(None)));
        }
        Ok(Session { vm, scripts })
    }

    fn evaluate(&mut self, text: &str, names: &mut Names) -> Outcome {
        let links = self.vm.links();
        let result = match self.vm.evaluate(text) {
            Ok(value) => Ok(value),
            Err(EvaluationError::Run(error)) => Err(error),
            Err(EvaluationError::Compile(errors)) => {
                let rendered: Vec<_> = errors.iter().map(|error| error.render("<input>", Some(text))).collect();
                return Err(Failure::Located(rendered.join("\n")));
            }
        };
        names.remember(text);
        result?.map_or(Ok(()), print)?;
        // A link that leads nowhere is told now, and not at its first use.
        for (_, script) in self.vm.links().iter().filter(|link| !links.contains(link)) {
            if standard::is_reserved(script.key()) {
                self.scripts.read(script)?;
            } else {
                self.scripts.load(script)?;
            }
        }
        Ok(())
    }
}

fn no_place(script: &Path) -> Failure {
    Failure::Usage(format!("name a folder or a database, and at the prompt type Name = Link(\"{}\")", script.display()))
}
