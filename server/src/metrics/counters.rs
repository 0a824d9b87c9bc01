//! Counts of events in this process. To add one, give it a row here, and call `counters::NAME.add()` where it happens.

use std::sync::atomic::{AtomicU64, Ordering};

pub struct Counter {
    pub(super) name: &'static str,
    pub(super) help: &'static str,
    pub(super) count: AtomicU64,
}

impl Counter {
    pub fn add(&self) {
        self.count.fetch_add(1, Ordering::Relaxed);
    }
}

macro_rules! counters {
    ($($counter:ident: $name:literal, $help:literal;)*) => {
        $(pub static $counter: Counter = Counter { name: $name, help: $help, count: AtomicU64::new(0) };)*
        pub(super) static ALL: &[&Counter] = &[$(&$counter),*];
    };
}

counters! {
    REFUSALS: "refusals", "Requests and connections turned away for a limit, a stop or a lack of TLS";
    FAILED_SIGN_INS: "failed_sign_ins", "Requests whose token was missing or not valid";
    FAILED_HANDSHAKES: "failed_handshakes", "TLS handshakes that failed or took too long";
    ACCEPT_FAILURES: "accept_failures", "Times that no connection could be accepted, as for lack of file descriptors";
    FAILED_RELOADS: "failed_reloads", "Times that the certificates could not be read again";
    DAMAGE_MENDED: "damage_mended", "Faults on disk that a start, a read or a check has mended";
    DAMAGE_UNMENDED: "damage_unmended", "Times that a read or a check met a fault on disk and left it";
    LEADER_CHANGES: "leader_changes", "New leaders that this node has seen";
}
