//! Why a request failed, in the words that gRPC would give, as a page or as a notice for the script to show.

use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use maud::{Markup, html};
use tonic::{Code, Status};

use super::layout::{self, Area};
use super::text::Text;
use super::visit::Visit;
use crate::error::Error;

/// A page, or a part of one.
pub type Shown = Result<Html<String>, Failure>;

#[derive(Clone)]
pub struct Failure {
    pub status: StatusCode,
    message: String,
    /// What the user wrote in the refused form.
    typed: String,
}

impl Failure {
    pub fn new(status: StatusCode, message: &str) -> Failure {
        Failure { status, message: message.to_owned(), typed: String::new() }
    }

    pub fn keeping(status: Status, typed: String) -> Failure {
        Failure { typed, ..status.into() }
    }

    /// What a handler failed with, or what the router did.
    pub fn of(response: &mut Response) -> Option<Failure> {
        let status = response.status();
        let is_unrouted = matches!(status.as_u16(), 400 | 404 | 405);
        let unrouted = || Failure::new(status, "there is no such page; check the address");
        response.extensions_mut().remove().or_else(|| is_unrouted.then(unrouted))
    }

    pub fn show(self, visit: Option<&Visit>, is_fragment: bool) -> Response {
        if is_fragment {
            return (self.status, Html(self.notice().0)).into_response();
        }
        let title = match self.status {
            StatusCode::NOT_FOUND => "Not found",
            status if status.is_server_error() => "The server failed",
            _ => "Refused",
        };
        let content = html! {
            .narrow {
                h1 { (title) }
                (self.notice())
                @if !self.typed.is_empty() {
                    label { "What you wrote" textarea rows="8" readonly { (self.typed) } }
                }
                p { a href="/" { "Go to the first page" } }
            }
        };
        (self.status, layout::page(visit, Area::Other, title, content)).into_response()
    }

    pub fn notice(&self) -> Markup {
        html! { .notice.bad.refusal role="alert" { (Text(&self.message)) } }
    }
}

/// The guard shows it, as it knows who asked and how.
impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.status, axum::Extension(self)).into_response()
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Status::from(error).into()
    }
}

impl From<Status> for Failure {
    fn from(status: Status) -> Failure {
        let code = match status.code() {
            Code::InvalidArgument => StatusCode::BAD_REQUEST,
            Code::Unauthenticated => StatusCode::UNAUTHORIZED,
            Code::PermissionDenied => StatusCode::FORBIDDEN,
            Code::NotFound => StatusCode::NOT_FOUND,
            Code::FailedPrecondition | Code::Aborted | Code::AlreadyExists => StatusCode::CONFLICT,
            Code::ResourceExhausted => StatusCode::PAYLOAD_TOO_LARGE,
            Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Failure::new(code, status.message())
    }
}
