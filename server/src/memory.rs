//! Gives freed memory back to the system.
//!
//! glibc keeps what each thread has freed for that thread's arena. After some large pushes and reviews, that is twice what
//! the server uses.
#![allow(unsafe_code)]

use std::{fs, io};

use crate::chore::Chore;
use crate::limits::{TRIM_GROWTH_KIB, TRIM_INTERVAL};

/// A trim holds up allocations, so there is one only after the server has grown.
pub fn keep_trimmed() -> io::Result<Chore> {
    let mut least_kib = 0;
    Chore::start("memory", move |_| {
        let now_kib = resident_kib();
        least_kib = now_kib.min(least_kib);
        if now_kib > least_kib + TRIM_GROWTH_KIB {
            #[cfg(target_env = "gnu")]
            // SAFETY: it releases only pages that hold no allocation.
            unsafe {
                libc::malloc_trim(0);
            }
            least_kib = resident_kib();
        }
        TRIM_INTERVAL
    })
}

fn resident_kib() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    status.split_once("RssAnon:").and_then(|(_, rest)| rest.split_whitespace().next()?.parse().ok()).unwrap_or(0)
}
