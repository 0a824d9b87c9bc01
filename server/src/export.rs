//! The stored rows that an auditor checks, in the order that `argot_audit` takes them.

use std::sync::Arc;

use argot_migrations::codec;
use argot_migrations::current::{Hash, ObjectVersion, Promotion, Row, Sequence, Version, keys};
use argot_proto::v1::stored_row::Table;
use argot_proto::v1::{Blob, StoredRow};

use crate::error::{Error, Result};
use crate::limits::MAX_ATTEMPTS;
use crate::store::{Index, Store};

/// Rows go out as they are stored, readable or not: judging them is the caller's job.
pub fn export(store: Arc<Store>, with_sources: bool) -> Result<impl Iterator<Item = Result<StoredRow>>> {
    let index = &store.index;
    let (newest_key, changing, sequence) = snapshot(index)?;
    let is_in_snapshot = move |row: &StoredRow| newest_key.as_ref().is_some_and(|newest| row.key >= *newest);
    let log = audit_rows(index).take_while(move |row| row.as_ref().map_or(true, &is_in_snapshot));
    let rows = (log.chain(changing.into_iter().map(Ok)))
        .chain(promotions(store.clone()))
        .chain(in_table(Table::Reviews, index.stored(&keys::reviews())));
    let versions = in_table(Table::Prod, index.stored(&keys::prod()));
    let rows = rows.chain(versions).chain(data_rows(index, sequence));
    Ok(rows.map(move |row| if with_sources { add_source(&store, row?) } else { row }))
}

/// The oldest first.
pub fn audit_rows(index: &Index) -> impl Iterator<Item = Result<StoredRow>> + use<> {
    in_table(Table::Audit, index.stored(&keys::audit()).rev())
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
