//! The dependency graph: how much is computed, how deep it goes, and what a stopped run leaves.

use std::time::Duration;

use argot_generator::entry;
use argot_vm::{Data, DefinitionKind, Options, Standing, compile};

use crate::engines::{assert_prints, error_of, modes, new_vm};

const DESK: &str = r#"
    Stock = Class("Stock", {Spot: 100.0, Is High: Func(Self) { Self.Spot > 150 }, Times: Func(Self, N) { Self.Spot * Size(N) }});
    Book = Class("Book", {
        Uses A: True,
        Fee: Func(Self) { (Self.Uses A ? A : B).Is High() ? 2 : 1 },
        Total: Func(Self) { Self.Fee() + Self.Other() },
        Other: Func(Self) { C.Spot },
        Fails: Func(Self) { Throw("no") },
        Catches: Func(Self) { Try { Self.Fails() } Catch(E) { 0 } },
    });
    A = Const(New(Stock, "A"));
    B = Const(New(Stock, "B"));
    C = Const(New(Stock, "C"));
    Desk = Const(New(Book, "Desk"));
"#;

/// Runs steps in one VM, and checks how many methods each made run.
#[track_caller]
fn assert_runs(steps: &[(&str, u64)]) {
    let functions: String =
        (0..).zip(steps).map(|(n, (step, _))| format!("Step {n} = Func() {{ {step}; Null }};")).collect();
    for mode in modes() {
        let (mut vm, _) = new_vm(&format!("{DESK}{functions}"), mode.options());
        for (n, (step, runs)) in steps.iter().enumerate() {
            let before = vm.statistics().computed;
            vm.call(&entry(), &format!("Step {n}"), &[]).unwrap();
            assert_eq!(vm.statistics().computed - before, *runs, "{step} in {mode:?}");
        }
    }
}

