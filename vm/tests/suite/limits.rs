//! No script keeps its host from stopping it, takes all its memory or overflows its stack.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use argot_generator::{Outcome, entry, link};
use argot_vm::{Data, Options};

use crate::engines::{modes, new_vm};

/// Each runs for ever, or as good as, in its own way.
const ENDLESS: [&str; 9] = [
    "X = [1]; For(I = 0; I < 60; I++) { X = [X, X] } X == X",
    "X = [1]; For(I = 0; I < 60; I++) { X = [X, X] } Map([[X, 1]])",
    "While(True) {}",
    "X = 0.0; For(I = 0; I < 9223372036854775807; I++) { X += 1.0 }",
    "While(True) { Continue() }",
    "While(True) { Try { Throw(\"again\") } Catch(E) {} }",
    "Twice(200)",
    "A = Range(0, 1000); For Each(X, A) { For Each(Y, A) { For Each(Z, A) { For Each(W, A) { For Each(V, A) {} } } } }",
    "A = Range(0, 9999); Transform(A, Func(X) { Fold(A, 0, Func(T, Y) { Size(Filter(A, Func(Z) { Z < Y })) }) })",
];

#[test]
fn the_time_limit_stops_any_loop() {
    for body in ENDLESS {
        assert_stops(body, "Time", |options| Options { time_limit: Some(Duration::from_millis(60)), ..options });
    }
}

#[test]
fn the_time_limit_stops_one_long_search() {
    // Nearly every character of this text makes the matcher build a new state.
    let body = r#"
        R = Random(1);
        Text = Repeat(Join(Shuffle(&R, Repeat(["a", "b"], 10_000)), ""), 10);
        Regex Matches(Text, `a[ab]{200}[^ab]|c{1000}`)"#;
    let options = Options { time_limit: Some(Duration::from_millis(60)), ..Options::default() };
    assert_eq!(Outcome::of(link(body).unwrap(), &entry(), options).error.unwrap().kind, "Time");
}

#[test]
fn another_thread_interrupts_any_loop_and_the_vm_lives_on() {
    for (body, mode) in ENDLESS.into_iter().flat_map(|body| modes().map(|mode| (body, mode))) {
        let (mut vm, output) = new_vm(&guarded(&format!("Host(\"Started\"); {body}")), mode.options());
        let (started, has_started) = mpsc::channel();
        vm.register("Started", move |_| started.send(()).map(|()| Data::Null).map_err(|error| error.to_string()));
        let interrupter = vm.interrupter();
        let other = thread::spawn(move || {
            has_started.recv().unwrap();
            // Long enough for the loop to be running as native code.
            thread::sleep(Duration::from_millis(40));
            interrupter.interrupt();
        });
        assert_eq!(vm.run(&entry()).unwrap_err().kind, "Interrupted", "{body} in {mode:?}");
        other.join().unwrap();
        assert_eq!(output.text(), "");
        assert_eq!(vm.call(&entry(), "Twice", &[Data::Int(10)]).unwrap(), Data::Int(1024), "{mode:?}");
    }
}

#[test]
fn the_memory_limit_stops_any_growth() {
    let bodies = [
        "A = []; While(True) { Append(&A, 1) }",
        "A = [0.5]; While(True) { A += A }",
        "S = \"é\"; While(True) { S += S }",
        "S = \"\"; While(True) { S += \"some text\" }",
        "M = Map(); For(I = 0;; I++) { M[I] = I }",
        "X = Null; While(True) { X = {Next: X} }",
        "X = Null; While(True) { X = Func() { X } }",
        "Row = Array(1000, 0); G = Array(1_000_000, Row); For(I = 0;; I++) { G[I][0] = 1 }",
        "Array(1_000_000_000, 0)",
        "Range(0, 1_000_000_000)",
        "S = Join(Array(100_000, \"a\"), \"\"); Replace(S, \"a\", S)",
        "S = Join(Array(100_000, \"a\"), \"\"); Join(Array(100_000, S), S)",
        "X = [1]; For(I = 0; I < 40; I++) { X = [X, X] } String(X)",
        "Repeat(\"ab\", 9223372036854775807)",
        "Repeat([1, 2, 3], 9223372036854775807)",
        "Pad Left(\"\", 1_000_000_000)",
        "Format(\"{:99999999999999999999999}\", 1)",
        "S = Repeat(\"a\", 100_000); Regex Replace(S, \"a\", S)",
        "Regex Matches(\"a\", Repeat(\"(a?)\", 5000))",
        "Flatten(Array(100_000, Range(0, 100_000)))",
        "R = Random(1); Normals(&R, 1_000_000_000)",
        "S = Set Of(); For(I = 0;; I++) { Include(&S, I) }",
    ];
    for body in bodies {
        assert_stops(body, "Memory", |options| Options { memory_limit_bytes: Some(20 << 20), ..options });
    }
}

