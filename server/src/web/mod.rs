//! The web app: pages made on the server, on the same port as gRPC.
//!
//! A page reads through the same modules as a gRPC call, and writes by calling the service as the signed-in user, so no
//! rule of access or policy is decided here. `guard` stands before every route.

mod assets;
mod code;
mod diff;
mod failure;
mod guard;
mod inbox;
mod layout;
mod parts;
mod prod;
mod review;
mod sessions;
mod sign_in;
mod text;
mod urls;
mod visit;

use std::sync::Arc;

use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Router, middleware};
use sessions::Sessions;
use tonic::Status;
use tonic::service::Routes;

use crate::service::{Service, is_grpc};

#[derive(Clone)]
struct App {
    service: Service,
    sessions: Arc<Sessions>,
    alignments: Arc<diff::Alignments>,
}

/// Adds the pages to the gRPC services.
pub fn beside(services: Routes, service: Service) -> Routes {
    let app = App { service, sessions: Arc::default(), alignments: Arc::default() };
    let pages = Router::new()
        .route(urls::SIGN_IN, get(sign_in::page).post(sign_in::sign_in))
        .route(urls::SIGN_OUT, post(sign_in::sign_out))
        .route("/assets/{fingerprint}/{name}", get(assets::serve))
        .route("/", get(inbox::page))
        .nest("/reviews/{number}", review::routes())
        .merge(prod::routes())
        .fallback(StatusCode::NOT_FOUND)
        .layer(middleware::from_fn_with_state(app.clone(), guard::guard))
        .with_state(app);
    services.into_axum_router().reset_fallback().merge(pages).into()
}

/// The answer to a gRPC call of a service that this server lacks.
fn unknown_service(headers: &HeaderMap) -> Option<Response> {
    is_grpc(headers).then(|| Status::unimplemented("").into_http())
}
