//! Reads the objects that scripts store, as of any sequence number.
//!
//! Versions never change, and a commit's are all there before its number is the newest. So a read needs no lock.

mod counts;
mod indexes;
pub mod requests;

use std::collections::BTreeSet;
use std::iter::Peekable;

use argot_migrations::current::keys::{self, Key};
use argot_migrations::current::*;
use argot_vm::stored::Fields;
use bytes::Bytes;
pub use counts::{Count, Counts};
pub use indexes::Indexes;

use crate::error::{Error, Result};
use crate::limits::MAX_PASSED_VERSIONS;
use crate::store::{Index, Store};

/// Prod's data or an overlay on it, at one moment.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub layer: Layer,
    pub sequence: Sequence,
}

/// The number of the last commit.
pub fn newest(index: &Index) -> Result<Sequence> {
    Ok(index.first(&keys::data_commits())?.map(|commit| commit.summary.sequence).unwrap_or_default())
}

/// The last commit that was made by this time.
pub fn sequence_at(index: &Index, unix_ms: i64) -> Result<Sequence> {
    let (mut low, mut high) = (0, newest(index)?.0);
    while low < high {
        let middle = high - (high - low) / 2;
        if index.require(&keys::data_commit(Sequence(middle)))?.at_unix_ms <= unix_ms {
            low = middle;
        } else {
            high = middle - 1;
        }
    }
    Ok(Sequence(low))
}

/// The JSON of a version that was saved.
pub fn fields(store: &Store, state: ObjectState) -> Result<Bytes> {
    match state {
        ObjectState::Inline(json) => Ok(json.into()),
        ObjectState::Packed(hash) => store.object(hash),
        ObjectState::Deleted | ObjectState::Reverted => Ok(Bytes::new()),
    }
}

/// The key under which an index has this object: none if it lacks the field, and empty for a collection.
fn field_key(json: &[u8], field: &str) -> Result<Option<String>> {
    let fields =
        Fields::from_json(json).map_err(|error| Error::Damaged(format!("an object cannot be read: {error}")))?;
    Ok(fields.get(field).map(|value| value.key().unwrap_or_default()))
}

pub fn matches(json: &[u8], filter: &FieldFilter) -> Result<bool> {
    Ok(field_key(json, &filter.field)?.map_or(filter.or_missing, |key| key == filter.key))
}

/// The last that one layer did to an object, up to a sequence number.
pub fn version_in(
    index: &Index,
    layer: &Layer,
    class: &str,
    name: &str,
    at: Sequence,
) -> Result<Option<ObjectVersion>> {
    let versions = keys::class_versions(layer, class).name(name);
    index.scan_from(&versions, &keys::object_version(layer, class, name, at)).next().transpose()
}

/// The same for each object of a class, by name.
pub fn versions_in<'a>(
    index: &'a Index,
    layer: &Layer,
    class: &str,
    at: Sequence,
) -> impl Iterator<Item = Result<ObjectVersion>> + Send + use<'a> {
    let mut walk = Walk::new(index, layer, class, at);
    std::iter::from_fn(move || walk.next(index).transpose())
}

/// The objects of a class that one layer wrote after one sequence number and up to another, some of them repeatedly.
fn changes_in(
    index: &Index,
    layer: &Layer,
    class: &str,
    after: Sequence,
    up_to: Sequence,
) -> impl Iterator<Item = Result<Vec<String>>> + use<> {
    let rows = index.scan_from(&keys::class_changes(layer, class), &keys::class_change(layer, class, up_to, 0));
    rows.take_while(move |row| row.as_ref().map_or(true, |(sequence, _)| *sequence > after)).map(|row| Ok(row?.1))
}

impl Snapshot {
    /// The uppermost first.
    pub fn layers(&self) -> impl Iterator<Item = &Layer> {
        [&self.layer, &Layer::Prod].into_iter().take(if self.layer == Layer::Prod { 1 } else { 2 })
    }

    pub fn at(&self, sequence: Sequence) -> Snapshot {
        Snapshot { layer: self.layer.clone(), sequence }
    }

    /// The version that shows, unless it is a deletion.
    pub fn get(&self, index: &Index, class: &str, name: &str) -> Result<Option<ObjectVersion>> {
        for layer in self.layers() {
            match version_in(index, layer, class, name, self.sequence)? {
                Some(version) if version.write.state != ObjectState::Reverted => {
                    return Ok(version.write.state.is_saved().then_some(version));
                }
                _ => {}
            }
        }
        Ok(None)
    }

    /// The objects of a class, by name.
    pub fn list(&self, index: &Index, class: &str) -> Listing {
        let walk = |layer| (Walk::new(index, layer, class, self.sequence), None);
        Listing { layers: self.layers().map(walk).collect() }
    }

