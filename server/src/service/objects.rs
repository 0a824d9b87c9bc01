//! The `Objects` service.

use std::sync::Arc;

use argot_migrations::current::*;
use argot_proto::v1::find_snapshot_request::AsOf;
use argot_proto::v1::objects_server::Objects;
use argot_proto::v1::{self, ObjectAction, ObjectPage, StoredObject, list_classes_response, object_history_response};
use tonic::{Request, Response, Streaming};

use super::pages::{Replies, paged};
use super::{Reply, Service, admit};
use crate::access::Access;
use crate::data::{self, Snapshot, requests};
use crate::error::{Result, blocking};
use crate::machine::find_user;
use crate::store::Store;

type Items<T> = Box<dyn Iterator<Item = Result<T>> + Send>;

#[tonic::async_trait]
impl Objects for Service {
    type ReadObjectsStream = Replies<ObjectPage>;
    type ListChangedObjectsStream = Replies<ObjectPage>;
    type ObjectHistoryStream = Replies<v1::ObjectHistoryResponse>;

    async fn find_snapshot(&self, request: Request<v1::FindSnapshotRequest>) -> Reply<v1::Snapshot> {
        let (caller, request) = admit(request, Access::ReadProd)?;
        let layer = match &request.target[..] {
            "" if Access::WriteProdData.check(&caller).is_ok() => Layer::Prod,
            "" | "dev" if Access::KeepOverlay.check(&caller).is_err() => Layer::Prod,
            "" => Layer::Overlay(caller.name),
            target => requests::layer(target, &caller)?,
        };
        // A mistyped name must not read as an empty overlay.
        if let Layer::Overlay(owner) = &layer {
            find_user(self.index(), owner)?;
        }
        let sequence = match request.as_of {
            None => data::newest(self.index())?,
            Some(AsOf::Sequence(number)) => requests::sequence(self.index(), number)?,
            Some(AsOf::UnixMs(unix_ms)) => data::sequence_at(self.index(), unix_ms)?,
        };
        Ok(Response::new(v1::Snapshot { target: layer.to_string(), sequence: sequence.0 }))
    }

    async fn read_objects(&self, request: Request<v1::ReadObjectsRequest>) -> Reply<Self::ReadObjectsStream> {
        let (caller, request) = admit(request, Access::ReadProd)?;
        let snapshot = requests::snapshot(self.index(), request.snapshot, &caller)?;
        let queries = request.queries.into_iter().map(requests::query).collect::<Result<Vec<_>>>()?;
        let (service, store) = (self.clone(), self.store.clone());
        let versions = queries.into_iter().flat_map(move |(class, filter)| {
            service.select(snapshot.clone(), class.key, filter).unwrap_or_else(failed)
        });
        let objects = versions.map(move |version| describe(&store, version?, !request.without_fields));
        Ok(Response::new(paged(objects, |objects| ObjectPage { objects })))
    }

    async fn list_changed_objects(
        &self,
        request: Request<v1::ListChangedObjectsRequest>,
    ) -> Reply<Self::ListChangedObjectsStream> {
        let (caller, request) = admit(request, Access::ReadProd)?;
        let snapshot = requests::snapshot(self.index(), request.snapshot, &caller)?;
        let (other, store) = (requests::sequence(self.index(), request.other_sequence)?, self.store.clone());
        let objects = request.classes.into_iter().flat_map(move |class| -> Items<StoredObject> {
            let names = requests::class(&class).and_then(|class| snapshot.changes(&store.index, &class.key, other));
            let object = move |name| Ok(StoredObject { class: class.clone(), name, ..StoredObject::default() });
            names.map_or_else(failed, |names| Box::new(names.into_iter().map(object)))
        });
        Ok(Response::new(paged(objects, |objects| ObjectPage { objects })))
    }

