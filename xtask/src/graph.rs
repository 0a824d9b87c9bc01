//! The dependency graph: a remembered read against a plain call, and updates and scenarios by size and against loman.
//!
//! The programs in bench/graph time their own loops, since building a graph takes far longer than changing it.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::job::{Job, median};
use crate::peers::python_with;
use crate::report::{Targets, figure, print_table, ratio, row};
use crate::{Settings, root};

const LOMAN: &str = "loman==0.7.0";
/// Each engine, and the calls of one turn.
const ENGINES: [(&str, u32); 3] = [("native", 200_000), ("bytecode", 20_000), ("tree", 5000)];
/// A book has 11.1 computed nodes and 22.1 fields for each stock.
const SHARED_STOCKS: [usize; 2] = [100, 1000];
const SHARED_STEPS: usize = 100;
const SMALL_STOCKS: usize = 1000;
const LARGE_STOCKS: usize = 100_000;
const MOVED_STOCKS: [usize; 3] = [1, 100, 10_000];
/// The stocks that are moved in all, for each of those counts.
const MOVES: usize = 50_000;

/// A line that a program prints: two times, and then a title or a checksum.
struct Line {
    times: [f64; 2],
    text: String,
}

pub fn measure(argot: &Path, settings: &Settings) -> Result<()> {
    let folder = root().join("bench/graph");
    let argot = Job::new(argot).inside(&folder).arg("run");
    let mut targets = Targets::default();
    println!("## The graph\n\nMedians of {} runs, but for loman, which runs once.\n", settings.runs);
    measure_reads(&argot, settings, &mut targets)?;
    let book = argot.args(["book.argot", "--"]);
    measure_scale(&book, settings)?;
    measure_against_loman(&book, &python_with(LOMAN)?.inside(&folder).arg("book.py"), settings, &mut targets)?;
    targets.print();
    Ok(())
}

fn measure_reads(argot: &Job, settings: &Settings, targets: &mut Targets) -> Result<()> {
    let mut rows = Vec::new();
    for (engine, calls) in ENGINES {
        let job = argot.args(["--engine", engine, "reads.argot", "--", &calls.to_string()]);
        for Line { times: [plain, remembered], text } in lines(&job, settings.runs)? {
            let name = format!("{engine}: {text}");
            rows.push(row(&name, [figure(plain), figure(remembered), ratio(remembered / plain)]));
            targets.at_most(&format!("A remembered read ÷ a plain call, {name}"), remembered / plain, 3.0);
        }
    }
    print_table(&["Calls of one method", "Plain, ns", "Remembered, ns", "Ratio"], &rows);
    Ok(())
}

fn measure_scale(book: &Job, settings: &Settings) -> Result<()> {
    let mut rows = Vec::new();
    for (stocks, counts) in [(SMALL_STOCKS, &MOVED_STOCKS[..2]), (LARGE_STOCKS, &MOVED_STOCKS[..])] {
        let job = book.args([stocks, MOVES].iter().chain(counts).map(usize::to_string));
        for (moved, Line { times, .. }) in counts.iter().zip(lines(&job, settings.runs)?) {
            let affected = affected_nodes(stocks, *moved);
            let times = times.into_iter().flat_map(|time| [figure(time), figure(time * 1e3 / affected as f64)]);
            let sizes = [moved.to_string(), affected.to_string()];
            rows.push(row(&affected_nodes(stocks, stocks).to_string(), sizes.into_iter().chain(times)));
        }
    }
    let header =
        ["Computed nodes", "Stocks moved", "Nodes affected", "Update, µs", "ns a node", "Scenario, µs", "ns a node"];
    print_table(&header, &rows);
    Ok(())
}

fn measure_against_loman(book: &Job, loman: &Job, settings: &Settings, targets: &mut Targets) -> Result<()> {
    let mut rows = Vec::new();
    for stocks in SHARED_STOCKS {
        let sizes = [stocks, SHARED_STEPS].map(|size| size.to_string());
        let ours = lines(&book.args(&sizes).arg("1"), settings.runs)?.remove(0);
        // One run, as the larger takes loman about a minute.
        let theirs = lines(&loman.args(&sizes), 1)?.remove(0);
        ensure!(ours.text == theirs.text, "Argot read {} in all, and loman {}", ours.text, theirs.text);
        for (what, (ours, theirs)) in ["An update", "A scenario"].iter().zip(ours.times.into_iter().zip(theirs.times)) {
            let name = format!("{what} of one stock, among {} computed nodes", affected_nodes(stocks, stocks));
            rows.push(row(&name, [figure(ours), figure(theirs)]));
            targets.at_least(&format!("{name}: loman ÷ Argot"), theirs / ours, 10.0);
        }
    }
    print_table(&["", "Argot, µs", &format!("{}, µs", LOMAN.replace("==", " "))], &rows);
    Ok(())
}

/// Runs a program, and gives the medians of each line.
fn lines(job: &Job, runs: u32) -> Result<Vec<Line>> {
    let outputs = (0..runs).map(|_| job.text()).collect::<Result<Vec<_>>>()?;
    let read = |line| {
        let column = |at| outputs.iter().filter_map(move |output| output.lines().nth(line)?.splitn(3, ' ').nth(at));
        let time = |at| column(at).map(str::parse).collect::<Result<_, _>>().map(median);
        Ok(Line { times: [time(0)?, time(1)?], text: column(2).next().context("a line is cut short")?.into() })
    };
    (0..outputs[0].lines().count()).map(read).collect()
}

/// The options and books above the stocks that the first step moves.
fn affected_nodes(stocks: usize, moved: usize) -> usize {
    let mut level: Vec<_> = (0..moved).map(|index| index * 7919 % stocks).collect();
    level.sort_unstable();
    let mut count = 10 * moved;
    for _ in 0..=stocks.ilog10() {
        level.dedup();
        count += level.len();
        level.iter_mut().for_each(|book| *book /= 10);
    }
    count
}
