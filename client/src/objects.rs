//! The requests about stored objects, and the [`ObjectStore`] through which a VM makes them.

use std::cell::{Cell, OnceCell};
use std::time::Duration;

use argot_proto::v1::commit_objects_request::{Read, Script, Write};
use argot_proto::v1::find_snapshot_request::AsOf;
use argot_proto::v1::object_query::{Field, Filter, Names};
use argot_proto::v1::{self, CommitObjectsRequest, ObjectAction, ObjectPage, ObjectQuery, Snapshot, StoredObject};
use argot_proto::v1::{list_classes_response::Class, object_history_response::Version};
use argot_vm::stored::{self, Found, MAX_COMMIT_BYTES, MAX_COMMIT_OBJECTS, Moment, Objects, Query, StoreError};
use prost::Message;
use tonic::{Code, Response, Streaming};

use crate::limits::{MAX_READ_OBJECTS_BYTES, OBJECT_BATCH_BYTES, OBJECT_BATCH_NAMES};
use crate::requests::collect;
use crate::{Client, Error, Program, Settings};

/// The objects that one run reads and writes. It asks nothing of the server until the script does.
pub struct ObjectStore {
    client: OnceCell<Client>,
    /// Read before the script runs, which could otherwise write a login that sends the token to a server of its own.
    settings: Result<Settings, String>,
    script: Option<Script>,
    /// Whose data it is, as the server first answered.
    target: OnceCell<String>,
    staleness: Duration,
    on_diversion: Cell<Option<fn(&str)>>,
}

impl Client {
    /// `target` is `prod`, `dev` or `dev/USER`. If it is empty, it is prod for the data role and `dev` for others.
    pub fn snapshot(&self, target: &str, moment: Moment) -> Result<Snapshot, Error> {
        let as_of = match moment {
            Moment::Newest => None,
            Moment::Sequence(number) => Some(AsOf::Sequence(number)),
            Moment::UnixMs(unix_ms) => Some(AsOf::UnixMs(unix_ms)),
        };
        let request = v1::FindSnapshotRequest { target: target.into(), as_of };
        self.read(async |session| Ok(session.objects().find_snapshot(request.clone()).await?.into_inner()))
    }

    pub fn classes(&self, snapshot: &Snapshot) -> Result<Vec<Class>, Error> {
        self.read(async |session| Ok(session.objects().list_classes(snapshot.clone()).await?.into_inner().classes))
    }

    pub fn objects(
        &self,
        snapshot: &Snapshot,
        queries: &[Query],
        with_fields: bool,
    ) -> Result<Vec<StoredObject>, Error> {
        let mut found = Vec::new();
        for queries in batches(queries.iter().flat_map(messages_of)) {
            let request =
                v1::ReadObjectsRequest { snapshot: Some(snapshot.clone()), queries, without_fields: !with_fields };
            found.append(
                &mut self.read(async |session| join(session.objects().read_objects(request.clone()).await?).await)?,
            );
        }
        Ok(found)
    }

    /// Newest first.
    pub fn object_history(&self, snapshot: &Snapshot, class: &str, name: &str) -> Result<Vec<Version>, Error> {
        let request =
            v1::ObjectHistoryRequest { snapshot: Some(snapshot.clone()), class: class.into(), name: name.into() };
        let pages =
            self.read(async |session| collect(session.objects().object_history(request.clone()).await?).await)?;
        Ok(pages.into_iter().flat_map(|page| page.versions).collect())
    }

    /// Sends a commit of any size, in parts.
    pub fn commit_objects(&self, mut commit: CommitObjectsRequest) -> Result<v1::CommitObjectsResponse, Error> {
        if commit.writes.len() > MAX_COMMIT_OBJECTS || commit.encoded_len() > MAX_COMMIT_BYTES {
            return Err(Error::Refused { code: Code::ResourceExhausted, message: stored::commit_too_large() });
        }
        let (reads, writes) = (batches(std::mem::take(&mut commit.reads)), batches(std::mem::take(&mut commit.writes)));
        let mut messages = vec![commit];
        messages.extend(reads.into_iter().map(|reads| CommitObjectsRequest { reads, ..Default::default() }));
        messages.extend(writes.into_iter().map(|writes| CommitObjectsRequest { writes, ..Default::default() }));
        messages.last_mut().expect("there is a first").is_last = true;
        self.write(async |session| {
            Ok(session.objects().commit_objects(tokio_stream::iter(messages.clone())).await?.into_inner())
        })
    }
}

impl ObjectStore {
    /// For a run of `program`. Without a client it uses the [command's settings](Client::from_environment).
    ///
    /// A program from `prod` writes prod's data if the token has the data role. Any other writes the user's overlay,
    /// which a worker lacks.
    pub fn new(client: Option<Client>, program: &Program) -> ObjectStore {
        let revision = program.revision().filter(|_| program.is_from_prod);
        let script = revision.map(|revision| Script { revision, path: program.entry().to_string() });
        ObjectStore { script, ..ObjectStore::without_program(client) }
    }

    /// For code that is typed at a prompt. It writes the user's overlay.
    pub fn without_program(client: Option<Client>) -> ObjectStore {
        ObjectStore {
            client: client.map(OnceCell::from).unwrap_or_default(),
            settings: Settings::load().map_err(|error| error.to_string()),
            script: None,
            target: OnceCell::new(),
            staleness: Duration::ZERO,
            on_diversion: Cell::new(None),
        }
    }

