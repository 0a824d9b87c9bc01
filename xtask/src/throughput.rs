//! How fast programs run, against their twins in Lua and JavaScript.
//!
//! A time is that of the whole process, less the same runtime's time for an empty script.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::job::{Job, peaks_mib, race};
use crate::peers::{GNU_TIME, LUA, LUAJIT, NODE};
use crate::report::{Targets, figure, geometric_mean, print_table, ratio, row};
use crate::{Settings, chart, root, work_folder};

/// Folders under bench/: kernels and classic benchmarks, and programs as a modeller would write them.
const SUITES: [&str; 2] = ["programs", "workloads"];
const NUMERIC_KERNELS: [&str; 5] = ["loop", "calls", "fibonacci", "is-prime", "spectral-norm"];
/// A run this short is where compiling is most likely to cost more than it saves.
const SHORT_RUN_MS: f64 = 20.0;

struct Program {
    suite: &'static str,
    name: String,
    /// Its files, without their extension.
    stem: PathBuf,
    size: u64,
    output: String,
}

struct Runtime {
    job: Job,
    extension: &'static str,
    empty_start_ms: f64,
}

/// The figures of one program. Arrays hold Argot, LuaJIT and Node.
struct Fast<'a> {
    program: &'a Program,
    times_ms: [f64; 3],
    peaks_mib: [f64; 3],
}

pub fn measure(argot: &Path, settings: &Settings) -> Result<()> {
    let programs = programs(&settings.names)?;
    let scratch = TempDir::new_in(work_folder())?;
    let argot = Job::new(argot).env("ARGOT_CACHE", scratch.path().join("cache")).arg("run");
    let runtime = |job, extension| Runtime::new(job, extension, scratch.path(), settings.short_runs());
    let (luajit, node, gnu_time) = (LUAJIT.find()?, NODE.find()?, GNU_TIME.find()?.job());
    let runtimes = [runtime(argot.clone(), "argot")?, runtime(luajit.job(), "lua")?, runtime(node.job(), "js")?];
    let mut results = Vec::new();
    for program in &programs {
        eprintln!("Timing {}", program.name);
        let jobs = runtimes.each_ref().map(|runtime| runtime.running(program));
        // The run that measures memory also warms the caches.
        let (peaks_mib, whole_ms) = (peaks_mib(&jobs, &gnu_time)?, race(&jobs, settings.runs)?);
        results.push(Fast {
            program,
            peaks_mib,
            times_ms: std::array::from_fn(|at| runtimes[at].net_ms(whole_ms[at])),
        });
    }

    let [argot_start, luajit_start, node_start] = runtimes.each_ref().map(|runtime| figure(runtime.empty_start_ms));
    println!(
        "## Throughput\n\nAgainst {} and {}. Medians of {} runs, less each",
        luajit.title, node.title, settings.runs
    );
    println!("runtime's empty start (Argot {argot_start} ms, LuaJIT {luajit_start} ms, Node {node_start} ms).\n");
    let mut targets = Targets::default();
    report_fast(&results, &mut targets);
    let chart_path = settings.chart.clone().unwrap_or_else(|| work_folder().join("throughput.svg"));
    let mut bars: Vec<_> = results.iter().map(|result| (result.program.name.as_str(), result.speeds())).collect();
    bars.push(("geometric mean", mean_speeds(&results, |_| true)));
    fs::write(&chart_path, chart::draw([&luajit.title, &node.title], &bars))?;
    eprintln!("Wrote {}", chart_path.display());

    if !settings.fast {
        let engine = |name| runtime(argot.args(["--engine", name]), "argot");
        let (tree, bytecode, lua) = (engine("tree")?, engine("bytecode")?, LUA.find()?);
        println!("### The interpreters\n\nOne run each, against {}.\n", lua.title);
        measure_interpreters(&results, [&tree, &bytecode, &runtime(lua.job(), "lua")?], &mut targets)?;
        measure_short_runs(&programs, [&bytecode, &runtimes[0]], settings.short_runs(), &mut targets)?;
    }
    println!("### Targets\n");
    targets.print();
    Ok(())
}

/// The first suite, at sizes that only just get it compiled. The second is left to show how a trace carries over.
pub fn brief_runs(argot: &Job) -> Result<Vec<Job>> {
    let runtime = Runtime { job: argot.clone(), extension: "argot", empty_start_ms: 0.0 };
    let first_suite = programs(&[])?.into_iter().filter(|program| program.suite == SUITES[0]);
    Ok(first_suite.map(|program| runtime.at_size(&program, program.size.isqrt())).collect())
}

