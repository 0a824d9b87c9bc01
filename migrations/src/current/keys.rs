//! The keys of the index. All tables share one sled tree, since a batch is atomic on one tree only.
//!
//! A key is a table's letter and then its fields: names end in a zero byte and numbers are big-endian, so that keys sort
//! by their fields. Revisions, reviews and audit entries are inverted, so that the newest comes first. A function that
//! leaves out fields gives a prefix to scan.

use std::marker::PhantomData;

use super::*;
use crate::codec::{self, DecodeError};

/// The key of a `V`, or the prefix of several.
pub struct Key<V> {
    bytes: Vec<u8>,
    value: PhantomData<fn() -> V>,
}

pub fn cluster() -> Key<ClusterId> {
    table(b'c')
}

/// The last log entry that the index reflects.
pub fn applied() -> Key<LogPosition> {
    table(b'a')
}

pub fn all_rows() -> Key<Location> {
    table(ROWS)
}

/// The [`Row`]s that one log entry wrote, in order and compressed. The index has this key before it has those rows.
pub fn rows(entry: u64) -> Key<Location> {
    all_rows().raw(&entry.to_be_bytes())
}

/// The inverse of [`rows`].
pub fn entry_of_rows(key: &[u8]) -> Option<u64> {
    key.strip_prefix(&[ROWS])?.try_into().ok().map(u64::from_be_bytes)
}

pub fn members() -> Key<(LogPosition, Members)> {
    table(b'm')
}

pub fn nodes() -> Key<Node> {
    table(b'M')
}

pub fn node(id: u64) -> Key<Node> {
    nodes().raw(&id.to_be_bytes())
}

/// What a node last said that it runs.
pub fn release(node: u64) -> Key<Release> {
    table(b'V').raw(&node.to_be_bytes())
}

/// The newest format that the cluster's commands may have. Without this row, it is 1.
pub fn format() -> Key<u32> {
    table(b'W')
}

/// The highest id that a node was given on joining.
pub fn last_node() -> Key<u64> {
    table(b'I')
}

/// Oldest first.
pub fn receipts() -> Key<Receipt> {
    table(b'q')
}

pub fn receipt(period: u64, ticket: [u8; 16]) -> Key<Receipt> {
    receipts().raw(&period.to_be_bytes()).raw(&ticket)
}

/// The newest revision.
pub fn head() -> Key<Revision> {
    table(b'h')
}

pub fn users() -> Key<User> {
    table(b'u')
}

pub fn user(name: &UserName) -> Key<User> {
    users().name(&name.0)
}

pub fn tokens() -> Key<Token> {
    table(b't')
}

pub fn token(hash: Hash) -> Key<Token> {
    tokens().raw(&hash.0)
}

pub fn tokens_named(id: TokenId) -> Key<Token> {
    tokens().raw(&id.0)
}

/// A user's tokens, oldest first. One who has only their first may have no row.
pub fn tokens_of(user: &UserName) -> Key<Vec<Hash>> {
    table(b'T').name(&user.0)
}

/// Whether a change to the row can end somebody's access.
pub fn grants_access(key: &[u8]) -> bool {
    matches!(key, [b't' | b'u', ..])
}

/// Every version of every path of prod.
pub fn prod() -> Key<Version> {
    table(b'p')
}

pub fn version(key: &str, revision: Revision) -> Key<Version> {
    prod().name(key).newest_first(revision.0)
}

pub fn promotions() -> Key<Promotion> {
    table(b'P')
}

pub fn promotion(revision: Revision) -> Key<Promotion> {
    promotions().newest_first(revision.0)
}

/// The scripts that link this one, in the newest revision. Each is a row's last field; the value is not read.
pub fn dependents(key: &str) -> Key<()> {
    table(b'l').name(key)
}

pub fn databases() -> Key<DatabaseVersion> {
    table(b'D')
}

pub fn database(database: &Database) -> Key<DatabaseVersion> {
    databases().database(database)
}

/// The inverse of [`database`].
pub fn database_of(key: &[u8]) -> Option<Database> {
    let fields = str::from_utf8(key.strip_prefix(databases().as_bytes())?).ok()?;
    let (owner, name) = fields.strip_suffix('\0')?.split_once('\0')?;
    Some(Database { owner: UserName(owner.into()), name: name.into() })
}

/// How often a database has been dropped, and the version that the last time left. It is gone while it has that
/// version. Versions go on counting, so that equal ones still mean equal content.
pub fn drops(database: &Database) -> Key<(u32, DatabaseVersion)> {
    table(b'X').database(database)
}

/// What a user database holds, by path.
pub fn overlay(database: &Database) -> Key<Change> {
    table(b'd').database(database)
}

/// Where this content, or a deletion, was pushed at this path.
pub fn origins(key: &str, content: Option<Hash>) -> Key<Origin> {
    table(b'b').name(key).raw(&content.map_or([0; 32], |hash| hash.0))
}

pub fn origin(key: &str, content: Option<Hash>, database: &Database) -> Key<Origin> {
    origins(key, content).database(database)
}

