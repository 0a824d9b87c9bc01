//! Takes a backup: the snapshot that a new node would be sent, and the record of workers' loads.
//!
//! It holds what the log's entries up to one point wrote. Those frames never change, so writes go on meanwhile, and only
//! the freeing of garbage waits. It has no part of `NODE`.

mod file;
mod restore;

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use argot_migrations::current::backup::{Piece, Summary};
use argot_migrations::current::{Revision, RevisionLoads, UserName, keys};
use bytes::Bytes;
pub use file::Backup;
pub use restore::restore;

use crate::error::{Error, Result};
use crate::loads::Loads;
use crate::offline::{self, OfflineError};
use crate::raft::{StoppedLog, now_unix_ms};
use crate::store::{Lost, Store, next_page};
use crate::view::head;

/// The bytes of the file. They end in an error if anything is lost, unless a partial backup will do.
pub fn take(
    store: Arc<Store>,
    loads: Arc<Loads>,
    taken_by: UserName,
    may_be_partial: bool,
) -> Result<impl Iterator<Item = Result<Bytes>> + Send> {
    let (held, turn) = (store.hold_history(), store.turn());
    let (next_entry, revision, base_entry) = (store.next_entry()?, head(&store.index)?, store.base_entry());
    let summary = Summary { taken_by, taken_unix_ms: now_unix_ms(), next_entry, revision, lost_objects: 0 };
    drop(turn);
    // The history passes over the objects of which the index knows nothing.
    let mut unplaced = store.named_objects(|hash| Ok(store.index.get(&keys::object(hash))?.is_none()))?;
    unplaced.retain(|hash| store.mend_object(*hash).is_none());
    let lost = Lost::new(unplaced.into());
    let mut parts = store.clone().history(0..next_entry, lost.clone())?;
    drop(held);

    let pages = std::iter::from_fn(move || next_page(&mut parts).map(|it| (!it.is_empty()).then_some(it)).transpose());
    let loads = (0..=revision.0).map(Revision).filter_map(move |revision| match loads.of(revision) {
        Ok(RevisionLoads { workers, others: 0, is_partial: false }) if workers.is_empty() => None,
        loads => Some(loads.map(|loads| Piece::Loads(revision, loads)).map_err(Error::from)),
    });
    let pages = pages.map({
        let store = store.clone();
        // A snapshot from the leader takes the place of frames that have yet to be read.
        move |page| if store.base_entry() == base_entry { page.map(Piece::Parts) } else { Err(Error::catching_up()) }
    });
    let summary = std::iter::once_with(move || conclude(&store, summary, &lost, may_be_partial));
    Ok(file::encode(pages.chain(loads).chain(summary)))
}

/// Backs up the folder of a server that is not running, and leaves it as it is. It takes all that the node has logged,
/// and gives the number of those writes that a partial backup goes without.
pub fn back_up_folder(data: &Path, may_be_partial: bool, to: &mut impl Write) -> Result<u64, OfflineError> {
    let (_shadow, folder) = offline::open(data, false)?;
    let (log, loads) = (StoppedLog::read(&folder)?, Arc::new(Loads::open(folder.loads())?));
    if !may_be_partial && log.first_index.is_none() {
        return Err(OfflineError::Damaged(log.damage.unwrap_or_default()));
    }
    let store = Arc::new(Store::open(folder, log.first_index.filter(|_| !may_be_partial))?);
    log.offer_spares(&store);
    log.replay(&store)?;
    store.index.get(&keys::cluster())?.ok_or_else(|| OfflineError::Damaged("its first writes are lost".into()))?;
    let lost_writes = log.next_index().saturating_sub(store.next_entry()?);
    for chunk in take(store, loads, UserName("an operator".into()), may_be_partial)? {
        to.write_all(&chunk?)?;
    }
    Ok(lost_writes)
}

fn conclude(store: &Store, summary: Summary, lost: &Lost, may_be_partial: bool) -> Result<Piece> {
    let lost = lost.lock();
    // Garbage may go.
    let lost = if lost.is_empty() { 0 } else { store.named_objects(|hash| Ok(lost.contains(&hash)))?.len() };
    if lost > 0 && !may_be_partial {
        return Err(Error::Damaged(format!("a backup would lack {lost} of its objects, and so needs --partial")));
    }
    Ok(Piece::Summary(Summary { lost_objects: lost as u64, ..summary }))
}
