//! Half-written scripts: each fault gives one error, what follows it is still understood, and no text does harm.

use std::sync::Arc;

use argot_analysis::{Document, Topic, complete};

use crate::{Library, samples};

fn errors(text: &str) -> Vec<String> {
    let problems = Document::new(text).problems(&Library).into_iter().filter(|it| it.topic != Topic::Unused);
    problems.map(|it| format!("{}: {}", it.diagnostic.line, it.diagnostic.message)).collect()
}

#[test]
fn one_fault_gives_one_error_and_hides_no_other() {
    for (fault, expected) in [
        ("Y = Max(X, ", "2: this `(` is never closed"),
        ("Y = Max(X, [1, 2);", "2: this `[` is never closed"),
        ("Y = Max(X, 1;", "2: this `(` is never closed"),
        ("Y = Max(X, 1));", "2: this `)` closes nothing"),
        ("If(X > 1 { Y = 2; }", "2: this `(` is never closed"),
        ("If(X > 1) { Y = 2;", "2: this `{` is never closed"),
        ("} Y = 1;", "2: this `}` closes nothing"),
        ("Y = X +;", "2: expected a value, but found `;`"),
        ("Y = X.;", "2: expected a field's name, but found `;`"),
        ("Y = X", "3: expected `;`, but found `Print`"),
        ("Y = Size(\"abc);", "2: this string does not end on its line"),
        ("Y = Size(\"a\\qc\");", "2: this is not an escape"),
        ("Y = $\"a{X\";", "2: this string does not end on its line"),
        ("Y = $\"a{X", "2: a `{` in this string is not closed"),
        ("Y = X ^ 2;", "2: the character `^` has no meaning here"),
        ("Y = 1e;", "2: this is not a number"),
        ("Y = 1; /* so", "2: this comment never ends"),
        ("Y = {A: 1, B};", "2: expected `:`, but found `}`"),
        ("Y = Func(A, A, B) { B };", "2: the parameter `A` is repeated"),
        ("Try { Y = 1; }", "3: expected `Catch`, but found `Print`"),
        ("For(Y = 0; Y < 1) {}", "2: expected `;`, but found `)`"),
        ("Y = 1; 3 = X;", "2: only a variable, or a field or item of one, can be assigned"),
    ] {
        let text = format!("F = Func(X) {{\n    {fault}\n    Print(X);\n    Y\n}};\nG = Func() {{ F(1, 2) }};\n");
        assert_eq!(errors(&text), [expected, "6: `F` takes 1 argument, but was given 2"], "{fault}");
    }
}

#[test]
fn a_link_whose_path_is_being_typed_is_still_a_link() {
    for (link, expected) in
        [("Link(\"lib/\");", "is not a script path"), ("Link(\"lib/cu", "does not end"), ("Link();", "literal")]
    {
        let found = errors(&format!("Curves = {link}\nF = Func() {{ Curves.Flat(1) }};"));
        assert!(found.len() == 1 && found[0].contains(expected), "{found:?}");
    }
}

#[test]
fn a_whole_script_has_the_interface_of_its_unit() {
    for source in samples() {
        assert_eq!(**Document::new(source).interface(), argot_vm::compile(source).unwrap().interface().unwrap());
    }
}

/// Asks everything that an editor can, and holds the errors to the compiler's verdict.
fn exercise(text: &str, offset: usize) {
    let document = Arc::new(Document::new(text));
    let is_refused = document.problems(&Library).iter().any(|it| it.topic == Topic::Compile);
    assert_eq!(is_refused, argot_syntax::analyse(text, &argot_vm::BuiltinNames).is_err(), "{text}");
    let strokes = document.strokes(&Library);
    assert!(strokes.windows(2).all(|pair| pair[0].range.end <= pair[1].range.start), "{text}");
    assert!(complete(text, offset, &Library).start <= offset);
    let _ = (document.symbols(), document.about(), document.occurrences(offset));
    let _ = (document.meanings(offset, &Library), document.call_help(offset, &Library));
}

/// `ARGOT_ROUNDS` makes the search longer.
#[test]
fn any_edit_of_a_script_is_understood_or_has_an_error() {
    let pieces: Vec<_> = "(~)~[~]~{~}~\"~$\"{~`~/*~.~,~;~&~=~?~:~\n~\r~é😀~\u{202E}~\u{FEFF}~Func(~If~Else~Try {~For Each(~Link(~Class~\\~++"
        .split('~')
        .collect();
    let sources: Vec<_> = samples().collect();
    let rounds = std::env::var("ARGOT_ROUNDS").map_or(1000, |rounds| rounds.parse().unwrap());
    for seed in 0..rounds {
        let mut random = fastrand::Rng::with_seed(seed);
        let parts: Vec<_> = sources[random.usize(..sources.len())].split_inclusive("\n\n").collect();
        let mut text = if seed % 4 == 0 { String::new() } else { parts[random.usize(..parts.len())].to_owned() };
        let mut offset = 0;
        for _ in 0..random.usize(1..10) {
            offset = text.floor_char_boundary(random.usize(..=text.len()));
            let end = text.floor_char_boundary(offset + random.usize(..8) * random.usize(..2));
            text.replace_range(offset..end, pieces[random.usize(..pieces.len())]);
        }
        assert!(std::panic::catch_unwind(|| exercise(&text, offset)).is_ok(), "seed {seed}: {text:?}");
    }
}

#[test]
fn nesting_past_the_limits_and_errors_without_end_do_no_harm() {
    let pieces = [
        "(",
        "If(1) {",
        "If(1) {]",
        "-",
        "A = ",
        "F(",
        ".A",
        "()",
        ")",
        "\"\n",
        "^",
        "$\"{",
        "Func() {\n",
        "1 ? ",
        "A,",
    ];
    for piece in pieces {
        for count in [199, 690, 5000] {
            let text = format!("A = 1; A{}", piece.repeat(count));
            exercise(&text, text.len());
        }
    }
}
