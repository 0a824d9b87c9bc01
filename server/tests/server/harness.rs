//! A server in a temporary folder, and its users.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

use argot_migrations::frame;
use argot_proto::MAX_RESPONSE_BYTES;
use argot_proto::v1::audit_client::AuditClient;
use argot_proto::v1::load_response::Head;
use argot_proto::v1::loader_client::LoaderClient;
use argot_proto::v1::push_response::{Outcome, Stored};
use argot_proto::v1::read_request::Content;
use argot_proto::v1::reviews_client::ReviewsClient;
use argot_proto::v1::scripts_client::ScriptsClient;
use argot_proto::v1::users_client::UsersClient;
use argot_proto::v1::*;
use argot_server::{Limits, Options, Server, StartError};
use argot_testing::{Sandbox, TestLimits};
use bytes::Bytes;
use futures_util::{TryStreamExt, stream};
use tempfile::TempDir;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::Channel;
use tonic::{Code, Request, Response, Status, Streaming};

pub type Result<T> = std::result::Result<T, Status>;

const TEST_LIMITS: TestLimits = TestLimits { processor_time: Duration::from_secs(1), memory_bytes: 64 << 20 };

/// Alice and Bob are developers, and Rae and Rex reviewers.
pub struct World {
    pub admin: Client,
    pub alice: Client,
    pub bob: Client,
    pub rae: Client,
    pub rex: Client,
    pub worker: Client,
    /// What the next start of the server gets.
    pub sandbox: fn() -> Sandbox,
    pub limits: Limits,
    running: Option<Running>,
    folder: TempDir,
}

#[derive(Clone)]
pub struct Client {
    pub channel: Channel,
    pub token: String,
}

#[derive(Debug)]
pub struct Loaded {
    pub head: Head,
    pub scripts: Vec<LinkedScript>,
    pub removed: Vec<String>,
}

struct Running {
    address: SocketAddr,
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

impl World {
    /// Tests of access fail to sign in more often than any user does.
    pub async fn new() -> World {
        World::within(Limits { failed_sign_ins: NonZeroU32::MAX, ..Limits::default() }).await
    }

    pub async fn within(limits: Limits) -> World {
        let folder = tempfile::tempdir().unwrap();
        let (running, channel) = Running::start(&folder.path().join("data"), sandbox(), limits).await.unwrap();
        let token = std::fs::read_to_string(folder.path().join("data/admin.token")).unwrap().trim().to_owned();
        let admin = Client { channel, token };
        World {
            alice: admin.add_user("alice", Role::Developer).await.unwrap(),
            bob: admin.add_user("bob", Role::Developer).await.unwrap(),
            rae: admin.add_user("rae", Role::Reviewer).await.unwrap(),
            rex: admin.add_user("rex", Role::Reviewer).await.unwrap(),
            worker: admin.add_user("worker", Role::Worker).await.unwrap(),
            admin,
            sandbox,
            limits,
            running: Some(running),
            folder,
        }
    }

    pub fn address(&self) -> SocketAddr {
        self.running.as_ref().unwrap().address
    }

