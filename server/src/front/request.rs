//! What happens to every request before its route, and to its answer after.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use argot_migrations::current::Hash;
use axum::body::Body;
use axum::http::header::{Entry, SET_COOKIE, STRICT_TRANSPORT_SECURITY};
use axum::http::{HeaderMap, HeaderValue, Method, Request, StatusCode};
use axum::response::Response;
use hyper::body::Incoming;
use tonic::transport::server::TcpConnectInfo;
use tonic::{Code, Status};
use tower::Service;

use super::call::{Call, Received, Sent};
use super::callers::credential;
use super::connection::Link;
use super::is_grpc;
use super::refusal::{Refusal, is_worth_logging};
use crate::metrics::{Audience, counters};

impl Link {
    pub(super) async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Response<Sent> {
        let (is_grpc, is_tls) = (is_grpc(request.headers()), self.is_tls);
        let mut call = Call::begin(self, request.uri().path());
        let mut response = call.pass(request, is_grpc).await.unwrap_or_else(|refusal| refusal.respond(is_grpc));
        if let Some(refusal) = response.extensions().get::<Refusal>() {
            refusal.report(call.link.from);
        }
        if is_tls && !is_grpc {
            keep_browser_on_tls(response.headers_mut());
        }
        call.send(response, is_grpc)
    }
}

impl Call {
    async fn pass(&mut self, request: Request<Incoming>, is_grpc: bool) -> Result<Response, Refusal> {
        // Git asks without its password first, and a browser whose session has ended has tried nothing.
        let is_sign_in = request.method() == Method::POST && request.uri().path() == crate::web::SIGN_IN;
        let credential = credential(request.headers());
        let request = self.admit(request, credential)?;
        let Ok(response) = self.link.front.routes.clone().call(request).await;
        let failure = match response.extensions().get::<Status>() {
            Some(status) if status.code() == Code::Unauthenticated => status.message(),
            // Only tonic gives this code, and only for a message's size.
            Some(status) if status.code() == Code::OutOfRange => return Ok(too_large(status).into_http()),
            _ if is_grpc || response.status() != StatusCode::UNAUTHORIZED => return Ok(response),
            _ if is_sign_in || credential.is_some() => "the token is not valid; check it, or ask an admin",
            _ => return Ok(response),
        };
        let Link { front, from, .. } = &*self.link;
        counters::FAILED_SIGN_INS.add();
        if !front.accounts.tolerates_failure(credential, from.ip()) {
            return Err(Refusal::SignIns(failure.to_owned()));
        }
        if is_worth_logging() {
            tracing::info!(%from, route = front.traffic.name(self.route), "a sign-in failed");
        }
        Ok(response)
    }

    fn admit(&mut self, request: Request<Incoming>, credential: Option<Hash>) -> Result<Request<Body>, Refusal> {
        let Link { front, from, .. } = &*self.link;
        let audience = front.traffic.audience(self.route);
        self.link.check(audience)?;
        if audience == Audience::Peers {
            return Ok(request.map(Body::new));
        }
        // Elsewhere a token that has been revoked would never be found out, and could go on using up its user's limits.
        let credential = credential.filter(|_| front.traffic.checks_token(self.route));
        let (account, token) = credential.and_then(|it| front.accounts.of_credential(it, request.headers())).unzip();
        let share = Arc::new(account.unwrap_or_else(|| front.accounts.of_address(from.ip())).admit()?);
        let mut request = request.map(|body| Body::new(Received { body, share: share.clone(), from: *from }));
        request.extensions_mut().insert(TcpConnectInfo { local_addr: None, remote_addr: Some(*from) });
        request.extensions_mut().insert(share.clone());
        self.share = Some(share);
        token.into_iter().for_each(|token| self.note_token(token));
        Ok(request)
    }
}

impl Link {
    fn check(&self, audience: Audience) -> Result<(), Refusal> {
        let refusal = match audience {
            _ if self.front.certificate.is_some() && !self.is_tls => Refusal::NotTls,
            Audience::Users if self.is_spare => Refusal::Full,
            Audience::Users if self.front.is_draining.load(Ordering::SeqCst) => Refusal::Stopping,
            _ => return Ok(()),
        };
        self.dismissal.notify_one();
        Err(refusal)
    }
}

fn too_large(status: &Status) -> Status {
    let sizes = status.message().rsplit_once("too large: ").map_or(status.message(), |(_, sizes)| sizes);
    Status::resource_exhausted(format!("a message is too large ({sizes}); send its content in several"))
}

fn keep_browser_on_tls(headers: &mut HeaderMap) {
    headers.insert(STRICT_TRANSPORT_SECURITY, HeaderValue::from_static("max-age=31536000"));
    let Entry::Occupied(mut cookies) = headers.entry(SET_COOKIE) else { return };
    for cookie in cookies.iter_mut().filter(|cookie| !cookie.as_bytes().ends_with(b"; Secure")) {
        *cookie = [cookie.as_bytes(), b"; Secure"].concat().try_into().expect("it was a header's value");
    }
}
