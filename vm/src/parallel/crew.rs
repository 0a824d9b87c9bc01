//! The caller's threads, and what passes between it and them.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::{self, JoinHandle};

use super::pack::Parcel;
use super::questions::Question;
use super::worker;
use crate::runtime::Runtime;
use crate::value::heap;
use crate::{Interrupter, Options};

pub enum Order {
    Start { callback: Arc<Parcel>, memory_bytes: usize, is_in_constant: bool },
    Items(Parcel),
    Answer(Parcel),
    Finish,
}

pub enum Report {
    Ask(Question),
    /// Those of the first items, and so of all unless it has stopped.
    Results {
        results: Parcel,
        heap_bytes: usize,
    },
    Failed,
}

/// Dropping it stops its threads, and waits for them.
pub struct Crew {
    pub members: Vec<Member>,
    pub reports: Receiver<(usize, Report)>,
    pub most_members: usize,
    /// The caller's, when the threads took their copies.
    pub version: u64,
    /// What the threads hold between calls, which counts against the caller's limit.
    idle_bytes: usize,
    reporter: Sender<(usize, Report)>,
}

pub struct Member {
    pub orders: Sender<Order>,
    pub heap_bytes: usize,
    interrupter: Interrupter,
    thread: JoinHandle<()>,
}

impl Crew {
    pub fn new(runtime: &Runtime) -> Crew {
        let (reporter, reports) = channel();
        let most_members =
            runtime.options.threads.unwrap_or_else(|| thread::available_parallelism().map_or(1, usize::from));
        Crew {
            members: Vec::new(),
            reports,
            most_members,
            version: runtime.parallel.version.get(),
            idle_bytes: 0,
            reporter,
        }
    }

    /// Grows to this many threads, or as far as the system allows.
    pub fn hire(&mut self, runtime: &Runtime, count: usize) {
        while self.members.len() < count {
            let Some(member) = self.start_member(runtime) else { return };
            self.members.push(member);
        }
    }

    pub fn set_idle_bytes(&mut self, bytes: usize) {
        heap::refund(std::mem::replace(&mut self.idle_bytes, bytes));
        heap::charge(bytes);
    }

    fn start_member(&self, runtime: &Runtime) -> Option<Member> {
        let ((orders, its_orders), (ready, is_ready)) = (channel(), channel());
        let line = worker::Line { number: self.members.len(), orders: its_orders, reports: self.reporter.clone() };
        let (scripts, options) = (runtime.scripts(), Options { time_limit: None, ..runtime.options.clone() });
        let session = runtime.sampler.get().map(|sampler| sampler.session.clone());
        let thread = thread::Builder::new().name("argot-parallel".into());
        let thread = thread.spawn(move || worker::serve(scripts, options, session, line, ready)).ok()?;
        Some(Member { orders, heap_bytes: 0, interrupter: is_ready.recv().ok()?, thread })
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        heap::refund(self.idle_bytes);
        let stop = |Member { interrupter, thread, .. }| {
            interrupter.interrupt();
            thread
        };
        let threads: Vec<_> = self.members.drain(..).map(stop).collect();
        threads.into_iter().for_each(|thread| drop(thread.join()));
    }
}
