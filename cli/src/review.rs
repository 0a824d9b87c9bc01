//! `review`: the way from a user's database to prod.

use std::time::{Duration, UNIX_EPOCH};

use argot_client::ShownReview;
use argot_client::messages::review::State;
use argot_client::messages::{Diff, Review};
use serde_json::{Value, json};

use crate::arguments;
use crate::failure::Outcome;
use crate::scripts::hash;
use crate::terminal::{print, print_json, print_lines, print_table, scripts};

pub fn review(command: arguments::Review) -> Outcome {
    use arguments::Review::{Approve, Close, List, Open, Promote, Show, Update};
    let client = crate::client()?;
    match command {
        Open { title, paths, db } => print(client.open_review(&title, db.as_deref(), &paths)?.number),
        Update { number, title, paths } => {
            let review = client.update_review(number, title.as_deref(), &paths)?;
            print(format_args!("Review {number} is at version {}, and {}", review.version, status(&review)))
        }
        Show { number, format } if format.json => print_json(&describe_shown(&client.show_review(number)?)),
        Show { number, .. } => show(&client.show_review(number)?),
        List { all, format } if format.json => print_json(&client.reviews(all)?.iter().map(describe).collect()),
        List { all, .. } => print_table(client.reviews(all)?.into_iter().map(|review| {
            [review.number.to_string(), state(&review), review.author, scripts(review.changes.into()), review.title]
        })),
        Approve { number, digest } => print(format_args!(
            "Approved version {} of review {number}",
            client.approve_review(number, digest)?.version
        )),
        Promote { number } => print(client.promote_review(number)?.revision),
        Close { number } => print(format_args!("Closed review {}", client.close_review(number)?.number)),
    }
}

fn show(shown: &ShownReview) -> Outcome {
    let review = &shown.review;
    print_lines([
        format!("Review {}: {}", review.number, review.title),
        format!("Author:  {}, from {}", review.author, review.database),
        format!("Version: {}, of {}", review.version, time(review.updated_unix_ms)),
        format!("Digest:  {}", hex::encode(&review.digest)),
        format!("Status:  {}", status(review)),
    ])?;
    if !shown.problems.is_empty() {
        print("\nIt cannot be promoted as it is:")?;
        print_lines(shown.problems.iter().map(|problem| &problem.rendered))?;
    }
    print_lines(shown.diffs.iter().map(unified))
}

fn unified(diff: &Diff) -> String {
    let change = diff.change.clone().unwrap_or_default();
    let file =
        |side, hash: &[u8]| if hash.is_empty() { "/dev/null".into() } else { format!("{side}/{}.argot", change.path) };
    let hunks = match diff.hunks.strip_suffix('\n').unwrap_or(&diff.hunks) {
        "" if change.base.is_empty() || change.hash.is_empty() => "(an empty script)",
        "" => "(only line ends or a byte-order mark differ)",
        hunks => hunks,
    };
    format!("\n--- {}\n+++ {}\n{hunks}", file("a", &change.base), file("b", &change.hash))
}

fn state(review: &Review) -> String {
    review.state().as_str_name().trim_start_matches("STATE_").to_lowercase()
}

fn status(review: &Review) -> String {
    let approvers = review.approvers.join(", ");
    match review.state() {
        State::Open if approvers.is_empty() => "waits for approval".into(),
        State::Open => format!("has the approval of {approvers}"),
        State::Promoted => format!("promoted as revision {}, with the approval of {approvers}", review.revision),
        State::Closed | State::Unspecified => state(review),
    }
}

fn time(unix_ms: i64) -> String {
    /// RFC 3339 ends with the year 9999.
    const LAST_UNIX_MS: i64 = 253_402_300_799_999;
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_millis(unix_ms.clamp(0, LAST_UNIX_MS) as u64))
        .to_string()
}

fn describe(review: &Review) -> Value {
    json!({
        "number": review.number,
        "title": review.title,
        "author": review.author,
        "database": review.database,
        "state": state(review),
        "version": review.version,
        "digest": hash(&review.digest),
        "scripts": review.changes,
        "approvers": review.approvers,
        "revision": (review.revision != 0).then_some(review.revision),
        "opened": time(review.opened_unix_ms),
        "updated": time(review.updated_unix_ms),
    })
}

fn describe_shown(shown: &ShownReview) -> Value {
    let mut value = describe(&shown.review);
    value["problems"] = (shown.problems.iter())
        .map(|problem| json!({"path": problem.path, "line": problem.line, "column": problem.column, "message": problem.message}))
        .collect();
    value["changes"] = (shown.diffs.iter())
        .map(|diff| {
            let change = diff.change.clone().unwrap_or_default();
            json!({"path": change.path, "base": hash(&change.base), "hash": hash(&change.hash), "diff": diff.hunks})
        })
        .collect();
    value
}
