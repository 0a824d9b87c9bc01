//! The `Scripts` service.

use std::collections::BTreeMap;

use argot_migrations::current::{Promotion, keys};
use argot_proto::v1::push_response::{Outcome as PushOutcome, Rejected, Stored};
use argot_proto::v1::read_request::Content;
use argot_proto::v1::scripts_server::Scripts;
use argot_proto::v1::{self, Blob};
use tonic::{Request, Response, Streaming};

use super::pages::{Replies, each, paged};
use super::{Reply, Service, admit, hash_bytes, readable_target};
use crate::access::Access;
use crate::error::{Error, Result, blocking};
use crate::machine::Outcome;
use crate::names::{self, Target};
use crate::store::{Index, Store};
use crate::upload::Upload;
use crate::view::{Entry, Provenance, View, head};

#[tonic::async_trait]
impl Scripts for Service {
    type ReadStream = Replies<v1::ReadResponse>;
    type LogStream = Replies<v1::Revision>;

    async fn push(&self, request: Request<Streaming<v1::PushRequest>>) -> Reply<v1::PushResponse> {
        let (caller, mut messages) = admit(request, Access::Contribute)?;
        let cut_short = || Error::BadInput("the push ended before its last message, so nothing was stored".into());
        let mut message = messages.message().await?.ok_or_else(cut_short)?;
        let database = names::database(caller.name, &message.database)?;
        let mut upload = Upload::new(self.units.clone(), database.clone());
        loop {
            upload.add(&self.cluster, message.files).await?;
            if message.last {
                break;
            }
            message = messages.message().await?.ok_or_else(cut_short)?;
        }
        let outcome = match upload.finish(&self.cluster).await? {
            Ok(Outcome::Pushed { changed, conflicts }) => {
                PushOutcome::Stored(Stored { database: database.to_string(), changed, conflicts })
            }
            Ok(outcome) => return Err(outcome.unexpected().into()),
            Err(problems) => PushOutcome::Rejected(Rejected { problems }),
        };
        Ok(Response::new(v1::PushResponse { outcome: Some(outcome) }))
    }

    async fn read(&self, request: Request<v1::ReadRequest>) -> Reply<Self::ReadStream> {
        let (caller, request) = admit(request, Access::ReadProd)?;
        let target = readable_target(&request.target, &caller)?;
        let (selection, content) = (names::selection(&request.paths)?, request.content());
        let store = self.store.clone();
        let read = move || {
            View::read(&store.index, &target, |view| {
                list(&store.index, &target, view, &selection, request.changes_only)
            })
        };
        let (view, entries) = blocking(read).await?;
        let (store, revision, total_scripts) = (self.store.clone(), view.revision.0, entries.len() as u64);
        let scripts = entries.into_values().map(move |entry| describe_script(&store, entry, content));
        Ok(Response::new(paged(scripts, move |scripts| v1::ReadResponse { revision, total_scripts, scripts })))
    }

    async fn log(&self, request: Request<v1::LogRequest>) -> Reply<Self::LogStream> {
        let (_, request) = admit(request, Access::ReadProd)?;
        let promotions: Box<dyn Iterator<Item = _> + Send> = if request.path.is_empty() {
            Box::new(self.index().scan(&keys::promotions()))
        } else {
            let (store, path) = (self.store.clone(), names::path(&request.path)?);
            let history = keys::prod().name(&path.key);
            let mut versions =
                self.index().scan_from(&history, &keys::version(&path.key, head(self.index())?)).peekable();
            versions.peek().ok_or_else(|| Target::Prod.lacks(&path.spelled))?;
            Box::new(versions.map(move |version| store.index.require(&keys::promotion(version?.revision))))
        };
        let (store, limit) = (self.store.clone(), if request.limit == 0 { usize::MAX } else { request.limit as usize });
        Ok(Response::new(each(
            promotions.take(limit).map(move |promotion| describe_revision(&store.index, promotion?)),
        )))
    }
}

fn list(
    index: &Index,
    target: &Target,
    view: &View,
    selection: &[String],
    changes_only: bool,
) -> Result<BTreeMap<String, Entry>> {
    if selection.is_empty() {
        return view.list(index, None, changes_only);
    }
    let mut entries = BTreeMap::new();
    for key in selection {
        let found = view.list(index, Some(key), changes_only)?;
        if found.is_empty() {
            return Err(target.lacks(key));
        }
        entries.extend(found);
    }
    Ok(entries)
}

fn describe_script(store: &Store, entry: Entry, wanted: Content) -> Result<v1::Script> {
    let hash = entry.content.map(|content| content.hash);
    let (revision, base) = match entry.provenance {
        Provenance::Prod(revision) => (revision.0, None),
        Provenance::Layer { base } => (0, base),
    };
    Ok(v1::Script {
        path: entry.path.spelled,
        hash: hash_bytes(hash),
        size_bytes: entry.content.map_or(0, |content| content.size_bytes),
        revision,
        base: hash_bytes(base),
        source: match (hash, wanted) {
            (Some(hash), Content::Plain) => Some(Blob::plain(store.object(hash)?)),
            (Some(hash), Content::Compressed) => Some(store.blob(hash)?),
            _ => None,
        },
    })
}

fn describe_revision(index: &Index, promotion: Promotion) -> Result<v1::Revision> {
    let review = index.require(&keys::review(promotion.review))?;
    Ok(v1::Revision {
        number: promotion.revision.0,
        review: review.id.0,
        title: review.title,
        author: review.database.owner.0,
        approvers: promotion.approvers.into_iter().map(|name| name.0).collect(),
        promoter: promotion.promoter.0,
        promoted_unix_ms: promotion.at_unix_ms,
        changes: review.changes,
    })
}
