//! Which definitions are tests, and how one ends.

use std::time::Duration;

use argot_generator::{entry, link};
use argot_vm::{TestLimits, TestOutcome, compile, run_test};

fn outcome(body: &str, limits: TestLimits) -> TestOutcome {
    run_test(link(&format!("Test It = Func() {{ {body} }};")).unwrap(), &entry(), "Test It", limits).unwrap()
}

fn kind(body: &str, limits: TestLimits) -> Option<String> {
    outcome(body, limits).failure.map(|failure| failure.kind)
}

#[test]
fn tests_are_the_funcs_of_that_name_that_need_no_arguments() {
    let source = "Test B = Func() {}; TEST  a = Func(N = 1) {}; Test Data = Const([1]); Test Statistic = Func(Xs) {};
        Test = Func() {}; Testing = Func() {}; _Test C = Func() {};";
    let interface = compile(source).unwrap().interface().unwrap();
    assert_eq!(interface.tests().map(|test| &test.key[..]).collect::<Vec<_>>(), ["test b", "test a"]);
}

#[test]
fn a_test_fails_by_an_error_or_by_giving_false() {
    let kind = |body| kind(body, TestLimits::default());
    assert_eq!(["", "1 == 1", "Sqrt"].map(kind), [None, None, None]);
    assert_eq!(
        ["1 == 2", "Assert(False)", "Throw(\"Load\", \"\")"].map(|body| kind(body).unwrap()),
        ["Assert", "Assert", "Load"]
    );
    assert!(outcome("Clock()", TestLimits::default()).read_clock && !outcome("", TestLimits::default()).read_clock);
    assert!(outcome("Now()", TestLimits::default()).read_clock);
}

#[test]
fn a_test_stays_within_its_limits() {
    let brief = TestLimits { processor_time: Duration::from_millis(50), ..TestLimits::default() };
    assert_eq!(kind("While(True) {}", brief).unwrap(), "Time");
    let patient = TestLimits { processor_time: Duration::from_secs(600), memory_bytes: 1 << 24 };
    assert_eq!(kind("Array(10_000_000, 1.0)", patient).unwrap(), "Memory");
    let noisy = outcome(
        r#"S = Join(Array(100_000, "é"), ""); Print(S); Write("end"); Print(); Write("!"); Throw(S, S)"#,
        patient,
    );
    assert!(noisy.output.len() < 5000 && noisy.output.starts_with("... ") && noisy.output.ends_with("é\nend\n!"));
    assert!(noisy.failure.unwrap().to_string().len() < 5000);
}

#[test]
fn a_script_that_cannot_be_loaded_is_no_result() {
    let other = argot_vm::ScriptPath::parse("other").unwrap();
    assert_eq!(run_test(link("").unwrap(), &other, "Test It", TestLimits::default()).unwrap_err().kind, "Load");
}
