//! `argot graph`: runs a script, and draws the objects that it made in Graphviz's language.

use std::collections::BTreeMap;
use std::io;

use argot_client::{GraphNode, Standing, escape_controls};
use clap::Args;
use serde_json::json;

use crate::arguments::Run;
use crate::failure::{Failure, Outcome};
use crate::terminal::{hint, note, print_json, print_lines, script_output};

#[derive(Args)]
pub struct Arguments {
    /// Draw only the object with this name, and all that it depends on. It may be repeated
    #[arg(long, value_name = "NAME")]
    object: Vec<String>,
    /// List the nodes as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    run: Run,
}

/// The nodes to draw, by their positions in the whole graph.
type Drawn<'a> = BTreeMap<usize, &'a GraphNode>;

/// A script that fails is drawn as far as it got, since that is when the picture is most wanted.
pub fn graph(arguments: Arguments) -> Outcome {
    let (program, mut vm) = crate::run::prepare(arguments.run)?;
    vm.set_output(script_output(io::stderr()));
    let (result, nodes) = (vm.run(program.entry()), vm.graph()?);
    let drawn = match (select(&nodes, &arguments.object), &result) {
        (Err(_), Err(error)) => return Err(error.clone().into()),
        (drawn, _) => drawn?,
    };
    if arguments.json {
        print_json(&drawn.iter().map(|(id, node)| describe(*id, node)).collect())?;
    } else {
        print_lines(draw(&drawn))?;
        if drawn.is_empty() {
            note("The script made no object with a field or a result. `New(Class, Name)` makes one.");
        } else {
            hint("Pipe this to Graphviz for a picture: argot graph SCRIPT | dot -Tsvg > graph.svg");
        }
    }
    Ok(result?)
}

fn select<'a>(nodes: &'a [GraphNode], names: &[String]) -> Outcome<Drawn<'a>> {
    if let Some(name) = names.iter().find(|name| nodes.iter().all(|node| node.object_name != **name)) {
        return Err(Failure::Request(format!(
            "the script made no object named `{name}`; leave out --object to see all"
        )));
    }
    let is_wanted = |id: &usize| names.is_empty() || names.contains(&nodes[*id].object_name);
    let (mut drawn, mut pending) = (Drawn::new(), (0..nodes.len()).filter(is_wanted).collect::<Vec<_>>());
    while let Some(id) = pending.pop() {
        if drawn.insert(id, &nodes[id]).is_none() {
            pending.extend(&nodes[id].reads);
        }
    }
    Ok(drawn)
}

fn describe(id: usize, node: &GraphNode) -> serde_json::Value {
    let GraphNode { class, object_name, member, value, reads, .. } = node;
    let state = format!("{:?}", node.standing).to_lowercase();
    json!({"id": id, "class": class, "object": object_name, "member": member, "state": state, "value": value, "reads": reads})
}

/// A box for each object, and an arrow from each value to what was computed from it.
fn draw(drawn: &Drawn<'_>) -> Vec<String> {
    let mut objects = BTreeMap::<_, Vec<_>>::new();
    drawn.iter().for_each(|(id, node)| objects.entry(node.object).or_default().push((id, node)));
    let mut lines = vec!["digraph {".to_owned(), "  rankdir=LR; node [shape=box];".to_owned()];
    for (number, members) in objects.values().enumerate() {
        let GraphNode { class, object_name, .. } = members[0].1;
        lines.push(format!("  subgraph cluster_{number} {{"));
        lines.push(format!("    label={};", quoted(format!("{class} {object_name}").trim())));
        for (id, GraphNode { member, value, standing, .. }) in members {
            let style = match standing {
                Standing::Field => "style=filled",
                Standing::Computed => "style=rounded",
                Standing::Failed => "style=rounded, color=red",
                Standing::Stale => "style=\"rounded,dashed\"",
            };
            let label = value.as_ref().map_or(member.clone(), |value| format!("{member} = {value}"));
            lines.push(format!("    n{id} [label={}, {style}];", quoted(&label)));
        }
        lines.push("  }".to_owned());
    }
    lines.extend(drawn.iter().flat_map(|(id, node)| node.reads.iter().map(move |read| format!("  n{read} -> n{id};"))));
    lines.push("}".to_owned());
    lines
}

/// Graphviz reads escapes and HTML's entities in a label.
fn quoted(text: &str) -> String {
    let text = escape_controls(text).replace('\\', "\\\\").replace('"', "\\\"");
    format!("\"{}\"", text.replace('&', "&amp;").replace('\n', "\\n"))
}
