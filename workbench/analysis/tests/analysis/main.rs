//! Tests of the analysis, as one executable. In a text, `‸` marks the cursor.

mod completion;
mod drafts;
mod folder;
mod meanings;
mod positions;
mod problems;
mod renaming;

use std::sync::Arc;

use argot_analysis::{Document, Surroundings};
use argot_vm::ScriptPath;

const CURVES: &str = r#"// Discount curves.

/* A curve that is the same
 * at every point. */
Flat Curve = Func(Rate, Today = Max(1, 2)) { Curve({Rate: Rate}) };
Curve = Type("Curve", {
    Rate: 0.0, // Compounded continuously.
    // The value now of 1 later.
    Discount Factor: Func(Self, Years) { Exp(-Self.Rate * Years * _Scale) },
});
Root Of = Const(Sqrt);
_Scale = Const(1);
"#;

/// Surroundings with the one script `lib/curves`.
struct Library;

impl Surroundings for Library {
    fn document(&self, path: &ScriptPath) -> Option<Arc<Document>> {
        (path.key() == "lib/curves").then(|| Arc::new(Document::new(CURVES)))
    }

    fn paths(&self, _: &str, visit: &mut dyn FnMut(&str)) {
        visit("lib/curves");
    }
}

/// The text without its mark, and the mark's offset.
fn cursor(marked: &str) -> (String, usize) {
    (marked.replace('‸', ""), marked.find('‸').expect("the text has a cursor"))
}

/// The scripts that the project ships.
fn samples() -> impl Iterator<Item = &'static str> {
    argot_vm::standard::ALL.iter().map(|shipped| shipped.source).chain([CURVES])
}
