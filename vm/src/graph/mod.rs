//! The dependency graph: objects whose fields change only by `Set`, and whose methods are remembered.
//!
//! | Part | Does |
//! | --- | --- |
//! | `class`, `object`, `calls` | what scripts see, and which node stands for each field and call |
//! | `nodes` | the nodes and their edges; marks what a change may affect |
//! | `evaluate` | brings a node up to date, on a stack of its own |
//! | `scenario` | overrides, and the undoing of all that they affected |
//! | `same` | when two arguments or results are the same |
//! | `watch` | what a transaction has read and set |
//! | `explain`, `picture` | the graph as text and as data |
//!
//! A change marks its readers as suspect, and theirs in turn. A read of a suspect node checks what it read last time, in
//! order, and runs the method again only if one of those has really changed. So both cost what they affect.

mod calls;
mod class;
mod evaluate;
mod explain;
mod nodes;
mod object;
mod picture;
mod same;
mod scenario;
mod watch;

use std::cell::{Cell, RefCell};

use self::calls::Calls;
pub use self::calls::{CACHE_HASH_FACTOR, CACHE_HASH_MASK};
pub use self::class::{Class, Member};
use self::evaluate::Evaluation;
pub use self::evaluate::unrecorded;
pub use self::explain::explain;
use self::nodes::Nodes;
pub use self::nodes::{NodeId, layout};
use self::object::Objects;
pub use self::object::{Loader, MEMBERS_SLOT, NUMBER_SLOT, Object, Source};
pub use self::picture::{GraphNode, Standing, picture};
pub use self::scenario::{close_scenarios, open_scenario};
use crate::runtime::{Context, Fault, Kind, Outcome, Runtime, Type};

/// It allocates nothing until the first object is made.
#[derive(Default)]
pub struct Graph {
    /// Never borrowed while a script runs.
    state: RefCell<State>,
    pub shortcut: Shortcut,
    /// While a `Const` is computed, the identity that the next Type was to have when that began.
    constant_since: Cell<Option<u64>>,
}

/// What machine code needs to read a node that is up to date.
#[derive(Default)]
pub struct Shortcut {
    pub nodes: Cell<u64>,
    pub members: Cell<u64>,
    pub arguments: Cell<u64>,
    pub cache: Cell<u64>,
    pub cache_shift: Cell<u64>,
    /// The mark of the nodes that the running method has read already.
    pub mark: Cell<u64>,
    /// A node that was verified before this time cannot simply be read. While reads are recorded or refused, none can.
    pub not_before: Cell<u64>,
}

#[derive(Default)]
struct State {
    nodes: Nodes,
    objects: Objects,
    calls: Calls,
    evaluation: Evaluation,
    watch: Option<Box<watch::Watch>>,
    charged_bytes: usize,
}

impl Graph {
    pub fn is_in_scenario(&self) -> bool {
        self.state.borrow().nodes.depth() > 0
    }

    /// Whether an open scenario overrides the result of a method.
    pub fn overrides_a_result(&self) -> bool {
        self.state.borrow().nodes.overrides_a_result()
    }

    pub fn is_in_constant(&self) -> bool {
        self.constant_since.get().is_some()
    }

    /// Whether a remembered method is running.
    pub fn is_recording(&self) -> bool {
        !self.state.borrow().evaluation.is_idle()
    }

    /// The call of the remembered method that is running.
    pub fn running(&self) -> Option<NodeId> {
        self.state.borrow().evaluation.running()
    }

    /// Whether `test` holds for a call that is to run only after the running one.
    pub fn any_waits(&self, test: impl FnMut(NodeId) -> bool) -> bool {
        self.state.borrow().evaluation.waiting().any(test)
    }

    /// The moment of the stored data that the object of the running method is from. 0 is the present.
    pub fn world(&self) -> u32 {
        self.state.borrow().world()
    }

    /// How many times a remembered method has run to its end.
    pub fn computed(&self) -> u64 {
        self.state.borrow().evaluation.computed
    }

    /// Notes that a Type has a new method. Calls of a Type's methods are not recorded, so every result goes stale.
    pub fn note_new_method(&self, of: &Type) {
        // No remembered method has seen a Type that the present `Const` made.
        if self.constant_since.get().is_some_and(|since| of.identity >= since) {
            return;
        }
        let state = &mut *self.state.borrow_mut();
        if state.evaluation.is_idle() {
            state.nodes.outdate_results();
        } else {
            state.evaluation.has_new_method = true;
        }
        self.publish(state);
    }

    /// Notes that the running method has made something new, so that a second run would not repeat its calls.
    pub fn note_creation(&self) {
        self.state.borrow_mut().evaluation.keep_running();
    }

    /// Ends the scenarios that a stopped run has left open.
    pub fn rest(&self) {
        self.state.borrow_mut().nodes.close_to(0);
    }

    /// Refuses to touch an object while a `Const` is computed.
    #[inline]
    pub fn check_outside_constant(&self, action: &str) -> Outcome<()> {
        if self.constant_since.get().is_none() {
            return Ok(());
        }
        let reason = "it is computed once, perhaps inside a scenario";
        Err(Fault::new(Kind::Effect, format!("a `Const` cannot {action}, since {reason}; use a Func or a method")))
    }

    /// Brings the shortcut and the count of memory up to date. It follows all that grows a table or stops a read.
    fn settle(&self, runtime: &Runtime, state: &mut State) {
        let bytes = state.nodes.bytes() + state.objects.bytes() + state.calls.bytes() + state.evaluation.bytes();
        if bytes > state.charged_bytes {
            runtime.charge(bytes - std::mem::replace(&mut state.charged_bytes, bytes));
        }
        self.publish(state);
    }

    fn publish(&self, state: &State) {
        let (shortcut, is_allowed) = (&self.shortcut, self.constant_since.get().is_none() && state.watch.is_none());
        let mark = state.evaluation.mark();
        shortcut.not_before.set(if is_allowed && mark.is_none() {
            state.nodes.outdated_before()
        } else {
            nodes::NEVER
        });
        shortcut.mark.set(mark.filter(|_| is_allowed).unwrap_or(nodes::NEVER));
        shortcut.nodes.set(state.nodes.address());
        shortcut.members.set(state.objects.members.as_ptr() as u64);
        shortcut.arguments.set(state.calls.arguments.as_ptr() as u64);
        shortcut.cache.set(state.calls.cache.as_ptr() as u64);
        shortcut.cache_shift.set(state.calls.cache_shift().into());
    }
}

/// Computes the value of a definition, which may not depend on the graph.
pub fn for_constant(runtime: &Runtime, compute: impl FnOnce() -> Outcome) -> Outcome {
    let graph = &runtime.graph;
    let set_since = |since| {
        graph.constant_since.set(since);
        graph.publish(&graph.state.borrow());
    };
    let outer = graph.constant_since.get();
    set_since(outer.or(Some(Type::next_identity())));
    let result = runtime.within(Context::Const, compute);
    set_since(outer);
    result
}
