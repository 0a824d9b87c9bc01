//! `Parallel Transform` against `Transform`, on the workloads of `bench/parallel.argot`, which times itself.

use std::path::Path;

use anyhow::{Context, Result};

use crate::job::{Job, median};
use crate::report::{figure, print_table, ratio, row};
use crate::{Settings, root, work_folder};

pub fn measure(argot: &Path, settings: &Settings) -> Result<()> {
    let job = Job::new(argot).env("ARGOT_CACHE", work_folder().join("parallel-cache"));
    let job = job.arg("run").arg(root().join("bench/parallel.argot"));
    let outputs = (0..settings.runs).map(|_| job.text()).collect::<Result<Vec<_>>>()?;
    let mut rows = Vec::new();
    for (line, first) in outputs[0].lines().enumerate() {
        let time_ms = |column| -> Result<f64> {
            let seconds = |output: &String| output.lines().nth(line)?.split('\t').nth(column)?.parse().ok();
            let all = outputs.iter().map(seconds).collect::<Option<_>>();
            Ok(median(all.with_context(|| format!("{first:?} is not a name and two times"))?) * 1000.0)
        };
        let (name, plain, parallel) = (first.split('\t').next().unwrap_or_default(), time_ms(1)?, time_ms(2)?);
        rows.push(row(name, [figure(plain), figure(parallel), ratio(plain / parallel)]));
    }
    println!("## Parallel Transform\n\nMedians of {} runs, in ms.\n", settings.runs);
    print_table(&["Workload", "Transform", "Parallel Transform", "Speed"], &rows);
    Ok(())
}
