//! The repository's objects. They lie in packs alone, each once, so a revision of any size adds a few files.
//!
//! Small packs are merged until each is twice the size of all smaller ones. So there are few, and an object is copied
//! about as often as the repository doubles. No entry is a delta, which makes a merge a concatenation.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, BufRead, Read, Write};
use std::path::{Path, PathBuf};

use argot_migrations::sync_folder;
use gix_hash::{ObjectId, oid};
use gix_object::{Data, Kind, WriteTo};
use gix_pack::Bundle;
use gix_pack::data::entry::Header;
use gix_pack::data::{Version, header};
use gix_utils::progress::Discard;
use gix_zlib::Compression;

use super::HASH;
use crate::chore::Stop;
use crate::error::{Error, Result};
use crate::limits::{GIT_DEFLATE_LEVEL, GIT_HELD_BYTES, GIT_LARGE_PACK_BYTES, GIT_SMALL_PACKS};

pub const PACKS: &str = "objects/pack";

/// Where a pack is made, so that a clone that copies `objects` meets no file that is about to go.
const SCRATCH: &str = "argot-scratch";

pub struct Objects {
    repository: PathBuf,
    packs: Vec<Pack>,
    /// Those that are in no pack yet.
    held: HashMap<ObjectId, (Kind, Vec<u8>)>,
    held_bytes: usize,
    stop: Stop,
}

struct Pack {
    id: ObjectId,
    bundle: Bundle,
    /// Of its two files.
    sizes: [u64; 2],
}

impl Objects {
    /// Reads these packs in full, and fails if any is not as it was written.
    pub fn open(repository: &Path, ids: &[ObjectId], stop: &Stop) -> Result<Objects> {
        let packs = ids.iter().map(|id| Pack::open(repository, *id)).collect::<Result<Vec<_>>>()?;
        packs.iter().try_for_each(|pack| pack.verify(stop))?;
        for folder in [PACKS, SCRATCH] {
            fs::create_dir_all(repository.join(folder))?;
        }
        ["objects", ".."].iter().try_for_each(|parent| sync_folder(&repository.join(parent)))?;
        Ok(Objects { repository: repository.into(), packs, held: HashMap::new(), held_bytes: 0, stop: stop.clone() })
    }

    pub fn packs(&self) -> Vec<ObjectId> {
        self.packs.iter().map(|pack| pack.id).collect()
    }

    pub fn are_in_place(&self) -> bool {
        self.packs.iter().all(|pack| sizes(&self.repository, pack.id).is_ok_and(|sizes| sizes == pack.sizes))
    }

