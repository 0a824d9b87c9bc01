//! Optimistic transactions. One takes no lock: its commit names all that it read, and is refused if any of that changed.

use std::hash::BuildHasher;
use std::time::Duration;

use super::fetch::by_names;
use super::{World, name_of};
use crate::limits::MAX_TRANSACTION_WAIT;
use crate::runtime::{Fault, Kind, Outcome};
use crate::stored::Read;
use crate::value::Value;

impl World<'_> {
    pub fn is_in_transaction(self) -> bool {
        self.runtime.objects.pending.borrow().depth > 0
    }

    /// One inside another commits with it, but is undone by itself if it throws.
    pub fn transaction(self, body: &Value, attempts: usize) -> Outcome {
        let pending = &self.runtime.objects.pending;
        let run = || {
            pending.borrow_mut().depth += 1;
            let result = self.runtime.call(body, &mut [], 0);
            pending.borrow_mut().depth -= 1;
            result
        };
        if self.is_in_transaction() {
            return self.or_undo(run);
        }
        for attempt in 1.. {
            let (overwritten, mut has_run) = (self.refresh()?, false);
            pending.borrow_mut().overwritten = overwritten;
            let outcome = self.watched(|| {
                self.or_undo(|| {
                    let result = run()?;
                    has_run = true;
                    self.commit(Some(self.reads())).map(|()| result)
                })
            });
            match outcome {
                Err(fault) if has_run && fault.is(Kind::Conflict) && attempt < attempts => self.wait(attempt)?,
                outcome => return outcome,
            }
        }
        Err(Fault::overflow())
    }

    pub(super) fn watched<T>(self, body: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
        self.runtime.graph.start_watch();
        let outcome = body();
        self.runtime.graph.end_watch();
        self.runtime.objects.pending.take();
        outcome
    }

    /// If `body` fails, its `Set`s and writes are taken back.
    pub(super) fn or_undo<T>(self, body: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
        let (graph, pending) = (&self.runtime.graph, &self.runtime.objects.pending);
        let (sets, writes, loose) = (graph.watched_sets(), pending.borrow().writes.len(), pending.borrow().loose.len());
        body().map_err(|fault| {
            graph.undo_sets(sets);
            pending.borrow_mut().loose.truncate(loose);
            let undone = self.undo_writes(writes);
            // Handles have just been loaded again. An outer transaction must not take that back.
            graph.keep_sets(sets);
            undone.err().filter(|_| !fault.is_fatal()).unwrap_or(fault)
        })
    }

    fn reads(self) -> Vec<Read> {
        let (objects, sources) = self.runtime.graph.watched_reads();
        let objects = objects.into_iter().filter(|object| self.is_handle(*object));
        let objects: Vec<_> = objects.map(|object| (&object.of().name[..], name_of(object))).collect();
        let mut queries = by_names(objects.iter().map(|(class, name)| (*class, &name[..])));
        let known = self.known();
        queries.extend(sources.iter().filter_map(|source| known.queries.get(source).cloned()));
        queries.into_iter().map(|query| Read { query, sequence: known.sequence }).collect()
    }

    /// For a random while, so that those who collided do not collide again.
    fn wait(self, attempt: usize) -> Outcome<()> {
        let longest = MAX_TRANSACTION_WAIT.min(Duration::from_millis(1 << attempt.min(16)));
        let random = std::hash::RandomState::new().hash_one(attempt);
        std::thread::sleep(longest.mul_f64(random as f64 / u64::MAX as f64));
        self.runtime.signals.poll()
    }
}
