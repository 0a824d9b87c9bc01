//! The language server and `argot check` on a large workspace. The real `argot lsp` is driven over its pipes, one
//! keystroke at a time, and every answer is checked.

use std::fs;
use std::io::BufReader;
use std::path::Path;
use std::process::{Child, ChildStdout, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use lsp_server::{Message, Notification, Request};
use serde_json::{Value, json};

use crate::Settings;
use crate::corpus::{argot_scripts, files_under, scripts_in};
use crate::daemon::status_mib;
use crate::job::{Job, elapsed_ms, median, peaks_mib, race};
use crate::peers::{GNU_TIME, python_with};
use crate::report::{Targets, figure, print_table, row};

const RUFF: &str = "ruff==0.17.8";
/// Spread evenly over the scripts by size, the largest included.
const EDITED_FILES: usize = 10;
const ANSWER_TARGET_MS: f64 = 20.0;
const CHECK_TARGET_MS: f64 = 2000.0;

struct Editor {
    server: Child,
    output: BufReader<ChildStdout>,
    /// Numbers both requests and versions.
    count: i32,
}

#[derive(Default)]
struct Times {
    first_diagnostics: Vec<f64>,
    first_references: Vec<f64>,
    diagnostics: Vec<f64>,
    completion: Vec<f64>,
    references: Vec<f64>,
    rename: Vec<f64>,
    symbols: Vec<f64>,
}

pub fn measure(argot: &Path, settings: &Settings) -> Result<()> {
    let scripts = settings.scripts.unwrap_or(2000);
    let folder = argot_scripts(scripts)?.canonicalize()?;
    let read = |file| Ok((fs::read_to_string(folder.join(&file))?, folder.join(file)));
    let mut files = files_under(&folder)?.into_iter().map(read).collect::<Result<Vec<_>>>()?;
    let lines: usize = files.iter().map(|(text, _)| text.lines().count()).sum();
    files.retain(|(text, _)| text.contains("= Link(") && text.contains("= Func("));
    files.sort_by_key(|(text, _)| std::cmp::Reverse(text.len()));
    let edited: Vec<_> = files.iter().step_by(files.len().div_ceil(EDITED_FILES)).collect();
    let (argot, mut times, mut peak_mib) = (Job::new(argot).inside(&folder), Times::default(), 0.0f64);
    for _ in 0..settings.runs {
        peak_mib = peak_mib.max(session(&argot, &folder, &edited, &mut times)?);
    }

    println!(
        "## The editor and the check\n\n{scripts} scripts of {lines} lines. {} keystrokes.\n",
        times.diagnostics.len()
    );
    let timed = [
        ("From the start to the first diagnostics", &times.first_diagnostics),
        ("From the start to the first references", &times.first_references),
        ("From a keystroke to its diagnostics", &times.diagnostics),
        ("From a keystroke to its completions", &times.completion),
        ("References of a linked definition", &times.references),
        ("Renaming it", &times.rename),
        ("A search for symbols", &times.symbols),
    ];
    let rows = timed
        .map(|(what, times)| row(what, [median(times.clone()), slowest(times, 0.99), slowest(times, 1.0)].map(figure)));
    print_table(&["", "Median, ms", "p99", "Slowest"], &rows);
    println!("The language server's memory peaks at {} MiB.\n", figure(peak_mib));
    let mut targets = Targets::default();
    targets.at_most("Diagnostics at p99 ÷ 20 ms", slowest(&times.diagnostics, 0.99) / ANSWER_TARGET_MS, 1.0);
    targets.at_most("Completion at p99 ÷ 20 ms", slowest(&times.completion, 0.99) / ANSWER_TARGET_MS, 1.0);
    targets.at_most("`argot check` ÷ 2 s", measure_check(&argot, scripts, settings)? / CHECK_TARGET_MS, 1.0);
    targets.print();
    Ok(())
}

/// Against Ruff's search for undefined and unused names in the same code as Python. That follows no imports.
fn measure_check(argot: &Job, scripts: u32, settings: &Settings) -> Result<f64> {
    let ruff = python_with(RUFF)?.args(["-c", "import ruff; print(ruff.find_ruff_bin())"]).text()?;
    let options = ["check", "--isolated", "--no-cache", "--no-respect-gitignore", "--select=F", "--exit-zero"];
    let jobs = [argot.arg("check"), Job::new(ruff).args(options).inside(&scripts_in("python", scripts)?)];
    let (times_ms, peaks) = (race(&jobs, settings.runs)?, peaks_mib(&jobs, &GNU_TIME.find()?.job())?);
    let rows = [row("Time, ms", times_ms.map(figure)), row("Peak memory, MiB", peaks.map(figure))];
    print_table(&["The whole workspace", "argot check", &RUFF.replace("==", " ")], &rows);
    Ok(times_ms[0])
}

/// Gives the server's peak memory.
fn session(argot: &Job, folder: &Path, files: &[&(String, std::path::PathBuf)], times: &mut Times) -> Result<f64> {
    let started = Instant::now();
    let mut server = argot.arg("lsp").command().stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let mut editor = Editor { output: BufReader::new(server.stdout.take().context("no pipe")?), server, count: 0 };
    editor.ask("initialize", json!({"capabilities": {}, "rootUri": format!("file://{}", folder.display())}))?;
    for (number, (text, file)) in files.iter().enumerate() {
        let uri = format!("file://{}", file.display());
        editor.tell(
            "textDocument/didOpen",
            json!({"textDocument": {"uri": uri, "languageId": "argot", "version": editor.count, "text": text}}),
        )?;
        editor.diagnostics(&uri)?;
        times.first_diagnostics.extend((number == 0).then(|| elapsed_ms(started)));
        let link = text.split_once(" = Link(").context("no link")?.0.rsplit('\n').next().unwrap_or_default();
        let (line, call) = text
            .lines()
            .enumerate()
            .find_map(|(at, it)| Some((at, (it.find(&format!("{link}."))?, it))))
            .context("no call")?;
        let start = call.0 + link.len() + 1;
        let name = call.1[start..].split('(').next().unwrap_or_default();
        let mut place = json!({"textDocument": {"uri": uri}, "position": {"line": line, "character": start}, "newName": "Renamed Here"});
        place["query"] = name.into();
        if number == 0 {
            editor.ask("textDocument/references", place.clone())?;
            times.first_references.push(elapsed_ms(started));
        }
        for (method, times) in [
            ("textDocument/references", &mut times.references),
            ("textDocument/rename", &mut times.rename),
            ("workspace/symbol", &mut times.symbols),
        ] {
            let asked = Instant::now();
            let answer = editor.ask(method, place.clone())?;
            times.push(elapsed_ms(asked));
            ensure!(answer.to_string().matches("\"range\"").count() >= 1, "{method} found nothing");
        }
        editor.type_call(&uri, line, link, name, times)?;
    }
    let peak_mib = status_mib(editor.server.id(), "VmHWM:")?;
    drop(editor.server.stdin.take());
    editor.server.wait()?;
    Ok(peak_mib)
}

impl Editor {
    /// Types `Print(Link.Name` on a new line in a function, so the script is half-written at every keystroke. Each is
    /// followed at once by a request for completions, as in an editor.
    fn type_call(&mut self, uri: &str, line: usize, link: &str, name: &str, times: &mut Times) -> Result<()> {
        const OPENING: &str = "    Print(";
        self.insert(uri, [line, 0], &format!("{OPENING}\n"))?;
        self.diagnostics(uri)?;
        for (typed, key) in format!("{link}.{name}").chars().enumerate() {
            let (pressed, column) = (Instant::now(), OPENING.len() + typed);
            self.insert(uri, [line, column], &key.to_string())?;
            let (version, position) = (self.count, json!({"line": line, "character": column + 1}));
            self.request("textDocument/completion", json!({"textDocument": {"uri": uri}, "position": position}))?;
            for _ in 0..2 {
                match self.next(|it| matches!(it, Message::Response(_)) || is_publication(it, uri, version))? {
                    Message::Response(response) => {
                        times.completion.push(elapsed_ms(pressed));
                        let wanted = format!("\"label\":\"{}\"", if typed < link.len() { link } else { name });
                        ensure!(json!(response).to_string().contains(&wanted), "{wanted} was not offered");
                    }
                    published => {
                        times.diagnostics.push(elapsed_ms(pressed));
                        ensure!(json!(published).to_string().contains("never closed"), "the error was not reported");
                    }
                }
            }
        }
        Ok(())
    }

    fn insert(&mut self, uri: &str, [line, character]: [usize; 2], text: &str) -> Result<()> {
        self.count += 1;
        let at = json!({"line": line, "character": character});
        let changes = json!([{"range": {"start": at, "end": at}, "text": text}]);
        self.tell(
            "textDocument/didChange",
            json!({"textDocument": {"uri": uri, "version": self.count}, "contentChanges": changes}),
        )
    }

    fn diagnostics(&mut self, uri: &str) -> Result<Message> {
        let version = self.count;
        self.next(|message| is_publication(message, uri, version))
    }

    fn ask(&mut self, method: &str, params: Value) -> Result<Value> {
        self.request(method, params)?;
        let mut response = json!(self.next(|message| matches!(message, Message::Response(_)))?);
        ensure!(response["error"].is_null(), "{method} failed: {response}");
        Ok(response["result"].take())
    }

    fn request(&mut self, method: &str, params: Value) -> Result<()> {
        self.count += 1;
        self.send(Request::new(self.count.into(), method.into(), params).into())
    }

    fn tell(&mut self, method: &str, params: Value) -> Result<()> {
        self.send(Notification::new(method.into(), params).into())
    }

    fn send(&mut self, message: Message) -> Result<()> {
        Ok(message.write(self.server.stdin.as_mut().context("no pipe")?)?)
    }

    fn next(&mut self, is_wanted: impl Fn(&Message) -> bool) -> Result<Message> {
        while let Some(message) = Message::read(&mut self.output)? {
            if is_wanted(&message) {
                return Ok(message);
            }
        }
        bail!("the language server has ended")
    }
}

fn is_publication(message: &Message, uri: &str, version: i32) -> bool {
    matches!(message, Message::Notification(it) if it.params["uri"] == uri && it.params["version"] == version)
}

/// The slowest among this share of the times.
fn slowest(times: &[f64], share: f64) -> f64 {
    let mut sorted = times.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() as f64 * share).ceil() as usize - 1]
}
