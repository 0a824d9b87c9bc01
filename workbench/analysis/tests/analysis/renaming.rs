//! What a rename changes, and when it is refused.

use crate::folder::{Desk, places};

fn rename(marked: &str, name: &str) -> String {
    let mut desk = Desk::with(&[
        ("rates.argot", "Rate = Func() { Abs(1) };\nOther = Const(Rate());\nF = Func(Taken) { Rate() + Taken };"),
        ("user.argot", "R = Link(\"rates\"); R.RATE();"),
    ]);
    let renamed = desk.ask("main.argot", marked, |view, offset| view.rename(offset, name, places));
    renamed.map_or_else(|refusal| refusal.0, |(name, files)| format!("{name}: {}", files.join(" ")))
}

#[test]
fn every_spelling_of_the_name_changes_and_nothing_else() {
    for (marked, name, expected) in [
        (
            "R = Link(\"rates\"); R.Rate‸(",
            " Day  Rate",
            "Day Rate: main.argot[0:21] rates.argot[0:0 1:14 2:18] user.argot[0:21]",
        ),
        ("R = Link(\"rates\"); R.Rate‸", "RATE", "RATE: main.argot[0:21] rates.argot[0:0 1:14 2:18] user.argot[0:21]"),
        ("R‸ = Link(\"rates\"); (r).Rate();", "Rates", "Rates: main.argot[0:0 0:20]"),
        ("A b‸ = 1; Func() { a  B }; Func(A b) { A b }; $\"{A B}\"", "C", "C: main.argot[0:0 0:18 0:48]"),
        ("F = Func(X‸) { X }; G = Func(Y) { Size(Y) };", "Size", "Size: main.argot[0:9 0:14]"),
        ("Tpyo‸ = Func() {}; Typo();", "Typo", "Typo: main.argot[0:0]"),
    ] {
        assert_eq!(rename(marked, name), expected);
    }
}

#[test]
fn a_rename_that_would_change_what_a_name_means_is_refused() {
    let rate = "R = Link(\"rates\"); R.Rate‸();";
    for (marked, name, reason) in [
        (rate, "OTHER", "an error at rates.argot:2: `Other` is defined twice"),
        (rate, "taken", "clashes with the name at rates.argot:3"),
        (rate, "Abs", "clashes with the name at rates.argot:1"),
        (rate, "_Rate", "private to its script"),
        (rate, "While", "is a form"),
        (rate, "2 Legs", "is not a name"),
        (rate, "", "is not a name"),
        ("A‸ = 1;\nB = 2;", "b", "clashes with the name at main.argot:2"),
        ("G = Func(F‸) { F(4) };", "Return", "clashes with the name at main.argot:1"),
        ("A = 1; Func(B‸) { A + B }", "a", "clashes"),
        ("Straße = 1; B‸ = 2;", "STRASSE", "clashes"),
        ("A‸ = 1;\nAbs(A) = 2;", "B", "cannot be read"),
        ("Ab‸s(1)", "B", "it is a built-in"),
        ("{Fi‸eld: 1}", "B", "only a run can tell"),
        ("C = Link(\"std/curves\"); C.Shift‸", "B", "not in this folder"),
        ("1‸", "B", "there is no variable"),
    ] {
        let refusal = rename(marked, name);
        assert!(refusal.contains(reason), "{marked} to {name}: {refusal}");
    }
}

#[test]
fn a_definition_is_not_renamed_behind_the_back_of_a_file_that_cannot_be_read() {
    let mut desk = Desk::with(&[]);
    desk.write("old.argot", b"L = Link(\"main\"); // caf\xE9\nL.Rate();");
    let mut rename = |marked| desk.ask("main.argot", marked, |view, offset| view.rename(offset, "New", places));
    assert!(rename("Rate‸ = Func() {};").unwrap_err().0.starts_with("old.argot may use the name"));
    assert_eq!(rename("Rate‸ = 1;").unwrap().1, ["main.argot[0:0]"]);
}
