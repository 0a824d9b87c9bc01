//! Unused names, and calls and links that cannot work.

use argot_analysis::Document;

use crate::Library;

fn problems(text: &str) -> String {
    let all = Document::new(text).problems(&Library);
    all.iter().map(|it| format!("{}: {}", it.topic.name(), it.diagnostic.message)).collect::<Vec<_>>().join("\n")
}

#[test]
fn names_that_nothing_uses_are_reported() {
    for (text, name) in [
        ("C = Link(\"lib/curves\");", "link `C`"),
        ("_Again = Func() { _Again() };", "private definition `_Again`"),
        ("F = Func(A, B) { A };", "parameter `B`"),
        ("F = Func() { Total = 1; total = 2; 3 };", "variable `Total`"),
        ("For Each(K, X, []) {}", "variable `K`"),
    ] {
        assert_eq!(problems(text), format!("unused: the {name} is never used"));
    }
}

#[test]
fn names_that_are_needed_are_not() {
    for text in [
        "F = Func(&Out, _Spare) { Out = 1; };",
        "F = Func(A) { Func(Given) { Func() { A } } };",
        "For Each(I, Range(0, 3)) {} Try {} Catch(E) {}",
        "X = 1; Print($\"{X}\"); Y = []; Append(&Y, 1);",
        "_K = Const(1); F = Func(A = _K) { A };",
    ] {
        assert_eq!(problems(text), "");
    }
    assert!(!problems("X = 1;\nF(X) = 2;").contains("unused"));
}

#[test]
fn calls_that_cannot_work_are_reported() {
    for (text, expected) in [
        ("F = Func(A, B = A) { B }; F();", "call: `F` takes 1 to 2 arguments, but was given 0"),
        ("Sqrt(1, 2);", "call: `Sqrt` takes 1 argument, but was given 2"),
        ("A = []; Append(A, 1);", "call: argument 1 of `Append` is in-out, so it needs `&`"),
        ("T = Type(\"T\", {}); T(1, 2);", "call: `T` takes 0 to 1 arguments, but was given 2"),
        ("K = Const(1); K();", "call: `K` is neither a Func nor a Type, so it cannot be called"),
        ("Fold([], 0, Func(X) { X });", "call: `Func` takes 1 argument, but was given 2"),
        ("C = Link(\"lib/curves\"); C.Root Of();", "link: `Root Of` takes 1 argument, but was given 0"),
        ("C = Link(\"lib/curves\"); C.Flat;", "link: `lib/curves` has no public definition `Flat`"),
        ("C = Link(\"lib/gone\"); C.Flat;", "link: there is no script `lib/gone`"),
        ("C = Link(\"std/curves\"); C.Shift(1);", "link: `Shift` takes 2 arguments, but was given 1"),
        ("F = Func(G) { G(1, 2) }; F(Sqrt);", ""),
    ] {
        assert_eq!(problems(text), expected);
    }
}

#[test]
fn the_scripts_that_come_with_argot_have_none() {
    for shipped in &argot_vm::standard::ALL {
        assert_eq!(problems(shipped.source), "", "{}", shipped.path);
    }
}
