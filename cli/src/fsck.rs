//! `fsck`: has a server or a data folder checked, and prints what is damaged.

use std::path::PathBuf;

use argot_client::messages::{Damage, FsckResponse};
use clap::Args;
use serde_json::{Value, json};

use crate::arguments::Format;
use crate::failure::{Failure, Outcome};
use crate::terminal::{print, print_json, print_lines};

#[derive(Args)]
pub struct Arguments {
    /// Check the data folder of a server that is not running [default: ask the server, as an admin]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Mend what can be mended
    #[arg(long)]
    mend: bool,
    /// Take lost scripts and objects from this backup
    #[arg(long, value_name = "BACKUP", requires_all = ["data", "mend"])]
    from: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

pub fn fsck(Arguments { data, mend, from, format }: &Arguments) -> Outcome {
    argot_server::keep_files_private();
    let report = match data {
        Some(data) => argot_server::check_folder(data, *mend, from.as_deref())
            .map_err(Failure::to(&format!("check {}", data.display())))?,
        None => crate::client()?.fsck(*mend)?,
    };
    let FsckResponse { node, objects, units, audit_entries, damage, mended, unmended } = &report;
    if format.json {
        print_json(&json!({
            "node": (*node != 0).then_some(node),
            "sound": *unmended == 0,
            "objects": objects,
            "units": units,
            "audit_entries": audit_entries,
            "mended": mended,
            "unmended": unmended,
            "damage": damage.iter().map(describe).collect::<Value>(),
        }))?;
    } else {
        print_lines(damage.iter().flat_map(lines))?;
    }
    if *unmended > 0 {
        let store = if *node == 0 { "the folder".into() } else { format!("node {node}") };
        return Err(Failure::Request(format!("{store} is damaged (faults left: {unmended}; mended: {mended})")));
    } else if format.json {
        return Ok(());
    }
    let now = if *mended > 0 { " now" } else { "" };
    print(format_args!("Node {node} is sound{now}. Objects: {objects}; units: {units}; audit entries: {audit_entries}"))
}

fn lines(Damage { description, touches, is_mended, remedy, .. }: &Damage) -> impl Iterator<Item = String> {
    let first = format!("{}: {description}", if *is_mended { "mended" } else { "damaged" });
    let remedy = (!is_mended).then(|| format!("  what to do: {remedy}"));
    [first].into_iter().chain(touches.iter().map(|name| format!("  touches {name}"))).chain(remedy)
}

fn describe(Damage { part, description, touches, is_mended, remedy }: &Damage) -> Value {
    let remedy = (!is_mended).then_some(remedy);
    json!({"part": part, "description": description, "touches": touches, "mended": is_mended, "remedy": remedy})
}
