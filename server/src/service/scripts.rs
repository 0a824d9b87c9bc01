//! The `Scripts` service.

use std::collections::BTreeMap;

use argot_migrations::current::{Action, Outcome, Pushed, Revision, User};
use argot_proto::v1::child::Kind;
use argot_proto::v1::push_response::{Outcome as PushOutcome, Rejected, Stored};
use argot_proto::v1::read_request::Content;
use argot_proto::v1::scripts_server::Scripts;
use argot_proto::v1::{self, Blob};
use futures_util::{StreamExt, TryStreamExt, stream};
use tonic::{Request, Response, Streaming};

use super::pages::{Replies, each, paged};
use super::review_reads::{describe_change, name_change};
use super::{Reply, Service, admit, hash_bytes, readable_target};
use crate::access::Access;
use crate::browse::{self, Child};
use crate::error::{Error, Result, blocking};
use crate::grep::Search;
use crate::machine::unexpected;
use crate::names::{self, Target};
use crate::store::{Index, Store};
use crate::upload::Upload;
use crate::versions::Compared;
use crate::view::{Entry, Provenance, View, prod_version};
use crate::{blame, databases, dependents, history};

#[tonic::async_trait]
impl Scripts for Service {
    type ReadStream = Replies<v1::ReadResponse>;
    type ReadSinceStream = Replies<v1::ReadResponse>;
    type LookUpStream = Replies<v1::ReadResponse>;
    type LogStream = Replies<v1::Revision>;
    type CompareStream = Replies<v1::Diff>;
    type DependentsStream = Replies<v1::Dependent>;
    type BrowseStream = Replies<v1::Child>;
    type GrepStream = Replies<v1::GrepResponse>;
    type ListDatabasesStream = Replies<v1::UserDatabase>;

    async fn push(&self, request: Request<Streaming<v1::PushRequest>>) -> Reply<v1::PushResponse> {
        let (caller, mut messages) = admit(request, Access::Contribute)?;
        let cut_short = || Error::BadInput("the push ended before its last message, so nothing was stored".into());
        let mut message = messages.message().await?.ok_or_else(cut_short)?;
        let database = names::database(caller.name, &message.database)?;
        let mut upload = Upload::new(self.units.clone(), database.clone(), message.spare_unseen_drafts);
        loop {
            upload.add(&self.cluster, message.files).await?;
            if message.last {
                break;
            }
            message = messages.message().await?.ok_or_else(cut_short)?;
        }
        let outcome = match upload.finish(&self.cluster).await? {
            Ok(Outcome::Pushed(Pushed { revision: Revision(revision), changed, conflicts, unbased })) => {
                PushOutcome::Stored(Stored { database: database.to_string(), changed, conflicts, unbased, revision })
            }
            Ok(outcome) => return Err(unexpected(outcome).into()),
            Err(problems) => PushOutcome::Rejected(Rejected { problems }),
        };
        Ok(Response::new(v1::PushResponse { outcome: Some(outcome) }))
    }

    async fn read(&self, request: Request<v1::ReadRequest>) -> Reply<Self::ReadStream> {
        let (caller, request) = admit(request, Access::ReadProd)?;
        let (selection, content) = (names::selection(&request.paths)?, request.content());
        if let ([key], false) = (&selection[..], request.changes_only)
            && let Some(only) = self.read_single(&readable_target(&request.target, &caller)?, key, content)?
        {
            return Ok(Response::new(stream::iter([Ok(only)]).boxed()));
        }
        let read = self.read_view(&caller, &request.target, move |service, target, view| {
            list(service.index(), target, view, &selection, request.changes_only)
        });
        Ok(self.describe_scripts(read.await?, content))
    }

    async fn read_since(&self, request: Request<v1::ReadSinceRequest>) -> Reply<Self::ReadSinceStream> {
        let (caller, request) = admit(request, Access::ReadProd)?;
        let read = self.read_view(&caller, &request.target, move |service, _, view| {
            // A server that was restored from a copy may be behind a folder.
            let since = Some(Revision(request.revision)).filter(|since| *since <= view.revision);
            browse::entries_since(service.index(), view, since.unwrap_or_default())
        });
        Ok(self.describe_scripts(read.await?, Content::None))
    }

