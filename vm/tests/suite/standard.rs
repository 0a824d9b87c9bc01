//! The scripts under `std/`: their recorded units, how they are linked, and their own tests in `../std`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs};

use argot_generator::link;
use argot_vm::{Interface, Options, Rigour, ScriptPath, Scripts, Sources, Vm, compile, standard};

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

#[test]
fn the_recorded_units_are_those_of_the_source() {
    for shipped in &standard::ALL {
        if env::var_os("UPDATE_SNAPSHOTS").is_some() {
            let file = root().join(shipped.path.replace("std/", "std/compiled/") + ".unit");
            let record = shipped.new_record();
            // A file that is written makes Cargo build the VM again.
            if fs::read(&file).unwrap() != record {
                fs::write(file, record).unwrap();
            }
        } else {
            let mend = "UPDATE_SNAPSHOTS=1 cargo test --workspace --test suite recorded_units";
            let is_fresh = shipped.recorded() == Some(compile(shipped.source).unwrap());
            assert!(is_fresh, "the unit of {} is stale; run `{mend}`", shipped.path);
        }
        shipped.script().unit.verify().unwrap();
    }
}

#[test]
fn their_calls_fit_and_they_link_nothing_of_a_user() {
    for shipped in &standard::ALL {
        for link in shipped.script().unit.interface().unwrap().links {
            assert_eq!(link.check(Rigour::Calls, |_| Ok::<Option<&Interface>, ()>(None)), Ok(Vec::new()));
        }
    }
}

#[test]
fn links_to_them_are_checked() {
    let problem = |program| link(program).unwrap_err();
    assert!(problem(r#"M = Link("STD/Math"); M.Cholesk([]);"#).contains("did you mean `Cholesky`?"));
    assert!(problem(r#"M = Link("std/maths");"#).contains("come with Argot: std/curves, std/dates, std/math,"));
}

#[test]
fn the_manual_names_every_definition() {
    let manual = fs::read_to_string(root().join("docs/library/std.md")).unwrap();
    for shipped in standard::ALL.iter().filter(|shipped| !shipped.path.contains("internal")) {
        let section = manual.split("\n## ").find(|section| section.starts_with(shipped.path)).unwrap();
        for definition in shipped.script().unit.interface().unwrap().definitions {
            let is_named = ["(", "`"].iter().any(|end| section.contains(&format!("`{}{end}", definition.name)));
            assert!(is_named, "docs/library/std.md lacks {} of {}", definition.name, shipped.path);
        }
    }
}

#[test]
fn their_own_tests_pass() {
    let read = |path: &ScriptPath| fs::read_to_string(root().join(format!("vm/tests/std/{path}.argot"))).ok();
    let mut failures = Vec::new();
    for name in ["curves", "dates", "math", "options", "payoff"] {
        let script = ScriptPath::parse(name).unwrap();
        let scripts = Arc::new(Sources::link(&script, read).unwrap_or_else(|errors| panic!("{errors}")));
        let interface = scripts.find(name).unwrap().unit.interface().unwrap();
        assert!(interface.tests().count() > 1);
        let mut vm = Vm::new(scripts, Options::default()).unwrap();
        failures
            .extend(interface.tests().filter_map(|test| Some(vm.call(&script, &test.name, &[]).err()?.to_string())));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
