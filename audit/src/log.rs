//! Follows the audit log from its first entry: checks the chain, and gathers what the entries say of the rest.

use std::collections::{BTreeMap, HashMap};

use argot_migrations::current::*;
use argot_proto::v1::StoredRow;

use crate::data::Data;
use crate::{Anchor, Chain, Faults};

#[derive(Default)]
pub struct Log {
    pub chain: Chain,
    /// Each one's role, and whether they are disabled.
    pub users: BTreeMap<UserName, (Role, bool)>,
    pub reviews: HashMap<ReviewId, LoggedReview>,
    pub revisions: BTreeMap<Revision, LoggedRevision>,
    pub data: Data,
    /// Those whose entries are still to come.
    anchors: Vec<Anchor>,
}

pub struct LoggedReview {
    pub author: UserName,
    pub title: String,
    pub version: ReviewVersion,
    pub digest: Hash,
    pub revision: Option<Revision>,
    /// Who approved this digest.
    approvers: Vec<UserName>,
}

pub struct LoggedRevision {
    pub entry: u64,
    pub digest: Hash,
    pub promotion: Promotion,
}

impl Log {
    pub fn new(anchors: &[Anchor]) -> Log {
        Log { anchors: anchors.to_vec(), ..Log::default() }
    }

    pub fn take(&mut self, row: &StoredRow, faults: &mut Faults) -> Result<(), String> {
        let (entry, fault) = self.chain.take(row)?;
        fault.into_iter().for_each(|fault| faults.add(fault));
        let number = entry.number;
        for anchor in self.anchors.extract_if(.., |anchor| anchor.number == number) {
            if Some(anchor) != self.chain.newest {
                faults.add(format!(
                    "entry {number} is not the anchor's: the log up to it was rewritten, or is another's"
                ));
            }
        }
        self.replay(entry).map_err(|fault| format!("entry {number} {fault}"))
    }

    pub fn finish(&self, faults: &mut Faults) {
        self.data.finish(faults);
        if self.chain.newest.is_none() {
            faults.add("the log is empty, although every server's begins with its admin".into());
        }
        for Anchor { number, .. } in &self.anchors {
            faults.add(format!("the log has no entry {number}, which an anchor names: it was cut, or is another's"));
        }
    }

    fn replay(&mut self, entry: AuditEntry) -> Result<(), String> {
        match &entry.event {
            Event::UserAdded { name, role } => drop(self.users.insert(name.clone(), (*role, false))),
            Event::UserDisabled { name } => self.users.get_mut(name).ok_or("disables a user whom none added")?.1 = true,
            &Event::ReviewFrozen { review, version, digest, ref title } => {
                let earlier = self.reviews.remove(&review).filter(|earlier| earlier.digest == digest);
                let approvers = earlier.map(|earlier| earlier.approvers).unwrap_or_default();
                let (author, title) = (entry.actor, title.clone());
                self.reviews.insert(review, LoggedReview { author, title, version, digest, revision: None, approvers });
            }
            &Event::ReviewApproved { review, digest } => self.proposed(review, digest)?.approvers.push(entry.actor),
            &Event::Promoted { review, digest, revision, ref approvers } => {
                self.add_revision(&entry, review, digest, revision, approvers.clone())?;
                let logged = self.proposed(review, digest)?;
                let counts = |name| logged.approvers.contains(name) && *name != logged.author;
                if approvers.is_empty() || !approvers.iter().all(counts) {
                    return Err(format!("promotes review {review} on approvals that the log does not hold"));
                }
            }
            &Event::RolledBackAtOnce { review, digest, revision, .. } => {
                self.add_revision(&entry, review, digest, revision, Vec::new())?;
            }
            Event::DataCommitted(summary) => {
                self.data.replay(&entry, summary, self.users.get(&entry.actor).map(|(role, _)| *role))?;
            }
            _ => {}
        }
        Ok(())
    }

    fn proposed(&mut self, review: ReviewId, digest: Hash) -> Result<&mut LoggedReview, String> {
        let logged = self.reviews.get_mut(&review).filter(|logged| logged.digest == digest);
        logged.ok_or_else(|| format!("names a digest that review {review} did not have"))
    }

    fn add_revision(
        &mut self,
        entry: &AuditEntry,
        review: ReviewId,
        digest: Hash,
        revision: Revision,
        approvers: Vec<UserName>,
    ) -> Result<(), String> {
        let before = self.head();
        let logged = self.proposed(review, digest)?;
        logged.revision = Some(revision);
        let (version, promoter, at_unix_ms) = (logged.version, entry.actor.clone(), entry.at_unix_ms);
        let promotion = Promotion { revision, review, version, approvers, promoter, at_unix_ms };
        self.revisions.insert(revision, LoggedRevision { entry: entry.number, digest, promotion });
        if revision.0.checked_sub(1) != Some(before.0) {
            return Err(format!("makes revision {} after revision {}", revision.0, before.0));
        }
        Ok(())
    }

    pub fn head(&self) -> Revision {
        self.revisions.keys().next_back().copied().unwrap_or_default()
    }
}
