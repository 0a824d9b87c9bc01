//! One connection, from its handshake until it is closed for being idle, refused or at the server's stop.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use argot_migrations::current::Hash;
use futures_util::FutureExt;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::{Notify, OwnedSemaphorePermit};
use tokio::time::{Instant, sleep_until, timeout, timeout_at};
use tokio_rustls::server::TlsStream;

use super::Front;
use super::refusal::is_worth_logging;
use crate::limits::{
    HTTP2_WINDOW_BYTES, KEEP_ALIVE_INTERVAL, MAX_HEADER_BYTES, MAX_STREAMS, SHUTDOWN_TIMEOUT, SPARE_HANDSHAKE_TIMEOUT,
};
use crate::metrics::counters;

/// The type of a TLS record that holds a handshake. No HTTP request begins with it.
const TLS_HANDSHAKE: u8 = 22;

/// What a connection's requests know of it.
pub(super) struct Link {
    pub front: Arc<Front>,
    pub from: SocketAddr,
    pub is_tls: bool,
    /// It came when the server had all the connections that it takes.
    pub is_spare: bool,
    pub begun: AtomicU64,
    pub ended: AtomicU64,
    pub dismissal: Notify,
    /// Of each request in progress that has one.
    pub tokens: Mutex<Vec<Hash>>,
}

enum Greeted {
    Plain(TcpStream),
    Tls(Box<TlsStream<TcpStream>>),
}

impl Front {
    pub(super) async fn attend(
        self: Arc<Self>,
        stream: TcpStream,
        from: SocketAddr,
        _seat: OwnedSemaphorePermit,
        is_spare: bool,
    ) {
        let _open = self.traffic.open_connection();
        let deadline = Instant::now() + if is_spare { SPARE_HANDSHAKE_TIMEOUT } else { self.limits.handshake_timeout };
        let greeted = tokio::select! {
            greeted = timeout_at(deadline, self.greet(stream)) => greeted.unwrap_or_else(|late| Err(late.into())),
            () = self.closing() => return,
        };
        let link = |is_tls| {
            let (begun, ended, dismissal, tokens) = Default::default();
            Arc::new(Link { front: self.clone(), from, is_tls, is_spare, begun, ended, dismissal, tokens })
        };
        // Boxed, so that a connection's task is no larger than its own kind needs.
        match greeted {
            Ok(Greeted::Plain(stream)) => Box::pin(link(false).converse(stream, deadline)).await,
            Ok(Greeted::Tls(stream)) => Box::pin(link(true).converse(stream, deadline)).await,
            Err(error) => {
                counters::FAILED_HANDSHAKES.add();
                if is_worth_logging() {
                    tracing::info!(%from, %error, "a TLS handshake failed");
                }
            }
        }
    }

    /// A plain connection to a port with TLS is let in, only to be told so in its own protocol.
    async fn greet(&self, stream: TcpStream) -> io::Result<Greeted> {
        stream.set_nodelay(true).ok();
        let mut first = [0];
        match &self.certificate {
            Some(certificate) if stream.peek(&mut first).await? > 0 && first == [TLS_HANDSHAKE] => {
                Ok(Greeted::Tls(Box::new(Box::pin(certificate.acceptor().accept(stream)).await?)))
            }
            _ => Ok(Greeted::Plain(stream)),
        }
    }

    fn protocols(&self) -> Builder<TokioExecutor> {
        let mut builder = Builder::new(TokioExecutor::new());
        builder.http1().timer(TokioTimer::new()).max_buf_size(MAX_HEADER_BYTES as usize);
        builder.http1().header_read_timeout(self.limits.idle_timeout);
        builder
            .http2()
            .timer(TokioTimer::new())
            .initial_stream_window_size(HTTP2_WINDOW_BYTES)
            .initial_connection_window_size(HTTP2_WINDOW_BYTES)
            .max_concurrent_streams(MAX_STREAMS)
            .max_header_list_size(MAX_HEADER_BYTES)
            .keep_alive_interval(KEEP_ALIVE_INTERVAL);
        builder
    }
}

impl Link {
    async fn converse(
        self: Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        deadline: Instant,
    ) {
        let (protocols, link) = (self.front.protocols(), self.clone());
        let answer = service_fn(move |request| link.clone().answer(request).map(Ok::<_, Infallible>));
        let mut connection = pin!(protocols.serve_connection(TokioIo::new(stream), answer));
        tokio::select! {
            biased;
            _ = &mut connection => return,
            () = self.fall_idle(deadline) => {}
            () = self.dismissal.notified() => {}
            () = self.front.closing() => {}
        }
        connection.as_mut().graceful_shutdown();
        // A request may have crossed that notice. A client that merely does not answer it is not waited for.
        while timeout(SHUTDOWN_TIMEOUT, &mut connection).await.is_err() && self.is_busy() && !self.holds_ended_token() {
        }
    }

    /// Ends if the first request has not come by the deadline, or once a whole period has passed without any, or with one
    /// whose token has ended.
    async fn fall_idle(&self, mut deadline: Instant) {
        let mut ended = 0;
        loop {
            sleep_until(deadline).await;
            if self.begun.load(Ordering::Relaxed) == ended || self.holds_ended_token() {
                return;
            }
            (ended, deadline) = (self.ended.load(Ordering::Relaxed), Instant::now() + self.front.limits.idle_timeout);
        }
    }

    /// An answer ends with its token, but not while its client reads nothing. It would go on using up its user's limits.
    fn holds_ended_token(&self) -> bool {
        let mut tokens = self.tokens.lock().clone();
        tokens.dedup();
        tokens.into_iter().any(|token| self.front.accounts.has_ended(token))
    }

    fn is_busy(&self) -> bool {
        self.begun.load(Ordering::Relaxed) > self.ended.load(Ordering::Relaxed)
    }
}
