//! Argot's side of each load. It makes the calls that the client library makes.

use anyhow::{Context, Result, ensure};
use argot_proto::MAX_RESPONSE_BYTES;
use argot_proto::v1::{self, Blob, Role, file, push_response, read_request};
use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue};
use tokio::sync::OnceCell;

use crate::grpc::{Answers, Connection};
use crate::loads::{Store, run_all};
use crate::scripts::Script;

const LOAD: &str = "/argot.v1.Loader/Load";

#[derive(Clone)]
pub struct Argot {
    node: Connection,
    /// Each client is a developer, with a database of its own.
    developer: HeaderValue,
    reviewer: HeaderValue,
}

impl Argot {
    pub fn connector(admin_token: &str) -> impl AsyncFn(&str) -> Result<Argot> {
        let reviewer = OnceCell::new();
        async move |url| {
            let node = Connection::open(url).await?;
            let add_user = async |role: Role| {
                let request = v1::AddUserRequest {
                    name: format!("u{:x}", fastrand::u64(..)),
                    role: role.into(),
                    lifetime_ms: None,
                };
                let added: v1::AddUserResponse =
                    node.ask("/argot.v1.Users/AddUser", write(&bearer(admin_token)?), request).await?;
                bearer(&added.token)
            };
            let reviewer = reviewer.get_or_try_init(|| add_user(Role::Reviewer)).await?.clone();
            Ok(Argot { developer: add_user(Role::Developer).await?, reviewer, node })
        }
    }

    async fn push(&self, scripts: &[Script]) -> Result<()> {
        let file = |script: &Script| v1::File {
            path: script.path.clone(),
            action: Some(file::Action::Source(Blob::zstd(script.encoded.clone()))),
            ..Default::default()
        };
        let files = scripts.iter().map(file).collect();
        let push = v1::PushRequest { files, last: true, spare_unseen_drafts: true, ..Default::default() };
        let v1::PushResponse { outcome } =
            self.node.ask("/argot.v1.Scripts/Push", write(&self.developer), push).await?;
        let is_stored =
            matches!(&outcome, Some(push_response::Outcome::Stored(it)) if it.changed as usize == scripts.len());
        ensure!(is_stored, "a push gave {outcome:?}");
        Ok(())
    }
}

impl Store for Argot {
    type Prepared = u64;
    type Event = v1::WatchResponse;

    fn encode(text: &[u8]) -> Bytes {
        Blob::compress(text).into_zstd()
    }

    async fn write(&mut self, script: &Script) -> Result<()> {
        self.push(std::slice::from_ref(script)).await
    }

    async fn prepare(&mut self, scripts: &[Script]) -> Result<u64> {
        self.push(scripts).await?;
        let open = v1::OpenReviewRequest { title: "Load".into(), ..Default::default() };
        let v1::Review { number, digest, .. } =
            self.node.ask("/argot.v1.Reviews/OpenReview", write(&self.developer), open).await?;
        let approve = v1::ApproveReviewRequest { number, digest };
        self.node.ask("/argot.v1.Reviews/ApproveReview", write(&self.reviewer), approve).await.map(|()| number)
    }

    async fn release(&mut self, number: u64) -> Result<()> {
        self.node
            .ask("/argot.v1.Reviews/PromoteReview", write(&self.developer), v1::PromoteReviewRequest { number })
            .await
    }

    async fn read(&mut self, path: &str) -> Result<Bytes> {
        let content = read_request::Content::Compressed.into();
        let request = v1::ReadRequest { target: "prod".into(), paths: vec![path.into()], content, changes_only: false };
        let mut page: v1::ReadResponse =
            self.node.ask("/argot.v1.Scripts/Read", read(&self.developer), request).await?;
        let source = page.scripts.pop().and_then(|script| script.source);
        Ok(source.context("a read gave no source")?.decode(MAX_RESPONSE_BYTES)?)
    }

    async fn version(&mut self, path: &str, held: &Bytes) -> Result<Bytes> {
        let page: v1::LoadResponse = self.node.ask(LOAD, read(&self.developer), load(path, held.clone())).await?;
        Ok(page.head.context("a load gave no head")?.digest)
    }

    async fn watch(&mut self) -> Result<Answers<v1::WatchResponse>> {
        self.node.call("/argot.v1.Loader/Watch", read(&self.developer), v1::WatchRequest::default(), true).await
    }
}

/// In ms. Every worker has an empty cache, and must get as many scripts as it is told of.
pub async fn crowd(workers: Vec<Argot>, entry: &str) -> Result<f64> {
    let start = |Argot { node, developer, .. }| {
        let request = load(entry, Bytes::new());
        async move {
            let (mut pages, mut told, mut got) = (node.call(LOAD, read(&developer), request, true).await?, 0, 0);
            while let Some(v1::LoadResponse { head, scripts, .. }) = pages.next().await? {
                (told, got) = (told + head.map_or(0, |head| head.scripts as usize), got + scripts.len());
            }
            ensure!(told > 0 && got == told, "a load gave {got} scripts of {told}");
            Ok(())
        }
    };
    Ok(run_all(workers.into_iter().map(start)).await?.as_secs_f64() * 1e3)
}

fn load(entry: &str, held_digest: Bytes) -> v1::LoadRequest {
    let (target, entry, bytecode_version) = ("prod".into(), entry.into(), argot_vm::BYTECODE_VERSION);
    v1::LoadRequest { target, entry, held_digest, bytecode_version, host: "load".into(), ..Default::default() }
}

fn bearer(token: &str) -> Result<HeaderValue> {
    let mut bearer: HeaderValue = format!("Bearer {token}").parse()?;
    bearer.set_sensitive(true);
    Ok(bearer)
}

fn read(bearer: &HeaderValue) -> HeaderMap {
    HeaderMap::from_iter([(HeaderName::from_static("authorization"), bearer.clone())])
}

/// With the id that makes it apply once.
fn write(bearer: &HeaderValue) -> HeaderMap {
    let mut headers = read(bearer);
    headers.insert("argot-request", format!("{:032x}", fastrand::u128(..)).parse().expect("it is hexadecimal"));
    headers.insert("argot-attempt", 1.into());
    headers
}
