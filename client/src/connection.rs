//! The way to a server: connecting, failing over, and turning the asynchronous transport into blocking calls.
//!
//! All network work is done on the caller's thread, by a single-threaded runtime, so a warm start spawns no thread.

use std::sync::Arc;
use std::time::{Duration, Instant};

use argot_proto::root_cause;
use argot_transport::{Address, Trust};
use parking_lot::{Mutex, MutexGuard};
use tokio::runtime::{Handle, Runtime};
use tonic::Code;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::Channel;
use tower::service_fn;

use crate::limits::{
    CLUSTER_SILENCE_TIMEOUT, CONNECT_TIMEOUT, FIRST_RETRY_WAIT, FRAME_BYTES, IDLE_TIMEOUT, MAX_RETRY_WAIT,
    RETRY_TIMEOUT, SILENCE_TIMEOUT, WINDOW_BYTES,
};
use crate::session::Session;
use crate::{Cache, Error, Settings};

/// A user's access to one server or cluster. It connects when it is first used. Clones share the connection.
#[derive(Clone)]
pub struct Client {
    pub(crate) settings: Arc<Settings>,
    pub(crate) cache: Cache,
    network: Arc<Network>,
    pub(crate) staleness: Duration,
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

struct Network {
    /// `None` only while it is dropped.
    runtime: Option<Runtime>,
    trust: Arc<Trust>,
    /// The server that last answered, its connection, and when.
    last: Mutex<Option<(usize, Channel, Instant)>>,
}

impl Client {
    /// A client with the settings that the `argot` command would use.
    pub fn from_environment() -> Result<Self, Error> {
        Self::new(Settings::load()?)
    }

    pub fn new(settings: Settings) -> Result<Self, Error> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Error::Runtime)?;
        let trust = Arc::new(Trust::new(settings.ca.clone()));
        let network = Arc::new(Network { runtime: Some(runtime), trust, last: Mutex::new(None) });
        Ok(Client {
            cache: settings.open_cache(),
            settings: Arc::new(settings),
            network,
            staleness: Duration::ZERO,
            on_progress: None,
        })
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

    /// Where a browser shows a review, on the server that last answered.
    pub fn review_page(&self, number: u64) -> Option<String> {
        let server = self.last_channel().as_ref()?.0;
        Some(format!("{}/reviews/{number}", self.settings.servers()[server]))
    }

    /// Lets a node that is cut off from its cluster answer from what it had up to this long ago. A program's
    /// [`revision`](crate::Program::revision) tells what that was.
    pub fn with_staleness(self, staleness: Duration) -> Self {
        Client { staleness, ..self }
    }

    /// Makes a request that does no harm if it is made twice.
    pub(crate) fn read<T: Send>(
        &self,
        request: impl AsyncFnMut(Session) -> Result<T, Error> + Send,
    ) -> Result<T, Error> {
        self.fail_over(None, request)
    }

    /// Makes a request that changes something. Its id has the server apply it once, however often it is sent.
    pub(crate) fn write<T: Send>(
        &self,
        request: impl AsyncFnMut(Session) -> Result<T, Error> + Send,
    ) -> Result<T, Error> {
        self.fail_over(Some(format!("{:016x}{:016x}", random()?, random()?)), request)
    }

