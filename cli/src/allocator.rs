//! Memory comes from the system's allocator, until a command that allocates much asks for mimalloc.
//!
//! A worker's start is short and its memory is counted, so it pays for no second heap. A server's threads free what
//! others allocated, for months, and glibc's arenas then hold several times what is in use.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicBool, Ordering};

use mimalloc::MiMalloc;

/// For the rest of the process.
pub fn prepare_for_heavy_use() {
    IS_HEAVY.store(true, Ordering::Relaxed);
}

/// Whoever is handed a block of mimalloc's has seen this set, as it was set before the block was made.
static IS_HEAVY: AtomicBool = AtomicBool::new(false);

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

fn is_heavy() -> bool {
    IS_HEAVY.load(Ordering::Relaxed)
}

fn is_of_mimalloc(block: *mut u8) -> bool {
    // SAFETY: it takes any address, and only looks it up.
    is_heavy() && unsafe { mimalloc::sys::mi_any_heap_contains(block.cast()) }
}

// SAFETY: each call is passed on unchanged, and a block goes back to the allocator that made it.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises hold for either.
        unsafe { if is_heavy() { MiMalloc.alloc(layout) } else { System.alloc(layout) } }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        unsafe { if is_heavy() { MiMalloc.alloc_zeroed(layout) } else { System.alloc_zeroed(layout) } }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { if is_of_mimalloc(block) { MiMalloc.dealloc(block, layout) } else { System.dealloc(block, layout) } }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        unsafe {
            if is_of_mimalloc(block) {
                MiMalloc.realloc(block, layout, size)
            } else {
                System.realloc(block, layout, size)
            }
        }
    }
}
