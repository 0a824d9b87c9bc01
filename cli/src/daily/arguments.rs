//! The grammar of the daily commands. Its comments are the text of `--help`.

use std::path::{Path, PathBuf};

use argot_client::{Error, Place, ScriptPath, Selection, Target};
use clap::{Args, Subcommand};

use crate::arguments::Format;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Store a folder's new and edited scripts in your database
    Push(Push),
    /// Write scripts into a folder, but never over edits that were not pushed
    Pull(Pull),
    /// Show how the folder, your database and prod differ
    Status(Status),
    /// Show your changes, or what differs between two databases
    Diff(Diff),
    /// Merge what prod has gained into your database and the folder
    Rebase(Rebase),
    /// Delete scripts from your database and the folder
    Rm(Remove),
    /// Move scripts in your database and the folder
    Mv(Move),
    /// Take changes back, in your database and the folder
    Revert(Revert),
    /// List scripts
    Ls(List),
    /// Print scripts
    Cat(Cat),
    /// List the revisions of prod
    Log(Log),
    /// Show the revision that each line of a script comes from
    Blame(Blame),
    /// Search stored scripts
    Grep(Grep),
    /// List the scripts that link others
    Dependents(Dependents),
    /// List and drop user databases
    #[command(subcommand)]
    Db(Databases),
}

#[derive(Args)]
pub struct Named {
    /// One of your named databases
    #[arg(long, value_name = "NAME")]
    pub db: Option<String>,
}

#[derive(Args)]
pub struct Work {
    /// Run as if in this folder
    #[arg(short = 'C', long = "dir", value_name = "DIR", default_value = ".")]
    pub folder: PathBuf,
    #[command(flatten)]
    pub named: Named,
}

#[derive(Args)]
pub struct Push {
    /// Script paths count from the nearest argot.toml at or above it, else from this folder
    #[arg(value_name = "DIR", default_value = ".")]
    pub folder: PathBuf,
    #[command(flatten)]
    pub named: Named,
    /// Also delete the scripts whose files you removed from this folder
    #[arg(long)]
    pub delete: bool,
    /// Replace versions that you pushed from elsewhere
    #[arg(short, long)]
    pub force: bool,
}

#[derive(Args)]
pub struct Pull {
    /// Scripts or folders, as in lib, prod:lib/curves or review/7 [default: all of your database, over prod]
    #[arg(value_name = "PATH")]
    pub paths: Vec<String>,
    #[command(flatten)]
    pub work: Work,
}

#[derive(Args)]
pub struct Status {
    /// Scripts or folders [default: all]
    #[arg(value_name = "PATH")]
    pub paths: Vec<String>,
    #[command(flatten)]
    pub work: Work,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Args)]
pub struct Diff {
    /// Scripts or folders, after up to two databases, as in `dev/bob`, `review/7 lib` or `prod@41 prod@42`
    #[arg(value_name = "DATABASE|PATH")]
    pub paths: Vec<String>,
    /// Only what you have pushed
    #[arg(long, conflicts_with = "unpushed")]
    pub pushed: bool,
    /// Only what you have not pushed
    #[arg(long)]
    pub unpushed: bool,
    /// Only the scripts' paths
    #[arg(long)]
    pub name_only: bool,
    #[command(flatten)]
    pub work: Work,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Args)]
pub struct Rebase {
    /// Scripts or folders [default: all]
    #[arg(value_name = "PATH")]
    pub paths: Vec<String>,
    #[command(flatten)]
    pub work: Work,
}

#[derive(Args)]
pub struct Remove {
    #[arg(value_name = "PATH", required = true)]
    pub paths: Vec<String>,
    /// Delete folders, with all of their scripts
    #[arg(short, long)]
    pub recursive: bool,
    /// Delete files with edits that were not pushed, too. Copies are kept in .argot/saved
    #[arg(short, long)]
    pub force: bool,
    #[command(flatten)]
    pub work: Work,
}

