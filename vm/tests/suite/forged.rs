//! Bytecode that no compiler wrote, with right checksums. It is refused, or it runs within the limits and leaks nothing.
//! The fuzzers in `fuzz/` search for longer.

use std::time::Duration;

use argot_generator::{Mode, TIME_LIMIT, mutate, rename_registers, run_forged};
use argot_vm::forge::{self, Function, Instruction, Line, Op};
use argot_vm::{Damage, Unit, compile};

use crate::engines::modes;

const SOURCE: &str = r#"
    Point = Type("Point", {X: 0, Add: Func(Self, Other) { Self.X += Other; Self }});
    Wrap = Func(N) { A = [N, "a" + String(N)]; B = {Items: A}; Size(B.Items) };
    Grow = Func(&Items, By = 2) { Append(&Items, By) };
    Text = "t" + String(1);
    Book = {Rows: [[0]], Origin: Point()};
    For(I = 0; I < 6; I++) {
        Copy = Text;
        Book.Rows[0][0] += Wrap(I) + Size(Copy);
        Grow(&Book.Rows[0]);
        Try { Book.Origin += Fold(Book.Rows[0], 0, Func(Total, X) { Total + X % I }) } Catch(E) { Print(E.Kind) }
    }
    Print(Book, Text);
"#;
const SEEDS: u64 = 60;
/// Some changes make a loop endless.
const SHORT_TIME: Duration = Duration::from_millis(200);

#[test]
fn changed_bytecode_that_verifies_runs_safely() {
    let (sound, mut compiled) = (compile(SOURCE).unwrap(), 0);
    for seed in 0..SEEDS {
        println!("seed {seed}");
        let unit = (0..3).try_fold(sound.clone(), |unit, step| mutate(&unit, seed * 3 + step)).unwrap();
        compiled += u64::from(run_forged(unit, eager(), SHORT_TIME).1.compiled > 0);
    }
    assert!(compiled > SEEDS / 2, "only {compiled} reached the native tier");
}

#[test]
fn an_error_never_leads_back() {
    // Such a loop would have no jump, and so would never look at the time.
    let with_handler = |handler| {
        main_of(&[(Op::LoadNull, &[1]), (Op::Negate, &[1, 1]), (Op::Return, &[1])], |lines| lines[1].handler = handler)
    };
    assert_eq!(with_handler(Some(2)).verify(), Ok(()));
    assert_refused(with_handler(Some(1)));
    assert_refused(with_handler(Some(0)));
}

#[test]
fn no_two_instructions_share_a_cache() {
    // A call of a definition trusts its cache to hold bytecode, and this call would leave a built-in there.
    let sound = compile("G = Func(X) { X }; F = Abs; F(1); G(1)").unwrap();
    let mut code = sound.code.to_vec();
    let call = code.windows(7).position(|it| it[0] == Op::CallDefinition as u8 && it[3..] == [1, 0, 1, 0]).unwrap();
    assert_eq!(std::mem::take(&mut code[call + 7]), 1);
    forge::reseal(&mut code);
    assert_refused(Unit { code: code.into(), ..sound });
}

#[test]
fn a_function_that_keeps_a_value_in_its_callees_frame_stays_bytecode() {
    // Inlined, the callee would release the Text in each pass.
    let source = r#"
        Next = Func(N) { A = N + 1; B = A * A; A + B % 2 };
        Text = "t" + String(1);
        For(I = 0; I < 9; I = Next(I)) { For(J = 0; J < 2; J++) {} }
        Copy = Text;"#;
    let lift = |functions: &mut [Function]| {
        let top = functions[0].header.registers;
        functions[0].header.registers += 1;
        rename_registers(&mut functions[0], |register| if register == 1 { top } else { register });
    };
    let sound = compile(source).unwrap();
    let [(error, forged), (_, sound)] =
        [forge::edit(&sound, lift).unwrap(), sound].map(|unit| run_forged(unit, eager(), TIME_LIMIT));
    assert_eq!((error, forged.compiled), (None, 1), "only the callee is compiled");
    assert!(sound.compiled > 1);
}

fn eager() -> Mode {
    modes()[3]
}

/// A unit whose main body has these instructions, four variables and four temporaries.
fn main_of(instructions: &[(Op, &[u32])], change: impl FnOnce(&mut [Line])) -> Unit {
    let line = |(op, given): &(Op, &[u32])| {
        let operands = std::array::from_fn(|index| given.get(index).copied().unwrap_or(0));
        Line { instruction: Instruction { op: *op, operands }, handler: None, origin: 0 }
    };
    let replace = |functions: &mut [Function]| {
        let Function { header, listing, .. } = &mut functions[0];
        (header.first_temporary, header.registers, listing.lines) = (5, 9, instructions.iter().map(line).collect());
        change(&mut listing.lines);
    };
    forge::edit(&compile("").unwrap(), replace).unwrap()
}

#[track_caller]
fn assert_refused(unit: Unit) {
    assert_eq!(unit.verify(), Err(Damage::Malformed));
    assert_eq!(run_forged(unit, eager(), TIME_LIMIT).0.unwrap().kind, "Load");
}
