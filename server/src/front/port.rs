//! Accepts connections, as many as the limit and the system's file descriptors allow.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::Front;
use super::refusal::{Refusal, is_worth_logging};
use crate::limits::{ACCEPT_BACKLOG, ACCEPT_RETRY_INTERVAL, RESERVED_FILES, SHUTDOWN_TIMEOUT, SPARE_CONNECTIONS};
use crate::metrics::counters;

pub fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(ACCEPT_BACKLOG)
}

impl Front {
    /// Serves until [`Front::close`].
    pub async fn serve(self: Arc<Self>, listener: TcpListener) {
        let (seats, spare_seats) = self.seats();
        let mut connections = JoinSet::new();
        loop {
            let accepted = tokio::select! {
                accepted = listener.accept() => accepted,
                Some(_) = connections.join_next() => continue,
                () = self.closing() => break,
            };
            match accepted {
                Ok((stream, from)) => {
                    let seat = seats.clone().try_acquire_owned().map(|seat| (seat, false));
                    match seat.or_else(|_| spare_seats.clone().try_acquire_owned().map(|seat| (seat, true))) {
                        Ok((seat, is_spare)) => {
                            _ = connections.spawn(self.clone().attend(stream, from, seat, is_spare))
                        }
                        Err(_) => Refusal::Full.report(from),
                    }
                }
                // The connection stays in the queue, so to try again at once would spin.
                Err(error) => {
                    counters::ACCEPT_FAILURES.add();
                    if is_worth_logging() {
                        tracing::warn!("cannot accept a connection, and will try again: {error}");
                    }
                    sleep(ACCEPT_RETRY_INTERVAL).await;
                }
            }
        }
        drop(listener);
        drop(timeout(SHUTDOWN_TIMEOUT, async { while connections.join_next().await.is_some() {} }).await);
        connections.shutdown().await;
    }

    /// Those for anybody, and the spare ones: for peers and monitors, and to tell the others why they are refused.
    fn seats(&self) -> (Arc<Semaphore>, Arc<Semaphore>) {
        let most = getrlimit(Resource::Nofile).maximum;
        setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most }).ok();
        let files = getrlimit(Resource::Nofile).current.map_or(usize::MAX, |files| files as usize);
        let spare = SPARE_CONNECTIONS.min(files / 8);
        let seats = (self.limits.connections.get() as usize).min(files - spare - RESERVED_FILES.min(files / 4));
        if seats < self.limits.connections.get() as usize {
            tracing::info!(files, connections = seats, "the system's limit on open files lowers that on connections");
        }
        self.traffic.set_connection_limit(seats);
        (Arc::new(Semaphore::new(seats)), Arc::new(Semaphore::new(spare)))
    }
}
