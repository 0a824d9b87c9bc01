//! The Argot server: a store of scripts, the gate through which they reach prod, and what workers load them from.
//!
//! A request comes in through `front`. A write goes from `service` through `raft` to `machine`, which alone changes the state in `store`. A read goes
//! through a `view` of that state. `docs/architecture/server.md` gives the invariants.

mod access;
mod audit;
mod backup;
mod blame;
mod browse;
mod cache;
mod checks;
mod chore;
mod closure;
mod closures;
mod comments;
mod data;
mod databases;
mod dependents;
mod diff;
mod error;
mod export;
#[cfg(test)]
mod format_tests;
mod front;
mod fsck;
mod git;
mod grep;
mod history;
mod limits;
mod loads;
mod machine;
mod metrics;
mod names;
mod offline;
mod options;
mod pass;
mod policy;
mod raft;
mod recompile;
mod recovery_key;
mod room;
mod service;
mod staging;
mod store;
mod units;
mod upload;
mod versions;
mod view;
mod web;

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use argot_migrations::current::Release;
use argot_migrations::current::{Action, ClusterId, UserName, keys};
use argot_migrations::{Folder, FolderError, replace_file};
use argot_testing::Sandbox;
pub use backup::{Backup, back_up_folder, restore};
pub use checks::{Finding, Rehearsal, Standing};
pub use diff::hunks;
pub use error::Error;
use error::{Result, blocking};
use front::{Accounts, Front};
pub use fsck::check_folder;
pub use limits::Limits;
use limits::METRICS_CONNECTIONS;
use metrics::Metrics;
pub use offline::OfflineError;
pub use options::{Options, Tls};
use raft::Cluster;
pub use raft::{Joining, RELEASE};
pub use recovery_key::RecoveryKey;
use service::{Health, Service};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tracing::field::display;

pub const DEFAULT_ADDRESS: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 7420);

/// A server that has recovered its state and is listening.
pub struct Server {
    listener: TcpListener,
    metrics_listener: Option<TcpListener>,
    address: SocketAddr,
    tls: Tls,
    limits: Limits,
    new_admin_token_file: Option<PathBuf>,
    cluster: Arc<Cluster>,
    is_joining: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("cannot listen on {0}: {1}; choose another address with `--listen`")]
    Listen(SocketAddr, io::Error),
    #[error("cannot listen on {0}: {1}; choose another address with `--metrics-listen`")]
    ListenForMetrics(SocketAddr, io::Error),
    #[error(
        "will not listen on {0} without TLS, as tokens would travel in the clear; give `--tls-cert` and `--tls-key`, or \
         listen on 127.0.0.1 behind a proxy that adds TLS"
    )]
    Clear(SocketAddr),
    #[error(transparent)]
    Tls(#[from] argot_transport::Error),
    #[error("other nodes could not use this one at {0}: {1}")]
    Advertise(String, String),
    #[error("cannot open {0}: {1}")]
    Folder(PathBuf, FolderError),
    #[error("cannot open {0}: it is damaged ({1}); `argot fsck --data {0}` says how to recover")]
    Damaged(PathBuf, String),
    #[error("cannot open {0}: {1}")]
    Store(PathBuf, Error),
    #[error("cannot join {0}: {1}")]
    Join(String, Error),
}

impl Server {
    /// Opens the data folder, or makes it. This needs a Tokio runtime.
    pub async fn start(data: &Path, listen: SocketAddr) -> Result<Server, StartError> {
        Server::start_with(data, listen, Options::default()).await
    }

