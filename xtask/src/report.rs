//! Markdown tables, and the verdict on each target.

/// The figures that Argot has set itself, each with what was measured.
#[derive(Default)]
pub struct Targets(Vec<Vec<String>>);

impl Targets {
    pub fn at_least(&mut self, what: &str, ratio: f64, bound: f64) {
        self.add(what, ratio, format!("at least {bound}×"), ratio >= bound);
    }

    pub fn at_most(&mut self, what: &str, ratio: f64, bound: f64) {
        self.add(what, ratio, format!("at most {bound}×"), ratio <= bound);
    }

    pub fn print(&self) {
        print_table(&["What", "Measured", "Target", "Met"], &self.0);
    }

    fn add(&mut self, what: &str, measured: f64, target: String, met: bool) {
        self.0.push(vec![what.into(), ratio(measured), target, if met { "yes" } else { "**no**" }.into()]);
    }
}

/// Prints columns that line up in a terminal too. The first is text, and the others are figures.
pub fn print_table(header: &[&str], rows: &[Vec<String>]) {
    let cells_of = |column: usize| rows.iter().map(move |row| row[column].as_str()).chain([header[column], "---"]);
    let widths: Vec<_> =
        (0..header.len()).filter_map(|at| cells_of(at).map(|cell| cell.chars().count()).max()).collect();
    let print_row = |cell_at: &dyn Fn(usize) -> String| {
        let pad =
            |(at, width)| if at == 0 { format!("{:<width$}", cell_at(0)) } else { format!("{:>width$}", cell_at(at)) };
        println!("| {} |", widths.iter().copied().enumerate().map(pad).collect::<Vec<_>>().join(" | "));
    };
    print_row(&|at| header[at].into());
    print_row(&|at| "-".repeat(widths[at] - 1) + if at == 0 { "-" } else { ":" });
    rows.iter().for_each(|row| print_row(&|at| row[at].clone()));
    println!();
}

pub fn row(name: &str, figures: impl IntoIterator<Item = String>) -> Vec<String> {
    [name.into()].into_iter().chain(figures).collect()
}

pub fn ratio(value: f64) -> String {
    format!("{value:.2}×")
}

/// A time or a size, with no more digits than can be trusted.
pub fn figure(value: f64) -> String {
    format!("{value:.*}", usize::from(value < 100.0))
}

pub fn geometric_mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let logarithms: Vec<_> = values.into_iter().map(f64::ln).collect();
    (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp()
}
