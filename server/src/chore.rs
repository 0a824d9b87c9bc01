//! Work that a thread of its own does again and again, so that no request waits for it.

use std::io;
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::limits::SHUTDOWN_TIMEOUT;

/// Dropping it waits for the thread.
pub struct Chore {
    stop: Stop,
    thread: Option<JoinHandle<()>>,
}

/// When the server began to stop. Work has a while from then to finish.
#[derive(Clone, Default)]
pub struct Stop(Arc<OnceLock<Instant>>);

impl Chore {
    /// `work` gives the pause before its next round. It has one last round after the stop.
    pub fn start(name: &str, mut work: impl FnMut(&Stop) -> Duration + Send + 'static) -> io::Result<Chore> {
        let stop = Stop::default();
        let seen = stop.clone();
        let thread = thread::Builder::new().name(name.into()).spawn(move || {
            while !seen.has_begun() {
                thread::park_timeout(work(&seen));
            }
            work(&seen);
        })?;
        Ok(Chore { stop, thread: Some(thread) })
    }
}

impl Drop for Chore {
    fn drop(&mut self) {
        self.stop.0.get_or_init(Instant::now);
        if let Some(thread) = self.thread.take() {
            thread.thread().unpark();
            // A panic has been reported where it happened.
            thread.join().ok();
        }
    }
}

impl Stop {
    pub fn has_begun(&self) -> bool {
        self.0.get().is_some()
    }

    pub fn is_due(&self) -> bool {
        self.0.get().is_some_and(|begun| begun.elapsed() > SHUTDOWN_TIMEOUT)
    }

    pub fn check(&self) -> io::Result<()> {
        if self.is_due() { Err(io::ErrorKind::Interrupted.into()) } else { Ok(()) }
    }
}

/// Of the calling thread alone, as Linux has it. It fails if the server's is lower already.
pub fn lower_priority(niceness: i32) {
    rustix::process::setpriority_process(None, niceness).ok();
}
