//! The caller's side of one call: it deals out the items, answers questions, and puts the results in order.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::crew::{Crew, Order, Report};
use super::give_up;
use super::pack::Parcel;
use super::questions::Question;
use crate::limits::{MAX_IDLE_CREW_BYTES, MAX_PARALLEL_PART, PARALLEL_POLL};
use crate::runtime::{Outcome, Runtime};
use crate::value::{Items, Value, heap};

struct Round<'a> {
    runtime: &'a Runtime,
    crew: &'a mut Crew,
    items: Items<'a>,
    /// Those of the first items, without a gap.
    results: &'a mut Value,
    /// Those that came early, by their first item.
    later: BTreeMap<usize, Value>,
    /// The first item that has not been dealt.
    next: usize,
    /// The first item that a thread has left to the caller.
    end: usize,
    /// What each thread is doing, and the question that it must wait with.
    parts: Vec<(Range<usize>, Option<Question>)>,
    /// What the threads may use together.
    lent_bytes: usize,
}

/// Appends the results of as many of the first items as the threads can do.
pub fn run_ahead(runtime: &Runtime, items: Items<'_>, callback: &Value, results: &mut Value) {
    let state = &runtime.parallel;
    let kept = state.crew.take().filter(|crew| crew.version == state.version.get());
    let mut crew = kept.unwrap_or_else(|| Box::new(Crew::new(runtime)));
    if crew.most_members > 1 {
        runtime.sampler.get().inspect(|sampler| sampler.lend_stack(runtime));
        crew.hire(runtime, items.len().min(crew.most_members));
        crew.set_idle_bytes(0);
        let (parts, lent_bytes) = (vec![(0..0, None); crew.members.len()], heap::room_bytes() / 2);
        let (later, end) = (BTreeMap::new(), items.len());
        let outcome =
            Round { runtime, crew: &mut crew, items, results, later, next: 0, end, parts, lent_bytes }.run(callback);
        let idle_bytes = crew.members.iter().map(|member| member.heap_bytes).sum();
        // A copy of an object would miss the next `Set`.
        if state.has_sent_object.take()
            || outcome.is_err()
            || idle_bytes > MAX_IDLE_CREW_BYTES.min(heap::room_bytes() / 8)
        {
            return;
        }
        crew.set_idle_bytes(idle_bytes);
    }
    state.crew.set(Some(crew));
}

impl Round<'_> {
    /// It fails unless the threads do all the items.
    fn run(mut self, callback: &Value) -> Outcome<()> {
        let memory_bytes = self.lent_bytes.checked_div(self.parts.len()).ok_or_else(give_up)?;
        let callback = Arc::new(Parcel::of(self.runtime, callback)?);
        let is_in_constant = self.runtime.graph.is_in_constant();
        let busy = self.parts.len().min(self.items.len());
        for member in 0..busy {
            self.send(member, Order::Start { callback: callback.clone(), memory_bytes, is_in_constant });
            self.deal(member)?;
        }
        while self.done() < self.end {
            self.runtime.signals.poll()?;
            heap::admit(self.lent_bytes)?;
            match self.crew.reports.recv_timeout(PARALLEL_POLL) {
                Ok((member, Report::Ask(question))) => self.parts[member].1 = Some(question),
                Ok((member, Report::Results { results, heap_bytes })) => self.take(member, &results, heap_bytes)?,
                Ok((_, Report::Failed)) => return Err(give_up()),
                Err(_) => continue,
            }
            (0..busy).try_for_each(|member| self.answer(member))?;
        }
        (0..busy).for_each(|member| self.send(member, Order::Finish));
        if self.end == self.items.len() { Ok(()) } else { Err(give_up()) }
    }

    /// Parts shrink toward the end, so that the threads finish together.
    fn deal(&mut self, member: usize) -> Outcome<()> {
        if self.next < self.end {
            let part =
                self.next..self.next + ((self.end - self.next) / (4 * self.parts.len())).clamp(1, MAX_PARALLEL_PART);
            self.send(member, Order::Items(Parcel::of_items(self.runtime, self.items.slice(part.clone()))?));
            (self.next, self.parts[member].0) = (part.end, part);
        }
        Ok(())
    }

    fn take(&mut self, member: usize, results: &Parcel, heap_bytes: usize) -> Outcome<()> {
        let (part, count) = (self.parts[member].0.clone(), results.item_count);
        self.crew.members[member].heap_bytes = heap_bytes;
        if count < part.len() {
            self.end = self.end.min(part.start + count);
        }
        self.deal(member)?;
        self.later.insert(part.start, results.open(self.runtime)?);
        while let Some(next) = self.later.remove(&self.done()) {
            self.results.extend(next.as_items().ok_or_else(give_up)?)?;
        }
        Ok(())
    }

    /// A question that runs a script's code waits until all earlier items are done, as `Transform` would have it.
    fn answer(&mut self, member: usize) -> Outcome<()> {
        let (runtime, is_first) = (self.runtime, self.parts[member].0.start == self.done());
        let Some(question) = self.parts[member].1.take_if(|it| is_first || !it.runs_code(runtime)) else {
            return Ok(());
        };
        let answer = Parcel::of(runtime, &question.answer(runtime)?)?;
        if runtime.parallel.version.get() != self.crew.version {
            return Err(give_up());
        }
        self.send(member, Order::Answer(answer));
        // Others may be waiting for the same.
        (0..member).try_for_each(|member| self.answer(member))
    }

    fn done(&self) -> usize {
        self.results.array_length().unwrap_or(0)
    }

    /// A thread that is gone has reported that.
    fn send(&self, member: usize, order: Order) {
        let _ = self.crew.members[member].orders.send(order);
    }
}
