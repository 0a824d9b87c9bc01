//! Programs of tight numeric loops, for what the native tier does only to those: vectorising, reasoning about ranges,
//! and keeping fields in registers. Their indexes overlap and run off the ends, and their Ints sit near the limits.

use fastrand::Rng;

const FLOATS: [&str; 10] = ["0.5", "2.0", "-3.25", "0.0", "-0.0", "1e300", "4.0", "0.1", "NaN", "Infinity"];
const INTS: [&str; 9] = ["0", "1", "2", "3", "7", "-1", "-5", "16", "1000003"];
const EDGES: [&str; 9] = [
    "1073741823",
    "1073741824",
    "-1073741824",
    "3037000499",
    "9007199254740990",
    "4611686018427387900",
    "9223372036854775760",
    "-9223372036854775760",
    "16777200",
];

const SETUP: &str = "\
    A = Transform(Range(0, 90), Func(I) { I * 0.25 - 3.0 });
    B = Transform(Range(0, 70), Func(I) { 1.5 + I * 37 % 11 });
    P = Transform(Range(0, 90), Func(I) { I * 29 % 60 });
    Q = Transform(Range(0, 80), Func(I) { I * 7 % 13 - 3 });
    Marks = Array(90, False);
    Rows = Array(3, A);
    State = {Sum: 0.0, Count: 0, Step: 3};
";
const CHANGED: &str = "&A, &P, &Marks, &Rows, &State";

struct Kernels(Rng);

pub fn generate(seed: u64) -> String {
    let mut kernels = Kernels(Rng::with_seed(seed));
    let count = kernels.0.u32(1..=3);
    let definitions: String = (0..count).map(|number| kernels.definition(number)).collect();
    let calls: String = (0..count * 9).map(|index| kernels.call(index % count, index < count * 3)).collect();
    format!("{definitions}{SETUP}{calls}")
}

impl Kernels {
    fn definition(&mut self, number: u32) -> String {
        let head = self.pick(&[
            "For(I = From; I < To; I++)",
            "For(I = From; I < To; I++)",
            "For(I = From; I <= To; I++)",
            "For(I = To; I > From; I--)",
            "For(I = To; I >= From; I--)",
            "For(I = From; I < To; I += 2)",
            "For(I = From; I < Size(B); I++)",
            "For(I = 4; I < 41; I++)",
            "For Each(I, Item, B)",
        ]);
        let body: String = (0..self.0.u32(1..=3)).map(|_| format!("        {}\n", self.statement(true))).collect();
        let outer = self.pick(&["If(True)", "If(True)", "For(Pass = 0; Pass < 2; Pass++)"]);
        format!(
            "Kernel {number} = Func({CHANGED}, B, Q, From, To, K, X) {{\n    T = 0.0; U = 1.0; N = K; M = 0;\n    \
             {outer} {{ {head} {{\n{body}    }} }}\n    [T, U, N, M]\n}};\n"
        )
    }

    /// The first calls are tame, so that there is code which has assumed the best.
    fn call(&mut self, number: u32, is_tame: bool) -> String {
        let is_wild = |this: &mut Self| !is_tame && this.0.u32(..4) == 0;
        let from = if is_wild(self) { self.pick(&["0", "-3", "60", EDGES[0], EDGES[6], EDGES[7]]) } else { "4" };
        let length = if is_wild(self) { self.0.i32(-2..100) } else { self.0.i32(14..36) };
        let int = if is_wild(self) { self.pick(&EDGES) } else { self.pick(&INTS[..if is_tame { 4 } else { 9 }]) };
        let float = self.pick(&FLOATS[..if is_tame { 3 } else { 10 }]);
        let shared = self.pick(&["B, Q", "B, Q", "A, P", "Rows[0], Q"]);
        format!(
            "Try {{ Print(Kernel {number}({CHANGED}, {shared}, {from}, {from} + Min({length}, 47), {int}, {float})); }} \
             Catch(E) {{ Print(E.Message, E.Line); }}\nPrint(A, P, Marks, Rows, State);\n"
        )
    }

