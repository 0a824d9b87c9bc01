//! Work that a thread of its own does again and again, so that no request waits for it.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;

/// Dropping it waits for the thread.
pub struct Chore {
    stop: Stop,
    thread: Option<JoinHandle<()>>,
}

/// Tells long work that the server is stopping.
#[derive(Clone, Default)]
pub struct Stop(Arc<AtomicBool>);

impl Chore {
    /// `work` gives the pause before its next round. It has one last round after the stop.
    pub fn start(name: &str, mut work: impl FnMut(&Stop) -> Duration + Send + 'static) -> io::Result<Chore> {
        let stop = Stop::default();
        let seen = stop.clone();
        let thread = thread::Builder::new().name(name.into()).spawn(move || {
            while !seen.is_set() {
                thread::park_timeout(work(&seen));
            }
            work(&seen);
        })?;
        Ok(Chore { stop, thread: Some(thread) })
    }
}

impl Drop for Chore {
    fn drop(&mut self) {
        self.stop.0.store(true, Ordering::Release);
        if let Some(thread) = self.thread.take() {
            thread.thread().unpark();
            // A panic has been reported where it happened.
            thread.join().ok();
        }
    }
}

impl Stop {
    pub fn is_set(&self) -> bool {
        self.0.load(Ordering::Acquire)
    }

    pub fn check(&self) -> io::Result<()> {
        if self.is_set() { Err(io::ErrorKind::Interrupted.into()) } else { Ok(()) }
    }
}
