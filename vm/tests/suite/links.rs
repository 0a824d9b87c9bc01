//! Calls across a link can be checked before anything runs, and only where the text leaves no doubt.

use argot_vm::{Interface, Rigour, ScriptPath, Sources, Vm, compile};

const LIBRARY: &str = r#"
    Base = Link("base");
    Two = Func(A, B) { A + B };
    Some = Func(A, B = 1) { A + B };
    Bump = Func(&A) { A += 1 };
    Point = Type("Point", {X: 0});
    Rate = Const(-1 / 365 + Pi);
    Table = Const({Two: Two});
    Least = Const(Min);
    _Hidden = Func() { 1 };
    Shown = Const(_Hidden);
    Inline = Const(Func(X) { X });
    Passed On = Const(Base.Passed On);
    Made = Const(Get(Table, "Two", Null));
    Round = Const(Base.Round);
"#;
const BASE: &str = r#"Lib = Link("lib"); One = Func(X) { X }; Passed On = Const(One); Round = Const(Lib.Round);"#;

fn source(path: &str, main: &str) -> String {
    match path {
        "main" => format!("L = Link(\"lib\"); X = 0; Own = Const(L.Two);\n{main}"),
        "lib" => LIBRARY.into(),
        _ => BASE.into(),
    }
}

/// The scripts, which can be run in any case, unless a check of their calls finds fault.
fn link(main: &str) -> Result<Sources, String> {
    let sources = Sources::link(&ScriptPath::parse("main").unwrap(), |path| Some(source(path.as_str(), main))).unwrap();
    let find = |path: &ScriptPath| Ok::<_, ()>(Some(Box::new(interface(&source(path.as_str(), main)))));
    let errors = interface(&source("main", main)).links[0].check(Rigour::Calls, find).unwrap();
    errors.first().map_or(Ok(sources), |error| Err(error.render("main", Some(&source("main", main)))))
}

fn interface(source: &str) -> Interface {
    compile(source).unwrap().interface().unwrap()
}

#[test]
fn a_call_that_cannot_work_is_reported_at_its_place() {
    for (main, column, message) in [
        ("L.Two(1)", 6, "`Two` takes 2 arguments, but was given 1"),
        ("L.Two(1, 2); l.TWO(1, 2, 3)", 19, "`Two` takes 2 arguments, but was given 3"),
        ("L.Some()", 7, "`Some` takes 1 to 2 arguments, but was given 0"),
        ("L.Bump(X)", 7, "argument 1 of `Bump` is in-out, so it needs `&`"),
        ("L.Two(1, &X)", 6, "argument 2 of `Two` is not in-out, so it takes no `&`"),
        ("L.Point(1, 2)", 8, "`Point` takes 0 to 1 arguments, but was given 2"),
        ("L.Rate()", 7, "`Rate` is neither a Func nor a Type, so it cannot be called"),
        ("L.Table(1)", 8, "`Table` is neither a Func nor a Type, so it cannot be called"),
        ("L.Least()", 8, "`Least` takes at least 2 arguments, but was given 0"),
        ("L.Shown(1)", 8, "`Shown` takes 0 arguments, but was given 1"),
        ("L.Inline()", 9, "`Inline` takes 1 argument, but was given 0"),
        ("L.Passed On()", 12, "`Passed On` takes 1 argument, but was given 0"),
        ("Own(1)", 4, "`Two` takes 2 arguments, but was given 1"),
        ("Transform([1], L.Two)", 18, "`Two` takes 2 arguments, but was given 1"),
        ("Fold([1], 0, L.Inline)", 16, "`Inline` takes 1 argument, but was given 2"),
        ("F = Func(A = L.Two(1)) {}", 19, "`Two` takes 2 arguments, but was given 1"),
        ("F = Func() { Func() { [L.Two()] } }", 29, "`Two` takes 2 arguments, but was given 0"),
    ] {
        let errors = link(main).unwrap_err();
        assert_eq!(errors.lines().next().unwrap(), format!("main:2:{column}: error: {message}"));
        assert_eq!(errors.matches("error:").count(), 1, "{errors}");
    }
    assert!(link("L.Passed On()").unwrap_err().ends_with("the definition in `base`"));
}

#[test]
fn calls_that_fit_and_dynamic_calls_raise_no_alarm() {
    let main = "L.Two(1, 2); L.Some(1); L.Some(1, 2); L.Bump(&X); L.Point(); L.Point({X: 1}); L.Least(1, 2, 3, 4);
        L.Shown(); L.Passed On(1); L.Made(1, 2); L.Table.Two(1, 2); Own(1, 2); Sort([2, 1], L.Some);
        Fold([1], 0, L.Two); Hides = Func(L, Own, Transform) { L.Two(); Own(); Transform([], L.Two) };
        F = L.Two; F = L.Shown; F(); Never Called = Func() { L.Round(1) };";
    let mut vm = Vm::new(std::sync::Arc::new(link(main).unwrap()), Default::default()).unwrap();
    vm.run(&ScriptPath::parse("main").unwrap()).unwrap();
}

#[test]
fn an_interface_replaces_another_if_it_takes_every_call_that_the_other_took() {
    for (old, new, can_replace) in [
        ("F = Func(A) { 1 };", "f = Func(B, C = 1) { 2 }; G = Const(1);", true),
        ("F = Const(1);", "F = Func(A) {};", true),
        ("F = Const(L.G);", "E = Const(L.E); F = Const(L.G);", true),
        ("F = Func(A) {};", "", false),
        ("F = Func(A) {};", "F = Func(A, B) {};", false),
        ("F = Func(A = 1) {};", "F = Func() {};", false),
        ("F = Func(A) {};", "F = Func(&A) {};", false),
        ("F = Func() {};", "F = Const(1);", false),
        ("F = Const(L.G);", "F = Const(L.H);", false),
        ("F = Const(L.G());", "F = Func() {};", false),
    ] {
        let [was, now] = [old, new].map(|source| interface(&format!("L = Link(\"lib\"); {source}")));
        assert_eq!(now.can_replace(&was), can_replace, "{old} to {new}");
    }
    assert!(
        interface(LIBRARY).passes_on("base") && !interface("L = Link(\"base\"); F = Const(L.G());").passes_on("base")
    );
}
