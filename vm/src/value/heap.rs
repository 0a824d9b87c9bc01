//! The allocator for values: one free list for each small size, on each thread, and the system's for the rest.
//!
//! Taking a cell is three instructions, which native code does inline. Memory is counted by chunk, so the limit costs
//! nothing on that path: passing it with a small value raises a signal, and a large one is refused at once.
//!
//! A sanitizer cannot see inside a chunk. So under `cfg(fuzzing)` each cell is the system's, and is never used again.

use std::alloc::{Layout, alloc, dealloc, handle_alloc_error, realloc};
use std::cell::Cell;
use std::ptr::null_mut;
use std::sync::LazyLock;

use crate::runtime::{Fault, Kind, Outcome, Signal, Signals};

pub const CELL_BYTES: usize = 16;
pub const MAX_SMALL_BYTES: usize = 512;
/// The largest object that goes on a list when it is freed.
pub const MAX_LISTED_BYTES: usize = if cfg!(fuzzing) { 0 } else { MAX_SMALL_BYTES };
const SLAB_BYTES: usize = 4096;
const CHUNK_BYTES: usize = 256 << 10;
/// Below this, the default limit is not worth a system call to learn.
const SURELY_AVAILABLE_BYTES: usize = 32 << 20;

static DEFAULT_LIMIT_BYTES: LazyLock<usize> = LazyLock::new(|| available_bytes() / 2);

/// How many values are alive on this thread. It is 0 once all of the thread's VMs have been dropped.
pub fn live_values() -> usize {
    with_heap(Heap::live)
}

/// The size that a request is really given.
#[inline(always)]
pub const fn rounded(bytes: usize) -> usize {
    (bytes + (CELL_BYTES - 1)) & !(CELL_BYTES - 1)
}

/// Allocates an object of a rounded size, and sets its count to 1.
#[inline(always)]
pub fn allocate(bytes: usize) -> Outcome<*mut u8> {
    let object = if bytes <= MAX_SMALL_BYTES { take_cell(bytes) } else { allocate_large(bytes)? };
    // SAFETY: every object has room for its count.
    unsafe { object.cast::<usize>().write(1) };
    Ok(object)
}

/// # Safety
/// `object` must have come from `allocate(bytes)` on this thread.
#[inline(always)]
pub unsafe fn free(object: *mut u8, bytes: usize) {
    if bytes <= MAX_LISTED_BYTES {
        // SAFETY: a free cell holds the link to the next one.
        with_heap(|heap| unsafe { object.cast::<*mut u8>().write(heap.list(bytes).replace(object)) });
    } else {
        refund(bytes);
        with_heap(|heap| heap.objects.update(|count| count - 1));
        // SAFETY: the caller gives the size that it was allocated with.
        unsafe { dealloc(object, layout(bytes)) };
    }
}

/// Moves an object to a larger allocation, and keeps its first `used` bytes.
///
/// # Safety
/// `object` must have come from `allocate(old)` on this thread, and nothing else may point at it.
pub unsafe fn grow(object: *mut u8, old: usize, used: usize, new: usize) -> Outcome<*mut u8> {
    if old <= MAX_SMALL_BYTES {
        let moved = allocate(new)?;
        // SAFETY: both objects are at least `used` long.
        unsafe {
            moved.copy_from_nonoverlapping(object, used);
            free(object, old);
        }
        return Ok(moved);
    }
    admit(new - old)?;
    // SAFETY: the caller gives the old size, and `admit` bounds the new one.
    let moved = unsafe { realloc(object, layout(old), new) };
    if moved.is_null() {
        return Err(out_of_memory());
    }
    charge(new - old);
    Ok(moved)
}

/// Checks that this many more bytes would stay within the limit.
pub fn admit(bytes: usize) -> Outcome<()> {
    if with_heap(|heap| heap.exceeds(bytes)) { Err(out_of_memory()) } else { Ok(()) }
}

pub fn used_bytes() -> usize {
    with_heap(|heap| heap.bytes.get())
}

/// How many more bytes would stay within the limit.
pub fn room_bytes() -> usize {
    with_heap(|heap| heap.limit_bytes.get().unwrap_or_else(|| *DEFAULT_LIMIT_BYTES).saturating_sub(heap.bytes.get()))
}

/// Counts memory that was allocated elsewhere on behalf of a script.
pub fn charge(bytes: usize) {
    with_heap(|heap| {
        heap.bytes.update(|total| total + bytes);
        if let Some(signals) = heap.signals().filter(|_| heap.exceeds(0)) {
            signals.raise(Signal::Memory);
        }
    });
}

