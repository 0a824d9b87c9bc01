//! Carries a VM's limits into a call of the host, so that they hold while it waits or reads.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::limits::MAX_STRING_BYTES;
use crate::runtime::{Runtime, Signals};
use crate::value::heap;

/// What one call of the host may use. The host passes on the errors that it gives.
#[derive(Clone)]
pub struct Budget {
    bytes: usize,
    deadline: Option<Instant>,
    signals: Arc<Signals>,
}

impl Budget {
    /// Fails once the script is to stop, or the call's own timeout has passed. Whatever waits asks now and then.
    pub fn check(&self) -> io::Result<()> {
        if self.signals.is_raised() {
            Err(io::Error::other("the script is to stop"))
        } else if self.deadline.is_some_and(|deadline| deadline <= Instant::now()) {
            Err(io::Error::new(ErrorKind::TimedOut, "it timed out; the option `Timeout` gives it more seconds"))
        } else {
            Ok(())
        }
    }

    /// Fails as `check` does, or if the script has no room for a result of this size.
    pub fn admit(&self, bytes: usize) -> io::Result<()> {
        if bytes > self.bytes { Err(ErrorKind::OutOfMemory.into()) } else { self.check() }
    }

    pub(crate) fn new(runtime: &Runtime, timeout: Duration) -> Budget {
        // The host's copy and the script's are both alive for a moment.
        let bytes = (heap::room_bytes() / 2).min(MAX_STRING_BYTES);
        Budget { bytes, deadline: Instant::now().checked_add(timeout), signals: runtime.signals.clone() }
    }
}

impl Default for Budget {
    /// For work outside any script: as much as a String holds, and any time.
    fn default() -> Budget {
        Budget { bytes: MAX_STRING_BYTES, deadline: None, signals: Arc::default() }
    }
}
