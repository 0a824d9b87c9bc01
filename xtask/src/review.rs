//! How long a one-script change takes from a working folder to a large prod, and its review page to be served.

use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::Settings;
use crate::cluster::Cluster;
use crate::corpus::{argot_scripts, copy_files};
use crate::job::{Job, median, sync_disk};
use crate::report::{figure, print_table, ratio, row};

const SCRIPTS: u32 = 20_000;

/// The times of one change: push, open, approve and promote; its page; and git's commit and push.
type Times = [f64; 6];

pub fn measure(argot: &Path, settings: &Settings) -> Result<()> {
    let cluster = Cluster::start(argot)?;
    copy_files(&argot_scripts(SCRIPTS)?, &cluster.work())?;
    fs::write(cluster.work().join("policy.toml"), policy(&cluster.work())?)?;
    eprintln!("Promoting {SCRIPTS} scripts, and committing them to git");
    cluster.push().run()?;
    cluster.promote()?;
    let (git, browser) = (start_git(&cluster)?, sign_in(&cluster)?);
    cluster.wait_for_git()?;
    sync_disk(&cluster.work())?;

    let mut rows = Vec::new();
    for (kind, script) in [("nothing links", "wide".into()), ("most others depend on", deepest(&cluster.work())?)] {
        eprintln!("Timing changes to {script}");
        // A page waits for the checks, which would spare the promotion that wait. So it gets changes of its own.
        let changes = (0..settings.short_runs()).map(|turn| {
            let mut times = change(&cluster, &git, None, &script, 2 * turn)?;
            times[4] = change(&cluster, &git, Some(&browser), &script, 2 * turn + 1)?[4];
            Ok(times)
        });
        let changes = changes.collect::<Result<Vec<_>>>()?;
        let typical = |of: &dyn Fn(&Times) -> f64| median(changes.iter().map(of).collect());
        let [push, open, approve, promote, page, git] = std::array::from_fn(|at| typical(&|times| times[at]));
        let together = typical(&|times| times[..4].iter().sum());
        let figures = [push, open, approve, promote, together, git].map(figure).into_iter();
        rows.push(row(kind, figures.chain([ratio(together / git), figure(page)])));
    }
    println!("## Review\n\n{SCRIPTS} scripts in prod and in the working folder. Medians, in ms.\n");
    let steps = ["A change to a script that", "push", "open", "approve", "promote", "Together", "git", "÷ git", "Page"];
    print_table(&steps, &rows);
    Ok(())
}

fn change(cluster: &Cluster, git: &Job, browser: Option<&Job>, script: &str, turn: u32) -> Result<Times> {
    let mut file = fs::File::options().append(true).open(cluster.work().join(format!("{script}.argot")))?;
    writeln!(file, "Edit Number{turn} = Func(X) {{ X + 1 }};")?;
    let push_ms = cluster.push().time_ms()?;
    let opened = cluster.developer.args(["review", "open", "-m", "Benchmark"]).run()?;
    let review = opened.stdout.trim();
    let mut page_ms = 0.0;
    if let Some(browser) = browser {
        let page =
            browser.args(["--write-out", "\n%{time_total}", &format!("{}/reviews/{review}", cluster.url)]).text()?;
        ensure!(page.contains(&format!("Number{turn}")), "the review's page lacks its diff");
        page_ms = page.lines().last().unwrap_or_default().parse::<f64>()? * 1e3;
    }
    let approve_ms = cluster.reviewer.args(["review", "approve", review]).time_ms()?;
    let promote_ms = cluster.developer.args(["review", "promote", review]).time_ms()?;
    let git_ms =
        git.args(["commit", "--all", "-m", "Benchmark"]).time_ms()? + git.args(["push", "origin", "HEAD"]).time_ms()?;
    Ok([push_ms, opened.elapsed_ms, approve_ms, promote_ms, page_ms, git_ms])
}

/// A rule for each folder of the library.
fn policy(work: &Path) -> Result<String> {
    let rule = |folder: &str| format!("[[rule]]\npaths = ['lib/{folder}/**']\nowners = ['bob']\n");
    fs::read_dir(work.join("lib"))?.map(|folder| Ok(rule(&folder?.file_name().to_string_lossy()))).collect()
}

/// The script at the end of the chain of last links from the entry. Later scripts are the more widely used.
pub fn deepest(work: &Path) -> Result<String> {
    let mut script = "wide".to_owned();
    while let Some((_, link)) = fs::read_to_string(work.join(format!("{script}.argot")))?.rsplit_once("Link(\"") {
        script = link.split('"').next().unwrap_or_default().to_owned();
    }
    Ok(script)
}

/// Git on the same folder, with a bare repository beside it. It syncs what it writes, as Argot does.
fn start_git(cluster: &Cluster) -> Result<Job> {
    let (local, origin) = (cluster.path("local.git"), cluster.path("origin.git"));
    let settings = "[user]\nname = alice\nemail = alice@argot.invalid\n[core]\nfsync = all\n[gc]\nauto = 0\n";
    fs::write(cluster.path("gitconfig"), settings)?;
    let git = Job::new("git").env("GIT_CONFIG_GLOBAL", cluster.path("gitconfig")).inside(&cluster.work());
    git.args(["init", "--bare"]).arg(&origin).run()?;
    let git = git.env("GIT_DIR", local).env("GIT_WORK_TREE", cluster.work());
    git.arg("init").run()?;
    git.args(["remote", "add", "origin"]).arg(&origin).run()?;
    for step in [
        &["-c", "core.fsync=none", "add", "."][..],
        &["commit", "-m", "All"],
        &["-c", "pack.window=0", "push", "origin", "HEAD"],
    ] {
        git.args(step).run()?;
    }
    Ok(git)
}

/// curl with the reviewer's session.
pub fn sign_in(cluster: &Cluster) -> Result<Job> {
    let (jar, form) = (cluster.path("cookies"), format!("{}/sign-in", cluster.url));
    let curl = Job::new("curl")
        .args(["--silent", "--show-error", "--fail", "--cookie"])
        .arg(&jar)
        .arg("--cookie-jar")
        .arg(&jar);
    let page = curl.arg(&form).text()?;
    let csrf = page
        .split("name=\"csrf\" value=\"")
        .nth(1)
        .and_then(|rest| rest.split('"').next())
        .context("no sign-in form")?;
    let fields = format!("csrf={csrf}&token={}&next=/", cluster.reviewer_token);
    curl.args(["--header", &format!("Origin: {}", cluster.url), "--data", &fields, &form]).run()?;
    Ok(curl)
}
