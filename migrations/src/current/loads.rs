//! The files in `loads`, each named by a revision of prod. They are one server's own, and no command writes them.

use std::collections::BTreeMap;
use std::net::IpAddr;

use bincode::{Decode, Encode};

use super::UserName;

#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct RevisionLoads {
    pub workers: BTreeMap<Worker, LoadTally>,
    /// The loads of workers for which there was no room.
    pub others: u64,
    /// An earlier file was dropped or damaged.
    pub is_partial: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
pub struct Worker {
    pub user: UserName,
    pub host: String,
    pub address: Option<IpAddr>,
    pub entry: String,
}

#[derive(Clone, Copy, Debug, Encode, Decode)]
pub struct LoadTally {
    pub count: u64,
    pub first_unix_ms: i64,
    pub last_unix_ms: i64,
}
