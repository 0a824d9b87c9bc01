//! One small code base on two servers, of which one also holds half a million other scripts.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::Settings;
use crate::cluster::{Cluster, READY};
use crate::corpus::{argot_scripts, files_under};
use crate::job::{Job, elapsed_ms, median, sync_disk};
use crate::report::{Targets, figure, print_table, ratio, row};
use crate::startup::edit_one_script;

const SMALL: u32 = 5000;
const LARGE: u32 = 500_000;
const PART: usize = 20_000;
const STEPS: [&str; 5] = ["push", "promote", "first start after it", "warm start", "start with an empty cache"];

pub fn measure(argot: &Path, settings: &Settings) -> Result<()> {
    let (scripts, mut targets) = (settings.scripts.unwrap_or(LARGE), Targets::default());
    let (corpus, mut large, small) = (argot_scripts(scripts)?, Cluster::start(argot)?, Cluster::start(argot)?);
    let ((source_bytes, times_ms), peak_mib) = with_peak(large.nodes[0].memory_gauge(), || {
        let source_bytes = load(&large, &corpus)?;
        Ok((source_bytes, compare([&small, &large], settings.short_runs())?))
    })?;
    println!("## Scale\n\n{SMALL} scripts alone, and beside {scripts} others. Medians, in ms.\n");
    let mut rows = Vec::new();
    for (step, (small, large)) in STEPS.iter().zip(times_ms[0].iter().zip(times_ms[1])) {
        rows.push(row(step, [figure(*small), figure(large), ratio(large / small)]));
        targets.at_most(&format!("{step} ÷ its time alone"), large / small, 1.5);
    }
    print_table(&["Step", "Alone", "Beside them", "Ratio"], &rows);

    let restart_ms = restart(&mut large)?;
    let (collect_ms, collect_mib) =
        with_peak(large.nodes[0].memory_gauge(), || large.admin().args(["cluster", "collect"]).time_ms())?;
    let [all, packs, index, git] =
        ["", "packs", "index", "prod.git"].map(|part| disk_bytes(&large.path("data").join(part)));
    let ([all, packs, index, git], gigabytes) = ([all?, packs?, index?, git?], |bytes: f64| figure(bytes / 1e9));
    let [source, packs, index, git] = [source_bytes, packs, index, git].map(gigabytes);
    println!("{source} GB of source take {} GB: {packs} of packs, {index} of index and {git} of git.", gigabytes(all));
    println!(
        "The server's memory peaks at {peak_mib:.0} MiB. After `kill -9` it serves a worker in {restart_ms:.0} ms."
    );
    println!("A collection of garbage takes {} s and {collect_mib:.0} MiB.\n", figure(collect_ms / 1e3));
    targets.at_most("memory ÷ 2 GiB", peak_mib.max(collect_mib) / 2048.0, 1.0);
    targets.at_most("restart ÷ 5 s", restart_ms / 5000.0, 1.0);
    targets.at_most("disk ÷ source", all / source_bytes, 1.0);
    targets.print();
    Ok(())
}

/// Pushes and promotes the library in parts, each of which links only itself and earlier ones. Gives its size.
fn load(cluster: &Cluster, corpus: &Path) -> Result<f64> {
    let (scripts, folder, started, mut bytes) = (linked_first(corpus)?, cluster.path("part"), Instant::now(), 0);
    for (number, part) in (1..).zip(scripts.chunks(PART)) {
        for file in part {
            fs::create_dir_all(folder.join(file).with_file_name(""))?;
            fs::hard_link(corpus.join(file), folder.join(file))?;
            bytes += folder.join(file).metadata()?.len();
        }
        let (push_ms, promote_ms) = (cluster.push().inside(&folder).time_ms()?, cluster.promote()?);
        let memory_mib = cluster.nodes[0].memory_gauge()()?;
        eprintln!("Part {number}: pushed in {push_ms:.0} ms, promoted in {promote_ms:.0} ms, {memory_mib:.0} MiB");
        fs::remove_dir_all(&folder)?;
    }
    cluster.wait_for_git()?;
    eprintln!("Loaded in {:.0?}", started.elapsed());
    Ok(bytes as f64)
}

