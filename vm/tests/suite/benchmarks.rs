//! The benchmark programs at a small size. The benchmark command checks their full outputs, but takes minutes.

use std::fs;
use std::path::Path;

use crate::engines::run_with;

#[test]
fn the_engines_agree_on_every_benchmark() {
    for suite in ["programs", "workloads"] {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../bench").join(suite);
        for line in fs::read_to_string(folder.join("sizes.tsv")).unwrap().lines().skip(1) {
            let name = line.split('\t').next().unwrap();
            let source = fs::read_to_string(folder.join(format!("{name}.argot"))).unwrap();
            let outcome = run_with(&source, &["4"]);
            assert!(outcome.error.is_none() && !outcome.output.is_empty(), "{name}: {outcome:?}");
        }
    }
}

#[test]
fn a_term_and_its_payoff_by_hand_print_the_same_price() {
    for payoff in ["best-of", "cliquet"] {
        let price = |way| run_with(include_str!("../../../bench/payoffs.argot"), &[payoff, way, "600"]).output;
        let [term, hand] = ["term", "hand"].map(price);
        assert!(term == hand && term.starts_with("0."), "{payoff}: {term} and {hand}");
    }
}
