//! A review as a person reads it.

use argot_client::file_name;
use argot_client::messages::review::State;
use argot_client::messages::{Comment, Diff, Problem, Requirement, Review, ShowReviewResponse};

use crate::checks;
use crate::failure::Outcome;
use crate::terminal::{print, print_lines, time, word};

pub fn show(shown: &ShowReviewResponse) -> Outcome {
    let review = shown.review.clone().unwrap_or_default();
    print_lines([
        format!("Review {}: {}", review.number, review.title),
        format!("Author:  {}, {}", review.author, origin(&review)),
        format!("Version: {}, of {}", review.version, time(review.updated_unix_ms)),
        format!("Digest:  {}", hex::encode(&review.digest)),
        format!("Status:  {}", status(&review)),
    ])?;
    print_lines(shown.requirements.iter().map(requirement))?;
    print_lines(shown.checks.iter().flat_map(checks::summary))?;
    for rejection in &review.rejections {
        let elsewhere =
            if rejection.review == review.number { String::new() } else { format!(", as review {}", rejection.review) };
        print(format_args!("\nRejected by {}{elsewhere}:\n{}", rejection.reviewer, indent(&rejection.reason)))?;
    }
    let checks = shown.checks.clone().unwrap_or_default();
    problems("It cannot be promoted as it is:", &[&shown.problems[..], &checks.problems].concat())?;
    print_lines(checks::failures(&checks))?;
    problems("Its policy may be mistaken:", &shown.warnings)?;
    let mut comments: Vec<_> = shown.comments.iter().collect();
    comments.sort_by_key(|comment| if comment.reply_to == 0 { comment.number } else { comment.reply_to });
    print_lines(comments.into_iter().map(comment))?;
    if shown.since_version > 0 {
        let what = if shown.diffs.is_empty() { "No changes" } else { "Changes" };
        print(format_args!("\n{what} since version {}", shown.since_version))?;
    }
    print_lines(shown.diffs.iter().map(unified))
}

pub fn unified(diff: &Diff) -> String {
    let change = diff.change.clone().unwrap_or_default();
    let file = |side, hash: &[u8]| {
        if hash.is_empty() { "/dev/null".into() } else { format!("{side}/{}", file_name(&change.path)) }
    };
    let hunks = match diff.hunks.strip_suffix('\n').unwrap_or(&diff.hunks) {
        "" if change.base.is_empty() || change.hash.is_empty() => "(an empty script)",
        "" => "(only line ends or a byte-order mark differ)",
        hunks => hunks,
    };
    format!("\n--- {}\n+++ {}\n{hunks}", file("a", &change.base), file("b", &change.hash))
}

pub fn state(review: &Review) -> String {
    word(review.state().as_str_name(), "STATE_")
}

pub fn status(review: &Review) -> String {
    let approvers = review.approvers.join(", ");
    let rejecters: Vec<_> = review.rejections.iter().map(|rejection| &rejection.reviewer[..]).collect();
    let standing = match () {
        () if !rejecters.is_empty() => format!("is rejected by {}", rejecters.join(", ")),
        () if approvers.is_empty() => "waits for approval".into(),
        () => format!("has the approval of {approvers}"),
    };
    match review.state() {
        State::Open => standing,
        State::FollowUp => format!("is in prod as revision {}, and {standing}", review.revision),
        State::Promoted => format!("was promoted as revision {}, with the approval of {approvers}", review.revision),
        State::Closed | State::Unspecified => state(review),
    }
}

fn origin(review: &Review) -> String {
    let others: Vec<_> = review.contributors.iter().filter(|name| **name != review.author).cloned().collect();
    match &review.rollback {
        Some(rollback) => format!("rolling back to revision {}", rollback.to_revision),
        None if others.is_empty() => format!("from {}", review.database),
        None => format!("from {}, with work by {}", review.database, others.join(", ")),
    }
}

fn requirement(requirement: &Requirement) -> String {
    format!("{} {}", if requirement.met { "Met:    " } else { "Unmet:  " }, requirement.summary)
}

fn problems(heading: &str, problems: &[Problem]) -> Outcome {
    let heading = problems.first().map(|_| format!("\n{heading}"));
    print_lines(heading.iter().chain(problems.iter().map(|problem| &problem.rendered)))
}

fn comment(comment: &Comment) -> String {
    let heading = format!("Comment {} by {}, {}", comment.number, comment.author, time(comment.at_unix_ms));
    let text = indent(&comment.text);
    match &comment.place {
        _ if comment.reply_to > 0 => format!("{heading}, in reply\n{text}"),
        None => format!("\n{heading}\n{text}"),
        Some(place) => {
            let line = match comment.present_line {
                0 => format!("{} of version {}", place.line, comment.version),
                line => line.to_string(),
            };
            let side = if place.in_base { "the old " } else { "" };
            format!("\n{heading}, on {side}{}:{line}\n  > {}\n{text}", place.path, comment.quoted.trim())
        }
    }
}

/// So that no line of a user's text passes for one of ours, or of the diff.
fn indent(text: &str) -> String {
    format!("  | {}", text.replace('\n', "\n  | "))
}
