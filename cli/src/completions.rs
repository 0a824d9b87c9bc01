//! `completions`: the script with which a shell completes commands and options.

use clap::{Args, CommandFactory};
use clap_complete::Shell;

use crate::arguments::Command;
use crate::failure::Outcome;
use crate::terminal::print_source;

#[derive(Args)]
#[command(after_help = "Load it in each shell, as with this line in ~/.bashrc:\n  source <(argot completions bash)")]
pub struct Arguments {
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn completions(Arguments { shell }: Arguments) -> Outcome {
    // The generator panics if it cannot write, so it is not given a pipe that may close.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "argot", &mut script);
    print_source(&String::from_utf8_lossy(&script))
}
