//! Bounds on what the whole server does at once. Whoever finds no room waits.

use parking_lot::{Condvar, Mutex, const_mutex};

use crate::limits::{COMPILING_BYTES, PARALLEL_CALLERS, UNCOUNTED_COMPILE_BYTES};

/// Compiling a dense script takes over a hundred times its size. A push of a few compressed kilobytes could otherwise
/// have every core compile a script of the largest size. `work` must not wait for other work.
pub fn compiling<T>(source_bytes: usize, work: impl FnOnce() -> T) -> T {
    static ROOM: Room = Room::new(COMPILING_BYTES);
    let _stay = (source_bytes > UNCOUNTED_COMPILE_BYTES).then(|| ROOM.enter(source_bytes));
    work()
}

/// For work that gives rayon so many tasks. A thread of its pool that waits for a task begins another caller's work on
/// the same stack, which hundreds of callers would overflow.
pub fn in_parallel<T>(tasks: usize, work: impl FnOnce() -> T) -> T {
    static ROOM: Room = Room::new(PARALLEL_CALLERS);
    let _stay = (tasks > 1 && rayon::current_thread_index().is_none()).then(|| ROOM.enter(1));
    work()
}

struct Room {
    size: usize,
    /// Held by the next to enter, so that small ones cannot keep a large one out.
    door: Mutex<()>,
    used: Mutex<usize>,
    left: Condvar,
}

impl Room {
    const fn new(size: usize) -> Room {
        Room { size, door: const_mutex(()), used: const_mutex(0), left: Condvar::new() }
    }

    fn enter(&self, size: usize) -> Stay<'_> {
        let (_door, mut used, size) = (self.door.lock(), self.used.lock(), size.min(self.size));
        while *used + size > self.size {
            self.left.wait(&mut used);
        }
        *used += size;
        Stay { room: self, size }
    }
}

struct Stay<'a> {
    room: &'a Room,
    size: usize,
}

impl Drop for Stay<'_> {
    fn drop(&mut self) {
        *self.room.used.lock() -= self.size;
        self.room.left.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
    use std::thread::{scope, sleep};
    use std::time::Duration;

    use rayon::prelude::*;

    use super::*;

    #[test]
    fn however_many_callers_wait_only_a_few_nest_on_one_stack() {
        let (inside, most) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let work = || {
            most.fetch_max(inside.fetch_add(1, SeqCst) + 1, SeqCst);
            let nested = |_| in_parallel(2, || sleep(Duration::from_micros(100)));
            (0..4).into_par_iter().for_each(nested);
            inside.fetch_sub(1, SeqCst);
        };
        scope(|threads| (0..100).for_each(|_| drop(threads.spawn(|| in_parallel(4, work)))));
        assert!(most.into_inner() <= PARALLEL_CALLERS);
    }

    #[test]
    fn large_scripts_share_the_room_and_never_overfill_it() {
        let (inside, pair) = (AtomicUsize::new(0), Barrier::new(2));
        let work = || {
            assert!(inside.fetch_add(1, SeqCst) < 2);
            pair.wait();
            sleep(Duration::from_millis(5));
            inside.fetch_sub(1, SeqCst);
        };
        scope(|threads| (0..8).for_each(|_| drop(threads.spawn(|| compiling(COMPILING_BYTES / 2, work)))));
        assert_eq!(compiling(COMPILING_BYTES, || compiling(UNCOUNTED_COMPILE_BYTES, || 7)), 7);
    }
}
