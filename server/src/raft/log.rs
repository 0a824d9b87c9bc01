//! openraft's log storage. The entries since the last cut are few, so they are read from memory; the file is read only
//! at start.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::io;
use std::ops::RangeBounds;
use std::path::PathBuf;
use std::sync::Arc;

use argot_migrations::codec;
use argot_migrations::current::{Command, LogRecord, keys, peers};
use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::type_config::alias::{EntryOf, LogIdOf, VoteOf};
use openraft::{EntryPayload, LogIdOptionExt, LogState, RaftLogReader};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::log_file::{LogFile, Mode};
use super::{Types, records};
use crate::error::{Error, Result};
use crate::limits::REPLICATED_BYTES;
use crate::store::Store;

#[derive(Clone)]
pub(super) struct Log {
    contents: Arc<Mutex<Contents>>,
    file: Arc<LogFile>,
}

#[derive(Default)]
pub(super) struct Contents {
    pub vote: Option<VoteOf<Types>>,
    pub cut: Option<LogIdOf<Types>>,
    pub entries: BTreeMap<u64, EntryOf<Types>>,
}

impl Log {
    pub fn open(path: PathBuf) -> Result<Log> {
        let (file, records) = LogFile::open(path)?;
        Ok(Log { contents: Arc::new(Mutex::new(Contents::of(records)?)), file: Arc::new(file) })
    }

    pub fn commands(&self) -> Vec<Arc<Command>> {
        self.contents.lock().commands()
    }

    /// The index of the first entry that has not been cut.
    pub fn first_index(&self) -> u64 {
        self.contents.lock().cut.next_index()
    }

    pub fn check_age(&self, store: &Store) -> Result<()> {
        self.contents.lock().check_age(store)
    }

    pub fn size_bytes(&self) -> u64 {
        self.file.size_bytes()
    }

    /// Drops the log of a deposed leader, if a crash cut short the snapshot that replaced it.
    pub async fn agree_with(&self, applied: LogIdOf<Types>) -> io::Result<()> {
        let last = self.contents.lock().entries.range(..=applied.index).next_back().map(|(_, entry)| entry.log_id);
        if last.is_none_or(|last| last == applied) {
            return Ok(());
        }
        self.rewrite(|contents| (contents.cut, contents.entries) = (Some(applied), BTreeMap::new())).await
    }

    pub fn check(&self) -> Result<()> {
        self.file.check()
    }

    /// Drops entries, and replaces the file with what is left. That is queued under the lock, ahead of any later entry.
    pub fn rewrite(&self, change: impl FnOnce(&mut Contents)) -> impl Future<Output = io::Result<()>> {
        let mut contents = self.contents.lock();
        change(&mut contents);
        self.write(Mode::Replace, contents.records())
    }

    fn write(&self, mode: Mode, records: Vec<LogRecord>) -> impl Future<Output = io::Result<()>> + use<> {
        let (done, written) = oneshot::channel();
        self.file.write(mode, records, move |result| drop(done.send(result)));
        async { written.await.map_err(io::Error::other)? }
    }
}

impl Contents {
    pub fn of(records: Vec<LogRecord>) -> Result<Contents> {
        let mut contents = Contents::default();
        records.into_iter().try_for_each(|record| contents.replay(record)).map(|()| contents)
    }

    pub fn check_age(&self, store: &Store) -> Result<()> {
        if self.vote.map(|vote| vote.leader_id.term) < store.index.get(&keys::applied())?.map(|applied| applied.term) {
            return Err(Error::Damaged("commands.log is missing, or older than the rest of the folder".into()));
        }
        Ok(())
    }

    pub fn records(&self) -> Vec<LogRecord> {
        let cut = self.cut.iter().map(|id| LogRecord::Cut(records::position(id)));
        self.vote.iter().map(records::of_vote).chain(cut).chain(self.entries.values().map(records::of_entry)).collect()
    }

    pub fn commands(&self) -> Vec<Arc<Command>> {
        let command = |entry: &EntryOf<Types>| match &entry.payload {
            EntryPayload::Normal(proposal) => Some(proposal.command.clone()),
            _ => None,
        };
        self.entries.values().filter_map(command).collect()
    }

    fn replay(&mut self, record: LogRecord) -> Result<()> {
        match record {
            LogRecord::Vote { term, node, committed } => {
                self.vote = Some(records::vote(peers::Vote { term, node, committed }));
            }
            LogRecord::Cut(position) => self.cut = Some(records::log_id(position)),
            record => {
                let entry = records::entry(record)?;
                self.entries.insert(entry.log_id.index, entry);
            }
        }
        Ok(())
    }
}

