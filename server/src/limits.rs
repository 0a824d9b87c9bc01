//! Every limit and size of the server. `docs/operations/limits.md` states those that users meet.

use std::num::NonZeroU32;
use std::ops::RangeInclusive;
use std::time::Duration;

pub const MAX_NAME_BYTES: usize = 64;
pub const MAX_TITLE_BYTES: usize = 500;

/// Of a comment, and of the reason for a rejection or a dismissal.
pub const MAX_COMMENT_BYTES: usize = 8 << 10;
pub const MAX_COMMENTS: u32 = 5000;

pub const MAX_POLICY_BYTES: usize = 1 << 20;

/// Of all rules together, with each group counted as its members.
pub const MAX_POLICY_OWNERS: usize = 1_000_000;
pub const CACHED_POLICIES: usize = 32;

/// How many paths or names a requirement spells out.
pub const MAX_LISTED: usize = 8;

/// Of one push or one review, as each changes a user database in one commit.
pub const MAX_CHANGES: usize = 50_000;
pub const MAX_PUSH_BYTES: u64 = 2 << 30;

/// The drafts that one file of a push may say that it has seen.
pub const MAX_SEEN_DRAFTS: usize = 16;

/// A stored object with larger fields lies in the packs, and not in its row.
pub const INLINE_OBJECT_BYTES: usize = 2 << 10;
pub const CHANGED_NAMES_PER_ROW: usize = 16;
/// A listing of objects reads past so many versions before it jumps.
pub const MAX_PASSED_VERSIONS: usize = 4;

/// How many pairs of a layer and a class remember how many objects they had.
pub const REMEMBERED_COUNTS: usize = 10_000;

/// Of all the paths that one request selects.
pub const MAX_SELECTION_BYTES: usize = 1 << 20;

/// A status travels in a header, which gRPC libraries cap at 8 KiB after escaping.
pub const MAX_STATUS_BYTES: usize = 2000;
pub const MAX_QUOTED_BYTES: usize = 200;
pub const MAX_PROBLEMS_PER_SCRIPT: usize = 20;

/// In one answer, although a push names each of its bad files.
pub const MAX_PROBLEMS: usize = 200;

/// In the checks of one review. The rest are counted.
pub const MAX_SHOWN_DEPENDENTS: usize = 500;
pub const MAX_SHOWN_TESTS: usize = 100;

/// How many children run tests at once: one for each core, within these bounds.
pub const SANDBOXES: RangeInclusive<usize> = 2..=8;

/// How many reviews remember their last checks. The others are checked again when they are asked for.
pub const REMEMBERED_CHECKS: usize = 1000;

/// After this long, a diff settles for hunks that are right but larger than need be.
pub const DIFF_TIMEOUT: Duration = Duration::from_secs(1);

/// A blame follows a script's history this far, or for [`DIFF_TIMEOUT`], and then says that the remaining lines may be older.
pub const MAX_BLAME_VERSIONS: usize = 2000;
/// So many of a revision's changes are searched for the path that a script was moved from.
pub const MAX_CHANGES_WITH_MOVES: usize = 2000;

pub const MAX_PATTERN_BYTES: usize = 4096;
pub const MAX_COMPILED_PATTERN_BYTES: usize = 2 << 20;
pub const MAX_MATCHES: usize = 100_000;
pub const MAX_MATCH_BYTES: usize = 500;
/// A search reads this much between two looks at whether anybody still waits for it.
pub const SEARCH_STEP_SCRIPTS: usize = 512;
pub const SEARCH_STEP_BYTES: usize = 2 << 20;

/// How often a read or a check starts again because a write overtook it.
pub const MAX_ATTEMPTS: usize = 16;

/// A push or a read of one script of up to this size is done on the thread that serves its connection.
pub const BRIEF_BYTES: usize = 32 << 10;

/// The source that is compiled at once, counting only scripts that are larger than the second.
pub const COMPILING_BYTES: usize = argot_vm::MAX_SOURCE_BYTES;
pub const UNCOUNTED_COMPILE_BYTES: usize = 128 << 10;

/// How many requests share the cores for work on many scripts at once, and the fewest look-ups that are worth a task.
pub const PARALLEL_CALLERS: usize = 8;
pub const LOOK_UPS_PER_TASK: usize = 16;

/// A push is held in memory up to this size, so that a bad one leaves no trace. Beyond it, it is staged as it arrives.
pub const HELD_PUSH_BYTES: usize = 64 << 20;

