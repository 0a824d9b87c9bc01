//! Breakpoints, steps and pauses.

use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread;

use argot_debugger::{Debugger, Front, Halt, Reason, Resume};
use argot_generator::{entry, link};
use argot_vm::{LoadError, Options, Script, Scripts, Sources};

use crate::session::{assert_dialogue, place};

const PRICING: &str = "
Curves = Link(\"lib/curves\");
Price = Func(Amount) {
    Factor = Curves.Discount(2);

    Amount * Factor
};
Total = Price(100) +
    Price(10);
Print(Total);
//// lib/curves
Discount = Func(Years) {
    1 / Years
};
//// lib/unused
";

#[test]
fn steps_go_in_over_and_out() {
    assert_dialogue(
        PRICING,
        "main body at main:7
        > in
        Price at main:3
        > in
        Discount at lib/curves:2
        > stack
        Discount at lib/curves:2 < Price at main:3 < main body at main:7
        > out
        Price at main:3, gave 0.5
        > over
        Price at main:5
        > over
        main body at main:7, gave 50.0
        > in
        Price at main:3
        > stack
        Price at main:3 < main body at main:8
        > out
        main body at main:8, gave 5.0
        > over
        main body at main:9
        > over
        | 55.0",
    );
}

#[test]
fn breakpoints_move_to_a_statement_and_reach_scripts_that_have_not_run() {
    assert_dialogue(
        PRICING,
        "main body at main:7
        > break LIB/curves:discount
        lib/curves:2
        > break 4 if Amount < 50
        main:5 if Amount < 50
        > break 8 if False
        main:7 if False
        > break 10
        error: main has no statement at or after line 10
        > break Prize
        error: main has no function `Prize`; did you mean `Price`?
        > break lib/unused:1
        error: there is no script lib/unused
        > break 0
        error: \"0\" is no place; write 12, Price or lib/curves:12
        > over
        Discount at lib/curves:2, breakpoint 1
        > continue
        Discount at lib/curves:2, breakpoint 1
        > continue
        Price at main:5, breakpoint 2
        > continue
        | 55.0",
    );
}

#[test]
fn loops_stop_at_each_pass_and_branches_only_where_they_go() {
    assert_dialogue(
        "T = 0; For Each(X, [5, 6, 7]) { T += X }
        For(I = 0; I < 2; I++) {
            If(I == 1) {
                Continue();
            } Else If(I == 5) {
                Print(I);
            }
        }
        Print(T);",
        "main body at main:1
        > break 1 if X == 7
        main:1 if X == 7
        > continue
        main body at main:1, breakpoint 1
        > locals
        (T = 11; X = 7)
        > over
        main body at main:2
        > over
        main body at main:3
        > over
        main body at main:5
        > over
        main body at main:2
        > over
        main body at main:3
        > over
        main body at main:4
        > over
        main body at main:2
        > over
        main body at main:9",
    );
}

#[test]
fn a_condition_that_cannot_be_told_stops_the_script_and_says_why() {
    assert_dialogue(
        "Total = 1;\nPrint(1);\nPrint(2);\nPrint(3);",
        "main body at main:1
        > break 2 if Totl > 1
        main:2 if Totl > 1
        > break 3 if Total
        main:3 if Total
        > break 4 if While(True) {}
        main:4 if While(True) {}
        > continue
        main body at main:2, `Totl` is not a variable, a definition or a built-in; did you mean `Total`?
        > continue
        | 1
        main body at main:3, it must be True or False, and its type is Int
        > time 1
        > continue
        | 2
        main body at main:4, it was stopped, as it ran for more than 1ms
        > continue
        | 3",
    );
}

#[test]
fn callbacks_are_stepped_in_order_also_those_of_parallel_transform() {
    for builtin in ["Transform", "Parallel Transform"] {
        assert_dialogue(
            &format!("K = 10;\nR = {builtin}([1, 2, 3], Func(X) {{\n X * K\n}});\nPrint(R);"),
            "main body at main:1
            > over
            main body at main:2
            > in
            Func at main:3
            > over
            Func at main:3
            > locals
            (X = 2)
            > captured
            (K = 10)
            > out
            main body at main:2, gave [10, 20, 30]
            > continue
            | [10, 20, 30]",
        );
    }
}

struct Reporter(Sender<Reason>);

impl Front for Reporter {
    fn halted(&mut self, halt: &Halt<'_, '_>) -> Resume {
        self.0.send(halt.reason.clone()).unwrap();
        Resume::Continue
    }
}

#[test]
fn another_thread_pauses_and_ends_a_hot_loop() {
    let looping = "F = Func(N) { If(N > 0) { F(N - 1); F(N - 1) } }; F(100)";
    for program in ["While(True) {}", "I = 0; For(;;) { I = 1 - I }", looping] {
        let (debugger, (sender, stops)) = (Debugger::new(link(program).unwrap()), channel());
        debugger.pause();
        thread::scope(|scope| {
            let running = scope.spawn(|| {
                let mut vm = debugger.vm(Options::default(), Some(Box::new(Reporter(sender)))).unwrap();
                debugger.run(&mut vm, &entry(), None)
            });
            for _ in 0..3 {
                assert_eq!(stops.recv(), Ok(Reason::Pause));
                debugger.pause();
            }
            debugger.end();
            assert_eq!(running.join().unwrap(), Ok(()));
        });
    }
}

struct Counted(Arc<Sources>, Mutex<Vec<String>>);

impl Scripts for Counted {
    fn find(&self, key: &str) -> Result<Script, LoadError> {
        self.0.find(key)
    }

    fn source(&self, key: &str) -> Result<String, LoadError> {
        self.1.lock().unwrap().push(key.to_owned());
        self.0.source(key)
    }
}

#[test]
fn source_is_fetched_once_and_only_for_what_runs_or_has_a_breakpoint() {
    let program = "A = Link(\"a\"); B = Link(\"b\"); C = Link(\"c\"); If(A.F()) { B.F(); C.F() }";
    let libraries = ["a", "b", "c"].map(|name| format!("\n//// {name}\nF = Func() {{ False }}")).concat();
    let scripts = Arc::new(Counted(link(&format!("{program}{libraries}")).unwrap(), Mutex::default()));
    let (debugger, (sender, stops)) = (Debugger::new(scripts.clone()), channel());
    ["c:1", "a:1"].iter().for_each(|at| drop(debugger.add_breakpoint(&place(at).unwrap(), None).unwrap()));
    let mut vm = debugger.vm(Options::default(), Some(Box::new(Reporter(sender)))).unwrap();
    debugger.run(&mut vm, &entry(), None).unwrap();
    assert_eq!(stops.try_iter().count(), 1);
    assert_eq!(*scripts.1.lock().unwrap(), ["c", "a", "main"]);
}
