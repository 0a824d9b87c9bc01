//! Storage for what lives as long as its VM.
//!
//! Items of any type lie one after another, so a function shares cache lines with its sites. A large program's start
//! would spend a quarter of its time on faults for fresh pages, so past the first megabyte the chunks are huge pages.
#![allow(unsafe_code)]

use std::alloc::{Layout, alloc, dealloc, handle_alloc_error};
use std::cell::{Cell, RefCell};
use std::mem::needs_drop;

const PAGE_BYTES: usize = 4 << 10;
const HUGE_PAGE_BYTES: usize = 2 << 20;
/// Chunks double from one page until they hold this much.
const SMALL_CHUNKS_BYTES: usize = 1 << 20;

/// Its references are called `'static` so that values and frames need no lifetime. That is sound because none
/// leaves the crate, and nothing that holds one outlives the `Runtime` that owns the arena.
#[derive(Default)]
pub struct Arena {
    /// The unused part of the newest chunk.
    free: Cell<*mut u8>,
    end: Cell<*mut u8>,
    chunks: RefCell<Vec<(*mut u8, Layout)>>,
    /// The newest item that has a destructor.
    to_drop: Cell<*mut Link>,
}

#[repr(C)]
struct Linked<T> {
    link: Link,
    item: T,
}

struct Link {
    older: *mut Link,
    drop: unsafe fn(*mut Link),
}

impl Arena {
    #[inline]
    pub fn keep<T: 'static>(&self, item: T) -> &'static T {
        // SAFETY: each place is fresh, has its type's layout, and stays where it is until the arena is dropped.
        unsafe {
            if !needs_drop::<T>() {
                let place = self.reserve(Layout::new::<T>()).cast::<T>();
                place.write(item);
                return &*place;
            }
            let place = self.reserve(Layout::new::<Linked<T>>()).cast::<Linked<T>>();
            let drop = |link: *mut Link| link.cast::<Linked<T>>().drop_in_place();
            place.write(Linked { link: Link { older: self.to_drop.replace(place.cast()), drop }, item });
            &(*place).item
        }
    }

    #[inline]
    pub fn keep_defaults<T: Default + 'static>(&self, count: usize) -> &'static [T] {
        const { assert!(!needs_drop::<T>()) };
        let first = self.reserve(Layout::array::<T>(count).expect("counts are bounded by a unit's size")).cast::<T>();
        // SAFETY: as in `keep`.
        unsafe {
            (0..count).for_each(|index| first.add(index).write(T::default()));
            std::slice::from_raw_parts(first, count)
        }
    }

    #[inline]
    fn reserve(&self, layout: Layout) -> *mut u8 {
        let padding = self.free.get().addr().wrapping_neg() & (layout.align() - 1);
        if padding + layout.size() >= self.end.get().addr() - self.free.get().addr() {
            return self.reserve_in_new_chunk(layout);
        }
        self.free.replace(self.free.get().wrapping_add(padding + layout.size())).wrapping_add(padding)
    }

    #[cold]
    fn reserve_in_new_chunk(&self, item: Layout) -> *mut u8 {
        let (least, align) = self.next_chunk();
        let layout = Layout::from_size_align(least.max(item.size()), align.max(item.align()));
        let layout = layout.expect("the item has a layout").pad_to_align();
        // SAFETY: the layout is not empty.
        let chunk = unsafe { alloc(layout) };
        if chunk.is_null() {
            handle_alloc_error(layout);
        }
        #[cfg(target_os = "linux")]
        if align == HUGE_PAGE_BYTES {
            // SAFETY: the advice covers only this chunk, and changes no content.
            unsafe { libc::madvise(chunk.cast(), layout.size(), libc::MADV_HUGEPAGE) };
        }
        self.chunks.borrow_mut().push((chunk, layout));
        self.free.set(chunk.wrapping_add(item.size()));
        self.end.set(chunk.wrapping_add(layout.size()));
        chunk
    }

    /// The least size and alignment of the next chunk.
    fn next_chunk(&self) -> (usize, usize) {
        // A sanitizer sees the bounds of an item only if the item has a chunk to itself.
        if cfg!(fuzzing) {
            return (1, 1);
        }
        match self.chunks.borrow().iter().map(|(_, layout)| layout.size()).sum() {
            SMALL_CHUNKS_BYTES.. => (HUGE_PAGE_BYTES, HUGE_PAGE_BYTES),
            held_bytes => (held_bytes.max(PAGE_BYTES), 16),
        }
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        // SAFETY: each link heads an item that `keep` wrote, and the chunks are freed only after all items are dropped.
        unsafe {
            while !self.to_drop.get().is_null() {
                let Link { older, drop } = self.to_drop.get().read();
                drop(self.to_drop.replace(older));
            }
            self.chunks.take().into_iter().for_each(|(chunk, layout)| dealloc(chunk, layout));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use super::*;

    #[test]
    fn items_keep_their_values_and_alignment_and_are_dropped_once() {
        let (arena, counted) = (Arena::default(), Rc::new(()));
        let keep = |n: u32| {
            let count = if n == 9_000 { HUGE_PAGE_BYTES } else { n as usize % 50 };
            let cells = arena.keep_defaults::<Cell<u32>>(count);
            cells.iter().for_each(|cell| assert_eq!(cell.replace(n), 0));
            (cells, arena.keep(n as u8), arena.keep((u128::from(n), counted.clone())))
        };
        for (n, (cells, byte, wide)) in (0..).zip((0..20_000).map(keep).collect::<Vec<_>>()) {
            assert!(cells.iter().all(|cell| cell.get() == n) && *byte == n as u8 && wide.0 == n.into());
            assert!(std::ptr::from_ref(wide).is_aligned());
        }
        assert_eq!(Rc::strong_count(&counted), 20_001);
        drop(arena);
        assert_eq!(Rc::strong_count(&counted), 1);
    }
}
