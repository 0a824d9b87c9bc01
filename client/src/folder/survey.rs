//! Which of a folder's files have something to tell the database. Only files whose stamps have changed are read.

use std::path::Path;
use std::sync::OnceLock;

use argot_vm::ScriptPath;

use super::base::{Base, SourceHash};
use super::scan::{Found, Scan, by_key};
use super::stamp::{Clock, Look};
use super::{Folder, is_within};
use crate::files;
use crate::parallel::map_in_parallel;

pub struct Survey {
    /// New and edited files, by name.
    pub unsent: Vec<Found>,
    /// Scripts that were pulled or pushed here, and have no file now.
    pub missing: Vec<ScriptPath>,
    pub is_empty: bool,
    pub problems: Vec<String>,
    pub warnings: Vec<String>,
}

impl Folder<'_> {
    /// `part` counts from the root. New stamps are left in the record, to be saved.
    pub(super) fn survey(&mut self, part: &Path) -> Survey {
        // A stamp holds the inode, so only a file that has passed the scan's checks can fit one.
        let is_settled = |path: &str, look: Look| {
            let fits = |base: &Base| look.fits(base) && base.is_known_to(&self.own.database, base.hash);
            path.is_ascii() && self.record.tick(&path.to_ascii_lowercase(), fits)
        };
        let Scan { scripts, mut problems, warnings, .. } = self.root.scan(part, &is_settled);
        let (present, clock) = (by_key(&scripts, &mut problems), OnceLock::new());
        for found in scripts.iter().filter(|found| self.record.is_ticked(found.script.key())) {
            problems.extend(self.root.find_file(&found.script).err().map(|twins| twins.to_string()));
        }
        let unticked = self.record.take_unticked();
        let is_empty = scripts.is_empty() && unticked.len() == self.record.len();
        let unfound = unticked.into_iter().filter(|key| !present.contains_key(key)).map(str::to_owned).collect();
        let missing = self.missing(part, unfound);

        let (verdicts, mut unsent) =
            (map_in_parallel(scripts.iter().collect(), |found| self.judge(found, &clock)), Vec::new());
        for (found, (is_known, stamp)) in scripts.into_iter().zip(verdicts) {
            if stamp.is_some() {
                self.record.update(found.script.key(), |base| base.stamp = stamp);
            }
            unsent.extend((!is_known).then_some(found));
        }
        unsent.sort_by(|one, other| one.file.cmp(&other.file));
        Survey { unsent, missing, is_empty, problems, warnings }
    }

    /// Whether the database knows the file as it is, and its new stamp if it had to be read.
    fn judge(&self, found: &Found, clock: &OnceLock<Clock>) -> (bool, Option<u64>) {
        let base = self.record.get(found.script.key());
        let Some(base) = base.filter(|base| base.is_known_to(&self.own.database, base.hash)) else {
            return (false, None);
        };
        if found.look.fits(&base) {
            return (true, None);
        }
        let clock = clock.get_or_init(|| Clock::read(&self.root.folder));
        let content = files::read_script(&self.root.folder.join(&found.file)).map(SourceHash::of);
        if content.is_ok_and(|content| content == base.hash) {
            (true, clock.stamp(found.look, base.hash))
        } else {
            (false, None)
        }
    }

    fn missing(&mut self, part: &Path, unfound: Vec<String>) -> Vec<ScriptPath> {
        let scope = ScriptPath::parse(&part.to_string_lossy()).ok();
        let is_covered = |key: &str| {
            part.as_os_str().is_empty()
                || scope.as_ref().is_some_and(|scope| key != scope.key() && is_within(key, scope))
        };
        let unfound = unfound.iter().filter(|key| is_covered(key));
        let unfound = unfound.filter(|key| self.record.get(key).is_some_and(|base| base.start().is_some()));
        let mut missing: Vec<_> = unfound.filter_map(|key| ScriptPath::parse(key).ok()).collect();
        // A file that the scan passed over is not missing.
        missing.retain(|script| matches!(self.root.find_file(script), Ok(None)));
        missing.sort_by(|one, other| one.key().cmp(other.key()));
        missing
    }
}
