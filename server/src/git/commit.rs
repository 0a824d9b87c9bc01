//! The commit of one revision. Every byte of it goes into its id, which auditors keep: nothing here may change what an
//! existing revision gives.

use argot_migrations::current::{AuditEntry, Digest, Hash, Promotion, Revision, UserName, keys};
use gix_actor::Signature;
use gix_actor::date::Time;
use gix_hash::ObjectId;
use gix_object::tree::{Editor, EntryKind};
use gix_object::{Commit, FindExt, Kind, Tree};

use super::objects::Objects;
use super::{HASH, paths};
use crate::audit::revision_of;
use crate::chore::Stop;
use crate::error::{Error, Result};
use crate::store::{Index, Store};
use crate::view::prod_version;

/// What the store says of one revision.
pub struct Record {
    promotion: Promotion,
    entry: AuditEntry,
}

impl Record {
    /// The revision after `before`, or the first. Each has one audit entry, and they lie in order.
    pub fn next(index: &Index, before: Option<&Record>) -> Result<Record> {
        let mut number = before.map_or(0, |before| before.entry.number);
        let revision = Revision(before.map_or(1, |before| before.promotion.revision.0 + 1));
        let promotion = index.require(&keys::promotion(revision))?;
        loop {
            number += 1;
            let entry = index.require(&keys::audit_entry(number))?;
            if revision_of(&entry.event) == Some(revision) {
                return Ok(Record { promotion, entry });
            }
        }
    }
}

/// Adds a revision's scripts, the folders above them, and its commit.
pub fn write(
    store: &Store,
    objects: &mut Objects,
    record: &Record,
    parent: Option<ObjectId>,
    stop: &Stop,
) -> Result<ObjectId> {
    let Promotion { revision, review, version, .. } = record.promotion;
    let (mut edits, mut digest) = (Vec::new(), Digest::default());
    for change in store.index.scan(&keys::frozen(review, version)) {
        stop.check()?;
        let change = change?;
        digest.add(&change);
        let old = prod_version(&store.index, &change.path.key, Revision(revision.0 - 1))?;
        if let Some(old) = old.filter(|old| change.content.is_none() || old.path != change.path) {
            edits.push((paths::in_git(&old.path.spelled), None));
        }
        if let Some(hash) = change.hash() {
            let source = store.object(hash)?;
            if Hash::of(&source) != hash {
                return Err(Error::Damaged(format!("object {hash} is altered")));
            }
            edits.push((paths::in_git(&change.path.spelled), Some(objects.add(Kind::Blob, source.into())?)));
        }
    }
    if digest.finish() != store.index.require(&keys::review(review))?.digest {
        return Err(Error::Damaged(format!("the changes of review {review} do not have its digest")));
    }
    let tree = write_trees(objects, parent, edits)?;
    objects.add_encoded(&describe(&store.index, record, tree, parent)?)
}

pub fn describe(index: &Index, record: &Record, tree: ObjectId, parent: Option<ObjectId>) -> Result<Commit> {
    let Record { promotion, entry } = record;
    let review = index.require(&keys::review(promotion.review))?;
    let number = promotion.revision.0;
    // No line starts with what a user wrote, so none can pass for a trailer, a comment or the end of the message.
    let mut lines = vec![
        format!("Revision {number}: {}", review.title),
        String::new(),
        format!("Revision: {number}"),
        format!("Review: {}", review.id),
        format!("Digest: {}", review.digest),
    ];
    lines.extend(promotion.approvers.iter().map(|name| format!("Approved-by: {name}")));
    lines.push(format!("Promoted-by: {}", promotion.promoter));
    if let Some(rollback) = index.get(&keys::rollback(review.id))? {
        lines.push(format!("Rollback-to: {}", rollback.to.0));
        let at_once = rollback.reason.filter(|_| promotion.approvers.is_empty());
        lines.extend(at_once.map(|reason| format!("Rollback-reason: {reason}")));
    }
    lines.push(format!("Audit-anchor: {}:{}", entry.number, entry.hash()));
    let sign = |user: &UserName| Signature {
        name: user.0.as_str().into(),
        email: format!("{user}@argot.invalid").into(),
        time: Time { seconds: promotion.at_unix_ms / 1000, offset: 0 },
    };
    Ok(Commit {
        tree,
        parents: parent.into_iter().collect(),
        author: sign(&review.database.owner),
        committer: sign(&promotion.promoter),
        encoding: None,
        message: lines.iter().map(|line| line.replace(char::is_control, " ") + "\n").collect::<String>().into(),
        extra_headers: Vec::new(),
    })
}

/// Gives the root. An edit without a blob removes its path.
fn write_trees(
    objects: &mut Objects,
    parent: Option<ObjectId>,
    edits: Vec<(Vec<String>, Option<ObjectId>)>,
) -> Result<ObjectId> {
    let (mut buffer, mut root) = (Vec::new(), Tree::empty());
    if let Some(parent) = parent {
        let tree = objects.find_commit(&parent, &mut buffer)?.tree();
        root = objects.find_tree(&tree, &mut buffer)?.into();
    }
    let mut editor = Editor::new(root, &*objects, HASH);
    for (path, blob) in &edits {
        match blob {
            Some(blob) => editor.upsert(path.iter().map(String::as_str), EntryKind::Blob, *blob)?,
            None => editor.remove(path.iter().map(String::as_str))?,
        };
    }
    let mut trees = Vec::new();
    let root = editor.write(|tree| -> Result<ObjectId> {
        let bytes = Objects::encode(tree)?;
        let id = gix_object::compute_hash(HASH, Kind::Tree, &bytes)?;
        trees.push((id, bytes));
        Ok(id)
    })?;
    trees.into_iter().try_for_each(|(id, bytes)| objects.insert(id, Kind::Tree, bytes))?;
    Ok(root)
}