impl Runtime {
    fn new(job: Job, extension: &'static str, scratch: &Path, runs: u32) -> Result<Runtime> {
        let empty = scratch.join("empty").with_extension(extension);
        fs::write(&empty, "")?;
        let [empty_start_ms] = race(&[job.arg(empty)], runs)?;
        Ok(Runtime { job, extension, empty_start_ms })
    }

    fn running(&self, program: &Program) -> Job {
        self.at_size(program, program.size).expecting(&program.output)
    }

    fn at_size(&self, program: &Program, size: u64) -> Job {
        let separator = (self.extension == "argot").then_some("--");
        self.job.arg(program.stem.with_extension(self.extension)).args(separator).arg(size.to_string())
    }

    fn net_ms(&self, whole_ms: f64) -> f64 {
        whole_ms - self.empty_start_ms
    }
}

impl Fast<'_> {
    /// Argot's speed as a multiple of LuaJIT's and of Node's.
    fn speeds(&self) -> [f64; 2] {
        [1, 2].map(|peer| self.times_ms[peer] / self.times_ms[0])
    }

    fn speed_against_faster_peer(&self) -> f64 {
        self.speeds()[0].min(self.speeds()[1])
    }
}

fn programs(names: &[String]) -> Result<Vec<Program>> {
    let mut programs = Vec::new();
    for suite in SUITES {
        let folder = root().join("bench").join(suite);
        for line in fs::read_to_string(folder.join("sizes.tsv"))?.lines().skip(1) {
            let (name, size) = line.split_once('\t').context("each line of sizes.tsv has a name and a size")?;
            let stem = folder.join(name);
            let output = fs::read_to_string(stem.with_extension("out"))?;
            programs.push(Program { suite, name: name.into(), stem, size: size.parse()?, output });
        }
    }
    let known: Vec<_> = programs.iter().map(|program| program.name.clone()).collect();
    for name in names {
        ensure!(known.contains(name), "there is no program `{name}`; choose from {}", known.join(", "));
    }
    programs.retain(|program| names.is_empty() || names.contains(&program.name));
    Ok(programs)
}

fn mean_speeds(results: &[Fast], keep: impl Fn(&Program) -> bool) -> [f64; 2] {
    [0, 1].map(|peer| geometric_mean(results.iter().filter(|it| keep(it.program)).map(|it| it.speeds()[peer])))
}

/// The result for which `badness` is greatest.
fn worst<'a>(results: &'a [Fast], badness: impl Fn(&Fast) -> f64) -> (&'a str, f64) {
    let scored = results.iter().map(|result| (result.program.name.as_str(), badness(result)));
    scored.max_by(|a, b| a.1.total_cmp(&b.1)).expect("at least one program is measured")
}

fn report_fast(results: &[Fast], targets: &mut Targets) {
    let mut rows = Vec::new();
    for suite in SUITES.into_iter().filter(|suite| results.iter().any(|result| result.program.suite == *suite)) {
        for result in results.iter().filter(|result| result.program.suite == suite) {
            let cells = [&result.times_ms.map(figure)[..], &result.speeds().map(ratio), &result.peaks_mib.map(figure)];
            rows.push(row(&result.program.name, cells.concat()));
        }
        let (means, blank) = (mean_speeds(results, |program| program.suite == suite), <[String; 3]>::default());
        rows.push(row(&format!("**{suite}, geometric mean**"), [&blank[..], &means.map(ratio), &blank].concat()));
        targets.at_least(&format!("{suite}: speed ÷ LuaJIT's, geometric mean"), means[0], 1.5);
        targets.at_least(&format!("{suite}: speed ÷ Node's, geometric mean"), means[1], 1.5);
    }
    let speeds = ["Speed ÷ LuaJIT's", "Speed ÷ Node's"];
    let header =
        [&["Program", "Argot ms", "LuaJIT ms", "Node ms"][..], &speeds, &["Argot MiB", "LuaJIT MiB", "Node MiB"]];
    print_table(&header.concat(), &rows);

    let (name, slowness) = worst(results, |result| 1.0 / result.speed_against_faster_peer());
    targets.at_most(&format!("time ÷ the faster peer's, at worst ({name})"), slowness, 1.5);
    for result in results {
        let name = result.program.name.as_str();
        if NUMERIC_KERNELS.contains(&name) {
            targets.at_least(&format!("{name}: speed ÷ LuaJIT's"), result.speeds()[0], 1.0);
        } else if name == "graphql" {
            targets.at_least("graphql: speed ÷ the faster peer's", result.speed_against_faster_peer(), 1.0);
        }
    }
    let (name, memory) = worst(results, |result| result.peaks_mib[0] / result.peaks_mib[2]);
    targets.at_most(&format!("peak memory ÷ Node's, at worst ({name})"), memory, 1.0);
    let memory = geometric_mean(results.iter().map(|result| result.peaks_mib[0] / result.peaks_mib[1]));
    targets.at_most("peak memory ÷ LuaJIT's, geometric mean", memory, 2.0);
}