/// The objects in one log entry, and the items in one part of a list. A single larger object has an entry to itself.
pub const ENTRY_BYTES: usize = 1 << 20;

/// The rows of one command. They are stored as one frame, which must be small enough to be read back and sent.
pub const MAX_WRITE_BYTES: usize = 200 << 20;

/// Rows of a smaller size are stored with light compression.
pub const FEW_ROWS_BYTES: usize = 2 << 10;

/// One write and sync of the log.
pub const GROUP_COMMIT_BYTES: usize = 64 << 20;

/// The zeros that are written ahead of the log's end at once.
pub const LOG_ROOM_BYTES: usize = 256 << 10;

/// The log is cut when it passes either size. They bound its memory and the time that a restart takes.
pub const LOG_BYTES: u64 = 32 << 20;
pub const LOG_ENTRIES: u64 = 20_000;

/// Changed objects that the lookups of one commit are compared with, counting each once for each lookup.
pub const MAX_CHECKED_OBJECTS: usize = 100_000;

pub const MAX_NODES: usize = 64;

/// A follower stands for election after the longer timeout and a random one: about a second after it last heard a leader.
pub const HEARTBEAT_INTERVAL_MS: u64 = 100;
pub const ELECTION_TIMEOUT_MS: std::ops::Range<u64> = 350..700;

/// A node that has found no leader for this long is cut off. It is longer than an election.
pub const LEADER_TIMEOUT: Duration = Duration::from_secs(3);
pub const LEADER_RETRY_INTERVAL: Duration = Duration::from_millis(20);

/// How long a request waits for a node that is behind.
pub const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(10);

/// How often an idle node makes sure that it is up to date, and looks at its log's size and its cluster's members.
pub const TOUCH_INTERVAL: Duration = Duration::from_secs(1);
pub const TEND_INTERVAL: Duration = Duration::from_millis(100);

/// How long a peer may take to accept a connection, or to answer a ping.
pub const PEER_SILENCE: Duration = Duration::from_secs(2);
pub const JOIN_TIMEOUT: Duration = Duration::from_secs(30);

/// A new node becomes a voter once it is fewer entries behind than this.
pub const MAX_JOINING_LAG: u64 = 1000;

/// A message to a follower takes no further entry once it is this large. One entry can hold a script of the largest size.
pub const REPLICATED_BYTES: usize = 4 << 20;
pub const MAX_PEER_MESSAGE_BYTES: usize = 256 << 20;

/// How many groups of writes are under way at once: one can be synced while another is applied.
pub const WRITE_LANES: usize = 2;
pub const IDLE_PEER_LINES: usize = 4;

/// A write that is sent again within this time applies once.
pub const RECEIPT_PERIOD_MS: u64 = 10 * 60 * 1000;
pub const MIN_REQUEST_ID_BYTES: usize = 16;

/// A watcher that falls more revisions behind is told to start again from the newest.
pub const MAX_WATCH_LAG: u64 = 1000;
pub const MAX_WATCHED_PATHS: usize = 100;

/// Compaction, and a rebuild of the index, read a whole pack at a time.
pub const PACK_BYTES: u64 = 256 << 20;

/// A draft that has been replaced or dropped can be fetched for this long, as the base of a folder's edits.
pub const RETIRED_DRAFTS_KEPT: Duration = Duration::from_secs(14 * 24 * 60 * 60);

/// How often garbage is collected, how often the leader looks whether that is due, and how often a node looks for its word.
pub const COLLECT_INTERVAL: Duration = Duration::from_secs(24 * 60 * 60);
pub const COLLECT_CHECK_INTERVAL: Duration = Duration::from_secs(60 * 60);
pub const COLLECT_POLL_INTERVAL: Duration = Duration::from_secs(1);
pub const COLLECT_RETRY_INTERVAL: Duration = Duration::from_secs(10 * 60);

/// What other writes may have to wait for: the drafts of one command, and the objects of one step of a sweep.
pub const FORGOTTEN_AT_ONCE: usize = 1000;
pub const SWEPT_AT_ONCE: usize = 1000;

/// A node checks all that it stores soon after its start, then daily, and sooner once a read has met damage.
pub const FIRST_SCRUB_DELAY: Duration = Duration::from_secs(10 * 60);
pub const SCRUB_INTERVAL: Duration = Duration::from_secs(24 * 60 * 60);
pub const MIN_SCRUB_INTERVAL: Duration = Duration::from_secs(60);

