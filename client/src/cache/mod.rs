//! The cache of images on this machine, which any number of processes share without locks.
//!
//! It is one folder with two kinds of file. A *layer* is an image under a random name, written once. A *head* is a
//! small file that names one program's layers, and is replaced by renaming. Nothing is synced: whatever a crash or a
//! race leaves behind fails a checksum or is missing, and either is a miss.

mod head;
mod trim;
mod trust;

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use argot_image::{Entry, Image, ImageError, LayerWriter, Layers};
use tempfile::NamedTempFile;

use crate::Error;
use crate::limits::{DEFAULT_CACHE_BYTES, USE_RESOLUTION, WRITE_BUFFER_BYTES};
use head::{Head, LayerName};

/// Files of another layout belong in a folder of another name.
const FOLDER: &str = "images-1";
const SHOWN_FOLDER: &str = "sources";
const HEAD_PREFIX: &str = "head-";
const LAYER_PREFIX: &str = "layer-";

/// Where images are kept between runs. A cache that cannot be written is no error: images then stay in memory.
#[derive(Clone, Debug)]
pub struct Cache {
    folder: Option<PathBuf>,
    limit_bytes: u64,
}

/// One program's place in the cache. Programs of one family, such as the entries of one database, can share layers.
pub(crate) struct Shelf {
    cache: Cache,
    /// A program has a head under each of its family's names, such as each address of a cluster.
    heads: Vec<String>,
    family_heads: Vec<String>,
}

/// A program's images, with the note that says what they are a copy of.
#[derive(Clone, Default)]
pub(crate) struct Cached<Note> {
    pub note: Note,
    pub layers: Layers,
    /// The files of the layers. There are fewer names than layers when the upper ones are only in memory.
    names: Vec<LayerName>,
}

/// A change to a cached program that is being written.
pub(crate) struct Draft<'a> {
    shelf: &'a Shelf,
    names: Vec<LayerName>,
    writer: LayerWriter<Output>,
}

/// Where a draft is written.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Medium {
    Disk,
    Memory,
}

enum Output {
    File(BufWriter<NamedTempFile>),
    Memory(Vec<u8>),
}

impl Cache {
    pub fn new(folder: impl AsRef<Path>) -> Self {
        Cache { folder: Some(folder.as_ref().join(FOLDER)), limit_bytes: DEFAULT_CACHE_BYTES }
    }

    /// A cache that keeps nothing.
    pub fn none() -> Self {
        Cache { folder: None, limit_bytes: 0 }
    }

    /// Bounds the cache's size. The programs that were used longest ago make room.
    pub fn with_limit(self, limit_bytes: u64) -> Self {
        Cache { limit_bytes, ..self }
    }

    /// The folder that the user named.
    pub(crate) fn home(&self) -> Option<&Path> {
        self.folder.as_deref()?.parent()
    }

    /// Where [`Cache::show_source`] writes. Each folder in it is the root of one script.
    pub fn shown_folder(&self) -> Option<PathBuf> {
        Some(self.home()?.join(SHOWN_FOLDER))
    }

    /// All that it writes lies in these.
    pub(crate) fn folders(&self) -> impl Iterator<Item = PathBuf> + use<> {
        self.folder.clone().into_iter().chain(self.shown_folder())
    }

    pub(crate) fn shelf(&self, family_names: &[impl AsRef<[u8]>], program: &[u8]) -> Shelf {
        let head = |family: &[u8], program: &[u8]| {
            let hash =
                blake3::Hasher::new().update(&family.len().to_le_bytes()).update(family).update(program).finalize();
            format!("{HEAD_PREFIX}{}", &hash.to_hex()[..32])
        };
        let heads = |program| family_names.iter().map(|family| head(family.as_ref(), program)).collect();
        Shelf { cache: self.clone(), heads: heads(program), family_heads: heads(b"") }
    }

    fn folder(&self) -> io::Result<&Path> {
        self.folder.as_deref().ok_or_else(|| io::ErrorKind::Unsupported.into())
    }

    fn read_head(&self, name: &str) -> Option<(Head, File, SystemTime)> {
        let (mut file, metadata) = self.open_own(name)?;
        let mut bytes = vec![0; metadata.len().try_into().ok()?];
        file.read_exact(&mut bytes).ok()?;
        Some((Head::unseal(bytes.into())?, file, metadata.modified().ok()?))
    }

    fn open<Note: prost::Message + Default>(&self, name: &str) -> Option<Cached<Note>> {
        let (head, file, used) = self.read_head(name).filter(|_| self.is_trusted())?;
        if used.elapsed().is_ok_and(|age| age > USE_RESOLUTION) {
            file.set_modified(SystemTime::now()).ok();
        }
        let map = |layer: &LayerName| {
            Image::map(&self.open_own(&layer.file)?.0).ok().filter(|image| image.id().0 == layer.image)
        };
        let layers = Layers(head.layers.iter().map(map).collect::<Option<_>>()?);
        Some(Cached { note: Note::decode(head.note).ok()?, layers, names: head.layers })
    }

