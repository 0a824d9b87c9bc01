//! The requests that read the audit log, and the record of a revision.

use argot_proto::v1::{self, AuditEntry, ListAuditRequest, RevisionDetails, StoredRow};

use crate::requests::collect;
use crate::{Client, Error};

impl Client {
    /// Newest first.
    pub fn audit_log(&self, filter: &ListAuditRequest) -> Result<Vec<AuditEntry>, Error> {
        let pages = self.read(async |session| collect(session.audit().list_audit(filter.clone()).await?).await)?;
        Ok(pages.into_iter().flat_map(|page| page.entries).collect())
    }

    /// Gives `take` the stored history, row by row. A failover starts again, with a new reader from `start`.
    pub fn export_audit<T: Send>(
        &self,
        with_sources: bool,
        start: impl Fn() -> T + Sync,
        take: fn(&mut T, &StoredRow),
    ) -> Result<T, Error> {
        self.read(async |session| {
            let mut pages = session.audit().export_audit(v1::ExportAuditRequest { with_sources }).await?.into_inner();
            let mut reader = start();
            while let Some(page) = pages.message().await? {
                page.rows.iter().for_each(|row| take(&mut reader, row));
            }
            Ok(reader)
        })
    }

    /// Of this revision, or else of the newest.
    pub fn revision(&self, number: Option<u64>) -> Result<RevisionDetails, Error> {
        let request = v1::ShowRevisionRequest { number };
        self.read(async |session| Ok(session.audit().show_revision(request).await?.into_inner()))
    }
}
