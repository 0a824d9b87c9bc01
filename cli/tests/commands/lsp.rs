//! `argot lsp` over its pipes: what needs a server, and what no real editor would send. Neovim's test covers the rest.

use std::fs;
use std::io::{BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use lsp_server::Message;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::site::Site;

const MAIN: &str = "Rates = Link(\"lib/rates\");\nPrint(Rates.Day Rate());\n";

/// An editor with the folder `desk`, and the one file `main.argot` open.
struct Editor {
    server: Child,
    messages: Receiver<Value>,
    uri: String,
    requests: i32,
}

impl Editor {
    fn start(site: &Site, user: &str, text: &str) -> Editor {
        site.write("desk/argot.toml", "");
        let mut server = site.argot(user, &["lsp"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut output, (sender, messages)) = (BufReader::new(server.stdout.take().unwrap()), channel());
        // The protocol crate cannot read an error that has no id.
        std::thread::spawn(move || {
            while let Some(read) = Message::read(&mut output).transpose() {
                sender.send(read.map_or_else(|cause| json!({"unread": cause.to_string()}), |it| json!(it))).ok();
            }
        });
        let uri = format!("file://{}", site.path("desk/main.argot").display());
        let mut editor = Editor { server, messages, uri, requests: 0 };
        assert_eq!(editor.ask("shutdown", Value::Null)["error"]["code"], -32002);
        editor.ask("initialize", json!({"capabilities": {}, "rootUri": null}));
        let item = json!({"uri": editor.uri, "languageId": "argot", "version": 1, "text": text});
        editor.tell("textDocument/didOpen", json!({"textDocument": item}));
        editor
    }

    fn write(&mut self, body: &str) {
        write!(self.server.stdin.as_mut().unwrap(), "Content-Length: {}\r\n\r\n{body}", body.len()).unwrap();
    }

    fn tell(&mut self, method: &str, params: Value) {
        self.write(&json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string());
    }

    fn request(&mut self, method: &str, params: Value) -> i32 {
        self.requests += 1;
        self.write(&json!({"jsonrpc": "2.0", "id": self.requests, "method": method, "params": params}).to_string());
        self.requests
    }

    fn until(&self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        std::iter::repeat_with(|| self.messages.recv_timeout(Duration::from_secs(60)).unwrap()).find(is_wanted).unwrap()
    }

    /// The next response, which must be the one to this request.
    fn response(&self, id: i32) -> Value {
        let response = self.until(|message| message["id"].is_number());
        assert_eq!(response["id"], id, "{response}");
        response
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        let id = self.request(method, params);
        self.response(id)
    }

    fn at(&self, line: u32, character: u32) -> Value {
        json!({"textDocument": {"uri": self.uri}, "position": {"line": line, "character": character}, "newName": "N"})
    }

    fn edit(&mut self, line: u32, characters: [u32; 2], text: &str) {
        let [start, end] = characters.map(|character| json!({"line": line, "character": character}));
        let changes = json!([{"range": {"start": start, "end": end}, "text": text}]);
        self.tell(
            "textDocument/didChange",
            json!({"textDocument": {"uri": self.uri, "version": 2}, "contentChanges": changes}),
        );
    }

    fn diagnostic(&self, words: &str) -> Value {
        let first = |message: &Value| message["params"]["diagnostics"][0].clone();
        first(&self.until(|it| first(it)["message"].as_str().is_some_and(|text| text.contains(words))))
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        self.server.kill().ok();
        self.server.wait().ok();
    }
}

fn site_with_prod() -> Site {
    let site = Site::start();
    site.write(
        "work/lib/rates.argot",
        "\u{FEFF}/* é😀 */ Day Rate = Func(Days) { Days };\r\n// Yearly.\r\nBase = Const(1);",
    );
    site.promote();
    site
}

#[test]
fn a_link_that_the_folder_lacks_leads_into_prod() {
    let site = site_with_prod();
    for user in ["bob", "grid"] {
        let mut editor = Editor::start(&site, user, MAIN);
        editor.diagnostic("`Day Rate` takes 1 argument, but was given 0");
        let found = editor.ask("textDocument/definition", editor.at(1, 14))["result"][0].take();
        assert_eq!(found["range"]["start"], json!({"line": 0, "character": 10}));
        let copy = fs::read_to_string(found["uri"].as_str().unwrap().strip_prefix("file://").unwrap()).unwrap();
        assert!(copy.starts_with("/* é😀 */ Day Rate"));
        let refusal = editor.ask("textDocument/rename", editor.at(1, 14))["error"]["message"].take();
        assert_eq!(refusal, "`Day Rate` cannot be renamed: it is defined in `lib/rates`, which is not in this folder");
        let mut offered =
            std::iter::repeat_with(|| editor.ask("textDocument/completion", editor.at(0, 18))).take(100_000);
        assert!(offered.any(|it| it["result"]["items"][0]["label"] == "lib/rates"));
    }
}

#[test]
fn source_is_fetched_only_to_be_shown_and_typing_never_waits_for_it() {
    let site = site_with_prod();
    let mut editor = Editor::start(&site, "bob", MAIN);
    editor.diagnostic("takes 1 argument");
    let signal = |signal| kill_process(Pid::from_raw(site.server_id() as i32).unwrap(), signal).unwrap();
    signal(Signal::STOP);
    let (outdated, cancelled) = (
        editor.request("textDocument/hover", editor.at(1, 14)),
        editor.request("textDocument/definition", editor.at(1, 14)),
    );
    editor.tell("$/cancelRequest", json!({"id": cancelled}));
    assert_eq!(editor.response(cancelled)["error"]["code"], -32800);
    editor.edit(1, [12, 22], "Bas");
    assert_eq!(editor.response(outdated)["error"]["code"], -32801);
    editor.diagnostic("did you mean `Base`?");
    assert_eq!(editor.ask("textDocument/completion", editor.at(1, 15))["result"]["items"][0]["label"], "Base");
    editor.edit(1, [15, 15], "e");
    let hover = editor.request("textDocument/hover", editor.at(1, 14));
    signal(Signal::CONT);
    assert_eq!(editor.response(hover)["result"]["contents"]["value"], "```argot\nBase = Const(1)\n```\n\nYearly.");
}

#[test]
fn with_no_server_in_reach_a_link_is_unchecked_until_its_file_appears() {
    let mut site = Site::without_server();
    site.tokens.insert("bob", "token".into());
    let mut editor = Editor::start(&site, "bob", MAIN);
    assert_eq!(editor.diagnostic("cannot reach the server")["severity"], 2);
    assert_eq!(editor.ask("textDocument/hover", editor.at(1, 14))["result"], Value::Null);
    site.write("desk/lib/rates.argot", "// ![](http://127.0.0.1:1/x) <img>\nDay Rate = Func(Days) { Days };");
    assert_eq!(editor.diagnostic("takes 1 argument")["severity"], 1);
    let hover = editor.ask("textDocument/hover", editor.at(1, 14))["result"]["contents"]["value"].to_string();
    assert!(hover.contains("img") && !hover.contains("](") && !hover.contains("<img"), "{hover}");
}

#[test]
fn edits_count_a_byte_order_mark_that_was_sent_and_formatting_keeps_the_line_ends() {
    let site = Site::without_server();
    let mut editor = Editor::start(&site, "", "\u{FEFF}Print(\"😀\", 1);\r\nPrint(2,3);\r\nPrint(4);\r\n");
    editor.edit(0, [13, 14], "Oops");
    assert_eq!(editor.diagnostic("`Oops`")["range"]["start"], json!({"line": 0, "character": 13}));
    let range = json!({"start": {"line": 1, "character": 0}, "end": {"line": 2, "character": 0}});
    let edits = editor.ask("textDocument/formatting", editor.at(0, 0))["result"].take();
    assert_eq!(edits, json!([{"range": range, "newText": "Print(2, 3);\r\n"}]));
}

#[test]
fn bad_messages_get_errors_and_the_session_goes_on() {
    let site = Site::without_server();
    let mut editor = Editor::start(&site, "", "X = (");
    editor.write("{\"half");
    editor.until(|message| message["unread"].as_str().is_some_and(|text| text.contains("-32700")));
    editor.tell("textDocument/didChange", json!({"textDocument": 7}));
    editor.edit(9, [u32::MAX, 0], "\"");
    assert_eq!(editor.ask("no/such", Value::Null)["error"]["code"], -32601);
    let methods = "completion signatureHelp formatting hover documentSymbol semanticTokens/full documentHighlight definition references";
    for method in methods.split(' ').map(|name| format!("textDocument/{name}")) {
        for params in [Value::Null, json!({"textDocument": {"uri": "file:///shut.argot"}})] {
            assert_eq!(editor.ask(&method, params)["error"]["code"], -32602, "{method}");
        }
        assert!(editor.ask(&method, editor.at(u32::MAX, u32::MAX)).get("result").is_some(), "{method}");
    }
    editor.ask("shutdown", Value::Null);
    editor.tell("exit", Value::Null);
    assert!(editor.server.wait().unwrap().success());

    let mut editor = Editor::start(&site, "", "");
    editor.server.stdin.as_mut().unwrap().write_all(b"Content-Length: 999999999999999\r\n\r\n").unwrap();
    assert_eq!(editor.server.wait().unwrap().code(), Some(1));
}
