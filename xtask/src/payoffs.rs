//! What it costs to price a payoff as a term of `std/payoff`, and not as a loop written for it alone.

use std::path::Path;

use anyhow::Result;

use crate::job::{Job, race};
use crate::report::{Targets, figure, print_table, ratio, row};
use crate::{Settings, root, work_folder};

/// Each with its number of paths.
const PAYOFFS: [(&str, u32); 2] = [("best-of", 10_000_000), ("cliquet", 3_000_000)];

pub fn measure(argot: &Path, settings: &Settings) -> Result<()> {
    let script = Job::new(argot).arg("run").arg(root().join("bench/payoffs.argot")).arg("--");
    let script = script.env("ARGOT_CACHE", work_folder().join("cache"));
    let (mut rows, mut targets) = (Vec::new(), Targets::default());
    for (payoff, paths) in PAYOFFS {
        eprintln!("Pricing a {payoff}");
        let jobs = ["term", "hand"].map(|way| script.args([payoff, way, &paths.to_string()]));
        let price = jobs[1].run()?.stdout;
        let [term, hand] = race(&jobs.map(|job| job.expecting(&price)), settings.runs)?;
        rows.push(row(payoff, [paths.to_string(), figure(term), figure(hand), ratio(term / hand)]));
        targets.at_most(&format!("{payoff} as a term ÷ by hand"), term / hand, 2.0);
    }
    println!("## Payoffs\n\nWhole runs that print the same price. Medians, in ms.\n");
    print_table(&["Payoff", "Paths", "As a term", "By hand", "Term ÷ hand"], &rows);
    targets.print();
    Ok(())
}
