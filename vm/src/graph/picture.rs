//! The graph as plain data, for the embedder to draw.

use super::nodes::Status;
use crate::runtime::Runtime;

/// A field of an object, or a call of one of its methods.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GraphNode {
    /// Objects are numbered as they are made, since their names may repeat. A node for stored data has none.
    pub object: Option<u32>,
    pub object_name: String,
    pub class: String,
    /// As `Spot` or `Discount(2.0)`.
    pub member: String,
    pub standing: Standing,
    /// The start of its printed form.
    pub value: Option<String>,
    /// The positions of the nodes that it read when it last ran.
    pub reads: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Field,
    Computed,
    /// It raised an error, which the method that called it caught.
    Failed,
    /// It will be checked, or run, when it is next read.
    Stale,
}

pub fn picture(runtime: &Runtime) -> Vec<GraphNode> {
    let state = runtime.graph.state.borrow();
    let describe = |id| {
        let (subject, memo) = (state.nodes[id].subject, &state.nodes[id].memo);
        let object = subject.member.map(|_| subject.object);
        GraphNode {
            object,
            object_name: object.and_then(|it| state.objects.name(it).as_str()).unwrap_or_default().to_owned(),
            class: subject.member.map_or(String::new(), |member| member.template.name.clone()),
            member: state.member_label(runtime, id),
            standing: match state.nodes.status(id) {
                Status::Given => Standing::Field,
                Status::Valid if memo.failure.is_some() => Standing::Failed,
                Status::Valid => Standing::Computed,
                Status::Suspect | Status::Stale => Standing::Stale,
            },
            value: state.shown_value(runtime, id),
            reads: state.nodes.reads(id).map(|read| read.0 as usize - 1).collect(),
        }
    };
    state.nodes.ids().map(describe).collect()
}
