//! Prod's past: which revisions changed a path, and what differs between two states.

use std::sync::Arc;

use argot_migrations::current::{Change, Path, Promotion, Revision, Rollback, keys};
use argot_proto::v1;

use crate::browse::{entries_since, entry};
use crate::error::{Error, Result};
use crate::names::Target;
use crate::store::{Index, Store};
use crate::view::{View, head};

pub type Promotions = Box<dyn Iterator<Item = Result<Promotion>> + Send>;

/// The revisions up to `newest` that changed a script or a folder, or all of them, newest first.
pub fn promotions(store: &Arc<Store>, path: Option<&Path>, newest: Revision) -> Result<Promotions> {
    let (store, index) = (store.clone(), &store.index);
    let all = index.scan_from(&keys::promotions(), &keys::promotion(newest));
    let Some(path) = path else { return Ok(Box::new(all)) };
    let key = path.key.clone();
    if index.first(&keys::prod().within(Some(&key))[1])?.is_some() {
        // One seek for each revision, however much the folder holds.
        return Ok(Box::new(all.filter_map(move |promotion| {
            let changes = promotion.as_ref().map(|promotion| keys::frozen(promotion.review, promotion.version));
            match changes.map(|changes| store.index.scan_within(&changes, Some(&key)).next()) {
                Ok(first) => first.map(|first| first.and(promotion)),
                Err(_) => Some(promotion),
            }
        })));
    }
    let mut versions = index.scan_from(&keys::prod().name(&key), &keys::version(&key, newest)).peekable();
    versions.peek().ok_or_else(|| Target::Prod.lacks(&path.spelled))?;
    Ok(Box::new(versions.map(move |version| store.index.require(&keys::promotion(version?.revision)))))
}

pub fn find_promotion(index: &Index, revision: Revision) -> Result<Promotion> {
    let head = head(index)?;
    index.get(&keys::promotion(revision))?.ok_or_else(|| match (revision.0, head.0) {
        (_, 0) => Error::NotFound("nothing has been promoted yet, so prod has no revision to show".into()),
        (asked, head) => Error::NotFound(format!("no review made a revision {asked}; choose one from 1 to {head}")),
    })
}

pub fn describe(index: &Index, promotion: Promotion) -> Result<v1::Revision> {
    let review = index.require(&keys::review(promotion.review))?;
    Ok(v1::Revision {
        number: promotion.revision.0,
        review: review.id.0,
        title: review.title,
        author: review.database.owner.0,
        approvers: promotion.approvers.into_iter().map(|name| name.0).collect(),
        promoter: promotion.promoter.0,
        promoted_unix_ms: promotion.at_unix_ms,
        changes: review.changes,
    })
}

pub fn describe_rollback(Rollback { to, reason, .. }: Rollback) -> v1::Rollback {
    v1::Rollback { to_revision: to.0, reason: reason.unwrap_or_default() }
}

/// What one revision changed, by key. Each base is what the revision before held.
pub fn changes(index: &Index, revision: Revision) -> Result<impl Iterator<Item = Result<Change>> + use<>> {
    let promotion = index.require(&keys::promotion(revision))?;
    Ok(index.scan(&keys::frozen(promotion.review, promotion.version)))
}

/// The changes that lead from one view to another, by key. Only what was changed between them is read.
pub fn compare(index: &Index, from: &View, to: &View) -> Result<Vec<Change>> {
    let mut candidates = entries_since(index, to, from.revision)?;
    for (key, mut old) in from.list(index, None, true)? {
        old.content = None;
        let new = entry(index, to, &key)?.unwrap_or(old);
        candidates.insert(key, new);
    }
    let mut changes = Vec::new();
    for (key, new) in candidates {
        let base = entry(index, from, &key)?.and_then(|old| old.content).map(|content| content.hash);
        let change = Change { path: new.path, base, content: new.content };
        changes.extend((change.hash() != base).then_some(change));
    }
    Ok(changes)
}
