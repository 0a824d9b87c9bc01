//! Questions that the server answers about stored scripts: their history, their links and their text.

use argot_proto::v1::{self, BlameResponse, Dependent, Diff, GrepRequest, GrepResponse, Revision};
use argot_vm::ScriptPath;

use crate::requests::{collect, spellings};
use crate::{Client, Database, Error, Target};

impl Client {
    /// The revisions that changed a script or a folder, or all of them, from the database's own back. `limit` 0 is none.
    pub fn log(&self, database: &Database, path: Option<&ScriptPath>, limit: u32) -> Result<Vec<Revision>, Error> {
        let path = path.map(ToString::to_string).unwrap_or_default();
        let request = v1::LogRequest { target: database.to_string(), path, limit };
        self.read(async |session| collect(session.scripts().log(request.clone()).await?).await)
    }

    /// What differs between two databases. Without `from`: what `to` lays over prod, against its bases.
    pub fn compare(
        &self,
        from: Option<&Database>,
        to: &Database,
        paths: &[ScriptPath],
        names_only: bool,
    ) -> Result<Vec<Diff>, Error> {
        let from = from.map(ToString::to_string).unwrap_or_default();
        let request = v1::CompareRequest { from, to: to.to_string(), paths: spellings(paths), names_only };
        self.read(async |session| collect(session.scripts().compare(request.clone()).await?).await)
    }

    pub fn blame(&self, target: &Target) -> Result<BlameResponse, Error> {
        let request = v1::BlameRequest { target: target.database.to_string(), path: target.script.to_string() };
        self.read(async |session| Ok(session.scripts().blame(request.clone()).await?.into_inner()))
    }

    /// The scripts that link those at or under `paths`, the nearest first.
    pub fn dependents(
        &self,
        database: &Database,
        paths: &[ScriptPath],
        transitive: bool,
    ) -> Result<Vec<Dependent>, Error> {
        let request = v1::DependentsRequest { target: database.to_string(), paths: spellings(paths), transitive };
        self.read(async |session| collect(session.scripts().dependents(request.clone()).await?).await)
    }

    /// Gives `take` the matches as they are found, until it gives `false`.
    pub fn grep(&self, request: GrepRequest, mut take: impl FnMut(GrepResponse) -> bool + Send) -> Result<(), Error> {
        let mut answer = self.read(async |session| Ok(session.scripts().grep(request.clone()).await?.into_inner()))?;
        // There is no second try from here on, as it would give the first matches again.
        self.block_on(async || {
            while answer.message().await?.is_some_and(&mut take) {}
            Ok(())
        })
    }
}
