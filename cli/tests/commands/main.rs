//! Tests of the `argot` binary against real servers, as one executable, so that they are linked once.

mod cache;
mod cluster;
mod completions;
mod crash;
mod debug;
mod embedding;
mod fsck;
mod git;
mod limits;
mod local;
mod lsp;
mod lying;
mod manual;
mod objects;
mod operating;
mod outside;
mod privacy;
mod profile;
mod relay;
mod repl;
mod sandbox;
mod screen;
mod site;
mod terminal;
mod tls;
mod transcripts;
