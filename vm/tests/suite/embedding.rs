//! What a program that embeds the VM relies on.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};
use std::thread;

use argot_generator::{Outcome, entry, link};
use argot_vm::{
    Data, DefinitionKind, Engine, LoadError, Options, Script, ScriptPath, Scripts, Sources, Vm, compile, live_values,
};

use crate::engines::{modes, new_vm};

const LIBRARY: &str = r#"
    Same = Func(X) { X };
    Describe = Func(X) { String(X) };
    Present Value = Func(Amount, Rate = 0.25) { Amount / (1 + Rate) };
    Noisy = Const(Print("computed"));
    Use Noisy = Func() { Noisy };
    Point = Type("Point", {X: 0, Twice: Func(Self) { Self.X * 2 }});
    Make = Func(X) { Point({X: X}) };
    Twice = Func(P) { Assert(P == Point({X: P.X})); P.Twice() };
    Fail = Func() { Throw("Margin", "too low") };
    Leak Func = Func() { [Same] };
    _Private = Func() { 1 };
    Print("main body", Arguments());
"#;

#[test]
fn a_definition_is_called_by_name_without_running_the_main_body() {
    in_every_mode(LIBRARY, |vm| {
        assert_eq!(vm.call(&entry(), "present  VALUE", &[100.into()]).unwrap(), Data::Float(80.0));
        assert_eq!(vm.call(&entry(), "Present Value", &[100.into(), 1.0.into()]).unwrap(), Data::Float(50.0));
        for _ in 0..2 {
            assert_eq!(vm.call(&entry(), "Use Noisy", &[]).unwrap(), Data::Null);
        }
        "computed\n"
    });
}

#[test]
fn data_crosses_in_both_directions() {
    let data = Data::Array(vec![
        Data::Null,
        true.into(),
        i64::MIN.into(),
        "é\n".into(),
        vec![Data::Float(1.0), Data::Float(2.5)].into(),
        Data::Structure(vec![("Is Call".into(), Data::Array(vec![]))]),
        Data::Map(vec![(2.into(), "b".into()), (vec![Data::Int(1)].into(), Data::Null)]),
    ]);
    let printed =
        r#"[Null, True, -9223372036854775808, "é\n", [1.0, 2.5], {Is Call: []}, Map([[2, "b"], [[1], Null]])]"#;
    in_every_mode(LIBRARY, |vm| {
        let arguments = [data.clone()];
        assert_eq!(vm.call(&entry(), "Same", &arguments).unwrap(), data);
        assert_eq!(vm.call(&entry(), "Describe", &arguments).unwrap(), printed.into());
        ""
    });
}

#[test]
fn a_bad_call_is_an_error_and_the_vm_lives_on() {
    in_every_mode(LIBRARY, |vm| {
        let mut kind = |name, arguments: &[Data]| vm.call(&entry(), name, arguments).unwrap_err().kind;
        assert_eq!(kind("Fail", &[]), "Margin");
        assert_eq!(kind("Same", &[]), "Arity");
        assert_eq!(kind("Missing", &[]), "Name");
        assert_eq!(kind("_Private", &[]), "Name");
        assert_eq!(kind("Leak Func", &[]), "Type");
        assert_eq!(kind("Same", &[Data::Map(vec![(f64::NAN.into(), Data::Null)])]), "Value");
        assert_eq!(kind("Same", &[Data::Structure(vec![("not-a-name".into(), Data::Null)])]), "Value");
        assert_eq!(vm.run(&ScriptPath::parse("missing").unwrap()).unwrap_err().kind, "Load");
        assert_eq!(vm.call(&entry(), "Same", &[1.into()]).unwrap(), Data::Int(1));
        ""
    });
}

#[test]
fn scripts_call_the_host_s_functions() {
    let program = r#"
        Total = 0;
        For(I = 0; I < 5_000; I++) { Total += Host("Count", I, "text", [I]) }
        Print(Total, Try { Host("Refuse") } Catch(E) { Contains(E.Message, "market closed") });
    "#;
    in_every_mode(program, |vm| {
        vm.register("Count", |arguments| Ok(Data::Int(arguments.len() as i64)));
        vm.register("Refuse", |_| Err("market closed".into()));
        vm.run(&entry()).unwrap();
        "15000 True\n"
    });
}

