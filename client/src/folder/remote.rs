//! What the server holds at the paths that concern a folder.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use argot_proto::v1::fetch_request::Wanted;
use argot_proto::v1::{Payload, Script};
use argot_vm::ScriptPath;
use tonic::Code;

use super::Folder;
use super::base::{Base, SourceHash};
use crate::worker::{checked_path, checked_source};
use crate::{Database, Error};

/// One path of a database.
#[derive(Clone)]
pub struct Remote {
    pub script: ScriptPath,
    pub hash: SourceHash,
    /// If the database lays this over prod: what prod held when the work began.
    pub draft_base: Option<SourceHash>,
    pub in_prod: SourceHash,
    /// The revision that last changed it, or 0 for a draft.
    pub revision: u64,
}

/// By key.
pub type Remotes = BTreeMap<String, Remote>;

/// Texts by their hashes.
#[derive(Default)]
pub struct Sources(HashMap<SourceHash, String>);

/// What the caller's other databases lay over prod, by their names.
pub struct OtherDrafts(pub Vec<(String, Remotes)>);

impl Remote {
    /// A path at which there is nothing.
    pub fn vacant(script: &ScriptPath) -> Remote {
        let none = SourceHash::NONE;
        Remote { script: script.clone(), hash: none, draft_base: None, in_prod: none, revision: 0 }
    }

    pub fn by_key(listed: Vec<Script>) -> Result<Remotes, Error> {
        let read = |listed: Script| {
            let (script, hash) = (checked_path(&listed.path)?, SourceHash::read(&listed.hash));
            let draft_base = (listed.revision == 0).then(|| SourceHash::read(&listed.base));
            let in_prod = if draft_base.is_some() { SourceHash::read(&listed.prod_hash) } else { hash };
            Ok((script.key().to_owned(), Remote { script, hash, draft_base, in_prod, revision: listed.revision }))
        };
        listed.into_iter().map(read).collect()
    }

    /// What the database lays over prod here, if anything. That may be a deletion.
    pub fn draft(&self) -> Option<SourceHash> {
        self.draft_base.map(|_| self.hash)
    }

    /// If a file starts from somebody else's draft, and prod has moved since that work began: what prod held then.
    pub fn overtakes(&self, base: &Base) -> Option<SourceHash> {
        base.borrowed_over().filter(|under| self.draft_base.is_none() && *under != self.in_prod)
    }

    /// Whether this is a draft that prod has moved away from.
    pub fn is_stale(&self) -> bool {
        self.draft_base.is_some_and(|base| base != self.in_prod)
    }
}

impl Sources {
    pub fn get(&self, hash: SourceHash) -> Option<&str> {
        self.0.get(&hash).map(String::as_str)
    }

    pub fn and(mut self, others: Sources) -> Sources {
        self.0.extend(others.0);
        self
    }
}

impl OtherDrafts {
    /// The database whose draft, which is not in prod, the file was last known to hold, and that draft.
    pub fn holder(&self, key: &str, base: &Base) -> Option<(&str, &Remote)> {
        let holds = |(name, drafts): &&(String, Remotes)| {
            drafts.contains_key(key) && base.databases.get(name) == Some(&base.hash)
        };
        self.0.iter().find(holds).map(|(name, drafts)| (name.as_str(), &drafts[key]))
    }
}

