//! The limits and deadlines of the analysis.

use std::time::Duration;

/// How many problems of one topic a script reports, beyond those that the compiler limits itself.
pub const MAX_PROBLEMS: usize = 100;
/// How many completions or symbols one answer holds. Typing more narrows them.
pub const MAX_OFFERS: usize = 200;
/// How many assignments, calls and links are followed to learn what a value is. They may form a ring.
pub const MAX_INFERENCE_STEPS: u32 = 100;
/// A value with more tokens or bytes than this is not quoted in a description.
pub const MAX_QUOTED_TOKENS: usize = 24;
pub const MAX_QUOTED_BYTES: usize = 80;
/// The most lines of a doc comment, and the longest line on which a comment is looked for.
pub const MAX_COMMENT_LINES: usize = 200;
pub const MAX_COMMENTED_LINE_BYTES: usize = 1000;

/// How many of a script's links are searched for the members of an unknown value.
pub const MAX_SEARCHED_LINKS: usize = 32;
/// At an edit, linked files that have not been needed for this long are forgotten.
pub const KEPT_LIFE: Duration = Duration::from_secs(30);
/// How many scripts a check holds the text of at once.
pub const CHECK_BATCH_SCRIPTS: usize = 256;

/// How long an answer of the server's is believed, and how long after a failure it is asked again.
pub const ANSWER_LIFE: Duration = Duration::from_secs(60);
pub const FAILURE_LIFE: Duration = Duration::from_secs(5);
/// How many answers of one kind are kept.
pub const MAX_ANSWERS: usize = 4096;
/// Source is asked for by its hash, so it never goes stale. This only lets it be forgotten.
pub const SOURCE_LIFE: Duration = Duration::from_secs(24 * 60 * 60);
/// How old a list of a folder's scripts may be for completing a link's path.
pub const LISTING_LIFE: Duration = Duration::from_secs(2);
