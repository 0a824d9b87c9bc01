//! Bounds the memory of compiling, which for a dense script is over a hundred times its size. A push of a few
//! compressed kilobytes could otherwise have every core compile a script of the largest size.

use parking_lot::{Condvar, Mutex, const_mutex};

use crate::limits::{COMPILING_BYTES, UNCOUNTED_COMPILE_BYTES};

pub static COMPILE_ROOM: Room = Room::new();

pub struct Room {
    /// Held by the next to enter, so that smaller scripts cannot keep a large one out.
    door: Mutex<()>,
    used_bytes: Mutex<usize>,
    left: Condvar,
}

impl Room {
    const fn new() -> Room {
        Room { door: const_mutex(()), used_bytes: const_mutex(0), left: Condvar::new() }
    }

    /// Runs `work` once its source fits beside the others. It must not wait for other work.
    pub fn with<T>(&self, source_bytes: usize, work: impl FnOnce() -> T) -> T {
        let _stay = (source_bytes > UNCOUNTED_COMPILE_BYTES).then(|| self.enter(source_bytes.min(COMPILING_BYTES)));
        work()
    }

    fn enter(&self, bytes: usize) -> Stay<'_> {
        let (_door, mut used_bytes) = (self.door.lock(), self.used_bytes.lock());
        while *used_bytes + bytes > COMPILING_BYTES {
            self.left.wait(&mut used_bytes);
        }
        *used_bytes += bytes;
        Stay { room: self, bytes }
    }
}

struct Stay<'a> {
    room: &'a Room,
    bytes: usize,
}

impl Drop for Stay<'_> {
    fn drop(&mut self) {
        *self.room.used_bytes.lock() -= self.bytes;
        self.room.left.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
    use std::thread::{scope, sleep};
    use std::time::Duration;

    use super::*;

    #[test]
    fn large_scripts_share_the_room_and_never_overfill_it() {
        let (room, inside, pair) = (Room::new(), AtomicUsize::new(0), Barrier::new(2));
        let work = || {
            assert!(inside.fetch_add(1, SeqCst) < 2);
            pair.wait();
            sleep(Duration::from_millis(5));
            inside.fetch_sub(1, SeqCst);
        };
        scope(|threads| (0..8).for_each(|_| drop(threads.spawn(|| room.with(COMPILING_BYTES / 2, work)))));
        assert_eq!(room.with(COMPILING_BYTES, || room.with(UNCOUNTED_COMPILE_BYTES, || 7)), 7);
    }
}
