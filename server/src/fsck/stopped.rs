//! Checks the folder of a server that is not running.
//!
//! It opens the store as a start would, which mends the index or the base. Unless it is to mend, it does so on a shadow.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use argot_migrations::Folder;
use argot_migrations::current::backup::Piece;
use argot_migrations::current::peers::Part;
use argot_migrations::current::{Hash, keys};
use argot_proto::v1::FsckResponse;

use super::{Check, part_of};
use crate::backup::Backup;
use crate::error::{Error, Result};
use crate::loads::Loads;
use crate::offline::{self, OfflineError};
use crate::raft::{StoppedLog, stored_node};
use crate::store::{Store, is_object};

const START_ANEW: &str = "if other nodes run, move this folder away and start the node with --join. If not, save what is \
    left with `argot backup FILE --data DIR --partial`, and restore that or a later backup";

/// Lost objects are taken from the log, and else from `backup`.
pub fn check_folder(data: &Path, mends: bool, backup: Option<&Path>) -> Result<FsckResponse, OfflineError> {
    backup.map(Backup::check).transpose()?;
    let (_shadow, folder) = offline::open(data, mends)?;
    let mut check = Check { mends, rest: &|| Ok(()), report: FsckResponse::default() };
    check.stopped(folder, backup)?;
    Ok(check.report)
}

impl Check<'_> {
    fn stopped(&mut self, folder: Folder, backup: Option<&Path>) -> Result<()> {
        self.loads(&Loads::open(folder.loads())?)?;
        let log = StoppedLog::read(&folder)?;
        let Some(store) = self.open_store(folder, &log)? else { return Ok(()) };
        // Like the store, it is mended by being read.
        match stored_node(&store) {
            Ok((node, was_whole)) => {
                self.report.node = node;
                if !was_whole {
                    self.mendable("node", "NODE is missing or altered".into(), || Ok(()))?;
                }
            }
            Err(error) => self.lasting("node", error.cause(), START_ANEW),
        }
        self.log(&log, &store)?;
        log.offer_spares(&store);
        self.objects(&store, |bad| supply(&store, bad, backup))?;
        self.units(&store)?;
        self.audit(&store)?;
        store.sync()
    }

    fn open_store(&mut self, folder: Folder, log: &StoppedLog) -> Result<Option<Arc<Store>>> {
        let store = match Store::open(folder, log.first_index) {
            Err(Error::Damaged(damage)) => {
                log.damage.iter().for_each(|damage| self.lasting("log", damage.clone(), START_ANEW));
                self.lasting("history", damage, START_ANEW);
                return Ok(None);
            }
            store => Arc::new(store?),
        };
        if let Some(flaw) = &store.mended_at_start {
            self.mendable(part_of(flaw), flaw.to_string(), || Ok(()))?;
        }
        Ok(Some(store))
    }

    /// It can do without what the store holds.
    fn log(&mut self, log: &StoppedLog, store: &Arc<Store>) -> Result<()> {
        match (log.damage.clone(), log.torn_at) {
            (Some(damage), _) if log.can_be_mended(store, self.report.node)? => {
                self.mendable("log", damage, || log.mend(store))?
            }
            (Some(damage), _) => self.lasting("log", damage, START_ANEW),
            (None, _) if let Err(error) = log.check_age(store) => self.lasting("log", error.cause(), START_ANEW),
            (None, Some(offset)) => {
                let description =
                    format!("commands.log is torn or altered after its last whole frame, at byte {offset}");
                self.mendable("log", description, || StoppedLog::drop_torn_end(&store.folder))?;
            }
            (None, None) => {}
        }
        Ok(())
    }
}

fn supply(store: &Store, bad: &HashSet<Hash>, backup: Option<&Path>) -> Result<()> {
    let lost: HashSet<_> = bad.iter().filter(|hash| store.mend_object(**hash).is_none()).collect();
    let Some(backup) = backup.filter(|_| !lost.is_empty()) else { return Ok(()) };
    let take = |part| match part {
        Part::Object(hash, zstd) if lost.contains(&hash) && is_object(hash, zstd.clone().into()) => {
            store.write(&keys::object(hash), &zstd)
        }
        _ => Ok(()),
    };
    let visit = |piece| if let Piece::Parts(parts) = piece { parts.into_iter().try_for_each(take) } else { Ok(()) };
    Backup::read(backup, visit).map(drop).map_err(|error| Error::BadInput(error.to_string()))
}