    pub fn data(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    /// Without the zeros that are written ahead.
    pub fn log(&self) -> Vec<u8> {
        let mut log = std::fs::read(self.data().join("commands.log")).unwrap();
        log.truncate(frame::all(&log).map(|(_, payload)| frame::HEADER_BYTES + payload.len()).sum());
        log
    }

    pub async fn stop(&mut self) {
        let running = self.running.take().unwrap();
        drop(running.stop);
        running.task.await.unwrap();
    }

    pub async fn start(&mut self) -> std::result::Result<(), StartError> {
        let (running, channel) = Running::start(&self.data(), (self.sandbox)(), self.limits).await?;
        self.running = Some(running);
        for client in [&mut self.admin, &mut self.alice, &mut self.bob, &mut self.rae, &mut self.rex, &mut self.worker]
        {
            client.channel = channel.clone();
        }
        Ok(())
    }

    pub async fn restart(&mut self) {
        self.stop().await;
        self.start().await.unwrap();
    }

    /// A review of these files alone, which Rae has approved.
    pub async fn approved(&self, author: &Client, files: Vec<File>) -> u64 {
        let paths: Vec<_> = files.iter().map(|file| file.path.clone()).collect();
        author.push(files).await;
        let number = author.open(&paths.iter().map(String::as_str).collect::<Vec<_>>()).await.unwrap().number;
        self.rae.approve(number).await.unwrap();
        number
    }

    /// Takes Bob's files through the gate.
    pub async fn release(&self, files: Vec<File>) -> u64 {
        self.bob.promote(self.approved(&self.bob, files).await).await.unwrap().revision
    }
}

impl Running {
    async fn start(
        data: &Path,
        sandbox: Sandbox,
        limits: Limits,
    ) -> std::result::Result<(Running, Channel), StartError> {
        let server =
            Server::start_with(data, "127.0.0.1:0".parse().unwrap(), Options { limits, ..Options::default() }).await?;
        let channel = Channel::from_shared(format!("http://{}", server.address())).unwrap().connect_lazy();
        let (address, (stop, stopped)) = (server.address(), oneshot::channel());
        let task =
            tokio::spawn(async { server.run(sandbox, async { stopped.await.unwrap_or_default() }).await.unwrap() });
        Ok((Running { address, stop, task }, channel))
    }
}

pub fn sandbox() -> Sandbox {
    Sandbox::new(&["--ignored", "--exact", "harness::be_a_sandbox"], TEST_LIMITS)
}

#[test]
#[ignore = "servers start this as their child"]
fn be_a_sandbox() {
    // Run by hand with the other ignored tests, it has no server to talk to.
    if std::env::args().next().is_some_and(|name| name == "argot") {
        argot_testing::serve_sandbox()
    }
}

type Authorised = InterceptedService<Channel, Client>;

impl Interceptor for Client {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>> {
        if !self.token.is_empty() {
            request.metadata_mut().insert("authorization", format!("Bearer {}", self.token).parse().unwrap());
        }
        Ok(request)
    }
}

impl Client {
    pub fn users(&self) -> UsersClient<Authorised> {
        UsersClient::new(self.authorised())
    }

    pub fn scripts(&self) -> ScriptsClient<Authorised> {
        ScriptsClient::new(self.authorised()).max_decoding_message_size(MAX_RESPONSE_BYTES)
    }

    pub fn reviews(&self) -> ReviewsClient<Authorised> {
        ReviewsClient::new(self.authorised())
    }

    pub fn cluster(&self) -> cluster_client::ClusterClient<Authorised> {
        cluster_client::ClusterClient::new(self.authorised())
    }

    pub fn objects(&self) -> objects_client::ObjectsClient<Authorised> {
        objects_client::ObjectsClient::new(self.authorised())
    }

    pub fn loader(&self) -> LoaderClient<Authorised> {
        LoaderClient::new(self.authorised())
    }

    pub fn audit(&self) -> AuditClient<Authorised> {
        AuditClient::new(self.authorised())
    }

    pub async fn revision(&self, number: u64) -> Result<RevisionDetails> {
        Ok(self.audit().show_revision(ShowRevisionRequest { number: Some(number) }).await?.into_inner())
    }

    pub fn with_token(&self, token: &str) -> Client {
        Client { channel: self.channel.clone(), token: token.to_owned() }
    }

    pub async fn add_user(&self, name: &str, role: Role) -> Result<Client> {
        let added =
            self.users().add_user(AddUserRequest { name: name.into(), role: role.into(), lifetime_ms: None }).await?;
        Ok(self.with_token(&added.get_ref().token))
    }

    pub async fn disable(&self, name: &str) -> Result<User> {
        Ok(self.users().disable_user(DisableUserRequest { name: name.into() }).await?.into_inner())
    }

    pub async fn try_push(&self, database: &str, files: Vec<File>) -> Result<Outcome> {
        let message = |files: &[File], last| PushRequest {
            database: database.into(),
            files: files.to_vec(),
            last,
            ..Default::default()
        };
        let messages: Vec<_> =
            files.chunks(500).map(|files| message(files, false)).chain([message(&[], true)]).collect();
        Ok(self.scripts().push(stream::iter(messages)).await?.into_inner().outcome.unwrap())
    }

    pub async fn push_to(&self, database: &str, files: Vec<File>) -> Stored {
        match self.try_push(database, files).await.unwrap() {
            Outcome::Stored(stored) => stored,
            Outcome::Rejected(rejected) => panic!("{rejected:?}"),
        }
    }

