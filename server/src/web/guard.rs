//! What every request passes: who sent it, whether a form is genuine, and the headers of its answer.

use std::time::SystemTime;

use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::header::*;
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use serde::Deserialize;
use tonic::Code;

use super::failure::Failure;
use super::sessions::Secret;
use super::visit::{Visit, decode};
use super::{App, unknown_service, urls};
use crate::error::Error;
use crate::limits::MAX_FORM_BYTES;
use crate::pass::Pass;

pub const SESSION_COOKIE: &str = "argot_session";

/// The script sets this cookie and sends this header.
const LAYOUT_COOKIE: &str = "argot_layout";
const FRAGMENT_HEADER: &str = "argot-fragment";

const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
                              connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

static HEADERS: [(HeaderName, &str); 7] = [
    (CONTENT_SECURITY_POLICY, CONTENT_POLICY),
    (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (X_FRAME_OPTIONS, "DENY"),
    (REFERRER_POLICY, "same-origin"),
    (CACHE_CONTROL, "no-store"),
    (HeaderName::from_static("cross-origin-opener-policy"), "same-origin"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
];

pub async fn guard(State(app): State<App>, request: Request, next: Next) -> Response {
    if let Some(response) = unknown_service(request.headers()) {
        return response;
    }
    let (mut head, body) = request.into_parts();
    let (address, is_fragment) = (head.uri.path_and_query().cloned(), head.headers.contains_key(FRAGMENT_HEADER));
    let can_redirect = head.method == Method::GET && !is_fragment && head.uri.path() != urls::SIGN_IN;
    let admitted = admit(&app, &mut head, body).await;
    let visit = head.extensions.get::<Visit>().cloned();
    let mut response = match (admitted, head.extensions.remove::<Pass>()) {
        (Ok(body), Some(mut pass)) => {
            pass.during(next.run(Request::from_parts(head, body))).await.map_err(Failure::from).into_response()
        }
        (Ok(body), None) => next.run(Request::from_parts(head, body)).await,
        (Err(failure), _) => failure.into_response(),
    };
    if let Some(failure) = Failure::of(&mut response) {
        response = match address.filter(|_| can_redirect && failure.status == StatusCode::UNAUTHORIZED) {
            Some(address) => Redirect::to(&urls::sign_in(address.as_str())).into_response(),
            None => failure.show(visit.as_ref(), is_fragment),
        };
    }
    for (name, value) in &HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// Gives the request its `Secret`, `Visit` and `Pass`. Without a visit it can only sign in and fetch assets.
async fn admit(app: &App, head: &mut Parts, body: Body) -> Result<Body, Failure> {
    let secret = cookie(&head.headers, SESSION_COOKIE).map(|value| Secret(value.to_owned()));
    if let Some(secret) = &secret {
        head.extensions.insert(secret.clone());
        if let Some((visit, pass)) = visit(app, secret, &head.headers)? {
            head.extensions.insert(pass);
            head.extensions.insert(visit);
        }
    }
    let is_public = head.uri.path() == urls::SIGN_IN || head.uri.path().starts_with("/assets/");
    if !is_public && head.extensions.get::<Visit>().is_none() {
        return Err(Failure::new(StatusCode::UNAUTHORIZED, "your session has ended; reload the page to sign in again"));
    }
    if head.method.is_safe() {
        return Ok(Body::empty());
    }
    if !is_same_origin(head) {
        return Err(Failure::new(StatusCode::FORBIDDEN, "this form came from another site, so nothing was done"));
    }
    let too_large = |_| Error::Limit(format!("a form has at most {MAX_FORM_BYTES} bytes; shorten its text"));
    let too_slow = |_| Failure::new(StatusCode::REQUEST_TIMEOUT, "this form took too long to arrive; send it again");
    let form = tokio::time::timeout(app.accounts.patience(), to_bytes(body, MAX_FORM_BYTES)).await;
    let form = form.map_err(too_slow)?.map_err(too_large)?;
    let sent = decode::<Signed>(&form).ok().and_then(|signed| blake3::Hash::from_hex(signed.csrf).ok());
    match secret {
        Some(secret) if sent == Some(secret.csrf_token()) => Ok(form.into()),
        _ => Err(Failure::new(StatusCode::FORBIDDEN, "this form belongs to another session; reload its page")),
    }
}

#[derive(Deserialize)]
struct Signed {
    csrf: String,
}

fn visit(app: &App, secret: &Secret, headers: &HeaderMap) -> Result<Option<(Visit, Pass)>, Error> {
    let Some(token) = app.sessions.token(secret, SystemTime::now()) else { return Ok(None) };
    match Pass::admit(&app.service.store, token) {
        Ok((user, pass)) => Ok(Some((
            Visit {
                service: app.service.clone(),
                alignments: app.alignments.clone(),
                user,
                csrf_token: secret.csrf_token(),
                is_unified: cookie(headers, LAYOUT_COOKIE) == Some("unified"),
                wants_fragment: headers.contains_key(FRAGMENT_HEADER),
            },
            pass,
        ))),
        Err(error) if error.code() == Code::Unauthenticated => Ok(None),
        Err(error) => Err(error),
    }
}

/// The browser's own word counts first, as a proxy may have changed the host. It gives none over plain HTTP to
/// another machine.
fn is_same_origin(head: &Parts) -> bool {
    let header = |name: &str| head.headers.get(name).and_then(|value| value.to_str().ok());
    if let Some(site) = header("sec-fetch-site") {
        return site == "same-origin";
    }
    let host = header("host").or(head.uri.authority().map(|authority| authority.as_str()));
    header("origin").and_then(|origin| origin.split_once("://")).is_some_and(|(_, origin)| Some(origin) == host)
}

fn cookie<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    // Other programs on the same host may have set cookies that are not text.
    let pairs = headers.get_all(COOKIE).into_iter().flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
    pairs
        .filter_map(|pair| str::from_utf8(pair).ok())
        .find_map(|pair| pair.trim().strip_prefix(name)?.strip_prefix('='))
}