/// A scrub rests for so many times as long as it has worked, whenever it has worked for a step.
pub const SCRUB_REST_FACTOR: u32 = 9;
pub const SCRUB_STEP: Duration = Duration::from_millis(10);

/// In the answer of one check. The rest is counted.
pub const MAX_LISTED_DAMAGE: usize = 1000;
pub const MAX_LISTED_TOUCHES: usize = 20;

pub const BASE_PAGE_ROWS: usize = 4096;

/// A pack is compacted if less of it is in use, or if it is smaller.
pub const MIN_LIVE_PERCENT: u64 = 75;
pub const SMALL_PACK_BYTES: u64 = PACK_BYTES / 8;

/// One message of a stream: large enough to amortise its costs, small enough that the client works while we read.
pub const PAGE_BYTES: usize = 256 << 10;
pub const HTTP2_WINDOW_BYTES: u32 = 8 << 20;

/// sled syncs its file and cleans one segment of it at each interval. Small segments would never catch up with a large
/// promotion, and a sync holds up the log's.
pub const INDEX_SEGMENT_BYTES: usize = 8 << 20;
pub const INDEX_FLUSH_INTERVAL_MS: u64 = 1000;

pub const INDEX_CACHE_BYTES: u64 = 64 << 20;
pub const CLOSURE_CACHE_BYTES: u64 = 256 << 20;
pub const UNIT_CACHE_BYTES: u64 = 128 << 20;
pub const READ_CACHE_BYTES: u64 = 32 << 20;
pub const WAITING_UNITS_BYTES: u64 = 8 << 20;
pub const INTERFACE_CACHE_BYTES: u64 = 64 << 20;
/// Of the interfaces that one check of links holds.
pub const LINK_CHECK_BYTES: u64 = 256 << 20;
pub const DEPENDENTS_CACHE_BYTES: u64 = 128 << 20;
pub const TEST_RESULT_CACHE_BYTES: u64 = 64 << 20;

/// How many pairs of a target and an entry remember their last closure.
pub const REMEMBERED_ENTRIES: usize = 20_000;

/// How long a connection may be silent before it is asked for a sign of life, so that a lost client's push is freed.
pub const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(60);

/// The limits that an operator can set.
#[derive(Clone, Copy)]
pub struct Limits {
    pub connections: NonZeroU32,
    /// In progress, watches included. It is below the limit on connections, so that one user cannot hold them all.
    pub user_requests: NonZeroU32,
    /// Of the messages that those requests have brought, and of the answers that wait to be sent.
    pub user_memory_mib: NonZeroU32,
    /// From one address in a minute.
    pub failed_sign_ins: NonZeroU32,
    /// Until the headers of a connection's first request have come.
    pub handshake_timeout: Duration,
    pub idle_timeout: Duration,
    /// How long a stop waits for the requests in progress.
    pub stop_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Limits {
        let count = |count| NonZeroU32::new(count).expect("it is not zero");
        Limits {
            connections: count(50_000),
            user_requests: count(25_000),
            user_memory_mib: count(2048),
            failed_sign_ins: count(60),
            handshake_timeout: Duration::from_secs(20),
            idle_timeout: Duration::from_secs(60),
            stop_timeout: Duration::from_secs(10),
        }
    }
}

/// Of one connection. A client holds its further requests back.
pub const MAX_STREAMS: u32 = 1024;
pub const MAX_HEADER_BYTES: u32 = 64 << 10;

/// How many of one user's requests are worked on at once. It is half of the threads that may block.
pub const USER_TURNS: usize = 256;
pub const CHARGED_REQUEST_BYTES: usize = HELD_PUSH_BYTES + argot_proto::MAX_REQUEST_BYTES;
/// Tokens, and addresses of strangers, whose accounts are remembered.
pub const REMEMBERED_CALLERS: usize = 16_384;

/// Connections past the limit, which serve peers and monitors and refuse all else.
pub const SPARE_CONNECTIONS: usize = 512;
pub const SPARE_HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(2);
pub const METRICS_CONNECTIONS: NonZeroU32 = NonZeroU32::new(64).unwrap();
/// The file descriptors that connections leave to the store, the sandboxes and calls to peers.
pub const RESERVED_FILES: usize = 2048;
pub const ACCEPT_BACKLOG: u32 = 4096;
pub const ACCEPT_RETRY_INTERVAL: Duration = Duration::from_millis(100);
pub const LOGGED_REFUSALS_PER_SECOND: NonZeroU32 = NonZeroU32::new(10).unwrap();