    /// Asks each server in turn until one answers. If some were there but could not, it goes round again after a wait.
    fn fail_over<T: Send>(
        &self,
        id: Option<String>,
        mut request: impl AsyncFnMut(Session) -> Result<T, Error> + Send,
    ) -> Result<T, Error> {
        let (servers, mut headers, mut started) = (self.servers()?, self.headers(id.as_deref())?, Instant::now());
        let advice = if id.is_some() { "; check whether the change was made before you repeat it" } else { "" };
        self.block_on(async || {
            let (mut attempt, mut wait, mut recent, mut worst) = (0u32, FIRST_RETRY_WAIT, self.recent_channel(), None);
            loop {
                let (mut failures, mut was_reached) = (Vec::new(), false);
                let recent = recent.take().map(|(server, channel)| (server, Some(channel)));
                for (server, channel) in recent.into_iter().chain((0..servers.len()).map(|server| (server, None))) {
                    let name = &servers[server];
                    let channel = match channel {
                        Some(channel) => Ok(channel),
                        None => connect(name, &self.network.trust, servers.len() > 1).await,
                    };
                    let channel = match channel {
                        Ok(channel) => channel,
                        Err(Error::Unreachable(failure)) => {
                            failures.push(failure);
                            continue;
                        }
                        // One node's certificate may have expired while the others' are good.
                        Err(error @ Error::Unsafe { .. }) => {
                            worst.get_or_insert(error);
                            continue;
                        }
                        Err(error) => return Err(error),
                    };
                    (attempt, was_reached) = (attempt + 1, true);
                    id.iter().for_each(|_| drop(headers.0.insert("argot-attempt", attempt.into())));
                    match request(Session(InterceptedService::new(channel.clone(), headers.clone()))).await {
                        Err(Error::Unavailable(cause)) => {
                            // A request may rightly have taken long before its node lost the lead.
                            let earlier = worst.replace(Error::Unavailable(format!("{name}: {cause}{advice}")));
                            if matches!(earlier, None | Some(Error::Unsafe { .. })) {
                                started = Instant::now();
                            }
                        }
                        // Another node's disk may be sound.
                        Err(lost @ Error::Refused { code: Code::DataLoss, .. })
                            if servers.len() > 1 && attempt as usize <= servers.len() =>
                        {
                            worst = Some(lost);
                        }
                        Err(lost @ Error::Disconnected(_)) if id.is_some() => worst = Some(lost),
                        Err(Error::Disconnected(cause)) => failures.push(format!("{name} ({cause})")),
                        answer => {
                            return answer.inspect(|_| *self.last_channel() = Some((server, channel, Instant::now())));
                        }
                    }
                }
                if !was_reached || started.elapsed() > RETRY_TIMEOUT {
                    return Err(worst.unwrap_or_else(|| Error::Unreachable(failures.join(" or "))));
                }
                tokio::time::sleep(jitter(wait)).await;
                wait = MAX_RETRY_WAIT.min(2 * wait);
            }
        })
    }

    pub(crate) fn block_on<T: Send>(&self, work: impl AsyncFnOnce() -> T + Send) -> T {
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

    fn recent_channel(&self) -> Option<(usize, Channel)> {
        let (server, channel, used) = self.last_channel().take()?;
        (used.elapsed() < IDLE_TIMEOUT).then_some((server, channel))
    }

    fn last_channel(&self) -> MutexGuard<'_, Option<(usize, Channel, Instant)>> {
        self.network.last.lock()
    }
}

async fn connect(server: &str, trust: &Arc<Trust>, has_others: bool) -> Result<Channel, Error> {
    let (address, trust) = (Address::parse(server).ok_or_else(|| bad_address(server))?, trust.clone());
    let silence = if has_others { CLUSTER_SILENCE_TIMEOUT } else { SILENCE_TIMEOUT };
    let endpoint = (address.endpoint())
        .connect_timeout(CONNECT_TIMEOUT)
        .http2_keep_alive_interval(silence)
        .keep_alive_timeout(silence)
        .initial_stream_window_size(WINDOW_BYTES)
        .initial_connection_window_size(WINDOW_BYTES)
        .max_frame_size(FRAME_BYTES);
    let connector = service_fn(move |_| {
        let (address, trust) = (address.clone(), trust.clone());
        async move { address.connect(&trust).await }
    });
    endpoint.connect_with_connector(connector).await.map_err(|error| {
        let mut causes = std::iter::successors(std::error::Error::source(&error), |cause| cause.source());
        match causes.find_map(|cause| cause.downcast_ref::<argot_transport::Error>()) {
            None | Some(argot_transport::Error::Unreachable(_)) => {
                Error::Unreachable(format!("{server} ({})", root_cause(&error).unwrap_or_else(|| error.to_string())))
            }
            Some(cause) => Error::Unsafe { server: server.to_owned(), cause: cause.to_string() },
        }
    })
}

/// From half of a wait to all of it, so that the clients of a node that has failed do not all come back together.
pub(crate) fn jitter(wait: Duration) -> Duration {
    wait.mul_f64(0.5 + fastrand::f64() / 2.0)
}

fn random() -> Result<u64, Error> {
    getrandom::u64().map_err(|error| Error::Runtime(error.into()))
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
    Error::Invalid(format!(
        "\"{address}\" is not a server's address; write it as https://HOST:PORT, or with http:// on this machine"
    ))
}