#[test]
fn a_host_function_that_panics_ends_the_run_and_the_vm_lives_on() {
    let program =
        r#"One = Func() { 1 }; For(I = 0; I < 5_000; I++) { Try { Host("Check", [I]) } Catch(E) { Print(E) } }"#;
    in_every_mode(program, |vm| {
        vm.register("Check", |arguments| {
            assert_ne!(arguments, [Data::Array(vec![4_000.into()])]);
            Ok(Data::Null)
        });
        assert_eq!(vm.run(&entry()).unwrap_err().kind, "Host");
        assert_eq!(vm.call(&entry(), "One", &[]).unwrap(), Data::Int(1));
        ""
    });
}

#[test]
fn the_main_body_sees_its_arguments() {
    let (mut vm, output) = new_vm(LIBRARY, Options { arguments: vec!["a b".into(), "".into()], ..Options::default() });
    vm.run(&entry()).unwrap();
    assert_eq!(output.text(), "main body [\"a b\", \"\"]\n");
}

#[test]
fn an_instance_keeps_its_type_on_another_thread() {
    let scripts = link(LIBRARY).unwrap();
    let call_on_a_thread = |name: &'static str, argument: Data| {
        let scripts = scripts.clone();
        let call = move || Vm::new(scripts, Options::default()).unwrap().call(&entry(), name, &[argument]).unwrap();
        thread::spawn(call).join().unwrap()
    };
    assert_eq!(call_on_a_thread("Twice", call_on_a_thread("Make", 21.into())), Data::Int(42));
}

