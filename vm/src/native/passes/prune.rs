//! Removes phis that have one value, and whatever nothing needs.

use cranelift_codegen::entity::{EntitySet, SecondaryMap};

use crate::native::ir::{BlockId, End, Flow, Graph, Id, Op};

/// Values that other values stand for.
#[derive(Default)]
pub struct Renames(SecondaryMap<Id, Option<Id>>);

impl Renames {
    pub fn set(&mut self, old: Id, new: Id) {
        self.0[old] = Some(new);
    }

    pub fn get(&self, mut id: Id) -> Id {
        while let Some(new) = self.0[id] {
            id = new;
        }
        id
    }

    pub fn apply(&self, graph: &mut Graph) {
        let rename = |ids: &mut [Id]| ids.iter_mut().for_each(|id| *id = self.get(*id));
        for block in graph.blocks.values_mut() {
            block.body.iter().for_each(|id| rename(&mut graph.nodes[*id].inputs));
            rename(block.end.inputs_mut());
        }
        graph.snapshots.values_mut().for_each(|words| rename(words));
    }
}

pub fn remove_trivial_phis(graph: &mut Graph) {
    let (flow, mut renames) = (Flow::new(graph), Renames::default());
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for &block in &flow.order {
            for (position, &phi) in graph.blocks[block].phis.iter().enumerate() {
                let given = flow.predecessors[block].iter().map(|from| renames.get(graph.arguments(*from)[position]));
                let mut others = given.filter(|id| *id != phi);
                if let Some(only) =
                    others.next().filter(|first| renames.get(phi) == phi && others.all(|id| id == *first))
                {
                    renames.set(phi, only);
                    has_changed = true;
                }
            }
        }
    }
    renames.apply(graph);
    keep_phis(graph, &flow, |phi| renames.get(phi) == phi);
}

pub fn remove_dead_code(graph: &mut Graph) {
    let flow = Flow::new(graph);
    let (mut pending, mut homes) = (Vec::new(), SecondaryMap::<Id, (BlockId, usize)>::new());
    let (mut needed, mut snapshots) = (EntitySet::new(), EntitySet::new());
    for &id in &flow.order {
        let block = &graph.blocks[id];
        block.phis.iter().enumerate().for_each(|(position, phi)| homes[*phi] = (id, position));
        let stays = |op: Op| op.has_effect() || op.exit().is_some() || matches!(op, Op::Stage(_));
        pending.extend(block.body.iter().filter(|id| stays(graph.nodes[**id].op)));
        let mut exits: Vec<_> = block.body.iter().filter_map(|id| graph.nodes[*id].op.exit()).collect();
        match &block.end {
            End::Branch(condition, _) => pending.push(*condition),
            End::Return(parts) => pending.extend(parts),
            End::Exit(exit) => exits.push(*exit),
            End::Jump(..) | End::Open => {}
        }
        for snapshot in exits.into_iter().map(|exit| graph.exits[exit]).filter(|snapshot| snapshots.insert(*snapshot)) {
            pending.extend(&graph.snapshots[snapshot]);
        }
    }
    while let Some(id) = pending.pop() {
        if !needed.insert(id) {
        } else if graph.nodes[id].op == Op::Phi {
            let (block, position) = homes[id];
            pending.extend(flow.predecessors[block].iter().map(|from| graph.arguments(*from)[position]));
        } else {
            pending.extend(&graph.nodes[id].inputs);
        }
    }
    flow.order.iter().for_each(|block| graph.blocks[*block].body.retain(|id| needed.contains(*id)));
    keep_phis(graph, &flow, |phi| needed.contains(phi));
}

fn keep_phis(graph: &mut Graph, flow: &Flow, keeps: impl Fn(Id) -> bool) {
    for &block in &flow.order {
        let phis = std::mem::take(&mut graph.blocks[block].phis);
        for &from in &flow.predecessors[block] {
            if let End::Jump(_, arguments) = &mut graph.blocks[from].end {
                let mut phis = phis.iter();
                arguments.retain(|_| phis.next().is_some_and(|phi| keeps(*phi)));
            }
        }
        graph.blocks[block].phis = phis.into_iter().filter(|phi| keeps(*phi)).collect();
    }
}
