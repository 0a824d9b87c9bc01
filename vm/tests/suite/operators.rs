//! Every operator over every pair of awkward numbers. Each engine has fast paths of its own for these, and the
//! compilers have more for constant operands, so all are held to the tree-walker's results on plain variables.

use crate::engines::run;

const INTS: &str = "0, 1, -1, 2, -3, 8, -8, 63, 64, 2147483647, -2147483648, 4294967296, 9007199254740993, \
                    9223372036854775807, -9223372036854775807 - 1";
const FLOATS: &str = "0.0, -0.0, 0.5, -2.5, 3.0, 5e-324, 1e308, 9007199254740992.0, 9223372036854775808.0, \
                      -9223372036854775808.0, Infinity, -Infinity, NaN";

#[rustfmt::skip]
const BINARY: [&str; 23] = [
    "A + B", "A - B", "A * B", "A / B", "A % B", "A ** B", "A < B", "A <= B", "A > B", "A >= B", "A == B", "A != B",
    "A < B ? 1 : 0", "!(A >= B) ? 1 : 0", "A != B ? 1 : 0", "Div(A, B)", "Min(A, B)", "Max(A, B)", "Bit And(A, B)",
    "Bit Or(A, B)", "Bit Xor(A, B)", "Shift Left(A, B)", "Shift Right(A, B)",
];

#[rustfmt::skip]
const UNARY: [&str; 16] = [
    "-A", "A++ + A", "A-- - A", "Abs(A)", "Int(A)", "Float(A)", "Floor(A)", "Ceil(A)", "Round(A)", "Sqrt(A)", "Exp(A)", "Log(A)",
    "Sin(A)", "Cos(A)", "Is NaN(A)", "A == A",
];

const SHOW: &str = "Show = Func(F, A, B) { Try { F(A, B) } Catch(E) { E.Kind } };";

#[test]
fn variables_of_each_pair_of_types() {
    let mut program = String::from(SHOW);
    // Each pair of types gets its own Func, which the native tier can then specialise.
    for (left, right) in [(INTS, INTS), (INTS, FLOATS), (FLOATS, INTS), (FLOATS, FLOATS)] {
        let functions: String = BINARY.iter().chain(&UNARY).map(|body| format!("Func(A, B) {{ {body} }},")).collect();
        program += &format!(
            "For Each(N, F, [{functions}]) {{ For Each(X, [{left}]) {{ For Each(Y, [{right}]) {{
                Print(N, X, Y, Show(F, X, Y))
            }} }} }}"
        );
    }
    assert!(run(&program).error.is_none());
}

#[test]
fn a_constant_operand_gives_what_a_variable_gives() {
    let mut program = format!(
        "{SHOW} Compare = Func(F, G, K) {{ For Each(X, [{INTS}, {FLOATS}]) {{
        Assert(String(Show(F, X, K)) == String(Show(G, X, K)), String([X, K, Show(F, X, K), Show(G, X, K)]))
    }} }};\n"
    );
    for body in ["A + B", "B - A", "A * B", "A / B", "A % B", "A ** B", "A <= B", "Div(A, B)", "Max(A, B)"] {
        for constant in ["0", "1", "-1", "2", "-8", "7", "4294967296", "9223372036854775807", "0.0", "-0.0", "0.5"] {
            let fixed = body.replace('B', &format!("({constant})"));
            program += &format!("Compare(Func(A, B) {{ {body} }}, Func(A, B) {{ {fixed} }}, {constant});\n");
        }
    }
    let error = run(&program).error;
    assert!(error.is_none(), "{error:?}");
}

#[test]
fn folded_constants_give_what_variables_give() {
    let numbers: Vec<_> = INTS.split(", ").chain(FLOATS.split(", ")).collect();
    for body in &BINARY[..12] {
        let pairs = numbers.iter().flat_map(|a| numbers.iter().map(move |b| (a, b)));
        let lines = pairs.map(|(a, b)| {
            let folded = body.replace('A', &format!("({a})")).replace('B', &format!("({b})"));
            format!(
                "Assert(String(Try {{ {folded} }} Catch(E) {{ E.Kind }}) == String(Show(F, {a}, {b})), `{folded}`);\n"
            )
        });
        let error = run(&format!("{SHOW} F = Func(A, B) {{ {body} }};\n{}", lines.collect::<String>())).error;
        assert!(error.is_none(), "{error:?}");
    }
}
