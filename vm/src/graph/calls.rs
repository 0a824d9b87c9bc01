//! Finds the node of a call by its object, method and arguments.
//!
//! A hash table of all calls compares arguments by content. Before it stands a cache that is indexed by their bare
//! payloads, which is simple enough for machine code to consult.

use hashbrown::HashTable;

use super::Member;
use super::nodes::{NodeId, Nodes, Subject, layout, next_index};
use super::same::{all_same, hash_all};
use crate::runtime::{Outcome, Runtime};
use crate::value::{Tag, Value};

/// The cache's hash works in 31 bits, as machine code has no multiplication that wraps.
pub const CACHE_HASH_BITS: u32 = 31;
pub const CACHE_HASH_MASK: i64 = (1 << CACHE_HASH_BITS) - 1;
/// 2^31 over the golden ratio, which spreads a run of Ints evenly.
pub const CACHE_HASH_FACTOR: i64 = 0x4F1B_BCDD;

const CACHE_PLACES_PER_CALL: usize = 8;
const CACHE_PLACES: [usize; 2] = [1 << 10, 1 << 22];

#[derive(Default)]
pub struct Calls {
    /// The arguments of all calls, one list after another.
    pub arguments: Vec<Value>,
    pub cache: Vec<NodeId>,
    all: HashTable<(u32, NodeId)>,
}

#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub object: u32,
    pub method: &'static Member,
    pub arguments: &'a [Value],
}

impl Calls {
    pub fn start(&mut self) {
        self.arguments.resize(layout::SURE_ARGUMENTS, Value::UNSET);
        self.cache.resize(CACHE_PLACES[0], NodeId::NONE);
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.arguments) + size_of_val(&*self.cache) + self.all.capacity() * size_of::<(u32, NodeId)>()
    }

    /// What turns the cache's hash into an index.
    pub fn cache_shift(&self) -> u32 {
        CACHE_HASH_BITS.saturating_sub(self.cache.len().trailing_zeros())
    }

    #[inline]
    pub fn cached(&self, runtime: &Runtime, nodes: &Nodes, call: Call<'_>) -> Outcome<Option<NodeId>> {
        let id = self.cache[self.cache_index(call)];
        Ok(self.is_node_of(runtime, nodes[id].subject, call)?.then_some(id))
    }

    pub fn find_or_add(&mut self, runtime: &Runtime, nodes: &mut Nodes, call: Call<'_>) -> Outcome<NodeId> {
        let hash = hash_all(runtime, u64::from(call.object) ^ call.method.name.hash, call.arguments)? as u32;
        let mut found = None;
        for (_, id) in self.all.iter_hash(spread(hash)).filter(|(its_hash, _)| *its_hash == hash) {
            if self.is_node_of(runtime, nodes[*id].subject, call)? {
                found = Some(*id);
                break;
            }
        }
        let id = found.map_or_else(|| self.add(nodes, call, hash), Ok)?;
        let index = self.cache_index(call);
        self.cache[index] = id;
        Ok(id)
    }

    fn add(&mut self, nodes: &mut Nodes, Call { object, method, arguments }: Call<'_>, hash: u32) -> Outcome<NodeId> {
        let (first_argument, argument_count) =
            (next_index(&mut self.arguments, arguments.len())?, arguments.len() as u32);
        let id =
            nodes.add(Subject { member: Some(method), object, first_argument, argument_count, is_active: false })?;
        self.arguments.extend_from_slice(arguments);
        self.all.insert_unique(spread(hash), (hash, id), |(hash, _)| spread(*hash));
        if self.cache.len() < CACHE_PLACES[1].min(self.all.len() * CACHE_PLACES_PER_CALL) {
            self.cache = vec![NodeId::NONE; self.cache.len() * 2];
        }
        Ok(id)
    }

    #[inline]
    fn is_node_of(&self, runtime: &Runtime, subject: Subject, call: Call<'_>) -> Outcome<bool> {
        let is_method = subject.object == call.object && subject.member.is_some_and(|it| std::ptr::eq(it, call.method));
        Ok(is_method && all_same(runtime, &self.arguments[subject.arguments()], call.arguments)?)
    }

    /// Machine code works this out too. If they ever differed, it would only miss.
    #[inline]
    fn cache_index(&self, call: Call<'_>) -> usize {
        let mix = |hash: i64, word: i64| ((hash ^ word ^ word >> 32) & CACHE_HASH_MASK) * CACHE_HASH_FACTOR;
        let payloads = call.arguments.iter().map(|it| if it.tag() == Tag::Null { 0 } else { it.bits() as i64 });
        let hash = payloads.fold(mix(call.method.name.hash as i64, call.object.into()), mix);
        (hash & CACHE_HASH_MASK) as usize >> self.cache_shift()
    }
}

/// The table takes its tag from the top bits, and its index from the bottom ones.
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}
