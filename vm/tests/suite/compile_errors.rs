//! What the compiler refuses, where it points, and what it says. `»` marks the offending token.

use argot_generator::link;
use argot_vm::{Diagnostic, compile};

use crate::engines::marked_place;

#[test]
fn bad_tokens() {
    assert_refused(&[
        "X = »9223372036854775808;",
        "X = -»9223372036854775808;",
        "X = »0x8000000000000000;",
        "X = »\"never closed;",
        "X = »\"one\nline\";",
        "X = »`never closed;",
        "X = 1; »/* never closed",
        "X = 2 »^ 3;",
        "X = »$1;",
        "X = »$\"never closed;",
        "X = »$\"{1 +\n2}\";",
        "X = »$\"{1:>5\";",
        "X = $\"a»}\";",
        "X = $\"é{»}\";",
        "X = $\"{1 »2}\";",
        "X = $\"{1»)}\";",
        "X = $\"é{1}{»Nobody}\";",
        "X = $\"{1}»\\q\";",
        "X = »'a';",
        "Größe = »€;",
        "X = 1;\n»#!/bin/argot",
    ]);
    for literal in [r#""\q""#, r#""\u{}""#, r#""\u{D800}""#, r#""\u{110000}""#, r#""\u41""#, "0x", "1e", "2X", "1.5.2"]
    {
        assert!(compile(&format!("X = {literal};")).is_err(), "{literal}");
    }
}

#[test]
fn bidirectional_controls_are_refused_anywhere() {
    for control in ('\u{202A}'..='\u{202E}').chain('\u{2066}'..='\u{2069}') {
        let programs = ["X = \"a»@\";", "X = `a\n»@`;", "// a »@", "/* »@ */", "X = 1; »@", "#! »@\n"];
        assert_refused(&programs.map(|program| program.replace('@', &control.to_string())));
    }
}

#[test]
fn bad_syntax() {
    assert_refused(&[
        "X = 1 »2;",
        "X = 1\n»Y = 2;",
        "X = »;",
        "X = [1, », 2];",
        "X = (1 + 2»];",
        "X = 1 < 2 »< 3;",
        "X = True ? 1»;",
        "X = {A », B};",
        "X = {»\"A\": 1};",
        "X = {Rate: 1, »RATE: 2};",
        "Try {} »(1);",
        "X = 1; »}",
        "F = Func(A, »a) {};",
        "F = Func(A = 1, »B) {};",
        "X = 1; Y = »&X;",
    ]);
    let programs = [
        "If(True) Print(1);",
        "While(True) Print(1);",
        "If(True) {",
        "1 = 2;",
        "Abs(1) = 2;",
        "X = 1; X + 1 = 2;",
        "1++;",
        "X = 1; ++X;",
        "Abs(&1);",
        "Append(&[1], 2);",
        "For Each(1, [1]) {}",
        "For Each(A, B, C, [1]) {}",
        "For(;) {}",
        "Return(1, 2);",
        "While(True) { Break(1) }",
        "F = Func(&A = 1) {};",
    ];
    for program in programs {
        assert!(compile(program).is_err(), "{program}");
    }
}

#[test]
fn jumps_need_a_loop_s_block() {
    assert_refused(&[
        "»Break();",
        "If(True) { »Continue() }",
        "While(True) { F = Func() { »Break() } }",
        "While(»Break()) {}",
        "For(»Break();;) {}",
        "For(;; »Continue()) {}",
        "For Each(X, »Break()) {}",
    ]);
}

#[test]
fn a_read_needs_an_assignment_before_it_or_in_its_loop() {
    assert_refused(&[
        "Print(»X); X = 1;",
        "X = »X + 1;",
        "»X += 1;",
        "»X++;",
        "»X.F = 1; X = {};",
        "Append(&»X, 1); X = [];",
        "For(I = »J; I < 1; I++) { J = 1 }",
        "For Each(X, »Y) { Y = [] }",
        "For Each(X, »X) {}",
        "While(False) { Print(»X) } While(False) { X = 1 }",
        "Try { Print(»E) } Catch(E) {}",
        "F = Func(A = »B, B = 1) {};",
        "F = Func(A = »A) {};",
        "F = Func(X) { Size = »Size(X) };",
        "If(True) { Again = Func() { »Again() } }",
    ]);
    let allowed =
        ["While(False) { X += 1 }", "While(X < 1) { X = 1 }", "For(;; Print(X)) { X = 1 }", "If(False) { X = 1 } X"];
    for program in allowed {
        assert!(compile(program).is_ok(), "{program}");
    }
}

#[test]
fn only_a_function_s_own_variables_change() {
    assert_refused(&[
        "»Nothing.F = 1;",
        "Append(&»Nothing, 1);",
        "»Pi[0] = 1;",
        "C = Const([]); F = Func() { Append(&»C, 1) };",
        "C = Const({}); F = Func() { »C.F = 1 };",
        "X = 1; Print(Func() { »X = 2 });",
        "X = 1; Print(Func() { »X++ });",
        "X = [1]; Print(Func() { »X[0] = 2 });",
        "X = [1]; Print(Func() { Pop(&»X) });",
        "X = [1]; Print(Func() { &»X.Method() });",
        "F = Func(X) { Func() { Func() { »X = 2 } } };",
        "F = Func() { G = Func() { »Later = 2 }; Later = 1 };",
    ]);
}

#[test]
fn bad_definitions() {
    assert_refused(&[
        "F = Func() {};\n»f = Const(1);",
        "F = Func() {};\n»F = 3;",
        "C = Const(1);\nIf(True) { »C = 2 }",
        "X = 1; C = Const(»X);",
        "X = 1; T = Type(\"T\", {A: »X});",
        "L = Link(\"lib\"); Print(»L);",
        "L = Link(\"lib\"); Print(»L[\"A\"]);",
        "L = Link(»\"../lib\");",
        "L = Link(»\"\");",
    ]);
    for form in ["If", "While", "For", "For Each", "Try", "Break", "Continue", "Return", "Func", "Const", "link"] {
        assert_refused(&[format!("»{form} = Func() {{}};"), format!("»{form} = Const(1);")]);
    }
    for program in
        ["P = \"lib\"; L = Link(P);", "L = Link(\"a\" + \"b\");", "F = Func() { C = Const(1) };", "Print(Link(\"a\"));"]
    {
        assert!(compile(program).is_err(), "{program}");
    }
}

#[test]
fn messages_suggest_the_mend() {
    let cases: [(&str, &[&str]); 9] = [
        ("Print(2 ^ 3);", &["**", "Bit Xor"]),
        ("F = Func(x) { return x; };", &["Return(x)"]),
        ("Spot Price = 1; Print(Spot Prize);", &["Spot Prize", "Spot Price"]),
        ("Print(Trasform([], Abs));", &["Transform"]),
        ("Discount = Func() {}; F = Func() { Discont() };", &["Discount"]),
        ("F = Func(X) { Size = Size(X) };", &["Size", "hides", "built-in"]),
        ("Rate = 1; F = Func() { Rate };", &["Rate", "Const"]),
        ("Print(1 < 2 < 3);", &["&&"]),
        ("N = 1; Print(Func() { N += 1 });", &["`N`", "read-only"]),
    ];
    for (program, parts) in cases {
        let text = first_error(program).render("main", None);
        assert!(parts.iter().all(|part| text.contains(part)), "{program} gave {text}");
    }
}

#[test]
fn an_error_shows_its_line_and_points_at_the_place() {
    let source = "Rate = 1;\nPrint(Rate + Rat);\n";
    let text = first_error(source).render("lib/rates", Some(source));
    let lines: Vec<_> = text.lines().collect();
    assert!(lines[0].starts_with("lib/rates:2:14: error: "), "{text}");
    let shown = lines.iter().position(|line| line.ends_with("Print(Rate + Rat);")).expect(&text);
    assert_eq!(lines[shown + 1].find("^^^"), lines[shown].find("Rat)"), "{text}");
}

#[test]
fn a_shown_line_cannot_drive_the_terminal() {
    for source in ["Print(\"\u{1B}[2J\", Unknown);", "// \u{202E}\n"] {
        let text = first_error(source).render("main", Some(source));
        assert!(!text.contains(['\u{1B}', '\u{202E}']), "{text:?}");
    }
}

#[test]
fn several_errors_are_reported_in_order() {
    let errors = compile("Print(First);\nF = Func() { Second };\nPrint(Third);").err().unwrap();
    assert_eq!(errors.iter().map(|error| error.line).collect::<Vec<_>>(), [1, 2, 3]);
}

#[test]
fn broken_links_are_reported_before_anything_runs() {
    let library = "\n//// lib\nArea = Const(1); _Hidden = Const(2); Other = Link(\"lib\"); Variable = 3;";
    let cases = [
        ("L = Link(\"lib/missing\");", "lib/missing"),
        ("L = Link(\"lib\"); Unused = Func() { L.Are };", "Area"),
        ("L = Link(\"lib\"); L._Hidden", "_Hidden"),
        ("L = Link(\"lib\"); L.Other", "Other"),
        ("L = Link(\"lib\"); L.Variable", "Variable"),
    ];
    for (program, named) in cases {
        let errors = link(&format!("{program}{library}")).expect_err(program);
        assert!(errors.starts_with("main:1:") && errors.contains(named), "{errors}");
    }
}

#[track_caller]
fn first_error(program: &str) -> Diagnostic {
    compile(program).err().unwrap_or_else(|| panic!("this compiled: {program}")).remove(0)
}

#[track_caller]
fn assert_refused(programs: &[impl AsRef<str>]) {
    let wrong = programs.iter().map(AsRef::as_ref).filter_map(|marked| {
        let (program, place) = marked_place(marked);
        let error = compile(&program).err().map(|mut errors| errors.remove(0));
        (error.as_ref().map(|error| (error.line, error.column)) != Some(place))
            .then(|| format!("{marked:?}: {error:?}"))
    });
    let wrong: Vec<_> = wrong.collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
