//! The container that both halves of a unit use: numbered sections, each with its own checksum.
//!
//! It is the format version, the number of sections, the end and checksum of each, and then their bytes. These are
//! all 32-bit and little-endian. So one section is found and checked without a look at any other.

use xxhash_rust::xxh3::xxh3_64;

use super::BYTECODE_VERSION;
use super::names::as_text;

/// Why stored bytecode cannot be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Damage {
    #[error("the bytecode is damaged: a checksum does not match")]
    Checksum,
    #[error("the bytecode is damaged: it is malformed")]
    Malformed,
    #[error("the bytecode has format {0}, and this build runs format {BYTECODE_VERSION}")]
    Version(u32),
}

#[derive(Clone, Copy)]
pub struct Sections<'a> {
    table: &'a [[u8; 8]],
    bodies: &'a [u8],
}

#[derive(Default)]
pub struct SectionsWriter {
    ends: Vec<usize>,
    pub bytes: Vec<u8>,
}

/// Reads a section from front to back.
#[derive(Clone, Copy)]
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Sections<'a> {
    pub fn read(bytes: &'a [u8]) -> Result<Sections<'a>, Damage> {
        let mut reader = Reader(bytes);
        let [version, count] = words(reader.records::<8>(1)?[0]);
        if version != BYTECODE_VERSION {
            return Err(Damage::Version(version));
        }
        Ok(Sections { table: reader.records(count)?, bodies: reader.0 })
    }

    pub fn count(self) -> usize {
        self.table.len()
    }

    #[inline]
    pub fn get(self, index: usize) -> Result<Reader<'a>, Damage> {
        let body = self.unchecked(index)?;
        let [_, expected] = words(self.table[index]);
        if checksum(body.0, index, self.count()) == expected { Ok(body) } else { Err(Damage::Checksum) }
    }

    /// A section that may be damaged.
    #[inline]
    pub fn unchecked(self, index: usize) -> Result<Reader<'a>, Damage> {
        let [end, _] = words(*self.table.get(index).ok_or(Damage::Malformed)?);
        let [start, _] = index.checked_sub(1).map_or([0; 2], |previous| words(self.table[previous]));
        self.bodies.get(start as usize..end as usize).map(Reader).ok_or(Damage::Malformed)
    }

    /// Checks that nothing follows the last section.
    pub fn check_length(self) -> Result<(), Damage> {
        let [end, _] = self.table.last().map_or([0; 2], |last| words(*last));
        if end as usize == self.bodies.len() { Ok(()) } else { Err(Damage::Malformed) }
    }
}

impl SectionsWriter {
    pub fn number(&mut self, number: u32) {
        write_number(&mut self.bytes, number);
    }

    pub fn text(&mut self, text: &str) {
        write_text(&mut self.bytes, text);
    }

    pub fn words(&mut self, words: impl IntoIterator<Item = u32>) {
        self.bytes.extend(words.into_iter().flat_map(u32::to_le_bytes));
    }

    pub fn end_section(&mut self) {
        self.ends.push(self.bytes.len());
    }

    pub fn finish(self) -> Vec<u8> {
        let (count, mut start) = (self.ends.len(), 0);
        let mut whole =
            SectionsWriter { ends: Vec::new(), bytes: Vec::with_capacity(8 + 8 * count + self.bytes.len()) };
        whole.words([BYTECODE_VERSION, count as u32]);
        for (index, &end) in self.ends.iter().enumerate() {
            whole.words([end as u32, checksum(&self.bytes[std::mem::replace(&mut start, end)..end], index, count)]);
        }
        whole.bytes.extend(self.bytes);
        whole.bytes
    }
}

impl<'a> Reader<'a> {
    #[inline(always)]
    pub fn number(&mut self) -> Result<u32, Damage> {
        let [byte @ ..0x80, rest @ ..] = self.0 else { return self.long_number() };
        self.0 = rest;
        Ok((*byte).into())
    }

    fn long_number(&mut self) -> Result<u32, Damage> {
        leb128::read::unsigned(&mut self.0).ok().and_then(|number| number.try_into().ok()).ok_or(Damage::Malformed)
    }

    #[inline]
    pub fn bytes(&mut self, length: usize) -> Result<&'a [u8], Damage> {
        self.0.split_off(..length).ok_or(Damage::Malformed)
    }

    pub fn records<const N: usize>(&mut self, count: u32) -> Result<&'a [[u8; N]], Damage> {
        Ok(self.bytes(count as usize * N)?.as_chunks().0)
    }

    #[inline]
    pub fn text(&mut self) -> Result<&'a str, Damage> {
        as_text(self.text_bytes()?).ok_or(Damage::Malformed)
    }

    #[inline]
    pub fn text_bytes(&mut self) -> Result<&'a [u8], Damage> {
        let length = self.number()?;
        self.bytes(length as usize)
    }

    pub fn text_at(self, offset: u32) -> Result<&'a str, Damage> {
        Reader(self.0.get(offset as usize..).ok_or(Damage::Malformed)?).text()
    }
}

/// Makes every checksum right, whatever the sections hold.
pub fn reseal(bytes: &mut [u8]) {
    let Ok(sections) = Sections::read(bytes) else { return };
    let sum = |index| sections.unchecked(index).map_or(0, |body| checksum(body.0, index, sections.count()));
    let sums: Vec<u32> = (0..sections.count()).map(sum).collect();
    for (record, sum) in bytes.as_chunks_mut::<8>().0[1..].iter_mut().zip(sums) {
        record[4..].copy_from_slice(&sum.to_le_bytes());
    }
}

pub fn write_number(bytes: &mut Vec<u8>, number: u32) {
    leb128::write::unsigned(bytes, number.into()).expect("writing to a vector cannot fail");
}

/// Appends a text, and gives its offset.
pub fn write_text(bytes: &mut Vec<u8>, text: &str) -> u32 {
    let offset = bytes.len() as u32;
    write_number(bytes, text.len() as u32);
    bytes.extend(text.as_bytes());
    offset
}

#[inline]
pub fn words<const BYTES: usize, const N: usize>(record: [u8; BYTES]) -> [u32; N] {
    std::array::from_fn(|index| u32::from_le_bytes(record.as_chunks().0[index]))
}

fn checksum(body: &[u8], index: usize, count: usize) -> u32 {
    xxh3_64(body) as u32 ^ index as u32 ^ (count as u32).rotate_left(16)
}