    pub async fn push(&self, files: Vec<File>) -> Stored {
        self.push_to("", files).await
    }

    pub async fn read(&self, target: &str, paths: &[&str], changes_only: bool) -> Result<Vec<Script>> {
        let request =
            ReadRequest { target: target.into(), paths: owned(paths), content: Content::Plain.into(), changes_only };
        let pages = collect(self.scripts().read(request).await).await?;
        let (total, scripts) =
            (pages[0].total_scripts, pages.into_iter().flat_map(|page| page.scripts).collect::<Vec<_>>());
        assert_eq!(scripts.len() as u64, total);
        Ok(scripts)
    }

    /// Every script of a target, as "path: source".
    pub async fn contents(&self, target: &str) -> Vec<String> {
        let scripts = self.read(target, &[], false).await.unwrap();
        scripts.iter().map(|script| format!("{}: {}", script.path, text(&script.source))).collect()
    }

    /// The paths at which a target differs from prod.
    pub async fn changes(&self, target: &str) -> Vec<String> {
        self.read(target, &[], true).await.unwrap().into_iter().map(|script| script.path).collect()
    }

    pub async fn log(&self, path: &str, limit: u32) -> Result<Vec<Revision>> {
        collect(self.scripts().log(LogRequest { path: path.into(), limit, target: String::new() }).await).await
    }

    pub async fn open(&self, paths: &[&str]) -> Result<Review> {
        let request = OpenReviewRequest { title: "A change".into(), database: String::new(), paths: owned(paths) };
        Ok(self.reviews().open_review(request).await?.into_inner())
    }

    pub async fn update(&self, number: u64, paths: &[&str]) -> Result<Review> {
        let request = UpdateReviewRequest { number, title: String::new(), paths: owned(paths) };
        Ok(self.reviews().update_review(request).await?.into_inner())
    }

    pub async fn show(&self, number: u64) -> Result<ShowReviewResponse> {
        self.show_with(ShowReviewRequest { number, ..Default::default() }).await
    }

    pub async fn show_with(&self, request: ShowReviewRequest) -> Result<ShowReviewResponse> {
        let mut pages = collect(self.reviews().show_review(request).await).await?.into_iter();
        let mut first = pages.next().unwrap();
        first.diffs.extend(pages.flat_map(|page| page.diffs));
        Ok(first)
    }

    pub async fn list_reviews(&self, all: bool) -> Result<Vec<u64>> {
        self.list_reviews_with(ListReviewsRequest { all, ..Default::default() }).await
    }

    pub async fn list_reviews_with(&self, request: ListReviewsRequest) -> Result<Vec<u64>> {
        let reviews = collect(self.reviews().list_reviews(request).await).await?;
        Ok(reviews.iter().map(|review| review.number).collect())
    }

    pub async fn approve(&self, number: u64) -> Result<Review> {
        self.approve_digest(number, Bytes::new()).await
    }

    pub async fn approve_digest(&self, number: u64, digest: Bytes) -> Result<Review> {
        Ok(self.reviews().approve_review(ApproveReviewRequest { number, digest }).await?.into_inner())
    }

    pub async fn comment(&self, request: AddCommentRequest) -> Result<Comment> {
        Ok(self.reviews().add_comment(request).await?.into_inner())
    }

    pub async fn reject(&self, number: u64) -> Result<Review> {
        Ok(self.reviews().reject_review(RejectReviewRequest { number, reason: "No".into() }).await?.into_inner())
    }

    pub async fn lift(&self, number: u64, reviewer: &str, reason: &str) -> Result<Review> {
        let request = LiftRejectionRequest { number, reviewer: reviewer.into(), reason: reason.into() };
        Ok(self.reviews().lift_rejection(request).await?.into_inner())
    }

    /// At once, if there is a reason.
    pub async fn roll_back(&self, to_revision: u64, paths: &[&str], reason: &str) -> Result<Review> {
        let request =
            RollBackRequest { to_revision, paths: owned(paths), message: reason.into(), at_once: !reason.is_empty() };
        Ok(self.reviews().roll_back(request).await?.into_inner())
    }

    pub async fn policy(&self, target: &str, paths: &[&str]) -> Result<ShowPolicyResponse> {
        let request = ShowPolicyRequest { target: target.into(), paths: owned(paths) };
        Ok(self.reviews().show_policy(request).await?.into_inner())
    }

