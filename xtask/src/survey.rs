//! Times every command that speaks to a server, every RPC and every page, on a small database and on one that is a hundred
//! times as large in each respect. What grows although its answer does not is what to mend.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};

use crate::Settings;
use crate::cluster::Cluster;
use crate::corpus::argot_scripts;
use crate::job::{Job, median};
use crate::report::{figure, print_table, ratio, row};
use crate::review::{deepest, sign_in};

/// One turn, which `bench/survey.txt` explains.
const STEPS: &str = include_str!("../../bench/survey.txt");

const FACTOR: usize = 100;
const SCRIPTS: usize = 200;
const REVISIONS: usize = 10;
/// Each has a database with a draft, and an open review.
const DEVELOPERS: usize = 3;
const OBJECTS: usize = 1000;

/// What was timed, and its ms.
type Times = BTreeMap<String, f64>;

pub fn measure(argot: &Path, settings: &Settings) -> Result<()> {
    let survey = |factor| -> Result<[Times; 2]> {
        let cluster = fill(argot, factor)?;
        let before = calls(&cluster)?;
        let steps = take_steps(&cluster, settings.runs)?;
        let means = calls(&cluster)?.into_iter().filter_map(|(name, [seconds, count])| {
            let [earlier_seconds, earlier] = before.get(&name).copied().unwrap_or_default();
            (count > earlier).then(|| (name, (seconds - earlier_seconds) * 1e3 / (count - earlier)))
        });
        Ok([steps, means.collect()])
    };
    let (small, large) = (survey(1)?, survey(FACTOR)?);
    println!("## Every command and page\n\nMedians in ms, the slowest first.\n");
    print("Step", &small[0], &large[0]);
    println!("Each RPC of those steps, as the server's metrics time it. Means in ms.\n");
    print("RPC", &small[1], &large[1]);
    Ok(())
}

fn print(heading: &str, small: &Times, large: &Times) {
    let mut times = Vec::from_iter(large.iter().filter_map(|(name, large)| Some((name, *small.get(name)?, *large))));
    times.sort_by(|one, other| other.2.total_cmp(&one.2));
    let line = |(name, small, large)| row(&format!("`{name}`"), [figure(small), figure(large), ratio(large / small)]);
    print_table(&[heading, "Small", "Large", "Growth"], &Vec::from_iter(times.into_iter().map(line)));
}

/// The seconds and the number of each RPC's calls so far.
fn calls(cluster: &Cluster) -> Result<HashMap<String, [f64; 2]>> {
    let curl = Job::new("curl").args(["--silent", "--show-error", "--fail", "--oauth2-bearer", &cluster.admin_token]);
    let mut calls = HashMap::<_, [f64; 2]>::new();
    for line in curl.arg(format!("{}/metrics", cluster.url)).text()?.lines() {
        for (index, part) in ["sum", "count"].into_iter().enumerate() {
            let rest = line.strip_prefix(&format!("argot_request_duration_seconds_{part}{{route=\"/argot.v1."));
            if let Some((name, value)) = rest.and_then(|rest| rest.split_once("\"} ")) {
                calls.entry(name.to_owned()).or_default()[index] = value.parse()?;
            }
        }
    }
    Ok(calls)
}

fn take_steps(cluster: &Cluster, runs: u32) -> Result<Times> {
    let browser = sign_in(cluster)?.args(["--write-out", "\n%{time_total}"]);
    let mut names = HashMap::from([("SCRIPT".to_owned(), deepest(&cluster.work())?)]);
    let steps = Vec::from_iter(STEPS.lines().filter(|line| !line.is_empty() && !line.starts_with('#')));
    let mut times_ms = vec![Vec::new(); steps.len()];
    for turn in 0..runs {
        names.insert("TURN".into(), turn.to_string());
        for (step, times_ms) in steps.iter().zip(&mut times_ms) {
            let line =
                names.iter().fold(step.to_string(), |line, (name, value)| line.replace(&format!("${name}"), value));
            let (line, name) = line.split_once(" > ").unwrap_or((&line, ""));
            let (who, rest) = line.split_once(' ').with_context(|| format!("the step `{step}` is incomplete"))?;
            let job = match who {
                "edit" => {
                    let mut file =
                        fs::File::options().append(true).open(cluster.work().join(format!("{rest}.argot")))?;
                    writeln!(file, "// An edit")?;
                    continue;
                }
                "GET" => {
                    let page = browser.arg(format!("{}{rest}", cluster.url)).text()?;
                    times_ms.push(page.lines().last().unwrap_or_default().parse::<f64>()? * 1e3);
                    continue;
                }
                "admin" => cluster.admin(),
                "reviewer" => cluster.reviewer.clone(),
                "worker" => cluster.worker.clone(),
                _ => cluster.developer.clone(),
            };
            let finished = job.args(rest.split(' ')).run()?;
            times_ms.push(finished.elapsed_ms);
            names.extend(
                finished
                    .stdout
                    .split_whitespace()
                    .next()
                    .map(|word| (name.into(), word.into()))
                    .filter(|_| !name.is_empty()),
            );
        }
    }
    let timed =
        steps.into_iter().zip(times_ms).filter(|(step, times_ms)| !times_ms.is_empty() && !step.starts_with("untimed"));
    let shown = |step: &str| step.split_once(' ').and_then(|(_, rest)| rest.split(" > ").next()).map(str::to_owned);
    Ok(timed.filter_map(|(step, times_ms)| Some((shown(step)?, median(times_ms)))).collect())
}

fn fill(argot: &Path, factor: usize) -> Result<Cluster> {
    eprintln!("Filling a database of {} scripts", SCRIPTS * factor);
    let cluster = Cluster::start(argot)?;
    cluster.release(&argot_scripts((SCRIPTS * factor) as u32)?)?;
    let side = cluster.path("side");
    fs::create_dir(&side)?;
    let propose = |developer: &Job, script: &str, text: String| {
        fs::write(side.join(format!("{script}.argot")), text)?;
        developer.arg("push").arg(&side).run()
    };
    for revision in 1..REVISIONS * factor {
        propose(
            &cluster.developer,
            "rates",
            format!("Rate = Const({revision});\nTest Rate = Func() {{ Rate > 0 }};\n"),
        )?;
        cluster.promote()?;
    }
    for number in 0..DEVELOPERS * factor {
        let token = cluster.admin().args(["user", "add", &format!("user{number}"), "--role", "developer"]).text()?;
        let developer = cluster.developer.env("ARGOT_TOKEN", token);
        fs::remove_dir_all(&side).and_then(|()| fs::create_dir(&side))?;
        propose(&developer, &format!("draft{number}"), format!("Print({number});"))?;
        developer.args(["review", "open", "-m", "Waiting"]).run()?;
    }
    let trades = |count| String::from_iter((0..count).map(|number| format!("T{number},B{},{number}\n", number / 10)));
    fs::write(cluster.path("one.csv"), "Name,Book,Quantity\nNew,B0,1\n")?;
    fs::write(cluster.path("all.csv"), format!("Name,Book,Quantity\n{}", trades(OBJECTS * factor)))?;
    cluster.developer.args(["object", "import", "Trade", "../all.csv"]).run()?;
    cluster.developer.arg("pull").run()?;
    cluster.wait_for_git()?;
    Ok(cluster)
}
