//! Programs past the reach of short operands and of a recursive compiler: wide, long and deep ones.

use argot_vm::{MAX_SOURCE_BYTES, compile};

use crate::engines::{assert_prints, error_of};

/// Counts on either side of what one and two bytes hold.
const COUNTS: [usize; 4] = [255, 257, 700, 66_000];

#[test]
fn many_locals() {
    for count in COUNTS {
        let assignments = list(count, "", |n| format!("V{n} = N + {n};\n"));
        let last = count - 1;
        let body = format!(
            "{assignments} For(I = 0; I < 3; I++) {{ V{last} += V1 }} [{}]",
            list(count, ",", |n| format!("V{n}"))
        );
        assert_prints(&format!("F = Func(N) {{ {body} }}; Print(Sum(F(0)));"), &(triangle(count) + 3).to_string());
    }
}

#[test]
fn many_parameters_and_captures() {
    for count in &COUNTS[..3] {
        let (names, numbers) = (list(*count, ",", |n| format!("P{n}")), list(*count, ",", |n| n.to_string()));
        let defaults = list(*count, ",", |n| format!("P{} = P{n} + 1", n + 1));
        let program = format!(
            "Plain = Func({names}) {{ Func() {{ Sum([{names}]) }} }}; Defaulted = Func(P0, {defaults}) {{ P{count} }};
             Held = Plain; Print(Plain({numbers})(), Held({numbers})(), Max({numbers}), Defaulted(0), Defaulted(0, 2));"
        );
        assert_prints(&program, &format!("{0} {0} {1} {count} {2}", triangle(*count), count - 1, count + 1));
    }
}

#[test]
fn many_constants_items_and_fields() {
    for count in COUNTS {
        let floats = list(count, ",", |n| format!("{n}.5"));
        let strings = list(count, ",", |n| format!("\"s{n}\""));
        let fields = list(count, ",", |n| format!("F{n}: {n}"));
        let last = count - 1;
        let program = format!(
            "S = {{{fields}}}; S.F{last} += 1; Print([{floats}][{last}], [{strings}][{last}], Sum(Values(S)));"
        );
        assert_prints(&program, &format!("{last}.5 s{last} {}", triangle(count) + 1));
    }
}

#[test]
fn many_definitions_and_links() {
    let count = 300;
    let links = list(count, "", |n| format!("L{n} = Link(\"lib/{n}\"); F{n} = Func() {{ L{n}.C }};\n"));
    let libraries = list(count, "", |n| format!("\n//// lib/{n}\nC = Const({n});"));
    let calls = list(count, "+", |n| format!("F{n}()"));
    assert_prints(&format!("{links} Print({calls});{libraries}"), &triangle(count).to_string());
}

#[test]
fn long_chains() {
    let count = 20_000;
    let sum = list(count, " + ", |_| "X".into());
    let all = list(count, " && ", |n| format!("X < {}", n + 2));
    let branches = list(count, " Else ", |n| format!("If(X + {count} - 2 == {n}) {{ {n} }}"));
    let choices = list(count, "", |n| format!("X == {n} ? {n} : "));
    let program = format!("F = Func(X) {{ Print({sum}, {all}, {branches}, {choices}Null) }}; F(1);");
    assert_prints(&program, "20000 True 19999 1");
}

#[test]
fn far_jumps_and_late_lines() {
    let body = "Total += I;\n".repeat(70_000);
    let program =
        format!("Total = 0; For(I = 0; I < 3; I++) {{ If(I == 1) {{ Continue() }} Try {{\n{body}}} Catch(E) {{}} }}");
    assert_prints(&format!("{program} Print(Total);"), "140000");
    let error = error_of(&format!("{}{}1 / 0", "\n".repeat(70_000), " ".repeat(70_000)));
    assert_eq!((error.line, error.column), (70_001, 70_003));
}

#[test]
fn huge_literals_and_names() {
    let (text, name) = ("é".repeat(1 << 20), "N".repeat(70_000));
    let digits = format!("0.{}1", "0".repeat(400));
    assert_prints(
        &format!("{name} = \"{text}\"; Print(Size({name}), {{{name}: 1}}.{name}, {digits});"),
        "1048576 1 0.0",
    );
}

#[test]
fn nesting_works_up_to_its_limit_and_is_refused_past_it() {
    let wrappers =
        [("(", ")"), ("[", "][0]"), ("{A: ", "}.A"), ("If(True) { ", " }"), ("Func() { ", " }()"), ("Abs(", ")")];
    for (open, close) in wrappers {
        let nested = |depth| format!("X = 7; Print({}X{});", open.repeat(depth), close.repeat(depth));
        assert_prints(&nested(199), "7");
        for depth in [200, 100_000] {
            assert!(compile(&nested(depth)).expect_err(open)[0].message.contains("200"));
        }
    }
}

#[test]
fn endless_chains_are_refused_without_overflowing_the_stack() {
    let chains = [("-", ""), ("!", ""), ("X = ", ""), ("X ** ", ""), ("", "[0]"), ("", ".A"), ("", "()")];
    for (before, after) in chains {
        let chain = |count| format!("X = 1; {}X{};", format!("{before} ").repeat(count), after.repeat(count));
        assert!(compile(&chain(600)).is_ok(), "{before}{after}");
        assert!(compile(&chain(200_000)).is_err(), "{before}{after}");
    }
}

#[test]
fn in_out_arguments_stand_among_the_first_31() {
    let program = |count| {
        let places = list(count, ",", |n| format!("&P{n}"));
        let (zeros, last) = (list(count, "", |n| format!("P{n} = 0;")), count - 1);
        format!("F = Func({places}) {{ P0 = 1; P{last} = 2 }}; {zeros} F({places}); Print(P0, P{last});")
    };
    assert_prints(&program(31), "1 2");
    assert!(compile(&program(32)).err().unwrap()[0].message.contains("31"));
}

#[test]
fn a_script_s_size_is_limited() {
    assert!(compile(&" ".repeat(MAX_SOURCE_BYTES)).is_ok());
    assert!(compile(&" ".repeat(MAX_SOURCE_BYTES + 1)).is_err());
}

fn list(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(separator)
}

/// The sum of the numbers below `count`.
fn triangle(count: usize) -> usize {
    count * (count - 1) / 2
}