    pub async fn promote(&self, number: u64) -> Result<Review> {
        Ok(self.reviews().promote_review(PromoteReviewRequest { number }).await?.into_inner())
    }

    pub async fn close(&self, number: u64) -> Result<Review> {
        Ok(self.reviews().close_review(CloseReviewRequest { number }).await?.into_inner())
    }

    pub async fn load(&self, target: &str, entry: &str, held: Option<&Head>) -> Result<Loaded> {
        self.load_with(load_request(target, entry, held)).await
    }

    pub async fn load_with(&self, request: LoadRequest) -> Result<Loaded> {
        let mut pages = collect(self.loader().load(request).await).await?;
        let (head, removed) = (pages[0].head.take().unwrap(), std::mem::take(&mut pages[0].removed));
        let scripts: Vec<_> = pages.into_iter().flat_map(|page| page.scripts).collect();
        assert_eq!(scripts.len(), head.scripts as usize);
        Ok(Loaded { head, scripts, removed })
    }

    pub async fn fetch(&self, path: &str, source: &str, payload: Payload) -> Result<LinkedScript> {
        let scripts = vec![fetch_request::Wanted { path: path.into(), source_hash: hash(source) }];
        let mut pages = collect(
            self.loader().fetch(FetchRequest { scripts, payload: payload.into(), compiler: String::new() }).await,
        )
        .await?;
        Ok(pages.remove(0).scripts.remove(0))
    }

    pub fn authorised(&self) -> Authorised {
        InterceptedService::new(self.channel.clone(), self.clone())
    }
}

impl Loaded {
    pub fn paths(&self) -> Vec<&str> {
        self.scripts.iter().map(|script| &script.path[..]).collect()
    }
}

pub fn load_request(target: &str, entry: &str, held: Option<&Head>) -> LoadRequest {
    LoadRequest {
        target: target.into(),
        entry: entry.into(),
        held_digest: held.map(|head| head.digest.clone()).unwrap_or_default(),
        held_revision: held.map_or(0, |head| head.revision),
        bytecode_version: argot_vm::BYTECODE_VERSION,
        compiler: argot_vm::COMPILER_FINGERPRINT.into(),
        payload: Payload::Unit.into(),
        host: "node-1".into(),
    }
}

pub fn file(path: &str, source: impl AsRef<[u8]>) -> File {
    File { path: path.into(), action: Some(file::Action::Source(Blob::compress(source.as_ref()))), ..File::default() }
}

/// A file whose edit started from `base`.
pub fn edit(path: &str, base: &str, source: &str) -> File {
    File { base: hash(base), ..file(path, source) }
}

pub fn deletion(path: &str) -> File {
    File { path: path.into(), action: Some(file::Action::Delete(true)), ..File::default() }
}

pub fn hash(source: &str) -> Bytes {
    blake3::hash(source.as_bytes()).as_bytes().to_vec().into()
}

pub fn plain(blob: &Option<Blob>) -> Bytes {
    blob.as_ref().unwrap().decode(MAX_RESPONSE_BYTES).unwrap()
}

pub fn text(blob: &Option<Blob>) -> String {
    String::from_utf8(plain(blob).into()).unwrap()
}

/// A script of about this size that compresses to no less than half.
pub fn bulky_source(seed: usize, size_bytes: usize) -> String {
    let line = |number: usize| format!("// {}\n", blake3::hash(&[seed, number].map(usize::to_le_bytes).concat()));
    (0..size_bytes / line(0).len()).map(line).collect()
}

/// Every file under a folder, with its bytes.
pub fn files_under(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let read = |path: PathBuf| match path.is_dir() {
        true => files_under(&path),
        false => BTreeMap::from([(path.clone(), std::fs::read(path).unwrap())]),
    };
    paths.flat_map(read).collect()
}

#[track_caller]
pub fn assert_refused<T: std::fmt::Debug>(result: Result<T>, code: Code, words: &str) {
    let status = result.unwrap_err();
    assert!(status.code() == code && status.message().contains(words), "{status}");
}

pub async fn collect<T>(response: Result<Response<Streaming<T>>>) -> Result<Vec<T>> {
    response?.into_inner().try_collect().await
}

pub fn owned(paths: &[&str]) -> Vec<String> {
    paths.iter().map(|path| path.to_string()).collect()
}
