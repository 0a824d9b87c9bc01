//! Random sheets of cells, with random changes, reads and scenarios, against a model that remembers nothing.

use std::fmt::Write;

use fastrand::Rng;

use crate::engines::run;

const CELLS: usize = 9;
const FORMS: usize = 9;

/// A formula is its form, and three cells. Results are small, so that many come out unchanged.
const PRELUDE: &str = r#"
    Cell = Class("Cell", {Input: 0, Formula: [0], Shift: Func(Self) { 0 }, Plus: Func(Self, N) { (Self.Result() + N) % 3 },
        Result: Func(Self) {
            F = Self.Formula;
            If(F[0] == 0) { Self.Input }
            Else If(F[0] == 1) { (F[1].Result() + F[2].Result() + Self.Shift()) % 3 }
            Else If(F[0] == 2) { F[1].Input == 0 ? F[2].Result() : F[3].Result() }
            Else If(F[0] == 3) { F[1].Result() == 0 ? F[2].Input : F[3].Result() }
            Else If(F[0] == 4) { F[1].Result() == 1 ? Throw("Odd", "") : Self.Input }
            Else If(F[0] == 5) { F[1].Plus(F[2].Input) }
            Else If(F[0] == 6) { Try { F[1].Result() } Catch(E) { F[2].Result() } }
            Else If(F[0] == 7) { (Scenario([[F[1], "Input", Self.Input]]) { F[2].Result() } + F[3].Result()) % 3 }
            Else { Scenario([[F[1], "Result", F[2].Input]]) { F[3].Result() } }
        }});
    Show = Func(Of) { Write(Try { Of.Result() } Catch(E) { E.Kind }, " ") };
    C = Transform(Range(0, 9), Func(I) { New(Cell, String(I)) });
"#;

#[derive(Clone, Copy, Default)]
struct Cell {
    input: usize,
    formula: [usize; 4],
    overridden: Option<usize>,
}

type Sheet = [Cell; CELLS];

struct Session {
    random: Rng,
    /// Where a cycle is caught, results depend on where it was entered. So such sheets use only the first forms.
    has_cycles: bool,
    shift: usize,
    program: String,
    expected: String,
}

#[test]
fn the_graph_agrees_with_computing_everything_afresh() {
    let seeds = std::env::var("GRAPH_SEEDS").map_or(24, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let (program, expected) = (PRELUDE.to_owned(), String::new());
        let mut session =
            Session { random: Rng::with_seed(seed), has_cycles: seed % 4 == 0, shift: 0, program, expected };
        session.steps(&mut Sheet::default(), 300, 0);
        let outcome = run(&session.program);
        assert_eq!((outcome.output, outcome.error), (session.expected, None), "seed {seed}:\n{}", session.program);
    }
}

impl Session {
    fn steps(&mut self, sheet: &mut Sheet, count: usize, depth: usize) {
        for _ in 0..count {
            let (cell, value) = (self.random.usize(..CELLS), self.random.usize(..3));
            let line = match self.random.usize(..100) {
                0 => {
                    self.shift = value;
                    format!(r#"Set Method(Cell, "Shift", Func(Self) {{ {value} }});"#)
                }
                1..12 if depth < 3 => self.scenario(*sheet, depth),
                12..25 if cell > 0 => {
                    let (forms, cells) = if self.has_cycles { (6, CELLS) } else { (FORMS, cell) };
                    let formula @ [form, a, b, c] = [forms, cells, cells, cells].map(|end| self.random.usize(..end));
                    sheet[cell].formula = formula;
                    format!(r#"Set(C[{cell}], "Formula", [{form}, C[{a}], C[{b}], C[{c}]]);"#)
                }
                25..50 => {
                    sheet[cell].input = value;
                    format!(r#"Set(C[{cell}], "Input", {value});"#)
                }
                _ => {
                    let result = self.result(sheet, cell, 0);
                    write!(self.expected, "{} ", result.map_or_else(str::to_owned, |it| it.to_string())).unwrap();
                    format!("Show(C[{cell}]);")
                }
            };
            writeln!(self.program, "{line}").unwrap();
        }
    }

    /// Writes a scenario, and gives its last line.
    fn scenario(&mut self, mut sheet: Sheet, depth: usize) -> String {
        self.program += "Try { Scenario([";
        for _ in 0..self.random.usize(..3) {
            let (cell, value, is_result) = (self.random.usize(..CELLS), self.random.usize(..3), self.random.bool());
            *(if is_result { sheet[cell].overridden.insert(0) } else { &mut sheet[cell].input }) = value;
            write!(self.program, "[C[{cell}], {:?}, {value}], ", if is_result { "Result" } else { "Input" }).unwrap();
        }
        self.program += "]) {\n";
        let count = self.random.usize(..8);
        self.steps(&mut sheet, count, depth + 1);
        format!("{} }} }} Catch(E) {{}}", if self.random.bool() { r#"Throw("out")"# } else { "" })
    }

    /// `active` has a bit for each cell that waits for this one.
    fn result(&self, sheet: &Sheet, cell: usize, active: u32) -> Result<usize, &'static str> {
        let Cell { input, formula: [form, a, b, c], overridden } = sheet[cell];
        if let Some(value) = overridden {
            return Ok(value);
        } else if active >> cell & 1 == 1 {
            return Err("Cycle");
        }
        let of = |other| self.result(sheet, other, active | 1 << cell);
        let under = |changed: Cell, other| {
            let mut sheet = *sheet;
            sheet[a] = changed;
            self.result(&sheet, other, active | 1 << cell)
        };
        match form {
            0 => Ok(input),
            1 => Ok((of(a)? + of(b)? + self.shift) % 3),
            2 => of(if sheet[a].input == 0 { b } else { c }),
            3 if of(a)? == 0 => Ok(sheet[b].input),
            3 => of(c),
            4 if of(a)? == 1 => Err("Odd"),
            4 => Ok(input),
            5 => Ok((of(a)? + sheet[b].input) % 3),
            6 => of(a).or_else(|_| of(b)),
            7 => Ok((under(Cell { input, ..sheet[a] }, b)? + of(c)?) % 3),
            _ => under(Cell { overridden: Some(sheet[b].input), ..sheet[a] }, c),
        }
    }
}
