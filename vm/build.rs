//! Computes the compiler's fingerprint: a hash of every source file that can change what a script compiles to, or
//! whether its links hold.

use std::{fs, io};

const INPUTS: [&str; 7] =
    ["syntax/src", "src/compiler", "src/bytecode", "src/builtins", "src/operations", "src/limits.rs", "../std"];

fn main() -> io::Result<()> {
    let mut hasher = blake3::Hasher::new();
    for input in INPUTS {
        println!("cargo::rerun-if-changed={input}");
        for entry in walkdir::WalkDir::new(input).sort_by_file_name() {
            let entry = entry?;
            if entry.file_type().is_file() {
                hasher.update(&fs::read(entry.path())?);
            }
        }
    }
    println!("cargo::rustc-env=ARGOT_COMPILER_FINGERPRINT={}", &hasher.finalize().to_hex()[..32]);
    Ok(())
}