/// Checks the signals of the script that is running on this thread.
#[inline]
pub fn poll() -> Outcome<()> {
    with_heap(|heap| heap.signals().map_or(Ok(()), Signals::poll))
}

pub fn refund(bytes: usize) {
    with_heap(|heap| heap.bytes.update(|total| total - bytes));
}

#[cold]
pub fn out_of_memory() -> Fault {
    Fault::new(Kind::Memory, "the script needs more memory than it is allowed")
}

/// Runs `body` under a limit on this thread's values. The default is half of what the process can have.
pub fn with_limit<T>(limit_bytes: Option<usize>, signals: &Signals, body: impl FnOnce() -> T) -> T {
    struct Restore(Option<usize>, *const Signals);
    impl Drop for Restore {
        fn drop(&mut self) {
            with_heap(|heap| (heap.limit_bytes.set(self.0), heap.signals.set(self.1)));
        }
    }
    let _outer = with_heap(|heap| Restore(heap.limit_bytes.replace(limit_bytes), heap.signals.replace(signals)));
    body()
}

/// Where the first free cell of a size is kept, for native code on this thread.
pub fn free_list_address(bytes: usize) -> usize {
    with_heap(|heap| heap.list(bytes).as_ptr() as usize)
}

/// Cuts a slab into cells of one size, and gives the first. The caller makes its link the head of the list.
#[cold]
pub extern "C" fn refill(bytes: usize) -> *mut u8 {
    with_heap(|heap| {
        let (slab, count) = if cfg!(fuzzing) { (lone_cell(bytes), 1) } else { (heap.take_slab(), SLAB_BYTES / bytes) };
        heap.objects.update(|objects| objects + count);
        for index in 0..count {
            let next = if index + 1 < count { slab.wrapping_add((index + 1) * bytes) } else { null_mut() };
            // SAFETY: the cell lies inside the slab.
            unsafe { slab.add(index * bytes).cast::<*mut u8>().write(next) };
        }
        slab
    })
}

/// Keeps the thread's chunks. They go back to the system with the last lease.
pub struct Lease(());

impl Lease {
    pub fn new() -> Lease {
        with_heap(|heap| heap.leases.update(|count| count + 1));
        Lease(())
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        with_heap(|heap| {
            heap.leases.update(|count| count - 1);
            if heap.leases.get() == 0 && heap.live() == 0 {
                heap.free_chunks();
            }
        });
    }
}

thread_local! {
    static HEAP: Heap = const {
        Heap {
            lists: [const { Cell::new(null_mut()) }; MAX_SMALL_BYTES / CELL_BYTES + 1],
            chunk: Cell::new(null_mut()),
            chunk_used: Cell::new(CHUNK_BYTES),
            objects: Cell::new(0),
            bytes: Cell::new(0),
            limit_bytes: Cell::new(None),
            signals: Cell::new(std::ptr::null()),
            leases: Cell::new(0),
        }
    };
}

/// As `HEAP.with`, which is not always inlined when its closure is large.
#[inline(always)]
fn with_heap<T>(body: impl FnOnce(&Heap) -> T) -> T {
    // SAFETY: the heap has no destructor, so it lasts as long as its thread.
    body(unsafe { &*HEAP.with(std::ptr::from_ref) })
}

struct Heap {
    lists: [Cell<*mut u8>; MAX_SMALL_BYTES / CELL_BYTES + 1],
    /// The newest chunk. Each one's first slab holds the link to the one before.
    chunk: Cell<*mut u8>,
    chunk_used: Cell<usize>,
    /// All cells, free ones included, and the large objects.
    objects: Cell<usize>,
    bytes: Cell<usize>,
    limit_bytes: Cell<Option<usize>>,
    signals: Cell<*const Signals>,
    leases: Cell<usize>,
}

impl Heap {
    #[inline(always)]
    fn list(&self, bytes: usize) -> &Cell<*mut u8> {
        &self.lists[bytes / CELL_BYTES]
    }

    fn signals(&self) -> Option<&Signals> {
        // SAFETY: `with_limit` keeps the pointer only while it borrows the signals.
        unsafe { self.signals.get().as_ref() }
    }

