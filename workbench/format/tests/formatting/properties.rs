//! What holds for any script: formatting keeps its bytecode and its comments, and a second pass changes nothing.
//! `FORMAT_SEEDS=2000` searches longer.

use std::{env, fs};

use argot_format::format;
use argot_syntax::normalise;
use argot_syntax::outline::Role;
use argot_vm::compile_unoptimised;
use fastrand::Rng;
use walkdir::WalkDir;

use crate::scramble::{lexemes, scramble};

/// Statements whose meaning hangs on a `;`, a space or a line end. `LONG` is replaced by a name that fills a line.
const DELICATE: [&str; 16] = [
    "X = If(A) { LONG } Else { 2 } - LONG - {F: 1} - LONG",
    "X = {F: 1}\n-A",
    "If(A) { 1 }\n[1][0]",
    "If(A) { 1 };;\n(A)",
    "Scenario([]) { A };\n-A",
    "Scenario([]) { A }\n(A)",
    "Scenario([]) { LONG }(LONG)[LONG].F",
    "X = - -A - - - -LONG",
    "if(A) {} else\nif(LONG) { ; } ELSE { LONG; }",
    "For(;;) { Break() } For(; LONG < LONG;) {}",
    "Print(1 .F, $\"{A /* in */ + 1:>5} {$\"{ {F: 1}.F }\"}\", `a\n  b `,)",
    "If = A; If(A); Else = {if: 1, for  each: 2}.if; Else",
    "X = A ? X = LONG : A ? A ? LONG : LONG : LONG",
    "X = A.F(LONG).G(LONG).H(Func(Y, Z = [LONG, LONG]) { Y })",
    "X = [1, -2, \"a\",\n 3]; X = [\n1, 2\n, 3,]; &X.F(&X[LONG],)",
    "X = Try { LONG } Catch(E,) { LONG }",
];

fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..env::var("FORMAT_SEEDS").map_or(usual, |count| count.parse().unwrap())
}

/// The scripts of a generated program. All but the first start with their names, as comments.
fn scripts(seed: u64) -> Vec<String> {
    argot_generator::generate(seed).replace("\n////", "\0//").split('\0').map(str::to_owned).collect()
}

fn check(source: &str, name: &str) {
    let once = format(source).unwrap();
    let twice = format(&once).unwrap_or_else(|error| panic!("{name}: {}", error.render("", Some(&once))));
    if let Some(line) = once.lines().zip(twice.lines()).position(|(one, other)| one != other) {
        let around = |text: &str| text.lines().skip(line.saturating_sub(4)).take(12).collect::<Vec<_>>().join("\n");
        panic!("{name} changes again:\n{}\n-- becomes --\n{}", around(&once), around(&twice));
    }
    assert_eq!(once, twice, "{name}");
    // A unit's code holds no positions. Of a script that does not compile, the errors must stay.
    let meaning = |text: &str| match compile_unoptimised(text) {
        Ok(unit) => Ok(unit.code),
        Err(errors) => Err(errors.into_iter().map(|error| error.message).collect::<Vec<_>>()),
    };
    assert!(meaning(source) == meaning(&once), "{name} changes its meaning:\n{source}\n-- becomes --\n{once}");
    assert_eq!(comments(source), comments(&once), "{name}");
}

fn comments(text: &str) -> Vec<String> {
    let text = normalise(text);
    lexemes(&text).iter().filter(|it| it.role == Role::Comment).map(|it| it.text.trim_end().to_owned()).collect()
}

fn check_scrambled(source: &str, name: &str, seed: u64) {
    let random = &mut Rng::with_seed(seed);
    let rarity = [2, 5, 20, 100][random.usize(..4)];
    check(&scramble(&normalise(source), random, rarity), &format!("{name} with seed {seed}"));
}

#[test]
fn generated_programs() {
    for seed in seeds(20) {
        for script in scripts(seed) {
            check(&script, &format!("the program of seed {seed}"));
            check_scrambled(&script, "a generated program", seed);
        }
    }
}

#[test]
fn the_repository_s_scripts() {
    let is_source =
        |entry: &walkdir::DirEntry| !["target", ".git", "node_modules"].map(Some).contains(&entry.file_name().to_str());
    let entries = WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../..")).into_iter().filter_entry(is_source);
    let mut count = 0;
    for file in entries.map(|entry| entry.unwrap().into_path()).filter(|it| it.extension() == Some("argot".as_ref())) {
        let (source, name) = (fs::read_to_string(&file).unwrap(), file.display().to_string());
        if let Err(error) = format(&source) {
            assert_eq!(compile_unoptimised(&source).err(), Some(vec![error]), "{name}");
            continue;
        }
        check(&source, &name);
        seeds(80).step_by(40).for_each(|seed| check_scrambled(&source, &name, seed + count));
        count += 1;
    }
    assert!(count > 100, "only {count} scripts were found");
}

#[test]
fn delicate_statements_at_any_width() {
    for seed in seeds(120) {
        let long = "L".repeat(1 + seed as usize % 120);
        for statement in DELICATE {
            let source = format!("A = 1; X = 1; {long} = 1;\n{}", statement.replace("LONG", &long));
            assert!(compile_unoptimised(&source).is_ok(), "{source}");
            check(&source, statement);
            check_scrambled(&source, statement, seed);
        }
    }
}

#[test]
fn spaces_within_lines_make_no_difference() {
    for seed in 0..5 {
        let spaced = |seed| scramble(&scripts(seed / 2)[0], &mut Rng::with_seed(seed), u32::MAX);
        assert_eq!(format(&spaced(2 * seed)), format(&spaced(2 * seed + 1)), "seed {seed}");
    }
}

#[test]
fn the_deepest_and_longest_scripts_format() {
    let deep = format!("X = {}1{};", "F(1 + -[".repeat(99), "])".repeat(99));
    let choices = format!("X = {}1{};", "True ? X = ".repeat(300), " : 2".repeat(300));
    let sum = format!("X = 1{};", " + {F: 1} - 1".repeat(30_000));
    let closers = format!("X = {{F: 1}}{};", " - {}".repeat(30_000));
    let table = format!("X = [{}];", "1, ".repeat(100_000));
    [deep, choices, sum, closers, table].iter().for_each(|source| check(source, &source[..20]));
}
