//! The web app over plain HTTP. `tests/browser` drives it in Chromium.

pub mod agent;
pub mod guard;
mod pages;