    async fn list_classes(&self, request: Request<v1::Snapshot>) -> Reply<v1::ListClassesResponse> {
        let (caller, request) = admit(request, Access::ReadProd)?;
        let (snapshot, store) = (requests::snapshot(self.index(), Some(request), &caller)?, self.store.clone());
        let counts = self.counts.clone();
        let count = move || {
            let describe = |class: Path| {
                let data::Count { objects, in_overlay } = counts.of(&store, &snapshot, &class.key)?;
                Ok(list_classes_response::Class { name: class.spelled, objects, in_overlay })
            };
            snapshot.classes(&store.index)?.into_iter().map(describe).collect::<Result<Vec<_>>>()
        };
        let mut classes = blocking(count).await?;
        classes.retain(|class| class.objects + class.in_overlay > 0);
        Ok(Response::new(v1::ListClassesResponse { classes }))
    }

    async fn object_history(&self, request: Request<v1::ObjectHistoryRequest>) -> Reply<Self::ObjectHistoryStream> {
        let (caller, request) = admit(request, Access::ReadProd)?;
        let (snapshot, store) = (requests::snapshot(self.index(), request.snapshot, &caller)?, self.store.clone());
        let (class, name) = (requests::class(&request.class)?, requests::name(request.name)?);
        let versions = snapshot.history(self.index(), &class.key, &name).map(move |it| describe_version(&store, it?));
        Ok(Response::new(paged(versions, |versions| v1::ObjectHistoryResponse { versions })))
    }

    async fn commit_objects(
        &self,
        request: Request<Streaming<v1::CommitObjectsRequest>>,
    ) -> Reply<v1::CommitObjectsResponse> {
        let (caller, messages) = admit(request, Access::KeepOverlay)?;
        self.commit_data(caller, messages).await.map(Response::new)
    }
}

impl Service {
    fn select(&self, snapshot: Snapshot, class: String, filter: ObjectFilter) -> Result<Items<ObjectVersion>> {
        let store = self.store.clone();
        let (names, filter) = match filter {
            ObjectFilter::All => {
                let mut listing = snapshot.list(&store.index, &class);
                return Ok(Box::new(std::iter::from_fn(move || listing.next(&store.index).transpose())));
            }
            ObjectFilter::Names(names) => (names.into_iter().collect(), None),
            ObjectFilter::Field(filter) => (self.indexes.candidates(&store, &snapshot, &class, &filter)?, Some(filter)),
        };
        let get = move |name: String| match (snapshot.get(&store.index, &class, &name)?, &filter) {
            (Some(version), Some(filter)) => {
                Ok(data::matches(&data::fields(&store, version.write.state.clone())?, filter)?.then_some(version))
            }
            (version, _) => Ok(version),
        };
        Ok(Box::new(names.into_iter().filter_map(move |name| get(name).transpose())))
    }
}

fn failed<T: Send + 'static>(error: crate::Error) -> Items<T> {
    Box::new(std::iter::once(Err(error)))
}

fn describe(store: &Store, version: ObjectVersion, with_fields: bool) -> Result<StoredObject> {
    let ObjectVersion { layer, sequence, write: ObjectWrite { class, name, state } } = version;
    let fields = if with_fields { data::fields(store, state)? } else { Default::default() };
    Ok(StoredObject { class: class.spelled, name, sequence: sequence.0, in_overlay: layer != Layer::Prod, fields })
}

fn describe_version(store: &Arc<Store>, version: ObjectVersion) -> Result<object_history_response::Version> {
    let commit = store.index.require(&keys::data_commit(version.sequence))?;
    let action = match version.write.state {
        ObjectState::Inline(_) | ObjectState::Packed(_) => ObjectAction::Save,
        ObjectState::Deleted => ObjectAction::Delete,
        ObjectState::Reverted => ObjectAction::Revert,
    };
    Ok(object_history_response::Version {
        object: Some(describe(store, version, true)?),
        action: action.into(),
        user: commit.user.0,
        at_unix_ms: commit.at_unix_ms,
        script: commit.summary.script.map(|script| script.to_string()).unwrap_or_default(),
    })
}
