//! Tests of a whole server, through its socket and on a real disk.

mod access;
mod gate;
mod harness;
mod loading;
mod pushing;
mod recovery;
