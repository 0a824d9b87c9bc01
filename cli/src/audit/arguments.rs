//! The grammar of `audit` and `revision`. Its comments are the text of `--help`.

use argot_audit::Anchor;
use clap::{Args, Subcommand};

use crate::arguments::Format;
use crate::times::unix_ms;

#[derive(Subcommand)]
pub enum Command {
    /// List what has been done and refused, newest first
    Log(Log),
    /// Check the log's hash chain, and that users and prod agree with it. Prints an anchor to keep
    Verify(Verify),
}

#[derive(Args)]
pub struct Log {
    /// Only the entries about this review
    #[arg(long, value_name = "NUMBER")]
    pub review: Option<u64>,
    /// Only what this user did, or is named in
    #[arg(long, value_name = "NAME")]
    pub user: Option<String>,
    /// From this time on: 2027-01-31, 2027-01-31T09:30:00Z (both UTC), or how long ago, as in 12h or 7days
    #[arg(long, value_name = "TIME", value_parser = unix_ms)]
    pub since: Option<i64>,
    /// Before this time
    #[arg(long, value_name = "TIME", value_parser = unix_ms)]
    pub until: Option<i64>,
    /// Only the entries with a lower number
    #[arg(long, value_name = "NUMBER")]
    pub before: Option<u64>,
    /// At most this many entries [default: all]
    #[arg(short = 'n', long, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(1..))]
    pub limit: Option<u32>,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Args)]
pub struct Verify {
    /// What an earlier check printed, or a git commit holds. Fails if the log up to there was rewritten or cut
    #[arg(long = "anchor", value_name = "NUMBER:HASH")]
    pub anchors: Vec<Anchor>,
    /// Do not fetch and hash the text of every version of every script
    #[arg(long)]
    pub skip_sources: bool,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Args)]
pub struct Revision {
    /// [default: the newest]
    pub number: Option<u64>,
    #[command(flatten)]
    pub format: Format,
}
