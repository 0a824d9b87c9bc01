//! Joins paths. Each first brings its registers to a form that all can share; what still differs gets a phi.

use foldhash::HashMap;

use super::symbolic::{Hold, Layout, Symbolic};
use super::{Edge, State, Translator};
use crate::bytecode::Op;
use crate::native::ir::{BlockId, End, Id, Repr};
use crate::value::{Tag, Tags};

/// How far ahead a test is looked for.
const MAX_MOVES: usize = 8;

impl Translator {
    /// Makes one path of those that have reached a line, and follows it.
    pub(super) fn merge(&mut self, mut edges: Vec<Edge>, line: usize) {
        if edges.len() == 1 {
            return self.resume(edges.swap_remove(0));
        }
        let edges = self.pruned(edges, line);
        let forms =
            edges[1..].iter().fold(edges[0].state.registers.clone(), |forms, edge| join(&forms, &edge.state.registers));
        let edges: Vec<Edge> = edges.into_iter().map(|edge| self.conformed(edge, &forms)).collect();
        let columns: Vec<Vec<Id>> = edges.iter().map(|edge| nodes(&edge.state.registers)).collect();
        let (block, mut phis, mut arguments) = (self.new_block(), HashMap::default(), vec![Vec::new(); edges.len()]);
        let mut rows = (0..).map(|index| columns.iter().map(|column| column[index]).collect::<Vec<_>>());
        let mut state = edges[0].state.clone();
        let mut unite = |id: &mut Id| {
            let row = rows.next().unwrap_or_default();
            if row.iter().any(|other| other != id) {
                *id = *phis.entry(row).or_insert_with_key(|row| {
                    arguments.iter_mut().zip(row).for_each(|(list, id)| list.push(*id));
                    self.graph.add_phi(block, self.graph.nodes[row[0]].repr)
                });
            }
        };
        for value in &mut state.registers {
            value.change_leaves(&mut |leaf| [&mut leaf.tag, &mut leaf.bits].into_iter().for_each(&mut unite));
        }
        self.merge_lookups(&edges, &state, block, &mut arguments);
        edges.iter().zip(arguments).for_each(|(edge, list)| self.graph.blocks[edge.block].end = End::Jump(block, list));
        state.checkpoint = state.checkpoint.filter(|it| edges.iter().all(|edge| edge.state.checkpoint == Some(*it)));
        self.resume(Edge { block, state });
    }

    /// Where a Map has changed on some paths only, the others need not look a key up again: the result gets a phi.
    fn merge_lookups(&mut self, edges: &[Edge], merged: &State, block: BlockId, arguments: &mut [Vec<Id>]) {
        let real = |state: &State, index: usize| {
            if let Symbolic::Real(real) = state.registers[index] { Some(real) } else { None }
        };
        let holding = |tags: Tags| {
            (0..merged.registers.len())
                .filter(move |index| real(merged, *index).is_some_and(|it| it.tags.count() == 1 && it.tags.meets(tags)))
        };
        for (map, key) in holding(Tag::Map.set())
            .flat_map(|map| holding(Tag::Int.set() | Tag::String.set()).map(move |key| (map, key)))
        {
            let pair = |state: &State| real(state, map).zip(real(state, key));
            let nodes = |state: &State| pair(state).map(|(map, key)| (map.bits, key.bits)).unwrap_or_default();
            let is_known = edges.iter().any(|edge| self.looked_up.contains_key(&nodes(&edge.state)));
            if !is_known || !self.graph.blocks[block].phis.contains(&nodes(merged).0) {
                continue;
            }
            for (edge, list) in edges.iter().zip(&mut *arguments) {
                self.block = edge.block;
                list.extend(pair(&edge.state).and_then(|(map, key)| self.find(map, key)).map(|slot| slot.address));
            }
            let phi = self.graph.add_phi(block, Repr::Word);
            self.looked_up.insert(nodes(merged), Some(phi));
        }
    }

    /// Gives up, on each path, the registers that are dead at a line.
    pub(super) fn pruned(&mut self, edges: Vec<Edge>, line: usize) -> Vec<Edge> {
        let live = self.frame().profile.live[line];
        let prune = |edge| {
            self.resume(edge);
            self.prune(live);
            self.suspend()
        };
        edges.into_iter().map(prune).collect()
    }

    pub(super) fn conformed(&mut self, mut edge: Edge, forms: &[Symbolic]) -> Edge {
        let values = std::mem::take(&mut edge.state.registers);
        self.resume(edge);
        self.state.registers = values.into_iter().zip(forms).map(|(value, form)| self.conform(value, form)).collect();
        self.suspend()
    }

    fn conform(&mut self, mut value: Symbolic, form: &Symbolic) -> Symbolic {
        let is_empty_array = value.is_empty_array();
        match (&mut value, form) {
            (Symbolic::Virtual(it), Symbolic::Virtual(form)) => {
                let parts = std::mem::take(&mut it.parts).into_iter().zip(&form.parts);
                it.parts = parts.map(|(part, form)| self.conform(part, form)).collect();
                return value;
            }
            (Symbolic::Virtual(it), _) if is_empty_array => {
                it.layout = Layout::Array((form.tags() & Tags::ARRAY).iter().next().unwrap_or(Tag::Ints));
            }
            _ => {}
        }
        let Symbolic::Real(form) = form else { unreachable!("a form is virtual only if every value is") };
        let real = self.make_real(value);
        let real = if form.hold == Hold::Owned { self.own(real) } else { real };
        super::Real { hold: form.hold, shape: form.shape, ..self.retagged(real, form.tags) }.into()
    }

    /// Keeps apart the paths that bring True and False to a test, so that an inlined predicate costs no second branch.
    pub(super) fn groups(&self, edges: Vec<Edge>, line: usize) -> Vec<Vec<Edge>> {
        let Some(tested) = (edges.len() > 1).then(|| self.tested_soon(line)).flatten() else { return vec![edges] };
        let mut groups = vec![Vec::new(); 3];
        for edge in edges {
            let truth = match edge.state.registers[self.frame().base.plus(tested as usize).0] {
                Symbolic::Real(real) if real.is(Tag::Bool) => self.graph.value_of(real.bits),
                _ => None,
            };
            groups[truth.map_or(2, |truth| usize::from(truth != 0))].push(edge);
        }
        groups.retain(|group| !group.is_empty());
        groups
    }

    /// The register whose value reaches a test after nothing but moves.
    fn tested_soon(&self, mut line: usize) -> Option<u32> {
        let mut moves = Vec::new();
        for _ in 0..MAX_MOVES {
            let instruction = self.frame().profile.instruction(line);
            let [a, b, ..] = instruction.operands;
            match instruction.op {
                Op::JumpIf => {
                    return Some(moves.iter().rev().fold(a, |it, &(to, from)| if it == to { from } else { it }));
                }
                Op::Jump if a as usize > line => line = a as usize - 1,
                Op::Move => moves.push((a, b)),
                Op::Clear => {}
                _ => break,
            }
            line += 1;
        }
        None
    }
}

pub fn join(a: &[Symbolic], b: &[Symbolic]) -> Vec<Symbolic> {
    a.iter().zip(b).map(|(a, b)| a.join(b)).collect()
}

/// The tag and payload of every leaf.
fn nodes(registers: &[Symbolic]) -> Vec<Id> {
    let mut nodes = Vec::with_capacity(registers.len() * 2);
    registers.iter().for_each(|value| value.for_each_leaf(&mut |leaf| nodes.extend([leaf.tag, leaf.bits])));
    nodes
}
