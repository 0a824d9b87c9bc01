//! The store against etcd: writes, reads, watches and the loss of a leader. `bench/load` is the clients of both.

use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::Settings;
use crate::cluster::Cluster;
use crate::corpus::argot_scripts;
use crate::daemon::{Daemon, free_address};
use crate::etcd::Etcd;
use crate::job::{Job, median};
use crate::peers::{ETCD, Found};
use crate::report::{Targets, figure, print_table, ratio, row};

/// Each load's name, its arguments, and how many times etcd's rate it must reach.
const RATES: [(&str, &[&str], f64); 4] = [
    ("writes of 1 KB", &["--bytes=1000", "write", "32000"], 1.0),
    ("writes of 12 KB", &["--bytes=12000", "write", "12800"], 1.0),
    ("reads of 12 KB", &["--bytes=12000", "read", "64000"], 2.0),
    ("is it current?", &["--bytes=12000", "poll", "64000"], 2.0),
];

const SCRIPTS: u32 = 2000;
const CROWD_SCRIPTS: u32 = 200;
const DELAY_MS: &str = "50";

struct Bench<'a> {
    argot: &'a Path,
    etcd: Found,
    load: Job,
    runs: u32,
    targets: Targets,
}

/// Argot and etcd with as many voters, and the load generator set for each.
struct Pair {
    argot: Cluster,
    etcd: Etcd,
    loads: [Job; 2],
}

pub fn measure(argot: &Path, settings: &Settings) -> Result<()> {
    let load = Job::new(argot.with_file_name("argot-load")).arg("--corpus").arg(argot_scripts(SCRIPTS)?);
    let mut bench = Bench { argot, etcd: ETCD.find()?, load, runs: settings.runs, targets: Targets::default() };
    println!("## The store\n\nAgainst {}. Medians.\n", bench.etcd.title);
    bench.rates()?;
    let times = [bench.notices()?, bench.crowd()?, bench.failover()?].concat();
    print_table(&["ms", "Argot", "etcd"], &times);
    bench.targets.print();
    Ok(())
}

