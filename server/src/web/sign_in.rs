//! Signing in with a token, and signing out.

use std::time::{Duration, SystemTime};

use argot_migrations::current::Hash;
use axum::Extension;
use axum::extract::State;
use axum::http::header::{ORIGIN, SET_COOKIE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{Html, IntoResponse, Redirect, Response};
use maud::html;
use serde::Deserialize;

use super::failure::Failure;
use super::guard::SESSION_COOKIE;
use super::layout::{self, Area};
use super::sessions::Secret;
use super::visit::{Form, Query, Visit};
use super::{App, parts, urls};
use crate::error::Error;
use crate::limits::SESSION_LIFETIME;
use crate::machine::Refusal;
use crate::pass::Pass;

#[derive(Deserialize)]
pub struct Destination {
    #[serde(default)]
    next: String,
}

#[derive(Deserialize)]
pub struct Credentials {
    token: String,
    #[serde(default)]
    next: String,
}

pub async fn page(
    visit: Option<Extension<Visit>>,
    secret: Option<Extension<Secret>>,
    Query(Destination { next }): Query<Destination>,
) -> Result<Response, Failure> {
    Ok(match (visit, secret) {
        (Some(_), _) => Redirect::to(urls::local(&next)).into_response(),
        (None, Some(secret)) => form(&secret, &next, None).into_response(),
        (None, None) => {
            let secret = Secret::new("")?;
            ([(SET_COOKIE, cookie(&secret.0, SESSION_LIFETIME, false))], form(&secret, &next, None)).into_response()
        }
    })
}

pub async fn sign_in(
    State(app): State<App>,
    Extension(earlier): Extension<Secret>,
    headers: HeaderMap,
    Form(Credentials { token, next }): Form<Credentials>,
) -> Result<Response, Failure> {
    let token = Hash::of(argot_proto::bare_token(&token).as_bytes());
    let failure = match Pass::admit(&app.service.store, token) {
        Ok((user, _)) => {
            app.sessions.end(&earlier);
            let secret = app.sessions.begin(&user.name, token, SystemTime::now())?;
            let is_secure = headers.get(ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
            let cookie = cookie(&secret.0, SESSION_LIFETIME, is_secure);
            return Ok(([(SET_COOKIE, cookie)], Redirect::to(urls::local(&next))).into_response());
        }
        Err(Error::Refused(Refusal::UnknownToken)) => {
            Failure::new(StatusCode::UNAUTHORIZED, "this server does not know that token; check it, or ask an admin")
        }
        Err(error) => error.into(),
    };
    Ok((failure.status, form(&earlier, &next, Some(&failure))).into_response())
}

pub async fn sign_out(State(app): State<App>, Extension(secret): Extension<Secret>) -> impl IntoResponse {
    app.sessions.end(&secret);
    ([(SET_COOKIE, cookie("", Duration::ZERO, false))], Redirect::to(urls::SIGN_IN))
}

/// `Lax` lets a link in a message open its review. No GET changes anything.
fn cookie(value: &str, lifetime: Duration, is_secure: bool) -> String {
    let secure = if is_secure { "; Secure" } else { "" };
    format!("{SESSION_COOKIE}={value}; Path=/; Max-Age={}; HttpOnly; SameSite=Lax{secure}", lifetime.as_secs())
}

fn form(secret: &Secret, next: &str, failure: Option<&Failure>) -> Html<String> {
    let content = html! {
        form.card.sign-in method="post" action=(urls::SIGN_IN) {
            h1 { "Sign in to Argot" }
            @if let Some(failure) = failure { (failure.notice()) }
            (parts::hidden("csrf", secret.csrf_token()))
            (parts::hidden("next", urls::local(next)))
            // A password manager files the token under this name.
            input hidden autocomplete="username" value="token";
            label {
                "Token"
                input type="password" name="token" required autofocus autocomplete="current-password";
            }
            button.primary { "Sign in" }
            p.quiet { "It is the one that you give to " code { "argot login" } ". An admin makes it with " code { "argot user add" } "." }
        }
    };
    layout::page(None, Area::Other, "Sign in", content)
}
