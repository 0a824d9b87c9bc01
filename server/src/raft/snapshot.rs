//! Snapshots in transit. The sender reads its history a page at a time, from where the receiver's ends. The receiver
//! keeps the pages in a nameless file until the last has come, so neither holds more than a page in memory.

use std::fs::File;
use std::io::{self, Read, Seek, Write};

use argot_migrations::codec;
use argot_migrations::current::peers::{Part, SnapshotPage};
use argot_proto::peers::Record;
use futures_util::{Stream, stream};
use openraft::type_config::alias::{SnapshotMetaOf, SnapshotOf, VoteOf};
use openraft::{Snapshot, SnapshotMeta, StoredMembership};
use tonic::{Status, Streaming};

use super::network::wrap;
use super::{Types, records};
use crate::error::{Error, Result, blocking};
use crate::store::{Parts, next_page};

/// Gives at least the parts that a store lacks whose next entry is this one.
pub(super) type History = Box<dyn FnOnce(u64) -> Result<Parts> + Send>;

pub(super) fn end(vote: &VoteOf<Types>, meta: &SnapshotMetaOf<Types>) -> Result<SnapshotPage> {
    let positions = meta.last_log_id.zip(*meta.last_membership.log_id());
    let (last, members_at) = positions.ok_or_else(|| Error::Bug("a snapshot is empty".into()))?;
    let members = (records::position(&members_at), records::members(meta.last_membership.membership()));
    Ok(SnapshotPage::End { vote: records::wire_vote(vote), last: records::position(&last), members })
}

/// If a part cannot be read, the stream stops short of its end, and the receiver drops it.
pub(super) fn pages(parts: Parts, end: SnapshotPage) -> impl Stream<Item = Record> + Send {
    stream::unfold(Some((parts, end)), |rest| async move {
        let (mut parts, end) = rest?;
        let read = blocking(move || Ok((next_page(&mut parts)?, parts))).await;
        let (page, parts) = read.inspect_err(|error| tracing::error!("cannot send a snapshot: {error}")).ok()?;
        Some(if page.is_empty() { (wrap(&end), None) } else { (wrap(&SnapshotPage::Parts(page)), Some((parts, end))) })
    })
}

pub(super) async fn receive(
    mut pages: Streaming<Record>,
    mut file: File,
) -> Result<(VoteOf<Types>, SnapshotOf<Types, History>), Status> {
    let mut sizes = Vec::new();
    while let Some(Record { encoded }) = pages.message().await? {
        if let SnapshotPage::End { vote, last, members: (at, members) } =
            codec::decode(&encoded).map_err(Error::from)?
        {
            file.rewind()?;
            let last_membership = StoredMembership::new(Some(records::log_id(at)), records::membership(members)?);
            let meta = SnapshotMeta { last_log_id: Some(records::log_id(last)), last_membership };
            let parts =
                sizes.into_iter().flat_map(move |size| read_page(&mut file, size).unwrap_or_else(|it| vec![Err(it)]));
            return Ok((records::vote(vote), Snapshot { meta, snapshot: Box::new(|_| Ok(Box::new(parts))) }));
        }
        sizes.push(encoded.len());
        file = blocking(move || Ok(file.write_all(&encoded).map(|()| file)?)).await?;
    }
    Err(io::Error::from(io::ErrorKind::UnexpectedEof).into())
}

fn read_page(file: &mut File, size_bytes: usize) -> Result<Vec<Result<Part>>> {
    let mut encoded = vec![0; size_bytes];
    file.read_exact(&mut encoded)?;
    Ok(match codec::decode(&encoded)? {
        SnapshotPage::Parts(parts) => parts.into_iter().map(Ok).collect(),
        SnapshotPage::End { .. } => Vec::new(),
    })
}
