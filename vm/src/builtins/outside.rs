//! How a built-in calls the host: what it must be allowed first, and what becomes of the host's errors.

use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::time::Duration;

use super::Call;
use crate::host::{Budget, Capability};
use crate::runtime::{Fault, Kind, Outcome, Runtime};
use crate::value::heap;

impl Call<'_> {
    /// What the embedder has granted, if effects are allowed here at all.
    pub fn capability<C: Capability + ?Sized>(self) -> Outcome<Rc<C>> {
        self.runtime.check_effect(self.name)?;
        self.runtime.grants.get(self.name)
    }
}

/// Runs `work`, which calls the host. Its failure is raised as `kind`, with the message "cannot ACTION: cause".
pub fn reach<T>(
    runtime: &Runtime,
    kind: Kind,
    action: impl Display,
    timeout: Duration,
    work: impl FnOnce(&Budget) -> io::Result<T>,
) -> Outcome<T> {
    // Whoever the script is about to wait for may itself be waiting for what the script has printed.
    runtime.output.borrow_mut().flush()?;
    let budget = Budget::new(runtime, timeout);
    // A panic cannot unwind through machine code, so it ends the run as an error.
    let result = catch_unwind(AssertUnwindSafe(|| work(&budget)))
        .map_err(|_| Fault::new(Kind::Host, format!("the host panicked when it was to {action}")))?;
    runtime.signals.poll()?;
    result.map_err(|cause| match cause.kind() {
        ErrorKind::OutOfMemory => heap::out_of_memory(),
        _ => Fault::new(kind, format!("cannot {action}: {cause}")),
    })
}