impl Bench<'_> {
    fn rates(&mut self) -> Result<()> {
        let compile = self.load.args(["--bytes=12000", "compile", "4000"]);
        let ([compiled], mut rows) = (self.take_turns([compile])?, Vec::new());
        for (voters, nodes) in [(1, "1 node"), (3, "3 nodes")] {
            for (name, arguments, bound) in RATES {
                let name = format!("{name}, {nodes}");
                eprintln!("Timing {name}");
                let pair = self.start(voters)?;
                let [ours, theirs] = self.take_turns(pair.loads.each_ref().map(|load| load.args(arguments)))?;
                rows.push(row(&name, [figure(ours), figure(theirs), ratio(ours / theirs)]));
                match name.starts_with("writes of 12") && ours < theirs {
                    true => self.targets.at_least(&format!("{name} ÷ the compiler alone"), ours / compiled, 0.5),
                    false => self.targets.at_least(&format!("{name} ÷ etcd"), ours / theirs, bound),
                }
            }
        }
        print_table(&["Per second, 64 clients", "Argot", "etcd", "÷ etcd"], &rows);
        println!("The compiler alone takes {} scripts of 12 KB a second.\n", figure(compiled));
        Ok(())
    }

    /// etcd's learners serve no watch, so its watchers are on a follower.
    fn notices(&mut self) -> Result<Vec<Vec<String>>> {
        eprintln!("Timing watches");
        let mut pair = self.start(3)?;
        let nodes =
            [pair.argot.join(&free_address()?, &pair.argot.url.clone(), &["--replica"])?, pair.etcd.urls[1].clone()];
        let notify =
            |store: usize, node: &str, counts: [&str; 2]| pair.loads[store].args(["notify", node]).args(counts);
        let one = self.take_turns([0, 1].map(|store| notify(store, &nodes[store], ["1", "500"])))?;
        let many = self.take_turns([0, 1].map(|store| notify(store, &nodes[store], ["5000", "5"])))?;
        drop(pair);
        let far = self.far_notice()?;
        self.targets.at_most("release to a watcher ÷ etcd", one[0] / one[1], 1.0);
        self.targets.at_most("the same across 100 ms ÷ 250 ms", far / 250.0, 1.0);
        self.targets.at_most("5,000 watchers ÷ 1 s", many[0] / 1000.0, 1.0);
        Ok(vec![
            row("release to a watcher, p99", one.map(figure)),
            row("the same across 100 ms of round trip", [figure(far), String::new()]),
            row("release to the last of 5,000 watchers, worst of 5", many.map(figure)),
        ])
    }

    /// What the leader sends the replica takes the long way, and so do the answers.
    fn far_notice(&self) -> Result<f64> {
        let Pair { mut argot, loads: [load, _], .. } = self.start(3)?;
        let (address, wire) = (free_address()?, free_address()?);
        let _wire = Daemon::spawn(self.load.args(["delay", &wire, &address, DELAY_MS]), argot.path("wire.log"))?;
        let replica = argot.join(&address, &argot.url.clone(), &["--replica", "--advertise", &wire])?;
        rate(&load.args(["notify", &replica, "1", "100"]))
    }

    fn crowd(&self) -> Result<Vec<Vec<String>>> {
        eprintln!("Timing a crowd of workers");
        let Pair { argot, loads: [load, _], .. } = self.start(1)?;
        argot.release(&argot_scripts(CROWD_SCRIPTS)?)?;
        let name = format!("1,000 new workers fetch {CROWD_SCRIPTS} scripts each, after a promotion");
        Ok(vec![row(&name, [figure(rate(&load.args(["crowd", "wide", "1000"]))?), String::new()])])
    }

    fn failover(&mut self) -> Result<Vec<Vec<String>>> {
        eprintln!("Killing leaders");
        let mut worst = [0f64; 2];
        for _ in 0..self.runs {
            let mut pair = self.start(3)?;
            let log = pair.argot.path("load.log");
            for (store, leader) in [&mut pair.argot.nodes[0], &mut pair.etcd.nodes[0]].into_iter().enumerate() {
                let mut writer = Daemon::spawn(pair.loads[store].args(["pause", "5"]), log.clone())?;
                writer.wait_for("writing")?;
                sleep(Duration::from_millis(500));
                leader.kill();
                worst[store] = worst[store].max(writer.wait()?.lines().last().context("no figure")?.parse()?);
            }
        }
        self.targets.at_most("writes resume ÷ 2 s", worst[0] / 2000.0, 1.0);
        Ok(vec![row(&format!("writes resume after the leader is killed, worst of {}", self.runs), worst.map(figure))])
    }

    fn start(&self, voters: usize) -> Result<Pair> {
        let (mut argot, etcd) = (Cluster::start(self.argot)?, Etcd::start(&self.etcd, voters)?);
        let mut urls = vec![argot.url.clone()];
        for _ in 1..voters {
            urls.push(argot.join(&free_address()?, &urls[0], &[])?);
        }
        let loads = [
            self.load.args(["--nodes", &urls.join(","), "--token", &argot.admin_token]),
            self.load.args(["--nodes", &etcd.urls.join(",")]),
        ];
        Ok(Pair { argot, etcd, loads })
    }

    /// Each has a rest first, so that what the last left to do in the background does not fall on it.
    fn take_turns<const N: usize>(&self, loads: [Job; N]) -> Result<[f64; N]> {
        let mut figures = [const { Vec::new() }; N];
        for at in (0..N).cycle().take(N * self.runs as usize) {
            sleep(Duration::from_millis(500));
            figures[at].push(rate(&loads[at])?);
        }
        Ok(figures.map(median))
    }
}

fn rate(load: &Job) -> Result<f64> {
    Ok(load.text()?.parse()?)
}
