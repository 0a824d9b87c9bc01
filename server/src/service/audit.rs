//! The `Audit` service.

use std::cmp::Reverse;

use argot_migrations::current::{AuditEntry, ReviewId, Revision, keys};
use argot_proto::v1;
use argot_proto::v1::audit_server::Audit;
use tonic::{Request, Response};

use super::pages::{Replies, paged};
use super::{Reply, Service, admit};
use crate::access::Access;
use crate::error::{Result, blocking};
use crate::export::export;
use crate::machine::{find_review, find_user};
use crate::store::Index;
use crate::view::head;
use crate::{audit, history, names};

#[tonic::async_trait]
impl Audit for Service {
    type ListAuditStream = Replies<v1::ListAuditResponse>;
    type ExportAuditStream = Replies<v1::ExportAuditResponse>;

    async fn list_audit(&self, request: Request<v1::ListAuditRequest>) -> Reply<Self::ListAuditStream> {
        let (_, request) = admit(request, Access::ReadDrafts)?;
        let store = self.store.clone();
        let entries = blocking(move || select(&store.index, request)).await?;
        let described = entries.map(|entry| Ok(audit::describe(&entry?)));
        Ok(Response::new(paged(described, |entries| v1::ListAuditResponse { entries })))
    }

    async fn export_audit(&self, request: Request<v1::ExportAuditRequest>) -> Reply<Self::ExportAuditStream> {
        let (_, request) = admit(request, Access::ReadDrafts)?;
        let store = self.store.clone();
        let rows = blocking(move || export(store, request.with_sources)).await?;
        Ok(Response::new(paged(rows, |rows| v1::ExportAuditResponse { rows })))
    }

    async fn show_revision(&self, request: Request<v1::ShowRevisionRequest>) -> Reply<v1::RevisionDetails> {
        let (_, request) = admit(request, Access::ReadDrafts)?;
        let revision = request.number.map_or_else(|| head(self.index()), |number| Ok(Revision(number)))?;
        self.mirror.reaches(history::find_promotion(self.index(), revision)?.revision).await;
        Ok(Response::new(self.revision_details(revision).await?))
    }
}

impl Service {
    /// It does not wait for the git mirror.
    pub async fn revision_details(&self, revision: Revision) -> Result<v1::RevisionDetails> {
        let (promotion, loads) = (history::find_promotion(self.index(), revision)?, self.loads.clone());
        let loaded = blocking(move || Ok(loads.of(revision)?)).await?;
        let mut loads = Vec::from_iter(loaded.workers.into_iter().map(|(worker, tally)| v1::WorkerLoads {
            user: worker.user.0,
            host: worker.host,
            address: worker.address.map(|address| address.to_string()).unwrap_or_default(),
            entry: worker.entry,
            count: tally.count,
            first_unix_ms: tally.first_unix_ms,
            last_unix_ms: tally.last_unix_ms,
        }));
        loads.sort_by_key(|loads| Reverse(loads.last_unix_ms));
        let rollback = self.index().get(&keys::rollback(promotion.review))?;
        Ok(v1::RevisionDetails {
            revision: Some(history::describe(self.index(), promotion)?),
            commit: self.mirror.commit(revision).map(|id| id.to_string()).unwrap_or_default(),
            later_approvers: rollback.iter().flat_map(|it| &it.later_approvers).map(ToString::to_string).collect(),
            rollback: rollback.map(history::describe_rollback),
            loads,
            other_loads: loaded.others,
            loads_are_partial: loaded.is_partial,
        })
    }
}

fn select(index: &Index, request: v1::ListAuditRequest) -> Result<impl Iterator<Item = Result<AuditEntry>> + use<>> {
    let user = (!request.user.is_empty()).then(|| names::user_name(&request.user)).transpose()?;
    // A mistyped name must not read as a clean record.
    if let Some(user) = &user {
        find_user(index, user)?;
    }
    let newest = request.before.map_or(u64::MAX, |before| before.saturating_sub(1));
    let entries: Box<dyn Iterator<Item = _> + Send> = match request.review {
        Some(id) => Box::new(audit::entries_of(index, &find_review(index, ReviewId(id))?)?.into_iter().map(Ok)),
        None => Box::new(index.scan_from(&keys::audit(), &keys::audit_entry(newest))),
    };
    // A clock can be set back, so an entry that is too old does not end the search.
    let period = request.since_unix_ms.unwrap_or(i64::MIN)..request.until_unix_ms.unwrap_or(i64::MAX);
    let is_wanted = move |entry: &AuditEntry| {
        entry.number <= newest
            && period.contains(&entry.at_unix_ms)
            && user.as_ref().is_none_or(|user| audit::involves(entry, user))
    };
    let limit = if request.limit == 0 { usize::MAX } else { request.limit as usize };
    Ok(entries.filter(move |entry| entry.as_ref().map_or(true, &is_wanted)).take(limit))
}
