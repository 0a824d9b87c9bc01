//! The addresses of pages. Users' text enters an address only here, and only percent-encoded.

use std::fmt::Display;

use argot_migrations::current::Hash;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

pub const SIGN_IN: &str = "/sign-in";
pub const SIGN_OUT: &str = "/sign-out";
pub const PROD: &str = "/prod";
pub const REVISIONS: &str = "/revisions";

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.');

pub fn sign_in(next: &str) -> String {
    with(SIGN_IN, "next", (next != "/").then_some(next))
}

pub fn review(number: impl Display) -> String {
    format!("/reviews/{number}")
}

pub fn revision(number: u64) -> String {
    format!("{REVISIONS}/{number}")
}

/// One view of a script or a folder of prod, at a revision or else at the newest.
pub fn prod(view: &str, path: &str, at: Option<u64>) -> String {
    let page = match (view, path) {
        ("history", "") => REVISIONS.into(),
        (_, "") => PROD.into(),
        _ => format!("{PROD}/{view}/{}", utf8_percent_encode(path, RESERVED)),
    };
    with(&page, "at", at)
}

/// Adds a field to the query, if there is a value.
pub fn with(address: &str, name: &str, value: Option<impl Display>) -> String {
    let Some(value) = value else { return address.to_owned() };
    let separator = if address.contains('?') { '&' } else { '?' };
    format!("{address}{separator}{name}={}", utf8_percent_encode(&value.to_string(), RESERVED))
}

/// A short name for some text, fit for an element's id.
pub fn anchor(prefix: &str, text: &str) -> String {
    format!("{prefix}-{:.16}", Hash::of(text.as_bytes()).to_string())
}

/// The address if it is on this server, or else the first page. Browsers read `\` as `/`, and skip tabs and newlines.
pub fn local(address: &str) -> &str {
    let is_plain = address.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if is_plain && address.starts_with('/') && !address.starts_with("//") { address } else { "/" }
}
