//! A server's process on loopback, which ends when it is dropped.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Child;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::job::Job;

const START_TIMEOUT: Duration = Duration::from_secs(120);

pub struct Daemon {
    job: Job,
    log: PathBuf,
    process: Child,
}

impl Daemon {
    pub fn spawn(job: Job, log: PathBuf) -> Result<Daemon> {
        let file = File::create(&log)?;
        let process = job.command().stdout(file.try_clone()?).stderr(file).spawn()?;
        Ok(Daemon { job, log, process })
    }

    pub fn wait_for(&mut self, text: &str) -> Result<()> {
        let started = Instant::now();
        while !self.output()?.contains(text) {
            let alive = self.process.try_wait()?.is_none() && started.elapsed() < START_TIMEOUT;
            ensure!(alive, "a server did not start:\n{}", self.output()?);
            thread::sleep(Duration::from_millis(5));
        }
        Ok(())
    }

    /// Until it ends by itself.
    pub fn wait(&mut self) -> Result<String> {
        ensure!(self.process.wait()?.success(), "{}", self.output()?);
        self.output()
    }

    pub fn output(&self) -> Result<String> {
        Ok(fs::read_to_string(&self.log)?)
    }

    /// As `kill -9` does.
    pub fn kill(&mut self) {
        // These fail only if it has gone already.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }

    pub fn restart(&mut self) -> Result<()> {
        self.kill();
        *self = Daemon::spawn(self.job.clone(), self.log.clone())?;
        Ok(())
    }

    /// Gives its resident memory in MiB, without the page cache that it maps.
    pub fn memory_gauge(&self) -> impl Fn() -> Result<f64> + Send + use<> {
        let process = self.process.id();
        move || status_mib(process, "RssAnon:")
    }

    /// The most that has been resident, its program included.
    pub fn peak_mib(&self) -> Result<f64> {
        status_mib(self.process.id(), "VmHWM:")
    }
}

pub fn status_mib(process: u32, field: &str) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status"))?;
    let kib = status.split_once(field).and_then(|(_, rest)| rest.split_whitespace().next());
    Ok(kib.context("the server has gone")?.parse::<f64>()? / 1024.0)
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.kill();
    }
}

pub fn free_address() -> Result<String> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.to_string())
}
