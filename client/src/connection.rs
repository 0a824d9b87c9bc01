//! The way to a server: connecting, failing over, and turning the asynchronous transport into blocking calls.
//!
//! All network work is done on the caller's thread, by a single-threaded runtime, so a warm start spawns no thread.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use argot_proto::MAX_RESPONSE_BYTES;
use argot_proto::v1::audit_client::AuditClient;
use argot_proto::v1::loader_client::LoaderClient;
use argot_proto::v1::reviews_client::ReviewsClient;
use argot_proto::v1::scripts_client::ScriptsClient;
use argot_proto::v1::users_client::UsersClient;
use tokio::runtime::{Handle, Runtime};
use tonic::metadata::AsciiMetadataValue;
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{Channel, Endpoint};
use tonic::{Request, Status};

use crate::error::root_cause;
use crate::limits::{CONNECT_TIMEOUT, FRAME_BYTES, IDLE_TIMEOUT, SILENCE_TIMEOUT, WINDOW_BYTES};
use crate::{Cache, Error, Settings};

/// A user's access to one server or cluster. It connects when it is first used. Clones share the connection.
#[derive(Clone)]
pub struct Client {
    pub(crate) settings: Arc<Settings>,
    pub(crate) cache: Cache,
    network: Arc<Network>,
    on_progress: Option<Arc<dyn Fn(Progress) + Send + Sync>>,
}

/// How far a transfer has come, in scripts.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// What is being done, as in "Pushing".
    pub task: &'static str,
    pub done: u64,
    pub total: u64,
}

/// A connection that signs each request.
#[derive(Clone)]
pub(crate) struct Session(Signed);

type Signed = InterceptedService<Channel, Bearer>;

#[derive(Clone)]
pub(crate) struct Bearer(AsciiMetadataValue);

struct Network {
    /// `None` only while it is dropped.
    runtime: Option<Runtime>,
    /// The session that last answered, and when.
    last: Mutex<Option<(Session, Instant)>>,
}

impl Client {
    /// A client with the settings that the `argot` command would use.
    pub fn from_environment() -> Result<Self, Error> {
        Self::new(Settings::load()?)
    }

