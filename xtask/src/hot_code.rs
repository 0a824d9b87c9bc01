//! Writes `cli/hot_code.ld`, the order of functions in the release binary, from what some ordinary runs execute.
//!
//! One function that is missed costs a run 64 KiB, since the kernel maps its neighbours too.
//!
//! A name that no longer exists matches nothing, so a stale list costs memory but never breaks a build.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use regex::Regex;
use tempfile::TempDir;

use crate::cluster::Cluster;
use crate::job::Job;
use crate::root;
use crate::throughput::brief_runs;

/// The rest of a longer name only spells out type arguments.
const NAME_BYTES: usize = 110;
/// The code that starts a process, and what is written in assembly.
const UNNAMED: &str = "KEEP(*(.init)) KEEP(*(.fini)) *(.text .text.startup .plt)";

/// What a traced run finds. With an empty cache it compiles its source, and stores the image.
#[derive(Clone, Copy)]
enum Cache {
    Empty,
    Filled,
}

pub fn write(argot: &Path) -> Result<()> {
    let cluster = Cluster::start(argot)?;
    cluster.release(&root().join("examples/pricing"))?;
    let (run, scripts) = (cluster.worker.arg("run"), conformance_scripts()?);
    let on_scripts = |job: Job| Vec::from_iter(scripts.iter().map(|script| job.arg(script)));
    // Without a token in the environment, a run also looks for saved settings.
    let (local, disassemble) = (run.env("ARGOT_TOKEN", ""), cluster.worker.args(["disasm", "--native"]));
    let example = vec![local.arg("risk/eod.argot")];
    let phases = [
        (Cache::Filled, example.clone()),
        (Cache::Filled, vec![run.arg("prod:risk/eod")]),
        (Cache::Empty, [example, on_scripts(local.args(["--engine", "bytecode"]))].concat()),
        (
            Cache::Filled,
            [brief_runs(&local)?, brief_runs(&disassemble)?, on_scripts(disassemble.arg("--eager"))].concat(),
        ),
    ];
    let mut symbols = Vec::new();
    for (cache, jobs) in phases {
        symbols.extend(most_used_first(&jobs, cache, &cluster)?);
    }
    Ok(fs::write(root().join("cli/hot_code.ld"), script(&symbols, &Job::new("nm").arg("-j").arg(argot).text()?)?)?)
}

/// Those that end without an error.
fn conformance_scripts() -> Result<Vec<PathBuf>> {
    let files = fs::read_dir(root().join("vm/tests/conformance"))?.flatten().map(|file| file.path());
    let is_script = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "argot");
    Ok(files.filter(|path| is_script(path) && !path.with_extension("err").exists()).collect())
}

fn most_used_first(jobs: &[Job], cache: Cache, cluster: &Cluster) -> Result<Vec<String>> {
    let trace = cluster.path("trace");
    let valgrind = Job::new("valgrind").args(["--tool=callgrind", "--demangle=no", "--compress-strings=no"]);
    // Otherwise a script could end before the thread that compiles it has had a turn.
    let valgrind = valgrind.arg("--fair-sched=yes").arg(format!("--callgrind-out-file={}", trace.display()));
    let mut uses = BTreeMap::<String, usize>::new();
    for job in jobs {
        let folder = TempDir::new_in(cluster.path(""))?;
        let job = job.env("ARGOT_CACHE", folder.path().join("cache"));
        if let Cache::Filled = cache {
            job.run()?;
        }
        job.under(&valgrind).run()?;
        let text = fs::read_to_string(&trace)?;
        // A quote and a number mark the depth of a recursive call.
        let symbols = text.lines().filter_map(|line| line.strip_prefix("fn=")?.split('\'').next());
        symbols.collect::<HashSet<_>>().into_iter().for_each(|symbol| *uses.entry(symbol.into()).or_default() += 1);
    }
    let mut uses = Vec::from_iter(uses);
    uses.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    Ok(uses.into_iter().map(|(symbol, _)| symbol).collect())
}

/// The hashes in symbols change with the toolchain, so a pattern has one only to tell a generic function's copies apart.
fn script(hot: &[String], all: &str) -> Result<String> {
    let (own_hash, crate_hash) = (Regex::new(r"(17h[0-9a-f]{16})?(E?)(\.\d+)?$")?, Regex::new(r"Cs[0-9a-zA-Z]+_")?);
    let stem = |symbol: &str| {
        let name = own_hash.replace(symbol, "");
        crate_hash.replace_all(&name, "*").chars().take(NAME_BYTES).collect::<String>()
    };
    let (mut copies, symbols) = (HashMap::<_, usize>::new(), all.lines().collect::<HashSet<_>>());
    symbols.iter().for_each(|symbol| *copies.entry(stem(symbol)).or_default() += 1);

    let (mut exact, mut loose) = (Vec::new(), Vec::new());
    for symbol in hot.iter().filter(|symbol| symbols.contains(symbol.as_str())) {
        let name = stem(symbol);
        match own_hash.captures(symbol).and_then(|parts| parts.get(1)).filter(|_| copies[&name] > 1) {
            Some(hash) => {
                exact.push(format!("{name}*{}", hash.as_str()));
                loose.push(name);
            }
            None => exact.push(name),
        }
    }
    // A pattern that starts with a wildcard would make the link ten times as slow.
    let mut seen = HashSet::new();
    let lines: String = exact
        .iter()
        .chain(&loose)
        .filter(|name| seen.insert(*name))
        .map(|name| format!("*(.text.{name}* .text.unlikely.{name}*)\n"))
        .collect();
    Ok(format!(
        "/* @generated by `cargo xtask hot-code`. */\nSECTIONS {{ .text.hot : {{\n{UNNAMED}\n{lines}}} }} INSERT BEFORE .text;\n"
    ))
}
