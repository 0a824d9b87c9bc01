//! Stored scripts, for the tools that read code: what each offers, and its text only when that is asked for.

use std::path::PathBuf;

use argot_proto::POLICY_PATH;
use argot_proto::v1::fetch_request::Wanted;
use argot_proto::v1::read_request::Content;
use argot_proto::v1::{LinkedScript, Payload, ReadRequest, Script};
use argot_vm::{Interface, ScriptPath};

use crate::files::{self, Keeping};
use crate::worker::{checked_entry, checked_source};
use crate::{Cache, Client, Database, Error, file_name};

impl Client {
    /// The scripts at or under `paths`, or all of them. The policy is none.
    pub fn stored(&self, database: &Database, paths: &[ScriptPath]) -> Result<Vec<Script>, Error> {
        Ok(self.list(database, paths, false)?.into_iter().filter(is_script).collect())
    }

    /// The text of each, in one stream.
    pub fn sources(&self, scripts: &[Script]) -> Result<Vec<String>, Error> {
        self.fetch_all(scripts, Payload::Source, checked_source)
    }

    /// Those of these very scripts that a database has, with what they offer. Their source is not fetched.
    pub fn interfaces(&self, database: &Database, paths: &[ScriptPath]) -> Result<Vec<(Script, Interface)>, Error> {
        let scripts: Vec<_> = self.look_up(database, paths)?.into_iter().filter(is_script).collect();
        let interfaces = self.fetch_all(&scripts, Payload::Unit, checked_interface)?;
        Ok(scripts.into_iter().zip(interfaces).collect())
    }

    /// Gives `take` all that a database holds, with compressed sources, a page at a time. A failover repeats some.
    pub fn read_all(
        &self,
        database: &Database,
        mut take: impl FnMut(Vec<Script>) -> Result<(), Error> + Send,
    ) -> Result<(), Error> {
        let (target, content) = (database.to_string(), Content::Compressed.into());
        let request = ReadRequest { target, content, ..ReadRequest::default() };
        self.read(async |session| {
            let (mut pages, mut done) = (session.scripts().read(request.clone()).await?.into_inner(), 0);
            while let Some(page) = pages.message().await? {
                done += page.scripts.len();
                take(page.scripts)?;
                self.report("Fetching", done, page.total_scripts as usize);
            }
            Ok(())
        })
    }

    pub(crate) fn fetch_all<T: Send>(
        &self,
        scripts: &[Script],
        payload: Payload,
        read: impl Fn(&LinkedScript) -> Result<T, Error> + Sync,
    ) -> Result<Vec<T>, Error> {
        let wanted = scripts.iter().map(|it| Wanted { path: it.path.clone(), source_hash: it.hash.clone() });
        let mut all = Vec::with_capacity(scripts.len());
        self.fetch(&wanted.collect::<Vec<_>>(), payload, |_, fetched| read(&fetched).map(|it| all.push(it)))?;
        Ok(all)
    }
}

impl Cache {
    /// Writes a script that has no file as a read-only one, for an editor to show.
    pub fn show_source(&self, script: &ScriptPath, source: &str) -> Result<PathBuf, Error> {
        let homeless = || Error::Invalid("there is no cache folder to show scripts in; set ARGOT_CACHE".into());
        let version = blake3::hash(source.as_bytes()).to_hex();
        let folder = self.shown_folder().ok_or_else(homeless)?;
        self.claim(&folder).map_err(Error::file("write", &folder))?;
        let path = folder.join(&version[..12]).join(file_name(script.as_str()));
        if !files::read_script(&path).is_ok_and(|bytes| bytes == source.as_bytes()) {
            files::replace(&path, source.as_bytes(), Keeping::Shown)?;
        }
        Ok(path)
    }
}

pub(crate) fn checked_interface(fetched: &LinkedScript) -> Result<Interface, Error> {
    checked_entry(fetched)?.unit.interface().map_err(|damage| Error::Load(format!("{}: {damage}", fetched.path)))
}

/// A deletion has no hash.
fn is_script(script: &Script) -> bool {
    script.path != POLICY_PATH && !script.hash.is_empty()
}
