//! Source as editors really save it, damaged source, and the paths that name scripts.

use argot_generator::generate;
use argot_vm::{ScriptPath, compile, escape_controls};

use crate::engines::run;

#[test]
fn a_byte_order_mark_a_shebang_and_crlf_change_nothing() {
    let body = "Print([`a\nb`]); // comment\nS = {A: 1}\n[2];\nPrint(1 / 0);\n";
    let clean = run(&format!("\n{body}"));
    assert_eq!(clean.output, "[\"a\\nb\"]\n");
    for first_line in ["\n", "\u{FEFF}\n", "#!/usr/bin/env argot\n", "\u{FEFF}#!argot\n"] {
        for line_end in ["\n", "\r\n"] {
            let program = format!("{first_line}{body}").replace('\n', line_end);
            assert_eq!(run(&program).difference_from(&clean), None, "{program:?}");
        }
    }
    assert_eq!(run("\u{FEFF}1 / 0").difference_from(&run("1 / 0")), None);
}

#[test]
fn a_script_may_hold_nothing() {
    for program in ["", "\u{FEFF}", "#!argot", " \t\r\n", "// nothing", "/**/"] {
        let outcome = run(program);
        assert!(outcome.output.is_empty() && outcome.error.is_none(), "{program:?}");
    }
}

#[test]
fn mangled_source_compiles_to_a_sound_unit_or_is_refused_with_a_place() {
    let programs: Vec<_> = (0..10).map(generate).collect();
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut characters: Vec<_> = programs[seed as usize % 10].split("\n//// ").next().unwrap().chars().collect();
        let at = random.usize(..characters.len());
        match random.u32(..3) {
            0 => characters.truncate(at),
            1 => drop(characters.drain(at..characters.len().min(at + random.usize(1..20)))),
            _ => characters
                .insert(at, random.choice("(){}[]&.,;=\"`\\\0\ré😀\u{301}".chars().collect::<Vec<_>>()).unwrap()),
        }
        let source = String::from_iter(characters);
        match compile(&source) {
            Ok(unit) => assert!(unit.verify().is_ok(), "seed {seed}"),
            Err(errors) => {
                let place = format!("main:{}:{}: error: ", errors[0].line, errors[0].column);
                assert!(errors[0].render("main", Some(&source)).starts_with(&place), "seed {seed}");
                assert!((1..=source.split('\n').count()).contains(&(errors[0].line as usize)), "seed {seed}");
            }
        }
    }
}

#[test]
fn paths_ignore_case_and_stay_under_the_root() {
    let path = ScriptPath::parse("Lib/Größe").unwrap();
    assert_eq!((path.as_str(), path.key()), ("Lib/Größe", ScriptPath::parse("LIB/größe").unwrap().key()));
    for text in ["", "/lib", "lib/", "a//b", "..", "a/../b", "./a", "a\\b", "a\nb", "a\0", &"a/".repeat(10_000)] {
        assert!(ScriptPath::parse(text).is_err(), "{text:?}");
    }
}

#[test]
fn control_characters_are_escaped_for_terminals() {
    assert_eq!(escape_controls("é\t\n\u{1B}[0m\u{202E}"), "é\t\n\\u{1B}[0m\\u{202E}");
}