    /// Creates a file that only its owner can read, and that is removed unless it is kept.
    fn create(&self, prefix: &str) -> io::Result<NamedTempFile> {
        self.claim(self.folder()?)?;
        tempfile::Builder::new().prefix(prefix).rand_bytes(16).tempfile_in(self.folder()?)
    }

    fn write_head(&self, name: &str, sealed: &[u8]) -> io::Result<()> {
        let mut file = self.create("new-")?;
        file.write_all(sealed)?;
        file.persist(self.folder()?.join(name))?;
        Ok(())
    }
}

impl Shelf {
    pub fn open<Note: prost::Message + Default>(&self) -> Option<Cached<Note>> {
        self.heads.iter().find_map(|head| self.cache.open(head))
    }

    /// The family's program that was stored last: a start for one that has not been stored yet.
    pub fn open_relative<Note: prost::Message + Default>(&self) -> Option<Cached<Note>> {
        self.family_heads.iter().find_map(|head| self.cache.open(head))
    }

    pub fn draft<Note>(&self, below: &Cached<Note>, medium: Medium) -> Result<Draft<'_>, ImageError> {
        let file = (medium == Medium::Disk && below.is_on_disk()).then(|| self.cache.create(LAYER_PREFIX));
        let output = match file {
            Some(Ok(file)) => Output::File(BufWriter::with_capacity(WRITE_BUFFER_BYTES, file)),
            _ => Output::Memory(Vec::new()),
        };
        Ok(Draft { shelf: self, names: below.names.clone(), writer: LayerWriter::new(below.layers.clone(), output)? })
    }

    /// Makes `program` the one that this shelf holds, if the cache can be written.
    pub fn publish<Note: prost::Message>(&self, program: &Cached<Note>) {
        self.try_publish(program, 0).ok();
    }

    /// Forgets a program that is known to be damaged.
    pub fn discard(&self) {
        for name in self.heads.iter().chain(&self.family_heads) {
            self.cache.folder().and_then(|folder| fs::remove_file(folder.join(name))).ok();
        }
    }

    fn try_publish<Note: prost::Message>(&self, program: &Cached<Note>, new_bytes: u64) -> io::Result<()> {
        if !program.is_on_disk() {
            return Ok(());
        }
        let sealed = Head { layers: program.names.clone(), note: program.note.encode_to_vec().into() }.seal();
        // A relative needs no more than a recent base to start from.
        let is_new_base = new_bytes > 0 && program.names.len() == 1;
        let heads: Vec<_> = self.heads.iter().chain(self.family_heads.iter().filter(|_| is_new_base)).collect();
        for head in &heads {
            self.cache.write_head(head, &sealed)?;
        }
        self.cache.record_growth(new_bytes + (sealed.len() * heads.len()) as u64, heads.len() as u64 + 1)
    }
}

impl<Note> Cached<Note> {
    /// The same images under another note.
    pub fn with_note(&self, note: Note) -> Self {
        Cached { note, layers: self.layers.clone(), names: self.names.clone() }
    }

    fn is_on_disk(&self) -> bool {
        self.names.len() == self.layers.0.len()
    }
}

impl<Note: Default> Cached<Note> {
    /// Runs `update` on this program, and again if the cache lets it down: in memory if the disk fails, and from
    /// nothing if this program proves damaged.
    pub fn update(mut self, mut update: impl FnMut(&Self, Medium) -> Result<Self, Error>) -> Result<Self, Error> {
        let mut medium = Medium::Disk;
        loop {
            match update(&self, medium) {
                Err(Error::Cache(ImageError::Io(_))) if medium == Medium::Disk => medium = Medium::Memory,
                Err(Error::Cache(_)) if !self.layers.0.is_empty() => self = Self::default(),
                outcome => return outcome,
            }
        }
    }
}

impl Draft<'_> {
    pub fn add(&mut self, key: &str, entry: &Entry) -> Result<(), ImageError> {
        self.writer.add(key, entry)
    }

    pub fn remove(&mut self, key: &str) {
        self.writer.remove(key);
    }

    pub fn commit<Note: prost::Message>(mut self, note: Note) -> Result<Cached<Note>, ImageError> {
        let (mut layers, output) = self.writer.finish()?;
        self.names.truncate(layers.0.len());
        let top = match output {
            Output::Memory(bytes) => Image::from_bytes(bytes.into())?,
            Output::File(buffered) => {
                let file = buffered.into_inner().map_err(io::IntoInnerError::into_error)?;
                let image = Image::map(file.as_file())?;
                let (_, path) = file.keep().map_err(io::Error::from)?;
                let file = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
                self.names.push(LayerName { file, image: image.id().0 });
                image
            }
        };
        let new_bytes = top.size_bytes();
        layers.0.push(top);
        let program = Cached { note, layers, names: self.names };
        self.shelf.try_publish(&program, new_bytes).ok();
        Ok(program)
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Output::File(file) => file.write(bytes),
            Output::Memory(memory) => memory.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Output::File(file) => file.flush(),
            Output::Memory(_) => Ok(()),
        }
    }
}
