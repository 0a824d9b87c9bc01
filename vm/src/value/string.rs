//! Strings: UTF-8 with room to grow, a count of code points and a cached hash.
//!
//! ASCII text is indexed directly. Other text gets, at first need, the offset of every 32nd code point.
//!
//! The text is padded with zeros to a whole number of 16-byte blocks, and at least one. Most Strings fit the first
//! block, so they are cut, hashed and compared as one word, without a branch on their length.

use std::cell::Cell;
use std::hash::BuildHasher;
use std::marker::PhantomData;
use std::mem::offset_of;
use std::ops::Range;
use std::sync::LazyLock;

use super::{Tag, Value, heap};
use crate::limits::MAX_STRING_BYTES;
use crate::runtime::{Fault, Kind, Outcome};

pub const LENGTH_OFFSET: i32 = offset_of!(Header, length) as i32;
pub const SIZE_OFFSET: i32 = offset_of!(Header, size) as i32;
pub const TEXT_OFFSET: i32 = size_of::<Header>() as i32;
const MARK_STEP: usize = 32;
const BLOCK_BYTES: usize = size_of::<u128>();

/// Seeded once in each process, so that no input can be built to collide.
pub static HASHER: LazyLock<foldhash::fast::RandomState> = LazyLock::new(Default::default);

#[repr(C)]
struct Header {
    count: usize,
    /// In bytes.
    length: u32,
    /// In code points.
    size: u32,
    allocated: u32,
    /// 0 until it is needed.
    hash: Cell<u32>,
    marks: Cell<Option<Box<Marks>>>,
}

/// Where some code points of text that is not ASCII start.
#[derive(Default)]
struct Marks {
    /// Of each multiple of the step but 0, as far as they have been needed.
    offsets: Vec<u32>,
    /// The index and offset of the last that was asked for, since the next is often just after it.
    last: (usize, usize),
}

/// A borrowed String.
#[derive(Clone, Copy)]
pub struct Text<'a>(*mut Header, PhantomData<&'a Value>);