    pub async fn start_with(data: &Path, listen: SocketAddr, options: Options) -> Result<Server, StartError> {
        let (tls, limits) = (options.tls(listen)?, options.limits);
        let cannot_listen = |error| StartError::Listen(listen, error);
        let listener = front::listen(listen).map_err(cannot_listen)?;
        let address = listener.local_addr().map_err(cannot_listen)?;
        let for_metrics =
            |address| front::listen(address).map_err(|error| StartError::ListenForMetrics(address, error));
        let metrics_listener = options.metrics.map(for_metrics).transpose()?;
        let advertised = options.advertised(address, &tls).await?;
        let folder = Folder::open(data).map_err(|error| StartError::Folder(data.into(), error))?;
        let mut is_joining = false;
        if let Some(joining) = &options.joining {
            let joined = raft::join(&folder, &advertised, joining, &tls.dialer).await;
            is_joining = joined.map_err(|error| StartError::Join(joining.node.clone(), error))?;
        }
        let recovered = async {
            let cluster = Cluster::start(folder, advertised, tls.dialer.clone()).await?;
            if options.joining.is_some() && cluster.is_alone() && cluster.store.index.get(&keys::last_node())?.is_none()
            {
                cluster.stop().await?;
                return Err(Error::BadInput("it holds a database of its own; join with an empty folder".into()));
            }
            let new_admin_token_file = found(&cluster, data).await?;
            Ok(Server { listener, metrics_listener, address, tls, limits, new_admin_token_file, cluster, is_joining })
        };
        recovered.await.map_err(|error| match error {
            Error::Damaged(damage) => StartError::Damaged(data.into(), damage),
            error => StartError::Store(data.into(), error),
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn url(&self) -> String {
        format!("{}://{}", if self.tls.certificate.is_some() { "https" } else { "http" }, self.address)
    }

    pub fn tls(&self) -> Tls {
        self.tls.clone()
    }

    /// Where the admin's token was written, if this is the folder's first start.
    pub fn new_admin_token_file(&self) -> Option<&Path> {
        self.new_admin_token_file.as_deref()
    }

    /// Ends at once, unless this node is new to its cluster: then once it has caught up, for which it must be running.
    pub fn ready(&self) -> impl Future<Output = Result<()>> + use<> {
        let joining = self.is_joining.then(|| self.cluster.clone());
        async move {
            match joining {
                Some(cluster) => cluster.settle().await,
                None => Ok(()),
            }
        }
    }

    /// Ends if the index is found damaged. The server should then be stopped and started again, which makes a new one.
    pub fn index_failed(&self) -> impl Future<Output = ()> + use<> {
        self.cluster.store.index.alarm.clone().rings()
    }

    /// Serves until `shutdown` completes, lets the calls in progress end, and closes the store. The tests of
    /// reviews run in `sandbox`.
    pub async fn run(self, sandbox: Sandbox, shutdown: impl Future<Output = ()>) -> Result<()> {
        let service = Service::new(self.cluster.clone(), sandbox)?;
        let (chores, checks) = (service.start_chores()?, service.checks.clone());
        let mut health = Health::new(self.cluster.clone()).await;
        let (front, monitors) = self.fronts(service, &health)?;
        let (version, node) = (env!("CARGO_PKG_VERSION"), self.cluster.identity.node);
        let metrics = self.metrics_listener.as_ref().map(TcpListener::local_addr).transpose()?.map(display);
        tracing::info!(url = self.url(), version, node, metrics, "started");
        self.cluster.tend();
        let mut ports = JoinSet::new();
        ports.spawn(front.clone().serve(self.listener));
        self.metrics_listener.map(|listener| ports.spawn(monitors.clone().serve(listener)));
        tokio::select! {
            () = shutdown => {}
            () = health.follow() => {}
        }

        tracing::info!("stopping");
        self.cluster.announce_stop();
        health.update().await;
        front.drain(self.limits.stop_timeout).await;
        self.cluster.hand_over().await;
        self.cluster.stop_tending().await;
        health.end().await;
        front.close();
        monitors.close();
        ports.join_all().await;
        drop((front, monitors));
        checks.stop().await;
        self.cluster.stop().await?;
        let store = self.cluster.store.clone();
        blocking(move || {
            drop(chores);
            store.sync().inspect(|()| tracing::info!("stopped"))
        })
        .await
    }

    /// That of the server's own port, and that of the monitors'.
    fn fronts(&self, service: Service, health: &Health) -> Result<(Arc<Front>, Arc<Front>)> {
        let accounts = Arc::new(Accounts::new(self.cluster.store.clone(), self.limits));
        let metrics = Metrics { cluster: self.cluster.clone(), traffic: Arc::default() };
        let routes = web::beside(service.clone().routes(health)?, service, accounts.clone()).into_axum_router();
        let in_order = axum::middleware::from_fn_with_state(self.cluster.clone(), front::in_order);
        let routes = routes.merge(metrics.clone().guarded_routes()).layer(in_order).with_state(());
        let (certificate, few) =
            (self.tls.certificate.clone(), Limits { connections: METRICS_CONNECTIONS, ..self.limits });
        Ok((
            Front::new(routes, certificate, accounts.clone(), metrics.traffic.clone(), self.limits),
            Front::new(metrics.open_routes(), None, accounts, Arc::default(), few),
        ))
    }
}

/// Closes to others all that this process creates from now on, as sled and git choose their own files' modes.
pub fn keep_files_private() {
    rustix::process::umask(rustix::fs::Mode::RWXG | rustix::fs::Mode::RWXO);
}

/// Gives a new cluster its id and its admin. The token is on disk first, so that no crash leaves an admin without one.
async fn found(cluster: &Cluster, data: &Path) -> Result<Option<PathBuf>> {
    if !cluster.is_alone() || cluster.store.index.get(&keys::cluster())?.is_some() {
        return Ok(None);
    }
    let (file, (token, hash)) = (data.join("admin.token"), access::new_token()?);
    replace_file(&file, format!("{token}\n").as_bytes())?;
    let action = Action::Found { cluster: ClusterId(access::random()?), token: hash };
    cluster.propose(&UserName("admin".into()), Vec::new(), action).await?;
    Ok(Some(file))
}
