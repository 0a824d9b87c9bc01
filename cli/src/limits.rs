//! The limits of the commands: what they hold, wait for and show.

use std::time::Duration;

/// Room for a script of the largest size, with every character escaped.
pub const MAX_BODY_BYTES: u64 = 128 << 20;
pub const MAX_HEADER_BYTES: u64 = 4096;

/// How often the files that open ones link are looked at. Not every editor reports changes on disk.
pub const LOOK_INTERVAL: Duration = Duration::from_secs(1);
/// How long a request may stay parked.
pub const PARKING_TIMEOUT: Duration = Duration::from_secs(30);

/// A field or method of an unknown value may mean many things.
pub const MAX_SHOWN_MEANINGS: usize = 3;

/// How many stored scripts are held in memory at once.
pub const FETCHED_AT_ONCE: usize = 512;

/// How many stored scripts that define a name are fetched.
pub const MAX_STORED_MATCHES: u32 = 20;

pub const MAX_SUGGESTIONS: usize = 8;

/// How much of what did not run the summary shows.
pub const MAX_UNCOVERED_SCRIPTS: usize = 10;
pub const MAX_GAPS: usize = 8;

/// How many dependents a person is told of.
pub const NAMED_DEPENDENTS: usize = 8;

/// With fewer samples, a share may be ten points off.
pub const FEW_SAMPLES: u64 = 100;
pub const MAX_SOURCE_CHARACTERS: usize = 70;

pub const HISTORY_ENTRIES: usize = 1000;

/// A smaller transfer is over before a bar could be read.
pub const MIN_SCRIPTS_FOR_BAR: u64 = 50;