    pub fn encode(object: &impl WriteTo) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        object.write_to(&mut bytes)?;
        Ok(bytes)
    }

    pub fn add_encoded(&mut self, object: &impl WriteTo) -> Result<ObjectId> {
        self.add(object.kind(), Objects::encode(object)?)
    }

    pub fn add(&mut self, kind: Kind, bytes: Vec<u8>) -> Result<ObjectId> {
        let id = gix_object::compute_hash(HASH, kind, &bytes)?;
        self.insert(id, kind, bytes).map(|()| id)
    }

    pub fn insert(&mut self, id: ObjectId, kind: Kind, bytes: Vec<u8>) -> Result<()> {
        if !self.held.contains_key(&id) && self.packs.iter().all(|pack| pack.bundle.index.lookup(id).is_none()) {
            self.held_bytes += bytes.len();
            self.held.insert(id, (kind, bytes));
        }
        if self.held_bytes > GIT_HELD_BYTES { self.flush() } else { Ok(()) }
    }

    /// Makes a pack of what is held. If that fails, all of it is still held.
    pub fn flush(&mut self) -> Result<()> {
        let (count, mut entries) = (self.held.len() as u32, Vec::new());
        let level = Compression::new(GIT_DEFLATE_LEVEL).expect("the level is valid");
        for (kind, bytes) in self.held.values() {
            self.stop.check()?;
            let header = match kind {
                Kind::Blob => Header::Blob,
                Kind::Tree => Header::Tree,
                Kind::Commit => Header::Commit,
                Kind::Tag => Header::Tag,
            };
            header.write_to(bytes.len() as u64, &mut entries)?;
            let mut deflate = gix_zlib::stream::deflate::Write::new(&mut entries, level);
            deflate.write_all(bytes).and_then(|()| deflate.flush())?;
        }
        if count > 0 {
            self.packs.push(self.write_pack(count, &[&entries])?);
        }
        (self.held, self.held_bytes) = (HashMap::new(), 0);
        Ok(())
    }

    /// Merges small packs, if there are many. The files of those that it replaces stay until the next merge, for the
    /// sake of a clone that is reading them.
    pub fn merge(&mut self) -> Result<()> {
        let size = |pack: &Pack| pack.bundle.pack.data_len();
        self.packs.sort_by_key(size);
        let small = &self.packs[..self.packs.partition_point(|pack| size(pack) < GIT_LARGE_PACK_BYTES)];
        if small.len() <= GIT_SMALL_PACKS {
            return Ok(());
        }
        let (mut merged, mut smaller_bytes) = (2, 0);
        for (at, pack) in small.iter().enumerate() {
            if size(pack) < 2 * smaller_bytes && smaller_bytes < GIT_LARGE_PACK_BYTES {
                merged = at + 1;
            }
            smaller_bytes += size(pack);
        }
        self.sweep()?;
        let parts = &small[..merged];
        parts.iter().try_for_each(|pack| pack.verify(&self.stop))?;
        let count = parts.iter().map(|pack| pack.bundle.pack.num_objects()).sum();
        let pack = self.write_pack(count, &parts.iter().map(Pack::entries).collect::<Vec<_>>())?;
        self.packs.splice(..merged, [pack]);
        Ok(())
    }

    /// Removes the files of merged packs, and whatever a crash left.
    pub fn sweep(&self) -> Result<()> {
        let kept: HashSet<_> =
            self.packs.iter().flat_map(|pack| files(&self.repository.join(PACKS), pack.id)).collect();
        for folder in [PACKS, SCRATCH] {
            for file in fs::read_dir(self.repository.join(folder))? {
                let file = file?.path();
                if !kept.contains(&file) {
                    fs::remove_file(file)?;
                }
            }
        }
        Ok(())
    }

    fn write_pack(&self, count: u32, entries: &[&[u8]]) -> Result<Pack> {
        let (header, mut hasher) = (header::encode(Version::V2, count), gix_hash::hasher(HASH));
        hasher.update(&header);
        entries.iter().for_each(|part| hasher.update(part));
        let id = hasher.try_finalize()?;
        let mut stream: Box<dyn BufRead> = Box::new(&header[..]);
        for part in entries.iter().copied().chain([id.as_bytes()]) {
            stream = Box::new(stream.chain(part));
        }
        let (scratch, packs) = (self.repository.join(SCRATCH), self.repository.join(PACKS));
        let (is_stopped, no_bases) = (|| self.stop.is_due(), None::<gix_object::find::Never>);
        let options = gix_pack::bundle::write::Options::default();
        let made = Bundle::write_to_directory(
            &mut stream,
            Some(&scratch),
            &mut Discard,
            &is_stopped,
            no_bases,
            HASH,
            options,
        )?;
        made.keep_path.map_or(Ok(()), fs::remove_file)?;
        for (made, place) in files(&scratch, id).into_iter().zip(files(&packs, id)) {
            File::open(&made)?.sync_data()?;
            fs::rename(made, place)?;
        }
        sync_folder(&packs)?;
        Pack::open(&self.repository, id)
    }
}

impl gix_object::Find for Objects {
    fn try_find<'a>(&self, id: &oid, buffer: &'a mut Vec<u8>) -> gix_error::Result<Option<Data<'a>>> {
        if let Some((kind, bytes)) = self.held.get(id) {
            buffer.clone_from(bytes);
            return Ok(Some(Data { kind: *kind, object_hash: HASH, data: buffer }));
        }
        let Some(pack) = self.packs.iter().find(|pack| pack.bundle.index.lookup(id).is_some()) else { return Ok(None) };
        let found = pack.bundle.find(id, buffer, &mut gix_zlib::Inflate::default(), &mut gix_pack::cache::Never)?;
        // A tree that was damaged since the pack was checked must not go into new commits.
        found.map(|(data, _)| data.verify_checksum(id).map(|_| data)).transpose()
    }
}

impl Pack {
    fn open(repository: &Path, id: ObjectId) -> Result<Pack> {
        let [data, _] = files(&repository.join(PACKS), id);
        Ok(Pack { id, bundle: Bundle::at(data, HASH)?, sizes: sizes(repository, id)? })
    }

    fn verify(&self, stop: &Stop) -> Result<()> {
        let Bundle { pack, index } = &self.bundle;
        index.verify_checksum(&mut Discard, &|| stop.is_due())?;
        if [pack.verify_checksum(&mut Discard, &|| stop.is_due())?, index.pack_checksum()] != [self.id; 2] {
            return Err(Error::Damaged(format!("pack {} has been replaced", self.id)));
        }
        Ok(())
    }

    fn entries(&self) -> &[u8] {
        let pack = &self.bundle.pack;
        pack.entry_slice(header::SIZE as u64..pack.pack_end() as u64).expect("a pack holds its own entries")
    }
}

/// A pack's data and then its index, by which git finds it.
pub fn files(folder: &Path, id: ObjectId) -> [PathBuf; 2] {
    ["pack", "idx"].map(|extension| folder.join(format!("pack-{id}.{extension}")))
}

fn sizes(repository: &Path, id: ObjectId) -> io::Result<[u64; 2]> {
    let [data, index] = files(&repository.join(PACKS), id);
    Ok([data.metadata()?.len(), index.metadata()?.len()])
}
