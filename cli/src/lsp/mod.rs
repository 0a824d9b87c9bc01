//! `lsp`: the language server. This file runs its one loop; the analysis that it serves is `argot_analysis`.
//!
//! Messages are handled in order, and none waits for the network or for a whole folder. A request that lacks something
//! is parked, and tried again when there is news. Diagnostics are published whenever no message is waiting.

mod files;
mod navigation;
mod reading;
mod wording;
mod writing;

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread;
use std::time::Instant;

use argot_analysis::Workspace;
use argot_client::Settings;
use gen_lsp_types::Notification as _;
use gen_lsp_types::PublishDiagnosticsNotification;
use lsp_server::{ErrorCode, Message, Notification, Request, RequestId};
use serde::Serialize;
use serde_json::{Value, json};

use crate::failure::{Failure, Outcome};
use crate::framing::{read_frame, write_frame};
use crate::limits::{LOOK_INTERVAL, PARKING_TIMEOUT};
use crate::terminal::note;
use files::Files;

enum Event {
    Frame(Vec<u8>),
    /// Something that was read on another thread has come.
    News,
    End(io::Result<()>),
}

/// Why a request has no result.
enum Unanswered {
    Waiting,
    Failed(ErrorCode, String),
}

type Reply<T> = Result<T, Unanswered>;

#[derive(PartialEq)]
enum Stage {
    Starting,
    Serving,
    ShutDown,
}

struct Server {
    stage: Stage,
    files: Files,
    parked: Vec<(Request, Instant)>,
}

pub fn serve() -> Outcome {
    let (sender, events) = channel();
    let news = sender.clone();
    let workspace = Workspace::new(Settings::load, move || _ = news.send(Event::News));
    thread::spawn(move || sender.send(Event::End(read_input(&sender))));
    Server { stage: Stage::Starting, files: Files::new(workspace), parked: Vec::new() }.run(&events)
}

fn read_input(sender: &Sender<Event>) -> io::Result<()> {
    while let Some(frame) = read_frame(&mut io::stdin().lock())? {
        sender.send(Event::Frame(frame)).ok();
    }
    Ok(())
}

impl Server {
    fn run(&mut self, events: &Receiver<Event>) -> Outcome {
        let mut looked = Instant::now();
        loop {
            let event = match events.try_recv() {
                Ok(event) => Ok(event),
                Err(_) => {
                    self.publish()?;
                    events.recv_timeout(LOOK_INTERVAL.saturating_sub(looked.elapsed()))
                }
            };
            match event {
                Ok(Event::Frame(frame)) => match serde_json::from_slice(&frame) {
                    Ok(Message::Request(request)) => self.take_request(request, Instant::now())?,
                    Ok(Message::Notification(it)) if it.method == "exit" => return self.exit(),
                    Ok(Message::Notification(notification)) => self.take_notification(notification)?,
                    Ok(Message::Response(_)) => {}
                    Err(cause) => {
                        refuse(None, ErrorCode::ParseError, &format!("this is no JSON-RPC message: {cause}"))?
                    }
                },
                Ok(Event::End(read)) => return read.map_err(Failure::to("read from the editor")),
                Ok(Event::News) | Err(RecvTimeoutError::Timeout | RecvTimeoutError::Disconnected) => {
                    looked = Instant::now();
                    self.files.doubt_all();
                    std::mem::take(&mut self.parked)
                        .into_iter()
                        .try_for_each(|(it, asked)| self.take_request(it, asked))?;
                }
            }
        }
    }

    fn exit(&self) -> Outcome {
        if self.stage == Stage::ShutDown {
            Ok(())
        } else {
            Err(Failure::Request("`exit` came before `shutdown`".into()))
        }
    }