#[derive(Args)]
pub struct Move {
    /// Scripts or folders, from the current folder
    #[arg(value_name = "FROM", required = true)]
    pub sources: Vec<String>,
    /// The new path, or a folder to move them into
    #[arg(value_name = "TO")]
    pub destination: String,
    #[command(flatten)]
    pub work: Work,
}

#[derive(Args)]
pub struct Revert {
    /// Scripts or folders, which become as prod has them. Copies of your work are kept in .argot/saved
    #[arg(value_name = "PATH", required = true)]
    pub paths: Vec<String>,
    /// Take back only what you have not pushed
    #[arg(long)]
    pub unpushed: bool,
    #[command(flatten)]
    pub work: Work,
}

#[derive(Args)]
pub struct List {
    /// A database, a folder or both, as in dev, lib or prod@42:lib [default: prod]
    #[arg(value_name = "PATH", value_parser = selection)]
    pub selection: Option<Selection>,
    /// List only what a user's database or a review lays over prod
    #[arg(long)]
    pub changes: bool,
    #[command(flatten)]
    pub named: Named,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Args)]
pub struct Cat {
    /// As in prod:lib/curves
    #[arg(value_name = "DATABASE:PATH", required = true)]
    pub targets: Vec<Target>,
}

#[derive(Args)]
pub struct Log {
    /// A script or a folder, as in lib or prod@42:lib/curves [default: all of prod]
    #[arg(value_name = "PATH", value_parser = selection)]
    pub selection: Option<Selection>,
    /// Only the newest N
    #[arg(short = 'n', long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub limit: Option<u32>,
    /// With the diff of each
    #[arg(short, long, conflicts_with = "name_only")]
    pub patch: bool,
    /// With the paths that each changed
    #[arg(long)]
    pub name_only: bool,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Args)]
pub struct Blame {
    /// As in lib/curves or prod@42:lib/curves [default database: yours, over prod]
    #[arg(value_name = "PATH", value_parser = selection)]
    pub selection: Selection,
    #[command(flatten)]
    pub named: Named,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Args)]
pub struct Grep {
    /// A regular expression, which is matched against each line
    pub pattern: String,
    /// Scripts or folders of one database, as in lib or prod:risk [default: all of yours, over prod]
    #[arg(value_name = "PATH", value_parser = selection)]
    pub selections: Vec<Selection>,
    /// Ignore letter case, as the language does
    #[arg(short, long)]
    pub ignore_case: bool,
    /// Take the pattern as plain text
    #[arg(short = 'F', long)]
    pub fixed_strings: bool,
    /// Match whole words only
    #[arg(short, long)]
    pub word_regexp: bool,
    /// Print only the paths of the scripts that match
    #[arg(short = 'l', long)]
    pub files_with_matches: bool,
    /// Stop after N matches
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub limit: Option<u32>,
    #[command(flatten)]
    pub named: Named,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Args)]
pub struct Dependents {
    /// Scripts or folders of one database, as in lib/curves or prod:lib [default database: yours, over prod]
    #[arg(value_name = "PATH", required = true, value_parser = selection)]
    pub selections: Vec<Selection>,
    /// Leave out those that link them only through other scripts
    #[arg(long)]
    pub direct: bool,
    #[command(flatten)]
    pub named: Named,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Subcommand)]
pub enum Databases {
    /// List your databases, and how many changes each holds
    List {
        /// Another user's
        user: Option<String>,
        /// Everybody's
        #[arg(long, conflicts_with = "user")]
        all: bool,
        #[command(flatten)]
        format: Format,
    },
    /// End one of your named databases
    Drop {
        name: String,
        /// Even if it holds changes that are not in prod
        #[arg(short, long)]
        force: bool,
    },
}

/// A script or a folder, which may be named as a file of the current folder.
pub fn path(text: &str) -> Result<ScriptPath, Error> {
    match selection(text) {
        Ok(Selection { database: None, path: Some(path) }) => Ok(path),
        _ => argot_client::parse_path(text),
    }
}

fn selection(text: &str) -> Result<Selection, Error> {
    let file = Some(text).filter(|text| Path::new(text).is_file());
    Place::around(Path::new("."), file)?.select(text)
}