#[test]
fn a_size_that_no_machine_has_is_an_error_without_any_limit() {
    for body in
        ["Array(9223372036854775807, 0)", "Range(-9223372036854775807, 9223372036854775807)", "Array(2 ** 50, [])"]
    {
        for mode in modes() {
            assert!(Outcome::of(link(body).unwrap(), &entry(), mode.options()).error.is_some(), "{body}");
        }
    }
}

#[test]
fn memory_that_is_freed_does_not_count() {
    let program = "For(I = 0; I < 2000; I++) { A = Array(10_000, I); M = Map([[I, String(A[0])]]) } Print(M);";
    for mode in modes() {
        let (mut vm, output) = new_vm(program, Options { memory_limit_bytes: Some(4 << 20), ..mode.options() });
        vm.run(&entry()).unwrap();
        assert_eq!(output.text(), "Map([[1999, \"1999\"]])\n");
    }
}

#[test]
fn recursion_gives_depth_on_a_small_stack() {
    let program = r#"
        Down = Func(N) { N == 0 ? 0 : 1 + Down(N - 1) };
        Direct = Func(N) { 1 + Direct(N + 1) };
        Mapped = Func(X) { Transform([X], Mapped) };
        Sorted = Func(X) { Sort([1, 2], Sorted) };
        Defaulted = Func(X = Defaulted()) { X };
        Loop = Type("Loop", {Add: Func(A, B) { A + B }, Less: Func(A, B) { Min(A, B) }, To String: Func(A) { String([A]) }});
        Deep = Const(Fold(Range(0, 1_000_000), 0, Func(X, I) { [X] }));
        Write(Down(9_990));
        For Each(F, [
            Func() { Direct(0) }, Func() { Mapped(0) }, Func() { Sorted(0) }, Defaulted, Func() { Loop() + 1 },
            Func() { Loop() < Loop() }, Func() { String(Loop()) }, Func() { String(Deep) }, Func() { [Deep] == Deep },
            Func() { [Deep] < Deep }, Func() { Map([[Deep, 1]]) },
        ]) { Try { F(); Write(" returned") } Catch(E) { Write(" ", E.Kind) } }
    "#;
    let scripts = link(program).unwrap();
    for mode in modes() {
        let scripts = scripts.clone();
        let small = thread::Builder::new().stack_size(64 << 10);
        let outcome = small.spawn(move || Outcome::of(scripts, &entry(), mode.options())).unwrap().join().unwrap();
        assert_eq!(outcome.output, format!("9990{}", " Depth".repeat(11)), "{mode:?}");
        assert_eq!(outcome.leaked_values, 0, "{mode:?}");
    }
}

/// Puts `body` where it has values to unwind, and in a `Try` that must not see a stop.
fn guarded(body: &str) -> String {
    format!(
        "Twice = Func(N) {{ N == 0 ? 1 : Twice(N - 1) + Twice(N - 1) }};
         Work = Func(&Held) {{ {body} }};
         Kept = [[String(1)]]; Try {{ Work(&Kept[0]) }} Catch(E) {{ Print(\"caught\", E.Kind) }}"
    )
}

#[track_caller]
fn assert_stops(body: &str, kind: &str, limited: impl Fn(Options) -> Options) {
    for mode in modes() {
        let outcome = Outcome::of(link(&guarded(body)).unwrap(), &entry(), limited(mode.options()));
        let got = (outcome.error.as_ref().map(|error| &*error.kind), &*outcome.output, outcome.leaked_values);
        assert_eq!(got, (Some(kind), "", 0), "{body} in {mode:?}");
    }
}