    fn take_request(&mut self, request: Request, asked: Instant) -> Outcome {
        let fault = || Unanswered::Failed(ErrorCode::InternalError, "this is a bug in Argot; please report it".into());
        match guarded(|| self.answer(&request, asked)).unwrap_or_else(|| Err(fault())) {
            Ok(result) => send(&format!(r#""id":{},"result":{result}"#, json!(request.id))),
            Err(Unanswered::Waiting) if asked.elapsed() < PARKING_TIMEOUT => {
                self.parked.push((request, asked));
                Ok(())
            }
            Err(Unanswered::Waiting) => {
                refuse(Some(&request.id), ErrorCode::RequestFailed, "the scripts are still being read; try again")
            }
            Err(Unanswered::Failed(code, message)) => refuse(Some(&request.id), code, &message),
        }
    }

    /// The result, as JSON.
    fn answer(&mut self, Request { method, params, .. }: &Request, asked: Instant) -> Reply<String> {
        let refusal = |code, message: &str| Err(Unanswered::Failed(code, message.into()));
        self.files.take_edits();
        let question = files::Question { files: &self.files, params, asked };
        match (&self.stage, method.as_str()) {
            (Stage::Starting, "initialize") => {
                self.files.start(params);
                self.stage = Stage::Serving;
                encode(Ok(introduction()))
            }
            (Stage::Starting, _) => refusal(ErrorCode::ServerNotInitialized, "send `initialize` first"),
            (Stage::ShutDown, _) => refusal(ErrorCode::InvalidRequest, "only `exit` may follow `shutdown`"),
            (_, "shutdown") => {
                self.stage = Stage::ShutDown;
                encode(Ok(()))
            }
            (_, "textDocument/completion") => encode(writing::completion(&question)),
            (_, "textDocument/signatureHelp") => encode(writing::signature_help(&question)),
            (_, "textDocument/formatting") => encode(writing::formatting(&question)),
            (_, "textDocument/hover") => encode(reading::hover(&question)),
            (_, "textDocument/documentSymbol") => encode(reading::document_symbols(&question)),
            (_, "textDocument/semanticTokens/full") => encode(reading::semantic_tokens(&question)),
            (_, "textDocument/documentHighlight") => encode(reading::highlights(&question)),
            (_, "textDocument/definition") => encode(navigation::definition(&question)),
            (_, "textDocument/references") => encode(navigation::references(&question)),
            (_, "textDocument/prepareRename") => encode(navigation::prepare_rename(&question)),
            (_, "textDocument/rename") => encode(navigation::rename(&question)),
            (_, "workspace/symbol") => encode(navigation::workspace_symbols(&question)),
            _ => refusal(ErrorCode::MethodNotFound, &format!("`{method}` is not served here")),
        }
    }

    fn take_notification(&mut self, Notification { method, params }: Notification) -> Outcome {
        let is_about = |request: &Request| request.params["textDocument"]["uri"] == params["textDocument"]["uri"];
        match method.as_str() {
            _ if self.stage != Stage::Serving => return Ok(()),
            "$/cancelRequest" => {
                self.unpark(|it| json!(it.id) == params["id"], ErrorCode::RequestCanceled, "cancelled")?
            }
            // The position of a parked request no longer holds.
            "textDocument/didChange" | "textDocument/didClose" => {
                self.unpark(is_about, ErrorCode::ContentModified, "the file has changed")?;
            }
            _ => {}
        }
        if let Some(Err(cause)) = guarded(|| self.files.take(&method, params)) {
            note(format_args!("warning: `{method}` was ignored: {cause}"));
        }
        Ok(())
    }

    fn unpark(&mut self, is_meant: impl Fn(&Request) -> bool, code: ErrorCode, message: &str) -> Outcome {
        self.parked.extract_if(.., |(it, _)| is_meant(it)).try_for_each(|(it, _)| refuse(Some(&it.id), code, message))
    }

    fn publish(&mut self) -> Outcome {
        for changed in guarded(|| self.files.changed_diagnostics()).into_iter().flatten() {
            send(&format!(r#""method":"{}","params":{}"#, PublishDiagnosticsNotification::METHOD, json!(changed)))?;
        }
        self.files.read_ahead();
        Ok(())
    }
}

fn introduction() -> Value {
    json!({
        "serverInfo": {"name": "argot", "version": env!("CARGO_PKG_VERSION")},
        "capabilities": {
            "positionEncoding": "utf-16",
            "textDocumentSync": {"openClose": true, "change": 2, "save": true},
            // A space goes on with a name of several words, and the others start a member or a part of a path.
            "completionProvider": {"triggerCharacters": [" ", ".", "\"", "/"]},
            "signatureHelpProvider": {"triggerCharacters": ["(", ","]},
            "hoverProvider": true,
            "definitionProvider": true,
            "referencesProvider": true,
            "documentHighlightProvider": true,
            "renameProvider": {"prepareProvider": true},
            "documentSymbolProvider": true,
            "workspaceSymbolProvider": true,
            "documentFormattingProvider": true,
            "semanticTokensProvider": {"legend": wording::legend(), "full": true},
            "workspace": {"workspaceFolders": {"supported": true, "changeNotifications": true}},
        },
    })
}

/// A bug costs one answer, and not the session.
fn guarded<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}

fn encode(reply: Reply<impl Serialize>) -> Reply<String> {
    serde_json::to_string(&reply?).map_err(|cause| Unanswered::Failed(ErrorCode::InternalError, cause.to_string()))
}

fn refuse(id: Option<&RequestId>, code: ErrorCode, message: &str) -> Outcome {
    send(&format!(r#""id":{},"error":{}"#, json!(id), json!({"code": code as i32, "message": message})))
}

fn send(members: &str) -> Outcome {
    write_frame(&format!(r#"{{"jsonrpc":"2.0",{members}}}"#)).map_err(Failure::of_output)
}
