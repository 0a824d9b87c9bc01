//! `dap`: the debugger for editors, over the Debug Adapter Protocol.
//!
//! This thread reads requests, and answers those that can come at any time. The script has a thread of its own, to
//! which the requests about a stop are handed on.

mod breakpoints;
mod launching;
mod sources;
mod stopped;
mod wire;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{Sender, channel};
use std::{io, thread};

use argot_debugger::{Errors, Front};
use serde_json::{Value, json};

use self::breakpoints::Breakpoints;
use self::sources::{Bases, Sources};
use self::stopped::{Editor, THREAD, resume_of};
use self::wire::{OutputEvents, Request, event};
use crate::debug::Launch;
use crate::failure::{Failure, Outcome};

/// What both threads know of a launch.
struct Session {
    launch: Launch,
    sources: Sources,
    is_halted: AtomicBool,
}

struct Adapter {
    session: Arc<Session>,
    /// The attributes of the launch.
    attributes: Value,
    breakpoints: Breakpoints,
    /// To the script's thread, once that has started.
    script: Option<Sender<Request>>,
}

pub fn serve() -> Outcome {
    let (mut input, mut bases, mut adapter) = (io::stdin().lock(), Bases::of(&Value::Null), None::<Adapter>);
    while let Some(request) = wire::read(&mut input).map_err(Failure::to("read a message of the editor"))? {
        match (request.command.as_str(), &mut adapter) {
            ("initialize", _) => {
                bases = Bases::of(&request.arguments);
                request.answer(Ok(capabilities()));
            }
            ("disconnect", _) => {
                request.answer(Ok(Value::Null));
                break;
            }
            ("launch", None) => {
                request.answer(Adapter::launch(&request, bases).map(|new| adapter = Some(new)).map(|()| Value::Null));
                // Breakpoints can be checked from now on.
                adapter.iter().for_each(|_| event("initialized", json!({})));
            }
            ("attach", _) => request.answer(refuse("Argot cannot attach to a running script; use a launch")),
            (_, None) => request.answer(refuse("no script has been launched")),
            (_, Some(adapter)) => adapter.handle(request),
        }
    }
    Ok(())
}

fn capabilities() -> Value {
    json!({
        "supportsConfigurationDoneRequest": true,
        "supportsConditionalBreakpoints": true,
        "supportsFunctionBreakpoints": true,
        "supportsDelayedStackTraceLoading": true,
        "supportsEvaluateForHovers": true,
        "supportsExceptionInfoRequest": true,
        "supportsSetVariable": true,
        "supportsTerminateRequest": true,
        "exceptionBreakpointFilters": [
            {"filter": "uncaught", "label": "Uncaught errors", "default": true},
            {"filter": "caught", "label": "Caught errors", "default": false},
        ],
    })
}

impl Adapter {
    fn launch(request: &Request, bases: Bases) -> Outcome<Adapter> {
        let launch = Launch::new(launching::subject(request)?)?;
        let session = Session { launch, sources: Sources::new(bases), is_halted: false.into() }.into();
        Ok(Adapter {
            session,
            attributes: request.arguments.clone(),
            breakpoints: Breakpoints::default(),
            script: None,
        })
    }

    fn handle(&mut self, request: Request) {
        let Session { launch, sources, is_halted } = &*self.session;
        let outcome = match request.command.as_str() {
            "setBreakpoints" => Ok(self.breakpoints.set_in_source(&self.session, &request)),
            "setFunctionBreakpoints" => Ok(self.breakpoints.set_by_name(&self.session, &request)),
            "setExceptionBreakpoints" => {
                let has = |filter: &str| request.list("filters").iter().any(|it| it == filter);
                launch.debugger.stop_at(Errors { uncaught: has("uncaught"), caught: has("caught") });
                Ok(Value::Null)
            }
            "threads" => Ok(json!({"threads": [{"id": THREAD, "name": launch.program.entry().as_str()}]})),
            "source" => sources.content(launch, &request),
            // These are answered first, as the events that they cause must follow the answer.
            "configurationDone" if self.script.is_none() => {
                request.answer(Ok(Value::Null));
                return self.start();
            }
            "pause" => {
                request.answer(Ok(Value::Null));
                return launch.debugger.pause();
            }
            "terminate" => return self.terminate(request),
            command if stopped::REQUESTS.contains(&command) || resume_of(command).is_some() => {
                let is_resuming = resume_of(command).is_some();
                match (&self.script, if is_resuming { is_halted.swap(false, SeqCst) } else { is_halted.load(SeqCst) }) {
                    (Some(script), true) => return drop(script.send(request)),
                    _ => refuse("the script is not stopped; pause it first"),
                }
            }
            command => refuse(&format!("`{command}` is not possible now, or not supported")),
        };
        request.answer(outcome);
    }

    fn start(&mut self) {
        let (session, (sender, requests)) = (self.session.clone(), channel());
        let (is_watched, stops_on_entry) = (self.attributes["noDebug"] != true, self.attributes["stopOnEntry"] == true);
        self.script = Some(sender);
        if stops_on_entry {
            session.launch.debugger.pause();
        }
        thread::spawn(move || {
            let editor = || {
                Box::new(Editor { session: session.clone(), requests, is_at_entry: stops_on_entry }) as Box<dyn Front>
            };
            let outcome = session.launch.run(is_watched.then(editor), Box::new(OutputEvents));
            if let Err(failure) = &outcome {
                wire::output("stderr", &(wire::text_of(failure) + "\n"));
            }
            event("exited", json!({"exitCode": i32::from(outcome.is_err())}));
            event("terminated", json!({}));
        });
    }

    fn terminate(&mut self, request: Request) {
        request.answer(Ok(Value::Null));
        self.session.launch.debugger.end();
        // A stopped script gives `Resume::End` once no request can come.
        if self.script.replace(channel().0).is_none() {
            event("terminated", json!({}));
        }
        self.session.is_halted.store(false, SeqCst);
    }
}

fn refuse<T>(problem: &str) -> Outcome<T> {
    Err(Failure::Request(problem.to_owned()))
}
