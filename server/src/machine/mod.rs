//! The state machine: the only writer of users, databases, reviews, prod and the audit trail.
//!
//! A command's effect is a function of the command and the store. Nothing here reads a clock, draws a number or calls
//! the compiler. Every rule is enforced here, against the state at the moment of the write, whatever was checked before.

mod approvals;
mod contributors;
mod data;
mod garbage;
mod nodes;
mod promotion;
mod push;
mod receipts;
mod refusal;
mod reviews;
mod rollback;
#[cfg(test)]
mod tests;
mod users;

pub use approvals::{approvals, rejections, requirements};
use argot_migrations::codec::Record;
use argot_migrations::current::*;
pub use garbage::last_collection_of;
pub use nodes::{FOUNDER, cluster_format};
pub use promotion::{Promotable, Warrant, check_promotable, conflicts, policy_faults};
pub use receipts::apply_once;
pub use refusal::Refusal;
pub use reviews::find_review;
pub use users::{all_tokens, tokens_of};

use crate::access::Access;
use crate::error::{Error, Result};
use crate::limits::MAX_WRITE_BYTES;
use crate::store::{Batch, Index, Store};

pub fn review_of(outcome: Outcome) -> Result<Review> {
    match outcome {
        Outcome::Review(review) => Ok(review),
        outcome => Err(unexpected(outcome)),
    }
}

pub fn unexpected(outcome: Outcome) -> Error {
    Error::Bug(format!("a command gave {outcome:?}"))
}

/// Adds the command's writes to `batch`. A refusal adds nothing but its audit entry; an error must stop the server.
pub fn apply(store: &Store, command: &Command, batch: &mut Batch) -> Result<Result<Outcome, Refusal>> {
    let mut step = Step { store, index: &store.index, command, batch, signer: None, last_entry: None };
    let outcome =
        step.check_token().and_then(|()| step.authorise()).and_then(|()| step.check_staged()).and_then(|()| step.act());
    let is_too_large = step.batch.size_bytes() > MAX_WRITE_BYTES;
    match if is_too_large { Err(Refusal::TooLarge.into()) } else { outcome } {
        Err(Error::Refused(refusal)) => {
            (*step.batch, step.last_entry) = (Batch::default(), None);
            step.audit_refusal(&refusal)?;
            Ok(Err(refusal))
        }
        outcome => outcome.map(Ok),
    }
}

/// One command being applied. Its reads see the state from before it.
struct Step<'a> {
    store: &'a Store,
    index: &'a Index,
    command: &'a Command,
    batch: &'a mut Batch,
    /// The token of the call that it came from.
    signer: Option<(Hash, Token)>,
    /// The number and hash of the last audit entry in `batch`.
    last_entry: Option<(u64, Hash)>,
}

pub fn find_user(index: &Index, name: &UserName) -> Result<User> {
    Ok(index.get(&keys::user(name))?.ok_or_else(|| Refusal::NoSuchUser(name.clone()))?)
}

