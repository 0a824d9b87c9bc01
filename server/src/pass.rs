//! Ties a request to its token, so that it ends when the token does: by expiry, rotation, revocation, or the disabling
//! of its user.
//!
//! A request that never waits pays for nothing more than a count. One that waits is woken by each change to a token or
//! a user, on whichever node it is, and looks at its own again.

use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};
use std::time::Duration;

use argot_migrations::current::{Action, Hash, TokenId, User};
use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http_body::{Body, Frame, SizeHint};
use tokio::sync::watch;
use tonic::Status;
use tonic::codegen::{Service, http};
use tonic::server::NamedService;

use crate::access::{holder, token_of};
use crate::error::{Error, Result};
use crate::raft::{now_unix_ms, request_secret};
use crate::store::Store;

/// A token that worked when its request came.
#[derive(Clone)]
pub struct Pass {
    /// A connection that lingers must not keep the data folder locked.
    store: Weak<Store>,
    token: Hash,
    expires_unix_ms: Option<i64>,
    changes: watch::Receiver<()>,
}

/// A gRPC service whose calls have a [`Pass`], and end with it.
#[derive(Clone)]
pub struct Bound<S>(pub S);

/// These can end their own token, and must still answer. The state machine judges that token again.
const SELF_ENDING_CALLS: [&str; 3] =
    ["/argot.v1.Users/AddToken", "/argot.v1.Users/RotateToken", "/argot.v1.Users/RevokeToken"];

/// An answer of one message is polled for that and for its trailers.
const POLLS_OF_BRIEF_ANSWER: u8 = 2;

tokio::task_local! {
    static TOKEN: Hash;
}

impl Pass {
    pub fn admit(store: &Arc<Store>, token: Hash) -> Result<(User, Pass)> {
        // First, so that no change falls between the read and the wait.
        let changes = store.index.standing.subscribe();
        let (user, found) = holder(&store.index, token, now_unix_ms)?;
        Ok((user, Pass { store: Arc::downgrade(store), token, expires_unix_ms: found.terms.expires_unix_ms, changes }))
    }

    /// The same for a gRPC call. One that replaced its own token and lost the answer is sent again with a token that has
    /// ended. It is let in under the successor, which only the sender of that very request can name.
    pub fn admit_call(store: &Arc<Store>, token: Hash) -> Result<(User, Pass)> {
        Pass::admit(store, token).or_else(|error| {
            let is_successor = |next: &Hash| {
                holder(&store.index, *next, now_unix_ms)
                    .is_ok_and(|(user, next)| next.terms.maker == Some((user.name, TokenId::of(token))))
            };
            let successor = request_secret().map(|secret| token_of(secret).1).filter(is_successor);
            Pass::admit(store, successor.ok_or(error)?)
        })
    }

    /// Does a request's work, unless the token ends first.
    pub async fn during<T>(&mut self, work: impl Future<Output = T>) -> Result<T> {
        tokio::select! {
            biased;
            done = TOKEN.scope(self.token, work) => Ok(done),
            error = self.lapse() => Err(error),
        }
    }

    /// An answer's body, which fails with the token.
    pub fn bind<B>(self, body: B) -> Answer<B> {
        Answer { body: Some(body), pass: Some(self), lapse: None, polls: 0, is_grpc: false }
    }

    async fn lapse(&mut self) -> Error {
        loop {
            let changed = self.changes.changed();
            match self.expires_unix_ms.map(|end| Duration::from_millis((end - now_unix_ms()).max(0) as u64)) {
                Some(left) => drop(tokio::time::timeout(left, changed).await),
                None => drop(changed.await),
            }
            let Some(store) = self.store.upgrade() else { return Error::Unavailable("this node has stopped".into()) };
            match holder(&store.index, self.token, now_unix_ms) {
                Ok((_, token)) => self.expires_unix_ms = token.terms.expires_unix_ms,
                Err(error) => return error,
            }
        }
    }
}

/// The token of the request that is being served.
pub fn callers_token() -> Result<Hash> {
    TOKEN.try_get().map_err(|_| Error::Bug("a request has no pass".into()))
}

/// Has the state machine judge the caller's token too, so that no write follows a revocation in the log.
pub fn with_callers_token(action: Action) -> Action {
    match TOKEN.try_get() {
        Ok(token) => Action::WithToken { token, action: Box::new(action) },
        Err(_) => action,
    }
}

impl<S: NamedService> NamedService for Bound<S> {
    const NAME: &'static str = S::NAME;
}

impl<S, B> Service<http::Request<B>> for Bound<S>
where
    S: Service<http::Request<B>, Response = http::Response<tonic::body::Body>, Future: Send + 'static, Error: Send>,
{
    type Response = http::Response<Answer<tonic::body::Body>>;
    type Error = S::Error;
    type Future = BoxFuture<'static, Result<Self::Response, S::Error>>;

    fn poll_ready(&mut self, context: &mut Context) -> Poll<Result<(), S::Error>> {
        self.0.poll_ready(context)
    }

    fn call(&mut self, mut request: http::Request<B>) -> Self::Future {
        let mut pass = request.extensions_mut().remove::<Pass>().expect("the guard has admitted the call");
        let (can_end_itself, call) = (SELF_ENDING_CALLS.contains(&request.uri().path()), self.0.call(request));
        Box::pin(async move {
            let answer = if can_end_itself { Ok(TOKEN.scope(pass.token, call).await) } else { pass.during(call).await };
            let response = answer.unwrap_or_else(|error| Ok(Status::from(error).into_http()))?;
            Ok(response.map(|body| Answer { is_grpc: true, ..pass.bind(body) }))
        })
    }
}

pub struct Answer<B> {
    /// Nothing once it has been cut short.
    body: Option<B>,
    /// It turns into `lapse` when the body first waits, or proves long.
    pass: Option<Pass>,
    lapse: Option<BoxFuture<'static, Error>>,
    polls: u8,
    is_grpc: bool,
}

impl<B: Body<Data = Bytes, Error: Into<axum::BoxError>> + Unpin> Body for Answer<B> {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let this = self.get_mut();
        let Some(body) = &mut this.body else { return Poll::Ready(None) };
        let mut poll_body = |context: &mut Context| {
            Pin::new(&mut *body).poll_frame(context).map_err(|error| Status::from_error(error.into()))
        };
        if this.polls < POLLS_OF_BRIEF_ANSWER {
            this.polls += 1;
            match poll_body(context) {
                Poll::Pending => this.polls = POLLS_OF_BRIEF_ANSWER,
                frame => return frame,
            }
        }
        if let Some(mut pass) = this.pass.take() {
            this.lapse = Some(async move { pass.lapse().await }.boxed());
        }
        let Some(Poll::Ready(error)) = this.lapse.as_mut().map(|lapse| lapse.poll_unpin(context)) else {
            return poll_body(context);
        };
        this.body = None;
        let (status, mut trailers) = (Status::from(error), http::HeaderMap::new());
        let ending = if this.is_grpc { status.add_header(&mut trailers) } else { Err(status) };
        Poll::Ready(Some(ending.map(|()| Frame::trailers(trailers))))
    }

    fn is_end_stream(&self) -> bool {
        self.body.as_ref().is_none_or(B::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        self.body.as_ref().map(B::size_hint).unwrap_or_default()
    }
}
