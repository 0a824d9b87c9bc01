//! Searches seeds for a program on which the engines disagree, and prints it shrunk.
//!
//! Programs run in child processes, so a crash or a hang is found and shrunk like any other failure.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Command, ExitCode, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use argot_generator::{Outcome, TIME_LIMIT, Verdict, compare, generate, shrink};
use clap::Parser;

/// A program that takes this long has not been stopped by its time limit.
const HANG: Duration = TIME_LIMIT.saturating_mul(2);
const SHRINKING_TIME: Duration = Duration::from_secs(120);

/// Checks that all engines run generated programs alike.
#[derive(Parser)]
struct Arguments {
    /// The first seed. It also picks the guards that fail
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How long to search
    #[arg(long, default_value_t = 60)]
    seconds: u64,
    /// Print the seed's program and stop
    #[arg(long)]
    show: bool,
    /// Compare the engines on the program on standard input and stop
    #[arg(long)]
    check: bool,
    /// Search in this process, printing each seed before it is tried
    #[arg(long)]
    in_process: bool,
}

fn main() -> io::Result<ExitCode> {
    let arguments = Arguments::parse();
    let passed = if arguments.show {
        print!("{}", generate(arguments.seed));
        true
    } else if arguments.check {
        passes(&judge(&io::read_to_string(io::stdin())?, arguments.seed))
    } else if arguments.in_process {
        search(&arguments)
    } else {
        supervise(&arguments)?
    };
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn supervise(arguments: &Arguments) -> io::Result<bool> {
    let seconds = arguments.seconds.to_string();
    let mut search =
        child(arguments.seed)?.args(["--in-process", "--seconds", &seconds]).stdout(Stdio::piped()).spawn()?;
    let seeds = BufReader::new(search.stdout.take().expect("it was piped")).lines();
    let last_seed = seeds.map_while(Result::ok).filter_map(|line| line.parse().ok()).last();
    let status = search.wait()?;
    let Some(seed) = last_seed.filter(|_| !status.success()) else { return Ok(status.success()) };
    println!("Seed {seed} failed ({status}). `--seed {seed} --show` prints its program. Shrinking it...");
    let deadline = Instant::now() + SHRINKING_TIME;
    let fails_alike =
        |program: &str| check_in_child(program, seed, Stdio::null()).is_ok_and(|code| code == status.code());
    let program = shrink(&generate(seed), |program| Instant::now() < deadline && fails_alike(program));
    println!("{program}");
    check_in_child(&program, seed, Stdio::inherit())?;
    Ok(false)
}

fn search(arguments: &Arguments) -> bool {
    let started = Instant::now();
    let (mut agreed, mut skipped, mut compiled, mut exits) = (0, 0, 0, 0);
    for seed in (arguments.seed..).take_while(|_| started.elapsed().as_secs() < arguments.seconds) {
        println!("{seed}");
        match judge(&generate(seed), seed) {
            Verdict::Agreed(Outcome { statistics, .. }) => {
                (agreed, compiled, exits) = (agreed + 1, compiled + statistics.compiled, exits + statistics.exits);
            }
            Verdict::Skipped(_) => skipped += 1,
            verdict => return passes(&verdict),
        }
    }
    eprintln!("The engines agree on {agreed} programs, with {compiled} native compilations and {exits} exits.");
    eprintln!("{skipped} more met a limit or did not compile.");
    true
}

/// Compares the engines, and aborts the process if one hangs.
fn judge(program: &str, seed: u64) -> Verdict {
    let (_running, finished) = mpsc::channel::<()>();
    std::thread::spawn(move || {
        if finished.recv_timeout(HANG) == Err(RecvTimeoutError::Timeout) {
            eprintln!("An engine hangs.");
            std::process::abort();
        }
    });
    compare(program, seed)
}

fn passes(verdict: &Verdict) -> bool {
    let Verdict::Disagreed(difference) = verdict else { return true };
    eprintln!("{difference}");
    false
}

/// Gives the child's exit code, or nothing if a signal ended it.
fn check_in_child(program: &str, seed: u64, errors: Stdio) -> io::Result<Option<i32>> {
    let mut check = child(seed)?.arg("--check").stdin(Stdio::piped()).stderr(errors).spawn()?;
    check.stdin.take().expect("it was piped").write_all(program.as_bytes())?;
    Ok(check.wait()?.code())
}

fn child(seed: u64) -> io::Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["--seed", &seed.to_string()]);
    Ok(command)
}