/// Oldest first.
pub fn all_retired() -> Key<Retired> {
    table(b'G')
}

pub fn retired(Retired { at_unix_ms, database, key, content }: &Retired) -> Key<Retired> {
    all_retired().raw(&at_unix_ms.to_be_bytes()).raw(origin(key, *content, database).as_bytes())
}

/// When this content was last retired at this path, in any database. The latest time of all means that a review froze it.
pub fn last_retired(key: &str, content: Option<Hash>) -> Key<i64> {
    table(b'F').raw(origins(key, content).as_bytes())
}

pub fn last_collection() -> Key<Collection> {
    table(b'K')
}

/// Who wrote this content, and the drafts that it was made from, until it is promoted.
pub fn writers(key: &str, content: Hash) -> Key<Vec<UserName>> {
    table(b'e').name(key).raw(&content.0)
}

/// The same for a draft with others' work in it that this user has pushed, so that it is known at any path.
pub fn borrowed(user: &UserName, content: Hash) -> Key<Vec<UserName>> {
    table(b'B').name(&user.0).raw(&content.0)
}

pub fn reviews() -> Key<Review> {
    table(b'r')
}

pub fn review(id: ReviewId) -> Key<Review> {
    reviews().newest_first(id.0)
}

pub fn open_reviews() -> Key<ReviewId> {
    table(b'R')
}

pub fn open_review(id: ReviewId) -> Key<ReviewId> {
    open_reviews().newest_first(id.0)
}

/// What one version of a review froze, by path. These rows never change.
pub fn frozen(id: ReviewId, version: ReviewVersion) -> Key<Change> {
    table(b'f').raw(&id.0.to_be_bytes()).raw(&version.0.to_be_bytes())
}

/// The keys of the scripts and folders that a review takes its changes from.
pub fn selection(id: ReviewId) -> Key<String> {
    table(b's').raw(&id.0.to_be_bytes())
}

/// The last version of a review that a reviewer was shown.
pub fn shown(id: ReviewId, reviewer: &UserName) -> Key<ReviewVersion> {
    table(b'v').raw(&id.0.to_be_bytes()).name(&reviewer.0)
}

/// Who approved one version of a review, by name.
pub fn approvals(id: ReviewId, version: ReviewVersion) -> Key<UserName> {
    table(b'y').raw(&id.0.to_be_bytes()).raw(&version.0.to_be_bytes())
}

/// The writers of all that a review has ever frozen, by name.
pub fn contributors(id: ReviewId) -> Key<UserName> {
    table(b'E').raw(&id.0.to_be_bytes())
}

/// The rejections of a review that stand, by reviewer.
pub fn rejections(id: ReviewId) -> Key<Rejection> {
    table(b'n').raw(&id.0.to_be_bytes())
}

/// The same by what was rejected, so that opening it as a new review escapes none.
pub fn rejections_of_digest(digest: Hash) -> Key<Rejection> {
    table(b'N').raw(&digest.0)
}

pub fn comments(id: ReviewId) -> Key<Comment> {
    table(b'k').raw(&id.0.to_be_bytes())
}

pub fn comment(id: ReviewId, comment: CommentId) -> Key<Comment> {
    comments(id).newest_first(comment.0.into())
}

pub fn rollback(id: ReviewId) -> Key<Rollback> {
    table(b'z').raw(&id.0.to_be_bytes())
}

/// The numbers of the audit entries that speak of a review.
pub fn audit_of_review(id: ReviewId) -> Key<u64> {
    table(b'H').raw(&id.0.to_be_bytes())
}

pub fn audit_entry_of_review(id: ReviewId, number: u64) -> Key<u64> {
    audit_of_review(id).newest_first(number)
}

pub fn audit() -> Key<AuditEntry> {
    table(b'A')
}

pub fn audit_entry(number: u64) -> Key<AuditEntry> {
    audit().newest_first(number)
}

pub fn objects() -> Key<Location> {
    table(b'o')
}

/// A source, or part of a staged list, compressed.
pub fn object(hash: Hash) -> Key<Location> {
    objects().raw(&hash.0)
}

pub fn units() -> Key<Location> {
    table(b'x')
}

pub fn units_of(compiler_fingerprint: &str) -> Key<Location> {
    units().name(compiler_fingerprint)
}

/// The [`StoredUnit`] that one compiler made of a source.
pub fn unit(compiler_fingerprint: &str, source: Hash) -> Key<Location> {
    units_of(compiler_fingerprint).raw(&source.0)
}

/// The fingerprint in the key of a [`unit`], or in bytes that begin with one.
pub fn compiler_of_unit(key: &[u8]) -> Option<String> {
    let name = key.strip_prefix(units().as_bytes())?.split(|byte| *byte == 0).next()?;
    String::from_utf8(name.to_vec()).ok()
}

/// The inverse of [`object`], [`unit`] and [`token`].
pub fn hash_at_end(key: &[u8]) -> Option<Hash> {
    key.last_chunk().copied().map(Hash)
}

