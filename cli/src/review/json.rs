//! A review as a program reads it.

use argot_client::messages::{Comment, Diff, Problem, Requirement, Review, ShowPolicyResponse, ShowReviewResponse};
use serde_json::{Value, json};

use super::text::state;
use crate::daily::hash;
use crate::terminal::time;

pub fn review(review: &Review) -> Value {
    let rejections =
        review.rejections.iter().map(|it| json!({"reviewer": it.reviewer, "reason": it.reason, "review": it.review}));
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
        "contributors": review.contributors,
        "rejections": rejections.collect::<Value>(),
        "rollback_to": review.rollback.as_ref().map(|rollback| rollback.to_revision),
        "revision": (review.revision != 0).then_some(review.revision),
        "opened": time(review.opened_unix_ms),
        "updated": time(review.updated_unix_ms),
    })
}

pub fn shown(shown: &ShowReviewResponse) -> Value {
    let mut value = review(&shown.review.clone().unwrap_or_default());
    let broken_links = shown.checks.iter().flat_map(|checks| &checks.problems);
    value["requirements"] = shown.requirements.iter().map(requirement).collect();
    value["problems"] = shown.problems.iter().chain(broken_links).map(problem).collect();
    value["checks"] = shown.checks.as_ref().map(crate::checks::json).into();
    value["warnings"] = shown.warnings.iter().map(problem).collect();
    value["comments"] = shown.comments.iter().map(comment).collect();
    value["since_version"] = json!((shown.since_version > 0).then_some(shown.since_version));
    value["changes"] = shown.diffs.iter().map(diff).collect();
    value
}

pub fn diff(diff: &Diff) -> Value {
    let change = diff.change.clone().unwrap_or_default();
    json!({"path": change.path, "base": hash(&change.base), "hash": hash(&change.hash), "diff": diff.hunks})
}

pub fn policy(policy: &ShowPolicyResponse) -> Value {
    json!({
        "rules": policy.requirements.iter().map(requirement).collect::<Value>(),
        "rollback_users": policy.rollback_users,
        "warnings": policy.warnings.iter().map(problem).collect::<Value>(),
    })
}

pub fn problem(problem: &Problem) -> Value {
    json!({"path": problem.path, "line": problem.line, "column": problem.column, "message": problem.message})
}

fn requirement(requirement: &Requirement) -> Value {
    json!({
        "line": (requirement.line > 0).then_some(requirement.line),
        "patterns": requirement.patterns,
        "owners": requirement.owners,
        "approvals": requirement.approvals,
        "approved_by": requirement.approved_by,
        "candidates": requirement.candidates,
        "met": requirement.met,
    })
}

fn comment(comment: &Comment) -> Value {
    let place = comment.place.as_ref().map(|place| {
        let present_line = (comment.present_line > 0).then_some(comment.present_line);
        json!({"path": place.path, "line": place.line, "old": place.in_base, "present_line": present_line})
    });
    json!({
        "number": comment.number,
        "author": comment.author,
        "time": time(comment.at_unix_ms),
        "version": comment.version,
        "place": place,
        "reply_to": (comment.reply_to > 0).then_some(comment.reply_to),
        "text": comment.text,
    })
}
