//! What a VM needs of a database of objects. The embedder grants it.

use bytes::Bytes;

use super::Stored;

/// Every commit takes the next sequence number, and any past one can be read at.
pub trait Objects {
    /// The sequence number of a moment.
    fn sequence(&self, moment: Moment) -> Result<u64, StoreError>;

    /// What each query selects, query by query and in the order of their names.
    fn read(&self, sequence: u64, queries: &[Query]) -> Result<Vec<Found>, StoreError>;

    /// The objects of these classes that may differ between two sequence numbers, without their fields.
    fn changed(&self, between: [u64; 2], classes: &[&str]) -> Result<Vec<Found>, StoreError>;

    /// Newest first.
    fn history(&self, sequence: u64, class: &str, name: &str) -> Result<Vec<Version>, StoreError>;

    /// Makes all of the writes, unless what a read selects has changed. It gives a sequence number that shows them.
    fn commit(&self, reads: &[Read], writes: &[Write]) -> Result<u64, StoreError>;
}

#[derive(Clone, Copy, Debug)]
pub enum Moment {
    Newest,
    Sequence(u64),
    UnixMs(i64),
}

#[derive(Clone, Debug)]
pub struct Query {
    pub class: String,
    pub filter: Filter,
}

#[derive(Clone, Debug)]
pub enum Filter {
    All,
    Names(Vec<String>),
    /// With `or_missing`, also the objects that lack the field.
    Field {
        name: String,
        value: Stored,
        or_missing: bool,
    },
}

#[derive(Clone, Debug)]
pub struct Found {
    pub class: String,
    pub name: String,
    /// Its [`Fields`](super::Fields).
    pub json: Bytes,
}

#[derive(Clone, Debug)]
pub struct Version {
    pub sequence: u64,
    pub unix_ms: i64,
    pub user: String,
    /// None if the object was removed.
    pub json: Option<Bytes>,
}

#[derive(Clone, Debug)]
pub struct Read {
    pub query: Query,
    pub sequence: u64,
}

#[derive(Clone, Debug)]
pub struct Write {
    pub class: String,
    pub name: String,
    /// None deletes the object.
    pub json: Option<Bytes>,
}

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// Another commit came first, and nothing was stored.
    #[error("{0}")]
    Conflict(String),
    #[error("{0}")]
    Failed(String),
}

impl crate::host::Capability for dyn Objects {
    const NAME: &str = "objects";
}