impl<'a> Text<'a> {
    #[inline(always)]
    pub fn as_str(self) -> &'a str {
        // SAFETY: `length` bytes of UTF-8 follow the header.
        unsafe {
            str::from_utf8_unchecked(std::slice::from_raw_parts(self.0.add(1).cast(), self.header().length as usize))
        }
    }

    /// The number of code points.
    #[inline(always)]
    pub fn size(self) -> usize {
        self.header().size as usize
    }

    #[inline(always)]
    pub fn is_ascii(self) -> bool {
        self.header().size == self.header().length
    }

    #[inline(always)]
    pub fn hash(self) -> u32 {
        match self.header().hash.get() {
            0 => self.first_hash(),
            hash => hash,
        }
    }

    #[inline(always)]
    pub fn equals(self, other: Text<'_>) -> bool {
        let length = self.as_str().len();
        (length == other.as_str().len()) & (self.block(0) == other.block(0))
            && (length <= BLOCK_BYTES || self.0 == other.0 || self.as_str() == other.as_str())
    }

    /// The eight bytes from a multiple of eight, as a number that orders as they do. Past the end they are zeros.
    #[inline]
    pub fn word(self, start: usize) -> u64 {
        if start >= self.as_str().len() {
            return 0;
        }
        ((self.block(start / BLOCK_BYTES * BLOCK_BYTES) >> (start % BLOCK_BYTES * 8)) as u64).swap_bytes()
    }

    /// Calls `visit` with the offset of each match of a pattern that is not empty.
    #[inline(always)]
    pub fn for_each_match(self, pattern: &str, mut visit: impl FnMut(usize) -> Outcome<()>) -> Outcome<()> {
        const LOW_BITS: u128 = u128::from_ne_bytes([0x7F; BLOCK_BYTES]);
        let text = self.as_str();
        let &[byte @ 1..=u8::MAX] = pattern.as_bytes() else {
            return text.match_indices(pattern).try_for_each(|(at, _)| visit(at));
        };
        // Separators are usually so close together that starting a `memchr` for each would cost more than its search.
        for start in (0..text.len()).step_by(BLOCK_BYTES) {
            let differences = self.block(start) ^ u128::from_ne_bytes([byte; BLOCK_BYTES]);
            let mut matches = !(((differences & LOW_BITS) + LOW_BITS) | differences | LOW_BITS);
            while matches != 0 {
                visit(start + matches.trailing_zeros() as usize / 8)?;
                matches &= matches - 1;
            }
        }
        Ok(())
    }

    #[inline]
    pub fn char_at(self, index: usize) -> Option<char> {
        match index < self.size() {
            true if self.is_ascii() => Some(self.as_str().as_bytes()[index].into()),
            true => self.as_str()[self.offset(index)..].chars().next(),
            false => None,
        }
    }

    /// The code points `from..to`, which must be in range.
    #[inline]
    pub fn slice(self, from: usize, to: usize) -> Outcome {
        self.part(if self.is_ascii() { from..to } else { self.offset(from)..self.offset(to) })
    }

    /// A String of a range of this one's bytes.
    #[inline(always)]
    pub fn part(self, bytes: Range<usize>) -> Outcome {
        if !self.is_ascii() || bytes.len() > BLOCK_BYTES {
            return Value::string(&self.as_str()[bytes]);
        }
        assert!(bytes.start <= bytes.end && bytes.end <= self.as_str().len());
        let start = bytes.start.min(padded(self.as_str().len()) - BLOCK_BYTES);
        let mask = u128::MAX.unbounded_shr(8 * (BLOCK_BYTES - bytes.len()) as u32);
        let block = self.block(start).unbounded_shr(8 * (bytes.start - start) as u32) & mask;
        // SAFETY: the block holds a part of ASCII text, and then zeros.
        unsafe {
            Value::written(bytes.len(), bytes.len(), 0, |text| text.cast::<u128>().write_unaligned(block.to_le()))
        }
    }

    /// A copy of ASCII text, changed in place.
    pub fn edited(self, edit: fn(&mut str)) -> Outcome {
        let copy = self.part(0..self.as_str().len())?;
        // SAFETY: nothing else refers to the new String, and its text has not been hashed or indexed.
        edit(unsafe {
            let text = (copy.bits as *mut Header).add(1).cast();
            str::from_utf8_unchecked_mut(std::slice::from_raw_parts_mut(text, self.as_str().len()))
        });
        Ok(copy)
    }

    #[inline]
    pub fn joined(self, other: Text<'_>) -> Outcome {
        Value::string_of(&[self.as_str(), other.as_str()], self.size() + other.size(), 0)
    }

    #[inline(never)]
    fn first_hash(self) -> u32 {
        let text = self.as_str();
        let hash = if text.len() <= BLOCK_BYTES { HASHER.hash_one(self.block(0)) } else { HASHER.hash_one(text) };
        self.header().hash.set(((hash >> 32 ^ hash) as u32).max(1));
        self.header().hash.get()
    }

    /// Sixteen bytes of the padded text.
    #[inline(always)]
    fn block(self, start: usize) -> u128 {
        assert!(start + BLOCK_BYTES <= padded(self.as_str().len()));
        // SAFETY: the text and its padding are initialised, and follow the header.
        u128::from_le(unsafe { self.0.add(1).cast::<u8>().add(start).cast::<u128>().read_unaligned() })
    }

    fn offset(self, index: usize) -> usize {
        let bytes = self.as_str().as_bytes();
        let width = |offset: usize| (bytes[offset].leading_ones() as usize).max(1);
        let skip = |from: usize, count: usize| (0..count).fold(from, |offset, _| offset + width(offset));
        if index < MARK_STEP / 2 {
            return skip(0, index);
        }
        let mut marks = self.header().marks.take().unwrap_or_default();
        let Marks { offsets, last } = &mut *marks;
        if index < last.0 || index - last.0 > index % MARK_STEP + 1 {
            while offsets.len() < index / MARK_STEP {
                offsets.push(skip(offsets.last().map_or(0, |it| *it as usize), MARK_STEP) as u32);
            }
            let mark = (index / MARK_STEP).checked_sub(1).map_or(0, |mark| offsets[mark] as usize);
            *last = (index / MARK_STEP * MARK_STEP, mark);
        }
        let offset = skip(last.1, index - last.0);
        *last = (index, offset);
        self.header().marks.set(Some(marks));
        offset
    }

    #[inline(always)]
    fn header(self) -> &'a Header {
        // SAFETY: the value that this borrows keeps the object alive.
        unsafe { &*self.0 }
    }
}

impl Value {
    pub fn string(text: &str) -> Outcome {
        Value::string_of(&[text], if text.is_ascii() { text.len() } else { text.chars().count() }, 0)
    }

    /// The parts, with a separator between them. All must be Strings.
    pub fn joined_strings(parts: &[Value], separator: Text<'_>) -> Outcome {
        let texts = || parts.iter().filter_map(Value::as_text);
        let total = |measure: fn(Text<'_>) -> usize| {
            let separators = measure(separator).saturating_mul(texts().count().saturating_sub(1));
            texts().map(measure).fold(separators, usize::saturating_add)
        };
        let pieces = texts().flat_map(|text| [separator.as_str(), text.as_str()]).skip(1);
        // SAFETY: the pieces are UTF-8 of this length and size.
        unsafe {
            Value::written(total(|text| text.as_str().len()), total(|text| text.size()), 0, |text| {
                copy_all(pieces, text)
            })
        }
    }

