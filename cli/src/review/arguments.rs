//! The grammar of `review`, `rollback` and `policy`. Its comments are the text of `--help`.

use argot_client::{Database, ScriptPath};
use clap::{Args, Subcommand};

use crate::arguments::Format;

#[derive(Subcommand)]
pub enum Command {
    /// Propose the changes that you pushed, and print the review's number
    Open {
        #[arg(short = 'm', long = "message", value_name = "TITLE")]
        title: String,
        /// Scripts or folders [default: every change]
        #[arg(value_name = "PATH", value_parser = crate::daily::arguments::path)]
        paths: Vec<ScriptPath>,
        /// One of your named databases
        #[arg(long, value_name = "NAME")]
        db: Option<String>,
    },
    /// Put what you have pushed since into a review, which voids its approvals
    Update {
        number: u64,
        /// A new title
        #[arg(short = 'm', long = "message", value_name = "TITLE")]
        title: Option<String>,
        /// Scripts or folders [default: those that the review names]
        #[arg(value_name = "PATH", value_parser = crate::daily::arguments::path)]
        paths: Vec<ScriptPath>,
    },
    /// Show a review: who must approve it, its checks, comments and diff
    Show {
        number: u64,
        /// Show only what has changed since this version, or without one since your last look
        #[arg(long, value_name = "VERSION")]
        since: Option<Option<u32>>,
        /// Leave out the diff
        #[arg(long, conflicts_with = "since")]
        summary: bool,
        #[command(flatten)]
        format: Format,
    },
    /// List open reviews
    List {
        /// List promoted and closed ones too
        #[arg(long)]
        all: bool,
        /// List only those that wait for you
        #[arg(long, conflicts_with = "all")]
        waiting: bool,
        #[command(flatten)]
        format: Format,
    },
    /// Comment on a review or on one of its lines, and print the comment's number
    Comment {
        number: u64,
        #[arg(short = 'm', long = "message", value_name = "TEXT")]
        text: String,
        /// A line of the version that you were last shown
        #[arg(value_name = "PATH:LINE", value_parser = line)]
        line: Option<(ScriptPath, u32)>,
        /// The line is one of the text that the review replaces
        #[arg(long, requires = "line")]
        old: bool,
        /// Answer the comment with this number
        #[arg(long, value_name = "COMMENT", conflicts_with = "line", value_parser = clap::value_parser!(u32).range(1..))]
        reply: Option<u32>,
    },
    /// Approve the version that you were last shown
    Approve {
        number: u64,
        /// Approve the version with this digest, which `review show` prints
        #[arg(long, value_parser = digest)]
        digest: Option<[u8; 32]>,
    },
    /// Block a review's promotion, until you lift that or approve
    Reject {
        number: u64,
        #[arg(short = 'm', long = "message", value_name = "REASON")]
        reason: Option<String>,
    },
    /// Take back your rejection
    Lift { number: u64 },
    /// End another reviewer's rejection, as an owner and on the record
    Dismiss {
        number: u64,
        reviewer: String,
        #[arg(short = 'm', long = "message", value_name = "REASON")]
        reason: String,
    },
    /// Wait for the checks, make an approved review the next revision of prod, and print that revision
    Promote { number: u64 },
    /// Give a review up
    Close { number: u64 },
}

#[derive(Args)]
pub struct Rollback {
    /// The revision of prod to restore
    #[arg(long, value_name = "REVISION")]
    pub to: u64,
    /// Scripts or folders [default: all of prod]
    #[arg(value_name = "PATH", value_parser = crate::daily::arguments::path)]
    pub paths: Vec<ScriptPath>,
    /// The reason, which is the review's title
    #[arg(short, long, value_name = "REASON")]
    pub message: Option<String>,
    /// Promote it at once, if the policy names you, and print the new revision. Its review follows
    #[arg(long, requires = "message")]
    pub now: bool,
}

#[derive(Args)]
pub struct Policy {
    /// Show only the rules that cover these scripts
    #[arg(value_name = "PATH", value_parser = crate::daily::arguments::path)]
    pub paths: Vec<ScriptPath>,
    /// Whose policy, as in dev, prod@42 or review/7
    #[arg(long, value_name = "DATABASE", default_value = "prod")]
    pub of: Database,
    #[command(flatten)]
    pub format: Format,
}

fn line(text: &str) -> Result<(ScriptPath, u32), String> {
    let parts = text.rsplit_once(':').and_then(|(path, line)| Some((path, line.parse().ok()?)));
    let (path, line) = parts.ok_or("write it as PATH:LINE, as in lib/curves:12")?;
    Ok((crate::daily::arguments::path(path).map_err(|error| error.to_string())?, line))
}

fn digest(text: &str) -> Result<[u8; 32], &'static str> {
    hex::FromHex::from_hex(text).map_err(|_| "a digest is 64 hexadecimal digits, as `argot review show` prints it")
}
