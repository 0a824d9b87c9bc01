//! Gives text to the compiler and to all that editors read it with. What compiles must verify, and a draft has errors
//! exactly when the text does not compile.

use std::hint::black_box;

use argot_syntax::outline::{is_unfinished, outline};
use argot_syntax::{draft, highlight};
use argot_vm::{BuiltinNames, Interface, compile, compile_unoptimised, misfit_calls, normalise};

pub fn run(bytes: &[u8]) -> bool {
    let source = String::from_utf8_lossy(bytes);
    let (compiled, draft) = (compile(&source), draft(&source, &BuiltinNames));
    assert_eq!(draft.errors.is_empty(), compiled.is_ok(), "{:?}", (&draft.errors, compiled.as_ref().err()));
    let interface = Interface::of(&draft.script);
    if let Ok(unit) = &compiled {
        assert_eq!(unit.verify(), Ok(()));
        assert_eq!(unit.interface(), Ok(interface));
        assert_eq!(compile_unoptimised(&source).map(|unit| unit.verify()), Ok(Ok(())));
    }
    let misfits = misfit_calls(&draft.script);
    for error in compiled.as_ref().err().into_iter().flatten().chain(&draft.errors).chain(&misfits) {
        black_box(error.render("main", Some(&source)));
    }
    read_tokens(&normalise(&source));
    compiled.is_ok()
}

pub fn seeds(scripts: &[String]) -> Vec<Vec<u8>> {
    scripts.iter().map(|script| script.clone().into_bytes()).collect()
}

fn read_tokens(text: &str) {
    let mut end = 0;
    for (stretch, _) in highlight(text) {
        assert!(end <= stretch.start && text.get(stretch.clone()).is_some(), "{stretch:?} after {end}");
        end = stretch.end;
    }
    _ = black_box((outline(text, drop), is_unfinished(text)));
}
