//! Frees the disk that garbage takes, while the store is in use.
//!
//! A `Collect` command says when, and from which entry on all is kept; each node then works by itself. It writes a new
//! base, drops from the index the objects that neither the base nor a kept entry names, and moves what is left of the
//! packs that are much emptier for that. What a crash or a stop leaves undone waits for the next collection.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::sync::Arc;

use argot_migrations::current::keys::{self, Key};
use argot_migrations::current::{Collection, Hash, Location, Row};
use argot_vm::COMPILER_FINGERPRINT;
use tokio::sync::RwLockWriteGuard;

use super::Store;
use super::base::NewBase;
use crate::chore::{Chore, Stop};
use crate::error::Result;
use crate::limits::{
    COLLECT_POLL_INTERVAL, COLLECT_RETRY_INTERVAL, MIN_LIVE_PERCENT, SMALL_PACK_BYTES, SWEPT_AT_ONCE, TEND_INTERVAL,
};

/// The objects that must stay.
struct Live {
    objects: HashSet<Hash>,
    /// The first entry whose objects have not been added.
    next_entry: u64,
}

impl Store {
    pub fn keep_collecting(self: Arc<Self>) -> io::Result<Chore> {
        Chore::start("collector", move |stop| match self.collect(stop) {
            Err(error) if !stop.is_due() => {
                tracing::error!("cannot collect garbage: {error}");
                COLLECT_RETRY_INTERVAL
            }
            _ => COLLECT_POLL_INTERVAL,
        })
    }

    /// Carries out the last `Collect` command, unless that has been done.
    pub fn collect(&self, stop: &Stop) -> Result<()> {
        let _alone = self.collecting.lock();
        let old_base = self.base_entry();
        if self.index.get(&keys::last_collection())?.is_none_or(|last| last.entry < old_base) {
            return Ok(());
        }
        let (collection, base, objects) = self.write_base(stop)?;
        let (kept_from, unshared) = (collection.map_or(0, |last| last.kept_from), self.unshare_history(stop)?);
        if self.base_entry() != old_base {
            // A snapshot has brought another.
            return Ok(());
        }
        self.replace_base(base)?;
        self.sweep(Live { objects, next_entry: kept_from }, stop)?;
        self.drop_entries_before(kept_from)?;
        drop(unshared);
        self.compact(stop)
    }

    /// Writes the base anew from the index, after which no earlier write's frame is needed.
    pub fn renew_base(&self, stop: &Stop) -> Result<()> {
        let (_alone, old_base) = (self.collecting.lock(), self.base_entry());
        let (_, base, _) = self.write_base(stop)?;
        let _unshared = self.unshare_history(stop)?;
        if self.base_entry() == old_base {
            self.replace_base(base)?;
        }
        self.drop_entries_before(self.base_entry())
    }

    pub fn packs_bytes(&self) -> Result<u64> {
        Ok(self.packs.sizes()?.values().sum())
    }

    /// It does not queue, as new snapshots would then wait behind it for as long as a backup takes.
    fn unshare_history(&self, stop: &Stop) -> Result<RwLockWriteGuard<'_, ()>> {
        loop {
            stop.check()?;
            match self.history_readers.try_write() {
                Ok(unshared) => return Ok(unshared),
                Err(_) => std::thread::sleep(TEND_INTERVAL),
            }
        }
    }

    /// Also gives the last collection of that state, and the objects that it names.
    fn write_base(&self, stop: &Stop) -> Result<(Option<Collection>, NewBase, HashSet<Hash>)> {
        let turn = self.turn();
        let (collection, entry) = (self.index.get(&keys::last_collection())?, self.next_entry()?);
        let mut frozen = self.index.freeze();
        drop(turn);
        let (mut base, mut objects) =
            (NewBase::create(self.folder.base().with_extension("own"), entry)?, HashSet::new());
        while let Some(rows) = frozen.next_page()? {
            stop.check()?;
            for row in &rows {
                objects.extend(keys::object_named_by(row)?);
            }
            base.add_rows(&rows)?;
        }
        Ok((collection, base, objects))
    }

    fn sweep(&self, mut live: Live, stop: &Stop) -> Result<()> {
        let compiler = keys::units_of(COMPILER_FINGERPRINT);
        let is_live = |live: &Live, key: &[u8]| {
            let is_usable = key.starts_with(keys::objects().as_bytes()) || key.starts_with(compiler.as_bytes());
            is_usable && keys::hash_at_end(key).is_some_and(|hash| live.objects.contains(&hash))
        };
        let mut all = self.index.keys(&keys::objects()).chain(self.index.keys(&keys::units())).peekable();
        while all.peek().is_some() {
            stop.check()?;
            let mut keys = all.by_ref().take(SWEPT_AT_ONCE).collect::<Result<Vec<_>>>()?;
            // Once before the turn, so that writers wait for few entries to be read.
            self.add_arrivals(&mut live)?;
            let _turn = self.turn();
            self.add_arrivals(&mut live)?;
            keys.retain(|key| !is_live(&live, key));
            self.index.load(keys.into_iter().map(|key| Row { key, value: None }))?;
        }
        Ok(())
    }

    fn add_arrivals(&self, live: &mut Live) -> Result<()> {
        for entry in self.entries_within(live.next_entry..u64::MAX) {
            let entry = entry?;
            live.objects.extend(self.written(entry)?.objects);
            live.next_entry = entry + 1;
        }
        Ok(())
    }

    /// A pack at a time, so it needs little more disk than there is in use.
    fn compact(&self, stop: &Stop) -> Result<()> {
        // In a turn, so that the index knows of all that the closed packs hold.
        let open_pack = (self.turn(), self.packs.close_tail()?).1;
        let (mut live_bytes, tables) = (BTreeMap::new(), [keys::objects(), keys::units(), keys::all_rows()]);
        for location in tables.iter().flat_map(|table| self.index.scan(table)) {
            let Location { pack, frame_bytes, .. } = location?;
            *live_bytes.entry(pack).or_insert(0) += u64::from(frame_bytes);
        }
        for (&pack, &size_bytes) in self.packs.sizes()?.range(..open_pack) {
            stop.check()?;
            if size_bytes < SMALL_PACK_BYTES
                || 100 * live_bytes.get(&pack).unwrap_or(&0) < MIN_LIVE_PERCENT * size_bytes
            {
                self.packs
                    .scan_pack(pack, |key, location, bytes| self.carry_over(&Key::of_frame(key), location, bytes))?;
                self.sync()?;
                self.packs.remove(pack)?;
            }
        }
        Ok(())
    }

    fn carry_over(&self, key: &Key<Location>, old: Location, bytes: &[u8]) -> Result<()> {
        if self.index.get(key)? == Some(old) {
            self.index.replace(key, &old, Some(&self.packs.append(key.as_bytes(), bytes)?))?;
        }
        Ok(())
    }
}
