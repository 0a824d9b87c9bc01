//! Two ways to wait for the outside, and yet stop as soon as the script must.

use std::io::{self, ErrorKind};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::thread;

use argot_vm::host::Budget;

use crate::limits::HOST_WAIT;

/// Repeats a call that gives up by itself after `HOST_WAIT`.
pub fn patiently<T>(budget: &Budget, mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    loop {
        match attempt() {
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => budget.check()?,
            result => return result,
        }
    }
}

/// Does work that cannot be interrupted on another thread, which is left to end by itself if the script stops first.
pub fn aside<T: Send + 'static>(
    budget: &Budget,
    work: impl FnOnce(&Budget) -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    let ((sender, result), its_budget) = (channel(), budget.clone());
    thread::Builder::new().name("argot-host".into()).spawn(move || drop(sender.send(work(&its_budget))))?;
    loop {
        match result.recv_timeout(HOST_WAIT) {
            Ok(result) => return result,
            Err(RecvTimeoutError::Timeout) => budget.check()?,
            Err(RecvTimeoutError::Disconnected) => return Err(io::Error::other("the thread that did it panicked")),
        }
    }
}
