//! What `argot profile` costs, and how truly it divides programs that are built to spend 70% and 30%.

use std::path::Path;

use anyhow::{Context, Result};

use crate::job::{Job, race};
use crate::report::{Targets, figure, geometric_mean, print_table, ratio, row};
use crate::{Settings, root, work_folder};

/// Programs under bench/, with sizes that take about 0.4 s as native code and as bytecode. They stress what the
/// profiler adds: calls of machine code, calls from it, and short instructions.
const COSTED: [(&str, [u64; 2]); 4] = [
    ("programs/fibonacci", [39, 34]),
    ("programs/binary-trees", [17, 15]),
    ("programs/nbody", [4_000_000, 190_000]),
    ("profiler/loops", [18, 6]),
];
/// Each case with its engine, its program, and a size that gives a thousand samples or more.
const SPLIT: [(&str, &str, &str, u64); 3] = [
    ("bytecode", "bytecode", "loops", 90),
    ("native code", "native", "loops", 240),
    ("both inlined", "native", "inlined", 28_000_000),
];

pub fn measure(argot: &Path, settings: &Settings) -> Result<()> {
    let argot = Job::new(argot).env("ARGOT_CACHE", work_folder().join("profiler-cache"));
    let job = |command: &[&str], engine: &str, program: &str, size: u64| {
        let script = root().join("bench").join(program).with_extension("argot");
        argot.args(command).args(["--engine", engine]).arg(script).args(["--", &size.to_string()])
    };
    println!("## The profiler\n\nMedians of {} runs of the whole process, in ms.\n", settings.runs);
    let (mut rows, mut targets) = (Vec::new(), Targets::default());
    for (column, engine) in ["native", "bytecode"].into_iter().enumerate() {
        let mut costs = Vec::new();
        for (program, sizes) in COSTED {
            let jobs = ["run", "profile"].map(|command| job(&[command], engine, program, sizes[column]));
            let [plain, sampled] = race(&jobs, settings.runs)?;
            rows.push(row(&format!("{program}, {engine}"), [figure(plain), figure(sampled), ratio(sampled / plain)]));
            costs.push(sampled / plain);
        }
        targets.at_most(&format!("profile ÷ run, {engine}, geometric mean"), geometric_mean(costs), 1.05);
    }
    print_table(&["Program", "run", "profile", "Cost"], &rows);
    targets.print();

    let split = |(case, engine, program, size): (&str, &str, &str, u64)| -> Result<Vec<String>> {
        let report = job(&["profile", "--json"], engine, &format!("profiler/{program}"), size).text()?;
        Ok(row(case, shares(&serde_json::from_str(&report)?).context("the profile lacks a function")?))
    };
    let rows = SPLIT.into_iter().map(split).collect::<Result<Vec<_>>>()?;
    print_table(
        &["Built to spend 70/30", "Samples", "Seventy", "Thirty", "Native", "Inlined", "Within 3 points"],
        &rows,
    );
    Ok(())
}

/// The shares are of the whole run, so time that is charged to neither function counts against both.
fn shares(report: &serde_json::Value) -> Option<[String; 6]> {
    let percent = |name: &str, field: &str| {
        let function = report["functions"].as_array()?.iter().find(|it| it["function"] == name)?;
        Some(100.0 * function[field].as_f64()? / report["processor_ms"].as_f64()?)
    };
    let both = |field| Some(percent("Seventy", field)? + percent("Thirty", field)?);
    let (seventy, thirty) = (percent("Seventy", "self_ms")?, percent("Thirty", "self_ms")?);
    let is_met = (seventy - 70.0).abs() <= 3.0 && (thirty - 30.0).abs() <= 3.0;
    let [a, b, native, inlined] =
        [seventy, thirty, both("native_ms")?, both("inlined_ms")?].map(|it| format!("{it:.1}%"));
    Some([report["samples"].to_string(), a, b, native, inlined, if is_met { "yes" } else { "**no**" }.into()])
}
