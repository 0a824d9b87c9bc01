//! Writes an image in one pass. Code goes straight to the output; only line tables and the index wait in memory.

use std::io::{self, Write};

use argot_vm::BYTECODE_VERSION;
use xxhash_rust::xxh3::Xxh3Default;

use crate::Entry;
use crate::format::{MAGIC, RecordHeader, Slot, Trailer, key_hash, probe};

/// Scripts lie in the order in which they are added, and each key is added once.
pub struct ImageWriter<W> {
    output: W,
    offset: u64,
    checksum: Xxh3Default,
    lines: Vec<u8>,
    slots: Vec<Slot>,
}

impl<W: Write> ImageWriter<W> {
    pub fn new(output: W) -> io::Result<Self> {
        let mut writer =
            ImageWriter { output, offset: 0, checksum: Xxh3Default::new(), lines: Vec::new(), slots: Vec::new() };
        writer.write(&MAGIC)?;
        Ok(writer)
    }

    pub fn add(&mut self, key: &str, entry: &Entry) -> io::Result<()> {
        self.record(key, &entry.path, entry.source_hash, &entry.unit.code, &entry.unit.lines)
    }

    /// Marks a script of a lower layer as removed.
    pub fn remove(&mut self, key: &str) -> io::Result<()> {
        self.record(key, "", [0; 32], &[], &[])
    }

    /// The size so far, without the index.
    pub fn size_bytes(&self) -> u64 {
        self.offset + self.lines.len() as u64
    }

    /// Completes the image, flushes the output and gives it back.
    pub fn finish(mut self) -> io::Result<W> {
        let lines_offset = self.offset;
        let lines = std::mem::take(&mut self.lines);
        self.write(&lines)?;
        let slots_offset = self.offset;
        let index = self.index();
        for slot in &index {
            self.write(&slot.encode(self.offset))?;
        }
        let trailer = Trailer {
            bytecode_version: BYTECODE_VERSION,
            records: self.slots.len() as u64,
            lines_offset,
            slots_offset,
            slots: index.len() as u64,
            checksum: self.checksum.digest(),
        };
        self.output.write_all(&trailer.encode(self.offset))?;
        self.output.flush()?;
        Ok(self.output)
    }

    fn record(&mut self, key: &str, path: &str, source_hash: [u8; 32], code: &[u8], lines: &[u8]) -> io::Result<()> {
        let (code_bytes, lines_start, lines_bytes) = (code.len() as u64, self.lines.len() as u64, lines.len() as u64);
        let header = RecordHeader { key, path, source_hash, code_bytes, lines_start, lines_bytes };
        self.slots.push(Slot { key_hash: key_hash(key), record_offset: self.offset });
        self.lines.extend_from_slice(lines);
        self.write(&header.encode(self.offset))?;
        self.write(code)
    }

    /// A table that is at most two thirds full, so that a search for a missing key ends soon.
    fn index(&self) -> Vec<Slot> {
        let mut index = vec![Slot::default(); self.slots.len() * 3 / 2 + 1];
        for slot in &self.slots {
            let free = probe(slot.key_hash, index.len() as u64).find(|&at| index[at as usize].record_offset == 0);
            index[free.expect("the index has more slots than keys") as usize] = *slot;
        }
        index
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.checksum.update(bytes);
        self.offset += bytes.len() as u64;
        self.output.write_all(bytes)
    }
}
