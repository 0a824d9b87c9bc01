//! Reads the audit log, which the state machine writes, and puts its entries into words.

use std::time::{Duration, UNIX_EPOCH};

use argot_migrations::current::*;
use argot_proto::v1;

use crate::error::Result;
use crate::store::Index;

/// All that happened to a review, oldest first.
pub fn timeline(index: &Index, review: &Review) -> Result<Vec<v1::AuditEntry>> {
    Ok(entries_of(index, review)?.iter().rev().map(describe).collect())
}

/// Newest first.
pub fn entries_of(index: &Index, review: &Review) -> Result<Vec<AuditEntry>> {
    let numbers = index.scan(&keys::audit_of_review(review.id));
    let entries = numbers.map(|number| index.require(&keys::audit_entry(number?))).collect::<Result<Vec<_>>>()?;
    if entries.last().is_some_and(|first| first.at_unix_ms == review.opened_unix_ms) {
        return Ok(entries);
    }
    // The format gained that table later, so it may lack a review's first entries.
    let is_other = |entry: &AuditEntry| entry.event.review() != Some(review.id);
    index.scan(&keys::audit()).filter(|entry| !entry.as_ref().is_ok_and(is_other)).collect()
}

/// Whether a user did it, or is named in it.
pub fn involves(entry: &AuditEntry, user: &UserName) -> bool {
    entry.actor == *user
        || match &entry.event {
            Event::UserAdded { name, .. } | Event::UserDisabled { name } | Event::Token { user: name, .. } => {
                name == user
            }
            Event::RejectionLifted { reviewer, .. } => reviewer == user,
            Event::Promoted { approvers, .. } => approvers.contains(user),
            _ => false,
        }
}

/// The revision of prod that an event made.
pub fn revision_of(event: &Event) -> Option<Revision> {
    match *event {
        Event::Promoted { revision, .. } | Event::RolledBackAtOnce { revision, .. } => Some(revision),
        _ => None,
    }
}

pub fn describe(entry: &AuditEntry) -> v1::AuditEntry {
    v1::AuditEntry {
        number: entry.number,
        at_unix_ms: entry.at_unix_ms,
        actor: entry.actor.0.clone(),
        kind: words(entry).0.into(),
        review: entry.event.review().map_or(0, |review| review.0),
        revision: revision_of(&entry.event).unwrap_or_default().0,
        sentence: sentence(entry),
        hash: entry.hash().0.to_vec().into(),
    }
}

/// One line that starts with the actor. What users wrote comes last and in quotes, so it can pass for nothing else.
pub fn sentence(entry: &AuditEntry) -> String {
    format!("{} {}", entry.actor, words(entry).1)
}

/// The entry's kind, and what its actor did.
fn words(entry: &AuditEntry) -> (&'static str, String) {
    use Event::*;
    let named = |review, digest: &Hash| format!("review {review} (digest {})", &digest.to_string()[..12]);
    let refused = |attempt: String, cause: &Cause| format!("tried to {attempt}, and was refused: {}", explain(*cause));
    match &entry.event {
        UserAdded { name, .. } if *name == entry.actor => ("user_added", "was made the first admin".into()),
        UserAdded { name, role } => ("user_added", format!("added {name} as {}", format!("{role:?}").to_lowercase())),
        UserDisabled { name } => ("user_disabled", format!("disabled {name}")),
        Token { user, id, event } => token_words(user, *id, event),
        ReviewFrozen { review, version, digest, title } => {
            ("proposed", format!("proposed version {} of {}{}", version.0, named(review, digest), quote(title)))
        }
        ReviewApproved { review, digest } => ("approved", format!("approved {}", named(review, digest))),
        ReviewRejected { review, digest, reason } => {
            ("rejected", format!("rejected {}{}", named(review, digest), quote(reason)))
        }
        RejectionLifted { review, reviewer, reason } if *reviewer == entry.actor => {
            ("rejection_lifted", format!("lifted their rejection of review {review}{}", quote(reason)))
        }
        RejectionLifted { review, reviewer, reason } => {
            ("rejection_dismissed", format!("dismissed {reviewer}'s rejection of review {review}{}", quote(reason)))
        }
        ReviewClosed { review } => ("closed", format!("closed review {review}")),
        Promoted { review, digest, revision, approvers } => {
            let approvers = approvers.iter().map(|name| name.0.as_str()).collect::<Vec<_>>().join(", ");
            (
                "promoted",
                format!("promoted {} to revision {}, approved by {approvers}", named(review, digest), revision.0),
            )
        }
        RolledBackAtOnce { review, digest, revision, to, reason } => {
            let (review, reason) = (named(review, digest), quote(reason));
            (
                "rolled_back",
                format!("rolled back to revision {} at once, as revision {} and {review}{reason}", to.0, revision.0),
            )
        }
        ApprovalRefused { review, cause } => ("approval_refused", refused(format!("approve review {review}"), cause)),
        PromotionRefused { review, cause } => ("promotion_refused", refused(format!("promote review {review}"), cause)),
        DismissalRefused { review, cause } => {
            ("dismissal_refused", refused(format!("dismiss a rejection of review {review}"), cause))
        }
        NodeAdded { id, address, is_voter, replaces } => {
            let role = if *is_voter { "voter" } else { "replica" };
            let instead = replaces.map(|old| format!(", in place of node {old}")).unwrap_or_default();
            ("node_added", format!("added node {id} at {address} as a {role}{instead}"))
        }
        DataCommitted(summary) => ("data_committed", committed(summary)),
        Restored(backup) => ("restored", restored(backup)),
        Upgraded { from, to, .. } => ("upgraded", format!("went from Argot {from} to {to}")),
        NodeRemoved { id } => ("node_removed", format!("removed node {id}")),
        RollbackRefused { to, cause } => {
            ("rollback_refused", refused(format!("roll back to revision {}", to.0), cause))
        }
    }
}

