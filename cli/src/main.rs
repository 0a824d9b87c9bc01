//! The `argot` command: it reads arguments, calls the client or the server, and prints.
//!
//! Results go to standard output and all else to standard error. The exit status is 0 when done, 1 when the script or
//! the request failed, and 2 for wrong usage.

mod allocator;
mod arguments;
mod audit;
mod backup;
mod check;
mod checks;
mod cluster;
mod completions;
mod coverage;
mod daily;
mod dap;
mod debug;
mod demo;
mod destination;
mod doc;
mod failure;
mod format;
mod framing;
mod fsck;
mod graph;
mod init;
mod limits;
mod lsp;
mod object;
mod profile;
mod prompt;
mod repl;
mod review;
mod run;
mod serve;
mod terminal;
mod test;
mod times;
mod tokens;
mod upgrade;
mod users;

use std::process::ExitCode;

use argot_client::{Client, Settings};

use arguments::Command;
use failure::Outcome;

fn main() -> ExitCode {
    let outcome = match arguments::parse() {
        Command::Run(arguments) => run::run(arguments),
        Command::Test(arguments) => test::test(arguments),
        Command::Check(arguments) => check::check(&arguments),
        Command::Lsp { .. } => lsp::serve(),
        Command::Debug(arguments) => debug::debug(arguments),
        Command::Dap => dap::serve(),
        Command::Profile(arguments) => profile::profile(arguments),
        Command::Build(arguments) => run::build(arguments),
        Command::Disasm(arguments) => run::disassemble(arguments),
        Command::Graph(arguments) => graph::graph(arguments),
        Command::Repl(arguments) => repl::repl(arguments),
        Command::Doc(arguments) => doc::doc(arguments),
        Command::Fmt(arguments) => format::format(arguments),
        Command::Init(arguments) => init::init(arguments),
        Command::Serve(arguments) => serve::serve(*arguments),
        Command::Login(arguments) => users::login(arguments),
        Command::User(command) => users::manage(command),
        Command::Token(command) => tokens::token(command),
        Command::Daily(command) => daily::run(command),
        Command::Review(command) => review::review(command),
        Command::Rollback(arguments) => review::roll_back(arguments),
        Command::Policy(arguments) => review::policy(arguments),
        Command::Object(command) => object::object(command),
        Command::Audit(command) => audit::audit(command),
        Command::Revision(arguments) => audit::revision(&arguments),
        Command::Cluster(command) => cluster::cluster(command),
        Command::Backup(arguments) => backup::back_up(&arguments),
        Command::Restore(arguments) => backup::restore(&arguments),
        Command::Fsck(arguments) => fsck::fsck(&arguments),
        Command::Watch(arguments) => cluster::watch(arguments),
        Command::Upgrade(arguments) => upgrade::check(arguments),
        Command::Demo => demo::demo(),
        Command::Completions(arguments) => completions::completions(arguments),
        Command::Sandbox => argot_testing::serve_sandbox(),
    };
    outcome.map_or_else(failure::Failure::report, |()| ExitCode::SUCCESS)
}

/// A client with the user's settings, whose transfers show on the terminal.
fn client() -> Outcome<Client> {
    Ok(Client::new(Settings::load()?)?.with_progress(terminal::show_progress))
}
