//! The limits of a running VM. Those of the front end stand in `argot_syntax::limits`.

use std::time::Duration;

/// How deep calls nest in the tree-walker and the interpreter. Native code is bounded by its stack alone.
pub const MAX_CALL_DEPTH: usize = 100_000;
/// How deep data can nest and still be printed, compared, hashed or handed to the embedder.
pub const MAX_DATA_DEPTH: u32 = 20_000;
/// How deep data that crosses to the embedder nests, as the embedder drops it on a stack of unknown size.
pub const MAX_EMBEDDED_DEPTH: u32 = 200;
/// The address space for a VM's machine stack. Only what is touched costs memory.
pub const STACK_BYTES: usize = 128 << 20;
/// The part of that stack kept for built-ins, host functions and raising `Depth`.
pub const STACK_RESERVE_BYTES: usize = 4 << 20;
/// The part of that reserve in which a debugger can evaluate text, after the script has used up the rest.
pub const EVALUATION_STACK_BYTES: usize = 1 << 20;
/// The registers of all frames of the interpreter together.
pub const MAX_REGISTERS: usize = 12 << 20;
pub const MAX_STRING_BYTES: usize = 1 << 31;
pub const MAX_FIXED_DIGITS: i64 = 10_000;
/// A regular expression's text, and what it compiles to.
pub const MAX_PATTERN_BYTES: usize = 32 << 10;
pub const MAX_COMPILED_PATTERN_BYTES: usize = 10 << 20;
/// Past this much, a VM forgets the regular expressions that it has compiled.
pub const MAX_CACHED_PATTERN_BYTES: usize = 32 << 20;
/// The states of a pattern times the bytes of a text, past which a search is run where it cannot hold up a stop.
pub const MAX_UNWATCHED_SEARCH: usize = 1 << 27;
/// The decimals of a quotient of Decimals that does not end.
pub const QUOTIENT_PLACES: u32 = 12;
/// How many calls an error's trace lists.
pub const MAX_TRACE: usize = 50;
/// How many `Const`s, each another name for the next, the check of a call follows. They may form a ring.
pub const MAX_ALIASES: usize = 100;

/// Of a stored object: its name and its Class's, its fields as JSON, and how deep they nest.
pub const MAX_OBJECT_NAME_BYTES: usize = 256;
pub const MAX_OBJECT_BYTES: usize = 16 << 20;
pub const MAX_OBJECT_DEPTH: usize = 32;
/// How many referred objects are fetched along with one that is read, and the size beyond which it is fewer next time.
pub const FETCHED_AHEAD: std::ops::RangeInclusive<usize> = 8..=2048;
pub const FETCHED_AHEAD_BYTES: usize = 4 << 20;
/// How often a transaction is tried, unless the script says. The wait between two attempts doubles up to the second.
pub const TRANSACTION_ATTEMPTS: usize = 100;
pub const MAX_TRANSACTION_WAIT: Duration = Duration::from_millis(100);
/// Of one stored object in a run. Each is loaded again at every save of it.
pub const MAX_HANDLES: usize = 16;
/// Of one commit of objects.
pub const MAX_COMMIT_OBJECTS: usize = 250_000;
pub const MAX_COMMIT_BYTES: usize = 128 << 20;

/// How many remembered methods can wait, each for the result of the next.
pub const MAX_WAITING_METHODS: u32 = 1 << 20;
/// How many of those nest on the machine's stack, before they are given up to be run again from the deepest.
pub const MAX_NESTED_METHODS: u32 = 1000;
pub const MAX_SCENARIO_DEPTH: u32 = 10_000;
/// How much `Explain` shows: levels, reads of one method, lines in all, and the text of one value.
pub const MAX_EXPLAINED_DEPTH: usize = 40;
pub const MAX_EXPLAINED_READS: usize = 50;
pub const MAX_EXPLAINED_LINES: usize = 1000;
pub const MAX_BRIEF_BYTES: usize = 100;
/// How many methods the error of a cycle names.
pub const MAX_CYCLE_STEPS: usize = 40;

/// An object of JSON, or a row of CSV, with more keys than this is a Map.
pub const MAX_PARSED_FIELDS: usize = 1000;
/// How many different keys, and lists of keys, the reading of one JSON text remembers.
pub const MAX_REMEMBERED_KEYS: usize = 4096;
pub const MAX_JSON_INDENT: usize = 16;
pub const MAX_CSV_COLUMNS: usize = 1 << 16;
/// How many rows are looked at for the separator and the header.
pub const CSV_SAMPLE_ROWS: usize = 50;

/// For an HTTP request, or one call on a connection, unless the script says otherwise.
pub const NETWORK_TIMEOUT: Duration = Duration::from_secs(30);
/// How much a connection reads at a time.
pub const RECEIVE_BYTES: usize = 16 << 10;

/// How many items a thread of `Parallel Transform` takes at a time, and the fields of how many objects.
pub const MAX_PARALLEL_PART: usize = 4096;
pub const MAX_OBJECTS_ASKED: usize = 256;
/// How long its caller waits for the threads before it looks whether it must stop.
pub const PARALLEL_POLL: Duration = Duration::from_millis(5);
/// Threads that hold more than this between them are not kept for the next call.
pub const MAX_IDLE_CREW_BYTES: usize = 256 << 20;

/// What one test may use, unless its host says otherwise.
pub const TEST_TIME: Duration = Duration::from_secs(10);
pub const TEST_MEMORY_BYTES: usize = 512 << 20;
/// How much is kept of what a test prints, and of its error's message.
pub const MAX_TEST_OUTPUT_BYTES: usize = 4096;
pub const MAX_TEST_TEXT_BYTES: usize = 2000;

/// A Structure that grows past this many fields becomes a dictionary.
pub const MAX_SHAPE_FIELDS: usize = 64;
/// Past this many shapes, a Structure that would need a new one becomes a dictionary.
pub const MAX_DERIVED_SHAPES: usize = 20_000;
/// How many shapes or functions an inline cache remembers.
pub const MAX_CACHED_CASES: usize = 6;
/// The machine code of one VM.
pub const MAX_CODE_BYTES: usize = 64 << 20;

/// The processor time between two samples, unless the kernel's tick is longer.
pub const SAMPLE_PERIOD: Duration = Duration::from_millis(1);
/// What one thread keeps: samples, and the calls of their stacks together. Past these it samples less often.
pub const MAX_SAMPLES: usize = 1 << 17;
pub const MAX_SAMPLED_CALLS: usize = 1 << 21;
/// The calls of one sample. Of a deeper stack it has the innermost.
pub const MAX_SAMPLED_DEPTH: usize = 1 << 17;
/// How many calls are read for each tick of the timer, on average and at most.
pub const SAMPLED_CALLS_PER_TICK: usize = 500;
