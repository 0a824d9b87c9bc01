//! Time goes to the right lines, under the right callers, in every tier.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use argot_profiler::Profile;
use argot_vm::sampler::{Frame, Tier};
use argot_vm::{Engine, Options, Stress};

use crate::runs::{native, options, profile, share, stacks, vm};

/// The engines, and the native one with its guards failing at random.
fn all_tiers() -> [Options; 3] {
    let stress = Stress { compile_at_once: true, fail_guards_seed: Some(7) };
    [options(Engine::Bytecode), options(Engine::Native), Options { stress, ..options(Engine::Native) }]
}

#[test]
fn an_inlined_callee_without_a_loop_gets_its_share() {
    let profile = native(
        "Inner = Func(X) {
            Sqrt(Sqrt(Sqrt(Sqrt(Sqrt(Sqrt(X + 1.5) + 1.5) + 1.5) + 1.5) + 1.5) + 1.5)
        };
        Outer = Func(X) { Inner(X) };
        X = 1.0;
        While(Host(\"More\")) {
            For(I = 0; I < 100000; I++) {
                X = Outer(X);
            }
        }
        Print(X);",
    );
    assert!(share(&profile, "main body:8 Outer:4 Inner:2") > 0.6, "{:#?}", stacks(&profile));
    let hottest = profile.functions()[0];
    assert_eq!(profile.title(hottest.function), "Inner (main:2)");
    assert!(hottest.inlined > hottest.own / 2, "{hottest:?}");
}

