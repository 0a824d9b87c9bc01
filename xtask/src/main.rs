//! The project's chores. `cargo xtask bench` measures Argot against its peers, and prints the figures as Markdown.

mod chart;
mod cluster;
mod corpus;
mod daemon;
mod debugger;
mod editor;
mod etcd;
mod format;
mod graph;
mod growth;
mod hot_code;
mod install;
mod job;
mod library;
mod objects;
mod parallel;
mod payoffs;
mod peers;
mod profiler;
mod release;
mod report;
mod review;
mod scale;
mod startup;
mod store;
mod survey;
mod throughput;

use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use clap::{Args, Parser, ValueEnum};

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Chore {
    /// Measure Argot and its peers in one run
    ///
    /// A peer is taken from its setting (ARGOT_BENCH_LUAJIT, ARGOT_BENCH_NODE, ARGOT_BENCH_LUA, ARGOT_BENCH_HERMES,
    /// ARGOT_BENCH_PYTHON, ARGOT_BENCH_ETCD), else from PATH if it is recent enough, else installed under target/bench with micromamba
    /// or npm.
    Bench(Settings),
    /// Write the order of functions in the release binary anew. This needs valgrind
    HotCode {
        /// Trace this binary, and build nothing
        #[arg(long, value_name = "PATH")]
        argot: Option<PathBuf>,
    },
    /// Build the release archive and its checksum, and print the archive's path
    Release {
        /// Pack this binary, and build nothing
        #[arg(long, value_name = "PATH")]
        argot: Option<PathBuf>,
    },
    /// Install the last commit in each documented way, and use the result outside the checkout
    TryInstall {
        /// Only these ways
        ways: Vec<install::Way>,
    },
}

#[derive(Args)]
pub struct Settings {
    /// Measure only this part
    part: Option<Part>,
    /// Measure the throughput of only these programs
    names: Vec<String>,
    /// Measure this binary, and build nothing. The store needs `argot-load` beside it
    #[arg(long, value_name = "PATH")]
    argot: Option<PathBuf>,
    /// Timed runs of each program. Runs that take milliseconds get seven times as many
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Leave out what needs the slow engines: the tree-walker, bytecode and Lua 5.4
    #[arg(long)]
    fast: bool,
    /// The number of scripts in the code base that start-up or scale is measured on [default: 2000, or 500000]
    #[arg(long)]
    scripts: Option<u32>,
    /// Where to write the chart [default: target/bench/throughput.svg]
    #[arg(long, value_name = "PATH")]
    chart: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Startup,
    Review,
    Store,
    /// Only when it is named, as it takes an hour and 25 GB of disk
    Scale,
    Throughput,
    Objects,
    Library,
    Parallel,
    Payoffs,
    Graph,
    Debugger,
    Profiler,
    Format,
    Editor,
    Growth,
    Survey,
}

fn main() -> Result<()> {
    fs::create_dir_all(work_folder())?;
    let binary = |given: Option<&Path>| given.map_or_else(build_argot, |binary| Ok(path::absolute(binary)?));
    let settings = match Chore::parse() {
        Chore::Bench(settings) => settings,
        Chore::HotCode { argot } => return hot_code::write(&binary(argot.as_deref())?),
        Chore::Release { argot } => {
            return release::archive(&binary(argot.as_deref())?).map(|file| println!("{}", file.display()));
        }
        Chore::TryInstall { ways } => return install::try_out(&ways),
    };
    let argot = binary(settings.argot.as_deref())?;
    println!("Measured on {} cores of {}.\n", thread::available_parallelism()?, processor());
    let all = Part::value_variants().iter().copied().filter(|part| *part != Part::Scale);
    for part in settings.part.map_or_else(|| all.collect(), |only| vec![only]) {
        let measure = match part {
            Part::Startup => startup::measure,
            Part::Review => review::measure,
            Part::Store => store::measure,
            Part::Scale => scale::measure,
            Part::Throughput => throughput::measure,
            Part::Objects => objects::measure,
            Part::Library => library::measure,
            Part::Parallel => parallel::measure,
            Part::Payoffs => payoffs::measure,
            Part::Graph => graph::measure,
            Part::Debugger => debugger::measure,
            Part::Profiler => profiler::measure,
            Part::Format => format::measure,
            Part::Editor => editor::measure,
            Part::Growth => growth::measure,
            Part::Survey => survey::measure,
        };
        measure(&argot, &settings)?;
    }
    Ok(())
}

impl Settings {
    fn short_runs(&self) -> u32 {
        self.runs * 7
    }
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies in the workspace")
}

fn target_folder() -> PathBuf {
    root().join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

/// Holds the installed peers, the generated code bases and the scratch folders.
fn work_folder() -> PathBuf {
    target_folder().join("bench")
}

fn build_argot() -> Result<PathBuf> {
    let build = Command::new(env!("CARGO"))
        .args(["build", "--release", "--locked", "--package=argot", "--package=argot-load"])
        .current_dir(root())
        .status();
    ensure!(build.context("cannot run cargo")?.success(), "the release build failed");
    Ok(target_folder().join("release/argot"))
}

fn processor() -> String {
    let info = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = info.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    model.map_or(env::consts::ARCH, |(_, name)| name).into()
}
