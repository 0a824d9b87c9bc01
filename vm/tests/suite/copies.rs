//! A change to what nothing else shares copies nothing. Each program has memory for its large value, but not for two.

use argot_generator::{Outcome, entry, link};
use argot_vm::Options;

use crate::engines::modes;

const MEMORY_LIMIT_BYTES: usize = 14 << 20;

const DEFINITIONS: &str = r#"
    Large = Func() { A = Array(1_000_000, 0); Pop(&A); Pop(&A); A };
    Touch = Func(&A) { A[0] += 1; };
    Pass On = Func(&A) { Touch(&A) };
    Exchange = Func(&A, &B) { T = A; A = B; B = T; Null };
    Spoil = Func(&A) { A[0] += 1; Throw("spoiled") };
    First = Func(A) { A[0] };
    Holder = Type("Holder", {Items: Null, Touch: Func(&Self) { Self.Items[0] += 1 }, First: Func(Self) { Self.Items[0] }});
"#;

#[test]
fn changing_an_unshared_place_copies_nothing() {
    let cases = [
        ("A = Large()", "A[I] = I; A[0]++"),
        ("A = Large()", "Append(&A, Size(A)); Pop(&A)"),
        ("A = Large()", "A += [I]; Remove(&A, Size(A) - 1)"),
        ("A = Large()", "Pass On(&A)"),
        ("A = Large()", "Try { Spoil(&A) } Catch(E) {}"),
        ("A = Large()", "A[1] = First(A) + 1"),
        ("A = Large()", "For Each(X, A) { Break() } A[1] = I"),
        ("A = Large()", "Try { [A, 1 / 0] } Catch(E) {} A[1] = I"),
        ("A = Large()", "While(True) { [A, Break()] } A[1] = I"),
        ("A = Large()", "A[1] = Fold([0, 1], 0, Func(T, N) { T + A[N] }) % 9"),
        ("A = Large()", "B = A; B = Null; A[1] = I"),
        ("A = Large(); B = [0]", "Exchange(&A, &B); Touch(&A); Touch(&B)"),
        ("G = [Large(), [0]]", "Exchange(&G[0], &G[1]); Touch(&G[I % 2]); G[0][0] = G[1][0]"),
        ("S = {Rows: [Large()]}", "S.Rows[0][I] = Size(S.Rows[0]); Touch(&S.Rows[0]); S.Other = I"),
        ("M = Map(); M[1] = Large()", "M[1][I] = Get(M, 1, 0)[0]; Append(&M[1], I); Pop(&M[1]); M[-I] = I"),
        ("H = Holder({Items: Large()})", "&H.Touch(); H.Items[1] = H.First()"),
        ("S = Join(Array(8000, Join(Array(500, \"é\"), \"\")), \"\")", "S += \"x\"; S += S[I]"),
        ("R = {S: Join(Array(8000, Join(Array(1000, \"a\"), \"\")), \"\")}", "R.S += R.S[I]"),
    ];
    for (start, turn) in cases {
        assert_ends_with(start, turn, None);
    }
}

#[test]
fn changing_a_shared_place_copies_it() {
    assert_ends_with("A = Large()", "B = A; A[1] = I; Assert(B[0] == 0)", Some("Memory"));
}

#[track_caller]
fn assert_ends_with(start: &str, turn: &str, kind: Option<&str>) {
    let scripts = link(&format!("{DEFINITIONS} {start}; For(I = 0; I < 3000; I++) {{ {turn} }}")).unwrap();
    for mode in modes() {
        let options = Options { memory_limit_bytes: Some(MEMORY_LIMIT_BYTES), ..mode.options() };
        let error = Outcome::of(scripts.clone(), &entry(), options).error;
        assert_eq!(error.as_ref().map(|error| &*error.kind), kind, "`{turn}` in {mode:?}: {error:?}");
    }
}
