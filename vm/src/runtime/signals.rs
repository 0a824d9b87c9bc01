//! Requests that a running script stop. Every engine polls one word for them, at calls and in loops.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicUsize};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

use super::{Fault, Kind, Outcome};
use crate::value::heap;

#[derive(Clone, Copy)]
pub enum Signal {
    Interrupt = 1,
    Time,
    Memory,
}

#[derive(Default)]
pub struct Signals {
    /// The lowest address that the stack may reach. A signal sets it to the highest, so one test serves for both.
    pub stack_limit: AtomicUsize,
    /// What the limit is while there is no signal.
    floor: AtomicUsize,
    raised: AtomicU8,
}

/// Stops a VM's script from another thread. A request made while nothing runs stops the next run.
#[derive(Clone)]
pub struct Interrupter(pub(crate) Arc<Signals>);

/// Raises `Time` unless it is dropped first.
pub struct Watchdog(Option<(Sender<()>, JoinHandle<()>)>);

impl Signals {
    pub fn raise(&self, signal: Signal) {
        self.raised.store(signal as u8, SeqCst);
        self.stack_limit.store(usize::MAX, SeqCst);
    }

    /// Checks for a signal, and for room on the stack.
    #[inline(always)]
    pub fn poll(&self) -> Outcome<()> {
        let marker = 0u8;
        if (&raw const marker as usize) < self.stack_limit.load(Relaxed) { Err(self.fault()) } else { Ok(()) }
    }

    pub fn is_raised(&self) -> bool {
        self.raised.load(SeqCst) != 0
    }

    /// Starts a run, and keeps an interruption that came before it.
    pub fn arm(&self, stack_limit: usize) {
        self.floor.store(stack_limit, Relaxed);
        self.stack_limit.store(stack_limit, SeqCst);
        if self.is_raised() {
            self.stack_limit.store(usize::MAX, SeqCst);
        }
    }

    /// Runs `body` with more stack, and with signals of its own.
    pub fn apart<T>(&self, more_bytes: usize, body: impl FnOnce() -> T) -> T {
        let (floor, raised) = (self.floor.load(Relaxed), self.raised.swap(0, SeqCst));
        self.arm(floor - more_bytes);
        let result = body();
        self.raised.store(raised, SeqCst);
        self.arm(floor);
        result
    }

    /// Ends a run, and forgets its signal.
    pub fn disarm(&self) {
        self.raised.store(0, SeqCst);
    }

    #[cold]
    pub fn fault(&self) -> Fault {
        match self.raised.load(SeqCst) {
            0 => Fault::calls_too_deep(),
            raised if raised == Signal::Interrupt as u8 => Fault::new(Kind::Interrupted, "the script was interrupted"),
            raised if raised == Signal::Time as u8 => Fault::new(Kind::Time, "the script ran past its time limit"),
            _ => heap::out_of_memory(),
        }
    }
}

impl Interrupter {
    pub fn interrupt(&self) {
        self.0.raise(Signal::Interrupt);
    }
}

impl Watchdog {
    /// `spent` tells how much of the limit has gone.
    pub fn start(
        signals: Arc<Signals>,
        limit: Duration,
        spent: impl Fn() -> Duration + Send + 'static,
    ) -> Outcome<Watchdog> {
        let (finished, waiting) = channel();
        let thread = std::thread::Builder::new().name("argot-watchdog".into()).spawn(move || {
            while let Some(left) = limit.checked_sub(spent()) {
                // The floor keeps this thread from spinning while a script is denied its last moment.
                if waiting.recv_timeout(left.max(Duration::from_millis(1))) != Err(RecvTimeoutError::Timeout) {
                    return;
                }
            }
            signals.raise(Signal::Time);
        });
        let thread = thread.map_err(|why| Fault::new(Kind::Time, format!("cannot watch the time limit: {why}")))?;
        Ok(Watchdog(Some((finished, thread))))
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        if let Some((finished, thread)) = self.0.take() {
            drop(finished);
            let _ = thread.join();
        }
    }
}
