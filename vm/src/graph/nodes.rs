//! The nodes, the edges between them, and the trail by which a scenario is undone.
//!
//! Each node has one present memo, whose level is that of the innermost scenario that it owes anything to. Writing at a
//! higher level first saves the memo in that scenario's trail. So a result that a scenario computes, but does not affect,
//! stays when the scenario ends, and all else comes back as it was.

use std::ops::{Index, IndexMut, Range};

use smallvec::SmallVec;

use super::Member;
use crate::runtime::{Fault, Outcome};
use crate::value::{Value, heap};

/// Later than any time. Machine code compares times with a sign.
pub const NEVER: u64 = i64::MAX as u64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct NodeId(pub u32);

/// A field, or a method of one object with one list of arguments.
#[derive(Default)]
pub struct Node {
    pub memo: Memo,
    /// In the order of their first reading.
    reads: Edges,
    readers: Edges,
    pub subject: Subject,
    /// The last pass to have listed this node.
    pub mark: u64,
}

/// What a node stands for. A source has no member.
#[derive(Clone, Copy, Default)]
pub struct Subject {
    pub member: Option<&'static Member>,
    pub object: u32,
    pub first_argument: u32,
    pub argument_count: u32,
    /// Whether it is being checked or computed. It stands here to fill the padding.
    pub is_active: bool,
}

#[derive(Clone, Default)]
pub struct Memo {
    /// Unset if there is a failure, or no result yet.
    pub value: Value,
    pub failure: Option<Fault>,
    pub changed_at: u64,
    pub verified_at: u64,
    pub level: u32,
    pub status: Status,
    /// Its method opened a scenario. A read may be unchanged out here and differ in there, so no check can clear it.
    pub opens_scenario: bool,
    /// Whether the trail of its level has the reads that came before.
    has_saved_reads: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd)]
#[repr(u8)]
pub enum Status {
    /// A field, or a result that a scenario overrides.
    Given,
    Valid,
    /// Something that it depends on may have changed.
    Suspect,
    #[default]
    Stale,
}

/// One end of an edge: the node at the other end, and where that node lists the edge.
#[derive(Clone, Copy)]
struct Edge(NodeId, u32);

type Edges = SmallVec<[Edge; 2]>;

/// What an open scenario has replaced.
#[derive(Default)]
struct Trail {
    memos: Vec<(NodeId, Memo)>,
    reads: Vec<(NodeId, SmallVec<[NodeId; 4]>)>,
    opener: Opener,
}

/// How many methods were under way when a scenario opened, and how many reads they had made.
#[derive(Clone, Copy, Default)]
pub struct Opener {
    pub frames: usize,
    pub reads: usize,
}

#[derive(Default)]
pub struct Nodes {
    list: Vec<Node>,
    /// By level, from 1.
    trails: Vec<Trail>,
    clock: u64,
    outdated_before: u64,
    /// The edges, and the memos and reads in trails, as they count against the memory limit.
    edges: usize,
    saved_bytes: usize,
    /// Kept between uses for its room.
    pending: Vec<NodeId>,
}

/// Where machine code finds the parts of a node.
pub mod layout {
    use std::mem::offset_of;

    use super::{Node, Status};

    pub const SHIFT: u32 = size_of::<Node>().ilog2();
    pub const VALUE: i32 = offset_of!(Node, memo.value) as i32;
    pub const VERIFIED_AT: i32 = offset_of!(Node, memo.verified_at) as i32;
    pub const STATUS: i32 = offset_of!(Node, memo.status) as i32;
    pub const LAST_READABLE_STATUS: i64 = Status::Valid as i64;
    pub const MARK: i32 = offset_of!(Node, mark) as i32;
    pub const MEMBER: i32 = offset_of!(Node, subject.member) as i32;
    pub const OBJECT: i32 = offset_of!(Node, subject.object) as i32;
    pub const FIRST_ARGUMENT: i32 = offset_of!(Node, subject.first_argument) as i32;
    pub const ARGUMENT_COUNT: i32 = offset_of!(Node, subject.argument_count) as i32;
    /// So many arguments can be loaded from the start of their table, whatever it holds.
    pub const SURE_ARGUMENTS: usize = 4;

    const _: () = assert!(size_of::<Node>().is_power_of_two());
}

impl NodeId {
    /// Stands where there is no node yet. It is always stale.
    pub const NONE: NodeId = NodeId(0);
}

impl Subject {
    pub fn arguments(self) -> Range<usize> {
        self.first_argument as usize..(self.first_argument + self.argument_count) as usize
    }
}

impl Nodes {
    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    pub fn ids(&self) -> impl Iterator<Item = NodeId> + use<> {
        (1..self.list.len() as u32).map(NodeId)
    }

