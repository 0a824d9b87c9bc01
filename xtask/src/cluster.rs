//! A real server on loopback with a developer, a reviewer and a worker, all driven through the `argot` command.

use std::fs::{self, File};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Child;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tempfile::TempDir;

use crate::job::Job;
use crate::work_folder;

const START_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Cluster {
    pub developer: Job,
    pub worker: Job,
    pub reviewer: Job,
    pub reviewer_token: String,
    pub url: String,
    // Fields drop in order: the server stops before its folder goes.
    _server: Server,
    scratch: TempDir,
}

struct Server(Child);

impl Cluster {
    pub fn start(argot: &Path) -> Result<Cluster> {
        // Under target/ and not /tmp, which may be memory, where syncing would cost nothing.
        let scratch = TempDir::new_in(work_folder())?;
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let (data, log, work) = (scratch.path().join("data"), scratch.path().join("log"), scratch.path().join("work"));
        fs::create_dir(&work)?;
        let argot = Job::new(argot).env("ARGOT_CACHE", scratch.path().join("cache")).inside(&work);
        let mut serve = argot.args(["serve", "--listen", &address.to_string(), "--data"]).arg(&data).command();
        let log_file = File::create(&log)?;
        let mut server = Server(serve.stdout(log_file.try_clone()?).stderr(log_file).spawn()?);
        server.wait_until_ready(address, &data, &log)?;
        let url = format!("http://{address}");
        let argot = argot.env("ARGOT_SERVER", &url);
        let admin = argot.env("ARGOT_TOKEN", fs::read_to_string(data.join("admin.token"))?.trim());
        let add = |name, role| admin.args(["user", "add", name, "--role", role]).text();
        let tokens = [add("alice", "developer")?, add("bob", "reviewer")?, add("grid", "worker")?];
        let [developer, reviewer, worker] = tokens.each_ref().map(|token| argot.env("ARGOT_TOKEN", token));
        Ok(Cluster { developer, reviewer, worker, reviewer_token: tokens[1].clone(), url, _server: server, scratch })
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

    /// Takes what has been pushed through review into prod.
    pub fn promote(&self) -> Result<()> {
        let review = self.developer.args(["review", "open", "-m", "Benchmark"]).text()?;
        for (user, step) in [(&self.reviewer, "show"), (&self.reviewer, "approve"), (&self.developer, "promote")] {
            user.args(["review", step, &review]).run()?;
        }
        Ok(())
    }
}

impl Server {
    fn wait_until_ready(&mut self, address: SocketAddr, data: &Path, log: &Path) -> Result<()> {
        let started = Instant::now();
        while !data.join("admin.token").exists() || TcpStream::connect(address).is_err() {
            let alive = self.0.try_wait()?.is_none() && started.elapsed() < START_TIMEOUT;
            ensure!(alive, "the server did not start:\n{}", fs::read_to_string(log)?);
            thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // These fail only if the server has gone already.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
