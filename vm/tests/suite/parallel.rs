//! The conformance scripts show what `Parallel Transform` gives. These show that other threads do the work, and that the
//! limits hold there.

use std::time::Duration;

use argot_generator::entry;
use argot_vm::Options;

use crate::engines::{error_of, modes, new_vm};

const DEFINITIONS: &str = r#"
    Point = Type("Point", {X: 1, Twice: Func(Self) { 2 * Self.X }});
    Stock = Class("Stock", {Spot: 1, Bumped: Func(Self, By) { Self.Spot + By }});
    Table = Const(Map([[0, Date(2024, 1, 1)]]));
    Index = Const(New(Stock, "Index"));
    Items = Const(Range(0, 100));
"#;

#[test]
fn other_threads_do_all_the_items() {
    let bodies = [
        "Parallel Transform(Items, Sqrt)",
        "N = [1]; Parallel Transform(Items, Func(I) { Func() { N[0] + I } })",
        "Parallel Transform(Items, Func(I) { [Point({X: I}), Point().Twice(), Table[0] + I, Clock()] })",
        "T = Type(\"T\", {}); Set Method(T, \"Next\", Func(Self) { T() }); Parallel Transform(Items, Func(I) { T().Next() })",
        "Parallel Transform(Transform(Items, Func(I) { New(Stock, \"S\", {Spot: I}) }), Func(S) { [S, S.Bumped(1)] })",
        "Parallel Transform(Items, Func(I) { Scenario([[Index, \"Spot\", I]]) { Index.Bumped(1) } })",
        "Scenario([[Index, \"Spot\", 2]]) { Parallel Transform(Items, Func(I) { Index.Bumped(I) }) }",
        "Parallel Transform(Items, Func(I) { Try { Print(I) } Catch(E) { E.Kind } })",
    ];
    for (body, mode) in bodies.into_iter().flat_map(|body| modes().map(|mode| (body, mode))) {
        let (mut vm, _) = new_vm(&format!("{DEFINITIONS} {body}"), mode.options());
        for runs in 1..=2 {
            vm.run(&entry()).unwrap();
            assert_eq!(vm.statistics().parallel_items, 100 * runs, "{body} in {mode:?}");
        }
    }
}

#[test]
fn one_thread_is_the_callers_own() {
    let program = "Print(Parallel Transform([1, 4], Sqrt))";
    let (mut vm, output) = new_vm(program, Options { threads: Some(1), ..Options::default() });
    vm.run(&entry()).unwrap();
    assert_eq!((output.text().as_str(), vm.statistics().parallel_items), ("[1.0, 2.0]\n", 0));
}

#[test]
fn an_error_is_that_of_transform_with_its_place_and_trace() {
    let program = |name: &str| {
        format!("Half = Func(X) {{ Div(9, X) }};\n{name:>18}(Range(0, 99), Func(I) {{ Half(I % 40 - 39) }})")
    };
    assert_eq!(error_of(&program("Parallel Transform")), error_of(&program("Transform")));
}

#[test]
fn the_limits_of_time_and_memory_hold() {
    let cases = [
        ("Time", "Func(I) { While(True) {} }"),
        ("Memory", "Func(I) { A = []; While(True) { Append(&A, [I]) } }"),
        ("Memory", "Func(I) { Array(100000, I) }"),
    ];
    for ((kind, callback), mode) in cases.into_iter().flat_map(|case| modes().map(|mode| (case, mode))) {
        let time_limit = (kind == "Time").then_some(Duration::from_millis(60));
        let options = Options { time_limit, memory_limit_bytes: Some(16 << 20), ..mode.options() };
        let (mut vm, _) =
            new_vm(&format!("Try {{ Parallel Transform(Range(0, 100), {callback}) }} Catch(E) {{}}"), options);
        assert_eq!(vm.run(&entry()).unwrap_err().kind, kind, "{callback} in {mode:?}");
    }
}

#[test]
fn an_item_that_needs_more_than_a_threads_share_of_memory_is_done_by_the_caller() {
    let program = "Print(Parallel Transform([1, 1500000, 2], Func(N) { Size(Array(N, 0)) }))";
    let options = Options { memory_limit_bytes: Some(16 << 20), threads: Some(2), ..Options::default() };
    let (mut vm, output) = new_vm(program, options);
    vm.run(&entry()).unwrap();
    assert_eq!((output.text().as_str(), vm.statistics().parallel_items), ("[1, 1500000, 2]\n", 1));
}
