//! Checks all that a node stores, says what is damaged, and mends what it can.
//!
//! The checks here are the same for a node that runs and for one that does not.

mod running;
mod stopped;
mod touches;

use std::collections::HashSet;

use argot_audit::Chain;
use argot_migrations::current::keys::{self, Key};
use argot_migrations::current::{Hash, RevisionLoads};
use argot_proto::v1::{Damage, FsckResponse};
pub use running::{check_running, keep_scrubbing};
pub use stopped::check_folder;

use crate::error::Result;
use crate::export::audit_rows;
use crate::limits::MAX_LISTED_DAMAGE;
use crate::loads::Loads;
use crate::metrics::counters::{DAMAGE_MENDED, DAMAGE_UNMENDED};
use crate::store::{Flaw, Store};

const MEND: &str = "run this again with --mend";

const FIND_A_COPY: &str = "stop the server and run `argot fsck --data DIR --mend --from BACKUP`, push a copy of the \
    script under any new name, or start another node that has it";

struct Check<'a> {
    mends: bool,
    /// Called between small steps of work. It may sleep, or end the check.
    rest: &'a dyn Fn() -> Result<()>,
    report: FsckResponse,
}

impl Check<'_> {
    /// `supply` mends as many of some objects as it can.
    fn objects(&mut self, store: &Store, supply: impl FnOnce(&HashSet<Hash>) -> Result<()>) -> Result<()> {
        let is_placed = |hash| Ok(store.index.get(&keys::object(hash))?.is_some());
        let mut bad = store.named_objects(|hash| (self.rest)().and(is_placed(hash)).map(|is_placed| !is_placed))?;
        for hash in store.object_hashes() {
            let hash = (self.rest)().and(hash)?;
            self.report.objects += 1;
            bad.extend((!store.has_sound_object(hash)?).then_some(hash));
        }
        if bad.is_empty() {
            return Ok(());
        }
        let (named, mut touched) = (store.named_objects(|hash| Ok(bad.contains(&hash)))?, touches::of(store, &bad)?);
        let mut found = Vec::new();
        for &hash in &bad {
            let description = match store.index.get(&keys::object(hash))? {
                Some(at) => format!("object {hash} is altered, in packs/{:08}.pack at byte {}", at.pack, at.offset),
                None if named.contains(&hash) => format!("object {hash} is missing"),
                // It has been collected meanwhile.
                None => continue,
            };
            found.push((touched.remove(&hash).unwrap_or_default(), description, hash));
        }
        found.sort_by(|one, other| (&one.0, &one.1).cmp(&(&other.0, &other.1)));
        if self.mends {
            supply(&bad)?;
        }
        for (touches, description, hash) in found {
            if self.mends && !named.contains(&hash) {
                store.forget_if_damaged(&keys::object(hash))?;
            }
            let is_mended = store.has_sound_object(hash)? || !(named.contains(&hash) || is_placed(hash)?);
            let remedy = if self.mends { FIND_A_COPY } else { "run this again with --mend, which looks for a copy" };
            self.add(Damage { part: "object".into(), description, touches, is_mended, remedy: remedy.into() });
        }
        Ok(())
    }

    /// A unit that the index does not have is compiled again when it is needed.
    fn units(&mut self, store: &Store) -> Result<()> {
        for key in store.index.keys(&keys::units()) {
            let key = Key::of_frame(&(self.rest)().and(key)?);
            self.report.units += 1;
            if store.read(&key)?.is_none()
                && let Some(at) = store.index.get(&key)?
            {
                let description = format!("a unit is altered, in packs/{:08}.pack at byte {}", at.pack, at.offset);
                self.mendable("unit", description, || store.forget_if_damaged(&key))?;
            }
        }
        Ok(())
    }

    fn loads(&mut self, loads: &Loads) -> Result<()> {
        loads.damaged().into_iter().try_for_each(|revision| {
            let description = format!("loads/{0} is altered, so who had loaded revision {0} is lost", revision.0);
            self.mendable("loads", description, || Ok(loads.merge(revision, &RevisionLoads::default())?))
        })
    }

    /// To hold the rest against the log takes memory for all of history, which is left to `argot audit verify`.
    fn audit(&mut self, store: &Store) -> Result<()> {
        let remedy = "no disk does this: keep a copy of the folder, and compare it with another node or a backup";
        let mut chain = Chain::default();
        for row in audit_rows(&store.index) {
            if let Ok((_, Some(fault))) | Err(fault) = chain.take(&(self.rest)().and(row)?) {
                self.lasting("audit", fault, remedy);
            }
        }
        self.report.audit_entries = chain.newest.map_or(0, |anchor| anchor.number);
        Ok(())
    }

    fn mendable(&mut self, part: &str, description: String, mend: impl FnOnce() -> Result<()>) -> Result<()> {
        if self.mends {
            mend()?;
        }
        self.add(Damage {
            part: part.into(),
            description,
            is_mended: self.mends,
            remedy: MEND.into(),
            touches: vec![],
        });
        Ok(())
    }

    fn lasting(&mut self, part: &str, description: String, remedy: &str) {
        self.add(Damage { part: part.into(), description, remedy: remedy.into(), ..Damage::default() });
    }

    fn add(&mut self, mut damage: Damage) {
        if damage.is_mended {
            damage.remedy.clear();
        }
        (if damage.is_mended { &DAMAGE_MENDED } else { &DAMAGE_UNMENDED }).add();
        *(if damage.is_mended { &mut self.report.mended } else { &mut self.report.unmended }) += 1;
        if self.report.damage.len() < MAX_LISTED_DAMAGE {
            self.report.damage.push(damage);
        }
    }
}

fn part_of(flaw: &Flaw) -> &'static str {
    match flaw {
        Flaw::Index(_) => "index",
        Flaw::History(_) => "history",
    }
}
