//! Append-only files of checksummed objects.
//!
//! A torn tail needs no repair. It is dead space: a scan passes over it, and a location that points into it fails its
//! checksum or holds another key, and reads as missing.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use argot_migrations::current::Location;
use argot_migrations::{frame, sync_folder};
use bytes::Bytes;
use parking_lot::{Mutex, RwLock};
use rustix::io::Errno;

use crate::error::Result;
use crate::limits::PACK_BYTES;

pub struct Packs {
    folder: PathBuf,
    files: RwLock<BTreeMap<u32, Arc<File>>>,
    tail: Mutex<Tail>,
    /// After a failed sync the kernel may have dropped the pages, so no later success could be believed.
    has_failed: AtomicBool,
}

/// The pack that is being filled.
struct Tail {
    pack: u32,
    file: Arc<File>,
    size_bytes: u64,
}

impl Packs {
    pub fn open(folder: PathBuf) -> io::Result<Packs> {
        let mut files = BTreeMap::new();
        for pack in numbers(&folder)? {
            files.insert(pack, Arc::new(File::open(pack_path(&folder, pack))?));
        }
        let tail = Tail::open(&folder, files.keys().next_back().copied().unwrap_or(1))?;
        files.insert(tail.pack, tail.file.clone());
        Ok(Packs { folder, files: RwLock::new(files), tail: Mutex::new(tail), has_failed: AtomicBool::new(false) })
    }

    /// Gives another folder links to the packs of one, and a pack of its own for whatever is added.
    pub fn link(from: &Path, to: &Path) -> io::Result<()> {
        let packs = numbers(from)?;
        packs.iter().try_for_each(|pack| symlink(pack_path(from, *pack), pack_path(to, *pack)))?;
        Tail::open(to, packs.into_iter().max().unwrap_or(0) + 1).map(drop)
    }

    pub fn append(&self, key: &[u8], bytes: &[u8]) -> io::Result<Location> {
        let payload = [&[u8::try_from(key.len()).expect("a key holds a hash or two")], key, bytes].concat();
        let mut buffer = Vec::with_capacity(frame::HEADER_BYTES + payload.len());
        let mut tail = self.tail.lock();
        if tail.size_bytes >= PACK_BYTES {
            self.begin_next(&mut tail)?;
        }
        let offset = tail.size_bytes;
        frame::append(&mut buffer, offset, &payload);
        tail.file.write_all_at(&buffer, offset)?;
        tail.size_bytes += buffer.len() as u64;
        Ok(Location { pack: tail.pack, offset, frame_bytes: buffer.len() as u32 })
    }

    pub fn read(&self, location: &Location, key: &[u8]) -> io::Result<Option<Bytes>> {
        let Some(file) = self.files.read().get(&location.pack).cloned() else { return Ok(None) };
        let mut buffer = vec![0; location.frame_bytes as usize];
        match file.read_exact_at(&mut buffer, location.offset) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(None),
            // That is how a disk tells of a bad sector.
            Err(error) if Errno::from_io_error(&error) == Some(Errno::IO) => return Ok(None),
            result => result?,
        }
        let buffer = Bytes::from(buffer);
        let found = frame::payload(&buffer, location.offset).and_then(split_key).filter(|(found, _)| *found == key);
        Ok(found.map(|(_, bytes)| buffer.slice_ref(bytes)))
    }

    /// Visits the key, place and bytes of every whole frame, oldest first.
    pub fn scan_pack(&self, pack: u32, mut visit: impl FnMut(&[u8], Location, &[u8]) -> Result<()>) -> Result<()> {
        for (offset, payload) in frame::all(&fs::read(pack_path(&self.folder, pack))?) {
            let location = Location { pack, offset, frame_bytes: (frame::HEADER_BYTES + payload.len()) as u32 };
            split_key(payload).map_or(Ok(()), |(key, bytes)| visit(key, location, bytes))?;
        }
        Ok(())
    }

    /// In bytes, by pack.
    pub fn sizes(&self) -> io::Result<BTreeMap<u32, u64>> {
        self.files.read().iter().map(|(pack, file)| Ok((*pack, file.metadata()?.len()))).collect()
    }

    /// Begins a pack, and gives its number.
    pub fn close_tail(&self) -> io::Result<u32> {
        let mut tail = self.tail.lock();
        self.begin_next(&mut tail).map(|()| tail.pack)
    }

    pub fn remove(&self, pack: u32) -> io::Result<()> {
        self.files.write().remove(&pack);
        fs::remove_file(pack_path(&self.folder, pack))
    }

    /// Earlier packs were synced when they filled.
    pub fn sync(&self) -> io::Result<()> {
        let file = self.tail.lock().file.clone();
        self.sync_file(&file)
    }

    fn begin_next(&self, tail: &mut Tail) -> io::Result<()> {
        self.sync_file(&tail.file)?;
        *tail = Tail::open(&self.folder, tail.pack + 1)?;
        self.files.write().insert(tail.pack, tail.file.clone());
        Ok(())
    }

    fn sync_file(&self, file: &File) -> io::Result<()> {
        file.sync_data().inspect_err(|_| self.has_failed.store(true, Ordering::SeqCst))?;
        if self.has_failed.load(Ordering::SeqCst) {
            Err(io::Error::other("a sync of the packs has failed"))
        } else {
            Ok(())
        }
    }
}

impl Tail {
    fn open(folder: &Path, pack: u32) -> io::Result<Tail> {
        let path = pack_path(folder, pack);
        let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        sync_folder(folder)?;
        Ok(Tail { pack, size_bytes: file.metadata()?.len(), file: Arc::new(file) })
    }
}

fn numbers(folder: &Path) -> io::Result<Vec<u32>> {
    let number = |entry: fs::DirEntry| entry.file_name().to_str()?.strip_suffix(".pack")?.parse().ok();
    fs::read_dir(folder)?.filter_map(|entry| entry.map(number).transpose()).collect()
}

fn pack_path(folder: &Path, pack: u32) -> PathBuf {
    folder.join(format!("{pack:08}.pack"))
}

fn split_key(payload: &[u8]) -> Option<(&[u8], &[u8])> {
    let (key_bytes, rest) = payload.split_first()?;
    rest.split_at_checked(usize::from(*key_bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_pack_gives_way_to_the_next() {
        let folder = tempfile::tempdir().unwrap();
        let packs = Packs::open(folder.path().into()).unwrap();
        let first = packs.append(b"a", b"first").unwrap();
        packs.tail.lock().file.set_len(PACK_BYTES).unwrap();

        let packs = Packs::open(folder.path().into()).unwrap();
        let second = packs.append(b"b", b"second").unwrap();
        assert_eq!((second.pack, second.offset), (2, 0));
        for packs in [packs, Packs::open(folder.path().into()).unwrap()] {
            assert_eq!(packs.read(&first, b"a").unwrap().unwrap(), "first");
            assert_eq!(packs.read(&second, b"b").unwrap().unwrap(), "second");
            assert_eq!(packs.read(&second, b"a").unwrap(), None);
        }
    }
}