    /// The objects of a class that were written between this snapshot and another, which may be the earlier.
    pub fn changes(&self, index: &Index, class: &str, other: Sequence) -> Result<BTreeSet<String>> {
        let mut names = BTreeSet::new();
        for layer in self.layers() {
            for part in changes_in(index, layer, class, other.min(self.sequence), other.max(self.sequence)) {
                names.extend(part?);
            }
        }
        Ok(names)
    }

    /// Whether any object of a class was written after an earlier snapshot.
    pub fn has_changes(&self, index: &Index, class: &str, after: Sequence) -> bool {
        self.layers().any(|layer| changes_in(index, layer, class, after, self.sequence).next().is_some())
    }

    /// Every class that a layer has written, in the order of their keys.
    pub fn classes(&self, index: &Index) -> Result<Vec<Path>> {
        let mut classes = Vec::new();
        for layer in self.layers() {
            let (versions, mut start) = (keys::layer_versions(layer), keys::layer_versions(layer));
            while let Some(version) = index.scan_from(&versions, &start).next().transpose()? {
                start = keys::class_versions(layer, &version.write.class.key).past();
                classes.push(version.write.class);
            }
        }
        classes.sort_by(|one, other| one.key.cmp(&other.key));
        classes.dedup_by(|one, other| one.key == other.key);
        Ok(classes)
    }

    /// The versions of an object in both layers, newest first.
    pub fn history(
        &self,
        index: &Index,
        class: &str,
        name: &str,
    ) -> impl Iterator<Item = Result<ObjectVersion>> + Send + use<> {
        let scan = |layer| {
            let start = keys::object_version(layer, class, name, self.sequence);
            index.scan_from(&keys::class_versions(layer, class).name(name), &start).peekable()
        };
        let mut layers: Vec<Peekable<_>> = self.layers().map(scan).collect();
        std::iter::from_fn(move || {
            let rank = |row: &Result<ObjectVersion>| row.as_ref().map_or(u64::MAX, |version| version.sequence.0);
            layers.iter_mut().filter_map(|rows| Some((rank(rows.peek()?), rows))).max_by_key(|it| it.0)?.1.next()
        })
    }
}

/// Merges the layers of a class.
pub struct Listing {
    /// Each with the version that it has come to.
    layers: Vec<(Walk, Option<ObjectVersion>)>,
}

impl Listing {
    pub fn next(&mut self, index: &Index) -> Result<Option<ObjectVersion>> {
        loop {
            for (walk, ahead) in self.layers.iter_mut().filter(|(_, ahead)| ahead.is_none()) {
                *ahead = walk.next(index)?;
            }
            let names = self.layers.iter().filter_map(|(_, ahead)| Some(&ahead.as_ref()?.write.name));
            let Some(name) = names.min().cloned() else { return Ok(None) };
            let mut shown = None;
            for (_, ahead) in &mut self.layers {
                let version = ahead.take_if(|version| version.write.name == name);
                shown = shown.or(version.filter(|version| version.write.state != ObjectState::Reverted));
            }
            if let Some(version) = shown.filter(|version| version.write.state.is_saved()) {
                return Ok(Some(version));
            }
        }
    }
}

/// Goes through the objects of a class in one layer. It jumps over long histories, so their length costs nothing.
struct Walk {
    layer: Layer,
    class: String,
    at: Sequence,
    rows: Rows,
    last_name: Option<String>,
}

type Rows = Box<dyn Iterator<Item = Result<ObjectVersion>> + Send>;

impl Walk {
    fn new(index: &Index, layer: &Layer, class: &str, at: Sequence) -> Walk {
        let rows = Box::new(index.scan(&keys::class_versions(layer, class)).fuse());
        Walk { layer: layer.clone(), class: class.to_owned(), at, rows, last_name: None }
    }

    fn next(&mut self, index: &Index) -> Result<Option<ObjectVersion>> {
        let mut passed = 0;
        while let Some(version) = self.rows.next().transpose()? {
            let (name, is_done) = (&version.write.name, self.last_name.as_ref() == Some(&version.write.name));
            if !is_done && version.sequence <= self.at {
                self.last_name = Some(name.clone());
                return Ok(Some(version));
            }
            passed += 1;
            if passed % MAX_PASSED_VERSIONS == 0 {
                let next = if is_done { Sequence(0) } else { self.at };
                self.seek(index, &keys::object_version(&self.layer, &self.class, name, next));
            }
        }
        Ok(None)
    }

    fn seek(&mut self, index: &Index, start: &Key<ObjectVersion>) {
        self.rows = Box::new(index.scan_from(&keys::class_versions(&self.layer, &self.class), start).fuse());
    }
}