impl Folder<'_> {
    /// Prod's revision, with the database's drafts and what prod has changed since the folder last caught up. The
    /// record learns which of its bases have reached the database or prod.
    pub(super) fn news(&mut self) -> Result<(u64, Remotes), Error> {
        let since = self.record.summary().map(|summary| summary.revision);
        let (revision, listed) = self.client.list_since(&self.database(), since)?;
        let remotes = Remote::by_key(listed)?;
        for (key, remote) in remotes.iter().filter(|(_, remote)| remote.hash.exists()) {
            let is_own = |base: Base| base.hash == remote.hash || base.offered.contains(&remote.hash);
            if self.record.get(key).is_some_and(is_own) && !self.is_resolving(remote) {
                self.settle(remote);
            }
        }
        Ok((revision, remotes))
    }

    /// Whether the file starts from prod's version, and is to replace a stale draft. It has news for the database then,
    /// even if it comes to equal that draft.
    pub(super) fn is_resolving(&self, remote: &Remote) -> bool {
        let base = || self.record.get(remote.script.key());
        remote.is_stale() && base().is_some_and(|base| base.has_left(&self.own.database, remote.hash))
    }

    /// Whether prod has changed this since the folder last caught up. A folder with no record cannot tell.
    pub(super) fn is_news(&self, remote: &Remote) -> bool {
        self.record.summary().is_some_and(|summary| remote.revision > summary.revision)
    }

    /// Whether prod has gained this script behind the folder's back, so that a file at its path cannot stem from it.
    pub(super) fn has_missed(&self, remote: &Remote) -> bool {
        let base = self.record.get(remote.script.key()).unwrap_or_default();
        remote.hash.exists() && self.is_news(remote) && base.start().is_none() && !base.offered.contains(&remote.hash)
    }

    /// Notes that a file's edits start from what the database holds.
    pub(super) fn settle(&mut self, remote: &Remote) {
        self.record.update(remote.script.key(), |base| {
            base.restart(remote.hash, remote.draft_base.is_none());
            base.hold(&self.own.database, remote.draft());
        });
    }

    /// Adds an entry for each of these scripts that has none.
    pub(super) fn look_up<'s>(
        &self,
        remotes: &mut Remotes,
        scripts: impl IntoIterator<Item = &'s ScriptPath>,
    ) -> Result<(), Error> {
        let unknown: Vec<_> =
            scripts.into_iter().filter(|script| !remotes.contains_key(script.key())).cloned().collect();
        remotes.extend(unknown.iter().map(|script| (script.key().to_owned(), Remote::vacant(script))));
        remotes.extend(Remote::by_key(self.client.look_up(&self.database(), &unknown)?)?);
        Ok(())
    }

    /// The scripts at or under a path, which may be none.
    pub(super) fn listed_at(&self, path: &ScriptPath) -> Result<Remotes, Error> {
        or_none(self.client.list(&self.database(), std::slice::from_ref(path), false))
    }

    /// The drafts of the databases that the bases of these scripts name, and of the default one, but for one.
    pub(super) fn other_drafts<'k>(
        &self,
        keys: impl Iterator<Item = &'k String>,
        except: Option<&str>,
    ) -> Result<OtherDrafts, Error> {
        let named = keys.filter_map(|key| self.record.get(key)).flat_map(|base| base.databases.into_keys());
        let names: BTreeSet<_> = named.chain([self.own.user.clone()]).collect();
        let others = names.into_iter().filter(|name| !name.is_empty() && self.own.owns(name) && except != Some(name));
        let fetch = |name: String| Ok((name.clone(), or_none(self.client.list(&Database::User(name), &[], true))?));
        others.map(fetch).collect::<Result<_, _>>().map(OtherDrafts)
    }

    pub(super) fn sources<'s>(
        &self,
        versions: impl IntoIterator<Item = (&'s ScriptPath, SourceHash)>,
    ) -> Result<Sources, Error> {
        let paths: HashMap<_, _> = versions.into_iter().map(|(script, hash)| (hash, script)).collect();
        let wanted = paths.into_iter().filter(|(hash, _)| hash.exists());
        let wanted: Vec<_> =
            wanted.map(|(hash, path)| Wanted { path: path.to_string(), source_hash: hash.field() }).collect();
        let mut sources = Sources::default();
        self.client.fetch(&wanted, Payload::Source, |index, fetched| {
            sources.0.insert(SourceHash::read(&fetched.source_hash), checked_source(&fetched)?);
            self.client.report("Fetching", index + 1, wanted.len());
            Ok(())
        })?;
        Ok(sources)
    }

    /// Those that the server still has of some versions that edits began from. It forgets old drafts.
    pub(super) fn bases(&self, versions: &[(&ScriptPath, SourceHash)]) -> Result<Sources, Error> {
        match self.sources(versions.iter().copied()) {
            Err(Error::Refused { code: Code::NotFound, .. }) if versions.len() == 1 => Ok(Sources::default()),
            Err(Error::Refused { code: Code::NotFound, .. }) => {
                let (first, second) = versions.split_at(versions.len() / 2);
                Ok(self.bases(first)?.and(self.bases(second)?))
            }
            sources => sources,
        }
    }
}

fn or_none(listed: Result<Vec<Script>, Error>) -> Result<Remotes, Error> {
    match listed {
        Err(Error::Refused { code: Code::NotFound, .. }) => Ok(Remotes::new()),
        listed => Remote::by_key(listed?),
    }
}
