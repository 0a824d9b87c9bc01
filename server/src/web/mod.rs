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

use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Router, middleware};
use sessions::Sessions;
use tonic::Status;
use tonic::service::Routes;
pub use urls::SIGN_IN;

use crate::front::Accounts;
use crate::front::is_grpc;
use crate::service::Service;

#[derive(Clone)]
struct App {
    service: Service,
    accounts: Arc<Accounts>,
    sessions: Arc<Sessions>,
    alignments: Arc<diff::Alignments>,
}

/// Adds the pages to the gRPC services.
pub fn beside(services: Routes, service: Service, accounts: Arc<Accounts>) -> Routes {
    let app = App { service, accounts, sessions: Arc::default(), alignments: Arc::default() };
    let pages = Router::new()
        .route(urls::SIGN_IN, get(sign_in::page).post(sign_in::sign_in))
        .route(urls::SIGN_OUT, post(sign_in::sign_out))
        .route("/assets/{fingerprint}/{name}", get(assets::serve))
        .route("/", get(inbox::page))
        .nest("/reviews/{number}", review::routes())
        .merge(prod::routes())
        .fallback(StatusCode::NOT_FOUND)
        .layer(middleware::from_fn_with_state(app.clone(), charge))
        .layer(middleware::from_fn_with_state(app.clone(), guard::guard))
        .with_state(app);
    services.into_axum_router().reset_fallback().merge(pages).into()
}

/// A browser shows no token, so only here is it known whose limits a request counts against.
async fn charge(State(app): State<App>, request: Request, next: Next) -> Response {
    let Some(visit) = request.extensions().get::<visit::Visit>() else { return next.run(request).await };
    match app.accounts.of_user(&visit.user.name).admit() {
        Ok(share) => share.run(request, next).await,
        Err(refusal) => refusal.respond(false),
    }
}

/// The answer to a gRPC call of a service that this server lacks.
fn unknown_service(headers: &HeaderMap) -> Option<Response> {
    is_grpc(headers).then(|| Status::unimplemented("").into_http())
}
