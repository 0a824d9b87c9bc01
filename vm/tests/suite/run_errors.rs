//! The kind, place, trace and text of errors at run time.

use crate::engines::{error_of, marked_place, run};

const DEFINITIONS: &str = r#"
Largest = Const(9223372036854775807); Smallest = Const(-Largest - 1);
Plain = Func(A, B = 1) { A }; In Out = Func(&A) { A };
Point = Type("Point", {X: 0, Read: Func(Self) { 0 }, Change: Func(&Self) { 0 }});
Odd = Type("Odd", {Less: Func(A, B) { 1 }, To String: Func(A) { 1 }});
"#;

#[test]
#[rustfmt::skip]
fn operands_of_the_wrong_type() {
    assert_raise("Type", &[
        "1 + Null", r#""a" + 1"#, r#"[1] + "a""#, "{} + {}", r#""a" - "a""#, r#""a" * 2"#, "True / 1", "[] % 2", r#""2" ** 2"#,
        "-Null", "!0", "0 || True", "False || 0", "Null ? 1 : 2", "While(1) {}", "For(; Null;) {}", "If(False) {} Else If(0) {}",
        "Null < Null", "True < False", r#"[1] < ["a"]"#, "{} <= {}", "1 > [1]", "Sqrt == Sqrt", "Plain != Sqrt",
        "[Sqrt] == [Sqrt]", "[1][0.0]", r#"[1]["0"]"#, r#""a"[0.0]"#, "1[0]", "Null[0]", "{A: 1}[0]", "Map()[{}]",
        "Map()[[Sqrt]]", "Map()[Map()]", "1()", r#""a"()"#, "X = Null; X++", r#"S = "a"; S[0] = "b""#, r#"S = ["a"]; S[0][0] += "b""#,
        "A = [1]; A[0.0] = 1", "N = 1; N[0] = 1", "For Each(X, Null) {}", "1 + Point()", "1 < Point()", "Odd() <= Odd()",
        "String(Odd())",
    ]);
}

#[test]
#[rustfmt::skip]
fn arguments_of_the_wrong_type() {
    assert_raise("Type", &[
        r#"Fixed("1", 2)"#, "Fixed(1, 2.0)", "Int(Null)", "Int([])", "Float(Null)", r#"Abs("a")"#, r#"Min(1, "a")"#, "Div(1.0, 1)",
        "Floor(Null)", r#"Sqrt("4")"#, "Bit And(1.0, 1)", "Shift Left(1, 1.0)", "Size(1)", "Contains(1, 1)", r#"Contains("a", 1)"#,
        "Array(1.0, 0)", "Range(0, 1.0)", "N = 1; Append(&N, 1)", r#"S = "a"; Pop(&S)"#, "A = [1]; Remove(&A, 0.0)",
        "Slice([1], 0.0, 1)", "Reverse(1)", r#"Sort([1, "a"])"#, r#"Sum(["a"])"#, "Transform(1, Abs)", "Transform([1], 1)",
        "Filter([1], Abs)", "Keys([])", "Get(Map(), {}, 0)", "Get({}, 1, 0)", "Map(1)", r#"Split(1, ",")"#, r#"Join([1], ",")"#,
        "Upper(1)", r#"Find("a", 1)"#, r#"Char("a")"#, "Assert(1)", "Throw(1)", "Type(1, {})", r#"Type("T", [])"#, "Point(1)",
        r#"Set Method(1, "A", Abs)"#, r#"Set Method(Point, "A", 1)"#, "Host(1)",
    ]);
}

#[test]
#[rustfmt::skip]
fn a_missing_or_surplus_ampersand() {
    assert_raise("Type", &[
        "In Out(1)", "N = 1; Plain(&N)", "N = 1; F = Plain; F(1, &N)", "N = 1; Abs(&N)", "N = 1; Print(&N)", "Pop([1])",
        "Transform([[1]], Pop)", "Transform([1], In Out)", "P = Point(); P.Change()", "P = Point(); &P.Read()",
        "S = {}; Point(&S)",
    ]);
}

