//! Real servers on loopback with a developer, a reviewer and a worker, all driven through the `argot` command.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use tempfile::TempDir;

use crate::corpus::copy_files;
use crate::daemon::{Daemon, free_address};
use crate::job::Job;
use crate::work_folder;

pub const READY: &str = "Listening on";

pub struct Cluster {
    pub developer: Job,
    pub worker: Job,
    pub reviewer: Job,
    pub reviewer_token: String,
    pub admin_token: String,
    /// Of the first node, which leads.
    pub url: String,
    // Fields drop in order: the servers stop before their folders go.
    pub nodes: Vec<Daemon>,
    scratch: TempDir,
}

impl Cluster {
    /// A lone server.
    pub fn start(argot: &Path) -> Result<Cluster> {
        // Under target/ and not /tmp, which may be memory, where syncing would cost nothing.
        let scratch = TempDir::new_in(work_folder())?;
        let (address, data, work) = (free_address()?, scratch.path().join("data"), scratch.path().join("work"));
        fs::create_dir(&work)?;
        let argot = Job::new(argot).env("ARGOT_CACHE", scratch.path().join("cache")).inside(&work);
        let nodes = vec![serve(&argot.arg("serve"), &address, &data)?];
        let (url, admin_token) =
            (format!("http://{address}"), fs::read_to_string(data.join("admin.token"))?.trim().into());
        let argot = argot.env("ARGOT_SERVER", &url);
        let admin = argot.env("ARGOT_TOKEN", &admin_token);
        let add = |name, role| admin.args(["user", "add", name, "--role", role]).text();
        let tokens = [add("alice", "developer")?, add("bob", "reviewer")?, add("grid", "worker")?];
        let [developer, reviewer, worker] = tokens.each_ref().map(|token| argot.env("ARGOT_TOKEN", token));
        Ok(Cluster { developer, reviewer, worker, reviewer_token: tokens[1].clone(), admin_token, url, nodes, scratch })
    }

    pub fn admin(&self) -> Job {
        self.developer.env("ARGOT_TOKEN", &self.admin_token)
    }

    /// Adds a node, and gives its URL.
    pub fn join(&mut self, address: &str, through: &str, flags: &[&str]) -> Result<String> {
        let job = self.admin().args(["serve", "--join", through]).args(flags);
        self.nodes.push(serve(&job, address, &self.path(&format!("data-{}", self.nodes.len())))?);
        Ok(format!("http://{address}"))
    }

    /// The developer's working folder.
    pub fn work(&self) -> PathBuf {
        self.path("work")
    }

    /// A path that is removed with the cluster.
    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub fn push(&self) -> Job {
        self.developer.args(["push", "."])
    }

    /// Takes what has been pushed through review into prod, and gives the time of the promotion itself in ms.
    pub fn promote(&self) -> Result<f64> {
        let review = self.developer.args(["review", "open", "-m", "Benchmark"]).text()?;
        self.reviewer.args(["review", "approve", &review]).run()?;
        self.developer.args(["review", "promote", &review]).time_ms()
    }

    /// Takes a folder's scripts into prod, by way of the developer's.
    pub fn release(&self, scripts: &Path) -> Result<()> {
        copy_files(scripts, &self.work())?;
        self.push().run()?;
        self.promote().map(drop)
    }

    /// Waits for the server's git repository, which is made in the background.
    pub fn wait_for_git(&self) -> Result<()> {
        let url = self.url.replace("//", &format!("//bob:{}@", self.reviewer_token));
        let ask = Job::new("git").args(["ls-remote", &format!("{url}/prod.git")]);
        // The server itself waits for only some seconds.
        (0..1000).find_map(|_| ask.run().ok()).map_or_else(|| ask.run(), Ok).map(drop)
    }
}

fn serve(job: &Job, address: &str, data: &Path) -> Result<Daemon> {
    let mut node = Daemon::spawn(job.args(["--listen", address, "--data"]).arg(data), data.with_extension("log"))?;
    node.wait_for(READY).map(|()| node)
}
