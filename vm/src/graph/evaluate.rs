//! Reads a node, and first brings it up to date if it is not.
//!
//! The nodes under way stand on a list of frames, so checking a long chain needs no machine stack. Running one would, as
//! each method calls the next. So calls that nest too deeply are given up, their frames stay, and they run again from the
//! deepest, each finding its callee's result. Methods have no effects, so no script can tell.

use smallvec::SmallVec;

use super::nodes::{NodeId, Nodes, Opener, Status};
use super::same::same;
use super::{State, explain};
use crate::limits::{MAX_NESTED_METHODS, MAX_WAITING_METHODS};
use crate::runtime::{Context, Fault, Kind, Outcome, Runtime};
use crate::value::Value;

#[derive(Default)]
pub struct Evaluation {
    frames: Vec<Frame>,
    /// What the running methods have read, the innermost last.
    reads: Vec<NodeId>,
    /// Set while calls are being given up.
    is_giving_up: bool,
    /// The nodes that have failed during this outermost read.
    failed: Vec<NodeId>,
    /// The nodes whose results owe something to chance, and so are forgotten when this outermost read ends.
    doubtful: Vec<NodeId>,
    /// Whether `Set Method` was called during this outermost read.
    pub has_new_method: bool,
    pub computed: u64,
}

#[derive(Clone, Copy)]
struct Frame {
    node: NodeId,
    /// The position of the next read to check, or none if the method must run.
    checked: Option<u32>,
    /// How many calls wait for this one.
    waiting: u32,
    /// How many calls on the machine's stack could be given up along with this one.
    nesting: u32,
    /// Its reads bear this mark, so that few are listed twice. It changes when a scenario opens or closes.
    mark: u64,
    may_give_up: bool,
    opens_scenario: bool,
    is_doubtful: bool,
}

/// The value or the error of a node, which the running method then depends on.
#[inline]
pub fn read(runtime: &Runtime, id: NodeId) -> Outcome {
    let mut state = runtime.graph.state.borrow_mut();
    if state.nodes.is_current(id) {
        return state.take(id);
    }
    drop(state);
    refresh(runtime, id)
}

#[inline(never)]
fn refresh(runtime: &Runtime, id: NodeId) -> Outcome {
    let graph = &runtime.graph;
    let (base, nesting) = graph.state.borrow_mut().enter(runtime, id)?;
    let driven = drive(runtime, base, nesting);
    let state = &mut *graph.state.borrow_mut();
    if !state.evaluation.is_giving_up {
        state.evaluation.frames.drain(base..).for_each(|frame| state.nodes[frame.node].subject.is_active = false);
    }
    if driven.is_err() && !state.evaluation.is_giving_up {
        state.evaluation.doubt();
    }
    let result = driven.and_then(|()| state.take(id));
    if base == 0 {
        state.end_outermost_read(result.is_err());
    }
    graph.settle(runtime, state);
    result
}

/// Works until no frame is left above `base`.
fn drive(runtime: &Runtime, base: usize, nesting: u32) -> Outcome<()> {
    let mut state = runtime.graph.state.borrow_mut();
    while let Some(index) = state.next_to_run(runtime, base)? {
        let (mark, first_read, depth) = (state.nodes.tick(), state.evaluation.reads.len(), state.nodes.depth());
        let frame = &mut state.evaluation.frames[index];
        (frame.mark, frame.nesting) = (mark, nesting);
        let node = frame.node;
        let (method, mut arguments) = state.call_of(node);
        runtime.graph.publish(&state);
        drop(state);
        let result = runtime.within(Context::Method, || runtime.call(&method, &mut arguments, 0));
        state = runtime.graph.state.borrow_mut();
        state.nodes.close_to(depth);
        let finished = if state.evaluation.is_giving_up {
            // Its second run goes to the end, so nothing runs more than twice.
            state.evaluation.frames[index].may_give_up = false;
            state.evaluation.is_giving_up = nesting > 0;
            if nesting > 0 { Err(given_up()) } else { Ok(()) }
        } else {
            state.finish(runtime, first_read, result)
        };
        state.evaluation.reads.truncate(first_read);
        finished?;
    }
    Ok(())
}

/// Runs a debugger's code in the middle of a method, which depends neither on what that reads nor on how it fails.
pub fn unrecorded(runtime: &Runtime, body: impl FnOnce() -> Outcome) -> Outcome {
    let mut state = runtime.graph.state.borrow_mut();
    let Some(&running) = state.evaluation.frames.last() else {
        drop(state);
        return body();
    };
    let Evaluation { frames, reads, failed, doubtful, .. } = &state.evaluation;
    let (top, reads, failed, doubtful) = (frames.len() - 1, reads.len(), failed.len(), doubtful.len());
    state.evaluation.keep_running();
    drop(state);
    let result = body();
    let state = &mut *runtime.graph.state.borrow_mut();
    state.forget(doubtful, failed);
    state.evaluation.reads.truncate(reads);
    state.evaluation.frames[top] = Frame { mark: state.nodes.tick(), ..running };
    runtime.graph.publish(state);
    result
}

