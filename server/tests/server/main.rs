//! Tests of a whole server, through its socket and on a real disk.

mod access;
mod audit;
mod backups;
mod checks;
mod damage;
mod discussion;
mod drafts;
mod front;
mod garbage;
mod gate;
mod git;
mod harness;
mod loading;
mod loads;
mod objects;
mod policy;
mod pushing;
mod reading;
mod recovery;
mod retries;
mod rollback;
mod tokens;
mod users;
mod watching;
mod web;
