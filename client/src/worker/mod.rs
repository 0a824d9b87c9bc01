//! A worker's start: one request that names what the cache holds, and an answer that holds only what differs.

mod fetch;
mod mend;

use argot_image::Linked;
use argot_proto::v1::load_response::{Head, Kind};
use argot_proto::v1::{LinkedScript, LoadRequest, LoadResponse, Payload};
use argot_vm::{BYTECODE_VERSION, COMPILER_FINGERPRINT};
use bytes::Bytes;
use tonic::Streaming;

use crate::cache::{Cached, Medium, Shelf};
use crate::parallel::map_in_parallel;
use crate::{Client, Database, Error, Program, Target};
pub(crate) use fetch::{checked_entry, checked_path, checked_source};
use mend::Served;

/// Which closure a cached program is.
#[derive(Clone, PartialEq, prost::Message)]
struct Note {
    #[prost(bytes = "bytes", tag = "1")]
    digest: Bytes,
    #[prost(uint64, tag = "2")]
    revision: u64,
}

impl Client {
    /// The program as the server has it now. This never falls back to an older copy.
    pub fn load(&self, target: &Target) -> Result<Program, Error> {
        let shelf = self.shelf(target);
        let own = shelf.open::<Note>();
        let stored_note = own.as_ref().map(|program| program.note.clone());
        let held = own.or_else(|| shelf.open_relative()).unwrap_or_default();
        let held_digest = held.note.digest.clone();
        let current = self.bring_up_to_date(target, &shelf, held)?;
        if current.note.digest == held_digest && stored_note.as_ref() != Some(&current.note) {
            shelf.publish(&current);
        }
        Ok(self.program(target, shelf, current, true))
    }

    /// The program as it was last loaded, without asking the server. [`Program::revision`] says how old that is.
    pub fn load_offline(&self, target: &Target) -> Result<Program, Error> {
        let shelf = self.shelf(target);
        // Damage that came to light in mid-run could not be mended, so it is looked for now.
        let cached = shelf.open().filter(|cached| cached.layers.check().is_ok());
        Ok(self.program(target, shelf, cached.ok_or_else(|| Error::NotCached(target.to_string()))?, false))
    }

    fn shelf(&self, target: &Target) -> Shelf {
        let families: Vec<_> =
            self.settings.servers().iter().map(|server| format!("{COMPILER_FINGERPRINT} {server}")).collect();
        // Only the token tells whose database `dev` is.
        let owner = self.settings.token.as_deref().filter(|_| target.database == Database::Own).unwrap_or_default();
        self.cache.shelf(&families, format!("{}\n{}\n{owner}", target.database, target.script.key()).as_bytes())
    }

    fn program(&self, target: &Target, shelf: Shelf, cached: Cached<Note>, online: bool) -> Program {
        let (layers, revision) = (cached.layers.clone(), cached.note.revision);
        let origin = Served::new(online.then(|| self.clone()), target.clone(), shelf, cached);
        let mut program = Program::new(Linked::new(target.script.clone(), layers, origin), Some(revision));
        program.is_from_prod = target.database == Database::Prod;
        program
    }

    fn bring_up_to_date(&self, target: &Target, shelf: &Shelf, held: Cached<Note>) -> Result<Cached<Note>, Error> {
        held.update(|held, medium| {
            let request = LoadRequest {
                target: target.database.to_string(),
                entry: target.script.to_string(),
                held_digest: held.note.digest.clone(),
                held_revision: held.note.revision,
                bytecode_version: BYTECODE_VERSION,
                compiler: COMPILER_FINGERPRINT.into(),
                payload: Payload::Unit.into(),
                host: rustix::system::uname().nodename().to_string_lossy().into(),
            };
            self.read(async |session| {
                let answer = session.loader().load(request.clone()).await?.into_inner();
                self.receive(answer, shelf, held, medium).await
            })
        })
    }

    /// Writes the answer's scripts to the cache as they arrive.
    async fn receive(
        &self,
        mut answer: Streaming<LoadResponse>,
        shelf: &Shelf,
        held: &Cached<Note>,
        medium: Medium,
    ) -> Result<Cached<Note>, Error> {
        let mut next = answer.message().await?;
        let head = next.as_mut().and_then(|first| first.head.take());
        let head: Head = head.ok_or_else(|| Error::BadAnswer("it has no head".into()))?;
        let note = Note { digest: Bytes::copy_from_slice(&head.digest), revision: head.revision };
        let mut draft = match head.kind() {
            Kind::Unchanged if note.digest == held.note.digest => return Ok(held.with_note(note)),
            Kind::Unchanged => return Err(Error::BadAnswer("it calls another program unchanged".into())),
            Kind::Delta => shelf.draft(held, medium)?,
            Kind::Full => shelf.draft(&Cached::<Note>::default(), medium)?,
        };
        let (mut received, expected) = (0, head.scripts as usize);
        self.report("Fetching", received, expected);
        while let Some(message) = next {
            let check = |script: LinkedScript| Ok((checked_path(&script.path)?, checked_entry(&script)?));
            received += message.scripts.len();
            for checked in map_in_parallel::<_, Result<_, Error>>(message.scripts, check) {
                let (path, entry) = checked?;
                draft.add(path.key(), &entry)?;
            }
            for path in &message.removed {
                draft.remove(checked_path(path)?.key());
            }
            self.report("Fetching", received, expected);
            next = answer.message().await?;
        }
        if received != expected {
            return Err(Error::BadAnswer(format!("it holds {received} scripts of {expected}")));
        }
        Ok(draft.commit(note)?)
    }
}