    async fn look_up(&self, request: Request<v1::LookUpRequest>) -> Reply<Self::LookUpStream> {
        let (caller, request) = admit(request, Access::ReadProd)?;
        let keys = names::selection(&request.paths)?;
        let read = self.read_view(&caller, &request.target, move |service, _, view| {
            let entries = keys.iter().filter_map(|key| browse::entry(service.index(), view, key).transpose());
            entries.map(|entry| entry.map(|entry| (entry.path.key.clone(), entry))).collect()
        });
        Ok(self.describe_scripts(read.await?, Content::None))
    }

    async fn log(&self, request: Request<v1::LogRequest>) -> Reply<Self::LogStream> {
        let (caller, request) = admit(request, Access::ReadProd)?;
        let target = if request.target.is_empty() { Target::Prod } else { readable_target(&request.target, &caller)? };
        let path = (!request.path.is_empty()).then(|| names::path(&request.path)).transpose()?;
        let promotions = history::promotions(&self.store, path.as_ref(), View::of(self.index(), &target)?.revision)?;
        let (store, limit) = (self.store.clone(), if request.limit == 0 { usize::MAX } else { request.limit as usize });
        Ok(Response::new(each(
            promotions.take(limit).map(move |promotion| history::describe(&store.index, promotion?)),
        )))
    }

    async fn compare(&self, request: Request<v1::CompareRequest>) -> Reply<Self::CompareStream> {
        let (caller, request) = admit(request, Access::ReadProd)?;
        let from = (!request.from.is_empty()).then(|| readable_target(&request.from, &caller)).transpose()?;
        let (selection, is_base) = (names::selection(&request.paths)?, [from.is_none(), false]);
        let read = self.read_view(&caller, &request.to, move |service, _, to| {
            let index = service.index();
            match &from {
                Some(from) => Ok(View::read(index, from, |from| history::compare(index, from, to))?.1),
                None => to.changes().iter().flat_map(|changes| index.scan(changes)).collect(),
            }
        });
        let changes = read.await?.1.into_iter();
        let changes =
            changes.filter(move |change| selection.is_empty() || names::selects(&selection, &change.path.key));
        let store = self.store.clone();
        Ok(Response::new(each(changes.map(move |change| match Compared::from(change) {
            change if request.names_only => Ok(v1::Diff { change: Some(name_change(change)), hunks: String::new() }),
            change => describe_change(&store, Compared { is_base, ..change }),
        }))))
    }

    async fn blame(&self, request: Request<v1::BlameRequest>) -> Reply<v1::BlameResponse> {
        let (caller, request) = admit(request, Access::ReadProd)?;
        let path = names::path(&request.path)?;
        let read = self.read_view(&caller, &request.target, move |service, target, view| {
            blame::blame(&service.store, view, &path)?.ok_or_else(|| target.lacks(&path.spelled))
        });
        Ok(Response::new(read.await?.1))
    }

    async fn dependents(&self, request: Request<v1::DependentsRequest>) -> Reply<Self::DependentsStream> {
        let (caller, request) = admit(request, Access::ReadProd)?;
        let (selection, max_distance) =
            (names::selection(&request.paths)?, if request.transitive { u32::MAX } else { 1 });
        let read = self.read_view(&caller, &request.target, move |service, target, view| {
            let (index, mut keys, mut unknown) = (service.index(), selection.clone(), None);
            for key in &selection {
                let listed = view.list(index, Some(key), false)?;
                unknown = unknown.or(listed.is_empty().then_some(key));
                keys.extend(listed.into_keys());
            }
            let found = dependents::dependents(&service.units, view, &keys, max_distance, usize::MAX)?;
            unknown.filter(|_| found.is_empty()).map_or(Ok(found), |key| Err(target.lacks(key)))
        });
        Ok(Response::new(each(read.await?.1.into_iter().map(Ok))))
    }

