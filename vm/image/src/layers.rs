//! A program as a stack of images, in which an upper one overrides those below.
//!
//! A change is written as a new top layer. That layer swallows the one below it while the two are of like size, as the
//! levels of a log-structured merge tree do. So the stack's depth, and the bytes written for each byte that changed,
//! grow only with the logarithm of the program's size.

use std::collections::{BTreeSet, HashSet};
use std::io::Write;

use crate::{Entry, Image, ImageError, ImageWriter, Record};

/// A layer stays apart only while it is this many times larger than the one above it.
const LAYER_RATIO: u64 = 4;

/// The images of one program, the base first.
#[derive(Clone, Default)]
pub struct Layers(pub Vec<Image>);

/// Writes one change to a program.
pub struct LayerWriter<W> {
    below: Layers,
    writer: ImageWriter<W>,
    added: HashSet<String>,
    removed: BTreeSet<String>,
}

impl Layers {
    /// Looks a script up by its `ScriptPath::key`.
    pub fn get(&self, key: &str) -> Result<Option<Entry>, ImageError> {
        for image in self.0.iter().rev() {
            if let Some(record) = image.get(key)? {
                return Ok(record.entry);
            }
        }
        Ok(None)
    }

    /// Reads all of the program, to find now any damage that a run could meet.
    pub fn check(&self) -> Result<(), ImageError> {
        if self.0.iter().all(|image| image.check_whole().is_ok()) {
            return Ok(());
        }
        // A unit that has been mended is still damaged in its own layer, where it does no harm.
        self.keys()?.into_iter().try_for_each(|key| self.get(key)?.as_ref().map_or(Ok(()), Entry::verify))
    }

    /// The keys of all the program's scripts.
    pub fn keys(&self) -> Result<HashSet<&str>, ImageError> {
        let mut keys = HashSet::new();
        for image in &self.0 {
            for record in image.records()? {
                match record.entry {
                    Some(_) => keys.insert(record.key),
                    None => keys.remove(record.key),
                };
            }
        }
        Ok(keys)
    }
}

impl<W: Write> LayerWriter<W> {
    pub fn new(below: Layers, output: W) -> Result<Self, ImageError> {
        Ok(LayerWriter { below, writer: ImageWriter::new(output)?, added: HashSet::new(), removed: BTreeSet::new() })
    }

    /// Adds or replaces a script. The first word on a key stands, here and in `remove`.
    pub fn add(&mut self, key: &str, entry: &Entry) -> Result<(), ImageError> {
        if !self.removed.contains(key) && self.added.insert(key.to_owned()) {
            self.writer.add(key, entry)?;
        }
        Ok(())
    }

    pub fn remove(&mut self, key: &str) {
        if !self.added.contains(key) {
            self.removed.insert(key.to_owned());
        }
    }

    /// Gives the layers that are left, and the output, which now holds the image that belongs on top of them.
    pub fn finish(mut self) -> Result<(Layers, W), ImageError> {
        // Removals weigh next to nothing in bytes, so they are weighed by count: they must free their space in the end.
        while let Some(image) = self.below.0.pop_if(|image| {
            image.size_bytes() <= self.writer.size_bytes() * LAYER_RATIO
                || image.record_count() <= self.removed.len() as u64 * LAYER_RATIO
        }) {
            self.swallow(&image)?;
        }
        for key in &self.removed {
            if self.below.get(key)?.is_some() {
                self.writer.remove(key)?;
            }
        }
        Ok((self.below, self.writer.finish()?))
    }

    fn swallow(&mut self, image: &Image) -> Result<(), ImageError> {
        // The new image's checksum must not vouch for damage that was copied into it.
        let is_intact = image.check_whole().is_ok();
        for Record { key, entry } in image.records()? {
            match entry {
                _ if self.added.contains(key) || self.removed.contains(key) => {}
                Some(entry) if is_intact => self.add(key, &entry)?,
                Some(entry) => entry.verify().and_then(|()| self.add(key, &entry))?,
                None => self.remove(key),
            }
        }
        Ok(())
    }
}