/// The tree-walker is only a baseline, and takes so long that it runs the first suite alone.
fn measure_interpreters(results: &[Fast], [tree, bytecode, lua]: [&Runtime; 3], targets: &mut Targets) -> Result<()> {
    let (mut rows, mut against_tree, mut against_lua) = (Vec::new(), Vec::new(), Vec::new());
    for Fast { program, times_ms: [native_ms, ..], .. } in results {
        eprintln!("Timing {} on the interpreters", program.name);
        let time_ms = |runtime: &Runtime| runtime.running(program).time_ms().map(|whole_ms| runtime.net_ms(whole_ms));
        let (bytecode_ms, lua_ms) = (time_ms(bytecode)?, time_ms(lua)?);
        let mut tree_cells = <[String; 3]>::default();
        if program.suite == SUITES[0] {
            let tree_ms = time_ms(tree)?;
            tree_cells = [figure(tree_ms), ratio(tree_ms / bytecode_ms), ratio(tree_ms / native_ms)];
            against_tree.push(tree_ms / bytecode_ms);
            if program.name == "best-of" {
                targets.at_least("best-of: speed ÷ the tree-walker's", tree_ms / native_ms, 50.0);
            }
        }
        against_lua.push(lua_ms / bytecode_ms);
        rows.push(row(
            &program.name,
            [[figure(bytecode_ms), figure(lua_ms), ratio(lua_ms / bytecode_ms)], tree_cells].concat(),
        ));
    }
    let speeds = ["Bytecode speed ÷ tree's", "Native speed ÷ tree's"];
    print_table(
        &[&["Program", "Bytecode ms", "Lua ms", "Bytecode speed ÷ Lua's", "Tree ms"][..], &speeds].concat(),
        &rows,
    );
    if !against_tree.is_empty() {
        targets.at_least("bytecode: speed ÷ the tree-walker's, geometric mean", geometric_mean(against_tree), 2.0);
    }
    targets.at_least("bytecode: speed ÷ Lua 5.4's, geometric mean", geometric_mean(against_lua), 1.0);
    Ok(())
}

fn measure_short_runs(programs: &[Program], engines: [&Runtime; 2], runs: u32, targets: &mut Targets) -> Result<()> {
    eprintln!("Timing short runs");
    let (mut rows, mut ratios) = (Vec::new(), Vec::new());
    for program in programs {
        let size = short_size(program, engines[0])?;
        let output = engines[0].at_size(program, size).run()?.stdout;
        let [bytecode_ms, native_ms] =
            race(&engines.map(|engine| engine.at_size(program, size).expecting(&output)), runs)?;
        ratios.push((native_ms / bytecode_ms, &program.name));
        rows.push(row(
            &program.name,
            [size.to_string(), figure(bytecode_ms), figure(native_ms), ratio(native_ms / bytecode_ms)],
        ));
    }
    println!("### Short runs\n\nWhole-process times, at the size that takes bytecode nearest to {SHORT_RUN_MS} ms.\n");
    print_table(&["Program", "Size", "Bytecode ms", "Native ms", "Native time ÷ bytecode's"], &rows);
    targets.at_most(
        "short runs: native time ÷ bytecode's, geometric mean",
        geometric_mean(ratios.iter().map(|it| it.0)),
        1.0,
    );
    if let Some((slowness, name)) = ratios.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)) {
        targets.at_most(&format!("short runs: native time ÷ bytecode's, at worst ({name})"), slowness, 1.0);
    }
    Ok(())
}

/// Bisects on a logarithmic scale, as time may grow in any way with size.
fn short_size(program: &Program, bytecode: &Runtime) -> Result<u64> {
    let (mut low, mut high, mut nearest) = (1.0, program.size as f64, (f64::INFINITY, 1));
    for _ in 0..9 {
        let size = f64::sqrt(low * high);
        let elapsed_ms = bytecode.at_size(program, size as u64).time_ms()?;
        *if elapsed_ms < SHORT_RUN_MS { &mut low } else { &mut high } = size;
        let miss_ms = (elapsed_ms - SHORT_RUN_MS).abs();
        if miss_ms < nearest.0 {
            nearest = (miss_ms, size as u64);
        }
    }
    Ok(nearest.1)
}