/// Whether commands write this row, so that all nodes have it alike. The others a node works out for itself.
pub fn is_state(key: &[u8]) -> bool {
    !matches!(key.first(), Some(b'o' | b'x' | b'i' | b'j' | &ROWS))
}

/// Whether the row is a table to itself, or that of a token, a user or a database.
pub fn is_hot(key: &[u8]) -> bool {
    matches!(key, [_] | [b't' | b'u' | b'D', ..])
}

/// An object that no row of the state names is garbage.
pub fn object_named_by(Row { key, value }: &Row) -> Result<Option<Hash>, DecodeError> {
    Ok(match (key.first(), value) {
        (Some(b'd' | b'f'), Some(value)) => codec::decode::<Change>(value)?.hash(),
        (Some(b'p'), Some(value)) => codec::decode::<Version>(value)?.hash(),
        (Some(b'O'), Some(value)) => codec::decode::<ObjectVersion>(value)?.packed(),
        (Some(b'b'), _) => key.splitn(2, |byte| *byte == 0).nth(1).and_then(<[u8]>::first_chunk).copied().map(Hash),
        _ => None,
    })
}

impl Key<Location> {
    /// The key that a frame of the packs names.
    pub fn of_frame(bytes: &[u8]) -> Key<Location> {
        Key { bytes: bytes.into(), value: PhantomData }
    }
}

pub fn data_commits() -> Key<DataCommit> {
    table(b'C')
}

pub fn data_commit(sequence: Sequence) -> Key<DataCommit> {
    data_commits().newest_first(sequence.0)
}

/// Every version of every object that scripts have stored.
pub fn object_versions() -> Key<ObjectVersion> {
    table(b'O')
}

pub fn layer_versions(layer: &Layer) -> Key<ObjectVersion> {
    object_versions().layer(layer)
}

pub fn class_versions(layer: &Layer, class: &str) -> Key<ObjectVersion> {
    layer_versions(layer).name(class)
}

pub fn object_version(layer: &Layer, class: &str, name: &str, sequence: Sequence) -> Key<ObjectVersion> {
    class_versions(layer, class).name(name).newest_first(sequence.0)
}

pub fn key_of_version(version: &ObjectVersion) -> Key<ObjectVersion> {
    object_version(&version.layer, &version.write.class.key, &version.write.name, version.sequence)
}

/// The sequence number in the key of a commit or a version.
pub fn sequence_of(key: &[u8]) -> Option<Sequence> {
    key.last_chunk().map(|bytes| Sequence(!u64::from_be_bytes(*bytes)))
}

/// The names of the objects of a class that each commit wrote, some to a row.
pub fn class_changes(layer: &Layer, class: &str) -> Key<(Sequence, Vec<String>)> {
    table(b'g').layer(layer).name(class)
}

pub fn class_change(layer: &Layer, class: &str, sequence: Sequence, part: u32) -> Key<(Sequence, Vec<String>)> {
    class_changes(layer, class).newest_first(sequence.0).raw(&part.to_be_bytes())
}

/// How far an index on a field has come. It is derived, and no command writes it.
pub fn field_index(index: Hash) -> Key<Sequence> {
    table(b'i').raw(&index.0)
}

/// The names of the objects that such an index has under one value. They are derived too.
pub fn field_entries(index_and_value: Hash) -> Key<String> {
    table(b'j').raw(&index_and_value.0[..16])
}

impl<V> Key<V> {
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Adds a name, or a path's key.
    pub fn name(&self, name: &str) -> Key<V> {
        Key { bytes: [&self.bytes, name.as_bytes(), b"\0"].concat(), value: PhantomData }
    }

    /// The inverse of [`Key::name`].
    pub fn name_in(&self, key: &[u8]) -> Option<String> {
        Some(str::from_utf8(key.strip_prefix(&self.bytes[..])?.strip_suffix(b"\0")?).ok()?.to_owned())
    }

    /// In a table by path, the prefixes of the script and of the folder with this key. No key means the whole table.
    pub fn within(&self, key: Option<&str>) -> Vec<Key<V>> {
        let table = Key { bytes: self.bytes.clone(), value: PhantomData };
        match key {
            Some(key) => vec![self.name(key), table.raw(key.as_bytes()).raw(b"/")],
            None => vec![table],
        }
    }

    /// Sorts after this prefix and all names that follow it.
    pub fn past(self) -> Key<V> {
        self.raw(&[0xFF])
    }

    fn layer(self, layer: &Layer) -> Key<V> {
        self.name(if let Layer::Overlay(user) = layer { &user.0 } else { "" })
    }

    fn raw(mut self, bytes: &[u8]) -> Key<V> {
        self.bytes.extend_from_slice(bytes);
        self
    }

    fn newest_first(self, number: u64) -> Key<V> {
        self.raw(&(!number).to_be_bytes())
    }

    fn database(self, database: &Database) -> Key<V> {
        self.name(&database.owner.0).name(&database.name)
    }
}

const ROWS: u8 = b'w';

fn table<V>(letter: u8) -> Key<V> {
    Key { bytes: vec![letter], value: PhantomData }
}
