//! Tests of a whole server, through its socket and on a real disk.

mod access;
mod discussion;
mod gate;
mod harness;
mod loading;
mod policy;
mod pushing;
mod recovery;
mod rollback;
