//! What the native tier makes of programs, and how it behaves over time. That it is right is tested everywhere else.

use std::path::Path;
use std::{env, fs};

use argot_generator::{Captured, entry};
use argot_vm::{Options, Statistics};

use crate::engines::{assert_prints, new_vm};

/// With a log, each compilation is waited for, so a run is the same every time.
fn logged(program: &str) -> (String, Statistics) {
    let ((mut vm, _), log) = (new_vm(program, Options::default()), Captured::default());
    vm.log_native(Box::new(log.clone()));
    vm.run(&entry()).unwrap();
    (log.text(), vm.statistics())
}

/// `UPDATE_SNAPSHOTS=1 cargo test` rewrites the graphs. Each script says what to look for in its own.
#[test]
fn the_graphs_are_as_recorded() {
    for name in ["operators", "places", "remembered", "search", "vector"] {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/native").join(name);
        let (graphs, _) = logged(&fs::read_to_string(path.with_extension("argot")).unwrap());
        if env::var_os("UPDATE_SNAPSHOTS").is_some() {
            fs::write(path.with_extension("graph"), &graphs).unwrap();
        }
        assert_eq!(graphs, fs::read_to_string(path.with_extension("graph")).unwrap(), "{name}");
    }
}

#[test]
fn every_part_of_the_language_stays_in_machine_code() {
    let prelude = r#"
        Square = Type("Square", {Side: 2, Area: Func(Self) { Self.Side ** 2 }, Grow: Func(&Self) { Self.Side++ }});
        Disc = Type("Disc", {Radius: 1.5, Area: Func(Self) { Pi * Self.Radius ** 2 }});
        Swap = Func(&A, &B) { T = A; A = B; B = T; };
        Lib = Link("lib");
        Shapes = [Square(), Disc()]; Words = ["a", "bé", "c"]; Counts = Map([["a", 0]]); Text = ""; T = 0.0; One = Square();"#;
    for turn in [
        "T += Shapes[I % 2].Area(); &One.Grow();",
        "Swap(&Words[0], &Words[2]);",
        "Text += Upper(Words[I % 3]);",
        "Counts[Words[I % 3]] = Get(Counts, Words[I % 3], 0) + 1; For Each(K, V, Counts) { T += V }",
        "T += Fold(Filter(Transform([1, 2, 3], Func(X) { X + I }), Func(X) { X > 0 }), 0, Max);",
        "T += Size(Sort(Words, Func(W) { -Size(W) })[0]);",
        "Try { T += Lib.Twice(I) } Catch(E) { T = 0.0 }",
    ] {
        let program =
            format!("{prelude} For(I = 0; I < 5000; I++) {{ {turn} }}\n//// lib\nTwice = Func(X) {{ 2 * X }};");
        let (log, statistics) = logged(&program);
        assert!(log.contains("the loop in main body") && statistics.exits < 100, "{turn}: {statistics:?}");
    }
}

#[test]
fn a_loop_is_compiled_by_itself_only_if_one_call_stays_long_in_it() {
    let compiled = |calls: u32, passes: u32| {
        let function = "Total = Func(N) { T = 0; For(I = 0; I < N; I++) { T += I } T };";
        let (log, _) = logged(&format!("{function} For(J = 0; J < {calls}; J++) {{ Total({passes}) }}"));
        ["Total (", "the loop in Total ("].map(|title| log.lines().any(|line| line.starts_with(title)))
    };
    assert_eq!([compiled(300, 10), compiled(3, 1000)], [[true, false], [false, true]]);
}

#[test]
fn larger_code_has_to_run_more_before_it_is_compiled() {
    let compiled = |statements: usize, passes: u32| {
        let body = "T = T * I % 7;".repeat(statements);
        logged(&format!("T = 1; For(I = 0; I < {passes}; I++) {{ {body} }} Print(T);")).1.compiled
    };
    assert_eq!([compiled(1, 600), compiled(100, 600), compiled(100, 3000)], [1, 0, 1]);
}

