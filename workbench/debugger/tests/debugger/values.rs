//! Variables, entries, and expressions in a frame.

use argot_generator::link;
use argot_vm::{EvaluationError, Options, Vm};

use crate::session::assert_dialogue;

#[test]
fn expressions_see_and_change_the_frame_that_is_chosen() {
    assert_dialogue(
        "Lib = Link(\"lib\"); _Half = Func(X) { X / 2 }; Rate = Const(5); Later = Const(6);
        F = Func(Spot Price) {
            Dead = Spot Price * Rate;
            Print(Spot Price);
        };
        Size = 3; Base = 8;
        G = Func() { 1 }; [Func() { F(Base) }][0]();
        Print(Base);\n//// lib\nTen = Const(10);",
        "main body at main:6
        > break 4
        main:4
        > continue
        F at main:4, breakpoint 1
        > locals
        (Spot Price = 8; Dead = 40)
        > script
        (Size = 3; Base = 8; Rate = 5; Later = (not computed yet))
        > print _Half(spot  price) + Lib.Ten + Later + Size([1])
        21.0
        > print Transform([1, 2], Func(X) { X * Dead })
        [40, 80]
        > print Spot Price += 1
        9
        > frame 1
        > script
        (Size = 3; Rate = 5; Later = 6)
        > print Base = 0
        error: Name: `Base` is captured, so it cannot be changed
        > frame 2
        > print Base = Size
        3
        > frame 3
        > print 1
        error: Name: there is no frame 3
        > continue
        | 9
        | 3",
    );
}

#[test]
fn a_func_can_be_put_in_a_variable_and_is_not_stepped_into() {
    assert_dialogue(
        "K = 2; F = Sqrt;\nPrint(F(4));\nPrint(K);",
        "main body at main:1
        > over
        main body at main:2
        > print F = Func(X) { X * K };
        <Func>
        > in
        | 8
        main body at main:3",
    );
}

#[test]
fn nothing_that_goes_wrong_in_an_expression_touches_the_script() {
    assert_dialogue(
        "X = [1];\nPrint(X);\nFor Each(I, [1]) { Print(I) }",
        "main body at main:1
        > break 2
        main:2
        > continue
        main body at main:2, breakpoint 1
        > print X[1]
        error: Index: the index 1 is out of range for a size of 1
        > print X +
        error: expected a value after this, but the script ends
        > print Range(0, 1_000_000_000)
        error: Memory: the script needs more memory than it is allowed
        > print Print(\"aside\")
        | aside
        Null
        > time 1
        > print While(True) {}
        error: it was stopped, as it ran for more than 1ms
        > continue
        | [1]
        | 1",
    );
}

#[test]
fn a_caller_s_variables_are_right_while_its_callee_changes_them() {
    assert_dialogue(
        "Bump = Func(&N) {
            N += 1;
            N
        };
        Both = Func(&Row) { Bump(&Row.Counts[1]) };
        Money = Type(\"Money\", {N: 1, Add: Func(A, B) {
            A }});
        Book = {Row: {Counts: [1, 2]}}; Both(&Book.Row);
        Purse = [Money()]; Purse[0] += 1;
        M = Map(); Update(&M, 1, 0, Func(Old) {
            Old });",
        "main body at main:8
        > break 3
        main:3
        > break 7
        main:7
        > break 11
        main:11
        > continue
        Bump at main:3, breakpoint 1
        > frame 2
        > locals
        (Book = {Row: {Counts: [1, 3]}})
        > print Book = 1
        error: Name: `Book` was passed with `&`; change it in the call
        > continue
        Add at main:7, breakpoint 2
        > frame 1
        > print Purse
        [Money{N: 1}]
        > continue
        Func at main:11, breakpoint 3
        > script
        (Book = {Row: {Counts: [1, 3]}}; Purse = [Money{N: 1}]; M = (being changed by a built-in))",
    );
}

