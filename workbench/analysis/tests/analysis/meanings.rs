//! Hover, signature help, symbols and colours.

use std::sync::Arc;

use argot_analysis::Document;

use crate::{CURVES, Library, cursor};

fn at(marked: &str) -> (Arc<Document>, usize) {
    let (text, offset) = cursor(&format!("Curves = Link(\"lib/curves\");\n{marked}"));
    (Arc::new(Document::new(text)), offset)
}

#[test]
fn a_name_is_described_by_its_declaration_and_its_comment() {
    for (marked, expected) in [
        ("Curves.flat‸ CURVE(", "5 Flat Curve(Rate, Today = Max(1, 2)): A curve that is the same\nat every point."),
        ("Curves.Curve().Discount Factor‸(1)", "9 Discount Factor(Self, Years): The value now of 1 later."),
        ("F = Func(X) { X.‸Rate };", "7 Rate: 0.0: Compounded continuously."),
        ("Curves.Cur‸ve", "6 Curve({Rate: 0.0}): "),
        ("Cur‸ves.Curve", "1 Curves = Link(\"lib/curves\"): Discount curves."),
        ("L = Link(\"lib/‸Curves\");", "1 Link(\"lib/Curves\"): Discount curves."),
        ("// Not this.\n\n// Days.\nYear = Const(365);\nYe‸ar", "5 Year = Const(365): Days."),
        ("F = Func(X) {\n  Y = X + 1;\n  Func() { Func() { Y‸ } }\n};", "3 Y = X + 1: "),
        ("Size = Func(&A) {};\nSi‸ze", "2 Size(&A): "),
        ("Upp‸er(", "1 Upper(S): `Upper(S)` gives the text in upper case."),
        ("Bre‸ak()", "1 Break(): `Break()` leaves the innermost loop."),
    ] {
        let (document, offset) = at(marked);
        let (_, meanings) = document.meanings(offset, &Library).expect(marked);
        let texts = meanings
            .iter()
            .map(|it| &it.description)
            .map(|it| format!("{} {}: {}", it.span.line, it.signature, it.doc));
        assert_eq!(texts.collect::<Vec<_>>(), [expected], "{marked}");
    }
}

#[test]
fn the_parameter_at_the_cursor_is_known_also_in_an_open_call() {
    for (marked, expected) in [
        ("Curves.Flat Curve(‸", Some("Rate")),
        ("Curves.Flat Curve([1, 2], ‸\nX = 1;", Some("Today = Max(1, 2)")),
        ("Curves.Flat Curve(Max(1, 2) + (3‸), 4);", Some("Rate")),
        ("Curves.Flat Curve(\"a, b\" /* , */ ‸)", Some("Rate")),
        ("C = Curves.Curve(); C.Discount Factor(‸)", Some("Years")),
        ("Curves.Root Of(‸)", Some("X")),
        ("F = Func(First) { First }; G = Func() { H = F; H(‸) };", Some("First")),
        ("Max(1, 2, 3, 4, ‸", Some("...")),
        ("Transform([], Func(X) { ‸ })", None),
        ("Max(1, 2)‸", None),
    ] {
        let (document, offset) = at(marked);
        let help = document.call_help(offset, &Library);
        assert_eq!(help.as_ref().map(|it| it.callee.parameters[it.parameter].as_str()), expected, "{marked}");
    }
}

#[test]
fn symbols_hold_their_members_and_reach_to_their_end() {
    let symbols = Document::new(format!("{CURVES}Main Variable = 1;")).symbols();
    let shown = symbols
        .iter()
        .map(|it| format!("{:?} {} {}-{} {}", it.kind, it.name, it.span.line, it.end.line, it.members.len()));
    let expected = "Func Flat Curve 5-5 0|Type Curve 6-10 2|Const Root Of 11-11 0|Const _Scale 12-12 0|Variable Main Variable 13-13 0";
    assert_eq!(shown.collect::<Vec<_>>().join("|"), expected);
}

#[test]
fn a_name_is_coloured_by_what_it_is_bound_to() {
    let (document, _) = at("F = Func(If) { While = Curves.Curve(); While.Go(If, Pi, $\"{1}\" /* a\nb */ Nothing‸");
    let lines = document.lines();
    let shown = document.strokes(&Library).into_iter().skip(3).map(|it| {
        format!("{:?} {}", it.shade, &lines.text()[lines.offset(it.range.start)..lines.offset(it.range.end)])
    });
    let expected = "Name(Func) F|Name(Form) Func|Name(Parameter) If|Name(Variable) While|Name(Link) Curves|Name(Type) Curve|\
        Name(Variable) While|Name(Method) Go|Name(Parameter) If|Name(Const) Pi|String $\"{|Number 1|String }\"|Comment /* a|Comment b */";
    assert_eq!(shown.collect::<Vec<_>>().join("|"), expected);
}
