//! Reviews that restore a past revision. Their changes are computed here, from prod's history, so no caller can put
//! anything else in one.

use std::collections::BTreeSet;

use argot_migrations::current::*;
use argot_proto::POLICY_PATH;

use super::approvals::policy_in_force;
use super::{Refusal, Step};
use crate::error::Result;
use crate::limits::MAX_CHANGES;
use crate::store::Store;
use crate::view::{changed_between, head, prod_version};

pub(super) fn check_may_roll_back_at_once(store: &Store, user: &UserName) -> Result<()> {
    match policy_in_force(store, &[])?.rollback_users().contains(user) {
        true => Ok(()),
        false => Err(Refusal::NotAtOnce("prod's policy does not name you under `[rollback]`").into()),
    }
}

impl Step<'_> {
    pub(super) fn roll_back(
        &mut self,
        title: &str,
        to: Revision,
        selection: &[String],
        reason: Option<&str>,
    ) -> Result<Review> {
        let head = head(self.index)?;
        if to > head {
            return Err(Refusal::NoSuchRevision { wanted: to, head }.into());
        }
        let mut keys = self.changed_since(to, head, selection)?;
        if reason.is_some() {
            check_may_roll_back_at_once(self.store, &self.command.actor)?;
            if to == Revision(0) {
                return Err(Refusal::NotAtOnce("nothing stood in prod at revision 0").into());
            }
            if selection.iter().any(|key| key == POLICY_PATH) {
                return Err(Refusal::NotAtOnce("the policy changes only by review").into());
            }
            keys.remove(POLICY_PATH);
        }
        let mut changes = Vec::new();
        for key in keys {
            let (then, now) = (prod_version(self.index, &key, to)?, prod_version(self.index, &key, head)?);
            let (base, content) = (now.as_ref().and_then(Version::hash), then.as_ref().and_then(|then| then.content));
            let change = now.or(then).map(|version| Change { path: version.path, base, content });
            changes.extend(change.filter(|change| change.hash() != base));
            if changes.len() > MAX_CHANGES {
                return Err(Refusal::TooManyChanges.into());
            }
        }
        if changes.is_empty() {
            return Err(Refusal::NothingToRollBack(to).into());
        }
        let review = self.new_review(title, self.own_database(""), &changes)?;
        let rollback = Rollback { to, reason: reason.map(str::to_owned), later_approvers: Vec::new() };
        self.batch.together.put(&keys::rollback(review.id), &rollback);
        self.freeze(review, &changes, &[])
    }

    fn changed_since(&self, to: Revision, head: Revision, selection: &[String]) -> Result<BTreeSet<String>> {
        if selection.is_empty() {
            return changed_between(self.index, to, head).collect();
        }
        let mut changed = BTreeSet::new();
        for key in selection {
            let prod = keys::prod();
            let mut versions = self.index.scan_within(&prod, Some(key)).peekable();
            versions.peek().ok_or_else(|| Refusal::NeverInProd(key.clone()))?;
            for version in versions {
                let version = version?;
                changed.extend((version.revision > to).then_some(version.path.key));
            }
        }
        Ok(changed)
    }
}
