//! `cluster` and `watch`: the servers that hold prod, and its revisions as they come.

use std::collections::BTreeSet;
use std::time::Duration;

use argot_client::Error;
use argot_client::messages::watch_response::Kind;
use argot_client::messages::{CollectResponse, Cursor, Node, WatchResponse};
use argot_server::Release;
use clap::{Args, Subcommand};
use indicatif::HumanBytes;
use serde_json::json;

use crate::arguments::Format;
use crate::failure::Outcome;
use crate::terminal::{note, print, print_json, print_json_line, print_table, scripts, word};

#[derive(Subcommand)]
pub enum Command {
    /// Show each node's role, how far behind it is, and its release if they differ
    Status(Format),
    /// Take a node out of the cluster for good, as an admin
    Remove {
        /// Its id or its address
        node: String,
    },
    /// Free the disk that old drafts take now, as an admin. The cluster does so daily by itself
    Collect {
        /// Keep the drafts that were replaced or dropped within this time, as in 12h [default: 14d]
        #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
        keep: Option<Duration>,
    },
}

#[derive(Args)]
pub struct Watch {
    /// A cursor that an earlier watch printed, or a revision's number [default: the newest revision]
    #[arg(long, value_name = "CURSOR", value_parser = cursor)]
    after: Option<Cursor>,
    /// Stop after this many lines
    #[arg(short = 'n', long)]
    count: Option<usize>,
    #[command(flatten)]
    format: Format,
}

pub fn cluster(command: Command) -> Outcome {
    let client = crate::client()?;
    let role = |node: &Node| word(node.role().as_str_name(), "ROLE_");
    match command {
        Command::Remove { node } => print(format_args!("Removed node {}", client.remove_node(&node)?.id)),
        Command::Collect { keep } => {
            let CollectResponse { drafts, bytes_before, bytes_after } = client.collect_garbage(keep)?;
            let [before, after] = [bytes_before, bytes_after].map(HumanBytes);
            print(format_args!("Old drafts forgotten: {drafts}. This node's packs took {before}, and now take {after}"))
        }
        Command::Status(Format { json: true }) => {
            let describe = |node: &Node| {
                let [revision, lag] = [node.revision, node.lag].map(|figure| node.answers.then_some(figure));
                let release = json!({"version": node.version, "compiler": node.compiler, "format": node.format});
                json!({
                    "id": node.id,
                    "address": node.address,
                    "role": role(node),
                    "revision": revision,
                    "lag": lag,
                    "release": (node.format > 0).then_some(release),
                    "trouble": (!node.trouble.is_empty()).then_some(&node.trouble),
                })
            };
            print_json(&client.nodes()?.iter().map(describe).collect())
        }
        Command::Status(_) => {
            let nodes = client.nodes()?;
            let releases: BTreeSet<_> = nodes.iter().filter_map(release).collect();
            for Node { id, trouble, .. } in nodes.iter().filter(|node| !node.trouble.is_empty()) {
                note(format_args!("warning: node {id} cannot be asked: {trouble}"));
            }
            print_table(nodes.iter().map(|node| {
                let state = format!("revision {}, lag {}", node.revision, node.lag);
                [
                    node.id.to_string(),
                    node.address.clone(),
                    role(node),
                    if node.answers { state } else { "no answer".into() },
                    release(node).filter(|_| releases.len() > 1).unwrap_or_default(),
                ]
            }))
        }
    }
}

fn release(node: &Node) -> Option<String> {
    let (version, compiler) = (node.version.clone(), node.compiler.clone());
    (node.format > 0).then(|| Release { version, compiler, format: node.format }.to_string())
}

pub fn watch(Watch { after, count, format }: Watch) -> Outcome {
    let (mut events, mut left) = (crate::client()?.watch(after), count.unwrap_or(usize::MAX));
    let (mut has_started, mut is_lost) = (false, false);
    while left > 0
        && let Some(event) = events.next()
    {
        match event {
            Ok(event) => {
                (has_started, is_lost) = (true, false);
                left -= usize::from(event.kind() != Kind::Start);
                print_event(&event, format.json)?;
            }
            Err(error @ (Error::Unreachable(_) | Error::Unsafe { .. } | Error::Unavailable(_))) if has_started => {
                if !std::mem::replace(&mut is_lost, true) {
                    note(format_args!("warning: {error}. Trying again until it answers"));
                }
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

fn print_event(event: &WatchResponse, as_json: bool) -> Outcome {
    let Cursor { revision, history } = event.cursor.clone().unwrap_or_default();
    let cursor = format!("{revision}.{}", hex::encode(history));
    let resync = match event.kind() {
        Kind::Start => {
            note(format_args!("Watching prod after {cursor}"));
            return Ok(());
        }
        Kind::Revision => None,
        Kind::OtherHistory => Some("the cursor is of another history, as after a backup is restored"),
        Kind::TooSlow => Some("this watch fell too far behind"),
    };
    let WatchResponse { title, changes, paths, .. } = event;
    match (resync, as_json) {
        (None, false) => print(format_args!("{revision}  {cursor}  {}  {title}", scripts((*changes).into()))),
        (Some(why), false) => print(format_args!("resync  {cursor}  {why}")),
        (None, true) => print_json_line(
            &json!({"revision": revision, "cursor": cursor, "title": title, "scripts": changes, "paths": paths}),
        ),
        (Some(why), true) => print_json_line(&json!({"revision": revision, "cursor": cursor, "resync": why})),
    }
}

fn cursor(text: &str) -> Result<Cursor, &'static str> {
    let (revision, history) = text.split_once('.').unwrap_or((text, ""));
    let parts = revision.parse().ok().zip(hex::decode(history).ok());
    let (revision, history) = parts.ok_or("write a revision's number, or a cursor as `argot watch` prints it")?;
    Ok(Cursor { revision, history: history.into() })
}
