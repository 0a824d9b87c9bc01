//! Times every command that speaks to a server, and every page, on a small database and on one that is a hundred times
//! as large in each respect. What grows although its answer does not is what to mend.

use std::collections::HashMap;
use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};

use crate::Settings;
use crate::cluster::Cluster;
use crate::corpus::{argot_scripts, copy_files};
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

pub fn measure(argot: &Path, settings: &Settings) -> Result<()> {
    let (small, large) = (survey(argot, 1, settings.runs)?, survey(argot, FACTOR, settings.runs)?);
    let mut times =
        Vec::from_iter(small.into_iter().zip(large).map(|((step, small), (_, large))| (step, small, large)));
    times.sort_by(|one, other| other.2.total_cmp(&one.2));
    let rows =
        times.iter().map(|(step, small, large)| row(step, [figure(*small), figure(*large), ratio(large / small)]));
    println!("## Every command and page\n\nMedians in ms, the slowest first.\n");
    print_table(&["Step", "Small", "Large", "Growth"], &rows.collect::<Vec<_>>());
    Ok(())
}

fn survey(argot: &Path, factor: usize, runs: u32) -> Result<Vec<(String, f64)>> {
    let cluster = fill(argot, factor)?;
    let browser = sign_in(&cluster)?.args(["--write-out", "\n%{time_total}"]);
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
            names.extend((!name.is_empty()).then(|| (name.into(), finished.stdout.trim().into())));
        }
    }
    let timed =
        steps.into_iter().zip(times_ms).filter(|(step, times_ms)| !times_ms.is_empty() && !step.starts_with("untimed"));
    let shown =
        |step: &str| step.split_once(' ').and_then(|(_, rest)| rest.split(" > ").next()).map(|it| format!("`{it}`"));
    Ok(timed.filter_map(|(step, times_ms)| Some((shown(step)?, median(times_ms)))).collect())
}

fn fill(argot: &Path, factor: usize) -> Result<Cluster> {
    eprintln!("Filling a database of {} scripts", SCRIPTS * factor);
    let cluster = Cluster::start(argot)?;
    copy_files(&argot_scripts((SCRIPTS * factor) as u32)?, &cluster.work())?;
    cluster.push().run()?;
    cluster.promote()?;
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
