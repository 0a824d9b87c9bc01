//! Each way to leave or miss the native tier is told at its line, with its cause.

use argot_profiler::{Profile, Topic};

use crate::runs::native;

/// Calls `Work(I)` for ever larger `I`. `Is Late` holds long after it has been compiled.
fn profile_of(work: &str) -> Profile {
    native(&format!(
        "{work}
        Is Late = Func(I) {{ I > 1000000 }};
        I = 0;
        While(Host(\"More\") || I < 1100000) {{ For(J = 0; J < 10000; J++) {{ Work(I++); }} }}"
    ))
}

#[track_caller]
fn remark(profile: &Profile, function: &str, line: u32, reason: &str) -> Topic {
    let remarks = profile.remarks();
    let mut found = remarks.iter().filter(|it| profile.function(it.function).name == function && it.line == line);
    found.find(|it| it.reason.contains(reason)).unwrap_or_else(|| panic!("{remarks:#?}")).topic
}

#[test]
fn steady_code_draws_no_remark_of_leaving() {
    let profile = native(
        "Work = Func(X) { For(I = 0; I < 100000; I++) { X = Sqrt(X + I); } X };
        While(Host(\"More\")) { Work(1.0); }",
    );
    let is_surprise =
        |it: &&argot_profiler::Remark| it.topic != Topic::NotCompiled && !it.reason.contains("not yet run");
    assert_eq!(profile.remarks().iter().filter(is_surprise).count(), 0, "{:#?}", profile.remarks());
}

#[test]
fn errors_keep_leaving() {
    let profile = profile_of("Work = Func(I) { Try {\n 1 / (I % 100) } Catch(E) { 0.0 } };");
    let topic = remark(&profile, "Work", 2, "An error is raised");
    assert!(matches!(topic, Topic::Left { count: 100.., has_recovered: false }), "{topic:?}");
}

#[test]
fn a_value_that_changes_its_type_is_named() {
    let profile = profile_of("Rates = Const([1, 1.5]); Work = Func(I) {\n Rates[Div(I, 1000000) % 2] * 2 };");
    remark(&profile, "Work", 2, "sometimes Int and sometimes Float");
}

#[test]
fn structures_that_differ_are_told() {
    let profile = profile_of("All = Const([{A: 1}, {B: 2, A: 3}]); Work = Func(I) {\n All[Div(I, 1000000) % 2].A };");
    remark(&profile, "Work", 2, "Structures with different fields");
}

#[test]
fn a_path_that_comes_late_is_told() {
    let profile = profile_of("Work = Func(I) { If(Is Late(I)) {\n Abs(I) } };");
    remark(&profile, "Work", 2, "had not yet run");
}

#[test]
fn a_function_past_a_limit_is_told_with_the_limit() {
    let spin = "While(Host(\"More\")) { For(I = 0; I < 10000; I++) {} }";
    let names = |count| (0..count).map(|n| format!("V{n}")).collect::<Vec<_>>();
    let cases = [
        (format!("Work = Func() {{ {} = 0; {spin} }};", names(300).join(" = 0; ")), "more than 256 variables"),
        (format!("Work = Func({} = 0) {{ {spin} }};", names(33).join(" = 0, ")), "more than 32 parameters"),
        (
            format!("Work = Func() {{ {} {spin} {} }};", "For Each(X, [1]) {".repeat(11), "}".repeat(11)),
            "more than 12 deep",
        ),
    ];
    for (work, reason) in cases {
        assert_eq!(remark(&native(&format!("{work} Work();")), "Work", 1, reason), Topic::NotCompiled);
    }
}