    #[inline(always)]
    pub fn as_text(&self) -> Option<Text<'_>> {
        (self.tag == Tag::String).then_some(Text(self.bits as *mut Header, PhantomData))
    }

    #[inline(always)]
    pub fn as_str(&self) -> Option<&str> {
        self.as_text().map(Text::as_str)
    }

    /// Appends to a String, in place when nothing shares it.
    #[inline]
    pub fn push_text(&mut self, tail: Text<'_>) -> Outcome<()> {
        let text = self.as_text().expect("only a String is appended to");
        if self.is_shared() {
            *self = Value::string_of(&[text.as_str(), tail.as_str()], text.size() + tail.size(), heap::CELL_BYTES)?;
            return Ok(());
        }
        let (mut header, tail_text) = (text.0, tail.as_str());
        // SAFETY: this is the only reference, so `tail` is another object; the text is written within the allocation.
        unsafe {
            let (used, allocated) = (TEXT_OFFSET as usize + (*header).length as usize, (*header).allocated as usize);
            if used + tail_text.len() > allocated {
                let length = (*header).length as usize + tail_text.len();
                let grown = allocation(length, length / 2)?;
                header = heap::grow(header.cast(), allocated, used, grown)?.cast();
                (self.bits, (*header).allocated) = (header as u64, grown as u32);
            }
            let end = padded((*header).length as usize + tail_text.len());
            if end > padded((*header).length as usize) {
                header.add(1).cast::<u8>().add(end - BLOCK_BYTES).write_bytes(0, BLOCK_BYTES);
            }
            copy(tail_text, header.cast::<u8>().add(used));
            (*header).length += tail_text.len() as u32;
            (*header).size += tail.size() as u32;
            (*header).hash.set(0);
        }
        Ok(())
    }

    #[inline(always)]
    fn string_of(parts: &[&str], size: usize, spare: usize) -> Outcome {
        let length = parts.iter().map(|part| part.len()).sum();
        // SAFETY: the parts are UTF-8 of this length, and each caller gives their size.
        unsafe { Value::written(length, size, spare, |text| copy_all(parts.iter().copied(), text)) }
    }

    /// # Safety
    /// `write` must put `length` bytes of UTF-8, with `size` code points, at the address that it is given.
    #[inline(always)]
    unsafe fn written(length: usize, size: usize, spare: usize, write: impl FnOnce(*mut u8)) -> Outcome {
        let (allocated, last_block) = (allocation(length, spare)?, padded(length) - BLOCK_BYTES);
        let header = heap::allocate(allocated)?.cast::<Header>();
        let (length, size, allocated) = (length as u32, size as u32, allocated as u32);
        // SAFETY: the allocation has room for the header and the padded text.
        unsafe {
            header.write(Header { count: 1, length, size, allocated, hash: Cell::new(0), marks: Cell::new(None) });
            header.add(1).cast::<u8>().add(last_block).write_bytes(0, BLOCK_BYTES);
            write(header.add(1).cast());
            Ok(Value::from_parts(Tag::String, header as u64))
        }
    }
}

/// Checks that a String of this length may be made.
pub fn admit(length: usize) -> Outcome<()> {
    heap::admit(allocation(length, 0)?)
}

#[inline(always)]
fn allocation(length: usize, spare: usize) -> Outcome<usize> {
    if length > MAX_STRING_BYTES {
        return Err(Fault::new(Kind::Memory, "a String cannot be longer than 2 GiB"));
    }
    Ok(TEXT_OFFSET as usize + padded(length + spare))
}

#[inline(always)]
fn padded(length: usize) -> usize {
    const { assert!(BLOCK_BYTES == heap::CELL_BYTES && (TEXT_OFFSET as usize).is_multiple_of(BLOCK_BYTES)) };
    heap::rounded(length.max(1))
}

#[inline(always)]
unsafe fn copy_all<'a>(parts: impl Iterator<Item = &'a str>, to: *mut u8) {
    // SAFETY: the caller gives room for all the parts.
    parts.fold(to, |end, part| unsafe {
        copy(part, end);
        end.add(part.len())
    });
}

/// Most strings are short, and for those two overlapping moves beat a call of `memcpy`.
#[inline(always)]
unsafe fn copy(text: &str, to: *mut u8) {
    let (from, length) = (text.as_ptr(), text.len());
    // SAFETY: the caller gives room for `length` bytes, and each move stays within the first `length`.
    let ends = |width: usize| unsafe {
        to.copy_from_nonoverlapping(from, width);
        to.add(length - width).copy_from_nonoverlapping(from.add(length - width), width);
    };
    match length {
        // SAFETY: as above.
        17.. => unsafe { to.copy_from_nonoverlapping(from, length) },
        8.. => ends(8),
        4.. => ends(4),
        2.. => ends(2),
        1 => ends(1),
        0 => {}
    }
}

#[inline(always)]
pub(super) unsafe fn free(object: u64) {
    // SAFETY: the caller gives a String without references.
    unsafe {
        let header = (object as *mut Header).read();
        heap::free(object as *mut u8, header.allocated as usize);
    }
}
