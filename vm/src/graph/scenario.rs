//! The two ends of `Scenario(Overrides) {...}`. Every engine calls both, however the block is left.

use smallvec::SmallVec;

use super::nodes::NodeId;
use super::object::assign;
use crate::limits::MAX_SCENARIO_DEPTH;
use crate::runtime::{Fault, Kind, Outcome, Runtime};
use crate::value::Value;

const WANTED: &str = "`Scenario` needs an Array of overrides, such as `[[Object, \"Field\", Value]]`";

/// If any override is wrong, nothing is opened.
pub fn open_scenario(runtime: &Runtime, overrides: &Value) -> Outcome<()> {
    let graph = &runtime.graph;
    graph.check_outside_constant("open a scenario")?;
    let overrides = overrides.as_items().ok_or_else(|| Fault::wrong_type(WANTED, overrides))?;
    let overrides = overrides.iter().map(|item| resolve(&item)).collect::<Outcome<SmallVec<[_; 2]>>>()?;
    let mut state = graph.state.borrow_mut();
    if state.nodes.depth() >= MAX_SCENARIO_DEPTH {
        return Err(Fault::new(Kind::Depth, format!("scenarios nest more than {MAX_SCENARIO_DEPTH} deep")));
    }
    state.open_scenario();
    graph.publish(&state);
    drop(state);
    overrides.into_iter().for_each(|(node, value)| assign(runtime, node, value));
    Ok(())
}

pub fn close_scenarios(runtime: &Runtime, count: i64) {
    let mut state = runtime.graph.state.borrow_mut();
    (0..count.min(state.nodes.depth().into())).for_each(|_| state.close_scenario());
    runtime.graph.publish(&state);
}

/// The node and the value of `[Object, Name, Arguments..., Value]`.
fn resolve(item: &Value) -> Outcome<(NodeId, Value)> {
    let parts = item.as_items().ok_or_else(|| Fault::wrong_type(format_args!("{WANTED}; each is an Array"), item))?;
    let parts: SmallVec<[Value; 4]> = parts.iter().collect();
    let [object, name, arguments @ .., value] = &parts[..] else {
        return Err(Fault::new(Kind::Value, format!("{WANTED}; one has only {} of the three parts", parts.len())));
    };
    let object = object.as_object().ok_or_else(|| Fault::wrong_type("an override starts with an object", object))?;
    let name = name.as_str().ok_or_else(|| Fault::wrong_type("an override names its member by a String", name))?;
    let member = object.member(name)?;
    // An override that no call can match would be a silent mistake.
    if let Some(method) = member.body.and_then(|body| body.get().as_function()) {
        method.check_call(1 + arguments.len(), 0)?;
    }
    Ok((object.node(member, arguments)?, value.clone()))
}