    pub fn address(&self) -> u64 {
        self.list.as_ptr() as u64
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.list) + self.edges * 3 * size_of::<Edge>() + self.saved_bytes
    }

    /// Makes the node that [`NodeId::NONE`] names.
    pub fn start(&mut self) {
        self.list.push(Node::default());
    }

    pub fn add(&mut self, subject: Subject) -> Outcome<NodeId> {
        let id = NodeId(next_index(&mut self.list, 1)?);
        self.list.push(Node { subject, ..Node::default() });
        Ok(id)
    }

    /// A time later than any before.
    pub fn tick(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }

    pub fn outdated_before(&self) -> u64 {
        self.outdated_before
    }

    /// Makes every computed result stale, in trails too.
    pub fn outdate_results(&mut self) {
        self.outdated_before = self.tick();
    }

    #[inline]
    pub fn status(&self, id: NodeId) -> Status {
        let memo = &self[id].memo;
        if memo.verified_at < self.outdated_before { Status::Stale } else { memo.status }
    }

    #[inline]
    pub fn is_current(&self, id: NodeId) -> bool {
        self.status(id) <= Status::Valid
    }

    pub fn read_at(&self, id: NodeId, position: usize) -> Option<NodeId> {
        self[id].reads.get(position).map(|edge| edge.0)
    }

    pub fn reads(&self, id: NodeId) -> impl DoubleEndedIterator<Item = NodeId> + ExactSizeIterator {
        self[id].reads.iter().map(|edge| edge.0)
    }

    /// The memo, to be changed at this level or at its own if that is higher.
    pub fn memo_at(&mut self, id: NodeId, level: u32) -> &mut Memo {
        let memo = &mut self.list[id.0 as usize].memo;
        if level > memo.level {
            self.trails[level as usize - 1].memos.push((id, memo.clone()));
            self.saved_bytes += size_of::<(NodeId, Memo)>();
            (memo.level, memo.has_saved_reads) = (level, false);
        }
        memo
    }

    /// Gives a node a value that stays until the next, or until the scenario at this level ends.
    pub fn give(&mut self, id: NodeId, level: u32, value: Value) {
        let now = self.tick();
        let memo = self.memo_at(id, level);
        (memo.value, memo.failure, memo.status) = (value, None, Status::Given);
        (memo.changed_at, memo.verified_at) = (now, NEVER - 1);
        self.suspect_readers(id);
    }

    /// Marks all that depends on a node. Whatever reads a suspect node is suspect already, so the walk stops there.
    pub fn suspect_readers(&mut self, changed: NodeId) {
        let (level, mut next) = (self.depth(), Some(changed));
        while let Some(id) = next {
            for position in 0..self[id].readers.len() {
                let reader = self[id].readers[position].0;
                if self[reader].memo.status == Status::Valid {
                    let memo = self.memo_at(reader, level);
                    memo.status = if memo.opens_scenario { Status::Stale } else { Status::Suspect };
                    self.pending.push(reader);
                }
            }
            next = self.pending.pop();
        }
    }

    /// Replaces what a node reads, at the level of its memo.
    pub fn set_reads(&mut self, id: NodeId, reads: &[NodeId]) {
        if self.reads(id).eq(reads.iter().copied()) {
            return;
        }
        let memo = &mut self[id].memo;
        if memo.level > 0 && !std::mem::replace(&mut memo.has_saved_reads, true) {
            let (level, before) = (memo.level as usize, self.reads(id).collect::<SmallVec<_>>());
            self.saved_bytes += saved_size(&before);
            self.trails[level - 1].reads.push((id, before));
        }
        self.link(id, reads);
    }

    fn link(&mut self, id: NodeId, reads: &[NodeId]) {
        let kept = self.reads(id).zip(reads).take_while(|(old, new)| old == *new).count();
        self.edges = self.edges + reads.len() - self[id].reads.len();
        while self[id].reads.len() > kept
            && let Some(Edge(source, position)) = self[id].reads.pop()
        {
            let readers = &mut self[source].readers;
            readers.swap_remove(position as usize);
            if let Some(&Edge(moved, its_position)) = readers.get(position as usize) {
                self[moved].reads[its_position as usize].1 = position;
            }
        }
        self[id].reads.reserve_exact(reads.len() - kept);
        for (&source, position) in reads.iter().zip(0..).skip(kept) {
            let back = Edge(source, self[source].readers.len() as u32);
            self[source].readers.push(Edge(id, position));
            self[id].reads.push(back);
        }
    }

    /// How many scenarios are open.
    pub fn depth(&self) -> u32 {
        self.trails.len() as u32
    }

    pub fn open(&mut self, opener: Opener) {
        self.trails.push(Trail { opener, ..Trail::default() });
    }

    pub fn overrides_a_result(&self) -> bool {
        let mut touched = self.trails.iter().flat_map(|trail| &trail.memos).map(|(id, _)| &self[*id]);
        touched.any(|node| node.memo.status == Status::Given && node.subject.member.is_some_and(|it| it.body.is_some()))
    }

    pub fn innermost_opener(&self) -> Option<Opener> {
        self.trails.last().map(|trail| trail.opener)
    }

    /// Undoes scenarios until so many are left.
    pub fn close_to(&mut self, depth: u32) {
        while self.depth() > depth
            && let Some(Trail { memos, reads, .. }) = self.trails.pop()
        {
            for (id, before) in reads {
                self.saved_bytes -= saved_size(&before);
                self.link(id, &before);
            }
            self.saved_bytes -= size_of_val(&*memos);
            memos.into_iter().for_each(|(id, before)| self[id].memo = before);
        }
    }
}

impl Index<NodeId> for Nodes {
    type Output = Node;

    #[inline]
    fn index(&self, id: NodeId) -> &Node {
        &self.list[id.0 as usize]
    }
}

impl IndexMut<NodeId> for Nodes {
    #[inline]
    fn index_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.list[id.0 as usize]
    }
}

/// Makes room in a table that is indexed by 32 bits, and gives the index of the first new item.
pub fn next_index<T>(table: &mut Vec<T>, more: usize) -> Outcome<u32> {
    let fits = u32::try_from(table.len() + more).is_ok() && table.try_reserve(more).is_ok();
    if fits { Ok(table.len() as u32) } else { Err(heap::out_of_memory()) }
}

fn saved_size(reads: &[NodeId]) -> usize {
    size_of::<(NodeId, SmallVec<[NodeId; 4]>)>() + size_of_val(reads)
}
