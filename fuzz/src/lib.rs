//! What the fuzz targets do with their bytes. Each module has `run`, which panics at a fault and says whether the input
//! was accepted, and `seeds`. They stand apart from libFuzzer, so that an ordinary build checks and replays them.

pub mod execution;
pub mod image;
pub mod parser;
pub mod records;
mod unit;

use std::{env, fs, io};

/// Makes a binary of a module: a fuzzer under cargo-fuzz, and otherwise one that replays the files that it is given.
#[macro_export]
macro_rules! target {
    ($run:path $(, $mutate:path)?) => {
        #[cfg(fuzzing)]
        libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
            $run(bytes);
        });
        $(
            #[cfg(fuzzing)]
            libfuzzer_sys::fuzz_mutator!(|bytes: &mut [u8], size: usize, most: usize, seed: u32| {
                match $mutate(&bytes[..size], seed).filter(|new| new.len() <= most) {
                    Some(new) => std::io::Write::write(&mut &mut *bytes, &new).expect("it fits"),
                    None => libfuzzer_sys::fuzzer_mutate(bytes, size, most),
                }
            });
        )?
        #[cfg(not(fuzzing))]
        fn main() -> std::io::Result<()> {
            $crate::replay($run)
        }
    };
}

pub use unit::mutate;

pub fn replay(run: fn(&[u8]) -> bool) -> io::Result<()> {
    for file in env::args().skip(1) {
        println!("{file}: {}", if run(&fs::read(&file)?) { "accepted" } else { "refused" });
    }
    Ok(())
}
