//! The messages of the Debug Adapter Protocol: requests, their answers, and events.

use std::io::{self, BufRead, Write};

use argot_client::escape_controls;
use parking_lot::{Mutex, const_mutex};
use serde_json::{Value, json};

use crate::failure::{Failure, Outcome};
use crate::framing::{read_frame, write_frame};

/// The number of the last message sent. Holding it keeps two threads' messages apart.
static SENT: Mutex<u64> = const_mutex(0);

pub struct Request {
    pub command: String,
    pub arguments: Value,
    number: Value,
}

/// What a script prints, as events. An editor's console obeys control sequences as a terminal does.
pub struct OutputEvents;

/// Nothing at the end of the input.
pub fn read(input: &mut impl BufRead) -> io::Result<Option<Request>> {
    while let Some(body) = read_frame(input)? {
        let mut message: Value = serde_json::from_slice(&body)?;
        if let (true, Some(command)) = (message["type"] == "request", message["command"].as_str()) {
            let command = command.to_owned();
            return Ok(Some(Request {
                command,
                arguments: message["arguments"].take(),
                number: message["seq"].take(),
            }));
        }
    }
    Ok(None)
}

impl Request {
    pub fn answer(&self, outcome: Outcome<Value>) {
        let Request { command, number, .. } = self;
        let mut response =
            json!({"type": "response", "request_seq": number, "command": command, "success": outcome.is_ok()});
        match outcome {
            Ok(Value::Null) => {}
            Ok(body) => response["body"] = body,
            Err(failure) => (response["message"], response["body"]) = (text_of(&failure).into(), json!({})),
        }
        send(response);
    }

    pub fn text(&self, name: &str) -> Outcome<&str> {
        self.arguments[name]
            .as_str()
            .ok_or_else(|| Failure::Usage(format!("`{}` needs the text `{name}`", self.command)))
    }

    /// One that is left out is 0.
    pub fn count(&self, name: &str) -> usize {
        self.arguments[name].as_u64().map_or(0, |count| count.min(u32::MAX.into()) as usize)
    }

    pub fn list(&self, name: &str) -> &[Value] {
        self.arguments[name].as_array().map_or(&[], Vec::as_slice)
    }
}

pub fn event(name: &str, body: Value) {
    send(json!({"type": "event", "event": name, "body": body}));
}

pub fn output(category: &str, text: &str) {
    event("output", json!({"category": category, "output": escape_controls(text)}));
}

pub fn text_of(failure: &Failure) -> String {
    match failure {
        Failure::Request(text) | Failure::Located(text) | Failure::Usage(text) => escape_controls(text).into(),
        Failure::OutputClosed => "the output was closed".into(),
    }
}

/// If the editor has gone, the end of the input ends the session.
fn send(mut message: Value) {
    let mut sent = SENT.lock();
    *sent += 1;
    message["seq"] = json!(*sent);
    write_frame(&message.to_string()).ok();
}

impl Write for OutputEvents {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        output("stdout", &String::from_utf8_lossy(bytes));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