    fn exceeds(&self, more: usize) -> bool {
        let total = self.bytes.get().saturating_add(more);
        match self.limit_bytes.get() {
            Some(limit) => total > limit.min(isize::MAX as usize / 2),
            None => total > SURELY_AVAILABLE_BYTES && total > *DEFAULT_LIMIT_BYTES,
        }
    }

    fn take_slab(&self) -> *mut u8 {
        if self.chunk_used.get() + SLAB_BYTES > CHUNK_BYTES {
            // SAFETY: the layout is not empty, and the link is written only to a chunk that was allocated.
            unsafe {
                let chunk = alloc(CHUNK_LAYOUT);
                if chunk.is_null() {
                    handle_alloc_error(CHUNK_LAYOUT);
                }
                chunk.cast::<*mut u8>().write(self.chunk.replace(chunk));
            }
            self.chunk_used.set(CHUNK_LAYOUT.align());
            charge(CHUNK_BYTES);
        }
        self.chunk.get().wrapping_add(self.chunk_used.replace(self.chunk_used.get() + SLAB_BYTES))
    }

    fn live(&self) -> usize {
        self.objects.get() - self.lists.iter().map(|list| links(list.get()).count()).sum::<usize>()
    }

    fn free_chunks(&self) {
        for chunk in links(self.chunk.replace(null_mut())) {
            // SAFETY: no cell is in use, and `links` has already read this chunk's link.
            unsafe { dealloc(chunk, CHUNK_LAYOUT) };
            refund(CHUNK_BYTES);
        }
        self.lists.iter().for_each(|list| list.set(null_mut()));
        self.chunk_used.set(CHUNK_BYTES);
        self.objects.set(0);
    }
}

/// Aligned to a cache line, so that a 64-byte cell lies in one.
const CHUNK_LAYOUT: Layout = match Layout::from_size_align(CHUNK_BYTES, 64) {
    Ok(layout) => layout,
    Err(_) => unreachable!(),
};

/// Walks a list of cells or chunks. Each link is read before its holder is given out.
fn links(first: *mut u8) -> impl Iterator<Item = *mut u8> {
    let present = |link: *mut u8| (!link.is_null()).then_some(link);
    // SAFETY: the first word of a free cell, and of a chunk, is the link to the next.
    std::iter::successors(present(first), move |link| present(unsafe { *link.cast::<*mut u8>() }))
}

#[inline(always)]
fn take_cell(bytes: usize) -> *mut u8 {
    with_heap(|heap| {
        let list = heap.list(bytes);
        let cell = if list.get().is_null() { refill(bytes) } else { list.get() };
        // SAFETY: a free cell holds the link to the next one.
        list.set(unsafe { *cell.cast::<*mut u8>() });
        cell
    })
}

fn lone_cell(bytes: usize) -> *mut u8 {
    // SAFETY: the size is not zero.
    let cell = unsafe { alloc(layout(bytes)) };
    if cell.is_null() {
        handle_alloc_error(layout(bytes));
    }
    charge(bytes);
    cell
}

#[inline(never)]
fn allocate_large(bytes: usize) -> Outcome<*mut u8> {
    admit(bytes)?;
    // SAFETY: the size is not zero.
    let object = unsafe { alloc(layout(bytes)) };
    if object.is_null() {
        return Err(out_of_memory());
    }
    charge(bytes);
    with_heap(|heap| heap.objects.update(|count| count + 1));
    Ok(object)
}

fn layout(bytes: usize) -> Layout {
    // SAFETY: `admit` keeps every size far below `isize::MAX`.
    unsafe { Layout::from_size_align_unchecked(bytes, CELL_BYTES) }
}

/// The least of the machine's memory, the control group's limit and the unreserved address space.
fn available_bytes() -> usize {
    use crate::limits::{MAX_REGISTERS, STACK_BYTES};
    let mut address_space = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: these calls only read settings, into a value of the right type.
    let physical = unsafe {
        libc::getrlimit(libc::RLIMIT_AS, &raw mut address_space);
        (libc::sysconf(libc::_SC_PHYS_PAGES) as usize).saturating_mul(libc::sysconf(libc::_SC_PAGESIZE) as usize)
    };
    let group = std::fs::read_to_string("/sys/fs/cgroup/memory.max").ok().and_then(|text| text.trim().parse().ok());
    let unreserved = (address_space.rlim_cur as usize).saturating_sub(STACK_BYTES + MAX_REGISTERS * CELL_BYTES);
    physical.min(unreserved).min(group.unwrap_or(usize::MAX))
}