#[test]
fn a_type_made_at_run_time_stays_with_its_vm() {
    let scripts = link(r#"Make = Func() { Type("Own", {X: 1})() }; Read = Func(P) { P.X };"#).unwrap();
    let [mut home, mut other] = [(); 2].map(|()| Vm::new(scripts.clone(), Options::default()).unwrap());
    let arguments = [home.call(&entry(), "Make", &[]).unwrap()];
    assert_eq!(home.call(&entry(), "Read", &arguments).unwrap(), Data::Int(1));
    assert_eq!(other.call(&entry(), "Read", &arguments).unwrap_err().kind, "Type");
}

#[test]
fn vms_on_one_thread_share_nothing() {
    let program = r#"T = Type("T", {Get: Func(Self) { 1 }}); Read = Func() { T().Get() }; Set Method(T, "Get", Func(Self) { 2 });"#;
    let scripts = link(program).unwrap();
    let [mut changed, mut untouched] = [(); 2].map(|()| Vm::new(scripts.clone(), Options::default()).unwrap());
    assert_eq!(untouched.call(&entry(), "Read", &[]).unwrap(), Data::Int(1));
    changed.run(&entry()).unwrap();
    assert_eq!(changed.call(&entry(), "Read", &[]).unwrap(), Data::Int(2));
    drop(changed);
    assert_eq!(untouched.call(&entry(), "Read", &[]).unwrap(), Data::Int(1));
}

#[test]
fn an_output_that_fails_stops_the_run() {
    struct Closed;
    impl Write for Closed {
        fn write(&mut self, _: &[u8]) -> io::Result<usize> {
            Err(io::ErrorKind::BrokenPipe.into())
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    for program in ["Print(1);", "While(True) { Try { Print(1) } Catch(E) {} }"] {
        in_every_mode(program, |vm| {
            vm.set_output(Box::new(Closed));
            assert_eq!(vm.run(&entry()).unwrap_err().kind, "Output");
            ""
        });
    }
}

#[test]
fn only_the_scripts_that_are_used_are_loaded_and_each_once() {
    struct Recorded(Arc<Sources>, Mutex<Vec<String>>);
    impl Scripts for Recorded {
        fn find(&self, key: &str) -> Result<Script, LoadError> {
            self.1.lock().unwrap().push(key.into());
            self.0.find(key)
        }
        fn source(&self, key: &str) -> Result<String, LoadError> {
            self.0.source(key)
        }
    }
    let program = "A = Link(\"a\"); Again = Link(\"A\"); B = Link(\"b\");
                   For(I = 0; I < 9_000; I++) { If(A.One + Again.One == 3) { B.One } }
                   \n//// a\nOne = Const(1);\n//// b\nOne = Const(1);";
    for mode in modes() {
        let scripts = Arc::new(Recorded(link(program).unwrap(), Mutex::default()));
        assert!(Outcome::of(scripts.clone(), &entry(), mode.options()).error.is_none());
        assert_eq!(*scripts.1.lock().unwrap(), ["main", "a"], "{mode:?}");
    }
}

#[test]
fn the_native_tier_is_the_default_and_the_stress_switches_reach_it() {
    assert_eq!(Options::default().engine.to_string(), Engine::Native.to_string());
    let program = "A = Range(0, 100); T = 0; For(I = 0; I < 100_000; I++) { T += A[I % 100] } Print(T);";
    for mode in modes() {
        let (mut vm, output) = new_vm(program, mode.options());
        vm.run(&entry()).unwrap();
        assert_eq!(output.text(), "4950000\n");
        let statistics = vm.statistics();
        if !matches!(mode.engine, Engine::Native) {
            assert_eq!(statistics.compiled, 0);
        } else if mode.compile_at_once {
            assert!(statistics.compiled > 0, "{mode:?}");
            assert!(mode.fail_guards_seed.is_none() || statistics.exits > 0, "{mode:?}");
        }
    }
}

#[test]
fn a_unit_tells_what_it_offers_and_what_it_needs() {
    let source = "Curves = Link(\"Lib/Curves\");\nFlat Rate = Const(Curves.Flat + curves.FLAT);\n_Own = Func() {};\n\
                  Price = Func() { Curves.Shift };\nTrade = Type(\"Trade\", {});";
    let interface = compile(source).unwrap().interface().unwrap();
    let kind_of =
        |name| interface.definitions.iter().find(|definition| definition.name == name).map(|found| &found.kind);
    assert!(matches!(kind_of("Flat Rate"), Some(DefinitionKind::Const)));
    assert!(matches!(kind_of("Price"), Some(DefinitionKind::Func)));
    assert!(matches!(kind_of("Trade"), Some(DefinitionKind::Type)));
    assert_eq!(interface.definitions.len(), 3);
    let [curves] = &interface.links[..] else { panic!("expected one link") };
    let uses: Vec<_> = curves.uses.iter().map(|used| (&*used.name, used.line)).collect();
    assert_eq!((curves.path.as_str(), curves.line, uses), ("Lib/Curves", 1, vec![("Flat", 2), ("Shift", 4)]));
    let target = compile("FLAT = Const(1);").unwrap().interface().unwrap();
    let lines = |target| {
        curves
            .check(argot_vm::Rigour::Definitions, |_| Ok::<_, ()>(target))
            .unwrap()
            .iter()
            .map(|it| it.line)
            .collect::<Vec<_>>()
    };
    assert_eq!([Some(&target), None].map(lines), [[4], [1]]);
}

#[test]
fn compiling_is_deterministic_and_comments_do_not_reach_the_code() {
    let [first, second, moved] = [LIBRARY, LIBRARY, &format!("// Moved down.\n{LIBRARY}")].map(|s| compile(s).unwrap());
    assert!(first.code == second.code && first.lines == second.lines);
    assert_eq!(first.code.len(), moved.code.len());
    assert!(first.disassemble().unwrap().contains("Present Value"));
}

/// `check` drives a new VM, and gives what it should have printed.
#[track_caller]
fn in_every_mode(program: &str, check: impl Fn(&mut Vm) -> &'static str) {
    for mode in modes() {
        let (mut vm, output) = new_vm(program, mode.options());
        let expected = check(&mut vm);
        assert_eq!(output.text(), expected, "{mode:?}");
        drop(vm);
        assert_eq!(live_values(), 0, "{mode:?}");
    }
}
