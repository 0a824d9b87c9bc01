//! `git clone http://SERVER/prod.git`, by git's dumb protocol: a list of branches, a list of packs, and the packs.
//!
//! The password is a token of any role, as every role may read prod.

use std::fs::File;
use std::io::Read;
use std::sync::Arc;

use argot_migrations::current::Hash;
use axum::Router;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::header::{AUTHORIZATION, CACHE_CONTROL, CONTENT_LENGTH, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::stream;

use super::objects::PACKS;
use super::{BRANCH, Mirror};
use crate::error::{Error, Result, blocking};
use crate::limits::PAGE_BYTES;
use crate::pass::Pass;
use crate::store::Store;
use crate::view::head;

pub fn routes(store: Arc<Store>, mirror: Arc<Mirror>) -> Router {
    Router::new().route("/prod.git/{*name}", get(serve)).with_state((store, mirror))
}

async fn serve(
    State((store, mirror)): State<(Arc<Store>, Arc<Mirror>)>,
    Path(name): Path<String>,
    headers: HeaderMap,
) -> Response {
    let token = password(&headers).map(|token| Hash::of(argot_proto::bare_token(&token).as_bytes()));
    let Some((_, pass)) = token.and_then(|token| Pass::admit(&store, token).ok()) else {
        let challenge = [(WWW_AUTHENTICATE, "Basic realm=\"Argot\"")];
        return (StatusCode::UNAUTHORIZED, challenge, "Give an Argot token as the password.\n").into_response();
    };
    let answer = answer(&store, &mirror, &name).await;
    let answer = answer.unwrap_or_else(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response());
    ([(CACHE_CONTROL, "no-store")], answer.map(|body| Body::new(pass.bind(body)))).into_response()
}

pub fn password(headers: &HeaderMap) -> Option<String> {
    let encoded = headers.get(AUTHORIZATION)?.to_str().ok()?.strip_prefix("Basic ")?;
    Some(String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?.split_once(':')?.1.to_owned())
}

async fn answer(store: &Store, mirror: &Mirror, name: &str) -> Result<Response> {
    if name == "info/refs" && !mirror.reaches(head(&store.index)?).await {
        return Ok((StatusCode::SERVICE_UNAVAILABLE, "The repository is catching up; try again.\n").into_response());
    }
    let text: String = match name {
        "HEAD" => format!("ref: {BRANCH}\n"),
        "info/refs" => {
            mirror.published.borrow().commits.last().map(|id| format!("{id}\t{BRANCH}\n")).unwrap_or_default()
        }
        "objects/info/packs" => {
            mirror.published.borrow().packs.iter().map(|id| format!("P pack-{id}.pack\n")).collect()
        }
        _ => return Ok(pack_file(mirror, name).unwrap_or_else(|| StatusCode::NOT_FOUND.into_response())),
    };
    Ok(text.into_response())
}

fn pack_file(mirror: &Mirror, name: &str) -> Option<Response> {
    let (id, _) = name.strip_prefix("objects/pack/pack-")?.split_once('.')?;
    let known = super::objects::files(PACKS.as_ref(), id.parse().ok()?);
    let file = File::open(mirror.path.join(known.into_iter().find(|known| known.as_os_str() == name)?)).ok()?;
    let size_bytes = file.metadata().ok()?.len();
    let pages = stream::try_unfold(file, |file| {
        blocking(move || {
            let mut page = Vec::with_capacity(PAGE_BYTES);
            (&file).take(PAGE_BYTES as u64).read_to_end(&mut page).map_err(Error::Io)?;
            Ok((!page.is_empty()).then_some((page, file)))
        })
    });
    Some(([(CONTENT_LENGTH, size_bytes)], Body::from_stream(pages)).into_response())
}