/// No `Catch` takes it, and it never leaves the graph.
fn given_up() -> Fault {
    Fault::new(Kind::Interrupted, "the call was put off")
}

impl State {
    #[inline]
    fn take(&mut self, id: NodeId) -> Outcome {
        if let Some(watch) = &mut self.watch {
            watch.note_read(&self.nodes, id);
        }
        let node = &mut self.nodes[id];
        if let Some(frame) = self.evaluation.frames.last()
            && std::mem::replace(&mut node.mark, frame.mark) != frame.mark
        {
            self.evaluation.reads.push(id);
        }
        node.memo.failure.clone().map_or_else(|| Ok(node.memo.value.clone()), Err)
    }

    /// Adds the frame of a node that is wanted. It gives the number of frames below, and the nesting.
    fn enter(&mut self, runtime: &Runtime, id: NodeId) -> Outcome<(usize, u32)> {
        let (base, caller) = (self.evaluation.frames.len(), self.evaluation.frames.last().copied());
        let waiting = caller.map_or(0, |caller| caller.waiting + 1);
        if self.evaluation.is_giving_up {
            return Err(given_up());
        } else if self.nodes[id].subject.is_active {
            self.evaluation.doubt();
            let path = self.evaluation.frames.iter().map(|frame| frame.node).skip_while(|node| *node != id);
            return Err(explain::cycle(runtime, self, &path.chain([id]).collect::<Vec<_>>()));
        } else if waiting >= MAX_WAITING_METHODS {
            self.evaluation.doubt();
            return Err(Fault::calls_too_deep());
        }
        let nesting = caller.filter(|caller| caller.may_give_up).map_or(0, |caller| caller.nesting + 1);
        self.push_frame(id, waiting);
        self.evaluation.is_giving_up = nesting >= MAX_NESTED_METHODS;
        if self.evaluation.is_giving_up { Err(given_up()) } else { Ok((base, nesting)) }
    }

    pub(super) fn world(&self) -> u32 {
        self.evaluation.frames.last().map_or(0, |frame| self.objects.world(self.nodes[frame.node].subject.object))
    }

    fn push_frame(&mut self, node: NodeId, waiting: u32) {
        self.nodes[node].subject.is_active = true;
        let checked = (self.nodes.status(node) == Status::Suspect).then_some(0);
        let (may_give_up, opens_scenario, is_doubtful) = (true, false, false);
        let frame = Frame { node, checked, waiting, nesting: 0, mark: 0, may_give_up, opens_scenario, is_doubtful };
        self.evaluation.frames.push(frame);
    }

    /// Checks suspect nodes, and gives the index of the top frame as soon as its method must run.
    fn next_to_run(&mut self, runtime: &Runtime, base: usize) -> Outcome<Option<usize>> {
        while let [below @ .., frame] = &mut self.evaluation.frames[base..] {
            runtime.signals.poll()?;
            let (nodes, id) = (&mut self.nodes, frame.node);
            let Some(position) = frame.checked else { return Ok(Some(base + below.len())) };
            // All earlier reads are unchanged, so the method would make this one too.
            match nodes.read_at(id, position as usize) {
                Some(read) if nodes.is_current(read) => {
                    frame.checked = (nodes[read].memo.changed_at <= nodes[id].memo.verified_at).then_some(position + 1);
                }
                Some(read) if nodes[read].subject.is_active => frame.checked = None,
                Some(read) => {
                    let waiting = frame.waiting;
                    self.push_frame(read, waiting);
                }
                None => {
                    let (level, now) = (level_of(nodes, nodes.reads(id)), nodes.tick());
                    let memo = nodes.memo_at(id, level);
                    (memo.status, memo.verified_at) = (Status::Valid, now);
                    nodes[id].subject.is_active = false;
                    self.evaluation.frames.pop();
                }
            }
        }
        Ok(None)
    }

    fn call_of(&self, id: NodeId) -> (Value, SmallVec<[Value; 4]>) {
        let subject = self.nodes[id].subject;
        let mut arguments = SmallVec::new();
        arguments.push(self.objects.handle(subject.object));
        arguments.extend(self.calls.arguments[subject.arguments()].iter().cloned());
        (subject.member.and_then(|member| member.body).map_or(Value::NULL, |body| body.get()), arguments)
    }

