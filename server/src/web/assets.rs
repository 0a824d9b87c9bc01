//! The stylesheet, the script's modules and the icon. Their address names their content, so browsers keep them for good.

use std::sync::LazyLock;

use axum::extract::Path;
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::IntoResponse;

use super::urls;

const SCRIPT: &str = "text/javascript; charset=utf-8";
const STYLES: &str =
    concat!(include_str!("assets/page.css"), include_str!("assets/review.css"), include_str!("assets/code.css"));

static ASSETS: [(&str, &str, &str); 8] = [
    ("argot.css", "text/css; charset=utf-8", STYLES),
    ("icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
    ("argot.js", SCRIPT, include_str!("assets/argot.js")),
    ("dom.js", SCRIPT, include_str!("assets/dom.js")),
    ("files.js", SCRIPT, include_str!("assets/files.js")),
    ("forms.js", SCRIPT, include_str!("assets/forms.js")),
    ("fragments.js", SCRIPT, include_str!("assets/fragments.js")),
    ("keys.js", SCRIPT, include_str!("assets/keys.js")),
];

static FINGERPRINT: LazyLock<String> = LazyLock::new(|| urls::anchor("v", &ASSETS.map(|(.., text)| text).concat()));

pub fn address(name: &str) -> String {
    format!("/assets/{}/{name}", *FINGERPRINT)
}

pub async fn serve(Path((fingerprint, name)): Path<(String, String)>) -> Result<impl IntoResponse, StatusCode> {
    let found = ASSETS.iter().find(|asset| asset.0 == name && fingerprint == *FINGERPRINT);
    let &(_, kind, text) = found.ok_or(StatusCode::NOT_FOUND)?;
    Ok(([(CONTENT_TYPE, kind), (CACHE_CONTROL, "public, max-age=31536000, immutable")], text))
}