#[test]
fn a_built_in_is_charged_to_the_line_that_calls_it() {
    let source = "Work = Func(Text) {
            Count = Size(Text);
            Count += Size(Replace(Text, \"a\", \"bb\"));
            Count + 1
        };
        Text = Join(Array(100, \"a\"), \"-\");
        While(Host(\"More\")) { For(I = 0; I < 100; I++) { Work(Text); } }";
    for options in &all_tiers()[..2] {
        let profile = profile(source, options.clone());
        assert!(share(&profile, "main body:7 Work:3") > 0.6, "{:#?}", stacks(&profile));
    }
}

/// The calls pass from tier to tier, and through the Rust of a remembered method, an operator and a built-in.
#[test]
fn every_sample_has_a_stack_that_the_program_can_have() {
    let source = "Leaf = Func(X) { Exp(X / 100.0) + Size(String(X)) };
        Tree = Func(N) { If(N < 2) { Leaf(N) } Else { Tree(N - 1) + Tree(N - 2) } };
        Rank = Type(\"Rank\", {N: 0, Less: Func(Self, Other) {
            Tree(Self.N) < Tree(Other.N) }});
        Risky = Func(N) { If(N % 50 == 0) { Throw(\"no\") }
            Sort([Rank({N: 6}), Rank({N: 5}), Rank({N: 7})]) };
        Node = Class(\"Node\", {N: 0, Value: Func(Self) { Try { Risky(Self.N) } Catch(E) { 0 } }});
        It = New(Node, \"it\");
        While(Host(\"More\")) { For(I = 0; I < 100; I++) { Set(It, \"N\", I);
            It.Value(); } }";
    let edges =
        ["main body:10 Value:", "Value:7 Risky:", "Risky:6 Less:", "Less:4 Tree:", "Tree:2 Tree:", "Tree:2 Leaf:"];
    for options in all_tiers() {
        let profile = profile(source, options);
        assert_eq!(profile.outcome, Ok(()));
        for stack in profile.recording.stacks.keys() {
            let name = |depth: usize| &profile.function(stack[depth].function).name;
            assert_eq!(name(0), "main body", "{:#?}", stacks(&profile));
            for depth in 1..stack.len() {
                let edge = format!("{}:{} {}:", name(depth - 1), stack[depth - 1].line, name(depth));
                assert!(edges.contains(&edge.as_str()), "{edge} in {:#?}", stacks(&profile));
            }
            assert!((0..stack.len()).filter(|depth| name(*depth) == "Tree").count() <= 7, "{:#?}", stacks(&profile));
        }
        assert!(stacks(&profile).iter().any(|stack| stack.ends_with("Tree:2 Leaf:1")));
    }
}

#[test]
fn machine_code_that_calls_bytecode_stays_on_the_stack() {
    // The callee is too large to inline, and called too seldom to be compiled.
    let profile = native(&format!(
        "Seldom = Func(X) {{ If(X < 0) {{ {} }} Sum(Range(0, 1000000)) }};
        Often = Func(I) {{ If(I % 2000 == 0) {{ Seldom(I) }} }};
        While(Host(\"More\")) {{ For(I = 0; I < 20000; I++) {{
            Often(I); }} }}",
        "Print(X);".repeat(500)
    ));
    assert!(share(&profile, "main body:4 Often:2 Seldom:1") > 0.6, "{:#?}", stacks(&profile));
    let tiers = |stack: &Vec<Frame>| stack.iter().map(|frame| frame.tier).collect::<Vec<_>>();
    assert!(profile.recording.stacks.keys().any(|it| tiers(it) == [Tier::Native, Tier::Inlined, Tier::Bytecode]));
}

#[test]
fn a_deep_stack_is_whole_and_its_recursion_counts_once() {
    let source = "Down = Func(N) { If(N > 0) { Down(N - 1) + 1 } Else {
            While(Host(\"More\")) { Sum(Range(0, 10000)); } 0 } };
        Down(20000);";
    for options in &all_tiers()[..2] {
        let profile = profile(source, options.clone());
        assert_eq!(profile.recording.stacks.keys().map(Vec::len).max(), Some(20_002));
        let totals: Vec<_> = profile.functions().iter().map(|row| row.total).collect();
        assert!(totals.len() == 2 && totals.contains(&profile.time()) && totals[0] <= profile.time());
    }
}

#[test]
fn the_threads_of_parallel_transform_go_on_from_the_calling_line() {
    let profile = native(
        "Spin = Func(X) { For(I = 0; I < 1000000; I++) { X = Sqrt(X + 1.5); } X };
        First = Func() { Parallel Transform(Array(8, 1.0), Spin) };
        Second = Func() { Parallel Transform(Array(8, 1.0), Spin) };
        First();
        Second();",
    );
    let shares = ["main body:4 First:2 Spin:1", "main body:5 Second:3 Spin:1"].map(|stack| share(&profile, stack));
    assert!(shares.iter().all(|share| *share > 0.1), "{shares:?} {:#?}", stacks(&profile));
    assert!(profile.recording.parallel_time > profile.time() / 2);
}

#[test]
fn a_run_that_fails_is_profiled_as_far_as_it_got() {
    let source = "While(Host(\"More\")) { Sum(Range(0, 10000)); }\nThrow(\"late\");";
    let profile = profile(source, options(Engine::Bytecode));
    assert_eq!(profile.outcome.as_ref().unwrap_err().message, "late");
    assert!(share(&profile, "main body:1") > 0.8);
    assert!(profile.recording.stacks.keys().flatten().all(|frame| frame.tier == Tier::Bytecode));
}

#[derive(Clone, Default)]
struct Shared(Arc<Mutex<Vec<u8>>>);

impl Write for Shared {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn sampling_changes_nothing_that_is_compiled() {
    let source = "Point = Type(\"Point\", {X: 0, Add: Func(A, B) { Point({X: A.X + B.X}) }});
        Fib = Func(N) { N < 2 ? N : Fib(N - 1) + Fib(N - 2) };
        Total = Point();
        For(I = 0; I < 3000; I++) { Total += Point({X: I < 2000 ? Fib(5) : 0.5}); }
        Print(Total, Sum(Transform(Range(0, 3000), Func(X) { X * X })));";
    let log = |is_sampled: bool| {
        let ((mut vm, main), log) = (vm(source, options(Engine::Native)), Shared::default());
        vm.log_native(Box::new(log.clone()));
        if is_sampled { Profile::of_run(&mut vm, &main).unwrap().outcome } else { vm.run(&main) }.unwrap();
        String::from_utf8(log.0.lock().unwrap().clone()).unwrap()
    };
    let plain = log(false);
    assert!(plain.contains("Fib (main:2:") && plain.contains("takes exit"), "{plain}");
    assert_eq!(log(true), plain);
}
