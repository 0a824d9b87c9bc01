//! `upgrade --check`: what this build would break of the prod that a server of another release serves.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use argot_client::messages::{Problem, TestResult};
use argot_client::{Client, Database, Error, Progress, map_in_parallel};
use argot_server::{Finding, RELEASE, Rehearsal, Standing};
use argot_testing::Sandbox;
use clap::Args;
use serde_json::{Value, json};
use tokio::signal::unix::{SignalKind, signal};

use crate::arguments::Format;
use crate::checks::{test_json, test_text};
use crate::failure::{Failure, Outcome};
use crate::review::json::problem;
use crate::terminal::{note, print_lines, scripts, show, show_progress, write_json};
use crate::test::{Limits, tests};

/// What `--version` prints after the name.
pub static VERSION: LazyLock<String> = LazyLock::new(|| {
    let (release, bytecode) = (&*RELEASE, argot_vm::BYTECODE_VERSION);
    format!(
        "{} (compiler {}, bytecode {bytecode}, stored formats 1 to {})",
        release.version, release.compiler, release.format
    )
});

#[derive(Args)]
pub struct Arguments {
    /// Compile, link and test all of the server's prod with this build. Nothing on the server changes; to upgrade it,
    /// restart it with this build
    #[arg(long, required = true)]
    check: bool,
    /// The argot program that the server runs today. Tests that fail with it too are marked, and do not count
    #[arg(long, value_name = "FILE")]
    old: Option<PathBuf>,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    format: Format,
}

/// A line of the listing, with its details.
enum Fault {
    Script { path: String, stage: &'static str, problems: Vec<Problem> },
    Test { result: TestResult, fails_today: Option<bool> },
}

#[derive(Default)]
struct Totals {
    scripts: u64,
    tests: usize,
    broken_scripts: u64,
    broken_tests: usize,
    listed: usize,
}

pub fn check(arguments: Arguments) -> Outcome {
    crate::allocator::prepare_for_heavy_use();
    let client = crate::client()?;
    let (revision, copy) = (client.who_am_i()?.revision, tempfile::tempdir().map_err(Failure::to("make a folder"))?);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Error::Runtime)?;
    let folder = copy.path().join("prod");
    // On another thread, so that the copy of prod is removed after Ctrl-C too.
    let outcome = runtime.block_on(async {
        let watch = |kind| signal(kind).map_err(Failure::to("watch for signals"));
        let (mut interrupt, mut terminate) = (watch(SignalKind::interrupt())?, watch(SignalKind::terminate())?);
        tokio::select! {
            ended = tokio::task::spawn_blocking(move || rehearse(&client, revision, &folder, &arguments)) => {
                ended.map_err(Failure::to("finish the check"))?
            }
            _ = interrupt.recv() => Err(Failure::Request("the check was interrupted".into())),
            _ = terminate.recv() => Err(Failure::Request("the check was told to stop".into())),
        }
    });
    runtime.shutdown_background();
    outcome
}

fn rehearse(client: &Client, revision: u64, folder: &Path, arguments: &Arguments) -> Outcome {
    let mut rehearsal = Rehearsal::new(folder, Sandbox::new(&["sandbox"], arguments.limits.get()))?;
    let (prod, mut total, mut totals) = (Database::ProdAt(revision), 0, Totals::default());
    client.read_all(&prod, |page| {
        total += page.len() as u64;
        rehearsal
            .add(page)
            .map_err(|error| Error::Load(format!("cannot copy prod to {}: {}", folder.display(), error.cause())))
    })?;
    rehearsal.check(|findings| -> Outcome {
        findings.iter().for_each(|finding| totals.count(finding));
        for faults in map_in_parallel(findings, |finding| faults(finding, &prod, arguments)) {
            faults?.iter().try_for_each(|fault| totals.list(fault, arguments.format.json))?;
        }
        show_progress(Progress { task: "Checking", done: totals.scripts, total });
        Ok(())
    })?;
    if arguments.format.json {
        show(write_json(if totals.listed == 0 { "[]\n" } else { "\n]\n" }))?;
    }
    note(format_args!("Checked {} and {} of {prod}", scripts(totals.scripts), tests(totals.tests)));
    if totals.broken_tests > 0 && arguments.old.is_none() {
        note("To tell which tests fail today too, name the server's argot program with `--old FILE`");
    }
    match (totals.broken_scripts, totals.broken_tests) {
        (0, 0) => Ok(()),
        (broken, failed) => Err(Failure::Request(format!(
            "with this release, {} would not compile or link, and {} would fail; mend them before you upgrade",
            scripts(broken),
            tests(failed)
        ))),
    }
}

