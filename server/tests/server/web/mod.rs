//! The web app over plain HTTP. `tests/browser` drives it in Chromium.

mod agent;
mod guard;
mod pages;
