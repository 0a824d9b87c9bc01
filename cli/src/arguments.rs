//! The grammar of the command line. Its comments are the text of `--help`.

use std::path::PathBuf;

use argot_client::{Access, Database, Engine, ScriptPath, Selection, Target};
use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::audit::arguments as audit;
use crate::review::arguments as review;

const ENVIRONMENT: &str = "\
Environment, which overrides what `argot login` saved:
  ARGOT_SERVER  The server, or several of one cluster with commas between [default: http://127.0.0.1:7420]
  ARGOT_TOKEN   Your token
  ARGOT_CA      A PEM file of the authorities that sign an https:// server's certificate [default: the system's]
  ARGOT_CACHE   The folder for cached images

New here? `argot demo` shows the whole way from a folder to a worker.";

/// Argot is a database for code: push scripts, review them, promote them, and run them anywhere.
#[derive(Parser)]
#[command(name = "argot", version = crate::upgrade::VERSION.as_str(), after_help = ENVIRONMENT, defer = true)]
pub enum Command {
    /// Run a script from a file, an image or a server
    Run(Run),
    /// Run the definitions named `Test ...` of files, folders or stored scripts
    Test(crate::test::Arguments),
    /// Report the errors, broken links, wrong calls and unused names of files, folders or stored scripts
    Check(crate::check::Arguments),
    /// Serve an editor by the Language Server Protocol, on standard input and output
    Lsp {
        /// Editors pass this to ask for the only way there is
        #[arg(long = "stdio", hide = true)]
        _stdio: bool,
    },
    /// Run a script or a test with breakpoints, and step through it
    Debug(crate::debug::Arguments),
    /// Be an editor's debugger, over the Debug Adapter Protocol on standard input and output
    Dap,
    /// Run a script, and show which functions and lines take its time
    Profile(crate::profile::Arguments),
    /// Write a script and all that it links as one image
    Build(Build),
    /// Show a program's bytecode as a control-flow graph, or the native tier's IR
    Disasm(Disassemble),
    /// Run a script, and draw its objects and what depends on what
    Graph(crate::graph::Arguments),
    /// Evaluate statements as they are typed
    Repl(crate::repl::Arguments),
    /// Show what a built-in, a definition or a script is
    Doc(crate::doc::Arguments),
    /// Give scripts the one style
    Fmt(crate::format::Arguments),
    /// Start a folder of scripts
    Init(crate::init::Arguments),
    /// Run a server
    Serve(Box<crate::serve::Arguments>),
    /// Check a token from standard input or ARGOT_TOKEN, and save it with the server's address
    Login(Login),
    /// Manage users, as an admin
    #[command(subcommand)]
    User(User),
    /// Make, list, rotate and revoke tokens
    #[command(subcommand)]
    Token(crate::tokens::Command),
    #[command(flatten)]
    Daily(crate::daily::arguments::Command),
    /// Propose, inspect, approve and promote changes to prod
    #[command(subcommand)]
    Review(review::Command),
    /// Open a review that restores a past revision, and print its number
    Rollback(review::Rollback),
    /// Show who must approve changes to which paths
    Policy(review::Policy),
    /// List, show, import and export the objects that scripts store
    #[command(subcommand)]
    Object(crate::object::arguments::Command),
    /// Read and check the record of who did what
    #[command(subcommand)]
    Audit(audit::Command),
    /// Show how a revision of prod came about, and which workers have loaded it
    Revision(audit::Revision),
    /// Print each revision of prod as it is promoted
    Watch(crate::cluster::Watch),
    /// Inspect and change the servers that hold the database
    #[command(subcommand)]
    Cluster(crate::cluster::Command),
    /// Write the whole database to one file, as an admin, while it is in use
    Backup(crate::backup::BackUp),
    /// Make a server's data folder from a backup
    Restore(crate::backup::Restore),
    /// Check all that a server stores for damage, and mend it
    Fsck(crate::fsck::Arguments),
    /// List what this release would break of prod, before a server is upgraded to it
    Upgrade(crate::upgrade::Arguments),
    /// Take an example library from push to a worker's run, on a temporary server
    Demo,
    /// Print the script with which a shell completes commands and options
    Completions(crate::completions::Arguments),
    /// Run tests for the server that started this process
    #[command(hide = true)]
    Sandbox,
}

#[derive(Args)]
pub struct Program {
    /// FILE.argot, FILE.argotc, prod:PATH, prod@42:PATH, dev:PATH, dev/alice:PATH or review/7:PATH
    #[arg(value_name = "SCRIPT", value_parser = PathBufValueParser::new().try_map(source))]
    pub source: Source,
    /// Use the cached image, without asking the server whether it is current
    #[arg(long)]
    pub offline: bool,
    /// Let a server that is cut off from its cluster answer from what it had up to this long ago, as in 30s or 5m
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration, conflicts_with = "offline")]
    pub max_staleness: Option<std::time::Duration>,
}

