//! Lays out a whole program: types, constants and functions, then hot sections that print all that they computed.
//!
//! A definition uses only those before it, or itself with a falling count, so every program ends.

use crate::grammar::{HOT_LOOP, Kind, METHOD_CALLS};
use crate::writer::{Call, Scope, Writer};

const PRELUDE: &str = "\
Clip = Func(X) { Size(X) > 48 ? Slice(X, 0, 48) : X };
Swap = Func(&A, &B) { T = A; A = B; B = T; };
Adder = Func(N) { Func(X) { X + N } };
Touched = Func(A, I) { A[I] += 1; A };
Scale = Func(&C, X) { If(C != Null) { C.X = X; Scale(&C.Next, X * 0.5); } };
Spoil = Func(&A, &N, Fails) { A[0] += 1; N += 2; If(Fails) { Throw(\"Own\", \"spoiled\"); } A[0] -= 3; };
Count Down = Func(N, Total = 0) { N <= 0 ? Total : Count Down(N - 1, Total + N) };
";

/// Replaces a method with one that differs each time, from inside a call.
const REBIND: &str = "\
Rebind = Func(Now) {
If(Now) { Old = Right().Value(0) % 99; For Each(T, [Left, Right]) { Set Method(T, \"Value\", Func(A, N) { Old + N + 1.5 }); } }
1
};
";

/// How often the innermost statement may run in one call of a function, and in one run of a section.
const FUNCTION_REPEATS: u64 = 40;
const SECTION_REPEATS: u64 = 3_000;

/// The methods that are written afresh for each type: name, parameters and result.
const METHODS: [(&str, &[Parameter], Kind); 7] = [
    ("Value", &[(Kind::Object, false), (Kind::Int, false)], Kind::Float),
    ("Step", &[(Kind::Object, true), (Kind::Int, false)], Kind::Int),
    ("Add", &[(Kind::Object, false), (Kind::Object, false)], Kind::Object),
    ("Multiply", &[(Kind::Object, false), (Kind::Float, false)], Kind::Object),
    ("Subtract", &[(Kind::Object, false), (Kind::Object, false)], Kind::Object),
    ("Divide", &[(Kind::Object, false), (Kind::Int, false)], Kind::Object),
    ("Negate", &[(Kind::Object, false)], Kind::Object),
];

/// A kind, and whether it is passed in-out.
type Parameter = (Kind, bool);

/// The program that a seed stands for.
pub fn generate(seed: u64) -> String {
    let writer = &mut Writer::new(seed);
    let mut library = String::from(PRELUDE);
    if writer.kinds.iter().any(|kind| matches!(kind, Kind::Object | Kind::Objects)) {
        library += &types(writer);
    }
    for number in 0..writer.random.u32(..4) {
        library += &definition(writer, "Lib.", number);
    }
    let mut main: String = (4..writer.random.u32(4..9)).map(|number| definition(writer, "", number)).collect();
    let sections = writer.random.u32(1..=3);
    for number in 1..=sections {
        main += &section(writer, number, number == sections);
    }
    indent(&if writer.chance(30) {
        format!("Lib = Link(\"lib\");\n{main}//// lib\n{}", library.replace("Lib.", ""))
    } else {
        (library + &main).replace("Lib.", "")
    })
}

fn types(writer: &mut Writer) -> String {
    let mut text = String::new();
    for (name, fields) in [("Left", "N: 1, X: 0.5"), ("Right", "Tag: \"r\", X: 2.0, N: 0")] {
        text += &format!("{name} = Type(\"{name}\", {{\n{fields},\nLess: Func(A, B) {{ A.N < B.N }},\n");
        for (method, parameters, result) in METHODS {
            text += &format!("{method}: {},\n", method_body(writer, parameters, result));
        }
        if writer.chance(30) {
            text += "To String: Func(A) { String(A.N) + \"/\" + String(A.X) },\n";
        }
        text += "});\n";
    }
    for (method, parameters, result) in &METHODS[..3] {
        text += &format!("Spare {method} = {};\n", method_body(writer, parameters, *result));
    }
    text += REBIND;
    let calls =
        METHOD_CALLS.iter().map(|&(kind, (weight, text))| Call { kind, weight, template: text.into(), steps: 15 });
    writer.calls.extend(calls);
    text
}

fn method_body(writer: &mut Writer, parameters: &[Parameter], result: Kind) -> String {
    begin(writer, Some(result), 1);
    (writer.scope.depth, writer.scope.blocks) = (2, 2);
    let parameters = declare(writer, parameters).join(", ");
    let statements = writer.random.usize(..3);
    format!("Func({parameters}) {{\n{}{}\n}}", writer.statements(statements), writer.expression(result))
}

/// A constant or a function, which later code names with `prefix`.
fn definition(writer: &mut Writer, prefix: &str, number: u32) -> String {
    let kind = if writer.chance(40) { Kind::Int } else { writer.any_kind() };
    if writer.chance(15) {
        begin(writer, None, 1);
        let text = format!("Constant {number} = Const({});\n", writer.expression(kind));
        writer.calls.push(Call {
            kind: Some(kind),
            weight: 8,
            template: format!("{prefix}Constant {number}"),
            steps: 1,
        });
        return text;
    }
    let name = format!("Function {number}");
    let parameters: Vec<_> = (0..writer.random.u32(..5)).map(|_| (writer.any_kind(), writer.chance(30))).collect();
    let holes = parameters.iter().map(|(kind, in_out)| format!("{}{kind:?}", if *in_out { "&@" } else { "$" }));
    let mut holes: Vec<_> = holes.collect();
    begin(writer, Some(kind), FUNCTION_REPEATS);
    writer.scope.blocks = 1;
    let mut declared = declare(writer, &parameters);
    let mut body = String::new();
    let mut arities = vec![holes.len()];
    let recursive = writer.chance(25);
    if recursive {
        declared.insert(0, "Fuel".into());
        body += &format!("If(!(Fuel > 0)) {{ Return({}); }}\n", writer.expression(kind));
        let result = writer.variable(kind, true);
        let call = writer.expand(&format!("{name}(Fuel - 1, {})", holes.join(", ")), false);
        body += &format!("{} = {};\n", result.name, call.expect("the parameters are places of the kinds needed"));
        writer.scope.variables.push(result);
        holes.insert(0, "$Int % 6".into());
        arities = vec![holes.len()];
    } else if writer.chance(30) {
        let optional = (writer.any_kind(), false);
        writer.scope.returns = None;
        let default = writer.expression(optional.0);
        writer.scope.returns = Some(kind);
        declared.push(format!("{} = {default}", declare(writer, &[optional])[0]));
        holes.push(format!("${:?}", optional.0));
        arities.push(holes.len());
    }
    let (variables, statements) = (writer.random.usize(..3), writer.random.usize(..5));
    body += &locals(writer, variables);
    body += &(writer.statements(statements) + &writer.expression(kind));
    let steps = writer.steps * if recursive { 6 } else { 1 };
    for arity in arities {
        let template = format!("{prefix}{name}({})", holes[..arity].join(", "));
        writer.calls.push(Call { kind: None, weight: 8, template: format!("{template};"), steps });
        writer.calls.push(Call { kind: Some(kind), weight: 16, template, steps });
    }
    format!("{name} = Func({}) {{\n{body}\n}};\n", declared.join(", "))
}

/// Hot loops over variables of every kind in use, in the main body or in a function that is called twice.
fn section(writer: &mut Writer, number: u32, may_fail: bool) -> String {
    let guard = |text: String| format!("Try {{\n{text}}} Catch(E) {{\nPrint(E);\n}}\n");
    let in_function = writer.chance(60);
    begin(writer, in_function.then_some(Kind::Int), SECTION_REPEATS);
    let count = writer.kinds.len() + writer.random.usize(1..6);
    let mut text = locals(writer, count);
    let names: Vec<_> = writer.scope.variables.iter().map(|variable| variable.name.as_str()).collect();
    let report = format!("Print({});\n", names.join(", "));
    for _ in 0..writer.random.u32(1..=3) {
        let hot = if writer.chance(50) { writer.expand(HOT_LOOP, false) } else { None };
        let a_loop = hot.or_else(|| writer.a_loop()).unwrap_or_else(|| writer.statements(3)) + "\n";
        text += &(if writer.chance(50) { guard(a_loop) } else { a_loop } + &report);
    }
    let mut definition = String::new();
    if in_function {
        definition = format!("Section {number} = Func() {{\n{text}}};\n");
        text = format!("Print(Section {number}(), Section {number}());\n");
    }
    // At the top level, assigning a `Func` would make a definition.
    definition + &if may_fail && writer.chance(60) { format!("If(True) {{\n{text}}}\n") } else { guard(text) }
}

fn begin(writer: &mut Writer, returns: Option<Kind>, max_repeats: u64) {
    writer.scope = Scope { returns, repeats: 1, max_repeats, ..Scope::default() };
    writer.steps = 0;
}

/// Brings parameters into scope, and gives each as it stands in the `Func`.
fn declare(writer: &mut Writer, parameters: &[Parameter]) -> Vec<String> {
    let declare_one = |&(kind, in_out): &Parameter| {
        let variable = writer.variable(kind, true);
        let text = format!("{}{}", if in_out { "&" } else { "" }, variable.name);
        writer.scope.variables.push(variable);
        text
    };
    parameters.iter().map(declare_one).collect()
}

/// Assigns new variables: one of each kind in use as far as `count` goes, and then any.
fn locals(writer: &mut Writer, count: usize) -> String {
    writer.scope.depth += 4;
    let assign = |index| {
        let kind = writer.kinds.get(index).copied().unwrap_or_else(|| writer.any_kind());
        writer.expand(&format!("#{kind:?} = ${kind:?};\n"), false)
    };
    let text = (0..count).filter_map(assign).collect();
    writer.scope.depth -= 4;
    text
}

fn indent(program: &str) -> String {
    let mut depth = 0_usize;
    let indent_line = |line: &str| {
        let level = depth.saturating_sub(usize::from(line.starts_with('}')));
        depth = (depth + line.matches('{').count()).saturating_sub(line.matches('}').count());
        format!("{}{line}\n", "    ".repeat(level))
    };
    program.lines().filter(|line| !line.is_empty()).map(indent_line).collect()
}