impl RaftLogReader<Types> for Log {
    async fn try_get_log_entries<R: RangeBounds<u64> + Clone + Debug + Send>(
        &mut self,
        range: R,
    ) -> io::Result<Vec<EntryOf<Types>>> {
        Ok(self.contents.lock().entries.range(range).map(|(_, entry)| entry.clone()).collect())
    }

    /// openraft bounds what it sends to a follower by count alone.
    async fn limited_get_log_entries(&mut self, start: u64, end: u64) -> io::Result<Vec<EntryOf<Types>>> {
        let mut size_bytes = 0;
        let has_room = |entry: &&EntryOf<Types>| {
            let had_room = size_bytes < REPLICATED_BYTES;
            if let EntryPayload::Normal(proposal) = &entry.payload {
                size_bytes += codec::size_bytes(&proposal.command);
            }
            had_room
        };
        let contents = self.contents.lock();
        Ok(contents
            .entries
            .range(start..end.max(start))
            .map(|(_, entry)| entry)
            .take_while(has_room)
            .cloned()
            .collect())
    }

    async fn read_vote(&mut self) -> io::Result<Option<VoteOf<Types>>> {
        Ok(self.contents.lock().vote)
    }
}

impl RaftLogStorage<Types> for Log {
    type LogReader = Log;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let contents = self.contents.lock();
        let last = contents.entries.values().next_back().map(|entry| entry.log_id);
        Ok(LogState { last_purged_log_id: contents.cut, last_log_id: last.or(contents.cut) })
    }

    async fn get_log_reader(&mut self) -> Log {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &VoteOf<Types>) -> io::Result<()> {
        self.contents.lock().vote = Some(*vote);
        self.write(Mode::Append, vec![records::of_vote(vote)]).await
    }

    async fn append<I>(&mut self, entries: I, flushed: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = EntryOf<Types>> + Send,
        I::IntoIter: Send,
    {
        let entries: Vec<_> = entries.into_iter().collect();
        let records = entries.iter().map(records::of_entry).collect();
        self.contents.lock().entries.extend(entries.into_iter().map(|entry| (entry.log_id.index, entry)));
        self.file.write(Mode::Append, records, move |result| flushed.io_completed(result));
        Ok(())
    }

    async fn truncate_after(&mut self, last: Option<LogIdOf<Types>>) -> io::Result<()> {
        self.rewrite(|contents| contents.entries.retain(|index, _| *index < last.next_index())).await
    }

    async fn purge(&mut self, last: LogIdOf<Types>) -> io::Result<()> {
        self.rewrite(|contents| {
            contents.cut = Some(last);
            contents.entries.retain(|index, _| *index > last.index);
        })
        .await
    }
}

#[cfg(test)]
mod tests {
    use argot_migrations::Folder;
    use openraft::StorageError;
    use openraft::testing::log::{StoreBuilder, Suite};
    use tempfile::TempDir;

    use super::super::{Applier, recover};
    use super::*;

    struct Builder;

    impl StoreBuilder<Types, Log, Applier, TempDir> for Builder {
        async fn build(&self) -> Result<(TempDir, Log, Applier), StorageError<Types>> {
            let folder = tempfile::tempdir().unwrap();
            let (_, log, store) = recover(Folder::open(folder.path()).unwrap()).unwrap();
            Ok((folder, log, Applier::new(store).unwrap()))
        }
    }

    #[tokio::test]
    async fn the_whole_storage_suite_passes() {
        Suite::test_all(Builder).await.unwrap();
    }

    /// The cases that write the log are also checked to leave a file that holds what memory does.
    macro_rules! storage_suite {
        ($($case:ident)*) => {$(
            #[tokio::test]
            async fn $case() {
                let (folder, log, applier) = Builder.build().await.unwrap();
                Suite::<Types, Log, Applier, Builder, TempDir>::$case(log.clone(), applier).await.unwrap();
                assert_eq!(describe(&Log::open(folder.path().join("commands.log")).unwrap()), describe(&log));
            }
        )*};
    }

    fn describe(log: &Log) -> String {
        let contents = log.contents.lock();
        format!("{:?}", (contents.vote, contents.cut, &contents.entries))
    }

    storage_suite! {
        last_membership_in_log_multi_step get_initial_state_last_log_lt_sm save_vote purge_logs_upto_5
        purge_logs_upto_20 delete_logs_after_5 delete_logs_after_none append_to_log
    }
}