#[test]
fn an_index_is_checked_against_a_size_that_changes_in_its_loop() {
    // The test that ends a pass is made before the next pass shortens the Array.
    let program = r#"
        Drain = Func(A) { T = 0; For(I = 0; I < Size(A); I++) { Pop(&A); T += A[I] } T };
        Try { Drain(Array(3001, 1)) } Catch(E) { Print(E.Message) }"#;
    assert_prints(program, "the index 1500 is out of range for a size of 1500");
}

#[test]
fn machine_code_frees_unboxed_arrays_of_every_size() {
    let program =
        "T = 0; For(I = 0; I < 3000; I++) { A = Array(I % 100 + 1, 0.5); Append(&A, 1.5); T += Size(A) } Print(T);";
    assert_prints(program, &(30 * (2..=101).sum::<u32>()).to_string());
}

#[test]
fn guards_that_keep_failing_lead_to_general_code_and_not_to_endless_compiling() {
    // Every thousand passes, each guess about the loop is proved wrong in a new way.
    let program = r#"
        Values = [1, 2.5, "a", [1], [1.5], {A: 1}, {B: 2}, Null, Map(), True, -7, 9007199254740993];
        Count = 0;
        For(I = 0; I < 60000; I++) {
            X = Values[Div(I, 1000) % Size(Values)];
            Count += (X == 1.0 ? 1 : 0) + (5 - I % 9) % 4 + Size([X, I]) + I * 4000000000 % 3;
        }"#;
    let (_, statistics) = logged(program);
    assert!(statistics.exits > 0 && statistics.exits < 3000 && statistics.compiled < 10, "{statistics:?}");
}

#[test]
fn a_method_that_is_replaced_in_a_hot_loop_applies_from_the_next_call() {
    let program = r#"
        T = Type("T", {Get: Func(Self) { 1 }, Add: Func(A, B) { 10 }});
        Replace At = Func(I) { If(I == 3000) { Set Method(T, "Get", Func(Self) { 2 }); Set Method(T, "Add", Func(A, B) { I }) } };
        X = T(); Total = 0;
        For(I = 0; I < 4000; I++) { Total += X.Get(); Replace At(I); Total += X.Get() + (X + X); }
        Print(Total);"#;
    assert_prints(program, &(3001 + 2 * 999 + 3000 + 2 * 1000 + 10 * 3000 + 3000 * 1000).to_string());
}

#[test]
fn an_error_deep_in_inlined_calls_stores_back_traces_and_leaks_nothing() {
    let program = r#"
        Inner = Func(&S, I) { Held = [String(I)]; S.Log += "x"; S.Seen = {At: I, Held: Held}; 10 / (2500 - I) };
        Middle = Func(&Book, I) { Pair = {A: Book.Name + "!", B: I}; Inner(&Book.State, Pair.B) + Size(Pair.A) };
        Book = {Name: "b", State: {Log: "", Seen: Null}};
        Try { For(I = 0; I < 3000; I++) { Middle(&Book, I) } } Catch(E) { Print(E.Kind, E.Line, Size(E.Trace)) }
        Print(Size(Book.State.Log), Book.State.Seen);"#;
    assert_prints(program, "Zero Division 2 3\n2501 {At: 2500, Held: [\"2500\"]}");
}

#[test]
fn the_test_for_a_multiple_is_exact_at_the_edge_of_each_mantissa() {
    let dividends = [24, 53, 62].map(|digits| (1i64 << digits) - 40..(1 << digits) + 40);
    let divisors = || (1..70).chain([(1 << 24) - 1, 1 << 24, (1 << 24) + 1, (1 << 53) + 1, i64::MAX]);
    let pairs = dividends.clone().into_iter().flatten().flat_map(|a| divisors().map(move |b| (a, b)));
    let expected = pairs.filter(|(a, b)| a % b == 0).count();
    let (starts, divisors) = (dividends.map(|range| range.start), divisors().collect::<Vec<_>>());
    let program = format!(
        "Count = 0; For Each(Start, {starts:?}) {{ For(A = Start; A < Start + 80; A++) {{
            For Each(B, {divisors:?}) {{ If(A % B == 0) {{ Count++ }} }}
        }} }} Print(Count);"
    );
    assert_prints(&program, &expected.to_string());
}
