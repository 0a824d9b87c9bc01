//! Work that was pushed and is not in prod. It may exist nowhere else, so neither a push nor a pull drops it unseen.

use std::collections::HashMap;

use tonic::Code;

use super::bases::SourceHash;
use crate::worker::checked_path;
use crate::{Client, Database, Error};

/// What one of the caller's databases lays over prod, by key.
#[derive(Default)]
pub struct Drafts(HashMap<String, SourceHash>);

impl Drafts {
    pub fn fetch(client: &Client, database: &str) -> Result<Drafts, Error> {
        let listed = match client.list(&Database::User(database.to_owned()), &[], true) {
            Err(Error::Refused { code: Code::NotFound, .. }) => Vec::new(),
            listed => listed?,
        };
        let hash = |bytes: &[u8]| blake3::Hash::from_slice(bytes).map_or(SourceHash::DELETED, SourceHash);
        let entries =
            listed.iter().map(|script| Ok((checked_path(&script.path)?.key().to_owned(), hash(&script.hash))));
        entries.collect::<Result<_, _>>().map(Drafts)
    }

    pub fn get(&self, key: &str) -> Option<SourceHash> {
        self.0.get(key).copied()
    }
}
