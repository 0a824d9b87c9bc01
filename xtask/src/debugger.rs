//! The debugger: how much slower a script runs under it, and how soon it first stops in a large code base.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::cluster::Cluster;
use crate::corpus::{ENTRIES, argot_scripts, copy_files};
use crate::job::{median, race};
use crate::report::{figure, geometric_mean, print_table, ratio, row};
use crate::{Settings, root};

/// Programs of `bench/programs`, at sizes that take the debugger about a third of a second.
const PROGRAMS: [(&str, u32); 5] =
    [("fibonacci", 30), ("fields", 1000), ("nbody", 10_000), ("map-lookup", 1), ("binary-trees", 12)];
/// It gives each script a breakpoint that is set, and never hit.
const NEVER_CALLED: &str = "\nNever Called = Func() {\n    Null\n};\n";
const BREAKPOINT: [&str; 2] = ["--break", "Never Called"];

pub fn measure(argot: &Path, settings: &Settings) -> Result<()> {
    let cluster = Cluster::start(argot)?;
    println!("## The debugger\n\nWhole-process medians of {} runs, in ms.\n", settings.runs);
    measure_slowdown(&cluster, settings)?;
    measure_first_stop(&cluster, settings)
}

fn measure_slowdown(cluster: &Cluster, settings: &Settings) -> Result<()> {
    let (mut rows, mut ratios) = (Vec::new(), Vec::new());
    for (name, size) in PROGRAMS {
        let file = cluster.path(&format!("{name}.argot"));
        fs::write(&file, fs::read_to_string(root().join(format!("bench/programs/{name}.argot")))? + NEVER_CALLED)?;
        let job = |words: &[&str]| cluster.developer.args(words).arg(&file).args(["--", &size.to_string()]);
        let output = job(&["run"]).run()?.stdout;
        let [native, bytecode] = ["native", "bytecode"].map(|engine| job(&["run", "--engine", engine]));
        let jobs = [job(&["debug", BREAKPOINT[0], BREAKPOINT[1]]), native, bytecode].map(|job| job.expecting(&output));
        let times_ms @ [debugged, native, bytecode] = race(&jobs, settings.runs)?;
        let slowdowns = [debugged / native, debugged / bytecode];
        rows.push(row(name, times_ms.map(figure).into_iter().chain(slowdowns.map(ratio))));
        ratios.push(slowdowns);
    }
    let means = [0, 1].map(|at| ratio(geometric_mean(ratios.iter().map(|slowdowns| slowdowns[at]))));
    rows.push(row("Geometric mean", [const { String::new() }; 3].into_iter().chain(means)));
    print_table(&["No breakpoint is hit", "Debugger", "Native", "Bytecode", "÷ native", "÷ bytecode"], &rows);
    Ok(())
}

fn measure_first_stop(cluster: &Cluster, settings: &Settings) -> Result<()> {
    let (scripts, entry) = (settings.scripts.unwrap_or(2000), ENTRIES[1]);
    copy_files(&argot_scripts(scripts)?, &cluster.work())?;
    let file = cluster.work().join(format!("{entry}.argot"));
    fs::write(&file, fs::read_to_string(&file)? + NEVER_CALLED)?;
    cluster.push().run()?;
    cluster.promote()?;
    let mut rows = Vec::new();
    for (name, target) in [("A folder", format!("{entry}.argot")), ("prod", format!("prod:{entry}"))] {
        let (run, debug) = (cluster.developer.args(["run", &target]), cluster.developer.args(["debug", &target]));
        // With no input, the debugger stops at the first line, shows it and ends.
        let (output, stop) = (run.run()?.stdout, debug.run()?.stdout);
        ensure!(stop.starts_with("main body at "), "`argot debug` did not stop, but printed {stop:?}");
        let stopping = debug.expecting(&stop);
        let cold = |turn| stopping.env("ARGOT_CACHE", cluster.path(&format!("cache-{name}-{turn}"))).time_ms();
        let cold_ms = median((0..settings.runs).map(cold).collect::<Result<_>>()?);
        let jobs = [stopping.clone(), debug.args(BREAKPOINT).expecting(&output), run.expecting(&output)];
        rows.push(row(name, [cold_ms].into_iter().chain(race(&jobs, settings.runs)?).map(figure)));
    }
    let title = format!("`{entry}` of {scripts} scripts");
    print_table(&[&title, "First stop, empty cache", "First stop", "To the end", "`argot run`"], &rows);
    Ok(())
}