fn faults(Finding { path, standing }: Finding, prod: &Database, arguments: &Arguments) -> Outcome<Vec<Fault>> {
    Ok(match standing {
        Standing::DoesNotCompile(problems) => vec![Fault::Script { path, stage: "compile", problems }],
        Standing::DoesNotLink(problems) => vec![Fault::Script { path, stage: "link", problems }],
        Standing::Tested { failed, .. } => {
            let old = arguments.old.as_deref().filter(|_| !failed.is_empty());
            let failing = old.map(|old| failing_today(old, prod, &path, &arguments.limits)).transpose()?;
            let fault = |result: TestResult| Fault::Test {
                fails_today: failing.as_ref().map(|names| names.contains(&result.name)),
                result,
            };
            failed.into_iter().map(fault).collect()
        }
    })
}

/// The names of a script's tests that fail with another build. That finds the server as this process did.
fn failing_today(old: &Path, prod: &Database, path: &str, limits: &Limits) -> Outcome<HashSet<String>> {
    let (action, limits) = (format!("run the tests of {path} with {}", old.display()), limits.get());
    let mut test = Command::new(old);
    test.args(["test", "--json", &format!("{prod}:{path}"), &format!("--filter={path}: ")]).stdin(Stdio::null());
    test.arg(format!("--test-time={}", humantime::format_duration(limits.processor_time)));
    let output = test.arg(format!("--test-memory={}", limits.memory_bytes >> 20)).output();
    let output = output.map_err(Failure::to(&action))?;
    let results: Vec<Value> = serde_json::from_slice(&output.stdout).map_err(|_| {
        Failure::to(&action)(format!("it gave no results\n{}", String::from_utf8_lossy(&output.stderr).trim()))
    })?;
    let failed = results.iter().filter(|result| result["path"] == path && result["passed"] == false);
    Ok(failed.filter_map(|result| Some(result["name"].as_str()?.to_owned())).collect())
}

impl Totals {
    fn count(&mut self, finding: &Finding) {
        self.scripts += 1;
        if let Standing::Tested { passed, failed } = &finding.standing {
            self.tests += passed + failed.len();
        }
    }

    /// Prints it at once, as there may be one for every script.
    fn list(&mut self, fault: &Fault, as_json: bool) -> Outcome {
        match fault {
            Fault::Script { .. } => self.broken_scripts += 1,
            Fault::Test { fails_today, .. } => self.broken_tests += usize::from(*fails_today != Some(true)),
        }
        self.listed += 1;
        let before = if self.listed == 1 { '[' } else { ',' };
        show(if as_json { write_json(&format!("{before}\n  {}", fault.json())) } else { print_lines([fault.text()]) })
    }
}

impl Fault {
    fn text(&self) -> String {
        match self {
            Fault::Script { path, stage, problems } => {
                let lines = problems.iter().flat_map(|problem| problem.rendered.lines());
                lines.fold(format!("BROKEN  {path} would not {stage}"), |text, line| text + "\n    " + line)
            }
            Fault::Test { result, fails_today: Some(true) } => {
                format!("already {}: {} fails today too", result.path, result.name)
            }
            Fault::Test { result, .. } => test_text(result),
        }
    }

    fn json(&self) -> Value {
        match self {
            Fault::Script { path, stage, problems } => {
                json!({"path": path, "fails": stage, "problems": problems.iter().map(problem).collect::<Value>()})
            }
            Fault::Test { result, fails_today } => {
                json!({"path": result.path, "fails": "test", "test": test_json(result), "fails_today": fails_today})
            }
        }
    }
}

impl From<argot_server::Error> for Failure {
    fn from(error: argot_server::Error) -> Failure {
        Failure::to("check this machine's copy of prod")(error.cause())
    }
}
