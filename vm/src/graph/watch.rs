//! Follows a transaction: all that it reads, also through remembered results, and the `Set`s that it may have to undo.

use foldhash::HashSet;

use super::nodes::{NodeId, Nodes};
use super::{Graph, Object, Source};
use crate::value::Value;

#[derive(Default)]
pub struct Watch {
    /// Each node with the time of its result, since a later result may have read other nodes.
    seen: HashSet<(NodeId, u64)>,
    objects: HashSet<u32>,
    sources: HashSet<NodeId>,
    /// What each field held before, oldest first.
    sets: Vec<(NodeId, Value)>,
}

impl Watch {
    #[cold]
    pub(super) fn note_read(&mut self, nodes: &Nodes, id: NodeId) {
        let (mut next, mut pending) = (Some(id), Vec::new());
        while let Some(id) = next {
            match nodes[id].subject.member {
                None => drop(self.sources.insert(id)),
                Some(member) if member.body.is_none() => drop(self.objects.insert(nodes[id].subject.object)),
                Some(_) if self.seen.insert((id, nodes[id].memo.verified_at)) => pending.extend(nodes.reads(id)),
                Some(_) => {}
            }
            next = pending.pop();
        }
    }

    /// A scenario undoes its own.
    #[cold]
    pub(super) fn note_set(&mut self, nodes: &Nodes, id: NodeId) {
        if nodes.depth() == 0 {
            self.sets.push((id, nodes[id].memo.value.clone()));
        }
    }
}

impl Graph {
    pub fn start_watch(&self) {
        let state = &mut *self.state.borrow_mut();
        state.watch = Some(Box::default());
        self.publish(state);
    }

    pub fn end_watch(&self) {
        let state = &mut *self.state.borrow_mut();
        state.watch = None;
        self.publish(state);
    }

    /// The objects whose fields have been read, and the sources.
    pub fn watched_reads(&self) -> (Vec<Object>, Vec<Source>) {
        let state = self.state.borrow();
        let Some(watch) = &state.watch else { return Default::default() };
        let objects = watch.objects.iter().filter_map(|number| state.objects.handle(*number).as_object());
        (objects.collect(), watch.sources.iter().copied().map(Source).collect())
    }

    /// Whether anything takes note of what is read.
    pub fn is_observed(&self) -> bool {
        self.is_recording() || self.state.borrow().watch.is_some()
    }

    pub fn watched_sets(&self) -> usize {
        self.state.borrow().watch.as_ref().map_or(0, |watch| watch.sets.len())
    }

    /// Lets all but so many of the watched `Set`s stand, whatever is undone later.
    pub fn keep_sets(&self, watched: usize) {
        self.state.borrow_mut().watch.iter_mut().for_each(|watch| watch.sets.truncate(watched));
    }

    /// Undoes all but so many of the watched `Set`s. The scenarios that a stopped run has left open end first.
    pub fn undo_sets(&self, kept: usize) {
        let state = &mut *self.state.borrow_mut();
        state.nodes.close_to(0);
        for (id, value) in state.watch.iter_mut().flat_map(|watch| watch.sets.drain(kept..).rev()) {
            state.nodes.give(id, 0, value);
        }
    }
}
