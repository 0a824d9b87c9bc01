//! What is known of words: the range of each, and which is less than which. A guard or a branch adds facts that hold
//! in every block that it dominates.

use cranelift_codegen::entity::SecondaryMap;
use foldhash::HashMap;

use super::range::Range;
use crate::native::ir::{BlockId, Flow, Graph, Id, IntOp, Op, Repr, Test};

pub struct Facts<'a> {
    flow: &'a Flow,
    /// What holds wherever the word is defined.
    pub ranges: SecondaryMap<Id, Range>,
    learned: SecondaryMap<Id, Vec<(BlockId, Fact)>>,
}

/// What holds of the phis of loops: a range, and words that each is less than.
pub type Proofs = HashMap<Id, (Range, Vec<Id>)>;

#[derive(Clone, Copy)]
enum Fact {
    Within(Range),
    LessThan(Id),
    AtMost(Id),
}

/// Only a word's latest facts are searched, which keeps a long function linear.
const SEARCHED: usize = 48;

impl<'a> Facts<'a> {
    pub fn new(flow: &'a Flow) -> Facts<'a> {
        Facts { flow, ranges: SecondaryMap::new(), learned: SecondaryMap::new() }
    }

    pub fn range(&self, graph: &Graph, id: Id, at: BlockId) -> Range {
        if let Some(value) = graph.value_of(id) {
            return Range::new(value, value);
        }
        let narrow = |range: Range, fact| if let Fact::Within(known) = fact { range.meet(known) } else { range };
        self.about(id, at).fold(self.ranges[id], narrow)
    }

    /// The words that this one is known to be less than.
    pub fn bounds(&self, id: Id, at: BlockId) -> impl Iterator<Item = Id> {
        self.about(id, at).filter_map(|fact| if let Fact::LessThan(bound) = fact { Some(bound) } else { None })
    }

    pub fn note_less(&mut self, id: Id, bound: Id, at: BlockId) {
        self.learned[id].push((at, Fact::LessThan(bound)));
    }

    /// Records that a condition has the given truth from here on.
    pub fn assume(&mut self, graph: &Graph, condition: Id, truth: bool, at: BlockId) {
        self.confine(graph, condition, Range::new(truth.into(), truth.into()), at);
        let node = &graph.nodes[condition];
        let &[a, b] = node.inputs.as_slice() else { return };
        if graph.nodes[a].repr != Repr::Word {
            return;
        }
        let (of_a, of_b) = (self.range(graph, a, at), self.range(graph, b, at));
        match (node.op, truth) {
            (Op::Compare(Test::Equal), true) | (Op::Compare(Test::NotEqual), false) => {
                self.confine(graph, a, of_b, at);
                self.confine(graph, b, of_a, at);
            }
            (Op::Compare(Test::Equal | Test::NotEqual), _) if of_b.only() == Some(of_a.low) => {
                self.confine(graph, a, Range::new(of_a.low.saturating_add(1), i64::MAX), at);
            }
            (Op::Compare(Test::Less), true) => self.order(graph, [a, b], true, at),
            (Op::Compare(Test::Less), false) => self.order(graph, [b, a], false, at),
            (Op::Compare(Test::LessOrEqual), true) => self.order(graph, [a, b], false, at),
            (Op::Compare(Test::LessOrEqual), false) => self.order(graph, [b, a], true, at),
            (Op::Compare(Test::Below), true) if of_b.low >= 0 => {
                self.confine(graph, a, Range::new(0, i64::MAX), at);
                self.order(graph, [a, b], true, at);
            }
            // A condition is 0 or 1, and is made by `And` only of other conditions.
            (Op::Int(IntOp::And), true) if of_a.join(of_b).join(Range::TRUTH) == Range::TRUTH => {
                self.assume(graph, a, true, at);
                self.assume(graph, b, true, at);
            }
            _ => {}
        }
    }

    /// The result of comparing two words, if it is known.
    pub fn decide(&self, graph: &Graph, test: Test, [a, b]: [Id; 2], at: BlockId) -> Option<bool> {
        let (of_a, of_b) = (self.range(graph, a, at), self.range(graph, b, at));
        let precedes = |pair, is_strict| self.precedes(graph, pair, is_strict, at, 2);
        let either = |holds: bool, fails: bool| (holds || fails).then_some(holds);
        match test {
            Test::Equal | Test::NotEqual => {
                (of_a.high < of_b.low || of_b.high < of_a.low).then_some(test == Test::NotEqual)
            }
            Test::Below if of_a.low < 0 || of_b.low < 0 => None,
            Test::Less | Test::Below => either(precedes([a, b], true), precedes([b, a], false)),
            Test::LessOrEqual => either(precedes([a, b], false), precedes([b, a], true)),
            Test::Apart | Test::Multiple(_) => None,
        }
    }

    fn precedes(&self, graph: &Graph, [a, b]: [Id; 2], is_strict: bool, at: BlockId, depth: u32) -> bool {
        let (high, low) = (self.range(graph, a, at).high, self.range(graph, b, at).low);
        if high < low || (!is_strict && (high == low || a == b)) {
            return true;
        }
        let through = |next: Id, is_less: bool| self.precedes(graph, [next, b], is_strict && !is_less, at, depth - 1);
        let node = &graph.nodes[a];
        let second = || self.range(graph, node.inputs[1], at);
        depth > 0
            && (self.about(a, at).any(|fact| match fact {
                Fact::LessThan(next) => through(next, true),
                Fact::AtMost(next) => through(next, false),
                Fact::Within(_) => false,
            }) || match node.op.int_op() {
                Some(IntOp::Subtract) => second().low >= 0 && through(node.inputs[0], second().low > 0),
                Some(IntOp::Modulo) => through(node.inputs[1], true),
                Some(IntOp::Quotient) => through(node.inputs[0], false),
                _ => false,
            })
    }

    fn order(&mut self, graph: &Graph, [a, b]: [Id; 2], is_strict: bool, at: BlockId) {
        let (low, high, gap) = (self.range(graph, a, at).low, self.range(graph, b, at).high, is_strict.into());
        self.confine(graph, a, Range::new(i64::MIN, high.saturating_sub(gap)), at);
        self.confine(graph, b, Range::new(low.saturating_add(gap), i64::MAX), at);
        if graph.value_of(a).is_none() && graph.value_of(b).is_none() {
            self.learned[a].push((at, if is_strict { Fact::LessThan(b) } else { Fact::AtMost(b) }));
        }
    }

    fn confine(&mut self, graph: &Graph, id: Id, range: Range, at: BlockId) {
        let known = self.range(graph, id, at);
        if known.meet(range) != known && graph.value_of(id).is_none() {
            self.learned[id].push((at, Fact::Within(known.meet(range))));
        }
    }

    fn about(&self, id: Id, at: BlockId) -> impl Iterator<Item = Fact> {
        let latest = self.learned[id].iter().rev().take(SEARCHED);
        latest.filter(move |(from, _)| self.flow.dominates(*from, at)).map(|(_, fact)| *fact)
    }
}
