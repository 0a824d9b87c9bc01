//! The built-ins on values, and the operators, meet any arguments with a result or an error, and never a panic.

use argot_generator::entry;
use argot_vm::{Data, Engine, Options, library_page, live_values};

use crate::engines::new_vm;

const AREAS: [&str; 12] = [
    "Numbers",
    "Maths",
    "Random numbers",
    "Decimals",
    "Strings",
    "Formatting",
    "Regular expressions",
    "Collections",
    "Searching, grouping and merging",
    "Sets",
    "Dates",
    "Times",
];

const VALUES: &str = r#"[
    Null, True, 0, 1, -1, 28, 9223372036854775807, -9223372036854775807 - 1, -0.0, 0.5, 5e-324, 1e300, NaN, -Infinity,
    "", "é", "UTC", "+25:00", "9999-12-31T23:59:59-23:59", "%é%", "%999999999999Y", "{:é^9,.3%}{0:%Q}", "{:.", "(é*)|$1", "1e-2147483649",
    [], [1, 2], ["a", [NaN]], [[1, 2]], {A: 1}, Map([[1, 2]]), Set Of([1]), Random(1), Func(X) { X }, Func(&X) { X = 1 },
    Decimal("-79228162514264337593543950335"), Decimal("1e-28"), Decimal(0), Date(9999, 12, 31), Date(-9999, 1, 1),
    Time("9999-12-30T00:00Z", "Pacific/Kiritimati"), Time("-009999-01-03T00:00Z", "America/Juneau"),
]"#;

#[test]
fn no_built_in_panics() {
    let page = library_page();
    let sections = page.split("\n## ").filter(|section| AREAS.contains(&section.lines().next().unwrap()));
    assert_eq!(sections.clone().count(), AREAS.len());
    let rows =
        sections.flat_map(str::lines).filter_map(|line| line.strip_prefix("- `")?.split('`').next()?.split_once('('));
    for (name, parameters) in rows.filter(|(name, _)| !name.is_empty()) {
        let first = if parameters.starts_with('&') { "&A" } else { "A" };
        let calls = ["", ", B", ", B, C", ", B, B, C"].map(|rest| format!("{name}({first}{rest})"));
        try_all(name, &calls);
    }
}

#[test]
fn no_operator_panics() {
    for operator in ["+", "-", "*", "/", "%", "**", "<", "=="] {
        try_all(operator, &[format!("A {operator} B"), format!("-A {operator} B")]);
    }
}

/// Each expression meets every pair of values as A and B, with some third as C, unless it has too few or many arguments.
fn try_all(name: &str, expressions: &[String]) {
    let funcs: Vec<_> = expressions.iter().map(|it| format!("Func(A, B, C) {{ String({it}) }}")).collect();
    let program = format!(
        r#"Pool = Const({VALUES});
        Funcs = Const([{}]);
        Count = Func() {{ Size(Pool) }};
        Go = Func(F, I, J) {{ Try {{ Funcs[F](Pool[I], Pool[J], Pool[(I * 5 + J * 3) % Size(Pool)]); "" }} Catch(E) {{ E.Kind }} }};"#,
        funcs.join(", ")
    );
    let options = Options { engine: Engine::Bytecode, memory_limit_bytes: Some(8 << 20), ..Options::default() };
    let (mut vm, _) = new_vm(&program, options);
    let Ok(Data::Int(count)) = vm.call(&entry(), "Count", &[]) else { panic!("the values cannot be made") };
    for (which, expression) in (0..).zip(expressions) {
        let seconds = if expression.contains(" B") { count } else { 1 };
        for pair in 0..count * seconds {
            match vm.call(&entry(), "Go", &[which, pair % count, pair / count].map(Data::Int)) {
                Ok(kind) if kind == "Arity".into() => break,
                Ok(_) => {}
                Err(error) => assert_eq!(error.kind, "Memory", "{name} on pair {pair}"),
            }
        }
    }
    drop(vm);
    assert_eq!(live_values(), 0, "{name}");
}
