//! The record of what each file's edits started from: `.argot/CLUSTER.json` in the root.
//!
//! Later releases must read this file, so it is JSON with a version, and fields that are not known are ignored.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::files::{self, Keeping};

const FOLDER: &str = ".argot";
const FORMAT: u32 = 1;

/// The bases of one folder's files on one cluster.
#[derive(Clone, Serialize, Deserialize)]
pub struct Bases {
    format: u32,
    /// By `ScriptPath::key`.
    pub scripts: BTreeMap<String, Base>,
    #[serde(skip)]
    file: PathBuf,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Base {
    /// The content that was last pulled or pushed.
    pub hash: SourceHash,
    /// Whether that content was pulled from prod.
    pub from_prod: bool,
    /// What each of the owner's databases was last known to lay over prod.
    pub databases: BTreeMap<String, SourceHash>,
    /// What was sent since then without being acknowledged. The server may have stored it all the same.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    offered: Vec<SourceHash>,
}

/// The BLAKE3 hash of a file's bytes. It is stored in hexadecimal.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct SourceHash(pub blake3::Hash);

impl Bases {
    pub fn load(root: &Path, cluster_id: &str) -> Result<Self, Error> {
        if cluster_id.is_empty() || !cluster_id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(Error::BadAnswer("its cluster id is not hexadecimal".into()));
        }
        let file = root.join(FOLDER).join(format!("{cluster_id}.json"));
        let bytes = match fs::read(&file) {
            Ok(bytes) => bytes,
            Err(cause) if matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                return Ok(Bases { format: FORMAT, scripts: BTreeMap::new(), file });
            }
            Err(cause) => return Err(Error::File { action: "read", path: file, cause }),
        };
        // Going on without the record would let a stale file undo a colleague's change.
        let fault = match serde_json::from_slice(&bytes) {
            Ok(bases @ Bases { format: FORMAT, .. }) => return Ok(Bases { file, ..bases }),
            Ok(_) => "is from a newer release; upgrade argot".to_owned(),
            Err(cause) => format!("is damaged ({cause}); pull into a new folder, and copy your edits there"),
        };
        Err(Error::Invalid(format!("{} {fault}", file.display())))
    }

    pub fn save(&self) -> Result<(), Error> {
        let json = serde_json::to_vec(self).map_err(Error::file("write", &self.file))?;
        files::replace(&self.file, &json, Keeping::Synced)?;
        // The record describes this copy alone, so git must not carry it to another.
        let ignore = self.file.with_file_name(".gitignore");
        if ignore.exists() { Ok(()) } else { files::replace(&ignore, b"*\n", Keeping::Ordinary) }
    }

    /// Notes that a file now holds what the server does, and gives its record.
    pub fn record(&mut self, key: &str, hash: SourceHash, from_prod: bool) -> &mut Base {
        let base = self.scripts.entry(key.to_owned()).or_insert(Base {
            hash,
            from_prod,
            databases: BTreeMap::new(),
            offered: Vec::new(),
        });
        (base.hash, base.from_prod) = (hash, from_prod);
        base.offered.clear();
        base
    }

    /// Saves what a push is about to publish, so that it is known as this folder's own even if no answer comes.
    pub fn save_offered(&self, sent: &[(String, SourceHash)]) -> Result<(), Error> {
        let is_new = |(key, hash): &&(String, SourceHash)| {
            self.scripts.get(key).is_some_and(|base| !base.offered.contains(hash))
        };
        let new: Vec<_> = sent.iter().filter(is_new).collect();
        if new.is_empty() {
            return Ok(());
        }
        let mut bases = self.clone();
        for (key, hash) in new {
            bases.scripts.entry(key.clone()).and_modify(|base| base.offered.push(*hash));
        }
        bases.save()
    }
}

impl Base {
    /// Whether a file with this content has nothing to tell `database`.
    pub fn is_known_to(&self, database: &str, content: SourceHash) -> bool {
        self.hash == content && self.databases.get(database).map_or(self.from_prod, |held| *held == content)
    }

    /// Whether this folder has had what a database now holds.
    pub fn has_seen(&self, database: &str, draft: SourceHash) -> bool {
        self.hash == draft || self.databases.get(database) == Some(&draft) || self.offered.contains(&draft)
    }
}

impl SourceHash {
    /// What a database holds where it deletes a script.
    pub const DELETED: SourceHash = SourceHash(blake3::Hash::from_bytes([0; 32]));

    pub fn of(bytes: &[u8]) -> Self {
        SourceHash(blake3::hash(bytes))
    }
}

impl TryFrom<String> for SourceHash {
    type Error = blake3::HexError;

    fn try_from(hex: String) -> Result<Self, Self::Error> {
        blake3::Hash::from_hex(hex).map(SourceHash)
    }
}

impl From<SourceHash> for String {
    fn from(hash: SourceHash) -> Self {
        hash.0.to_string()
    }
}
