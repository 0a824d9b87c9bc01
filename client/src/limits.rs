//! The client's limits and deadlines.

use std::time::Duration;

pub const DEFAULT_CACHE_BYTES: u64 = 2 << 30;

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// A server that is silent for this long is pinged, and given as long again to answer. So a frozen server is given up,
/// while a request that is merely slow may take any time.
pub const SILENCE_TIMEOUT: Duration = Duration::from_secs(4);
/// The same, when there are other servers to go to.
pub const CLUSTER_SILENCE_TIMEOUT: Duration = Duration::from_secs(1);
/// No new round of the servers begins later than this after the first. It is longer than a cluster's election.
pub const RETRY_TIMEOUT: Duration = Duration::from_secs(5);
/// The wait between rounds doubles from the first of these to the second.
pub const FIRST_RETRY_WAIT: Duration = Duration::from_millis(50);
pub const MAX_RETRY_WAIT: Duration = Duration::from_secs(1);
/// Nothing tends a connection between calls, so one that has lain idle for longer is made anew.
pub const IDLE_TIMEOUT: Duration = Duration::from_secs(2);

/// How long a script waits for a file or a socket before it looks whether it must stop.
pub const HOST_WAIT: Duration = Duration::from_millis(20);
/// How much it reads between such looks.
pub const HOST_READ_BYTES: u64 = 256 << 10;

/// How much of an answer may be in flight.
pub const WINDOW_BYTES: u32 = 8 << 20;
pub const FRAME_BYTES: u32 = 1 << 20;
/// A push sends a message once it holds this much source.
pub const PUSH_BATCH_BYTES: usize = 1 << 20;
/// How many scripts one fetch asks for.
pub const FETCH_BATCH_SCRIPTS: usize = 4096;

/// Starting threads costs more than the work on fewer scripts does.
pub const MIN_PARALLEL_SCRIPTS: usize = 8;
/// How many files are rewritten and synced at once.
pub const SYNCING_THREADS: usize = 32;

/// A folder with more entries is itself shared between threads.
pub const LARGE_FOLDER_ENTRIES: usize = 500;

/// How far a push looks for scripts behind a symbolic link that leaves the folder.
pub const MAX_OUTSIDE_ENTRIES: usize = 10_000;

/// File systems round times, some to two seconds. A file that changed more recently than this could change again
/// without its times showing it.
pub const SETTLING_SECONDS: i64 = 2;

/// How many unacknowledged pushes of one script a folder remembers as its own.
pub const MAX_OFFERED: usize = 8;
/// A folder's record is written anew once it holds a quarter more rows than it needs, and this many besides.
pub const RECORD_SLACK_ROWS: usize = 256;
/// How many paths one request looks up. Of the longest paths, so many fill the server's limit.
pub const LOOKUP_BATCH_PATHS: usize = 1024;

/// One message about stored objects, and the names in one query.
pub const OBJECT_BATCH_BYTES: usize = 1 << 20;
pub const OBJECT_BATCH_NAMES: usize = 2048;
pub const MAX_READ_OBJECTS_BYTES: usize = 1 << 30;

/// Symbolic links that are followed from one path, as on Linux.
pub const MAX_LINKS: usize = 40;

pub const WRITE_BUFFER_BYTES: usize = 256 << 10;
/// Use is recorded no more often than this, so that a busy program's start writes nothing.
pub const USE_RESOLUTION: Duration = Duration::from_secs(60);

/// A file that no head names may still be being written, if it changed within this time.
pub const DRAFT_GRACE: Duration = Duration::from_secs(60);