/// How long a stop waits for another node to take the lead, for connections to close, and for background work.
pub const HAND_OVER_TIMEOUT: Duration = Duration::from_secs(2);
pub const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(3);
pub const DRAIN_POLL_INTERVAL: Duration = Duration::from_millis(10);

/// How often a node asks whether the others have been upgraded too.
pub const ANNOUNCE_INTERVAL: Duration = Duration::from_secs(1);

/// Compiling ahead gets about a thirtieth of a core that requests want too.
pub const RECOMPILE_NICENESS: i32 = 15;
pub const RECOMPILE_RETRY_INTERVAL: Duration = Duration::from_secs(60);

/// How many scripts' findings the check of an upgrade holds.
pub const REHEARSED_AT_ONCE: usize = 1000;

/// The git mirror gets about a tenth of a core that requests want too.
pub const GIT_NICENESS: i32 = 10;

/// How often the git mirror looks for new revisions, and how long it lets a run of them go on before it takes them all.
pub const GIT_POLL_INTERVAL: Duration = Duration::from_millis(250);
pub const GIT_MAX_DELAY: Duration = Duration::from_secs(10);

/// After a failure that making the repository again did not mend.
pub const GIT_RETRY_INTERVAL: Duration = Duration::from_secs(30);

/// How often a mirror that is far behind saves how far it has come.
pub const GIT_SAVE_INTERVAL: Duration = Duration::from_secs(5);

/// How long a clone, or the showing of a revision, waits for the mirror.
pub const GIT_WAIT_TIMEOUT: Duration = Duration::from_secs(10);

/// Git objects that wait in memory for a pack.
pub const GIT_HELD_BYTES: usize = 32 << 20;

/// The quickest level leaves scripts three fifths larger than this one, and higher ones gain little.
pub const GIT_DEFLATE_LEVEL: i32 = 4;

/// Packs under this size are merged, once there are more than this many.
pub const GIT_LARGE_PACK_BYTES: usize = 128 << 20;
pub const GIT_SMALL_PACKS: usize = 12;

/// What a crash can take of the record of workers' loads.
pub const LOADS_SAVE_INTERVAL: Duration = Duration::from_secs(2);
pub const LOADS_DISK_BYTES: u64 = 256 << 20;

/// Each is a user, a machine and an entry script. The loads of more are counted without names.
pub const MAX_WORKERS_PER_REVISION: usize = 10_000;
pub const MAX_UNSAVED_WORKERS: usize = 50_000;

/// The tokens that are kept for one user. Those that have ended make room, oldest first.
pub const MAX_TOKENS_PER_USER: usize = 100;

/// The longest that a token which expires can live, and so the longest overlap.
pub const MAX_TOKEN_LIFETIME: Duration = Duration::from_secs(100 * 366 * 24 * 60 * 60);

/// A browser stays signed in for this long. One more sign-in than these ends the user's oldest session.
pub const SESSION_LIFETIME: Duration = Duration::from_secs(12 * 60 * 60);
pub const MAX_SESSIONS_PER_USER: usize = 16;

/// Far more than a comment of the largest size takes, so that one which is too long can be handed back.
pub const MAX_FORM_BYTES: usize = 256 << 10;

/// What one web page holds, of a list in the inbox, of any list of reviews or revisions, and of files and their lines.
pub const INBOX_ROWS: usize = 15;
pub const LISTED_ROWS: usize = 50;
pub const SHOWN_FILES: usize = 500;
pub const SHOWN_SOURCE_LINES: usize = 5000;
pub const MAX_SHOWN_LINE_BYTES: usize = 4 << 10;
pub const MAX_BROWSED_DEPENDENTS: usize = 10_000;

/// The diffs that come with a page, and the size of their texts. The browser fetches the others when they come into view.
pub const INLINE_DIFFS: usize = 20;
pub const INLINE_DIFF_BYTES: usize = 128 << 10;

/// The rows of a diff in one answer.
pub const SHOWN_LINES: usize = 1000;
pub const DIFF_CACHE_BYTES: u64 = 64 << 20;

/// How far an old line looks for the new line that it became.
pub const DIFF_LOOK_AHEAD: usize = 12;
/// Comparing the words of a longer pair of lines could take long, and would tell little.
pub const MAX_DIFF_WORDS: usize = 300;

/// About one command in 256 clears away old receipts, and up to four times as many as have come since.
pub const RECEIPTS_CLEARED_AT_ONCE: usize = 1024;