    fn statement(&mut self, may_branch: bool) -> String {
        let (float, int, index) = (self.float(2), self.int(2), self.index());
        let update = self.pick(&["=", "=", "+=", "-=", "*="]);
        match self.0.u32(..if may_branch { 15 } else { 13 }) {
            0..3 => format!("A[{index}] {update} {float};"),
            3 => format!("Rows[{}][{index}] {update} {float};", self.pick(&["0", "1", "K % 3"])),
            4 | 5 => format!("P[{index}] {update} {int};"),
            6 => format!("Marks[{index}] = {};", self.condition()),
            7 => format!("T {update} {float};"),
            8 => format!("U = T; T = {float};"),
            9 => format!("N {update} {int};"),
            10 => format!("M += {} ? 1 : {};", self.condition(), self.pick(&INTS)),
            11 => format!("State.Sum += {float};"),
            12 => format!("State.Count += {int};"),
            13 => format!("If({}) {{ {} }}", self.condition(), self.statement(false)),
            _ => format!(
                "If({}) {{ {} }}",
                self.condition(),
                self.pick(&["Break();", "M++;", "State.Step = -State.Step;"])
            ),
        }
    }

    fn condition(&mut self) -> String {
        if self.0.u32(..8) == 0 {
            return format!("{} % {} == 0", self.int(1), self.int(0));
        }
        let relation = self.pick(&["<", "<=", ">", ">=", "==", "!="]);
        let [a, b] = if self.0.bool() { [self.int(1), self.int(1)] } else { [self.float(1), self.float(0)] };
        format!("{a} {relation} {b}")
    }

    fn index(&mut self) -> &'static str {
        self.pick(&[
            "I", "I", "I", "I + 1", "I - 1", "I + 2", "I - 3", "I - 4", "I + K", "I - K", "2 * I", "50 - I", "K", "9",
            "P[I]",
        ])
    }

    fn float(&mut self, depth: u32) -> String {
        match self.0.u32(..if depth == 0 { 6 } else { 14 }) {
            0..4 => format!("{}[{}]", self.pick(&["A", "A", "B", "Rows[0]", "Rows[1]"]), self.index()),
            4 => self.pick(&["X", "X", "T", "U", "State.Sum"]).to_owned(),
            5 => self.pick(&FLOATS[..8]).to_owned(),
            6..10 => {
                format!("({} {} {})", self.float(depth - 1), self.pick(&["+", "-", "*", "/"]), self.float(depth - 1))
            }
            10 => format!("({} {} {})", self.float(depth - 1), self.pick(&["+", "*", "/"]), self.int(depth - 1)),
            11 => format!("{}({}, {})", self.pick(&["Min", "Max"]), self.float(depth - 1), self.float(depth - 1)),
            _ => format!("{}({})", self.pick(&["Abs", "Sqrt", "-"]), self.float(depth - 1)),
        }
    }

    fn int(&mut self, depth: u32) -> String {
        match self.0.u32(..if depth == 0 { 6 } else { 13 }) {
            0 | 1 => format!("{}[{}]", self.pick(&["P", "Q"]), self.index()),
            2..5 => self.pick(&["I", "I", "I", "K", "K", "N", "From", "State.Step", "State.Count"]).to_owned(),
            5 => self.pick(&INTS).to_owned(),
            6..10 => {
                format!("({} {} {})", self.int(depth - 1), self.pick(&["+", "+", "-", "*", "%"]), self.int(depth - 1))
            }
            10 => format!(
                "{}({}, {})",
                self.pick(&["Div", "Min", "Max", "Bit And", "Bit Xor"]),
                self.int(depth - 1),
                self.int(0)
            ),
            11 => format!(
                "{}({}, {})",
                self.pick(&["Shift Left", "Shift Right"]),
                self.int(depth - 1),
                self.pick(&["1", "33", "I"])
            ),
            _ => format!("Floor({})", self.float(depth - 1)),
        }
    }

    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.0.usize(..choices.len())]
    }
}
