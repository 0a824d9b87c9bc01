//! Opens the index and holds it against the packs, or makes it again from them.
//!
//! A pack's frames name their keys, and hold the rows that each log entry since the base wrote. So rebuilding runs no
//! command, and gives the same state whatever release does it.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use argot_migrations::current::{Location, Row, keys};
use argot_migrations::{Folder, codec};

use super::Index;
use super::agreement::{Flaw, compare_at_rest};
use super::base::Base;
use super::history::{Written, missing_rows};
use super::packs::Packs;
use super::seal::Seal;
use crate::error::{Error, Result};

pub struct Opened {
    pub index: Index,
    pub seal: Seal,
    pub base_entry: u64,
    pub flaw: Option<Flaw>,
    /// Whether the index holds rows that the packs have lost.
    pub needs_base: bool,
}

/// Where the packs have each frame, once it is known that they can replace the index.
struct Survey {
    base_entry: u64,
    entries: BTreeMap<u64, Location>,
    objects: BTreeMap<Vec<u8>, Location>,
}

/// An index that reflects at least the entries before `first_in_log`, from where the log can take it on. Without a log
/// to rely on, it is the furthest that the files allow.
pub fn open(folder: &Folder, packs: &Packs, first_in_log: Option<u64>) -> Result<Opened> {
    let opened = |index, base_entry, flaw, needs_base| {
        Ok(Opened { index, seal: Seal::new(folder.index())?, base_entry, flaw, needs_base })
    };
    let (mut needed, last_resort) = (first_in_log.unwrap_or(0), Seal::suspended_reach(&folder.index()));
    let (mut old, mut flaw) = (None, None);
    if let Some(reach) = Seal::reach(&folder.index()) {
        Seal::suspend(&folder.index(), reach)?;
        match examine(folder, packs, needed.max(reach)) {
            Ok((index, base_entry, None)) if first_in_log.is_some() => return opened(index, base_entry, None, false),
            Ok((_, _, found @ Some(Flaw::Index(_)))) => flaw = found,
            Ok((index, _, found)) => {
                // Without a log, nothing could bring back what the index has and the packs have lost.
                needed = first_in_log.unwrap_or(index.next_entry()?);
                (old, flaw) = (Some(index), found);
            }
            Err(error) => flaw = Some(Flaw::Index(error.cause())),
        }
    }
    flaw.iter().for_each(|flaw| tracing::warn!("{flaw}"));
    // An index that has lost a frame's place looks like packs that have lost the frame, so they get the first word.
    match (Survey::of(folder, packs, needed), old, last_resort) {
        (Err(Error::Damaged(_)), Some(index), _) => opened(index, 0, flaw, true),
        (Err(lost @ Error::Damaged(_)), None, Some(reach)) => match examine(folder, packs, needed.max(reach)) {
            Ok((index, _, flaw @ Some(Flaw::History(_)))) => opened(index, 0, flaw, true),
            _ => Err(lost),
        },
        (survey, old, _) => {
            drop(old);
            let survey = survey?;
            let base_entry = survey.base_entry;
            opened(survey.rebuild(folder, packs, first_in_log)?, base_entry, flaw, false)
        }
    }
}

/// The index, which must reflect the entries before `reach`, and the base's entry.
fn examine(folder: &Folder, packs: &Packs, reach: u64) -> Result<(Index, u64, Option<Flaw>)> {
    // sled asserts much of what it reads.
    let examined = catch_unwind(AssertUnwindSafe(|| open_and_compare(folder, packs, reach)));
    examined.unwrap_or_else(|_| Err(Error::Damaged("index/ cannot be read".into())))
}

fn open_and_compare(folder: &Folder, packs: &Packs, reach: u64) -> Result<(Index, u64, Option<Flaw>)> {
    let (index, base) = (Index::open(folder.index())?, Base::open(&folder.base()));
    let base_entry = base.as_ref().map_or(0, |base| base.as_ref().map_or(0, |base| base.entry));
    // Finishes the commit that a crash cut short, if there is one.
    if let Some((key, location)) = index.last(&keys::all_rows())?
        && let Some(entry) = keys::entry_of_rows(&key)
        && index.next_entry()? <= entry
    {
        index.load(Written::read(packs, entry, &location)?.rows)?;
    }
    if index.next_entry()? < base_entry.max(reach) {
        return Err(Error::Damaged("index/ has lost its newest rows".into()));
    }
    let flaw = compare_at_rest(&index, packs, base)?;
    Ok((index, base_entry, flaw))
}

impl Survey {
    /// They must hold the entries before `needed`.
    fn of(folder: &Folder, packs: &Packs, needed: u64) -> Result<Survey> {
        let (mut entries, mut objects) = (BTreeMap::new(), BTreeMap::new());
        // Of two frames with one key, the later mends the earlier.
        for pack in packs.sizes()?.into_keys() {
            packs.scan_pack(pack, |key, location, _| {
                match keys::entry_of_rows(key) {
                    Some(entry) => entries.insert(entry, location),
                    None => objects.insert(key.to_vec(), location),
                };
                Ok(())
            })?;
        }
        let base = Base::open(&folder.base())?;
        let base_entry = base.as_ref().map_or(0, |base| base.entry);
        let end = (base_entry..).find(|entry| !entries.contains_key(entry)).unwrap_or(base_entry);
        if end < needed {
            return Err(missing_rows(end));
        }
        base.into_iter().flat_map(Base::pages).try_for_each(|page| page.map(drop))?;
        entries.retain(|entry, _| (base_entry..end).contains(entry));
        Ok(Survey { base_entry, entries, objects })
    }

    fn rebuild(self, folder: &Folder, packs: &Packs, first_in_log: Option<u64>) -> Result<Index> {
        if self.base_entry > 0 || !self.entries.is_empty() {
            tracing::warn!("rebuilding the index from the packs");
        }
        folder.clear_index()?;
        let index = Index::open(folder.index())?;
        Base::open(&folder.base())?.map_or(Ok(()), |base| base.load(&index))?;
        index
            .load(self.objects.into_iter().map(|(key, location)| Row { key, value: Some(codec::encode(&location)) }))?;
        let lacks = |hash: &_| !matches!(index.get(&keys::object(*hash)), Ok(Some(_)));
        for (entry, location) in self.entries {
            let Written { rows, objects } = Written::read(packs, entry, &location)?;
            // Power loss can keep an entry's rows and take its objects. The log, or a peer, then gives it again.
            if first_in_log.is_some_and(|first| entry >= first) && objects.iter().any(lacks) {
                break;
            }
            index.load(rows)?;
            index.put(&keys::rows(entry), &location)?;
        }
        index.sync()?;
        Ok(index)
    }
}
