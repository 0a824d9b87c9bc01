//! What is offered at a cursor, and which text it replaces.

use argot_analysis::{builtins, complete};
use argot_syntax::Builtins;

use crate::{Library, cursor};

/// The text that is replaced, and then the names.
fn offers(marked: &str) -> (String, Vec<String>) {
    let (text, offset) = cursor(&format!("Curves = Link(\"lib/curves\");\n{marked}"));
    let found = complete(&text, offset, &Library);
    (text[found.start..offset].to_owned(), found.items.into_iter().map(|item| item.name).collect())
}

#[test]
fn a_name_is_completed_across_its_spaces() {
    for (marked, typed, first) in [
        ("Spot Price = 1;\nPrint(2 * spot  p‸", "spot  p", "Spot Price"),
        ("Spot Price = 1;\nX = Spot ‸\nY = 2;", "Spot ", "Spot Price"),
        ("F = Func(Day Count) {\n    If(Day C‸ {\n        1\n    }\n};", "Day C", "Day Count"),
        ("F = Func(Día Ñ) { Func() { \"😀\" + DÍA‸ } };", "DÍA", "Día Ñ"),
        ("X = Starts W‸", "Starts W", "Starts With"),
        ("F = Func(Tax) { Ta‸ };", "Ta", "Tax"),
        ("X = pa le‸;", "pa le", "Pad Left"),
        ("For E‸", "For E", "For Each"),
        ("Net Value = 1; Print($\"a {Net V‸", "Net V", "Net Value"),
        ("Later‸;\nLater On = Func() {};", "Later", "Later On"),
        ("Curves.Flat C‸", "Flat C", "Flat Curve"),
        ("D = Link(\"std/curves\"); D.From Z‸", "From Z", "From Zero Rates"),
        ("L = Link(\"lib/‸", "lib/", "lib/curves"),
        ("L = Link(\"std/cu‸\");", "std/cu", "std/curves"),
    ] {
        let (replaced, names) = offers(marked);
        assert_eq!((replaced.as_str(), names.first().map(String::as_str)), (typed, Some(first)), "{marked}");
    }
}

#[test]
fn members_follow_from_where_a_value_comes_from() {
    for (marked, expected) in [
        ("X = Curves.‸\nY = 2;", "Flat Curve, Curve, Root Of"),
        ("C = Curves.Flat Curve(0.1);\nC.‸\nY = {Other: 1};", "Rate, Discount Factor"),
        ("Curves.Curve({Ra‸", "Rate"),
        ("S = {Leg 1: {Pay Day: 1}, Leg 2: 2}; S.Leg 1.‸", "Pay Day"),
        ("S = {A: 1}; S.New Field = 2; Append(&S.‸", "A, New Field"),
        ("T = Type(\"T\", {Count: 0, Bump: Func(&Self) { Self.‸ }}); U = {V: 1};", "Count, Bump"),
        ("Stock = Class(\"Stock\", {Spot: 1}); S = New(Stock, \"A\"); S.‸", "Spot"),
        ("Try {} Catch(E) { E.‸ }", "Kind, Message, Script, Line, Trace"),
        ("F = Func(X) { X.Seen Before + X.‸ };", "Rate, Discount Factor, Seen Before"),
        ("A = Const(B); B = Const(A); A.Z‸", ""),
    ] {
        assert_eq!(offers(marked).1.join(", "), expected, "{marked}");
    }
}

#[test]
fn nothing_is_offered_where_no_known_name_can_stand() {
    for marked in ["// Pri‸", "X = \"Pri‸\";", "X = \"Pri‸", "X = 1‸", "F = Func(Pri‸) {};", "Pri‸ = Func() {};"]
    {
        assert_eq!(offers(marked).1, [""; 0], "{marked}");
    }
    let names = offers("Qux Main = 1; G = Func(Qux Other) {}; F = Func(Qux Own) { Qux‸ };").1;
    assert_eq!(names, ["Qux Own"]);
}

#[test]
fn every_built_in_has_its_description() {
    let mut described: Vec<_> = builtins().iter().map(|it| it.name.as_str()).collect();
    let mut names = argot_vm::BuiltinNames.names();
    described.sort_unstable();
    names.sort_unstable();
    names.dedup();
    assert_eq!(described, names);
    let signature = |name: &str| &builtins().iter().find(|it| it.name == name).unwrap().signature;
    assert_eq!([signature("Sort"), signature("Pi")], ["Sort(A, Key Func)", "Pi"]);
}
