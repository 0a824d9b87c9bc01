//! Strings: UTF-8 with room to grow, a count of code points and a cached hash.
//!
//! ASCII text is indexed directly. Other text gets, at first need, the offset of every 32nd code point.

use std::cell::Cell;
use std::hash::BuildHasher;
use std::marker::PhantomData;
use std::mem::offset_of;
use std::sync::LazyLock;

use super::{Tag, Value, heap};
use crate::limits::MAX_STRING_BYTES;
use crate::runtime::{Fault, Kind, Outcome};

pub const LENGTH_OFFSET: i32 = offset_of!(Header, length) as i32;
pub const SIZE_OFFSET: i32 = offset_of!(Header, size) as i32;
pub const TEXT_OFFSET: i32 = size_of::<Header>() as i32;
const MARK_STEP: usize = 32;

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
    #[allow(clippy::box_collection, reason = "it keeps the header small")]
    marks: Cell<Option<Box<Vec<u32>>>>,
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
        let hash = &self.header().hash;
        if hash.get() == 0 {
            hash.set((HASHER.hash_one(self.as_str()) as u32).max(1));
        }
        hash.get()
    }

    #[inline(always)]
    pub fn equals(self, other: Text<'_>) -> bool {
        self.0 == other.0 || self.as_str() == other.as_str()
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
        let text = self.as_str();
        Value::string_of(
            &[if self.is_ascii() { &text[from..to] } else { &text[self.offset(from)..self.offset(to)] }],
            to - from,
            0,
        )
    }

    /// A String of a part of this one's text.
    #[inline]
    pub fn part(self, part: &str) -> Outcome {
        if self.is_ascii() { Value::string_of(&[part], part.len(), 0) } else { Value::string(part) }
    }

    /// A copy of ASCII text, changed in place.
    pub fn edited(self, edit: fn(&mut str)) -> Outcome {
        let copy = self.part(self.as_str())?;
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

    fn offset(self, index: usize) -> usize {
        let text = self.as_str();
        let skip = |from: usize, count| text[from..].char_indices().nth(count).map_or(text.len(), |(at, _)| from + at);
        if index < MARK_STEP {
            return skip(0, index);
        }
        let mut marks = self.header().marks.take().unwrap_or_else(|| Box::new(vec![0]));
        while marks.len() <= index / MARK_STEP {
            marks.push(skip(marks[marks.len() - 1] as usize, MARK_STEP) as u32);
        }
        let mark = marks[index / MARK_STEP];
        self.header().marks.set(Some(marks));
        skip(mark as usize, index % MARK_STEP)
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
        let allocated = allocation(length, spare)?;
        let header = heap::allocate(allocated)?.cast::<Header>();
        let (length, size, allocated) = (length as u32, size as u32, allocated as u32);
        // SAFETY: the allocation has room for the header and all the parts.
        unsafe {
            header.write(Header { count: 1, length, size, allocated, hash: Cell::new(0), marks: Cell::new(None) });
            parts.iter().fold(header.add(1).cast::<u8>(), |end, part| {
                copy(part, end);
                end.add(part.len())
            });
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
    Ok(heap::rounded(TEXT_OFFSET as usize + length + spare))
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