    /// See [`Client::with_staleness`]. It applies to a client that is made from the settings.
    pub fn with_staleness(self, staleness: Duration) -> ObjectStore {
        ObjectStore { staleness, ..self }
    }

    /// Has `warn` told, once, of the overlay that a program from prod writes for lack of the data role.
    pub fn on_diversion(self, warn: fn(&str)) -> ObjectStore {
        ObjectStore { on_diversion: Cell::new(Some(warn)), ..self }
    }

    fn client(&self) -> Result<&Client, Error> {
        match self.client.get() {
            Some(client) => Ok(client),
            None => Client::new(self.settings.clone().map_err(Error::Invalid)?)
                .map(|client| self.client.get_or_init(|| client.with_staleness(self.staleness))),
        }
    }

    fn at(&self, sequence: u64) -> Result<Snapshot, StoreError> {
        if self.target.get().is_none() {
            self.sequence(Moment::Newest)?;
        }
        Ok(Snapshot { target: self.target.get().cloned().unwrap_or_default(), sequence })
    }
}

impl Objects for ObjectStore {
    fn sequence(&self, moment: Moment) -> Result<u64, StoreError> {
        let found = self.client()?.snapshot(if self.script.is_some() { "" } else { "dev" }, moment)?;
        self.target.get_or_init(|| found.target);
        Ok(found.sequence)
    }

    fn read(&self, sequence: u64, queries: &[Query]) -> Result<Vec<Found>, StoreError> {
        Ok(self.client()?.objects(&self.at(sequence)?, queries, true)?.into_iter().map(found).collect())
    }

    fn changed(&self, [sequence, other_sequence]: [u64; 2], classes: &[&str]) -> Result<Vec<Found>, StoreError> {
        let (snapshot, classes) = (Some(self.at(sequence)?), classes.iter().map(ToString::to_string).collect());
        let request = v1::ListChangedObjectsRequest { snapshot, other_sequence, classes };
        let client = self.client()?;
        let changed =
            client.read(async |session| join(session.objects().list_changed_objects(request.clone()).await?).await);
        Ok(changed?.into_iter().map(found).collect())
    }

    fn history(&self, sequence: u64, class: &str, name: &str) -> Result<Vec<stored::Version>, StoreError> {
        let convert = |version: Version| {
            let (is_saved, object) = (version.action() == ObjectAction::Save, version.object.unwrap_or_default());
            let json = is_saved.then_some(object.fields);
            stored::Version { sequence: object.sequence, unix_ms: version.at_unix_ms, user: version.user, json }
        };
        Ok(self.client()?.object_history(&self.at(sequence)?, class, name)?.into_iter().map(convert).collect())
    }

    fn commit(&self, reads: &[stored::Read], writes: &[stored::Write]) -> Result<u64, StoreError> {
        let reads = reads.iter().flat_map(|read| {
            messages_of(&read.query).into_iter().map(|query| Read { query: Some(query), sequence: read.sequence })
        });
        let writes = writes.iter().cloned().map(|stored::Write { class, name, json }| {
            let action = if json.is_some() { ObjectAction::Save } else { ObjectAction::Delete };
            Write { class, name, action: action.into(), fields: json.unwrap_or_default() }
        });
        let (target, script, reads, writes) =
            (self.at(0)?.target, self.script.clone(), reads.collect(), writes.collect());
        let commit = CommitObjectsRequest { target, script, reads, writes, ..Default::default() };
        let committed = self.client()?.commit_objects(commit)?;
        if let Some(target) = self.target.get().filter(|target| self.script.is_some() && *target != "prod") {
            self.on_diversion.take().inspect(|warn| warn(target));
        }
        Ok(committed.sequence)
    }
}

impl From<Error> for StoreError {
    fn from(error: Error) -> StoreError {
        match error {
            Error::Refused { code: Code::Aborted, message } => StoreError::Conflict(message),
            error => StoreError::Failed(error.to_string()),
        }
    }
}

fn found(object: StoredObject) -> Found {
    Found { class: object.class, name: object.name, json: object.fields }
}

/// A long list of names becomes several queries.
fn messages_of(query: &Query) -> Vec<ObjectQuery> {
    let with = |filter| ObjectQuery { class: query.class.clone(), filter };
    match &query.filter {
        stored::Filter::All => vec![with(None)],
        stored::Filter::Names(names) => {
            let part = |names: &[String]| with(Some(Filter::Names(Names { names: names.to_vec() })));
            names.chunks(OBJECT_BATCH_NAMES).map(part).collect()
        }
        stored::Filter::Field { name, value, or_missing } => {
            vec![with(Some(Filter::Field(Field {
                name: name.clone(),
                value: value.to_string(),
                or_missing: *or_missing,
            })))]
        }
    }
}

fn batches<T: Message>(items: impl IntoIterator<Item = T>) -> Vec<Vec<T>> {
    argot_proto::batches(items, OBJECT_BATCH_BYTES, T::encoded_len)
}

async fn join(response: Response<Streaming<ObjectPage>>) -> Result<Vec<StoredObject>, Error> {
    let (mut pages, mut objects, mut size_bytes) = (response.into_inner(), Vec::new(), 0);
    while let Some(mut page) = pages.message().await? {
        size_bytes += page.encoded_len();
        if size_bytes > MAX_READ_OBJECTS_BYTES {
            let limit = MAX_READ_OBJECTS_BYTES >> 20;
            let message = format!("one read gives at most {limit} MiB of objects; find them by a field, in parts");
            return Err(Error::Refused { code: Code::ResourceExhausted, message });
        }
        objects.append(&mut page.objects);
    }
    Ok(objects)
}
