//! Stopping where an error is raised.

use crate::session::assert_dialogue;

const DIVIDING: &str = "
Ratio = Func(A, B) {
    A
      / B
};
Try {
    Ratio(1, 0);
} Catch(E) {
    Print(E.Kind);
}
Transform([3], Func(X) { Ratio(X, 0) });";

#[test]
fn an_uncaught_error_stops_once_with_its_frames_alive() {
    assert_dialogue(
        DIVIDING,
        "main body at main:5
        > continue
        | Zero Division
        Ratio at main:3, uncaught Zero Division
        > stack
        Ratio at main:3 < Func at main:10 < main body at main:10
        > locals
        (A = 3; B = 0)
        > continue
        ended by Zero Division",
    );
}

#[test]
fn caught_errors_stop_on_request_and_none_need() {
    assert_dialogue(
        DIVIDING,
        "main body at main:5
        > errors all
        > continue
        Ratio at main:3, caught Zero Division
        > over
        main body at main:8
        > errors none
        > continue
        | Zero Division
        ended by Zero Division",
    );
}

#[test]
fn an_error_that_is_raised_again_stops_there_and_still_fails_a_run_that_is_ended() {
    assert_dialogue(
        "F = Func(X = [][0]) { X };\nTry { F() } Catch(E) {\n Throw(E);\n}",
        "main body at main:2
        > errors all
        > continue
        F at main:1, caught Index
        > continue
        main body at main:3, uncaught Index
        ended by Index",
    );
}

#[test]
fn a_script_that_has_run_out_of_depth_or_memory_can_still_be_asked() {
    assert_dialogue(
        "Twice = Func(X) { 2 * X };\nF = Func(N) { F(N + 1) };\nF(0);",
        "main body at main:3
        > continue
        F at main:2, uncaught Depth
        > print Twice(N) >= 20000
        True
        > print F(0)
        error: Depth: calls nest too deeply; check that the recursion ends (at main:2)
        > continue
        ended by Depth",
    );
    assert_dialogue(
        "N = 100_000_000;\nTry { Range(0, N) } Catch(E) {}",
        "main body at main:1
        > continue
        main body at main:2, uncaught Memory
        > print N + 1
        100000001
        > continue
        ended by Memory",
    );
}

#[test]
fn a_method_that_runs_before_its_reader_is_caught_by_that_reader() {
    let program = "
        Stock = Class(\"Stock\", {Spot: 1,
            Inverse: Func(Self) { 1 / Self.Spot },
            Safe: Func(Self) { Try { Self.Inverse() } Catch(E) { 0 } },
            Bold: Func(Self) { Self.Inverse() },
        });
        S = New(Stock, \"S\");
        S.READER(); Set(S, \"Spot\", 0);
        Print(S.READER());
        S.Inverse();";
    assert_dialogue(
        &program.replace("READER", "Safe"),
        "main body at main:6
        > continue
        | 0
        main body at main:9, uncaught Zero Division
        ended by Zero Division",
    );
    assert_dialogue(
        &program.replace("READER", "Bold"),
        "main body at main:6
        > continue
        Inverse at main:2, uncaught Zero Division
        > print Self.Spot
        0
        > continue
        ended by Zero Division",
    );
}
