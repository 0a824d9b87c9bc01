//! The formatter, on the code base of 2,000 scripts: checking it, and rewriting every file of it.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use tempfile::TempDir;

use crate::corpus::{argot_scripts, files_under};
use crate::job::{Job, median, sync_disk};
use crate::report::{Targets, figure, print_table, row};
use crate::{Settings, work_folder};

const TARGET_MS: f64 = 2000.0;

pub fn measure(argot: &Path, settings: &Settings) -> Result<()> {
    let (source, scratch) = (argot_scripts(settings.scripts.unwrap_or(2000))?, TempDir::new_in(work_folder())?);
    let mut files = files_under(&source)?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "argot"));
    let format = Job::new(argot).inside(scratch.path()).arg("fmt");
    let (mut lines, mut rewrites_ms, mut checks_ms) = (0, Vec::new(), Vec::new());
    eprintln!("Timing the formatter");
    for _ in 0..settings.runs {
        lines = 0;
        for file in &files {
            // With every line indented once too often, no file can be left as it is.
            let text = fs::read_to_string(source.join(file))?;
            lines += text.lines().count();
            fs::create_dir_all(scratch.path().join(file).with_file_name(""))?;
            fs::write(scratch.path().join(file), text.replace('\n', "\n "))?;
        }
        sync_disk(scratch.path())?;
        let rewrite = format.run()?;
        ensure!(rewrite.stdout.lines().count() == files.len(), "not every file was rewritten: {}", rewrite.stderr);
        rewrites_ms.push(rewrite.elapsed_ms);
        checks_ms.push(format.arg("--check").expecting("").time_ms()?);
    }
    println!("## The formatter\n\n{} scripts of {lines} lines. Medians of {} runs.\n", files.len(), settings.runs);
    let (mut rows, mut targets) = (Vec::new(), Targets::default());
    for (task, times_ms) in [("`fmt --check`", checks_ms), ("`fmt`, rewriting and syncing every file", rewrites_ms)] {
        let time_ms = median(times_ms);
        rows.push(row(task, [figure(time_ms), figure(lines as f64 / time_ms)]));
        targets.at_most(&format!("{task}: time against 2 s"), time_ms / TARGET_MS, 1.0);
    }
    print_table(&["Task", "ms", "Lines per ms"], &rows);
    targets.print();
    Ok(())
}
