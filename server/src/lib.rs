//! The Argot server: a store of scripts, the gate through which they reach prod, and what workers load them from.
//!
//! A write goes from `service` through `raft` to `machine`, which alone changes the state in `store`. A read goes
//! through a `view` of that state. `docs/server.md` gives the invariants.

mod access;
mod audit;
mod blame;
mod browse;
mod cache;
mod checks;
mod chore;
mod closure;
mod closures;
mod comments;
mod compile_room;
mod data;
mod databases;
mod dependents;
mod diff;
mod error;
#[cfg(test)]
mod format_tests;
mod git;
mod grep;
mod history;
mod limits;
mod loads;
mod machine;
mod names;
mod policy;
mod raft;
mod service;
mod staging;
mod store;
mod units;
mod upload;
mod versions;
mod view;
mod web;

use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use argot_migrations::current::{Action, ClusterId, UserName, keys};
use argot_migrations::{Folder, FolderError, replace_file};
use argot_testing::Sandbox;
pub use diff::hunks;
pub use error::Error;
use error::{Result, blocking};
use futures_util::FutureExt;
use limits::{HTTP2_WINDOW_BYTES, KEEP_ALIVE_INTERVAL, SHUTDOWN_TIMEOUT};
use raft::Cluster;
pub use raft::Joining;
use service::Service;
use tokio::net::TcpListener;
use tonic::service::Routes;
use tonic::transport::server::TcpIncoming;

pub const DEFAULT_ADDRESS: &str = "127.0.0.1:7420";

/// A server that has recovered its state and is listening.
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    new_admin_token_file: Option<PathBuf>,
    cluster: Arc<Cluster>,
    is_joining: bool,
}

/// A server's place among others. The default is a lone server, or whatever its folder already is.
#[derive(Default)]
pub struct Place {
    /// Where its peers reach it, as HOST:PORT, if not where it listens.
    pub advertise: Option<String>,
    pub joining: Option<Joining>,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("cannot listen on {0}: {1}; choose another address with `--listen`")]
    Listen(SocketAddr, io::Error),
    #[error("cannot open {0}: {1}")]
    Folder(PathBuf, FolderError),
    #[error("cannot open {0}: it is damaged ({1}); restore it from a copy")]
    Damaged(PathBuf, String),
    #[error("cannot open {0}: {1}")]
    Store(PathBuf, Error),
    #[error("cannot join {0}: {1}")]
    Join(String, Error),
}

impl Server {
    /// Opens the data folder, or makes it. This needs a Tokio runtime.
    pub async fn start(data: &Path, listen: SocketAddr) -> Result<Server, StartError> {
        Server::start_at(data, listen, Place::default()).await
    }

    pub async fn start_at(data: &Path, listen: SocketAddr, place: Place) -> Result<Server, StartError> {
        let cannot_listen = |error| StartError::Listen(listen, error);
        let listener = TcpListener::bind(listen).await.map_err(cannot_listen)?;
        let address = listener.local_addr().map_err(cannot_listen)?;
        let folder = Folder::open(data).map_err(|error| StartError::Folder(data.into(), error))?;
        let advertised = place.advertise.unwrap_or_else(|| address.to_string());
        let mut is_joining = false;
        if let Some(joining) = &place.joining {
            let joined = raft::join(&folder, &advertised, joining).await;
            is_joining = joined.map_err(|error| StartError::Join(joining.node.clone(), error))?;
        }
        let recovered = async {
            let cluster = Cluster::start(folder, advertised).await?;
            if place.joining.is_some() && cluster.is_alone() && cluster.store.index.get(&keys::last_node())?.is_none() {
                cluster.stop().await?;
                return Err(Error::BadInput("it holds a database of its own; join with an empty folder".into()));
            }
            let new_admin_token_file = found(&cluster, data).await?;
            Ok(Server { listener, address, new_admin_token_file, cluster, is_joining })
        };
        recovered.await.map_err(|error| match error {
            Error::Damaged(damage) => StartError::Damaged(data.into(), damage),
            error => StartError::Store(data.into(), error),
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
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

    /// Serves until `shutdown` completes, lets the calls in progress end, and closes the store. The tests of
    /// reviews run in `sandbox`.
    pub async fn run(self, sandbox: Sandbox, shutdown: impl Future<Output = ()>) -> Result<()> {
        let service = Service::new(self.cluster.clone(), sandbox)?;
        let (chores, checks) = (service.start_chores()?, service.checks.clone());
        let routes = web::beside(service.clone().routes().await?, service);
        let in_order = axum::middleware::from_fn_with_state(self.cluster.clone(), service::in_order);
        let routes = Routes::from(routes.into_axum_router().layer(in_order)).prepare();
        self.cluster.tend();
        let shutdown = async {
            shutdown.await;
            self.cluster.stop_tending().await;
        };
        let shutdown = shutdown.shared();
        let serving = tonic::transport::Server::builder()
            .accept_http1(true)
            .initial_stream_window_size(HTTP2_WINDOW_BYTES)
            .initial_connection_window_size(HTTP2_WINDOW_BYTES)
            .http2_keepalive_interval(Some(KEEP_ALIVE_INTERVAL))
            .add_routes(routes)
            .serve_with_incoming_shutdown(TcpIncoming::from(self.listener).with_nodelay(Some(true)), shutdown.clone());
        tokio::select! {
            result = serving => result.map_err(io::Error::other)?,
            () = shutdown.clone().then(|()| tokio::time::sleep(SHUTDOWN_TIMEOUT)) => {}
        }
        checks.stop().await;
        self.cluster.stop().await?;
        let store = self.cluster.store.clone();
        blocking(move || {
            drop(chores);
            store.sync()
        })
        .await
    }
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
