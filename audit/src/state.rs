//! Holds the stored users, revisions and scripts against what the log says of them.
//!
//! What a revision changed is worked out from the rows that workers are served from, not from its review. They come by
//! path, which is the order of a digest, so each revision's digest is computed as they pass.

use std::collections::HashMap;

use argot_migrations::codec;
use argot_migrations::current::*;
use argot_proto::MAX_REQUEST_BYTES;
use argot_proto::v1::StoredRow;
use argot_proto::v1::stored_row::Table;

use crate::log::Log;
use crate::{Faults, read};

#[derive(Default)]
pub struct State {
    with_sources: bool,
    sound_sources: u64,
    head: Revision,
    /// The last promotion that was read, and the digest of its review's changes so far.
    promotion: Option<(Promotion, Digest)>,
    /// The same of those before it.
    reviewed: HashMap<Revision, Hash>,
    digests: HashMap<Revision, Digest>,
    /// The last version that was read. Its base is the next, if that is of the same path.
    newer: Option<Version>,
}

impl State {
    pub fn new(with_sources: bool) -> State {
        State { with_sources, ..State::default() }
    }

    /// Takes users and reviews out of `log` as it meets them, so that those left over are missing.
    pub fn take(&mut self, row: &StoredRow, log: &mut Log) -> Result<(), String> {
        match row.table() {
            Table::Head => read(row, |_| keys::head()).map(|head| self.head = head),
            Table::Users => check_user(read(row, |user: &User| keys::user(&user.name))?, log),
            Table::Promotions => self.check_promotion(row, log),
            Table::Reviews => check_review(read(row, |review: &Review| keys::review(review.id))?, log),
            Table::Frozen => self.take_frozen(row),
            Table::Prod => self.take_version(row),
            Table::DataCommits => log.data.take_commit(row),
            Table::Objects => log.data.take_version(row, self.with_sources),
            Table::Audit | Table::Unspecified => Err("the server sent a table that this Argot does not know".into()),
        }
    }

    /// Gives the number of sound sources.
    pub fn finish(mut self, log: &mut Log, faults: &mut Faults) -> u64 {
        self.settle_newer(None);
        self.settle_promotion();
        if self.head != log.head() {
            faults.add(format!("prod is at revision {}, but the log ends at revision {}", self.head.0, log.head().0));
        }
        for name in log.users.keys() {
            faults.add(format!("the user {name} is in the log, but not in the store"));
        }
        for (revision @ Revision(number), logged) in &log.revisions {
            let (review, reviewed) = (logged.promotion.review, self.reviewed.get(revision));
            if reviewed.is_none() || log.reviews.contains_key(&review) {
                faults.add(format!("revision {number} has lost the record of its review or promotion"));
            } else if reviewed != Some(&logged.digest) {
                faults.add(format!("review {review} shows other changes than entry {} says", logged.entry));
            }
            if self.digests.remove(revision).map(|digest| digest.finish()) != Some(logged.digest) {
                faults.add(format!("revision {number} changed other things than entry {} says", logged.entry));
            }
        }
        if let Some(Revision(number)) = self.digests.keys().min() {
            faults.add(format!("revision {number} changed scripts, but has no entry in the log"));
        }
        self.sound_sources
    }

    fn check_promotion(&mut self, row: &StoredRow, log: &Log) -> Result<(), String> {
        self.settle_promotion();
        let promotion = read(row, |promotion: &Promotion| keys::promotion(promotion.revision))?;
        let revision = promotion.revision;
        self.promotion = Some((promotion, Digest::default()));
        match log.revisions.get(&revision) {
            Some(logged) if codec::encode(&logged.promotion) != row.value => Err(format!(
                "revision {} has another review, approver, promoter or time than entry {} says",
                revision.0, logged.entry
            )),
            _ => Ok(()),
        }
    }

    fn take_frozen(&mut self, row: &StoredRow) -> Result<(), String> {
        let (promotion, digest) = self.promotion.as_mut().ok_or("a review's change follows no promotion")?;
        let changes = keys::frozen(promotion.review, promotion.version);
        read(row, |change: &Change| changes.name(&change.path.key)).map(|change| digest.add(&change))
    }

    fn settle_promotion(&mut self) {
        self.reviewed.extend(self.promotion.take().map(|(promotion, digest)| (promotion.revision, digest.finish())));
    }

    fn take_version(&mut self, row: &StoredRow) -> Result<(), String> {
        let version = read(row, |version: &Version| keys::version(&version.path.key, version.revision))?;
        // It was promoted while the export ran.
        if version.revision > self.head {
            return Ok(());
        }
        let outcome = self.check_source(&version, row);
        self.settle_newer(Some(&version));
        self.newer = Some(version);
        outcome
    }

    fn settle_newer(&mut self, next: Option<&Version>) {
        if let Some(Version { path, revision, content }) = self.newer.take() {
            let base = next.filter(|next| next.path.key == path.key).and_then(Version::hash);
            self.digests.entry(revision).or_default().add(&Change { path, base, content });
        }
    }

    fn check_source(&mut self, version: &Version, row: &StoredRow) -> Result<(), String> {
        let Some(hash) = version.hash().filter(|_| self.with_sources) else { return Ok(()) };
        let fault = match is_intact(row, hash) {
            Some(true) => {
                self.sound_sources += 1;
                return Ok(());
            }
            Some(false) => "is not what was approved",
            None => "is lost or damaged",
        };
        Err(format!("the text of prod@{}:{} {fault}", version.revision.0, version.path.spelled))
    }
}

/// Whether the bytes that came with a row have this hash, unless there are none to read.
pub fn is_intact(row: &StoredRow, hash: Hash) -> Option<bool> {
    Some(Hash::of(&row.source.as_ref()?.decode(MAX_REQUEST_BYTES).ok()?) == hash)
}

fn check_user(user: User, log: &mut Log) -> Result<(), String> {
    match log.users.remove(&user.name) {
        Some(logged) if logged == (user.role, user.disabled) => Ok(()),
        Some(_) => Err(format!("the user {} has another role or standing than the log says", user.name)),
        None => Err(format!("the user {} is in the store, but not in the log", user.name)),
    }
}

/// A review that the log has not promoted may have changed while the export ran.
fn check_review(review: Review, log: &mut Log) -> Result<(), String> {
    let Some(logged) = log.reviews.remove(&review.id).filter(|logged| logged.revision.is_some()) else { return Ok(()) };
    let stored = (review.database.owner, review.title, review.version, review.digest, review.state.revision());
    if stored == (logged.author, logged.title, logged.version, logged.digest, logged.revision) {
        return Ok(());
    }
    Err(format!("review {} has another author, title, digest or revision than the log says", review.id))
}