#[test]
fn large_and_deep_values_show_in_part_and_by_pages() {
    assert_dialogue(
        "A = Range(1_000_000, 2_000_000); M = Map([[\"a\", 1], [2, 2], [[3], 3], [4, 4]]); Remove(&M, 2); D = []; For Each(I, Range(0, 50_000)) { D = [D] }
        Print(1);",
        "main body at main:1
        > break 2
        main:2
        > continue
        main body at main:2, breakpoint 1
        > print A
        [1000000, 1000001, 1000002, 1000003, 1000004, 1000005, 1000006, 1000007, 1000008, 1000009, 1000010, 1000011, ... 999988 more]
        > entries@999998 A
        (A[999998] = 1999998; A[999999] = 1999999)
        > entries@0 M
        (M[\"a\"] = 1; [[3]] = 3; M[4] = 4)
        > entries@2 M
        (M[4] = 4)
        > print D
        [[[[[[[[[[[[[[[[[[[[[... 1 more]]]]]]]]]]]]]]]]]]]]]
        > entries@0 {Members: Set Of([7, 8]), Text: \"\\u{1B}\"}
        (({Members: Set Of([7, 8]), Text: \"\\u{1B}\"}).Members = Set Of([7, 8]); ({Members: Set Of([7, 8]), Text: \"\\u{1B}\"}).Text = \"\\u{1B}\")
        > print [Slice(A, 0, 10), String(A)]
        [[1000000, 1000001, 1000002, 1000003, 1000004, 1000005, 1000006, 1000007, 1000008, 1000009], \"[1000000, 1000001, 1\"...]",
    );
}

#[test]
fn looking_into_a_remembered_method_leaves_the_graph_as_it_was() {
    assert_dialogue(
        "Stock = Class(\"Stock\", {Spot: 1, Other: 2,
            Value: Func(Self) {
                Self.Spot * 10
            },
            Double: Func(Self) { 2 * Self.Value() },
            Both: Func(Self) { Self.Value() + Self.Double() },
        });
        S = New(Stock, \"S\");
        Scenario([[S, \"Spot\", 3]]) {
            Print(S.Both());
            Set(S, \"Other\", 5);
            Print(S.Value());
        }",
        "main body at main:8
        > break Value
        main:3
        > continue
        Value at main:3, breakpoint 1
        > stack
        Value at main:3 < Both at main:6 < main body at main:10
        > entries@0 Self
        (Self.Spot = 3; Self.Other = 2)
        > print Self.Other + Self.Spot
        5
        > print Try { Self.Double() } Catch(E) { E.Kind }
        \"Cycle\"
        > out
        Both at main:6, gave 30
        > entries@2 Self
        (Self.Value() = 30)
        > continue
        | 90
        | 30",
    );
}

#[test]
fn text_at_a_prompt_keeps_its_variables_definitions_and_links() {
    let mut vm = Vm::new(link("").unwrap(), Options::default()).unwrap();
    let mut enter = |text| vm.evaluate(text).map(Option::unwrap_or_default);
    assert_eq!(enter("F = Func() { 1 }; G = Func() { F() }; X = [G()]; P = Type(\"P\", {})").unwrap(), "");
    assert!(
        matches!(enter("Y = P(); Append(&X, \"a\"); X[5]"), Err(EvaluationError::Run(error)) if error.kind == "Index")
    );
    assert!(matches!(enter("X = Unknown"), Err(EvaluationError::Compile(_))));
    assert_eq!(
        enter("F = Func() { 2 }; Math = Link(\"std/math\"); [X, G(), Y == P()]").unwrap(),
        "[[1, \"a\"], 2, True]"
    );
    assert_eq!(enter("X = Const(7); X").unwrap(), "7");
    assert_eq!(vm.names(), ["Y", "X", "F", "G", "P", "Math"]);
    assert_eq!(vm.links()[0].1.as_str(), "std/math");
}
