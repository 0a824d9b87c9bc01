//! The library against CPython's: each `bench/library/NAME.argot` and its twin `NAME.py`.
//!
//! Twins make the same input, and time only their work. For each task they print its name, a checksum and its seconds,
//! with tabs between.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;

use crate::job::{Job, median};
use crate::peers::PYTHON;
use crate::report::{Targets, figure, print_table, ratio, row};
use crate::{Settings, root, work_folder};

struct Task {
    name: String,
    checksum: String,
    time_ms: f64,
}

pub fn measure(argot: &Path, settings: &Settings) -> Result<()> {
    let (python, scratch) = (PYTHON.find()?, TempDir::new_in(work_folder())?);
    let argot = Job::new(argot).env("ARGOT_CACHE", scratch.path().join("cache")).arg("run");
    let mut scripts =
        fs::read_dir(root().join("bench/library"))?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    scripts.retain(|path| path.extension().is_some_and(|extension| extension == "argot"));
    scripts.sort();
    let (mut rows, mut targets) = (Vec::new(), Targets::default());
    for script in scripts {
        let area = script.file_stem().unwrap_or_default().display().to_string();
        eprintln!("Timing {area}");
        // With -P, a twin named json.py does not hide the module that it measures.
        let twins = [argot.arg(&script), python.job().arg("-P").arg(script.with_extension("py"))];
        let runs = (0..settings.runs).map(|_| run_twins(&twins, scratch.path())).collect::<Result<Vec<_>>>()?;
        let mut least_lead = f64::INFINITY;
        for (index, task) in runs[0][0].iter().enumerate() {
            let [ours, theirs] = [0, 1].map(|side| median(runs.iter().map(|run| run[side][index].time_ms).collect()));
            rows.push(row(&format!("{area}: {}", task.name), [figure(ours), figure(theirs), ratio(theirs / ours)]));
            least_lead = least_lead.min(theirs / ours);
        }
        targets.at_least(&format!("{area}: speed against CPython, on the worst task"), least_lead, 1.0);
    }
    println!("## The library\n\nAgainst {}. Medians of {} runs, in ms.\n", python.title, settings.runs);
    print_table(&["Task", "Argot", "CPython", "Speed"], &rows);
    targets.print();
    Ok(())
}

fn run_twins(twins: &[Job; 2], scratch: &Path) -> Result<[Vec<Task>; 2]> {
    let run = |job: &Job| job.inside(scratch).text()?.lines().map(Task::parse).collect::<Result<Vec<_>>>();
    let both = [run(&twins[0])?, run(&twins[1])?];
    let [ours, theirs] =
        both.each_ref().map(|tasks| tasks.iter().map(|it| (&it.name, &it.checksum)).collect::<Vec<_>>());
    ensure!(!ours.is_empty() && ours == theirs, "the twins disagree: Argot gives {ours:?}, and CPython {theirs:?}");
    Ok(both)
}

impl Task {
    fn parse(line: &str) -> Result<Task> {
        let [name, checksum, seconds] = line.split('\t').collect::<Vec<_>>()[..] else {
            bail!("{line:?} is not a task's name, checksum and seconds");
        };
        let seconds: f64 = seconds.parse().with_context(|| format!("{line:?} does not end with its seconds"))?;
        Ok(Task { name: name.into(), checksum: checksum.into(), time_ms: seconds * 1000.0 })
    }
}