#[test]
#[rustfmt::skip]
fn arity_is_checked_first() {
    assert_raise("Arity", &[
        "Plain()", "Plain(1, 2, 3)", "N = 1; Plain(&N, 2, 3)", "In Out(1, 2)", "Pop([1], 2)", "Abs()", "Min(1)", "Sort()",
        "Throw()", "Assert()", "Clock(1)", "Point({}, {})", "Point().Read(1)", "Point().Change(1)", "Transform([1], Func() {})",
        "Fold([1], 0, Abs)", "F = Sqrt; F(1, 2)",
    ]);
}

#[test]
#[rustfmt::skip]
fn missing_things() {
    assert_raise("Name", &[
        "If(False) { X = 1 } X", "If(False) { X = 1 } X += 1", "If(False) { X = [] } X[0] = 1", "If(False) { X = 1 } In Out(&X)",
        "If(False) { X = 1 } X; 0", "For(I = 0; I < 0; I++) { X = 1 } X", r#"Host("Missing")"#,
    ]);
    assert_raise("Index", &[
        "[][0]", "[1][-1]", "[1][Largest]", "[1][Smallest]", r#""é"[1]"#, r#""a"[-1]"#, "A = [1]; A[1] = 0", "A = [1]; A[-1]++",
        "A = []; Pop(&A)", "A = []; Insert(&A, 1, 0)", "A = []; Insert(&A, -1, 0)", "A = [1]; Remove(&A, 1)", "Slice([1], -1, 1)",
        "Slice([1, 2], 2, 1)", r#"Slice("é", 0, 2)"#, r#"Code("a", 1)"#,
    ]);
    assert_raise("Key", &["Map()[1]", r#"Map([["a", 1]])["A"]"#, "M = Map(); M[1] += 1", "M = Map(); Remove(&M, 1)"]);
    assert_raise("Field", &[
        "{}.A", r#"{}["A"]"#, "S = {}; S.A += 1", "S = {}; S.A.B = 1", r#"S = {}; Remove(&S, "A")"#, "{}.Method()", "Point().Y",
        "Point().Missing()", "Point({Y: 1})", "P = Point(); P.Y = 1",
    ]);
}

#[test]
#[rustfmt::skip]
fn numbers_out_of_range() {
    assert_raise("Overflow", &[
        "Largest + 1", "Smallest - 1", "0 - Smallest", "-Smallest", "Smallest * -1", "3037000500 * 3037000500", "3 ** 40",
        "2 ** Largest", "N = Largest; N++", "N = Smallest; N--", "Abs(Smallest)", "Div(Smallest, -1)", "Sum([Largest, 1, -1])",
        "Int(9223372036854775808.0)", "Int(Infinity)", "Floor(-1e19)", "Ceil(1e19)", "Round(-Infinity)", "Largest + 1; 0",
    ]);
    assert_raise("Zero Division", &[
        "1 / 0", "0 / 0.0", "1.5 / -0.0", "NaN / 0", "1 % 0", "1.5 % 0.0", "Div(1, 0)", "N = 1; N /= 0", "N = 1; N %= 0", "1 / 0; 0",
    ]);
}

#[test]
#[rustfmt::skip]
fn bad_values() {
    assert_raise("Value", &[
        r#"Int("")"#, r#"Int("1.5")"#, r#"Int("0x10")"#, r#"Int("1 2")"#, r#"Float("")"#, r#"Float("1x")"#, "Int(NaN)", "Floor(NaN)",
        "Ceil(NaN)", "Round(NaN)", "Map([[NaN, 1]])", "M = Map(); M[[1, [NaN]]] = 1", "Sort([1.0, NaN])", "Sort([NaN, 1])",
        "Sort([1, 2], Func(X) { NaN })", "Shift Left(1, 64)", "Shift Left(1, -1)", "Shift Right(1, 64)", "Array(-1, 0)", "Char(-1)",
        "Char(0xD800)", "Char(0x110000)", r#"S = {}; S[""] = 1"#, r#"S = {}; S["1 A"] = 1"#, r#"S = {}; S["a-b"] = 1"#,
        r#"Split("a", "")"#, r#"Replace("a", "", "b")"#, "Fixed(1.0, -1)",
    ]);
    assert_raise("Assert", &["Assert(False)", r#"Assert(False, "why")"#]);
    assert_raise("Error", &[r#"Throw("plain")"#]);
}

#[test]
fn an_error_points_at_its_operator_or_at_the_call_s_bracket() {
    let programs = [
        "X = 1;\nY = X + 2 »/ (X - 1);",
        "Größe = Null; Print(1 + »-Größe);",
        "A = [[1]];\nPrint(A[0]»[1]);",
        "X = Null;\nX »+= 1;",
        "X = 1;\nPrint(X »< \"a\");",
        "X = 1; If(X\n»< Null) {}",
        "F = Func(A) {};\nPrint(F»(\n));",
        "Print(Sqrt»(\"a\"));",
        "F = Func() {\n    Throw»(\"x\")\n};\nF();",
        "If(False) { X = 1 } Print(1, »X);",
        "For(I = 9223372036854775806; I > 0; I»++) {}",
        "C = Const(1 »% 0);\nPrint(C);",
        "F = Func(A = 1 »% 0) {};\nF();",
    ];
    for marked in programs {
        let (program, place) = marked_place(marked);
        let error = error_of(&program);
        assert_eq!((error.line, error.column), place, "{marked}");
    }
}

#[test]
fn an_uncaught_error_shows_its_place_and_its_callers() {
    let program = "L = Link(\"lib/rates\");\nOuter = Func() { L.Inner() };\nOuter();\n//// lib/rates\n\
                   Inner = Func() { Throw(\"Margin\", \"too\\u{1B}low\") };";
    let error = error_of(program);
    assert_eq!((&*error.kind, &*error.message, &*error.script), ("Margin", "too\u{1B}low", "lib/rates"));
    let [inner, outer, main] = &error.trace[..] else { panic!("{:?}", error.trace) };
    assert!(inner.contains("Inner") && inner.contains("lib/rates:1"), "{inner}");
    assert!(outer.contains("Outer") && outer.contains("main:2"), "{outer}");
    assert!(main.contains("main:3"), "{main}");
    let text = error.to_string();
    assert!(text.starts_with("lib/rates:1:23: Margin: too\\u{1B}low") && text.contains(outer), "{text}");
}

#[test]
fn messages_name_what_went_wrong() {
    let cases: [(&str, &[&str]); 7] = [
        ("[1, 2, 3][7]", &["7", "3"]),
        ("Map()[\"swap\"]", &["swap"]),
        ("{Strike: 1}.Strke", &["Strke"]),
        ("\"a\" + 1", &["+", "String", "Int"]),
        ("Price = Func(A, B) {}; Price(1)", &["Price", "2", "1"]),
        ("If(False) { Spot Price = 1 } Spot Price", &["Spot Price"]),
        ("Append([], 1)", &["Append", "&"]),
    ];
    for (program, parts) in cases {
        let message = error_of(program).message;
        assert!(parts.iter().all(|part| message.contains(part)), "{program} gave: {message}");
    }
}

/// Each body runs more than once, so that it fails in native code too.
#[track_caller]
fn assert_raise(kind: &str, bodies: &[&str]) {
    let cases = bodies.iter().map(|body| format!("Func() {{ {body} }},\n")).collect::<String>();
    let outcome = run(&format!(
        "{DEFINITIONS} For Each(Case, [{cases}]) {{
            For(Turn = 0; Turn < 3; Turn++) {{ Result = Try {{ Case(); \"no error\" }} Catch(E) {{ E.Kind + \": \" + E.Message }} }}
            Print(Result);
        }}"
    ));
    assert_eq!(outcome.output.lines().count(), bodies.len(), "{outcome:?}");
    let wrong = bodies.iter().zip(outcome.output.lines()).filter(|(_, got)| !got.starts_with(&format!("{kind}: ")));
    let wrong: Vec<_> = wrong.map(|(body, got)| format!("{body} gave {got}")).collect();
    assert!(wrong.is_empty(), "expected {kind}, but:\n{}", wrong.join("\n"));
}
