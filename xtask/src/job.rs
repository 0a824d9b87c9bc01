//! Runs commands, checks what they print, and measures their time and memory.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

/// A command that can be run again and again.
#[derive(Clone, Default)]
pub struct Job {
    words: Vec<OsString>,
    variables: Vec<(&'static str, OsString)>,
    folder: Option<PathBuf>,
    expected: Option<String>,
}

pub struct Finished {
    pub stdout: String,
    pub stderr: String,
    /// From before the process starts until after it has gone.
    pub elapsed_ms: f64,
}

impl Job {
    pub fn new(program: impl AsRef<OsStr>) -> Job {
        Job::default().arg(program)
    }

    pub fn arg(&self, word: impl AsRef<OsStr>) -> Job {
        self.args([word])
    }

    pub fn args(&self, words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Job {
        let mut job = self.clone();
        job.words.extend(words.into_iter().map(|word| word.as_ref().into()));
        job
    }

    pub fn env(&self, name: &'static str, value: impl AsRef<OsStr>) -> Job {
        let mut job = self.clone();
        job.variables.push((name, value.as_ref().into()));
        job
    }

    pub fn inside(&self, folder: &Path) -> Job {
        Job { folder: Some(folder.into()), ..self.clone() }
    }

    /// The same job, started by a tool such as `time`.
    pub fn under(&self, tool: &Job) -> Job {
        Job { words: tool.args(&self.words).words, ..self.clone() }
    }

    /// Another program, with the same variables and folder.
    pub fn with_program(&self, program: impl AsRef<OsStr>) -> Job {
        Job { words: vec![program.as_ref().into()], ..self.clone() }
    }

    /// Makes any other output an error, so that a wrong result is never timed.
    pub fn expecting(&self, output: &str) -> Job {
        Job { expected: Some(output.into()), ..self.clone() }
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]).envs(self.variables.iter().cloned()).stdin(Stdio::null());
        // Cargo sets this for us, and the loader would search its folders at the start of every child.
        command.env_remove("LD_LIBRARY_PATH");
        if let Some(folder) = &self.folder {
            command.current_dir(folder);
        }
        command
    }

    pub fn run(&self) -> Result<Finished> {
        let shown = || self.words[..self.words.len().min(12)].join(OsStr::new(" ")).display().to_string();
        let (mut command, started) = (self.command(), Instant::now());
        let output = command.output().with_context(|| format!("cannot run `{}`", shown()))?;
        let elapsed_ms = elapsed_ms(started);
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        ensure!(output.status.success(), "`{}` failed ({}):\n{stderr}", shown(), output.status);
        if let Some(expected) = &self.expected {
            ensure!(stdout == *expected, "`{}` printed {stdout:?}, not {expected:?}", shown());
        }
        Ok(Finished { stdout, stderr, elapsed_ms })
    }

    pub fn text(&self) -> Result<String> {
        Ok(self.run()?.stdout.trim().into())
    }

    pub fn time_ms(&self) -> Result<f64> {
        Ok(self.run()?.elapsed_ms)
    }

    /// The peak resident memory of one run. Linux counts in it the memory of the process that forked, so the fork is
    /// left to GNU time, which is smaller than anything measured here.
    pub fn peak_mib(&self, gnu_time: &Job) -> Result<f64> {
        let report = self.under(&gnu_time.arg("--format=\n%M")).run()?.stderr;
        Ok(report.lines().last().context("GNU time reported nothing")?.parse::<f64>()? / 1024.0)
    }
}

/// The median time of each job. They take turns, so a slow spell of the machine falls on all alike.
pub fn race<const N: usize>(jobs: &[Job; N], runs: u32) -> Result<[f64; N]> {
    let mut times_ms = [const { Vec::new() }; N];
    for turn in 0..runs as usize {
        for index in (0..N).map(|index| (index + turn) % N) {
            times_ms[index].push(jobs[index].time_ms()?);
        }
    }
    Ok(times_ms.map(median))
}

pub fn peaks_mib<const N: usize>(jobs: &[Job; N], gnu_time: &Job) -> Result<[f64; N]> {
    let mut peaks = [0.0; N];
    for (peak, job) in peaks.iter_mut().zip(jobs) {
        *peak = job.peak_mib(gnu_time)?;
    }
    Ok(peaks)
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[values.len() / 2] + values[(values.len() - 1) / 2]) / 2.0
}

pub fn elapsed_ms(since: Instant) -> f64 {
    since.elapsed().as_secs_f64() * 1e3
}

/// So that the next step's syncs do not wait for earlier writes.
pub fn sync_disk(folder: &Path) -> Result<()> {
    Job::new("sync").arg("--file-system").arg(folder).run().map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_or_failed_run_gives_no_time() {
        let echo = Job::new("echo").arg("42");
        assert!(echo.expecting("42\n").time_ms().is_ok());
        assert!(echo.expecting("43\n").time_ms().is_err());
        assert!(Job::new("false").time_ms().is_err());
    }

    #[test]
    fn the_median_ignores_outliers() {
        assert_eq!(median(vec![900.0, 1.0, 2.0]), 2.0);
        assert_eq!(median(vec![900.0, 1.0, 2.0, 3.0]), 2.5);
    }
}
