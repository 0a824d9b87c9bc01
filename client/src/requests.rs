//! The requests that involve no folder and no cache: the cluster, and reading a database.

use std::time::Duration;

use argot_proto::v1::read_request::Content;
use argot_proto::v1::{self, Script};
use argot_vm::ScriptPath;
use tonic::{Code, Response, Streaming};

use crate::limits::LOOKUP_BATCH_PATHS;
use crate::{Client, Database, Error, Target};

impl Client {
    /// The cluster's nodes, as the first that answers sees them.
    pub fn nodes(&self) -> Result<Vec<v1::Node>, Error> {
        self.read(async |session| Ok(session.cluster().list_nodes(v1::ListNodesRequest {}).await?.into_inner().nodes))
    }

    /// By its id or its address.
    pub fn remove_node(&self, node: &str) -> Result<v1::Node, Error> {
        let request = v1::RemoveNodeRequest { node: node.into() };
        self.write(async |session| Ok(session.cluster().remove_node(request.clone()).await?.into_inner()))
    }

    /// Has the cluster collect its garbage now. Drafts that were replaced within `keep`, or 14 days, stay.
    pub fn collect_garbage(&self, keep: Option<Duration>) -> Result<v1::CollectResponse, Error> {
        let request = v1::CollectRequest { keep_seconds: keep.map(|keep| keep.as_secs()) };
        self.write(async |session| Ok(session.cluster().collect(request).await?.into_inner()))
    }

    /// The scripts at or under `paths`, or all of them, without their sources. With `changes_only`, just those that the
    /// database lays over prod.
    pub fn list(&self, database: &Database, paths: &[ScriptPath], changes_only: bool) -> Result<Vec<Script>, Error> {
        self.list_with_revision(database, paths, changes_only).map(|(_, scripts)| scripts)
    }

    pub(crate) fn list_with_revision(
        &self,
        database: &Database,
        paths: &[ScriptPath],
        changes_only: bool,
    ) -> Result<(u64, Vec<Script>), Error> {
        let (target, paths, content) = (database.to_string(), spellings(paths), Content::None.into());
        let request = v1::ReadRequest { target, paths, content, changes_only };
        self.read(async |session| collect(session.scripts().read(request.clone()).await?).await).map(join_pages)
    }

    /// What a database lays over prod, and what prod has changed since a revision, if one is given.
    pub(crate) fn list_since(&self, database: &Database, since: Option<u64>) -> Result<(u64, Vec<Script>), Error> {
        let Some(revision) = since else { return self.list_with_revision(database, &[], true) };
        let request = v1::ReadSinceRequest { target: database.to_string(), revision };
        self.read(async |session| collect(session.scripts().read_since(request.clone()).await?).await).map(join_pages)
    }

    /// Those of these very scripts that a database has, or deletes.
    pub(crate) fn look_up(&self, database: &Database, scripts: &[ScriptPath]) -> Result<Vec<Script>, Error> {
        let mut pages = Vec::new();
        for batch in scripts.chunks(LOOKUP_BATCH_PATHS) {
            let request = v1::LookUpRequest { target: database.to_string(), paths: spellings(batch) };
            pages.extend(self.read(async |session| collect(session.scripts().look_up(request.clone()).await?).await)?);
        }
        Ok(join_pages(pages).1)
    }

    /// One user's databases, or everybody's.
    pub fn databases(&self, owner: Option<&str>) -> Result<Vec<v1::UserDatabase>, Error> {
        let request = v1::ListDatabasesRequest { owner: owner.unwrap_or_default().into() };
        self.read(async |session| collect(session.scripts().list_databases(request.clone()).await?).await)
    }

    /// Ends one of the caller's named databases, and gives how many changes it held.
    pub fn drop_database(&self, name: &str, discard_changes: bool) -> Result<u32, Error> {
        let request = v1::DropDatabaseRequest { name: name.into(), discard_changes };
        self.write(async |session| Ok(session.scripts().drop_database(request.clone()).await?.into_inner().discarded))
    }

    /// A script's source, byte for byte as it was pushed.
    pub fn source(&self, target: &Target) -> Result<String, Error> {
        let listed = self.list(&target.database, std::slice::from_ref(&target.script), false)?;
        let is_wanted = |script: &Script| ScriptPath::parse(&script.path).is_ok_and(|path| path == target.script);
        let script = listed.into_iter().find(is_wanted).ok_or_else(|| Error::Refused {
            code: Code::NotFound,
            message: format!("{target} is a folder; `argot ls {target}` lists its scripts"),
        })?;
        self.fetch_source(&script.path, &script.hash)
    }
}

/// The revision of a listing, and its scripts.
fn join_pages(pages: Vec<v1::ReadResponse>) -> (u64, Vec<Script>) {
    (pages.first().map_or(0, |page| page.revision), pages.into_iter().flat_map(|page| page.scripts).collect())
}

pub(crate) fn spellings(paths: &[ScriptPath]) -> Vec<String> {
    paths.iter().map(ScriptPath::to_string).collect()
}

pub(crate) async fn collect<T>(response: Response<Streaming<T>>) -> Result<Vec<T>, Error> {
    let (mut stream, mut messages) = (response.into_inner(), Vec::new());
    while let Some(message) = stream.message().await? {
        messages.push(message);
    }
    Ok(messages)
}
