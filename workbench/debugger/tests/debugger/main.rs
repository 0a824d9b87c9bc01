//! The engine, driven without a terminal or an editor.

mod errors;
mod faithful;
mod session;
mod stepping;
mod values;
