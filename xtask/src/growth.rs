//! How time and memory grow with each kind of input: at a usual size, and at ten and a hundred times that.

use std::fs;
use std::path::Path;

use anyhow::Result;

use crate::Settings;
use crate::cluster::{Cluster, READY};
use crate::job::{Job, elapsed_ms, median};
use crate::peers::GNU_TIME;
use crate::report::{figure, print_table, row};

const FACTORS: [usize; 3] = [1, 10, 100];

/// What it is, its usual size, and what writes it as `main.argot` and gives that program's output.
type Input = (&'static str, usize, fn(&Path, usize) -> Result<usize>);

const INPUTS: [Input; 4] = [
    ("a function of {} branches and variables", 300, function),
    ("an expression of {} terms", 300, expression),
    ("a literal of {} rows", 1000, literal),
    ("a chain of {} links", 100, chain),
];

const USUAL_REVISIONS: usize = 30;

pub fn measure(argot: &Path, settings: &Settings) -> Result<()> {
    let (gnu_time, mut rows) = (GNU_TIME.find()?.job(), Vec::new());
    let cost = |job: &Job, prepare: &dyn Fn()| -> Result<String> {
        let times_ms = (0..settings.runs).map(|_| (prepare(), job.time_ms()).1).collect::<Result<_>>()?;
        prepare();
        Ok(format!("{} / {}", figure(median(times_ms)), figure(job.peak_mib(&gnu_time)?)))
    };
    for ((name, usual, write), factor) in INPUTS.into_iter().flat_map(|input| FACTORS.map(|factor| (input, factor))) {
        let cluster = Cluster::start(argot)?;
        let output = format!("{}\n", write(&cluster.work(), usual * factor)?);
        let forget = || drop(fs::remove_dir_all(cluster.path("cache")));
        let run = cost(&cluster.developer.args(["run", "main.argot"]).expecting(&output), &forget)?;
        let check = cost(&cluster.developer.arg("check"), &forget)?;
        let (push_ms, promote_ms) = (cluster.push().time_ms()?, cluster.promote()?);
        let server = format!("{} / {}", figure(push_ms + promote_ms), figure(cluster.nodes[0].peak_mib()?));
        let worker = cost(&cluster.worker.args(["run", "prod:main"]).expecting(&output), &forget)?;
        rows.push(row(&name.replace("{}", &(usual * factor).to_string()), [run, check, server, worker]));
    }
    println!("## Growth\n\nTime in ms / peak memory in MiB, with nothing cached.\n");
    print_table(&["Input", "Local run", "check", "Push and promote; the server", "A worker's run"], &rows);
    history(argot, settings)
}

/// Each revision adds a line to one script.
fn history(argot: &Path, settings: &Settings) -> Result<()> {
    let (mut cluster, mut text, mut rows) = (Cluster::start(argot)?, String::new(), Vec::new());
    for revisions in FACTORS.map(|factor| USUAL_REVISIONS * factor) {
        let mut promotions_ms = Vec::new();
        for line in text.lines().count()..revisions {
            text += &format!("Rate{line} = Const({line});\n");
            fs::write(cluster.work().join("main.argot"), &text)?;
            cluster.push().run()?;
            promotions_ms.push(cluster.promote()?);
        }
        let reads: [&[&str]; 4] = [&["log", "main"], &["blame", "main"], &["audit", "verify"], &["run", "prod@1:main"]];
        let mut figures = vec![median(promotions_ms.split_off(promotions_ms.len() - USUAL_REVISIONS))];
        for job in reads.map(|words| cluster.developer.args(words)) {
            figures.push(median((0..settings.runs).map(|_| job.time_ms()).collect::<Result<_>>()?));
        }
        let (peak_mib, killed) = (cluster.nodes[0].peak_mib()?, std::time::Instant::now());
        cluster.nodes[0].restart()?;
        cluster.nodes[0].wait_for(READY)?;
        figures.extend([elapsed_ms(killed), peak_mib]);
        rows.push(row(&revisions.to_string(), figures.into_iter().map(figure)));
    }
    let header = ["Revisions", "promote", "log", "blame", "audit verify", "run the first", "Restart", "Server, MiB"];
    print_table(&header, &rows);
    Ok(())
}

fn function(folder: &Path, size: usize) -> Result<usize> {
    let steps = list(size, "", |n| format!("V{n} = X; If(X < {n}) {{ V{n} += 1 }}\n"));
    let sums = list(size, "", |n| format!("Total += V{n};\n"));
    fs::write(folder.join("main.argot"), format!("F = Func(X) {{ Total = 0;\n{steps}{sums}Total }};\nPrint(F(0));"))?;
    Ok(size - 1)
}

fn expression(folder: &Path, size: usize) -> Result<usize> {
    let terms = list(size, " + ", |n| format!("X * {n}"));
    fs::write(folder.join("main.argot"), format!("F = Func(X) {{ {terms} }};\nPrint(F(2));"))?;
    Ok(size * (size - 1))
}

fn literal(folder: &Path, size: usize) -> Result<usize> {
    let rows = list(size, ",\n", |n| format!("{{Name: \"T{n}\", Rate: {n}.5, Days: [{n}, 2]}}"));
    fs::write(folder.join("main.argot"), format!("Rows = Const([{rows}]);\nPrint(Size(Rows));"))?;
    Ok(size)
}

fn chain(folder: &Path, size: usize) -> Result<usize> {
    let link = |n: usize| format!("Next = Link(\"s{n}\");\nValue = Func() {{ Next.Value() + 1 }};\n");
    fs::write(folder.join("main.argot"), link(1) + "Print(Value());")?;
    for n in 1..=size {
        fs::write(
            folder.join(format!("s{n}.argot")),
            if n < size { link(n + 1) } else { "Value = Func() { 0 };".into() },
        )?;
    }
    Ok(size)
}

fn list(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(separator)
}
