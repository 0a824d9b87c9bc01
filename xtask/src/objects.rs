//! How long a book of trades takes to store, read and search, beside SQLite in CPython doing the same.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::cluster::Cluster;
use crate::job::median;
use crate::peers::PYTHON;
use crate::report::{figure, print_table, ratio, row};
use crate::{Settings, root};

const TRADES: u32 = 100_000;

/// Each is a run of both programs, which take the first word as their argument.
const STEPS: [(&str, &str); 5] = [
    ("book", "save all trades in one commit"),
    ("value", "load and value all of them"),
    ("find", "find one book's 100, and make the index"),
    ("find", "the same, from the index"),
    ("amend", "200 transactions of one trade each"),
];

pub fn measure(argot: &Path, settings: &Settings) -> Result<()> {
    let (python, folder) = (PYTHON.find()?, root().join("bench/objects"));
    let (mut times, mut commands) = (vec![[Vec::new(), Vec::new()]; STEPS.len()], [(); 4].map(|()| Vec::new()));
    for _ in 0..settings.runs {
        let cluster = Cluster::start(argot)?;
        let ours = cluster.developer.arg("run").arg(folder.join("trades.argot")).arg("--");
        let theirs = python.job().arg(folder.join("trades.py")).arg(cluster.path("trades.sqlite"));
        for ((step, _), times) in STEPS.iter().zip(&mut times) {
            let [ours, theirs] = [&ours, &theirs].map(|job| job.args([step, &TRADES.to_string()[..]]).run());
            let (ours, theirs) = (ours?, theirs?);
            ensure!(ours.stdout == theirs.stdout, "{step} gave {}, and SQLite {}", ours.stdout, theirs.stdout);
            times[0].push(ours.elapsed_ms);
            times[1].push(theirs.elapsed_ms);
        }
        for (format, times) in ["json", "csv"].into_iter().zip(commands.chunks_mut(2)) {
            let exported = cluster.developer.args(["object", "export", "Trade", "--format", format]).run()?;
            let file = cluster.path(&format!("trades.{format}"));
            fs::write(&file, exported.stdout)?;
            times[0].push(exported.elapsed_ms);
            times[1].push(cluster.developer.args(["object", "import", format]).arg(file).time_ms()?);
        }
    }
    println!("## Stored objects\n\n{TRADES} trades. Medians of whole processes, in ms.\n");
    let rows = STEPS.iter().zip(times).map(|((_, what), times)| {
        let [ours, theirs] = times.map(median);
        row(what, [figure(ours), figure(theirs), ratio(ours / theirs)])
    });
    print_table(&["Step", "Argot", &format!("SQLite in {}", python.title), "÷ SQLite"], &rows.collect::<Vec<_>>());
    let header = ["`argot object`", "export JSON", "import JSON", "export CSV", "import CSV"];
    print_table(&header, &[row("all trades", commands.map(median).map(figure))]);
    Ok(())
}
