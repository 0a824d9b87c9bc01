//! The two sides of each change that a folder and the caller's database hold.

use argot_proto::v1::Change;
use argot_vm::ScriptPath;

use super::remote::Remote;
use super::status::Comparison;
use super::{Folder, is_selected};
use crate::Error;

/// Where the changes to show begin.
#[derive(Clone, Copy, PartialEq)]
pub enum Since {
    /// All work, pushed or not, from the version of prod that it began with.
    Prod,
    /// Only what is not pushed.
    Push,
}

pub struct Difference {
    pub change: Change,
    /// Each is empty if there is no script.
    pub old: String,
    pub new: String,
}

impl Folder<'_> {
    /// The changes at or under `paths`, or all of them.
    pub fn diff(&mut self, paths: &[ScriptPath], since: Since) -> Result<Vec<Difference>, Error> {
        let comparison = self.compare()?;
        self.save_findings(comparison.revision);
        self.check_known(paths, &comparison)?;
        let Comparison { remotes, unpushed, .. } = &comparison;
        let selected = || remotes.iter().filter(|(key, _)| is_selected(key, paths));
        let start = |key, remote: &Remote| {
            // A file that is unedited and yet unpushed came from another database.
            unpushed.get(key).and_then(|file| file.start.filter(|start| ![file.content, remote.hash].contains(start)))
        };
        let starts = selected().filter_map(|(key, remote)| Some((&remote.script, start(key, remote)?)));
        let (bases, mut sides) = (self.bases(&Vec::from_iter(starts))?, Vec::new());
        for (key, remote) in selected() {
            let (file, draft_base) = (unpushed.get(key), remote.draft_base.filter(|_| since == Since::Prod));
            let start = start(key, remote).filter(|start| !start.exists() || bases.get(*start).is_some());
            let old = start.or(draft_base).unwrap_or(remote.hash);
            let new = file.map_or(remote.hash, |file| file.content);
            sides.extend((old != new).then_some((&remote.script, old, new, file.is_some())));
        }
        let stored = sides
            .iter()
            .flat_map(|&(script, old, new, is_file)| [Some((script, old)), (!is_file).then_some((script, new))]);
        let sources = self.sources(stored.flatten().filter(|(_, hash)| bases.get(*hash).is_none()))?.and(bases);
        let mut differences = Vec::new();
        for (script, old, new, is_file) in sides {
            let change = Change { path: script.to_string(), base: old.field(), hash: new.field() };
            let [old, mut new] = [old, new].map(|hash| sources.get(hash).unwrap_or_default().to_owned());
            if is_file {
                new = self.slot(script).and_then(|slot| self.text(&slot))?.unwrap_or_default();
            }
            differences.push(Difference { change, old, new });
        }
        Ok(differences)
    }

    /// Refuses a path that means nothing on either side, so that a slip is not taken for "no changes".
    pub(super) fn check_known(&self, paths: &[ScriptPath], comparison: &Comparison) -> Result<(), Error> {
        for path in paths.chunks(1) {
            let mut keys = comparison.remotes.keys().map(String::as_str).chain(self.record.keys());
            if !keys.any(|key| is_selected(key, path)) {
                self.client.list(&self.database(), path, false)?;
            }
        }
        Ok(())
    }
}