/// The median times of [`STEPS`] on each. They take turns.
fn compare(clusters: [&Cluster; 2], runs: u32) -> Result<[[f64; 5]; 2]> {
    for cluster in clusters {
        cluster.release(&argot_scripts(SMALL)?)?;
        cluster.wait_for_git()?;
    }
    sync_disk(&clusters[0].work())?;
    let (checksum, mut times_ms) = (worker(clusters[0]).run()?.stdout, [Vec::new(), Vec::new()]);
    for turn in 0..runs {
        for (cluster, times_ms) in clusters.iter().zip(&mut times_ms) {
            let (worker, cache) = (worker(cluster).expecting(&checksum), cluster.path("empty"));
            edit_one_script(cluster, &format!("Number{turn}"))?;
            let (push, promote) = (cluster.push().time_ms()?, cluster.promote()?);
            times_ms.push([
                push,
                promote,
                worker.time_ms()?,
                worker.time_ms()?,
                worker.env("ARGOT_CACHE", &cache).time_ms()?,
            ]);
            fs::remove_dir_all(cache)?;
        }
    }
    Ok(times_ms.map(|times| std::array::from_fn(|step| median(times.iter().map(|all| all[step]).collect()))))
}

/// From the kill until a worker has run.
fn restart(cluster: &mut Cluster) -> Result<f64> {
    let started = Instant::now();
    cluster.nodes[0].restart()?;
    cluster.nodes[0].wait_for(READY)?;
    worker(cluster).run()?;
    Ok(elapsed_ms(started))
}

fn worker(cluster: &Cluster) -> Job {
    cluster.worker.args(["run", "prod:sparse"])
}

/// What the work gives, and the most that the gauge showed meanwhile.
fn with_peak<T>(gauge: impl Fn() -> Result<f64> + Send, work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    let (working, has_ended) = mpsc::channel::<()>();
    thread::scope(|threads| {
        let peak = threads.spawn(move || {
            let mut peak = gauge()?;
            while has_ended.recv_timeout(Duration::from_millis(50)) == Err(RecvTimeoutError::Timeout) {
                peak = peak.max(gauge()?);
            }
            anyhow::Ok(peak)
        });
        let outcome = work();
        drop(working);
        Ok((outcome?, peak.join().expect("the gauge does not panic")?))
    })
}

/// The library's files, each after all that it links. The generator writes a script's links first, and no ring.
fn linked_first(corpus: &Path) -> Result<Vec<PathBuf>> {
    let mut links = HashMap::new();
    for file in files_under(corpus)?.into_iter().filter(|file| file.starts_with("lib")) {
        let lines = BufReader::with_capacity(1024, File::open(corpus.join(&file))?).lines().map_while(Result::ok);
        let link = |line: String| Some(PathBuf::from(format!("{}.argot", line.split('"').nth(1)?)));
        links.insert(file, lines.map_while(link).collect::<Vec<_>>());
    }
    let (mut order, mut seen, mut files) = (Vec::new(), HashSet::new(), Vec::from_iter(links.keys()));
    files.sort();
    let mut pending: Vec<_> = files.into_iter().map(|file| (file, false)).collect();
    while let Some((file, has_its_links)) = pending.pop() {
        if has_its_links {
            order.push(file.clone());
        } else if seen.insert(file) {
            pending.push((file, true));
            pending.extend(links[file].iter().map(|link| (link, false)));
        }
    }
    Ok(order)
}

fn disk_bytes(folder: &Path) -> Result<f64> {
    let usage = Job::new("du").args(["--summarize", "--block-size=1"]).arg(folder).text()?;
    Ok(usage.split_whitespace().next().unwrap_or_default().parse()?)
}
