//! The `Audit` service.

use std::cmp::Reverse;
use std::sync::Arc;

use argot_migrations::codec;
use argot_migrations::current::{
    AuditEntry, Hash, ObjectVersion, Promotion, ReviewId, Revision, Row, Sequence, Version, keys,
};
use argot_proto::v1::audit_server::Audit;
use argot_proto::v1::stored_row::Table;
use argot_proto::v1::{self, Blob, StoredRow};
use tonic::{Request, Response};

use super::pages::{Replies, paged};
use super::{Reply, Service, admit};
use crate::access::Access;
use crate::error::{Error, Result, blocking};
use crate::limits::MAX_ATTEMPTS;
use crate::machine::{Refusal, find_review};
use crate::store::{Index, Store};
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
            rollback: rollback.map(|it| v1::Rollback { to_revision: it.to.0, reason: it.reason.unwrap_or_default() }),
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
        index.get(&keys::user(user))?.ok_or_else(|| Refusal::NoSuchUser(user.clone()))?;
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

/// Rows go out as they are stored, readable or not: judging them is the caller's job.
pub fn export(store: Arc<Store>, with_sources: bool) -> Result<impl Iterator<Item = Result<StoredRow>>> {
    let index = &store.index;
    let (newest_key, changing, sequence) = snapshot(index)?;
    let is_in_snapshot = move |row: &Row| newest_key.as_ref().is_some_and(|newest| row.key >= *newest);
    let log = index.stored(&keys::audit()).rev().take_while(move |row| row.as_ref().map_or(true, &is_in_snapshot));
    let rows = (in_table(Table::Audit, log).chain(changing.into_iter().map(Ok)))
        .chain(promotions(store.clone()))
        .chain(in_table(Table::Reviews, index.stored(&keys::reviews())));
    let versions = in_table(Table::Prod, index.stored(&keys::prod()));
    let rows = rows.chain(versions).chain(data_rows(index, sequence));
    Ok(rows.map(move |row| if with_sources { add_source(&store, row?) } else { row }))
}

/// The commits and versions of objects, but for those made since the export began.
fn data_rows(index: &Index, newest: Sequence) -> impl Iterator<Item = Result<StoredRow>> + use<> {
    let rows = in_table(Table::DataCommits, index.stored(&keys::data_commits()))
        .chain(in_table(Table::Objects, index.stored(&keys::object_versions())));
    rows.filter(move |row| row.as_ref().map_or(true, |row| keys::sequence_of(&row.key) <= Some(newest)))
}

/// The key of the newest audit entry, and the rows that change in place as they were then. Each such change has an entry.
fn snapshot(index: &Index) -> Result<(Option<Vec<u8>>, Vec<StoredRow>, Sequence)> {
    let newest_key = || Ok::<_, Error>(index.stored(&keys::audit()).next().transpose()?.map(|row| row.key));
    for _ in 0..MAX_ATTEMPTS {
        let before = newest_key()?;
        let head = in_table(Table::Head, index.stored(&keys::head()));
        let rows = head.chain(in_table(Table::Users, index.stored(&keys::users()))).collect::<Result<_>>()?;
        let last_commit = index.keys(&keys::data_commits()).next().transpose()?;
        if newest_key()? == before {
            return Ok((before, rows, last_commit.and_then(|key| keys::sequence_of(&key)).unwrap_or_default()));
        }
    }
    Err(Error::Overtaken)
}

/// Each is followed by its changes.
fn promotions(store: Arc<Store>) -> impl Iterator<Item = Result<StoredRow>> {
    in_table(Table::Promotions, store.index.stored(&keys::promotions())).flat_map(move |row| {
        let promotion = row.as_ref().ok().and_then(|row| codec::decode::<Promotion>(&row.value).ok());
        let changes = promotion.map(|promotion| store.index.stored(&keys::frozen(promotion.review, promotion.version)));
        std::iter::once(row).chain(in_table(Table::Frozen, changes.into_iter().flatten()))
    })
}

fn in_table(table: Table, rows: impl Iterator<Item = Result<Row>>) -> impl Iterator<Item = Result<StoredRow>> {
    rows.map(move |row| {
        let Row { key, value } = row?;
        Ok(StoredRow { table: table.into(), key: key.into(), value: value.unwrap_or_default().into(), source: None })
    })
}

fn add_source(store: &Store, row: StoredRow) -> Result<StoredRow> {
    let Some(hash) = source_of(&row) else { return Ok(row) };
    Ok(StoredRow { source: store.read_or_mend(hash)?.map(Blob::zstd), ..row })
}

fn source_of(row: &StoredRow) -> Option<Hash> {
    match row.table() {
        Table::Prod => codec::decode::<Version>(&row.value).ok()?.hash(),
        Table::Objects => codec::decode::<ObjectVersion>(&row.value).ok()?.packed(),
        _ => None,
    }
}