fn token_words(user: &UserName, id: TokenId, event: &TokenEvent) -> (&'static str, String) {
    let life = |end: &Option<i64>| end.map_or("never expires".into(), |end| format!("expires at {}", time(end)));
    let ending = |revoked: &[TokenId]| match &revoked.iter().map(ToString::to_string).collect::<Vec<_>>()[..] {
        [] => String::new(),
        ids => format!(", and revoked {}", ids.join(", ")),
    };
    match event {
        TokenEvent::Added { expires_unix_ms, revoked } => {
            ("token_added", format!("made token {id} for {user}, which {}{}", life(expires_unix_ms), ending(revoked)))
        }
        TokenEvent::Rotated { expires_unix_ms, old, old_ends_unix_ms } => {
            let (life, end) = (life(expires_unix_ms), time(*old_ends_unix_ms));
            ("token_rotated", format!("rotated {user}'s token {old}, which ends at {end}, to {id}, which {life}"))
        }
        TokenEvent::Revoked => ("token_revoked", format!("revoked {user}'s token {id}")),
        TokenEvent::Recovered { revoked } => {
            ("admin_recovered", format!("got token {id} through a node's data folder{}", ending(revoked)))
        }
    }
}

pub fn time(unix_ms: i64) -> String {
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_millis(unix_ms.max(0) as u64)).to_string()
}

fn restored(Restored { checksum, taken_by, taken_unix_ms }: &Restored) -> String {
    let (taken, checksum) = (time(*taken_unix_ms), &checksum.to_string()[..12]);
    format!("was restored from the backup that {taken_by} took at {taken} (checksum {checksum})")
}

fn committed(DataSummary { sequence, layer, script, saved, removed, .. }: &DataSummary) -> String {
    let script = script.as_ref().map(|script| format!(", by a run of{}", &quote(&script.to_string())[1..]));
    format!("made data commit {sequence} in {layer} ({saved} saved, {removed} removed){}", script.unwrap_or_default())
}

fn explain(cause: Cause) -> &'static str {
    match cause {
        Cause::NotOpen => "it was not open",
        Cause::OwnReview => "they had contributed to it",
        Cause::NotShown => "they had not seen its present version",
        Cause::Unapproved => "it lacked approvals",
        Cause::Conflict => "it conflicted with prod",
        Cause::BrokenLink => "it would have broken a link",
        Cause::FailedTest => "a test failed",
        Cause::Rejected => "a rejection stood",
        Cause::InvalidPolicy => "the policy was invalid",
        Cause::NotAllowed => "their role or the policy did not allow it",
    }
}

fn quote(text: &str) -> String {
    let escaped = text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    if text.is_empty() { String::new() } else { format!(": \"{escaped}\"") }
}
