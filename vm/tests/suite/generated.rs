//! A brief run of the program generator. The `argot-generator` command searches for longer, and shrinks what it finds.

use argot_generator::{Verdict, compare, generate, link, shrink};

use crate::engines::error_of;

const SEEDS: u64 = 120;

#[test]
fn the_engines_agree_on_generated_programs() {
    let mut finished = 0;
    for seed in 0..SEEDS {
        let program = generate(seed);
        assert_eq!(link(&program).err(), None, "seed {seed}");
        match compare(&program, seed) {
            Verdict::Agreed(outcome) => finished += u64::from(outcome.error.is_none()),
            Verdict::Skipped(_) => {}
            Verdict::Disagreed(how) => panic!("{how}\nTo shrink it: cargo run -p argot-generator -- --seed {seed}"),
        }
    }
    // Programs that fail early would agree without testing much.
    assert!(finished > SEEDS * 2 / 3, "only {finished} programs ran to their end");
}

#[test]
fn a_seed_always_gives_the_same_program() {
    assert_eq!(generate(7), generate(7));
    assert_ne!(generate(7), generate(8));
}

#[test]
fn shrinking_keeps_only_what_fails() {
    let program = "A = 1;\nB = [2];\nIf(A == 1) {\n    Print(B);\n    Print((A + 2) * (7 % 0));\n}\nPrint(A);\n";
    let divides_by_zero = |program: &str| link(program).is_ok() && program.contains("% 0");
    let shrunk = shrink(program, divides_by_zero);
    assert_eq!(shrunk.trim(), "Print(7 % 0);");
    assert_eq!(error_of(&shrunk).kind, "Zero Division");
}
