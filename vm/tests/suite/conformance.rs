//! Runs each script in `tests/conformance`. NAME.out is its exact output, which is empty if there is no such file.
//! NAME.err gives the line of the error that it ends with, whether it is found by the compiler or at run time.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use argot_generator::{Mode, Outcome};
use argot_vm::{ScriptPath, Sources, compile};

use crate::engines::modes;

#[test]
fn every_script_conforms_in_every_mode() {
    let files = fs::read_dir(folder()).unwrap().map(|entry| entry.unwrap().path());
    let scripts: Vec<_> = files.filter(|file| file.extension().is_some_and(|extension| extension == "argot")).collect();
    assert!(!scripts.is_empty());
    let mut failures = Vec::new();
    for script in &scripts {
        // One failure is enough for a script, and the earliest mode is the simplest to debug.
        failures.extend(modes().into_iter().find_map(|mode| {
            check(script, mode).err().map(|failure| format!("{} in {mode:?}: {failure}", script.display()))
        }));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/conformance")
}

fn check(file: &Path, mode: Mode) -> Result<(), String> {
    let read = |extension| fs::read_to_string(file.with_extension(extension)).unwrap_or_default();
    let (error_line, error) = match compile(&read("argot")) {
        Err(diagnostics) => (Some(diagnostics[0].line), format!("{diagnostics:?}")),
        Ok(_) => {
            let script = ScriptPath::parse(file.file_stem().unwrap().to_str().unwrap()).unwrap();
            let source_of = |path: &ScriptPath| fs::read_to_string(folder().join(format!("{}.argot", path.key()))).ok();
            let outcome = Outcome::of(Arc::new(Sources::link(&script, source_of)?), &script, mode.options());
            if let Some(difference) = outcome.output_difference_from(&read("out")) {
                return Err(format!("{difference}\n     error: {:?}", outcome.error));
            }
            if outcome.leaked_values != 0 {
                return Err(format!("{} values leaked", outcome.leaked_values));
            }
            (outcome.error.as_ref().map(|error| error.line), format!("{:?}", outcome.error))
        }
    };
    let expected_line = read("err").trim().strip_prefix("line ").map(|line| line.parse().unwrap());
    if error_line == expected_line {
        Ok(())
    } else {
        Err(format!("expected an error at {expected_line:?}, got {error}"))
    }
}