    async fn browse(&self, request: Request<v1::BrowseRequest>) -> Reply<Self::BrowseStream> {
        let (caller, request) = admit(request, Access::ReadProd)?;
        let folder = (!request.folder.is_empty()).then(|| names::path(&request.folder)).transpose()?;
        let read = self.read_view(&caller, &request.target, move |service, target, view| {
            match (browse::children(service.index(), view, folder.as_ref().map(|folder| &folder.key[..]))?, &folder) {
                (children, Some(folder)) if children.is_empty() => Err(Error::NotFound(format!(
                    "{target} has no folder {}; check the path with `argot ls`",
                    folder.spelled
                ))),
                (children, _) => Ok(children),
            }
        });
        let ((view, children), store) = (read.await?, self.store.clone());
        Ok(Response::new(each(children.into_iter().map(move |child| {
            let kind = match child {
                Child::Script(entry) => Kind::Script(describe_script(&store, &view, entry, Content::None)?),
                Child::Folder(path) => Kind::Folder(path),
            };
            Ok(v1::Child { kind: Some(kind) })
        }))))
    }

    async fn grep(&self, request: Request<v1::GrepRequest>) -> Reply<Self::GrepStream> {
        let (caller, request) = admit(request, Access::ReadProd)?;
        let (store, target) = (self.store.clone(), readable_target(&request.target, &caller)?);
        let search = blocking(move || Search::new(store, &target, &request)).await?;
        let steps = stream::try_unfold(search, |mut search| async move {
            Ok(blocking(move || Ok(search.step()?.map(|found| (found, search)))).await?)
        });
        Ok(Response::new(steps.try_filter(|found| std::future::ready(*found != Default::default())).boxed()))
    }

    async fn list_databases(&self, request: Request<v1::ListDatabasesRequest>) -> Reply<Self::ListDatabasesStream> {
        let (_, request) = admit(request, Access::ReadDrafts)?;
        let owner = (!request.owner.is_empty()).then(|| names::user_name(&request.owner)).transpose()?;
        let store = self.store.clone();
        let listed = blocking(move || databases::list(&store.index, owner.as_ref())).await?;
        Ok(Response::new(each(listed.into_iter().map(Ok))))
    }

    async fn drop_database(&self, request: Request<v1::DropDatabaseRequest>) -> Reply<v1::DropDatabaseResponse> {
        let (caller, v1::DropDatabaseRequest { name, discard_changes }) = admit(request, Access::Contribute)?;
        let action =
            Action::DropDatabase { database: names::database(caller.name.clone(), &name)?.name, discard_changes };
        match self.cluster.propose(&caller.name, Vec::new(), action).await? {
            Outcome::Dropped { discarded } => Ok(Response::new(v1::DropDatabaseResponse { discarded })),
            outcome => Err(unexpected(outcome).into()),
        }
    }
}

impl Service {
    /// Runs a blocking read on one state of a target that the caller may read.
    fn read_view<T: Send + 'static, F: Fn(&Service, &Target, &View) -> Result<T> + Send + 'static>(
        &self,
        caller: &User,
        target: &str,
        read: F,
    ) -> impl Future<Output = Result<(View, T)>> + use<T, F> {
        let (this, target) = (self.clone(), readable_target(target, caller));
        blocking(move || target.and_then(|target| View::read(this.index(), &target, |view| read(&this, &target, view))))
    }

    fn describe_scripts(
        &self,
        (view, entries): (View, BTreeMap<String, Entry>),
        content: Content,
    ) -> Response<Replies<v1::ReadResponse>> {
        let (store, revision, total_scripts) = (self.store.clone(), view.revision.0, entries.len() as u64);
        let scripts = entries.into_values().map(move |entry| describe_script(&store, &view, entry, content));
        Response::new(paged(scripts, move |scripts| v1::ReadResponse { revision, total_scripts, scripts }))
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

pub(super) fn describe_script(store: &Store, view: &View, entry: Entry, wanted: Content) -> Result<v1::Script> {
    let hash = entry.content.map(|content| content.hash);
    let (revision, base, in_prod) = match entry.provenance {
        Provenance::Prod(revision) => (revision.0, None, None),
        Provenance::Layer { base } => (0, base, prod_version(&store.index, &entry.path.key, view.revision)?),
    };
    Ok(v1::Script {
        path: entry.path.spelled,
        hash: hash_bytes(hash),
        size_bytes: entry.content.map_or(0, |content| content.size_bytes),
        revision,
        base: hash_bytes(base),
        prod_hash: hash_bytes(in_prod.and_then(|version| version.hash())),
        source: match (hash, wanted) {
            (Some(hash), Content::Plain) => Some(Blob::plain(store.object(hash)?)),
            (Some(hash), Content::Compressed) => Some(store.blob(hash)?),
            _ => None,
        },
    })
}
