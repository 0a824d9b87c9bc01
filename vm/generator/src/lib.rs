//! Differential testing of the engines: a seed gives a program, every engine runs it, and all must agree.
//!
//! A program is one text. Its first part is the script `main`, and a line `//// NAME` starts another script.

mod compare;
mod forged;
mod grammar;
mod kernels;
mod mutate;
mod program;
mod shrink;
mod writer;

pub use compare::{Captured, Mode, Outcome, TIME_LIMIT, Verdict, compare, entry, link};
pub use forged::run_forged;
pub use mutate::{mutate, rename_registers};
pub use shrink::shrink;

/// The program of a seed.
pub fn generate(seed: u64) -> String {
    if seed % 4 == 2 { kernels::generate(seed) } else { program::generate(seed) }
}
