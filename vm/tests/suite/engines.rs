//! Runs a test's program in every mode: on each engine, and on the native tier under stress.

use argot_generator::{Captured, Mode, Outcome, entry, link};
use argot_vm::{Options, RunError, Vm};

pub fn modes() -> [Mode; 6] {
    Mode::all(1)
}

/// The outcome of a program, once every mode has given the same one and leaked nothing.
#[track_caller]
pub fn run(program: &str) -> Outcome {
    run_with(program, &[])
}

#[track_caller]
pub fn run_with(program: &str, arguments: &[&str]) -> Outcome {
    let options = |mode: Mode| Options { arguments: arguments.iter().map(|&it| it.into()).collect(), ..mode.options() };
    let shown: String = program.chars().take(400).collect();
    let scripts = link(program).unwrap_or_else(|errors| panic!("{errors:.2000}"));
    let [reference, others @ ..] = modes();
    let expected = Outcome::of(scripts.clone(), &entry(), options(reference));
    assert_eq!(expected.leaked_values, 0, "values leaked from {shown}");
    for mode in others {
        if let Some(difference) = Outcome::of(scripts.clone(), &entry(), options(mode)).difference_from(&expected) {
            panic!("{mode:?} differs from the tree-walker in {difference}\n{shown}");
        }
    }
    expected
}

#[track_caller]
pub fn assert_prints(program: &str, expected: &str) {
    let outcome = run(program);
    assert!(outcome.error.is_none(), "{:?}", outcome.error);
    assert_eq!(outcome.output.trim_end_matches('\n'), expected);
}

#[track_caller]
pub fn error_of(program: &str) -> RunError {
    run(program).error.unwrap_or_else(|| panic!("no error from {program}"))
}

/// A VM that has run nothing yet, and what it prints.
pub fn new_vm(program: &str, options: Options) -> (Vm, Captured) {
    let mut vm = Vm::new(link(program).unwrap(), options).unwrap();
    let output = Captured::default();
    vm.set_output(Box::new(output.clone()));
    (vm, output)
}

/// Takes the `»` out of a program, and gives the line and column of what follows it.
pub fn marked_place(program: &str) -> (String, (u32, u32)) {
    let (before, after) = program.split_once('»').expect("the program has a mark");
    let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
    (format!("{before}{after}"), (before.split('\n').count() as u32, column as u32))
}
