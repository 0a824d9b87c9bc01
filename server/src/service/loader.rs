//! The `Loader` service.

use std::sync::Arc;

use argot_migrations::current::{Hash, Revision, User, Worker, keys};
use argot_proto::v1::load_response::{Head, Kind};
use argot_proto::v1::loader_server::Loader;
use argot_proto::v1::{self, LinkedScript, Payload};
use futures_util::{StreamExt, stream};
use tonic::{Request, Response};

use super::pages::{Replies, paged};
use super::{Reply, Service, admit, hash_bytes, readable_target};
use crate::access::Access;
use crate::closure::{Closure, Member};
use crate::error::{Error, Result};
use crate::names::{self, Target};
use crate::raft::now_unix_ms;
use crate::units::Units;
use crate::view::{Script, has_stood_in_prod};

#[tonic::async_trait]
impl Loader for Service {
    type LoadStream = Replies<v1::LoadResponse>;
    type FetchStream = Replies<v1::FetchResponse>;
    type WatchStream = Replies<v1::WatchResponse>;

    async fn watch(&self, request: Request<v1::WatchRequest>) -> Reply<Self::WatchStream> {
        let (_, request) = admit(request, Access::ReadProd)?;
        Ok(Response::new(self.watch_from(request.after).await?))
    }

    async fn load(&self, request: Request<v1::LoadRequest>) -> Reply<Self::LoadStream> {
        let address = request.remote_addr().map(|address| address.ip().to_canonical());
        let (caller, request) = admit(request, Access::ReadProd)?;
        let (target, entry) = (readable_target(&request.target, &caller)?, names::path(&request.entry)?);
        let current = self.closures.current(&target, &entry).await?;
        let (kind, members, mut removed) = match names::optional_hash(&request.held_digest)? {
            Some(digest) if digest == current.closure.digest => (Kind::Unchanged, Vec::new(), Vec::new()),
            Some(digest) => {
                let held = self.closures.held(&caller, digest, &entry, Revision(request.held_revision)).await;
                update(&current.closure, held.as_deref())
            }
            None => update(&current.closure, None),
        };
        let payload = match request.payload() {
            Payload::Unit if request.bytecode_version != argot_vm::BYTECODE_VERSION => Payload::Source,
            payload => payload_for(&request.compiler, payload),
        };
        if let Target::Prod | Target::Revision(_) = target {
            let entry = current.closure.members[0].script.path.spelled.clone();
            let worker = Worker { user: caller.name, host: names::printable(&request.host), address, entry };
            self.loads.record(current.view.revision, worker, now_unix_ms());
        }
        let mut head = Some(Head {
            cluster_id: self.index().require(&keys::cluster())?.to_string(),
            revision: current.view.revision.0,
            digest: hash_bytes(current.closure.digest),
            kind: kind.into(),
            payload: payload.into(),
            scripts: members.len() as u32,
            code_bytes: members.iter().map(|member| u64::from(member.code_bytes)).sum(),
            lines_bytes: members.iter().map(|member| u64::from(member.lines_bytes)).sum(),
        });
        let mut wrap =
            move |scripts| v1::LoadResponse { head: head.take(), scripts, removed: std::mem::take(&mut removed) };
        if members.is_empty() {
            return Ok(Response::new(stream::iter([Ok(wrap(Vec::new()))]).boxed()));
        }
        let units = self.units.clone();
        let scripts =
            members.into_iter().map(move |member| describe(&units, &member.script, Some(member.unit), payload));
        Ok(Response::new(paged(scripts, wrap)))
    }

    async fn fetch(&self, request: Request<v1::FetchRequest>) -> Reply<Self::FetchStream> {
        let (caller, request) = admit(request, Access::ReadProd)?;
        let (units, payload) = (self.units.clone(), payload_for(&request.compiler, request.payload()));
        let scripts = request.scripts.into_iter().map(move |wanted| {
            let script = Script { path: names::path(&wanted.path)?, source: names::hash(&wanted.source_hash)? };
            check_readable(&units, &caller, &script)?;
            describe(&units, &script, None, payload)
        });
        Ok(Response::new(paged(scripts, |scripts| v1::FetchResponse { scripts })))
    }
}

/// Another compiler's units may run, but they have its constants and its idea of the built-ins.
fn payload_for(compiler: &str, wanted: Payload) -> Payload {
    let is_other = !compiler.is_empty() && compiler != argot_vm::COMPILER_FINGERPRINT;
    if wanted == Payload::Unit && is_other { Payload::Source } else { wanted }
}

/// What to send to a worker that holds `held`, and what it must drop.
fn update(current: &Closure, held: Option<&Closure>) -> (Kind, Vec<Arc<Member>>, Vec<String>) {
    match held.map(|held| current.difference(held)) {
        // A worker is better off without an image that is mostly of other scripts.
        Some((changed, removed)) if removed.len() <= current.members.len() => (Kind::Delta, changed, removed),
        _ => (Kind::Full, current.members.clone(), Vec::new()),
    }
}

/// A worker gets the same answer for a draft as for a hash that names nothing.
fn check_readable(units: &Units, caller: &User, script: &Script) -> Result<()> {
    let index = &units.store.index;
    let is_readable = match Access::ReadDrafts.check(caller) {
        Ok(()) => index.get(&keys::object(script.source))?.is_some(),
        Err(_) => has_stood_in_prod(index, &script.path.key, script.source)?,
    };
    if is_readable {
        return Ok(());
    }
    let Script { path, source } = script;
    Err(Error::NotFound(format!("this server has no version {source} of {} for you; load again", path.spelled)))
}

fn describe(units: &Units, script: &Script, unit_hash: Option<Hash>, payload: Payload) -> Result<LinkedScript> {
    let mut described = LinkedScript {
        path: script.path.spelled.clone(),
        source_hash: hash_bytes(script.source),
        unit_hash: hash_bytes(unit_hash),
        ..LinkedScript::default()
    };
    match payload {
        Payload::Unit => {
            let unit = units.get(script)?;
            described.unit_hash = hash_bytes(unit.summary.hash);
            (described.code, described.lines) = (Some(unit.code.clone()), Some(unit.lines.clone()));
        }
        Payload::Source => described.source = Some(units.store.blob(script.source)?),
        Payload::None => {}
    }
    Ok(described)
}