#[test]
fn only_what_a_change_reaches_runs_again() {
    assert_runs(&[
        ("Desk.Total()", 4),
        ("Desk.Total()", 0),
        (r#"Set(B, "Spot", 1.0); Set(A, "Spot", 100.0); Desk.Total()"#, 0),
        (r#"Set(A, "Spot", 101.0); Desk.Total()"#, 1),
        (r#"Set(A, "Spot", 200.0); Desk.Total()"#, 3),
        (r#"Set(A, "Spot", 1.0); Set(Desk, "Uses A", False); Desk.Total()"#, 3),
        (r#"Set(A, "Spot", 300.0); Desk.Total()"#, 0),
        (r#"Set(C, "Spot", NaN); Desk.Total()"#, 2),
        (r#"Set(C, "Spot", NaN); Desk.Total()"#, 0),
        (r#"Set Method(Book, "Other", Func(Self) { 0 }); Desk.Total()"#, 4),
        ("Desk.Catches(); Desk.Catches()", 2),
    ]);
}

#[test]
fn arguments_are_matched_by_their_content() {
    assert_runs(&[
        (r#"A.Times([1, "a" + "b", {X: 1}]); A.Times([2]); B.Times([2])"#, 3),
        (r#"S = {}; S.X = 1; A.Times([1, "ab", S])"#, 0),
        (r#"Mixed = ["x"]; Mixed[0] = 2; A.Times(Mixed)"#, 0),
        (
            r#"For Each(I, Range(0, 6)) { A.Times([Set Of([I % 2]), Decimal("1.0"), Date("2024-02-29"), Random(I % 3)]) }"#,
            6,
        ),
        (r#"A.Times([Set Of([1]), Decimal("1.0"), Date("2024-02-29"), Random(1)])"#, 0),
        ("For Each(I, Range(0, 2000)) { A.Times([I % 1000, NaN]) }", 1000),
    ]);
}

#[test]
fn scenarios_share_what_they_do_not_affect_and_leave_nothing_stale() {
    assert_runs(&[
        (r#"Scenario([[A, "Spot", 200.0]]) { Desk.Total() }"#, 4),
        (r#"Scenario([[A, "Spot", 300.0]]) { Desk.Total() }"#, 3),
        ("Desk.Total()", 3),
        (r#"Scenario([[A, "Spot", 101.0]]) { Desk.Total() }"#, 1),
        (r#"Scenario([[Desk, "Fee", 5]]) { Set(A, "Spot", 900.0); Desk.Total() }"#, 1),
        (r#"Try { Scenario([[Desk, "Uses A", False]]) { Throw(String(Desk.Total())) } } Catch(E) {}"#, 2),
        ("Desk.Total(); B.Is High()", 0),
        (r#"Scenario([[C, "Spot", 1.0]]) { Scenario([[A, "Spot", 200.0]]) { Desk.Total() }; Desk.Other() }"#, 4),
        ("Desk.Total()", 0),
    ]);
}

const CHAIN: &str = r#"
    Link Of = Class("Link", {Before: Null, Input: 1, Value: Func(Self) {
        Try { 1 / Rate.Input + (Self.Before == Null ? 1 / Self.Input : Self.Before.Value()) } Catch(E) { Throw(E) }
    }});
    Rate = Const(New(Link Of, "Rate"));
    First = New(Link Of, "First");
    Last = Fold(Range(1, Length), First, Func(Before, I) { New(Link Of, String(I), {Before: Before}) });
"#;

#[test]
fn a_long_chain_is_computed_updated_and_overridden() {
    let steps = r#"
        Print(Last.Value());
        Set(First, "Input", 2);
        Print(Last.Value(), Scenario([[Rate, "Input", 2]]) { Last.Value() }, Last.Value());
        Print(Size(Split(Explain(Last, "Value"), "\n")) < 200);
    "#;
    assert_prints(&format!("Length = 100000; {CHAIN}{steps}"), "100001.0\n100000.5 50000.5 100000.5\nTrue");
}

#[test]
fn an_error_or_a_cycle_crosses_a_long_chain_once() {
    let steps = r#"
        Set(First, "Input", 0);
        Try { Last.Value() } Catch(E) { Print(E.Kind) }
        Set(First, "Before", Last);
        Try { Last.Value() } Catch(E) { Print(E.Kind, Contains(E.Message, "... 4961 more ...")) }
        Set(First, "Before", Rate);
        Print(Last.Value());
    "#;
    assert_prints(&format!("Length = 5000; {CHAIN}{steps}"), "Zero Division\nCycle True\n5002.0");
}

#[test]
fn deep_methods_that_make_objects_or_open_scenarios_run_once() {
    let program = r#"
        C = Class("C", {
            Shift: 0,
            Make: Func(Self, N) { N == 0 ? 0 : New(C, "next").Make(N - 1) + 1 },
            Down: Func(Self, N) { N == 0 ? Self.Shift : Self.Down(N - 1) },
            Shifted: Func(Self, N) { N == 0 ? Scenario([[Self, "Shift", 7]]) { Self.Down(3000) } : Self.Shifted(N - 1) },
        });
        X = New(C, "X");
        Print(X.Make(3000), X.Shifted(2500), X.Down(3000));
    "#;
    assert_prints(program, "3000 7 0");
}

#[test]
fn recursion_without_end_is_too_deep() {
    let program = r#"C = Class("C", {F: Func(Self, N) { Self.F(N + 1) }}); New(C, "X").F(0)"#;
    assert_eq!(new_vm(program, Options::default()).0.run(&entry()).unwrap_err().kind, "Depth");
    assert_eq!(error_of("F = Func() { Scenario([]) { F() } }; F()").message, "scenarios nest more than 10000 deep");
}

#[test]
fn a_stopped_run_leaves_no_scenario_open_and_no_method_under_way() {
    let program = r#"
        C = Class("C", {Spins: False, Outer: Func(Self) { Self.Inner() }, Inner: Func(Self) { While(Self.Spins) {}; 1 }});
        X = Const(New(C, "X"));
        Spin = Func() { Scenario([[X, "Spins", True]]) { X.Outer() } };
        Read = Func() { Set(X, "Spins", X.Spins); X.Outer() };
    "#;
    for mode in modes() {
        let (mut vm, _) = new_vm(program, Options { time_limit: Some(Duration::from_millis(300)), ..mode.options() });
        assert_eq!(vm.call(&entry(), "Spin", &[]).unwrap_err().kind, "Time");
        assert_eq!(vm.call(&entry(), "Read", &[]), Ok(Data::Int(1)));
    }
}

#[test]
fn objects_and_results_count_against_the_memory_limit() {
    for grow in [r#"New(C, "X")"#, "X.F(I++)"] {
        let program = format!(
            r#"C = Class("C", {{A: 1, F: Func(Self, N) {{ N }}}}); X = New(C, "X"); I = 0; While(True) {{ {grow} }}"#
        );
        let (mut vm, _) = new_vm(&program, Options { memory_limit_bytes: Some(8 << 20), ..Options::default() });
        assert_eq!(vm.run(&entry()).unwrap_err().kind, "Memory");
        assert!(vm.statistics().computed < 100_000);
    }
}

#[test]
fn a_class_is_a_kind_of_definition() {
    let interface = compile(DESK).unwrap().interface().unwrap();
    assert!(interface.definitions.iter().any(|it| it.name == "Stock" && it.kind == DefinitionKind::Class));
}

#[test]
fn the_embedder_sees_the_graph_but_gets_no_object() {
    let program = format!(r#"{DESK} Get Desk = Func() {{ Desk }}; Desk.Other(); Desk.Catches(); Set(C, "Spot", 1.0)"#);
    let (mut vm, _) = new_vm(&program, Options::default());
    vm.run(&entry()).unwrap();
    let nodes = vm.graph().unwrap();
    let find = |member: &str| nodes.iter().find(|node| node.member == member).unwrap();
    let spot = &nodes[find("Other()").reads[0]];
    assert_eq!((&*spot.class, &*spot.object_name, spot.value.as_deref()), ("Stock", "C", Some("1.0")));
    let standings = ["Spot", "Other()", "Fails()", "Catches()"].map(|member| find(member).standing);
    assert_eq!(standings, [Standing::Field, Standing::Stale, Standing::Failed, Standing::Computed]);
    assert_eq!(vm.call(&entry(), "Get Desk", &[]).unwrap_err().kind, "Type");
}