impl Step<'_> {
    fn authorise(&self) -> Result<()> {
        let access = match *self.command.action.itself() {
            Action::Found { .. } if self.index.get(&keys::cluster())?.is_none() => return Ok(()),
            Action::Found { .. } => return Err(Refusal::UserExists(self.command.actor.clone()).into()),
            Action::Restore { .. } => return Ok(()),
            Action::MoveNode { .. } | Action::Forget { .. } | Action::Collect { .. } => return Ok(()),
            Action::RunRelease { .. } => return Ok(()),
            Action::AddUser { .. } | Action::DisableUser { .. } => Access::ManageUsers,
            Action::Token(TokenAction::AddUser { .. } | TokenAction::Recover(_)) => Access::ManageUsers,
            Action::Token(_) => Access::KeepTokens,
            Action::AddNode { .. } | Action::RemoveNode { .. } => Access::ManageUsers,
            Action::ShowReview { .. }
            | Action::ApproveReview { .. }
            | Action::RejectReview { .. }
            | Action::LiftRejection { .. } => Access::Approve,
            Action::CommitData { to_prod: true, .. } => Access::WriteProdData,
            Action::CommitData { .. } | Action::Stage if self.signer.is_some() => Access::KeepOverlay,
            // When commands named no token, a worker had an overlay too, and such a log must apply as it did.
            Action::CommitData { .. } | Action::Stage => Access::ReadProd,
            _ => Access::Contribute,
        };
        Ok(access.check(&find_user(self.index, &self.command.actor)?)?)
    }

    fn act(&mut self) -> Result<Outcome> {
        let command = self.command;
        match command.action.itself() {
            Action::Found { cluster, token } => {
                self.batch.together.put(&keys::cluster(), cluster);
                self.add_user(&command.actor, Role::Admin, NewToken { hash: *token, lifetime_ms: None })?;
            }
            Action::AddUser { name, role, token } => {
                self.add_user(name, *role, NewToken { hash: *token, lifetime_ms: None })?
            }
            Action::Token(action) => self.change_tokens(action)?,
            Action::DisableUser { name } => self.disable_user(name)?,
            Action::AddNode { address, is_voter, replaces } => {
                return self.add_node(address, *is_voter, *replaces).map(Outcome::Node);
            }
            Action::RemoveNode { id } => return self.remove_node(*id).map(|()| Outcome::Node(*id)),
            Action::Restore { cluster, backup } => self.restore(cluster, backup)?,
            Action::MoveNode { id, address } => self.move_node(*id, address)?,
            Action::RunRelease { node, release, migrated_from } => {
                self.run_release(*node, release, migrated_from.as_ref())?;
            }
            Action::Forget { before_unix_ms } => return self.forget(*before_unix_ms).map(Outcome::Forgotten),
            Action::Collect { lacked_from } => self.collect(*lacked_from)?,
            Action::Stage | Action::Publish { .. } | Action::WithToken { .. } => {}
            Action::Push { database, edits } => return self.push(&self.own_database(database), edits),
            Action::PushEdits { database, edits } => return self.push(&self.own_database(database), edits),
            Action::CommitData { to_prod, script, reads, writes } => {
                return self.commit_data(*to_prod, script.as_ref(), reads, writes);
            }
            Action::DropDatabase { database, discard_changes } => {
                return self.drop_database(self.own_database(database), *discard_changes);
            }
            Action::OpenReview { title, database, selection } => {
                return self.open_review(title, self.own_database(database), selection).map(Outcome::Review);
            }
            Action::UpdateReview { review, title, selection } => {
                return self.update_review(*review, title.as_deref(), selection).map(Outcome::Review);
            }
            Action::ShowReview { review, version } => self.show_review(*review, *version),
            Action::ApproveReview { review, digest } => return self.approve(*review, *digest).map(Outcome::Review),
            Action::CloseReview { review } => return self.close_review(*review).map(Outcome::Review),
            Action::Promote { review, version, checked_against, links } => {
                return self.promote(*review, *version, *checked_against, links).map(Outcome::Review);
            }
            &Action::RefusePromotion { review, cause } => self.audit(Event::PromotionRefused { review, cause })?,
            &Action::Comment { review, version, ref place, reply_to, ref text } => {
                let (author, at_unix_ms) = (command.actor.clone(), command.at_unix_ms);
                let (id, place, text) = (CommentId(0), place.clone(), text.clone());
                let comment = Comment { id, author, at_unix_ms, version, place, reply_to, text };
                return self.comment(review, comment).map(Outcome::Comment);
            }
            Action::RejectReview { review, reason } => return self.reject(*review, reason).map(Outcome::Review),
            Action::LiftRejection { review, reviewer, reason } => {
                return self.lift_rejection(*review, reviewer, reason).map(Outcome::Review);
            }
            Action::RollBack { title, to, selection, reason } => {
                return self.roll_back(title, *to, selection, reason.as_deref()).map(Outcome::Review);
            }
        }
        Ok(Outcome::Done)
    }

    fn own_database(&self, name: &str) -> Database {
        Database { owner: self.command.actor.clone(), name: name.to_owned() }
    }

    fn for_each<T: Record>(
        &mut self,
        list: &List<T>,
        mut visit: impl FnMut(&mut Self, &T) -> Result<()>,
    ) -> Result<()> {
        for part in &list.staged {
            self.store.record::<Vec<T>>(*part)?.iter().try_for_each(|item| visit(self, item))?;
        }
        list.rest.iter().try_for_each(|item| visit(self, item))
    }

    fn audit(&mut self, event: Event) -> Result<()> {
        let anchor = |entry: &AuditEntry| (entry.number, entry.hash());
        let last = self.last_entry.or(self.index.first(&keys::audit())?.as_ref().map(anchor));
        let entry = AuditEntry {
            number: last.map_or(1, |(number, _)| number + 1),
            previous: last.map(|(_, hash)| hash),
            at_unix_ms: self.command.at_unix_ms,
            actor: self.command.actor.clone(),
            event,
        };
        self.batch.together.put(&keys::audit_entry(entry.number), &entry);
        self.last_entry = Some(anchor(&entry));
        if let Some(review) = entry.event.review() {
            self.batch.together.put(&keys::audit_entry_of_review(review, entry.number), &entry.number);
        }
        Ok(())
    }

    fn audit_refusal(&mut self, refusal: &Refusal) -> Result<()> {
        let Some(cause) = refusal.cause() else { return Ok(()) };
        let event = match *self.command.action.itself() {
            Action::ApproveReview { review, .. } => Event::ApprovalRefused { review, cause },
            Action::Promote { review, .. } => Event::PromotionRefused { review, cause },
            Action::LiftRejection { review, .. } => Event::DismissalRefused { review, cause },
            Action::RollBack { to, .. } => Event::RollbackRefused { to, cause },
            _ => return Ok(()),
        };
        match event.review() {
            Some(review) if self.index.get(&keys::review(review))?.is_none() => Ok(()),
            _ => self.audit(event),
        }
    }
}