/// Where a program comes from.
#[derive(Clone)]
pub enum Source {
    File(PathBuf),
    Executable(PathBuf),
    Served(Target),
}

/// A file or a folder, here or in a database.
#[derive(Clone)]
pub enum Place {
    Local(PathBuf),
    Served(Database, Option<ScriptPath>),
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub program: Program,
    /// tree, bytecode, or native: bytecode with its hot code compiled [default: native]
    #[arg(long)]
    pub engine: Option<Engine>,
    #[command(flatten)]
    pub allow: Allow,
    /// What the script's Arguments() gives
    #[arg(last = true, value_name = "ARGS")]
    pub arguments: Vec<String>,
}

#[derive(Args)]
pub struct Allow {
    /// What code from a review or another's database may use: files, environment, tcp, http, objects, or all
    #[arg(long = "allow", value_name = "CAPABILITIES", value_delimiter = ',', value_parser = capabilities)]
    pub lists: Vec<Capabilities>,
}

/// An alias, since clap would take a `Vec` here for the values of one occurrence.
type Capabilities = Vec<Access>;

#[derive(Args)]
pub struct Disassemble {
    #[command(flatten)]
    pub program: Program,
    /// Show the bytecode as it is before optimisation
    #[arg(long, alias = "unoptimized", conflicts_with = "native")]
    pub unoptimised: bool,
    /// Run the script, and show the IR of what is compiled. The script's own output goes to standard error
    #[arg(long)]
    pub native: bool,
    /// With --native: compile code after a few executions, not only once it is hot
    #[arg(long, requires = "native")]
    pub eager: bool,
    #[command(flatten)]
    pub allow: Allow,
    /// With --native: what the script's Arguments() gives
    #[arg(last = true, value_name = "ARGS", requires = "native")]
    pub arguments: Vec<String>,
}

#[derive(Args)]
pub struct Build {
    #[command(flatten)]
    pub program: Program,
    /// The image to write
    #[arg(short, long, value_name = "FILE.argotc", value_parser = PathBufValueParser::new().try_map(executable))]
    pub output: PathBuf,
}

#[derive(Args)]
pub struct Login {
    /// The server, or several of one cluster with commas between
    pub server: Option<String>,
    /// Other users of the machine can see it here; without it, the token is read from standard input
    #[arg(long)]
    pub token: Option<String>,
    /// A PEM file of the authorities that sign the server's certificate [default: the system's]
    #[arg(long, value_name = "FILE")]
    pub ca: Option<PathBuf>,
    /// The folder for cached images
    #[arg(long, value_name = "DIR")]
    pub cache: Option<PathBuf>,
}

#[derive(Subcommand)]
pub enum User {
    /// Add a user, and print their token
    Add {
        name: String,
        #[arg(long, ignore_case = true, required = true, value_delimiter = ',')]
        role: Vec<Role>,
        #[command(flatten)]
        lifetime: crate::tokens::Lifetime,
    },
    /// List users
    List(Format),
    /// End a user's access
    Disable { name: String },
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Role {
    /// Pushes scripts and opens reviews
    Developer,
    /// A developer who can also approve
    Reviewer,
    /// Reads prod and nothing else
    Worker,
    /// A worker whose runs from prod write prod's data; `worker,data` says the same
    Data,
    /// Manages users, and can neither contribute nor approve
    Admin,
}

#[derive(Args)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

/// Ends the process if the arguments are wrong, or ask for help. An error may quote a file's name, or a token.
pub fn parse() -> Command {
    Command::try_parse().unwrap_or_else(|error| {
        if !error.use_stderr() {
            error.exit();
        }
        crate::terminal::note(error.to_string().trim_end());
        std::process::exit(error.exit_code())
    })
}

fn source(path: PathBuf) -> Result<Source, argot_client::Error> {
    Ok(match path.to_str() {
        Some(text) if Target::is_meant_by(text) => Source::Served(text.parse()?),
        _ => executable(path.clone()).map_or(Source::File(path), Source::Executable),
    })
}

pub fn place(path: PathBuf) -> Result<Place, argot_client::Error> {
    let is_served = |text: &&str| Target::is_meant_by(text) || (text.parse::<Database>().is_ok() && !path.exists());
    let Some(text) = path.to_str().filter(is_served) else { return Ok(Place::Local(path)) };
    let Selection { database, path } = text.parse()?;
    Ok(Place::Served(database.unwrap_or(Database::Prod), path))
}

fn capabilities(text: &str) -> Result<Capabilities, argot_client::Error> {
    if text.eq_ignore_ascii_case("all") { Ok(Access::ALL.to_vec()) } else { Ok(vec![text.parse()?]) }
}

fn executable(path: PathBuf) -> Result<PathBuf, &'static str> {
    let is_image = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("argotc"));
    if is_image { Ok(path) } else { Err("an image's name ends in .argotc") }
}
