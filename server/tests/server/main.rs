//! Tests of a whole server, through its socket and on a real disk.

mod access;
mod discussion;
mod drafts;
mod gate;
mod harness;
mod loading;
mod policy;
mod pushing;
mod reading;
mod recovery;
mod rollback;
