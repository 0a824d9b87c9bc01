//! How long a worker takes to start on a large code base, and a developer to push it.

use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};

use crate::Settings;
use crate::cluster::Cluster;
use crate::corpus::{Corpus, ENTRIES};
use crate::job::{median, peaks_mib, race, sync_disk};
use crate::peers::GNU_TIME;
use crate::report::{Targets, figure, print_table, row};

const RUNTIMES: [&str; 4] = ["Argot, warm cache", "Hermes", "LuaJIT bytecode", "CPython .pyc"];

/// The figures of one entry script. The arrays follow [`RUNTIMES`].
struct Starts {
    times_ms: [f64; 4],
    peaks_mib: [f64; 4],
    after_promotion_ms: f64,
    empty_cache_ms: f64,
}

struct Push {
    cluster: Cluster,
    source_bytes: u64,
    push_ms: f64,
    luajit_ms: f64,
}

pub fn measure(argot: &Path, settings: &Settings) -> Result<()> {
    let scripts = settings.scripts.unwrap_or(2000);
    let corpus = Corpus::prepare(scripts)?;
    eprintln!("Timing pushes");
    let Push { cluster, source_bytes, push_ms, luajit_ms } = measure_push(argot, &corpus, settings.runs)?;
    cluster.promote()?;
    let code_bytes = code_bytes(&cluster)?;
    let [sparse, wide] = ENTRIES.map(|entry| measure_starts(&cluster, &corpus, entry, settings));
    let starts = [sparse?, wide?];

    println!("## Start-up\n\n{scripts} scripts, against {}. Whole-process medians.\n", corpus.peer_titles());
    print_starts(&starts);
    let megabytes = |bytes: u64| figure(bytes as f64 / 1e6);
    println!(
        "A push takes {} ms, and LuaJIT takes {} ms to compile the same code.",
        figure(push_ms),
        figure(luajit_ms)
    );
    println!("{} MB of source gives {} MB of bytecode.\n", megabytes(source_bytes), megabytes(code_bytes));

    let mut targets = Targets::default();
    let [.., cpython_wide_ms] = starts[1].times_ms;
    for (entry, start) in ENTRIES.iter().zip(&starts) {
        let [warm_ms, hermes_ms, luajit_ms, _] = start.times_ms;
        let [peak, hermes_peak, luajit_peak, _] = start.peaks_mib;
        let mut add = |what: &str, ratio, bound| targets.at_most(&format!("`{entry}`: {what}"), ratio, bound);
        add("warm start ÷ the faster peer's", warm_ms / hermes_ms.min(luajit_ms), 0.5);
        add("peak memory ÷ that peer's", peak / if hermes_ms < luajit_ms { hermes_peak } else { luajit_peak }, 1.0);
        add("first start after a promotion ÷ a warm start", start.after_promotion_ms / warm_ms, 2.0);
        add("start with an empty cache ÷ CPython's `wide`", start.empty_cache_ms / cpython_wide_ms, 1.0);
    }
    targets.at_most("push ÷ LuaJIT's compiling", push_ms / luajit_ms, 3.0);
    targets.at_most("bytecode without line tables ÷ source", code_bytes as f64 / source_bytes as f64, 0.5);
    targets.print();
    Ok(())
}

/// Each push goes to a new server, which has none of its objects. The last server is kept.
fn measure_push(argot: &Path, corpus: &Corpus, runs: u32) -> Result<Push> {
    let (mut push_ms, mut luajit_ms) = (Vec::new(), Vec::new());
    loop {
        let cluster = Cluster::start(argot)?;
        let source_bytes = corpus.check_out(&cluster.work())?;
        // Or the server's first sync might have to write out the copy too.
        sync_disk(&cluster.work())?;
        luajit_ms.push(corpus.luajit_compiling()?.time_ms()?);
        push_ms.push(cluster.push().time_ms()?);
        if push_ms.len() == runs as usize {
            return Ok(Push { cluster, source_bytes, push_ms: median(push_ms), luajit_ms: median(luajit_ms) });
        }
    }
}

fn code_bytes(cluster: &Cluster) -> Result<u64> {
    let build = cluster.developer.args(["build", "wide.argot", "-o"]).arg(cluster.path("wide.argotc")).run()?;
    let summary = build.stdout + &build.stderr;
    let number = summary.split_once(" bytes of code").and_then(|(before, _)| before.rsplit([' ', '(']).next());
    Ok(number.with_context(|| format!("`argot build` did not give the size of the code: {summary}"))?.parse()?)
}

fn measure_starts(cluster: &Cluster, corpus: &Corpus, entry: &str, settings: &Settings) -> Result<Starts> {
    eprintln!("Timing starts of {entry}");
    let [hermes, luajit, python] = corpus.peers_running(entry);
    let checksum = luajit.run()?.stdout;
    let worker = cluster.worker.args(["run", &format!("prod:{entry}")]).expecting(&checksum);
    let jobs = [worker.clone(), hermes, luajit, python].map(|job| job.expecting(&checksum));
    race(&jobs, 1)?;
    let (times_ms, peaks_mib) = (race(&jobs, settings.short_runs())?, peaks_mib(&jobs, &GNU_TIME.find()?.job())?);
    let (mut after_promotion_ms, mut empty_cache_ms) = (Vec::new(), Vec::new());
    for turn in 0..settings.runs * 2 + 1 {
        edit_one_script(cluster, &format!("{entry} {turn}"))?;
        cluster.push().run()?;
        cluster.promote()?;
        after_promotion_ms.push(worker.time_ms()?);
    }
    for turn in 0..settings.runs {
        empty_cache_ms.push(worker.env("ARGOT_CACHE", cluster.path(&format!("cache-{entry}-{turn}"))).time_ms()?);
    }
    Ok(Starts {
        times_ms,
        peaks_mib,
        after_promotion_ms: median(after_promotion_ms),
        empty_cache_ms: median(empty_cache_ms),
    })
}

/// Adds a definition to the library that the entries link, so that both must run its new bytecode.
pub fn edit_one_script(cluster: &Cluster, label: &str) -> Result<()> {
    let entry = fs::read_to_string(cluster.work().join("wide.argot"))?;
    let library = entry.split('"').nth(1).context("the entry links nothing")?;
    let mut file = fs::File::options().append(true).open(cluster.work().join(format!("{library}.argot")))?;
    Ok(writeln!(file, "Edit {label} = Func(X) {{ X + 1 }};")?)
}

fn print_starts(starts: &[Starts; 2]) {
    let figures = |of: &dyn Fn(&Starts) -> f64| starts.each_ref().map(of).map(figure);
    let with_memory = |(at, name): (usize, &&str)| {
        row(name, [figures(&|start| start.times_ms[at]), figures(&|start| start.peaks_mib[at])].concat())
    };
    let time_only = |name, of| row(name, [figures(of), Default::default()].concat());
    let mut rows: Vec<_> = RUNTIMES.iter().enumerate().map(with_memory).collect();
    rows.insert(1, time_only("Argot, first start after a one-script promotion", &|start| start.after_promotion_ms));
    rows.insert(2, time_only("Argot, empty cache", &|start| start.empty_cache_ms));
    print_table(&["Start", "`sparse` ms", "`wide` ms", "`sparse` MiB", "`wide` MiB"], &rows);
}