    pub fn new(settings: Settings) -> Result<Self, Error> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Error::Runtime)?;
        let network = Arc::new(Network { runtime: Some(runtime), last: Mutex::new(None) });
        Ok(Client { cache: settings.open_cache(), settings: Arc::new(settings), network, on_progress: None })
    }

    /// Has `report` told of each push, pull and fetch as it goes.
    pub fn with_progress(self, report: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Client { on_progress: Some(Arc::new(report)), ..self }
    }

    pub(crate) fn report(&self, task: &'static str, done: usize, total: usize) {
        if let Some(report) = &self.on_progress {
            report(Progress { task, done: done as u64, total: total as u64 });
        }
    }

    /// Makes a request that does no harm if it is made twice, of each server in turn until one answers.
    pub(crate) fn read<T: Send>(
        &self,
        mut request: impl AsyncFnMut(Session) -> Result<T, Error> + Send,
    ) -> Result<T, Error> {
        self.block_on(async || {
            if let Some(session) = self.recent_session() {
                match request(session.clone()).await {
                    Err(Error::Disconnected(_)) => {}
                    answer => return self.remember(session, answer),
                }
            }
            let mut failures = Vec::new();
            for server in self.servers()? {
                let attempt = async {
                    let session = self.connect(&server).await?;
                    self.remember(session.clone(), request(session).await)
                };
                match attempt.await {
                    Err(Error::Disconnected(cause)) => failures.push(format!("{server} ({cause})")),
                    answer => return answer,
                }
            }
            Err(Error::Unreachable(failures.join(" or ")))
        })
    }

    /// Makes a request that changes something. It is sent once, to a server that has just answered another.
    pub(crate) fn write<T: Send>(
        &self,
        request: impl AsyncFnOnce(Session) -> Result<T, Error> + Send,
    ) -> Result<T, Error> {
        let session = self.read(async |session| {
            session.users().who_am_i(argot_proto::v1::WhoAmIRequest {}).await?;
            Ok(session)
        })?;
        self.block_on(async || request(session).await)
    }

    fn block_on<T: Send>(&self, work: impl AsyncFnOnce() -> T + Send) -> T {
        let runtime = self.network.runtime.as_ref().expect("the network is alive");
        if Handle::try_current().is_err() {
            return runtime.block_on(work());
        }
        // The embedder's own runtime owns this thread, and runtimes do not nest.
        let outcome = std::thread::scope(|scope| scope.spawn(|| runtime.block_on(work())).join());
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    fn servers(&self) -> Result<Vec<String>, Error> {
        Some(self.settings.servers()).filter(|servers| !servers.is_empty()).ok_or_else(|| bad_address(""))
    }

    async fn connect(&self, server: &str) -> Result<Session, Error> {
        let endpoint = Endpoint::from_shared(server.to_owned()).ok().filter(|_| server.starts_with("http://"));
        let endpoint = (endpoint.ok_or_else(|| bad_address(server))?)
            .connect_timeout(CONNECT_TIMEOUT)
            .http2_keep_alive_interval(SILENCE_TIMEOUT)
            .keep_alive_timeout(SILENCE_TIMEOUT)
            .initial_stream_window_size(WINDOW_BYTES)
            .initial_connection_window_size(WINDOW_BYTES)
            .max_frame_size(FRAME_BYTES);
        let bearer = Bearer::new(self.settings.token.as_deref().ok_or(Error::NoToken)?)?;
        match endpoint.connect().await {
            Ok(channel) => Ok(Session(InterceptedService::new(channel, bearer))),
            Err(error) => Err(Error::Disconnected(root_cause(&error).unwrap_or_else(|| error.to_string()))),
        }
    }

    fn recent_session(&self) -> Option<Session> {
        let last = self.network.last.lock().unwrap_or_else(PoisonError::into_inner).take();
        last.filter(|(_, used)| used.elapsed() < IDLE_TIMEOUT).map(|(session, _)| session)
    }

    fn remember<T>(&self, session: Session, answer: Result<T, Error>) -> Result<T, Error> {
        if answer.is_ok() {
            *self.network.last.lock().unwrap_or_else(PoisonError::into_inner) = Some((session, Instant::now()));
        }
        answer
    }
}

impl Session {
    pub fn audit(&self) -> AuditClient<Signed> {
        AuditClient::new(self.0.clone()).max_decoding_message_size(MAX_RESPONSE_BYTES)
    }

    pub fn loader(&self) -> LoaderClient<Signed> {
        LoaderClient::new(self.0.clone()).max_decoding_message_size(MAX_RESPONSE_BYTES)
    }

    pub fn scripts(&self) -> ScriptsClient<Signed> {
        ScriptsClient::new(self.0.clone()).max_decoding_message_size(MAX_RESPONSE_BYTES)
    }

    pub fn reviews(&self) -> ReviewsClient<Signed> {
        ReviewsClient::new(self.0.clone()).max_decoding_message_size(MAX_RESPONSE_BYTES)
    }

    pub fn users(&self) -> UsersClient<Signed> {
        UsersClient::new(self.0.clone()).max_decoding_message_size(MAX_RESPONSE_BYTES)
    }
}

impl Bearer {
    fn new(token: &str) -> Result<Self, Error> {
        // A token that was pasted from a file may bring that file's byte-order mark and line end.
        let header = format!("Bearer {}", token.trim_start_matches('\u{FEFF}').trim());
        let mut value = AsciiMetadataValue::try_from(header)
            .map_err(|_| Error::Invalid("the token holds characters that no token has; copy it again".into()))?;
        value.set_sensitive(true);
        Ok(Bearer(value))
    }
}

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        request.metadata_mut().insert("authorization", self.0.clone());
        Ok(request)
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        // A plain drop blocks, which panics on a thread of the embedder's runtime.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

fn bad_address(address: &str) -> Error {
    Error::Invalid(format!("\"{address}\" is not a server's address; write it as http://HOST:PORT"))
}
