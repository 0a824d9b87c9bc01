//! Coverage in lcov's format: for each file its functions (`FN`, `FNDA`) and lines (`DA`), and how many were found and hit.

use std::collections::HashMap;
use std::io::{self, Write};

use super::{Coverage, Covered};

impl Coverage {
    pub fn write_lcov(&self, mut output: impl Write) -> io::Result<()> {
        self.scripts().try_for_each(|script| write_record(script, &mut output))
    }
}

fn write_record(script: &Covered, output: &mut impl Write) -> io::Result<()> {
    writeln!(output, "TN:\nSF:{}", script.file.replace(['\n', '\r'], "\u{FFFD}"))?;
    let (names, functions, lines) = (distinct_names(script), script.function_tally(), script.line_tally());
    script
        .functions()
        .zip(&names)
        .try_for_each(|((heading, _), name)| writeln!(output, "FN:{},{name}", heading.line))?;
    script.functions().zip(&names).try_for_each(|((_, calls), name)| writeln!(output, "FNDA:{calls},{name}"))?;
    writeln!(output, "FNF:{}\nFNH:{}", functions.all, functions.ran)?;
    script.lines().try_for_each(|(line, runs)| writeln!(output, "DA:{line},{runs}"))?;
    writeln!(output, "LF:{}\nLH:{}\nend_of_record", lines.all, lines.ran)
}

/// A function is known by its name alone, so the second `Price` of a file is `Price #2`.
fn distinct_names(script: &Covered) -> Vec<String> {
    let mut counts = HashMap::new();
    let names = script.functions().map(|(heading, _)| heading.name.as_deref().unwrap_or("Func"));
    let distinct = |name| match counts.entry(name).and_modify(|count| *count += 1).or_insert(1) {
        1 => String::from(name),
        count => format!("{name} #{count}"),
    };
    names.map(distinct).collect()
}