    /// Stores what the method of the top frame gave, and what it read.
    fn finish(&mut self, runtime: &Runtime, first_read: usize, result: Outcome) -> Outcome<()> {
        let State { nodes, evaluation, .. } = self;
        let frame = *evaluation.frames.last().expect("a method runs in the top frame");
        let (value, failure) = match result {
            Ok(value) => (value, None),
            Err(fault) if fault.is_fatal() => return Err(fault),
            Err(fault) => (Value::UNSET, Some(fault)),
        };
        // A comparison that fails only costs the cut-off, and a signal that stopped it is seen again.
        let is_unchanged = failure.is_none() && same(runtime, &nodes[frame.node].memo.value, &value).unwrap_or(false);
        let is_doubtful = frame.is_doubtful || failure.as_ref().is_some_and(Fault::is_of_depth);
        evaluation.doubtful.extend(is_doubtful.then_some(frame.node));
        evaluation.failed.extend(failure.is_some().then_some(frame.node));
        let reads = distinct(nodes, &mut evaluation.reads[first_read..]);
        let level = if is_doubtful { nodes.depth() } else { level_of(nodes, reads.iter().copied()) };
        let now = nodes.tick();
        let memo = nodes.memo_at(frame.node, level);
        if !is_unchanged {
            (memo.value, memo.changed_at) = (value, now);
        }
        (memo.failure, memo.status, memo.verified_at) = (failure, Status::Valid, now);
        memo.opens_scenario = frame.opens_scenario;
        nodes.set_reads(frame.node, reads);
        nodes[frame.node].subject.is_active = false;
        evaluation.frames.pop();
        evaluation.computed += 1;
        Ok(())
    }

    /// An error is kept while the methods that wait for it take it, and afterwards only if one of them caught it.
    fn end_outermost_read(&mut self, has_failed: bool) {
        if !has_failed {
            self.evaluation.failed.clear();
        }
        self.forget(0, 0);
        if std::mem::take(&mut self.evaluation.has_new_method) {
            self.nodes.outdate_results();
        }
    }

    /// Makes stale the results that are listed as doubtful or as failed, from these positions on.
    #[inline(always)]
    fn forget(&mut self, doubtful: usize, failed: usize) {
        let State { nodes, evaluation, .. } = self;
        for id in evaluation.doubtful.drain(doubtful..).chain(evaluation.failed.drain(failed..)) {
            if nodes[id].memo.status != Status::Given {
                let memo = nodes.memo_at(id, nodes.depth());
                (memo.status, memo.failure) = (Status::Stale, None);
            }
            nodes.suspect_readers(id);
        }
    }

    pub(super) fn open_scenario(&mut self) {
        let Evaluation { frames, reads, .. } = &mut self.evaluation;
        self.nodes.open(Opener { frames: frames.len(), reads: reads.len() });
        if let Some(frame) = frames.last_mut() {
            (frame.mark, frame.may_give_up, frame.opens_scenario) = (self.nodes.tick(), false, true);
        }
    }

    /// The results that a method had from its own scenario go with it, so it comes to depend on all that they read.
    pub(super) fn close_scenario(&mut self) {
        let State { nodes, evaluation: Evaluation { frames, reads, .. }, .. } = self;
        let Some(opener) = nodes.innermost_opener().filter(|opener| opener.frames == frames.len()) else { return };
        if let Some(frame) = frames.last_mut() {
            let mut pending: Vec<NodeId> = reads.drain(opener.reads..).rev().collect();
            let mark = nodes.tick();
            frame.mark = nodes.tick();
            while let Some(id) = pending.pop() {
                let (status, is_affected) = (nodes.status(id), nodes[id].memo.level == nodes.depth());
                let is_overridden = is_affected && status == Status::Given;
                if !is_overridden && std::mem::replace(&mut nodes[id].mark, mark) != mark {
                    reads.push(id);
                    if is_affected && status == Status::Valid {
                        pending.extend(nodes.reads(id).rev());
                    }
                }
            }
        }
        nodes.close_to(nodes.depth() - 1);
    }
}

impl Evaluation {
    pub fn is_idle(&self) -> bool {
        self.frames.is_empty()
    }

    pub fn running(&self) -> Option<NodeId> {
        self.frames.last().map(|frame| frame.node)
    }

    /// The calls that are being checked, and those that may have been given up.
    pub fn waiting(&self) -> impl Iterator<Item = NodeId> {
        let may_wait = |frame: &&Frame| frame.checked.is_some() || !(frame.may_give_up || frame.opens_scenario);
        self.frames.iter().rev().skip(1).filter(may_wait).map(|frame| frame.node)
    }

    /// The mark of the running method's reads.
    pub fn mark(&self) -> Option<u64> {
        self.frames.last().map(|frame| frame.mark)
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.frames) + size_of_val(&*self.reads)
    }

    /// Keeps the running method from being given up.
    pub fn keep_running(&mut self) {
        self.frames.last_mut().into_iter().for_each(|frame| frame.may_give_up = false);
    }

    /// Notes that the running method met an error that its reads do not explain.
    pub fn doubt(&mut self) {
        self.frames.last_mut().into_iter().for_each(|frame| frame.is_doubtful = true);
    }
}

fn level_of(nodes: &Nodes, reads: impl Iterator<Item = NodeId>) -> u32 {
    if nodes.depth() == 0 { 0 } else { reads.map(|read| nodes[read].memo.level).max().unwrap_or(0) }
}

/// Keeps the first of each read. A method's marks are lost where one that it calls reads the same node.
fn distinct<'a>(nodes: &mut Nodes, reads: &'a mut [NodeId]) -> &'a [NodeId] {
    let (mark, mut count) = (nodes.tick(), 0);
    for position in 0..reads.len() {
        reads[count] = reads[position];
        count += usize::from(std::mem::replace(&mut nodes[reads[position]].mark, mark) != mark);
    }
    &reads[..count]
}
